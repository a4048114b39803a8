"""Training pairs for the dehazers. Smooth haze acts on a cell's mean and extremes alike, so summaries are hazed."""

from pathlib import Path

import cv2
import numpy as np

from shiplab.formats.labels import LabelledImage
from shiplab.media.haze import random_haze
from shiplab.media.images import as_image
from shiplab.vision.dehazers import SUMMARY_PX, summarise

_CLEAR_DARKEST = 95  # a picture with nothing darker is hazy already


def clear_summary(path: Path) -> np.ndarray | None:
    """A clear picture's summary, larger than the network's so that it can be cropped; None if it is hazy."""
    image = as_image(path)
    corners = [image[rows, columns] for rows in (slice(4), slice(-4, None)) for columns in (slice(4), slice(-4, None))]
    if any(corner.max() < 45 and np.ptp(corner) < 8 for corner in corners):  # black wedges would give the haze away
        image = image[len(image) // 7 : -len(image) // 7, image.shape[1] // 7 : -image.shape[1] // 7]
    summary = summarise(image, 80)
    return summary if summary[..., 3:6].min() < _CLEAR_DARKEST else None


def patch(
    label: LabelledImage,
    size: tuple[int, int],
    rng: np.random.Generator,
    summaries: dict[Path, np.ndarray],
    channels: int,
) -> tuple[np.ndarray, ...]:
    """The hazy summary twice, as input and for the loss; the clear one; and the transmission."""
    summary = summaries[label.image]
    picks = [np.linspace(rng.uniform(0, 9), 79.9 - rng.uniform(0, 9), SUMMARY_PX).astype(int) for _ in range(2)]
    clear = summary[picks[0]][:, picks[1][:: rng.choice([-1, 1])]]
    curve = 255 * (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.06)) * rng.uniform(0.95, 1.04)
    clear = cv2.LUT(np.ascontiguousarray(clear), curve.clip(0, 255).astype(np.float32))[..., :channels]
    level = 0 if rng.random() < (0.2 if channels > 3 else 0.04) else rng.uniform(0.2, 0.8)
    transmitted, airlight = random_haze(level, size, rng)
    if level and channels > 3 and rng.random() < 0.3:  # real haze thickens from the foreground to the horizon
        below = np.linspace(0, 1, size[1], dtype=np.float32)[:, None] - np.float32(rng.uniform(0.2, 0.7))
        transmitted = np.maximum(
            transmitted ** (1 / np.maximum(0.5 + rng.uniform(2, 14) * below, rng.uniform(0.6, 0.9))), 0.1
        )
    exposure = np.float32(
        rng.uniform(0.5, 1) if channels > 3 and rng.random() < 0.25 else 1
    )  # cameras stop down in fog
    clear, air = exposure * clear, exposure * np.tile(np.array(airlight, np.float32), channels // 3)
    hazy = np.rint((clear - air) * transmitted[..., None] + air)
    return hazy, hazy, clear, transmitted
