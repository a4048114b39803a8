"""Ships whose shape follows no common plan: flat tops, twin hulls, river craft, open boats and old steamers."""

import numpy as np

from shiplab.renderer.livery import Livery
from shiplab.renderer.mesh import Finish
from shiplab.renderer.ships.hull import Hull
from shiplab.renderer.ships.outfit import GLASS, SOOT, Outfit


def _slab(ship: Outfit, places: np.ndarray, port: np.ndarray, starboard: np.ndarray, low: float, high: float) -> None:
    """A deck that overhangs the hull. Its edges lie `port` and `starboard` metres from the centre line."""
    rings = []
    for place, left, right in zip(places, port, starboard, strict=True):
        x = ship.hull.x(place)
        under = ship.hull.width(place) / 2
        middle = high - 0.3 * (high - low)
        section = [(-under, low), (under, low), (left, middle), (left, high), (-right, high), (-right, middle)]
        rings.append([(x, y, z) for y, z in section])
    ship.yard.skin(np.array(rings), ship.livery.hull)
    top = np.array(rings)[:, 3:5] + (0, 0, 0.02 * (high - low))
    ship.yard.skin(top, ship.livery.deck, closed=False)


def carrier(rng: np.random.Generator) -> Outfit:
    """An aircraft or helicopter carrier, with its island to starboard."""
    u = rng.uniform
    length = u(170, 330)
    beam = length / u(6.8, 8.2)
    hull = Hull(length, beam, 0.27 * beam, beam * u(0.3, 0.4), u(0.36, 0.46), u(0.7, 0.9), u(0.8, 1.5), 0, bilge=0.5)
    ship = Outfit(hull, Livery.naval(rng), rng)
    grey = ship.livery.house
    deck = hull.freeboard + beam * u(0.1, 0.18)
    overhang = u(0.15, 0.45) * (rng.random() < 0.6)
    places = np.array([0.0, 0.1, 0.2, 0.6, 0.72, 0.85, 0.94, 1.0])
    plan = np.array([0.45, 0.5, 0.52, 0.52, 0.5, 0.42, 0.36, u(0.15, 0.32)])
    sponson = overhang * np.array([0, 0.3, 1, 1, 0.1, 0, 0, 0])
    _slab(ship, places, beam * (plan + 1.2 * sponson), beam * (plan + 0.9 * sponson), 0.8 * hull.freeboard, deck)
    if rng.random() < 0.35:
        ramp = [(0.86, 0.01), (0.94, 0.04), (1.0, u(0.09, 0.15))]
        corners = ((-1, 0), (1, 0), (1, 1), (-1, 1))
        rings = [[(hull.x(p), side * 0.24 * beam, deck + up * rise * beam) for side, up in corners] for p, rise in ramp]
        ship.yard.skin(np.array(rings), grey)
    y = -beam * (0.36 + 0.8 * overhang)
    islands = [u(0.26, 0.58)] if rng.random() < 0.8 else [0.35, 0.56]
    for place in islands:
        long = length * u(0.08, 0.26) / len(islands)
        z = deck
        for share in (1.0, u(0.6, 0.85), u(0.25, 0.5)):
            tall = beam * u(0.14, 0.24)
            foot = ship.foot(place + 0.2 * (1 - share) * long / length, z, y)
            ship.yard.box(foot, (share * long, 0.26 * beam, tall), grey, taper=0.9)
            ship.yard.box(foot + (0.4 * share * long, 0, 0.7 * tall), (0.2 * share * long, 0.28 * beam, 1), GLASS)
            z += tall
        ship.mast(place, z, beam * u(0.35, 0.8), 0.09, y)
        ship.funnel(place - 0.3 * long / length, deck, (0.25 * long, 0.18 * beam, 0.85 * (z - deck)), y)
    for place in u(0.05, 0.85, rng.integers(0, 14)):
        parked = ship.foot(place, deck + 1, beam * u(-0.4, 0.4))
        ship.yard.box(parked, (12, 2, 1.8), 0.8 * grey, taper=0.6)
        ship.yard.box(parked + (-1, 0, 0.8), (3, 9, 0.4), 0.8 * grey)
    for place in u(0.12, 0.75, 5):
        opening = (length * u(0.02, 0.07), 1.01 * hull.width(place), 0.3 * hull.freeboard)
        ship.yard.box(ship.foot(place, 0.5 * hull.freeboard), opening, 0.35 * grey)
    return ship


def inland(rng: np.random.Generator) -> Outfit:
    """A long, narrow canal vessel, with a low home and a small wheelhouse aft."""
    u = rng.uniform
    length = u(40, 135)
    beam = min(length / u(7.5, 11), 12.5)
    hull = Hull(length, beam, 2.4, u(0.5, 2.2), u(0.1, 0.16), u(0.5, 0.8), u(0.4, 1.2), u(0.3, 0.9), u(0.6, 1.5), 0.91)
    ship = Outfit(hull, Livery.merchant(rng), rng)
    home = u(9, 14) / length
    ship.yard.box(ship.foot(0.035 + home / 2), (home * length, 0.78 * beam, 2.3), ship.livery.house, Finish.CABIN)
    helm = ship.foot(0.035 + home + 1.5 / length)
    lift = u(2, 5)
    ship.yard.box(helm, (3, 0.35 * beam, lift), ship.livery.house)
    ship.yard.box(helm + (0, 0, lift), (4, 0.55 * beam, 1.1), GLASS, Finish.GLASS)
    ship.yard.box(helm + (0, 0, lift + 1.1), (4.6, 0.62 * beam, 0.25), ship.livery.house)
    hold = 0.035 + home + 5 / length
    load = rng.integers(3)
    if load == 0:
        ship.containers(hold, 0.9, 2)
    else:
        coaming = ((0.88 - hold) * length, 0.8 * beam, u(0.6, 1.5))
        ship.yard.box(ship.foot((hold + 0.88) / 2), coaming, ship.livery.deck, Finish.RIBBED)
        ship.clutter(hold, 0.88, 30 * int(load == 1), 1.4)
    ship.mast(0.96, None, u(3, 8), 0.035)
    ship.clutter(0.92, 0.97, 3, 1.0)
    return ship


def catamaran(rng: np.random.Generator) -> Outfit:
    """A fast ferry on two slender hulls."""
    u = rng.uniform
    length = u(22, 110)
    beam = length / u(3.2, 4.2)
    hull = Hull(length, 0.22 * beam, 0.13 * beam, beam * u(0.17, 0.26), u(0.4, 0.55), 1.0, u(0.2, 1.6), u(0, 0.15))
    ship = Outfit(hull, Livery.merchant(rng, white=0.6), rng, hulls_at=(-0.39 * beam, 0.39 * beam))
    ship.yard.box(
        ship.foot(0.44, 0.6 * hull.freeboard), (0.86 * length, 0.98 * beam, 0.45 * hull.freeboard), ship.livery.hull
    )
    storey = min(2.8, 0.3 * beam)
    aft = u(0.03, 0.12)
    fore = u(0.74, 0.86)
    z = hull.freeboard
    for level in range(2 + int(length > 60)):
        long = (fore - aft) * length
        wide = beam * (0.97 - 0.17 * level)
        foot = ship.foot((aft + fore) / 2, z)
        ship.yard.box(foot, (long, wide, storey), ship.livery.house, taper=0.92, rake=0.035 * long)
        band = (0.97 * long, 0.975 * wide, 0.3 * storey)
        ship.yard.box(foot + (-0.012 * long, 0, 0.42 * storey), band, GLASS, Finish.GLASS, 0.975, 0.01 * long)
        aft += (fore - aft) * u(0.05, 0.35)
        fore -= (fore - aft) * u(0.12, 0.25)
        z += storey
    ship.mast((aft + fore) / 2, z, 0.3 * beam, 0.1)
    return ship


def motorboat(rng: np.random.Generator) -> Outfit:
    """An open boat with an outboard motor, a console and people aboard."""
    u = rng.uniform
    length = u(4, 9.5)
    beam = length / u(2.4, 3.3)
    hull = Hull(length, beam, 0.14 * beam, beam * u(0.2, 0.32), u(0.45, 0.6), 0.95, u(0.8, 1.5), u(0.2, 0.6), bilge=0.9)
    ship = Outfit(hull, Livery.merchant(rng, white=0.55), rng)
    for y in (0.0,) if length < 7 else (-0.35, 0.35):
        motor = ship.foot(0.0, 0.7 * hull.freeboard, y)
        ship.yard.drum(motor, (0.65, 0.42, 0.65), SOOT if rng.random() < 0.7 else ship.livery.house, taper=0.8)
        ship.yard.spar(motor, motor * (1, 1, 0) - (0, 0, hull.draft), 0.16, SOOT)
    helm = u(0.42, 0.6)
    breadth = beam * u(0.3, 0.8)
    ship.yard.box(ship.foot(helm), (0.16 * length, breadth, 0.35), ship.livery.house, taper=0.85)
    screen = ship.foot(helm + 0.04) + (0, 0, 0.33)
    ship.yard.box(screen, (0.12, 0.9 * breadth, u(0.25, 0.5)), GLASS, Finish.GLASS, 0.85, 0.3)
    if rng.random() < 0.3:
        roof = ship.foot(helm - 0.1) + (0, 0, 1.6)
        ship.yard.box(roof, (0.28 * length, 0.7 * beam, 0.08), ship.livery.funnel)
        for side in (-0.3, 0.3):
            ship.yard.spar(ship.foot(helm, y=side * beam), roof + (0, side * beam, 0), 0.05, ship.livery.house)
    for place in u(0.15, helm - 0.1, rng.integers(0, 4)):
        seat = ship.foot(place, y=beam * u(-0.25, 0.25))
        tall = u(0.4, 0.9)
        ship.yard.drum(seat, (0.3, 0.46, tall), u(20, 220, 3))
        ship.yard.ball(seat + (0, 0, tall + 0.12), (0.1, 0.1, 0.13), np.multiply((200, 160, 130), u(0.4, 1.1)))
    return ship


def steamer(rng: np.random.Generator) -> Outfit:
    """An old liner or tramp, with its house and tall funnels amidships."""
    u = rng.uniform
    length = u(70, 270)
    beam = length / u(6.8, 9)
    hull = Hull(
        length, beam, 0.35 * beam, beam * u(0.28, 0.45), u(0.3, 0.42), u(0.1, 0.5), u(0.05, 0.8), u(0.2, 0.5),
        beam * u(0, 0.12), u(0.86, 0.92),
    )  # fmt: skip
    ship = Outfit(hull, Livery.merchant(rng, white=0.15), rng)
    half = u(0.08, 0.3)
    middle = u(0.42, 0.52)
    _, roof = ship.house(middle - half, middle + half, int(rng.integers(3, 5)), 0.92, 0.07, min(2.8, 0.15 * beam))
    funnels = 1 + int(rng.integers(1 + int(12 * half)))
    size = (0.04 * length, 0.25 * beam, beam * u(0.35, 0.75))
    for place in np.linspace(middle - half, middle + half, funnels + 2)[1:-1]:
        ship.funnel(place, roof - 2, size)
    for place in (u(0.12, 0.18), u(0.8, 0.86)):
        ship.mast(place, None, beam * u(0.9, 1.7), 0.025)
        for reach in (-0.08, 0.08):
            tip = ship.foot(place + reach) + (0, 0, beam * u(0.15, 0.6))
            ship.yard.spar(ship.foot(place) + (0, 0, 0.12 * beam), tip, 0.02 * beam, ship.livery.gear)
    ship.clutter(0.04, 0.95, 12, 0.12 * beam)
    return ship
