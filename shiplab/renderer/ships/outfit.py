"""What stands on a deck: houses, masts, funnels, cranes and cargo."""

import itertools

import numpy as np

from shiplab.renderer.livery import Livery, container_color
from shiplab.renderer.mesh import Finish
from shiplab.renderer.ships.hull import Hull
from shiplab.renderer.ships.yard import Yard

ORANGE = (226, 92, 28)
SOOT = (34, 34, 36)
GLASS = (28, 40, 52)
STOREY_M = 2.8


class Outfit:
    """A hull being fitted out. Places run from 0 at the stern to 1 at the bow; a `base` of None is the deck."""

    def __init__(
        self, hull: Hull, livery: Livery, rng: np.random.Generator, hulls_at: tuple[float, ...] = (0.0,)
    ) -> None:
        self.hull, self.livery, self.rng, self.yard = hull, livery, rng, Yard()
        for y in hulls_at:
            hull.build(self.yard, livery, y)

    def foot(self, place: float, base: float | None = None, y: float = 0.0) -> np.ndarray:
        """A point to stand something on, sunk a little so that no gap shows on a sloping deck."""
        return np.array(
            [self.hull.x(place), y, self.hull.deck(place) - 0.04 * self.hull.freeboard if base is None else base]
        )

    def house(
        self, aft: float, fore: float, storeys: int, width: float = 0.8, setback: float = 0.08, storey: float = STOREY_M
    ) -> tuple[float, float]:
        """Stepped decks under a glazed bridge. Returns the place and height of its roof."""
        hull, color, rng = self.hull, self.livery.house, self.rng
        shape = self.yard.drum if rng.random() < 0.35 else self.yard.box
        breadth = width * min(hull.width(aft + 0.02), hull.width(fore))
        z = min(hull.deck(aft), hull.deck(fore)) - 0.1
        lift = max(hull.deck(aft), hull.deck(fore)) - z
        for level in range(storeys):
            centre, length, tall = hull.x((aft + fore) / 2), (fore - aft) * hull.length, storey + lift * (level == 0)
            if level == storeys - 1:
                wings = breadth if rng.random() < 0.3 or storeys < 4 else hull.beam
                shape((centre, 0, z), (length, wings, tall - 0.55 * storey), color)
                shape((centre, 0, z), (0.94 * length, 0.92 * breadth, tall - 0.15 * storey), GLASS, Finish.GLASS)
                shape((centre, 0, z + tall - 0.15 * storey), (length, breadth, 0.15 * storey), color)
            else:
                shape((centre, 0, z), (length, breadth, tall), color, Finish.CABIN)
                shape(
                    (centre, 0, z + 0.95 * tall),
                    (length + 0.4 * storey, min(breadth + 0.6 * storey, hull.beam), 0.05 * tall),
                    color,
                )
                aft, fore = (
                    aft + (fore - aft) * setback * rng.uniform(0.3, 1.7),
                    fore - (fore - aft) * setback * rng.uniform(0, 0.7),
                )
                breadth *= 1 - 0.4 * setback
            z += tall
        return (aft + fore) / 2, z

    def mast(self, place: float, base: float | None, height: float, stout: float = 0.06, y: float = 0.0) -> None:
        """A pole or tripod with yards, a radar platform and aerials."""
        foot, rng, thick = self.foot(place, base, y), self.rng, stout * height
        color = self.livery.house if rng.random() < 0.7 else self.livery.gear
        top = foot + (-rng.uniform(0, 0.12) * height, 0, height)
        self.yard.spar(foot, top, thick, color, 0.35)
        for side in (-1, 1) if rng.random() < 0.4 else ():
            self.yard.spar(foot + (-0.2 * height, side * 0.14 * height, 0), 0.3 * foot + 0.7 * top, thick / 2, color)
        for share in rng.uniform(0.35, 0.9, rng.integers(1, 4)):
            at, reach = foot + share * (top - foot), height * rng.uniform(0.1, 0.3)
            self.yard.spar(at - (0, reach, 0), at + (0, reach, 0), thick / 3, color)
            self.yard.box(at + (0.06 * height, 0, 0), (0.16 * height, 0.1 * height, thick / 2), color)
        if base is not None:
            side = foot + (0, rng.choice([-1, 1]) * 0.12 * self.hull.beam, 0)
            self.yard.spar(side, side + (0, 0, 0.3 * height), thick / 3, color)
            self.yard.ball(side + (0, 0, 0.3 * height), np.full(3, 0.07 * height), self.livery.house)

    def funnel(self, place: float, base: float | None, size: tuple[float, float, float], y: float = 0.0) -> None:
        """A raked casing with a band and exhaust pipes."""
        foot, rake = self.foot(place, base, y), self.rng.uniform(0, 0.25) * size[0]
        shape = self.yard.drum if self.rng.random() < 0.6 else self.yard.box
        shape(foot, size, self.livery.funnel, taper=0.8, rake=rake)
        band = (0.88 * size[0], 0.88 * size[1], 0.12 * size[2])
        shape(foot + (-0.8 * rake, 0, 0.75 * size[2]), band, self.livery.house)
        for shift in (-0.15, 0.12):
            pipe = foot + (shift * size[0] - rake, 0, size[2])
            self.yard.spar(pipe, pipe + (-0.08 * size[0], 0, 0.3 * size[1]), 0.16 * size[1], SOOT)

    def crane(self, place: float, height: float, reach: float, y: float = 0.0) -> None:
        """A pedestal crane with its jib and luffing wire."""
        foot, color, thick = self.foot(place, y=y), self.livery.gear, 0.15 * height
        self.yard.drum(foot, (thick, thick, 0.6 * height), color)
        self.yard.box(foot + (0, 0, 0.6 * height), (1.3 * thick, 1.2 * thick, 0.4 * height), color, taper=0.65)
        pivot = foot + (0, 0, 0.64 * height)
        tip = pivot + (reach, 0, abs(reach) * self.rng.choice([0.02, 0.05, self.rng.uniform(0.1, 0.7)]))
        self.yard.spar(pivot, tip, 0.45 * thick, color, 0.5)
        self.yard.spar(foot + (0, 0, height), tip, 0.06 * thick, SOOT)

    def hatches(self, aft: float, fore: float, count: int) -> np.ndarray:
        """Hatch covers. Returns the places between them."""
        edges, hull = np.linspace(aft, fore, count + 1), self.hull
        for a, b in itertools.pairwise(edges):
            size = (0.76 * (b - a) * hull.length, 0.62 * hull.width(b), 0.055 * hull.beam + 0.5)
            self.yard.box(self.foot((a + b) / 2), size, 1.15 * self.livery.deck, Finish.RIBBED)
        return edges[1:-1]

    def containers(self, aft: float, fore: float, tiers: int) -> None:
        """Uneven bays of forty-foot boxes, a few rows to a stack."""
        hull, rng = self.hull, self.rng
        for place in np.arange(aft + 6.5 / hull.length, fore - 5 / hull.length, 13.4 / hull.length):
            breadth, full = 0.96 * hull.width(place + 6 / hull.length), rng.integers(max(tiers - 3, 0), tiers + 1)
            self.yard.box(self.foot(place), (13.4, 0.9 * breadth, 1.8), 0.7 * self.livery.deck)
            for row in range(4):
                for tier in range(full - (rng.random() < 0.25)):
                    at = self.foot(place, y=(row - 1.5) * breadth / 4) + (0, 0, 1.8 + 2.6 * tier)
                    self.yard.box(at, (12.2, breadth / 4, 2.6), container_color(rng), Finish.RIBBED)

    def boats(self, places: np.ndarray | list[float], z: float, length: float = 8.0) -> None:
        """Lifeboats on both sides."""
        for place, side in itertools.product(places, (-1, 1)):
            at = (self.hull.x(place), side * (self.hull.width(place) / 2 - 0.2 * length), z)
            self.yard.ball(at, (length / 2, 0.18 * length, 0.18 * length), ORANGE)
            self.yard.spar(self.foot(place, y=at[1]), at, 0.08 * length, self.livery.house)

    def clutter(self, aft: float, fore: float, count: int, size: float) -> None:
        """Winches, vents and lockers."""
        for place in self.rng.uniform(aft, fore, count):
            color = (self.livery.gear, self.livery.house, self.livery.deck * 0.7)[self.rng.integers(3)]
            at = self.foot(place, y=self.rng.uniform(-0.3, 0.3) * self.hull.width(place))
            self.yard.box(at, self.rng.uniform(0.4, 1.3, 3) * size, color)

    def rails(self, aft: float, fore: float, height: float = 1.1) -> None:
        """Guard rails along both deck edges."""
        for side in (-0.48, 0.48):
            feet = [self.foot(p, y=side * self.hull.width(p)) for p in np.linspace(aft, fore, 14)]
            for a, b in itertools.pairwise(feet):
                rise = (0, 0, height + 0.04 * self.hull.freeboard)
                self.yard.spar(a, a + rise, 0.07 * height, self.livery.house)
                self.yard.spar(a + rise, b + rise, 0.06 * height, self.livery.house)
