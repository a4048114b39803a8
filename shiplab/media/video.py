"""Video in and out with PyAV. Time comes from the file's own timestamps."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from shiplab.errors import InputError, check_range
from shiplab.geometry.camera import Camera
from shiplab.media.addresses import is_stream as is_stream
from shiplab.media.addresses import source_name as source_name
from shiplab.media.containers import Arrivals, has_timestamps, open_container, stated_fps
from shiplab.media.executor import ahead
from shiplab.media.files import PathLike, atomic, files_in
from shiplab.media.frame_times import FrameTimes
from shiplab.media.images import IMAGE_SUFFIXES, as_image

_CONTAINERS = ".mp4 .mov .mkv .avi .webm .m4v .mpg .mpeg .ts .mts .m2ts .m2t .wmv .asf .flv .3gp .mxf .ogv .vob .dav"
_BARE_CODECS = ".h264 .264 .h265 .265 .hevc .mjpeg .mjpg"
VIDEO_SUFFIXES = frozenset(f"{_CONTAINERS} {_BARE_CODECS}".split())
_TICKS_A_SECOND = 90_000
_BT601 = 6
_PIXELS_AHEAD = 64e6
_LEAST_AHEAD = 6  # frames
_MOST_AHEAD = 32


def planes_of(frame: Any) -> list[np.ndarray]:
    """Views of a PyAV frame's 8-bit planes."""
    return [np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes]


@dataclass(frozen=True)
class VideoFrame:
    """One upright frame with square pixels. Pixels are converted only when asked for."""

    number: int  # from 1, in decoding order
    time_s: float  # from the first frame
    source: Any  # an RGB array or a PyAV frame
    pixel_aspect: float = 1.0  # a stored pixel's width over its height

    def _upright(self, pixels: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.rot90(pixels, round(self.source.rotation / 90)))

    def _as_shown(self, pixels: np.ndarray) -> np.ndarray:
        height, width = pixels.shape[:2]
        if (shown := round(width * self.pixel_aspect)) != width:
            pixels = cv2.resize(pixels, (shown, height), interpolation=cv2.INTER_CUBIC)
        return self._upright(pixels)

    @cached_property
    def image(self) -> np.ndarray:
        """RGB uint8."""
        if isinstance(self.source, np.ndarray):
            return self.source
        return self._as_shown(self.source.to_ndarray(format="rgb24"))

    def scaled(self, size: tuple[int, int]) -> np.ndarray:
        """A new RGB picture of (width, height). The decoder's scaler makes it without the full-size one."""
        if isinstance(self.source, np.ndarray):
            return cv2.resize(self.source, size)
        width, height = size[::-1] if round(self.source.rotation / 90) % 2 else size
        small = self.source.reformat(width, height, interpolation="FAST_BILINEAR")  # with RGB at once, 4x as slow
        return self._upright(small.to_ndarray(format="rgb24"))

    def to_encode(self, size: tuple[int, int]) -> Any:
        """As `scaled`, for `video_writer`, at an even size. It is a PyAV frame where that saves converting colours."""
        if isinstance(self.source, np.ndarray) or self.source.rotation or self.source.format.name != "yuv420p":
            return self.scaled(size)
        return self.source.reformat(*size, interpolation="FAST_BILINEAR")

    @cached_property
    def grey(self) -> np.ndarray:
        """Brightness as uint8, straight from the decoder where it can be."""
        if isinstance(self.source, np.ndarray) or self.source.format.name not in ("yuv420p", "yuvj420p"):
            return cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY)
        return self._as_shown(planes_of(self.source)[0])

    @property
    def stretch(self) -> tuple[float, float]:
        """How much wider and taller `image` is than the upright frame as stored, which is what other tools see."""
        if isinstance(self.source, np.ndarray):
            return 1.0, 1.0
        factor = round(self.source.width * self.pixel_aspect) / self.source.width
        return (1.0, factor) if round(self.source.rotation / 90) % 2 else (factor, 1.0)

    def square_camera(self, camera: Camera) -> Camera:
        """The camera with square pixels, if its file describes the frame as stored. Any other passes through."""
        if self.stretch == (1, 1):
            return camera
        shown = self.grey.shape[::-1]
        stored = (round(shown[0] / self.stretch[0]), round(shown[1] / self.stretch[1]))
        if camera.has_shape_of(shown) or not camera.has_shape_of(stored):
            return camera
        width, height = np.rint(np.multiply(camera.image_size, self.stretch)).astype(int).tolist()
        square = camera.resized((width, height))
        if isinstance(camera.focal_px, tuple) and not np.isclose(*camera.focal_px):
            return square
        return replace(square, focal_px=float(square.matrix[0, 0]))  # one number, or a field of view, is the width's


def is_video(source: PathLike) -> bool:
    """Whether the name is a video's or a stream's."""
    return is_stream(source) or Path(source).suffix.lower() in VIDEO_SUFFIXES


def pixel_aspect(stream: Any) -> float:
    """A stored pixel's width over its height, as the container or else the codec states it."""
    return float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)


def _in_numeric_order(folder: Path) -> list[Path]:
    paths = files_in(folder, IMAGE_SUFFIXES)
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name))


class Video:
    """A video file, a stream address, or a folder of frames at `fps`.

    Frames are timed by `fps` if it is given; else by their timestamps, the codec's own rate, or their arrival in a
    live stream. After iterating, `loss` says what could not be decoded, or is None, and `notes` how times were found.
    """

    def __init__(self, source: PathLike, fps: float | None = None) -> None:
        check_range("--fps", fps, 0, 1000, above=True)
        self.name = source_name(source)
        self.loss: str | None = None
        self.notes: list[str] = []
        self.frame_count: int | None
        self._source = os.fspath(source)
        self._given_fps = fps
        self._files: list[Path] = []
        self._arrivals: Arrivals | None = None
        if not is_stream(source) and Path(source).is_dir():
            self._files = _in_numeric_order(Path(source))
            if not self._files:
                raise InputError(f"{source}: holds no images.")
            self.frame_count = len(self._files)
        else:
            self._container = open_container(self._source)
            self.frame_count = self._container.streams.video[0].frames or None
            fps = fps or stated_fps(self._container) or self._arrival_fps()
        if fps is None:
            raise InputError(f"{self.name}: has no timestamps and states no frame rate. Pass --fps.")
        self.fps = fps

    def _arrival_fps(self) -> float | None:
        if not is_stream(self._source):
            return None
        self._arrivals = Arrivals(self._container)
        if (fps := self._arrivals.fps()) is None:
            self._arrivals.__exit__()
        elif not has_timestamps(self._container):
            self.notes.append("the stream has no timestamps, so its frames were timed as they arrived.")
        return fps

    def again(self) -> "Video | None":
        """Another reader of the same frames; None for a stream."""
        return None if is_stream(self._source) else Video(self._source, self._given_fps)

    def _decoded(self) -> Iterator[tuple[float | None, Any]]:
        """Every frame that decodes, with its stamp if it has one. A bad packet loses only itself."""
        import av

        stamped = has_timestamps(self._container)
        packets = self._arrivals or zip(repeat(None), self._container.demux(self._container.streams.video[0]))
        with self._arrivals or self._container:
            try:
                for arrival_s, packet in packets:
                    try:
                        yield from ((frame.time if stamped else arrival_s, frame) for frame in packet.decode())
                    except av.FFmpegError:
                        self.loss = "some frames are damaged and were skipped"
            except (av.FFmpegError, TimeoutError) as error:
                self.loss = f"reading stopped early ({error.strerror})"
        if self._arrivals and self._arrivals.dropped:
            self.notes.append(f"{self._arrivals.dropped:,} frames were skipped to keep up with the stream.")

    def __iter__(self) -> Iterator[VideoFrame]:
        return self._frames() if is_stream(self._source) else ahead(self._frames(), self._frames_ahead())

    def _frames_ahead(self) -> int:
        """How many frames are decoded early, so that the decoder works on while the caller looks at one."""
        if self._files:
            return _LEAST_AHEAD
        stream = self._container.streams.video[0]
        return int(np.clip(_PIXELS_AHEAD / max(stream.width * stream.height, 1), _LEAST_AHEAD, _MOST_AHEAD))

    def of_one_size(self) -> Iterator[VideoFrame]:
        """The frames up to any whose size differs from the first's."""
        shape = None
        for frame in self:
            if frame.grey.shape != (shape := shape or frame.grey.shape):
                self.loss = f"frame {frame.number} has another size, so the rest was left out"
                return
            yield frame

    def _stated_s(self) -> float:
        """How long the file says that its video is, or 0."""
        stream = self._container.streams.video[0]
        if self._given_fps or not has_timestamps(self._container):
            return 0.0
        if stream.duration:
            return float(stream.duration * stream.time_base)
        return (self._container.duration or 0) / 1e6 if len(self._container.streams) == 1 else 0.0

    def _frames(self) -> Iterator[VideoFrame]:
        if self._files:
            for index, path in enumerate(self._files):
                yield VideoFrame(index + 1, index / self.fps, as_image(path))
            return
        stated_s = self._stated_s()
        aspect = pixel_aspect(self._container.streams.video[0])
        decoded = self._decoded()
        if self._given_fps or not (self._arrivals or has_timestamps(self._container)):
            decoded = ((index / self.fps, frame) for index, (_, frame) in enumerate(decoded))
        times = FrameTimes(decoded, 1 / self.fps)
        time_s = None
        for number, (time_s, frame) in enumerate(times, 1):
            yield VideoFrame(number, time_s, frame, aspect)
        if time_s is None:
            raise InputError(f"{self.name}: no frame can be decoded. If it was cut short, copy it again.")
        if times.mended:
            self.notes.append(f"the timestamps of {times.mended:,} of {number:,} frames were out of line, and mended.")
        elif time_s + max(0.5, 3 / self.fps) < stated_s:
            self.loss = f"only {time_s:.1f} s of {stated_s:.1f} s could be decoded; the file is truncated"


def _as_planes(image: np.ndarray) -> Any:
    """A PyAV frame of an RGB picture, in BT.601. One with an odd side cannot have its colours halved."""
    import av

    if len(image) % 2 or image.shape[1] % 2:
        return av.VideoFrame.from_ndarray(image, format="rgb24")
    return av.VideoFrame.from_ndarray(cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420), format="yuv420p")


@contextmanager
def video_writer(
    path: PathLike, fps: float, *, preset: str = "superfast", quality: int = 18
) -> Iterator[Callable[[Any, float], None]]:
    """Yield `write(image, time_s)`, which adds an RGB array or a PyAV frame to an H.264 MP4.

    Lower `quality` numbers are better.
    """
    import av

    with atomic(path) as partial, av.open(str(partial.absolute()), "w", "mp4") as container:
        options = {"crf": str(quality), "preset": preset, "threads": "2"}  # the same bytes on any machine
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        stream.time_base = stream.codec_context.time_base = Fraction(1, _TICKS_A_SECOND)

        def write(image: Any, time_s: float) -> None:
            frame = _as_planes(image) if isinstance(image, np.ndarray) else image
            if not stream.codec_context.is_open:
                stream.width, stream.height = frame.width, frame.height
                stream.pix_fmt = "yuv420p" if frame.format.name == "yuv420p" else "yuv444p"
                stream.codec_context.colorspace = _BT601 if frame is not image else frame.colorspace
                stream.codec_context.color_range = frame.color_range if frame is image else 0
            frame.pict_type = av.video.frame.PictureType.NONE  # the encoder's choice, not a decoded frame's own
            frame.pts, frame.time_base = round(time_s * _TICKS_A_SECOND), Fraction(1, _TICKS_A_SECOND)
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode(None))
