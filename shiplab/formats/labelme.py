"""Labelme JSON."""

from pathlib import Path, PureWindowsPath

import numpy as np

from shiplab.errors import InputError
from shiplab.formats.labels import LabelledImage, box_of, ship_classes
from shiplab.geometry.camera import MAX_PIXELS
from shiplab.media.files import PathLike, read_json


def read_labelme(path: PathLike) -> tuple[LabelledImage, tuple[int, int]]:
    """The labelled image and its (width, height). Shapes labelled as sea, sky and the like are left out."""
    document = read_json(path)
    try:
        size = int(document["imageWidth"]), int(document["imageHeight"])
        shapes = document["shapes"]
        polygons = []
        ships = ship_classes({number: str(shape.get("label")) for number, shape in enumerate(shapes)})
        for shape in [shapes[number] for number in ships] or shapes:
            kind, corners = shape.get("shape_type") or "polygon", np.array(shape["points"], float).reshape(-1, 2)
            if kind == "rectangle" and len(corners) == 2:
                corners = np.array(
                    [corners[0], (corners[1, 0], corners[0, 1]), corners[1], (corners[0, 0], corners[1, 1])]
                )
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
