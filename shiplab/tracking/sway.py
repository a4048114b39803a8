"""The bobbing of a camera that has no shore to steady it, as on a boat. It helps to link boxes, and places nothing."""

import math
from collections import deque

import cv2
import numpy as np

_ROWS = 240
_REACH = 24  # rows, between two frames
_LEAST_DROP = 0.5  # of a row; waves and noise move the best match by less
_LEAST_LIKENESS = 0.7
_LATELY_S = 2.0


def _peak(values: np.ndarray) -> float:
    """Where the largest value lies, to a fraction of a place."""
    best = int(values[1:-1].argmax()) + 1
    before, peak, after = values[best - 1 : best + 2].tolist()
    return best + (before - after) / min(2 * (before - 2 * peak + after), -abs(before - after) - math.ulp(1))


class Sway:
    """Follows the horizon's and the clouds' rows from frame to frame. `drop_px` is how far they have sunk in all."""

    def __init__(self) -> None:
        self.drop_px = 0.0
        self._edges: np.ndarray | None = None
        self._lately: deque[tuple[float, float]] = deque()  # times and drops

    @property
    def swing_px(self) -> float:
        """How far the picture has lately moved between frames, as a sigma. It is 0 for a still one."""
        return math.sqrt(sum(drop**2 for _, drop in self._lately) / max(len(self._lately), 1))

    def add(self, grey: np.ndarray, time_s: float, is_steadied: bool) -> None:
        """Take the next frame. Nothing is added for one that was steadied against a shore."""
        means = cv2.reduce(grey, 1, cv2.REDUCE_AVG, dtype=cv2.CV_32F)
        brightness = cv2.resize(means, (1, _ROWS), interpolation=cv2.INTER_AREA)
        before = self._edges
        self._edges = cv2.Sobel(brightness, cv2.CV_32F, 0, 1, ksize=5)
        while self._lately and time_s - self._lately[0][0] > _LATELY_S:
            self._lately.popleft()
        if before is None or is_steadied:
            return
        likeness = cv2.matchTemplate(self._edges, before[_REACH:-_REACH], cv2.TM_CCORR_NORMED).ravel()
        drop = _peak(likeness) - _REACH
        if abs(drop) > _LEAST_DROP and likeness.max() > _LEAST_LIKENESS:
            self.drop_px += drop * len(grey) / _ROWS
            self._lately.append((time_s, drop * len(grey) / _ROWS))
