"""The edges that bound a mesh's silhouette.

Turn every triangle to run the same way on screen. An edge shared by two triangles on opposite sides of it then
cancels, and what is left winds round each point as often as triangles cover it. That holds for any triangle soup.
"""

from typing import NamedTuple

import numpy as np

from shiplab.compiled import inline, kernel


def unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each distinct integer row, and each row's number among those. Sorts 64-bit hashes for speed."""
    digest = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        digest = (digest ^ (digest >> np.uint64(31)) ^ column.astype(np.int64).view(np.uint64)) * np.uint64(
            0x9E3779B97F4A7C15
        )
        digest = (digest ^ (digest >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    _, first, number = np.unique(digest, return_index=True, return_inverse=True)
    order = np.argsort(first)  # keeps neighbours near each other in memory
    return first[order], np.argsort(order)[number]


def weld(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merge coincident vertices, and drop collapsed faces, repeated faces and unused vertices."""
    first, number = unique_rows(np.rint(vertices * (2**22 / max(float(np.ptp(vertices)), 1e-30))))
    faces = number[faces]
    ordered = np.sort(faces, axis=1)
    kept = unique_rows(ordered)[0]
    faces = faces[kept[(ordered[kept, 0] < ordered[kept, 1]) & (ordered[kept, 1] < ordered[kept, 2])]]
    used = np.zeros(len(first), bool)
    used[faces] = True
    return vertices[first[used]], (np.cumsum(used) - 1)[faces].astype(np.int32)


class EdgeModel(NamedTuple):
    """A mesh arranged for finding outlines."""

    vertices: np.ndarray  # (n, 3)
    faces: np.ndarray  # (n, 4): corners anticlockwise about the plane's normal, then the plane
    planes: np.ndarray  # (4, n), shared by coplanar faces; the last is null and stands for no face
    ends: np.ndarray  # (n, 2), highest edge first
    sides: np.ndarray  # (n, 2): 2 * plane for each face along the edge, plus 1 if it runs against the edge
    tops: np.ndarray  # (n,): minus each edge's greatest height

    @classmethod
    def of(cls, vertices: np.ndarray, faces: np.ndarray) -> "EdgeModel":
        """Prepare any triangle soup."""
        vertices, faces = weld(np.asarray(vertices, float), faces)
        a, b, c = (vertices[faces[:, corner]] for corner in range(3))
        normals = np.cross(b - a, c - a)
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
        flipped = normals @ (0.5377, 0.3188, 0.7805) < 0  # any direction that hulls do not favour
        normals[flipped], faces[flipped] = -normals[flipped], faces[flipped, ::-1]
        planes = np.column_stack([normals, -np.einsum("ij,ij->i", normals, a)])
        first, plane = unique_rows(np.rint(planes / (1, 1, 1, np.ptp(vertices)) * 1e5))
        start, stop = faces.ravel().astype(np.int64), np.roll(faces, -1, axis=1).ravel()
        keys = np.minimum(start, stop) << 32 | np.maximum(start, stop)
        sides = 2 * np.repeat(plane, 3) + (start > stop)
        order = np.argsort(keys, kind="stable")
        ends, sides = _pair_up(keys[order], sides[order], 2 * len(first))
        tops = -np.maximum(vertices[ends[:, 0], 2], vertices[ends[:, 1], 2])
        order = np.argsort(tops, kind="stable")
        return cls(
            vertices,
            np.column_stack([faces, plane]).astype(np.int32),
            np.ascontiguousarray(np.vstack([planes[first], np.zeros(4)]).T, np.float32),
            ends[order],
            sides[order],
            tops[order],
        )


@kernel
def _pair_up(keys: np.ndarray, sides: np.ndarray, no_face: int) -> tuple[np.ndarray, np.ndarray]:
    """Join sorted half-edges two by two, leaving out pairs that cancel from every viewpoint."""
    ends, pairs = np.empty((len(keys), 2), np.uint32), np.empty((len(keys), 2), np.uint32)
    count = i = 0
    while i < len(keys):
        paired = i + 1 < len(keys) and keys[i + 1] == keys[i]
        other = sides[i + 1] if paired else no_face
        if other != sides[i] ^ 1:
            ends[count, 0], ends[count, 1] = keys[i] >> 32, keys[i] & 0xFFFFFFFF
            pairs[count, 0], pairs[count, 1] = sides[i], other
            count += 1
        i += 2 if paired else 1
    return ends[:count], pairs[:count]


@inline
def height_above(water: np.ndarray, x: float, y: float, z: float) -> float:
    """A point's height over the plane `water`."""
    return water[0] * x + water[1] * y + water[2] * z + water[3]


@inline
def _crossing(vertices: np.ndarray, dry: int, wet: int, water: np.ndarray, out: np.ndarray) -> None:
    """Where an edge meets the water. Always taken from its dry end, so both faces get the same point."""
    above = height_above(water, vertices[dry, 0], vertices[dry, 1], vertices[dry, 2])
    below = height_above(water, vertices[wet, 0], vertices[wet, 1], vertices[wet, 2])
    for axis in range(3):
        out[axis] = vertices[dry, axis] + (vertices[wet, axis] - vertices[dry, axis]) * (above / (above - below))


@inline
def count_up_to(ordered: np.ndarray, limit: float) -> int:
    """How many sorted values are at most `limit`. NumPy's `searchsorted` is slow to compile."""
    low = 0
    high = len(ordered)
    while low < high:
        middle = (low + high) // 2
        if ordered[middle] <= limit:
            low = middle + 1
        else:
            high = middle
    return low


class Waterline(NamedTuple):
    """A mesh cut by the water."""

    water: np.ndarray  # the plane in the ship frame, positive above
    dry: np.ndarray  # for each vertex
    cuts: np.ndarray  # (n, 2, 3)
    cut_planes: np.ndarray
    dry_edges: int  # edges from this one on are wholly under water


@kernel
def cut_by_water(model: EdgeModel, water: np.ndarray) -> Waterline:
    """The segments along which faces meet the water, running as the faces' own edges do."""
    vertices, faces = model.vertices, model.faces
    dry = np.empty(len(vertices), np.uint8)
    lowest = np.inf
    for i in range(len(vertices)):
        dry[i] = height_above(water, vertices[i, 0], vertices[i, 1], vertices[i, 2]) > 0
        lowest = min(lowest, vertices[i, 2] if dry[i] else np.inf)
    crossing = np.empty(len(faces), np.int32)
    count = 0
    for f in range(len(faces)):
        crossing[count] = f
        count += 0 < dry[np.uint32(faces[f, 0])] + dry[np.uint32(faces[f, 1])] + dry[np.uint32(faces[f, 2])] < 3
    cuts, planes = np.empty((count, 2, 3)), np.empty(count, np.int32)
    for i in range(count):
        planes[i] = faces[crossing[i], 3]
        for corner in range(3):
            a, b = faces[crossing[i], corner], faces[crossing[i], (corner + 1) % 3]
            if dry[a] != dry[b]:
                _crossing(vertices, a if dry[a] else b, b if dry[a] else a, water, cuts[i, 0 if dry[a] else 1])
    return Waterline(water, dry, cuts, planes, count_up_to(model.tops, -lowest))


@kernel
def contour(
    model: EdgeModel, waterline: Waterline, eye: np.ndarray, projection: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The segments that do not cancel, and how often each counts. The waterline's come first.

    Each end is (x, y, z, u, v, 1 / depth). All that is above water must lie in front of the eye.
    """
    planes, vertices, dry = model.planes, model.vertices, waterline.dry
    x, y, z = np.float32(eye[0]), np.float32(eye[1]), np.float32(eye[2])
    facing = np.empty(2 * planes.shape[1], np.int8)
    for p in range(planes.shape[1]):
        side = planes[0, p] * x + planes[1, p] * y + planes[2, p] * z + planes[3, p]
        sign = np.int8(side > 0) - np.int8(side < 0)
        facing[2 * p], facing[2 * p + 1] = sign, -sign
    sides, found, count = model.sides, np.empty(waterline.dry_edges + 1, np.uint32), 0
    for e in range(waterline.dry_edges):
        found[np.uint32(count)] = e
        count += facing[sides[e, 0]] + facing[sides[e, 1]] != 0
    n = len(waterline.cuts)
    segments, weights = np.empty((n + count, 2, 6)), np.empty(n + count, np.int8)
    for i in range(n):
        weights[i] = facing[2 * waterline.cut_planes[i]]
        for axis in range(3):
            segments[i, 0, axis], segments[i, 1, axis] = waterline.cuts[i, 0, axis], waterline.cuts[i, 1, axis]
    for e in found[:count]:
        a, b = model.ends[e, 0], model.ends[e, 1]
        if dry[a] or dry[b]:
            for axis in range(3):
                segments[n, 0, axis], segments[n, 1, axis] = vertices[a, axis], vertices[b, axis]
            if dry[a] != dry[b]:
                _crossing(vertices, a if dry[a] else b, b if dry[a] else a, waterline.water, segments[n, dry[a]])
            weights[n] = facing[sides[e, 0]] + facing[sides[e, 1]]
            n += 1
    ends, m = segments[:n].reshape(-1, 6), projection.copy()
    for i in range(2 * n):
        px, py, pz = ends[i, 0], ends[i, 1], ends[i, 2]
        inverse = 1 / (m[2, 0] * px + m[2, 1] * py + m[2, 2] * pz + m[2, 3])
        ends[i, 3] = (m[0, 0] * px + m[0, 1] * py + m[0, 2] * pz + m[0, 3]) * inverse
        ends[i, 4] = (m[1, 0] * px + m[1, 1] * py + m[1, 2] * pz + m[1, 3]) * inverse
        ends[i, 5] = inverse
    return segments[:n], weights[:n]
