"""`shiplab benchmark heading`."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from shiplab.errors import InputError, check_predictions, check_range
from shiplab.evaluation.heading_masks import free_pose_cases, paper_pose_cases
from shiplab.evaluation.heading_photos import PhotoTrials
from shiplab.evaluation.heading_scores import scored, summary
from shiplab.formats.figures import Figure, Panel
from shiplab.formats.results import Results, Row, Table, column, grouped
from shiplab.formats.tables import number, read_table, required_number
from shiplab.geometry.camera import Camera
from shiplab.library.library import Library, build_library
from shiplab.library.store import as_library
from shiplab.media.executor import run
from shiplab.media.files import PathLike, read_text
from shiplab.media.images import as_image, contact_sheet, resize, write_image
from shiplab.pipelines.demo import gallery_views
from shiplab.pipelines.heading import heading
from shiplab.pipelines.heading_result import HeadingResult
from shiplab.pipelines.synthetic import default_library
from shiplab.pipelines.weights import train_weights
from shiplab.renderer.preview import EIGHT_VIEWS
from shiplab.renderer.ships import builtin_ship
from shiplab.vision.segmenter import Segmenter, load_segmenter

PUBLISHED_DEG = {
    "clean": {"ssim": 0.74, "ms-ssim": 0.55, "learned": 0.41},
    "noise": {"ssim": 1.09, "ms-ssim": 0.84, "learned": 0.65},
    "droplets": {"ssim": 1.46, "ms-ssim": 1.15, "learned": 0.88},
}
_COLUMNS = {
    "image": ("file", "filename"),
    "heading_deg": ("heading",),
    "status": (),
    "heading_sigma_deg": ("sigma_deg",),
}


def _error_figure(name: str, cases: list[Row]) -> Figure:
    panels = []
    for (condition,), group in grouped(cases, "condition").items():
        series = {
            method: (column(rows, "true_heading_deg").tolist(), np.maximum(column(rows, "error_deg"), 1e-3).tolist())
            for (method,), rows in grouped(group, "method").items()
        }
        panels.append(Panel(condition, "true heading, deg", "error, deg", series, "dots", log_y=True))
    return Figure(name, panels)


def _add_masks(results: Results, library: Library, count: int, seed: int) -> None:
    other = build_library(builtin_ship("supply" if library.name != "supply" else "tanker"), step_deg=90)
    cases = paper_pose_cases(library, count, seed) + free_pose_cases(library, count, seed, other)
    results.cases += cases
    results.tables.append(
        Table("Ray-cast masks", summary(cases, "condition", "method"), "Wrong is more than 5 deg off.")
    )
    results.figures.append(_error_figure("mask-errors", cases))


def _add_photos(results: Results, trials: PhotoTrials, count: int, folder: Path) -> None:
    paper = trials.paper_cases(count, enhanced_every=6)
    plain = [case for case in paper if case["enhancement"] == "off"]
    rows = [
        row | {"published_mean_deg": PUBLISHED_DEG[row["condition"]].get(row["method"])}
        for row in summary(plain, "condition", "method")
    ]
    paired = [case for case in paper if case["paired"] and case["method"] in ("learned", "fit")]
    free = run(lambda index: trials.free_photo(index)[0], range(max(count // 3, 5)), "Photos, free poses")
    sweeps = trials.sweep_cases(max(count // 45, 1))
    results.cases += paper + free + sweeps
    results.tables += [
        Table("Photos, the paper's protocol", rows, "Published figures are the paper's, on its own renders."),
        Table("Photos, enhancement off and on", summary(paired, "condition", "method", "enhancement")),
        Table("Photos, free poses", summary([c | {"preset": "all"} for c in free] + free, "preset")),
        Table(
            "Photos, sweeps",
            sweep_rows := summary([c | {"value": f"{c['value']:g}"} for c in sweeps], "sweep", "value"),
        ),
    ]
    bars = [
        Panel(
            name,
            "",
            "mean error, deg",
            {
                key.removesuffix("mean_deg").strip("_") or "measured": (
                    [r["method"] for r in group],
                    [r[key] for r in group],
                )
                for key in ("published_mean_deg", "mean_deg")
            },
            "bars",
        )
        for (name,), group in grouped(rows, "condition").items()
    ]
    lines = [
        Panel(
            "",
            sweep,
            "median error, deg",
            {"fit": (column(group, "value").tolist(), column(group, "median_deg").tolist())},
        )
        for (sweep,), group in grouped(sweep_rows, "sweep").items()
    ]
    results.figures += [
        Figure("published", bars),
        _error_figure("errors", plain),
        trials.score_figure(),
        Figure("sweeps", lines, 4),
    ]
    for case in sorted(free, key=lambda case: -case["error_deg"])[:3]:
        results.add_picture(
            folder,
            trials.free_photo(case["case"])[1],
            f"{case['preset']}: {case['error_deg']:.2f} deg off, {case['status']}",
        )
    views = [resize(view, (480, 270)) for view in gallery_views(trials.library, trials.seed)]
    write_image(
        folder / "gallery.jpg", contact_sheet(views, [f"aspect {a}: {name}" for a, name in EIGHT_VIEWS.items()], 4)
    )


def _read_predictions(path: PathLike) -> dict[str, HeadingResult]:
    """Another method's answers by file name, from a CSV or from `heading --json` records."""
    if read_text(path).lstrip().startswith("{"):
        try:
            rows = [
                (n, {k: str(v) for k, v in json.loads(line).items()})
                for n, line in enumerate(read_text(path).splitlines(), 1)
                if line.strip()
            ]
        except (json.JSONDecodeError, AttributeError) as error:
            raise InputError(f"{path}: must hold one JSON object a line.") from error
    else:
        rows = list(read_table(path, _COLUMNS, ("image", "heading_deg")))
    try:
        return {
            Path(row["image"]).name: HeadingResult(
                status=row.get("status") or "ok", heading_deg=number(row["heading_deg"]),
                heading_sigma_deg=number(row.get("heading_sigma_deg")), method=Path(path).stem,
            )
            for _, row in reversed(rows)
        }  # fmt: skip
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: each record needs an image and a numeric heading_deg ({error}).") from error


def _add_own_data(
    results: Results,
    data: Path,
    library: Library,
    mask: bool,
    segmenter: Segmenter | None,
    predictions: PathLike | None,
    folder: Path,
) -> None:
    table, camera = data / "truth.csv", data / "camera.toml"
    truth = {
        row["image"]: required_number(table, line, row, "heading_deg")
        for line, row in read_table(table, _COLUMNS, ("image", "heading_deg"))
    }
    lens: Path | Camera | None = camera if camera.exists() else None
    theirs = _read_predictions(predictions) if predictions else None
    method = "fit" if library.mesh else "ms-ssim"
    ours = {
        r.image: r
        for r in reversed(
            heading(
                [data / name for name in truth], library, mask=mask, camera=lens, method=method, segmenter=segmenter
            )
        )
    }
    for name, true_deg in truth.items():
        answers = [ours[str(data / name)]]
        answers += (
            [theirs.get(Path(name).name, HeadingResult(status="error", method=Path(str(predictions)).stem))]
            if theirs is not None
            else []
        )
        results.cases += [{"condition": data.name, "image": name} | scored(true_deg, answer) for answer in answers]
    results.tables.append(Table("Your data", summary(results.cases, "method"), "No answer counts as 180 deg wrong."))
    results.figures.append(_error_figure("errors", results.cases))
    measured = [
        case
        for case in results.cases
        if case["method"] == method and case["status"] != "error" and not case["image"].endswith(".json")
    ]
    for case in sorted(measured, key=lambda case: -case["error_deg"])[:3]:
        results.add_picture(
            folder,
            as_image(data / case["image"]),
            f"{case['image']}: {case['error_deg']:.2f} deg off, {case['status']}",
        )


def benchmark_heading(
    library: PathLike | Library | None = None,
    output: PathLike = "results/heading",
    *,
    quick: bool = False,
    mask: bool = False,
    count: int | None = None,
    segmenter: PathLike | Segmenter | None = None,
    data: PathLike | None = None,
    predictions: PathLike | None = None,
    seed: int = 0,
) -> Results:
    """Score every method on masks and, unless `mask`, on rendered photos, at `count` headings off the grid.

    With `data`, score that folder's `truth.csv` instead, beside another method's `predictions`.
    """
    check_range("--count", count, 1, 100_000)
    check_range("--seed", seed, 0)
    check_predictions(predictions, data)
    loaded, source = default_library() if library is None else (as_library(library), None)
    count, folder = count or (24 if quick else 360), Path(output)
    results = Results(
        "heading", {"library": source or loaded.name, "count": count, "mask": mask, "data": data, "seed": seed}
    )
    find = None if mask else load_segmenter(segmenter)
    if data is not None:
        _add_own_data(results, Path(data), loaded, mask, find, predictions, folder)
        return results.save(folder)
    if loaded.scale_weights is None:
        loaded = replace(
            train_weights(loaded, count=4 if quick else 24, segmenter=find, seed=seed), stored_index=loaded.fit_index
        )
    results.settings["learned weights"] = np.round(np.asarray(loaded.scale_weights), 4).tolist()
    if find:
        _add_photos(results, PhotoTrials(loaded, find, seed), count, folder)
    _add_masks(results, loaded, count, seed)
    return results.save(folder)
