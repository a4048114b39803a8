"""Random changes to training pictures."""

import math

import cv2
import numpy as np

from shiplab.media.images import resize
from shiplab.vision.degradation import Degradation
from shiplab.vision.droplets import Droplets


def unsqueeze(width: int, height: int, rng: np.random.Generator) -> float:
    """A random widening. Labelling sites often squeeze photos into squares, so those are shown both ways."""
    return rng.uniform(1, 1.8) if width == height and rng.random() < 0.6 else rng.uniform(0.9, 1.1)


def cut(picture: np.ndarray, window: np.ndarray, size: tuple[int, int], border: int = cv2.BORDER_REFLECT) -> np.ndarray:
    """A patch of (width, height), given the affine map from its pixels to the picture's. Shrinking averages."""
    shrink, limits = np.maximum(np.linalg.norm(window[:, :2], axis=1), 1), np.array(picture.shape[1::-1])
    reached = window @ [[0, 0, size[0], size[0]], [0, size[1], 0, size[1]], [1, 1, 1, 1]]
    low, high = (reached.min(1) - 2 * shrink).astype(int), (reached.max(1) + 2 * shrink).astype(int)
    inside = (low >= 0) & (high <= limits)  # a border may mirror any part of the picture
    low, high = low * inside, np.where(inside, high, limits)
    picture, whole = picture[low[1] : high[1], low[0] : high[0]], high - low
    small = np.maximum(np.rint(whole / shrink), 1).astype(int)
    window = (window - np.outer(low, (0, 0, 1))) * (small / whole)[:, None]
    window[:, 2] += small / whole / 2 - 0.5
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(resize(picture, (small[0], small[1])), window, size, flags=flags, borderMode=border)


def recolour(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    saturation = 0.0 if rng.random() < 0.05 else rng.uniform(0.5, 1.35)
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * rng.uniform(0.92, 1.08, (3, 1)) * rng.uniform(0.75, 1.2)
    if rng.random() < 0.1:
        mix = mix[rng.permutation(3)]
    curve = (255 * (np.arange(256) / 255) ** math.exp(rng.normal(0, 0.18))).astype(np.uint8)
    return cv2.LUT(cv2.transform(image, np.column_stack([mix, np.full(3, rng.uniform(-12, 18))])), curve)


def plain_backdrop(image: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Set the ship against the smooth sky and sea that simple renderers draw, sometimes in one flat colour."""
    height, width = mask.shape
    rows = np.flatnonzero(mask.max(1) > 127)
    horizon = (rows[-1] - rng.uniform(0, 1) ** 3 * 1.5 * len(rows)) if len(rows) else rng.uniform(0, height)
    stops = (
        np.array([(120, 160, 215), (190, 205, 220), (70, 105, 135), (30, 65, 100)])
        + rng.normal(0, 25, (4, 1))
        + rng.normal(0, 12, (4, 3))
    )
    places = [min(0, horizon - 1), horizon, horizon + 1, max(height, horizon + 2)]
    column = np.column_stack([np.interp(np.arange(height), places, channel) for channel in stops.T])
    backdrop = cv2.repeat(column.clip(0, 255).astype(np.uint8)[:, None], 1, width)
    if rng.random() < 0.5:
        shading = cv2.bilateralFilter(image, 7, 90, 5).mean(2, keepdims=True) * rng.uniform(0.2, 0.8)
        image = (shading + rng.uniform(20, 130) + rng.normal(0, 10, 3)).clip(0, 255).astype(np.uint8)
    share = mask.astype(np.float32) / 255
    return cv2.blendLinear(image, backdrop, share, 1 - share)


def degrade(image: np.ndarray, scale: float, frame_px: float, often: float, rng: np.random.Generator) -> np.ndarray:
    """Degrade a patch as if the whole frame had been degraded and then scaled by `scale`."""

    def sometimes(chance: float, value: float, otherwise: float = 0) -> float:
        return value if rng.random() < chance * often else otherwise

    height, width = image.shape[:2]
    seed = int(rng.integers(2**31))
    image = Degradation(
        haze=sometimes(0.12, rng.uniform(0.1, 0.7)),
        low_light=sometimes(0.06, rng.uniform(0.25, 0.8), 1),
        blur_px=sometimes(0.15, rng.uniform(0.4, 1.2)),
        jpeg=int(sometimes(0.2, rng.uniform(35, 95))) or None,
        seed=seed,
    ).apply(image)
    if cover := sometimes(0.25, rng.uniform(0.08, 0.22)):
        image = Droplets.scatter((width, height), cover, rng, frame_px * scale).apply(image)
    if variance := sometimes(0.25, rng.choice([0.4, 0.4, rng.uniform(0, 0.5), rng.uniform(0, 0.03)])):
        finer = float(np.clip(rng.uniform(1, 1.6) / scale, 1, 4))  # clipping acts before the frame is scaled down
        large = resize(image, (round(width * finer), round(height * finer)))
        image = resize(Degradation(noise=variance, seed=seed).apply(large), (width, height))
    return image
