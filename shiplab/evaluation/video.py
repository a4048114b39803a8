"""`shiplab benchmark track|speed`: the speed paper's tables, from the pixels of simulated scenes or of your own."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.errors import InputError, check_predictions
from shiplab.evaluation.track_scores import load_metrics, paired_states, tracking_scores
from shiplab.formats.ais import read_ais
from shiplab.formats.figures import Figure, Panel
from shiplab.formats.mot import read_mot
from shiplab.formats.results import Results, Row, Table, column, grouped, interval
from shiplab.geometry.angles import wrap_180
from shiplab.library.library import build_library
from shiplab.media.executor import run
from shiplab.media.files import PathLike, files_in
from shiplab.media.haze import HAZE_LEVELS
from shiplab.media.video import VIDEO_SUFFIXES
from shiplab.pipelines.calibrate import calibrate
from shiplab.pipelines.inputs import load_camera
from shiplab.pipelines.observe import DETECTION_PERIOD_S, TRACKERS
from shiplab.pipelines.simulate import simulate
from shiplab.pipelines.track import track
from shiplab.renderer.scene.scenario import PAPER_SCENARIOS, SCENARIOS, builtin_scenario
from shiplab.renderer.scene.simulation import Simulation
from shiplab.vision.detections import Detections
from shiplab.vision.detector import for_video, load_detector

_FPS = 5  # the rate at which `track` detects, so more frames would only be interpolated


@dataclass(frozen=True, slots=True)
class _Clip:
    """A video or a detection file, in a folder that holds its truth."""

    scene: str
    haze: float | None
    folder: Path
    video: Path | None
    start: str | None = None

    @property
    def compares_dehazing(self) -> bool:
        """Whether it is also run without dehazing; the harder built-in scenes are not."""
        return self.video is not None and (self.haze is None or self.scene in PAPER_SCENARIOS)


class _Remembering:
    """The bundled detector, run once on each picture however many trackers ask."""

    def __init__(self) -> None:
        self._detector = for_video(load_detector(), DETECTION_PERIOD_S)
        self._seen: dict[int, Detections] = {}

    def __call__(self, image: np.ndarray, least_score: float) -> Detections:
        if (key := hash(image[::3, ::3].tobytes())) not in self._seen:
            self._seen[key] = self._detector(image, 0.15)
        return self._seen[key].select(self._seen[key].scores >= least_score)


def _simulated(name: str, levels: Sequence[float], scenes: Path, quick: bool, seed: int) -> list[_Clip]:
    """A built-in scene's clips, rendered unless an earlier benchmark left them."""
    scene = builtin_scenario(name, seed, 10 if quick else 20).model_copy(update={"fps": _FPS})
    folder = scenes / f"{name}-seed{seed}-{scene.duration_s:g}s"
    clips = [
        _Clip(
            name,
            level,
            folder,
            folder / (f"video-haze-{level:g}.mp4" if level else "video.mp4"),
            scene.start.isoformat(),
        )
        for level in levels
    ]
    if not all(clip.video and clip.video.exists() for clip in clips):
        simulate(scene, folder, haze=[level for level in levels if level])
    return clips


def _clips(output: Path, data: PathLike | None, predictions: PathLike | None, quick: bool, seed: int) -> list[_Clip]:
    check_predictions(predictions, data)
    if data is None:
        levels = {
            name: HAZE_LEVELS[1:2] if quick or name not in PAPER_SCENARIOS else HAZE_LEVELS
            for name in SCENARIOS[: 1 if quick else None]
        }
        made = run(
            lambda name: _simulated(name, levels[name], output.parent / "scenes", quick, seed),
            list(levels),
            "Simulating",
        )
        return [clip for clips in made for clip in clips]
    folder = Path(data)
    videos = files_in(folder, VIDEO_SUFFIXES) if folder.is_dir() else []
    if not (folder / "gt.txt").exists() or not (videos or (folder / "det.txt").exists()):
        raise InputError(f"{data}: must hold gt.txt, and a video or det.txt.")
    return [_Clip(video.stem, None, folder, video) for video in videos] or [_Clip(folder.name, None, folder, None)]


@contextmanager
def _tracked(clip: _Clip, fps: float | None, **options: Any) -> Iterator[Path]:
    """The folder of a run of `track`, for as long as it is needed."""
    source: dict[str, Any] = {"detections": clip.folder / "det.txt", "fps": fps} if clip.video is None else {}
    with tempfile.TemporaryDirectory() as scratch:
        yield track(clip.video, scratch, pictures=False, **source, **options).folder


def benchmark_track(
    output: PathLike = "results/track",
    *,
    quick: bool = False,
    data: PathLike | None = None,
    predictions: PathLike | None = None,
    fps: float | None = None,
    seed: int = 0,
) -> Results:
    """Every tracker, with and without dehazing. `predictions` is another tracker's MOTChallenge file for `data`."""
    folder, results = Path(output), Results("track", {"data": data, "quick": quick, "seed": seed})

    def cases_of(clip: _Clip) -> Iterator[Row]:
        truth, detector = read_mot(clip.folder / "gt.txt"), _Remembering() if clip.video else None
        about = {"scene": clip.scene, "haze": "" if clip.haze is None else f"{clip.haze:g}"}
        for dehaze in ("auto", "off")[: 1 + clip.compares_dehazing]:
            for tracker in TRACKERS:
                with _tracked(clip, fps, tracker=tracker, dehaze=dehaze, detector=detector) as written:
                    yield (
                        about
                        | {"tracker": tracker, "dehaze": dehaze}
                        | tracking_scores(truth, read_mot(written / "tracks.txt"))
                    )
        if predictions:
            yield (
                about
                | {"tracker": Path(predictions).stem, "dehaze": ""}
                | tracking_scores(truth, read_mot(predictions))
            )

    load_metrics()
    by_clip = run(lambda clip: list(cases_of(clip)), _clips(folder, data, predictions, quick, seed), "Tracking")
    results.cases = [case for cases in by_clip for case in cases]
    for case in results.cases:
        case["scenes"] = (
            "yours"
            if data
            else "low light"
            if case["scene"] == "low-light"
            else "day"
            if case["scene"] in PAPER_SCENARIOS
            else "harder"
        )
    rows = [
        {"scenes": scenes, "tracker": tracker, "dehaze": dehaze, "clips": len(group)}
        | {name: column(group, name).mean() for name in ("HOTA", "MOTA", "IDF1")}
        | {"IDF1_95ci": interval(column(group, "IDF1")), "switches": int(column(group, "switches").sum())}
        for (scenes, tracker, dehaze), group in grouped(results.cases, "scenes", "tracker", "dehaze").items()
    ]
    note = (
        "Published for Deep SORT, dehazed: MOTA 94.0-97.5 and IDF1 98.0-98.8 by day; "
        "79.3-82.1 and 88.2-92.7 in low light."
    )
    results.tables = [Table("Tracking", rows, note), Table("Tracking, clip by clip", results.cases)]
    series = grouped(rows, "tracker", "dehaze").items()
    panels = [
        Panel(
            "",
            "",
            name,
            {", dehaze ".join(key): ([r["scenes"] for r in group], [r[name] for r in group]) for key, group in series},
            "bars",
        )
        for name in ("HOTA", "MOTA", "IDF1")
    ]
    results.figures = [Figure("trackers", panels)]
    return results.save(folder)


def _speed_summary(cases: list[Row], *keys: str) -> list[Row]:
    rows = []
    for values, group in grouped(cases, *keys).items():
        errors, sigmas = (
            np.abs(column(group, "speed_kn") - column(group, "true_speed_kn")),
            column(group, "speed_sigma_kn"),
        )
        row = dict(zip(keys, values, strict=True)) | {"reported_pct": 100 * np.isfinite(errors).mean()}
        if (known := np.isfinite(errors)).any():
            by_ship = grouped(
                [c | {"error": e} for c, e in zip(group, errors, strict=True) if np.isfinite(e)], "scene", "ship"
            )
            row |= {
                "mae_kn": errors[known].mean(),
                "mae_95ci": interval([column(own, "error").mean() for own in by_ship.values()]),
                "mse": np.mean(errors[known] ** 2),
            }
            row["in_2_sigma_pct"] = (
                100 * np.mean(errors[known] <= 2 * sigmas[known]) if np.isfinite(sigmas).any() else None
            )
        rows.append(row)
    return rows


def _paired(clip: _Clip, written: Path, method: str) -> list[Row]:
    states = paired_states(
        read_mot(clip.folder / "gt.txt"),
        clip.folder / "truth.csv",
        read_mot(written / "tracks.txt"),
        written / "tracks.csv",
    )
    return [
        {"scene": clip.scene, "haze": "" if clip.haze is None else f"{clip.haze:g}", "method": method} | state
        for state in states
    ]


def _speed_cases(clip: _Clip, method: str, fps: float | None = None, **options: Any) -> list[Row]:
    with _tracked(clip, fps, **{"camera": clip.folder / "camera.toml"} | options) as written:
        return _paired(clip, written, method)


def _recalibrated_cases(clips: list[_Clip], folder: Path, quick: bool, seed: int) -> list[Row]:
    """Spoil the camera file, calibrate it on other ships' AIS, and measure these ships with no AIS at all."""
    other = _simulated("small-ships", (0,), folder.parent / "scenes", quick, seed + 1)[0]
    wrong = replace(
        load_camera(other.folder / "camera.toml").nudged(np.array([3, 0.8, 0.5, 0.15, 0.04])), calibration=None
    )
    wrong = replace(wrong, latitude_deg=(wrong.latitude_deg or 0) + 1e-4)
    camera = calibrate(other.video, camera=wrong, ais=other.folder / "ais.nmea", start=other.start).camera
    return [row for clip in clips for row in _speed_cases(clip, "hull, camera recalibrated", camera=camera)]


def _turn_table(clip: _Clip, seed: int) -> Table:
    library = build_library(Simulation(builtin_scenario("turn", seed)).voyages[0].mesh, step_deg=90)
    cases = _speed_cases(clip, "library", library=library)
    errors = np.abs(wrap_180(column(cases, "heading_deg") - column(cases, "true_heading_deg")))
    row = _speed_summary(cases, "method")[0] | {
        "heading_pct": 100 * np.isfinite(errors).mean(),
        "flips": int(np.sum(errors > 20)),
    }
    return Table(
        "Heading through a turn with 8 deg of drift",
        [row | {"heading_mean_deg": np.nanmean(errors) if np.isfinite(errors).any() else None}],
    )


def benchmark_speed(
    output: PathLike = "results/speed",
    *,
    quick: bool = False,
    data: PathLike | None = None,
    predictions: PathLike | None = None,
    fps: float | None = None,
    seed: int = 0,
) -> Results:
    """Speed against the truth, by the hull fit and by the paper's method. `predictions` is another run's folder."""
    folder, results = Path(output), Results("speed", {"data": data, "quick": quick, "seed": seed})
    clips = _clips(folder, data, predictions, quick, seed)

    def cases_of(clip: _Clip) -> list[Row]:
        detector, paper = _Remembering() if clip.video else None, {"tracker": "deepsort", "speed_method": "paper"}
        methods: dict[str, dict[str, Any]] = {
            "hull": {},
            "paper, dehazed": paper,
            "paper, hazy": paper | {"dehaze": "off"},
        }
        if clip.video and not clip.compares_dehazing:
            del methods["paper, hazy"]
        if clip.start:
            methods["hull, sizes from AIS"] = {"ais": read_ais(clip.folder / "ais.nmea"), "start": clip.start}
        theirs = _paired(clip, Path(predictions), Path(predictions).name) if predictions else []
        return [
            row
            for method, options in methods.items()
            for row in _speed_cases(clip, method, fps, detector=detector, **options)
        ] + theirs

    cases = [case for own in run(cases_of, clips, "Measuring speeds") for case in own]
    if not data:
        cases += _recalibrated_cases(
            [clip for clip in clips if clip.haze == 0.5 and clip.scene in PAPER_SCENARIOS], folder, quick, seed
        )
    main = [case for case in cases if data or case["scene"] in PAPER_SCENARIOS]
    note = "Published MAE: 0.21-0.43 kn dehazed, 0.44-1.14 kn hazy. Intervals resample ships."
    results.tables = [
        Table("Speed", _speed_summary(main, "method", "haze"), note),
        Table("Speed, scene by scene", _speed_summary(cases, "scene", "method")),
    ]
    results.tables += [_turn_table(clip, seed) for clip in clips if clip.scene == "turn" and not data]
    panels = []
    for (scene,), group in grouped([case for case in main if case["haze"] in ("", "0.5")], "scene").items():
        by_method = grouped([case for case in group if case["ship"] == group[len(group) // 2]["ship"]], "method")
        series = {
            method: (column(own, "frame").tolist(), column(own, "speed_kn").tolist())
            for (method,), own in by_method.items()
            if "AIS" not in method
        }
        panels.append(
            Panel(
                scene,
                "frame",
                "speed, kn",
                series
                | {
                    "truth": (
                        column(by_method["hull",], "frame").tolist(),
                        column(by_method["hull",], "true_speed_kn").tolist(),
                    )
                },
            )
        )
    results.figures, results.cases = [Figure("speeds", panels)], cases
    return results.save(folder)
