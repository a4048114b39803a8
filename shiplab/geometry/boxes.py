"""Boxes as rows of left, top, right and bottom."""

import numpy as np


def areas(boxes: np.ndarray) -> np.ndarray:
    """Each box's area."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersections(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The area that each of `a` shares with each of `b`."""
    sides = np.maximum(np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2]), 0)
    return sides[..., 0] * sides[..., 1]


def overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of each of `a` with each of `b`."""
    shared = intersections(a, b)
    return shared / np.maximum(areas(a)[:, None] + areas(b) - shared, 1e-12)


def mirrored_boxes(boxes: np.ndarray, width_px: int) -> np.ndarray:
    """Where a box, or rows of them, lie in the mirror image of a picture this wide."""
    return np.asarray(boxes[..., [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width_px - 1, 0) * 2)
