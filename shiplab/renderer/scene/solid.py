"""A mesh made ready for shading."""

from typing import NamedTuple

import cv2
import numpy as np

from shiplab.renderer.livery import Livery
from shiplab.renderer.mesh import Finish, ShipMesh, Surface
from shiplab.renderer.proportions import deck_height
from shiplab.renderer.raster import height_map

# Columns of `Solid.table`. The two gradients turn a point into barycentric weights.
ORIGIN, FIRST, SECOND, NORMALS, COLORS, UV, FINISH, TEXTURE = 0, 3, 6, 9, 18, 27, 33, 34


class Markings(NamedTuple):
    """Seeded paintwork. Sizes are in metres."""

    unit: float  # a hundredth of the length
    deck: float
    boot_top: float
    boot_color: tuple[float, float, float]
    band_from: float
    band_to: float
    trim_color: tuple[float, float, float]
    letters_half_length: float
    rust: float
    window: float
    shift: float


class Solid(NamedTuple):
    """Everything about a mesh that does not change with pose or weather."""

    vertices: np.ndarray
    faces: np.ndarray
    table: np.ndarray
    textures: np.ndarray
    skyline: np.ndarray  # blurred heights in plan; what lies below them sees less sky
    to_skyline: np.ndarray
    markings: Markings
    half_length_m: float
    half_beam_m: float
    bounds: np.ndarray  # the lowest and the highest corner

    @classmethod
    def of(cls, mesh: ShipMesh, seed: int = 0) -> "Solid":
        """Prepare a mesh. One without colours gets a paint scheme from the seed."""
        rng = np.random.default_rng([seed, len(mesh.faces)])
        vertices, faces = mesh.vertices.astype(float), np.ascontiguousarray(mesh.faces, np.int32)
        corners = vertices[faces]
        first, second = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
        normal = np.cross(first, second)
        squared = np.maximum(np.sum(normal**2, 1, keepdims=True), 1e-40)
        flat = normal / np.sqrt(squared)
        deck = max(deck_height(vertices, faces), 0.01 * mesh.length_m)
        surface = mesh.surface or _paint(corners, flat, deck, mesh.length_m, rng)
        table = np.zeros((len(faces), 35), np.float32)
        table[:, :NORMALS] = np.hstack(
            [corners[:, 0], np.cross(second, normal) / squared, np.cross(normal, first) / squared]
        )
        table[:, NORMALS:COLORS] = _corner_normals(faces, flat).reshape(-1, 9)
        table[:, COLORS:UV] = surface.colors.reshape(-1, 9) / 255
        table[:, FINISH], table[:, TEXTURE] = surface.finish, -1 if surface.texture is None else surface.texture
        if surface.uv is not None:
            table[:, UV:FINISH] = surface.uv.reshape(-1, 6)
        heights, to_skyline = height_map(vertices, faces, (256, 48))
        skyline = cv2.GaussianBlur(np.maximum(heights, 0), (0, 0), 3)
        textures = np.zeros((1, 1, 1, 3), np.uint8) if surface.textures is None else surface.textures
        markings = _markings(mesh, deck, surface, rng)
        return cls(
            vertices,
            faces,
            table,
            textures,
            skyline,
            to_skyline,
            markings,
            mesh.length_m / 2,
            mesh.beam_m / 2,
            mesh.bounds,
        )


def _corner_normals(faces: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """Normals averaged round each vertex, except across creases."""
    summed = np.column_stack([np.bincount(faces.ravel(), np.repeat(axis, 3)) for axis in flat.T])
    smooth = (summed / np.maximum(np.linalg.norm(summed, axis=1, keepdims=True), 1e-20))[faces]
    return np.where(np.einsum("fcx,fx->fc", smooth, flat)[..., None] > 0.93, smooth, flat[:, None])


def _paint(corners: np.ndarray, normals: np.ndarray, deck: float, length: float, rng: np.random.Generator) -> Surface:
    """Hull, deck and superstructure colours, told apart by height and slope."""
    livery = Livery.merchant(rng) if rng.random() < 0.85 else Livery.naval(rng)
    centre, level = corners.mean(1), np.abs(normals[:, 2]) > 0.85
    hull = (centre[:, 2] < deck * (1.08 + 0.6 * np.clip(2 * centre[:, 0] / length, 0, 1) ** 3)) & ~level
    walls = (np.abs(normals[:, 2]) < 0.1) & (np.ptp(corners[..., :2], axis=1).max(1) > 0.025 * length)
    colors = np.select(
        [hull[:, None], (level & (centre[:, 2] < 1.7 * deck))[:, None]], [livery.hull, livery.deck], livery.house
    )
    finish = np.select([hull, walls], [Finish.HULL, Finish.CABIN], Finish.PLAIN)
    return Surface(np.repeat(colors[:, None], 3, axis=1).astype(np.uint8), finish.astype(np.uint8))


def _markings(mesh: ShipMesh, deck: float, surface: Surface, rng: np.random.Generator) -> Markings:
    u, hull = rng.uniform, surface.colors[surface.finish == Finish.HULL]
    boot = [(0.5, 0.17, 0.14), (0.58, 0.25, 0.2), (0.1, 0.1, 0.11), (0.13, 0.2, 0.38), (0.45, 0.2, 0.17)][
        rng.integers(5)
    ]
    trim = (0.9, 0.9, 0.88) if not hull.size or hull.mean() < 150 else (u(0.05, 0.5), u(0.1, 0.25), u(0.15, 0.5))
    band = deck * u(0.75, 0.95) if rng.random() < 0.3 else 1e9
    letters = mesh.length_m * u(0.05, 0.16) * (rng.random() < 0.45)
    window = min(2.8, 0.4 * mesh.beam_m)
    return Markings(
        mesh.length_m / 100,
        deck,
        deck * u(0, 0.42),
        boot,
        band,
        band + 0.1 * deck,
        trim,
        letters,
        u(0, 1) ** 2,
        window,
        u(0, 256),
    )
