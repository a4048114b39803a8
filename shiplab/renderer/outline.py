"""Points on a silhouette's outline, each with the place on the ship that makes it.

Points lie where the outline crosses a grid of rows and columns. Each is taken from whichever of the two meets the
outline more squarely, so they come out evenly spaced.
"""

import math

import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.renderer.edges import EdgeModel, Waterline, contour
from shiplab.renderer.runs import extent, first_at_or_after

# Columns of an outline. SLIDE is how a waterline point moves over the hull as the water rises by a metre, and ROOM
# is the width in pixels of the part or of the gap beside it, whichever is less.
X, NORMAL, SLIDE, PIXEL, ROOM, COLUMNS = 0, 3, 5, 8, 10, 11


@inline
def tidy(places: np.ndarray, tags: np.ndarray, count: int, thin: float, gap: float) -> int:
    """Drop short runs and then close short gaps, among sorted on and off places along one line."""
    for first, least in ((0, thin), (1, gap)):
        kept = min(first, count)
        for i in range(first, count, 2):
            if i + 1 == count or places[i + 1] - places[i] >= least:
                for j in range(i, min(i + 2, count)):
                    places[kept], tags[kept] = places[j], tags[j]
                    kept += 1
        count = kept
    return count


@kernel
def _crossings(
    segments: np.ndarray, axis: int, origin: float, spacing: float, lines: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each grid line across `axis`: where its list starts, and the sorted places and segments that cross it."""
    spans = np.empty((len(segments), 2), np.int64)
    starts, crossing, count = np.zeros(lines + 2, np.int64), np.empty(len(segments), np.int64), 0
    for i in range(len(segments)):
        a, b = (segments[i, 0, 3 + axis] - origin) / spacing, (segments[i, 1, 3 + axis] - origin) / spacing
        spans[i, 0], spans[i, 1] = first_at_or_after(min(a, b), lines), first_at_or_after(max(a, b), lines)
        crossing[count] = i  # most segments fall between lines; listing the rest without a branch is quicker
        count += spans[i, 0] < spans[i, 1]
    for i in crossing[:count]:
        for line in range(spans[i, 0], spans[i, 1]):
            starts[line + 1] += 1
    for line in range(lines + 1):
        starts[line + 1] += starts[line]
    ends, places, owners = starts.copy(), np.empty(starts[-1]), np.empty(starts[-1], np.int64)
    for i in crossing[:count]:
        for line in range(spans[i, 0], spans[i, 1]):
            a, b = segments[i, 0, 3 + axis], segments[i, 1, 3 + axis]
            place = segments[i, 0, 4 - axis] + (origin + line * spacing - a) / (b - a) * (
                segments[i, 1, 4 - axis] - segments[i, 0, 4 - axis]
            )
            at = ends[line]
            while at > starts[line] and places[at - 1] > place:
                places[at], owners[at] = places[at - 1], owners[at - 1]
                at -= 1
            places[at], owners[at] = place, i
            ends[line] += 1
    return starts, places, owners


@kernel
def trace(
    planes: np.ndarray,
    cut_planes: np.ndarray,
    segments: np.ndarray,
    weights: np.ndarray,
    window: tuple[float, float, float, float],
    spacing: float,
    thin: float,
) -> np.ndarray:
    """The outline of a contour on the grid that starts at the corner of `window` (left, top, right, bottom).

    Parts and gaps narrower than `thin` pixels are left out.
    """
    counts = (int((window[2] - window[0]) / spacing) + 1, int((window[3] - window[1]) / spacing) + 1)
    points, found = np.empty((16 * (counts[0] + counts[1]), COLUMNS)), 0
    for axis in range(2):
        starts, places, owners = _crossings(segments, axis, window[axis], spacing, counts[axis])
        for line in range(counts[axis]):
            edges, tags = places[starts[line] : starts[line + 1]], owners[starts[line] : starts[line + 1]]
            winding = count = 0
            for i in range(len(edges)):
                s = tags[i]
                after = winding + (weights[s] if segments[s, 1, 3 + axis] > segments[s, 0, 3 + axis] else -weights[s])
                if (winding == 0) != (after == 0):
                    edges[count], tags[count] = edges[i], s
                    count += 1
                winding = after
            count = tidy(edges, tags, tidy(edges, tags, count, 1e-3, 1e-3), thin, thin)
            for i in range(count):
                s = tags[i]
                across, along = (
                    segments[s, 1, 3 + axis] - segments[s, 0, 3 + axis],
                    segments[s, 1, 4 - axis] - segments[s, 0, 4 - axis],
                )
                if abs(along) > abs(across) or found == len(points):
                    continue
                level = window[axis] + line * spacing
                share = (level - segments[s, 0, 3 + axis]) / across
                share *= segments[s, 1, 5] / (share * segments[s, 1, 5] + (1 - share) * segments[s, 0, 5])
                for k in range(3):
                    points[found, X + k] = segments[s, 0, k] + share * (segments[s, 1, k] - segments[s, 0, k])
                outward = (1 if i % 2 else -1) * math.copysign(1 / math.hypot(along, across), across)
                points[found, NORMAL + axis], points[found, NORMAL + 1 - axis] = -along * outward, across * outward
                points[found, PIXEL + axis], points[found, PIXEL + 1 - axis] = level, edges[i]
                room = min(edges[i] - edges[i - 1] if i else 1e6, edges[i + 1] - edges[i] if i + 1 < count else 1e6)
                points[found, ROOM] = room * abs(across * outward)
                nx = ny = lean = 0.0
                if s < len(cut_planes):
                    face = cut_planes[s]
                    nx, ny = planes[0, face], planes[1, face]
                    lean = -planes[2, face] / max(nx * nx + ny * ny, 0.05)
                points[found, SLIDE] = nx * lean
                points[found, SLIDE + 1] = ny * lean
                points[found, SLIDE + 2] = s < len(cut_planes)
                found += 1
    return points[:found]


@inline
def sketch_grid(width: float, height: float, count: int) -> tuple[float, float]:
    """The spacing that gives about `count` points round a shape of this size, and the width of parts to leave out."""
    return 2.2 * (width + height) / count, 0.012 * math.hypot(width, height)


@kernel
def sketch(model: EdgeModel, cut: Waterline, eye: np.ndarray, projection: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with rows of x, y, z, the normal, and 1 on the waterline. Rows left over stay zero."""
    segments, weights = contour(model, cut, eye, projection)
    if not len(segments):
        return
    left, top, right, bottom = extent(segments)
    spacing, thin = sketch_grid(right - left, bottom - top, len(out))
    inset = 0.4 * min(spacing, bottom - top)
    points = trace(
        model.planes, cut.cut_planes, segments, weights, (left + inset, top + inset, right, bottom), spacing, thin
    )
    count = min(len(points), len(out))
    for i in range(count):
        for k in range(6):
            out[i, k] = points[i * len(points) // count, k if k < 5 else SLIDE + 2]
