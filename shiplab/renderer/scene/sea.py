"""The sea: rays marched over the waves, lit by the sky they reflect.

A row of pixels goes through each stage together. One pixel's stages form a long chain, so working across the row is
what lets the processor overlap and vectorise them.
"""

import math

import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.renderer.scene.texture import apply, clamp, color_at, dot, fade, mix, mix3, put, times
from shiplab.renderer.scene.waves import Waves, ripple_at, steepness, surface_m, swell_m
from shiplab.renderer.scene.weather import Weather

# Rows of the scratch table, which has a column for each pixel.
_X, _Y, _Z, _COVER, _DISTANCE, _FARTHEST, _BEFORE, _GAP, _ALONG, _ACROSS, _CHOP, _RISE, _FOAM = range(13)
_MIRROR, _TILT, _BOUNCE, _GLITTER, _CLEAR, _ROWS = range(13, 19)
_WIDTH = 64  # a fixed width tells the compiler that the rows do not overlap


@inline
def _reach(height_m: float, down: float, curvature: float) -> float:
    """The distance at which a ray that falls `down` a metre has lost this height over the sea."""
    return 2 * height_m / (down + math.sqrt(max(down * down - 2 * curvature * height_m, 0.0)))


@inline
def _aim(
    s: np.ndarray, to_ray: np.ndarray, row: int, start: int, waves: Waves, curvature: float, pixel_rad: float
) -> None:
    """Each ray, how much of its pixel is sea, and the stretch of it that lies among the waves."""
    dip, eye_m = math.sqrt(2 * curvature * waves.eye_m), waves.eye_m
    first, step = apply(to_ray, start, row, 1.0), apply(to_ray, 1.0, 0.0, 0.0)
    for i in range(_WIDTH):
        ray = (first[0] + i * step[0], first[1] + i * step[1], first[2] + i * step[2])
        x, y, z = times(ray, 1 / math.sqrt(dot(ray, ray)))
        down = max(-z, dip + 0.2 * pixel_rad)
        s[_X, i], s[_Y, i], s[_Z, i], s[_COVER, i] = x, y, -down, clamp(0.5 + (-z - dip) / pixel_rad)
        crest = 2.5 * swell_m(waves, _reach(eye_m, down, curvature))
        s[_FARTHEST, i] = _reach(eye_m + crest, down, curvature)
        nearest = max(s[_DISTANCE, i], _reach(max(eye_m - crest, 0.4 * eye_m), down, curvature))
        s[_DISTANCE, i] = s[_BEFORE, i] = min(nearest, s[_FARTHEST, i])
        s[_GAP, i] = 0.0


@inline
def _march(s: np.ndarray, active: np.ndarray, waves: Waves, curvature: float) -> None:
    """Move each ray on to the first wave it meets, starting where the pixel below it stopped."""
    count = _WIDTH
    for i in range(_WIDTH):
        active[i] = i
    for _ in range(40):
        remaining = 0
        for k in range(count):
            i = active[k]
            distance, down = s[_DISTANCE, i], -s[_Z, i]
            surface = surface_m(waves, s[_X, i] * distance, s[_Y, i] * distance, distance)
            gap = waves.eye_m + distance * (0.5 * curvature * distance - down) - surface
            crossing = mix(s[_BEFORE, i], distance, s[_GAP, i] / (s[_GAP, i] - min(gap, -1e-12)))
            onward = min(distance + max(gap / (down + 0.06), 0.015 * distance), s[_FARTHEST, i])
            s[_DISTANCE, i], s[_BEFORE, i], s[_GAP, i] = onward if gap > 0 else crossing, distance, gap
            active[remaining] = i
            remaining += (gap > 0) & (onward > distance)
        count = remaining


@inline
def _ripple(s: np.ndarray, weather: Weather, waves: Waves, noise: np.ndarray, pixel_rad: float) -> None:
    """The water's slopes from two sizes of wave, and its foam."""
    for i in range(_WIDTH):
        distance, smear = s[_DISTANCE, i], 1.4 + min(0.4 / -s[_Z, i], waves.eye_m / 3, 2.5)
        s[_ALONG, i], s[_ACROSS, i], s[_CHOP, i], s[_RISE, i], s[_FOAM, i] = ripple_at(
            weather, waves, noise, s[_X, i] * distance, s[_Y, i] * distance, distance * pixel_rad * smear
        )


@inline
def _reflect(s: np.ndarray, weather: Weather, waves: Waves) -> None:
    """How much each facet reflects, and from where."""
    for i in range(_WIDTH):
        ray, along, across = (s[_X, i], s[_Y, i], s[_Z, i]), s[_ALONG, i], s[_ACROSS, i]
        # Near the horizon only the faces that lean towards the camera are seen.
        hidden = 1.25 * (s[_CHOP, i] + 0.5 * steepness(weather))
        lean = hidden * hidden / (hidden - 2.5 * ray[2] + 1e-6)
        east = along * waves.cos - across * waves.sin + lean * ray[0]
        north = along * waves.sin + across * waves.cos + lean * ray[1]
        normal = times((-east, -north, 1.0), 1 / math.sqrt(1 + east * east + north * north))
        facing = max(-dot(ray, normal), 0.02)
        bounce = (
            ray[0] + 2 * facing * normal[0],
            ray[1] + 2 * facing * normal[1],
            abs(ray[2] + 2 * facing * normal[2]),
        )
        mirror = 0.03 + 0.85 * (1 - facing) ** 5
        s[_MIRROR, i], s[_TILT, i], s[_BOUNCE, i] = mirror, east * ray[0] + north * ray[1], min(bounce[2] * 128, 127.0)
        s[_GLITTER, i] = clamp(9 * mirror * weather.sunlight[0] * fade(400 * max(1 - dot(bounce, weather.sun), 0.0)))
        s[_CLEAR, i] = fade(weather.haze_per_m * s[_DISTANCE, i])


@kernel
def paint_sea(
    image: np.ndarray, water: np.ndarray, to_ray: np.ndarray, weather: Weather, waves: Waves, sky: np.ndarray,
    noise: np.ndarray, curvature: float, start: int, stop: int,
) -> None:  # fmt: skip
    """Paint columns of sea over an image of the sky, from the bottom up.

    `water` (3, rows, columns) gets each pixel's distance, its tilt towards the camera and the share it reflects.
    """
    pixel_rad = math.sqrt(to_ray[0, 1] ** 2 + to_ray[1, 1] ** 2 + to_ray[2, 1] ** 2)
    deep = (weather.water[0] ** 2, weather.water[1] ** 2, weather.water[2] ** 2)
    foam, glint = times(mix3(weather.skylight, weather.sunlight, 0.35), 1.45), times(weather.sunlight, 2.0)
    s, active = np.zeros((_ROWS, _WIDTH)), np.empty(_WIDTH, np.uint64)
    for left in range(start, stop, _WIDTH):
        s[_DISTANCE] = 0
        for row in range(len(image) - 1, -1, -1):
            if min(apply(to_ray, left, row, 1.0)[2], apply(to_ray, left + _WIDTH, row, 1.0)[2]) > pixel_rad:
                continue
            _aim(s, to_ray, row, left, waves, curvature, pixel_rad)
            _march(s, active, waves, curvature)
            _ripple(s, weather, waves, noise, pixel_rad)
            _reflect(s, weather, waves)
            for i in range(min(_WIDTH, stop - left)):
                column, step = np.uint64(left + i), np.uint64(s[_BOUNCE, i])
                at = np.uint64(column >> np.uint64(3))
                light = mix3(
                    times(deep, 1 + 0.12 * s[_RISE, i]),
                    (sky[at, step, 0], sky[at, step, 1], sky[at, step, 2]),
                    s[_MIRROR, i],
                )
                r, g, b = mix3(mix3(light, glint, s[_GLITTER, i]), foam, s[_FOAM, i])
                color = mix3(
                    weather.horizon,
                    (np.sqrt(np.float32(r)), np.sqrt(np.float32(g)), np.sqrt(np.float32(b))),
                    s[_CLEAR, i],
                )
                put(
                    image,
                    row,
                    column,
                    color if s[_COVER, i] == 1 else mix3(color_at(image, row, column), color, s[_COVER, i]),
                )
                if s[_COVER, i] > 0.5:
                    water[0, row, column], water[1, row, column] = s[_DISTANCE, i], s[_TILT, i]
                    water[2, row, column] = s[_MIRROR, i]
