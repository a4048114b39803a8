"""A labelled picture of how a mesh was understood."""

import cv2
import numpy as np

from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.media.images import contact_sheet
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.raster import rasterize
from shiplab.renderer.silhouette import silhouette

EIGHT_VIEWS = {
    0: "bow", 45: "starboard bow", 90: "starboard", 135: "starboard quarter",
    180: "stern", 225: "port quarter", 270: "port", 315: "port bow",
}  # fmt: skip

_INK, _PAPER, _WATER = (40, 56, 78), (240, 244, 248), (20, 110, 200)


def _drawing(mesh: ShipMesh, axes: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, int]:
    """A shaded parallel view along the third of `axes`, with the bow to the right, and the row of the origin."""
    points = mesh.vertices @ axes.T
    low, high = points.min(0), points.max(0)
    scale = min((np.array(size) - (150, 20)) / (high - low)[:2])
    shift = np.append(np.array(size) / 2, 0) - scale * (low + high) / 2
    faces = rasterize(points * scale + shift, mesh.faces, 0, 0, *size, 1)[0]
    a, b, c = points[mesh.faces[faces[faces >= 0]]].swapaxes(0, 1)
    normals = np.cross(b - a, c - a)
    light = np.abs(normals @ (0.3, -0.4, 0.87)) / np.maximum(np.linalg.norm(normals, axis=1), 1e-30)
    picture = np.full((*faces.shape, 3), _PAPER, np.uint8)
    picture[faces >= 0] = _INK + 140 * light[:, None]
    for text, column in (("stern", 8), ("BOW", size[0] - 56)):
        cv2.putText(picture, text, (column, size[1] // 2), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (190, 40, 30), 1, cv2.LINE_AA)
    return picture, round(shift[1])


def preview(mesh: ShipMesh, camera: Camera, range_m: float) -> np.ndarray:
    """The side and the plan, over the camera's silhouettes from eight aspects."""
    side, waterline = _drawing(mesh, np.array([[1.0, 0, 0], [0, 0, -1], [0, -1, 0]]), (644, 280))
    cv2.line(side, (0, waterline), (644, waterline), _WATER, 1)
    plan = _drawing(mesh, np.diag([1.0, -1, 1]), (644, 280))[0]
    facts = ", ".join(f"{d.name} {d.value}{'' if d.certain else ' (?)'}" for d in mesh.decisions[:4])
    shares = [
        silhouette(mesh, camera.resized((320, 180)), Pose.from_aspect(a, range_m), samples=2) / 255 for a in EIGHT_VIEWS
    ]
    views = [(_PAPER + share[..., None] * np.subtract(_INK, _PAPER)).astype(np.uint8) for share in shares]
    captions = [f"aspect {aspect}: {name}" for aspect, name in EIGHT_VIEWS.items()]
    return np.vstack(
        [
            contact_sheet([side, plan], [f"starboard side: {facts}", "plan, port side up"], 2),
            contact_sheet(views, captions, 4),
        ]
    )
