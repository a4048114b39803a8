"""A long exposure that pans with one ship. Noise and glitter average away, and the hull stays sharp."""

from collections import deque

import cv2
import numpy as np

from shiplab.media.video import VideoFrame
from shiplab.tracking.points import inverse

_LONGEST_S = 1.5
_LEAST_GAP_S = 0.15
_MOST_SINKING_PX = 2.5  # of the waterline, within an exposure
_MOST_GROWTH_PX = 3.0  # of the width, with the next as a share of it
_MOST_GROWTH = 0.03


class Exposure:
    """Remembers the latest frames of a video."""

    def __init__(self) -> None:
        self._frames: deque[tuple[VideoFrame, np.ndarray]] = deque()

    def add(self, frame: VideoFrame, to_steady: np.ndarray) -> None:
        """Record the newest frame."""
        if len(self._frames) > 1 and self._frames[-1][0].time_s - self._frames[-2][0].time_s < _LEAST_GAP_S:
            self._frames.pop()
        self._frames.append((frame, to_steady))
        while frame.time_s - self._frames[0][0].time_s > _LONGEST_S:
            self._frames.popleft()

    def panned(self, window: tuple[slice, slice], rates: np.ndarray | None) -> np.ndarray:
        """A window of the newest frame, averaged with those before it since which a ship has only slid sideways.

        `rates` are the pixels a second of its box's four edges, or None if they are not known yet.
        """
        *earlier, (now, to_steady) = self._frames
        if rates is None:
            return now.image[window]
        total = now.image[window].astype(np.float32)
        count = 1
        from_window = to_steady @ [[1, 0, window[1].start], [0, 1, window[0].start], [0, 0, 1]]
        most_growth_px = _MOST_GROWTH_PX + _MOST_GROWTH * total.shape[1]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for frame, its_to_steady in earlier:
            left, _, right, bottom = rates * (frame.time_s - now.time_s)
            if abs(bottom) < _MOST_SINKING_PX and abs(right - left) < most_growth_px:
                there = inverse(its_to_steady) @ [[1, 0, (left + right) / 2], [0, 1, 0], [0, 0, 1]] @ from_window
                total += cv2.warpPerspective(frame.image, there, total.shape[1::-1], None, flags, cv2.BORDER_REPLICATE)
                count += 1
        return cv2.convertScaleAbs(total, alpha=1 / count)
