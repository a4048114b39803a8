"""`shiplab ais`: the position reports in AIS logs."""

from collections import Counter
from dataclasses import dataclass

from shiplab.formats.ais import Vessel, iso_time, read_ais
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


def ais(sources: Inputs) -> tuple[list[Position], Counter[str]]:
    """The reports in order of time, and a count of what was left out, by reason."""
    log, unknown, positions = read_ais(sources), Vessel(), []
    for r in log.reports:
        ship, time = log.vessels.get(r.mmsi, unknown), None if r.time_s is None else iso_time(r.time_s)
        motion = (r.latitude_deg, r.longitude_deg, r.speed_kn, r.course_deg, r.heading_deg)
        positions.append(Position(time, r.mmsi, *motion, ship.name, ship.ship_type, ship.length_m, ship.beam_m))
    return positions, log.skipped
