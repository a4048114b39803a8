"""What segmenters and obstacles do to a mask."""

import cv2
import numpy as np


def _window(mask: np.ndarray, margin: int) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(mask)
    return slice(max(top - margin, 0), top + height + margin), slice(max(left - margin, 0), left + width + margin)


def roughen(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lose parts under 5 px wide, fatten or thin by up to 2 px, and make the edge wander by 1 to 2 px."""
    window, rough = _window(mask, 12), np.zeros_like(mask)
    part = cv2.morphologyEx(mask[window], cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5)))
    inside, outside = (cv2.distanceTransform(side, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for side in (part, 255 - part))
    wander = cv2.GaussianBlur(rng.standard_normal(part.shape, np.float32), (0, 0), rng.uniform(2, 6))
    # The stated raggedness is the usual extreme, at one and a half sigma.
    shift = rng.uniform(-2, 2) + wander / wander.std() * rng.uniform(1, 2) / 1.5
    rough[window] = 255 * (np.where(part > 0, inside - 0.5, 0.5 - outside) + shift > 0)
    return rough


def cover(mask: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Hide this share of the ship behind a post, a low obstacle, a round one, or something across one end."""
    window, covered = _window(mask, 0), mask.copy()
    rows, columns = np.nonzero(mask[window])
    if not len(rows):
        return covered
    pick = rng.integers(len(rows))
    across, down = np.abs(columns - columns[pick]), rows - rows[pick]
    distances = (
        across,
        np.maximum(across, 3 * (rows.max() - rows)),
        np.hypot(across, down),
        columns * rng.choice([-1, 1]),
    )
    distance = distances[rng.integers(4)]
    hidden = distance <= np.quantile(distance, share)
    covered[window][rows[hidden], columns[hidden]] = 0
    return covered
