"""A hull lofted from a few proportions."""

from dataclasses import dataclass

import numpy as np

from shiplab.renderer.livery import Livery
from shiplab.renderer.mesh import Finish
from shiplab.renderer.ships.yard import Yard


@dataclass(frozen=True, slots=True)
class Hull:
    """Sizes are in metres. Places along the hull run from 0 at the stern to 1 at the bow."""

    length: float
    beam: float
    draft: float
    freeboard: float
    entrance: float  # share of the length over which the bow narrows at the waterline
    transom: float  # the stern's width over the beam; 0 gives a second bow
    rake: float  # the stem's overhang over its height
    sheer: float  # rise of the deck at the bow, over the freeboard
    forecastle: float = 0.0  # height of the raised foredeck
    forecastle_from: float = 0.9
    bilge: float = 0.2  # share of the draft over which the bottom rounds into the side
    bulb: bool = False

    def x(self, place: float) -> float:
        """The ship-frame x of a place."""
        return (place - 0.5) * self.length

    def deck(self, place: float) -> float:
        """The deck's height."""
        ends = max(2 * place - 1, 0) ** 2.5 + (0.25 if self.transom else 1) * max(1 - 2 * place, 0) ** 2.5
        step = float(min(max((place - self.forecastle_from) / 0.02, 0), 1))
        return self.freeboard * (1 + self.sheer * ends) + self.forecastle * step

    def width(self, place: float, rise: float = 1.0) -> float:
        """The width at a place; `rise` runs from 0 at and below the waterline to 1 at the deck."""
        entrance = self.entrance * (1 - 0.22 * rise)
        fore = max(1 - (1 - (place if self.transom else max(place, 1 - place))) / entrance, 0)
        aft = max(1 - place / 0.25, 0) if self.transom else 0
        narrowing = 1 - (1 - self.transom * (0.7 + 0.3 * rise)) * aft**2.2
        return self.beam * max(1 - fore**2, 0) ** (0.95 - 0.25 * rise) * narrowing

    def build(self, yard: Yard, livery: Livery, y: float = 0.0) -> None:
        """Add both sides, the transom and the deck, `y` metres to port of the ship's centre line."""
        places = (1 - np.cos(np.linspace(0, np.pi, 45))) / 2
        if self.forecastle:
            places = np.union1d(places, [self.forecastle_from, self.forecastle_from + 0.02])
        overhang = min(self.rake * self.deck(1), 0.14 * self.length)
        counter = min(0.35 * self.freeboard, 0.02 * self.length) if self.transom else overhang
        port = np.empty((len(places), 10, 3))
        turns, rises = np.linspace(0, np.pi / 2, 5), np.linspace(0, 1, 5).tolist()
        depths = [float(1 - 0.9 * self.bilge * (1 - np.cos(turn))) for turn in turns]
        shares = [float(np.sin(turn) ** self.bilge) if turn else 0 for turn in turns]
        for i, place in enumerate(places.tolist()):
            keel = self.draft * (1 - 0.85 * max(1 - place / 0.16, 0) ** 1.5) if self.transom else self.draft
            half_width, deck = self.width(place, 0) / 2, self.deck(place)
            bottom = [(place, half_width * share, -keel * depth) for share, depth in zip(shares, depths, strict=True)]
            port[i] = bottom + [(place, self.width(place, rise**1.5) / 2, rise * deck) for rise in rises]
        back = np.concatenate([np.full(5, 1.15), 1 - np.linspace(0, 1, 5) ** 1.3])
        stern, stem = -self.length / 2 + counter * back, self.length / 2 - overhang * back
        port[..., 0] = stern + port[..., 0] * (stem - stern)
        starboard = port * (1, -1, 1) + (0, y, 0)
        port[..., 1] += y
        for side in (port[::-1], starboard, np.stack([port[0], starboard[0]])):
            yard.skin(side, livery.hull, Finish.HULL, closed=False)
        yard.skin(np.stack([starboard[:, -1], port[:, -1]]), livery.deck, closed=False)
        if self.bulb:
            radii = (min(0.04 * self.length, 1.5 * overhang), 0.08 * self.beam, 0.4 * self.draft)
            yard.ball((self.length / 2 - 1.05 * radii[0], y, -0.55 * self.draft), radii, livery.hull)
        if self.transom:
            yard.box(
                (self.x(0.045), y, -0.9 * self.draft),
                (0.02 * self.length, 0.02 * self.beam, 0.8 * self.draft),
                livery.hull,
            )
