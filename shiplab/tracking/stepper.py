"""When the detector should look next."""

from collections.abc import Mapping

import numpy as np

from shiplab.tracking.observations import Observation, travel_px

_OPENING_S = 1.0  # the ships that are there from the start are confirmed within this time
_MOST_TRAVEL = 0.25  # of its longer side: how far a ship may move between looks


class Stepper:
    """Looks soon again at a ship that is new or fast, and seldom while all hold steady."""

    def __init__(self, quick_s: float, steady_s: float) -> None:
        self.period_s = quick_s
        self._quick_s = quick_s
        self._steady_s = max(steady_s, quick_s)
        self._opened_s: float | None = None
        self._last: Mapping[int, Observation] = {}

    def add(self, time_s: float, observations: Mapping[int, Observation]) -> None:
        """Take one step's observations, and set the period that follows it."""
        self._opened_s = time_s if self._opened_s is None else self._opened_s
        # A second look gives a newcomer's pace. Only one, or a glittering sea would hurry every step.
        has_newcomer = self.period_s > self._quick_s and not observations.keys() <= self._last.keys()
        is_opening = time_s + self._quick_s / 2 < self._opened_s + _OPENING_S
        lengths_a_second = [_pace(self._last[n], seen) for n, seen in observations.items() if n in self._last]
        period_s = _MOST_TRAVEL / max([*lengths_a_second, _MOST_TRAVEL / self._steady_s])
        self.period_s = self._quick_s if has_newcomer or is_opening else max(period_s, self._quick_s)
        self._last = observations


def _pace(before: Observation, now: Observation) -> float:
    """How fast a whole box moves, in its longer side a second."""
    return float(travel_px(before, now) / np.max(now.box[2:] - now.box[:2], initial=1) / (now.time_s - before.time_s))
