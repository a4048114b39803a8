"""A video, another tool's detections, or both, as the frames that a monitor takes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from shiplab.errors import InputError, check_range
from shiplab.formats.mot import MotRows, read_mot
from shiplab.media.files import PathLike
from shiplab.media.video import Video, VideoFrame
from shiplab.vision.detections import Detections

MAX_FRAMES = 100_000_000
_MISSED_STRIDES = 1.5


@dataclass(frozen=True, slots=True)
class Frame:
    """`detections` is None where none are given, or the other tool did not look."""

    number: int
    time_s: float
    picture: VideoFrame | None
    detections: Detections | None


class Footage:
    """Iterate for frames. `duration_s` is None where it is not known."""

    def __init__(self, video: PathLike | None, detections: PathLike | MotRows | None, fps: float | None) -> None:
        check_range("--fps", fps, 0, 1000, above=True)
        if video is None and (detections is None or fps is None):
            raise InputError("pass a video, or --detections with --fps.")
        rows = detections if detections is None or isinstance(detections, MotRows) else read_mot(detections)
        if rows and rows.frames[-1] - rows.frames[0] > MAX_FRAMES:
            raise InputError(
                f"--detections spans over the limit of {MAX_FRAMES:,} frames. Its first column must count frames."
            )
        self.video = None if video is None else Video(video, fps)
        self.frame_count = self.video.frame_count if self.video else int(rows.frames[-1]) if rows else None
        self._fps = self.video.fps if self.video else fps or 1
        self._rows = rows
        self.duration_s = self.frame_count and self.frame_count / self._fps

    def __iter__(self) -> Iterator[Frame]:
        return self.frames(self.video.of_one_size() if self.video else None)

    def frames(self, pictures: Iterable[VideoFrame] | None) -> Iterator[Frame]:
        """The frames, with these pictures of the video's."""
        rows = self._rows
        numbers = range(rows.frames[0], rows.frames[-1] + 1) if rows else ()
        if pictures is None:
            frames = (Frame(number, (number - 1) / self._fps, None, None) for number in numbers)
        else:
            frames = (Frame(picture.number, picture.time_s, picture, None) for picture in pictures)
        if rows is None:
            yield from frames
            return
        # A tool that looked at one frame in twenty has not lost its ships in the other nineteen.
        stride = np.median(np.diff(np.unique(rows.frames))) if len(numbers) > 1 else 1
        looked = -np.inf
        for frame in frames:
            own = rows.at(frame.number)
            stretch = frame.picture.stretch if frame.picture else (1, 1)  # other tools see the pixels as stored
            found = Detections((rows.boxes[own] + 0.5) * np.tile(stretch, 2) - 0.5, rows.scores[own])
            if len(found) or frame.number - looked > _MISSED_STRIDES * stride - 1:
                looked = frame.number
            yield Frame(frame.number, frame.time_s, frame.picture, found if looked == frame.number else None)
