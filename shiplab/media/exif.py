"""A photo's focal length, from what the camera wrote into it."""

import math
import re
from collections.abc import Mapping
from typing import Any

from PIL.ExifTags import IFD, Base
from PIL.Image import Image

# By a whole frame's long side over its short one, the long side of the 35 mm frame with the same diagonal. Cameras
# cut 16:9 from the full width of either shape.
_FRAME_WIDTHS_MM = {4 / 3: 34.62, 3 / 2: 36.0, 16 / 9: 35.3}
_SENSOR_WIDTHS_MM = (6.17, 7.5, 8.8, 13.2, 17.3, 18.7, 22.3, 23.6, 28.3, 36.0, 43.8, 53.4)
_UNITS_MM = {2: 25.4, 3: 10.0, 4: 1.0}  # FocalPlaneResolutionUnit
_SHAPE_TOLERANCE = 0.015
_SENSOR_TOLERANCE = 0.04
_AGREEMENT = 0.1
_CROPPED = re.compile(rb"""crs:HasCrop(=["']|>)True""")


def _number(tags: Mapping[int, Any], tag: int) -> float:
    """A tag's value, or 0 for one that is missing or makes no sense."""
    try:
        value = float(tags.get(tag, 0))
    except (TypeError, ValueError, ZeroDivisionError):
        return 0.0
    return value if 0 < value < math.inf else 0.0


def _sensor_width_mm(tags: Mapping[int, Any], recorded_px: float) -> float:
    density = _number(tags, Base.FocalPlaneXResolution)
    unit_mm = _UNITS_MM.get(tags.get(Base.FocalPlaneResolutionUnit, 2), 0.0)
    return recorded_px * unit_mm / density if density and _number(tags, Base.DigitalZoomRatio) <= 1 else 0.0


def focal_length_px(image: Image) -> float | None:
    """The focal length in the file's own pixels, also after scaling or turning.

    None when the file does not say, or shows signs of a crop or a stretch. A crop that keeps both the frame's shape
    and its tags cannot be told from a scaled copy.
    """
    short_px, long_px = sorted(image.size)
    tags = image.getexif().get_ifd(IFD.Exif)
    xmp = image.info.get("xmp") or b""
    if isinstance(xmp, bytes) and _CROPPED.search(xmp):
        return None

    def has_shape(ratio: float) -> bool:
        return math.isclose(long_px / short_px, ratio, rel_tol=_SHAPE_TOLERANCE)

    recorded = sorted(_number(tags, tag) for tag in (Base.ExifImageWidth, Base.ExifImageHeight))
    frame_mm = next((width for ratio, width in _FRAME_WIDTHS_MM.items() if has_shape(ratio)), None)
    if frame_mm is None or (recorded[0] and not has_shape(recorded[1] / recorded[0])):
        return None
    by_equivalent = _number(tags, Base.FocalLengthIn35mmFilm) / frame_mm * long_px
    sensor_mm = _sensor_width_mm(tags, recorded[1] or long_px)
    by_sensor = _number(tags, Base.FocalLength) / sensor_mm * long_px if sensor_mm else 0.0
    # Editors rewrite the recorded size but not the resolution, which leaves a sensor that no camera has.
    if by_sensor and by_equivalent:
        return by_sensor if math.isclose(by_sensor, by_equivalent, rel_tol=_AGREEMENT) else None
    if any(math.isclose(sensor_mm, width, rel_tol=_SENSOR_TOLERANCE) for width in _SENSOR_WIDTHS_MM):
        return by_sensor or by_equivalent or None
    return by_equivalent or None
