"""What is measured about one ship at one time. Pixels are those of the steadied picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_PACE_STEPS = 10


@dataclass(frozen=True, slots=True)
class Outline:
    """A ship's ends and its waterline, from its segmented outline."""

    ends_px: np.ndarray  # left and right
    waterline_px: np.ndarray  # (3, 2): three points along it, NaN where hidden
    blur_px: float  # over how many rows the outliner hesitates at the waterline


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


@dataclass(frozen=True, slots=True)
class Observation:
    """One step of one track."""

    time_s: float
    box: np.ndarray  # the whole ship, as the tracker believes it
    edges: np.ndarray  # the detection
    usable: np.ndarray  # which of the edges are the ship's own
    score: float
    confirmed: bool
    outline: Outline | None = None
    flow: Flow | None = None
    fixes: tuple[Fix, ...] = ()
    aspects: np.ndarray | None = None  # by its looks, the chance of each aspect, evenly spaced from bow-on
    step: int = 0  # how many times the detector had looked
    located: bool = True  # whether it is known where the camera pointed
    swing_px: float = 0.0  # the sigma of any shake that could not be taken out


Track = Sequence[Observation]


@dataclass(frozen=True, slots=True)
class Tick:
    """One frame. `step` is the detector's latest, and `to_steady` takes its pixels to the steadied picture's."""

    number: int
    time_s: float
    step: int
    to_steady: np.ndarray
    located: bool = True


def times_of(track: Track) -> np.ndarray:
    """When each observation was made."""
    return np.array([seen.time_s for seen in track])


def boxes_of(track: Track) -> np.ndarray:
    """The whole ship's box (n, 4) in each observation."""
    return np.array([seen.box for seen in track])


def pace_of(times_s: np.ndarray, boxes: np.ndarray) -> float:
    """Pixels a second to the right, unmoved by edges that jump."""
    if len(times_s) < 2:
        return 0.0
    lag = min(len(times_s) // 2, _PACE_STEPS)
    return float(np.median((boxes[lag:, ::2] - boxes[:-lag, ::2]) / (times_s[lag:] - times_s[:-lag])[:, None]))


def travel_px(before: Observation, after: Observation) -> float:
    """How far a whole box has moved. One edge that moves alone does not count."""
    return float(np.abs(after.box - before.box).reshape(2, 2).min(0).max())


def has_moved(track: Track, share: float) -> bool:
    """Whether a track's whole box has travelled this share of its greatest width."""
    travel = travel_px(track[0], track[-1])
    return bool(travel >= share * max(seen.box[2] - seen.box[0] for seen in track))


def interpolated(times_s: np.ndarray, known_s: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Rows of values at some times, from those at the known ones. The first and last hold beyond their ends."""
    return np.column_stack([np.interp(times_s, known_s, column) for column in values.T])
