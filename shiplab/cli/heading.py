"""`shiplab heading` and `shiplab demo`."""

from typing import Annotated

from typer import Argument, Option

import shiplab
from shiplab.cli.options import CameraFile, Folder, Force, Json, Scheduler, Seed, SegmenterModel, running_on
from shiplab.cli.output import emit, say

_COLUMNS = (
    "image",
    "status",
    "heading_deg",
    "heading_sigma_deg",
    "reference",
    "aspect_deg",
    "range_m",
    "iou",
    "method",
    "library",
    "message",
)


def _sides(box: str) -> list[float]:
    try:
        return [float(side) for side in box.strip("[]() ").replace(",", " ").split()]
    except ValueError as error:
        raise shiplab.InputError(f"--box is {box!r}; it must be four numbers, such as 40,80,600,310.") from error


def heading(
    images: Annotated[list[str], Argument(metavar="IMAGE...", help="Files, folders or patterns.")],
    library: Annotated[list[str] | None, Option(metavar="LIB.h5", help="A library, or a folder of them.")] = None,
    mask: Annotated[bool, Option("--mask", help="The inputs are masks or Labelme files, not photos.")] = False,
    camera: CameraFile = None,
    box: Annotated[str | None, Option(metavar="L,T,R,B", help="Measure only the ship in this box, in pixels.")] = None,
    segmenter: SegmenterModel = None,
    viewpoint: Annotated[str | None, Option(metavar="MODEL", help="An ONNX file from `train viewpoint`.")] = None,
    method: Annotated[str, Option(help="fit, appearance, or the paper's ssim, ms-ssim or learned.")] = "fit",
    enhance: Annotated[bool, Option("--enhance", help="Apply the paper's enhancement first.")] = False,
    overlay: Annotated[
        str | None, Option(metavar="DIR", help="Draw each answer on its picture, in this folder.")
    ] = None,
    force: Force = False,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Measure each ship's heading in photos or masks. A photo needs nothing else; a library makes it sharper."""
    with running_on(scheduler):
        results = shiplab.iter_headings(
            images,
            library,
            mask=mask,
            camera=camera,
            method=method,
            segmenter=segmenter,
            enhance=enhance,
            overlay=overlay,
            box=None if box is None else _sides(box),
            viewpoint=viewpoint,
            force=force,
        )
        emit(results, json, _COLUMNS)


def demo(output: Folder = "shiplab-demo", seed: Seed = 0, force: Force = False, json: Json = False) -> None:
    """Go from a mesh to a photo to a heading to an overlay."""
    say("Rendering the cargo ship and measuring a photo of it.")
    truth, result = shiplab.demo(output, seed=seed, force=force)
    emit([result], json, _COLUMNS)
    say(f"The true heading is {truth.heading_deg:.2f} deg, at {truth.range_m:.1f} m. See {output}/overlay/photo.png.")
