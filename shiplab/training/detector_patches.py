"""Training patches for the detector: whole pictures, close crops, pasted ships and mosaics of shrunken photos."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from shiplab.formats.labels import LabelledImage
from shiplab.media.images import as_image, resize
from shiplab.training.augment import cut, degrade, recolour, unsqueeze
from shiplab.training.footage import burn_caption, through_hazy_video
from shiplab.training.pasting import Donors, paste_ship, with_sister
from shiplab.vision.scales import FINE_PIXELS

_MOST_SHIPS = 256


def _view(
    image: np.ndarray, boxes: np.ndarray, size: tuple[int, int], whole: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A patch, its boxes (n, 5) with the share of each that is inside, and the map from its pixels to the image's."""
    height, width = image.shape[:2]
    widening = unsqueeze(width, height, rng)
    if whole:
        scale = min(max(size) / max(width * widening, height), 1.3 * min(size) / min(width, height)) * rng.uniform(
            0.8, 1.25
        )
        centre = rng.uniform(0.4, 0.6, 2) * (width, height)
    else:
        scale = min(math.sqrt(FINE_PIXELS / (width * height)), 1) * rng.uniform(0.6, 1.25)
        centre = rng.uniform(0, 1, 2) * (width, height)
        if len(boxes) and rng.random() < 0.7:
            corners = boxes[rng.integers(len(boxes))].reshape(2, 2)
            sides = np.maximum(np.ptp(corners, axis=0) * (widening, 1), 1)
            scale = min(scale, np.min(size / sides) * rng.uniform(0.5, 1.05))
            centre = corners.mean(0) + rng.uniform(-0.55, 0.55, 2) * np.maximum(
                np.divide(size, scale) - sides, 0.2 * sides
            )
        elif len(boxes) and rng.random() < 0.8:  # the shore, which is where false alarms come from
            centre[1] = boxes[:, 3].min() - rng.uniform(-0.1, 0.5) * size[1] / scale
        else:
            upright_edges = np.abs(np.diff(resize(image, (160, 45)).mean(2))).mean(1)
            centre[1] = (upright_edges.argmax() + 0.5) * height / 45 + rng.uniform(-0.3, 0.3) * size[1] / scale
    step = np.array([1 / (scale * widening), 1 / scale])
    slack = np.abs((width, height) - step * size) / 2
    centre = np.clip(centre, (width / 2, height / 2) - slack, (width / 2, height / 2) + slack)
    step[0] *= rng.choice([-1, 1])
    origin = centre - step * (np.array(size) - 1) / 2
    window = np.column_stack([np.diag(step), origin])
    image = cut(image, window, size, cv2.BORDER_REPLICATE)
    corners = np.sort((boxes.reshape(-1, 2, 2) - origin) / step, axis=1)
    inside = np.clip(corners, -0.5, np.subtract(size, 0.5))
    share = np.ptp(inside, axis=1).prod(1) / np.maximum(np.ptp(corners, axis=1).prod(1), 1e-9)
    return image, np.column_stack([inside.reshape(-1, 4), share])[share > 0], window


@lru_cache(4096)
def _thumbnail(path: Path) -> np.ndarray:
    image = as_image(path)
    width, height = np.maximum(np.multiply(image.shape[1::-1], min(256 / max(image.shape), 1)), 1).astype(int)
    return resize(image, (width, height))


def _mosaic(
    photos: Sequence[LabelledImage], size: tuple[int, int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Close-ups shrunk side by side, which makes real ships small."""
    columns = int(rng.integers(2, 4)) * max(size[0] // 256, 1)
    rows = max(round(1.4 * columns * size[1] / size[0]), 1)
    xs, ys = np.linspace(0, size[0], columns + 1).astype(int), np.linspace(0, size[1], rows + 1).astype(int)
    image, boxes = np.empty((size[1], size[0], 3), np.uint8), []
    for (left, right), (top, bottom) in itertools.product(itertools.pairwise(xs), itertools.pairwise(ys)):
        photo = photos[int(rng.integers(len(photos)))]
        tile = (right - left, bottom - top)
        small = _thumbnail(photo.image)
        ships = photo.boxes_px((small.shape[1], len(small)))
        image[top:bottom, left:right], found, _ = _view(small, ships, tile, rng.random() < 0.85, rng)
        boxes.append(found + (left, top, left, top, 0))
    return image, np.concatenate(boxes)


def patch(
    label: LabelledImage,
    size: tuple[int, int],
    rng: np.random.Generator,
    photos: Sequence[LabelledImage],
    donors: Donors,
) -> tuple[np.ndarray, ...]:
    """A random patch of (width, height), with the other arguments of `detection_loss`. Mosaics draw on `photos`."""
    is_strip, mask, whole = size[0] > 3 * size[1], None, False
    if photos and not label.is_exact and rng.random() < (0.45 if is_strip else 0.04):
        image, boxes = _mosaic(photos, size, rng)
    else:
        whole = rng.random() < (0.2 * (not is_strip) if label.is_exact else 0.15 if is_strip else 0.92)
        image = as_image(label.image)
        full = (image.shape[1], len(image))
        boxes = label.boxes_px(full)
        pair = with_sister(image, boxes, rng) if whole and not label.is_exact and rng.random() < 0.45 else None
        image, boxes, window = _view(*(pair or (image, boxes)), size, whole, rng)
        mask = cut(label.mask(full), window, size, cv2.BORDER_CONSTANT) if label.has_outlines and not pair else None
        if len(boxes) and not pair and rng.random() < (0.3 if whole else 0.55):
            for _ in range(rng.integers(2, 7)):
                boxes = paste_ship(image, mask, boxes, donors, rng)
    image = recolour(image, rng)
    if cv2.meanStdDev(image)[1].mean() > 18 and rng.random() < (0.12 if whole and not label.is_exact else 0.36):
        image = through_hazy_video(image, mask, boxes, rng.choice([0.7, 0.7, 1, 1.5]), rng)
    if rng.random() < 0.1:
        burn_caption(image, boxes, rng)
    ships, boxes = np.full((_MOST_SHIPS, 5), -1, np.float32), boxes[:_MOST_SHIPS]
    sides = boxes[:, 2:4] - boxes[:, :2]
    counts = (sides.max(1) >= 6) & (sides.min(1) >= 1.5) & (boxes[:, 4] >= 0.3)
    ships[: len(boxes)] = np.column_stack([boxes[:, :4], counts])
    unlabelled_px = 0 if label.is_exact else 0.12 * sides.prod(1).max(initial=0)
    return degrade(image, 0.6, 1056, 0.1, rng), ships, np.array(unlabelled_px, np.float32)
