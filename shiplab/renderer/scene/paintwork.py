"""The colour of a point on a solid: corner colours, textures and procedural finishes."""

import math

import numpy as np

from shiplab.compiled import inline
from shiplab.renderer.mesh import Finish
from shiplab.renderer.scene.solid import COLORS, FINISH, FIRST, ORIGIN, SECOND, TEXTURE, UV, Markings
from shiplab.renderer.scene.texture import clamp, color_at, corners, dot, mix3, noise_at, times
from shiplab.renderer.scene.waves import Waves
from shiplab.renderer.scene.weather import Triple

_HULL, _CABIN, _RIBBED, _GLASS, _LAND = (int(Finish[name]) for name in ("HULL", "CABIN", "RIBBED", "GLASS", "LAND"))


@inline
def triple(table: np.ndarray, face: int, at: int) -> Triple:
    """Three columns of a face's row."""
    return table[face, at], table[face, at + 1], table[face, at + 2]


@inline
def blend(table: np.ndarray, face: int, at: int, b: float, c: float) -> Triple:
    """Interpolate the triples at a face's corners."""
    p, q, r, a = triple(table, face, at), triple(table, face, at + 3), triple(table, face, at + 6), 1 - b - c
    return a * p[0] + b * q[0] + c * r[0], a * p[1] + b * q[1] + c * r[1], a * p[2] + b * q[2] + c * r[2]


@inline
def weights_at(table: np.ndarray, face: int, point: Triple) -> tuple[float, float]:
    """The weights of a face's second and third corners at a point of it."""
    origin = triple(table, face, ORIGIN)
    local = (point[0] - origin[0], point[1] - origin[1], point[2] - origin[2])
    b = clamp(dot(local, triple(table, face, FIRST)))
    return b, min(clamp(dot(local, triple(table, face, SECOND))), 1 - b)


@inline
def _stripes(position: float, duty: float, blur: float) -> float:
    """Stripes of period 1 that fade to their mean as a pixel, `blur` periods wide, grows."""
    sharp = clamp(0.5 + (0.5 * duty - abs(position - math.floor(position) - 0.5)) / blur)
    return sharp + (duty - sharp) * clamp(2 * blur - 0.5)


@inline
def _hull(color: Triple, marks: Markings, noise: np.ndarray, along: float, z: float, pixel_m: float) -> Triple:
    band = clamp(0.5 + (z - marks.band_from) / pixel_m) * clamp(0.5 + (marks.band_to - z) / pixel_m)
    cell = 0.07 * marks.deck
    if abs(along) < marks.letters_half_length and 0.48 * marks.deck <= z < 0.83 * marks.deck:
        column, row = math.floor(along / cell), min(int((z - 0.48 * marks.deck) / cell), 4)
        strokes = ((column >> 2) + int(marks.shift)) * 2654435761 >> 9
        upright, bar = column & 1 == 0, row & 1 == 0
        inked = (upright and strokes >> (column & 3) & 3 != 0) or (bar and strokes >> (8 + row) & 1 == 1)
        band = max(band, (column & 3 != 3 and inked) * min(cell / pixel_m, 1.0))
    color = mix3(color, marks.trim_color, band)
    color = mix3(color, marks.boot_color, clamp(0.5 + (marks.boot_top - z) / pixel_m))
    streak = noise_at(noise, 13 * along / marks.unit + marks.shift, 1.1 * z / marks.unit)
    color = mix3(color, (0.42, 0.27, 0.18), clamp(0.5 * (streak - 2.0 + 1.3 * marks.rust)) * 0.6)
    return times(color, (1 + 0.015 * streak) * (0.72 + 0.28 * clamp(9 * z / marks.deck)))


@inline
def paint_at(
    table: np.ndarray, textures: np.ndarray, marks: Markings, noise: np.ndarray, face: int, b: float, c: float,
    point: Triple, normal: Triple, pixel_m: float,
) -> Triple:  # fmt: skip
    """The displayed colour of a point under white light. `b` and `c` weigh the face's second and third corners."""
    color, finish = blend(table, face, COLORS, b, c), int(table[face, FINISH])
    if table[face, TEXTURE] >= 0:
        size, image = textures.shape[1], textures[int(table[face, TEXTURE])]
        u = (1 - b - c) * table[face, UV] + b * table[face, UV + 2] + c * table[face, UV + 4]
        v = (1 - b - c) * table[face, UV + 1] + b * table[face, UV + 3] + c * table[face, UV + 5]
        x0, x1, y0, y1, fx, fy = corners(u * size - 0.5, (1 - v) * size - 0.5, size)
        upper = mix3(color_at(image, y0, x0), color_at(image, y0, x1), fx)
        texel = mix3(upper, mix3(color_at(image, y1, x0), color_at(image, y1, x1), fx), fy)
        return color[0] * texel[0], color[1] * texel[1], color[2] * texel[2]
    along, z = point[0] if abs(normal[0]) < 0.8 else point[1], point[2]
    if finish == _LAND:
        patch = noise_at(noise, 0.11 * point[0], 0.5 * z + 0.03 * point[1])
        trees = noise_at(noise, 1.7 * point[0], 2.9 * z + 0.4 * point[1])
        return times(mix3(color, (0.5, 0.46, 0.36), clamp(0.6 * patch - 0.45)), 1 + 0.07 * patch + 0.15 * trees)
    if finish == _HULL:
        color = _hull(color, marks, noise, along, z, pixel_m)
    elif finish == _CABIN and abs(normal[2]) < 0.5:
        rows = _stripes(z / marks.window, 0.3, pixel_m / marks.window)
        pitch = marks.window * (0.55 + marks.shift / 400)
        color = mix3(
            color, (0.12, 0.16, 0.2), 0.9 * rows * _stripes(along / pitch, 0.62 - marks.shift / 800, pixel_m / pitch)
        )
    elif finish == _RIBBED:
        color = times(color, 1 - 0.2 * _stripes(along / 0.9, 0.4, pixel_m / 0.9))
    elif finish == _GLASS:
        color = mix3(color, (0.8, 0.8, 0.8), _stripes(along / (0.5 * marks.window), 0.16, 2 * pixel_m / marks.window))
    grime = noise_at(noise, 4 * (point[0] + point[1]) / marks.unit, 5 * (z + 0.5 * point[1]) / marks.unit + marks.shift)
    return times(color, 0.98 + (0.015 + 0.03 * marks.rust) * grime)


@inline
def sprayed(
    paint: Triple, marks: Markings, noise: np.ndarray, waves: Waves, point: Triple, above_m: float, spray_m: float
) -> Triple:
    """Paint under the froth that a ship throws up its sides, highest at the bow."""
    froth = noise_at(noise, 9 * point[0] / marks.unit, 25 * above_m / marks.unit + 40 * waves.tiles[3, 0, 0, 0])
    reach = spray_m * (0.25 + 0.2 * froth + clamp(point[0] / (50 * marks.unit)) ** 6)
    return mix3(paint, (0.9, 0.93, 0.94), 0.85 * clamp(3 * (reach - above_m) / spray_m))
