"""The default tracker, for targets that are slow, large and hidden for long.

Each edge of a box is a measurement of its own. An edge at the frame's border, or behind a nearer ship, says nothing
about the ship and is left out; so a ship keeps its size and speed while it slides out of sight.
"""

import math

import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.geometry.boxes import intersections
from shiplab.tracking.trackers import LONGEST_HIDDEN_S, Hit, assign
from shiplab.vision.detections import DEFAULT_SCORE, Detections, Thresholds

# A track is a row: for x and then y, the centre, size and their rates followed by their 4x4 covariance; then these.
_AXIS = 20
_PACE_VARIANCE = 14  # of the rate of x
_IDENTITY, _SEEN_S, _EVIDENCE, _HIDDEN_S, _COLUMNS = range(2 * _AXIS, 2 * _AXIS + 5)
_CONFIRMING_EVIDENCE = 2.4  # summed scores
_LOOK_S = 0.3  # many looks within this time are hardly more evidence than one
_MOST_WORTH = 2.0  # of one look after a long gap
_DASH = 1.5  # lengths a second: the spread of small boats' paces
_FASTEST = 0.075  # of the frame's width a second, or between looks that are further apart
_SPARSE_S = 5.0  # up to this far
_SURE_PACE_SIGMAS = 3.0
_LOST_S = 12.0  # in plain view
_UNCONFIRMED_LOST_S = 0.7
_LEAST_OVERLAP = 0.25
_LEAST_FAINT_OVERLAP = 0.45
_PATIENT_STEPS = 3.5  # the same for looks that are far apart, confirmed and not
_UNCONFIRMED_STEPS = 1.5
_OPEN_VIEW = np.array([-0.5, -0.5, 1e9, 1e9])

# The motion model. Sigmas are shares of a box's size, over one second.
_GROWTH_MEMORY_S = 30.0
_UNSEEN_GROWTH_MEMORY_S = 3.0
_LATELY_S = 3.0  # a track that was seen this recently is in view, and may hide others
_PLACE_SIGMA = 0.012
_SIZE_SIGMA = 0.015
_PACE_SIGMA = 0.003
_PACE_CHANGE = 0.06  # of the pace itself
_GROWTH_SIGMA = 0.002
_BOBBING = (0.1, 0.3)  # of the width and the height, which stand for the size in vertical motion
_UNSTEADIED = 0.5  # of the view's latest moves: the roll and yaw that are left in the boxes of a moving camera
_MOST_JOLT = 0.01  # of the frame's width; a larger move is a pan, which was followed
_JOLT_S = 0.3  # over which such an error builds up
_JOLT_MEMORY_S = 3.0
_FIRST_PACE = (0.15, 0.3)  # of the same, across
_FIRST_RISE = 0.1
_FIRST_SIGMAS = np.array([(1.0, 0.02), (1.5, 0.05), (0.0, 0.0), (0.0, 0.01)])  # pixels and a share, for each state

# Matching and correcting. Shares are of a box's side.
_EDGE_SIGMA = 0.025  # added to a pixel
_INDEPENDENT_S = 0.2  # closer looks share their errors
_SHARED_ERROR = 0.25  # the power of their number by which each is less sure
_SHORTEST_STEP_S = 1e-3
_UNCOVERED_PX = 1e-6
_BETTER_EXPLAINED = 0.4  # of the distance from a ship's own edge
_WORST_COST = 0.999  # a pair that does not overlap enough costs 1
_TOUCHING_PX = 2.0
_AT_BORDER = 0.01
_COVERS = 0.4  # of the height: a nearer ship that overlaps this much hides an end
_HIDDEN = 0.6  # of the width: a ship of which less shows is hidden
_WITHIN = 0.7  # a detection that lies this much in a track's box may be its visible part
_LEAST_PART = 0.2
_SLIDE_COST = 0.15
_HALF_COST_SLIDE = 0.3
_STALE_COST = 0.1
_UNCONFIRMED_COST = 0.15
_SCORE_WEIGHT = 0.2
_SEEN_PAST = 0.3  # of the covered length: an edge this near its prediction shows over what should hide it
_JUMP_SIGMAS = 4.0
_JUMP_RATE = 0.6  # the share of a jump that is followed in a second, up to half
_OUTLIER_SIGMAS = 1.5


@inline
def _edge(track: np.ndarray, side: int) -> float:
    at = _AXIS * (side % 2)
    return track[at] + (0.5 if side > 1 else -0.5) * track[at + 1]


@inline
def _shared(low: float, high: float, other_low: float, other_high: float) -> float:
    return max(min(high, other_high) - max(low, other_low), 0.0)


@kernel
def _predict(tracks: np.ndarray, time_s: float, elapsed_s: float, jolt_px: float) -> None:
    for row in range(len(tracks)):
        track = tracks[row]
        width = track[1]
        is_in_view = time_s - track[_SEEN_S] < _LATELY_S
        for axis in range(2):
            state = track[_AXIS * axis : _AXIS * axis + 4]
            covariance = track[_AXIS * axis + 4 : _AXIS * (axis + 1)].reshape(4, 4)
            size = state[1]
            state[3] *= math.exp(-elapsed_s / (_GROWTH_MEMORY_S if is_in_view else _UNSEEN_GROWTH_MEMORY_S))
            for k in range(2):
                state[k] += elapsed_s * state[2 + k]
                covariance[k] += elapsed_s * covariance[2 + k]
                covariance[:, k] += elapsed_s * covariance[:, 2 + k]
            state[1] = max(state[1], 0.5 * size, 1.0)
            scale = width if axis == 0 else _BOBBING[0] * width + _BOBBING[1] * size
            pace_sigma = _PACE_SIGMA * scale + _PACE_CHANGE * abs(state[2])
            for k, sigma in enumerate((_PLACE_SIGMA * scale, _SIZE_SIGMA * size, pace_sigma, _GROWTH_SIGMA * size)):
                covariance[k, k] += sigma * sigma * elapsed_s
            covariance[0, 0] += jolt_px**2
            covariance[2, 2] += jolt_px**2 / _JOLT_S / max(elapsed_s, _JOLT_S)


@kernel
def _visible(tracks: np.ndarray, frame: np.ndarray, time_s: float) -> np.ndarray:
    """The part of each predicted box that lies in the frame and clear of nearer ships. It is empty if none does."""
    parts = np.empty((len(tracks), 4))
    for i, track in enumerate(tracks):
        left = _edge(track, 0)
        top = _edge(track, 1)
        right = _edge(track, 2)
        bottom = _edge(track, 3)
        for near in tracks:
            in_front = (
                _edge(near, 3) > bottom
                and time_s - near[_SEEN_S] < _LATELY_S
                and near[_EVIDENCE] >= _CONFIRMING_EVIDENCE
            )
            if in_front and _shared(top, bottom, _edge(near, 1), _edge(near, 3)) > _COVERS * (bottom - top):
                if _edge(near, 0) - _TOUCHING_PX < left < _edge(near, 2):
                    left = _edge(near, 2)
                if _edge(near, 0) < right < _edge(near, 2) + _TOUCHING_PX:
                    right = _edge(near, 0)
        parts[i] = max(left, frame[0]), max(top, frame[1]), min(right, frame[2]), min(bottom, frame[3])
    return parts


@kernel
def _costs(
    tracks: np.ndarray, parts: np.ndarray, boxes: np.ndarray, scores: np.ndarray, strong: np.ndarray, time_s: float
) -> np.ndarray:
    """One minus the overlap, with each edge free to lie anywhere between the whole box's and the visible part's."""
    costs = np.ones((len(tracks), len(boxes)))
    for i, track in enumerate(tracks):
        for j, box in enumerate(boxes):
            fit = 1.0
            for axis in range(2):
                at = _AXIS * axis
                low = _edge(track, axis)
                high = _edge(track, axis + 2)
                if _shared(low, high, box[axis], box[axis + 2]) > _WITHIN * (box[axis + 2] - box[axis]):
                    spare = _LEAST_PART * (high - low)
                    low = min(max(box[axis], low), max(min(parts[i, axis], high - spare), low))
                    high = max(min(box[axis + 2], high), min(max(parts[i, axis + 2], low + spare), high))
                # Where the prediction is unsure, it may slide towards the detection.
                slack = 2 * math.sqrt(track[at + 4])
                apart = (box[axis] + box[axis + 2] - low - high) / 2
                slide = min(max(apart, -slack), slack)
                shared = _shared(low + slide, high + slide, box[axis], box[axis + 2])
                fit *= shared / (high - low + box[axis + 2] - box[axis] - shared)
                fit *= 1 - _SLIDE_COST * abs(slide) / (abs(slide) + _HALF_COST_SLIDE * track[at + 1])
            stale = _STALE_COST * min((time_s - track[_SEEN_S]) / _LATELY_S, 1.0)
            stale += _UNCONFIRMED_COST * (track[_EVIDENCE] < _CONFIRMING_EVIDENCE)
            if fit > (_LEAST_OVERLAP if strong[j] else _LEAST_FAINT_OVERLAP):
                costs[i, j] = 1 - fit * (1 - stale) * (1 - _SCORE_WEIGHT * max(1 - scores[j], 0.0))
    return costs


@inline
def _is_anothers(tracks: np.ndarray, row: int, box: np.ndarray, side: int) -> bool:
    """Whether an edge is better explained by another ship, as when a detector boxes two as one."""
    own_miss = abs(_edge(tracks[row], side) - box[side])
    across = (side + 1) % 2
    for other in tracks:
        is_nearer = abs(_edge(other, side) - box[side]) < _BETTER_EXPLAINED * own_miss
        if is_nearer and _shared(_edge(other, across), _edge(other, across + 2), box[across], box[across + 2]):
            return True
    return False


@kernel
def _correct(
    tracks: np.ndarray, row: int, part: np.ndarray, box: np.ndarray, frame: np.ndarray, elapsed_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """Update a track edge by edge. Returns its box, and which of the detection's edges were the ship's own."""
    track = tracks[row]
    usable = np.zeros(4, np.bool_)
    before = [_edge(track, side) for side in range(4)]
    for side in range(4):
        at = _AXIS * (side % 2)
        half = 0.5 if side > 1 else -0.5
        state = track[at : at + 4]
        covariance = track[at + 4 : at + _AXIS].reshape(4, 4)
        sigma = (1 + _EDGE_SIGMA * state[1]) * max(_INDEPENDENT_S / elapsed_s, 1.0) ** _SHARED_ERROR
        miss = box[side] - _edge(track, side)
        covered = abs(part[side] - before[side])
        seen_past = covered > 3 * sigma and abs(miss) < _SEEN_PAST * covered
        at_border = abs(box[side] - frame[side]) < _TOUCHING_PX + _AT_BORDER * state[1]
        blocked = (covered > _UNCOVERED_PX and not seen_past) or at_border
        outward = 2 * half * miss
        if blocked and outward < sigma:  # a blocked edge can only show that the ship is larger
            continue
        if outward > 2 * sigma and _is_anothers(tracks, row, box, side):
            continue
        link = covariance[0] + half * covariance[1]
        spread = link[0] + half * link[1] + sigma**2
        if miss * miss > _JUMP_SIGMAS**2 * spread:  # a jump moves the edge, slowly, but not the velocity
            shift = miss * min(_JUMP_RATE * elapsed_s, 0.5)
            state[0] += shift / 2
            state[1] += 2 * half * shift
            continue
        usable[side] = covered < _UNCOVERED_PX and not blocked
        spread *= max(1.0, abs(miss) / (_OUTLIER_SIGMAS * math.sqrt(spread)))
        state += link * (miss / spread)
        covariance -= np.outer(link, link) / spread
    return np.array([_edge(track, side) for side in range(4)]), usable


@kernel
def _survivors(tracks: np.ndarray, parts: np.ndarray, frame: np.ndarray, time_s: float, elapsed_s: float) -> np.ndarray:
    """Time spent behind another ship does not count against a track; leaving the frame ends it."""
    kept = np.empty(len(tracks), np.bool_)
    for i, track in enumerate(tracks):
        unseen_s = time_s - track[_SEEN_S]
        hidden = parts[i, 2] - parts[i, 0] < _HIDDEN * track[1]
        track[_HIDDEN_S] = (track[_HIDDEN_S] + elapsed_s * hidden) * (unseen_s > 0)
        gone = _shared(_edge(track, 0), _edge(track, 2), frame[0], frame[2]) <= 0
        if track[_EVIDENCE] >= _CONFIRMING_EVIDENCE:
            lost = unseen_s - track[_HIDDEN_S] > max(_LOST_S, _PATIENT_STEPS * elapsed_s)
        else:
            lost = unseen_s > max(_UNCONFIRMED_LOST_S, _UNCONFIRMED_STEPS * elapsed_s)
        kept[i] = unseen_s == 0 or not (gone or lost)
    return kept


def _is_moving(track: np.ndarray) -> bool:
    """Whether a track's pace across the picture is well beyond its doubt."""
    return bool(track[2] ** 2 > _SURE_PACE_SIGMAS**2 * track[_PACE_VARIANCE])


class ShipTracker:
    """A box that scores as faint continues any track, but counts towards a new one only while it moves."""

    fills_gaps = True

    def __init__(self, thresholds: Thresholds = Thresholds()) -> None:
        self.least_score = thresholds.faint
        self._min_score = thresholds.ship
        self._tracks = np.zeros((0, _COLUMNS))
        self._time_s = -math.inf
        self._started = 0
        self._view: np.ndarray | None = None
        self._jolt_px = 0.0

    def _start(self, box: np.ndarray, evidence: float, time_s: float, fastest: float) -> None:
        self._started += 1
        track = np.zeros(_COLUMNS)
        sides = np.maximum(box[2:] - box[:2], 1)
        across = max(sides @ _FIRST_PACE, min(_DASH * sides[0], fastest))
        for axis, pace in enumerate((across, _FIRST_RISE * sides[1])):
            sigmas = _FIRST_SIGMAS @ (1, sides[axis]) + (0, 0, pace, 0)
            track[_AXIS * axis : _AXIS * axis + 2] = (box[axis] + box[axis + 2]) / 2, sides[axis]
            track[_AXIS * axis + 4 : _AXIS * (axis + 1)] = np.diag(sigmas**2).ravel()
        track[[_IDENTITY, _SEEN_S, _EVIDENCE]] = self._started, time_s, evidence
        self._tracks = np.vstack([self._tracks, track])

    def _jolt(self, view: np.ndarray | None, elapsed_s: float) -> float:
        """How far the camera's own motion may have thrown each box since the last step, in pixels."""
        self._jolt_px *= math.exp(-elapsed_s / _JOLT_MEMORY_S)
        if view is not None and self._view is not None:
            latest_px = min(_UNSTEADIED * np.abs(view - self._view).max(), _MOST_JOLT * (view[2] - view[0]))
            self._jolt_px = max(self._jolt_px, latest_px)
        self._view = view
        return self._jolt_px

    def update(self, time_s: float, detections: Detections, view: np.ndarray | None = None) -> list[Hit]:
        """Take one step's detections, which may be none. `view` lets it tell edges that the frame cuts."""
        elapsed_s = min(max(time_s - self._time_s, _SHORTEST_STEP_S), 2 * LONGEST_HIDDEN_S)
        self._time_s = time_s
        frame = _OPEN_VIEW if view is None else view
        tracks = self._tracks[time_s - self._tracks[:, _SEEN_S] <= LONGEST_HIDDEN_S]
        boxes = np.ascontiguousarray(detections.boxes, float)
        scores = np.asarray(detections.scores, float)
        strong = scores >= self._min_score
        evidence = scores.clip(DEFAULT_SCORE, 1)
        worth = min(elapsed_s / _LOOK_S, _MOST_WORTH)
        fastest = _FASTEST * (frame[2] - frame[0]) / min(max(elapsed_s, 1), _SPARSE_S)
        _predict(tracks, time_s, elapsed_s, self._jolt(view, elapsed_s))
        parts = _visible(tracks, frame, time_s)
        hits = []
        for row, index in assign(_costs(tracks, parts, boxes, scores, strong, time_s), _WORST_COST):
            track = tracks[row]
            box, usable = _correct(tracks, row, parts[row], boxes[index], frame, elapsed_s)
            track[_SEEN_S] = time_s
            track[_EVIDENCE] += evidence[index] * worth * (strong[index] or _is_moving(track))
            hits.append(Hit(int(track[_IDENTITY]), index, box, usable, bool(track[_EVIDENCE] >= _CONFIRMING_EVIDENCE)))
        self._tracks = tracks[_survivors(tracks, parts, frame, time_s, elapsed_s)]
        for index in sorted(set(range(len(boxes))) - {hit.detection for hit in hits}):
            # A faint box on another ship is a part of it, which would move just as steadily.
            if strong[index] or not intersections(boxes[[index]], np.reshape([h.box for h in hits], (-1, 4))).any():
                self._start(boxes[index], evidence[index] * strong[index], time_s, fastest)
                hits.append(Hit(self._started, index, boxes[index], np.abs(boxes[index] - frame) > 3, False))
        return hits
