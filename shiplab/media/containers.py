"""Opening a video file or stream with PyAV, and what it says of its own timing."""

import errno
import queue
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from shiplab.errors import InputError
from shiplab.media.addresses import is_stream, source_name
from shiplab.media.executor import thread_count

MAX_VIDEO_PIXELS = 8192 * 4320
_NO_TIMESTAMPS = 0x80  # FFmpeg's AVFMT_NOTIMESTAMPS
_TIMEOUT_S = 20.0
_MOST_WAITING = 500  # packets of a stream that are held while the reader is busy
_RATE_OVER_S = 1.5  # how long a stream is watched to learn its rate
_FASTEST_LIVE_FPS = 130.0


class Unreachable(InputError):
    """A stream that cannot be opened now, but may be later."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name}: cannot be opened as a video ({reason}). Check the address.")
        self.reason = reason

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return InputError, (str(self),)


def open_container(source: str, timeout_s: float = _TIMEOUT_S, rtsp_transport: str | None = None) -> Any:
    """A PyAV container with a video stream. No error names more of an address than `source_name` does."""
    import av

    name = source_name(source)
    settings: dict[str, Any] = {}
    if int(av.__version__.split(".")[0]) < 19:  # later versions accept titles in any encoding, and not this keyword
        settings["metadata_errors"] = "replace"
    try:
        if is_stream(source):
            # TCP loses no packet. Frames that are read ahead to guess a rate would all seem to arrive at once.
            options = {"rtsp_flags": "prefer_tcp", "fpsprobesize": "0"}
            if rtsp_transport:
                options["rtsp_transport"] = rtsp_transport
            container = av.open(source, container_options=options, timeout=timeout_s, **settings)
        else:
            container = av.open(str(Path(source).absolute()), **settings)
    except (av.FFmpegError, OSError) as error:
        refusals = (av.HTTPUnauthorizedError, av.HTTPForbiddenError, av.ProtocolNotFoundError)
        if is_stream(source) and not isinstance(error, refusals):
            raise Unreachable(name, "no answer" if isinstance(error, av.ExitError) else str(error.strerror)) from None
        fix = "Check the address and its password." if is_stream(source) else "If it was cut short, copy it again."
        raise InputError(f"{name}: cannot be opened as a video ({error.strerror}). {fix}") from None
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise InputError(f"{name}: has no video stream that can be decoded.")
    if container.streams.video[0].width * container.streams.video[0].height > MAX_VIDEO_PIXELS:
        container.close()
        raise InputError(f"{name}: is over the limit of {MAX_VIDEO_PIXELS:,} pixels a frame. Scale it down.")
    decoder = container.streams.video[0].codec_context
    decoder.thread_count = thread_count()
    decoder.thread_type = "SLICE" if is_stream(source) else "AUTO"  # decoding several frames at once delays them
    return container


def has_timestamps(container: Any) -> bool:
    """False for raw H.264, H.265, MJPEG and strings of pictures, to which FFmpeg gives 25 frames a second."""
    kind = container.format
    return not (int(kind.flags) & _NO_TIMESTAMPS or kind.name.endswith("_pipe") or kind.name.startswith("image2"))


def stated_fps(container: Any) -> float | None:
    """The rate that the container or else the codec states, or None."""
    stream = container.streams.video[0]
    rate = (stream.average_rate or stream.guessed_rate) if has_timestamps(container) else stream.codec_context.framerate
    return float(rate) if rate else None


class Arrivals:
    """A live stream's video packets, each with the moment it arrived. They are read however busy the caller is.

    Leaving it closes the container.
    """

    def __init__(self, container: Any, timeout_s: float = _TIMEOUT_S) -> None:
        self.dropped = 0
        self._container = container
        self._timeout_s = timeout_s
        self._waiting: queue.Queue[tuple[float, Any] | Exception | None] = queue.Queue()
        self._left = threading.Event()
        self._first_s: list[float] = []
        self._rate_known = threading.Event()
        self._thread = threading.Thread(target=self._read, name="shiplab-arrivals", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._left.set()
        self._thread.join()  # the container must not be closed under it
        self._container.close()

    def _add(self, now_s: float, packet: Any) -> None:
        if not self._rate_known.is_set():
            self._first_s.append(now_s)
            if now_s - self._first_s[0] > _RATE_OVER_S or len(self._first_s) >= _MOST_WAITING:
                self._rate_known.set()
        if self._waiting.qsize() < _MOST_WAITING:
            self._waiting.put((now_s, packet))
        else:
            self.dropped += 1

    def _read(self) -> None:
        ending = None
        video = self._container.streams.video[0].index
        last_s = time.monotonic()
        try:
            for packet in self._container.demux():
                now_s = time.monotonic()
                if self._left.is_set():
                    break
                if now_s - last_s > self._timeout_s:  # the sound may go on when the picture has stopped
                    raise TimeoutError(errno.ETIMEDOUT, f"no picture for {self._timeout_s:g} s")
                if packet.size and packet.stream.index == video:
                    self._add(now_s, packet)
                    last_s = now_s
        except Exception as error:
            ending = error
        self._rate_known.set()
        self._waiting.put(ending)

    def fps(self) -> float | None:
        """The rate at which the first frames came; None if they came faster than a camera takes them."""
        self._rate_known.wait()
        if len(self._first_s) < 2 or (span_s := self._first_s[-1] - self._first_s[0]) < _RATE_OVER_S:
            return None
        rate = (len(self._first_s) - 1) / span_s
        return rate if rate <= _FASTEST_LIVE_FPS else None

    def __iter__(self) -> Iterator[tuple[float, Any]]:
        while (item := self._waiting.get()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item
