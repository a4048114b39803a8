"""What every tracker does, and the speed paper's two: SORT and Deep SORT, written from their papers."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import linear_sum_assignment

from shiplab.geometry.boxes import overlaps
from shiplab.vision.detections import DEFAULT_SCORE, Detections

ALL_EDGES = np.ones(4, bool)
LONGEST_HIDDEN_S = 120.0  # a track that is not seen for this long is over


class Hit(NamedTuple):
    """A track that took a detection in this step."""

    track: int
    detection: int
    box: np.ndarray  # the whole ship, as the tracker believes it
    usable: np.ndarray = ALL_EDGES  # for each edge of the detection, whether it is the ship's own
    confirmed: bool = True


class Tracker(Protocol):
    """Anything that links detections over time."""

    least_score: float  # it is given no detection that scores less
    fills_gaps: bool  # whether its tracks are tidied, and reported before they are confirmed and while hidden

    def update(self, time_s: float, detections: Detections, view: np.ndarray | None = None) -> list[Hit]:
        """Take one step's detections, which may be none. `view` is the box round the frame, where that is known."""


def assign(costs: np.ndarray, limit: float) -> list[tuple[int, int]]:
    """The cheapest pairing of rows with columns, leaving out pairs that cost more than the limit."""
    rows, columns = linear_sum_assignment(np.minimum(costs, limit + 1e-5))
    kept = costs[rows, columns] <= limit
    return list(zip(rows[kept].tolist(), columns[kept].tolist(), strict=True))


@dataclass
class _Filter:
    """A constant-velocity Kalman filter whose first four states are measured."""

    identity: int
    mean: np.ndarray
    covariance: np.ndarray
    streak: int = 1
    missed: int = 0
    confirmed: bool = False
    gallery: deque[np.ndarray] = field(default_factory=lambda: deque(maxlen=100))

    def predict(self, steps: float, variances: np.ndarray) -> None:
        motion = np.eye(len(self.mean)) + steps * np.eye(len(self.mean), k=4)
        self.mean = motion @ self.mean
        self.covariance = motion @ self.covariance @ motion.T + steps * np.diag(variances)
        self.streak *= self.missed == 0
        self.missed += 1

    def correct(self, measured: np.ndarray, variances: np.ndarray) -> None:
        gain = np.linalg.solve(self.covariance[:4, :4] + np.diag(variances), self.covariance[:4]).T
        self.mean = self.mean + gain @ (measured - self.mean[:4])
        self.covariance = self.covariance - gain @ self.covariance[:4]
        self.streak += 1
        self.missed = 0


class _Stepped:
    """Both papers count in frames; here a step is the mean time between them, so uneven ones predict rightly."""

    fills_gaps = False

    def __init__(self, least_score: float = DEFAULT_SCORE) -> None:
        self.least_score = least_score
        self._tracks: list[_Filter] = []
        self._times_s: deque[float] = deque(maxlen=50)
        self._started = 0

    def _steps_to(self, time_s: float) -> float:
        self._times_s.append(time_s)
        gaps_s = np.diff(self._times_s)
        return float(gaps_s[-1] / gaps_s.mean()) if len(gaps_s) else 0.0

    def _start(self, measured: np.ndarray, variances: np.ndarray) -> _Filter:
        self._started += 1
        self._tracks.append(_Filter(self._started, np.pad(measured, (0, len(variances) - 4)), np.diag(variances)))
        return self._tracks[-1]


def _corners(centre: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.concatenate([centre - (width / 2, height / 2), centre + (width / 2, height / 2)])


class Sort(_Stepped):
    """Bewley et al. 2016: centre, area and aspect ratio, matched by overlap, and dropped after one missed step."""

    @staticmethod
    def _box(track: _Filter) -> np.ndarray:
        area, ratio = np.maximum(track.mean[2:4], 1e-6)
        return _corners(track.mean[:2], (area * ratio) ** 0.5, (area / ratio) ** 0.5)

    def update(self, time_s: float, detections: Detections, view: np.ndarray | None = None) -> list[Hit]:
        """Take one step's detections."""
        steps = self._steps_to(time_s)
        hits = []
        for track in self._tracks:
            track.mean[6] *= track.mean[2] + steps * track.mean[6] > 0
            track.predict(steps, np.array([1, 1, 1, 1, 1e-2, 1e-2, 1e-4]))
        predicted = np.reshape([self._box(track) for track in self._tracks], (-1, 4))
        matched = {d: self._tracks[t] for t, d in assign(1 - overlaps(predicted, detections.boxes), 0.7)}
        for index, box in enumerate(detections.boxes):
            width, height = np.maximum(box[2:] - box[:2], 1e-3)
            measured = np.array([*(box[:2] + box[2:]) / 2, width * height, width / height])
            if index in matched:
                track = matched[index]
                track.correct(measured, np.array([1.0, 1, 10, 10]))
            else:
                track = self._start(measured, np.array([10.0] * 4 + [1e4] * 3))
                track.streak = 0
            hits.append(
                Hit(track.identity, index, self._box(track), ALL_EDGES, track.streak >= 3 or len(self._times_s) <= 3)
            )
        self._tracks = [track for track in self._tracks if track.missed <= 1]
        return hits


class DeepSort(_Stepped):
    """Wojke et al. 2017: a matching cascade on appearance, gated by motion, and then overlap.

    The paper's lambda is 0, as in its experiments. Detections without appearance vectors are matched on motion.
    """

    _GATE = 9.4877
    _APPEARANCE_GATE = 0.2
    _MAX_AGE = 30

    @staticmethod
    def _box(track: _Filter) -> np.ndarray:
        return _corners(track.mean[:2], track.mean[2] * track.mean[3], track.mean[3])

    @staticmethod
    def _variances(height: float, share: float, ratio_sigma: float) -> np.ndarray:
        return np.array([height * share, height * share, ratio_sigma, height * share]) ** 2

    def _costs(self, track: _Filter, measured: np.ndarray, features: np.ndarray | None) -> np.ndarray:
        offsets = measured - track.mean[:4]
        spread = track.covariance[:4, :4] + np.diag(self._variances(track.mean[3], 1 / 20, 0.1))
        motion = np.sum(offsets * np.linalg.solve(spread, offsets.T).T, axis=1)
        if features is None:
            return np.where(motion <= self._GATE, motion, np.inf)
        appearance = 1 - (features @ np.transpose(track.gallery)).max(1)
        return np.where((motion <= self._GATE) & (appearance <= self._APPEARANCE_GATE), appearance, np.inf)

    def update(self, time_s: float, detections: Detections, view: np.ndarray | None = None) -> list[Hit]:
        """Take one step's detections."""
        steps = self._steps_to(time_s)
        boxes = detections.boxes
        hits = []
        for track in self._tracks:
            track.predict(
                steps,
                np.append(self._variances(track.mean[3], 1 / 20, 1e-2), self._variances(track.mean[3], 1 / 160, 1e-5)),
            )
        sides = np.maximum(boxes[:, 2:] - boxes[:, :2], 1e-3)
        measured = np.column_stack([(boxes[:, :2] + boxes[:, 2:]) / 2, sides[:, 0] / sides[:, 1], sides[:, 1]])
        matched: dict[int, _Filter] = {}

        def match(tracks: list[_Filter], costs: np.ndarray, limit: float) -> None:
            costs[:, list(matched)] = np.inf
            matched.update({d: tracks[t] for t, d in assign(costs, limit)})

        for age in sorted({track.missed for track in self._tracks if track.confirmed}) if len(boxes) else ():
            level = [track for track in self._tracks if track.confirmed and track.missed == age]
            match(level, np.array([self._costs(track, measured, detections.features) for track in level]), self._GATE)
        taken = {track.identity for track in matched.values()}
        rest = [track for track in self._tracks if track.identity not in taken and track.missed == 1]
        match(rest, 1 - overlaps(np.reshape([self._box(track) for track in rest], (-1, 4)), boxes), 0.7)
        for index, row in enumerate(measured):
            if index in matched:
                track = matched[index]
                track.correct(row, self._variances(track.mean[3], 1 / 20, 0.1))
            else:
                track = self._start(
                    row, np.append(self._variances(row[3], 1 / 10, 1e-2), self._variances(row[3], 1 / 16, 1e-5))
                )
            track.confirmed |= track.streak >= 3
            track.gallery.extend([] if detections.features is None else [detections.features[index]])
            hits.append(Hit(track.identity, index, self._box(track), ALL_EDGES, track.confirmed))
        self._tracks = [track for track in self._tracks if track.missed <= (self._MAX_AGE if track.confirmed else 0)]
        return hits
