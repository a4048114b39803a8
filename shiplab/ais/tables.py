"""AIS as CSV, one report a line: NOAA's, the Danish Maritime Authority's, FVessel's and the like."""

import re
from functools import lru_cache

from shiplab.ais.nmea import OUTSIDE
from shiplab.ais.reports import AisLog, Report, Vessel, Window
from shiplab.errors import InputError
from shiplab.formats.tables import find_layout, number
from shiplab.formats.times import logged_time

_COLUMNS = {
    "mmsi": (), "time": ("BaseDateTime", "Timestamp", "time_utc", "date_time_utc", "datetime"),
    "latitude_deg": ("lat", "latitude"), "longitude_deg": ("lon", "longitude"), "speed_kn": ("sog", "speed"),
    "course_deg": ("cog", "course"), "heading_deg": ("heading", "true_heading"), "name": ("VesselName",),
    "ship_type": ("VesselType",), "length_m": ("length",), "beam_m": ("width",), "mobile": ("Type of mobile",),
    "a": (), "b": (), "c": (), "d": (),
}  # fmt: skip
_REQUIRED = ("mmsi", "time", "latitude_deg", "longitude_deg")
_REPORTED = ("latitude_deg", "longitude_deg", "speed_kn", "course_deg", "heading_deg")
_DANISH = re.compile(r"#\s*timestamp|type.of.mobile", re.IGNORECASE)
_NOT_SHIPS = ("base", "aton", "sar")
_COURSE_FIELD_DEG = 409.6  # older NOAA files read the 12-bit field as signed
_MOST_DOUBTFUL = 0.01  # the share of rows that could be misread, past which the file's whole form is in doubt
_MOST_UNREADABLE = 0.9


@lru_cache(maxsize=4096)
def _vessel(name: str, kind: str, *sizes: str) -> Vessel:
    kind = re.sub(r"[.,]0*$", "", kind)
    ship_type = int(kind) if kind.isdecimal() else None if kind.lower() == "undefined" else kind
    length_m, beam_m, *sides_m = map(number, sizes)
    return Vessel.stated(name, ship_type, sides_m, length_m, beam_m)


class TableReader:
    """Adds one CSV file to a log. `head` is its first lines, which `read` must be given too."""

    def __init__(self, name: str, head: list[str], log: AisLog, window: Window) -> None:
        self._name = name
        self._log = log
        self._window = window
        self._layout = find_layout(name, head, _COLUMNS, _REQUIRED)
        self._day_first = bool(_DANISH.search(head[self._layout.line - 1]))
        self._lines_read = 0
        self._doubts = 0
        self._failures = 0
        self._fault = ""

    def _add(self, line: str) -> float | None:
        """Add a row if it is in the window, and return its time."""
        row = self._layout.cells(self._layout.split(line))
        if row is None or row.get("mobile", "").lower().startswith(_NOT_SHIPS):
            return None
        latitude, longitude, speed, course, heading = (number(row.get(key)) for key in _REPORTED)
        if course is not None and course < 0:
            course = round(course + _COURSE_FIELD_DEG, 1)
        time_s = logged_time(row["time"], self._day_first)
        report = Report.stated(time_s, int(number(row["mmsi"]) or ""), latitude, longitude, speed, course, heading)
        if self._window.covers(report):
            vessel = _vessel(*(row.get(key, "") for key in ("name", "ship_type", "length_m", "beam_m", *"abcd")))
            self._log.reports.append(report)
            self._log.add_vessel(report.mmsi, vessel)
        else:
            self._log.skipped[OUTSIDE] += 1
        return time_s

    def _sift(self, lines: list[str], first: int, times_s: list[float]) -> list[int]:
        """The indexes of all lines but those that a glance at three cells shows to be outside the window."""
        window = self._window
        separator = self._layout.separator
        separators = len(self._layout.header) - 1
        time, latitude, longitude = (self._layout.places[key] for key in _REQUIRED[1:])
        splits = max(time, latitude, longitude) + 1
        known_times: dict[str, float] = {}
        kept = []
        for index, line in enumerate(lines[first:], first):
            if '"' in line and line.count(separator) == separators:
                line = line.replace('"', "")
            cells = line.split(separator, splits)
            try:
                if '"' in line and line.index('"') < len(line) - len(cells[-1]):
                    cells = self._layout.split(line)
                if (time_s := known_times.get(cells[time])) is None:
                    time_s = known_times[cells[time]] = logged_time(cells[time].strip(), self._day_first)
                if window.start_s <= time_s <= window.end_s and window.covers_place(
                    float(cells[latitude].replace(",", ".")), float(cells[longitude].replace(",", "."))
                ):
                    kept.append(index)
            except (ValueError, IndexError):
                kept.append(index)
        times_s += known_times.values()
        self._log.skipped[OUTSIDE] += max(len(lines) - first - len(kept), 0)
        return kept

    def read(self, lines: list[str]) -> None:
        """Take in the next lines."""
        times_s: list[float] = []
        for index in self._sift(lines, max(self._layout.line - self._lines_read, 0), times_s):
            try:
                if time_s := self._add(lines[index]):
                    times_s.append(time_s)
            except ValueError as error:
                self._log.skipped["unreadable"] += 1
                self._doubts += isinstance(error, InputError)
                self._failures += 1
                if self._failures == 1 or (self._doubts == 1 and isinstance(error, InputError)):
                    self._fault = f"line {self._lines_read + index + 1}: {error}"
        self._log.add_times(times_s)
        self._lines_read += len(lines)
        if self._doubts > _MOST_DOUBTFUL * self._lines_read:
            raise InputError(f"{self._name}: {self._fault}")
        if self._failures > _MOST_UNREADABLE * (self._lines_read - self._layout.line):
            raise InputError(
                f"{self._name}: {self._fault}. Hardly a row can be read; save plain numbers and ISO times."
            )
