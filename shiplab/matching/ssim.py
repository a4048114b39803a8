"""The heading paper's SSIM and MS-SSIM against every template, exactly.

Its statistics are over the whole image, so each scale needs only the query's dot product with each template.
Neighbouring templates differ in few pixels: keep the differences, and a running sum gives every product.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.library.library import Library
from shiplab.media.executor import in_bands
from shiplab.media.images import resize

SCALES = 5
FIXED_WEIGHTS = np.array([0.0448, 0.2856, 0.3001, 0.2363, 0.1333])
C1, C2 = (0.01 * 255) ** 2, (0.02 * 255) ** 2
FLOOR = 1e-6  # covariance can be negative, and a fractional power of that is undefined
_BATCH = 1024  # pixels whose packed sums cannot overflow into each other


class _Index(NamedTuple):
    """Each template as the pixels that it gains, and then loses, against the one before."""

    pixels: np.ndarray  # every pixel that ever changes, as row << 16 | column
    changes: np.ndarray  # as places in `pixels`
    ends: np.ndarray  # (templates, 2): where the gains and the losses end
    totals: np.ndarray  # ship pixels
    squares: np.ndarray  # (templates, scales): the sum over cells of the squared count of ship pixels


@kernel
def _differences(runs: np.ndarray, offsets: np.ndarray, size: int) -> _Index:
    count = len(offsets) - 1
    counts, place_of = np.zeros((SCALES, size * size), np.int16), np.full(size * size, -1, np.int32)
    pixels, changes, known, used = np.empty(size * size, np.uint32), np.empty(2 * size * size, np.uint32), 0, 0
    ends, totals, squares = np.empty((count, 2), np.int64), np.zeros(count), np.zeros((count, SCALES))
    total, square = 0, np.zeros(SCALES, np.int64)
    for t in range(count):
        if used + size * size > len(changes):
            changes = np.concatenate((changes, changes))
        for side, wanted in enumerate((1, -1)):
            i, j, start, sign = offsets[max(t - 1, 0)], offsets[t], 0, 0
            while i < offsets[t] or j < offsets[t + 1]:
                old = j == offsets[t + 1] or (i < offsets[t] and runs[i] <= runs[j])
                stop = int(np.int64(runs[i] if old else runs[j]))
                for pixel in range(start, stop if sign == wanted else start):
                    row, column = divmod(pixel, size)
                    if place_of[pixel] < 0:
                        place_of[pixel], pixels[known], known = known, row << 16 | column, known + 1
                    changes[used], used, total = place_of[pixel], used + 1, total + sign
                    for scale in range(SCALES):
                        cell = (row >> scale) * (size >> scale) + (column >> scale)
                        square[scale] += 2 * sign * counts[scale, cell] + 1
                        counts[scale, cell] += sign
                sign += (1 if (i - offsets[t - 1]) % 2 else -1) if old else (-1 if (j - offsets[t]) % 2 else 1)
                i, j, start = i + old, j + (not old), stop
            ends[t, side] = used
        totals[t], squares[t] = total, square
    return _Index(pixels[:known].copy(), changes[:used].copy(), ends, totals, squares)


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


@inline
def _cell(sums: np.ndarray, base: int, row: np.int64, column: np.int64, size: int, scale: int) -> np.int64:
    return np.int64(sums[np.uint64(base + (row >> scale) * (size >> scale) + (column >> scale))])


@kernel
def _pack(query: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """For each pixel, the query's sums over its cell at all five scales, packed so that two additions add them all.

    Also returns the query's sums of squares at each scale, and its mean.
    """
    (sums, squares), size, packed = _pyramid(query), len(query), np.empty((len(pixels), 2), np.int64)
    area = size * size
    for k in range(len(pixels)):
        row, column = np.int64(pixels[k]) >> 16, np.int64(pixels[k]) & 0xFFFF
        fine = _cell(sums, 0, row, column, size, 0) | _cell(sums, area, row, column, size, 1) << 19
        packed[k, 0] = fine | _cell(sums, area * 5 // 4, row, column, size, 2) << 40
        coarsest = _cell(sums, area * 85 // 64, row, column, size, 4)
        packed[k, 1] = _cell(sums, area * 21 // 16, row, column, size, 3) | coarsest << 30
    return packed, squares, sums[area * 85 // 64 : area * 341 // 256].sum() / area


@kernel
def _gains(packed: np.ndarray, changes: np.ndarray, ends: np.ndarray, out: np.ndarray, first: int, last: int) -> None:
    """How much the query's product with each template exceeds that with the one before, at each scale."""
    start = ends[first - 1, 1] if first else 0
    for t in range(first, last):
        for side in range(2):
            while start < ends[t, side]:
                stop, fine, coarse = min(start + _BATCH, ends[t, side]), 0, 0
                for k in range(np.uint64(start), np.uint64(stop)):
                    fine, coarse = fine + packed[changes[k], 0], coarse + packed[changes[k], 1]
                parts, start = (
                    (fine & 0x7FFFF, fine >> 19 & 0x1FFFFF, fine >> 40, coarse & 0x3FFFFFFF, coarse >> 30),
                    stop,
                )
                for scale in range(SCALES):
                    out[scale, t] += (1 - 2 * side) * parts[scale]


@kernel
def _finish(terms: np.ndarray, own_squares: np.ndarray, own_mean: float, index: _Index, area: int) -> None:
    """Turn the gains into the terms that `similarity_terms` describes."""
    means, squares = index.totals * (255 / area), index.squares
    for scale in range(SCALES):
        cell, count, products = 16.0**scale, area / 4.0**scale, np.cumsum(terms[scale])
        own_scatter = own_squares[scale] / cell - count * own_mean**2 + C2 * (count - 1)
        for t in range(len(means)):
            scatter = squares[t, scale] * (255**2 / cell) - count * means[t] ** 2
            shared = products[t] * (255 / cell) - count * own_mean * means[t]
            terms[scale, t] = (2 * shared + C2 * (count - 1)) / (own_scatter + scatter)
    terms[SCALES] = (2 * means * own_mean + C1) / (means**2 + own_mean**2 + C1)


_indexes: WeakKeyDictionary[Library, _Index] = WeakKeyDictionary()


def similarity_terms(mask: np.ndarray, library: Library) -> np.ndarray:
    """(6, templates): contrast times structure at each scale, then luminance, which is the same at all of them.

    With C3 = C2 / 2, contrast and structure multiply into one fraction. The mask is uint8 of any size.
    """
    if library not in _indexes:
        _indexes[library] = _differences(library.runs, library.offsets, library.size_px)
    index, size, terms = _indexes[library], (library.size_px, library.size_px), np.zeros((SCALES + 1, len(library)))
    packed, squares, mean = _pack(
        np.ascontiguousarray(mask if mask.shape == size else resize(mask, size)), index.pixels
    )
    in_bands(lambda first, last: _gains(packed, index.changes, index.ends, terms, first, last), len(library), 1800)
    _finish(terms, squares, mean, index, size[0] * size[1])
    return terms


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
