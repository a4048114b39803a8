"""AIS ships in the camera's frame, and pairing them with tracks by trajectory."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.linalg import solveh_banded

from shiplab.errors import InputError
from shiplab.formats.ais import AisLog, Report, Vessel, iso_time
from shiplab.geometry.angles import wrap_180
from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import CURVATURE_PER_M
from shiplab.geometry.site import KNOT_M_S, to_local
from shiplab.tracking import hull
from shiplab.tracking.samples import Sample
from shiplab.tracking.trackers import assign

_FARTHEST_M = 40_000
_MOVING_S, _MOORED_S = 90.0, 400.0  # how far from a report its ship's place is still believed
GATE = 12.0


def _steadied(times_s: np.ndarray, places_m: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    """Positions reconciled with the reported velocities.

    A report is stamped when it is received, a second or two after its fix, which scatters it along the track.
    """
    if len(times_s) < 2:
        return places_m
    elapsed, change = np.diff(times_s), np.linalg.norm(np.diff(velocity, axis=0), axis=1)
    own, link = (
        (1 + 1.5 * np.linalg.norm(velocity, axis=1)) ** -2,
        (elapsed * (0.1 + 0.002 * elapsed + 0.25 * change)) ** -2,
    )
    runs = (link * elapsed)[:, None] * (velocity[1:] + velocity[:-1]) / 2
    bands = [np.pad(-link, (1, 0)), own + np.pad(link, (1, 0)) + np.pad(link, (0, 1))]
    return np.asarray(solveh_banded(bands, own[:, None] * places_m - np.diff(runs, axis=0, prepend=0, append=0)))


class AisShip:
    """One ship's reports against the video's clock, as east and north of the camera."""

    def __init__(
        self, reports: Sequence[Report], vessel: Vessel, origin_deg: tuple[float, float], start_s: float
    ) -> None:
        table = np.array(
            [(r.time_s, r.latitude_deg, r.longitude_deg, r.speed_kn, r.course_deg, r.heading_deg) for r in reports],
            float,
        )
        table = table[np.diff(table[:, 0], prepend=-np.inf) > 0.5]
        self.mmsi, self.vessel, self.times_s = reports[0].mmsi, vessel, table[:, 0] - start_s
        self.places_m, self._speeds_kn = to_local(origin_deg, table[:, 1:3]), table[:, 3]
        velocity = self._speeds_kn[:, None] * KNOT_M_S * hull.axes(np.radians(table[:, 4]))[0]
        velocity = np.where(
            np.isfinite(velocity), velocity, np.gradient(self.places_m, self.times_s, axis=0) if len(table) > 1 else 0
        )
        self.places_m = _steadied(self.times_s, self.places_m, velocity)
        self._headings = np.unwrap(np.where(np.isfinite(table[:, 5]), np.radians(table[:, 5]), np.arctan2(*velocity.T)))
        self._reach_s = _MOORED_S if np.linalg.norm(velocity, axis=1).max() < 0.3 else _MOVING_S
        beyond = self.places_m[[0, -1]] + velocity[[0, -1]] * [[-1e3], [1e3]]  # dead reckoning past both ends
        self._path = CubicHermiteSpline(
            np.concatenate([self.times_s[:1] - 1e3, self.times_s, self.times_s[-1:] + 1e3]),
            np.vstack([beyond[0], self.places_m, beyond[1]]),
            np.vstack([velocity[0], velocity, velocity[-1]]),
        )

    def age_s(self, times_s: np.ndarray) -> np.ndarray:
        """The time to the nearest report; NaN where that is too long."""
        age = np.abs(
            times_s - self.times_s[np.rint(np.interp(times_s, self.times_s, np.arange(len(self.times_s)))).astype(int)]
        )
        return np.where(age <= self._reach_s, age, np.nan)

    def heading_rad(self, times_s: np.ndarray) -> np.ndarray:
        """The reported heading, or the course where there is none."""
        return np.interp(times_s, self.times_s, self._headings)

    def centre_m(self, times_s: np.ndarray) -> np.ndarray:
        """The hull's centre, allowing for the antenna where its place is known."""
        (ahead, port), (forward_m, port_m) = hull.axes(self.heading_rad(times_s)), self.vessel.antenna_m or (0, 0)
        return np.asarray(self._path(times_s) - forward_m * ahead - port_m * port)

    def speed_kn(self, times_s: np.ndarray) -> np.ndarray:
        """The reported speed, interpolated; NaN where there is none near enough."""
        stated = np.isfinite(self._speeds_kn)
        return (
            np.interp(times_s, self.times_s[stated], self._speeds_kn[stated]) + 0 * self.age_s(times_s)
            if stated.any()
            else times_s * np.nan
        )


def ships_near(log: AisLog, camera: Camera, start_s: float, duration_s: float | None) -> list[AisShip]:
    """The log's ships within sight of the camera. It is an error if the log and the video do not overlap."""
    if camera.latitude_deg is None or camera.longitude_deg is None:
        raise InputError("--ais needs the camera's latitude_deg and longitude_deg. Add them to the camera file.")
    timed = [
        (r.time_s, r)
        for r in log.reports
        if r.time_s is not None and r.latitude_deg is not None and r.longitude_deg is not None
    ]
    if not timed:
        raise InputError("the AIS log has no timed positions. Record it with tag blocks or $PGHP times, or use a CSV.")
    end_s = start_s + (math.inf if duration_s is None else duration_s)
    if timed[0][0] > end_s + _MOVING_S or timed[-1][0] < start_s - _MOVING_S:
        video = f"from {iso_time(start_s)}" + ("" if duration_s is None else f" to {iso_time(end_s)}")
        raise InputError(
            f"the AIS log runs from {iso_time(timed[0][0])} to {iso_time(timed[-1][0])}, "
            f"but the video {video}. Check --start and its time zone."
        )
    by_ship = defaultdict(list)
    for time_s, report in timed:
        if start_s - _MOORED_S <= time_s <= end_s + _MOORED_S:
            by_ship[report.mmsi].append(report)
    origin, start_s = (
        (camera.latitude_deg, camera.longitude_deg),
        start_s + (camera.calibration.clock_offset_s if camera.calibration else 0),
    )
    ships = (AisShip(reports, log.vessels.get(mmsi, Vessel()), origin, start_s) for mmsi, reports in by_ship.items())
    return [ship for ship in ships if np.linalg.norm(ship.places_m, axis=1).min() < _FARTHEST_M]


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


def compare(samples: Sequence[Sample], ship: AisShip, camera: Camera, tolerance: Tolerance) -> Comparison | None:
    """Compare bearing, its change, the dip to the waterline and the width; None if the two hardly overlap in time."""
    samples = samples[:: len(samples) // 40 + 1]
    times, boxes = np.array([s.time_s for s in samples]), np.array([s.box for s in samples])
    known = np.isfinite(age := ship.age_s(times))
    if known.sum() < max(2, 0.3 * len(times)):
        return None
    times, boxes, centres = times[known], boxes[known], ship.centre_m(times[known])
    rays, range_m = camera.rays(hull.feet(boxes)), float(np.median(np.linalg.norm(centres, axis=1)))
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
    tracks: Mapping[int, Sequence[Sample]],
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
            pairs += [(row, column) for row, column in found if rest[row] > costs[row, column] + 1.5]
            for row, column in found:
                costs[(spans[:, 0] <= spans[row, 1]) & (spans[:, 1] >= spans[row, 0]), column] = costs[row] = np.inf
        gain = sum(GATE - cell.cost(turn_deg) for row, column in pairs if (cell := table[row][column]))
        return 2 * (turn_deg / max(*map(abs, turns_deg), 1)) ** 2 - gain, pairs

    turn_deg = min(turns_deg, key=lambda turn: pairs_at(turn)[0])
    return {numbers[row]: (ships[column], table[row][column]) for row, column in pairs_at(turn_deg)[1]}, turn_deg  # type: ignore[misc]
