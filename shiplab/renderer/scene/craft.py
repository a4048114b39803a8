"""Small craft: the sailing boats and open boats that make up most of a shore camera's traffic."""

import numpy as np

from shiplab.renderer.livery import Livery, container_color
from shiplab.renderer.mesh import Finish, ShipMesh
from shiplab.renderer.ships.hull import Hull
from shiplab.renderer.ships.yard import Color, Yard

_SAILCLOTHS = [(244, 244, 240)] * 7 + [(226, 220, 200), (150, 150, 152), (60, 62, 66), (140, 66, 44)]
_RIGGING = (120, 120, 124)


def _sail(yard: Yard, tack: np.ndarray, clew: np.ndarray, head: np.ndarray, belly: float, color: Color) -> None:
    """A bellied triangle. Its leech curves outwards."""
    up, along = np.meshgrid(np.linspace(0, 0.99, 6), np.linspace(0, 1, 4), indexing="ij")
    chord = (1 - up**1.3) * along
    cloth = tack + up[..., None] * (head - tack) + chord[..., None] * (clew - tack)
    cloth[..., 1] += belly * np.sin(np.pi * along) * (1 - up**2)
    yard.skin(cloth, color, closed=False)


def _rig(yard: Yard, hull: Hull, place: float, tall: float, sails_set: bool, rng: np.random.Generator) -> None:
    u, length = rng.uniform, hull.length
    foot = np.array([hull.x(place), 0, hull.deck(place)])
    head = foot + (0, 0, tall)
    tack = foot + (0, 0, 0.09 * length)
    swing = rng.choice([-1, 1]) * u(0.1, 1.1) * sails_set
    clew = tack + 0.33 * tall * np.array([-np.cos(swing), np.sin(swing), 0])
    stem = np.array([hull.x(0.99), 0, hull.deck(1)])
    yard.spar(foot, head, u(0.012, 0.022) * length, np.full(3, rng.choice([70, 190, 230])), 0.7)
    yard.spar(tack, clew, (0.012 if sails_set else 0.035) * length, container_color(rng))
    yard.spar(stem, head, u(0.002, 0.012) * length, _RIGGING)
    if not sails_set:
        return
    cloth = _SAILCLOTHS[rng.integers(len(_SAILCLOTHS))]
    belly = 0.05 * length * np.sign(swing)
    if rng.random() < 0.9:
        _sail(yard, tack, clew, head, belly, cloth)
    if rng.random() < 0.12:
        spinnaker = foot + (0.25 * length, 9 * belly, 0.15 * length)
        _sail(yard, stem + (0.15 * length, 0, 0.1 * length), spinnaker, head, 4 * belly, 1.2 * container_color(rng))
    elif rng.random() < 0.8:
        jib = foot + (u(-0.12, 0.05) * length, 0.7 * clew[1], 0.06 * length)
        _sail(yard, stem, jib, foot + (0, 0, u(0.75, 1) * tall), belly, cloth)


def small_craft(rng: np.random.Generator, sailing: bool, under_way: bool = True) -> ShipMesh:
    """A dinghy or sailing yacht, or else a skiff, launch or cabin cruiser."""
    u, yard = rng.uniform, Yard()
    length = u(4.5, 15) if sailing else u(4, 12)
    beam = length / u(2.7, 3.6)
    hull = Hull(length, beam, 0.15 * beam, 0.25 + length * u(0.04, 0.08), 0.55, u(0.6, 0.95), u(0.3, 0.9), u(0.1, 0.5))
    livery = Livery.merchant(rng, white=0.65)
    hull.build(yard, Livery(livery.hull, livery.house * u(0.6, 1), livery.house, livery.funnel, livery.gear))
    deck = hull.deck(0.5)
    if sailing:
        yard.drum((0, 0, deck), (0.4 * length, 0.58 * beam, 0.04 * length), livery.house, taper=0.85)
        _rig(yard, hull, 0.6, length * u(1.1, 1.45), under_way and rng.random() < 0.8, rng)
        if length > 12 and rng.random() < 0.4:
            _rig(yard, hull, 0.22, length * u(0.7, 1), under_way and rng.random() < 0.8, rng)
    else:
        tall = u(0.9, 1.9) if length > 6 else 0.5
        middle, cabin = length * u(-0.12, 0.15), length * u(0.18, 0.45)
        yard.box((middle, 0, deck), (cabin, 0.7 * beam, 0.5 * tall), livery.house)
        yard.box((middle, 0, deck + 0.5 * tall), (cabin, 0.68 * beam, 0.4 * tall), (36, 46, 56), Finish.GLASS, 0.8, 0.2)
        if length > 6:
            roof = livery.house if rng.random() < 0.7 else livery.funnel
            yard.box((middle - 0.4, 0, deck + 0.9 * tall), (cabin, 0.66 * beam, 0.12 * tall), roof)
        if rng.random() < 0.5:
            yard.box((-0.52 * length, 0, 0.1), (0.5, 0.4, deck + 0.3), (30, 30, 34))
    for _ in range(rng.integers(0, 4) * under_way):
        seat = (length * u(-0.42, -0.1), beam * u(-0.25, 0.25), deck)
        yard.box(seat, (0.35, 0.5, u(0.7, 1.4)), container_color(rng) * u(0.4, 1.1), taper=0.6)
    vertices, faces, surface = yard.launch()
    return ShipMesh("sailboat" if sailing else "boat", vertices.astype(np.float32), faces, surface)
