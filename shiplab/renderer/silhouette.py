"""Exact silhouettes of the part of a ship that is above flat water."""

from collections.abc import Sequence

import cv2
import numpy as np

from shiplab.compiled import kernel
from shiplab.errors import InputError
from shiplab.geometry import lens
from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.media.executor import in_bands
from shiplab.renderer.edges import EdgeModel, Waterline, contour, cut_by_water
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.runs import fill, to_mask

Proportions = tuple[float, float, float]  # factors on a mesh's length, beam and height
AS_DRAWN = (1.0, 1.0, 1.0)
_NO_WATER = np.array([0.0, 0, 0, 1])


@kernel
def _runs(
    model: EdgeModel, cut: Waterline, eye: np.ndarray, projection: np.ndarray, width: int, height: int
) -> np.ndarray:
    segments, weights = contour(model, cut, eye, projection)
    return fill(segments, weights, width, height)


def clip_triangles(triangles: np.ndarray, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parts of triangles on the positive side of a plane, and the triangle that each came from.

    Corners are (x, y, z) followed by any values to interpolate.
    """
    heights = triangles[..., :3] @ plane[:3] + plane[3]
    kept = np.count_nonzero(heights > 0, axis=1)
    pieces, parents = [triangles[kept == 3]], [np.flatnonzero(kept == 3)]
    for count in (1, 2):
        chosen = np.flatnonzero(kept == count)
        lone = np.argmax((heights[chosen] > 0) == (count == 1), axis=1)
        a, b, c = (triangles[chosen, (lone + k) % 3] for k in range(3))
        ha, hb, hc = (heights[chosen, (lone + k) % 3, None] for k in range(3))
        ab, ac = a + (b - a) * (ha / (ha - hb)), a + (c - a) * (ha / (ha - hc))
        pieces += [np.stack(corners, 1) for corners in ([(a, ab, ac)] if count == 1 else [(ab, b, c), (ab, c, ac)])]
        parents += [chosen] * count
    return np.concatenate(pieces), np.concatenate(parents)


def _refuse_if_inside(mesh: ShipMesh, eye: np.ndarray) -> None:
    """The eye is inside when the ship surrounds it: level rays meet the mesh in every direction."""
    if np.any(eye < mesh.bounds[0]) or np.any(eye > mesh.bounds[1]):
        return
    cuts = cut_by_water(mesh.edges, np.array([0, 0, 1, -eye[2]])).cuts[..., :2] - eye[:2]
    angles = np.arange(16) * np.pi / 8 + 0.01
    along, across = cuts @ [np.cos(angles), np.sin(angles)], cuts @ [-np.sin(angles), np.cos(angles)]
    ahead = (along[:, 0] * np.abs(across[:, 1]) + along[:, 1] * np.abs(across[:, 0])) > 0
    if np.all(np.any(ahead & (across[:, 0] * across[:, 1] < 0), axis=0)):
        raise InputError(f"{mesh.name}: the camera is inside the hull. Use a range above {mesh.length_m / 2:.4g} m.")


def silhouette_runs(
    mesh: ShipMesh, camera: Camera, poses: Sequence[Pose], proportions: Proportions = AS_DRAWN
) -> list[np.ndarray]:
    """Each pose's silhouette as runs, for a pinhole camera, spread over the cores."""
    model, to_pixels, position = mesh.edges, camera.projection, camera.position
    corners = np.array(np.meshgrid(*mesh.bounds.T, [1.0])).reshape(4, -1)
    near_m = 1e-3 * mesh.length_m

    def band(start: int, stop: int) -> list[np.ndarray]:
        found, cut = [], None
        for pose in poses[start:stop]:
            placed = pose.to_world()
            eye = (position - placed[:3, 3]) @ placed[:3, :3] / proportions
            placed[:3, :3] *= proportions
            projection = to_pixels @ placed
            if (projection[2] @ corners).min() > near_m:
                if cut is None or cut.water.tolist() != placed[2].tolist():
                    cut = cut_by_water(model, placed[2].copy())
                found.append(_runs(model, cut, eye, projection, *camera.image_size))
                continue
            _refuse_if_inside(mesh, eye)
            triangles = clip_triangles(model.vertices[model.faces[:, :3]], placed[2])[0]
            points = clip_triangles(triangles, projection[2] - (0, 0, 0, near_m))[0].reshape(-1, 3)
            if not len(points):
                found.append(np.empty(0, np.uint32))
                continue
            front = EdgeModel.of(points, np.arange(len(points)).reshape(-1, 3))
            found.append(_runs(front, cut_by_water(front, _NO_WATER), eye, projection, *camera.image_size))
        return found

    return [runs for found in in_bands(band, len(poses), 100) for runs in found]


def silhouette(
    mesh: ShipMesh, camera: Camera, pose: Pose, *, samples: int = 1, proportions: Proportions = AS_DRAWN
) -> np.ndarray:
    """The ship's mask as uint8: 255 where a pixel's centre is on it, or its coverage by `samples` squared points."""
    width, height = camera.image_size
    fine = camera.resized((width * samples, height * samples))
    if camera.is_distorted:
        pinhole = lens.pinhole_for(camera)[0]
        coverage = lens.through_lens(
            silhouette(mesh, pinhole, pose, samples=max(samples, 3), proportions=proportions), camera
        )
        return coverage if samples > 1 else (coverage > 127).view(np.uint8) * np.uint8(255)
    mask = to_mask(silhouette_runs(mesh, fine, [pose], proportions)[0], fine.image_size).view(np.uint8)
    mask *= 255
    return mask if samples == 1 else cv2.resize(mask, (width, height), interpolation=cv2.INTER_AREA)
