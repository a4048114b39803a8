"""The curved sea surface."""

import math

import numpy as np

from shiplab.geometry.camera import Camera

# Light bends with the Earth by about 13% of its curvature, which looks like a larger Earth.
CURVATURE_PER_M = (1 - 0.13) / 6_371_000


def drop_m(range_m: float | np.ndarray) -> float | np.ndarray:
    """How far the sea seems to fall below the camera's level plane at this range."""
    return 0.5 * CURVATURE_PER_M * range_m**2


def sea_to_pixels(camera: Camera, east_north_m: np.ndarray, height_m: float | np.ndarray = 0.0) -> np.ndarray:
    """Places (n, 2) at a height above the sea, as pixels (n, 2)."""
    return camera.project(np.column_stack([east_north_m, height_m - drop_m(np.hypot(*east_north_m.T))]))


def pixels_to_sea(camera: Camera, pixels: np.ndarray) -> np.ndarray:
    """Pixels (n, 2) as east and north (n, 2) on the sea; NaN at and above the horizon."""
    rays = camera.rays(pixels)
    level = np.hypot(rays[:, 0], rays[:, 1])
    discriminant = rays[:, 2] ** 2 - 2 * CURVATURE_PER_M * camera.height_m * level**2
    meets = (discriminant > 0) & (rays[:, 2] < 0)
    return rays[:, :2] * (2 * camera.height_m / (np.sqrt(np.where(meets, discriminant, np.nan)) - rays[:, 2]))[:, None]


def dip_deg(height_m: float) -> float:
    """How far below level the horizon lies from this height."""
    return math.degrees(math.sqrt(2 * CURVATURE_PER_M * height_m))


def above_horizon_px(camera: Camera, pixels: np.ndarray) -> np.ndarray:
    """How far pixels (n, 2) lie above the camera's sea horizon."""
    return (np.arcsin(camera.rays(pixels)[:, 2]) + math.radians(dip_deg(camera.height_m))) * camera.matrix[1, 1]
