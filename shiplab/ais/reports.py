"""What ships report, and the time and place that a reader wants."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from shiplab.geometry.angles import wrap_180

SIGHT_M = 40_000.0
_DEGREE_M = 110_570.0  # the shortest degree of latitude
_MOST_ALONG_M = 511  # in a ship's dimensions, these two mean "this or more"
_MOST_ACROSS_M = 63
_OFF_NORTH_DEG = 20.0
_UNDER_WAY_KN = 0.5


@dataclass(frozen=True, slots=True)
class Vessel:
    """What a ship says about itself. `antenna_m` is how far its antenna is ahead of, and to port of, its centre."""

    name: str | None = None
    ship_type: int | str | None = None
    length_m: float | None = None
    beam_m: float | None = None
    antenna_m: tuple[float, float] | None = None

    @classmethod
    def stated(
        cls,
        name: str | None,
        ship_type: int | str | None,
        sides_m: Iterable[float | None],
        length_m: float | None = None,
        beam_m: float | None = None,
    ) -> "Vessel":
        """From AIS's own values. `sides_m` run from the antenna to the bow, stern, port and starboard."""
        bow, stern, port, starboard = (side or 0 for side in sides_m)
        if bow + stern:
            length_m = float(bow + stern)
            beam_m = float(port + starboard)
        if not 0 < (length_m or 0) < _MOST_ALONG_M:
            length_m = None
        if not 0 < (beam_m or 0) < 2 * _MOST_ACROSS_M or max(port, starboard) >= _MOST_ACROSS_M:
            beam_m = None
        antenna_m = ((stern - bow) / 2, (starboard - port) / 2 if beam_m else 0.0) if bow and length_m else None
        return cls(name or None, ship_type or None, length_m, beam_m, antenna_m)

    def updated(self, newer: "Vessel") -> "Vessel":
        """With whatever a newer message states."""
        return Vessel(*(getattr(newer, name) or getattr(self, name) for name in self.__slots__))


@dataclass(frozen=True, slots=True)
class Report:
    """One position report. `time_s` is UTC seconds since 1970; whatever was not available is None.

    A live feed adds the `vessel`, once it has heard what the ship says about itself.
    """

    time_s: float | None
    mmsi: int
    latitude_deg: float | None
    longitude_deg: float | None
    speed_kn: float | None = None
    course_deg: float | None = None
    heading_deg: float | None = None
    vessel: Vessel | None = field(default=None, compare=False)

    @classmethod
    def stated(cls, time_s: float | None, mmsi: int, *values: float | None) -> "Report":
        """From AIS's own latitude, longitude, speed, course and heading, which are out of range when not available."""
        limits = ((-90, 90.001), (-180, 180.001), (0, 102.25), (0, 359.99), (0, 359.99))
        latitude, longitude, speed, course, heading = (
            value if value is not None and low <= value < high else None
            for value, (low, high) in zip(values, limits, strict=True)
        )
        return cls(time_s, mmsi, latitude, longitude, speed, course, heading)


@dataclass(frozen=True)
class Window:
    """A span of UTC seconds, and optionally the area within `radius_m` of a latitude and longitude."""

    start_s: float = -math.inf
    end_s: float = math.inf
    centre_deg: tuple[float, float] | None = None
    radius_m: float = SIGHT_M

    @cached_property
    def _reach_deg(self) -> float:
        return self.radius_m / _DEGREE_M

    def covers_time(self, time_s: float | None) -> bool:
        """Whether the time is inside. An unknown one is inside only if the span is endless."""
        if time_s is None:
            return self.start_s == -math.inf and self.end_s == math.inf
        return self.start_s <= time_s <= self.end_s

    def covers_place(self, latitude_deg: float | None, longitude_deg: float | None) -> bool:
        """Whether the place is inside, to within 1% of the radius. An unknown one is inside only if any place is."""
        if self.centre_deg is None:
            return True
        if latitude_deg is None or longitude_deg is None:
            return False
        north_deg = latitude_deg - self.centre_deg[0]
        if abs(north_deg) > self._reach_deg:
            return False
        east_deg = wrap_180(longitude_deg - self.centre_deg[1]) * math.cos(math.radians(latitude_deg - north_deg / 2))
        return math.hypot(east_deg, north_deg) <= self._reach_deg

    def covers(self, report: Report) -> bool:
        """Whether the report's time and place are both inside."""
        return self.covers_time(report.time_s) and self.covers_place(report.latitude_deg, report.longitude_deg)


@dataclass
class AisLog:
    """Reports in order of time, each ship's static data, and a count of what was left out, by reason.

    `span_s` is the first and last time in the files, also of the reports that lay outside the window.
    """

    reports: list[Report] = field(default_factory=list)
    vessels: dict[int, Vessel] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    span_s: tuple[float, float] | None = None

    def add_vessel(self, mmsi: int, vessel: Vessel) -> None:
        """Merge what a ship says about itself with what it said before."""
        known = self.vessels.get(mmsi, Vessel())
        if vessel != known and vessel != Vessel():
            self.vessels[mmsi] = known.updated(vessel)

    def add_times(self, times_s: Sequence[float]) -> None:
        """Widen `span_s` to hold these times."""
        if times_s:
            known = self.span_s or ()
            self.span_s = min([min(times_s), *known]), max([max(times_s), *known])


def without_false_zeros(own: list[Report]) -> list[Report]:
    """One ship's reports. Some transponders with no compass send 0 between their "not available"s."""
    if {report.heading_deg for report in own} != {0, None}:
        return own
    off_north = [
        abs(wrap_180(report.course_deg)) > _OFF_NORTH_DEG
        for report in own
        if report.heading_deg == 0 and report.course_deg is not None and (report.speed_kn or 0) > _UNDER_WAY_KN
    ]
    return [replace(report, heading_deg=None) for report in own] if sum(off_north) > len(off_north) / 2 else own
