"""`shiplab benchmark speed`: the speed paper's speed tables, with its method at its best."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.ais.files import read_ais
from shiplab.errors import InputError
from shiplab.evaluation.clips import FPS, USUAL_HAZE, Clip, find_clips, simulated_clips
from shiplab.evaluation.origin import origin_of
from shiplab.evaluation.passes import Method, as_track_runs, one_pass
from shiplab.evaluation.speed_scores import advantage, heading_summary, speed_summary
from shiplab.evaluation.speed_sweep import SHIP, TRUE_BOXES, Choice, Speeds, best_of, mean_error_kn, sweep
from shiplab.evaluation.track_scores import Answers, partners
from shiplab.formats.figures import Figure, Panel
from shiplab.formats.results import Results, Row, Table, column, grouped
from shiplab.geometry.camera import Camera
from shiplab.library.library import build_library
from shiplab.media.executor import run
from shiplab.media.files import PathLike
from shiplab.pipelines.calibrate import calibrate
from shiplab.pipelines.inputs import load_camera
from shiplab.pipelines.monitor import Monitor
from shiplab.renderer.scene.scenario import PAPER_SCENARIOS, PAPER_SPEED_KN, builtin_scenario
from shiplab.renderer.scene.simulation import Simulation

_WARM_UP_S = 20.0  # live speeds are scored once a ship has been in view this long
_LIVE = f"hull, live after {_WARM_UP_S:g} s"
_LIBRARY = "hull, with a library"
_CONSTANT = f"constant, {PAPER_SPEED_KN:g} kn"
_BEST = "paper, at its best"
_BORROWING = "paper, on ship's tracks"
_PERFECT = "paper, on true boxes"
_RIVALS = (_BEST, _BORROWING, _PERFECT)
_BY_HAZE = ("hull", "paper, dehazed", "paper, hazy")
# Each row of the paper's method is the best of the settings that pass its test.
_PAPER_ROWS: dict[str, Callable[[Choice], bool]] = {
    _BEST: lambda choice: choice.is_its_own,
    "paper, dehazed": lambda choice: choice.is_its_own and choice.dehaze == "auto",
    "paper, hazy": lambda choice: choice.is_its_own and choice.dehaze == "off",
    _BORROWING: lambda choice: choice.tracker == SHIP,
    _PERFECT: lambda choice: choice.tracker == TRUE_BOXES,
}
_SPOILING = np.array([3, 0.8, 0.5, 0.15, 0.04])  # azimuth, pitch and roll in degrees, and shares of height and focus
_SPOILING_LATITUDE_DEG = 1e-4
_NOTE = (
    "`hull` is shiplab. Intervals resample ships. For context only, from the paper's own real video: MAE 0.21-0.43 kn "
    "dehazed, and 0.44-1.14 kn hazy."
)
_RIVALS_NOTE = (
    "Over the rows that both answered. The paper's step, tracker and dehazing are chosen for each group of scenes "
    "on these very clips, which favours it. `on ship's tracks` lends it shiplab's tracker, and `on true boxes` a "
    "perfect detector, which `hull` does not get."
)


@dataclass(frozen=True, slots=True)
class _Measured:
    """A clip's true rows, each method's cases, and the paper's speeds at every setting."""

    clip: Clip
    truths: list[Row]
    cases: list[Row]
    speeds: Speeds


def _recalibrated(scenes: Path, quick: bool, seed: int) -> Camera:
    """A spoilt camera file, calibrated on other ships' AIS."""
    other = simulated_clips("small-ships", (0,), scenes, quick, seed + 1)[0]
    wrong = replace(load_camera(other.folder / "camera.toml").nudged(_SPOILING), calibration=None)
    wrong = replace(wrong, latitude_deg=(wrong.latitude_deg or 0) + _SPOILING_LATITUDE_DEG)
    return calibrate(other.video, camera=wrong, ais=other.folder / "ais.nmea", start=other.start).camera


def _methods(clip: Clip, recalibrated: Camera | None, seed: int) -> dict[str, Method]:
    """The ways in which shiplab is run. Built-in scenes get the extra ones at one haze level."""

    def monitor(camera: Camera | None = None, **options: Any) -> Monitor:
        return Monitor(camera or clip.camera, viewpoint=False, **options)

    def with_ais() -> Monitor:
        made = monitor(start=clip.start)
        made.ais.add_log(read_ais(clip.folder / "ais.nmea"))
        return made

    def with_library() -> Monitor:
        mesh = Simulation(builtin_scenario(clip.scene, seed)).voyages[0].mesh
        return monitor(library=build_library(mesh, step_deg=90))

    methods = {"hull": as_track_runs(clip)}
    if clip.haze == USUAL_HAZE:
        methods[_LIVE] = Method(monitor, live_from_s=_WARM_UP_S)
    if clip.haze == USUAL_HAZE and clip.scene in PAPER_SCENARIOS:
        methods["hull, sizes from AIS"] = Method(with_ais)
        methods["hull, camera recalibrated"] = Method(lambda: monitor(recalibrated))
    if clip.haze == USUAL_HAZE and clip.scene == "turn":
        methods[_LIBRARY] = Method(with_library)
    return methods


def _measure(clip: Clip, methods: Mapping[str, Method], theirs: Mapping[str, Answers]) -> _Measured:
    truth = Answers.read(clip.folder, ("gt.txt", "truth.csv"))
    truths: list[Row] = [
        clip.about | {"frame": frame, "ship": ship}
        | {f"true_{key}": truth.states[frame, ship][key] for key in ("speed_kn", "heading_deg")}
        for frame, ship in partners(truth, truth.boxes)
    ]  # fmt: skip
    if not truths:
        raise InputError(f"{clip.folder / 'truth.csv'}: gives no speed for any frame and track_id of gt.txt.")
    answers, recordings = one_pass(clip, methods)
    first = {row["ship"]: row["frame"] for row in reversed(truths)}
    cases = []
    for method, found in (answers | dict(theirs)).items():
        for row, track in zip(truths, partners(truth, found.boxes).values(), strict=True):
            if method != _LIVE or row["frame"] - first[row["ship"]] >= _WARM_UP_S * FPS:
                state = {} if track is None else found.states.get((row["frame"], track), {})
                cases.append({"method": method} | row | state)
    cases += [{"method": _CONSTANT} | row | {"speed_kn": PAPER_SPEED_KN} for row in truths]
    return _Measured(clip, truths, cases, sweep(clip, truth, recordings))


def _paper_rows(group: Sequence[_Measured]) -> tuple[list[Row], list[Row], list[Row]]:
    """For one group of scenes: the paper's cases, how far ahead shiplab is, and the error at every setting."""
    truths = [row for one in group for row in one.truths]
    speeds = {choice: np.concatenate([one.speeds[choice] for one in group]) for choice in group[0].speeds}
    errors = {choice: np.abs(own - column(truths, "true_speed_kn")) for choice, own in speeds.items()}
    by_method = grouped([case for one in group for case in one.cases], "method")
    scenes = {"scenes": truths[0]["scenes"]}
    cases = []
    rivals = []
    for method, allows in _PAPER_ROWS.items():
        if len(group[0].clip.inputs) == 1 and method not in _RIVALS:
            continue
        best = best_of(errors, [choice for choice in errors if allows(choice)])
        own = [{"method": method} | row | {"speed_kn": kn} for row, kn in zip(truths, speeds[best], strict=True)]
        cases += own
        if method in _RIVALS:
            setting = f"{best.step}, {best.tracker}, dehaze {best.dehaze}"
            rivals.append(scenes | {"against": method} | advantage(by_method["hull",], own) | {"setting": setting})
    rivals.append(scenes | {"against": _CONSTANT} | advantage(by_method["hull",], by_method[_CONSTANT,]))
    steps: dict[tuple[str, str], Row] = {}
    for choice, own_errors in errors.items():
        row = steps.setdefault(choice[:2], scenes | {"dehaze": choice.dehaze, "tracker": choice.tracker})
        row[choice.step.replace(" ", "_")] = mean_error_kn(own_errors)
    return cases, rivals, list(steps.values())


def _speeds_figure(cases: list[Row]) -> Figure:
    """Speed against time for one ship of each scene: the one whose speed changes most."""
    panels = []
    shown = [case for case in cases if case["haze"] in ("", f"{USUAL_HAZE:g}") and case["method"] in ("hull", _BEST)]
    for (scene,), group in grouped(shown, "scene").items():
        ship = max(grouped(group, "ship").values(), key=lambda own: np.ptp(column(own, "true_speed_kn")))
        by_method = grouped(ship, "method")
        frames = column(by_method["hull",], "frame").tolist()
        series = {"truth": (frames, column(by_method["hull",], "true_speed_kn").tolist())}
        series |= {method: (frames, column(own, "speed_kn").tolist()) for (method,), own in by_method.items()}
        panels.append(Panel(f"{scene}, ship {ship[0]['ship']}", "frame", "speed, kn", series))
    return Figure("speeds", panels, 4)


def _steps_figure(steps: list[Row], cases: list[Row]) -> Figure:
    """The paper's error against its step, with the best tracker for each, beside methods that have no step."""
    panels = []
    flat = speed_summary([case for case in cases if case["method"] in ("hull", _CONSTANT)], "scenes", "method")
    for (scenes,), rows in grouped(steps, "scenes").items():
        keys = [key for key, value in rows[0].items() if not isinstance(value, str)]
        labels = [key.partition("_")[0] for key in keys]
        series: dict[str, Any] = {}
        for method in _RIVALS:
            own = [row for row in rows if _PAPER_ROWS[method](Choice(row["dehaze"], row["tracker"], 0))]
            series[method] = labels, [min(row[key] for row in own) for key in keys]
        series |= {row["method"]: (labels, [row.get("mae_kn")] * len(keys)) for row in flat if row["scenes"] == scenes}
        panels.append(Panel(scenes, "the paper's step, s", "mean error, kn", series, log_y=True))
    return Figure("steps", panels)


def _heading_tables(cases: list[Row]) -> list[Table]:
    known = [case for case in cases if case["true_heading_deg"] is not None]
    by_scene = grouped([case for case in known if case["method"] == "hull"], "scene")
    rows = [{"scene": scene} | heading_summary(own) for (scene,), own in by_scene.items()]
    tables = [Table("Heading from appearance, with no library", rows)] * bool(rows)
    if turn := [case for case in known if case["method"] == _LIBRARY]:
        rows = [speed_summary(turn, "method")[0] | heading_summary(turn)]
        tables.append(Table("Heading through a turn with 8 deg of drift", rows))
    return tables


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
    folder = Path(output)
    clips = find_clips(folder, data, predictions, fps, quick, seed)
    if clips[0].camera is None:
        raise InputError(f"{data}: must hold camera.toml, since there are no speeds without it.")
    theirs = {Path(predictions).name: Answers.read(Path(predictions))} if predictions else {}
    recalibrated = None if data else _recalibrated(folder.parent / "scenes", quick, seed)
    measured = run(lambda clip: _measure(clip, _methods(clip, recalibrated, seed), theirs), clips, "Measuring speeds")
    cases = []
    rivals = []
    steps = []
    for scenes in dict.fromkeys(clip.about["scenes"] for clip in clips):
        group = [one for one in measured if one.clip.about["scenes"] == scenes]
        paper_cases, own_rivals, own_steps = _paper_rows(group)
        cases += sorted([case for one in group for case in one.cases] + paper_cases, key=_order)
        rivals += own_rivals
        steps += own_steps
    if len(grouped(rivals, "scenes")) > 1:
        by_method = grouped(cases, "method")
        rivals.append({"scenes": "all", "against": _BEST} | advantage(by_method["hull",], by_method[_BEST,]))
    pooled = [case for case in cases if case["method"] != _LIBRARY]
    tables = [
        Table("Speed", speed_summary(pooled, "scenes", "method"), _NOTE),
        Table("How many times smaller shiplab's error is", rivals, _RIVALS_NOTE),
        Table("The paper's mean error in kn, step by step", steps),
    ]
    if by_haze := [case for case in cases if case["method"] in _BY_HAZE and case["scenes"] == "paper's six"]:
        tables.append(Table("The paper's six scenes, by haze", speed_summary(by_haze, "method", "haze")))
    by_scene = [case for case in pooled if case["method"] == _BEST or case["method"] not in _PAPER_ROWS]
    tables += [Table("Speed, scene by scene", speed_summary(by_scene, "scene", "method")), *_heading_tables(cases)]
    facts = {"origin": origin_of(data), "data": data, "quick": quick, "seed": seed}
    return Results("speed", facts, tables, [_speeds_figure(cases), _steps_figure(steps, cases)], cases).save(folder)


def _order(case: Row) -> tuple[bool, bool]:
    """shiplab's rows come first, and then the paper's."""
    return not case["method"].startswith("hull"), not case["method"].startswith("paper")
