"""`shiplab detect`: ships' boxes in images and video."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from shiplab.errors import check_range
from shiplab.formats.classes import Classes
from shiplab.media.executor import imap, progress
from shiplab.media.files import Inputs, PathLike, expand
from shiplab.media.guard import claim
from shiplab.media.images import IMAGE_SUFFIXES, as_image, draw_box, write_image
from shiplab.media.video import VIDEO_SUFFIXES, Video, VideoFrame, is_video, source_name, video_writer
from shiplab.pipelines.inputs import copy_paths, each_input, load_ignored
from shiplab.vision.detections import Detector, thresholds_of
from shiplab.vision.detector import load_detector


@dataclass(frozen=True, slots=True)
class Detected:
    """One ship. `frame` and `time_s` are None in a still image; a failed input has `status` `error` and no box."""

    image: str | None
    frame: int | None = None
    time_s: float | None = None
    box_px: tuple[float, ...] | None = None
    score: float | None = None
    status: str = "ok"
    message: str | None = None


def detect(
    inputs: Inputs | np.ndarray,
    output: PathLike | None = None,
    *,
    detector: PathLike | Detector | None = None,
    least_score: float | None = None,
    ignore: PathLike | np.ndarray | None = None,
    classes: Classes = None,
    fps: float | None = None,
    force: bool = False,
) -> list[Detected]:
    """One record a ship. `ignore` is a mask of regions to leave out, and `output` a folder for annotated copies.

    `classes` names those of another tool's model that are ships. `fps` is for video that has no timestamps.
    `least_score` is the detector's own unless given.
    """
    check_range("--min-score", least_score, 0, 1, above=True)
    find = load_detector(detector, classes)
    least = least_score or thresholds_of(find).ship
    ignored = load_ignored(ignore)

    def look(name: str | None, image: np.ndarray, frame: VideoFrame | None = None) -> tuple[list[Detected], np.ndarray]:
        found = find(image, least).outside(ignored(image.shape))
        records = [
            Detected(name, frame.number if frame else None, frame.time_s if frame else None, tuple(box), score)
            for box, score in zip(found.boxes.tolist(), found.scores.tolist(), strict=True)
        ]
        picture = image if output is None else image.copy()
        for box, score in zip(found.boxes, found.scores, strict=True) if output is not None else ():
            draw_box(picture, box, f"{score:.2f}", (40, 230, 90))
        return records, picture

    if isinstance(inputs, np.ndarray):
        return look(None, as_image(inputs))[0]
    sources = expand(inputs, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    names = [source_name(source) for source in sources]
    targets = None if output is None else copy_paths(sources, output)

    def through(video: Video, index: int) -> Iterator[Detected]:
        looks = imap(lambda frame: (*look(names[index], frame.image, frame), frame.time_s), video)
        with video_writer(targets[index], video.fps) if targets else nullcontext() as write:
            for records, picture, time_s in progress(looks, "Detecting", video.frame_count):
                yield from records
                if write:
                    write(picture, time_s)
        if video.loss:
            yield Detected(names[index], status="error", message=f"{video.name}: {video.loss}.")

    def work(index: int) -> list[Detected]:
        if is_video(sources[index]):
            return list(through(Video(sources[index], fps), index))
        records, picture = look(sources[index], as_image(sources[index]))
        if targets:
            write_image(targets[index], picture)
        return records

    def failed(index: int, why: str) -> Detected:
        return Detected(names[index], status="error", message=why)

    with claim("detect", targets or (), inputs=(sources, ignore), force=force):
        return list(each_input(work, failed, range(len(sources)), "Detecting"))
