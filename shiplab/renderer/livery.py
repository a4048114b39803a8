"""Seeded paint schemes, in the colours that ships really wear."""

from dataclasses import dataclass

import numpy as np

_HULLS = [
    (24, 25, 30), (30, 32, 40), (22, 36, 74), (28, 66, 132), (36, 104, 164), (150, 34, 30), (112, 44, 38),
    (212, 78, 30), (26, 86, 62), (104, 112, 120), (150, 156, 160), (228, 228, 222), (92, 160, 190), (200, 156, 44),
]  # fmt: skip
_DECKS = [(112, 56, 46), (58, 96, 74), (104, 108, 112), (136, 74, 54), (62, 86, 116), (156, 140, 112)]
_HOUSES = [(238, 238, 232), (232, 232, 232), (226, 220, 196), (238, 238, 236), (208, 212, 214)]
_GEAR = [(226, 212, 160), (230, 230, 226), (216, 172, 40), (160, 164, 168), (204, 88, 32), (50, 84, 140)]
_BOXES = [
    (140, 50, 40), (120, 62, 48), (36, 70, 128), (170, 174, 178), (214, 214, 208), (206, 104, 32), (36, 104, 76),
    (176, 36, 40), (200, 160, 60), (70, 134, 170), (58, 60, 68),
]  # fmt: skip


def _pick(colors: list[tuple[int, int, int]], rng: np.random.Generator) -> np.ndarray:
    return np.clip(np.multiply(colors[rng.integers(len(colors))], rng.uniform(0.9, 1.06)) + rng.normal(0, 3, 3), 0, 255)


def container_color(rng: np.random.Generator) -> np.ndarray:
    """The colour of one shipping container."""
    return _pick(_BOXES, rng)


@dataclass(frozen=True, slots=True)
class Livery:
    """A ship's colours."""

    hull: np.ndarray
    deck: np.ndarray
    house: np.ndarray
    funnel: np.ndarray
    gear: np.ndarray

    @classmethod
    def merchant(cls, rng: np.random.Generator, white: float = 0.0) -> "Livery":
        """A random scheme; `white` is the extra chance of a white hull."""
        house = _pick(_HOUSES, rng)
        hull = house if rng.random() < white else _pick(_HULLS, rng)
        return cls(hull, _pick(_DECKS, rng), house, _pick(_HULLS, rng), _pick(_GEAR, rng))

    @classmethod
    def naval(cls, rng: np.random.Generator) -> "Livery":
        """All greys."""
        grey = np.array([146, 154, 162]) * rng.uniform(0.75, 1.25)
        return cls(grey, grey * 0.6, grey * 1.04, grey * 0.9, grey)
