"""Pairing two outlines, point by point in both directions."""

import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.renderer.outline import PIXEL

MOST_POINTS = 4096


@kernel
def box_of(points: np.ndarray) -> tuple[float, float, float, float]:
    """The left, top, width and height of outline points."""
    left = top = np.inf
    right = bottom = -np.inf
    for i in range(len(points)):
        left = min(left, points[i, PIXEL])
        right = max(right, points[i, PIXEL])
        top = min(top, points[i, PIXEL + 1])
        bottom = max(bottom, points[i, PIXEL + 1])
    return left, top, max(right - left, 1e-3), max(bottom - top, 1e-3)


@kernel
def as_features(points: np.ndarray, pixel: int, normal: int, turn_px: float) -> np.ndarray:
    """Points as (4, n) float32: place, and normal scaled so that a radian of turn counts as `turn_px`."""
    features = np.empty((4, len(points)), np.float32)
    for i in range(len(points)):
        for k in range(2):
            features[k, i], features[2 + k, i] = points[i, pixel + k], turn_px * points[i, normal + k]
    return features


@kernel
def nearest(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of our features the nearest of theirs, and the reverse.

    Positive floats order as their bits do, so an index packed into the low bits turns the search into a minimum,
    which vectorises.
    """
    forward, backward = np.empty(ours.shape[1], np.int32), np.full(theirs.shape[1], 0x7FFFF000, np.int32)
    for i in range(ours.shape[1]):
        a, b, c, d, best = ours[0, i], ours[1, i], ours[2, i], ours[3, i], np.int32(0x7FFFF000)
        for j in range(theirs.shape[1]):
            p, q, r, s = theirs[0, j] - a, theirs[1, j] - b, theirs[2, j] - c, theirs[3, j] - d
            bits = np.int32(np.float32(p * p + q * q + r * r + s * s).view(np.int32) & 0x7FFFF000)
            best, backward[j] = min(best, np.int32(bits | j)), min(backward[j], np.int32(bits | i))
        forward[i] = best & (MOST_POINTS - 1)
    for j in range(len(backward)):
        backward[j] &= MOST_POINTS - 1
    return forward, backward


@inline
def separation(
    model: np.ndarray, i: int, mask: np.ndarray, j: int, turn_px: float, spacing: float
) -> tuple[float, float]:
    """How far a mask point lies outside a model point's tangent, and the square of what else parts the two."""
    du, dv, nx, ny = mask[0, j] - model[0, i], mask[1, j] - model[1, i], model[2, i] / turn_px, model[3, i] / turn_px
    sideways = max(abs(du * ny - dv * nx) - 0.6 * spacing, 0.0)
    opposed = max(0.3 * turn_px - (mask[2, j] * nx + mask[3, j] * ny), 0.0)
    return du * nx + dv * ny, sideways * sideways + opposed * opposed


@inline
def is_in_frame(frame: np.ndarray, u: float, v: float) -> bool:
    """Whether a pixel lies within (left, top, right, bottom), with a little to spare."""
    return frame[0] + 1 < u < frame[2] - 1 and frame[1] + 1 < v < frame[3] - 1
