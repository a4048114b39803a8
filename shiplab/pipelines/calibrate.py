"""`shiplab calibrate`: a camera file from the horizon, known points, AIS, or any mix."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np

from shiplab.calibration.horizon import find_horizon
from shiplab.calibration.solver import ROUGH_SIGMAS, Landmarks, Solution, solve_camera
from shiplab.errors import InputError
from shiplab.formats.ais import AisLog, parse_start
from shiplab.formats.mot import MotRows
from shiplab.formats.tables import read_table, required_number
from shiplab.geometry.camera import Camera, guessed_camera
from shiplab.geometry.camera_file import camera_to_toml
from shiplab.geometry.sea import CURVATURE_PER_M, sea_to_pixels
from shiplab.geometry.site import to_local
from shiplab.media.executor import progress
from shiplab.media.files import Inputs, PathLike, protect_inputs, write_text
from shiplab.media.images import IMAGE_SUFFIXES, as_image, draw_label, write_image
from shiplab.media.video import Video
from shiplab.motion import hull
from shiplab.motion.ais_match import Tolerance, match_ships
from shiplab.motion.ais_ships import AisShip
from shiplab.pipelines.footage import Footage
from shiplab.pipelines.inputs import load_camera
from shiplab.pipelines.monitor import Monitor
from shiplab.pipelines.track import load_ais
from shiplab.tracking.observations import Observation, Track, has_moved
from shiplab.vision.detections import Detector

_COLUMNS = {
    "x_px": ("x", "u", "u_px", "column", "pixel_x"),
    "y_px": ("y", "v", "v_px", "row", "pixel_y"),
    "latitude_deg": ("lat", "latitude"),
    "longitude_deg": ("lon", "lng", "longitude"),
    "east_m": ("east",),
    "north_m": ("north",),
    "height_m": ("height", "up_m", "elevation_m"),
}
_LONGEST_S = 1800.0  # of video that is watched for ships
_MEASURED, _PREDICTED = (40, 230, 90), (255, 70, 60)


def _read_points(path: PathLike, camera: Camera) -> Landmarks:
    """The points, as east and north of the rough camera."""
    rows = list(read_table(path, _COLUMNS, ("x_px", "y_px")))
    keys = next(
        (
            keys
            for keys in (("latitude_deg", "longitude_deg"), ("east_m", "north_m"))
            if rows and set(keys) <= set(rows[0][1])
        ),
        None,
    )
    if keys is None:
        raise InputError(
            f"{path}: needs rows of x_px, y_px, and either latitude_deg, longitude_deg or east_m, north_m."
        )
    table = np.array([[required_number(path, line, row, key) for key in ("x_px", "y_px", *keys)] for line, row in rows])
    heights = [required_number(path, line, row, "height_m") if row.get("height_m") else 0.0 for line, row in rows]
    bad = np.any((table[:, :2] < -1) | (table[:, :2] > camera.image_size), axis=1) | (keys[0] != "east_m") & np.any(
        np.abs(table[:, 2:]) > (90, 180), axis=1
    )
    if bad.any():
        raise InputError(
            f"{path}: line {rows[bad.argmax()][0]} is outside the "
            f"{camera.image_size[0]}x{camera.image_size[1]} picture or off the globe."
        )
    if keys[0] == "east_m":
        return Landmarks(table[:, :2], np.column_stack([table[:, 2:], heights]))
    if camera.latitude_deg is None or camera.longitude_deg is None:
        raise InputError(
            f"{path}: gives latitudes, so --camera needs a rough latitude_deg and longitude_deg, "
            "to within a few hundred metres."
        )
    return Landmarks(
        table[:, :2], np.column_stack([to_local((camera.latitude_deg, camera.longitude_deg), table[:, 2:]), heights])
    )


def _tracks(
    video: PathLike | None,
    detections: PathLike | MotRows | None,
    fps: float | None,
    detector: PathLike | Detector | None,
    camera: Camera,
) -> dict[int, Track]:
    footage = Footage(video, detections, fps)
    monitor = Monitor(camera.exact(), detector=detector, viewpoint=False, lag_s=math.inf)
    for frame in progress(footage, "Watching ships", footage.frame_count):
        if frame.time_s > _LONGEST_S:
            break
        monitor.observe(frame.picture, frame.time_s, frame.detections)
    ships = {
        track: samples for track, samples in monitor.tracks().items() if samples[-1].time_s - samples[0].time_s >= 5
    }
    # With a rough camera, anything that stands still passes for one of a harbour's many moored ships.
    return {track: samples for track, samples in ships.items() if has_moved(samples, 0.05)} or ships


def _overlay(
    image: np.ndarray,
    solution: Solution,
    horizon: np.ndarray | None,
    marks: Landmarks | None,
    passages: Sequence[tuple[Sequence[Observation], AisShip]],
) -> np.ndarray:
    """What was measured in green, and where the solved camera puts it in red."""
    camera, picture = solution.camera, image.copy()
    around = np.radians((camera.azimuth_deg or 0) + np.linspace(-0.52, 0.52, 60) * camera.hfov_deg)
    edge = sea_to_pixels(camera, hull.axes(around)[0] * math.sqrt(2 * camera.height_m / CURVATURE_PER_M))
    lines, dots = [edge], [np.zeros((0, 2)) if horizon is None else horizon]
    if marks:
        dots.append(marks.pixels)
        for point in sea_to_pixels(camera, marks.places_m[:, :2] - solution.shift_m, marks.places_m[:, 2]).clip(
            -1e4, 1e5
        ):
            cv2.drawMarker(picture, np.rint(point).astype(int).tolist(), _PREDICTED, cv2.MARKER_CROSS, 16, 1)
    for samples, ship in passages:
        times = np.array([sample.time_s for sample in samples]) + (
            camera.calibration.clock_offset_s if camera.calibration else 0
        )
        dots.append(hull.feet(np.array([sample.box for sample in samples[:: len(samples) // 25 + 1]])))
        lines.append(sea_to_pixels(camera, ship.centre_m(times) - solution.shift_m))
        draw_label(picture, str(ship.mmsi), dots[-1][0, 0], dots[-1][0, 1] + 28, _MEASURED)
    cv2.polylines(
        picture, [np.rint(line.clip(-1e4, 1e5)).astype(np.int32) for line in lines], False, _PREDICTED, 1, cv2.LINE_AA
    )
    for point in np.rint(np.concatenate(dots)).astype(int).tolist():
        cv2.circle(picture, point, 3, _MEASURED, 1, cv2.LINE_AA)
    return picture


def _first_picture(
    source: PathLike | np.ndarray | None, fps: float | None
) -> tuple[np.ndarray | None, PathLike | None]:
    """A picture to look at, and the source again if it is a video."""
    if source is None or isinstance(source, np.ndarray) or Path(source).suffix.lower() in IMAGE_SUFFIXES:
        return None if source is None else as_image(source), None
    return next(iter(Video(source, fps))).image, source


def calibrate(
    source: PathLike | np.ndarray | None,
    output: PathLike | None = None,
    *,
    camera: PathLike | Camera | None = None,
    points: PathLike | None = None,
    horizon: bool = False,
    ais: Inputs | AisLog | None = None,
    start: str | datetime | None = None,
    detections: PathLike | MotRows | None = None,
    fps: float | None = None,
    detector: PathLike | Detector | None = None,
) -> Solution:
    """Improve a rough camera from an image or video, and write its file with an overlay beside it.

    Without a rough camera, `points` given as east and north of it must fix the lens and height too.
    """
    if not (points or horizon or ais is not None):
        raise InputError("nothing to calibrate from. Pass --horizon, --points or --ais.")
    overlay = None if output is None else Path(output).with_suffix(".overlay.png")
    protect_inputs(
        [output, overlay] if output and overlay else [],
        [p for p in (source, camera, points, detections) if isinstance(p, str | Path)],
    )
    (image, video), sigmas = _first_picture(source, fps), ROUGH_SIGMAS.copy()
    if camera is None and (points is None or image is None):
        raise InputError(
            "pass --camera with a rough lens and height: only --points on a picture can find those from nothing."
        )
    if camera is None and image is not None:
        rough, sigmas[3:5] = guessed_camera((image.shape[1], len(image))), 1.2
    else:
        rough = load_camera(camera or "")
        rough = rough if image is None else rough.for_image((image.shape[1], len(image)))
    rough, turn_deg = replace(rough, calibration=None), 0.0
    sigmas[:3] = np.where(
        [angle is None for angle in (rough.azimuth_deg, rough.pitch_deg, rough.roll_deg)], (180, 20, 3), sigmas[:3]
    )
    if rough.latitude_deg is None:
        sigmas[5:7] = 0.01  # the camera is the origin by definition
    seen_horizon = find_horizon(image) if horizon and image is not None else None
    line = seen_horizon.pixels if seen_horizon else None
    if horizon and line is None and not (points or ais is not None):
        raise InputError("no sea horizon was found; land or haze may hide it. Pass --points or --ais instead.")
    marks = _read_points(points, rough) if points else None
    if marks:
        seen = rough.rays(marks.pixels)
        turn_deg = math.degrees(
            np.angle(np.sum((marks.places_m[:, 1] + 1j * marks.places_m[:, 0]) / (seen[:, 1] + 1j * seen[:, 0])))
        )
    solution, passages = (
        solve_camera(rough, sigmas, line, marks, [], turn_deg) if marks or line is not None else None,
        [],
    )
    if ais is not None:
        if video is None and detections is None:
            raise InputError("--ais needs a video or --detections, not a still picture.")
        log = load_ais(ais, start, rough, None)[0]  # a wrong log is refused before the video is watched
        tracks = _tracks(video, detections, fps, detector, rough)
        end_s = max((samples[-1].time_s for samples in tracks.values()), default=0)
        ships, best = (
            load_ais(log, start, rough, end_s)[1],
            replace(solution.camera, calibration=None) if solution else rough,
        )
        turns = [0.0] if marks else np.arange(-3 * sigmas[0], 3 * sigmas[0], 0.5).clip(-180, 180).tolist()
        matches, turn = match_ships(tracks, ships, best, Tolerance(0.6, 3.0, 50.0, 0.15), list(dict.fromkeys(turns)))
        if not matches:
            raise InputError(
                f"none of {len(tracks)} tracks matches one of {len(ships)} AIS ships. "
                "Check --start and the camera's position."
            )
        passages = [(tracks[track], ship) for track, (ship, _) in matches.items()]
        solution = solve_camera(rough, sigmas, line, marks, passages, turn_deg - turn)
        span = (parse_start(start or ""), parse_start(start or "") + end_s + 1)  # frames go on after the last look
        assert solution.camera.calibration
        solution = replace(
            solution, camera=replace(solution.camera, calibration=replace(solution.camera.calibration, ais_span_s=span))
        )
    assert solution
    if (worst := max(solution.residuals_px.values())) > 0.01 * rough.image_size[0]:
        kind = max(solution.residuals_px, key=solution.residuals_px.__getitem__)
        raise InputError(
            f"no camera explains the {kind}: they stay {worst:.0f} px off. Check them, and the rough camera."
        )
    if output and overlay:
        write_text(output, camera_to_toml(solution.camera))
        backdrop = np.full((*rough.image_size[::-1], 3), 40, np.uint8) if image is None else image
        write_image(overlay, _overlay(backdrop, solution, line, marks, passages))
    return solution
