"""Light, air and sea state."""

import math
from typing import NamedTuple

import numpy as np

from shiplab.errors import check_choice, check_range

Triple = tuple[float, float, float]

PRESETS = ("clear", "overcast", "fog", "dusk", "rough")

_WATERS = [
    (0.08, 0.2, 0.33),
    (0.1, 0.24, 0.3),
    (0.17, 0.27, 0.27),
    (0.14, 0.2, 0.26),
    (0.33, 0.33, 0.27),
    (0.07, 0.17, 0.34),
]


class Weather(NamedTuple):
    """Colours are as displayed, from 0 to 1; lights are linear. Every number is a float."""

    sun: Triple  # unit vector towards it
    sunlight: Triple
    skylight: Triple
    zenith: Triple
    horizon: Triple  # also the colour of haze
    glow: Triple  # of the sky round the sun
    cloud: Triple
    cloud_cover: float
    cloud_shift: float
    haze_per_m: float
    water: Triple
    wave_height_m: float  # significant height; 0 is a flat sea
    wavelength_m: float
    chop: float  # root-mean-square slope of the ripples
    wind_rad: float
    whitecaps: float


def make_weather(preset: str = "clear", seed: int = 0, distance_m: float = 300.0) -> Weather:
    """A seeded variation on a preset. Fog is scaled so that a ship at `distance_m` is veiled but still there."""
    check_choice("--preset", preset, PRESETS)
    check_range("--seed", seed, 0)
    rng = np.random.default_rng([seed, *preset.encode()])
    u = rng.uniform

    def tinted(color: Triple | np.ndarray, low: float = 1.0, high: float = 1.0) -> Triple:
        r, g, b = (np.multiply(color, u(low, high)) + rng.normal(0, 0.005, 3)).clip(0).tolist()
        return r, g, b

    # The sun is mostly behind a camera that looks north, as photographers prefer.
    azimuth, elevation = math.pi + rng.normal(0, 1.1), math.radians(u(15, 60))
    deep = u(0, 1)
    zenith = tinted(deep * np.array((0.2, 0.4, 0.74)) + (1 - deep) * np.array((0.47, 0.62, 0.84)), 0.9, 1.05)
    horizon, cloud, glow = tinted((0.75, 0.82, 0.9), 0.88, 1.05), tinted((0.97, 0.96, 0.96)), (1.0, 0.97, 0.9)
    sunlight, skylight = tinted((1.0, 0.93, 0.8), 0.7, 1.0), tinted((0.33, 0.39, 0.5), 0.9, 1.2)
    cover, haze, light = max(0.0, u(-0.15, 0.6)), 1 / u(6e3, 3e4), 1.0
    waves, chop, whitecaps = u(0.08, 0.6), u(0.03, 0.17), 0.0
    if preset in ("overcast", "fog") or (preset == "rough" and rng.random() < 0.6):
        grey = tinted((0.77, 0.805, 0.835), 0.78, 1.12)
        zenith, horizon, cloud, glow = tinted(grey, 0.8, 0.95), grey, tinted(grey, 0.95, 1.1), grey
        sunlight, skylight = tinted((0.14, 0.14, 0.13), 0.2, 1.3), tinted(np.square(grey), 1.0, 1.2)
        cover, haze, light = u(0.75, 1.1), 1 / u(3e3, 1.5e4), 0.9
    if preset == "fog":
        haze, cover, waves, chop = u(0.5, 1.3) / distance_m, 0.0, u(0.05, 0.3), u(0.03, 0.09)
    if preset == "dusk":
        azimuth, elevation = u(0, 2 * math.pi), math.radians(u(2, 9))
        zenith, horizon = tinted((0.24, 0.35, 0.5), 0.7, 1.2), tinted((0.82, u(0.66, 0.72), u(0.48, 0.62)), 0.7, 1.05)
        cloud, glow = tinted((0.66, 0.55, 0.5), 0.7, 1.1), (1.0, u(0.65, 0.8), 0.38)
        sunlight, skylight, light = tinted((0.7, 0.38, 0.18), 0.3, 1), tinted((0.17, 0.18, 0.22), 0.8, 1.5), 0.6
    if preset == "rough":
        waves, chop, whitecaps = u(1.2, 2.6), u(0.16, 0.22), u(0.6, 1)
    sun = (math.sin(azimuth) * math.cos(elevation), math.cos(azimuth) * math.cos(elevation), math.sin(elevation))
    water = tinted(_WATERS[rng.integers(len(_WATERS))], 0.85 * light, 1.15 * light)
    return Weather(
        *(sun, sunlight, skylight, zenith, horizon, glow, cloud, cover, u(0, 4096), haze, water),
        *(waves, 2 + waves * u(12, 18), chop, u(0, 2 * math.pi), whitecaps),
    )
