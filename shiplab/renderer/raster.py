"""A depth buffer, for shading and for measuring meshes."""

import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.renderer.runs import first_at_or_after


@inline
def sample_offset(sample: int, samples: int) -> tuple[float, float]:
    """Where a sample lies in its pixel. Each has a row and column of its own, and the middle one is the centre."""
    middle = samples // 2
    return (((2 * samples + 2) // 5 * (sample - middle) + middle) % samples - middle) / samples, (
        sample - middle
    ) / samples


@kernel
def rasterize(
    points: np.ndarray, faces: np.ndarray, left: int, top: int, width: int, height: int, samples: int
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest face, or -1, and its nearness at each sample of a window, as (height * samples, width).

    `points` are (u, v, nearness), where nearness is linear on screen: 1 / depth, or a height in a parallel view.
    """
    rows = height * samples
    found, nearest = np.full((rows, width), -1, np.int32), np.full((rows, width), -np.inf, np.float32)
    shifts = np.array([sample_offset(row % samples, samples)[0] + left for row in range(rows)])
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        va, vb, vc = points[a, 1], points[b, 1], points[c, 1]
        if max(va, vb, vc) < top - 0.5 or min(va, vb, vc) > top + height:
            continue
        if va > vb:
            a, b = b, a
        if points[b, 1] > points[c, 1]:
            b, c = c, b
        if points[a, 1] > points[b, 1]:
            a, b = b, a
        ua, ub, uc = points[a, 0], points[b, 0], points[c, 0]
        va, vb, vc = (points[a, 1] - top) * samples, (points[b, 1] - top) * samples, (points[c, 1] - top) * samples
        va, vb, vc = va + samples // 2, vb + samples // 2, vc + samples // 2
        first, last = first_at_or_after(va, rows), first_at_or_after(vc, rows)
        area = (ub - ua) * (vc - va) - (uc - ua) * (vb - va)
        if first == last or area == 0:
            continue
        nb, nc = points[b, 2] - points[a, 2], points[c, 2] - points[a, 2]
        per_u, per_v = (nb * (vc - va) - nc * (vb - va)) / area, (nc * (ub - ua) - nb * (uc - ua)) / area
        long, upper, lower = (uc - ua) / (vc - va), (ub - ua) / max(vb - va, 1e-30), (uc - ub) / max(vc - vb, 1e-30)
        for row in range(first, last):
            one = ua + (row - va) * long - shifts[row]
            other = (ua + (row - va) * upper if row < vb else ub + (row - vb) * lower) - shifts[row]
            start, stop = first_at_or_after(min(one, other), width), first_at_or_after(max(one, other), width)
            base = np.float32(points[a, 2] + (start + shifts[row] - ua) * per_u + (row - va) * per_v)
            for step in range(stop - start):
                nearness, column = base + np.float32(step) * np.float32(per_u), np.uint64(start + step)
                if nearness > nearest[row, column]:
                    nearest[row, column], found[row, column] = nearness, face
    return found, nearest


def height_map(points: np.ndarray, faces: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Look down the third axis at points (n, 3), stretched to fill (width, height) within a margin of one pixel.

    Returns the greatest height at each pixel, -inf where there is none, and the 3x4 map from points to that view.
    """
    low, high = points.min(0), points.max(0)
    scale = np.append((np.array(size) - 2) / np.maximum(high - low, 1e-30)[:2], 1)
    shift = np.append(0.5 - (low * scale)[:2], 0)
    heights = rasterize(np.ascontiguousarray(points * scale + shift), faces, 0, 0, *size, 1)[1]
    return heights, np.column_stack([np.diag(scale), shift])
