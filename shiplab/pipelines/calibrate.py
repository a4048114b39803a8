"""`shiplab calibrate`: a camera file from the horizon, known points and lengths, AIS, or any mix."""

import math
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np

from shiplab.ais.files import read_ais
from shiplab.ais.reports import AisLog
from shiplab.ais.store import AisStore
from shiplab.calibration.evidence import Evidence, Landmarks, SeenHorizon
from shiplab.calibration.horizon import find_horizon
from shiplab.calibration.marks import Clicks, read_points
from shiplab.calibration.overlay import draw_overlay
from shiplab.calibration.ships import LONGEST_OFFSET_S, ShipSolution, solve_with_ships
from shiplab.calibration.soft_horizon import rough_horizon
from shiplab.calibration.solver import Prior, Solution, solve_camera
from shiplab.errors import InputError
from shiplab.formats.classes import Classes
from shiplab.formats.mot import MotRows
from shiplab.formats.times import iso_time, parse_start
from shiplab.geometry.camera import Camera, guessed_camera
from shiplab.geometry.camera_file import camera_to_toml
from shiplab.media.executor import progress
from shiplab.media.files import Inputs, PathLike, write_text
from shiplab.media.guard import claim
from shiplab.media.images import IMAGE_SUFFIXES, as_image, write_image
from shiplab.media.video import Video, VideoFrame, is_stream
from shiplab.motion.ais_ships import check_overlap, ships_around, window_of
from shiplab.pipelines.footage import Footage
from shiplab.pipelines.inputs import load_camera
from shiplab.pipelines.monitor import Monitor
from shiplab.tracking.observations import Track, has_moved
from shiplab.vision.detections import Detector
from shiplab.vision.detector import load_detector

_LONGEST_S = 1800.0  # of video that is watched for ships
_SHORTEST_TRACK_S = 5.0
_MOVED_SHARE = 0.05
_WORST_RESIDUAL = 0.01  # of the picture's width
_USUAL_CLOCK_S = 4.0


def _is_still(source: PathLike | np.ndarray) -> bool:
    return isinstance(source, np.ndarray) or (not is_stream(source) and Path(source).suffix.lower() in IMAGE_SUFFIXES)


def _first_frame(source: PathLike | np.ndarray, fps: float | None) -> VideoFrame:
    if isinstance(source, np.ndarray) or _is_still(source):
        return VideoFrame(1, 0.0, as_image(source))
    return next(iter(Video(source, fps or (None if is_stream(source) else 1.0))))  # one frame needs no rate


def _prior(
    camera: PathLike | Camera | None, frame: VideoFrame | None, clicks: Clicks | None, has_marks: bool
) -> tuple[Prior, list[str]]:
    """The rough camera at the picture's size, and a note if that is not its own."""
    size = (frame.image.shape[1], len(frame.image)) if frame else clicks.size if clicks else None
    if camera is None:
        if size is None or not has_marks:
            raise InputError(
                "pass --camera with a rough lens and height: only --points or --labelme on a picture can find those "
                "from nothing."
            )
        return Prior.of(guessed_camera(size), is_guess=True), []
    given = frame.square_camera(load_camera(camera)) if frame else load_camera(camera)
    note = given.rescale_note(size or given.image_size)
    return Prior.of(given.for_image(size or given.image_size)), [note] if note else []


def _watched(footage: Footage, detector: Detector, camera: Camera) -> dict[int, Track]:
    monitor = Monitor(camera.exact(), detector=detector, viewpoint=False, lag_s=math.inf)
    for frame in progress(footage, "Watching ships", footage.frame_count):
        if frame.time_s > _LONGEST_S:
            break
        monitor.observe(frame.picture, frame.time_s, frame.detections)
    placed = {number: [seen for seen in track if seen.located] for number, track in monitor.tracks().items()}
    ships: dict[int, Track] = {
        n: track for n, track in placed.items() if track and track[-1].time_s - track[0].time_s >= _SHORTEST_TRACK_S
    }
    # With a rough camera, anything that stands still passes for one of a harbour's many moored ships.
    return {number: track for number, track in ships.items() if has_moved(track, _MOVED_SHARE)} or ships


def _reports(ais: Inputs | AisLog, camera: Camera, start_s: float, duration_s: float | None) -> AisStore:
    """All that could bear on the video, whatever is wrong with its clock."""
    first_s = start_s - LONGEST_OFFSET_S
    span_s = min(duration_s or _LONGEST_S, _LONGEST_S) + 2 * LONGEST_OFFSET_S
    window = window_of(camera, first_s, span_s)
    log = ais if isinstance(ais, AisLog) else read_ais(ais, window)
    store = AisStore()
    store.add_log(log)
    if not store.within(window):
        check_overlap(log, start_s, duration_s)
    return store


def _dated(found: ShipSolution, start_s: float, end_s: float) -> Solution:
    """The solution, with the reports that it used and a note on a clock that is far out."""
    solution = found.solution
    record = solution.camera.calibration
    assert record
    used = tuple(sorted({passage.ship.mmsi for passage in found.passages}))
    record = replace(record, ais_mmsi=used, ais_span_s=(start_s, start_s + end_s + 1))  # frames outlast the last look
    notes = []
    if abs(offset_s := record.clock_offset_s) > _USUAL_CLOCK_S:
        notes.append(
            f"--start seems {abs(offset_s):.0f} s {'late' if offset_s < 0 else 'early'}: by AIS the video starts at "
            f"{iso_time(round(start_s + offset_s))}. The file corrects every --start by that much. If only this one "
            "was wrong, calibrate again with the right one."
        )
        if "azimuth_deg" in solution.undetermined:
            notes.append("these ships cannot tell the clock from the azimuth. Add --points, or ships going both ways.")
    return replace(solution, camera=replace(solution.camera, calibration=record), notes=notes)


def _check_fit(solution: Solution) -> None:
    kind = max(solution.residuals_px, key=solution.residuals_px.__getitem__)
    if (worst_px := solution.residuals_px[kind]) > _WORST_RESIDUAL * solution.camera.image_size[0]:
        suspects = "--start" if kind == "ships" else "them"
        raise InputError(
            f"no camera explains the {kind}: they stay {worst_px:.0f} px off. Check {suspects}, and the rough camera."
        )


def calibrate(
    source: PathLike | np.ndarray | None,
    output: PathLike | None = None,
    *,
    camera: PathLike | Camera | None = None,
    points: PathLike | None = None,
    labelme: PathLike | None = None,
    horizon: bool = False,
    ais: Inputs | AisLog | None = None,
    start: str | datetime | None = None,
    detections: PathLike | MotRows | None = None,
    fps: float | None = None,
    detector: PathLike | Detector | None = None,
    classes: Classes = None,
    force: bool = False,
) -> Solution:
    """Improve a rough camera from an image or video, and write its file with an overlay beside it.

    Without a rough camera, `points` or `labelme` must fix the lens and height too. Without `source`, the picture is
    the Labelme file's own.
    """
    if not (points or labelme or horizon or ais is not None):
        raise InputError("nothing to calibrate from. Pass --horizon, --labelme, --points or --ais.")
    video = None if source is None or isinstance(source, np.ndarray) or _is_still(source) else source
    if ais is not None and video is None and detections is None:
        raise InputError("--ais needs a video or --detections, not a still picture.")
    if ais is not None and (start is None or camera is None):
        raise InputError("--ais needs --start, such as 2027-01-01T10:00:00Z, and --camera with its position.")
    clicks = Clicks.read(labelme) if labelme else None
    if source is None and clicks and clicks.picture.is_file():
        source = clicks.picture
    outputs = [] if output is None else [Path(output), Path(output).with_suffix(".overlay.png")]
    with claim("calibrate", outputs, inputs=(source, camera, points, labelme, detections, ais, detector), force=force):
        frame = None if source is None else _first_frame(source, fps)
        prior, notes = _prior(camera, frame, clicks, bool(points or labelme))
        evidence: list[Evidence] = clicks.evidence(prior.camera) if clicks else []
        if points:
            evidence.append(read_points(points, prior.camera))
        if horizon and frame and (seen := find_horizon(frame.image, is_expected=True)):
            evidence.append(SeenHorizon(seen, prior.camera))
        elif horizon and frame and (seen := rough_horizon(frame.image)):
            evidence.append(SeenHorizon(seen, prior.camera))
            notes.append(
                f"the horizon is not crisp, so is placed only to about {seen.sigma_px:.0f} px. Look at the overlay, "
                "and click it with --labelme to do better."
            )
        elif horizon and not evidence and ais is None:
            raise InputError(
                "no sea horizon was found; land or haze may hide it. Click the far shore with --labelme, or pass "
                "--points or --ais."
            )
        elif horizon:
            notes.append("no sea horizon was found, so it was not used.")
        turns_deg = [piece.turn_deg(prior.camera) for piece in evidence if isinstance(piece, Landmarks)]
        solution = solve_camera(prior, evidence, *turns_deg[:1]) if evidence else None
        if ais is not None:
            start_s = parse_start(start or "")
            footage = Footage(video, detections, fps)
            store = _reports(ais, prior.camera, start_s, footage.duration_s)  # a wrong log is refused before the work
            tracks = _watched(footage, load_detector(detector, classes), prior.camera)
            end_s = max((track[-1].time_s for track in tracks.values()), default=0)
            ships = ships_around(store, prior.camera, start_s, -LONGEST_OFFSET_S, end_s + LONGEST_OFFSET_S)
            best = replace(solution.camera, calibration=None) if solution else prior.camera
            found = solve_with_ships(prior, evidence, best, tracks, ships)
            solution = _dated(found, start_s, end_s)
            evidence += found.passages
        assert solution
        _check_fit(solution)
        if outputs:
            backdrop = frame.image if frame else np.full((*prior.camera.image_size[::-1], 3), 40, np.uint8)
            write_text(outputs[0], camera_to_toml(solution.camera))
            write_image(outputs[1], draw_overlay(backdrop, solution, evidence))
    return replace(solution, notes=notes + solution.notes)
