"""Angles in degrees, and the rotations built from them."""

import math
from typing import TypeVar

import numpy as np

Angle = TypeVar("Angle", float, np.ndarray)


def wrap_360(angle_deg: Angle) -> Angle:
    """The same direction in [0, 360)."""
    return angle_deg % 360.0 % 360.0  # a tiny negative angle rounds to 360 the first time


def wrap_180(angle_deg: Angle) -> Angle:
    """The same direction in [-180, 180)."""
    return wrap_360(angle_deg + 180.0) - 180.0


def rotation(axis: int, angle_deg: float) -> np.ndarray:
    """The right-handed rotation about coordinate axis 0, 1 or 2."""
    cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    i, j = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[i, i], matrix[i, j], matrix[j, i], matrix[j, j] = cos, -sin, sin, cos
    return matrix
