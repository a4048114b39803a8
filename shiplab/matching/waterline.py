"""Without a mesh: the hull's axis from the straight stretch of its waterline, seen from a raised camera."""

import math
from dataclasses import dataclass, replace

import numpy as np

from shiplab.geometry.angles import wrap_180, wrap_360
from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import pixels_to_sea
from shiplab.matching.evidence import without_specks

_HULL_CURVE_DEG = 3.0  # by which the straightest stretch of a waterline departs from the keel
_WIDEST_SIGMA_DEG = 15.0
_NUDGE = -0.01  # of a sigma, for slopes; downwards, away from the horizon


@dataclass(frozen=True, slots=True)
class Axis:
    """The line a hull lies along; which end is the bow is not known.

    `sigma_deg` is for a camera whose angles are good to 0.1 degrees, and `camera_sigma_deg` what its stated errors add.
    """

    direction_deg: float
    sigma_deg: float
    bearing_deg: float
    range_m: float
    straight_share: float
    ends_px: np.ndarray
    camera_sigma_deg: float


def _direction(camera: Camera, ends_px: np.ndarray) -> float:
    east, north = np.diff(pixels_to_sea(camera, ends_px), axis=0)[0]
    return math.degrees(math.atan2(east, north))


def hull_axis(mask: np.ndarray, camera: Camera) -> Axis | str:
    """The axis of the ship in a uint8 mask, or the reason that this view cannot give one."""
    if camera.pitch_deg is None:
        return "the camera file has no pitch_deg, so the waterline cannot be placed on the sea."
    if (found := without_specks(mask)) is None:
        return "the mask holds no ship."
    part, left, top = found
    solid = part > 127
    columns = np.flatnonzero(solid.any(0))
    bottom = np.column_stack([columns + left, top + len(part) - 0.5 - solid[::-1, columns].argmax(0)])
    bottom = camera.undistort(bottom[bottom[:, 1] < mask.shape[0] - 1])
    camera = replace(camera, distortion=())
    places = pixels_to_sea(camera, bottom)
    bottom, places = bottom[np.isfinite(places[:, 0])], places[np.isfinite(places[:, 0])]
    if len(bottom) < 30:
        return "the waterline is out of frame, too short, or at the horizon."
    # A straight waterline stays straight in the picture, where the noise is even. Keep the longest on the water.
    tolerance, best = 1.2 + len(bottom) / 600, (0.0, np.arange(len(bottom)))
    knots = np.linspace(0, len(bottom) - 1, 24).astype(int)
    for a, b in ((a, b) for a in knots for b in knots if b - a > len(bottom) // 10):
        along = (bottom[b] - bottom[a]) / np.linalg.norm(bottom[b] - bottom[a])
        below = (bottom - bottom[a]) @ (-along[1], along[0])
        near = np.abs(below) < tolerance
        support = np.linalg.norm(places[b] - places[a]) * near[a : b + 1].mean() ** 3
        if np.mean(below > 3 * tolerance) < 0.02 and support > best[0]:  # the hull's side never has ship beneath it
            best = support, np.flatnonzero(near)
    side = bottom[best[1]]
    line = np.polynomial.Polynomial.fit(side[:, 0], side[:, 1], 1)
    ends = np.column_stack([side[[0, -1], 0], line(side[[0, -1], 0])])
    direction, on_sea = _direction(camera, ends), pixels_to_sea(camera, ends)
    east, north = on_sea.mean(0)
    if not (best[0] and math.isfinite(direction)):
        return "no stretch of the waterline is straight."
    range_m = math.hypot(east, north)
    tall_m = np.median(solid[:, columns].sum(0)) * math.hypot(range_m, camera.height_m) / camera.matrix[1, 1]
    if np.linalg.norm(on_sea[1] - on_sea[0]) < 1.7 * tall_m:
        return "too little straight waterline shows: the ship is nearly end-on, or its hull is all curves."
    noise = 0.4 + 1.5 * float(np.std(side[:, 1] - line(side[:, 0])))
    nudged = [
        _direction(camera, ends + [(0, noise), (0, -noise)]),
        _direction(replace(camera, roll_deg=(camera.roll_deg or 0) + (1.0 if camera.roll_deg is None else 0.1)), ends),
        _direction(replace(camera, pitch_deg=max((camera.pitch_deg or 0) - 0.1, -90)), ends),
    ]
    sigma = math.hypot(
        _HULL_CURVE_DEG * (1.3 - len(side) / len(bottom)), *(wrap_180(other - direction) for other in nudged)
    )
    if not sigma < _WIDEST_SIGMA_DEG:
        depression = math.degrees(math.atan2(camera.height_m, range_m))
        return f"the camera looks down on the ship by only {depression:.2f} deg, too little to show the hull's axis."
    bearing = wrap_360(math.degrees(math.atan2(east, north)))
    steps = np.diag(np.sqrt(np.diag(camera.covariance)))[1:] * _NUDGE
    changes = [wrap_180(_direction(camera.nudged(step), ends) - direction) / _NUDGE for step in steps]
    return Axis(direction % 180, sigma, bearing, range_m, len(side) / len(bottom), ends, math.hypot(*changes))
