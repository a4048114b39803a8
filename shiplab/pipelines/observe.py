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
from shiplab.tracking.lookout import Lookout
from shiplab.tracking.observations import Observation, Tick
from shiplab.tracking.points import STILL, moved
from shiplab.tracking.settings import TrackSettings
from shiplab.tracking.steadier import SHAKE
from shiplab.tracking.stepper import Stepper
from shiplab.tracking.trackers import Tracker
from shiplab.vision.clearing import Clearer
from shiplab.vision.detections import Detections, Detector
from shiplab.vision.ship_detector import ShipDetector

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
        min_score: float,
        settings: TrackSettings,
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
        self._glance_s = settings.quick_step_s
        # The papers' trackers count in frames, so they get every quick step.
        self._stepper = Stepper(self._glance_s, settings.steady_step_s if tracker.fills_gaps else self._glance_s)
        # Any other detector is called once a step, on the frame itself.
        self._lookout = Lookout(detector, settings.survey_s) if isinstance(detector, ShipDetector) else None
        self._backdrop = Backdrop(detector, min_score) if self._lookout and tracker.fills_gaps else None
        self._detects = False
        self._looks: CloseLooks | None = None
        self._boxes = np.zeros((0, 4))
        self._bounds: np.ndarray | None = None  # round the last step's frame, in the steadied picture
        self._step = 0
        self._step_s = -np.inf
        self._glanced_s = -np.inf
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
        early_s = min(time_s - self._frame_s, self._glance_s) / 2  # take the frame that is nearest the due time
        self._frame_s = time_s
        if frame and self.view is None:
            self.view = View(self._camera, frame)
            self._looks = self._load_looks()
            self._detects = given is None
        view = self.view
        is_shaking = bool(view and view.steadier.is_shaking(time_s))
        has_panned = bool(view and view.sway.swing_px) or (is_shaking and self._has_panned())
        if has_panned and self._lookout:
            self._lookout.survey_next()
        period_s = self._glance_s if has_panned else self._stepper.period_s
        observations = None
        if given is not None or (frame and self._detects and time_s - self._step_s > period_s - early_s):
            observations = self._observe(time_s, frame, given)
            self._stepper.add(time_s, observations)
        elif frame and (is_shaking or time_s - self._glanced_s > self._glance_s - early_s):
            self._glance(frame, is_step=False)
        to_steady = view.to_steady if view else STILL
        return Tick(number, time_s, self._step, to_steady, not view or view.is_known), observations

    def _has_panned(self) -> bool:
        """Whether the view has moved by more than a shake since the detector's last look."""
        assert self.view and self._bounds is not None
        return bool(np.abs(self.view.bounds - self._bounds).max() > SHAKE * self.view.size[0])

    def _glance(self, frame: VideoFrame, is_step: bool) -> None:
        """Follow the camera, and keep the frame for long exposures."""
        assert self.view and self._looks
        if (size := frame.grey.shape[::-1]) != self.view.size:
            raise InputError(f"frame {frame.number} is {size[0]}x{size[1]}, unlike the first. Start a new Monitor.")
        self._glanced_s = frame.time_s
        if is_step or not self.view.steadier.holds_still(frame.grey):
            self.view.follow(frame, self._boxes)
        self._looks.exposure.add(frame, self.view.to_steady)

    def _observe(self, time_s: float, frame: VideoFrame | None, found: Detections | None) -> dict[int, Observation]:
        least_score = self._tracker.least_score
        if found is not None:
            self.too_faint += int(np.sum(found.scores < least_score))
        if not (frame and self.view and self._looks):
            assert found is not None
            return self._link(time_s, found.select(found.scores >= least_score))
        image, dehazed = self._clearer(frame.image, time_s) if self._clearer else (frame.image, False)
        self.dehazed_s += dehazed * (time_s - self._step_s if self._step else self._glance_s)
        if found is None:
            found = self._lookout(image, time_s, least_score) if self._lookout else self._detector(image, least_score)
        found = found.select(found.scores >= least_score)
        self._boxes = found.boxes
        self._glance(frame, is_step=True)
        if self._backdrop and self._detects and self.view.steadier.is_shaking(time_s):
            self._backdrop.restart()
        elif self._backdrop and self._detects:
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
        self._bounds = view.bounds if view else np.array([0, 0, *size]) - 0.5 if size else None
        drop = np.multiply((0, 1, 0, 1), view.sway.drop_px if view else 0)
        bounds = None if self._bounds is None else self._bounds - drop
        hits = self._tracker.update(time_s, replace(steady, boxes=steady.boxes - drop), bounds)
        return {
            hit.track: Observation(
                time_s,
                hit.box + drop,
                steady.boxes[hit.detection],
                hit.usable & inside[hit.detection],
                float(found.scores[hit.detection]),
                hit.confirmed,
                step=self._step,
                located=not view or view.is_known,
                swing_px=view.sway.swing_px if view and not view.steadier.has_shore else 0.0,
            )
            for hit in hits
        }
