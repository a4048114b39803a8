"""A ship that differs from its mesh, as sister ships and loaded ships do."""

from dataclasses import replace

import numpy as np

from shiplab.renderer.livery import container_color
from shiplab.renderer.mesh import Finish, ShipMesh, Surface
from shiplab.renderer.proportions import deck_height
from shiplab.renderer.ships.yard import Yard

MOST_CHANGE = 0.1  # of beam and of height


def _with_cargo(mesh: ShipMesh, deck_m: float, rng: np.random.Generator) -> ShipMesh:
    yard = Yard()
    for place in rng.uniform(-0.3, 0.3, rng.integers(1, 4)):
        size = rng.uniform((0.04, 0.4, 0.1), (0.12, 0.7, 0.3)) * (mesh.length_m, mesh.beam_m, mesh.beam_m)
        yard.box((place * mesh.length_m, 0, 0.9 * deck_m), size, container_color(rng), Finish.RIBBED)
    foot = np.array([rng.uniform(-0.35, 0.35) * mesh.length_m, 0, 0.9 * deck_m])
    yard.spar(foot, foot + (0, 0, rng.uniform(0.4, 0.9) * mesh.beam_m), 0.04 * mesh.beam_m, (225, 225, 220))
    vertices, faces, added = yard.launch()
    surface = None
    if own := mesh.surface:
        surface = Surface(np.vstack([own.colors, added.colors]), np.concatenate([own.finish, added.finish]))
    return replace(
        mesh,
        vertices=np.vstack([mesh.vertices, vertices]).astype(np.float32),
        faces=np.vstack([mesh.faces, faces + len(mesh.vertices)]).astype(np.int32),
        surface=surface,
    )


def sister_of(mesh: ShipMesh, rng: np.random.Generator) -> ShipMesh:
    """Beam and height up to 10% off, upper works up to 15% taller or lower, a mast more, and cargo on deck."""
    deck_m = deck_height(mesh.vertices.astype(float), mesh.faces)
    vertices = mesh.vertices.copy()
    vertices[:, 2] += np.maximum(vertices[:, 2] - 1.5 * deck_m, 0) * rng.uniform(-0.15, 0.15)
    sister = _with_cargo(replace(mesh, vertices=vertices), deck_m, rng)
    proportions = np.array([1, *rng.uniform(1 - MOST_CHANGE, 1 + MOST_CHANGE, 2)], np.float32)
    return replace(sister, vertices=sister.vertices * proportions)
