"""A labelled picture, whichever tool labelled it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from shiplab.errors import InputError
from shiplab.media.images import as_mask

_KINDS = {"tanker", "carrier", "ferry", "tug", "barge", "yacht", "cargo", "warship", "cruise", "trawler"}
_OTHERS = {
    "person",
    "car",
    "bird",
    "buoy",
    "sky",
    "sea",
    "water",
    "land",
    "background",
    "quay",
    "pier",
    "wake",
    "island",
}


@dataclass(frozen=True, slots=True)
class LabelledImage:
    """An image file and its ships: boxes, with drawn outlines or exact regions where the labels have them.

    Boxes (left, top, right, bottom) and polygon corners are fractions of the image's width and height. Regions are
    column-major run lengths that start on background, as in COCO.
    """

    image: Path
    boxes: tuple[np.ndarray, ...] = ()
    polygons: tuple[np.ndarray, ...] = ()
    regions: tuple[np.ndarray, ...] = ()
    mask_file: Path | None = None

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


def ship_classes(names: Mapping[int, str]) -> list[int]:
    """The classes to keep: those named as ships. Empty means all, when none is named as anything else."""

    def named(words: set[str]) -> list[int]:
        return [number for number, name in names.items() if words & set(re.findall("[a-z]+", name.lower()))]

    return named({"ship", "ships", "boat", "boats", "vessel", "hull", "sailboat", *_KINDS}) if named(_OTHERS) else []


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
