"""YOLO text labels: one object a line, as a class and then fractions of the image's size."""

from collections.abc import Collection, Iterable
from pathlib import Path

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.formats.labels import LabelledImage, box_of
from shiplab.media.files import read_text, write_text

_LEVELS_UP = 3  # labels/train or train/labels, and up to the data set's root


def _names_in(path: Path) -> dict[int, str]:
    if path.suffix.lower() not in (".yaml", ".yml"):
        return dict(enumerate(line.strip() for line in read_text(path).strip().splitlines()))
    import yaml

    try:
        document = yaml.load(read_text(path), yaml.BaseLoader)  # every value stays text
        names = document.get("names", []) if isinstance(document, dict) else []
        if isinstance(names, str):
            raise ValueError("`names` is not a list")
        return {
            int(number): str(name) for number, name in (names.items() if isinstance(names, dict) else enumerate(names))
        }
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: its class names cannot be read ({' '.join(str(error).split())}).") from error


def class_names(labels: Path) -> tuple[Path | None, dict[int, str]]:
    """The nearest file that names the classes of a folder of labels, and those names."""
    for folder in [labels, *labels.parents][:_LEVELS_UP]:
        usual = [folder / name for name in ("data.yaml", "dataset.yaml", "classes.txt", "obj.names")]
        is_root = any((folder / name).is_dir() for name in ("images", "train"))
        for path in usual + sorted(folder.glob("*.y*ml")) * is_root:
            if path.is_file() and (names := _names_in(path)):
                return path, names
    return None, {}


def read_yolo(image: Path, labels: Path, kept: Collection[int] | None = None) -> LabelledImage:
    """An image with its boxes or polygons of the `kept` classes, or of all. No label file means no ship."""
    boxes, polygons = [], []
    for number, line in enumerate(read_text(labels).splitlines() if labels.exists() else [], 1):
        if not line.strip():
            continue
        try:
            kind = float(line.split()[0])
            corners = np.array(line.split()[1:], float).reshape(-1, 2)
        except ValueError as error:
            raise InputError(f"{labels}: line {number} must be a class and x y pairs, with spaces between.") from error
        if len(corners) < 2:
            raise InputError(f"{labels}: line {number} is too short for a box or an outline.")
        if not np.all(np.abs(corners - 0.5) < 1):
            raise InputError(f"{labels}: line {number} lies outside the image; x and y must be fractions from 0 to 1.")
        if kept is not None and kind not in kept:
            continue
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
