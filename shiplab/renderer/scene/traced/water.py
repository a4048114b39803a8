"""The sea for the tracer: the same waves as a mesh of rings round the camera, with ripples as a normal map."""

import math
from collections.abc import Sequence

import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.geometry.camera import Camera
from shiplab.media.executor import in_bands
from shiplab.renderer.scene.paintwork import triple
from shiplab.renderer.scene.texture import apply, clamp, dot, fade, fractal, mix3, times
from shiplab.renderer.scene.traced.daylight import Daylight, clear_color, develop, through_haze
from shiplab.renderer.scene.traced.engine import DISTANCE, REACH_M, SEA_V, SeaMesh, U, V
from shiplab.renderer.scene.waves import Waves, ripple_at, steepness, surface_m, swell_m
from shiplab.renderer.scene.weather import Triple, Weather

_FAR_M = 0.3 * REACH_M
_RING_STEP = 0.015  # of the distance
_UNSEEN_WAVE_PX = 0.1
_SPOKE_PX = 8
_MOST_RINGS_A_SHIP = 240


def _in_view(camera: Camera) -> tuple[float, float, float]:
    """The least and greatest azimuth of the sea in view, and the steepest fall of a ray, all in radians."""
    width, height = camera.image_size
    pixels = np.dstack(np.meshgrid(np.linspace(-2, width + 1, 17), np.linspace(-2, height + 1, 17)))
    rays = camera.rays(pixels.reshape(-1, 2))
    ahead = math.radians(camera.azimuth_deg or 0)
    turns = (np.arctan2(rays[:, 0], rays[:, 1]) - ahead + math.pi) % (2 * math.pi) - math.pi
    if np.ptp(turns) > math.pi:  # the camera sees straight down, or straight up
        return ahead - math.pi, ahead + math.pi, math.pi / 2
    return ahead + turns.min(), ahead + turns.max(), max(-math.asin(rays[:, 2].min()), 0.01)


@kernel
def _rings(waves: Waves, wavelength_m: float, focal_px: float, nearest_m: float, spans: np.ndarray) -> np.ndarray:
    """Distances that are close together where waves show, and closer in the (from, to) `spans` where ships lie."""
    rings = [1e-4 * waves.eye_m]
    while rings[-1] < _FAR_M:
        distance = rings[-1]
        step = 0.15 * distance + 0.02 * waves.eye_m
        if distance + step > nearest_m and swell_m(waves, distance) * focal_px > _UNSEEN_WAVE_PX * distance:
            step = min(max(_RING_STEP * distance, wavelength_m / 14), step / 3)
            for start, stop in spans:
                if start - step < distance < stop:
                    step = min(step, max(wavelength_m / 10, (stop - start) / _MOST_RINGS_A_SHIP, distance / focal_px))
        rings.append(distance + step)
    return np.array(rings)


@kernel
def _surface(waves: Waves, rings: np.ndarray, spokes: np.ndarray, curvature: float) -> np.ndarray:
    vertices, east, north = np.empty((len(rings), len(spokes), 3)), np.sin(spokes), np.cos(spokes)
    for ring, distance in enumerate(rings):
        for spoke in range(len(spokes)):
            x, y = distance * east[spoke], distance * north[spoke]
            rise = surface_m(waves, x, y, math.hypot(distance, waves.eye_m))
            vertices[ring, spoke] = x, y, rise - 0.5 * curvature * distance**2
    return vertices


@kernel
def _paint_ripples(
    normals: np.ndarray, foam: np.ndarray, distances: np.ndarray, azimuths: np.ndarray, weather: Weather, waves: Waves,
    noise: np.ndarray, pixel_rad: float, start: int, stop: int,
) -> None:  # fmt: skip
    east, north = np.sin(azimuths), np.cos(azimuths)
    for row in range(start, stop):
        distance = distances[row]
        step_m = max(_RING_STEP * distance, weather.wavelength_m / 14)
        down = waves.eye_m / distance
        footprint_m = math.hypot(distance, waves.eye_m) * pixel_rad * (1.3 + min(0.5 / down, waves.eye_m / 2, 2.5))
        for column in range(len(azimuths)):
            x, y = east[column], north[column]
            along, across, chop, _, foam[row, column] = ripple_at(
                weather, waves, noise, distance * x, distance * y, footprint_m
            )
            slope_east, slope_north = along * waves.cos - across * waves.sin, along * waves.sin + across * waves.cos
            sideways, facing = slope_east * y - slope_north * x, slope_east * x + slope_north * y + down / 2
            # Slopes that face away are hidden, so those that are seen lean to the camera and reflect upwards.
            spread = chop + 0.5 * steepness(weather)
            outward = 0.5 * (facing + math.sqrt(facing * facing + 3 * spread * spread)) - down / 2
            if distance < 20 * weather.wavelength_m:  # a ray must leave above the triangle that it met
                rise, beyond = surface_m(waves, distance * x, distance * y, distance), distance + step_m
                slope = (surface_m(waves, beyond * x, beyond * y, beyond) - rise) / step_m
                outward = max(outward, 0.5 * (slope - down + rise / distance) + 0.03)
            half = 0.5 / math.sqrt(1 + sideways * sideways + outward * outward)
            normals[row, column] = 0.5 - sideways * half, 0.5 - outward * half, 0.5 + half


def sea_mesh(
    camera: Camera, weather: Weather, waves: Waves, curvature: float, spans: Sequence[tuple[float, float]], scale: int
) -> tuple[SeaMesh, np.ndarray]:
    """The water all round the camera, finest where it is in view, and the foam at each texel of its normal map."""
    (first, last, steepest), focal_px, eye_m = _in_view(camera), camera.matrix[0, 0], camera.height_m
    nearest_m = max(eye_m - 3 * swell_m(waves, eye_m), 0.3 * eye_m) / math.tan(steepest)
    rings = _rings(waves, weather.wavelength_m, focal_px, nearest_m, np.array(spans, float).reshape(-1, 2))
    across_px = min((last - first) * focal_px, 2 * max(camera.image_size))
    behind = np.linspace(last, first + 2 * math.pi, 17)[1:] if last - first < 6 else np.empty(0)
    spokes = np.concatenate([np.linspace(first, last, max(math.ceil(across_px / _SPOKE_PX), 64)), behind])
    corner = (np.arange(len(rings) - 1)[:, None] * len(spokes) + np.arange(len(spokes) - 1)).reshape(-1, 1)
    faces = (corner + np.array([0, 1, len(spokes), 1, len(spokes) + 1, len(spokes)])).reshape(-1, 3)

    # A row of the normal map is about a pixel tall, on level water or on the face of a wave. Rows do not depend on
    # where ships lie, so the water does not flicker as they move.
    ladder = np.geomspace(rings[0], rings[-1], 2000)
    swell = np.minimum(waves.sigma_m, 0.2 * eye_m + 0.0012 * ladder)
    per_m = (eye_m + swell * ladder / (weather.wavelength_m / 4 + _RING_STEP * ladder)) / (ladder**2 + eye_m**2)
    rows = SEA_V + 1 + np.cumsum(focal_px * per_m * np.gradient(ladder))
    top, bottom = np.interp(nearest_m, ladder, rows), rows[-1]
    size = (math.ceil(scale * min(bottom - top + 2, 3 * max(camera.image_size))), math.ceil(scale * across_px))
    distances = np.interp(top + (bottom - top) * (np.arange(size[0]) + 0.5) / size[0], rows, ladder)
    azimuths = first + (last - first) * (np.arange(size[1]) + 0.5) / size[1]
    normals, foam = np.empty((*size, 3), np.float32), np.empty(size, np.float32)
    fixed = (normals, foam, distances, azimuths, weather, waves, fractal(), 1 / (focal_px * scale))
    in_bands(lambda start, stop: _paint_ripples(*fixed, start, stop), len(normals), 64)

    # The fraction keeps far rings apart, which would otherwise share a row to within rounding.
    uv = np.dstack(np.meshgrid(spokes, np.interp(rings, ladder, rows) + 1e-3 * np.arange(len(rings))))
    to_texture = np.linalg.inv(np.array([[last - first, 0, first], [0, bottom - top, top], [0, 0, 1]]))
    vertices = _surface(waves, rings, spokes, curvature)
    return SeaMesh(vertices.reshape(-1, 3), faces, uv.reshape(-1, 2), normals, to_texture), foam


@inline
def _glitter(day: Daylight, ray: Triple, normal: Triple, roughness: float) -> float:
    """The sun's reflection in the ripples that are too small to see, as a share of its light on a white wall."""
    half = (day.sun[0] - ray[0], day.sun[1] - ray[1], day.sun[2] - ray[2])
    half = times(half, 1 / math.sqrt(dot(half, half)))
    fresnel = 0.02 + 0.98 * (1 - clamp(dot(half, day.sun))) ** 5
    spread = 2 * roughness**2
    lobe = fade(2 * max(1 - dot(half, normal), 0.0) / spread) / spread
    return fresnel * lobe / (4 * max(-dot(ray, normal), 0.1))


@kernel
def shade_sea(
    image: np.ndarray, distance_m: np.ndarray, hits: np.ndarray, sunlit: np.ndarray, mirrored: np.ndarray,
    normals: np.ndarray, foam: np.ndarray, to_texture: np.ndarray, to_ray: np.ndarray, weather: Weather, day: Daylight,
    start: int, stop: int,
) -> None:  # fmt: skip
    """Colour the sea: the traced reflection, with the water's own colour, foam and glitter as shadows allow."""
    body = (0.75 * weather.water[0] ** 2, 0.75 * weather.water[1] ** 2, 0.75 * weather.water[2] ** 2)
    for row in range(start, stop):
        for column in range(image.shape[1]):
            hit = hits[row, column]
            if hit[DISTANCE] == 0 or hit[V] < SEA_V:
                continue
            u, v, _ = apply(to_texture, hit[U], hit[V], 1.0)
            i, j = int(clamp(v) * (foam.shape[0] - 0.01)), int(clamp(u) * (foam.shape[1] - 0.01))
            ray = apply(to_ray, column, row, 1.0)
            ray = times(ray, 1 / math.sqrt(dot(ray, ray)))
            x, y, _ = times(ray, 1 / math.sqrt(ray[0] ** 2 + ray[1] ** 2 + 1e-20))
            sideways, outward = 2 * normals[i, j, 0] - 1, 2 * normals[i, j, 1] - 1
            normal = (sideways * y + outward * x, outward * y - sideways * x, 2.0 * normals[i, j, 2] - 1)
            sun = 1.0 * (sunlit[row, column] > 0)
            falling = sun * (0.5 * day.sun[2] + 0.5 * clamp(dot(normal, day.sun)))
            lit = (
                day.skylight[0] + falling * day.sunlight[0],
                day.skylight[1] + falling * day.sunlight[1],
                day.skylight[2] + falling * day.sunlight[2],
            )
            entering = 1 - (1 - clamp(-dot(ray, normal))) ** 5
            glitter = sun * _glitter(day, ray, normal, 0.02 + 0.25 * weather.chop)
            mirror = triple(mirrored[row], column, 0)
            if mirror[1] == 0:  # the path rose into a wave, whose shading normal is up, and Mitsuba dropped it
                mirror = times(clear_color(day, (ray[0], ray[1], 0.2)), 0.02 + 0.5 * (1 - entering))
            light = (
                mirror[0] + entering * body[0] * lit[0] + glitter * day.sunlight[0],
                mirror[1] + entering * body[1] * lit[1] + glitter * day.sunlight[1],
                mirror[2] + entering * body[2] * lit[2] + glitter * day.sunlight[2],
            )
            light = mix3(light, times(lit, 0.8), foam[i, j])
            image[row, column] = develop(through_haze(day, light, ray, distance_m[row, column]))
