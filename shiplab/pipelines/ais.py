"""`shiplab ais`: the position reports in AIS logs."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from shiplab.ais.files import read_ais
from shiplab.ais.reports import SIGHT_M, AisLog, Report, Vessel, Window
from shiplab.errors import InputError, check_range
from shiplab.formats.times import iso_time, parse_start
from shiplab.media.files import Inputs


@dataclass(frozen=True, slots=True)
class Position:
    """One report with its ship's static data. What was not available is None."""

    time: str | None
    mmsi: int
    latitude_deg: float | None
    longitude_deg: float | None
    speed_kn: float | None
    course_deg: float | None
    heading_deg: float | None
    name: str | None
    ship_type: int | str | None
    length_m: float | None
    beam_m: float | None


def _position(report: Report, log: AisLog) -> Position:
    ship = log.vessels.get(report.mmsi) or Vessel()
    time = None if report.time_s is None else iso_time(report.time_s)
    motion = (report.latitude_deg, report.longitude_deg, report.speed_kn, report.course_deg, report.heading_deg)
    return Position(time, report.mmsi, *motion, ship.name, ship.ship_type, ship.length_m, ship.beam_m)


def ais(
    sources: Inputs,
    *,
    start: str | datetime | None = None,
    end: str | datetime | None = None,
    near: tuple[float, float] | None = None,
    radius_m: float = SIGHT_M,
) -> tuple[list[Position], Counter[str]]:
    """The reports in order of time, and a count of what was left out, by reason.

    `start` and `end` keep a span of time, and `near` keeps what is within `radius_m` of a latitude and longitude.
    """
    start_s = -math.inf if start is None else parse_start(start)
    end_s = math.inf if end is None else parse_start(end, "--end")
    if end_s < start_s:
        raise InputError(f"--end is {end}, which is before --start.")
    check_range("--radius", radius_m, 0, above=True)
    if near is not None:
        check_range("the latitude of --near", near[0], -90, 90)
        check_range("the longitude of --near", near[1], -180, 180)
    log = read_ais(sources, Window(start_s, end_s, near, radius_m if near else SIGHT_M))
    return [_position(report, log) for report in log.reports], log.skipped
