"""The camera file: TOML, in which unknown keys are errors and a missing angle is unknown."""

import json
import tomllib
from dataclasses import asdict
from typing import Any

import numpy as np
import pydantic

from shiplab.errors import InputError
from shiplab.geometry.camera import Calibration, Camera

FORMAT_VERSION = 1
_UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")
_SIGMA_KEYS = ("azimuth_sigma_deg", "pitch_sigma_deg", "roll_sigma_deg", "height_sigma_m", "focal_sigma_percent")
_EXACT = "exact = true  # this camera drew its pictures; leave this line out for a real one\n"


class _CameraFile(pydantic.BaseModel, extra="forbid", allow_inf_nan=False):
    image_size: tuple[int, int]
    focal_px: float | tuple[float, float] | None = None
    hfov_deg: float | None = None
    height_m: float
    principal_px: tuple[float, float] | None = None
    azimuth_deg: float | None = None
    pitch_deg: float | None = None
    roll_deg: float | None = None
    latitude_deg: float | None = None
    longitude_deg: float | None = None
    distortion: tuple[float, ...] = ()
    azimuth_sigma_deg: pydantic.NonNegativeFloat | None = None
    pitch_sigma_deg: pydantic.NonNegativeFloat | None = None
    roll_sigma_deg: pydantic.NonNegativeFloat | None = None
    height_sigma_m: pydantic.NonNegativeFloat | None = None
    focal_sigma_percent: pydantic.NonNegativeFloat | None = None
    exact: bool = False
    format_version: int = FORMAT_VERSION
    calibration: Calibration | None = None


def explain(error: pydantic.ValidationError, keys: list[str]) -> str:
    """The first fault that pydantic found in a TOML table, in a user's terms."""
    fault = min(error.errors(), key=lambda fault: fault["type"] not in _UNKNOWN_KEY)
    key = ".".join(
        str(part) for part in fault["loc"] if isinstance(part, str) and part.isidentifier() and part != "float"
    )
    if fault["type"] in _UNKNOWN_KEY:
        return f"unknown key {fault['loc'][-1]!r}; the keys are {', '.join(keys)}."
    return (
        f"{key} is missing or too short."
        if fault["type"] == "missing"
        else f"{key} is {fault['input']!r}: {fault['msg']}."
    )


def _with_stated_sigmas(camera: Camera, fields: _CameraFile) -> Camera:
    """The camera with the sigmas that its file states, and the usual ones for the rest."""
    stated = np.array([getattr(fields, key) for key in _SIGMA_KEYS], float)
    given = np.isfinite(stated)
    if sum([given.any(), fields.exact, fields.calibration is not None]) > 1:
        raise InputError("give only one of exact, the sigmas and a [calibration] table.")
    angles = (camera.azimuth_deg, camera.pitch_deg, camera.roll_deg)
    for key, angle, is_given in zip(_SIGMA_KEYS, angles, given, strict=False):
        if is_given and angle is None:
            raise InputError(f"{key} is given but {key.replace('_sigma', '')} is not. Add it, or leave both out.")
    if fields.exact:
        return camera.exact()
    if not given.any():
        return camera
    variances = (stated / (1, 1, 1, camera.height_m, 100)) ** 2
    return camera.with_covariance(np.diag(np.where(given, variances, np.diag(camera.covariance))))


def camera_from_table(table: dict[str, Any]) -> Camera:
    """A camera from a camera file's keys."""
    version = table.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"format_version is {version}, newer than this shiplab reads ({FORMAT_VERSION}). Upgrade shiplab."
        )
    try:
        fields = _CameraFile(**table)
    except pydantic.ValidationError as error:
        raise InputError(explain(error, list(_CameraFile.model_fields))) from error
    if (fields.focal_px is None) == (fields.hfov_deg is None):
        raise InputError("give exactly one of focal_px and hfov_deg.")
    if fields.hfov_deg is not None:
        fields.focal_px = Camera.focal_for(fields.image_size[0], fields.hfov_deg)
    camera = Camera(**{key: value for key, value in fields if key in Camera.__slots__})
    return _with_stated_sigmas(camera, fields)


def camera_from_toml(text: str, source: object = "the camera file") -> Camera:
    """Parse a camera file's text. Errors name `source`."""
    try:
        return camera_from_table(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source}: is not valid TOML ({error}). Write lines such as height_m = 0.5.") from error
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def camera_table(camera: Camera) -> dict[str, Any]:
    """The keys of the camera's file."""
    return {key: value for key, value in asdict(camera).items() if value is not None and value != ()}


def camera_to_toml(camera: Camera) -> str:
    """The text of the camera's file."""
    table: dict[str, Any] = camera_table(camera) | {"format_version": FORMAT_VERSION}
    calibration = table.pop("calibration", None)

    def lines(values: dict[str, Any]) -> str:
        return "".join(
            f"{key} = {json.dumps(value, default=lambda array: array.tolist())}\n" for key, value in values.items()
        )

    if camera.calibration == Calibration():
        return lines(table) + _EXACT
    return lines(table) + (f"\n[calibration]\n{lines(calibration)}" if calibration else "")
