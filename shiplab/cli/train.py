"""`shiplab train`."""

from typing import Annotated, Any

from typer import Argument, Option, Typer

import shiplab
from shiplab.cli.options import ClassNames, Force, Json, Seed, SegmenterModel
from shiplab.cli.output import emit, say
from shiplab.errors import InputError, check_choice

app = Typer(help="Learn scale weights, or train a network. Running the same command again resumes.")

Sources = Annotated[
    list[str] | None,
    Argument(metavar="[DATA_OR_MESH...]", help="Data sets and meshes; with none, built-in ships are rendered."),
]
Model = Annotated[str, Option("--output", "-o", metavar="MODEL.onnx")]
Epochs = Annotated[int | None, Option(help="The recipe's unless given.")]
Minutes = Annotated[float | None, Option(help="Stop the steps after this long.")]
Renders = Annotated[int, Option(help="Scenes to render from meshes.")]
Device = Annotated[str, Option(help="auto, cpu or cuda.")]
StartFrom = Annotated[str | None, Option(metavar="CHECKPOINT", help="Start from another run's weights.")]
Encoder = Annotated[str | None, Option(help="A timm model, as tu-NAME.")]
Pretrained = Annotated[bool, Option(help="Download the encoder's ImageNet weights.")]


def _report(step: int, steps: int, loss: float) -> None:
    say(f"step {step} of {steps}: loss {loss:.4f}")


@app.command()
def weights(
    library: Annotated[str, Argument(metavar="LIB.h5", help="The weights are stored in it.")],
    queries: Annotated[str | None, Option(metavar="DIR", help="Photos named by aspect; rendered unless given.")] = None,
    mask: Annotated[bool, Option("--mask", help="The queries are masks.")] = False,
    count: Annotated[int, Option(help="Scenes to render.")] = 24,
    segmenter: SegmenterModel = None,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Learn MS-SSIM's scale weights, for --method learned."""
    learned = shiplab.library_info(
        shiplab.train_weights(library, queries=queries, mask=mask, count=count, segmenter=segmenter, seed=seed)
    )
    emit([{"library": library} | {f"scale_{n}": weight for n, weight in enumerate(learned["scale_weights"], 1)}], json)


@app.command()
def segmenter(
    sources: Sources = None,
    output: Model = "segmenter.onnx",
    recipe: Annotated[str, Option(help="light, paper (Xception), or waterline (for track).")] = "light",
    encoder: Encoder = None,
    pretrained: Pretrained = True,
    classes: ClassNames = None,
    epochs: Epochs = None,
    minutes: Minutes = None,
    batch: Epochs = None,
    renders: Renders = 2000,
    seed: Seed = 0,
    device: Device = "auto",
    start_from: StartFrom = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Train DeepLabV3+ on COCO, YOLO, Labelme or mask labels, or on meshes."""
    schedule = shiplab.Schedule(epochs, batch, renders, seed, device, start_from, _report, minutes)
    model = shiplab.train_segmenter(
        sources or (),
        output,
        schedule,
        recipe=recipe,
        encoder=encoder,
        pretrained=pretrained,
        classes=classes,
        force=force,
    )
    emit([{"model": model}], json)


@app.command()
def detector(
    sources: Sources = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="MODEL.onnx", help="detector.onnx, or named after the recipe.")
    ] = None,
    recipe: Annotated[str, Option(help="shiplab, or the speed paper's rivals: ssd or faster-rcnn.")] = "shiplab",
    site: Annotated[str | None, Option(metavar="VIDEO_OR_FRAMES", help="Adapt to one camera; needs no labels.")] = None,
    keep: Annotated[list[int] | None, Option(metavar="NUMBER", help="A ship that --site took for scenery.")] = None,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Do not start from the bundled weights.")] = False,
    encoder: Encoder = None,
    pretrained: Pretrained = True,
    teacher: Annotated[
        str | None, Option(metavar="MODEL", help="Complete the labels, as with facebook/detr-resnet-50.")
    ] = None,
    checker: Annotated[bool, Option("--checker", help="Train a checker too; wants a GPU.")] = False,
    classes: ClassNames = None,
    epochs: Epochs = None,
    minutes: Minutes = None,
    batch: Epochs = None,
    renders: Renders = 2000,
    seed: Seed = 0,
    device: Device = "auto",
    start_from: StartFrom = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Adapt the detector to a site, to COCO, YOLO, Labelme or mask labels, or to meshes."""
    schedule = shiplab.Schedule(epochs, batch, renders, seed, device, start_from, _report, minutes)
    check_choice("--recipe", recipe, ("shiplab", "ssd", "faster-rcnn"))
    shared: dict[str, Any] = {"pretrained": pretrained, "teacher": teacher, "classes": classes, "force": force}
    own: dict[str, Any] = {"site": site, "keep": keep or (), "encoder": encoder, "checker": checker}
    if recipe == "shiplab":
        path = output or "detector.onnx"
        model = shiplab.train_detector(sources or (), path, schedule, from_scratch=from_scratch, **own, **shared)
    elif given := [f"--{name}" for name, value in own.items() if value]:
        raise InputError(f"--recipe {recipe} does not take {' or '.join(given)}.")
    else:
        model = shiplab.train_baseline(sources or (), output or f"{recipe}.onnx", schedule, recipe=recipe, **shared)
    emit([{"model": model}], json)


@app.command()
def dehazer(
    sources: Sources = None,
    output: Model = "dehazer.onnx",
    method: Annotated[str, Option(help="airlight or e-aod.")] = "airlight",
    epochs: Epochs = None,
    minutes: Minutes = None,
    batch: Epochs = None,
    renders: Renders = 2000,
    seed: Seed = 0,
    device: Device = "auto",
    start_from: StartFrom = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Train a dehazer on folders of clear pictures, or on meshes."""
    schedule = shiplab.Schedule(epochs, batch, renders, seed, device, start_from, _report, minutes)
    model = shiplab.train_dehazer(sources or (), output, schedule, method=method, force=force)
    emit([{"model": model}], json)


@app.command()
def viewpoint(
    sources: Sources = None,
    output: Model = "viewpoint.onnx",
    aspects: Annotated[
        str | None, Option(metavar="ASPECTS.csv", help="image and aspect_deg, for any photos whose aspect is known.")
    ] = None,
    pretrained: Pretrained = True,
    classes: ClassNames = None,
    epochs: Epochs = None,
    minutes: Minutes = None,
    batch: Epochs = None,
    renders: Annotated[int, Option(help="Views to render; each takes 0.4 MB of memory.")] = 2000,
    seed: Seed = 0,
    device: Device = "auto",
    start_from: StartFrom = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Train the network that reads aspect from appearance, on built-in ships, your meshes and your photos."""
    schedule = shiplab.Schedule(epochs, batch, renders, seed, device, start_from, _report, minutes)
    model = shiplab.train_viewpoint(
        sources or (), output, schedule, aspects=aspects, pretrained=pretrained, classes=classes, force=force
    )
    emit([{"model": model}], json)
