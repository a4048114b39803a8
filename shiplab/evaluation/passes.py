"""One pass over a clip's pixels, which feeds every method. A built-in clip keeps what the pass gave, for reuse."""

import hashlib
import math
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.evaluation.clips import Clip
from shiplab.evaluation.track_scores import Answers
from shiplab.media.files import atomic
from shiplab.motion.states import ShipState
from shiplab.pipelines.footage import Frame
from shiplab.pipelines.monitor import Monitor
from shiplab.pipelines.track_files import write_rows
from shiplab.tracking.lookout import Lookout
from shiplab.tracking.settings import TrackSettings
from shiplab.tracking.trackers import Tracker
from shiplab.vision.detections import Detections
from shiplab.vision.detector import load_detector
from shiplab.vision.ship_detector import ShipDetector

Recording = list[Frame]  # without pictures


@dataclass(frozen=True, slots=True)
class Method:
    """A way to run shiplab. From `live_from_s` on, rows are those given at the time."""

    monitor: Callable[[], Monitor]
    live_from_s: float | None = None


def as_track_runs(clip: Clip) -> Method:
    """shiplab as `shiplab track` runs it."""
    return Method(lambda: Monitor(clip.camera))


class _Follower:
    """Collects one method's rows."""

    def __init__(self, method: Method) -> None:
        self._monitor = method.monitor()
        self._live_from_s = method.live_from_s
        self._states: list[ShipState] = []

    def take(self, frame: Frame) -> None:
        self._monitor.observe(frame.picture, frame.time_s, frame.detections, frame.number)
        if self._live_from_s is None:
            self._states += self._monitor.settled()
        elif frame.time_s >= self._live_from_s:
            self._states += self._monitor.present()

    def save(self, folder: Path) -> None:
        write_rows(folder, self._states + (self._monitor.finish() if self._live_from_s is None else []))


class _Recorder:
    """Collects the detector's boxes as the papers' trackers get them: five times a second, on cleared frames."""

    def __init__(self, dehaze: str) -> None:
        detector = load_detector()
        assert isinstance(detector, ShipDetector)
        self._least_score = detector.thresholds.faint
        self._lookout = Lookout(detector, TrackSettings().survey_s)
        self._monitor = Monitor(detector=self._detect, tracker="sort", outliner=False, viewpoint=False, dehaze=dehaze)
        self._frames: list[tuple[int, float]] = []
        self._found: dict[int, Detections] = {}

    def _detect(self, image: np.ndarray, least_score: float) -> Detections:
        found = self._lookout(image, self._frames[-1][1], self._least_score)
        self._found[self._frames[-1][0]] = found
        return found

    def take(self, frame: Frame) -> None:
        self._frames.append((frame.number, frame.time_s))
        self._monitor.observe(frame.picture, frame.time_s, None, frame.number)

    def save(self, path: Path) -> None:
        tables = {str(n): np.c_[one.boxes, one.scores, one.features] for n, one in self._found.items()}
        with atomic(path) as partial, partial.open("wb") as file:
            np.savez(file, frames=self._frames, **tables)


def _read_recording(path: Path) -> Recording:
    with np.load(path) as saved:
        tables = dict(saved)
    frames = tables.pop("frames").tolist()
    found = {int(n): Detections(rows[:, :4], rows[:, 4], rows[:, 5:]) for n, rows in tables.items()}
    return [Frame(int(number), time_s, None, found.get(int(number))) for number, time_s in frames]


@cache
def _code_digest() -> bytes:
    """Of shiplab's source and networks, so that what other code made is never reused."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*")):
        if path.suffix in (".py", ".onnx"):
            digest.update(path.read_bytes())
    return digest.digest()


@contextmanager
def _store(clip: Clip) -> Iterator[Path]:
    """Where a clip's passes are kept. Nothing is written among a user's data."""
    if clip.video is None or clip.haze is None:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
    else:
        yield clip.folder / "passes" / hashlib.sha256(_code_digest() + clip.video.read_bytes()).hexdigest()[:16]


def one_pass(clip: Clip, methods: Mapping[str, Method]) -> tuple[dict[str, Answers], dict[str, Recording]]:
    """Each method's answers, and the detector's boxes for each of the clip's `inputs`."""
    with _store(clip) as store:
        boxes = {dehaze: store / f"boxes-{dehaze}.npz" for dehaze in clip.inputs if clip.video}
        missing: dict[Path, _Follower | _Recorder] = {
            store / name: _Follower(method)
            for name, method in methods.items()
            if not (store / name / "tracks.txt").exists()
        }
        missing |= {path: _Recorder(dehaze) for dehaze, path in boxes.items() if not path.exists()}
        for frame in clip.footage() if missing else ():
            for taker in missing.values():
                taker.take(frame)
        for path, taker in missing.items():
            taker.save(path)
        recordings = {dehaze: _read_recording(path) for dehaze, path in boxes.items()}
        return {name: Answers.read(store / name) for name in methods}, recordings or {"auto": list(clip.footage())}


def replay(clip: Clip, recording: Recording, trackers: Sequence[str | Tracker], pictures: bool = True) -> list[Monitor]:
    """Monitors with the paper's speed method that have taken the recorded boxes, one for each tracker.

    With `pictures`, a camera that may move is steadied for them as it is for shiplab.
    """
    options: dict[str, Any] = {"outliner": False, "viewpoint": False, "dehaze": "off", "speed_method": "paper"}
    monitors = [Monitor(clip.camera, tracker=tracker, lag_s=math.inf, **options) for tracker in trackers]
    shown = clip.footage() if pictures and clip.video and not clip.is_steady else recording
    for frame, recorded in zip(shown, recording, strict=True):
        for monitor in monitors:
            monitor.observe(frame.picture, frame.time_s, recorded.detections, frame.number)
    return monitors
