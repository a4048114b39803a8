"""Training patches for the segmenter: each of its looks at a picture, under every degradation."""

import math
from collections.abc import Container
from pathlib import Path

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.formats.labels import LabelledImage
from shiplab.media.images import as_image, mask_box, resize
from shiplab.training.augment import cut, degrade, plain_backdrop, recolour, unsqueeze
from shiplab.training.footage import through_hazy_video
from shiplab.vision.scales import MAX_ZOOM, TRACKED_DETAIL, detail_scale, survey_scale
from shiplab.vision.segmenter import MOST_GAIN_IN_BOX, legible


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


def _tracked_ship(
    image: np.ndarray, mask: np.ndarray, box: np.ndarray, size: tuple[int, int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The waterline of a far ship in poor video, enlarged as the look at a tracked box is."""
    sides, zoom = np.maximum(box[2:] - box[:2], 2), rng.uniform(1.2, MAX_ZOOM)
    scale = min(zoom * math.exp(rng.uniform(math.log(50), math.log(330))) / sides[0], 1.2 * zoom)
    centre = (box[:2] + box[2:]) / 2 + rng.uniform(-0.4, 0.4) * sides * (1, 0)
    centre[1] = box[3] - rng.uniform(0, 0.3) * size[1] / scale
    step = np.array([rng.choice([-1, 1]) / unsqueeze(image.shape[1], len(image), rng), 1]) / scale

    def window(pixels: tuple[int, int]) -> np.ndarray:
        coarse = step * size / pixels
        return np.column_stack([np.diag(coarse), centre - coarse * (np.array(pixels) - 1) / 2])

    filmed = (round(size[0] / zoom), round(size[1] / zoom))
    edge = cv2.BORDER_REPLICATE  # a mirrored border would label reflections as ships
    view = window(filmed)
    image, ships = recolour(cut(image, view, filmed, edge), rng), cut(mask, view, filmed, edge)
    placed = np.sort((box.reshape(2, 2) - view[:, 2]) / np.diag(view), axis=0)
    image = through_hazy_video(image, ships, placed.reshape(1, 4), 1, rng)
    return resize(legible(image, MOST_GAIN_IN_BOX), size), cut(mask, window(size), size, edge)


def _exposed_ship(
    image: np.ndarray, mask: np.ndarray, box: np.ndarray, size: tuple[int, int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The waterline in one of `render_exposures`, which is degraded already."""
    sides = np.maximum(box[2:] - box[:2], 2)
    step = np.array([rng.choice([-1, 1]), 1]) / (
        detail_scale(sides[0], sides[1], TRACKED_DETAIL) * rng.uniform(0.8, 1.05)
    )
    half = np.abs(step) * size / 2
    along = np.clip(rng.uniform(-0.65, 0.65), -0.5, 0.5) * max(sides[0] + 44 - 2 * half[0], 20)
    centre = np.array([box[::2].mean() + along, min(box[3] + rng.uniform(0.2, 1.45) * half[1], len(mask)) - half[1]])
    spare = np.array([box[0], mask.shape[1] - box[2]]) + 1
    if rng.random() < spare.max() / 400:  # or a wake, or any dark band, would pass for more of the hull
        end = int(spare.argmax())
        centre[0] = box[2 * end] + (2 * end - 1) * min(rng.uniform(-0.3, 0.8) * half[0], spare[end] - 0.7 * half[0])
    window = np.column_stack([np.diag(step), centre - step * (np.array(size) - 1) / 2])
    image = legible(recolour(image, rng) if rng.random() < 0.5 else image, MOST_GAIN_IN_BOX)
    return cut(image, window, size, cv2.BORDER_REPLICATE), cut(mask, window, size, cv2.BORDER_REPLICATE)


def patch(
    label: LabelledImage,
    size: tuple[int, int],
    rng: np.random.Generator,
    tracked: bool,
    exposures: Container[Path] = (),
) -> tuple[np.ndarray, ...]:
    """A random patch of (width, height): the image, its coverage from 0 to 1, and each pixel's weight in the loss.

    Exact labels weigh most at the outline. Drawn polygons weigh least there, so that they do not blunt it. A `tracked`
    patch shows a ship as `track` sees it, and its waterline, which gives range, weighs more still. `exposures` are
    the pictures that need no more degrading.
    """
    image = as_image(label.image)
    height, width = image.shape[:2]
    mask = label.mask((width, height))
    if mask.shape != (height, width):
        raise InputError(f"{label.mask_file}: is not the size of its image, {width}x{height}.")
    if label.image in exposures and (box := mask_box(mask > 63)):
        image, mask = _exposed_ship(image, mask, np.array(box), size, rng)
    elif tracked and len(boxes := label.boxes_px((width, height))):
        chances = np.clip(boxes[:, 2] - boxes[:, 0], 1, 120) ** 2  # a speck has no waterline to learn from
        image, mask = _tracked_ship(image, mask, rng.choice(boxes, p=chances / chances.sum()), size, rng)
    else:
        window = _window(mask, size, unsqueeze(width, height, rng), rng)
        image, mask = cut(image, window, size), cut(mask, window, size)
        if label.is_exact and rng.random() < 0.1:
            image = plain_backdrop(image, mask, rng)
        often = 1 if label.is_exact else 0.3
        image = degrade(recolour(image, rng), 1 / math.hypot(*window[1, :2]), math.sqrt(width * height), often, rng)
    rim = cv2.morphologyEx((mask > 127).view(np.uint8), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) > 0
    weight = np.where(rim, 5.0 if label.is_exact else 0.3, 1.0).astype(np.float32)
    if tracked and label.is_exact:
        keel = np.diff((mask > 127).view(np.int8), axis=0, append=np.int8(1)) < 0
        weight[cv2.dilate(keel.view(np.uint8), np.ones((9, 1), np.uint8)) > 0] = 10.0
    return image, mask.astype(np.float32) / 255, weight
