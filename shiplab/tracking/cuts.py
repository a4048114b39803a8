"""Telling from thumbnails that a view has suddenly changed, or come back, where no shore can be followed."""

from collections import deque

import cv2
import numpy as np

from shiplab.tracking.points import CAPTION

_WIDTH_PX = 160
_ALIKE = 0.5  # the correlation of two thumbnails of one view
_LEAST_DETAIL = 0.2  # the same, for the faintest view whose change can be seen
_STEADY_STEPS = 8  # over which the usual correlation is the least
_CUT = 0.3  # of the usual correlation
_FAINT_EDGE = 2.0  # weaker edges are the codec's, and change whenever it refreshes the picture
_ABOVE = 0.4  # of the band of rows, which surely holds no water
_CLOUD_S = 0.5  # clouds hold still for this long


class Cuts:
    """`rows` are the band round the horizon. With `is_wide`, the foreground is known to be land and is used too."""

    def __init__(self, rows: slice) -> None:
        self.is_wide = False
        self._rows = rows
        self._thumbnail: np.ndarray | None = None
        self._likenesses: deque[float] = deque(maxlen=_STEADY_STEPS)

    def restart(self) -> None:
        """Go back to the band of rows, and compare the next frame with none."""
        self.is_wide = False
        self._thumbnail = None

    def _small(self, grey: np.ndarray) -> np.ndarray:
        """The upright edges of the shore and sky. The horizon and the sky's shading look the same after a pan."""
        top = int(CAPTION * len(grey))
        horizon = self._rows.start + int(_ABOVE * (self._rows.stop - self._rows.start))  # below it, waves drift
        is_wide = self.is_wide or horizon < 2 * top or self._rows == slice(0, len(grey))
        part = grey[top : len(grey) - top if is_wide else horizon + 1 : 2, ::2]
        small = cv2.resize(part, (_WIDTH_PX, _WIDTH_PX // 4), interpolation=cv2.INTER_AREA)
        edges = cv2.Sobel(small, cv2.CV_32F, 1, 0)
        return np.asarray(edges / np.sqrt(np.sum(edges**2) + edges.size * _FAINT_EDGE**2))

    def is_cut(self, grey: np.ndarray, elapsed_s: float, had_shore: bool) -> bool:
        """Take the next frame, and say whether it is suddenly another picture."""
        before = self._thumbnail
        self._thumbnail = self._small(grey)
        if before is None:
            return False
        usual = min(self._likenesses, default=0.0)
        is_steady = len(self._likenesses) == _STEADY_STEPS and usual > _LEAST_DETAIL and elapsed_s < _CLOUD_S
        self._likenesses.append(float(np.vdot(before, self._thumbnail)))
        if had_shore:  # a pan or shake that was followed has lowered the correlation
            usual = float(np.vdot(before, before))
        return (had_shore or is_steady) and self._likenesses[-1] < _CUT * usual

    def looks_like(self, grey: np.ndarray) -> bool:
        """Whether the latest frame shows the same view as this earlier one."""
        before = self._small(grey)
        return self._thumbnail is not None and np.vdot(before, self._thumbnail) > _ALIKE * np.vdot(before, before)
