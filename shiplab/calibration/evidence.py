"""What a camera is solved from. Each kind says, in pixels of the undistorted picture, how far a camera misses it."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from shiplab.calibration.horizon import Horizon
from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import above_horizon_px, drop_m, sea_to_pixels
from shiplab.motion import hull
from shiplab.motion.ais_ships import AisShip
from shiplab.motion.terms import waterline_sigma_px
from shiplab.tracking.observations import Track, times_of

CLICK_PX = 1.0
_HORIZON_POINTS_WORTH = 4  # refraction and waves shift the whole horizon, so many points are worth about this many
_LEAST_HORIZON_PX = 0.6
_SURVEY_M = (1.0, 0.2)  # how well a known point's place and height are known
_WATERLINE_SHARE = 0.04  # by which the length at the water may differ from the stated one
_SHORE_SHARE = 0.05  # by which a shore's distance may be out, as a whole and again from point to point
_NARROWEST_RAD = 1e-6

# An AIS ship's passage. Sigmas without a unit are shares of the size in question.
_MOST_OBSERVATIONS = 60
_LEAST_OUTLINED = 0.1
_EDGE_MEMORY_S = 8.0
_GPS_M = 1.8
_FRESH_M = 0.5  # the error of a place, which grows with the age of its report
_STALE_M_S = 0.08
_ANTENNA_M = 0.8
_ANTENNA_AFT = 0.15  # of the length, where AIS does not say
_ANTENNA_SIGMA = 0.2
_LENGTH_BY_WIDTH = 1.15
_SHORTEST_M = 5.0
_UNKNOWN_LENGTH = 0.4
_BEAM_SIGMAS = (0.25, 0.05)  # unknown and stated
_OUTLINE_HANG = 2.5  # of the waterline's sigma in tracking
_OUTLINE_WIDTH = 0.02
_BOX_HANG_PX = 0.7
_BOX_HANG = 0.02
_BOX_WIDTH = 0.04
_END_SHARE = 0.3  # of the width's error, in each end's scatter
_END_PX = 0.5
_ROW_PX = 0.2


@dataclass(frozen=True, slots=True)
class Trial:
    """A camera being tried: a pinhole, how far east and north it is of the rough one, and its clock's offset."""

    camera: Camera
    shift_m: np.ndarray
    clock_s: float


class Evidence(Protocol):
    """`own` is the `unknowns` numbers that only this evidence bears on, each in its own sigmas."""

    kind: str
    unknowns: int
    sigma_px: np.ndarray | float

    def misses_px(self, trial: Trial, own: np.ndarray) -> np.ndarray:
        """Predicted less measured."""
        ...


class SeenHorizon:
    """Points on the sea horizon."""

    kind = "horizon"
    unknowns = 0
    sigma_px: np.ndarray | float

    def __init__(self, horizon: Horizon, rough: Camera) -> None:
        self.pixels = horizon.pixels
        self._ideal = rough.undistort(horizon.pixels)
        repeats = max(len(self.pixels) / _HORIZON_POINTS_WORTH, 1)
        self.sigma_px = max(_LEAST_HORIZON_PX, 2 * horizon.sigma_px) * math.sqrt(repeats)

    def misses_px(self, trial: Trial, own: np.ndarray) -> np.ndarray:
        """How far each point is above the trial's horizon."""
        return above_horizon_px(trial.camera, self._ideal)


class Shoreline:
    """Pixels (n, 2) on the waterline of a shore whose distance is roughly known, as it is from a map."""

    kind = "shore"
    unknowns = 1
    sigma_px: np.ndarray | float

    def __init__(self, pixels: np.ndarray, range_m: float, rough: Camera) -> None:
        self.pixels = pixels
        self._ideal = rough.undistort(pixels)
        self._range_m = range_m
        self.sigma_px = math.hypot(CLICK_PX, _SHORE_SHARE * rough.height_m / range_m * rough.matrix[1, 1])

    def misses_px(self, trial: Trial, own: np.ndarray) -> np.ndarray:
        """How far each point is above the water at that distance."""
        range_m = self._range_m * math.exp(_SHORE_SHARE * own[0])
        dip = math.atan2(trial.camera.height_m + drop_m(range_m), range_m)
        return (np.arcsin(trial.camera.rays(self._ideal)[:, 2]) + dip) * trial.camera.matrix[1, 1]


class Landmarks:
    """Pixels (n, 2) of known places: east and north of the rough camera, and height above the water (n, 3)."""

    kind = "points"
    unknowns = 0
    sigma_px: np.ndarray | float

    def __init__(self, pixels: np.ndarray, places_m: np.ndarray, rough: Camera) -> None:
        self.pixels = pixels
        self.places_m = places_m
        self._ideal = rough.undistort(pixels)
        ranges_m = np.maximum(np.linalg.norm(places_m[:, :2], axis=1, keepdims=True), 1)
        self.sigma_px = np.hypot(CLICK_PX, np.multiply(_SURVEY_M, rough.matrix[0, 0]) / ranges_m)

    def turn_deg(self, rough: Camera) -> float:
        """About how far the rough camera must turn to face them."""
        seen = rough.rays(self.pixels)
        turns = (self.places_m[:, 1] + 1j * self.places_m[:, 0]) / (seen[:, 1] + 1j * seen[:, 0])
        return math.degrees(np.angle(turns.sum()))

    def misses_px(self, trial: Trial, own: np.ndarray) -> np.ndarray:
        """Across and down, for each point."""
        return sea_to_pixels(trial.camera, self.places_m[:, :2] - trial.shift_m, self.places_m[:, 2]) - self._ideal


class KnownLength:
    """The two ends (2, 2) of a ship's waterline. Its bearing, range, heading and exact length are its own unknowns."""

    kind = "lengths"
    unknowns = 4
    sigma_px: np.ndarray | float = CLICK_PX

    def __init__(self, pixels: np.ndarray, length_m: float, rough: Camera) -> None:
        self.pixels = pixels[np.argsort(pixels[:, 0])]
        self._ideal = rough.undistort(self.pixels)
        self._length_m = length_m

    def misses_px(self, trial: Trial, own: np.ndarray) -> np.ndarray:
        """With `own` at zero, the ship lies square on at the range that its width gives."""
        rays = trial.camera.rays(self._ideal)
        left, right = np.unwrap(np.arctan2(rays[:, 0], rays[:, 1]))
        width = max(right - left, _NARROWEST_RAD)
        bearing = (left + right) / 2 + own[0] * width
        centre = hull.axes(bearing)[0] * self._length_m / width * math.exp(min(own[1], 5))
        half = hull.axes(bearing + math.pi / 2 + own[2])[0] * self._length_m / 2 * (1 + _WATERLINE_SHARE * own[3])
        return sea_to_pixels(trial.camera, np.array([centre - half, centre + half])) - self._ideal


class Passage:
    """One track of one AIS ship, thinned to measurements that are roughly independent.

    Its own unknowns are its length and beam, its antenna's place, the GPS error east and north, and how low its boxes
    hang. What all of a detector's boxes share is left for the camera to absorb, as it will be there in tracking too.
    """

    kind = "ships"
    unknowns = 6
    sigma_px: np.ndarray | float

    def __init__(self, track: Track, ship: AisShip, rough: Camera, clock_s: float) -> None:
        self.track = track
        self.ship = ship
        track = [seen for seen, age in zip(track, ship.age_s(times_of(track) + clock_s), strict=True) if age >= 0]
        outlined = [seen for seen in track if seen.outline]
        track = outlined if len(outlined) > _LEAST_OUTLINED * len(track) else track
        track = track[:: len(track) // _MOST_OBSERVATIONS + 1]
        self._times_s = times_of(track)
        boxes = np.array([seen.edges for seen in track])
        usable = np.array([seen.usable[[0, 2, 3]] for seen in track])
        width_px, height_px = np.median(boxes[:, 2:] - boxes[:, :2], axis=0)
        pixel_m = np.median(np.linalg.norm(ship.centre_m(self._times_s + clock_s), axis=1)) / rough.matrix[0, 0]
        self._length_m = ship.vessel.length_m or max(_LENGTH_BY_WIDTH * width_px * pixel_m, _SHORTEST_M)
        self._waterline = None
        if len(outlines := [seen.outline for seen in track if seen.outline]) == len(track):
            ends = np.array([outline.ends_px for outline in outlines])
            middles = np.array([outline.waterline_px[1] for outline in outlines])
            usable &= np.isfinite(np.column_stack([ends, middles[:, 1]]))
            boxes[:, ::2] = np.nan_to_num(ends)
            self._waterline = rough.undistort(np.nan_to_num(middles))
            edges = np.column_stack([hull.pinhole_edges(rough, boxes)[:, :2], self._waterline[:, 1]])
            self._hang_px = _OUTLINE_HANG * waterline_sigma_px(outlines, pixel_m)
            self._width_share = _OUTLINE_WIDTH
        else:
            edges = hull.pinhole_edges(rough, boxes)
            self._hang_px = _BOX_HANG_PX + _BOX_HANG * height_px
            self._width_share = _BOX_WIDTH
        self._edges = np.where(usable, edges, np.nan)
        stale_m = _FRESH_M + _STALE_M_S * ship.age_s(self._times_s + clock_s)
        sideways = np.hypot(_END_SHARE * self._width_share * width_px + _END_PX, stale_m / pixel_m)
        downwards = np.full(len(track), _ROW_PX + self._hang_px)
        memory_s = np.array([_EDGE_MEMORY_S] * 2 + [hull.HANG_MEMORY_S if self._waterline is None else _EDGE_MEMORY_S])
        repeats = np.maximum(len(track) / (1 + np.ptp(self._times_s) / memory_s), 1)
        self.sigma_px = np.column_stack([sideways, sideways, downwards]) * np.sqrt(repeats)

    def misses_px(self, trial: Trial, own: np.ndarray) -> np.ndarray:
        """The left, right and bottom of each observation."""
        vessel = self.ship.vessel
        times_s = self._times_s + trial.clock_s
        length_sigma = self._width_share + hull.ROUNDING_M / self._length_m if vessel.length_m else _UNKNOWN_LENGTH
        length_m = self._length_m * math.exp(own[0] * length_sigma)
        beam_m = (vessel.beam_m or hull.usual_beam_m(length_m)) * math.exp(own[1] * _BEAM_SIGMAS[bool(vessel.beam_m)])
        heading = self.ship.heading_rad(times_s)
        ahead_m = own[2] * _ANTENNA_M if vessel.antenna_m else length_m * (_ANTENNA_AFT + _ANTENNA_SIGMA * own[2])
        places = self.ship.centre_m(times_s) + ahead_m * hull.axes(heading)[0] + _GPS_M * own[3:5] - trial.shift_m
        seen, waterlines = hull.hull_pixels(trial.camera, places, heading, length_m, beam_m)
        if self._waterline is not None:
            seen[:, 2] = hull.near_side(waterlines, self._waterline[:, :1])[:, 0]
        return np.asarray(seen + (0, 0, self._hang_px * own[5]) - self._edges)
