"""Measuring a hull that points along x with z up."""

import numpy as np

from shiplab.renderer.raster import height_map


def extent_map(
    points: np.ndarray, faces: np.ndarray, axes: list[int], size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest value of the third of `axes`, on a grid over the first two; NaN off the mesh."""
    ordered = points[:, axes]
    low, high = (sign * height_map(ordered * (1, 1, sign), faces, size)[0][1:-1, 1:-1] for sign in (-1, 1))
    return np.where(np.isfinite(low), low, np.nan), np.where(np.isfinite(high), high, np.nan)


def hull_span(points: np.ndarray, faces: np.ndarray) -> tuple[float, float]:
    """The heights of the hull's bottom and of its main deck, leaving out keels, houses and masts."""
    low, high = extent_map(points, faces, [0, 2, 1], (130, 402))
    widths = np.nan_to_num(high - low)
    levels = np.linspace(points[:, 2].min(), points[:, 2].max(), 401)
    waterplane = widths.sum(1)
    # The hull ends where the waterplane, having been large, first falls well below its largest so far.
    largest = np.maximum.accumulate(waterplane)
    above = np.flatnonzero((waterplane < 0.8 * largest) & (largest > 0.6 * largest[-1]))
    return float(levels[np.argmax(waterplane > 0.15 * largest[-1])]), float(levels[above[0] if len(above) else -1])


def deck_height(points: np.ndarray, faces: np.ndarray) -> float:
    """The height of the main deck."""
    return hull_span(points, faces)[1]
