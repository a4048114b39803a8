"""Scenery that is not a ship: hills, a town, quays, cranes, turbines and buoys."""

import numpy as np

from shiplab.geometry.pose import Pose
from shiplab.renderer.livery import container_color
from shiplab.renderer.mesh import Finish, ShipMesh
from shiplab.renderer.scene.solid import Solid
from shiplab.renderer.scene.stage import Placed
from shiplab.renderer.scene.texture import TILE, fractal
from shiplab.renderer.ships.yard import Yard

SCENERIES = ("none", "coast", "harbour")

_LANDS = [(58, 78, 48), (70, 88, 56), (44, 62, 46), (132, 118, 96), (96, 100, 74)]
_WALLS = [(206, 200, 188), (170, 168, 164), (150, 104, 84), (222, 220, 214), (118, 128, 138), (188, 172, 146)]


def _land(yard: Yard, half: float, distance: float, rng: np.random.Generator) -> None:
    """Ridges behind a shore that runs along x, with the sea at negative y."""
    x = np.linspace(-half, half, 220)
    for depth, tall in (
        (0.04, rng.uniform(4, 22)),
        (0.5, distance * rng.uniform(0, 0.3) ** 2),
        (1.6, distance * rng.uniform(0, 0.4) ** 2),
    ):
        pace = 3.0 if depth < 0.1 else rng.uniform(0.3, 1)
        rows = fractal()[(rng.integers(TILE) + 3 * np.arange(5)) % TILE]
        relief = np.array([np.interp(np.arange(len(x)) * pace, np.arange(TILE), row, period=TILE) for row in rows])
        z = tall * np.clip(0.7 + 0.3 * relief, 0.05, None) * np.array([0, 0.4, 0.75, 1, 0.9])[:, None] - 0.5
        y = depth * distance + np.arange(5)[:, None] * 0.9 * tall + 0 * x
        yard.skin(np.dstack([x + 0 * z, y, z]), _LANDS[rng.integers(len(_LANDS))], Finish.LAND, closed=False)


def _gantry(yard: Yard, x: float, size: float, color: np.ndarray, raised: bool) -> None:
    for dx in (-0.2 * size, 0.2 * size):
        for y in (4, 4 + 0.4 * size):
            yard.spar((x + dx, y, 0), (x + dx, y, size), 0.04 * size, color)
        yard.spar((x + dx, 4, size), (x, 8, 1.5 * size), 0.025 * size, color)
        yard.spar((x + dx, 4, 0.35 * size), (x - dx, 4, size if dx > 0 else 0.35 * size), 0.03 * size, color)
    yard.box((x, 0.4 * size, size), (0.42 * size, 0.8 * size, 0.08 * size), color)
    tip = (x + 0.2 * size, -0.2 * size, 2 * size) if raised else (x + 0.5 * size, -size, size)
    yard.spar((x, 4, size), tip, 0.06 * size, color)
    yard.spar((x, 8, 1.5 * size), tip, 0.012 * size, color)


def _harbour(yard: Yard, half: float, rng: np.random.Generator) -> None:
    u = rng.uniform
    centre, reach = u(-0.3, 0.3) * half, u(0.25, 0.8) * half
    yard.box((centre, 22, -1), (2 * reach, 44, u(3, 6)), np.full(3, u(70, 160)), Finish.RIBBED)
    color = container_color(rng)
    for x in centre + reach * u(-1, 1, rng.integers(0, 9)):
        _gantry(yard, x, u(28, 48), color, rng.random() < 0.5)
    for x in centre + reach * u(-1, 1, rng.integers(0, 50)):
        for tier in range(rng.integers(1, 5)):
            yard.box((x, u(25, 40), 3 + 2.6 * tier), (12.2, 8, 2.6), container_color(rng), Finish.RIBBED)
    for x in centre + reach * u(-1, 1, rng.integers(2, 14)):
        shape = yard.drum if rng.random() < 0.4 else yard.box
        shape(
            (x, u(45, 70), 0),
            (u(18, 80), 24, u(9, 22)),
            _WALLS[rng.integers(len(_WALLS))],
            Finish.RIBBED,
            taper=u(0.9, 1),
        )


def _buoy(rng: np.random.Generator) -> Yard:
    yard, color = Yard(), [(190, 36, 30), (30, 130, 70), (220, 186, 40)][rng.integers(3)]
    yard.drum((0, 0, -0.5), (2.6, 2.6, 1.4), color)
    yard.box((0, 0, 0.9), (1.5, 1.5, rng.uniform(2, 4)), color, taper=0.2)
    yard.ball((0, 0, 4), (0.4, 0.4, 0.5), color)
    return yard


def make_scenery(kind: str, distance_m: float, bearing_deg: float, hfov_deg: float, seed: int) -> list[Placed]:
    """A shore across the view at this distance, with buoys in front of it. `kind` is one of SCENERIES."""
    if kind == "none":
        return []
    rng, yard = np.random.default_rng([seed, 11]), Yard()
    u, spread = rng.uniform, np.tan(np.radians(min(hfov_deg, 130) / 2))
    half = 1.3 * distance_m * spread + 100
    _land(yard, 2.6 * half, distance_m, rng)
    for x in half * u(-1, 1, rng.integers(0, 90 if kind == "harbour" else 25)):
        size = (u(8, 40), u(8, 25), 5 + rng.exponential(12 if kind == "harbour" else 4))
        yard.box(
            (x, u(0.01, 0.3) * distance_m + 20, 0),
            size,
            np.multiply(_WALLS[rng.integers(len(_WALLS))], u(0.8, 1.05)),
            Finish.CABIN,
        )
    for x in half * u(-1, 1, rng.integers(0, 5) * (rng.random() < 0.4)):
        hub = np.array([x, 0.3 * distance_m, u(50, 90)])
        yard.spar(hub * (1, 1, 0), hub, 4, (225, 225, 225), 0.5)
        for angle in u(0, 2) + np.arange(3) * 2 * np.pi / 3:
            yard.spar(hub, hub + 0.5 * hub[2] * np.array([np.cos(angle), 0, np.sin(angle)]), 2.5, (225, 225, 225), 0.3)
    if kind == "harbour":
        _harbour(yard, half, rng)
    yards = [(yard, Pose(bearing_deg + 90, bearing_deg, distance_m))]
    for _ in range(rng.integers(0, 3)):
        yards.append((_buoy(rng), Pose(0, bearing_deg + u(-0.5, 0.5) * hfov_deg, u(0.15, 0.9) * distance_m, u(-6, 6))))
    return [Placed(Solid.of(ShipMesh("scenery", *built.launch()), seed), pose) for built, pose in yards]
