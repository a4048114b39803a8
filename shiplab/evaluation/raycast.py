"""Test masks by ray casting, which shares no code or method with the silhouette renderer that it checks."""

import numpy as np

from shiplab.compiled import kernel
from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.renderer.mesh import ShipMesh


@kernel
def _cast(mask: np.ndarray, corners: np.ndarray, windows: np.ndarray, to_ray: np.ndarray, eye_m: float) -> None:
    """Intersect each triangle, given from the eye, with the rays of the pixels in its window."""
    for f in range(len(corners)):
        a, b, c = corners[f]
        ab, bc, ca = np.cross(a, b), np.cross(b, c), np.cross(c, a)
        volume = ab[0] * c[0] + ab[1] * c[1] + ab[2] * c[2]
        for row in range(windows[f, 1], windows[f, 3]):
            for column in range(windows[f, 0], windows[f, 2]):
                if mask[row, column]:
                    continue
                x = to_ray[0, 0] * column + to_ray[0, 1] * row + to_ray[0, 2]
                y = to_ray[1, 0] * column + to_ray[1, 1] * row + to_ray[1, 2]
                z = to_ray[2, 0] * column + to_ray[2, 1] * row + to_ray[2, 2]
                p = (ab[0] * x + ab[1] * y + ab[2] * z) * volume
                q = (bc[0] * x + bc[1] * y + bc[2] * z) * volume
                r = (ca[0] * x + ca[1] * y + ca[2] * z) * volume
                if min(p, q, r) >= 0 and p + q + r > 0 and eye_m + z * volume * volume / (p + q + r) > 0:
                    mask[row, column] = 255


def raycast_mask(mesh: ShipMesh, camera: Camera, pose: Pose) -> np.ndarray:
    """255 where the ray through a pinhole's pixel centre meets the ship above the water."""
    placed = pose.to_world()
    points = mesh.vertices @ placed[:3, :3].T + placed[:3, 3]
    faces = mesh.faces[(points[:, 2] > 0)[mesh.faces].any(1)]
    pixels, points = camera.project(points)[faces], points - camera.position
    windows = np.hstack([np.ceil(pixels.min(1) - 1e-6), np.floor(pixels.max(1) + 1e-6) + 1])
    windows[(points @ camera.rotation[2] <= 0)[faces].any(1)] = 0, 0, *camera.image_size
    windows = np.clip(windows, 0, camera.image_size * 2).astype(np.int64)
    used = np.all(windows[:, 2:] > windows[:, :2], axis=1)
    mask = np.zeros(camera.image_size[::-1], np.uint8)
    _cast(
        mask,
        points[faces[used]],
        windows[used],
        camera.rotation.T @ np.linalg.inv(camera.matrix),
        float(camera.height_m),
    )
    return mask
