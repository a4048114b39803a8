"""The haze law: I = J t + A (1 - t), with t = exp(-beta d)."""

import math

import cv2
import numpy as np

AIRLIGHT = (214.0, 219.0, 224.0)


def extinction_per_m(level: float, distance_m: float) -> float:
    """The beta for which haze of this level transmits `1 - level` at `distance_m`."""
    return -math.log(1 - level) / distance_m


def transmission(depth_m: np.ndarray, beta_per_m: float) -> np.ndarray:
    """The share of light that arrives from each depth. Sky, at infinite depth, transmits none."""
    if beta_per_m == 0:
        return np.ones(depth_m.shape, np.float32)
    return np.exp(depth_m.astype(np.float32, copy=False) * np.float32(-beta_per_m))


def veil(image: np.ndarray, transmitted: float | np.ndarray, airlight: tuple[float, ...] = AIRLIGHT) -> np.ndarray:
    """Lay haze over an RGB uint8 image, given one transmission or a map of it."""
    if not isinstance(transmitted, np.ndarray):
        return cv2.transform(image, np.column_stack([np.eye(3) * transmitted, np.multiply(airlight, 1 - transmitted)]))
    air = cv2.repeat(np.rint(airlight).astype(np.uint8).reshape(1, 1, 3), *image.shape[:2])
    return cv2.blendLinear(image, air, transmitted, 1 - transmitted)
