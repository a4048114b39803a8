"""What `track` writes: its rows, the ship list, GeoJSON and figures."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from shiplab.formats.figures import Figure, Panel
from shiplab.formats.mot import mot_line
from shiplab.geometry.angles import wrap_180
from shiplab.geometry.camera import Calibration, Camera
from shiplab.media.files import csv_writer, text_writer, write_json
from shiplab.motion.states import COLUMNS, MEASURED, ShipState

_MOST_PLOTTED = 12
_TRAIL_STEP_S = 0.999


@dataclass(frozen=True, slots=True)
class ShipSummary:
    """One passage. `ais` is `matched`, `silent` when no AIS ship fits it, or None without a log."""

    track_id: int
    first_s: float
    last_s: float
    first_utc: str | None
    last_utc: str | None
    status: str
    speed_kn: float | None
    speed_sigma_kn: float | None
    length_m: float | None
    mmsi: int | None
    name: str | None
    ais: str | None
    ais_speed_kn: float | None
    speed_error_kn: float | None


class _Passage:
    """Running totals of one track's rows."""

    def __init__(self, first: ShipState) -> None:
        self._first = first
        self._last = first
        self._statuses: Counter[str] = Counter()
        self._identities: Counter[tuple[int, str | None]] = Counter()
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._counts: Counter[str] = Counter()

    def add(self, state: ShipState, error_kn: float | None) -> None:
        self._last = state
        self._statuses["ok" if state.status == "hidden" else state.status] += 1
        if state.mmsi:
            self._identities[state.mmsi, state.name] += 1
        values = {name: getattr(state, name) for name in ("speed_kn", "speed_sigma_kn", "length_m", "ais_speed_kn")}
        for name, value in (values | {"speed_error_kn": error_kn}).items():
            if value is not None:
                self._sums[name] += value
                self._counts[name] += 1

    def summary(self, with_ais: bool) -> ShipSummary:
        """It is never surer than its rows: it has the status of most of them, and their mean sigma."""
        statuses = self._statuses
        half = (statuses.total() - statuses["too_short"]) / 2
        if statuses["ok"] + statuses["rough"] > half:
            status = "ok" if statuses["ok"] > half else "rough"
        else:
            status = next(status for status, _ in statuses.most_common() if status not in MEASURED)
        means = {name: round(total / self._counts[name], 3) for name, total in self._sums.items()}
        speeds = means if status in MEASURED else {}
        mmsi, name = self._identities.most_common(1)[0][0] if self._identities else (None, None)
        return ShipSummary(
            self._first.track_id,
            round(self._first.time_s, 3),
            round(self._last.time_s, 3),
            self._first.time_utc,
            self._last.time_utc,
            status,
            speeds.get("speed_kn"),
            speeds.get("speed_sigma_kn"),
            speeds.get("length_m"),
            mmsi,
            name,
            ("matched" if mmsi else "silent") if with_ais else None,
            means.get("ais_speed_kn"),
            speeds.get("speed_error_kn"),
        )


class Passages:
    """Sums up a run's rows by track. `trails` holds one row a second of each."""

    def __init__(self, camera: Camera | None, start_s: float | None, with_ais: bool) -> None:
        self.trails: defaultdict[int, list[ShipState]] = defaultdict(list)
        self._passages: dict[int, _Passage] = {}
        self._calibration = (camera and camera.calibration) or Calibration()
        self._start_s = start_s or 0
        self._with_ais = with_ais

    def add(self, state: ShipState) -> None:
        """Count a row. Reports that calibrated the camera cannot score it, and give no error."""
        first_s, last_s = self._calibration.ais_span_s or (0, 0)
        calibrated = state.mmsi in self._calibration.ais_mmsi and first_s <= self._start_s + state.time_s <= last_s
        error_kn = None
        if state.speed_kn is not None and state.ais_speed_kn is not None and not calibrated:
            error_kn = abs(state.speed_kn - state.ais_speed_kn)
        if state.track_id not in self._passages:
            self._passages[state.track_id] = _Passage(state)
        self._passages[state.track_id].add(state, error_kn)
        trail = self.trails[state.track_id]
        if not trail or state.time_s - trail[-1].time_s > _TRAIL_STEP_S:
            trail.append(state)

    def summaries(self) -> list[ShipSummary]:
        """One for each track, by id."""
        return [self._passages[number].summary(self._with_ais) for number in sorted(self._passages)]


def write_rows(folder: Path, states: Iterable[ShipState], passages: Passages | None = None) -> None:
    """Write `tracks.txt` and `tracks.csv` as the states come. A killed run leaves them in `.partial` files."""
    with (
        text_writer(folder / "tracks.txt", keep=True) as boxes,
        csv_writer(folder / "tracks.csv", COLUMNS, keep=True) as write_row,
    ):
        for state in states:
            boxes.write(mot_line(state.frame, state.track_id, np.array(state.box), state.score))
            write_row(state.record())
            if passages:
                passages.add(state)


def cut_at_antimeridian(points: Sequence[tuple[float, float]]) -> list[list[tuple[float, float]]]:
    """A line of longitudes and latitudes as parts that do not cross 180 degrees, as RFC 7946 asks."""
    parts = [[points[0]]]
    for (longitude, latitude), after in itertools.pairwise(points):
        if abs(after[0] - longitude) > 180:
            edge = math.copysign(180, longitude)
            share = (edge - longitude) / (wrap_180(after[0] - longitude) or 1)
            crossing = round(latitude + share * (after[1] - latitude), 7)
            parts[-1].append((edge, crossing))
            parts.append([(-edge, crossing)])
        parts[-1].append(after)
    return parts


def write_geojson(path: Path, ships: Sequence[ShipSummary], trails: Mapping[int, list[ShipState]]) -> None:
    """One line for each ship that has positions."""
    features = []
    for ship in ships:
        rows = trails[ship.track_id]
        if line := [(row.longitude_deg or 0, row.latitude_deg) for row in rows if row.latitude_deg is not None]:
            parts = cut_at_antimeridian(line)
            kind = "Point" if len(line) == 1 else "LineString" if len(parts) == 1 else "MultiLineString"
            places = {"Point": line[0], "LineString": line, "MultiLineString": parts}[kind]
            features.append(
                {"type": "Feature", "geometry": {"type": kind, "coordinates": places}, "properties": asdict(ship)}
            )
    write_json(path, {"type": "FeatureCollection", "features": features}, indent=None)


def track_figures(ships: Sequence[ShipSummary], trails: Mapping[int, list[ShipState]]) -> list[Figure]:
    """The plan view of every ship, and speed against time for the longest passages."""
    plan: dict[str, tuple[list[float | None], list[float | None]]] = {"camera": ([0], [0])}
    panels = []
    for ship in sorted((s for s in ships if s.speed_kn is not None), key=lambda s: s.first_s - s.last_s):
        rows = trails[ship.track_id]
        label = f"{ship.track_id} {ship.name or ship.mmsi or ''}".strip()
        plan[label] = [row.east_m for row in rows], [row.north_m for row in rows]
        times = [row.time_s for row in rows]
        series = {"camera": (times, [row.speed_kn for row in rows])}
        if ship.mmsi:
            series["AIS"] = times, [row.ais_speed_kn for row in rows]
        band = [2 * (row.speed_sigma_kn or 0) for row in rows]
        panels.append(Panel(f"ship {label}", "time, s", "speed, kn", series, bands={"camera": band}))
    if not panels:
        return []
    return [Figure("plan", [Panel("", "east, m", "north, m", plan, "map")]), Figure("speed", panels[:_MOST_PLOTTED])]
