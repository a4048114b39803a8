"""One ship at one time, as it is reported."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from shiplab.formats.times import iso_time
from shiplab.geometry.angles import wrap_180, wrap_360
from shiplab.geometry.boxes import areas
from shiplab.geometry.camera import Camera
from shiplab.geometry.site import KNOT_M_S, to_geographic
from shiplab.motion.ais_ships import AisShip
from shiplab.motion.estimate import Headings, Motion, course_deg
from shiplab.tracking.observations import Tick, Track, boxes_of, interpolated, pace_of, times_of
from shiplab.tracking.points import inverse, moved

MEASURED = ("ok", "hidden", "rough")  # the statuses that come with a speed
_LEAST_IN_FRAME = 0.25
_WORST_SIGMA_KN = 2.0  # a speed is sure within this, or within half of itself
_WORST_RANGE_SIGMA = 0.4
_WORST_ROUGH_SIGMA = 2.0  # of the range, from the camera's doubt
_ACCELERATION_M_S2 = 0.05  # what a ship may have done since it was last fitted
_TURN_DEG_S = 0.5


@dataclass(frozen=True, slots=True)
class ShipState:
    """One ship in one frame. Unless `status` is `ok`, `hidden` or `rough`, it names why there is no speed.

    `box` is left, top, right and bottom in the frame's pixels. The fields before it are the columns of `tracks.csv`.
    """

    frame: int
    time_s: float
    time_utc: str | None
    track_id: int
    status: str
    reference: str
    east_m: float | None = None
    north_m: float | None = None
    latitude_deg: float | None = None
    longitude_deg: float | None = None
    speed_kn: float | None = None
    speed_sigma_kn: float | None = None
    course_deg: float | None = None
    heading_deg: float | None = None
    heading_sigma_deg: float | None = None
    turn_deg_per_min: float | None = None
    drift_deg: float | None = None
    mmsi: int | None = None
    ais_speed_kn: float | None = None
    box: tuple[float, ...] = ()
    score: float = 0.0
    length_m: float | None = None
    name: str | None = None

    def record(self) -> dict[str, Any]:
        """Its row of `tracks.csv`."""
        return {column: getattr(self, column) for column in COLUMNS}


_FIELDS = [field.name for field in fields(ShipState)]
COLUMNS = tuple(_FIELDS[: _FIELDS.index("box")])


@dataclass(frozen=True, slots=True)
class Estimate:
    """All that is made of one track. `motion` may be the reason why there is none.

    A `plain` speed, the paper's, is reported however unsure it is.
    """

    motion: Motion | str
    headings: Headings | None = None
    ship: AisShip | None = None
    plain: bool = False


def _motion_columns(motion: Motion, times_s: np.ndarray, plain: bool) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Columns, and the status where it is worse than `ok`. Past its end, a path is carried straight on."""
    if motion.range_sigma >= _WORST_RANGE_SIGMA or motion.camera_range_sigma >= _WORST_ROUGH_SIGMA:
        return {}, np.full(len(times_s), "uncertain")
    beyond_s = np.maximum(times_s - motion.times_s[-1], 0)
    velocity = interpolated(times_s, motion.times_s, motion.velocity_m_s)
    place = interpolated(times_s, motion.times_s, motion.place_m) + beyond_s[:, None] * velocity
    speed, own_sigma, has_course = (
        np.interp(times_s, motion.times_s, values) for values in (motion.speed_kn, motion.sigma_kn, motion.has_course)
    )
    own_sigma = np.hypot(own_sigma, beyond_s * _ACCELERATION_M_S2 / KNOT_M_S * (has_course > 0.5))
    sigma = np.hypot(own_sigma * (1 + motion.camera_range_sigma), motion.camera_speed_sigma * speed)
    limit = np.inf if plain else np.maximum(_WORST_SIGMA_KN, 0.5 * speed)
    sure = own_sigma < limit
    rough = (sigma >= limit) | (motion.camera_range_sigma >= _WORST_RANGE_SIGMA)
    columns = {
        "east_m": place[:, 0],
        "north_m": place[:, 1],
        "speed_kn": np.where(sure, speed, np.nan),
        "speed_sigma_kn": np.where(sure, sigma, np.nan),
        "course_deg": np.where(sure & (has_course > 0.5), course_deg(velocity), np.nan),
        "length_m": np.full(len(times_s), motion.length_m or np.nan),
    }
    return columns, np.select([~sure, rough], ["uncertain", "rough"], "")


def _heading_columns(headings: Headings, times_s: np.ndarray, course: np.ndarray | float) -> dict[str, np.ndarray]:
    heading = np.interp(times_s, headings.times_s, headings.heading_deg)
    stale_s = np.maximum(times_s - headings.times_s[-1], 0)
    sigma = np.hypot(np.interp(times_s, headings.times_s, headings.sigma_deg), stale_s * _TURN_DEG_S)
    columns = {"heading_deg": wrap_360(heading.round(3)), "heading_sigma_deg": sigma + 0 * heading}
    if headings.turn_deg_per_min is not None:
        columns["turn_deg_per_min"] = np.interp(times_s, headings.times_s, headings.turn_deg_per_min)
        columns["drift_deg"] = wrap_180(heading - course)
    return columns


@dataclass(frozen=True, slots=True)
class Sightings:
    """The frames in which a track is reported, with its box and score there and whether it was seen."""

    ticks: list[Tick]
    boxes: np.ndarray
    scores: np.ndarray
    seen: np.ndarray

    @classmethod
    def of(
        cls, track: Track, ticks: Sequence[Tick], size: tuple[int, int] | None, fills_gaps: bool, coast_s: float
    ) -> "Sightings":
        """With `fills_gaps`, a ship is reported while hidden, and for `coast_s` after it was last seen."""
        known = times_of(track)
        times = np.array([tick.time_s for tick in ticks])
        last = np.searchsorted(known, times, "right") - 1
        seen = np.array([track[k].step == tick.step for k, tick in zip(last, ticks, strict=True)])
        steady = interpolated(times, known, boxes := boxes_of(track))
        steady[:, ::2] += pace_of(known[-20:], boxes[-20:]) * np.maximum(times - known[-1], 0)[:, None]
        whole = np.array([moved(box, inverse(tick.to_steady)) for box, tick in zip(steady, ticks, strict=True)])
        inside = np.clip(whole, -0.5, np.tile(size or (np.inf, np.inf), 2) - 0.5)
        shown = (last >= 0) & (seen | (fills_gaps & (times < known[-1] + coast_s)))
        shown &= areas(inside) > _LEAST_IN_FRAME * areas(whole)
        scores = np.array([track[k].score for k in last[shown]])
        return cls([ticks[k] for k in np.flatnonzero(shown).tolist()], inside[shown], scores, seen[shown])


def states_of(
    track_id: int, sightings: Sightings, estimate: Estimate, camera: Camera | None, start_s: float | None
) -> Iterator[ShipState]:
    """A track's state in each frame. Nothing that rests on the camera is given while its view is unknown."""
    times = np.array([tick.time_s for tick in sightings.ticks])
    columns: dict[str, np.ndarray] = {}
    if isinstance(estimate.motion, str):
        reasons = np.full(len(times), estimate.motion)
    else:
        columns, reasons = _motion_columns(estimate.motion, times, estimate.plain)
    if camera and (site := site_of(camera)) and columns:
        places = np.column_stack([columns["east_m"], columns["north_m"]])
        columns["latitude_deg"], columns["longitude_deg"] = to_geographic(site, places).T
    if estimate.headings:
        columns |= _heading_columns(estimate.headings, times, columns.get("course_deg", np.nan))
    if ship := estimate.ship:
        columns["ais_speed_kn"] = ship.speed_kn(times)
    cells = {name: np.round(values, 7 if "tude" in name else 3).tolist() for name, values in columns.items()}
    for k, tick in enumerate(sightings.ticks):
        is_placed = tick.located or camera is None
        yield ShipState(
            tick.number,
            round(tick.time_s, 6),
            None if start_s is None else iso_time(start_s + tick.time_s),
            track_id,
            (str(reasons[k]) or ("ok" if sightings.seen[k] else "hidden")) if is_placed else "camera_moved",
            "north" if camera and camera.azimuth_deg is not None else "camera",
            mmsi=ship.mmsi if ship else None,
            name=ship.vessel.name if ship else None,
            box=tuple(sightings.boxes[k].tolist()),
            score=float(sightings.scores[k]),
            **{name: column[k] for name, column in cells.items() if is_placed and not math.isnan(column[k])},
        )


def site_of(camera: Camera) -> tuple[float, float] | None:
    """The camera's latitude and longitude, if it has them and an azimuth too."""
    if camera.latitude_deg is None or camera.longitude_deg is None or camera.azimuth_deg is None:
        return None
    return camera.latitude_deg, camera.longitude_deg
