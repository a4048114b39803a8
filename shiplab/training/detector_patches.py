"""Training patches for the detector: whole pictures, close crops and mosaics of shrunken photos."""

import itertools
import math
from collections.abc import Sequence

import cv2
import numpy as np

from shiplab.formats.labels import LabelledImage
from shiplab.media import haze
from shiplab.media.images import as_image
from shiplab.training.augment import cut, degrade, recolour, unsqueeze
from shiplab.vision.degradation import Degradation
from shiplab.vision.dehazers import stretch
from shiplab.vision.scales import DETECTOR_STRIDES, FINE_PIXELS

_LEVEL_SIDES_PX = ((0, 64), (40, 160), (110, math.inf))  # the longer sides that each level answers for


def _view(
    label: LabelledImage, size: tuple[int, int], whole: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A patch, and its boxes (n, 5) with the share of each that is inside."""
    image = as_image(label.image)
    height, width = image.shape[:2]
    boxes, widening = label.boxes_px((width, height)), unsqueeze(width, height, rng)
    if whole:
        scale = min(max(size) / max(width * widening, height), 1.3 * min(size) / min(width, height)) * rng.uniform(
            0.8, 1.2
        )
        centre = rng.uniform(0.4, 0.6, 2) * (width, height)
    else:
        scale = min(math.sqrt(FINE_PIXELS / (width * height)), 1) * rng.uniform(0.7, 1.2)
        centre = rng.uniform(0, 1, 2) * (width, height)
        if len(boxes) and label.is_exact and rng.random() < 0.6:
            centre = boxes[rng.integers(len(boxes))].reshape(2, 2).mean(0) + rng.uniform(-0.35, 0.35, 2) * size / scale
        elif label.is_exact:  # the shore, which is where false alarms come from
            upright_edges = np.abs(np.diff(cv2.resize(image, (160, 45), interpolation=cv2.INTER_AREA).mean(2))).mean(1)
            centre[1] = (upright_edges.argmax() + 0.5) * height / 45 + rng.uniform(-0.3, 0.3) * size[1] / scale
    step = np.array([1 / (scale * widening), 1 / scale])
    slack = np.abs((width, height) - step * size) / 2
    centre = np.clip(centre, (width / 2, height / 2) - slack, (width / 2, height / 2) + slack)
    step[0] *= rng.choice([-1, 1])
    origin = centre - step * (np.array(size) - 1) / 2
    image = cut(image, np.column_stack([np.diag(step), origin]), size, cv2.BORDER_REPLICATE)
    corners = np.sort((boxes.reshape(-1, 2, 2) - origin) / step, axis=1)
    inside = np.clip(corners, -0.5, np.subtract(size, 0.5))
    share = np.ptp(inside, axis=1).prod(1) / np.maximum(np.ptp(corners, axis=1).prod(1), 1e-9)
    return image, np.column_stack([inside.reshape(-1, 4), share])[share > 0]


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
        image[top:bottom, left:right], found = _view(photo, (right - left, bottom - top), rng.random() < 0.8, rng)
        boxes.append(found + (left, top, left, top, 0))
    return image, np.concatenate(boxes)


def _assign(boxes: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's box and weight. Cells near a ship's centre own it; slivers and specks are ignored."""
    targets, weights = [], []
    for stride, (shortest, longest) in zip(DETECTOR_STRIDES, _LEVEL_SIDES_PX, strict=True):
        centres = (
            np.dstack(np.meshgrid(*(np.arange(side // stride) for side in size))).reshape(-1, 2) + 0.5
        ) * stride - 0.5
        target, weight = np.zeros((len(centres), 4), np.float32), np.zeros(len(centres), np.float32)
        for box in sorted(boxes, key=lambda box: -np.prod(box[2:4] - box[:2])):
            sides = box[2:4] - box[:2]
            near = np.all(np.abs(centres - (box[:2] + box[2:4]) / 2) <= np.maximum(0.22 * sides, 0.8 * stride), axis=1)
            if not shortest <= sides.max() < longest:
                weight[near & (weight == 0) & (0.75 * shortest <= sides.max() < 1.3 * longest)] = -1
            elif sides.max() < 6 or sides.min() < 1.5 or box[4] < 0.35:
                weight[near & (weight == 0)] = -1
            elif near.any():
                target[near], weight[near] = box[:4], 1 / near.sum()
        targets.append(target)
        weights.append(weight)
    return np.concatenate(targets), np.concatenate(weights)


def patch(
    label: LabelledImage, size: tuple[int, int], rng: np.random.Generator, photos: Sequence[LabelledImage]
) -> tuple[np.ndarray, ...]:
    """A random patch of (width, height), with each cell's box and weight. Mosaics draw on `photos`."""
    is_strip = size[0] > 3 * size[1]
    if photos and not label.is_exact and rng.random() < (0.5 if is_strip else 0.12):
        image, boxes = _mosaic(photos, size, rng)
    else:
        image, boxes = _view(
            label, size, rng.random() < (0.25 * (not is_strip) if label.is_exact else 0.4 if is_strip else 0.9), rng
        )
    image = recolour(image, rng)
    if image.std() > 22 and rng.random() < 0.3:
        image = haze.veil(image, rng.uniform(0.18, 0.7), tuple(rng.uniform(170, 240) + rng.normal(0, 5, 3)))
        if rng.random() < 0.4:  # as compressed video looks once it is dehazed
            image = stretch(Degradation(jpeg=int(rng.integers(60, 95))).apply(image))
    return degrade(image, 0.6, 1056, 0.12, rng), *_assign(boxes, size)
