"""`shiplab simulate` and `shiplab dataset`."""

from typing import Annotated

from typer import Argument, Option

import shiplab
from shiplab.cli.options import Folder, Force, Json, Quality, Scheduler, Seed, running_on
from shiplab.cli.output import emit

_SCENARIOS = (
    "cloudy, sunny, waves, small-ships, daylight, low-light, crossing, turn, speed-change, head-on, moored, shake,"
    " port, slow, fast or any-course"
)
Backend = Annotated[str, Option(help="cpu, or mitsuba to path-trace: more lifelike, and much slower.")]


def simulate(
    scenario: Annotated[str, Argument(help=f"A TOML file, or {_SCENARIOS}.")],
    output: Annotated[
        str | None, Option("--output", "-o", metavar="DIR", help="Named after the scenario unless given.")
    ] = None,
    haze: Annotated[
        list[float] | None, Option(help="Also write the video at this haze level; repeat for several.")
    ] = None,
    duration: Annotated[float | None, Option(metavar="S")] = None,
    fps: float | None = None,
    quality: Quality = "standard",
    backend: Backend = "cpu",
    seed: Annotated[int | None, Option(help="Seed for ships and weather.")] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Render a labelled video with its camera file and AIS log."""
    made = shiplab.simulate(
        scenario,
        output,
        haze=haze or (),
        duration_s=duration,
        fps=fps,
        quality=quality,
        backend=backend,
        seed=seed,
        force=force,
    )
    emit(
        [
            {"video": str(path), "haze": level, "start": made.start, "frames": made.frames, "ships": made.ships}
            for level, path in made.videos.items()
        ],
        json,
    )


def dataset(
    count: Annotated[int, Option(help="Number of scenes.")],
    meshes: Annotated[list[str] | None, Argument(metavar="[MESH...]", help="With none, random built-in ships.")] = None,
    format: Annotated[str, Option(help="coco or yolo.")] = "coco",
    output: Folder = "dataset",
    size: Annotated[tuple[int, int], Option(metavar="W H")] = (1280, 720),
    validation: Annotated[float, Option(help="Share of the scenes in the val split.")] = 0.1,
    view: Annotated[
        str, Option(help="ship, shore (piers, marinas and small craft from 10 to 80 m up) or mixed.")
    ] = "ship",
    quality: Quality = "standard",
    backend: Backend = "cpu",
    seed: Seed = 0,
    scheduler: Scheduler = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Render random labelled scenes to train on."""
    with running_on(scheduler):
        folder = shiplab.dataset(
            meshes or (),
            count=count,
            output=output,
            format=format,
            size=size,
            validation=validation,
            view=view,
            quality=quality,
            backend=backend,
            seed=seed,
            force=force,
        )
    emit([{"output": str(folder), "format": format, "scenes": count}], json)
