"""Drawing ships through OpenGL with pyrender. Sky, sea, reflections and haze stay with the built-in shader."""

import math
import os
import sys
from types import ModuleType
from typing import Any

import numpy as np

from shiplab.compiled import kernel
from shiplab.errors import InputError, import_extra
from shiplab.geometry.camera import Camera
from shiplab.media import haze
from shiplab.renderer.scene.shading import Canvas, is_hidden
from shiplab.renderer.scene.solid import COLORS, NORMALS, TEXTURE, UV, Solid
from shiplab.renderer.scene.viewing import to_rays
from shiplab.renderer.scene.waves import Waves, surface_m
from shiplab.renderer.scene.weather import Weather

_TO_OPENGL = np.diag([1.0, -1, -1])
_HOW_TO_INSTALL = "On Debian or Ubuntu, run: apt-get install libegl1 libgl1 libglu1-mesa libgl1-mesa-dri"


def open_renderer(size: tuple[int, int]) -> tuple[ModuleType, Any]:
    """pyrender and an offscreen renderer, through EGL where there is no display."""
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
    try:
        pyrender = import_extra("pyrender", "gl")
        return pyrender, pyrender.OffscreenRenderer(*size)
    except InputError as error:
        raise InputError(f"{error}. It also needs OpenGL. {_HOW_TO_INSTALL}") from error
    except Exception as error:  # each OpenGL platform fails in a way of its own
        raise InputError(
            f"--backend pyrender cannot start OpenGL ({type(error).__name__}). {_HOW_TO_INSTALL}"
        ) from error


def camera_node(pyrender: ModuleType, camera: Camera, near_m: float, far_m: float) -> Any:
    """A pyrender camera whose depth is read at this camera's pixel centres."""
    (fx, _, cx), (_, fy, cy) = camera.matrix[:2]
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = camera.rotation.T @ _TO_OPENGL, camera.position
    # Depth comes from the first of four samples in a pixel, which lies at (3/8, 1/8) from its lower left corner.
    return pyrender.Node(camera=pyrender.IntrinsicsCamera(fx, fy, cx + 0.375, cy + 0.875, near_m, far_m), matrix=pose)


def solid_mesh(pyrender: ModuleType, solid: Solid) -> Any:
    """A solid as a two-sided pyrender mesh, with its textures sampled at the corners."""
    colors = solid.table[:, COLORS:UV].reshape(-1, 3, 3).copy()
    textured, size = solid.table[:, TEXTURE] >= 0, solid.textures.shape[1]
    u, v = (solid.table[textured, UV : UV + 6].reshape(-1, 3, 2) * size).astype(int).transpose(2, 0, 1)
    colors[textured] *= (
        solid.textures[solid.table[textured, TEXTURE].astype(int)[:, None], (-1 - v) % size, u % size] / 255
    )
    corners, normals = solid.vertices[solid.faces], solid.table[:, NORMALS:COLORS].reshape(-1, 3, 3)
    both = [
        np.concatenate([front, sign * front[:, ::-1]]).reshape(-1, 3)
        for front, sign in ((corners, 1), (normals, -1), (colors, 1))
    ]
    material = pyrender.MetallicRoughnessMaterial(metallicFactor=0.0, roughnessFactor=0.8)
    return pyrender.Mesh([pyrender.Primitive(both[0], both[1], color_0=both[2].clip(0, 1) ** 2.2, material=material)])


@kernel
def _settle(canvas: Canvas, depth: np.ndarray, to_ray: np.ndarray, waves: Waves, owner: int) -> tuple[np.ndarray, int]:
    """Claim the pixels where the ship is above the waves and in front. Returns them, and the count above water."""
    shown, whole = np.zeros(depth.shape, np.bool_), 0
    for row, column in np.argwhere(depth > 0):
        east, north, rise = (to_ray[:, 0] * column + to_ray[:, 1] * row + to_ray[:, 2]) * depth[row, column]
        distance = math.sqrt(east * east + north * north + rise * rise)
        if waves.eye_m + rise > surface_m(waves, east, north, distance):
            whole += 1
            if not is_hidden(canvas.owner[row, column], canvas.distance_m[row, column], distance, waves.sigma_m > 0):
                shown[row, column], canvas.owner[row, column], canvas.distance_m[row, column] = True, owner, distance
    return shown, whole


class OpenGLPainter:
    """A `stage.Painter` for a flat Earth. OpenGL ties it to the thread that made it."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._pyrender, self._renderer = open_renderer(size)
        self._meshes: dict[int, tuple[Solid, Any]] = {}

    def close(self) -> None:
        """Free the OpenGL context."""
        self._renderer.delete()

    def draw(
        self,
        canvas: Canvas,
        solid: Solid,
        camera: Camera,
        placed: np.ndarray,
        weather: Weather,
        waves: Waves,
        owner: int,
    ) -> int:
        """Draw a solid given its ship-to-world matrix, and return the pixels it would own."""
        pyrender, range_m = self._pyrender, float(np.linalg.norm(placed[:3, 3] - camera.position))
        if id(solid) not in self._meshes:
            self._meshes[id(solid)] = solid, solid_mesh(pyrender, solid)
        scene = pyrender.Scene(bg_color=(*weather.horizon, 0.0), ambient_light=0.8 * np.array(weather.skylight))
        scene.add(self._meshes[id(solid)][1], pose=placed)
        reach_m = 1.01 * float(np.linalg.norm(solid.vertices, axis=1).max())
        scene.add_node(camera_node(pyrender, camera, max(range_m - reach_m, 0.1 * range_m) / 2, range_m + reach_m))
        across = np.cross(weather.sun, (0, 0, 1)) / math.hypot(*weather.sun[:2])
        towards_sun = np.eye(4)
        towards_sun[:3, :3] = np.column_stack([across, np.cross(weather.sun, across), weather.sun])
        scene.add(pyrender.DirectionalLight(np.clip(weather.sunlight, 0, 1), 3.0), pose=towards_sun)
        color, depth = self._renderer.render(scene)
        shown, whole = _settle(canvas, np.ascontiguousarray(depth), to_rays(camera), waves, owner)
        transmitted = haze.transmission(canvas.distance_m, weather.haze_per_m)
        canvas.image[shown] = haze.veil(
            np.ascontiguousarray(color), transmitted, tuple(255 * c for c in weather.horizon)
        )[shown]
        return whole
