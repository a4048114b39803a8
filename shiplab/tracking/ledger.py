"""Turning samples into rows, a block of time at once, so that memory does not grow with the video.

A row settles when `lag_s` of later video has been seen. Ships forget their past within a minute, so that is as
good as smoothing over the whole track.
"""

import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from shiplab.formats.ais import Vessel, iso_time
from shiplab.geometry.angles import wrap_180
from shiplab.geometry.boxes import areas
from shiplab.geometry.camera import Camera
from shiplab.geometry.site import to_geographic
from shiplab.media.executor import run
from shiplab.tracking.ais_match import AisShip, Comparison, Tolerance, match_ships
from shiplab.tracking.pieces import join_pieces
from shiplab.tracking.samples import Sample, interpolated
from shiplab.tracking.shake import inverse, moved
from shiplab.tracking.speed import Estimate, hull_speed, paper_speed
from shiplab.tracking.spurious import is_spurious

_HISTORY_S = 60.0
_LEAST_IN_FRAME = 0.25


@dataclass(frozen=True, slots=True)
class TrackRow:
    """One ship in one frame. Unless `status` is `ok` or `hidden`, it names why there is no speed."""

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


@dataclass(slots=True)
class Passage:
    """Running totals for one track."""

    track_id: int
    first_s: float
    last_s: float = 0.0
    totals: Counter[str] = field(default_factory=Counter)
    statuses: Counter[str] = field(default_factory=Counter)
    identities: Counter[int] = field(default_factory=Counter)
    comparison: Comparison | None = None

    def add(self, name: str, values: np.ndarray) -> None:
        """Add to a mean, leaving out NaN."""
        self.totals.update({name: float(np.nansum(values)), f"{name} count": int(np.isfinite(values).sum())})

    def mean(self, name: str) -> float | None:
        """The mean of what was added, if anything was."""
        return self.totals[name] / self.totals[f"{name} count"] if self.totals[f"{name} count"] else None


def _thinned(samples: Sequence[Sample]) -> list[Sample]:
    """At most five plain boxes a second, and every closer look."""
    slots = np.floor(np.array([s.time_s for s in samples]) * 5 + 1e-6)
    new = np.diff(slots, prepend=-np.inf, append=np.inf) > 0
    return [s for k, s in enumerate(samples) if new[k] or k == len(samples) - 1 or s.outline or s.flow or s.fixes]


@dataclass(slots=True)
class Ledger:
    """Add frames and samples in order of time, and take settled rows with their boxes and scores."""

    step_s: float
    fills_gaps: bool
    patience_s: float
    frame_size: tuple[int, int] | None = None
    camera: Camera | None = None
    method: str = "hull"
    ais: Sequence[AisShip] = ()
    hull: Vessel | None = None  # the library's, for tracks that fit it
    start_s: float | None = None
    passages: dict[int, Passage] = field(default_factory=dict)
    _tracks: dict[int, list[Sample]] = field(default_factory=dict)
    _frames: deque[tuple[int, float, np.ndarray]] = field(default_factory=deque)

    def add(self, number: int, time_s: float, to_steady: np.ndarray, samples: dict[int, Sample]) -> None:
        """Record one frame."""
        self._frames.append((number, time_s, to_steady))
        for track, sample in samples.items():
            if self.fills_gaps or sample.confirmed:
                self._tracks.setdefault(track, []).append(sample)

    def settle(self, until_s: float = math.inf) -> list[tuple[TrackRow, np.ndarray, float]]:
        """The rows of every frame up to a time that has not been settled yet, by frame and track."""
        frames = []
        while self._frames and self._frames[0][1] <= until_s:
            frames.append(self._frames.popleft())
        if not frames:
            return []
        tracks = join_pieces(self._tracks, self.passages) if self.fills_gaps else self._tracks
        live = {
            n: s
            for n, s in tracks.items()
            if s[-1].confirmed
            and s[0].time_s <= frames[-1][1]
            and s[-1].time_s + self.step_s > frames[0][1]
            and not (self.fills_gaps and n not in self.passages and is_spurious(n, tracks, self.step_s))
        }
        matches = (
            match_ships(live, self.ais, self.camera, Tolerance.of(self.camera))[0] if self.camera and self.ais else {}
        )
        for number in (n for n in live if n not in self.passages):
            self.passages[number] = Passage(len(self.passages) + 1, live[number][0].time_s)
        rows = run(
            lambda number: list(self._rows(self.passages[number], live[number], frames, matches.get(number))),
            list(live),
        )
        oldest_s = frames[-1][1] - _HISTORY_S
        self._tracks = {
            n: [s for s in samples[:-1] if s.time_s > oldest_s] + samples[-1:]
            for n, samples in self._tracks.items()
            if frames[-1][1] - samples[-1].time_s <= (self.patience_s if samples[-1].confirmed else 5)
        }
        return sorted(
            (entry for track in rows for entry in track), key=lambda entry: (entry[0].frame, entry[0].track_id)
        )

    def _estimate(self, samples: list[Sample], times_s: np.ndarray, ship: AisShip | None) -> Estimate | str:
        if self.camera is None:
            return "no_camera"
        if self.method == "paper":
            found = paper_speed(samples, self.camera, times_s)
        else:
            fitted, vessel = sum(bool(s.fixes) for s in samples), ship.vessel if ship else None
            if fitted > 0.3 * sum(bool(s.fixes or s.outline) for s in samples):
                vessel = self.hull
            elif fitted:  # another ship, which now and then passed for the library's
                samples = [replace(s, fixes=()) for s in samples]
            found = hull_speed(_thinned(samples), self.camera, times_s, vessel)
        return found if isinstance(found, str) or found.range_sigma < 0.4 else "uncertain"

    def _rows(
        self,
        passage: Passage,
        samples: list[Sample],
        frames: list[tuple[int, float, np.ndarray]],
        match: tuple[AisShip, Comparison] | None,
    ) -> Iterator[tuple[TrackRow, np.ndarray, float]]:
        known, times = np.array([s.time_s for s in samples]), np.array([time_s for _, time_s, _ in frames])
        last = np.searchsorted(known, times + 1e-9) - 1
        seen = (last >= 0) & (times - known[last] < self.step_s - 1e-6)
        between = (last >= 0) & (times < known[-1])
        seen |= between & (np.diff(known, append=np.inf)[last] < 1.5 * self.step_s)
        boxes = interpolated(times, known, np.array([s.box for s in samples]))
        boxes = np.array([moved(box, inverse(t)) for box, (_, _, t) in zip(boxes, frames, strict=True)])
        inside = np.clip(boxes, -0.5, np.tile(self.frame_size or (np.inf, np.inf), 2) - 0.5)
        shown = np.flatnonzero((seen | (between & self.fills_gaps)) & (areas(inside) > _LEAST_IN_FRAME * areas(boxes)))
        if not len(shown):
            return
        times, ship = times[shown], match[0] if match else None
        found, columns = self._estimate(samples, times, ship), {}
        statuses = np.where(seen[shown], "ok", "hidden").astype(object)
        if isinstance(found, str):
            statuses[:] = found
        else:
            columns, sure = (
                self._columns(found),
                (found.sigma_kn < np.maximum(2.0, 0.5 * found.speed_kn)) | (self.method == "paper"),
            )
            statuses[~sure] = "uncertain"
            for name in ("speed_kn", "speed_sigma_kn", "course_deg", "drift_deg"):
                columns[name] = np.where(sure, columns.get(name, np.nan), np.nan)
            passage.add("speed", columns["speed_kn"])
            passage.add("sigma", found.mean_sigma_kn + 0 * columns["speed_kn"])
            passage.add("length", np.full(len(times), found.length_m or np.nan))
        if match and ship:
            columns["ais_speed_kn"], passage.comparison = ship.speed_kn(times), match[1]
            passage.identities[ship.mmsi] += len(times)
            passage.add("ais speed", columns["ais_speed_kn"])
            passage.add(
                "error",
                np.where(
                    self._calibrated_on(ship, times),
                    np.nan,
                    np.abs(columns.get("speed_kn", np.nan) - columns["ais_speed_kn"]),
                ),
            )
        passage.last_s = float(times[-1])
        passage.statuses.update(statuses.tolist())
        reference = "north" if self.camera and self.camera.azimuth_deg is not None else "camera"
        cells = {name: np.round(values, 7 if "tude" in name else 3).tolist() for name, values in columns.items()}
        for k, index in enumerate(shown.tolist()):
            number, time_s, _ = frames[index]
            utc = None if self.start_s is None else iso_time(self.start_s + time_s)
            values = {name: column[k] for name, column in cells.items() if not math.isnan(column[k])}
            row = TrackRow(
                number,
                round(time_s, 6),
                utc,
                passage.track_id,
                statuses[k],
                reference,
                mmsi=ship.mmsi if ship else None,
                **values,
            )
            yield row, inside[index], float(samples[last[index]].score)

    def _calibrated_on(self, ship: AisShip, times_s: np.ndarray) -> np.ndarray:
        """Where this ship's reports helped to calibrate the camera, and so cannot score it."""
        record = self.camera.calibration if self.camera else None
        if not record or ship.mmsi not in record.ais_mmsi or len(record.ais_span_s) != 2 or self.start_s is None:
            return np.zeros(len(times_s), bool)
        return (self.start_s + times_s >= record.ais_span_s[0]) & (self.start_s + times_s <= record.ais_span_s[1])

    def _columns(self, found: Estimate) -> dict[str, np.ndarray]:
        camera, (east, north) = self.camera, found.place_m.T
        columns = {
            "east_m": east,
            "north_m": north,
            "speed_kn": found.speed_kn,
            "speed_sigma_kn": found.sigma_kn,
            "course_deg": found.course_deg,
        }
        if (
            camera
            and camera.latitude_deg is not None
            and camera.longitude_deg is not None
            and camera.azimuth_deg is not None
        ):
            columns["latitude_deg"], columns["longitude_deg"] = to_geographic(
                (camera.latitude_deg, camera.longitude_deg), found.place_m
            ).T
        if found.heading_deg is not None and found.heading_sigma_deg is not None and found.turn_deg_per_min is not None:
            columns |= {
                "heading_deg": found.heading_deg,
                "heading_sigma_deg": found.heading_sigma_deg,
                "turn_deg_per_min": found.turn_deg_per_min,
            }
            columns["drift_deg"] = wrap_180(found.heading_deg - found.course_deg)
        return columns
