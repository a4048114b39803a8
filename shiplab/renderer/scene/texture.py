"""Repeating noise, and the small helpers that shaders share."""

from functools import cache
from typing import Any

import numpy as np

from shiplab.compiled import inline

TILE = 256
Index = int | np.unsignedinteger  # unsigned indexes spare compiled code the check for negative ones


def wavenumbers() -> tuple[np.ndarray, np.ndarray]:
    """Cycles a tile along x and y, laid out for a real FFT."""
    return np.fft.rfftfreq(TILE, 1 / TILE)[None], np.fft.fftfreq(TILE, 1 / TILE)[:, None]


@cache
def fractal() -> np.ndarray:
    """A tile of cloud-like noise with mean 0 and sigma 1. Shaders vary it by where they read it."""
    cycles = np.hypot(*wavenumbers())
    white = np.fft.rfft2(np.random.default_rng(0).standard_normal((TILE, TILE)))
    tile = np.fft.irfft2(white * np.where(cycles > 0, (cycles + 3) ** -1.75, 0))
    return (tile / tile.std()).astype(np.float32)


@inline
def corners(x: float, y: float, size: int) -> tuple[Index, Index, Index, Index, Any, Any]:
    """The texels round a point of a repeating tile whose size is a power of two, and the point's place among them."""
    left, top = np.floor(x), np.floor(y)
    i, j, wrap = np.int64(left), np.int64(top), size - 1
    return (
        np.uint64(i & wrap),
        np.uint64((i + 1) & wrap),
        np.uint64(j & wrap),
        np.uint64((j + 1) & wrap),
        np.float32(x - left),
        np.float32(y - top),
    )


@inline
def mix(a: float, b: float, share: float) -> float:
    """From `a` at 0 to `b` at 1."""
    return a + (b - a) * share


@inline
def mix3(a: tuple[float, ...], b: tuple[float, ...], share: float) -> tuple[float, float, float]:
    """`mix` for colours."""
    return mix(a[0], b[0], share), mix(a[1], b[1], share), mix(a[2], b[2], share)


@inline
def times(a: tuple[float, ...], factor: float) -> tuple[float, float, float]:
    """A scaled colour or vector."""
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def dot(a: tuple[float, ...], b: tuple[float, ...]) -> float:
    """The dot product of two triples."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def apply(m: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    """The first three columns of a matrix times a vector."""
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z,
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z,
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z,
    )


@inline
def moved(matrix: np.ndarray, point: tuple[float, ...]) -> tuple[float, float, float]:
    """A point through a 3x4 or 4x4 matrix."""
    x, y, z = apply(matrix, point[0], point[1], point[2])
    return x + matrix[0, 3], y + matrix[1, 3], z + matrix[2, 3]


@inline
def clamp(value: float) -> float:
    """Limit to 0..1."""
    value = value if value > 0.0 else 0.0
    return value if value < 1.0 else 1.0


@inline
def fade(depth: float) -> float:
    """exp(-depth) to within 0.004, at a fraction of its cost."""
    inverse = 1 / (1 + depth * (0.25 + depth * 0.036))
    return (inverse * inverse) * (inverse * inverse)


@inline
def noise_at(tile: np.ndarray, x: float, y: float) -> float:
    """Read a tile between its texels."""
    x0, x1, y0, y1, fx, fy = corners(x, y, TILE)
    return mix(mix(tile[y0, x0], tile[y0, x1], fx), mix(tile[y1, x0], tile[y1, x1], fx), fy)


@inline
def color_at(image: np.ndarray, row: Index, column: Index) -> tuple[float, float, float]:
    """A uint8 pixel on a 0-1 scale."""
    return image[row, column, 0] / 255, image[row, column, 1] / 255, image[row, column, 2] / 255


@inline
def put(image: np.ndarray, row: Index, column: Index, color: tuple[float, ...]) -> None:
    """Store a 0-1 colour as a uint8 pixel."""
    image[row, column, 0] = np.int32(clamp(color[0]) * 255 + 0.5)
    image[row, column, 1] = np.int32(clamp(color[1]) * 255 + 0.5)
    image[row, column, 2] = np.int32(clamp(color[2]) * 255 + 0.5)
