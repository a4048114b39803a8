"""What a user marks in a picture: known points in a table, or those, the horizon and ships' lengths in Labelme."""

import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from shiplab.calibration.evidence import CLICK_PX, Evidence, KnownLength, Landmarks, SeenHorizon, Shoreline
from shiplab.calibration.horizon import Horizon
from shiplab.errors import InputError, check_range
from shiplab.formats.tables import read_table, required_number
from shiplab.geometry.camera import Camera
from shiplab.geometry.site import to_local
from shiplab.media.files import PathLike, read_json

_COLUMNS = {
    "x_px": ("x", "u", "u_px", "column", "pixel_x"),
    "y_px": ("y", "v", "v_px", "row", "pixel_y"),
    "latitude_deg": ("lat", "latitude"),
    "longitude_deg": ("lon", "lng", "longitude"),
    "east_m": ("east",),
    "north_m": ("north",),
    "height_m": ("height", "up_m", "elevation_m"),
}
_GEOGRAPHIC = ("latitude_deg", "longitude_deg")
_LOCAL = ("east_m", "north_m")
_FARTHEST_M = 200_000
_NEAREST_SHORE_M = 20
_LEAST_SHIP_PX = 10

_NAME = r"(?:.*:)?\s*"
_METRES = r"([+-]?\d+(?:\.\d+)?)\s*m?"
_DEGREES = r"([+-]?\d+\.\d+)\s*\N{DEGREE SIGN}?"
_GAP = r"(?:\s*[,;]\s*|\s+)"
_HEIGHT = rf"(?:{_GAP}(?:height\s*)?{_METRES})?"
_LATITUDE_LONGITUDE = re.compile(rf"{_NAME}{_DEGREES}(?:\s*([ns]))?{_GAP}{_DEGREES}(?:\s*([ew]))?{_HEIGHT}")
_EAST_NORTH = re.compile(rf"{_NAME}east\s*{_METRES}{_GAP}north\s*{_METRES}{_HEIGHT}")
_LENGTH = re.compile(r"(?:.*[\s:])?(\d+(?:\.\d+|,\d\d?)?)\s*m")
_FORMS = (
    "Label a line along the horizon 'horizon', a point '54.0123, 8.0456' or 'east 120, north 800' with an optional "
    "height in metres after it, a line from bow to stern along a ship's waterline 'ship 120 m', and a shore's "
    "waterline with its distance 'shore 2500 m'."
)


def _east_north_m(where: str, camera: Camera, place: tuple[float, float], is_geographic: bool) -> np.ndarray:
    if not is_geographic:
        return np.array(place)
    if abs(place[0]) > 90 or abs(place[1]) > 180:
        raise InputError(f"{where} is off the globe. Give the latitude first, then the longitude.")
    if camera.latitude_deg is None or camera.longitude_deg is None:
        raise InputError(
            f"{where} gives a latitude, so --camera needs a rough latitude_deg and longitude_deg, "
            "to within a few hundred metres."
        )
    east_north_m = to_local((camera.latitude_deg, camera.longitude_deg), np.array(place))[0]
    if (range_m := np.linalg.norm(east_north_m)) > _FARTHEST_M:
        raise InputError(f"{where} is {range_m / 1000:,.0f} km from the camera. Give the latitude first; check signs.")
    return np.asarray(east_north_m)


def _check_inside(where: str, pixels: np.ndarray, camera: Camera) -> None:
    if not np.all((pixels >= -2) & (pixels <= np.add(camera.image_size, 1))):
        raise InputError(f"{where} is outside the {camera.image_size[0]}x{camera.image_size[1]} picture.")


def _landmarks(rows: list[list[float]], camera: Camera) -> Landmarks:
    return Landmarks(np.array(rows)[:, :2], np.array(rows)[:, 2:], camera)


def read_points(path: PathLike, camera: Camera) -> Landmarks:
    """A table of pixels and their places."""
    rows = list(read_table(path, _COLUMNS, ("x_px", "y_px")))
    keys = next((keys for keys in (_GEOGRAPHIC, _LOCAL) if rows and set(keys) <= set(rows[0][1])), None)
    if keys is None:
        raise InputError(
            f"{path}: needs rows of x_px, y_px, and either latitude_deg, longitude_deg or east_m, north_m."
        )
    points = []
    for line, row in rows:
        x, y, first, second = (required_number(path, line, row, key) for key in ("x_px", "y_px", *keys))
        height_m = required_number(path, line, row, "height_m") if row.get("height_m") else 0.0
        where = f"{path}: line {line}"
        _check_inside(where, np.array([x, y]), camera)
        points.append([x, y, *_east_north_m(where, camera, (first, second), keys is _GEOGRAPHIC), height_m])
    return _landmarks(points, camera)


def _labelled_place(where: str, text: str, camera: Camera) -> list[float] | None:
    """East, north and height, if the text gives a place."""
    if local := _EAST_NORTH.fullmatch(text):
        return [float(value or 0) for value in local.groups()]
    if not (found := _LATITUDE_LONGITUDE.fullmatch(text)):
        return None
    latitude = -abs(float(found[1])) if found[2] == "s" else float(found[1])
    longitude = -abs(float(found[3])) if found[4] == "w" else float(found[3])
    return [*_east_north_m(where, camera, (latitude, longitude), True), float(found[5] or 0)]


@dataclass(frozen=True, slots=True)
class Clicks:
    """A Labelme file: its picture and that one's size, and each shape's label, description and points."""

    path: PathLike
    picture: Path
    size: tuple[int, int]
    shapes: list[tuple[str, str, np.ndarray]]

    @classmethod
    def read(cls, path: PathLike) -> "Clicks":
        """Parse the file."""
        document = read_json(path)
        try:
            size = int(document["imageWidth"]), int(document["imageHeight"])
            picture = Path(path).parent / PureWindowsPath(document.get("imagePath") or "").as_posix()
            shapes = [
                (
                    str(shape["label"]),
                    str(shape.get("description") or ""),
                    np.array(shape["points"], float).reshape(-1, 2),
                )
                for shape in document["shapes"]
                if shape.get("shape_type") in ("point", "points", "line", "linestrip")
            ]
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise InputError(f"{path}: is not a Labelme file with imageWidth, imageHeight and shapes.") from error
        if not shapes:
            raise InputError(f"{path}: has no point or line. {_FORMS}")
        check_range(f"{path}: the picture's smaller side", min(size), 1)
        return cls(path, picture, size, shapes)

    def evidence(self, camera: Camera) -> list[Evidence]:
        """What the points and lines say. Each must be understood: one left out in silence could be the one needed."""
        if not camera.has_shape_of(self.size):
            raise InputError(
                f"{self.path}: its picture is {self.size[0]}x{self.size[1]}, another shape than the camera's."
            )
        found: list[Evidence] = []
        horizon = []
        points = []
        for label, description, corners in self.shapes:
            where = f"{self.path}: the shape {label!r}"
            pixels = corners * np.divide(camera.image_size, self.size) - 0.5  # Labelme counts from the pixel's corner
            _check_inside(where, pixels, camera)
            texts = [text.strip().lower().replace("\N{MINUS SIGN}", "-") for text in (label, description)]
            places = [place for text in texts if (place := _labelled_place(where, text, camera))]
            lengths = [match[1] for text in texts if (match := _LENGTH.fullmatch(text))]
            if texts[0] == "horizon":
                horizon.append(pixels)
            elif texts[0].startswith("shore") and lengths:
                range_m = float(lengths[0].replace(",", "."))
                check_range(f"{where}: the distance", range_m, _NEAREST_SHORE_M, _FARTHEST_M)
                found.append(Shoreline(pixels, range_m, camera))
            elif places and len(pixels) == 1:
                points.append([*pixels[0], *places[0]])
            elif lengths and len(pixels) == 2:
                length_m = float(lengths[0].replace(",", "."))
                check_range(f"{where}: the length", length_m, 1, 500)
                check_range(f"{where}: the width in pixels", np.ptp(pixels[:, 0]), _LEAST_SHIP_PX)
                found.append(KnownLength(pixels, length_m, camera))
            else:
                raise InputError(f"{where} is not understood. {_FORMS}")
        if horizon:
            found.append(SeenHorizon(Horizon(np.concatenate(horizon), CLICK_PX / 2), camera))
        return [*found, _landmarks(points, camera)] if points else found
