"""What `track` writes after its rows: the ship list, GeoJSON and figures."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from shiplab.formats.ais import Vessel, iso_time
from shiplab.formats.figures import Figure, Panel
from shiplab.media.files import write_json
from shiplab.tracking.ledger import Passage, TrackRow

_MOST_PLOTTED = 12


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

    @classmethod
    def of(cls, passage: Passage, vessels: dict[int, Vessel] | None, start_s: float | None) -> "ShipSummary":
        """Summarise a passage. Its speed error is the mean absolute difference from AIS."""
        mmsi = max(passage.identities, key=passage.identities.__getitem__, default=None)
        means = [passage.mean(name) for name in ("speed", "sigma", "length", "ais speed", "error")]
        speed, sigma, length, ais_speed, error = (None if mean is None else round(mean, 3) for mean in means)
        first_utc, last_utc = (
            None if start_s is None else iso_time(start_s + t) for t in (passage.first_s, passage.last_s)
        )
        return cls(
            passage.track_id,
            round(passage.first_s, 3),
            round(passage.last_s, 3),
            first_utc,
            last_utc,
            "ok" if speed is not None else passage.statuses.most_common(1)[0][0],
            speed,
            sigma,
            length,
            mmsi,
            (vessels or {}).get(mmsi or 0, Vessel()).name,
            None if vessels is None else "matched" if mmsi else "silent",
            ais_speed,
            error,
        )


def write_geojson(path: Path, ships: Sequence[ShipSummary], trails: dict[int, list[TrackRow]]) -> None:
    """One line for each ship that has positions."""
    features = []
    for ship in ships:
        if line := [
            [row.longitude_deg, row.latitude_deg] for row in trails[ship.track_id] if row.latitude_deg is not None
        ]:
            shape = (
                {"type": "LineString", "coordinates": line}
                if len(line) > 1
                else {"type": "Point", "coordinates": line[0]}
            )
            features.append({"type": "Feature", "geometry": shape, "properties": asdict(ship)})
    write_json(path, {"type": "FeatureCollection", "features": features}, indent=None)


def track_figures(ships: Sequence[ShipSummary], trails: dict[int, list[TrackRow]]) -> list[Figure]:
    """The plan view of every ship, and speed against time for the longest passages."""
    plan: dict[str, tuple[list[float | None], list[float | None]]] = {"camera": ([0], [0])}
    panels = []
    for ship in sorted((s for s in ships if s.speed_kn is not None), key=lambda s: s.first_s - s.last_s):
        rows, label = trails[ship.track_id], f"{ship.track_id} {ship.name or ship.mmsi or ''}".strip()
        plan[label], times = ([row.east_m for row in rows], [row.north_m for row in rows]), [row.time_s for row in rows]
        series = {"camera": (times, [row.speed_kn for row in rows])} | (
            {"AIS": (times, [row.ais_speed_kn for row in rows])} if ship.mmsi else {}
        )
        panels.append(
            Panel(
                f"ship {label}",
                "time, s",
                "speed, kn",
                series,
                bands={"camera": [2 * (row.speed_sigma_kn or 0) for row in rows]},
            )
        )
    return (
        [Figure("plan", [Panel("", "east, m", "north, m", plan, "map")]), Figure("speed", panels[:_MOST_PLOTTED])]
        if panels
        else []
    )
