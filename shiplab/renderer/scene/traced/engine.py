"""Everything that touches Mitsuba. Only its stock plugins are used, so the same scene runs on every variant."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from shiplab.errors import check_range, import_extra
from shiplab.geometry.camera import Camera
from shiplab.media.executor import thread_count

Window = tuple[int, int, int, int]  # left, top, width, height

# Channels of `Tracer.hits`. The distance is 0 where a ray meets nothing, and only the sea has a V of SEA_V or more.
DISTANCE, FACE, U, V = range(4)
SEA_V = 2.0
# The water's own colour, as Mitsuba knows it. It is too dark for a path ever to choose it over the mirror, so
# reflections are free of noise, and yet `Tracer.sunlight` still tells where shadows fall on the water.
_SEA_ALBEDO = 1e-6
REACH_M = 1e6  # nothing lies farther from the camera

_MOST_PIXELS = 4096 * 2304
_NEAR_M = 1e-3
_OLDEST_LLVM = 17  # older ones abort the process on Mitsuba's kernels
_SUN_SOLID_ANGLE = 6.8e-5
_BAND_SAMPLES = 2_500_000
_FILM_STEP = (128, 64)

# Mitsuba compiles every living scene into its kernels, so a second one would recompile them all.
_one_scene = threading.Lock()


class Lights(NamedTuple):
    """The sun's direction and irradiance, and the sky's radiance by zenith angle and azimuth."""

    sun: tuple[float, float, float]
    sunlight: tuple[float, float, float]
    dome: np.ndarray


class SeaMesh(NamedTuple):
    """Triangles of water. `to_texture` takes their `uv` to 0..1 across `normals`, which lie along u, v and up."""

    vertices: np.ndarray
    faces: np.ndarray
    uv: np.ndarray
    normals: np.ndarray  # as a normal map: from 0 to 1
    to_texture: np.ndarray


class SolidMesh(NamedTuple):
    """Every ship and all the scenery, with one albedo a face."""

    vertices: np.ndarray
    faces: np.ndarray
    albedo: np.ndarray


@cache
def variant() -> str:
    """The fastest of Mitsuba's variants that works here: CUDA, else LLVM, else scalar."""
    mi, dr = import_extra("mitsuba", "mitsuba"), import_extra("drjit", "mitsuba")
    names = ["scalar_rgb"]
    if dr.has_backend(dr.JitBackend.LLVM) and dr.detail.llvm_version()[0] >= _OLDEST_LLVM:
        names.insert(0, "llvm_ad_rgb")
    if dr.has_backend(dr.JitBackend.CUDA):
        names.insert(0, "cuda_ad_rgb")
    mi.set_variant(*names)
    if mi.variant() == "scalar_rgb":
        logging.getLogger("shiplab").info(
            f"Mitsuba found no CUDA and no LLVM {_OLDEST_LLVM} or newer, so it traces one ray at a time, more slowly."
        )
    return mi.variant()


def check_tracer(size: tuple[int, int]) -> None:
    """Refuse frames whose passes would fill the memory, and say how to install Mitsuba if it is missing."""
    check_range("the number of pixels in a frame for --backend mitsuba", math.prod(size), 1, _MOST_PIXELS)
    import_extra("mitsuba", "mitsuba")


@contextmanager
def _mitsuba() -> Iterator[ModuleType]:
    with _one_scene:
        mi, dr = import_extra("mitsuba", "mitsuba"), import_extra("drjit", "mitsuba")
        if mi.variant() != variant():
            mi.set_variant(variant())
        if dr.thread_count() != thread_count():
            dr.set_thread_count(thread_count())
        yield mi


def clear_sky(sun: tuple[float, ...], turbidity: float, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Hosek-Wilkie sky's radiance along unit rays (n, 3), and the irradiance of its sun."""
    with _mitsuba() as mi:

        def radiance(towards: np.ndarray, without: str) -> np.ndarray:
            sky = mi.load_dict({"type": "sunsky", "sun_direction": list(sun), "turbidity": turbidity, without: 0.0})
            point, seen = mi.SurfaceInteraction3f(), []
            for batch in towards if variant() == "scalar_rgb" else [towards.T]:
                point.wi = mi.Vector3f((-batch).tolist())
                seen.append(np.array(sky.eval(point)).reshape(3, -1).T)
            return np.concatenate(seen)

        return radiance(rays, "sun_scale"), radiance(np.array([sun]), "sky_scale")[0] * _SUN_SOLID_ANGLE


class Tracer:
    """One camera's passes over a scene. Each gives `scale` x `scale` samples for every pixel of a window.

    Samples lie on a regular grid. With a `seed` they are jittered, alike in every pass, and their paths are random.
    """

    def __init__(self, mi: ModuleType, camera: Camera, lights: Lights, sea: SeaMesh, solids: SolidMesh) -> None:
        self._mi, self._camera = mi, camera
        # Mitsuba's pixels are square. For a camera whose are not, the world is stretched instead.
        down = camera.rotation[1]
        self._stretch = np.eye(3) + (camera.matrix[1, 1] / camera.matrix[0, 0] - 1) * np.outer(down, down)
        dome = {"type": "envmap", "bitmap": mi.Bitmap(lights.dome), "sampling_weight": 0.0}
        sun = {"type": "directional", "direction": [-part for part in lights.sun]}
        self._scene = mi.load_dict(
            {
                "type": "scene",
                "sea": self._sea(sea),
                "solids": self._solids(solids),
                # With no weight on the sky, every shadow ray goes to the sun, and paths find the sky by bouncing.
                "sky": dome | {"to_world": mi.ScalarTransform4f().rotate([1, 0, 0], 90)},
                "sun": sun | {"irradiance": {"type": "rgb", "value": list(lights.sunlight)}},
            },
            parallel=False,
        )

    def close(self) -> None:
        """Free the scene."""
        del self._scene

    def hits(self, window: Window, scale: int = 1, seed: int | None = None) -> np.ndarray:
        """What each sample sees. Distances are as a camera with square pixels would measure them."""
        return self._render({"type": "aov", "aovs": "t:depth,f:prim_index,c:uv"}, window, scale, seed)

    def sunlight(self, window: Window, scale: int = 1, seed: int | None = None) -> np.ndarray:
        """The light that comes straight from the sun to what each sample sees, and from there to the camera."""
        return self._render({"type": "direct", "emitter_samples": 1, "bsdf_samples": 0}, window, scale, seed)

    def light(self, window: Window, bounces: int, scale: int = 1, seed: int | None = None) -> np.ndarray:
        """All the light along one path a sample."""
        return self._render({"type": "path", "max_depth": bounces + 1}, window, scale, seed)

    def _mesh(self, name: str, vertices: np.ndarray, faces: np.ndarray, bsdf: dict, **buffers: np.ndarray) -> Any:
        mi = self._mi
        properties = mi.Properties()
        properties["bsdf"] = mi.load_dict(bsdf, parallel=False)
        mesh = mi.Mesh(name, len(vertices), len(faces), properties, **{f"has_{key}": True for key in buffers})
        values = mi.traverse(mesh)
        values["faces"] = faces.astype(np.uint32).ravel()
        for key, buffer in (buffers | {"vertex_positions": vertices}).items():
            values[key] = buffer.astype(np.float32).ravel()
        values.update()
        return mesh

    def _stretched(self, vertices: np.ndarray) -> np.ndarray:
        return (vertices - self._camera.position) @ self._stretch + self._camera.position

    def _sea(self, sea: SeaMesh) -> Any:
        mi = self._mi
        ripples = {"type": "bitmap", "data": mi.TensorXf(sea.normals), "raw": True, "wrap_mode": "clamp"}
        water = {
            "type": "normalmap",
            "normalmap": ripples | {"to_uv": mi.ScalarTransform3f(sea.to_texture.tolist())},
            "use_shadowing_function": False,
            "surface": {"type": "plastic", "int_ior": 1.333, "diffuse_reflectance": _SEA_ALBEDO},
        }
        up = np.broadcast_to(np.array([0, 0, 1], np.float32), sea.vertices.shape)
        return self._mesh(
            "sea", self._stretched(sea.vertices), sea.faces, water, vertex_normals=up, vertex_texcoords=sea.uv
        )

    def _solids(self, solids: SolidMesh) -> Any:
        # The scene's bounds are compiled into the kernels. Two faces of no area hold them still.
        count = len(solids.vertices)
        vertices = np.vstack([self._stretched(solids.vertices), [[-REACH_M] * 3, [REACH_M] * 3]])
        faces = np.vstack([solids.faces, [[count] * 3, [count + 1] * 3]])
        paint = {"type": "diffuse", "reflectance": {"type": "mesh_attribute", "name": "face_albedo"}}
        mesh = self._mesh("solids", vertices, faces, {"type": "twosided", "paint": paint})
        mesh.add_attribute("face_albedo", 3, np.vstack([solids.albedo, np.zeros((2, 3))]).astype(np.float32).ravel())
        return mesh

    def _sensor(self, window: Window, scale: int, jitter: bool) -> Any:
        (left, top, width, height), camera = window, self._camera
        (focal_px, _, centre_x), (_, _, centre_y) = camera.matrix[:2].tolist()
        to_world = np.eye(4)
        to_world[:3, :3] = camera.rotation.T * (-1, -1, 1)
        to_world[:3, 3] = camera.position
        film = {"type": "hdrfilm", "width": width * scale, "height": height * scale, "rfilter": {"type": "box"}}
        return self._mi.load_dict(
            {
                "type": "perspective",
                "fov": 2 * math.degrees(math.atan(width / 2 / focal_px)),
                "principal_point_offset_x": (left + (width - 1) / 2 - centre_x) / width,
                "principal_point_offset_y": (top + (height - 1) / 2 - centre_y) / height,
                "near_clip": _NEAR_M,
                "far_clip": REACH_M,
                "to_world": self._mi.ScalarTransform4f(to_world.tolist()),
                "film": film,
                "sampler": {"type": "independent"} if jitter else {"type": "stratified", "jitter": False},
            },
            parallel=False,
        )

    def _render(self, integrator: dict, window: Window, scale: int, seed: int | None) -> np.ndarray:
        """Each size of film has a kernel of its own, so films are rounded up to a few sizes."""
        left, top, width, height = window
        across, down = (1, 1) if variant() == "scalar_rgb" else _FILM_STEP
        film_width = -(-width // across) * across
        band = max(_BAND_SAMPLES // (film_width * scale**2) // down, 1) * down
        method, parts = self._mi.load_dict(integrator, parallel=False), []
        for start in range(0, height, band):
            rows = min(band, height - start)
            sensor = self._sensor((left, top + start, film_width, -(-rows // down) * down), scale, seed is not None)
            film = method.render(self._scene, sensor, seed=(seed or 0) + start, spp=1)
            parts.append(np.array(film)[: rows * scale, : width * scale])
        return np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)


@contextmanager
def tracing(camera: Camera, lights: Lights, sea: SeaMesh, solids: SolidMesh) -> Iterator[Tracer]:
    """Hand a scene to Mitsuba, which works on one at a time with all the threads."""
    with _mitsuba() as mi:
        tracer = Tracer(mi, camera, lights, sea, solids)
        try:
            yield tracer
        finally:
            tracer.close()
