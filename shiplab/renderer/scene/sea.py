"""The sea: rays marched over the waves, lit by the sky they reflect.

A row of rays goes through each stage together. One ray's stages form a long chain, so working across the row is
what lets the processor overlap and vectorise them. Rays are farther apart where ripples are so near that they
are blurs, and the pixels between are blended.
"""

import math

import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.renderer.scene.sky import SKY_TABLE_PX
from shiplab.renderer.scene.texture import apply, clamp, dot, fade, mix, mix3, times
from shiplab.renderer.scene.waves import FINEST_RIPPLE, Waves, ripple_at, steepness, surface_m, swell_m
from shiplab.renderer.scene.weather import Weather

# Rows of the scratch table, which has a column for each ray.
_X, _Y, _Z, _COVER, _DISTANCE, _FARTHEST, _BEFORE, _GAP, _ALONG, _ACROSS, _CHOP, _RISE, _FOAM = range(13)
_MIRROR, _TILT, _BOUNCE, _GLITTER, _CLEAR, _RED, _GREEN, _BLUE, _ROWS = range(13, 22)
_WIDTH = 32  # a fixed width tells the compiler that the rows do not overlap
_WIDEST_STRIDE = 8  # pixels between rays
SEA_BAND = _WIDEST_STRIDE * (_WIDTH - 1)  # the columns that one call paints


@inline
def _reach(height_m: float, down: float, curvature: float) -> float:
    """The distance at which a ray that falls `down` a metre has lost this height over the sea."""
    return 2 * height_m / (down + math.sqrt(max(down * down - 2 * curvature * height_m, 0.0)))


@inline
def _aim(
    s: np.ndarray,
    to_ray: np.ndarray,
    row: int,
    start: int,
    stride: int,
    waves: Waves,
    curvature: float,
    pixel_rad: float,
) -> None:
    """Each ray, how much of its pixel is sea, and the stretch of it that lies among the waves."""
    dip, eye_m = math.sqrt(2 * curvature * waves.eye_m), waves.eye_m
    first, step = apply(to_ray, start, row, 1.0), apply(to_ray, stride, 0.0, 0.0)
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


@inline
def _color(s: np.ndarray, weather: Weather, sky: np.ndarray, start: int, stride: int) -> None:
    """Each ray's displayed colour, from 0 to 255."""
    deep = (weather.water[0] ** 2, weather.water[1] ** 2, weather.water[2] ** 2)
    foam, glint = times(mix3(weather.skylight, weather.sunlight, 0.35), 1.45), times(weather.sunlight, 2.0)
    for i in range(_WIDTH):
        at, step = np.uint64(min((start + i * stride) // SKY_TABLE_PX, len(sky) - 1)), np.uint64(s[_BOUNCE, i])
        s[_RED, i], s[_GREEN, i], s[_BLUE, i] = sky[at, step, 0], sky[at, step, 1], sky[at, step, 2]
    for i in range(_WIDTH):
        light = mix3(times(deep, 1 + 0.12 * s[_RISE, i]), (s[_RED, i], s[_GREEN, i], s[_BLUE, i]), s[_MIRROR, i])
        r, g, b = mix3(mix3(light, glint, s[_GLITTER, i]), foam, s[_FOAM, i])
        r, g, b = mix3(weather.horizon, (math.sqrt(r), math.sqrt(g), math.sqrt(b)), s[_CLEAR, i])
        s[_RED, i], s[_GREEN, i], s[_BLUE, i] = 255 * clamp(r) + 0.5, 255 * clamp(g) + 0.5, 255 * clamp(b) + 0.5


@inline
def _packed(s: np.ndarray, i: int) -> int:
    return int(s[_RED, i]) << 8 | int(s[_GREEN, i]) << 24 | int(s[_BLUE, i]) << 40 | 0x8000800080


@inline
def _spread(
    s: np.ndarray, colors: np.ndarray, distances: np.ndarray, water: np.ndarray, start: int, stop: int, stride: int
) -> None:
    """Blend the rays' colours across a row's pixels, over the sky at the horizon.

    A colour is one integer with 16 bits a channel, 8 of them a fraction, so one addition steps all three.
    """
    shift = (stride > 1) + (stride > 2) + (stride > 4)
    following = _packed(s, 0)
    for i in range((stop - start + stride - 1) >> shift):
        color, following = following, _packed(s, i + 1)
        change, cover, first = (following - color) >> shift, s[_COVER, i], start + i * stride
        distance = np.float32(s[_DISTANCE, i] if cover > 0.5 else np.inf)
        tilt, mirror = np.float32(s[_TILT, i]), np.float32(s[_MIRROR, i])
        for column in range(np.uint64(first), np.uint64(min(first + stride, stop))):
            red, green, blue = color >> 8 & 255, color >> 24 & 255, color >> 40
            if cover < 1:
                red = int(mix(1.0 * colors[column, 0], 1.0 * red, cover) + 0.5)
                green = int(mix(1.0 * colors[column, 1], 1.0 * green, cover) + 0.5)
                blue = int(mix(1.0 * colors[column, 2], 1.0 * blue, cover) + 0.5)
            colors[column, 0], colors[column, 1], colors[column, 2], distances[column] = red, green, blue, distance
            half = np.uint64(column >> np.uint64(1))
            water[half, 0], water[half, 1] = tilt, mirror
            color += change


@kernel
def paint_sea(
    image: np.ndarray, distance_m: np.ndarray, water: np.ndarray, to_ray: np.ndarray, weather: Weather, waves: Waves,
    sky: np.ndarray, noise: np.ndarray, curvature: float, across: int, down: int, start: int, stop: int,
) -> None:  # fmt: skip
    """Paint up to SEA_BAND columns of sea over an image of the sky, from the bottom up, and give each pixel a distance.

    Rays are at least `across` and `down` pixels apart. `water` (rows, half the columns, 2) gets the sea's tilt towards
    the camera and the share of light that it reflects.
    """
    pixel_rad = down * math.sqrt(to_ray[0, 1] ** 2 + to_ray[1, 1] ** 2 + to_ray[2, 1] ** 2)
    s, active = np.zeros((_ROWS, _WIDTH)), np.empty(_WIDTH, np.uint64)
    reached, stride = np.zeros(SEA_BAND + 1), across  # how far the ray below each column got
    for row in range(len(image) - 1, -1, -down):
        if min(apply(to_ray, start, row, 1.0)[2], apply(to_ray, stop, row, 1.0)[2]) > pixel_rad:
            for skipped in range(max(row - down + 1, 0), row + 1):
                for column in range(np.uint64(start), np.uint64(stop)):
                    distance_m[skipped, column] = np.inf
            continue
        farthest = 0.0
        for left in range(start, stop, stride * (_WIDTH - 1)):
            for i in range(_WIDTH):
                s[_DISTANCE, i] = reached[left - start + i * stride]
            _aim(s, to_ray, row, left, stride, waves, curvature, pixel_rad)
            _march(s, active, waves, curvature)
            for i in range(_WIDTH - 1):
                farthest = max(farthest, s[_DISTANCE, i])
                reached[left - start + i * stride] = s[_DISTANCE, i]
                for between in range(across, stride, across):
                    reached[left - start + i * stride + between] = min(s[_DISTANCE, i], s[_DISTANCE, i + 1])
            if left + stride * (_WIDTH - 1) >= stop:
                reached[left - start + stride * (_WIDTH - 1)] = s[_DISTANCE, _WIDTH - 1]
            _ripple(s, weather, waves, noise, pixel_rad)
            _reflect(s, weather, waves)
            _color(s, weather, sky, left, stride)
            for line in range(max(row - down + 1, 0), row + 1):
                right = min(left + stride * (_WIDTH - 1), stop)
                _spread(s, image[line], distance_m[line], water[line], left, right, stride)
        finest_px = down / (farthest * pixel_rad * FINEST_RIPPLE * waves.texels_per_m)
        stride = across
        while stride < min(_WIDEST_STRIDE, 4 * across) and stride < finest_px * across / 2:
            stride *= 2
