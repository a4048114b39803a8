"""Training patches for the segmenter: both of its looks at a picture, under every degradation."""

import math

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.formats.labels import LabelledImage
from shiplab.media.images import as_image, mask_box, resize
from shiplab.vision.degradation import Degradation
from shiplab.vision.droplets import Droplets
from shiplab.vision.scales import detail_scale, survey_scale


def _window(mask: np.ndarray, size: tuple[int, int], stretch: float, rng: np.random.Generator) -> np.ndarray:
    """The affine map from a patch's pixels to the picture's."""
    height, width = mask.shape
    box = mask_box(mask > 127)
    if box is None or rng.random() < 0.45:
        scale = survey_scale(width * stretch, height) * rng.uniform(0.6, 1.15)
        centre = rng.uniform(0.3, 0.7, 2) * (width, height)
    else:
        scale = detail_scale((box[2] - box[0]) * stretch, box[3] - box[1]) * rng.uniform(0.55, 1.1)
        rows, columns = np.nonzero(mask[::2, ::2] > 127)
        pick = rng.integers(len(rows)) if len(rows) else None
        centre = np.array(box[:2]) if pick is None else 2.0 * np.array([columns[pick], rows[pick]])
        centre = centre + rng.uniform(-0.25, 0.25, 2) * size / scale
    step = np.array([1 / (scale * stretch), 1 / scale])
    slack = np.abs((width, height) - step * size) / 2
    centre = np.clip(centre, (width / 2, height / 2) - slack, (width / 2, height / 2) + slack)
    linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 2), 1)[:, :2] * step[:, None] * (rng.choice([-1, 1]), 1)
    return np.column_stack([linear, centre - linear @ (np.array(size) - 1) / 2])


def _recolour(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    saturation = 0.0 if rng.random() < 0.05 else rng.uniform(0.5, 1.35)
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * rng.uniform(0.92, 1.08, (3, 1)) * rng.uniform(0.75, 1.2)
    if rng.random() < 0.1:
        mix = mix[rng.permutation(3)]
    curve = (255 * (np.arange(256) / 255) ** math.exp(rng.normal(0, 0.18))).astype(np.uint8)
    return cv2.LUT(cv2.transform(image, np.column_stack([mix, np.full(3, rng.uniform(-12, 18))])), curve)


def _degrade(image: np.ndarray, scale: float, frame_px: float, often: float, rng: np.random.Generator) -> np.ndarray:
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


def patch(label: LabelledImage, size: tuple[int, int], rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A random patch of (width, height): the image, its coverage from 0 to 1, and each pixel's weight in the loss.

    Exact labels weigh most at the outline. Drawn polygons weigh least there, so that they do not blunt it.
    """
    image = as_image(label.image)
    height, width = image.shape[:2]
    mask = label.mask((width, height))
    if mask.shape != (height, width):
        raise InputError(f"{label.mask_file}: is not the size of its image, {width}x{height}.")
    # Labelling sites often squeeze photos into squares; show those both ways.
    stretch = rng.uniform(1, 1.8) if width == height and rng.random() < 0.6 else rng.uniform(0.9, 1.1)
    window = _window(mask, size, stretch, rng)
    steps = np.linalg.norm(window[:, :2], axis=1)
    small = np.maximum(np.rint((width, height) / np.maximum(steps, 1)), 1).astype(int)
    factor = small / (width, height)
    window = window * factor[:, None]
    window[:, 2] += factor / 2 - 0.5
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    image, mask = (
        cv2.warpAffine(resize(a, (small[0], small[1])), window, size, flags=flags, borderMode=cv2.BORDER_REFLECT)
        for a in (image, mask)
    )
    often = 1 if label.is_exact else 0.3
    image = _degrade(_recolour(image, rng), 1 / steps[1], math.sqrt(width * height), often, rng)
    rim = cv2.morphologyEx((mask > 127).view(np.uint8), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) > 0
    weight = np.where(rim, 5.0 if label.is_exact else 0.3, 1.0).astype(np.float32)
    return image, mask.astype(np.float32) / 255, weight
