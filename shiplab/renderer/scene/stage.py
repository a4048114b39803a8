"""Putting a scene together: sky, sea, scenery and ships, as one camera sees them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from shiplab.errors import check_choice
from shiplab.geometry import lens
from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import CURVATURE_PER_M
from shiplab.media.executor import in_bands
from shiplab.renderer.raster import rasterize
from shiplab.renderer.scene.frame import Frame, Placed, finished, surfaces_of
from shiplab.renderer.scene.sea import SEA_BAND, paint_sea
from shiplab.renderer.scene.shading import Canvas, View, draw_solid
from shiplab.renderer.scene.sky import paint_sky, sky_table
from shiplab.renderer.scene.solid import Solid
from shiplab.renderer.scene.texture import fractal
from shiplab.renderer.scene.viewing import dry_window, shadow_map, to_rays, view_of, window_of
from shiplab.renderer.scene.wash import REFLECTION_SHRINK, draw_reflection, lay_wake
from shiplab.renderer.scene.waves import Waves, waves_at
from shiplab.renderer.scene.weather import Weather

SEA_PERIOD_S = 0.2  # video draws the sea this often and fades between


@dataclass(frozen=True, slots=True)
class _Quality:
    sea_shrink: tuple[int, int]
    sky_shrink: int
    samples: int
    shadow_px: int


QUALITIES = {
    "draft": _Quality((4, 2), 6, 1, 256),
    "standard": _Quality((2, 1), 4, 5, 640),
    "high": _Quality((1, 1), 2, 13, 1536),
}


class Painter(Protocol):
    """Another way to draw ships, in place of the built-in shader."""

    def draw(
        self,
        canvas: Canvas,
        solid: Solid,
        camera: Camera,
        placed: np.ndarray,
        weather: Weather,
        waves: Waves,
        owner: int,
    ) -> int:
        """Draw a solid given its ship-to-world matrix, and return the pixels it would own."""


def _blank(width: int, height: int) -> Canvas:
    return Canvas(
        np.zeros((height, width, 3), np.uint8),
        np.full((height, width), np.inf, np.float32),
        np.zeros((height, width), np.int16),
    )


class Stage:
    """A camera in one weather. The sky is drawn once; `frame` draws the rest.

    `curved` bends the sea with the Earth. `video` redraws sea and scenery every SEA_PERIOD_S and fades between.
    """

    def __init__(
        self,
        camera: Camera,
        weather: Weather,
        scenery: Sequence[Placed] = (),
        *,
        quality: str = "standard",
        curved: bool = False,
        video: bool = False,
        painter: Painter | None = None,
    ) -> None:
        check_choice("--quality", quality, QUALITIES)
        self._lens = camera if camera.is_distorted else None
        self.camera = camera = lens.pinhole_for(camera)[0] if self._lens else camera
        self.weather, self._scenery, self._quality, self._painter = weather, scenery, QUALITIES[quality], painter
        self._curvature, self._video = CURVATURE_PER_M * curved, video
        (width, height), coarse = camera.image_size, self._quality.sky_shrink
        sky = np.empty((-(-height // coarse), -(-width // coarse), 3), np.uint8)
        to_ray = to_rays(camera.resized((sky.shape[1], sky.shape[0])))
        in_bands(lambda start, stop: paint_sky(sky, to_ray, weather, fractal(), start, stop), len(sky), 32)
        self._sky = cv2.resize(sky, camera.image_size)
        self._reflected = sky_table(weather, fractal(), to_rays(camera), width, height / 2)
        self._keyframes: dict[int, tuple[Canvas, np.ndarray, Waves]] = {}
        self._shadows: dict[int, tuple[Solid, tuple[float, ...], tuple[np.ndarray, np.ndarray]]] = {}

    def frame(self, ships: Sequence[Placed], time_s: float = 0.0, *, with_surfaces: bool = False) -> Frame:
        """Draw the ships on the sea as it is at this time."""
        if self._video:
            index = math.floor(time_s / SEA_PERIOD_S + 1e-9)
            share = time_s / SEA_PERIOD_S - index
            self._keyframes = {
                k: self._keyframes.get(k) or self._backdrop(k * SEA_PERIOD_S) for k in (index, index + 1)
            }
            (before, water, waves), (after, _, _) = self._keyframes.values()
            image = cv2.addWeighted(before.image, 1 - share, after.image, share, 0)
            canvas = Canvas(image, before.distance_m.copy(), before.owner.copy())
        else:
            canvas, water, waves = self._backdrop(time_s)
        surfaces = surfaces_of(canvas.distance_m, canvas.owner) if with_surfaces else None
        whole = self._draw(canvas, water, waves, list(enumerate(ships, 1)), time_s)
        visibility = tuple(
            int(np.count_nonzero(canvas.owner[window] == owner)) / max(count, 1)
            for owner, (count, window) in sorted(whole.items())
        )
        return finished(canvas, visibility, surfaces, self._lens)

    def _backdrop(self, time_s: float) -> tuple[Canvas, np.ndarray, Waves]:
        (width, height), waves = self.camera.image_size, waves_at(self.weather, time_s, self.camera.height_m)
        canvas = Canvas(self._sky.copy(), np.empty((height, width), np.float32), np.zeros((height, width), np.int16))
        water = np.empty((height, width // 2 + 1, 2), np.float32)
        fixed = (canvas.image, canvas.distance_m, water, to_rays(self.camera), self.weather, waves, self._reflected)
        how = (fractal(), self._curvature, *self._quality.sea_shrink)
        in_bands(lambda start, stop: paint_sea(*fixed, *how, start, stop), width, SEA_BAND)
        self._draw(canvas, water, waves, [(-1, placed) for placed in self._scenery], time_s)
        return canvas, water, waves

    def _draw(
        self, canvas: Canvas, water: np.ndarray, waves: Waves, solids: list[tuple[int, Placed]], time_s: float
    ) -> dict[int, tuple[int, tuple[slice, slice]]]:
        """Draw solids from far to near. Returns each owner's unhidden pixel count and its window."""
        whole = {}
        for owner, placed in sorted(solids, key=lambda entry: -entry[1].pose.range_m):
            solid, to_sea, to_world = placed.solid, placed.pose.to_world(), placed.to_world(bool(self._curvature))
            sun = np.array(self.weather.sun) @ to_sea[:3, :3]
            light = (to_sea, sun, *self._shadow(solid, sun), placed.spray_m)
            to_mirror = np.diag([1.0, 1, -1, 1]) @ (2 * to_sea - to_world)
            clear = math.exp(-self.weather.haze_per_m * placed.pose.range_m) if owner < 0 else 1.0
            self._reflect(canvas, water, waves, solid, to_mirror, light, clear)
            if placed.has_wake:
                lay_wake(canvas, self.camera, self.weather, placed, to_world, time_s)
            view = view_of(solid, self.camera, to_world, *light)
            left, top, width, height = dry_window(solid, view, self.camera, to_world, waves)
            if self._painter and owner > 0:
                count = self._painter.draw(canvas, solid, self.camera, to_world, self.weather, waves, owner)
            else:
                sea_hides = bool(waves.sigma_m or self._curvature)
                count = self._solid(
                    canvas, solid, view, waves, owner, sea_hides, self._quality.samples, (left, top, width, height)
                )
            whole[owner] = count, (slice(top, top + height), slice(left, left + width))
        return whole

    def _solid(
        self,
        canvas: Canvas,
        solid: Solid,
        view: View,
        waves: Waves,
        owner: int,
        sea_hides: bool,
        samples: int,
        window: tuple[int, int, int, int],
    ) -> int:
        left, top, width, height = window
        fixed = (canvas, solid, view, self.weather, waves, fractal(), owner, sea_hides)

        def draw(start: int, stop: int) -> int:
            found, nearness = rasterize(view.points, view.faces, left, top + start, width, stop - start, samples)
            return draw_solid(*fixed, found, nearness, samples, left, top + start)

        return sum(in_bands(draw, height, max(16, 30_000 // max(width, 1))))

    def _shadow(self, solid: Solid, sun: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The solid's shadow map, kept while the sun stays within about a degree in its frame."""
        direction = tuple(np.round(sun * 50) / 50)
        kept = self._shadows.get(id(solid))
        if kept is None or kept[0] is not solid or kept[1] != direction:
            kept = self._shadows[id(solid)] = (
                solid,
                direction,
                shadow_map(solid, np.array(direction), self._quality.shadow_px),
            )
        return kept[2]

    def _reflect(
        self,
        canvas: Canvas,
        water: np.ndarray,
        waves: Waves,
        solid: Solid,
        to_mirror: np.ndarray,
        light: tuple,
        clear: float,
    ) -> None:
        shrink, (width, height) = REFLECTION_SHRINK, self.camera.image_size
        whole_blocks = self.camera.cropped(0, 0, (-(-width // shrink) * shrink, -(-height // shrink) * shrink))
        small = whole_blocks.resized((-(-width // shrink), -(-height // shrink)))
        view = view_of(solid, small, to_mirror, *light)
        left, top, columns, rows = window_of(view.points, small)
        dry = dry_window(solid, view, small, to_mirror, waves)
        if not columns or not rows:
            return
        mirrored = _blank(columns, rows)
        view = view._replace(
            points=view.points - (left, top, 0), to_ray=view.to_ray @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
        )
        self._solid(mirrored, solid, view, waves, 1, False, 1, (dry[0] - left, dry[1] - top, *dry[2:]))
        left, top = left * shrink, top * shrink
        fixed = (canvas, water, mirrored, left, top, self.camera.matrix[1, 1], clear)
        in_bands(
            lambda start, stop: draw_reflection(*fixed, top + start, top + stop), min(rows * shrink, height - top), 96
        )
