"""Pairing AIS ships with tracks by trajectory."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shiplab.geometry.angles import wrap_180
from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import CURVATURE_PER_M
from shiplab.motion import hull
from shiplab.motion.ais_ships import AisShip
from shiplab.tracking.observations import Track, boxes_of, times_of
from shiplab.tracking.trackers import assign

GATE = 12.0  # squared sigmas
_CLEAR_LEAD = 1.5  # over the next best ship
_MOST_COMPARED = 40  # observations of a track
_LEAST_SHARED = 0.3  # of them, in the time that the ship's reports cover
_GPS_M = 5.0
_STRAYING_M_S = 0.25  # from dead reckoning
_CENTRE_SIGMAS = (0.35, 0.12)  # of the width, without and with the antenna's place
_DRIFT_BY_WIDTH = 0.06  # how far the two bearings may part over a track, with the next as a share of the ship's slack
_DRIFT_BY_SLACK = 0.6
_WIDTH_SIGMA = 0.2
_MOST_COST = 9.0  # of the dip or the width alone
_MOST_TYPED_DIP_COST = 4.0
_LENGTHS_M = (2, 450)  # of any ship
_TYPED = (2.0, 1.0, 40.0, 0.15)  # a Tolerance
_CALIBRATED = (0.7, 0.3, 10.0, 0.1)  # added to the calibration's own sigmas


@dataclass(frozen=True, slots=True)
class Tolerance:
    """How far the camera may be out."""

    azimuth_deg: float
    pitch_deg: float
    position_m: float
    scale: float

    @classmethod
    def of(cls, camera: Camera) -> "Tolerance":
        """Generous: a match should survive a poor camera, so that the disagreement can be reported."""
        if camera.calibration is None:
            return cls(*_TYPED)
        azimuth, pitch, _, height, _ = np.sqrt(np.diag(camera.calibration.covariance)).tolist()
        position_m = min(camera.calibration.position_sigma_m, cls(*_TYPED).position_m)
        return cls(*np.add(_CALIBRATED, (azimuth, pitch, position_m, height)))


@dataclass(frozen=True, slots=True)
class Comparison:
    """A track beside an AIS ship. `rest` is the cost of everything but the bearing."""

    bearing_deg: float  # the track's, less the ship's
    bearing_sigma_deg: float
    dip_deg: float  # the same for the angle down to the waterline
    rest: float

    def cost(self, turn_deg: float = 0.0) -> float:
        """The squared sigmas of the mismatch, if the camera were turned by this much."""
        return (wrap_180(self.bearing_deg + turn_deg) / self.bearing_sigma_deg) ** 2 + self.rest


def compare(track: Track, ship: AisShip, camera: Camera, tolerance: Tolerance) -> Comparison | None:
    """Compare bearing, its change, the dip to the waterline and the width; None if the two hardly overlap in time."""
    track = track[:: len(track) // _MOST_COMPARED + 1]
    known = np.isfinite(age := ship.age_s(times_of(track)))
    if known.sum() < max(2, _LEAST_SHARED * len(track)):
        return None
    times = times_of(track)[known]
    boxes = boxes_of(track)[known]
    centres = ship.centre_m(times)
    rays = camera.rays(hull.feet(boxes))
    range_m = float(np.median(np.linalg.norm(centres, axis=1)))
    theirs = np.unwrap(np.arctan2(*centres.T))
    apart = np.degrees(np.unwrap(np.arctan2(rays[:, 0], rays[:, 1])) - theirs)
    width_deg = math.degrees(np.median(boxes[:, 2] - boxes[:, 0]) / camera.matrix[0, 0])
    slack_m = _GPS_M + _STRAYING_M_S * float(np.nanmedian(age))
    far_sigma = math.hypot(tolerance.azimuth_deg, _CENTRE_SIGMAS[bool(ship.vessel.antenna_m)] * width_deg)
    sigma = math.hypot(far_sigma, math.degrees((tolerance.position_m + slack_m) / range_m))
    rough = tolerance.scale + tolerance.position_m / range_m
    drift = np.polyfit(times - times[0], apart, 1)[0] * np.ptp(times)
    loose_rad = _DRIFT_BY_SLACK * slack_m / range_m + rough * np.ptp(theirs)
    rest = (drift / (_DRIFT_BY_WIDTH * width_deg + math.degrees(loose_rad))) ** 2
    rest += 2 * math.log(sigma / far_sigma)  # a ship close by fits almost any bearing, which makes its fit worth less
    expected_dip = math.degrees(math.atan2(camera.height_m, range_m) + CURVATURE_PER_M * range_m / 2)
    dip = -math.degrees(np.median(np.arcsin(rays[:, 2]))) - expected_dip
    if camera.pitch_deg is not None:
        most = _MOST_COST if camera.calibration else _MOST_TYPED_DIP_COST
        rest += min((dip / (tolerance.pitch_deg + rough * expected_dip)) ** 2, most)
    width_m = math.radians(width_deg) * range_m
    if length := ship.vessel.length_m:
        turned = np.median(ship.heading_rad(times) - theirs)
        shown_m = max(length * abs(math.sin(turned)), ship.vessel.beam_m or hull.usual_beam_m(length))
        rest += min((math.log(width_m / shown_m) / (_WIDTH_SIGMA + rough)) ** 2, _MOST_COST)
    elif not _LENGTHS_M[0] < width_m < _LENGTHS_M[1]:
        return None
    return Comparison(wrap_180(float(np.median(apart))), sigma, dip, float(rest))


def match_ships(
    tracks: Mapping[int, Track],
    ships: Sequence[AisShip],
    camera: Camera,
    tolerance: Tolerance,
    turns_deg: Sequence[float] = (0.0,),
) -> tuple[dict[int, tuple[AisShip, Comparison]], float]:
    """Each track's AIS ship, at whichever of some turns of the camera fits best, and that turn.

    A track that two ships fit about equally gets neither. Tracks that do not overlap in time may share a ship.
    """
    if not tracks or not ships:
        return {}, 0.0
    numbers = list(tracks)
    table = [[compare(tracks[number], ship, camera, tolerance) for ship in ships] for number in numbers]
    spans = np.array([(tracks[number][0].time_s, tracks[number][-1].time_s) for number in numbers])

    def pairs_at(turn_deg: float) -> tuple[float, list[tuple[int, int]]]:
        costs = np.array([[np.inf if cell is None else cell.cost(turn_deg) for cell in row] for row in table])
        pairs: list[tuple[int, int]] = []
        while found := assign(costs, GATE):
            rest = np.delete(costs, [column for _, column in found], axis=1).min(1, initial=np.inf)
            pairs += [(row, column) for row, column in found if rest[row] > costs[row, column] + _CLEAR_LEAD]
            for row, column in found:
                costs[(spans[:, 0] <= spans[row, 1]) & (spans[:, 1] >= spans[row, 0]), column] = costs[row] = np.inf
        gain = sum(GATE - cell.cost(turn_deg) for row, column in pairs if (cell := table[row][column]))
        return 2 * (turn_deg / max(*map(abs, turns_deg), 1)) ** 2 - gain, pairs

    turn_deg = min(turns_deg, key=lambda turn: pairs_at(turn)[0])
    return {numbers[row]: (ships[column], table[row][column]) for row, column in pairs_at(turn_deg)[1]}, turn_deg  # type: ignore[misc]
