"""The sky: a gradient, the sun's glow and a lit layer of cloud."""

import math

import numpy as np

from shiplab.compiled import kernel
from shiplab.renderer.scene.texture import apply, clamp, dot, fade, mix3, noise_at, put, times
from shiplab.renderer.scene.weather import Weather

SKY_TABLE_PX = 16


@kernel
def sky_color(
    weather: Weather, noise: np.ndarray, ray: tuple[float, float, float], clouds: bool
) -> tuple[float, float, float]:
    """The displayed colour along a unit ray. Without `clouds`, they are averaged."""
    up = max(ray[2], 0.0)
    color = mix3(weather.zenith, weather.horizon, fade(5.5 * up))
    away = 1 - dot(ray, weather.sun)
    color = mix3(color, weather.glow, 0.45 * fade(7 * away) + 0.55 * fade(150 * away))
    if weather.cloud_cover > 0 and not clouds:
        color = mix3(color, times(weather.cloud, 0.88), 0.7 * clamp(weather.cloud_cover) ** 2)
    elif weather.cloud_cover > 0:
        reach = 34 / (up + 0.13)
        x, y = ray[0] * reach + weather.cloud_shift, ray[1] * reach + 1.7 * weather.cloud_shift
        body = noise_at(noise, x, y)
        detail = 0.3 * noise_at(noise, 4.3 * x, 4.3 * y) + 0.08 * noise_at(noise, 15.1 * y, 15.1 * x)
        density = body + detail + 4.2 * (weather.cloud_cover - 0.52)
        opacity = clamp(0.75 * density)
        # Cloud that has more cloud above it on screen is an underside, and darker.
        over = noise_at(noise, x - 0.05 * reach * ray[0], y - 0.05 * reach * ray[1]) - body - 0.6 * detail
        shade = 1 - 0.06 * clamp(0.4 * density) - 0.15 * clamp(0.4 + 0.45 * over) * opacity
        cloud = mix3(times(weather.cloud, shade), weather.glow, 0.6 * fade(12 * away))
        color = mix3(color, cloud, opacity * opacity * (3 - 2 * opacity) * (1 - fade(22 * up)))
    return mix3(weather.horizon, color, fade(weather.haze_per_m * 90 / (up + 0.01)))


@kernel
def paint_sky(
    image: np.ndarray, to_ray: np.ndarray, weather: Weather, noise: np.ndarray, start: int, stop: int
) -> None:
    """Fill rows of an image, given the matrix from its pixels to world rays."""
    for row in range(start, stop):
        for column in range(image.shape[1]):
            ray = apply(to_ray, column, row, 1.0)
            put(image, row, column, sky_color(weather, noise, times(ray, 1 / math.sqrt(dot(ray, ray))), ray[2] > 0))


@kernel
def sky_table(weather: Weather, noise: np.ndarray, to_ray: np.ndarray, columns: int, middle_row: float) -> np.ndarray:
    """What water reflects: linear light for every SKY_TABLE_PX columns, at 128 steps of a ray's upward part."""
    table = np.empty((columns // SKY_TABLE_PX + 1, 128, 3), np.float32)
    for column in range(len(table)):
        x, y, _ = apply(to_ray, 1.0 * SKY_TABLE_PX * column, middle_row, 1.0)
        for step in range(128):
            up = step / 128
            level = math.sqrt((1 - up * up) / (x * x + y * y + 1e-12))
            r, g, b = sky_color(weather, noise, (x * level, y * level, up), False)
            table[column, step, 0], table[column, step, 1], table[column, step, 2] = r * r, g * g, b * b
    return table
