"""A labelled picture, whichever tool labelled it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from shiplab.errors import InputError
from shiplab.media.images import as_mask


@dataclass(frozen=True, slots=True)
class LabelledImage:
    """An image file and its ships: boxes, with drawn outlines or exact regions where the labels have them.

    Boxes (left, top, right, bottom) and polygon corners are fractions of the image's width and height. Regions are
    column-major run lengths that start on background, as in COCO. `crowds` are boxes round groups of ships that were
    not labelled one by one: they are in the mask, but a detection there is neither right nor wrong.
    """

    image: Path
    boxes: tuple[np.ndarray, ...] = ()
    polygons: tuple[np.ndarray, ...] = ()
    regions: tuple[np.ndarray, ...] = ()
    mask_file: Path | None = None
    crowds: tuple[np.ndarray, ...] = ()

    @property
    def is_exact(self) -> bool:
        """Whether the label follows the ship pixel by pixel."""
        return bool(self.regions or self.mask_file or not self.boxes) and not self.polygons

    @property
    def has_outlines(self) -> bool:
        """Whether every box comes with an outline."""
        return len(self.polygons) + len(self.regions) >= len(self.boxes)

    def boxes_px(self, size: tuple[int, int]) -> np.ndarray:
        """The boxes (n, 4) in pixels of the image at (width, height)."""
        if self.mask_file:
            pieces = cv2.connectedComponentsWithStats((self.mask(size) > 127).view(np.uint8))[2][1:]
            return np.hstack([pieces[:, :2], pieces[:, :2] + pieces[:, 2:4]])[pieces[:, 4] > 20] - 0.5
        return np.reshape(self.boxes, (-1, 4)) * (*size, *size) - 0.5

    def mask(self, size: tuple[int, int]) -> np.ndarray:
        """All the ships as coverage from 0 to 255, at the image's (width, height)."""
        mask = as_mask(self.mask_file) if self.mask_file else np.zeros(size[::-1], np.uint8)
        for runs in self.regions:
            mask |= np.repeat(np.arange(len(runs), dtype=np.uint8) % 2 * np.uint8(255), runs).reshape(size).T
        for polygon in self.polygons:
            _fill(mask, polygon * size)
        return mask


def require_outlines(labelled: Iterable[LabelledImage]) -> None:
    """Refuse a set in which a ship has only a box."""
    if boxed := next((label for label in labelled if not label.has_outlines), None):
        raise InputError(f"{boxed.image}: is labelled with a box, not an outline. Export polygon labels.")


def run_lengths(mask: np.ndarray) -> np.ndarray:
    """A boolean mask as a region."""
    return np.diff(np.flatnonzero(np.diff(mask.ravel("F"), prepend=False)), prepend=0, append=mask.size)


def box_of(corners: np.ndarray) -> np.ndarray:
    """The bounding box of points (n, 2)."""
    return np.concatenate([corners.min(0), corners.max(0)])


def _fill(mask: np.ndarray, corners: np.ndarray) -> None:
    """Paint a polygon, supersampled because polygon fillers include every pixel that the outline touches."""
    low = np.clip(np.floor(corners.min(0)), 0, mask.shape[::-1]).astype(int)
    high = np.clip(np.ceil(corners.max(0)), 0, mask.shape[::-1]).astype(int)
    width, height = (high - low).tolist()
    if width and height:
        fine = int(np.clip(3000 // max(width, height), 1, 4))
        canvas = Image.new("L", (width * fine, height * fine))
        ImageDraw.Draw(canvas).polygon(((corners - low) * fine).ravel().tolist(), fill=255)
        window = mask[low[1] : high[1], low[0] : high[0]]
        np.maximum(window, cv2.resize(np.asarray(canvas), (width, height), interpolation=cv2.INTER_AREA), out=window)
