"""The haze law: I = J t + A (1 - t), with t = exp(-beta d)."""

import math

import cv2
import numpy as np

from shiplab.compiled import kernel

AIRLIGHT = (214.0, 219.0, 224.0)
HAZE_LEVELS = (0.3, 0.5, 0.7)  # the speed paper's


def extinction_per_m(level: float, distance_m: float) -> float:
    """The beta for which haze of this level transmits `1 - level` at `distance_m`."""
    return -math.log(1 - level) / distance_m


def transmission(depth_m: np.ndarray, beta_per_m: float) -> np.ndarray:
    """The share of light that arrives from each depth. Sky, at infinite depth, transmits none."""
    if beta_per_m == 0:
        return np.ones(depth_m.shape, np.float32)
    return np.exp(depth_m.astype(np.float32, copy=False) * np.float32(-beta_per_m))


@kernel
def _blend(levels: np.ndarray, transmitted: np.ndarray, airlight: np.ndarray) -> np.ndarray:
    veiled, (red, green, blue) = np.empty_like(levels), np.rint(airlight)
    for i in range(min(len(transmitted), len(levels) // 3)):
        share, half = transmitted[i], np.float32(0.5)
        veiled[3 * i] = np.int32(red + half + share * (np.float32(levels[3 * i]) - red))
        veiled[3 * i + 1] = np.int32(green + half + share * (np.float32(levels[3 * i + 1]) - green))
        veiled[3 * i + 2] = np.int32(blue + half + share * (np.float32(levels[3 * i + 2]) - blue))
    return veiled


def veil(image: np.ndarray, transmitted: float | np.ndarray, airlight: tuple[float, ...] = AIRLIGHT) -> np.ndarray:
    """Lay haze over an RGB uint8 image, given one transmission or a map of it."""
    if not isinstance(transmitted, np.ndarray):
        return cv2.transform(image, np.column_stack([np.eye(3) * transmitted, np.multiply(airlight, 1 - transmitted)]))
    veiled = _blend(
        np.ravel(image), np.ravel(transmitted).astype(np.float32, copy=False), np.array(airlight, np.float32)
    )
    return veiled.reshape(image.shape)


def random_haze(level: float, size: tuple[int, int], rng: np.random.Generator) -> tuple[np.ndarray, tuple[float, ...]]:
    """A transmission map of (width, height) that varies smoothly about `1 - level`, and a random airlight."""
    knots = int(rng.integers(2, 6))
    patches = cv2.resize(rng.standard_normal((knots, knots)).astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    ramp = np.linspace(1, -1, size[1], dtype=np.float32)[:, None]  # the top of a picture is usually the farther
    depth = np.exp(rng.uniform(0.02, 0.16) * patches + rng.uniform(-0.1, 0.35) * ramp)
    airlight = np.clip(rng.uniform(0.7, 1.0) + rng.normal(0, 0.015, 3), 0, 1) * 255
    return transmission(depth / depth.mean(), extinction_per_m(level, 1)), tuple(airlight.tolist())
