"""Drawing a solid into a frame: rasterised with several samples a pixel, shaded once a face."""

import math
from typing import NamedTuple

import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.renderer.raster import sample_offset
from shiplab.renderer.scene.paintwork import blend, paint_at, sprayed, weights_at
from shiplab.renderer.scene.solid import NORMALS, Solid
from shiplab.renderer.scene.texture import apply, clamp, color_at, dot, fade, mix, mix3, moved, put, times
from shiplab.renderer.scene.waves import Waves, surface_m
from shiplab.renderer.scene.weather import Triple, Weather

_ALIKE_LEVELS = 4


class Canvas(NamedTuple):
    """A frame being drawn. Owners are 0 for sea and sky, -1 for scenery, and count ships from 1."""

    image: np.ndarray
    distance_m: np.ndarray
    owner: np.ndarray


class View(NamedTuple):
    """One solid as one camera sees it. Vectors are in the solid's own frame."""

    points: np.ndarray  # (u, v, 1 / depth)
    faces: np.ndarray  # in front of the camera
    parents: np.ndarray  # the solid's face for each of those
    to_ray: np.ndarray
    eye: Triple
    sun: Triple
    to_sea: np.ndarray  # 3x4: east, north and height above the local water
    shadow: np.ndarray
    to_shadow: np.ndarray
    spray_m: float


@inline
def _sunlit(shadow: np.ndarray, to_shadow: np.ndarray, point: Triple, normal: Triple) -> float:
    """The share of the four nearest shadow texels that do not hide the sun."""
    lift = 1.5 * to_shadow[3, 3]
    x, y, z = moved(to_shadow, (point[0] + lift * normal[0], point[1] + lift * normal[1], point[2] + lift * normal[2]))
    i, j = math.floor(x), math.floor(y)
    if not (0 <= i < shadow.shape[1] - 1 and 0 <= j < shadow.shape[0] - 1):
        return 1.0
    z += lift
    upper = mix(1.0 * (shadow[j, i] < z), 1.0 * (shadow[j, i + 1] < z), x - i)
    return mix(upper, mix(1.0 * (shadow[j + 1, i] < z), 1.0 * (shadow[j + 1, i + 1] < z), x - i), y - j)


@inline
def _light(weather: Weather, paint: Triple, sky: float, sun: float, shine: float) -> Triple:
    """Light a displayed colour, rolling highlights off instead of clipping them."""
    r = (paint[0] * paint[0] + 0.012) * (
        sky * weather.skylight[0] + sun * weather.sunlight[0]
    ) + shine * weather.sunlight[0]
    g = (paint[1] * paint[1] + 0.012) * (
        sky * weather.skylight[1] + sun * weather.sunlight[1]
    ) + shine * weather.sunlight[1]
    b = (paint[2] * paint[2] + 0.012) * (
        sky * weather.skylight[2] + sun * weather.sunlight[2]
    ) + shine * weather.sunlight[2]
    gain = 1.2 / (1 + 0.3 * g)
    return math.sqrt(r * gain), math.sqrt(g * gain), math.sqrt(b * gain)


@inline
def wet_band_m(sigma_m: float, spray_m: float) -> float:
    """How far above and below its mean level the water may reach on a hull."""
    return 3.5 * sigma_m + 2 * spray_m + 1e-9


@inline
def is_hidden(owner: int, behind_m: float, distance_m: float, sea_hides: bool) -> bool:
    """Whether what a pixel already shows is in front. Sea distances are coarse, so only a clearly nearer crest is."""
    return behind_m < distance_m if owner else sea_hides and behind_m < 0.9 * distance_m


@inline
def _visits(
    found: np.ndarray, first: int, samples: int, lowest: np.ndarray, highest: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """A row's columns that hold any face, the even ones first. Also finds the range of faces in each."""
    for k in range(samples):
        faces = found[first + k]
        for column in range(len(faces)):
            lowest[column] = min(lowest[column], faces[column]) if k else faces[column]
        for column in range(len(faces)):
            highest[column] = max(highest[column], faces[column]) if k else faces[column]
    count = 0
    for parity in range(2):
        for half in range((len(order) + 1 - parity) // 2):
            if highest[np.uint64(2 * half + parity)] >= 0:
                order[count] = 2 * half + parity
                count += 1
    return order[:count]


@inline
def _blended(image: np.ndarray, row: int, column: int) -> bool:
    """Give a pixel the mean of its two neighbours, if they are so alike that shading it would add nothing."""
    for channel in range(3):
        if abs(np.int32(image[row, column - 1, channel]) - np.int32(image[row, column + 1, channel])) > _ALIKE_LEVELS:
            return False
    for channel in range(3):
        image[row, column, channel] = (image[row, column - 1, channel] + image[row, column + 1, channel] + 1) >> 1
    return True


@kernel
def draw_solid(
    canvas: Canvas, solid: Solid, view: View, weather: Weather, waves: Waves, noise: np.ndarray, owner: int,
    sea_hides: bool, found: np.ndarray, nearness: np.ndarray, samples: int, left: int, top: int,
) -> int:  # fmt: skip
    """Shade a rasterised window. Returns how many pixels the solid would own if no other stood in front."""
    width, height = found.shape[1], len(found) // samples
    image, distances, owners = canvas
    table, textures, marks, skyline, to_skyline = (
        solid.table,
        solid.textures,
        solid.markings,
        solid.skyline,
        solid.to_skyline,
    )
    to_ray, to_sea, shadow, to_shadow, parents, eye = (
        view.to_ray,
        view.to_sea,
        view.shadow,
        view.to_shadow,
        view.parents,
        view.eye,
    )
    pixel_rad = math.sqrt(to_ray[0, 0] ** 2 + to_ray[1, 0] ** 2 + to_ray[2, 0] ** 2)
    offsets = np.array([sample_offset(k, samples) for k in range(samples)])
    wet_m, middle, whole = wet_band_m(waves.sigma_m, view.spray_m), samples // 2, 0
    fine_m = min(0.1 * marks.unit, 0.12 * marks.window)  # smaller pixels cannot miss a window or a letter
    lowest, highest, order = np.empty(width, np.int32), np.empty(width, np.int32), np.empty(width, np.int64)
    plain, faces = np.full(width, -1), len(view.faces)  # the row and face of the last pixel that one shading filled
    for row in range(top, top + height):
        first = (row - top) * samples
        for column in _visits(found, first, samples, lowest, highest, order):
            centre, uniform = lowest[column], lowest[column] == highest[column]
            inside = (
                column & 1 and column < width - 1 and plain[column - 1] == plain[column + 1] == row * faces + centre
            )
            column += left
            behind_m, behind = distances[row, column], owners[row, column]
            total, color, shaded, drawn = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), -1, 0
            for turn in range(samples):
                k = middle + turn - samples * (middle + turn >= samples)
                piece = found[first + k, column - left]
                if piece < 0:
                    continue
                ray = times(
                    apply(to_ray, column + offsets[k][0], row + offsets[k][1], 1.0),
                    1 / nearness[first + k, column - left],
                )
                point, distance = (eye[0] + ray[0], eye[1] + ray[1], eye[2] + ray[2]), math.sqrt(dot(ray, ray))
                east, north, above = moved(to_sea, point)
                pixel_m = distance * pixel_rad
                dry = above > wet_m + 2 * pixel_m
                if not dry:
                    if uniform and above < -wet_m - 2 * pixel_m:
                        break
                    if above < -wet_m:
                        continue
                    above -= surface_m(waves, east, north, distance)
                if above <= 0 or (behind == 0 and is_hidden(0, behind_m, distance, sea_hides)):
                    continue
                whole += turn == 0
                if is_hidden(behind, behind_m, distance, sea_hides):
                    continue
                if turn == 0:
                    distances[row, column], owners[row, column] = distance, owner
                if inside and uniform and dry and turn == 0 and pixel_m < fine_m and _blended(image, row, column):
                    break
                if piece != shaded:
                    shaded, face = piece, parents[piece]
                    b, c = weights_at(table, face, point)
                    normal = blend(table, face, NORMALS, b, c)
                    normal = times(normal, -1.0 if dot(normal, ray) > 0 else 1.0)
                    paint = paint_at(table, textures, marks, noise, face, b, c, point, normal, pixel_m)
                    if above < 2 * view.spray_m:
                        paint = sprayed(paint, marks, noise, waves, point, above, view.spray_m)
                    sun = dot(normal, view.sun)
                    sun = sun * _sunlit(shadow, to_shadow, point, normal) if sun > 0 else 0.0
                    gleam = clamp((dot(ray, view.sun) - 2 * dot(ray, normal) * dot(normal, view.sun)) / distance) ** 8
                    x, y, _ = moved(to_skyline, point)
                    buried = (
                        skyline[min(max(int(y), 0), skyline.shape[0] - 1), min(max(int(x), 0), skyline.shape[1] - 1)]
                        - point[2]
                    )
                    sky = (0.8 + 0.3 * normal[2] + 0.13 * dot(normal, view.sun)) * (
                        1 - 0.4 * clamp(buried / solid.half_beam_m)
                    )
                    color = _light(weather, paint, sky, sun, 0.12 * gleam * gleam * sun)
                    color = mix3(weather.horizon, color, fade(weather.haze_per_m * distance))
                if uniform and dry and turn == 0:
                    total, drawn, plain[column - left] = times(color, samples), samples, row * faces + centre
                    break
                total, drawn = (total[0] + color[0], total[1] + color[1], total[2] + color[2]), drawn + 1
            if drawn:
                put(image, row, column, mix3(color_at(image, row, column), times(total, 1 / drawn), drawn / samples))
    return whole
