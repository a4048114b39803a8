"""What is measured about one ship at one time. Pixels are those of the steadied picture."""

from dataclasses import dataclass

import numpy as np

SURE_SCORE = 0.75  # a detection that scores less may be part of a ship


@dataclass(frozen=True, slots=True)
class Outline:
    """A ship's ends and its waterline, from its segmented outline."""

    ends_px: np.ndarray  # left and right
    waterline_px: np.ndarray  # (3, 2): at a quarter, a half and three quarters of its width; NaN where hidden
    blur_px: float  # over how many rows the segmenter hesitates at the waterline


@dataclass(frozen=True, slots=True)
class Flow:
    """How a ship's own pixels moved since `from_s`: sideways shift, and the logarithms of their two stretches."""

    from_s: float
    centre_px: np.ndarray
    spread_px: np.ndarray
    change: np.ndarray
    sigma: np.ndarray


@dataclass(frozen=True, slots=True)
class Fix:
    """A pose from fitting a known hull. `cost` ranks it among the rivals for the same picture."""

    heading_deg: float
    heading_sigma_deg: float
    bearing_deg: float
    range_m: float
    range_sigma: float  # as a share of the range
    cost: float


@dataclass(slots=True)
class Sample:
    """One step of one track. `edges` is the detection, and `box` the tracker's belief about the whole ship.

    `extent` is the box round its segmented outline, where that was looked at.
    """

    time_s: float
    box: np.ndarray
    edges: np.ndarray
    usable: np.ndarray
    score: float
    confirmed: bool
    outline: Outline | None = None
    flow: Flow | None = None
    fixes: tuple[Fix, ...] = ()
    extent: np.ndarray | None = None

    @property
    def is_part(self) -> bool:
        """Whether the outline shows a hull much longer than the box."""
        return self.extent is not None and np.ptp(self.extent[::2]) > 1.3 * np.ptp(self.box[::2])


def interpolated(times_s: np.ndarray, known_s: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Rows of values at some times, from those at the known ones. The first and last hold beyond their ends."""
    return np.column_stack([np.interp(times_s, known_s, column) for column in values.T])
