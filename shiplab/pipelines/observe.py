"""From frames, or another tool's detections, to each track's observations."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shiplab.errors import InputError
from shiplab.geometry.camera import Camera
from shiplab.media.video import VideoFrame
from shiplab.pipelines.close_looks import CloseLooks
from shiplab.pipelines.view import View
from shiplab.tracking.backdrop import Backdrop
from shiplab.tracking.observations import Observation, Tick
from shiplab.tracking.steadier import STILL, moved
from shiplab.tracking.trackers import Tracker
from shiplab.vision.clearing import Clearer
from shiplab.vision.detections import Detections, Detector
from shiplab.vision.ship_detector import for_video

DETECTION_PERIOD_S = 0.2  # ships move a few pixels in this time; boxes in between are interpolated
_SPARSE_S = 1.0  # after a longer gap, where ships were is no guide to where to look
_BORDER_PX = 2


class Observer:
    """Takes one video's frames in order. `too_faint` counts the given boxes that the tracker would not take."""

    def __init__(
        self,
        camera: Camera | None,
        detector: Detector,
        tracker: Tracker,
        looks: Callable[[], CloseLooks],
        ignored: Callable[[tuple[int, ...]], np.ndarray | None],
        clearer: Clearer | None,
        backdrop: Backdrop | None,
    ) -> None:
        """`looks` is called with the first picture, since boxes alone need none of its networks."""
        self.view: View | None = None
        self.dehazed_s = 0.0
        self.too_faint = 0
        self._camera = camera
        self._detector = detector
        self._load_looks = looks
        self._tracker = tracker
        self._ignored = ignored
        self._clearer = clearer
        self._backdrop = backdrop
        self._watcher: Detector | None = None
        self._looks: CloseLooks | None = None
        self._boxes = np.zeros((0, 4))
        self._step = 0
        self._step_s = -np.inf
        self._frame_s = -np.inf

    @property
    def camera(self) -> Camera | None:
        """The camera, as fitted to the video."""
        return self.view.lens if self.view and self._camera else self._camera

    @property
    def size(self) -> tuple[int, int] | None:
        """The frame's width and height, where they are known."""
        return self.view.size if self.view else self._camera.image_size if self._camera else None

    def __call__(
        self, number: int, time_s: float, frame: VideoFrame | None, given: Detections | None
    ) -> tuple[Tick, dict[int, Observation] | None]:
        """The frame's tick, and its observations by track if it is one of the detector's steps."""
        is_due = time_s - self._step_s > DETECTION_PERIOD_S - min(time_s - self._frame_s, DETECTION_PERIOD_S) / 2
        self._frame_s = time_s
        if frame and self.view is None:
            self.view = View(self._camera, frame)
            self._looks = self._load_looks()
            if given is None:
                self._watcher = for_video(self._detector, DETECTION_PERIOD_S)
        view = self.view
        observations = None
        if given is not None or (frame and is_due and self._watcher):
            observations = self._observe(time_s, frame, given)
        elif frame and view and view.steadier.is_shaking(time_s):
            view.follow(frame, self._boxes)
        return Tick(
            number, time_s, self._step, view.to_steady if view else STILL, not view or view.is_known
        ), observations

    def _observe(self, time_s: float, frame: VideoFrame | None, found: Detections | None) -> dict[int, Observation]:
        gap_s = time_s - self._step_s
        least_score = self._tracker.least_score
        if found is not None:
            self.too_faint += int(np.sum(found.scores < least_score))
        if not (frame and self.view and self._looks):
            assert found is not None
            return self._link(time_s, found.select(found.scores >= least_score))
        if (size := frame.grey.shape[::-1]) != self.view.size:
            raise InputError(f"frame {frame.number} is {size[0]}x{size[1]}, unlike the first. Start a new Monitor.")
        image, dehazed = self._clearer(frame.image, time_s) if self._clearer else (frame.image, False)
        self.dehazed_s += dehazed * (gap_s if self._step else DETECTION_PERIOD_S)
        if found is None:
            is_sparse = self._step and gap_s >= _SPARSE_S
            found = (self._detector if is_sparse else self._watcher or self._detector)(image, least_score)
        found = found.select(found.scores >= least_score)
        self._boxes = found.boxes
        self.view.follow(frame, found.boxes)
        if self._backdrop and self._watcher and self.view.steadier.is_shaking(time_s):
            self._backdrop.restart()
        elif self._backdrop and self._watcher:
            found = self._backdrop(frame.image, time_s, found)
        observations = self._link(time_s, found)
        if self.view.steadier.is_lost:
            return {n: replace(seen, usable=np.zeros(4, bool)) for n, seen in observations.items()}
        return self._looks(frame, image, self.view.lens, self.view.to_steady, observations)

    def _link(self, time_s: float, found: Detections) -> dict[int, Observation]:
        self._step += 1
        self._step_s = time_s
        size = self.size
        view = self.view
        found = found.outside(self._ignored(size[::-1] if size else ()))
        steady = replace(found, boxes=moved(found.boxes, view.to_steady)) if view else found
        inside = np.abs(found.boxes - (-0.5, -0.5, *(size or (np.inf, np.inf)))) > _BORDER_PX
        bounds = view.bounds if view else np.array([0, 0, *size]) - 0.5 if size else None
        return {
            hit.track: Observation(
                time_s,
                hit.box,
                steady.boxes[hit.detection],
                hit.usable & inside[hit.detection],
                float(found.scores[hit.detection]),
                hit.confirmed,
                step=self._step,
                located=not view or view.is_known,
            )
            for hit in self._tracker.update(time_s, steady, bounds)
        }
