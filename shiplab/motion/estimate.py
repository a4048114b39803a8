"""What is estimated of one ship, as arrays over time."""

import math
from dataclasses import dataclass

import numpy as np

from shiplab.geometry.angles import wrap_360

_AT_REST_KN = 0.5


@dataclass(frozen=True, slots=True)
class Headings:
    """Where the bow points. `heading_deg` is unwrapped, and NaN where it is ambiguous."""

    times_s: np.ndarray
    heading_deg: np.ndarray
    sigma_deg: np.ndarray
    turn_deg_per_min: np.ndarray | None = None


@dataclass(frozen=True, slots=True)
class Motion:
    """A ship's path. Its own sigmas take the camera as right, and the camera's doubt is kept beside them.

    Where a known size let the fit move the camera, `camera_fit` is where to, as a mean and a covariance in the steps
    of `camera_spread`, and the own sigmas hold what doubt is left.
    """

    times_s: np.ndarray
    place_m: np.ndarray
    velocity_m_s: np.ndarray
    speed_kn: np.ndarray
    sigma_kn: np.ndarray
    has_course: np.ndarray
    range_sigma: float  # as a share of the range
    length_m: float | None = None
    length_sigma: float = math.inf  # as a share of the length
    headings: Headings | None = None
    camera_speed_sigma: float = 0.0  # as a share of the speed
    camera_range_sigma: float = 0.0
    camera_fit: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def is_at_rest(self) -> bool:
        """Whether the ship surely lies still at the end."""
        return bool(self.speed_kn[-1] + 2 * self.sigma_kn[-1] < _AT_REST_KN)


def course_deg(velocity: np.ndarray) -> np.ndarray:
    """The direction of each east and north (n, 2)."""
    return wrap_360(np.degrees(np.arctan2(velocity[:, 0], velocity[:, 1])))
