"""`shiplab benchmark speed`: the speed paper's speed tables, and heading through a turn."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.ais.files import read_ais
from shiplab.evaluation.clips import FPS, Clip, Remembering, find_clips, simulated_clips, tracked, watched
from shiplab.evaluation.track_scores import paired_states
from shiplab.formats.figures import Figure, Panel
from shiplab.formats.mot import read_mot
from shiplab.formats.results import Results, Row, Table, column, grouped, interval
from shiplab.geometry.angles import wrap_180
from shiplab.library.library import build_library
from shiplab.media.executor import run
from shiplab.media.files import PathLike
from shiplab.pipelines.calibrate import calibrate
from shiplab.pipelines.inputs import load_camera
from shiplab.renderer.scene.scenario import PAPER_SCENARIOS, builtin_scenario
from shiplab.renderer.scene.simulation import Simulation

_WARM_UP_S = 20.0  # live speeds are scored once a ship has been in view this long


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


def _paired(clip: Clip, written: Path, method: str) -> list[Row]:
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


def _speed_cases(clip: Clip, method: str, fps: float | None = None, **options: Any) -> list[Row]:
    with tracked(clip, fps, **{"camera": clip.folder / "camera.toml"} | options) as written:
        return _paired(clip, written, method)


def _live_cases(clip: Clip, detector: Remembering | None) -> list[Row]:
    if not (clip.video and clip.start):
        return []
    with watched(clip, camera=clip.folder / "camera.toml", detector=detector) as written:
        cases = _paired(clip, written, f"hull, live after {_WARM_UP_S:g} s")
    first = {case["ship"]: case["frame"] for case in reversed(cases)}
    return [case for case in cases if case["frame"] - first[case["ship"]] >= _WARM_UP_S * FPS]


def _heading_summary(cases: list[Row]) -> Row:
    errors = np.abs(wrap_180(column(cases, "heading_deg") - column(cases, "true_heading_deg")))
    row: Row = {"heading_pct": 100 * np.isfinite(errors).mean()}
    if len(known := errors[np.isfinite(errors)]):
        row |= {"heading_median_deg": np.median(known), "heading_mean_deg": known.mean()}
        row["flips_pct"] = 100 * np.mean(known > 90)
    return row


def _recalibrated_cases(clips: list[Clip], folder: Path, quick: bool, seed: int) -> list[Row]:
    """Spoil the camera file, calibrate it on other ships' AIS, and measure these ships with no AIS at all."""
    other = simulated_clips("small-ships", (0,), folder.parent / "scenes", quick, seed + 1)[0]
    wrong = replace(
        load_camera(other.folder / "camera.toml").nudged(np.array([3, 0.8, 0.5, 0.15, 0.04])), calibration=None
    )
    wrong = replace(wrong, latitude_deg=(wrong.latitude_deg or 0) + 1e-4)
    camera = calibrate(other.video, camera=wrong, ais=other.folder / "ais.nmea", start=other.start).camera
    return [row for clip in clips for row in _speed_cases(clip, "hull, camera recalibrated", camera=camera)]


def _turn_table(clip: Clip, seed: int) -> Table:
    library = build_library(Simulation(builtin_scenario("turn", seed)).voyages[0].mesh, step_deg=90)
    cases = _speed_cases(clip, "library", library=library)
    return Table(
        "Heading through a turn with 8 deg of drift", [_speed_summary(cases, "method")[0] | _heading_summary(cases)]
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
    clips = find_clips(folder, data, predictions, quick, seed)

    def cases_of(clip: Clip) -> list[Row]:
        detector, paper = Remembering() if clip.video else None, {"tracker": "deepsort", "speed_method": "paper"}
        methods: dict[str, dict[str, Any]] = {
            "hull": {"heading": True},
            "paper, dehazed": paper,
            "paper, hazy": paper | {"dehaze": "off"},
        }
        if clip.video and not clip.compares_dehazing:
            del methods["paper, hazy"]
        if clip.start:
            methods["hull, sizes from AIS"] = {"ais": read_ais(clip.folder / "ais.nmea"), "start": clip.start}
        theirs = _paired(clip, Path(predictions), Path(predictions).name) if predictions else []
        return (
            [
                row
                for method, options in methods.items()
                for row in _speed_cases(clip, method, fps, detector=detector, **options)
            ]
            + _live_cases(clip, detector)
            + theirs
        )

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
    by_scene = grouped([case for case in cases if case["method"] == "hull"], "scene").items()
    headings = [{"scene": scene} | _heading_summary(own) for (scene,), own in by_scene]
    results.tables.append(Table("Heading from appearance, with no library", headings))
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
