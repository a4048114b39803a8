"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any

from typer import Argument, Option

import shiplab
from shiplab.media import devices

Json = Annotated[bool, Option("--json", help="Print one JSON object a line instead of a table.")]
Force = Annotated[bool, Option("--force", help="Replace files that this command did not write. Never an input.")]
Seed = Annotated[int, Option(help="Seed for everything random.")]
Folder = Annotated[str, Option("--output", "-o", metavar="DIR", help="Folder to write into.")]
Pictures = Annotated[list[str], Argument(metavar="IMAGE_OR_VIDEO...", help="Files, folders or patterns.")]
CameraFile = Annotated[str | None, Option("--camera", metavar="CAM.toml", help="Camera file.")]
SegmenterModel = Annotated[
    str | None,
    Option("--segmenter", metavar="MODEL", help="An ONNX file from `train segmenter`, or a SAM 2.1 name or folder."),
]
DetectorModel = Annotated[
    str | None,
    Option("--detector", metavar="MODEL", help="An ONNX file, ssd, faster-rcnn, or a hub model's name or folder."),
]
ClassNames = Annotated[
    str | None,
    Option("--classes", metavar="A,B", help="The classes, by name or number, that are ships in labels or in a model."),
]
Ignore = Annotated[
    str | None, Option("--ignore", metavar="MASK", help="An image whose light parts are ignored, or a Labelme file.")
]
Quality = Annotated[str, Option(help="draft, standard or high.")]
Fps = Annotated[float | None, Option("--fps", help="Frames a second, for inputs without timestamps.")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")]


def running_on(scheduler: str | None) -> AbstractContextManager[None]:
    """A cluster if one was named, else the local cores."""
    return shiplab.cluster(scheduler) if scheduler else nullcontext()


def with_device(command: Callable[..., None]) -> Callable[..., None]:
    """The same command with `--device`, which says where its networks run."""
    signature = inspect.signature(command)
    if "device" in signature.parameters:
        return command

    @functools.wraps(command)
    def on_device(*, device: str | None, **options: Any) -> None:
        with devices.device(device or devices.chosen_device()):
            command(**options)

    option = Option(metavar="auto|cpu|cuda", help="Where networks run. Unless told, on an NVIDIA GPU if one works.")
    kind = Annotated[str | None, option]
    added = inspect.Parameter("device", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
    on_device.__signature__ = signature.replace(parameters=[*signature.parameters.values(), added])  # type: ignore[attr-defined]
    on_device.__annotations__ = command.__annotations__ | {"device": kind}
    return on_device
