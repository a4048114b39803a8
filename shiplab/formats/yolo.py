"""YOLO text labels: one object a line, as a class and then fractions of the image's size."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.formats.labels import LabelledImage, box_of
from shiplab.media.files import read_text, write_text


def read_yolo(image: Path, labels: Path) -> LabelledImage:
    """An image with its box or polygon labels. Every class counts as ship, and no label file means no ship."""
    boxes, polygons = [], []
    for number, line in enumerate(read_text(labels).splitlines() if labels.exists() else [], 1):
        if not line.strip():
            continue
        try:
            corners = np.array(line.split(), float)[1:].reshape(-1, 2)
        except ValueError as error:
            raise InputError(f"{labels}: line {number} must be a class and x y pairs, with spaces between.") from error
        if len(corners) < 2:
            raise InputError(f"{labels}: line {number} is too short for a box or an outline.")
        if not np.all(np.abs(corners - 0.5) < 1):
            raise InputError(f"{labels}: line {number} lies outside the image; x and y must be fractions from 0 to 1.")
        boxes.append(box_of(corners if len(corners) > 2 else corners[0] + np.outer((-0.5, 0.5), corners[1])))
        polygons += [corners] * (len(corners) > 2)
    return LabelledImage(image, tuple(boxes), tuple(polygons))


def _outline(mask: np.ndarray) -> np.ndarray:
    """One polygon round every piece of a mask; YOLO allows no more, so pieces are joined by bridges of no width."""
    # On a doubled mask, contour pixels lie within a quarter pixel of the true edge.
    doubled = cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    polygon, *pieces = sorted((contour[:, 0] for contour in contours), key=len, reverse=True)
    for piece in pieces:
        gaps = np.abs(polygon[:, None] - piece).sum(2)
        here, there = np.unravel_index(gaps.argmin(), gaps.shape)
        polygon = np.concatenate([polygon[: here + 1], piece[there:], piece[: there + 1], polygon[here:]])
    return (polygon + 1) // 2 / mask.shape[::-1]


def write_yolo(path: Path, masks: Iterable[np.ndarray]) -> None:
    """Write boolean masks as polygons. Detection trainers take each polygon's bounding box."""
    write_text(path, "".join("0 " + " ".join(f"{v:.6f}" for v in _outline(mask).ravel()) + "\n" for mask in masks))


def write_yolo_index(folder: Path) -> None:
    """Write the `data.yaml` that YOLO trainers are pointed at. Its paths are relative to itself."""
    write_text(folder / "data.yaml", "train: images/train\nval: images/val\nnc: 1\nnames: [ship]\n")
