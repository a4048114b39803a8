"""Training patches as `track` sees them: hazy, perhaps at dusk, compressed, and with captions burned in."""

import math

import cv2
import numpy as np

from shiplab.geometry.boxes import intersections
from shiplab.media import haze
from shiplab.media.images import resize
from shiplab.vision.degradation import Degradation
from shiplab.vision.dehazers import unveil

_CHEAP_SHARE = 0.55
_VIDEO_SHARE = 0.5
_LETTERS = list("0123456789" * 3 + "ABCDEFGHIKLMNOPRSTUVabcdefghiklmnoprstu" + "::--/.      ")


def _relative_depth(mask: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each pixel's range over the farthest ship's, for a flat sea with ships that stand on it and a shore behind."""
    farthest = boxes[boxes[:, 3].argmin()]
    dip = max(farthest[2] - farthest[0], 30) * math.exp(rng.uniform(-2.2, -0.2))
    by_row = dip / np.maximum(np.arange(len(mask)) - farthest[3] + dip, dip / rng.uniform(1.2, 4))
    depth = cv2.repeat(by_row.astype(np.float32)[:, None], 1, mask.shape[1])
    for left, top, right, bottom in np.ceil(boxes[boxes[:, 3].argsort(), :4]).clip(0).astype(int):
        window = np.s_[top:bottom, left:right]
        depth[window] += mask[window] / np.float32(255) * (by_row[min(bottom, len(mask) - 1)] - depth[window])
    return depth


def through_hazy_video(
    image: np.ndarray, mask: np.ndarray | None, boxes: np.ndarray, grain_px: float, rng: np.random.Generator
) -> np.ndarray:
    """Haze, dim and compress a patch in which a video's pixel is `grain_px` wide, and then partly dehaze it.

    Haze follows range only where `mask` tells the ships from what lies behind them.
    """
    size, level = (image.shape[1], len(image)), rng.uniform(0.05, 0.88)
    transmitted, airlight = haze.random_haze(level, size, rng)
    if mask is not None and len(boxes) and rng.random() < 0.75:
        transmitted = haze.transmission(_relative_depth(mask, boxes, rng), haze.extinction_per_m(level, 1))
    light = rng.uniform(0.3, 0.75) if rng.random() < 0.35 else 1.0
    faults = Degradation(low_light=light, jpeg=int(rng.integers(72, 98)), seed=int(rng.integers(2**31)))
    filmed = (round(size[0] / grain_px), round(size[1] / grain_px))
    image = resize(faults.apply(resize(haze.veil(image, transmitted, airlight), filmed)), size)
    return partly_cleared(image, level, light, rng, airlight)


def partly_cleared(
    image: np.ndarray, level: float, light: float, rng: np.random.Generator, airlight: tuple[float, ...] = haze.AIRLIGHT
) -> np.ndarray:
    """Undo a known dimming and some of a known haze, as `track` mostly does."""
    if rng.random() < 0.25:
        return image
    image = cv2.convertScaleAbs(image, alpha=1 / light)
    return unveil(image, np.full((2, 2), (1 - level) ** rng.uniform(0, 0.6)), np.array(airlight))


def through_webcam(image: np.ndarray, grain_px: float, rng: np.random.Generator) -> np.ndarray:
    """Soften, sharpen and compress a patch in which a camera's pixel is `grain_px` wide.

    Cheap cameras burn out white hulls, skip pixels instead of averaging them, and sharpen until edges ring.
    """
    size = (image.shape[1], len(image))
    is_cheap = rng.random() < _CHEAP_SHARE
    if is_cheap and rng.random() < 0.5:
        image = cv2.convertScaleAbs(cv2.subtract(image, (rng.uniform(0, 40),) * 3), alpha=rng.uniform(1.1, 1.8))
    skips = is_cheap and rng.random() < 0.3
    filmed = (round(size[0] / grain_px), round(size[1] / grain_px))
    image = cv2.resize(image, filmed, interpolation=cv2.INTER_NEAREST_EXACT if skips else cv2.INTER_LINEAR)
    sharpening = rng.uniform(0.5, 4) if is_cheap else rng.uniform(-1, 1.5)
    soft = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.6, 1.3))
    image = cv2.addWeighted(image, 1 + sharpening, soft, -sharpening, 0)
    if rng.random() < _VIDEO_SHARE:  # WebP is a video codec's key frame: it smooths where JPEG makes blocks
        _, data = cv2.imencode(".webp", image, [cv2.IMWRITE_WEBP_QUALITY, int(rng.integers(5, 70))])
    else:
        _, data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 95))])
    return cv2.resize(cv2.imdecode(data, cv2.IMREAD_COLOR), size)


def burn_caption(image: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> None:
    """Write lines of text, perhaps on a panel, as cameras and recorders do. It is left out if it would hide a ship."""
    lines = ["".join(rng.choice(_LETTERS, rng.integers(6, 20))) for _ in range(rng.choice([1, 1, 2, 4, 5, 6]))]
    font, scale = int(rng.choice([0, 2, 3])), math.exp(rng.uniform(-1.5, -0.3))
    width, step = max(cv2.getTextSize(line, font, scale, 1)[0][0] for line in lines), round(34 * scale)
    left, top = (rng.random(2) * np.maximum(np.subtract(image.shape[1::-1], (width, step * len(lines))), 0)).astype(int)
    right, bottom = left + width + step, top + step * len(lines) + step // 2
    if intersections(np.array([[left, top, right, bottom]]), boxes[:, :4]).any():
        return
    panel, light = image[top:bottom, left:right], rng.random() < 0.7
    if rng.random() < 0.65:
        panel[:] = panel + rng.uniform(0.4, 1) * (rng.uniform(0, 100, 3) + 155 * (not light) - panel)
    if rng.random() < 0.4:
        cv2.rectangle(image, (left, top), (right, bottom), rng.uniform(0, 255, 3).tolist())
    ink = (rng.uniform(0, 40, 3) + 215 * light).tolist()
    for row, line in enumerate(lines, 1):
        cv2.putText(image, line, (left + step // 2, top + row * step), font, scale, ink, 1, cv2.LINE_AA)
