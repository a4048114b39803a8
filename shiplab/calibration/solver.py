"""Solving for a camera from the horizon, known points and ships that report by AIS, in any mix."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from shiplab.geometry.camera import Calibration, Camera
from shiplab.geometry.sea import above_horizon_px, sea_to_pixels
from shiplab.geometry.site import to_geographic
from shiplab.motion import hull
from shiplab.motion.ais_ships import AisShip
from shiplab.motion.terms import crisply_outlined, waterline_sigma_px
from shiplab.tracking.observations import Observation

# The unknowns: the five that `Camera.nudged` takes, then these. A rough camera is believed to within the sigmas.
UNKNOWNS = ("azimuth_deg", "pitch_deg", "roll_deg", "height_m", "focal_px", "east_m", "north_m", "clock_offset_s")
ROUGH_SIGMAS = np.array([10, 5, 1.5, 0.25, 0.08, 60, 60, 2.0])
_EAST, _CLOCK, _SHARED = 5, 7, 8
_PER_SHIP = 6  # in sigmas: length, beam, the antenna ahead, GPS error east and north, and how low its boxes hang


@dataclass(frozen=True, slots=True)
class Landmarks:
    """Pixels (n, 2) of known places: east and north of the rough camera, and height above the water (n, 3)."""

    pixels: np.ndarray
    places_m: np.ndarray


class _Passage:
    """One track of one AIS ship, thinned to measurements that are roughly independent."""

    def __init__(self, samples: Sequence[Observation], ship: AisShip, camera: Camera) -> None:
        samples = [s for s in samples if np.isfinite(ship.age_s(np.array([s.time_s]))[0])]
        outlined = [sample for sample, _ in crisply_outlined(samples)]
        samples = outlined if len(outlined) > 0.1 * len(samples) else samples
        samples = samples[:: len(samples) // 60 + 1]
        self.ship, self.times_s = ship, np.array([s.time_s for s in samples])
        boxes, usable = np.array([s.edges for s in samples]), np.array([s.usable[[0, 2, 3]] for s in samples])
        self.edges, self.waterline = np.where(usable, hull.pinhole_edges(camera, boxes), np.nan), None
        (width, height), range_m = (
            np.median(boxes[:, 2:] - boxes[:, :2], axis=0),
            np.median(np.linalg.norm(ship.centre_m(self.times_s), axis=1)),
        )
        pixel_m = range_m / camera.matrix[0, 0]
        # What all of a detector's boxes share is left for the camera to absorb, as it will be there in tracking too.
        self._hang_px, self._wide = 0.7 + 0.02 * height, 0.04
        if all(s.outline for s in samples):
            marks = np.array([(*s.outline.ends_px, *s.outline.waterline_px[1]) for s in samples if s.outline])
            sides = hull.pinhole_edges(
                camera, np.nan_to_num(np.column_stack([marks[:, 0], boxes[:, 1], marks[:, 1], boxes[:, 3]]))
            )
            self.waterline = camera.undistort(np.nan_to_num(marks[:, 2:]))
            self.edges = (
                np.column_stack([sides[:, :2], self.waterline[:, 1]]) + 0 * marks[:, [0, 1, 3]] + 0 * self.edges
            )
            self._hang_px, self._wide = (
                2.5 * waterline_sigma_px([s.outline for s in samples if s.outline], pixel_m),
                0.02,
            )
        sideways = np.hypot(0.3 * self._wide * width + 0.5, (0.5 + 0.08 * ship.age_s(self.times_s)) / pixel_m)
        memory_s = np.array([8, 8, 8 if self.waterline is not None else hull.HANG_MEMORY_S])
        repeats = np.maximum(len(samples) / (1 + np.ptp(self.times_s) / memory_s), 1)
        self.sigma = np.column_stack([sideways, sideways, np.full(len(samples), 0.2 + self._hang_px)]) * np.sqrt(
            repeats
        )
        self._length_m = ship.vessel.length_m or max(1.15 * width * pixel_m, 5)

    def misses_px(self, camera: Camera, shared: np.ndarray, own: np.ndarray) -> np.ndarray:
        vessel, times = self.ship.vessel, self.times_s + shared[_CLOCK]
        length = self._length_m * math.exp(own[0] * (self._wide + 0.4 / self._length_m if vessel.length_m else 0.4))
        beam = (vessel.beam_m or hull.usual_beam_m(length)) * math.exp(own[1] * (0.05 if vessel.beam_m else 0.25))
        heading = self.ship.heading_rad(times)
        ahead_m = own[2] * 0.8 if vessel.antenna_m else length * (0.15 + 0.2 * own[2])  # antennas are mostly aft
        places = self.ship.centre_m(times) + ahead_m * hull.axes(heading)[0] + 1.8 * own[3:5] - shared[_EAST:_CLOCK]
        seen, waterlines = hull.hull_pixels(camera, places, heading, length, beam)
        if self.waterline is not None:
            seen[:, 2] = hull.near_side(waterlines, self.waterline[:, :1])[:, 0]
        return np.asarray(seen + (0, 0, self._hang_px * own[5]) - self.edges)


@dataclass(frozen=True, slots=True)
class Solution:
    """A calibrated camera.

    `values` and `sigmas` are over UNKNOWNS, and `residuals_px` are root-mean-square by kind of evidence.
    """

    camera: Camera
    values: dict[str, float | None]
    sigmas: dict[str, float]
    undetermined: list[str]
    residuals_px: dict[str, float]
    shift_m: np.ndarray


def solve_camera(
    rough: Camera,
    sigmas: np.ndarray,
    horizon_px: np.ndarray | None,
    landmarks: Landmarks | None,
    passages: Sequence[tuple[Sequence[Observation], AisShip]],
    turn_deg: float = 0.0,
) -> Solution:
    """The camera that best explains the evidence, starting from `rough` turned by `turn_deg`."""
    pinhole, ships = (
        replace(rough, distortion=(), calibration=None),
        [_Passage(*passage, rough) for passage in passages],
    )
    horizon = None if horizon_px is None else rough.undistort(horizon_px)
    marks = None if landmarks is None else rough.undistort(landmarks.pixels)

    def misses(x: np.ndarray) -> dict[str, list[tuple[np.ndarray, np.ndarray | float]]]:
        shared = x[:_SHARED] * sigmas
        camera, found = (
            pinhole.nudged(np.clip(shared, -(limits := np.array([720, 90, 180, 5, 3, 1e9, 1e9, 1e9])), limits)),
            {},
        )
        if horizon is not None:  # refraction and waves shift the whole horizon, so many points are worth about four
            found["horizon"] = [(above_horizon_px(camera, horizon), 0.6 * math.sqrt(len(horizon) / 4))]
        if landmarks is not None:
            places = landmarks.places_m[:, :2] - shared[_EAST:_CLOCK]
            spread = np.hypot(
                1.0,
                np.array([1.0, 0.2])
                * camera.matrix[0, 0]
                / np.linalg.norm(landmarks.places_m[:, :2], axis=1, keepdims=True),
            )
            found["points"] = [(sea_to_pixels(camera, places, landmarks.places_m[:, 2]) - marks, spread)]
        if ships:
            found["ships"] = [
                (ship.misses_px(camera, shared, own), ship.sigma)
                for ship, own in zip(ships, x[_SHARED:].reshape(-1, _PER_SHIP), strict=True)
            ]
        return found  # type: ignore[return-value]

    def residuals(x: np.ndarray, tail: float) -> np.ndarray:
        """The evidence has heavy tails, and so has the stated position, which is sometimes far out."""
        evidence = [(miss / sigma).ravel() for kind in misses(x).values() for miss, sigma in kind]
        doubtful = np.nan_to_num(np.concatenate([x[_EAST:_CLOCK], *evidence]))
        eased = np.sign(doubtful) * tail * np.sqrt(np.log1p((doubtful / tail) ** 2))
        return np.concatenate([np.delete(x, [_EAST, _EAST + 1]), eased])

    start = np.zeros(_SHARED + _PER_SHIP * len(ships))
    start[0] = turn_deg / sigmas[0]
    for tail in (100.0, 2.5):  # from far out, heavy tails would write the evidence off
        fit = least_squares(residuals, start, args=(tail,), max_nfev=80)
        start = fit.x
    shared, covariance = (
        fit.x[:_SHARED] * sigmas,
        np.linalg.inv(fit.jac.T @ fit.jac)[:_SHARED, :_SHARED] * np.outer(sigmas, sigmas),
    )
    spread = np.sqrt(np.diag(covariance))
    rms = {
        kind: float(np.sqrt(np.nanmean(np.concatenate([miss.ravel() for miss, _ in found]) ** 2)))
        for kind, found in misses(fit.x).items()
    }
    record = Calibration(
        tuple(map(tuple, covariance[:5, :5].tolist())),
        float(np.hypot(*spread[_EAST:_CLOCK])),
        float(shared[_CLOCK]),
        max(rms.values()),
        tuple(sorted({ship.ship.mmsi for ship in ships})),
    )
    camera = replace(rough.nudged(shared), calibration=record)
    if landmarks is None and not ships:
        camera = replace(camera, azimuth_deg=rough.azimuth_deg)
    elif rough.latitude_deg is not None and rough.longitude_deg is not None:
        latitude, longitude = to_geographic((rough.latitude_deg, rough.longitude_deg), shared[_EAST:_CLOCK])[0].tolist()
        camera = replace(camera, latitude_deg=latitude, longitude_deg=longitude)
    undetermined = [name for name, after, before in zip(UNKNOWNS, spread, sigmas, strict=True) if after > 0.5 * before]
    spread[3:5] *= camera.height_m, camera.matrix[0, 0]
    values = [
        camera.azimuth_deg,
        camera.pitch_deg,
        camera.roll_deg,
        camera.height_m,
        float(camera.matrix[0, 0]),
        *shared[_EAST:].tolist(),
    ]
    return Solution(
        camera,
        dict(zip(UNKNOWNS, values, strict=True)),
        dict(zip(UNKNOWNS, spread.tolist(), strict=True)),
        undetermined,
        rms,
        shared[_EAST:_CLOCK],
    )
