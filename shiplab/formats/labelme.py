"""Labelme JSON."""

import base64
import io
from collections.abc import Collection, Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image

from shiplab.errors import InputError
from shiplab.formats.classes import Classes, ship_classes
from shiplab.formats.labels import LabelledImage, box_of, run_lengths
from shiplab.geometry.camera import MAX_PIXELS
from shiplab.media.files import PathLike, read_json

_CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 64, endpoint=False))


def _not_labelme(path: PathLike, error: Exception) -> InputError:
    return InputError(f"{path}: is not a Labelme file with imageWidth, imageHeight and shapes ({error}).")


def ship_labels(documents: Iterable[Any], classes: Classes, source: PathLike) -> set[str]:
    """Which of the labels in parsed Labelme files are ships."""
    try:
        labels = sorted({str(shape.get("label")) for document in documents for shape in document["shapes"]})
    except (KeyError, TypeError, AttributeError) as error:
        raise _not_labelme(source, error) from error
    return {labels[number] for number in ship_classes(dict(enumerate(labels)), classes, source)}


def _polygon(kind: str, corners: np.ndarray) -> np.ndarray | None:
    """The outline of a shape that has an area."""
    if kind == "rectangle" and len(corners) == 2:
        return np.array([corners[0], (corners[1, 0], corners[0, 1]), corners[1], (corners[0, 0], corners[1, 1])])
    if kind == "circle" and len(corners) == 2:
        return corners[0] + np.linalg.norm(corners[1] - corners[0]) * np.column_stack([_CIRCLE.real, _CIRCLE.imag])
    return corners if kind in ("polygon", "rectangle", "oriented_rectangle", "rotation") and len(corners) > 2 else None


def _painted(encoded: str, corners: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """A mask shape at the image's size. Labelme stores a PNG of the part within its box."""
    canvas = Image.new("L", size)
    with Image.open(io.BytesIO(base64.b64decode(encoded))) as patch:
        canvas.paste(patch.convert("L"), tuple(corners.min(0).astype(int).tolist()))
    return canvas


def parse_labelme(
    path: PathLike, document: Any, labels: Collection[str] | None
) -> tuple[LabelledImage, tuple[int, int]]:
    """The image with its shapes that have one of `labels`, or all of them for None; and its (width, height)."""
    polygons, regions = [], []
    ships: dict[Any, list[np.ndarray]] = {}
    try:
        size = int(document["imageWidth"]), int(document["imageHeight"])
        if min(size) < 1 or size[0] * size[1] > MAX_PIXELS:
            raise InputError(f"{path}: its image is {size[0]}x{size[1]}; the limit is 1 to {MAX_PIXELS:,} pixels.")
        shapes = [shape for shape in document["shapes"] if labels is None or str(shape.get("label")) in labels]
        for number, shape in enumerate(shapes):
            kind, corners = shape.get("shape_type") or "polygon", np.array(shape["points"], float).reshape(-1, 2)
            if not np.isfinite(corners).all():
                raise ValueError(f"shape {number + 1} has a point that is not a number")
            if kind == "mask" and (box := (canvas := _painted(shape["mask"], corners, size)).getbbox()):
                regions.append(run_lengths(np.asarray(canvas) > 0))
                outline = np.reshape(box, (2, 2))
            elif (drawn := _polygon(kind, corners)) is not None:
                polygons.append(drawn / size)
                outline = drawn
            else:
                continue
            ship = number if shape.get("group_id") is None else (shape.get("label"), shape["group_id"])
            ships.setdefault(ship, []).append(outline / size)
        image = Path(path).parent / PureWindowsPath(document.get("imagePath") or "").as_posix()
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, OSError, OverflowError) as error:
        raise _not_labelme(path, error) from error
    if shapes and not ships:
        raise InputError(f"{path}: has no polygon or mask. Draw the outline with Labelme's polygon tool.")
    boxes = tuple(box_of(np.concatenate(outlines)) for outlines in ships.values())
    return LabelledImage(image, boxes, tuple(polygons), tuple(regions)), size


def read_labelme(path: PathLike, *, every_shape: bool = False) -> tuple[LabelledImage, tuple[int, int]]:
    """The labelled image and its (width, height). Without `every_shape`, sea, sky and the like are left out."""
    document = read_json(path)
    return parse_labelme(path, document, None if every_shape else ship_labels([document], None, path))
