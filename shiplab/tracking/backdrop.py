"""Finding what one frame hides, with the mean of a fixed camera's recent frames.

A faint ship at anchor shows in the mean, where noise and waves have averaged away. A small one under way shows as a
difference from the mean, and the detector then looks at that spot enlarged.
"""

from collections import deque

import cv2
import numpy as np

from shiplab.geometry.boxes import areas, intersections, overlaps
from shiplab.tracking.points import clear_of
from shiplab.tracking.settings import TIME_SLACK_S
from shiplab.vision.detections import Detections, Detector

_MEAN_S = 4.0
_LEAST_FRAMES = 8  # in the mean, however far apart they are
_SURVEY_S = 30.0  # between searches of the mean, which come sooner while it is young
_STILL_PX = 1.0
_ALIKE = 0.6  # how much a still ship's pixels may change, as a share of their contrast
_SAME_BOX = 0.5  # overlap
_SMEARED = 0.1  # of the smaller box: what shares this with a moving ship's box is its smear
_CHANGE_PX = 960  # the width at which changes are sought
_CHANGE_RATIO = 6.0  # to the usual change in that row, which grows with the waves
_LEAST_CHANGE = 6.0  # grey levels
_LARGEST_CHANGE = 0.05  # of the width; the detector needs no help with more
_RETRY_S = 2.0  # each spot that may hold nothing costs this much of the budget
_MOST_SPOTS = 4
_SPOT_PX = np.array([64, 40])  # half the window
_ZOOM = 3
_BEYOND = 0.4  # of a box's width: what moves this near may be the rest of its ship, or its wake


def _part(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
    left, top, right, bottom = (box + (-2, -2, 3, 3)).clip(0).astype(int)
    return picture[top:bottom, left:right]


def _is_unmoved(then: np.ndarray, now: np.ndarray) -> bool:
    """Whether two patches show the same thing in the same place."""
    then, now = (cv2.GaussianBlur(patch.mean(2), (0, 0), 1) for patch in (then, now))
    slopes = np.gradient(then, axis=1)
    change = now - then
    shading = np.linspace(then[0].mean(), then[-1].mean(), len(then))[:, None]  # by haze, whatever lies there
    is_alike = change.std() <= _ALIKE * (then - shading).std()
    return bool(is_alike and abs(np.vdot(slopes, change)) <= _STILL_PX * np.vdot(slopes, slopes))


class Backdrop:
    """For one video's steps in order. What moves is scored as faint, so that it must go on moving to count."""

    def __init__(self, detector: Detector, min_score: float) -> None:
        self._detector = detector
        self._min_score = min_score
        self._mean = np.zeros(0, np.float32)
        self._count = 0
        self._first_s = -np.inf
        self._time_s = -np.inf
        self._surveyed_s = -np.inf
        self._tried_s = -np.inf
        self._anchored = Detections(np.zeros((0, 4)), np.zeros(0))
        self._patches: list[np.ndarray] = []
        self._surveyed = np.zeros((0, 4))
        self._movers = np.zeros((0, 4))
        self._ships: deque[np.ndarray] = deque(maxlen=_LEAST_FRAMES)

    def restart(self) -> None:
        """Forget the frames so far, as the view has moved."""
        self._count = 0

    def __call__(self, image: np.ndarray, time_s: float, found: Detections) -> Detections:
        """A frame's detections, with whatever the frames before it add."""
        if not self._count:
            self._mean = image.astype(np.float32)
            self._first_s = time_s
            self._surveyed_s = -np.inf
        movers = self._moving(image, time_s, found.boxes) if self._count else []
        self._count += 1
        cv2.accumulateWeighted(
            image, self._mean, max(1 / self._count, min((time_s - self._time_s) / _MEAN_S, 1 / _LEAST_FRAMES))
        )
        self._time_s = time_s
        self._ships.append(found.boxes[found.scores >= self._min_score])
        if time_s - self._surveyed_s >= np.clip(2 * (self._surveyed_s - self._first_s), 1, _SURVEY_S) - TIME_SLACK_S:
            self._survey(image, time_s)
        pairs = zip(self._patches, self._anchored.boxes, strict=True)
        still = self._anchored.select(np.array([_is_unmoved(patch, _part(image, box)) for patch, box in pairs], bool))
        same = overlaps(still.boxes, found.boxes) > _SAME_BOX
        missed = ~np.any(same & (found.scores >= self._min_score), axis=1)
        parts = [found.select(~same[missed].any(0)), still.select(missed), *movers]
        return Detections(np.vstack([part.boxes for part in parts]), np.concatenate([part.scores for part in parts]))

    def _survey(self, image: np.ndarray, time_s: float) -> None:
        """Search the mean. A verdict stands until the next search, so after the first it must be given twice."""
        mean = cv2.convertScaleAbs(self._mean)
        found = self._detector(mean, self._min_score)
        lately = np.vstack(self._ships)
        ships = lately[[not _is_unmoved(_part(mean, box), _part(image, box)) for box in lately]]
        touches = intersections(found.boxes, ships) > _SMEARED * np.minimum.outer(areas(found.boxes), areas(ships))
        found = found.select(~touches.any(1))
        again = np.any(overlaps(found.boxes, self._surveyed) > _SAME_BOX, axis=1)
        self._anchored = found.select(again | (self._count == 1))
        self._patches = [_part(mean, box).copy() for box in self._anchored.boxes]
        self._surveyed = found.boxes
        self._surveyed_s = time_s

    def _changes(self, image: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Boxes round the small changes that touch no known box, the strongest first."""
        scale = min(_CHANGE_PX / image.shape[1], 1)
        now, usual = (
            cv2.cvtColor(cv2.resize(p, None, fx=scale, fy=scale), cv2.COLOR_RGB2GRAY) for p in (image, self._mean)
        )
        change = np.abs(cv2.GaussianBlur(now - usual, (0, 0), 1))
        change /= np.maximum(_CHANGE_RATIO * change.mean(1, keepdims=True), _LEAST_CHANGE)
        change *= clear_of(known * scale, change.shape) > 0
        stats = cv2.connectedComponentsWithStats(cv2.dilate((change > 1).view(np.uint8), np.ones((3, 7))))[2][1:]
        stats = stats[np.argsort(-stats[:, 4])]
        boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]) / scale
        is_small = stats[:, 2:4].max(1) < _LARGEST_CHANGE * len(change.T)
        return np.asarray(boxes[is_small])

    def _moving(self, image: np.ndarray, time_s: float, known: np.ndarray) -> list[Detections]:
        """Look again where a mover was found in the last step, and at new changes as the budget allows."""
        known = known + np.outer(known[:, 2] - known[:, 0], (-_BEYOND, 0, _BEYOND, 0))
        spots = list(self._movers[~intersections(self._movers, known).any(1)])
        if tries := int(min((time_s - self._tried_s) / _RETRY_S, _MOST_SPOTS)):
            self._tried_s = time_s
            spots += list(self._changes(image, np.vstack([known, self._movers]))[:tries])
        movers = []
        for spot in spots[:_MOST_SPOTS]:
            left, top = corner = ((spot[:2] + spot[2:]) / 2 - _SPOT_PX).clip(0).astype(int)
            window = image[top : top + 2 * _SPOT_PX[1], left : left + 2 * _SPOT_PX[0]]
            close = self._detector(
                cv2.resize(window, None, fx=_ZOOM, fy=_ZOOM, interpolation=cv2.INTER_CUBIC), self._min_score / 2
            )
            boxes = (close.boxes[:1] + 0.5) / _ZOOM - 0.5 + np.tile(corner, 2)
            if (
                len(boxes)
                and not intersections(boxes, known).any()
                and not _is_unmoved(_part(self._mean, boxes[0]), _part(image, boxes[0]))
            ):
                movers.append(Detections(boxes, np.minimum(close.scores[:1], np.nextafter(self._min_score, 0))))
                known = np.vstack([known, boxes])
        self._movers = np.reshape([mover.boxes for mover in movers], (-1, 4))
        return movers
