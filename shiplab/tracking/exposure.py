"""A long exposure that pans with one ship. Noise and glitter average away, and the hull stays sharp."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from shiplab.tracking.observations import Observation
from shiplab.tracking.steadier import inverse

_LONGEST_S = 1.5
_LEAST_GAP_S = 0.15


@dataclass(frozen=True, slots=True)
class _Frame:
    time_s: float
    image: np.ndarray
    to_steady: np.ndarray
    observations: Mapping[int, Observation]


class Exposure:
    """Remembers the latest frames of a video."""

    def __init__(self) -> None:
        self._frames: deque[_Frame] = deque()

    def add(
        self, time_s: float, image: np.ndarray, to_steady: np.ndarray, observations: Mapping[int, Observation]
    ) -> None:
        """Record the newest frame and its tracks."""
        if len(self._frames) > 1 and self._frames[-1].time_s - self._frames[-2].time_s < _LEAST_GAP_S:
            self._frames.pop()
        self._frames.append(_Frame(time_s, image, to_steady, observations))
        while time_s - self._frames[0].time_s > _LONGEST_S:
            self._frames.popleft()

    def _slide(self, track: int) -> tuple[list[_Frame], float]:
        """The earlier frames since which a ship has only slid sideways, and its pixels a second."""
        now = self._frames[-1]
        box = now.observations[track].box
        slack = 1.5 + 0.015 * (box[2] - box[0])
        alike = [
            (frame, change[::2].mean())
            for frame in list(self._frames)[:-1]
            if track in frame.observations
            and abs((change := frame.observations[track].box - box)[3]) < 2.5
            and abs(change[2] - change[0]) < 2 * slack
        ]
        times, shifts = np.array([(0, 0), *((frame.time_s - now.time_s, shift) for frame, shift in alike)]).T
        pace = np.polyfit(times, shifts, 1)[0] if alike else 0  # boxes jitter; ships do not
        return [frame for frame, _ in alike], pace

    def pace(self, track: int) -> float:
        """How many pixels a second a ship in the newest frame moves to the right."""
        return self._slide(track)[1]

    def panned(self, track: int, window: tuple[slice, slice]) -> np.ndarray:
        """A window of the newest frame, averaged with those before it in which the ship had only slid sideways."""
        now = self._frames[-1]
        alike, pace = self._slide(track)
        total = now.image[window].astype(np.float32)
        to_steady = now.to_steady @ [[1, 0, window[1].start], [0, 1, window[0].start], [0, 0, 1]]
        for frame in alike:
            shift = pace * (frame.time_s - now.time_s)
            there = inverse(frame.to_steady) @ [[1, 0, shift], [0, 1, 0], [0, 0, 1]] @ to_steady
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            total += cv2.warpPerspective(frame.image, there, total.shape[1::-1], None, flags, cv2.BORDER_REPLICATE)
        return cv2.convertScaleAbs(total, alpha=1 / (len(alike) + 1))
