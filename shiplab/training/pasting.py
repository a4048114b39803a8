"""Outlined ships pasted beside, before and behind others. Few photos show ships that overlap, or small ones."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import cv2
import numpy as np

from shiplab.formats.labels import LabelledImage
from shiplab.media.images import as_image, mask_box, resize
from shiplab.training.augment import unsqueeze

_KEPT_PX = 256


def _cut_out(label: LabelledImage) -> tuple[np.ndarray, tuple[int, int]] | None:
    """The picture's ship as RGBA, and the picture's size. None if the ship is small, or cut by the frame."""
    image = as_image(label.image)
    size = (image.shape[1], len(image))
    box = label.boxes_px(size)[0]
    if box[:2].min() < 1 or np.min(size - box[2:]) < 2 or np.min(box[2:] - box[:2]) < 12:
        return None
    left, top, right, bottom = np.ceil(box).astype(int)
    ship = np.dstack([part[top:bottom, left:right] for part in (image, label.mask(size))])
    kept = np.maximum(np.multiply(ship.shape[1::-1], min(_KEPT_PX / max(ship.shape[:2]), 1)), 1).astype(int)
    return resize(ship, (kept[0], kept[1])), size


class Donors:
    """The pictures with one outlined ship."""

    def __init__(self, labelled: Sequence[LabelledImage]) -> None:
        lone = [label for label in labelled if len(label.boxes) == 1 and label.has_outlines]
        kinds = [[label for label in lone if label.is_exact == exact] for exact in (False, True)]
        self._kinds = [kind for kind in kinds if kind]
        self._ship: Callable[[int, int], tuple[np.ndarray, tuple[int, int]] | None] = lru_cache(4096)(
            lambda kind, index: _cut_out(self._kinds[kind][index])
        )

    def draw(self, side_px: float, rng: np.random.Generator) -> np.ndarray | None:
        """A random ship as RGBA with this longer side, from photos two times in three. None if the draw was unfit."""
        if not self._kinds:
            return None
        kind = (rng.random() < 1 / 3) * (len(self._kinds) - 1)
        if not (found := self._ship(kind, int(rng.integers(len(self._kinds[kind]))))):
            return None
        size = np.multiply(found[0].shape[1::-1], (unsqueeze(*found[1], rng), 1))
        size = np.maximum(size * min(side_px, 1.3 * max(found[0].shape)) / size.max(), 3).astype(int)
        return resize(found[0], (size[0], size[1]))[:, :: rng.choice([-1, 1])]


def paste_ship(
    image: np.ndarray, mask: np.ndarray | None, boxes: np.ndarray, donors: Donors, rng: np.random.Generator
) -> np.ndarray:
    """Set a ship near another's waterline, changing `image` and `mask` in place. Returns all the boxes.

    Boxes are (n, 5), with the share of each ship that can be seen. Without a mask, the new ship is always in front.
    """
    left, top, right, bottom, _ = boxes[rng.integers(len(boxes))]
    side = max(right - left, bottom - top)
    length = side * math.exp(rng.uniform(-1.6 if side > 100 else -0.7, 0.1 if side > 100 else 0.9))
    if length < 10 or (ship := donors.draw(length, rng)) is None:
        return boxes
    height, width = ship.shape[:2]
    gap = rng.uniform(-0.6, 0.25) * min(width, right - left) if rng.random() < 0.65 else rng.uniform(0, 200)
    to_right = rng.random() * (left + image.shape[1] - right) > left
    behind = mask is not None and rng.random() < 0.5
    x = round(right + gap if to_right else left - gap - width)
    y = round(bottom - height + rng.uniform(0, 0.25) * (bottom - top) * (-1 if behind else 1))
    placing, size = np.array([[1.0, 0, x], [0, 1, y]]), image.shape[1::-1]
    layer = cv2.warpAffine(np.ascontiguousarray(ship), placing, size, flags=cv2.INTER_NEAREST)
    cover = cv2.multiply(layer[..., 3], ~mask, scale=1 / 255) if behind and mask is not None else layer[..., 3]
    share = cover.sum() / max(ship[..., 3].sum(), 1)
    if share < 0.5 or not (box := mask_box(cover > 127)):
        return boxes
    boxes = boxes.copy()
    for other in () if behind else boxes:
        low, high = np.ceil(other[:2]).astype(int), np.ceil(other[2:4]).astype(int)
        window = np.s_[low[1] : high[1], low[0] : high[0]]
        was = np.ones_like(cover[window], bool) if mask is None else mask[window] > 127
        if (hidden := was & (cover[window] > 127)).any():
            other[4] *= 1 - hidden.sum() / was.sum()
            other[:4] = np.add(seen, np.tile(low, 2)) if (seen := mask_box(was & ~hidden)) else other[:4]
    air, veil = np.array(cv2.mean(image, cover)[:3]), rng.uniform(0, 0.35)
    colours = cv2.transform(layer, np.column_stack([(1 - veil) * np.eye(3, 4), veil * air]))
    opacity = cover / np.float32(255)
    image[:] = cv2.blendLinear(colours, image, opacity, 1 - opacity)
    if mask is not None:
        np.maximum(mask, cover, out=mask)
    return np.vstack([boxes, (*box, share)])


def with_sister(image: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray] | None:
    """A lone ship that is seen end on, with a copy moored alongside, and both boxes. None for any other picture.

    The copy brings its own sea and sky, so no cut edge gives it away. A long hull is never doubled end to end, which
    would teach the detector to split barges.
    """
    if len(boxes) != 1 or not 40 < (sides := boxes[0, 2:] - boxes[0, :2])[0] < 1.35 * sides[1]:
        return None
    (left, _, right, bottom), scale, side = boxes[0], rng.uniform(0.75, 1.1), rng.choice([-1, 1])
    seam = right - rng.uniform(-0.02, 0.16) * sides[0]
    shift = seam - rng.uniform(-0.02, 0.16) * scale * sides[0] - side * scale * (left if side > 0 else right)
    placing = np.array([[side * scale, 0, shift], [0, scale, (1 - scale) * bottom + rng.normal(0, 0.015) * sides[1]]])
    sister = np.sort(boxes.reshape(2, 2) @ placing[:, :2] + placing[:, 2], axis=0).ravel()
    size = (round(sister[2] + rng.uniform(0, 1) * max(left, 0)), len(image))
    own, copy = (cv2.warpAffine(image, m, size, borderMode=cv2.BORDER_REPLICATE) for m in (np.eye(2, 3), placing))
    share = np.clip((np.arange(size[0]) - seam) / (rng.uniform(0.03, 0.15) * sides[0]) + 0.5, 0, 1)
    share = cv2.repeat(share.astype(np.float32)[None], size[1], 1)
    start = int(rng.uniform(0, 1) * max(left, 0))
    pair, across = cv2.blendLinear(copy, own, share, 1 - share)[:, start:], image.shape[1] / (size[0] - start)
    both = (np.clip([boxes[0], sister], -0.5, np.tile(size, 2) - 0.5) - (start, 0, start, 0)) * (across, 1, across, 1)
    return cv2.resize(pair, image.shape[1::-1]), both
