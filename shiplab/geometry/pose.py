"""Where a ship lies. The world frame is east, north, up, with its origin on the water below the camera."""

import math
from dataclasses import dataclass

import numpy as np

from shiplab.geometry.angles import rotation, wrap_360


@dataclass(frozen=True, slots=True)
class Pose:
    """Where a ship lies and points, seen from the camera.

    Positive heel lowers the starboard side, positive trim lowers the bow, and `sink_m` adds to the mesh's draft.
    """

    heading_deg: float
    bearing_deg: float
    range_m: float
    heel_deg: float = 0.0
    trim_deg: float = 0.0
    sink_m: float = 0.0

    @classmethod
    def from_aspect(cls, aspect_deg: float, range_m: float, bearing_deg: float = 0.0) -> "Pose":
        """The upright pose that shows the camera this aspect."""
        return cls(wrap_360(bearing_deg + 180 - aspect_deg), bearing_deg, range_m)

    @property
    def aspect_deg(self) -> float:
        """The camera's direction from the ship: 0 is bow-on, 90 the starboard side."""
        return wrap_360(self.bearing_deg + 180 - self.heading_deg)

    def to_world(self) -> np.ndarray:
        """The 4x4 matrix from the ship frame to the world."""
        bearing = math.radians(self.bearing_deg)
        matrix = np.eye(4)
        matrix[:3, :3] = rotation(2, 90 - self.heading_deg) @ rotation(1, self.trim_deg) @ rotation(0, self.heel_deg)
        matrix[:3, 3] = self.range_m * math.sin(bearing), self.range_m * math.cos(bearing), -self.sink_m
        return matrix
