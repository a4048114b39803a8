"""A solid as the camera and the sun see it."""

from itertools import product

import numpy as np

from shiplab.geometry.camera import Camera
from shiplab.renderer.raster import height_map
from shiplab.renderer.scene.shading import View, wet_band_m
from shiplab.renderer.scene.solid import Solid
from shiplab.renderer.scene.waves import Waves
from shiplab.renderer.silhouette import clip_triangles


def to_rays(camera: Camera) -> np.ndarray:
    """The 3x3 matrix from a pinhole's pixels to world directions of unit depth."""
    return np.ascontiguousarray(camera.rotation.T @ np.linalg.inv(camera.matrix))


def window_of(points: np.ndarray, camera: Camera) -> tuple[int, int, int, int]:
    """The (left, top, width, height) of the frame's pixels that the points' bounding box touches."""
    if not len(points):
        return 0, 0, 0, 0
    (left, right), (top, bottom) = (
        np.clip([np.floor(axis.min()), np.ceil(axis.max()) + 1], 0, size).astype(int).tolist()
        for axis, size in zip(points.T, camera.image_size, strict=False)
    )
    return left, top, right - left, bottom - top


def dry_window(
    solid: Solid, view: View, camera: Camera, to_world: np.ndarray, waves: Waves
) -> tuple[int, int, int, int]:
    """`window_of` a solid, less what is always under water."""
    low, high = solid.bounds.copy()
    tilt_m = np.abs(view.to_sea[2, :2]) @ np.maximum(high, -low)[:2]
    low[2] = max(low[2], (-wet_band_m(waves.sigma_m, view.spray_m) - view.to_sea[2, 3] - tilt_m) / view.to_sea[2, 2])
    corners = np.array([[*corner, 1] for corner in product(*zip(low, high, strict=True))])
    u, v, depth = camera.projection @ to_world @ corners.T
    if depth.min() <= 0 or not len(view.points):
        return window_of(view.points, camera)
    box = np.column_stack([u / depth, v / depth])
    pixels = np.array([[axis.min() for axis in view.points.T[:2]], [axis.max() for axis in view.points.T[:2]]])
    return window_of(np.clip(box, *pixels), camera)


def shadow_map(solid: Solid, sun: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Heights towards the sun, and the 4x4 matrix into them, whose last entry is a texel's size in metres."""
    sun = sun / np.linalg.norm(sun)
    across = np.cross(sun, (1, 1e-3, 0))
    across /= np.linalg.norm(across)
    axes = np.array([np.cross(across, sun), across, sun])
    heights, to_map = height_map(solid.vertices @ axes.T, solid.faces, (size, size // 2))
    texel_m = 1 / min(to_map[0, 0], to_map[1, 1])
    return heights, np.vstack([np.column_stack([to_map[:, :3] @ axes, to_map[:, 3]]), [0, 0, 0, texel_m]])


def projected(solid: Solid, camera: Camera, to_world: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points as (u, v, 1 / depth), the faces that lie in front of the camera, and the solid's face for each."""
    projection, near_m = camera.projection @ to_world, 2e-3 * min(solid.half_length_m, 200)
    vertices, faces, parents = solid.vertices, solid.faces, np.arange(len(solid.faces))
    u, v, depth = projection[:, :3] @ vertices.T + projection[:, 3:]
    if depth.min() < near_m:
        triangles, parents = clip_triangles(vertices[faces], projection[2] - (0, 0, 0, near_m))
        faces = np.arange(3 * len(triangles), dtype=np.int32).reshape(-1, 3)
        u, v, depth = projection[:, :3] @ triangles.reshape(-1, 3).T + projection[:, 3:]
    return np.column_stack([u / depth, v / depth, 1 / depth]), faces, parents


def view_of(
    solid: Solid,
    camera: Camera,
    to_world: np.ndarray,
    to_sea: np.ndarray,
    sun: np.ndarray,
    shadow: np.ndarray,
    to_shadow: np.ndarray,
    spray_m: float,
) -> View:
    """All that the shader needs to know about where a solid lies and how it is lit."""
    points, faces, parents = projected(solid, camera, to_world)
    eye = (camera.position - to_world[:3, 3]) @ to_world[:3, :3]
    to_ray = to_world[:3, :3].T @ to_rays(camera)
    return View(
        points,
        faces,
        parents,
        to_ray,
        tuple(eye.tolist()),
        tuple(sun.tolist()),
        to_sea,
        shadow,
        to_shadow,
        float(spray_m),
    )
