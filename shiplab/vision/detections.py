"""What every detector returns."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

DEFAULT_SCORE = 0.4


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
    """Anything that boxes ships."""

    def __call__(self, image: np.ndarray, least_score: float) -> Detections:
        """The ships in an RGB uint8 image that score at least this, the surest first."""
