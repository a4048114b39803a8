"""The heading paper's SSIM and MS-SSIM against every template, exactly.

Its statistics are over the whole image, so each scale needs only the query's dot product with each template.
Neighbouring templates differ in few pixels: keep the differences, and a running sum gives every product.
"""

from weakref import WeakKeyDictionary

import numpy as np

from shiplab.compiled import kernel
from shiplab.library.library import Library
from shiplab.media.images import resize

SCALES = 5
FIXED_WEIGHTS = np.array([0.0448, 0.2856, 0.3001, 0.2363, 0.1333])
C1, C2 = (0.01 * 255) ** 2, (0.02 * 255) ** 2
FLOOR = 1e-6  # covariance can be negative, and a fractional power of that is undefined


@kernel
def _differences(
    runs: np.ndarray, offsets: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each template's change from the last, at each scale, in counts of ship pixels a cell.

    Returns where each (template, scale) list ends, the cells and their changes, and each template's count and its
    sums of squared counts.
    """
    count = len(offsets) - 1
    bases = np.cumsum(np.array([0] + [(size >> scale) ** 2 for scale in range(SCALES)]))
    level, pending = np.zeros(bases[-1], np.int32), np.zeros(bases[-1], np.int32)
    touched, changed = np.empty(size * size, np.int64), np.empty(size * size, np.int32)
    cells, changes, used = np.empty(4 * size * size, np.uint32), np.empty(4 * size * size, np.int16), 0
    ends, totals, squares = np.empty((count, SCALES), np.int64), np.zeros(count), np.zeros((count, SCALES))
    total, square = 0, np.zeros(SCALES, np.int64)
    for t in range(count):
        if used + 2 * size * size > len(cells):
            cells, changes = np.concatenate((cells, cells)), np.concatenate((changes, changes))
        i, j, found, start, sign = offsets[max(t - 1, 0)], offsets[t], 0, 0, 0
        while i < offsets[t] or j < offsets[t + 1]:
            old = j == offsets[t + 1] or (i < offsets[t] and runs[i] <= runs[j])
            place = int(np.int64(runs[i] if old else runs[j]))
            for pixel in range(start, place if sign else start):
                touched[found], changed[found] = pixel, sign
                found += 1
                total += sign
            sign += (1 if (i - offsets[t - 1]) % 2 else -1) if old else (-1 if (j - offsets[t]) % 2 else 1)
            i, j, start = i + old, j + (not old), place
        for scale in range(SCALES):
            side, parents = size >> scale, 0
            for k in range(found):
                cell, change = bases[scale] + touched[k], changed[k]
                square[scale] += change * (2 * level[cell] + change)
                level[cell] += change
                cells[used], changes[used] = cell, change
                used += 1
                if scale + 1 < SCALES:
                    touched[k] = touched[k] // side // 2 * (side // 2) + touched[k] % side // 2
                    pending[touched[k]] += change
            for k in range(found if scale + 1 < SCALES else 0):
                if pending[touched[k]]:
                    touched[parents], changed[parents], pending[touched[k]] = touched[k], pending[touched[k]], 0
                    parents += 1
            found, ends[t, scale], squares[t, scale] = parents, used, square[scale]
        totals[t] = total
    return ends, cells[:used].copy(), changes[:used].copy(), totals, squares


@kernel
def _pyramid(query: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sums of the query over the cells of every scale, end to end, and the sum of their squares at each."""
    size = len(query)
    sums, squares = np.empty(size * size * 4 // 3, np.uint16), np.zeros(SCALES)
    finer, start = sums[: size * size].reshape(size, size), 0
    for scale in range(SCALES):
        side, square = size >> scale, np.int64(0)
        level = sums[start : start + side * side].reshape(side, side)
        for row in range(side):
            for column in range(side if scale == 0 else 0):
                level[row, column] = query[row, column]
            for column in range(side if scale else 0):
                upper = finer[2 * row, 2 * column] + finer[2 * row, 2 * column + 1]
                level[row, column] = upper + finer[2 * row + 1, 2 * column] + finer[2 * row + 1, 2 * column + 1]
            for column in range(side):
                square += np.int64(level[row, column]) ** 2
        finer, start, squares[scale] = level, start + side * side, square
    return sums, squares


@kernel
def _terms(
    query: np.ndarray, ends: np.ndarray, cells: np.ndarray, changes: np.ndarray, totals: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    sums, own_squares = _pyramid(query)
    own_mean = sums[: query.size].sum() / query.size
    terms, products, start = np.empty((SCALES + 1, len(ends))), np.zeros(SCALES, np.int64), 0
    for t in range(len(ends)):
        for scale in range(SCALES):
            product = 0
            for k in range(np.uint64(start), np.uint64(ends[t, scale])):
                product += changes[k] * np.int64(sums[cells[k]])
            products[scale] += product
            terms[scale, t], start = products[scale], ends[t, scale]
    for scale in range(SCALES):
        cell, count = 16.0**scale, query.size / 4.0**scale
        own_variance = (own_squares[scale] / cell - count * own_mean**2) / (count - 1)
        for t in range(len(ends)):
            mean = 255 * totals[t] / query.size
            variance = (255**2 * squares[t, scale] / cell - count * mean**2) / (count - 1)
            covariance = (255 * terms[scale, t] / cell - count * mean * own_mean) / (count - 1)
            terms[scale, t] = (2 * covariance + C2) / (own_variance + variance + C2)
            terms[SCALES, t] = (2 * mean * own_mean + C1) / (mean**2 + own_mean**2 + C1)
    return terms


_indexes: WeakKeyDictionary[Library, tuple[np.ndarray, ...]] = WeakKeyDictionary()


def similarity_terms(mask: np.ndarray, library: Library) -> np.ndarray:
    """(6, templates): contrast times structure at each scale, then luminance, which is the same at all of them.

    With C3 = C2 / 2, contrast and structure multiply into one fraction. The mask is uint8 of any size.
    """
    if library not in _indexes:
        _indexes[library] = _differences(library.runs, library.offsets, library.size_px)
    size = (library.size_px, library.size_px)
    return _terms(np.ascontiguousarray(mask if mask.shape == size else resize(mask, size)), *_indexes[library])


def log_terms(terms: np.ndarray) -> np.ndarray:
    """The logarithm of each scale's floored factor; the coarsest includes luminance."""
    factors = terms[:SCALES].copy()
    factors[-1] *= terms[SCALES]
    return np.log(np.maximum(factors, FLOOR, out=factors), out=factors)


def ssim_scores(terms: np.ndarray) -> np.ndarray:
    """Single-scale SSIM for each template."""
    return terms[0] * terms[SCALES]


def ms_ssim_scores(terms: np.ndarray, weights: np.ndarray = FIXED_WEIGHTS) -> np.ndarray:
    """MS-SSIM for each template."""
    return np.exp(weights @ log_terms(terms))
