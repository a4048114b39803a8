"""Warships, work boats and small craft."""

import numpy as np

from shiplab.renderer.livery import Livery
from shiplab.renderer.mesh import Finish
from shiplab.renderer.ships.hull import Hull
from shiplab.renderer.ships.outfit import Outfit


def frigate(rng: np.random.Generator) -> Outfit:
    """A slender grey warship."""
    u, length = rng.uniform, rng.uniform(70, 160)
    beam = length / u(7, 8.6)
    hull = Hull(
        length, beam, 0.3 * beam, beam * u(0.28, 0.4), u(0.42, 0.5), u(0.75, 0.9), u(0.9, 1.3), u(0.3, 0.6), bilge=0.7
    )
    ship = Outfit(hull, Livery.naval(rng), rng)
    grey, yard = ship.livery.house, ship.yard
    yard.box(ship.foot(0.44), (0.5 * length, 0.85 * beam, 0.2 * beam), grey, taper=0.96)
    yard.box(ship.foot(u(0.24, 0.28)), (0.14 * length, 0.85 * beam, beam * u(0.35, 0.45)), grey, taper=0.88)
    place, roof = ship.house(u(0.54, 0.58), u(0.68, 0.72), 3, 0.9, 0.1, 0.16 * beam)
    tower = beam * u(0.3, 0.9)
    yard.box(ship.foot(place - 0.02, roof), (0.35 * beam, 0.35 * beam, tower), grey, taper=0.4)
    yard.ball(ship.foot(place - 0.02, roof + tower), np.full(3, beam * u(0.06, 0.13)), grey)
    ship.mast(place - 0.02, roof + tower, 0.5 * beam)
    ship.funnel(u(0.42, 0.48), None, (0.07 * length, 0.4 * beam, beam * u(0.6, 0.75)))
    ship.mast(0.35, None, beam * u(0.9, 1.3), 0.09)
    yard.drum(ship.foot(0.82), (0.28 * beam, 0.2 * beam, 0.18 * beam), grey, taper=0.6)
    yard.spar(ship.foot(0.82) + (0, 0, 0.12 * beam), ship.foot(0.87) + (0, 0, 0.17 * beam), 0.02 * beam, grey)
    ship.clutter(0.72, 0.79, 3, 0.12 * beam)
    ship.rails(0.01, 0.97)
    return ship


def supply(rng: np.random.Generator) -> Outfit:
    """An offshore vessel: all the house forward, and a long low deck."""
    u, length = rng.uniform, rng.uniform(55, 105)
    beam = length / u(4, 5)
    hull = Hull(
        length,
        beam,
        0.32 * beam,
        beam * u(0.12, 0.2),
        u(0.3, 0.36),
        0.97,
        u(0.3, 0.7),
        0.2,
        beam * u(0.25, 0.4),
        u(0.55, 0.64),
    )
    ship = Outfit(hull, Livery.merchant(rng), rng)
    place, roof = ship.house(0.66, u(0.83, 0.87), int(rng.integers(3, 6)), 0.95, 0.1)
    ship.mast(place, roof, beam * u(0.35, 0.55), 0.09)
    for side in (-1, 1):
        ship.funnel(0.645, None, (0.045 * length, 0.11 * beam, 0.55 * beam), side * 0.3 * beam)
        ship.yard.box(
            ship.foot(0.3, y=side * 0.42 * beam), (0.52 * length, 0.04 * beam, 2.4), ship.livery.hull, Finish.RIBBED
        )
    ship.crane(u(0.3, 0.5), beam * u(0.4, 0.9), -length * u(0.12, 0.25), 0.3 * beam)
    ship.clutter(0.08, 0.5, int(rng.integers(2, 9)), 3.5)
    return ship


def _workboat(rng: np.random.Generator, length: float, slenderness: float, white: float) -> Outfit:
    u, beam = rng.uniform, length / slenderness
    hull = Hull(
        length, beam, 0.3 * beam, beam * u(0.15, 0.28), u(0.42, 0.52), u(0.7, 0.92), u(0.4, 1.1), u(0.4, 1), bilge=0.8
    )
    return Outfit(hull, Livery.merchant(rng, white), rng)


def tug(rng: np.random.Generator) -> Outfit:
    """A harbour tug, hung with tyres."""
    ship = _workboat(rng, rng.uniform(20, 38), rng.uniform(2.6, 3.2), 0)
    hull = ship.hull
    ship.mast(*ship.house(0.38, 0.74, int(rng.integers(2, 4)), 0.65, 0.3, 2.4), hull.beam * rng.uniform(0.5, 0.8))
    for side in (-1, 1):
        ship.funnel(0.38, None, (0.07 * hull.length, 0.1 * hull.beam, 0.55 * hull.beam), side * 0.2 * hull.beam)
        for place in np.linspace(0.1, 0.9, 9):
            at = (hull.x(place), side * hull.width(place) / 2, 0.75 * hull.deck(place))
            ship.yard.ball(at, (0.55, 0.22, 0.55), (22, 22, 22))
    ship.clutter(0.15, 0.3, 2, 1.8)
    ship.clutter(0.8, 0.88, 1, 1.5)
    return ship


def trawler(rng: np.random.Generator) -> Outfit:
    """A fishing boat with a gantry and booms."""
    ship = _workboat(rng, rng.uniform(11, 45), rng.uniform(3.1, 4.2), 0.25)
    hull, aft = ship.hull, rng.choice([0.18, 0.48])
    ship.mast(*ship.house(aft, aft + 0.26, 1 + int(hull.length / 18), 0.7, 0.2, 2.2), 0.7 * hull.beam)
    rig, tall = 0.72 if aft < 0.3 else 0.3, hull.beam * rng.uniform(0.9, 1.4)
    ship.mast(rig, None, tall, 0.035)
    head = ship.foot(0.06) + (0, 0, 0.6 * hull.beam)
    for side in (-1, 1):
        ship.yard.spar(ship.foot(0.08, y=side * 0.35 * hull.beam), head, 0.04 * hull.beam, ship.livery.gear)
        tip = ship.foot(rig - 0.2, y=side * 0.4 * hull.beam) + (0, 0, tall * rng.uniform(0.5, 1))
        ship.yard.spar(ship.foot(rig), tip, 0.025 * hull.beam, ship.livery.gear)
    ship.clutter(0.1, 0.85, 7, 0.17 * hull.beam)
    ship.rails(0.6, 0.97, 0.9)
    return ship


def yacht(rng: np.random.Generator) -> Outfit:
    """A motor yacht or launch."""
    ship = _workboat(rng, rng.uniform(7, 45), rng.uniform(3.2, 4.6), 0.7)
    hull = ship.hull
    storey = min(2.3, 0.42 * hull.beam)
    place, roof = ship.house(
        rng.uniform(0.15, 0.35), rng.uniform(0.6, 0.72), 1 + int(hull.length / 16), 0.85, 0.25, storey
    )
    ship.yard.box(
        ship.foot(0.68),
        (0.25 * hull.length, 0.5 * hull.beam, 0.6 * storey),
        ship.livery.house,
        taper=0.6,
        rake=0.06 * hull.length,
    )
    ship.mast(place, roof, 0.4 * hull.beam, 0.1)
    ship.rails(0.45, 0.98, 0.7)
    return ship


def sailboat(rng: np.random.Generator) -> Outfit:
    """A sloop, with its sails set or furled."""
    ship = _workboat(rng, rng.uniform(8, 22), rng.uniform(3.1, 3.8), 0.6)
    hull, white = ship.hull, ship.livery.house
    ship.yard.drum(ship.foot(0.5), (0.42 * hull.length, 0.58 * hull.beam, 0.18 * hull.beam), white, taper=0.85)
    foot = ship.foot(0.58)
    head, tack = foot + (0, 0, hull.length * rng.uniform(1, 1.3)), foot + (0, 0, 0.4 * hull.beam)
    clew = tack + (-0.42 * hull.length, rng.uniform(-0.4, 0.4) * hull.beam, 0)
    ship.yard.spar(foot, head, 0.016 * hull.length, white, 0.6)
    ship.yard.spar(tack, clew, 0.02 * hull.length, ship.livery.funnel)
    for place in (0.01, 0.99):
        ship.yard.spar(ship.foot(place), head, 0.002 * hull.length, (90, 90, 90))
    if rng.random() < 0.6:
        for a, b in ((tack, clew), (ship.foot(0.98), tack + (0.1, clew[1], 0))):
            ship.yard.skin(np.array([[a, b], [head, head - (0, 0, 0.01 * hull.length)]]), white, closed=False)
    return ship


def ferry(rng: np.random.Generator) -> Outfit:
    """A double-ended ferry, which looks the same from either end."""
    u, length = rng.uniform, rng.uniform(45, 120)
    beam = length / u(4.4, 5.6)
    ship = Outfit(
        Hull(length, beam, 0.2 * beam, beam * u(0.16, 0.26), 0.28, 0, 1.0, 0.2), Livery.merchant(rng, 0.4), rng
    )
    z, storeys = ship.hull.freeboard, int(rng.integers(2, 5))
    for level in range(storeys):
        size = (length * (0.66 - 0.5 * level / storeys), beam * (0.95 - 0.12 * level), 3)
        ship.yard.box((0, 0, z + 3 * level), size, ship.livery.house, Finish.CABIN)
    ship.yard.drum((0, 0, z + 3 * storeys), (0.06 * length, 0.2 * beam, 0.25 * beam), ship.livery.funnel, taper=0.8)
    for end in (-1, 1):
        ship.yard.spar(
            (end * 0.1 * length, 0, z), (end * 0.1 * length, 0, z + 3 * storeys + 0.4 * beam), 0.5, ship.livery.house
        )
    return ship
