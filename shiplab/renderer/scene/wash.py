"""What a ship does to the water round it: its reflection and its wake."""

import math

import numpy as np

from shiplab.compiled import kernel
from shiplab.geometry.camera import Camera
from shiplab.media.executor import in_bands
from shiplab.renderer.scene.frame import Placed
from shiplab.renderer.scene.shading import Canvas
from shiplab.renderer.scene.texture import apply, clamp, color_at, dot, fade, fractal, mix3, noise_at, put, times
from shiplab.renderer.scene.viewing import to_rays, window_of
from shiplab.renderer.scene.weather import Weather

REFLECTION_SHRINK = 3
_WAKE_LENGTHS = 2.0


@kernel
def draw_reflection(
    canvas: Canvas,
    water: np.ndarray,
    mirrored: Canvas,
    left: int,
    top: int,
    focal_px: float,
    clear: float,
    start: int,
    stop: int,
) -> None:
    """Blend a small picture of the mirrored solid into the sea. Each wave's tilt moves the place it reflects.

    A reflection is darker than its solid, but only by the share of it that haze leaves `clear`.
    """
    image, distances, owners = canvas
    rows, columns = mirrored.owner.shape
    solid_m = np.full(columns, np.inf)
    for row in range(0, rows, 2):
        for column in range(columns):
            solid_m[column] = min(solid_m[column], mirrored.distance_m[row, column])
    for row in range(start, stop):
        for column in range(left, min(left + columns * REFLECTION_SHRINK, image.shape[1])):
            across = (column - left) // REFLECTION_SHRINK
            if owners[row, column] or not distances[row, column] < 1.1 * solid_m[across] < np.inf:
                continue
            tilt, mirror = water[row, column >> 1, 0], water[row, column >> 1, 1]
            shift = 0.5 * focal_px * tilt * max(1 - distances[row, column] / solid_m[across], 0.0)
            down = int((row - top + max(shift, -0.3 * shift)) / REFLECTION_SHRINK)
            across = min(max(across + int(12 * tilt * (row - top) / rows / REFLECTION_SHRINK), 0), columns - 1)
            if 0 <= down < rows and mirrored.owner[down, across]:
                seen = times(color_at(mirrored.image, down, across), 1 - 0.28 * clear)
                put(image, row, column, mix3(color_at(image, row, column), seen, clamp(0.15 + 0.9 * mirror)))


@kernel
def _draw_wake(
    canvas: Canvas, to_ray: np.ndarray, to_ship: np.ndarray, half_length: float, half_beam: float, strength: float,
    run_m: float, weather: Weather, noise: np.ndarray, nearest_m: float, left: int, right: int, start: int, stop: int,
) -> None:  # fmt: skip
    """Foam along the hull, in the propeller's wash and on the bow waves. It stays put as the ship runs on."""
    image, distances, owners = canvas
    light = mix3(weather.skylight, weather.sunlight, 0.35)
    foam = (math.sqrt(1.3 * light[0]), math.sqrt(1.35 * light[1]), math.sqrt(1.35 * light[2]))
    for row in range(start, stop):
        for column in range(left, right):
            if not nearest_m < distances[row, column] < np.inf or owners[row, column]:
                continue
            ray = apply(to_ray, column, row, 1.0)
            east, north, _ = times(ray, distances[row, column] / math.sqrt(dot(ray, ray)))
            x, y, _ = apply(to_ship, east, north, 1.0)
            aft, side = 0.48 - 0.5 * x / half_length, abs(y) / half_beam
            if not 0 < aft < 1 + _WAKE_LENGTHS or side > 5:
                continue
            hull = math.sqrt(clamp(4 * aft))
            amount = clamp(1 - (side - hull) / (0.15 + 0.5 * aft)) * 0.75 * clamp(4.6 - 4 * aft)
            amount = max(amount, clamp(1 - abs(side - hull - 3 * aft) / (0.2 + 0.6 * aft)) * clamp(0.9 - 1.1 * aft))
            if aft > 0.9:
                amount = max(
                    amount, clamp(2.2 - 2 * side / (0.6 + 0.3 * aft)) * (1 - (aft - 1) / _WAKE_LENGTHS) ** 2 * 0.85
                )
            if amount > 0:
                amount *= clamp(distances[row, column] / half_length)  # a low camera astern would see nothing but foam
                lace = noise_at(noise, 22 * (x + run_m) / half_beam, 45 * y / half_beam)
                share = clamp(strength * amount * (0.85 + 0.42 * lace) - 0.1) * fade(
                    weather.haze_per_m * distances[row, column]
                )
                put(image, row, column, mix3(color_at(image, row, column), foam, share))


def lay_wake(
    canvas: Canvas, camera: Camera, weather: Weather, ship: Placed, to_world: np.ndarray, time_s: float
) -> None:
    """Draw a ship's foam on the sea of a canvas."""
    length, beam = ship.solid.half_length_m, ship.solid.half_beam_m
    reach = np.meshgrid([-(1 + 2 * _WAKE_LENGTHS) * length, length], [-5 * beam, 5 * beam], [-0.5, 0.5], [1.0])
    u, v, depth = camera.projection @ to_world @ np.reshape(reach, (4, -1))
    corners = np.column_stack([u / depth, v / depth]) if depth.min() > 0 else np.array([[0, 0], camera.image_size])
    left, top, width, height = window_of(corners, camera)
    to_ship = np.ascontiguousarray(np.linalg.inv(to_world)[:3, [0, 1, 3]])
    strength, run_m = min(ship.speed_m_s / 5, 1.4), ship.speed_m_s * time_s
    camera_x, camera_y = to_ship[:2, 2]
    nearest_m = math.hypot(
        max(abs(camera_x + _WAKE_LENGTHS * length) - (1.1 + _WAKE_LENGTHS) * length, 0),
        max(abs(camera_y) - 5 * beam, 0),
    )
    foam = (length, beam, strength, run_m, weather, fractal(), 0.9 * nearest_m)
    fixed = (canvas, to_rays(camera), to_ship, *foam, left, left + width)
    in_bands(lambda start, stop: _draw_wake(*fixed, top + start, top + stop), height, 96)
