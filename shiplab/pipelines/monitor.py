"""The streaming core: frames in, each ship's state out. It writes no file."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from statistics import median
from typing import Literal

import numpy as np

from shiplab.ais.reports import Report
from shiplab.ais.store import AisStore
from shiplab.errors import InputError, check_choice, check_range
from shiplab.formats.times import parse_start
from shiplab.geometry.camera import Camera
from shiplab.library.library import Library
from shiplab.library.store import as_library
from shiplab.media.files import PathLike
from shiplab.media.images import as_image
from shiplab.media.video import VideoFrame
from shiplab.motion.ais_ships import MOORED_S
from shiplab.motion.estimate import Motion
from shiplab.motion.estimator import METHODS, Estimator
from shiplab.motion.states import Estimate, ShipState, Sightings, site_of, states_of
from shiplab.pipelines.close_looks import CloseLooks
from shiplab.pipelines.inputs import load_ignored
from shiplab.pipelines.observe import Observer
from shiplab.pipelines.parts import camera_over_water, hull_of, load_outliner, load_quick_viewpoint, load_tracker
from shiplab.tracking.history import History
from shiplab.tracking.observations import Tick, Track
from shiplab.tracking.outlines import Outliner
from shiplab.tracking.settings import TIME_SLACK_S, TrackSettings
from shiplab.tracking.trackers import Tracker
from shiplab.vision.clearing import Clearer
from shiplab.vision.detections import Detections, Detector, thresholds_of
from shiplab.vision.detector import load_detector
from shiplab.vision.viewpoint import Viewpoint

LAG_S = 45.0
_BLOCK_S = 30.0  # rows settle this many seconds at a time
_HISTORY_S = 60.0  # a ship forgets its past within this time
_PRESENT_HISTORY_S = 40.0
_LEAST_STEPS = 6  # each of these spans holds at least so many of the detector's steps
_REFIT_S = 1.0  # for a new ship
_REFIT_SHARE = 0.1  # of the time for which an older one has been seen
_LONGEST_REFIT_S = 3.0
_REFIT_AT_REST_S = 5.0
_MOST_REFITS = 6  # at a time; the others are carried on until their turn
_EPOCH_S = 1e9  # a later time counts from 1970


class Monitor:
    """Follows the ships in one camera's frames, in flat memory.

    `detector`, `outliner` and `viewpoint` are files or callables, the bundled networks by default; the last two may
    be False to go without. `start` is the UTC of time 0, and is not needed if times are UTC seconds since 1970.
    `lag_s` is how much later video a smoothed row waits for.
    """

    def __init__(
        self,
        camera: PathLike | Camera | None = None,
        *,
        detector: PathLike | Detector | None = None,
        outliner: PathLike | Outliner | Literal[False] | None = None,
        tracker: str | Tracker = "ship",
        viewpoint: PathLike | Viewpoint | Literal[False] | None = None,
        library: PathLike | Library | None = None,
        ignore: PathLike | np.ndarray | None = None,
        dehaze: str = "auto",
        speed_method: str = "hull",
        water_level_m: float = 0.0,
        min_score: float | None = None,
        start: str | datetime | float | None = None,
        first_id: int = 1,
        lag_s: float = LAG_S,
        settings: TrackSettings = TrackSettings(),
    ) -> None:
        check_choice("--speed-method", speed_method, METHODS)
        check_choice("--dehaze", dehaze, ("auto", "on", "off"))
        check_range("--min-score", min_score, 0, 1, above=True)
        lens = None if camera is None else camera_over_water(camera, water_level_m)
        known = None if library is None else as_library(library)
        finder = load_detector(detector)
        scores = thresholds_of(finder).with_ship(min_score)
        linker = load_tracker(tracker, scores)
        outlines = outliner is not False and speed_method == "hull" and bool(lens or linker.fills_gaps)

        def looks() -> CloseLooks:
            shapes = load_outliner(outliner or None, known is not None) if outlines else None
            aspects = None if viewpoint is False else load_quick_viewpoint(viewpoint)
            return CloseLooks(shapes, aspects, known, scores.ship, settings)

        clearer = None if dehaze == "off" else Clearer(dehaze == "on")
        self.ais = AisStore()
        self.start_s = parse_start(start) if isinstance(start, str | datetime) else start
        self._observer = Observer(lens, finder, linker, looks, load_ignored(ignore), clearer, scores.ship, settings)
        self._history = History(linker.fills_gaps, scores, settings.least_track_s, first_id)
        self._estimator = Estimator(
            speed_method, None if known is None else hull_of(known, lens, speed_method), self.ais
        )
        self._tracker = linker
        self._lag_s = lag_s
        self._coast_s = settings.coast_s
        self._unsettled: deque[Tick] = deque()
        self._steps_s: deque[float] = deque(maxlen=_LEAST_STEPS + 1)
        self._now: Tick | None = None
        self._fits: dict[int, tuple[float, Estimate]] = {}  # the latest causal ones, and when each is due again
        self._present: tuple[int, dict[int, Track]] = (-1, {})  # the ships as of one step

    @property
    def camera(self) -> Camera | None:
        """The camera in use: the given one, fitted to the picture."""
        return self._observer.camera

    @property
    def next_id(self) -> int:
        """The first id that has not been given out."""
        return self._history.next_id

    @property
    def view_is_known(self) -> bool:
        """False while positions are withheld because the camera has moved."""
        return self._now is None or self._now.located

    @property
    def notes(self) -> list[str]:
        """What the user should know about the run so far."""
        observer = self._observer
        notes = observer.view.notes if observer.view else []
        if self.camera is None:
            notes.append("there are no speeds without --camera.")
        if observer.dehazed_s:
            notes.append(f"haze was measured, and {observer.dehazed_s:.0f} s of video was dehazed.")
        left_out = [f"{count:,} track{'s' * (count > 1)} that {why}" for why, count in self._history.discarded.items()]
        if observer.too_faint:
            left_out.append(
                f"{observer.too_faint:,} boxes that scored under {self._tracker.least_score:g} (see --min-score)"
            )
        return notes + self._estimator.notes + [f"left out {'; '.join(left_out)}."] * bool(left_out)

    def add_ais(self, report: Report) -> None:
        """Take a position report, in any order. One without a time is stamped with the latest frame's."""
        if self.camera is None or not site_of(self.camera):
            raise InputError("AIS needs a camera with latitude_deg, longitude_deg and azimuth_deg.")
        if self._now and report.time_s is None:
            report = replace(report, time_s=(self.start_s or 0) + self._now.time_s)
        if self._now and self.start_s is None and (report.time_s or 0) > _EPOCH_S:
            raise InputError("AIS times are UTC, so pass start=, the UTC of time 0, or give the frames UTC times.")
        self.ais.add(report)

    def update(
        self, image: np.ndarray | VideoFrame | None, time_s: float, detections: Detections | None = None
    ) -> list[ShipState]:
        """Take the next RGB frame, and return each ship's present state. Nothing later is used."""
        self.observe(image, time_s, detections)
        return self.present()

    def observe(
        self,
        image: np.ndarray | VideoFrame | None,
        time_s: float,
        detections: Detections | None = None,
        number: int | None = None,
    ) -> None:
        """Take the next frame, or only its detections. If the first comes with detections, no detector is run."""
        last = self._now
        if not math.isfinite(time_s) or (last and time_s <= last.time_s):
            raise InputError(f"time_s is {time_s}, but each frame's time must be later than the last one's.")
        if self.start_s is None and time_s > _EPOCH_S:
            self.start_s = 0.0
        if (
            last
            and self._unsettled
            and last.time_s - self._unsettled[0].time_s > self._span_s(self._lag_s) + 2 * _BLOCK_S
        ):
            self._forget(self._take(self._unsettled[0].time_s + _BLOCK_S)[-1].time_s)  # nobody asked for these
        number = (last.number + 1 if last else 1) if number is None else number
        frame = None
        if isinstance(image, VideoFrame):
            frame = image if image.time_s == time_s else replace(image, time_s=time_s)
        elif image is not None:
            frame = VideoFrame(number, time_s, as_image(image).copy())
        tick, observations = self._observer(number, time_s, frame, detections)
        if observations is not None:
            self._history.add(tick.step, observations)
            self._steps_s.append(time_s)
        self._unsettled.append(tick)
        self._now = tick

    def present(self) -> list[ShipState]:
        """Each ship's state in the latest frame."""
        if (now := self._now) is None:
            return []
        if self._present[0] != now.step:
            self._present = now.step, self._history.ships(now.time_s - self._span_s(_PRESENT_HISTORY_S))
        tracks = self._present[1]
        sightings = self._sightings(tracks, [now], self._coast_s)
        fits = {number: fit for number, fit in self._fits.items() if number in sightings}
        due = sorted((n for n in fits if fits[n][0] <= now.time_s + TIME_SLACK_S), key=lambda n: fits[n][0])[
            :_MOST_REFITS
        ]
        for number, estimate in self._estimates(tracks, [*due, *sightings.keys() - fits.keys()]).items():
            at_rest = isinstance(estimate.motion, Motion) and estimate.motion.is_at_rest
            period_s = np.clip(_REFIT_SHARE * (now.time_s - tracks[number][0].time_s), _REFIT_S, _LONGEST_REFIT_S)
            fits[number] = now.time_s + (_REFIT_AT_REST_S if at_rest else period_s), estimate
        self._fits = fits
        return self._states(sightings, {number: estimate for number, (_, estimate) in fits.items()})

    def settled(self) -> list[ShipState]:
        """The smoothed rows that have become final, by frame and id. Rows that wait a minute more are dropped."""
        until_s = self._now.time_s - self._span_s(self._lag_s) if self._now else -math.inf
        block_s = min(max(self._lag_s, _REFIT_S), _BLOCK_S)
        return self._settle(until_s) if self._unsettled and until_s >= self._unsettled[0].time_s + block_s else []

    def finish(self) -> list[ShipState]:
        """The smoothed rows that `settled` has not returned."""
        states = self._settle(math.inf)
        self._forget(math.inf)
        return states

    def tracks(self) -> dict[int, Track]:
        """Each ship's observations, as far as they are kept: all of them if `lag_s` is infinite."""
        return {self._history.id_of(number): track for number, track in self._history.ships().items()}

    def _span_s(self, span_s: float) -> float:
        """A span of time, stretched for frames that are far apart."""
        gaps_s = [after - before for before, after in pairwise(self._steps_s)]
        return max(span_s, _LEAST_STEPS * median(gaps_s)) if span_s and len(gaps_s) > 1 else span_s

    def _take(self, until_s: float) -> list[Tick]:
        count = sum(tick.time_s <= until_s for tick in self._unsettled)
        return [self._unsettled.popleft() for _ in range(count)]

    def _forget(self, reported_s: float) -> None:
        kept_s = self._span_s(_HISTORY_S)
        self._history.forget(reported_s, kept_s)
        self.ais.forget_before((self.start_s or 0) + reported_s - kept_s - 2 * MOORED_S)

    def _settle(self, until_s: float) -> list[ShipState]:
        if not (ticks := self._take(until_s)):
            return []
        tracks = self._history.ships()
        sightings = self._sightings(tracks, ticks, 0)
        states = self._states(sightings, self._estimates(tracks, list(sightings)))
        self._forget(ticks[-1].time_s)
        return states

    def _sightings(self, tracks: Mapping[int, Track], ticks: Sequence[Tick], coast_s: float) -> dict[int, Sightings]:
        size = self._observer.size
        every = {n: Sightings.of(track, ticks, size, self._tracker.fills_gaps, coast_s) for n, track in tracks.items()}
        return {number: sightings for number, sightings in every.items() if sightings.ticks}

    def _estimates(self, tracks: Mapping[int, Track], wanted: Sequence[int]) -> dict[int, Estimate]:
        view = self._observer.view
        return (
            self._estimator(tracks, wanted, self.camera, view.lens if view else None, self.start_s or 0)
            if wanted
            else {}
        )

    def _states(self, sightings: Mapping[int, Sightings], estimates: Mapping[int, Estimate]) -> list[ShipState]:
        states = [
            state
            for number, own in sightings.items()
            for state in states_of(self._history.id_of(number), own, estimates[number], self.camera, self.start_s)
        ]
        return sorted(states, key=lambda state: (state.frame, state.track_id))
