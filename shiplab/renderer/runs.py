"""Masks as runs: the sorted row-major pixel indexes at which the mask switches on and off in turn."""

import math

import numpy as np

from shiplab.compiled import inline, kernel


@inline
def first_at_or_after(position: float, count: int) -> int:
    """The first of `count` integer places that is not before `position`, or `count`."""
    position = position if position > 0.0 else 0.0
    return math.ceil(position if position < count else count)


@inline
def extent(segments: np.ndarray) -> tuple[float, float, float, float]:
    """The left, top, right and bottom of a contour on screen."""
    low_u = low_v = np.inf
    high_u = high_v = -np.inf
    for i in range(len(segments)):
        for end in range(2):
            u, v = segments[i, end, 3], segments[i, end, 4]
            low_u, high_u = u if u < low_u else low_u, u if u > high_u else high_u
            low_v, high_v = v if v < low_v else low_v, v if v > high_v else high_v
    return low_u, low_v, high_u, high_v


@kernel
def fill(segments: np.ndarray, weights: np.ndarray, width: int, height: int) -> np.ndarray:
    """The runs of pixel centres that the segments wind round.

    Each crossing of a row adds to the first pixel past it, so a running sum along the row is the winding number.
    """
    low_u, low_v, high_u, high_v = extent(segments)
    left, top = first_at_or_after(low_u, width), first_at_or_after(low_v, height)
    columns = max(first_at_or_after(high_u, width) - left, 0)
    rows = max(first_at_or_after(high_v, height) - top, 0)
    changes = np.zeros((rows, columns // 4 * 4 + 4), np.int16)
    crossings = 0
    for i in range(len(segments)):
        u0, v0, u1, v1 = segments[i, 0, 3], segments[i, 0, 4], segments[i, 1, 3], segments[i, 1, 4]
        weight = weights[i]
        if v1 < v0:
            u0, v0, u1, v1, weight = u1, v1, u0, v0, -weight
        first, last = first_at_or_after(v0, height), first_at_or_after(v1, height)
        if first < last:
            slope = (u1 - u0) / (v1 - v0)
            crossings += last - first
            for row in range(first, last):
                changes[row - top, first_at_or_after(u0 + (row - v0) * slope - left, columns)] += weight
    runs, count = np.empty(crossings, np.uint32), 0
    fours = changes.view(np.uint64)
    for row in range(rows):
        winding = 0
        for four in range(fours.shape[1]):
            if fours[row, four]:
                for column in range(4 * four, 4 * four + 4):
                    after = winding + changes[row, column]
                    if (winding == 0) != (after == 0):
                        runs[count] = (top + row) * width + left + column
                        count += 1
                    winding = after
    return runs[:count].copy()


def to_mask(runs: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Runs as a boolean mask of (width, height)."""
    lengths: np.ndarray = np.diff(runs.astype(np.int64), prepend=0, append=size[0] * size[1])
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(size[::-1])


def from_mask(mask: np.ndarray) -> np.ndarray:
    """A boolean mask as runs."""
    return np.flatnonzero(np.diff(mask.ravel(), prepend=False, append=False)).astype(np.uint32)
