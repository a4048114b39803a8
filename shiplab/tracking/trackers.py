"""What every tracker does, and the baselines: SORT, Deep SORT and ByteTrack, written from their papers."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import linear_sum_assignment

from shiplab.geometry.boxes import overlaps
from shiplab.vision.detections import DEFAULT_SCORE, Detections

ALL_EDGES = np.ones(4, bool)
LONGEST_HIDDEN_S = 120.0  # a track that is not seen for this long is over
_JUST_OVER = 1e-5
_LEAST_SIDE_PX = 1e-3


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
    rows, columns = linear_sum_assignment(np.minimum(costs, limit + _JUST_OVER))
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


class _Stepped(Tracker):
    """The papers count in frames; here a step is the mean time between them, so uneven ones predict rightly.

    A track outlives `patience` missed steps, and takes a box that overlaps it by `least_overlap`; both are as
    published unless given. With `fills_gaps`, its tracks are tidied as the default tracker's are.
    """

    PATIENCE = 30
    LEAST_OVERLAP = 0.3
    FAINT_SCORE = 1.0  # boxes down to this score may continue a track

    def __init__(
        self,
        min_score: float = DEFAULT_SCORE,
        *,
        patience: int | None = None,
        least_overlap: float | None = None,
        fills_gaps: bool = False,
    ) -> None:
        self.least_score = min(min_score, self.FAINT_SCORE)
        self.fills_gaps = fills_gaps
        self._min_score = min_score
        self._patience = patience or self.PATIENCE
        self._limit = 1 - (least_overlap or self.LEAST_OVERLAP)
        self._tracks: list[_Filter] = []
        self._times_s: deque[float] = deque(maxlen=50)
        self._started = 0

    @property
    def _is_starting(self) -> bool:
        return len(self._times_s) <= 3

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

    PATIENCE = 1
    _MOTION_VARIANCES = np.array([1, 1, 1, 1, 1e-2, 1e-2, 1e-4])
    _BOX_VARIANCES = np.array([1.0, 1, 10, 10])
    _FIRST_VARIANCES = np.array([10.0] * 4 + [1e4] * 3)

    @staticmethod
    def _box(track: _Filter) -> np.ndarray:
        area, ratio = np.maximum(track.mean[2:4], _LEAST_SIDE_PX**2)
        return _corners(track.mean[:2], (area * ratio) ** 0.5, (area / ratio) ** 0.5)

    def update(self, time_s: float, detections: Detections, view: np.ndarray | None = None) -> list[Hit]:
        """Take one step's detections."""
        steps = self._steps_to(time_s)
        hits = []
        for track in self._tracks:
            track.mean[6] *= track.mean[2] + steps * track.mean[6] > 0
            track.predict(steps, self._MOTION_VARIANCES)
        predicted = np.reshape([self._box(track) for track in self._tracks], (-1, 4))
        matched = {d: self._tracks[t] for t, d in assign(1 - overlaps(predicted, detections.boxes), self._limit)}
        for index, box in enumerate(detections.boxes):
            width, height = np.maximum(box[2:] - box[:2], _LEAST_SIDE_PX)
            measured = np.array([*(box[:2] + box[2:]) / 2, width * height, width / height])
            if index in matched:
                track = matched[index]
                track.correct(measured, self._BOX_VARIANCES)
            else:
                track = self._start(measured, self._FIRST_VARIANCES)
                track.streak = 0
            # As published, a track must prove itself again after each gap.
            track.confirmed = track.streak >= 3 or (track.confirmed and self.fills_gaps)
            hits.append(Hit(track.identity, index, self._box(track), ALL_EDGES, track.confirmed or self._is_starting))
        self._tracks = [track for track in self._tracks if track.missed <= self._patience]
        return hits


class _ByHeight(_Stepped):
    """Deep SORT's filter, which ByteTrack shares: centre, aspect ratio and height, with noise that grows with it."""

    # Sigmas, as a share of the height and then for the aspect ratio. A second pair is for their rates.
    _MOTION = ((1 / 20, 1e-2), (1 / 160, 1e-5))
    _FIRST = ((1 / 10, 1e-2), (1 / 16, 1e-5))
    _BOX = ((1 / 20, 0.1),)

    @staticmethod
    def _box(track: _Filter) -> np.ndarray:
        return _corners(track.mean[:2], track.mean[2] * track.mean[3], track.mean[3])

    @staticmethod
    def _variances(height: float, sigmas: tuple[tuple[float, float], ...]) -> np.ndarray:
        return np.ravel([(height * share, height * share, ratio, height * share) for share, ratio in sigmas]) ** 2

    @staticmethod
    def _measure(boxes: np.ndarray) -> np.ndarray:
        sides = np.maximum(boxes[:, 2:] - boxes[:, :2], _LEAST_SIDE_PX)
        return np.column_stack([(boxes[:, :2] + boxes[:, 2:]) / 2, sides[:, 0] / sides[:, 1], sides[:, 1]])

    def _predict(self, time_s: float) -> None:
        steps = self._steps_to(time_s)
        for track in self._tracks:
            track.predict(steps, self._variances(track.mean[3], self._MOTION))

    def _overlaps(self, tracks: list[_Filter], boxes: np.ndarray) -> np.ndarray:
        return overlaps(np.reshape([self._box(track) for track in tracks], (-1, 4)), boxes)

    def _take(self, track: _Filter | None, measured: np.ndarray) -> _Filter:
        """Correct a track, or start one."""
        if track is None:
            return self._start(measured, self._variances(measured[3], self._FIRST))
        track.correct(measured, self._variances(track.mean[3], self._BOX))
        return track

    def _drop_lost(self) -> None:
        self._tracks = [track for track in self._tracks if track.missed <= self._patience * track.confirmed]


def _match(matched: dict[int, _Filter], tracks: list[_Filter], costs: np.ndarray, limit: float) -> None:
    """Add the cheapest pairs among the detections and tracks that are still free."""
    taken = {track.identity for track in matched.values()}
    costs[:, list(matched)] = np.inf
    costs[[row for row, track in enumerate(tracks) if track.identity in taken]] = np.inf
    matched.update({index: tracks[row] for row, index in assign(costs, limit)})


class DeepSort(_ByHeight):
    """Wojke et al. 2017: a matching cascade on appearance, gated by motion, and then overlap.

    The paper's lambda is 0, as in its experiments. Detections without appearance vectors are matched on motion.
    """

    _GATE = 9.4877
    _APPEARANCE_GATE = 0.2

    def _costs(self, track: _Filter, measured: np.ndarray, features: np.ndarray | None) -> np.ndarray:
        offsets = measured - track.mean[:4]
        spread = track.covariance[:4, :4] + np.diag(self._variances(track.mean[3], self._BOX))
        motion = np.sum(offsets * np.linalg.solve(spread, offsets.T).T, axis=1)
        if features is None or not track.gallery:
            return np.where(motion <= self._GATE, motion, np.inf)
        appearance = 1 - (features @ np.transpose(track.gallery)).max(1)
        return np.where((motion <= self._GATE) & (appearance <= self._APPEARANCE_GATE), appearance, np.inf)

    def update(self, time_s: float, detections: Detections, view: np.ndarray | None = None) -> list[Hit]:
        """Take one step's detections."""
        self._predict(time_s)
        measured = self._measure(detections.boxes)
        matched: dict[int, _Filter] = {}
        for age in sorted({track.missed for track in self._tracks if track.confirmed}) if len(detections) else ():
            level = [track for track in self._tracks if track.confirmed and track.missed == age]
            costs = np.array([self._costs(track, measured, detections.features) for track in level])
            _match(matched, level, costs, self._GATE)
        recent = [track for track in self._tracks if track.missed == 1]
        _match(matched, recent, 1 - self._overlaps(recent, detections.boxes), self._limit)
        hits = []
        for index, row in enumerate(measured):
            track = self._take(matched.get(index), row)
            track.confirmed |= track.streak >= 3
            track.gallery.extend([] if detections.features is None else [detections.features[index]])
            hits.append(Hit(track.identity, index, self._box(track), ALL_EDGES, track.confirmed))
        self._drop_lost()
        return hits


class ByteTrack(_ByHeight):
    """Zhang et al. 2022: sure boxes are matched first, and then faint ones to the tracks that are left."""

    LEAST_OVERLAP = 0.2
    FAINT_SCORE = 0.1
    _LEAST_FAINT_OVERLAP = 0.5
    _LEAST_NEW_OVERLAP = 0.3
    _STARTING_MARGIN = 0.1  # above the score of a sure box

    def update(self, time_s: float, detections: Detections, view: np.ndarray | None = None) -> list[Hit]:
        """Take one step's detections."""
        self._predict(time_s)
        sure = detections.scores >= self._min_score
        known = [track for track in self._tracks if track.confirmed]
        recent = [track for track in known if track.missed == 1]
        new = [track for track in self._tracks if not track.confirmed]
        matched: dict[int, _Filter] = {}
        for tracks, wanted, limit in (
            (known, sure, self._limit),
            (recent, ~sure, 1 - self._LEAST_FAINT_OVERLAP),
            (new, sure, self._limit - self._LEAST_NEW_OVERLAP + self.LEAST_OVERLAP),
        ):
            _match(matched, tracks, 1 - self._overlaps(tracks, detections.boxes) * wanted, limit)
        hits = []
        for index, row in enumerate(self._measure(detections.boxes)):
            if index in matched or detections.scores[index] >= self._min_score + self._STARTING_MARGIN:
                track = self._take(matched.get(index), row)
                track.confirmed = index in matched or len(self._times_s) == 1
                hits.append(Hit(track.identity, index, self._box(track), ALL_EDGES, track.confirmed))
        self._drop_lost()
        return hits


BASELINES: dict[str, type[_Stepped]] = {"sort": Sort, "deepsort": DeepSort, "bytetrack": ByteTrack}
