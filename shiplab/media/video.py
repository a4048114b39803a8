"""Video in and out with PyAV. Time comes from the file's own timestamps."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from shiplab.errors import InputError, check_range
from shiplab.media.executor import ahead
from shiplab.media.files import PathLike, atomic, files_in
from shiplab.media.images import IMAGE_SUFFIXES, as_image

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v", ".mpg", ".mpeg", ".ts", ".mts", ".wmv", ".flv"}
)
MAX_VIDEO_PIXELS = 8192 * 4320
_TICKS_A_SECOND = 90_000


@dataclass(frozen=True)
class VideoFrame:
    """One upright frame. Pixels are converted only when asked for."""

    number: int  # from 1, in decoding order
    time_s: float  # from the first frame
    source: Any  # an RGB array or a PyAV frame

    def _upright(self, pixels: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.rot90(pixels, round(self.source.rotation / 90)))

    @cached_property
    def image(self) -> np.ndarray:
        """RGB uint8."""
        return (
            self.source
            if isinstance(self.source, np.ndarray)
            else self._upright(self.source.to_ndarray(format="rgb24"))
        )

    def scaled(self, size: tuple[int, int]) -> np.ndarray:
        """A new RGB picture of (width, height). The decoder's scaler makes it without the full-size one."""
        if isinstance(self.source, np.ndarray):
            return cv2.resize(self.source, size)
        width, height = size[::-1] if round(self.source.rotation / 90) % 2 else size
        small = self.source.reformat(width, height, interpolation="FAST_BILINEAR")  # with RGB at once, 4x as slow
        return self._upright(small.to_ndarray(format="rgb24"))

    @cached_property
    def grey(self) -> np.ndarray:
        """Brightness as uint8, straight from the decoder where it can be."""
        if isinstance(self.source, np.ndarray) or self.source.format.name not in ("yuv420p", "yuvj420p"):
            return cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY)
        plane = self.source.planes[0]
        return self._upright(np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width])


def is_video(path: PathLike) -> bool:
    """Whether the name is a video's."""
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def is_stream(source: PathLike) -> bool:
    """Whether this is an address and not a file."""
    return "://" in str(source)


class Video:
    """A video file, a stream address, or a folder of frames at `fps`.

    After iterating, `loss` says what could not be decoded, or is None.
    """

    def __init__(self, source: PathLike, fps: float | None = None) -> None:
        check_range("--fps", fps, 0, 1000, above=True)
        self.name = (
            re.sub(r"(?<=://)[^/]*@|(?<=\?).*", "", str(source)) if is_stream(source) else str(source)
        )  # no passwords
        self.loss: str | None = None
        self._source, self._given_fps, self._files = str(source), fps, None
        if Path(source).is_dir():
            paths = files_in(Path(source), IMAGE_SUFFIXES)
            self._files = sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name))
            if not paths or fps is None:
                raise InputError(
                    f"{source}: "
                    + ("a folder of frames has no timestamps. Pass --fps." if paths else "holds no images.")
                )
            self.fps, self.frame_count = fps, len(paths) or None
            return
        self._container = self._open()
        stream = self._container.streams.video[0]
        self.fps, self.frame_count = (
            fps or float(stream.average_rate or stream.guessed_rate or 25),
            stream.frames or None,
        )

    def again(self) -> "Video | None":
        """Another reader of the same frames; None for a stream."""
        return None if is_stream(self._source) else Video(self._source, self._given_fps)

    def _open(self) -> Any:
        import av

        try:
            container = (
                av.open(self._source, timeout=20)
                if is_stream(self._source)
                else av.open(str(Path(self._source).absolute()))
            )
        except (av.FFmpegError, OSError) as error:
            raise InputError(
                f"{self.name}: cannot be opened as a video ({error.strerror}). If it was cut short, copy it again."
            ) from None
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise InputError(f"{self.name}: has no video stream that can be decoded.")
        if container.streams.video[0].width * container.streams.video[0].height > MAX_VIDEO_PIXELS:
            raise InputError(f"{self.name}: is over the limit of {MAX_VIDEO_PIXELS:,} pixels a frame. Scale it down.")
        return container

    def _decoded(self) -> Iterator[Any]:
        """Every frame that decodes; a bad packet loses only itself."""
        import av

        with self._container as container:
            try:
                for packet in container.demux(container.streams.video[0]):
                    try:
                        yield from packet.decode()
                    except av.FFmpegError:
                        self.loss = "some frames are damaged and were skipped"
            except av.FFmpegError as error:
                self.loss = f"reading stopped early ({error.strerror})"

    def __iter__(self) -> Iterator[VideoFrame]:
        return self._frames() if is_stream(self._source) else ahead(self._frames(), 6)

    def of_one_size(self) -> Iterator[VideoFrame]:
        """The frames up to any whose size differs from the first's."""
        shape = None
        for frame in self:
            if frame.grey.shape != (shape := shape or frame.grey.shape):
                self.loss = f"frame {frame.number} has another size, so the rest was left out"
                return
            yield frame

    def _frames(self) -> Iterator[VideoFrame]:
        if self._files is not None:
            yield from (
                VideoFrame(index + 1, index / self.fps, as_image(path)) for index, path in enumerate(self._files)
            )
            return
        stream = self._container.streams.video[0]
        stated_s = (
            float(stream.duration * stream.time_base) if stream.duration else (self._container.duration or 0) / 1e6
        )
        stated_s *= bool(stream.duration) or len(self._container.streams) == 1
        number, start_s, time_s = 0, None, -1 / self.fps
        for number, frame in enumerate(self._decoded(), 1):
            stamp_s = None if self._given_fps else frame.time
            if stamp_s is not None and (start_s is None or stamp_s - start_s <= time_s):
                start_s = stamp_s - time_s - 1 / self.fps  # the first frame, or a clock that jumped back
            time_s = (number - 1) / self.fps if stamp_s is None else stamp_s - start_s
            yield VideoFrame(number, time_s, frame)
        if not number:
            raise InputError(f"{self.name}: no frame can be decoded. If it was cut short, copy it again.")
        if not self._given_fps and time_s + max(0.5, 3 / self.fps) < stated_s:
            self.loss = f"only {time_s:.1f} s of {stated_s:.1f} s could be decoded; the file is truncated"


@contextmanager
def video_writer(
    path: PathLike, fps: float, *, preset: str = "superfast", quality: int = 18
) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yield `write(image, time_s)`, which adds an RGB frame to an H.264 MP4. Lower `quality` numbers are better."""
    import av

    with atomic(path) as partial, av.open(str(partial.absolute()), "w", "mp4") as container:
        options = {"crf": str(quality), "preset": preset, "threads": "2"}  # the same bytes on any machine
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        stream.time_base = stream.codec_context.time_base = Fraction(1, _TICKS_A_SECOND)

        def write(image: np.ndarray, time_s: float) -> None:
            height, width = image.shape[:2]
            even = height % 2 == width % 2 == 0
            if not stream.codec_context.is_open:
                stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p" if even else "yuv444p"
                stream.codec_context.colorspace = 6  # BT.601, as the conversion below is
            planes = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420) if even else image
            frame = av.VideoFrame.from_ndarray(planes, format="yuv420p" if even else "rgb24")
            frame.pts, frame.time_base = round(time_s * _TICKS_A_SECOND), Fraction(1, _TICKS_A_SECOND)
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode(None))
