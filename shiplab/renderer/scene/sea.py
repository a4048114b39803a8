"""The sea: rays marched over the waves, lit by the sky they reflect."""

import math

import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.renderer.scene.texture import apply, clamp, color_at, dot, fade, mix, mix3, noise_at, put, times
from shiplab.renderer.scene.waves import LEVELS, Waves, sample, surface_m, swell_m, to_tile
from shiplab.renderer.scene.weather import Weather


@inline
def _reach(height_m: float, down: float, curvature: float) -> float:
    """The distance at which a ray that falls `down` a metre has lost this height over the sea."""
    return 2 * height_m / (down + math.sqrt(max(down * down - 2 * curvature * height_m, 0.0)))


@inline
def _level(texels: float) -> int:
    """The resolution at which a footprint is about one texel."""
    return (texels > 1.5) + (texels > 3) + (texels > 6) + (texels > 12) + (texels > 24) + (texels > 48) * (LEVELS - 6)


@inline
def _march(waves: Waves, ray: tuple[float, float, float], curvature: float, nearest: float) -> float:
    """The distance to the first wave that a ray meets, no nearer than the pixel below it found."""
    down = -ray[2]
    flat = _reach(waves.eye_m, down, curvature)
    crest = 2.5 * swell_m(waves, flat)
    if crest < 1e-6 * flat:
        return flat
    farthest = _reach(waves.eye_m + crest, down, curvature)
    distance = min(max(nearest, _reach(max(waves.eye_m - crest, 0.4 * waves.eye_m), down, curvature)), farthest)
    before, gap_before = distance, 0.0
    for _ in range(48):
        surface = surface_m(waves, ray[0] * distance, ray[1] * distance, distance)
        gap = waves.eye_m + distance * (0.5 * curvature * distance - down) - surface
        if gap <= 0:
            return mix(before, distance, gap_before / (gap_before - gap + 1e-12))
        before, gap_before = distance, gap
        distance += max(gap / (down + 0.12), 0.012 * distance)
    return min(distance, farthest)


@kernel
def paint_sea(
    image: np.ndarray, water: np.ndarray, to_ray: np.ndarray, weather: Weather, waves: Waves, sky: np.ndarray,
    noise: np.ndarray, curvature: float, start: int, stop: int,
) -> None:  # fmt: skip
    """Paint columns of sea over an image of the sky, from the bottom up.

    `water` (3, rows, columns) gets each pixel's distance, its tilt towards the camera and the share it reflects.
    """
    pixel_rad = math.sqrt(to_ray[0, 1] ** 2 + to_ray[1, 1] ** 2 + to_ray[2, 1] ** 2)
    dip = math.sqrt(2 * curvature * waves.eye_m)
    nearest = np.zeros(stop - start)
    deep = (weather.water[0] ** 2, weather.water[1] ** 2, weather.water[2] ** 2)
    steep = 0.55 * weather.chop + 0.5 * weather.wave_height_m / weather.wavelength_m
    foam = times(mix3(weather.skylight, weather.sunlight, 0.35), 1.45)
    for row in range(len(image) - 1, -1, -1):
        for column in range(start, stop):
            ray = apply(to_ray, column, row, 1.0)
            if ray[2] > pixel_rad:
                continue
            ray = times(ray, 1 / math.sqrt(dot(ray, ray)))
            cover = clamp(0.5 + (-ray[2] - dip) / pixel_rad)
            if cover == 0:
                continue
            ray = (ray[0], ray[1], min(ray[2], -dip - 0.2 * pixel_rad))
            distance = nearest[column - start] = _march(waves, ray, curvature, nearest[column - start])
            x, y = to_tile(waves, ray[0] * distance, ray[1] * distance)
            footprint = distance * pixel_rad * waves.texels_per_m * (1.4 + min(0.4 / -ray[2], waves.eye_m / 3, 2.5))
            rise, ax, ay = sample(waves.tiles, _level(footprint), x, y)
            _, bx, by = sample(waves.tiles, _level(5.3 * footprint), 4.9 * x + 2 * y, 4.9 * y - 2 * x)
            if footprint < 0.5:
                _, cx, cy = sample(waves.tiles, _level(19 * footprint), 17 * x - 8 * y, 17 * y + 8 * x)
                bx, by = bx + (0.8 - 1.6 * footprint) * cx, by + (0.8 - 1.6 * footprint) * cy
            gust = noise_at(noise, 0.021 * x, 0.021 * y)
            chop = weather.chop * max(0.55 + 0.15 * gust, 0.15)
            along, across = 0.6 * steep * ax + chop * bx, 0.6 * steep * ay + chop * by
            east, north = along * waves.cos - across * waves.sin, along * waves.sin + across * waves.cos
            # Near the horizon only the faces that lean towards the camera are seen.
            hidden = 1.25 * (chop + 0.5 * steep)
            lean = hidden * hidden / (hidden - 2.5 * ray[2] + 1e-6)
            east, north = east + lean * ray[0], north + lean * ray[1]
            normal = times((-east, -north, 1.0), 1 / math.sqrt(1 + east * east + north * north))
            facing = max(-dot(ray, normal), 0.02)
            bounce = (
                ray[0] + 2 * facing * normal[0],
                ray[1] + 2 * facing * normal[1],
                abs(ray[2] + 2 * facing * normal[2]),
            )
            mirror = 0.03 + 0.85 * (1 - facing) ** 5
            at, step = column >> 3, min(int(bounce[2] * 128), 127)
            light = mix3(times(deep, 1 + 0.12 * rise), (sky[at, step, 0], sky[at, step, 1], sky[at, step, 2]), mirror)
            off_sun = 1 - dot(bounce, weather.sun)
            if off_sun < 0.03:
                glitter = 9 * mirror * fade(400 * max(off_sun, 0.0))
                light = mix3(light, times(weather.sunlight, 2.0), clamp(glitter * weather.sunlight[0]))
            if weather.whitecaps > 0 and rise > 1:
                froth = rise + 0.25 * (gust + bx) + 0.3 * noise_at(noise, 9 * x, 9 * y)
                light = mix3(light, foam, clamp(1.8 * (froth - 2.9 + 0.6 * weather.whitecaps)))
            color = (math.sqrt(light[0]), math.sqrt(light[1]), math.sqrt(light[2]))
            clear = fade(weather.haze_per_m * distance)
            put(image, row, column, mix3(color_at(image, row, column), mix3(weather.horizon, color, clear), cover))
            if cover > 0.5:
                water[0, row, column], water[1, row, column] = distance, east * ray[0] + north * ray[1]
                water[2, row, column] = mirror
