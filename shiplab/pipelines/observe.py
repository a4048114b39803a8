"""From frames, or another tool's detections, to each track's samples."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from shiplab.formats.mot import MotRows
from shiplab.geometry.camera import Camera, guessed_camera
from shiplab.geometry.sea import sea_to_pixels
from shiplab.library.library import Library
from shiplab.matching.fit import fit_fleet
from shiplab.matching.verdict import verdict
from shiplab.media.files import PathLike
from shiplab.media.video import Video, VideoFrame
from shiplab.tracking.exposure import Exposure
from shiplab.tracking.pixels import Keyframe, measure_outline, own_part
from shiplab.tracking.samples import Fix, Sample
from shiplab.tracking.shake import STILL, Steadier, first_offset, inverse, moved
from shiplab.tracking.ship_tracker import ShipTracker
from shiplab.tracking.trackers import DeepSort, Sort, Tracker
from shiplab.vision.clearing import Clearer
from shiplab.vision.detections import Detections, Detector
from shiplab.vision.network import BUNDLED
from shiplab.vision.segmenter import DeepLabSegmenter, Segment, paste, window_round
from shiplab.vision.ship_detector import for_video

TRACKERS = ("ship", "deepsort", "sort")
DETECTION_PERIOD_S = 0.2  # ships move a few pixels in this time; boxes in between are interpolated
_STUDY_PERIOD_S, _FIT_PERIOD_S, _STUDIES_A_STEP = 1.0, 0.4, 2
_SHAKEN_DEG = 0.05  # how well a shaking camera's mean attitude is found


@dataclass(frozen=True, slots=True)
class Tick:
    """One frame, and the samples that it added, by track."""

    number: int
    time_s: float
    to_steady: np.ndarray
    samples: dict[int, Sample]


@dataclass(slots=True)
class _Study:
    """What is remembered of a track between close looks."""

    time_s: float = -np.inf
    keyframe: Keyframe | None = None
    aspect_deg: float | None = None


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
        # A library's fit needs the whole outline, masts and all.
        model = self.segmenter or BUNDLED / ("segmenter.onnx" if self.library else "waterline.onnx")
        segmenter = DeepLabSegmenter(model) if self.study and self.camera else None
        studies: dict[int, _Study] = {}
        due_s, to_steady, boxes, exposure = -np.inf, STILL, np.zeros((0, 4)), Exposure()
        for frame in video:
            if frame.number == 1:
                tracker = self._begin((frame.grey.shape[1], len(frame.grey)))
                height, width = frame.grey.shape
                lens = self.camera or guessed_camera((width, height))
                steadier = Steadier(rows := self._shore_rows(height), lens.matrix)
                detector = for_video(self.detector, self.step_s) if self.detector else None
            if frame.grey.shape[::-1] != self.frame_size:
                video.loss = f"frame {frame.number} has another size, so the rest was left out"
                return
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
            elif segmenter:
                exposure.add(frame.time_s, image, to_steady, samples)
                studies = {n: study for n, study in studies.items() if frame.time_s - study.time_s < 10}
                waiting = sorted(samples, key=lambda n: studies.setdefault(n, _Study()).time_s)[:_STUDIES_A_STEP]
                for n in (
                    n
                    for n in waiting
                    if frame.time_s - studies[n].time_s > (_FIT_PERIOD_S if self.library else _STUDY_PERIOD_S) - 0.01
                ):
                    others = [sample for other, sample in samples.items() if other != n]
                    box = moved(samples[n].edges, inverse(to_steady))
                    window = window_round(box, image.shape)
                    # A library's fit needs the outline of one moment.
                    picture, detail = (image[window], 1.0) if self.library else (exposure.panned(n, window), 0.5)
                    segment = Segment(segmenter.outline(picture, box, detail), window[1].start, window[0].start)
                    self._look_closely(segment, frame, to_steady, samples[n], others, studies[n])
            yield Tick(frame.number, frame.time_s, to_steady, samples)

    def _look_closely(
        self,
        segment: Segment,
        frame: VideoFrame,
        to_steady: np.ndarray,
        sample: Sample,
        others: list[Sample],
        study: _Study,
    ) -> None:
        to_raw = inverse(to_steady)
        box, nearby = moved(sample.edges, to_raw), moved(np.reshape([other.box for other in others], (-1, 4)), to_raw)
        sample.outline = measure_outline(segment, box, nearby, to_steady)
        if study.keyframe and frame.time_s - study.time_s < 4:
            sample.flow = study.keyframe.flow(frame.grey, moved(sample.box, to_raw), to_steady)
        study.time_s, study.keyframe = (
            frame.time_s,
            Keyframe.of(frame.grey, frame.time_s, segment, box, nearby, to_steady),
        )
        if study.keyframe:
            study.keyframe = replace(study.keyframe, centre_px=moved(sample.box, to_raw).reshape(2, 2).mean(0))
        if self.library:
            mask = paste(
                [Segment(own_part(segment, box, nearby[nearby[:, 3] > box[3]]), segment.left, segment.top)],
                frame.grey.shape,
            )
            sample.fixes = self._fit(
                mask if to_steady is STILL else cv2.warpPerspective(mask, to_steady, mask.shape[::-1]), study
            )

    def _fit(self, mask: np.ndarray, study: _Study) -> tuple[Fix, ...]:
        """Fit the library's hull, from the last aspect if that still works."""
        assert self.library
        for near_deg in dict.fromkeys((study.aspect_deg, None)):
            fleet = fit_fleet(mask, [self.library], self.camera, near_deg)
            if fleet and verdict(rivals := fleet[0][1])[0] != "poor_fit":
                study.aspect_deg, least = rivals[0].pose.aspect_deg, rivals[0].cost
                turns = (0,) if self.library.require_mesh("heading").is_certain("bow") else (0, 180)
                return tuple(
                    Fix(
                        c.pose.heading_deg + turn,
                        c.sigma_deg,
                        c.pose.bearing_deg,
                        c.pose.range_m,
                        c.range_sigma,
                        c.cost - least,
                    )
                    for c in rivals
                    for turn in turns
                )
        study.aspect_deg = None
        return ()
