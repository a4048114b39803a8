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
            return cls(2.0, 1.0, 40.0, 0.15)
        azimuth, pitch, _, height, _ = np.sqrt(np.diag(camera.calibration.covariance)).tolist()
        return cls(0.7 + azimuth, 0.3 + pitch, 10 + min(camera.calibration.position_sigma_m, 40), 0.1 + height)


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
    track = track[:: len(track) // 40 + 1]
    known = np.isfinite(age := ship.age_s(times_of(track)))
    if known.sum() < max(2, 0.3 * len(track)):
        return None
    times = times_of(track)[known]
    boxes = boxes_of(track)[known]
    centres = ship.centre_m(times)
    rays = camera.rays(hull.feet(boxes))
    range_m = float(np.median(np.linalg.norm(centres, axis=1)))
    theirs = np.unwrap(np.arctan2(*centres.T))
    apart = np.degrees(np.unwrap(np.arctan2(rays[:, 0], rays[:, 1])) - theirs)
    width_deg = math.degrees(np.median(boxes[:, 2] - boxes[:, 0]) / camera.matrix[0, 0])
    slack_m = 5 + 0.25 * float(np.nanmedian(age))
    far_sigma = math.hypot(tolerance.azimuth_deg, (0.12 if ship.vessel.antenna_m else 0.35) * width_deg)
    sigma = math.hypot(far_sigma, math.degrees((tolerance.position_m + slack_m) / range_m))
    rough = tolerance.scale + tolerance.position_m / range_m
    drift = np.polyfit(times - times[0], apart, 1)[0] * np.ptp(times)
    rest = (drift / (0.06 * width_deg + math.degrees(0.6 * slack_m / range_m + rough * np.ptp(theirs)))) ** 2
    rest += 2 * math.log(sigma / far_sigma)  # a ship close by fits almost any bearing, which makes its fit worth less
    expected_dip = math.degrees(math.atan2(camera.height_m, range_m) + CURVATURE_PER_M * range_m / 2)
    dip = -math.degrees(np.median(np.arcsin(rays[:, 2]))) - expected_dip
    rest += min((dip / (tolerance.pitch_deg + rough * expected_dip)) ** 2, 9 if camera.calibration else 4) * (
        camera.pitch_deg is not None
    )
    if length := ship.vessel.length_m:
        turned, beam = np.median(ship.heading_rad(times) - theirs), ship.vessel.beam_m or hull.usual_beam_m(length)
        shown_m = max(length * abs(math.sin(turned)), beam)
        rest += min((math.log(math.radians(width_deg) * range_m / shown_m) / (0.2 + rough)) ** 2, 9)
    elif not 2 < math.radians(width_deg) * range_m < 450:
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
