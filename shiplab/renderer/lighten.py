"""A copy of a heavy mesh with few faces and much the same outline."""

import numpy as np

from shiplab.renderer.edges import unique_rows, weld
from shiplab.renderer.mesh import ShipMesh

_CELLS = (1e-4, 2.5e-4, 3.5e-4, 5e-4)  # in ship lengths
# The simplifier's tolerance rises to about 3 units if it cannot reach its count. At this scale that spoils nothing.
_UNITS_A_LENGTH = 1000


def _clustered(vertices: np.ndarray, faces: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """The vertices in each cell of a grid, merged at their mean."""
    number = unique_rows(np.rint(vertices / cell))[1]
    sums = np.column_stack([np.bincount(number, column) for column in vertices.T])
    return weld(sums / np.bincount(number)[:, None], number[faces])


def lightened(mesh: ShipMesh, most_faces: int) -> ShipMesh:
    """The mesh with at most this many faces, or as near to that as keeps its shape.

    Collapsing edges keeps the shape best, but stalls at cracks and slivers. Merging close vertices clears those.
    """
    if len(mesh.faces) <= most_faces:
        return mesh
    import fast_simplification

    scale = _UNITS_A_LENGTH / mesh.length_m
    vertices = mesh.vertices.astype(float) * scale
    faces = mesh.faces
    for cell in _CELLS:
        if len(faces) > most_faces:
            vertices, faces = _clustered(vertices, faces, cell * _UNITS_A_LENGTH)
        if len(faces) > most_faces:
            vertices, faces = fast_simplification.simplify(vertices, faces, target_count=most_faces, agg=5)
    return ShipMesh(mesh.name, (vertices / scale).astype(np.float32), faces.astype(np.int32))
