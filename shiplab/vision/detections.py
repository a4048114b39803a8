"""What every detector returns."""

from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass
from typing import Protocol

import numpy as np

from shiplab.errors import InputError
from shiplab.media.files import PathLike


@dataclass(frozen=True, slots=True)
class Thresholds:
    """What a detector's scores mean. A network's file holds each as NAME_score."""

    faint: float = 0.15  # the least that is worth following in video
    ship: float = 0.4  # the least that is reported
    sure: float = 0.65  # from which a track is believed at once
    whole: float = 0.75  # below which a box may be only part of a ship

    def __post_init__(self) -> None:
        if not 0 < self.faint <= self.ship <= self.sure <= self.whole <= 1:
            raise InputError(f"the faint, ship, sure and whole scores must rise from 0 to 1, but are {astuple(self)}.")

    @classmethod
    def in_notes(cls, notes: Mapping[str, str], path: PathLike) -> "Thresholds":
        """From a network's metadata. Those that it lacks are the usual ones, as far as its `ship_score` allows."""
        try:
            usual = cls().with_ship(float(notes.get("ship_score", 0)))
            return cls(*(float(notes.get(key, value)) for key, value in usual.as_notes().items()))
        except (ValueError, InputError) as error:
            raise InputError(f"{path}: its metadata has bad scores: {error}") from error

    def as_notes(self) -> dict[str, str]:
        """The metadata for a network's file."""
        return {f"{name}_score": str(value) for name, value in asdict(self).items()}

    def with_ship(self, score: float | None) -> "Thresholds":
        """With the user's own least score, if one was given."""
        if not score:
            return self
        return Thresholds(min(self.faint, score), score, max(self.sure, score), max(self.whole, score))


DEFAULT_SCORE = Thresholds().ship


@dataclass(frozen=True, slots=True)
class Detections:
    """Boxes (n, 4) as left, top, right and bottom, their scores, and unit appearance vectors where there are any."""

    boxes: np.ndarray
    scores: np.ndarray
    features: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def select(self, chosen: np.ndarray) -> "Detections":
        """A subset, by mask or by indexes."""
        return Detections(
            self.boxes[chosen], self.scores[chosen], None if self.features is None else self.features[chosen]
        )

    def outside(self, ignored: np.ndarray | None) -> "Detections":
        """Those that are not mostly within a boolean mask of regions to ignore."""
        if ignored is None:
            return self
        windows = np.rint(self.boxes + 0.5).clip(0).astype(int)
        shares = [ignored[top : bottom + 1, left : right + 1] for left, top, right, bottom in windows]
        return self.select(np.array([share.sum() <= 0.5 * share.size for share in shares], bool))


class Detector(Protocol):
    """Anything that boxes ships. It may have `thresholds`."""

    def __call__(self, image: np.ndarray, least_score: float) -> Detections:
        """The ships in an RGB uint8 image that score at least this, the surest first."""


def thresholds_of(detector: Detector) -> Thresholds:
    """A detector's own thresholds, or the usual ones."""
    return getattr(detector, "thresholds", Thresholds())
