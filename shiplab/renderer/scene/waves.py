"""A repeating patch of wind waves, moving by the deep-water dispersion law."""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from shiplab.compiled import inline
from shiplab.renderer.scene.texture import TILE, clamp, corners, mix, noise_at, wavenumbers
from shiplab.renderer.scene.weather import Weather

_PEAK_CYCLES = 9  # dominant wavelengths across a tile
LEVELS = 7
FINEST_RIPPLE = 19  # how many times smaller than the waves the last layer of ripples is


class Waves(NamedTuple):
    """The surface at one moment."""

    tiles: np.ndarray  # (level, y, x, 4): height and two slopes, each of sigma 1, at halving resolutions
    texels_per_m: float
    cos: float
    sin: float
    sigma_m: float
    eye_m: float


@lru_cache(maxsize=4)
def _spectrum(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Complex amplitudes of the waves running each way, and cycles a tile."""
    kx, ky = wavenumbers()
    cycles = np.maximum(np.hypot(kx, ky), 0.5)
    radial = cycles**-2.0 * np.exp(-0.6 * (_PEAK_CYCLES / cycles) ** 2 - (cycles / 90) ** 2)
    white = np.random.default_rng(seed).standard_normal((2, *cycles.shape, 2)).view(complex)[..., 0]
    amplitudes = white * radial * (0.3 + (kx / cycles) ** 2) * np.array([1, 0.3])[:, None, None]
    return amplitudes.astype(np.complex64), cycles.astype(np.float32)


def waves_at(weather: Weather, time_s: float, eye_m: float) -> Waves:
    """The sea at this time, for a camera at this height."""
    amplitudes, cycles = _spectrum(int(weather.cloud_shift * 1000))
    tile_m = _PEAK_CYCLES * weather.wavelength_m
    phase = np.sqrt(9.81 * 2 * math.pi * cycles / tile_m) * time_s
    turn = np.cos(phase) + 1j * np.sin(phase)
    spectrum = amplitudes[0] * turn.conj() + amplitudes[1] * turn
    height, along, across = (fft.irfft2(spectrum * np.complex64(f)) for f in (1, *(1j * k for k in wavenumbers())))
    slope = math.sqrt((along.var() + across.var()) / 2)
    level = cv2.merge([height / height.std(), along / slope, across / slope, height])
    tiles = np.zeros((LEVELS, TILE, TILE, 4), np.float32)
    for tile in tiles:
        tile[: len(level), : len(level)] = level
        level = cv2.resize(level, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return Waves(
        tiles,
        TILE / tile_m,
        math.cos(weather.wind_rad),
        math.sin(weather.wind_rad),
        weather.wave_height_m / 4,
        float(eye_m),
    )


@inline
def sample(tiles: np.ndarray, level: int, x: float, y: float) -> tuple[float, float, float]:
    """Height and slopes at a point given in full-resolution texels."""
    shrink = (TILE >> level) * (1 / TILE)
    x0, x1, y0, y1, fx, fy = corners((x + 0.5) * shrink - 0.5, (y + 0.5) * shrink - 0.5, TILE >> level)
    t, k = tiles, np.uint64(level)
    return (
        mix(mix(t[k, y0, x0, 0], t[k, y0, x1, 0], fx), mix(t[k, y1, x0, 0], t[k, y1, x1, 0], fx), fy),
        mix(mix(t[k, y0, x0, 1], t[k, y0, x1, 1], fx), mix(t[k, y1, x0, 1], t[k, y1, x1, 1], fx), fy),
        mix(mix(t[k, y0, x0, 2], t[k, y0, x1, 2], fx), mix(t[k, y1, x0, 2], t[k, y1, x1, 2], fx), fy),
    )


@inline
def to_tile(waves: Waves, east: float, north: float) -> tuple[float, float]:
    """A place as texels along and across the wind."""
    return (east * waves.cos + north * waves.sin) * waves.texels_per_m, (
        north * waves.cos - east * waves.sin
    ) * waves.texels_per_m


@inline
def swell_m(waves: Waves, distance_m: float) -> float:
    """The waves' sigma. It is less round a low camera, which would otherwise be under water."""
    return min(waves.sigma_m, 0.2 * waves.eye_m + 0.0012 * distance_m)


@inline
def surface_m(waves: Waves, east: float, north: float, distance_m: float) -> float:
    """The water's height at a place that is this far from the camera."""
    x, y = to_tile(waves, east, north)
    return sample(waves.tiles, 1, x, y)[0] * swell_m(waves, distance_m)


@inline
def _level(texels: float) -> int:
    """The resolution at which a footprint is about one texel."""
    return (texels > 1.5) + (texels > 3) + (texels > 6) + (texels > 12) + (texels > 24) + (texels > 48)


@inline
def steepness(weather: Weather) -> float:
    """The typical slope of the larger waves."""
    return 0.55 * weather.chop + 0.5 * weather.wave_height_m / weather.wavelength_m


@inline
def ripple_at(
    weather: Weather, waves: Waves, noise: np.ndarray, east: float, north: float, footprint_m: float
) -> tuple[float, float, float, float, float]:
    """The water's slopes along and across the wind, its chop, its height in sigmas and its foam, over a footprint."""
    (x, y), footprint = to_tile(waves, east, north), footprint_m * waves.texels_per_m
    rise, ax, ay = sample(waves.tiles, _level(footprint), x, y)
    _, bx, by = sample(waves.tiles, _level(5.3 * footprint), 4.9 * x + 2 * y, 4.9 * y - 2 * x)
    if footprint < 0.2:
        _, cx, cy = sample(waves.tiles, _level(FINEST_RIPPLE * footprint), 17 * x - 8 * y, 17 * y + 8 * x)
        bx, by = bx + (0.8 - 4 * footprint) * cx, by + (0.8 - 4 * footprint) * cy
    gust = noise_at(noise, 0.021 * x, 0.021 * y)
    steep, chop, foam = 0.6 * steepness(weather), weather.chop * max(0.55 + 0.15 * gust, 0.15), 0.0
    if weather.whitecaps > 0 and rise > 1:
        froth = rise + 0.25 * (gust + bx) + 0.3 * noise_at(noise, 9 * x, 9 * y)
        foam = clamp(1.8 * (froth - 2.9 + 0.6 * weather.whitecaps))
    return steep * ax + chop * bx, steep * ay + chop * by, chop, rise, foam
