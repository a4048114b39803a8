"""The bobbing of a camera that has no shore to steady it, as on a boat. It helps to link boxes, and places nothing."""

import cv2
import numpy as np

_ROWS = 240
_REACH = 24  # rows, between two frames
_LEAST_LIKENESS = 0.7
_LATELY_S = 2.0


class Sway:
    """Follows the horizon's and the clouds' rows from frame to frame. `drop_px` is how far they have sunk in all."""

    def __init__(self) -> None:
        self.drop_px = 0.0
        self._edges: np.ndarray | None = None
        self._swayed_s = -np.inf

    def is_swaying(self, time_s: float) -> bool:
        """Whether the picture has bobbed lately."""
        return time_s - self._swayed_s < _LATELY_S

    def add(self, grey: np.ndarray, time_s: float, is_steadied: bool) -> None:
        """Take the next frame. Nothing is added for one that was steadied against a shore."""
        means = cv2.reduce(grey, 1, cv2.REDUCE_AVG, dtype=cv2.CV_32F)
        brightness = cv2.resize(means, (1, _ROWS), interpolation=cv2.INTER_AREA)
        before = self._edges
        self._edges = cv2.Sobel(brightness, cv2.CV_32F, 0, 1, ksize=5)
        if before is None or is_steadied:
            return
        likeness = cv2.matchTemplate(self._edges, before[_REACH:-_REACH], cv2.TM_CCORR_NORMED).ravel()
        drop = int(likeness.argmax()) - _REACH
        if drop and likeness.max() > _LEAST_LIKENESS:
            self.drop_px += drop * len(grey) / _ROWS
            self._swayed_s = time_s
