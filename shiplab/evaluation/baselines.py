"""The other trackers' settings, and the search for their best."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from shiplab.evaluation.passes import Recording
from shiplab.tracking.trackers import BASELINES, Tracker
from shiplab.vision.detections import DEFAULT_SCORE

_CHOICES = {"memory_s": (2.0, 30.0), "min_score": (0.2, 0.6, 0.75), "least_overlap": (0.1,)}


@dataclass(frozen=True, slots=True)
class Setting:
    """What is None is as published. `tidied` adds the default tracker's gap filling and scenery rejection."""

    name: str
    tidied: bool = False
    min_score: float = DEFAULT_SCORE
    memory_s: float | None = None
    least_overlap: float | None = None

    def tracker(self, recording: Recording) -> Tracker:
        """A new tracker, whose memory is counted in this recording's steps."""
        gaps_s = np.diff([frame.time_s for frame in recording if frame.detections is not None])
        patience = max(round(self.memory_s / np.median(gaps_s)), 1) if self.memory_s and len(gaps_s) else None
        return BASELINES[self.name](
            self.min_score, patience=patience, least_overlap=self.least_overlap, fills_gaps=self.tidied
        )

    def __str__(self) -> str:
        memory = f"{self.memory_s:g} s" if self.memory_s else f"{BASELINES[self.name].PATIENCE} steps"
        overlap = self.least_overlap or BASELINES[self.name].LEAST_OVERLAP
        return f"score {self.min_score:g}, memory {memory}, overlap {overlap:g}"


def tuned(start: Setting, worth: Callable[[Setting], float]) -> Setting:
    """The best setting found by trying each choice for one thing at a time."""
    worth = cache(worth)
    best = start
    for name, choices in _CHOICES.items():
        best = max([best, *(replace(best, **{name: choice}) for choice in choices)], key=worth)  # type: ignore[arg-type]
    return best
