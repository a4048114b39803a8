"""From frames, or another tool's detections, to each track's samples."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from shiplab.formats.mot import MotRows
from shiplab.geometry.camera import Camera, guessed_camera
from shiplab.geometry.sea import sea_to_pixels
from shiplab.library.library import Library
from shiplab.media.files import PathLike
from shiplab.media.video import Video, VideoFrame
from shiplab.pipelines.close_looks import CloseLooks
from shiplab.tracking.samples import Sample
from shiplab.tracking.shake import STILL, Steadier, first_offset, moved
from shiplab.tracking.ship_tracker import ShipTracker
from shiplab.tracking.trackers import DeepSort, Sort, Tracker
from shiplab.vision.clearing import Clearer
from shiplab.vision.detections import Detections, Detector
from shiplab.vision.ship_detector import for_video

TRACKERS = ("ship", "deepsort", "sort")
DETECTION_PERIOD_S = 0.2  # ships move a few pixels in this time; boxes in between are interpolated
_SHAKEN_DEG = 0.05  # how well a shaking camera's mean attitude is found


@dataclass(frozen=True, slots=True)
class Tick:
    """One frame, and the samples that it added, by track."""

    number: int
    time_s: float
    to_steady: np.ndarray
    samples: dict[int, Sample]


@dataclass(slots=True)
class Observer:
    """Iterate for ticks. `camera` is rescaled to the video once its size is seen."""

    video: Video | None
    detections: MotRows | None
    fps: float
    detector: Detector | None
    tracker_name: str = "ship"
    camera: Camera | None = None
    library: Library | None = None
    ignored: Callable[[tuple[int, ...]], np.ndarray | None] = lambda shape: None
    dehaze: str = "auto"
    study: bool = True  # measure outlines and motion on the pixels
    segmenter: PathLike | None = None
    frames: Iterable[VideoFrame] | None = None  # the video's, if they pass through something else first
    frame_size: tuple[int, int] | None = None
    tracker: Tracker | None = None
    dehazed_s: float = 0.0
    moved_px: float = 0.0  # how far the view has ended up from where it began

    @property
    def step_s(self) -> float:
        """The time between detections."""
        frames = 1 if self.detections is not None else max(int(np.ceil(DETECTION_PERIOD_S * self.fps - 0.01)), 1)
        return frames / self.fps

    def _begin(self, size: tuple[int, int] | None) -> Tracker:
        self.frame_size, self.camera = size, self.camera.for_image(size) if self.camera and size else self.camera
        self.tracker = (
            ShipTracker(size)
            if self.tracker_name == "ship"
            else (Sort if self.tracker_name == "sort" else DeepSort)(self.step_s)
        )
        return self.tracker

    def _given(self, number: int, least_score: float) -> Detections:
        assert self.detections is not None
        rows = self.detections.at(number)
        found = Detections(self.detections.boxes[rows], self.detections.scores[rows])
        return found.select(found.scores >= least_score)

    def _track(self, tracker: Tracker, time_s: float, found: Detections, to_steady: np.ndarray) -> dict[int, Sample]:
        found = found.outside(self.ignored(self.frame_size[::-1] if self.frame_size else ()))
        steady = replace(found, boxes=moved(found.boxes, to_steady))
        inside = np.abs(found.boxes - (-0.5, -0.5, *(self.frame_size or (np.inf, np.inf)))) > 2
        return {
            hit.track: Sample(
                time_s,
                hit.box,
                steady.boxes[hit.detection],
                hit.usable & inside[hit.detection],
                found.scores[hit.detection],
                hit.confirmed,
            )
            for hit in tracker.update(time_s, steady)
        }

    def __iter__(self) -> Iterator[Tick]:
        if self.video is not None:
            yield from self._watch(self.video)
            return
        assert self.detections is not None
        tracker, frames = self._begin(self.camera.image_size if self.camera else None), self.detections.frames
        for number in range(frames[0], frames[-1] + 1) if len(frames) else ():
            time_s = (number - 1) / self.fps
            yield Tick(
                number, time_s, STILL, self._track(tracker, time_s, self._given(number, tracker.least_score), STILL)
            )

    def _shore_rows(self, height: int) -> slice:
        if self.camera is None or self.camera.pitch_deg is None:
            return slice(0, height)
        azimuth = np.radians(self.camera.azimuth_deg or 0)
        horizon = sea_to_pixels(
            replace(self.camera, distortion=()), 1e4 * np.array([[np.sin(azimuth), np.cos(azimuth)]])
        )[0, 1]
        return slice(*np.clip([horizon - 0.05 * height, horizon + 0.06 * height], 0, height).astype(int).tolist())

    def _watch(self, video: Video) -> Iterator[Tick]:
        clearer = Clearer(self.dehaze == "on") if self.dehaze != "off" else None
        due_s, to_steady, boxes = -np.inf, STILL, np.zeros((0, 4))
        for frame in self.frames or video.of_one_size():
            if frame.number == 1:
                tracker = self._begin((frame.grey.shape[1], len(frame.grey)))
                height, width = frame.grey.shape
                lens = self.camera or guessed_camera((width, height))
                steadier = Steadier(rows := self._shore_rows(height), lens.matrix)
                detector = for_video(self.detector, self.step_s) if self.detector else None
                wanted = self.study and (self.camera or tracker.fills_gaps)  # for speeds, or to find whole hulls
                looks = CloseLooks(lens, self.library, self.segmenter) if wanted else None
            if frame.time_s < due_s and self.detections is None:
                shaking = steadier.is_shaking(frame.time_s)
                yield Tick(
                    frame.number, frame.time_s, steadier(frame.grey, frame.time_s, boxes) if shaking else to_steady, {}
                )
                continue
            due_s, image = frame.time_s + self.step_s - 0.5 / self.fps, frame.image
            if clearer:
                image, dehazed = clearer(image, frame.time_s)
                self.dehazed_s += self.step_s * dehazed
            found = detector(image, tracker.least_score) if detector else self._given(frame.number, tracker.least_score)
            boxes = found.boxes
            if frame.number == 1:
                steadier = Steadier(rows, lens.matrix, offset := first_offset(video.again() or (), steadier, boxes))
                if offset is not STILL and self.camera and (record := self.camera.calibration):
                    wider = np.add(record.covariance, np.diag([0, _SHAKEN_DEG**2, _SHAKEN_DEG**2, 0, 0])).tolist()
                    self.camera = replace(self.camera, calibration=replace(record, covariance=tuple(map(tuple, wider))))
            to_steady, self.moved_px = steadier(frame.grey, frame.time_s, boxes), steadier.offset_px
            samples = self._track(tracker, frame.time_s, found, to_steady)
            if steadier.is_lost:
                samples = {n: replace(sample, usable=np.zeros(4, bool)) for n, sample in samples.items()}
            elif looks:
                looks(frame, image, to_steady, samples)
            yield Tick(frame.number, frame.time_s, to_steady, samples)
