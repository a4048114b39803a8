"""What stands on and beside the water and is not a ship. Each is built along x, round its own origin."""

from collections.abc import Callable

import cv2
import numpy as np

from shiplab.renderer.livery import container_color
from shiplab.renderer.mesh import Finish
from shiplab.renderer.ships.yard import Point, Yard

_GREENS = [(44, 66, 36), (62, 84, 42), (36, 54, 40), (88, 104, 48), (70, 72, 44), (28, 42, 30)]
_GROUNDS = [(70, 92, 52), (96, 104, 64), (168, 154, 122), (110, 104, 92), (52, 68, 44), (126, 126, 122)]
_WALLS = [(232, 230, 222), (238, 238, 236), (206, 196, 176), (150, 84, 64), (170, 168, 164), (214, 190, 120)]
_ROOFS = [(150, 70, 50), (58, 58, 64), (96, 96, 102), (120, 66, 50), (200, 202, 204), (40, 42, 48)]
_MARKS = [(190, 36, 30), (30, 130, 70), (220, 186, 40), (30, 30, 32), (232, 232, 228)]


def _one_of(colors: list[tuple[int, int, int]], rng: np.random.Generator) -> np.ndarray:
    return np.multiply(colors[rng.integers(len(colors))], rng.uniform(0.8, 1.1))


def _stone(rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(35, 185) * np.array([1, rng.uniform(0.94, 1), rng.uniform(0.82, 1)])


def _lump(yard: Yard, centre: Point, radii: Point, color: np.ndarray, rng: np.random.Generator) -> None:
    up, around = np.meshgrid(np.linspace(-1.2, 1.3, 4), np.arange(6) * np.pi / 3, indexing="ij")
    unit = np.dstack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    yard.skin((unit + rng.normal(0, 0.16, unit.shape)) * radii + centre, color * rng.uniform(0.75, 1.25), Finish.LAND)


def tree(yard: Yard, foot: Point, tall: float, rng: np.random.Generator, clumps: int = 1) -> None:
    """A crown of one lump from afar, or of many close by."""
    green = _one_of(_GREENS, rng)
    radii = tall * np.array([*np.full(2, rng.uniform(0.25, 0.6)), 0.5])
    middle = np.add(foot, (0, 0, 0.5 * tall))
    for _ in range(clumps):
        offset = rng.normal(0, 0.42, 3) * radii * (clumps > 1)
        _lump(yard, middle + offset, radii / clumps**0.45, green, rng)


def house(yard: Yard, foot: Point, size: Point, rng: np.random.Generator) -> None:
    """Walls with windows, under a pitched roof or a flat one in steps, as on a ship's bridge."""
    wall, roof = _one_of(_WALLS, rng), _one_of(_ROOFS, rng)
    yard.box(np.subtract(foot, (0, 0, 3)), np.add(size, (0, 0, 3)), wall, Finish.CABIN)
    eaves = np.add(foot, (0, 0, size[2]))
    if rng.random() < 0.7:
        plan = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * np.asarray(size) * 0.54
        ridge = plan * ((rng.uniform(0.6, 1), 0.02, 0) if size[0] > size[1] else (0.02, rng.uniform(0.6, 1), 0))
        yard.skin(
            np.array([plan, ridge + (0, 0, min(size[:2]) * rng.uniform(0.15, 0.55))]) + eaves, roof, Finish.RIBBED
        )
        yard.box(eaves + (0.2 * size[0], 0, 0), (0.8, 0.8, 0.55 * min(size[:2])), wall)
    else:
        yard.box(eaves, (1.03 * size[0], 1.03 * size[1], 0.4), roof)
        yard.box(eaves, (size[0] * rng.uniform(0.1, 0.7), 0.6 * size[1], rng.uniform(1, 4)), wall, Finish.CABIN)


def lighthouse(yard: Yard, foot: Point, tall: float, rng: np.random.Generator) -> None:
    """A banded tower with a gallery and a lantern."""
    colors = (_one_of(_MARKS, rng), _one_of(_WALLS[:2], rng))
    width, bands = tall * rng.uniform(0.14, 0.3), int(rng.integers(1, 6))
    for band in range(bands):
        across = width * 0.9**band
        base = np.add(foot, (0, 0, tall * band / bands))
        yard.drum(base, (across, across, tall / bands), colors[(band + bands) % 2], taper=0.9)
    top = np.add(foot, (0, 0, tall))
    yard.drum(top, (1.1 * width, 1.1 * width, 0.04 * tall), colors[0])
    yard.drum(top, (0.5 * width, 0.5 * width, 0.16 * tall), (50, 60, 66), Finish.GLASS)
    yard.drum(top + (0, 0, 0.16 * tall), (0.6 * width, 0.6 * width, 0.08 * tall), colors[0], taper=0.1)


def _landmark(yard: Yard, foot: Point, rng: np.random.Generator) -> None:
    """A lighthouse, a spire, a mast, a tank or a crane."""
    u, kind = rng.uniform, rng.integers(5)
    tall = u(12, 50)
    top = np.add(foot, (0, 0, tall))
    if kind == 0:
        lighthouse(yard, foot, 0.6 * tall, rng)
    elif kind == 1:
        yard.box(foot, (6, 6, 0.6 * tall), _one_of(_WALLS, rng))
        yard.box(np.add(foot, (0, 0, 0.6 * tall)), (6, 6, 0.4 * tall), _one_of(_ROOFS, rng), taper=0.02)
    elif kind == 2:
        yard.spar(foot, top + (0, 0, u(0, 50)), u(0.5, 3), _one_of(_WALLS, rng), 0.4)
    elif kind == 3:
        yard.drum(foot, (*np.full(2, u(10, 30)), 0.4 * tall), _one_of(_WALLS, rng))
    else:
        color = container_color(rng)
        yard.box(foot, (4, 4, 0.6 * tall), color, taper=0.5)
        yard.box(np.add(foot, (0, 0, 0.5 * tall)), (7, 4, 3.5), color)
        yard.spar(np.add(foot, (0, 0, 0.55 * tall)), top + (u(-25, 25), u(-15, 15), u(0, 15)), 1.2, color, 0.4)


def _furnish(yard: Yard, length: float, width: float, level: float, count: int, rng: np.random.Generator) -> None:
    """Cars, lorries, huts and lamp posts on a deck."""
    u = rng.uniform
    for _ in range(count):
        foot = np.array([u(-0.48, 0.48) * length, u(-0.35, 0.35) * width, level])
        kind = rng.random()
        if kind < 0.45:
            yard.spar(foot, foot + (0, 0, u(3, 10)), 0.25, _stone(rng))
        elif kind < 0.75:
            color = _one_of(_MARKS + _ROOFS, rng)
            yard.box(foot, (4.3, 1.8, 0.9), color)
            yard.box(foot + (0, 0, 0.9), (2.8, 1.7, 0.6), 0.5 * color, taper=0.75)
        elif kind < 0.9:
            yard.box(foot, (u(5, 12), 2.5, 2.7), container_color(rng), Finish.RIBBED)
        else:
            house(yard, foot, (u(4, 14), min(u(3, 8), 0.8 * width), u(2.5, 5)), rng)


def land(length: float, width: float, tall: float, pixel_m: float, rng: np.random.Generator) -> Yard:
    """An island, bank or headland: bare, wooded or built on. `pixel_m` says how much detail will show."""
    u, yard = rng.uniform, Yard()
    x, y = np.meshgrid(np.linspace(-1, 1, 64), np.linspace(-1, 1, 20))
    relief = sum(cv2.resize(rng.normal(0, 1 / n, (n, 2 * n)), (64, 20), interpolation=cv2.INTER_CUBIC) for n in (3, 9))
    inland = (1 - np.abs(x) ** u(2, 8)) * (1 - y**2)
    z = (tall + 1.5) * inland * np.clip(1 + relief, 0.1, None) - 1
    points = np.dstack([x * length / 2, y * width / 2, z])
    yard.skin(points, _one_of(_GROUNDS, rng), Finish.LAND, closed=False)
    beach = np.dstack([points[..., :2] * u(1, 1.12), np.minimum(0.5 * z + 0.3, 0.8)])
    yard.skin(beach, _one_of(_GROUNDS[2:], rng), Finish.LAND, closed=False)
    dry = points[z > 0.5]
    if not len(dry):
        return yard

    def spots(count: float) -> np.ndarray:
        return dry[rng.integers(len(dry), size=int(count))] + rng.normal(
            0, (length / 128, width / 60, 0), (int(count), 3)
        )

    room = min(length * width / 250, length / 3, 260)
    for foot in spots(room * u(0, 1.5) * (rng.random() < 0.75)):
        tree(yard, foot, u(6, 20) + 2 * pixel_m, rng, 1 if pixel_m > 0.35 else 5)
    if rng.random() < 0.65:
        for foot in spots(room * u(0.02, 0.6)):
            house(yard, foot, (u(7, 16) + rng.exponential(6), u(7, 14), 3 + rng.exponential(4)), rng)
        for foot in spots(min(int(rng.integers(0, 5)), length // 150)):
            _landmark(yard, foot, rng)
    return yard


def rooftops(length: float, tall: float, rng: np.random.Generator) -> Yard:
    """Houses and trees below the camera, the highest about this tall."""
    u, yard = rng.uniform, Yard()
    ground = max(tall - 14, 0.6)
    yard.box((0, -12, -1), (length, 60, ground + 1), _one_of(_GROUNDS, rng), Finish.LAND, 0.85)
    wooded = rng.choice([0.1, 0.4, 1])
    for _ in range(int(min(length / 4, 45)) + 1):
        foot = (u(-0.45, 0.45) * length, u(-30, 14), ground)
        if rng.random() < wooded:
            tree(yard, foot, u(0.5, 1.1) * max(tall - ground, 4), rng, 26)
        else:
            house(yard, foot, (u(7, 14) + rng.exponential(6), u(7, 12), u(0.3, 0.8) * max(tall - ground, 4)), rng)
    return yard


def pier(length: float, width: float, rng: np.random.Generator) -> Yard:
    """A solid mole, or a deck on piles."""
    u, yard = rng.uniform, Yard()
    level, color = u(1.2, 5), _stone(rng)
    if rng.random() < 0.5:
        yard.box((0, 0, -1), (length, width, level + 1), color * u(0.3, 1), Finish.RIBBED)
    else:
        for x in np.linspace(-0.49, 0.49, int(min(length / u(4, 12), 50)) + 2) * length:
            for y in (-0.42 * width, 0.42 * width):
                yard.box((x, y, -1), (0.7, 0.7, level + 1), 0.4 * color)
    yard.box((0, 0, level), (length, width, 0.5), _stone(rng))
    _furnish(yard, length, width, level + 0.5, int(min(length * u(0, 0.15), 30)), rng)
    if rng.random() < 0.3:
        lighthouse(yard, (0.5 * (length - width), 0, level), u(5, 18), rng)
    return yard


def quay(length: float, width: float, rng: np.random.Generator) -> Yard:
    """A wide pier with sheds and cranes."""
    u, yard = rng.uniform, Yard()
    level = u(1.5, 4)
    yard.box((0, 0, -1), (length, width, level + 1), _stone(rng) * 0.6, Finish.RIBBED)
    yard.box((0, 0, level), (length, width, 0.2), _stone(rng), Finish.LAND)
    _furnish(yard, length, width, level, int(min(length * u(0, 0.3), 60)), rng)
    for _ in range(rng.integers(0, 6)):
        house(yard, (u(-0.35, 0.35) * length, 0, level), (u(0.05, 0.25) * length, u(0.3, 0.6) * width, u(4, 12)), rng)
    for _ in range(rng.integers(0, 5)):
        _landmark(yard, (u(-0.45, 0.45) * length, u(-0.35, 0.35) * width, level), rng)
    return yard


def breakwater(length: float, width: float, rng: np.random.Generator) -> Yard:
    """A mound of rubble, perhaps with a light at its head."""
    u, yard = rng.uniform, Yard()
    level, color = u(0.6, 4), _stone(rng) * 0.7
    yard.box((0, 0, -0.5), (length, width, level), color, Finish.LAND, 0.9)
    for x in u(-0.52, 0.52, int(min(length / 1.5, 140))) * length:
        _lump(yard, (x, u(-0.5, 0.5) * width, u(0, level)), np.array([2, 1.5, 1]) * u(0.6, 1.3), color, rng)
    if rng.random() < 0.5:
        lighthouse(yard, (0.47 * length, 0, level - 1), u(4, 16), rng)
    return yard


def lock(length: float, width: float, rng: np.random.Generator) -> Yard:
    """Two walls with gates between them, and a control house."""
    u, yard = rng.uniform, Yard()
    level, color = u(2, 5), _stone(rng)
    for side in (-1, 1):
        yard.box((0, side * 0.4 * width, -1), (length, 0.2 * width, level + 1), color, Finish.RIBBED)
        yard.box((side * 0.4 * length, 0, -1), (3, 0.6 * width, level + 1.5), container_color(rng) * 0.6, Finish.RIBBED)
        for x in np.linspace(-0.48, 0.48, 7) * length:
            yard.spar((x, side * 0.4 * width, level), (x, side * 0.4 * width, level + 9), 0.3, (170, 170, 170))
    house(yard, (u(-0.3, 0.3) * length, 0.4 * width, level), (u(8, 24), 0.18 * width, u(4, 10)), rng)
    return yard


def pontoon(length: float, width: float, rng: np.random.Generator) -> Yard:
    """A marina's floating walkway between its piles."""
    yard = Yard()
    yard.box((0, 0, -0.2), (length, width, 0.7), _stone(rng), Finish.RIBBED)
    for x in np.arange(-length / 2, length / 2, 9):
        yard.box((x, width / 2, -1), (0.4, 0.4, 3.5), (50, 46, 42))
    return yard


def seamark(length: float, width: float, rng: np.random.Generator) -> Yard:
    """A buoy, a beacon, a rock, or a dolphin on its piles."""
    u, yard, kind = rng.uniform, Yard(), rng.integers(5)
    color = _one_of(_MARKS, rng)
    if kind == 0:
        yard.drum((0, 0, -0.5), (0.4 * width, 0.4 * width, 1.2), color)
        yard.box((0, 0, 0.7), (0.22 * width, 0.22 * width, u(1.5, 4)), color, taper=u(0.1, 0.8))
    elif kind == 1:
        yard.drum((0, 0, -1), (width, width, u(2, 4)), _stone(rng) * 0.6)
        lighthouse(yard, (0, 0, 1), u(5, 16), rng)
    elif kind == 2:
        for _ in range(rng.integers(1, 7)):
            _lump(yard, (u(-1, 1) * length, u(-1, 1), 0), np.array([3, 2, 1.5]) * u(0.4, 1.5), _stone(rng) * 0.6, rng)
    else:
        level, dark, size = u(2, 7), _stone(rng) * 0.4, u(0.2, 1)
        for _ in range(rng.integers(1, 7)):
            foot = size * np.array([u(-0.5, 0.5) * length, u(-0.5, 0.5) * width, 0])
            yard.spar(foot - (0, 0, 1), 0.6 * foot + (0, 0, level), u(0.5, 1.4), dark)
        yard.box((0, 0, level), (size * length, size * width, u(0.3, 1.8)), _stone(rng))
        _furnish(yard, size * length, size * width, level, int(rng.integers(0, 3)) * (size > 0.6), rng)
    return yard


Builder = Callable[[float, float, np.random.Generator], Yard]
