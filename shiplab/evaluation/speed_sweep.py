"""The paper's speed method at every setting that the paper leaves open, and the best of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shiplab.evaluation.baselines import Setting
from shiplab.evaluation.clips import Clip
from shiplab.evaluation.passes import Recording, replay
from shiplab.evaluation.track_scores import Answers, boxes_of, partners
from shiplab.formats.mot import MotRows
from shiplab.motion.estimate import Motion
from shiplab.motion.paper import paper_motion
from shiplab.pipelines.footage import Frame
from shiplab.vision.detections import Detections

_STEPS_S = (1.0, 2.0, 5.0, 10.0, 15.0, 20.0)
_LONG_STEPS_S = (30.0, 45.0, 60.0, 120.0)  # longer than a built-in clip
SHIP = "ship"
TRUE_BOXES = "deepsort, true boxes"
_TRACKERS = {
    "deepsort": Setting("deepsort"),
    "deepsort, sure boxes": Setting("deepsort", min_score=0.6, memory_s=30.0),
    "deepsort, tidied": Setting("deepsort", tidied=True, memory_s=30.0),
    SHIP: None,
}
_LEAST_ANSWERED = 0.8  # of what the fullest setting answers; a setting must not win by keeping silent


class Choice(NamedTuple):
    """One setting of the paper's method. An infinite step is the whole track."""

    dehaze: str
    tracker: str
    step_s: float

    @property
    def is_its_own(self) -> bool:
        """Whether it borrows neither shiplab's tracker nor the truth."""
        return self.tracker not in (SHIP, TRUE_BOXES)

    @property
    def step(self) -> str:
        """The step in words."""
        return f"{self.step_s:g} s" if math.isfinite(self.step_s) else "whole track"


Speeds = dict[Choice, np.ndarray]  # for each of the truth's rows, NaN where there is none


def _true_boxes(truth: MotRows, recording: Recording) -> Recording:
    """What a perfect detector would have found, on the frames that the real one looked at."""

    def perfect(frame: Frame) -> Frame:
        boxes = truth.boxes[truth.at(frame.number)]
        return replace(frame, detections=Detections(boxes, np.ones(len(boxes))))

    return [frame if frame.detections is None else perfect(frame) for frame in recording]


def sweep(clip: Clip, truth: Answers, recordings: Mapping[str, Recording]) -> Speeds:
    """The speeds at every setting, in the order of `partners`."""
    speeds = {}
    runs = [(dehaze, recording, _TRACKERS) for dehaze, recording in recordings.items()]
    runs.append(("off", _true_boxes(truth.boxes, recordings["auto"]), {TRUE_BOXES: Setting("deepsort")}))
    for dehaze, recording, settings in runs:
        times_s = {frame.number: frame.time_s for frame in recording}
        trackers = [setting.tracker(recording) if setting else SHIP for setting in settings.values()]
        for name, monitor in zip(settings, replay(clip, recording, trackers), strict=True):
            assert monitor.camera
            tracks = monitor.tracks()
            pairs = partners(truth, boxes_of(monitor.finish()))
            followed = np.array(list(pairs.values()), float)
            when_s = np.array([times_s.get(frame, math.nan) for frame, _ in pairs])
            for step_s in (*_STEPS_S, *_LONG_STEPS_S * (clip.haze is None), math.inf):
                speeds_kn = np.full(len(pairs), math.nan)
                for number in tracks.keys() & set(pairs.values()):
                    if isinstance(motion := paper_motion(tracks[number], monitor.camera, step_s), Motion):
                        own = followed == number
                        speeds_kn[own] = np.interp(when_s[own], motion.times_s, motion.speed_kn)
                speeds[Choice(dehaze, name, step_s)] = speeds_kn
    return speeds


def mean_error_kn(errors_kn: np.ndarray) -> float:
    """Over the rows that were answered; infinite if none was."""
    known = errors_kn[np.isfinite(errors_kn)]
    return float(known.mean()) if len(known) else math.inf


def best_of(errors_kn: Speeds, choices: Sequence[Choice]) -> Choice:
    """The choice with the least error."""
    answered = {choice: np.isfinite(errors_kn[choice]).sum() for choice in choices}
    fair = [choice for choice in choices if answered[choice] >= _LEAST_ANSWERED * max(answered.values())]
    return min(fair, key=lambda choice: mean_error_kn(errors_kn[choice]))
