"""Ships and scenery for the tracer. Mitsuba lights each face in its mean colour; the paintwork is laid on after."""

import math
from collections.abc import Sequence

import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.renderer.mesh import Finish
from shiplab.renderer.scene.paintwork import blend, paint_at, sprayed, triple, weights_at
from shiplab.renderer.scene.solid import FINISH, NORMALS, Solid
from shiplab.renderer.scene.texture import apply, clamp, dot, fade, fractal, mix3, moved, times
from shiplab.renderer.scene.traced.daylight import Daylight, clear_color, develop, through_haze
from shiplab.renderer.scene.traced.engine import DISTANCE, FACE, SEA_V, SolidMesh, V
from shiplab.renderer.scene.waves import Waves, surface_m
from shiplab.renderer.scene.weather import Triple

_GLASS, _LAND = int(Finish.GLASS), int(Finish.LAND)
_SPREADS = (1, 2, 4, 7)  # pixels between the taps of each round of smoothing

# Channels of the light on solids: the sky's and what bounces, the share of the sun, and the surface that they are for.
_AMBIENT, _SUN, _NORMAL, _PLANE, _CHANNELS = 0, 3, 4, 7, 8


@inline
def _albedo(paint: Triple) -> Triple:
    return 0.015 + 0.8 * paint[0] ** 2, 0.015 + 0.8 * paint[1] ** 2, 0.015 + 0.8 * paint[2] ** 2


@kernel
def _face_albedos(solid: Solid, noise: np.ndarray) -> np.ndarray:
    """The paintwork averaged over four points of each face."""
    albedos = np.zeros((len(solid.faces), 3), np.float32)
    for face in range(len(solid.faces)):
        first, second, third = solid.faces[face]
        for b, c in ((1 / 3, 1 / 3), (1 / 6, 1 / 6), (2 / 3, 1 / 6), (1 / 6, 2 / 3)):
            edge = mix3(triple(solid.vertices, first, 0), triple(solid.vertices, second, 0), b / (1 - c))
            point, normal = mix3(edge, triple(solid.vertices, third, 0), c), blend(solid.table, face, NORMALS, b, c)
            paint = paint_at(solid.table, solid.textures, solid.markings, noise, face, b, c, point, normal, 5.0)
            for channel, share in enumerate(_albedo(paint)):
                albedos[face, channel] += share / 4
    return albedos


def solid_mesh(solids: Sequence[tuple[Solid, np.ndarray]], day: Daylight) -> SolidMesh:
    """Solids, each with its matrix to the world, as one mesh. Haze pales them, and so pales their reflections."""
    vertices, faces, albedos = [np.zeros((0, 3))], [np.zeros((0, 3), int)], [np.zeros((0, 3))]
    for solid, to_world in solids:
        faces.append(solid.faces + sum(map(len, vertices)))
        vertices.append(solid.vertices @ to_world[:3, :3].T + to_world[:3, 3])
        clear = np.exp(-day.haze_per_m * np.hypot(*vertices[-1][solid.faces[:, 0], :2].T))[:, None]
        albedos.append(_face_albedos(solid, fractal()) * clear + 1 - clear)
    return SolidMesh(np.concatenate(vertices), np.concatenate(faces), np.concatenate(albedos))


@inline
def is_solid(hit: np.ndarray) -> bool:
    """Whether a sample of `Tracer.hits` is on a ship or scenery."""
    return hit[DISTANCE] > 0 and hit[V] < SEA_V


@inline
def _to_hit(to_ray: np.ndarray, to_square: np.ndarray, x: float, y: float, distance: float) -> Triple:
    """From the camera to a hit. `to_square` gives the rays along which Mitsuba measured the distance."""
    square = apply(to_square, x, y, 1.0)
    return times(apply(to_ray, x, y, 1.0), distance / math.sqrt(dot(square, square)))


@inline
def _facing_normal(mesh: SolidMesh, face: int, ray: Triple) -> Triple:
    p, q, r = mesh.faces[face]
    a, b, c = triple(mesh.vertices, p, 0), triple(mesh.vertices, q, 0), triple(mesh.vertices, r, 0)
    e, f = (b[0] - a[0], b[1] - a[1], b[2] - a[2]), (c[0] - a[0], c[1] - a[1], c[2] - a[2])
    normal = (e[1] * f[2] - e[2] * f[1], e[2] * f[0] - e[0] * f[2], e[0] * f[1] - e[1] * f[0])
    return times(normal, math.copysign(1 / math.sqrt(dot(normal, normal) + 1e-40), -dot(normal, ray)))


@inline
def _likeness(light: np.ndarray, row: int, column: int, normal: Triple, distance: float, tolerance: float) -> float:
    """How nearly a pixel's light is for this same surface: 1 if it is, 0 if it faces elsewhere or lies far behind."""
    turned = clamp(dot(normal, triple(light[row], column, _NORMAL)))
    return turned**8 * clamp(1.5 - abs(light[row, column, _PLANE] - distance) / tolerance)


@kernel
def _gather(
    hits: np.ndarray, path_hits: np.ndarray, paths: np.ndarray, mesh: SolidMesh, to_ray: np.ndarray
) -> np.ndarray:
    """Each pixel's light, with the face's own colour taken out, from those of its paths that met the same surface."""
    light, scale = np.zeros((*hits.shape[:2], _CHANNELS), np.float32), len(paths) // len(hits)
    for row in range(len(hits)):
        for column in range(hits.shape[1]):
            if not is_solid(hits[row, column]):
                continue
            ray, out = apply(to_ray, column, row, 1.0), light[row, column]
            normal = _facing_normal(mesh, int(hits[row, column, FACE]), ray)
            out[_NORMAL:_PLANE], out[_PLANE] = normal, hits[row, column, DISTANCE]
            for sample in range(scale * scale):
                i, j = row * scale + sample // scale, column * scale + sample % scale
                if is_solid(path_hits[i, j]):
                    face = int(path_hits[i, j, FACE])
                    weight = clamp(dot(normal, _facing_normal(mesh, face, ray))) ** 8
                    out[_SUN] += weight
                    for channel in range(3):
                        out[channel] += weight * max(paths[i, j, channel], 0.0) / mesh.albedo[face, channel]
    return light


@kernel
def _smooth(light: np.ndarray, spread: int, pixel_rad: float) -> np.ndarray:
    """Pool each pixel's paths with those of eight others on the same surface."""
    pooled, (rows, columns, _) = light.copy(), light.shape
    for row in range(rows):
        for column in range(columns):
            distance, normal = light[row, column, _PLANE], triple(light[row], column, _NORMAL)
            if distance == 0:
                continue
            for i in range(row - spread, row + spread + 1, spread):
                for j in range(column - spread, column + spread + 1, spread):
                    if 0 <= i < rows and 0 <= j < columns and (i != row or j != column):
                        weight = _likeness(light, i, j, normal, distance, 8 * spread * pixel_rad * distance)
                        for channel in range(4):
                            pooled[row, column, channel] += weight * light[i, j, channel]
    return pooled


def light_on_solids(
    hits: np.ndarray, sunlit: np.ndarray, path_hits: np.ndarray, paths: np.ndarray, mesh: SolidMesh, to_ray: np.ndarray
) -> np.ndarray:
    """The light at each pixel of a window: sharp from the sun, and smoothed from the noisy `paths` for the rest."""
    light = _gather(hits, path_hits, paths, mesh, to_ray)
    for spread in _SPREADS:
        light = _smooth(light, spread, float(np.linalg.norm(to_ray[:, 0])))
    light[..., :_SUN] /= light[..., _SUN, None] + 1e-9
    light[..., _PLANE] *= light[..., _SUN] > 1e-3
    light[..., _SUN] = sunlit > 0
    return light


@inline
def _light_at(
    light: np.ndarray, y: float, x: float, normal: Triple, distance: float, tolerance: float, day: Daylight
) -> tuple[Triple, float]:
    """The ambient light and share of the sun at a place between pixels. Wires that no pixel hit are in the open."""
    total, sun = 2e-3, 2e-3
    ambient = times(mix3(day.skylight, day.sunlight, 0.1), total * (0.8 + 0.2 * normal[2]))
    for i in range(max(round(y) - 1, 0), min(round(y) + 2, light.shape[0])):
        for j in range(max(round(x) - 1, 0), min(round(x) + 2, light.shape[1])):
            weight = _likeness(light, i, j, normal, distance, tolerance) * fade(1.6 * ((i - y) ** 2 + (j - x) ** 2))
            here = times(triple(light[i], j, _AMBIENT), weight)
            ambient = (ambient[0] + here[0], ambient[1] + here[1], ambient[2] + here[2])
            total, sun = total + weight, sun + weight * light[i, j, _SUN]
    return times(ambient, 1 / total), sun / total


@inline
def _lit(paint: Triple, finish: int, ray: Triple, normal: Triple, ambient: Triple, sun: float, day: Daylight) -> Triple:
    """Diffuse paint under a thin gloss, which reflects the sky and the sun."""
    albedo, facing = _albedo(paint), clamp(-dot(ray, normal))
    bounce = (ray[0] + 2 * facing * normal[0], ray[1] + 2 * facing * normal[1], ray[2] + 2 * facing * normal[2])
    gloss = 0.0 if finish == _LAND else (0.09 if finish == _GLASS else 0.015) + 0.2 * (1 - facing) ** 5
    sky = times(clear_color(day, bounce), gloss * clamp(0.6 + 4 * bounce[2]) * clamp(ambient[2] / day.skylight[2]))
    sun *= clamp(dot(normal, day.sun))
    gleam = 14 * gloss * clamp(dot(bounce, day.sun)) ** 24
    return (
        albedo[0] * ambient[0] + sun * day.sunlight[0] * (albedo[0] + gleam) + sky[0],
        albedo[1] * ambient[1] + sun * day.sunlight[1] * (albedo[1] + gleam) + sky[1],
        albedo[2] * ambient[2] + sun * day.sunlight[2] * (albedo[2] + gleam) + sky[2],
    )


@kernel
def shade_solid(
    sums: np.ndarray, hits: np.ndarray, left: int, top: int, light: np.ndarray, light_left: int, light_top: int,
    solid: Solid, first_face: int, to_world: np.ndarray, to_sea: np.ndarray, spray_m: float, mesh: SolidMesh,
    to_ray: np.ndarray, to_square: np.ndarray, day: Daylight, waves: Waves, noise: np.ndarray,
) -> None:  # fmt: skip
    """Add the developed colour of each of a tile's samples that hit this solid. A pixel shades a face only once."""
    scale, table = len(hits) // len(sums), solid.table
    to_ship, pixel_rad = np.linalg.inv(to_world), math.sqrt(np.sum(to_ray[:, 0] ** 2))
    for row in range(len(sums)):
        for column in range(sums.shape[1]):
            shaded, color = -1, (0.0, 0.0, 0.0)
            for turn in range(scale * scale):
                down, across = divmod((turn + scale * scale // 2) % (scale * scale), scale)
                hit = hits[row * scale + down, column * scale + across]
                face = int(hit[FACE]) - first_face
                if not (is_solid(hit) and 0 <= face < len(table)):
                    continue
                if face != shaded:
                    shaded = face
                    x, y = left + column + (across + 0.5) / scale - 0.5, top + row + (down + 0.5) / scale - 0.5
                    ray = _to_hit(to_ray, to_square, x, y, hit[DISTANCE])
                    point, distance = moved(to_ship, (ray[0], ray[1], ray[2] + waves.eye_m)), math.sqrt(dot(ray, ray))
                    ray, pixel_m = times(ray, 1 / distance), distance * pixel_rad
                    b, c = weights_at(table, face, point)
                    normal = blend(table, face, NORMALS, b, c)
                    paint = paint_at(table, solid.textures, solid.markings, noise, face, b, c, point, normal, pixel_m)
                    east, north, above = moved(to_sea, point)
                    if spray_m > 0 and above < 2 * spray_m + 3.5 * waves.sigma_m:
                        above -= surface_m(waves, east, north, distance)
                        paint = sprayed(paint, solid.markings, noise, waves, point, above, spray_m)
                    flat = _facing_normal(mesh, face + first_face, ray)
                    normal = apply(to_world, normal[0], normal[1], normal[2])
                    normal = times(normal, math.copysign(1.0, dot(normal, flat)))
                    ambient, sun = _light_at(
                        light, y - light_top, x - light_left, flat, hit[DISTANCE], 12 * pixel_m, day
                    )
                    color = _lit(paint, int(table[face, FINISH]), ray, normal, ambient, sun, day)
                    color = develop(through_haze(day, color, ray, distance))
                for channel in range(3):
                    sums[row, column, channel] += color[channel]
