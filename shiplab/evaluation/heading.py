"""`shiplab benchmark heading`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shiplab.errors import check_predictions, check_range
from shiplab.evaluation.heading_data import add_own_data
from shiplab.evaluation.heading_masks import free_pose_cases, paper_pose_cases
from shiplab.evaluation.heading_photos import PhotoTrials
from shiplab.evaluation.heading_scores import error_figure, rough_summary, summary
from shiplab.evaluation.origin import origin_of
from shiplab.formats.figures import Figure, Panel
from shiplab.formats.results import Results, Table, column, grouped
from shiplab.library.library import Library, build_library
from shiplab.library.store import LIBRARY_SUFFIXES, as_library
from shiplab.media.executor import run
from shiplab.media.files import PathLike, files_in
from shiplab.media.images import contact_sheet, resize, write_image
from shiplab.pipelines.demo import gallery_views
from shiplab.pipelines.synthetic import default_library
from shiplab.pipelines.weights import train_weights
from shiplab.renderer.preview import EIGHT_VIEWS
from shiplab.renderer.ships import builtin_ship
from shiplab.vision.segmenter import Segmenter, load_segmenter

_CONTEXT = (
    "`ssim`, `ms-ssim` and `learned` are the paper's methods, run on the same pictures as shiplab's `fit`. For context "
    "only, their mean errors on the paper's own renders are 0.74, 0.55 and 0.41 deg when clean; 1.09, 0.84 and 0.65 "
    "with noise; and 1.46, 1.15 and 0.88 with droplets."
)


def _add_masks(results: Results, library: Library, count: int, seed: int) -> None:
    other = build_library(builtin_ship("supply" if library.name != "supply" else "tanker"), step_deg=90)
    cases = paper_pose_cases(library, count, seed) + free_pose_cases(library, count, seed, other)
    results.cases += cases
    results.tables.append(
        Table("Ray-cast masks", summary(cases, "condition", "method"), "Wrong is more than 5 deg off.")
    )
    results.figures.append(error_figure("mask-errors", cases))


def _add_photos(results: Results, trials: PhotoTrials, count: int, folder: Path) -> None:
    paper = trials.paper_cases(count, enhanced_every=6)
    plain = [case for case in paper if case["enhancement"] == "off"]
    rows = summary(plain, "condition", "method")
    paired = [case for case in paper if case["paired"] and case["method"] in ("learned", "fit")]
    free = run(lambda index: trials.free_photo(index)[0], range(max(count // 3, 5)), "Photos, free poses")
    sweeps = trials.sweep_cases(max(count // 45, 1))
    less_known = run(trials.unknown_ship_cases, range(max(count // 3, 5)), "Photos, less known")
    unknown = [case for cases in less_known for case in cases]
    results.cases += paper + free + unknown + sweeps
    results.tables += [
        Table("Photos, the paper's protocol", rows, _CONTEXT),
        Table("Photos, enhancement off and on", summary(paired, "condition", "method", "enhancement")),
        Table("Photos, free poses", summary([c | {"preset": "all"} for c in free] + free, "preset")),
        Table("Photos, less known", rough_summary(unknown, "condition"), "Answered is `ok` or `approximate`."),
        Table(
            "Photos, sweeps",
            sweep_rows := summary([c | {"value": f"{c['value']:g}"} for c in sweeps], "sweep", "value"),
        ),
    ]
    bars = {
        method: ([row["condition"] for row in own], [row["mean_deg"] for row in own])
        for (method,), own in grouped(rows, "method").items()
    }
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
        Figure("methods", [Panel("", "", "mean error, deg", bars, "bars")]),
        error_figure("errors", plain),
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

    With `data`, score that folder's `truth.csv` instead, beside another method's `predictions`. Its photos need no
    library.
    """
    check_range("--count", count, 1, 100_000)
    check_range("--seed", seed, 0)
    check_predictions(predictions, data)
    count = count or (24 if quick else 360)
    folder = Path(output)
    results = Results("heading", {"origin": origin_of(data), "count": count, "mask": mask, "data": data, "seed": seed})
    find = None if mask else load_segmenter(segmenter)
    if data is not None and library is None and not mask and len(files_in(Path(), LIBRARY_SUFFIXES)) != 1:
        add_own_data(results, Path(data), None, mask, find, predictions, folder)
        return results.save(folder)
    loaded, source = default_library() if library is None else (as_library(library), None)
    results.settings["library"] = source or loaded.name
    if data is not None:
        add_own_data(results, Path(data), loaded, mask, find, predictions, folder)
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
