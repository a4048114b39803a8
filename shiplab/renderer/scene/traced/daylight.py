"""A physical sky with the weather's clouds and haze, and the camera's response to light."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.geometry.camera import Camera
from shiplab.media.executor import in_bands
from shiplab.renderer.scene.texture import apply, clamp, dot, fade, fractal, mix, mix3, noise_at, times
from shiplab.renderer.scene.traced.engine import Lights, clear_sky
from shiplab.renderer.scene.viewing import to_rays
from shiplab.renderer.scene.weather import Triple, Weather

_STEPS = 25  # of the clear sky's table, each way
_LOWEST = 0.035  # the sky model turns brown below this sine of elevation, where sea air is pale
_WHITE_BALANCE = np.array([0.95, 1.0, 1.13])
_ADAPTATION = 0.3  # how far the camera corrects for the colour of the light
_HAZE_SHARE = 0.6  # the weather's haze is for displayed colours; in linear light, less gives the same veil
_CLOUD_SLICES = 10
_DOME_SIZE = (256, 192)


class Daylight(NamedTuple):
    """Light in linear units, exposed for `develop`."""

    table: np.ndarray  # the clear sky, by the root of a ray's upward part and the sine of half its turn from the sun
    sun: Triple
    sunlight: Triple  # irradiance over pi, so a white wall that faces the sun has this radiance
    skylight: Triple  # the same, from the sky on a level surface
    cloud_top: Triple
    cloud_base: Triple
    cloud_cover: float
    cloud_shift: float
    haze_per_m: float


def _triple(values: np.ndarray) -> Triple:
    red, green, blue = values.tolist()
    return red, green, blue


def make_daylight(weather: Weather, camera: Camera) -> Daylight:
    """The Hosek-Wilkie sun and sky, or an overcast one where the weather hides the sun, exposed for this view."""
    up, half_turn = np.meshgrid(np.linspace(0, 1, _STEPS) ** 2, np.linspace(0, 1, _STEPS), indexing="ij")
    is_grey = weather.sunlight[0] < 0.65 * weather.skylight[0]
    if is_grey:
        table = np.square(weather.horizon) * (1 + 0.7 * up + 0.25 * (1 - half_turn) * up**0.5)[..., None]
        sunlight, key = 0.5 * np.array(weather.sunlight), 1.1 * weather.horizon[1] ** 2
    else:
        up_seen, turn = np.maximum(up, _LOWEST), 2 * np.arcsin(half_turn)
        level = np.sqrt(1 - up_seen**2)
        rays = np.dstack([level * np.cos(turn), level * np.sin(turn), up_seen]).reshape(-1, 3)
        turbidity = min(2.0 + 9000 * weather.haze_per_m, 4.0)
        sky, sun = clear_sky((math.hypot(*weather.sun[:2]), 0.0, weather.sun[2]), turbidity, rays)
        light = sun / math.pi + 2 * sky.mean(0)
        balance = _WHITE_BALANCE * (light[1] / light) ** _ADAPTATION
        balance[1] *= 1 - 0.16 * math.exp(-5 * weather.sun[2])  # the model has no ozone, so its twilight is too green
        table, sunlight = sky.reshape(_STEPS, _STEPS, 3) * balance, 1.3 * sun * balance / math.pi
        key = 0.92 * weather.horizon[1] ** 2
    ahead = np.append(camera.rotation[2, :2], 0.12)
    metered = (
        _clear_color(table, weather.sun, _triple(ahead / np.linalg.norm(ahead)))[1] ** 0.6
        * table[8, :, 1].mean() ** 0.4
    )
    table, sunlight = table * key / metered, sunlight * key / metered
    skylight = np.average(table, (0, 1), up**1.5 / np.sqrt(1.02 - half_turn**2))
    top = 1.05 * skylight if is_grey else 0.62 * sunlight + 0.9 * skylight + 0.2 * table[0, _STEPS // 2]
    base = 0.5 * skylight if is_grey else 0.13 * sunlight + 0.9 * skylight + 0.1 * table[0, _STEPS // 2]
    return Daylight(
        table,
        weather.sun,
        _triple(sunlight),
        _triple(skylight),
        _triple(top),
        _triple(base),
        weather.cloud_cover,
        weather.cloud_shift,
        _HAZE_SHARE * weather.haze_per_m,
    )


@inline
def _entry(table: np.ndarray, row: int, column: int) -> Triple:
    return table[row, column, 0], table[row, column, 1], table[row, column, 2]


@inline
def _clear_color(table: np.ndarray, sun: Triple, ray: Triple) -> Triple:
    level = math.sqrt((ray[0] ** 2 + ray[1] ** 2) * (sun[0] ** 2 + sun[1] ** 2)) + 1e-12
    x = math.sqrt(clamp(0.5 - 0.5 * (ray[0] * sun[0] + ray[1] * sun[1]) / level)) * (_STEPS - 1.001)
    y = math.sqrt(clamp(ray[2])) * (_STEPS - 1.001)
    column, row = int(x), int(y)
    lower = mix3(_entry(table, row, column), _entry(table, row, column + 1), x - column)
    upper = mix3(_entry(table, row + 1, column), _entry(table, row + 1, column + 1), x - column)
    return mix3(lower, upper, y - row)


@inline
def clear_color(day: Daylight, ray: Triple) -> Triple:
    """The cloudless sky along a unit ray. Below the horizon it is the colour of haze."""
    return _clear_color(day.table, day.sun, ray)


@inline
def through_haze(day: Daylight, color: Triple, ray: Triple, distance_m: float) -> Triple:
    """Light after it has crossed this much air."""
    return mix3(clear_color(day, (ray[0], ray[1], 0.0)), color, fade(day.haze_per_m * distance_m))


@inline
def develop(light: Triple) -> Triple:
    """Light as the square of its displayed colour, through a film curve that rolls highlights off."""
    r, g, b = light
    return (
        clamp(r * (2.2 * r + 0.16) / (r * (2.1 * r + 0.75) + 0.16)),
        clamp(g * (2.2 * g + 0.16) / (g * (2.1 * g + 0.75) + 0.16)),
        clamp(b * (2.2 * b + 0.16) / (b * (2.1 * b + 0.75) + 0.16)),
    )


@inline
def _sky_color(day: Daylight, noise: np.ndarray, ray: Triple) -> Triple:
    """The sky behind a slab of cloud, which is crossed in slices from its shaded base to its lit top."""
    color, up = clear_color(day, ray), max(ray[2], 0.0)
    if day.cloud_cover > 0 and up > 0:
        cloud, left = (0.0, 0.0, 0.0), 1.0
        glow = 1 + 1.5 * fade(14 * (1 - dot(ray, day.sun)))
        for step in range(_CLOUD_SLICES):
            height = step / (_CLOUD_SLICES - 1)
            reach = 34 * (1 + 0.2 * height * (up + 0.25)) / (up + 0.1)
            x, y = ray[0] * reach + day.cloud_shift, ray[1] * reach + 1.7 * day.cloud_shift
            body = noise_at(noise, x, y) + 4.2 * (day.cloud_cover - 0.52)
            if body < -0.9:
                continue
            billows = noise_at(noise, 4.3 * x + 9 * height, 4.3 * y - 14 * height)
            wisps = noise_at(noise, 15.1 * y + 50 * height, 15.1 * x)
            density = body + 0.28 * billows + 0.09 * wisps - 0.9 * height * height
            opacity = clamp(0.55 * density)
            sunward = noise_at(noise, x + 3 * day.sun[0], y + 3 * day.sun[1]) + 4.2 * (day.cloud_cover - 0.52)
            lit = clamp(0.75 * height + 0.95 / (1 + 1.1 * max(density, 0.0)) + 0.22 * (body - sunward) - 0.12)
            shade = times(mix3(day.cloud_base, day.cloud_top, lit), mix(1.0, glow, lit) * opacity * left)
            cloud = (cloud[0] + shade[0], cloud[1] + shade[1], cloud[2] + shade[2])
            left *= 1 - opacity
            if left < 0.02:
                break
        color = mix3(color, times(cloud, 1 / max(1 - left, 1e-9)), (1 - left) * (1 - fade(13 * up)))
    return through_haze(day, color, ray, 90 / (up + 0.01))


@kernel
def _paint_view(sky: np.ndarray, to_ray: np.ndarray, day: Daylight, noise: np.ndarray, start: int, stop: int) -> None:
    for row in range(start, stop):
        for column in range(sky.shape[1]):
            ray = apply(to_ray, column, row, 1.0)
            sky[row, column] = develop(_sky_color(day, noise, times(ray, 1 / math.sqrt(dot(ray, ray)))))


@kernel
def _paint_dome(day: Daylight, noise: np.ndarray, width: int, height: int) -> np.ndarray:
    """Rays that ripples send downwards would be turned up by the next wave, so the lower half mirrors the upper."""
    dome = np.empty((height, width, 3), np.float32)
    for row in range(height // 2):
        zenith = math.pi * row / (height - 1)
        for column in range(width):
            azimuth = 2 * math.pi * (column + 0.5) / width
            ray = (math.sin(zenith) * math.sin(azimuth), math.sin(zenith) * math.cos(azimuth), math.cos(zenith))
            dome[row, column] = _sky_color(day, noise, ray)
        dome[height - 1 - row] = dome[row]
    return dome


def sky_picture(day: Daylight, camera: Camera, shrink: int) -> np.ndarray:
    """The developed sky at each pixel, worked out at one in `shrink`."""
    small = camera.resized((-(-camera.image_size[0] // shrink), -(-camera.image_size[1] // shrink)))
    sky = np.empty((*small.image_size[::-1], 3), np.float32)
    in_bands(lambda start, stop: _paint_view(sky, to_rays(small), day, fractal(), start, stop), len(sky), 32)
    return cv2.resize(sky, camera.image_size)


def lights_of(day: Daylight) -> Lights:
    """The same sky and sun, as Mitsuba takes them."""
    return Lights(day.sun, _triple(math.pi * np.array(day.sunlight)), _paint_dome(day, fractal(), *_DOME_SIZE))
