"""Ships for training: the built-in types with more fittings and odd proportions, and ships of no type at all."""

from dataclasses import replace

import numpy as np

from shiplab.renderer.livery import Livery
from shiplab.renderer.mesh import Finish, ShipMesh
from shiplab.renderer.ships import BUILDERS, launch
from shiplab.renderer.ships.hull import Hull
from shiplab.renderer.ships.outfit import ORANGE, SOOT, Outfit

_NO_TYPE_SHARE = 0.3
_STRETCH_SIGMAS = (0.0, 0.08, 0.12)  # of the logarithms of length, beam and height
_LEAST_SEAGOING_M = 45


def _of_no_type(rng: np.random.Generator) -> Outfit:
    """A house anywhere on any hull, so that only the hull and the bridge tell the ends apart."""
    u = rng.uniform
    length = np.exp(u(np.log(14), np.log(280)))
    beam = length / (u(0.85, 1.2) * np.interp(length, (14, 50, 120, 280), (3.1, 4.6, 6.4, 6.8)))
    hull = Hull(
        length, beam, 0.3 * beam, beam * u(0.12, 0.42), u(0.16, 0.5), u(0.35, 1), u(0.1, 1.3), u(0, 0.6),
        beam * u(0.03, 0.25) * (rng.random() < 0.6), u(0.6, 0.92), u(0.2, 0.8), bool(rng.random() < 0.5),
    )  # fmt: skip
    naval = rng.random() < 0.25
    ship = Outfit(hull, Livery.naval(rng) if naval else Livery.merchant(rng, 0.15), rng)
    long = u(0.07, 0.2) if length > 80 and not naval else u(0.15, 0.45)
    aft = u(0.03, 0.1) if rng.random() < 0.45 and not naval else u(0.1, 0.86 - long)
    storey = min(2.8, 0.3 * beam)
    storeys = max(round(beam * u(0.35, 0.85) / storey), 1)
    place, roof = ship.house(aft, aft + long, storeys, u(0.55, 1), u(0.02, 0.2), storey)
    ship.mast(place, roof, beam * u(0.3, 1.0), u(0.04, 0.14))
    funnel = (length * u(0.025, 0.06), beam * u(0.15, 0.35), (roof - hull.freeboard) * u(0.8, 1.25))
    ship.funnel(max(aft - u(0, 0.15), 0.04), None, funnel, beam * u(-0.25, 0.25) * (rng.random() < 0.3))
    for start, stop in ((0.06, aft - 0.04), (aft + long + 0.02, 0.88)):
        if stop - start > 0.12:
            _fill_deck(ship, start, stop, naval)
    if rng.random() < 0.7:
        ship.mast(u(0.92, 0.97), None, beam * u(0.2, 0.9), 0.04)
    return ship


def _fill_deck(ship: Outfit, aft: float, fore: float, naval: bool) -> None:
    rng = ship.rng
    beam = ship.hull.beam
    if naval:
        for place in rng.uniform(aft, fore, 3):
            size = beam * rng.uniform(0.2, 0.6) * np.array([1.4, 1, 0.5])
            ship.yard.box(ship.foot(place), size, ship.livery.house, taper=rng.uniform(0.5, 0.95))
    elif rng.random() < 0.35 and ship.hull.length > 70:
        ship.containers(aft, fore, int(beam / 6 + 1))
    else:
        between = ship.hatches(aft, fore, int(rng.integers(1, 6)))
        for place in between if rng.random() < 0.4 else ():
            reach = 0.12 * ship.hull.length * rng.choice([-1, 1])
            ship.crane(place, beam * rng.uniform(0.5, 1), reach, beam * rng.uniform(-0.35, 0.35))
    ship.clutter(aft, fore, int(rng.integers(0, 25)), beam * rng.uniform(0.06, 0.18))


def _add_fittings(ship: Outfit, has_ramp: bool) -> None:
    """What marks the ends of a real ship: anchors, mooring ports, a name, a lifeboat on its slide and a stern ramp."""
    hull = ship.hull
    rng = ship.rng
    u = rng.uniform
    anchor = u(0.94, 0.975)
    for side in (-1, 1) if rng.random() < 0.8 else ():
        y = side * hull.width(anchor, 0.6) / 2
        at = (hull.x(anchor) - 0.25 * hull.rake * hull.freeboard, y, 0.68 * hull.deck(anchor))
        ship.yard.ball(at, np.array([0.06, 0.035, 0.055]) * hull.beam, SOOT)
    transom = hull.width(0, 0.6)
    for y in np.linspace(-0.3, 0.3, rng.integers(0, 6)) * transom:
        port = (hull.x(0.003), y, 0.82 * hull.deck(0))
        ship.yard.box(port, (0.008 * hull.length, 0.07 * transom, 0.1 * hull.deck(0)), SOOT)
    paint = (235, 235, 235) if ship.livery.hull.mean() < 150 else SOOT
    for height, half in ((0.68, u(0.12, 0.3)), (0.55, u(0.06, 0.15))) if rng.random() < 0.7 else ():
        for y in np.arange(-half, half, 0.045) * transom:
            letter = (hull.x(0.008), y, height * hull.deck(0))
            ship.yard.box(letter, (0.012 * hull.length, 0.028 * transom, 0.07 * hull.deck(0)), paint)
    if has_ramp:
        corner = ship.foot(0.025, 0.4 * hull.freeboard, -0.3 * hull.beam * rng.integers(2))
        size = (0.06 * hull.length, hull.beam * u(0.3, 0.5), hull.beam * u(0.55, 0.9))
        ship.yard.box(corner, size, np.full(3, u(30, 150)), Finish.RIBBED)
    elif rng.random() < 0.35:
        slide = ship.foot(0.008, y=hull.beam * u(-0.25, 0.25)) + (0, 0, 4)
        ship.yard.spar(slide, slide + (6, 0, 4), 2.4, ORANGE, 0.8)


def assorted_ship(rng: np.random.Generator) -> ShipMesh:
    """A random ship. No seed of `builtin_ship` gives the same one."""
    if rng.random() < _NO_TYPE_SHARE:
        name = "assorted"
        ship = _of_no_type(rng)
    else:
        name = str(rng.choice(list(BUILDERS)))
        ship = BUILDERS[name](rng)
    if ship.hull.length > _LEAST_SEAGOING_M and name not in ("catamaran", "ferry"):
        _add_fittings(ship, has_ramp=name == "roro" and rng.random() < 0.8)
    mesh = launch(name, ship)
    stretch = np.exp(rng.normal(0, _STRETCH_SIGMAS)).astype(np.float32)
    return replace(mesh, vertices=mesh.vertices * stretch)
