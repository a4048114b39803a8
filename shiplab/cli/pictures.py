"""Commands over images and video: `degrade`, `enhance`, `dehaze`, `segment` and `detect`."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import shiplab
from shiplab.cli.options import (
    ClassNames,
    DetectorModel,
    Folder,
    Force,
    Fps,
    Ignore,
    Json,
    Pictures,
    Scheduler,
    Seed,
    SegmenterModel,
    running_on,
)
from shiplab.cli.output import emit, say


def degrade(
    inputs: Annotated[
        list[str] | None, Argument(metavar="[IMAGE_OR_VIDEO...]", help="With none, a ship's eight-view gallery.")
    ] = None,
    noise: Annotated[float, Option(help="Variance of Gaussian noise, on a 0-1 scale.")] = 0.0,
    droplets: Annotated[float, Option(help="Share of the frame under water drops.")] = 0.0,
    haze: Annotated[float, Option(help="One minus the transmission at the ship.")] = 0.0,
    low_light: Annotated[float, Option(help="Share of the brightness that is left.")] = 1.0,
    blur: Annotated[float, Option(metavar="PX", help="Sigma of a Gaussian blur.")] = 0.0,
    jpeg: Annotated[int | None, Option(metavar="QUALITY", help="From 1 to 100.")] = None,
    output: Folder = "degraded",
    seed: Seed = 0,
    scheduler: Scheduler = None,
    fps: Fps = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Add noise, lens drops, haze, low light, blur or JPEG loss."""
    with running_on(scheduler if inputs else None), tempfile.TemporaryDirectory() as scratch:
        if not inputs:
            from shiplab.pipelines.demo import gallery
            from shiplab.pipelines.synthetic import default_library

            library, which = default_library()
            say(f"No input was named, so this is the gallery of {which}.")
            gallery(library, scratch, seed)
        written = shiplab.degrade(
            inputs or scratch,
            output,
            noise=noise,
            droplets=droplets,
            haze=haze,
            low_light=low_light,
            blur_px=blur,
            jpeg=jpeg,
            seed=seed,
            fps=fps,
            force=force,
        )
        emit(written if inputs else [replace(one, input=Path(one.input).stem) for one in written], json)


def enhance(
    inputs: Pictures,
    step: Annotated[
        list[str] | None, Option(help="gain, bilateral or msrcr; repeat for several. All three unless given.")
    ] = None,
    output: Folder = "enhanced",
    scheduler: Scheduler = None,
    fps: Fps = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Apply the heading paper's gain, bilateral filter and MSRCR."""
    with running_on(scheduler):
        emit(shiplab.enhance(inputs, output, steps=step or ("gain", "bilateral", "msrcr"), fps=fps, force=force), json)


def dehaze(
    inputs: Pictures,
    method: Annotated[str, Option(help="airlight, e-aod, aod, dark-channel, clahe, retinex or stretch.")] = "airlight",
    model: Annotated[str | None, Option(help="An ONNX file from `train dehazer`.")] = None,
    output: Folder = "dehazed",
    scheduler: Scheduler = None,
    fps: Fps = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Remove haze."""
    with running_on(scheduler):
        emit(shiplab.dehaze(inputs, output, method=method, model=model, fps=fps, force=force), json)


def segment(
    inputs: Pictures,
    segmenter: SegmenterModel = None,
    water: Annotated[bool, Option("--water", help="Mark the water, not the ships.")] = False,
    output: Folder = "masks",
    scheduler: Scheduler = None,
    fps: Fps = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Write a mask of the ships, or of the water."""
    with running_on(scheduler):
        emit(shiplab.segment(inputs, output, segmenter=segmenter, water=water, fps=fps, force=force), json)


def detect(
    inputs: Pictures,
    detector: DetectorModel = None,
    min_score: Annotated[
        float | None, Option(help="Leave out boxes that score less. The detector's own by default.")
    ] = None,
    classes: ClassNames = None,
    ignore: Ignore = None,
    output: Annotated[str | None, Option("--output", "-o", metavar="DIR", help="Write annotated copies here.")] = None,
    scheduler: Scheduler = None,
    fps: Fps = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Find each ship's box."""
    with running_on(scheduler):
        found = shiplab.detect(
            inputs,
            output,
            detector=detector,
            least_score=min_score,
            ignore=ignore,
            classes=classes,
            fps=fps,
            force=force,
        )
    if not found:
        say("No ship was found.")
    emit(found, json)
