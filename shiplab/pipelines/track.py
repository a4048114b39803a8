"""`shiplab track`: from video to tracks, speeds and headings, checked against AIS."""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from shiplab.errors import InputError, check_choice, check_range
from shiplab.formats.ais import AisLog, Vessel, parse_start, read_ais
from shiplab.formats.mot import MotRows, mot_line, read_mot
from shiplab.formats.results import Results, Table
from shiplab.geometry.camera import Camera
from shiplab.library.library import Library
from shiplab.library.store import as_library
from shiplab.media.executor import progress
from shiplab.media.files import Inputs, PathLike, csv_writer, protect_inputs, text_writer
from shiplab.media.video import Video, is_stream
from shiplab.pipelines.annotated import annotate, copied
from shiplab.pipelines.inputs import load_camera, load_ignored
from shiplab.pipelines.observe import TRACKERS, Observer
from shiplab.pipelines.track_files import ShipSummary, track_figures, write_geojson
from shiplab.tracking.ais_match import AisShip, ships_near
from shiplab.tracking.ledger import Ledger, TrackRow
from shiplab.tracking.speed import METHODS
from shiplab.vision.detections import Detector
from shiplab.vision.detector import load_detector

MAX_FRAMES = 100_000_000
_FILE_BLOCK_S, _FILE_LAG_S, _STREAM_BLOCK_S = 30.0, 45.0, 1.0
_OUTPUTS = (
    "tracks.txt",
    "tracks.csv",
    "ships.csv",
    "tracks.geojson",
    "annotated.mp4",
    "plan.png",
    "plan.pdf",
    "speed.png",
    "speed.pdf",
    "results.json",
)


@dataclass(frozen=True, slots=True)
class Tracked:
    """A finished run. `notes` are things the user should know; `complete` is False if the video was cut short."""

    folder: Path
    ships: list[ShipSummary]
    notes: list[str]
    complete: bool


def make_observer(
    video: PathLike | None,
    detections: PathLike | MotRows | None,
    fps: float | None,
    detector: PathLike | Detector | None,
    camera: Camera | None,
    ignore: PathLike | np.ndarray | None = None,
) -> tuple[Observer, float | None]:
    """An observer of a video, of detections, or of both, and their duration where it is known."""
    check_range("--fps", fps, 0, 1000, above=True)
    if video is None and (detections is None or fps is None):
        raise InputError("pass a video, or --detections with --fps.")
    if video is None and ignore is not None and camera is None:
        raise InputError("--ignore needs the frame's size. Pass the video or --camera.")
    rows = detections if detections is None or isinstance(detections, MotRows) else read_mot(detections)
    if rows and rows.frames[-1] - rows.frames[0] > MAX_FRAMES:
        raise InputError(
            f"--detections spans over the limit of {MAX_FRAMES:,} frames. Its first column must count frames."
        )
    footage = None if video is None else Video(video, fps)
    rate = footage.fps if footage else fps or 1
    frames = footage.frame_count if footage else rows.frames[-1] if rows else None
    observer = Observer(
        footage,
        rows,
        rate,
        load_detector(detector) if rows is None else None,
        camera=camera,
        ignored=load_ignored(ignore),
    )
    return observer, frames and frames / rate


def load_ais(
    ais: Inputs | AisLog, start: str | datetime | None, camera: Camera | None, duration_s: float | None
) -> tuple[AisLog, list[AisShip]]:
    """An AIS log and its ships in the camera's frame."""
    if start is None or camera is None:
        raise InputError(
            "--ais needs --start, the video's first moment such as 2027-01-01T10:00:00Z, "
            "and --camera with its position."
        )
    start_s, log = parse_start(start), ais if isinstance(ais, AisLog) else read_ais(ais)
    return log, ships_near(log, camera, start_s, duration_s)


def _follow(
    observer: Observer, ledger_for: Callable[[], Ledger], folder: Path, live: bool
) -> tuple[Ledger, dict[int, list[TrackRow]], bool]:
    """Write rows as they settle. Returns the ledger, one row a second for each track, and whether it was stopped."""
    ledger, trails, settled_s, stopped = None, defaultdict(list), -math.inf, False  # type: ignore[var-annotated]
    block_s, lag_s = (_STREAM_BLOCK_S, 0.0) if live else (_FILE_BLOCK_S, _FILE_LAG_S)
    with (
        text_writer(folder / "tracks.txt", keep=True) as boxes,
        csv_writer(folder / "tracks.csv", TrackRow.__slots__, keep=True) as write,
    ):

        def flush(book: Ledger, until_s: float) -> None:
            for row, box, score in book.settle(until_s):
                boxes.write(mot_line(row.frame, row.track_id, box, score))
                write({name: getattr(row, name) for name in row.__slots__})
                if not trails[row.track_id] or row.time_s - trails[row.track_id][-1].time_s > 0.999:
                    trails[row.track_id].append(row)

        try:
            for tick in progress(observer, "Tracking", observer.video.frame_count if observer.video else None):
                if ledger is None:
                    ledger, settled_s = ledger_for(), tick.time_s
                ledger.add(tick.number, tick.time_s, tick.to_steady, tick.samples)
                if tick.time_s - lag_s >= settled_s + block_s:
                    flush(ledger, settled_s := tick.time_s - lag_s)
        except KeyboardInterrupt:
            stopped = True
        flush(ledger := ledger or ledger_for(), math.inf)
    return ledger, trails, stopped


def _camera_notes(observer: Observer, ledger: Ledger, ships: list[ShipSummary], with_ais: bool) -> list[str]:
    camera, notes = observer.camera, []
    if camera is None:
        return ["there are no speeds without --camera."]
    if (moved_deg := math.degrees(observer.moved_px / camera.matrix[0, 0])) > 0.4:
        notes.append(
            f"the camera moved by {moved_deg:.1f} deg during the video. That was allowed for, but calibrate it again."
        )
    if compared := [passage.comparison for passage in ledger.passages.values() if passage.comparison]:
        bearing, dip = np.median([(c.bearing_deg, c.dip_deg) for c in compared], axis=0)
        errors = [
            (s.speed_error_kn, s.speed_sigma_kn)
            for s in ships
            if s.speed_error_kn is not None and s.speed_sigma_kn is not None
        ]
        if (
            abs(bearing) > 1 + 2 / len(compared)
            or abs(dip) > 0.2
            or sum(e > 0.3 + 3 * sigma for e, sigma in errors) > len(errors) / 2
        ):
            notes.append(
                f"the camera disagrees with AIS, by {bearing:+.2f} deg in azimuth and {dip:+.2f} deg in "
                "pitch. Run `shiplab calibrate`."
            )
    elif with_ais and ships:
        notes.append("no track matches an AIS ship. If they should, check --start, or run `shiplab calibrate`.")
    return notes


def _sum_up(
    observer: Observer,
    ledger: Ledger,
    trails: dict[int, list[TrackRow]],
    log: AisLog | None,
    folder: Path,
    stopped: bool,
    pictures: bool,
) -> Tracked:
    """Write the files that describe the whole run."""
    if (folder / "results.json").exists():  # an earlier run's would pass for this one's
        for name in _OUTPUTS[2:]:
            (folder / name).unlink(missing_ok=True)
    ships = [
        ShipSummary.of(passage, log.vessels if log else None, ledger.start_s)
        for passage in ledger.passages.values()
        if passage.statuses
    ]
    with csv_writer(folder / "ships.csv", ShipSummary.__slots__) as write:
        for ship in ships:
            write(asdict(ship))
    if (lens := observer.camera) and None not in (lens.latitude_deg, lens.longitude_deg, lens.azimuth_deg):
        write_geojson(folder / "tracks.geojson", ships, trails)
    loss = "it was stopped" if stopped else observer.video.loss if observer.video else None
    notes = [f"the video was not read to its end: {loss}."] * bool(loss)
    notes += _camera_notes(observer, ledger, ships, log is not None)
    notes += [f"haze was measured, and {observer.dehazed_s:.0f} s of video was dehazed."] * bool(observer.dehazed_s)
    settings = {
        "video": observer.video and observer.video.name,
        "tracker": observer.tracker_name,
        "speed method": ledger.method,
        "dehaze": observer.dehaze,
    }
    Results(
        "track run",
        settings,
        [Table("Ships", [asdict(ship) for ship in ships], " ".join(notes))],
        track_figures(ships, trails) * pictures,
    ).save(folder)
    return Tracked(folder, ships, notes, not loss)


def track(
    video: PathLike | None = None,
    output: PathLike = "run",
    *,
    detections: PathLike | MotRows | None = None,
    fps: float | None = None,
    camera: PathLike | Camera | None = None,
    ais: Inputs | AisLog | None = None,
    start: str | datetime | None = None,
    detector: PathLike | Detector | None = None,
    segmenter: PathLike | None = None,
    ignore: PathLike | np.ndarray | None = None,
    dehaze: str = "auto",
    water_level_m: float = 0.0,
    tracker: str = "ship",
    speed_method: str = "hull",
    library: PathLike | Library | None = None,
    pictures: bool = True,
) -> Tracked:
    """Track the ships in a video, a folder of frames, a stream or MOTChallenge detections, and write a run's files.

    `water_level_m` is how far the water stands above the level that the camera's height is measured from.
    `segmenter` is a file from `train_segmenter`. Without `pictures`, the annotated video and the figures are not made.
    """
    check_choice("--tracker", tracker, TRACKERS)
    check_choice("--speed-method", speed_method, METHODS)
    check_choice("--dehaze", dehaze, ("auto", "on", "off"))
    folder, lens, start_s = (
        Path(output),
        None if camera is None else load_camera(camera),
        None if start is None else parse_start(start),
    )
    if lens and water_level_m:
        check_range("the camera's height less --water-level", lens.height_m - water_level_m, 0, above=True)
        lens = replace(lens, height_m=lens.height_m - water_level_m)
    given = [
        path
        for path in (video, detections, camera, ignore, *(ais if isinstance(ais, list) else [ais]))
        if isinstance(path, str | Path)
    ]
    protect_inputs([folder / name for name in _OUTPUTS], given)
    observer, duration_s = make_observer(video, detections, fps, detector, lens, ignore)
    observer = replace(observer, tracker_name=tracker, dehaze=dehaze, study=speed_method == "hull", segmenter=segmenter)
    hull = None
    if library is not None:
        observer.library = as_library(library)
        mesh = observer.library.require_mesh("heading in video")
        if lens is None or video is None or speed_method != "hull" or not mesh.is_certain("length"):
            raise InputError(
                "--library needs a video, --camera, the hull speed method, and a library rendered with --length."
            )
        hull = Vessel(length_m=mesh.length_m, beam_m=mesh.beam_m)
    log, nearby = (None, []) if ais is None else load_ais(ais, start, lens, duration_s)
    if log and lens and lens.azimuth_deg is None:
        raise InputError("--ais needs the camera's azimuth_deg. Add it to the camera file, or run `shiplab calibrate`.")

    def ledger_for() -> Ledger:
        fills_gaps, patience_s = (
            (observer.tracker.fills_gaps, observer.tracker.patience_s) if observer.tracker else (True, 0)
        )
        return Ledger(
            observer.step_s,
            fills_gaps,
            patience_s,
            observer.frame_size,
            observer.camera,
            speed_method,
            nearby,
            hull,
            start_s,
        )

    live = video is not None and is_stream(video)
    with copied(observer.video, folder) if observer.video and pictures and not live else nullcontext() as frames:
        observer.frames = frames
        ledger, trails, stopped = _follow(observer, ledger_for, folder, live)
        run = _sum_up(observer, ledger, trails, log, folder, stopped and not live, pictures)
        if frames and observer.frame_size and not stopped:
            annotate(folder, observer.frame_size[0])
    return run
