"""Cargo and passenger ships."""

import numpy as np

from shiplab.renderer.livery import Livery
from shiplab.renderer.mesh import Finish
from shiplab.renderer.ships.hull import Hull
from shiplab.renderer.ships.outfit import Outfit


def _freighter(rng: np.random.Generator, length: float, beam: float, draft: float, entrance: float) -> Outfit:
    """A full hull with its house and funnel aft, and a foremast."""
    u = rng.uniform
    freeboard, forecastle = beam * u(0.16, 0.32), beam * u(0.04, 0.11)
    hull = Hull(
        length,
        beam,
        draft,
        freeboard,
        entrance,
        u(0.65, 0.9),
        u(0.4, 0.8),
        u(0, 0.2),
        forecastle,
        u(0.87, 0.92),
        bulb=True,
    )
    ship = Outfit(hull, Livery.merchant(rng), rng)
    storeys = int(np.clip(beam / 6 + u(0.5, 2), 3, 9))
    place, roof = ship.house(u(0.075, 0.1), u(0.15, 0.175), storeys, u(0.6, 0.85), u(0.02, 0.08))
    ship.mast(place, roof, beam * u(0.22, 0.36))
    ship.funnel(u(0.045, 0.06), None, (0.035 * length, 0.2 * beam, (roof - freeboard) * u(0.9, 1.15)))
    ship.mast(0.96, None, beam * u(0.25, 0.42))
    ship.boats([0.11], freeboard + 5, min(9, 0.3 * beam))
    ship.clutter(0.91, 0.97, 4, 0.06 * beam)
    ship.clutter(0.01, 0.05, 3, 0.06 * beam)
    return ship


def _bulk_carrier(rng: np.random.Generator, length: float, beam: float, draft: float, geared: bool) -> Outfit:
    ship = _freighter(rng, length, beam, draft, rng.uniform(0.2, 0.26))
    between = ship.hatches(0.19, 0.87, int(rng.integers(4, 7) if geared else rng.integers(5, 10)))
    height = beam * rng.uniform(0.45, 0.62)
    for place in between if geared else ():
        ship.crane(place, height, 0.8 * (between[1] - between[0]) * length)
    return ship


def cargo(rng: np.random.Generator) -> Outfit:
    """The heading paper's ship: 300 x 50 m, with 18 m of draft."""
    return _bulk_carrier(rng, 300, 50, 18, geared=True)


def bulker(rng: np.random.Generator) -> Outfit:
    """A bulk carrier or coaster."""
    length = rng.uniform(85, 240)
    return _bulk_carrier(rng, length, length / rng.uniform(5.8, 7), length / rng.uniform(16, 20), rng.random() < 0.5)


def container(rng: np.random.Generator) -> Outfit:
    """A container ship."""
    length = rng.uniform(130, 340)
    ship = _freighter(rng, length, length / rng.uniform(6.2, 7.6), length / 22, rng.uniform(0.28, 0.36))
    ship.containers(0.19, 0.88, int(ship.hull.beam / 7 + 1))
    return ship


def tanker(rng: np.random.Generator) -> Outfit:
    """An oil tanker, or a gas carrier with spherical tanks."""
    length = rng.uniform(110, 300)
    beam = length / rng.uniform(5.6, 6.5)
    ship = _freighter(rng, length, beam, length / 17, rng.uniform(0.19, 0.24))
    rise = (0, 0, 0.06 * beam)
    ship.yard.spar(ship.foot(0.17) + rise, ship.foot(0.86) + rise, 0.03 * beam, ship.livery.gear)
    for place in np.linspace(0.2, 0.85, 18):
        ship.yard.box(ship.foot(place), (0.02 * beam, rng.uniform(0.1, 0.7) * beam, rise[2]), ship.livery.deck * 1.2)
    if rng.random() < 0.25:
        for place in np.linspace(0.27, 0.78, 4):
            ship.yard.ball(ship.foot(place), np.full(3, 0.44 * beam), ship.livery.gear)
    else:
        ship.crane(rng.uniform(0.48, 0.56), 0.33 * beam, -0.07 * length, 0.2 * beam)
        ship.clutter(0.2, 0.85, 14, 0.06 * beam)
    return ship


def cruise(rng: np.random.Generator) -> Outfit:
    """A cruise ship or passenger ferry."""
    u, length = rng.uniform, rng.uniform(90, 300)
    beam = length / u(5.8, 8)
    hull = Hull(
        length, beam, 0.23 * beam, beam * u(0.3, 0.42), u(0.3, 0.38), u(0.85, 0.98), u(0.7, 1.2), u(0, 0.15), bulb=True
    )
    ship = Outfit(hull, Livery.merchant(rng, white=0.6), rng)
    _, roof = ship.house(u(0.02, 0.08), u(0.78, 0.85), int(beam / u(4, 6)) + 1, 1.0, u(0.025, 0.06))
    ship.funnel(u(0.3, 0.42), roof - 6, (0.07 * length, 0.3 * beam, 6 + beam * u(0.25, 0.4)))
    ship.mast(0.66, roof, 0.35 * beam)
    ship.boats(np.linspace(0.28, 0.62, int(length / 35)), hull.freeboard + 4)
    ship.mast(0.96, None, 0.2 * beam)
    return ship


def roro(rng: np.random.Generator) -> Outfit:
    """A slab-sided car carrier."""
    u, length = rng.uniform, rng.uniform(120, 210)
    beam = length / u(5.8, 6.6)
    hull = Hull(length, beam, 0.28 * beam, beam * u(0.25, 0.45), u(0.26, 0.32), 0.95, u(0.5, 0.8), 0.05, bulb=True)
    ship = Outfit(hull, Livery.merchant(rng, white=0.2), rng)
    top, front = hull.freeboard + beam * u(0.3, 0.5), u(0.86, 0.94)
    rings = [
        [
            (hull.x(p), side * hull.width(p) / 2, z)
            for side, z in ((-1, 0.9 * hull.freeboard), (1, 0.9 * hull.freeboard), (1, top), (-1, top))
        ]
        for p in np.linspace(0.012, front, 24)
    ]
    ship.yard.skin(np.array(rings), ship.livery.house if rng.random() < 0.7 else ship.livery.hull, Finish.HULL)
    ship.yard.box(ship.foot(front - 0.12, top), (0.1 * length, beam, 3.5), ship.livery.house, Finish.CABIN)
    ship.mast(front - 0.12, top + 3.5, 0.3 * beam)
    ship.funnel(0.1, top, (0.05 * length, 0.2 * beam, 0.22 * beam), 0.25 * beam)
    for place in np.linspace(0.2, 0.7, 9):
        ship.yard.box(ship.foot(place, top), (3, 0.9 * beam, u(1, 2.2)), ship.livery.house)
    return ship


def barge(rng: np.random.Generator) -> Outfit:
    """A low river freighter."""
    u, length = rng.uniform, rng.uniform(55, 120)
    beam = length / u(6, 8.5)
    hull = Hull(length, beam, 3, u(0.9, 2.8), u(0.18, 0.22), 0.85, 1.0, u(0.3, 0.7), u(0.5, 1.5))
    ship = Outfit(hull, Livery.merchant(rng), rng)
    ship.mast(*ship.house(0.04, u(0.15, 0.2), int(rng.integers(2, 5)), 0.85, 0.15, 2.4), 5)
    for place in ship.hatches(0.22, 0.88, 5) if rng.random() < 0.6 else np.linspace(0.3, 0.8, 4):
        if rng.random() < 0.5:
            ship.yard.drum(
                ship.foot(place),
                (0.18 * length, 0.75 * beam, u(2, 4)),
                np.multiply((150, 130, 100), u(0.3, 1.2)),
                taper=0.2,
            )
    ship.mast(0.95, None, u(4, 9))
    return ship
