"""Finding the sea horizon: a long straight edge with smooth sky above it and no shore."""

import cv2
import numpy as np


def find_horizon(image: np.ndarray) -> np.ndarray | None:
    """Pixels (n, 2) on the horizon of an RGB image, or None where land or haze hides it."""
    height, width = image.shape[:2]
    strips = cv2.resize(image.astype(np.float32), (min(96, width), height), interpolation=cv2.INTER_AREA)
    steps = np.linalg.norm(cv2.Sobel(cv2.GaussianBlur(strips, (1, 5), 1), -1, 0, 1, ksize=1), axis=2)
    grey = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1)
    detail = cv2.resize(np.abs(cv2.Sobel(grey, -1, 1, 0, ksize=1)), steps.shape[::-1], interpolation=cv2.INTER_AREA)
    gap, reach, points = 3 + width // 400, max(height // 30, 8), []
    for column, (profile, texture) in enumerate(zip(steps.T, detail.T, strict=True)):
        peaks = (
            np.flatnonzero((profile[1:-1] > profile[:-2]) & (profile[1:-1] >= profile[2:]) & (profile[1:-1] > 5)) + 1
        )
        for row in peaks[peaks > gap + 4]:
            above = slice(max(row - gap - reach, 0), row - gap)
            smooth_above = (
                profile[above].max() < 0.3 * profile[row] and texture[above].mean() < 0.3 + 0.02 * profile[row]
            )
            # A low, distant shore shows as a second strong edge just below the first.
            if smooth_above and profile[row + gap : row + gap + reach // 2].max(initial=0) < 0.6 * profile[row]:
                a, b, c = profile[row - 1 : row + 2]
                points.append(((column + 0.5) * width / steps.shape[1] - 0.5, row + 0.5 * (a - c) / (a - 2 * b + c)))
    if len(points) < 0.35 * steps.shape[1]:
        return None
    found, rng, tolerance = np.array(points), np.random.default_rng(0), 0.5 + width / 3000
    powers = np.polynomial.polynomial.polyvander(found[:, 0] / width - 0.5, 2)  # a lens may bow it
    curves = (np.linalg.lstsq(powers[picks], found[picks, 1])[0] for picks in rng.integers(len(found), size=(300, 3)))
    on_line = max(
        (np.abs(powers @ curve - found[:, 1]) < tolerance for curve in curves if abs(curve[2]) < 0.1 * width),
        key=np.sum,
        default=np.zeros(0, bool),
    )
    return (
        found[on_line] if on_line.sum() >= 0.35 * steps.shape[1] and np.ptp(found[on_line, 0]) > 0.5 * width else None
    )
