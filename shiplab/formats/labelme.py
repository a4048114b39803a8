"""Labelme JSON."""

from pathlib import Path, PureWindowsPath

import numpy as np

from shiplab.errors import InputError
from shiplab.formats.labels import LabelledImage, box_of
from shiplab.geometry.camera import MAX_PIXELS
from shiplab.media.files import PathLike, read_json

_SHIP_WORDS = ("ship", "boat", "vessel", "hull")


def read_labelme(path: PathLike) -> tuple[LabelledImage, tuple[int, int]]:
    """The labelled image and its (width, height). Where some labels name a ship, the other shapes are left out."""
    document = read_json(path)
    try:
        size = int(document["imageWidth"]), int(document["imageHeight"])
        shapes = document["shapes"]
        polygons = []
        for shape in [s for s in shapes if any(w in str(s.get("label")).lower() for w in _SHIP_WORDS)] or shapes:
            kind, corners = shape.get("shape_type") or "polygon", np.array(shape["points"], float).reshape(-1, 2)
            if kind == "rectangle" and len(corners) == 2:
                corners = np.array([corners[0], (corners[1, 0], corners[0, 1]), corners[1], (corners[0, 0], corners[1, 1])])
            if kind in ("polygon", "rectangle") and len(corners) > 2 and np.isfinite(corners).all():
                polygons.append(corners / size)
        image = Path(path).parent / PureWindowsPath(document.get("imagePath") or "").as_posix()
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: is not a Labelme file with imageWidth, imageHeight and shapes ({error}).") from error
    if shapes and not polygons:
        raise InputError(f"{path}: has no polygon. Outline the ship with Labelme's polygon tool.")
    if min(size) < 1 or size[0] * size[1] > MAX_PIXELS:
        raise InputError(f"{path}: its image is {size[0]}x{size[1]}; the limit is 1 to {MAX_PIXELS:,} pixels.")
    return LabelledImage(image, tuple(map(box_of, polygons)), tuple(polygons)), size
