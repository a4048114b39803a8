"""`shiplab watch`: a monitor on a live camera, for as long as it is left running."""

import math
import re
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.ais.reports import Window
from shiplab.ais.sources import OLDEST_S, AisFeed, ais_feed
from shiplab.errors import InputError, check_range
from shiplab.formats.classes import Classes
from shiplab.formats.times import iso_time
from shiplab.geometry.camera import Camera
from shiplab.library.library import Library
from shiplab.media.files import PathLike
from shiplab.media.live_camera import LiveCamera
from shiplab.media.video import VideoFrame
from shiplab.motion.states import ShipState, site_of
from shiplab.pipelines.annotated import draw_states
from shiplab.pipelines.inputs import load_camera
from shiplab.pipelines.monitor import Monitor
from shiplab.pipelines.plotter import Plotter
from shiplab.pipelines.stopping import Stop
from shiplab.pipelines.watch_files import WatchFolder, watch_folder
from shiplab.vision.detections import Detector
from shiplab.vision.detector import load_detector

_WAIT_S = 0.2
_BLIND_S = 3.0  # with no frame for this long, the ships are lost and the status is no longer `ok`
_CLOCK_SET_S = 5.0  # a longer step back of the wall clock starts the tracks afresh
_PICTURE_WIDTH = 1280


class _Watch:
    """One run's inputs, monitor and outputs."""

    def __init__(
        self,
        make_monitor: Callable[..., Monitor],
        video: LiveCamera,
        ais: AisFeed | None,
        files: WatchFolder,
        sinks: list[Callable[[list[ShipState]], None]],
        say: Callable[[str], None],
    ) -> None:
        self._make_monitor = make_monitor
        self._monitor = make_monitor(first_id=files.next_id)
        self._video = video
        self._ais = ais
        self._files = files
        self._sinks = sinks
        self._say = say
        self._started_s = time.time()
        self._frame: VideoFrame | None = None
        self._ships = 0
        self._said: set[str] = set()
        self._reported_second = 0
        self._status_s = -math.inf

    def _start_afresh(self, why: str) -> None:
        self._say(f"{why}, so the tracks start afresh.")
        old = self._monitor
        self._monitor = self._make_monitor(first_id=old.next_id)
        for reports in old.ais.within(Window()).values():
            for report in reports:
                self._monitor.add_ais(report)

    def _observe(self, frame: VideoFrame) -> None:
        if last := self._frame:
            if (frame.source.width, frame.source.height) != (last.source.width, last.source.height):
                self._start_afresh("the picture's size changed")
            elif frame.time_s < last.time_s - _CLOCK_SET_S:
                self._start_afresh("the clock was set back")
            elif frame.time_s <= last.time_s:
                return
        self._monitor.observe(frame, frame.time_s, number=frame.number)
        self._frame = frame
        if int(frame.time_s) != self._reported_second:
            self._reported_second = int(frame.time_s)
            self._report(frame, self._monitor.present())

    def _report(self, frame: VideoFrame, states: list[ShipState]) -> None:
        self._ships = len(states)
        self.write_status()
        self._files.append(states)
        for sink in self._sinks:
            sink(states)
        height, width = frame.grey.shape
        scale = min(_PICTURE_WIDTH / width, 1)
        picture = frame.scaled((round(width * scale), round(height * scale)))
        draw_states(picture, states, scale)
        self._files.write_picture(picture)

    def _state(self) -> str:
        if self._frame is None or not self._video.is_up or time.time() - self._frame.time_s > _BLIND_S:
            return "no_video"
        if not self._monitor.view_is_known:
            return "camera_moved"
        return "no_ais" if self._ais and not self._ais.is_up else "ok"

    def write_status(self, state: str | None = None) -> None:
        """Write `status.json`, and say each of the monitor's notes once, whatever the counts in it come to."""
        notes = {re.sub(r"[\d.,]+", "", note)[:24]: note for note in self._monitor.notes}
        for kind, note in notes.items():
            if kind not in self._said:
                self._say(f"note: {note}")
        self._said = set(notes)
        status = {
            "state": state or self._state(),
            "time_utc": iso_time(time.time()),
            "started_utc": iso_time(self._started_s),
            "last_frame_utc": self._frame and iso_time(self._frame.time_s),
            "ships": self._ships,
            "video": self._video.status(),
            "ais": self._ais and self._ais.status(),
            "notes": list(notes.values()),
        }
        self._files.write_status(status, self._monitor.next_id)
        self._status_s = time.monotonic()

    def step(self) -> None:
        """Take what has come, waiting a moment for a frame."""
        frame = self._video.take(_WAIT_S)
        for report in self._ais.take() if self._ais else ():
            self._monitor.add_ais(report)
        if frame:
            self._observe(frame)
        elif time.monotonic() - self._status_s > 1 + _WAIT_S:
            if self._ships and self._state() == "no_video":
                self._ships = 0
                for sink in self._sinks:
                    sink([])
            self._monitor.ais.forget_before(time.time() - OLDEST_S)
            self.write_status()


def watch(
    url: str,
    output: PathLike,
    *,
    camera: PathLike | Camera | None = None,
    ais: PathLike | None = None,
    nmea: str | None = None,
    detector: PathLike | Detector | None = None,
    classes: Classes = None,
    segmenter: PathLike | None = None,
    library: PathLike | Library | None = None,
    ignore: PathLike | np.ndarray | None = None,
    dehaze: str = "auto",
    water_level_m: float = 0.0,
    rtsp_transport: str = "tcp",
    duration_s: float | None = None,
    force: bool = False,
    on_ships: Callable[[list[ShipState]], None] | None = None,
    on_message: Callable[[str], None] | None = None,
) -> None:
    """Follow a live stream until Ctrl-C, SIGTERM or the end of `duration_s`.

    `on_ships` gets the ships each second, once they are written; their `time_s` is UTC seconds since 1970.
    `on_message` gets what the user should know, such as a lost connection, and may be called from any thread.
    """
    check_range("--duration", duration_s, 0, above=True)
    say = on_message or (lambda message: None)
    video = LiveCamera(url, say, rtsp_transport)
    lens = None if camera is None else load_camera(camera)
    if lens and lens.calibration:  # its offset is that of a recording's clock, and these times are the wall's
        lens = replace(lens, calibration=replace(lens.calibration, clock_offset_s=0.0))
    site = site_of(lens) if lens else None
    if (ais or nmea) and not site:
        raise InputError("--ais and --nmea need a --camera with latitude_deg, longitude_deg and azimuth_deg.")
    parts: dict[str, Any] = {
        "detector": load_detector(detector, classes),
        "outliner": segmenter,
        "library": library,
        "ignore": ignore,
    }
    make_monitor = partial(Monitor, lens, **parts, dehaze=dehaze, water_level_m=water_level_m, start=0.0, lag_s=0.0)
    with Stop() as stop, ExitStack() as stack:
        files = stack.enter_context(watch_folder(Path(output), (camera, ais, detector, *parts.values()), force))
        sinks = [on_ships] if on_ships else []
        if nmea:
            sinks.append(stack.enter_context(closing(Plotter(nmea, say))).send)
        feed = stack.enter_context(ais_feed(ais, site, say)) if ais else None
        run = _Watch(make_monitor, video, feed, files, sinks, say)
        stack.enter_context(video)
        end_s = time.monotonic() + (duration_s or math.inf)
        try:
            while not stop.requested and time.monotonic() < end_s:
                run.step()
        except Exception:
            with suppress(InputError):
                run.write_status("failed")
            raise
        run.write_status("stopped")
