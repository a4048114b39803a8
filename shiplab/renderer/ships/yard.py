"""Solid shapes, gathered into one coloured mesh."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from shiplab.renderer.mesh import Finish, Surface

Color = Sequence[float] | np.ndarray
Point = Sequence[float] | np.ndarray


@lru_cache(maxsize=256)
def _stitches(count: int, points: int, closed: bool) -> np.ndarray:
    """The faces that join `count` rings of this many points."""
    index = np.arange(count * points).reshape(count, points)
    grid = np.column_stack([index, index[:, 0]]) if closed else index
    a, b, c, d = grid[:-1, :-1].ravel(), grid[:-1, 1:].ravel(), grid[1:, 1:].ravel(), grid[1:, :-1].ravel()
    faces = [np.column_stack([a, b, c]), np.column_stack([a, c, d])]
    for ring in (index[0, ::-1], index[-1]) if closed else ():
        faces.append(np.column_stack([np.full(points - 2, ring[0]), ring[1:-1], ring[2:]]))
    return np.concatenate(faces)


def _cross(a: Point, b: Point) -> np.ndarray:
    """`np.cross`, which takes twenty times as long on one pair."""
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


class Yard:
    """Collects shapes. Every shape is a skin over a stack of rings."""

    def __init__(self) -> None:
        self._vertices: list[np.ndarray] = []
        self._faces: list[np.ndarray] = []
        self._looks: list[tuple[float, ...]] = []
        self._count = 0

    def skin(self, rings: np.ndarray, color: Color, finish: Finish = Finish.PLAIN, *, closed: bool = True) -> None:
        """Join rings (n, points, 3) by quads. `closed` also joins each ring's ends and caps the first and last."""
        count, points = rings.shape[:2]
        self._vertices.append(rings.reshape(-1, 3))
        self._faces.append(_stitches(count, points, closed) + self._count)
        self._looks.append((*color, finish))
        self._count += count * points

    def box(
        self,
        base: Point,
        size: Point,
        color: Color,
        finish: Finish = Finish.PLAIN,
        taper: float = 1.0,
        rake: float = 0.0,
    ) -> None:
        """A box standing on the centre of its `base`. Its top is scaled by `taper` and moved `rake` metres aft."""
        plan = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * np.asarray(size) / 2
        self.skin(np.array([plan, plan * taper + (-rake, 0, size[2])]) + base, color, finish)

    def drum(
        self,
        base: Point,
        size: Point,
        color: Color,
        finish: Finish = Finish.PLAIN,
        taper: float = 1.0,
        rake: float = 0.0,
    ) -> None:
        """As `box`, with a rounded plan."""
        angles = (np.arange(12) + 0.5) * np.pi / 6
        unit = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(12)])
        plan = np.sign(unit) * np.abs(unit) ** 0.55 * np.asarray(size) / 2
        self.skin(np.array([plan, plan * taper + (-rake, 0, size[2])]) + base, color, finish)

    def ball(self, centre: Point, radii: Point, color: Color) -> None:
        """An ellipsoid."""
        up, around = np.meshgrid(np.linspace(-1.4, 1.4, 7), np.arange(12) * np.pi / 6, indexing="ij")
        unit = np.dstack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
        self.skin(unit * radii + centre, color)

    def spar(self, start: Point, end: Point, thickness: float, color: Color, taper: float = 1.0) -> None:
        """A square rod between two points."""
        along = np.subtract(end, start)
        side = _cross(along, (0, 1, 0) if abs(along[1]) < 0.9 * np.linalg.norm(along) else (0, 0, 1))
        side, other = (v * thickness / 2 / np.linalg.norm(v) for v in (side, _cross(along, side)))
        ring = np.array([-side - other, side - other, side + other, other - side])
        self.skin(np.array([ring + start, ring * taper + end]), color)

    def launch(self) -> tuple[np.ndarray, np.ndarray, Surface]:
        """Vertices, faces and their surface."""
        looks = np.repeat(np.clip(self._looks, 0, 255).astype(np.uint8), [len(f) for f in self._faces], axis=0)
        surface = Surface(np.repeat(looks[:, None, :3], 3, axis=1), looks[:, 3].copy())
        return np.concatenate(self._vertices), np.concatenate(self._faces).astype(np.int32), surface
