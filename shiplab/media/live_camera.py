"""A camera's stream as its newest frame, timed by the wall clock."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from shiplab.errors import InputError, check_choice
from shiplab.media.addresses import is_stream, source_name
from shiplab.media.containers import Arrivals, Unreachable, has_timestamps, open_container
from shiplab.media.feeds import Feed
from shiplab.media.video import VideoFrame, pixel_aspect

STALL_S = 8.0  # a stream with no picture for this long is opened again
_UNDECODED_S = 60.0  # longer than any camera waits between key frames
_ANCHOR_S = 5.0
_JUMP_S = 2.0
_WARM_UP_S = 1.0  # a server starts with the frames it had kept, which come too fast to be timed
_MOST_BEHIND_S = 1.0


class StreamClock:
    """Puts a stream's own stamps on the clock of their arrival.

    The stamps space the frames, which arrive unevenly. The quickest packet of the last few seconds ties them to
    the clock, so a camera whose own clock runs fast or slow, or is set, does no lasting harm.
    """

    def __init__(self) -> None:
        self._delays: deque[tuple[float, float]] = deque()  # stamps and their delays, which rise
        self._stamp_s = math.nan
        self._punctual_s = -math.inf  # when a frame last came in good time

    def add(self, arrival_s: float, stamp_s: float) -> None:
        """Take a packet."""
        if abs(stamp_s - self._stamp_s) > _JUMP_S:
            self._delays.clear()
        self._stamp_s = stamp_s
        while self._delays and self._delays[-1][1] >= arrival_s - stamp_s:
            self._delays.pop()
        self._delays.append((stamp_s, arrival_s - stamp_s))
        while self._delays[0][0] < stamp_s - _ANCHOR_S:
            self._delays.popleft()

    def time_s(self, stamp_s: float | None, arrival_s: float) -> float | None:
        """A frame's time, or None if it was held up on the way. Stamps that never catch up are no longer believed."""
        if stamp_s is None or not abs(stamp_s - self._stamp_s) <= _JUMP_S:
            return arrival_s
        delay_s = self._delays[0][1]
        if arrival_s - self._stamp_s - delay_s < _MOST_BEHIND_S:
            self._punctual_s = arrival_s
            return stamp_s + delay_s
        return None if arrival_s - self._punctual_s < STALL_S + 2 * _ANCHOR_S else arrival_s


class LiveCamera(Feed):
    """Reconnects for ever. Frames that are not taken before the next comes are skipped, so it never falls behind."""

    def __init__(self, address: str, say: Callable[[str], None], rtsp_transport: str = "tcp") -> None:
        check_choice("--rtsp-transport", rtsp_transport, ("tcp", "http"))
        if not is_stream(address):
            raise InputError("watch needs a stream's address, such as rtsp://HOST/PATH. For a file, use shiplab track.")
        super().__init__(source_name(address), say)
        self.frames = 0
        self._taken = 0
        self._address = address
        self._rtsp_transport = rtsp_transport
        self._newest: deque[VideoFrame] = deque(maxlen=1)
        self._fresh = threading.Event()

    def take(self, timeout_s: float) -> VideoFrame | None:
        """The newest frame that was not yet taken, whose `time_s` is UTC seconds; None if none comes in time."""
        self.check()
        self._fresh.wait(timeout_s)
        self._fresh.clear()
        if not self._newest:
            return None
        self._taken += 1
        return self._newest.pop()

    def _read(self) -> None:
        import av

        try:
            container = open_container(self._address, STALL_S, self._rtsp_transport)
        except InputError as error:
            if not self.frames and not isinstance(error, Unreachable):
                raise
            raise OSError(error.reason if isinstance(error, Unreachable) else "refused, or not video") from None
        try:
            with Arrivals(container, STALL_S) as arrivals:
                self._decode(container, arrivals)
        except av.FFmpegError as error:  # its text may hold the whole address
            stalled = isinstance(error, av.ExitError)
            raise OSError(f"no picture for {STALL_S:g} s" if stalled else error.strerror) from None

    def _decode(self, container: Any, arrivals: Arrivals) -> None:
        import av

        clock = StreamClock()
        stamped = has_timestamps(container)
        aspect = pixel_aspect(container.streams.video[0])
        warm_s = time.monotonic() + _WARM_UP_S
        is_skipping = False
        for arrival_s, packet in arrivals:
            if self._closed.is_set():
                return
            if stamped and packet.dts is not None:
                clock.add(arrival_s, float(packet.dts * packet.time_base))
            is_late = time.monotonic() - arrival_s > _MOST_BEHIND_S  # even decoding is too much for this machine
            if is_skipping := is_late or (is_skipping and not packet.is_keyframe):
                self.frames += 1
                continue
            if arrival_s - max(warm_s, self._heard_s or warm_s) > _UNDECODED_S:
                raise OSError(f"nothing that decodes for {_UNDECODED_S:g} s")
            try:
                pictures = packet.decode()
            except av.FFmpegError:
                continue
            for picture in pictures if arrival_s > warm_s else ():
                self.frames += 1
                if (time_s := clock.time_s(picture.time if stamped else None, arrival_s)) is None:
                    continue
                self._heard()
                self._newest.append(VideoFrame(self.frames, time_s + time.time() - time.monotonic(), picture, aspect))
                self._fresh.set()

    def status(self) -> dict[str, Any]:
        """Its health, and how many frames came and were skipped."""
        return super().status() | {"frames": self.frames, "frames_skipped": self.frames - self._taken}
