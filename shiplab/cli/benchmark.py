"""`shiplab benchmark` and `shiplab report`."""

import textwrap
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import shiplab
from shiplab.cli.options import ClassNames, Folder, Force, Fps, Json, Scheduler, Seed, SegmenterModel, running_on
from shiplab.cli.output import emit, say

app = Typer(help="Measure shiplab beside the papers' methods, on rendered data or on your own.")

_MOST_PRINTED = 100  # rows of a table
_NOTE_WIDTH = 120

Quick = Annotated[bool, Option("--quick", help="A small sample.")]
Data = Annotated[str | None, Option("--data", metavar="DIR", help="Score this labelled folder instead of renders.")]
Predictions = Annotated[
    str | None, Option("--predictions", metavar="PATH", help="Another method's answers for --data.")
]


def _show(output: str | Path, json: bool) -> None:
    from shiplab.formats.results import Results

    results = Results.load(Path(output, "results.json"))
    for table in results.tables:
        if json:
            emit([{"table": table.title, "origin": results.origin} | row for row in table.rows], json)
            continue
        print(f"\n{results.title_of(table)}")
        if len(table.rows) > _MOST_PRINTED:
            print(f"{len(table.rows)} rows; see them with `shiplab report` or --json.")
        else:
            emit(table.rows, json)
        if table.note:
            print(textwrap.fill(table.note, _NOTE_WIDTH))
    say(f"Wrote {output}" + (f", for {results.settings['library']}." if "library" in results.settings else "."))


def _run(name: str, output: str, scheduler: str | None, json: bool, **options: Any) -> None:
    from shiplab.evaluation import guarded

    with running_on(scheduler):
        getattr(guarded, f"benchmark_{name}")(output=output, **options)
    _show(output, json)


@app.command()
def heading(
    library: Annotated[
        str | None, Argument(metavar="[LIB.h5]", help="The only library here, else the cargo ship, unless given.")
    ] = None,
    named_library: Annotated[
        str | None, Option("--library", metavar="LIB.h5", help="The same as the argument.")
    ] = None,
    output: Folder = "results/heading",
    quick: Quick = False,
    mask: Annotated[bool, Option("--mask", help="Masks only, without photos.")] = False,
    count: Annotated[int | None, Option(help="Headings; 360 unless given.")] = None,
    segmenter: SegmenterModel = None,
    data: Data = None,
    predictions: Predictions = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Heading from masks and photos, by every method."""
    options = {"library": library or named_library, "mask": mask, "count": count, "segmenter": segmenter}
    _run(
        "heading",
        output,
        scheduler,
        json,
        quick=quick,
        force=force,
        data=data,
        predictions=predictions,
        seed=seed,
        **options,
    )


@app.command()
def segment(
    output: Folder = "results/segment",
    quick: Quick = False,
    segmenter: SegmenterModel = None,
    data: Data = None,
    predictions: Predictions = None,
    classes: ClassNames = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """The segmenter's IoU."""
    _run(
        "segment",
        output,
        scheduler,
        json,
        quick=quick,
        force=force,
        data=data,
        predictions=predictions,
        seed=seed,
        segmenter=segmenter,
        classes=classes,
    )


@app.command()
def dehaze(
    output: Folder = "results/dehaze",
    quick: Quick = False,
    data: Data = None,
    predictions: Predictions = None,
    save_inputs: Annotated[
        bool, Option("--save-inputs", help="Write the hazy pictures, for another method to work on.")
    ] = False,
    count: Annotated[int | None, Option(help="Pictures; all of --data, or 30 renders, unless given.")] = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """PSNR and SSIM of every dehazer, under familiar and unfamiliar haze."""
    _run(
        "dehaze",
        output,
        scheduler,
        json,
        quick=quick,
        force=force,
        data=data,
        predictions=predictions,
        seed=seed,
        save_inputs=save_inputs,
        count=count,
    )


@app.command()
def detect(
    output: Folder = "results/detect",
    quick: Quick = False,
    detector: Annotated[
        list[str] | None, Option(metavar="MODEL", help="Score this detector too; repeat for several.")
    ] = None,
    hazy: Annotated[bool, Option(help="Also score hazy and dehazed input.")] = True,
    data: Data = None,
    predictions: Predictions = None,
    classes: ClassNames = None,
    seed: Seed = 0,
    force: Force = False,
    json: Json = False,
) -> None:
    """Precision, recall, mAP and speed of detectors."""
    _run(
        "detect",
        output,
        None,
        json,
        quick=quick,
        force=force,
        data=data,
        predictions=predictions,
        seed=seed,
        detectors=detector or (),
        hazy=hazy,
        classes=classes,
    )


@app.command()
def track(
    output: Folder = "results/track",
    quick: Quick = False,
    data: Data = None,
    predictions: Predictions = None,
    fps: Fps = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """HOTA, MOTA and IDF1 of every tracker, as published and tuned."""
    _run(
        "track",
        output,
        scheduler,
        json,
        quick=quick,
        force=force,
        data=data,
        predictions=predictions,
        seed=seed,
        fps=fps,
    )


@app.command()
def speed(
    output: Folder = "results/speed",
    quick: Quick = False,
    data: Data = None,
    predictions: Predictions = None,
    fps: Fps = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Speed error of the hull fit, and of the paper's method at its best."""
    _run(
        "speed",
        output,
        scheduler,
        json,
        quick=quick,
        force=force,
        data=data,
        predictions=predictions,
        seed=seed,
        fps=fps,
    )


@app.command("all")
def everything(
    output: Folder = "results",
    quick: Quick = False,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Every benchmark, and their report."""
    with running_on(scheduler):
        page = shiplab.benchmark_all(output, quick=quick, seed=seed, force=force)
    for stored in sorted(Path(output).glob("*/results.json")):
        _show(stored.parent, json)
    say(f"Wrote {page}.")


def report(
    folder: Annotated[
        str, Argument(metavar="DIR", help="Results of benchmarks or `track`, or saved `heading --json` records.")
    ],
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="PATH", help="An .html file or a folder. Beside the results unless given."),
    ] = None,
    compare: Annotated[str | None, Option(metavar="DIR", help="An earlier run to set beside it.")] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Make one HTML page, with PNG and PDF figures, from stored results."""
    emit([{"report": shiplab.report(folder, output, compare=compare, force=force)}], json)
