"""`shiplab track`: from video to tracks, speeds and headings, checked against AIS."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from shiplab.ais.files import read_ais
from shiplab.ais.reports import AisLog
from shiplab.errors import InputError
from shiplab.formats.classes import Classes
from shiplab.formats.mot import MotRows
from shiplab.formats.results import Results, Table
from shiplab.geometry.camera import Camera
from shiplab.library.library import Library
from shiplab.media.executor import progress
from shiplab.media.files import Inputs, PathLike, csv_writer
from shiplab.media.guard import claim
from shiplab.media.video import is_stream
from shiplab.motion.ais_ships import check_overlap, window_of
from shiplab.motion.states import ShipState, site_of
from shiplab.pipelines.annotated import annotate, copied
from shiplab.pipelines.footage import Footage, Frame
from shiplab.pipelines.monitor import LAG_S, Monitor
from shiplab.pipelines.stopping import Stop
from shiplab.pipelines.track_files import Passages, ShipSummary, track_figures, write_geojson, write_rows
from shiplab.tracking.outlines import Outliner, outliner_of
from shiplab.tracking.settings import TrackSettings
from shiplab.tracking.trackers import Tracker
from shiplab.vision.detections import Detector
from shiplab.vision.detector import load_detector
from shiplab.vision.segmenter import Segmenter
from shiplab.vision.viewpoint import Viewpoint

_AIS_SLACK_KN = 0.3
_ROWS = ("tracks.txt", "tracks.csv")
_REST = (
    "ships.csv",
    "tracks.geojson",
    "results.json",
    "annotated.mp4",
    "plan.png",
    "plan.pdf",
    "speed.png",
    "speed.pdf",
)


@dataclass(frozen=True, slots=True)
class Tracked:
    """A finished run. `notes` are things the user should know; `complete` is False if the video was cut short."""

    folder: Path
    ships: list[ShipSummary]
    notes: list[str]
    complete: bool


def _read_log(ais: Inputs | AisLog, start_s: float | None, camera: Camera | None, duration_s: float | None) -> AisLog:
    """The part of an AIS log that can bear on a video."""
    if start_s is None or camera is None:
        raise InputError(
            "--ais needs --start, the video's first moment such as 2027-01-01T10:00:00Z, "
            "and --camera with its position."
        )
    window = window_of(camera, start_s, duration_s)
    log = ais if isinstance(ais, AisLog) else read_ais(ais, window)
    check_overlap(log, start_s, duration_s)
    return log


def _settling(monitor: Monitor, frames: Iterable[Frame], stop: Stop) -> Iterator[list[ShipState]]:
    """The rows that settle with each frame, and then the rest."""
    for frame in stop.until(frames):
        try:
            monitor.observe(frame.picture, frame.time_s, frame.detections, frame.number)
        except KeyboardInterrupt:  # as a caller's own part may raise it
            stop.requested = True
        yield monitor.settled()
    yield monitor.finish()


def _ais_notes(ships: list[ShipSummary]) -> list[str]:
    if ships and not any(ship.mmsi for ship in ships):
        return ["no track matches an AIS ship. If they should, check --start, or run `shiplab calibrate`."]
    scored = [ship for ship in ships if ship.speed_error_kn is not None]
    wrong = sum((ship.speed_error_kn or 0) > _AIS_SLACK_KN + 3 * (ship.speed_sigma_kn or 0) for ship in scored)
    return ["most speeds disagree with AIS. Check --start, then run `shiplab calibrate`."] * (2 * wrong > len(scored))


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
    classes: Classes = None,
    segmenter: PathLike | Segmenter | None = None,
    outliner: Outliner | None = None,
    viewpoint: PathLike | Viewpoint | None = None,
    heading: bool = True,
    ignore: PathLike | np.ndarray | None = None,
    min_score: float | None = None,
    dehaze: str = "auto",
    water_level_m: float = 0.0,
    tracker: str | Tracker = "ship",
    speed_method: str = "hull",
    library: PathLike | Library | None = None,
    pictures: bool = True,
    settings: TrackSettings = TrackSettings(),
    force: bool = False,
) -> Tracked:
    """Track the ships in a video, a folder of frames, a stream or MOTChallenge detections, and write a run's files.

    `water_level_m` is how far the water stands above the level that the camera's height is measured from.
    `segmenter` is a file from `train_segmenter`, or a callable. Without `heading`, none is read from appearance.
    Without `pictures`, the annotated video and the figures are not made.
    """
    folder = Path(output)
    live = video is not None and is_stream(video)
    inputs = (video, detections, camera, ais, ignore, detector, segmenter, viewpoint, library)
    if video is None and ignore is not None and camera is None:
        raise InputError("--ignore needs the frame's size. Pass the video or --camera.")
    if video is None and library is not None:
        raise InputError("--library needs a video.")
    with claim("track", [folder / name for name in _ROWS + _REST], folder=folder, inputs=inputs, force=force) as held:
        monitor = Monitor(
            camera,
            detector=load_detector(detector, classes),
            outliner=outliner or (outliner_of(segmenter) if callable(segmenter) else segmenter),
            tracker=tracker,
            viewpoint=viewpoint if heading else False,
            library=library,
            ignore=ignore,
            dehaze=dehaze,
            speed_method=speed_method,
            water_level_m=water_level_m,
            min_score=min_score,
            start=start,
            lag_s=0 if live else LAG_S,
            settings=settings,
        )
        footage = Footage(video, detections, fps)
        if ais is not None:
            monitor.ais.add_log(_read_log(ais, monitor.start_s, monitor.camera, footage.duration_s))
            if monitor.camera and monitor.camera.azimuth_deg is None:
                raise InputError(
                    "--ais needs the camera's azimuth_deg. Add it to the camera file, or run `shiplab calibrate`."
                )
        passages = Passages(monitor.camera, monitor.start_s, with_ais=ais is not None)
        source = footage.video
        with Stop() as stop, copied(source, folder) if source and pictures and not live else nullcontext() as copy:
            frames = footage.frames(copy.frames) if copy else footage
            blocks = _settling(monitor, progress(frames, "Tracking", footage.frame_count), stop)
            first = next(blocks)  # a video that is refused at its first frame opens no file
            write_rows(folder, itertools.chain(first, itertools.chain.from_iterable(blocks)), passages)
            loss = "it was stopped" if stop.requested and not live else source.loss if source else None
            ships = passages.summaries()
            notes = [f"the video was not read to its end: {loss}."] * bool(loss)
            notes += (source.notes if source else []) + monitor.notes + (_ais_notes(ships) if ais is not None else [])
            for name in _REST:  # an earlier run's would pass for this one's
                held.remove(folder / name)
            with csv_writer(folder / "ships.csv", ShipSummary.__slots__) as write:
                for ship in ships:
                    write(asdict(ship))
            if monitor.camera and site_of(monitor.camera):
                write_geojson(folder / "tracks.geojson", ships, passages.trails)
            name = tracker if isinstance(tracker, str) else type(tracker).__name__
            chosen = {
                "video": source and source.name,
                "tracker": name,
                "speed method": speed_method,
                "dehaze": dehaze,
            }
            table = Table("Ships", [asdict(ship) for ship in ships], " ".join(notes))
            Results("track run", chosen, [table], track_figures(ships, passages.trails) * pictures).save(folder)
            if copy and not stop.requested:
                with stop.interruptible():
                    annotate(copy, folder)
    return Tracked(folder, ships, notes, not loss)
