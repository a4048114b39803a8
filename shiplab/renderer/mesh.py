"""A ship's mesh in the ship frame: x to the bow, y to port, z up, with the origin on the waterline."""

import hashlib
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from shiplab.renderer.edges import EdgeModel

UNKNOWN_LENGTH_M = 300.0


class Finish(IntEnum):
    """The pattern that the shader draws on a face."""

    PLAIN = 0
    HULL = 1
    CABIN = 2
    RIBBED = 3
    GLASS = 4
    LAND = 5


@dataclass(frozen=True, slots=True)
class Surface:
    """How faces look. `colors` is RGB uint8 at each corner, (faces, 3, 3).

    A face whose `texture` is not negative multiplies its colour by that layer of `textures`, at `uv` (faces, 3, 2).
    """

    colors: np.ndarray
    finish: np.ndarray
    texture: np.ndarray | None = None
    uv: np.ndarray | None = None
    textures: np.ndarray | None = None


@dataclass(frozen=True, slots=True)
class Decision:
    """One fact about a mesh, how it was decided, and whether it can be relied on."""

    name: str
    value: str
    how: str
    certain: bool = True


@dataclass(frozen=True, eq=False)
class ShipMesh:
    """Triangles in metres. They may be open, doubled or inside out."""

    name: str
    vertices: np.ndarray
    faces: np.ndarray
    surface: Surface | None = None
    decisions: tuple[Decision, ...] = ()

    def is_certain(self, name: str) -> bool:
        """Whether `up`, `bow`, `length` or `draft` can be relied on."""
        return all(decision.certain for decision in self.decisions if decision.name == name)

    @cached_property
    def bounds(self) -> np.ndarray:
        """The lowest and the highest corner of the bounding box."""
        return np.array([self.vertices.min(0), self.vertices.max(0)], float)

    @property
    def length_m(self) -> float:
        """Length overall."""
        return float(self.bounds[1, 0] - self.bounds[0, 0])

    @property
    def beam_m(self) -> float:
        """Width overall."""
        return float(self.bounds[1, 1] - self.bounds[0, 1])

    @property
    def draft_m(self) -> float:
        """From the lowest point up to the waterline."""
        return float(-self.bounds[0, 2])

    @cached_property
    def fingerprint(self) -> str:
        """A short digest of the geometry."""
        return hashlib.sha256(self.vertices.tobytes() + self.faces.tobytes()).hexdigest()[:16]

    @cached_property
    def edges(self) -> EdgeModel:
        """The edges that can lie on an outline."""
        return EdgeModel.of(self.vertices, self.faces)
