"""Commands that turn pictures into pictures: `degrade`, `enhance`, `dehaze` and `segment`.

Each takes an array and returns one, or takes files, folders, patterns and videos and writes into a folder.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.errors import InputError, check_choice
from shiplab.media.executor import imap, progress
from shiplab.media.files import Inputs, PathLike, expand
from shiplab.media.guard import claim
from shiplab.media.images import IMAGE_SUFFIXES, as_image, write_image
from shiplab.media.video import VIDEO_SUFFIXES, Video, VideoFrame, is_video, source_name, video_writer
from shiplab.pipelines.inputs import copy_paths, each_input
from shiplab.vision.degradation import Degradation
from shiplab.vision.dehazers import make_dehazer
from shiplab.vision.enhancement import STEPS, enhance_image
from shiplab.vision.segmenter import Segmenter, load_segmenter, paste
from shiplab.vision.water import find_surfaces

Source = Inputs | np.ndarray  # an array gives an array back, and paths give a list of `Written`
Change = Callable[[VideoFrame], np.ndarray]


@dataclass(frozen=True, slots=True)
class Written:
    """What became of one input. `status` is `ok` or `error`."""

    input: str
    output: str | None
    status: str = "ok"
    message: str | None = None


def _convert(
    command: str,
    inputs: Source,
    output: PathLike,
    change_for: Callable[[int, str | None], Change],
    fps: float | None,
    force: bool,
    *,
    in_order: bool = False,
) -> Any:
    """Apply `change_for(index, path)` to each input's frames; `in_order` when it remembers earlier ones."""
    if isinstance(inputs, np.ndarray):
        return change_for(0, None)(VideoFrame(1, 0.0, as_image(inputs)))
    sources = expand(inputs, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    targets = copy_paths(sources, output)

    def work(index: int) -> list[Written]:
        source, target = sources[index], targets[index]
        change = change_for(index, source)
        if not is_video(source):
            write_image(target, change(VideoFrame(1, 0.0, as_image(source))))
            return [Written(source, str(target))]
        video = Video(source, fps)
        changed = (map if in_order else imap)(lambda frame: (as_image(change(frame)), frame.time_s), video)
        with video_writer(target, video.fps) as write:
            for image, time_s in progress(changed, Path(video.name).name, video.frame_count):
                write(image, time_s)
        return [Written(video.name, str(target), message=video.loss)]

    def failed(index: int, why: str) -> Written:
        return Written(source_name(sources[index]), None, "error", why)

    with claim(command, targets, inputs=sources, force=force):
        return list(each_input(work, failed, range(len(sources)), "Writing"))


def _relative_depth(image_path: str) -> np.ndarray | None:
    """For a frame that `render --frames --depth` wrote, each pixel's distance over the ship's."""
    path = Path(image_path).absolute()
    depth_file, mask_file = (
        (path.parent.parent / "depth" / path.name).with_suffix(".npy"),
        path.parent.parent / "masks" / path.name,
    )
    if path.parent.name != "images" or not (depth_file.exists() and mask_file.exists()):
        return None
    depth = np.load(depth_file)
    return np.asarray(depth / np.median(depth[as_image(mask_file)[..., 0] > 0]))


def degrade(
    inputs: Source,
    output: PathLike = "degraded",
    *,
    noise: float = 0.0,
    droplets: float = 0.0,
    haze: float = 0.0,
    low_light: float = 1.0,
    blur_px: float = 0.0,
    jpeg: int | None = None,
    seed: int = 0,
    fps: float | None = None,
    force: bool = False,
) -> Any:
    """Add the faults that `Degradation` describes. The n-th input uses `seed + n`, counting from 0."""
    faults = Degradation(noise, droplets, haze, low_light, blur_px, jpeg, seed)
    if faults == Degradation(seed=seed):
        raise InputError("no degradation was chosen. Pass --noise, --droplets, --haze, --low-light, --blur or --jpeg.")

    def change_for(index: int, path: str | None) -> Change:
        own, depth = replace(faults, seed=seed + index), _relative_depth(path) if haze and path else None
        return lambda frame: own.apply(
            frame.image, frame.number - 1, depth if depth is None or depth.shape == frame.image.shape[:2] else None
        )

    return _convert("degrade", inputs, output, change_for, fps, force)


def enhance(
    inputs: Source,
    output: PathLike = "enhanced",
    *,
    steps: Sequence[str] = tuple(STEPS),
    fps: float | None = None,
    force: bool = False,
) -> Any:
    """Apply the heading paper's `gain`, `bilateral` and `msrcr`, or some of them."""
    for step in steps:
        check_choice("--step", step, STEPS)
    return _convert(
        "enhance", inputs, output, lambda index, path: lambda frame: enhance_image(frame.image, steps), fps, force
    )


def dehaze(
    inputs: Source,
    output: PathLike = "dehazed",
    *,
    method: str = "airlight",
    model: PathLike | None = None,
    fps: float | None = None,
    force: bool = False,
) -> Any:
    """Remove haze by one of `dehazers.METHODS`. `model` is a file from `shiplab train dehazer`."""
    make_dehazer(method, model)

    def change_for(index: int, path: str | None) -> Change:
        dehazer = make_dehazer(method, model)
        return lambda frame: dehazer(frame.image, frame.time_s)

    return _convert("dehaze", inputs, output, change_for, fps, force, in_order=True)


def segment(
    inputs: Source,
    output: PathLike = "masks",
    *,
    segmenter: PathLike | Segmenter | None = None,
    water: bool = False,
    fps: float | None = None,
    force: bool = False,
) -> Any:
    """Mark every ship, or else the `water`, with 255 on 0, at the input's size."""
    if water and segmenter is not None:
        raise InputError("--water uses the bundled detector's mask. Leave out --segmenter.")
    if water:
        return _convert(
            "segment",
            inputs,
            output,
            lambda index, path: lambda frame: (find_surfaces(frame.image).water() > 127) * np.uint8(255),
            fps,
            force,
        )
    find = load_segmenter(segmenter, both_ways=True)
    return _convert(
        "segment",
        inputs,
        output,
        lambda index, path: lambda frame: (paste(find(frame.image), frame.image.shape) > 127) * np.uint8(255),
        fps,
        force,
    )
