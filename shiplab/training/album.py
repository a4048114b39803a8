"""The detector's training pictures, held in memory at several sizes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from shiplab.formats.labels import LabelledImage
from shiplab.media.executor import run
from shiplab.media.images import as_image, encode, resize

# After WATER, LAND and SKY.
UNKNOWN = 3
MAYBE_SHIP = 4
SURFACE_BITS = 7
SHIP_BIT = 8

_LONGEST_PX = 1920
_MEMORY_SHARE = 0.4
_HALVINGS = 2


@dataclass(frozen=True, slots=True)
class Picture:
    """A picture and its labels.

    `levels` are the pixels and their halvings, or a JPEG where memory is short. `boxes` (n, 5) end in 1, or in 0 for
    those that count neither way. `kinds` holds each pixel's surface, and SHIP_BIT where a ship is outlined; it may be
    smaller than the picture.
    """

    size: tuple[int, int]
    levels: tuple[np.ndarray, ...] | bytes
    boxes: np.ndarray
    kinds: np.ndarray
    rendered: bool = False

    @classmethod
    def of(cls, image: np.ndarray, boxes: np.ndarray, kinds: np.ndarray, rendered: bool = False) -> "Picture":
        """From RGB pixels."""
        levels = [image]
        while len(levels) <= _HALVINGS and min(levels[-1].shape[:2]) > 64:
            levels.append(resize(levels[-1], (levels[-1].shape[1] // 2, len(levels[-1]) // 2)))
        return cls((image.shape[1], len(image)), tuple(levels), boxes, kinds, rendered)

    def pixels(self, scale: float = 1.0) -> np.ndarray:
        """The smallest copy that is fine enough to be shown at this scale."""
        if isinstance(self.levels, bytes):
            image = cv2.imdecode(np.frombuffer(self.levels, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
            return Picture.of(np.ascontiguousarray(image), self.boxes, self.kinds).pixels(scale)
        return self.levels[int(np.clip(0.3 - np.log2(scale), 0, len(self.levels) - 1))]

    def kinds_at(self, size: tuple[int, int]) -> np.ndarray:
        """`kinds` at (width, height)."""
        return cv2.resize(self.kinds, size, interpolation=cv2.INTER_NEAREST_EXACT)

    def kept_among(self, count: int) -> "Picture":
        """Itself, or a compressed copy if this many like it would crowd the memory."""
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 8e9
        if 5 * self.size[0] * self.size[1] * count < _MEMORY_SHARE * memory:
            return self
        half = (max(self.size[0] // 2, 1), max(self.size[1] // 2, 1))
        return replace(self, levels=encode(self.pixels(), ".jpg"), kinds=self.kinds_at(half))


def _surfaces_beside(image: Path) -> Path | None:
    """The picture's file in a `surfaces/` folder beside `images/`."""
    root = next((parent for parent in image.parents if parent.name == "images"), None)
    path = root and (root.parent / "surfaces" / image.relative_to(root)).with_suffix(".png")
    return path if path and path.is_file() else None


def within_limit(image: np.ndarray) -> np.ndarray:
    """The image, shrunk if it is larger than the detector ever looks at one."""
    scale = _LONGEST_PX / max(image.shape)
    if scale >= 1:
        return image
    return resize(image, (max(round(image.shape[1] * scale), 1), max(round(len(image) * scale), 1)))


def _read(label: LabelledImage) -> Picture:
    image = as_image(label.image)
    full = (image.shape[1], len(image))
    kinds = np.full(full[::-1], UNKNOWN, np.uint8)
    if path := _surfaces_beside(label.image):
        with Image.open(path) as drawn:
            numbers = np.array(drawn.getchannel(0).resize(full, Image.Resampling.NEAREST))
        kinds = np.minimum(numbers, UNKNOWN)
    kinds |= (label.mask(full) > 127).view(np.uint8) * np.uint8(SHIP_BIT)
    image = within_limit(image)
    size = (image.shape[1], len(image))
    boxes = (label.boxes_px(full) + 0.5) * np.tile(np.divide(size, full), 2) - 0.5
    kinds = cv2.resize(kinds, size, interpolation=cv2.INTER_NEAREST_EXACT)
    crowds = np.reshape(label.crowds, (-1, 4)) * (*size, *size) - 0.5
    counts = np.repeat([1, 0], [len(boxes), len(crowds)])
    return Picture.of(image, np.column_stack([np.vstack([boxes, crowds]), counts]), kinds)


def read_pictures(labelled: Sequence[LabelledImage], others: int = 0) -> list[Picture]:
    """Read labelled images, leaving room for as many `others`."""
    return run(lambda label: _read(label).kept_among(len(labelled) + others), labelled, "Reading pictures")
