"""Putting a path-traced frame together from Mitsuba's passes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from shiplab.compiled import kernel
from shiplab.errors import check_choice
from shiplab.geometry import lens
from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import CURVATURE_PER_M, drop_m
from shiplab.media.executor import in_bands, run
from shiplab.renderer.raster import rasterize
from shiplab.renderer.scene.frame import Frame, Placed, finished, surfaces_of
from shiplab.renderer.scene.shading import Canvas
from shiplab.renderer.scene.texture import apply, dot, fractal
from shiplab.renderer.scene.traced.daylight import lights_of, make_daylight, sky_picture
from shiplab.renderer.scene.traced.engine import DISTANCE, FACE, SEA_V, SeaMesh, SolidMesh, Tracer, V, Window, tracing
from shiplab.renderer.scene.traced.solids import is_solid, light_on_solids, shade_solid, solid_mesh
from shiplab.renderer.scene.traced.water import sea_mesh, shade_sea
from shiplab.renderer.scene.viewing import projected, to_rays, window_of
from shiplab.renderer.scene.wash import lay_wake
from shiplab.renderer.scene.waves import Waves, waves_at
from shiplab.renderer.scene.weather import Weather

_LOW_SUN = 0.25  # the sine of its elevation
_TILE = (128, 64)
_RIPPLE_BLUR_PX = (0.8, 0.5)
_SOFTNESS_PX = 0.45  # no lens is perfectly sharp


@dataclass(frozen=True, slots=True)
class _Quality:
    """Samples along each side of a pixel, and the bounces of a path."""

    edges: int
    paths: int
    sea: int
    bounces: int
    sky_shrink: int


_QUALITIES = {"draft": _Quality(2, 1, 1, 2, 4), "standard": _Quality(3, 1, 1, 3, 2), "high": _Quality(4, 3, 2, 4, 1)}


@dataclass(frozen=True, slots=True)
class _Passes:
    """What Mitsuba found. The first three cover the frame; the paths cover `window`, which holds every solid."""

    hits: np.ndarray
    sunlit: np.ndarray
    mirrored: np.ndarray
    window: Window
    path_hits: np.ndarray
    paths: np.ndarray
    tiles: dict[Window, np.ndarray]  # finer hits, where there are solids or the horizon


@kernel
def _truth(
    hits: np.ndarray, owners: np.ndarray, to_ray: np.ndarray, to_square: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance and owner, given the owner of each face."""
    distance_m, owner = np.full(hits.shape[:2], np.inf, np.float32), np.zeros(hits.shape[:2], np.int16)
    for row in range(len(hits)):
        for column in range(hits.shape[1]):
            hit = hits[row, column]
            if hit[DISTANCE] > 0:
                ray, square = apply(to_ray, column, row, 1.0), apply(to_square, column, row, 1.0)
                distance_m[row, column] = hit[DISTANCE] * math.sqrt(dot(ray, ray) / dot(square, square))
                owner[row, column] = owners[int(hit[FACE])] if is_solid(hit) else 0
    return distance_m, owner


@kernel
def _blend_tile(
    image: np.ndarray, sums: np.ndarray, hits: np.ndarray, left: int, top: int, sky: np.ndarray, sea: np.ndarray,
    is_sea: np.ndarray,
) -> None:  # fmt: skip
    """Average each pixel's samples. Where its centre missed the sea, that has the colour of the pixels round it."""
    scale, (rows, columns) = len(hits) // len(sums), is_sea.shape
    for row in range(top, min(top + len(sums), rows)):
        for column in range(left, min(left + sums.shape[1], columns)):
            wet = open_sky = 0
            for i in range((row - top) * scale, (row - top + 1) * scale):
                for j in range((column - left) * scale, (column - left + 1) * scale):
                    open_sky += hits[i, j, DISTANCE] == 0
                    wet += hits[i, j, V] >= SEA_V
            i, j = row, column
            for near in range(9 * (wet > 0 and not is_sea[row, column])):
                y, x = min(max(row + near // 3 - 1, 0), rows - 1), min(max(column + near % 3 - 1, 0), columns - 1)
                i, j = (y, x) if is_sea[y, x] else (i, j)
            wet *= is_sea[i, j]
            count = scale * scale if is_sea[i, j] else max(_dry(hits, row - top, column - left, scale), 1)
            for channel in range(3):
                total = sums[row - top, column - left, channel] + open_sky * sky[row, column, channel]
                image[row, column, channel] = (total + wet * sea[i, j, channel]) / count


@kernel
def _dry(hits: np.ndarray, row: int, column: int, scale: int) -> int:
    count = 0
    for i in range(row * scale, (row + 1) * scale):
        for j in range(column * scale, (column + 1) * scale):
            count += hits[i, j, V] < SEA_V
    return count


def _displayed(image: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.sqrt(image), alpha=255)


def _softened(mirrored: np.ndarray, is_sea: np.ndarray) -> np.ndarray:
    """Reflections at one value a pixel, blurred as finer ripples would blur them, without ships, sky or lost paths."""

    def blurred(samples: np.ndarray) -> np.ndarray:
        pixels = cv2.resize(samples, is_sea.shape[::-1], interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(
            cv2.copyTo(pixels, is_sea.view(np.uint8)), (5, 3), _RIPPLE_BLUR_PX[0], None, _RIPPLE_BLUR_PX[1]
        )

    return blurred(mirrored) / (blurred((mirrored[..., 1] > 0).astype(np.float32))[..., None] + np.float32(1e-9))


def _overlap(a: Window, b: Window) -> bool:
    return a[0] < b[0] + b[2] and b[0] < a[0] + a[2] and a[1] < b[1] + b[3] and b[1] < a[1] + a[3]


class TracedStage:
    """A camera in one weather, like `Stage`, whose frames are path-traced. Its truth comes from Mitsuba's own rays."""

    def __init__(
        self,
        camera: Camera,
        weather: Weather,
        scenery: Sequence[Placed] = (),
        *,
        quality: str = "standard",
        curved: bool = False,
    ) -> None:
        check_choice("--quality", quality, _QUALITIES)
        self._lens = camera if camera.is_distorted else None
        self.camera = camera = lens.pinhole_for(camera)[0] if self._lens else camera
        self.weather, self._scenery, self._quality, self._curved = weather, scenery, _QUALITIES[quality], curved
        self._to_ray, self._to_square = to_rays(camera), to_rays(replace(camera, focal_px=camera.matrix[0, 0]))
        self._day = make_daylight(weather, camera)
        self._lights = lights_of(self._day)
        self._sky = sky_picture(self._day, camera, self._quality.sky_shrink)

    def frame(self, ships: Sequence[Placed], time_s: float = 0.0, *, with_surfaces: bool = False) -> Frame:
        """Trace the ships on the sea as it is at this time."""
        camera, placed = self.camera, [*ships, *self._scenery]
        waves = waves_at(self.weather, time_s, camera.height_m)
        spans = [
            (s.pose.range_m - s.solid.half_length_m, s.pose.range_m + s.solid.half_length_m + s.solid.half_beam_m)
            for s in ships
        ]
        sea, foam = sea_mesh(camera, self.weather, waves, CURVATURE_PER_M * self._curved, spans, self._quality.sea)
        mesh = solid_mesh([(one.solid, one.to_world(self._curved)) for one in placed], self._day)
        views = [projected(one.solid, camera, one.to_world(self._curved)) for one in placed]
        windows = [window_of(points, camera) for points, _, _ in views]
        corners = np.concatenate([np.zeros((0, 3)), *(points for points, _, _ in views)])
        with tracing(camera, self._lights, sea, mesh) as tracer:
            passes = self._trace(tracer, corners, self._last_shaded_row(mesh, waves))
        owners = np.repeat(
            np.array([*range(1, len(ships) + 1), *[-1] * len(self._scenery)], np.int16),
            [len(one.solid.faces) for one in placed],
        )
        distance_m, owner = _truth(passes.hits, owners, self._to_ray, self._to_square)

        image = self._sky.copy()
        fixed = (image, distance_m, passes.hits, passes.sunlit, passes.mirrored, sea.normals, foam, sea.to_texture)
        in_bands(lambda *rows: shade_sea(*fixed, self._to_ray, self.weather, self._day, *rows), len(image), 64)
        if under_way := [ship for ship in ships if ship.has_wake]:
            canvas = Canvas(_displayed(image), distance_m, owner)
            for ship in under_way:
                lay_wake(canvas, camera, self.weather, ship, ship.to_world(self._curved), time_s)
            image = cv2.LUT(canvas.image, np.linspace(0, 1, 256, dtype=np.float32) ** 2)
        image = self._with_solids(image, passes, placed, windows, mesh, waves)
        canvas = Canvas(_displayed(cv2.GaussianBlur(image, (3, 3), _SOFTNESS_PX)), distance_m, owner)
        visibility = tuple(
            self._visibility(ship, views[number], windows[number], owner, number + 1)
            for number, ship in enumerate(ships)
        )
        surfaces = self._surfaces(sea, owner, distance_m) if with_surfaces else None
        return finished(canvas, visibility, surfaces, self._lens)

    def _last_shaded_row(self, mesh: SolidMesh, waves: Waves) -> int:
        """No shadow falls on the water below this row. Under a low sun, waves shade each other everywhere."""
        sun, rows = np.array(self.weather.sun), self.camera.image_size[1]
        feet = mesh.vertices.copy()
        feet[:, 2] = np.minimum(-4 * waves.sigma_m - self._curved * drop_m(np.hypot(*feet[:, :2].T)), feet[:, 2])
        tips = mesh.vertices - np.outer((mesh.vertices - feet)[:, 2] / sun[2], sun)
        _, v, depth = self.camera.projection[:, :3] @ (np.vstack([feet, tips]) - self.camera.position).T
        if sun[2] < _LOW_SUN or np.any(depth <= 0):
            return rows
        return min(math.ceil(np.max(v / depth, initial=0)) + 2, rows)

    def _trace(self, tracer: Tracer, corners: np.ndarray, last_shaded_row: int) -> _Passes:
        """Every pass, each over only the part of the frame that needs it. `corners` are the solids' vertices."""
        quality, (width, height) = self._quality, self.camera.image_size
        hits = tracer.hits((0, 0, width, height))
        is_sea = hits[..., V] >= SEA_V
        is_solid = (hits[..., DISTANCE] > 0) & ~is_sea
        sunlit, mirrored = np.ones((height, width), np.float32), np.zeros((height, width, 3), np.float32)
        if (top := int(np.argmax((is_sea | is_solid).any(1)))) < last_shaded_row:
            sunlit[top:last_shaded_row] = tracer.sunlight((0, top, width, last_shaded_row - top))[..., 1]
        if (rows := np.flatnonzero(is_sea.any(1))).size:
            below = (0, int(rows[0]), width, height - int(rows[0]))
            mirrored[rows[0] :] = _softened(tracer.light(below, 2, quality.sea), is_sea[rows[0] :])
        window = cv2.boundingRect(is_solid.view(np.uint8)) if is_solid.any() else (0, 0, 1, 1)
        paths = tracer.light(window, quality.bounces, quality.paths, 0) - tracer.sunlight(window, quality.paths, 0)
        path_hits = tracer.hits(window, quality.paths, 0)

        busy = cv2.dilate(is_solid.view(np.uint8), np.ones((3, 3), np.uint8))
        busy[1:] |= is_sea[1:] != is_sea[:-1]
        busy[:-1] |= is_sea[1:] != is_sea[:-1]
        inside = corners[((corners[:, :2] >= 0) & (corners[:, :2] < (width, height))).all(1)].astype(int)
        busy[inside[:, 1], inside[:, 0]] |= ~is_sea[inside[:, 1], inside[:, 0]]  # masts too thin for any centre
        first_row = int(np.argmax(busy.any(1)))
        tiles = [
            (left, top, *_TILE)
            for top in range(first_row, height, _TILE[1])
            for left in range(0, width, _TILE[0])
            if busy[top : top + _TILE[1], left : left + _TILE[0]].any()
        ]
        fine = {tile: tracer.hits(tile, quality.edges) for tile in tiles}
        return _Passes(hits, sunlit, mirrored, window, path_hits, paths, fine)

    def _with_solids(
        self,
        backdrop: np.ndarray,
        passes: _Passes,
        placed: list[Placed],
        windows: list[Window],
        mesh: SolidMesh,
        waves: Waves,
    ) -> np.ndarray:
        left, top, width, height = passes.window
        hits, sunlit = (layer[top : top + height, left : left + width] for layer in (passes.hits, passes.sunlit))
        to_ray = self._to_ray @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
        light = light_on_solids(np.ascontiguousarray(hits), sunlit, passes.path_hits, passes.paths, mesh, to_ray)
        first_faces = np.cumsum([0, *(len(one.solid.faces) for one in placed)]).tolist()
        places: list[tuple] = [(one.to_world(self._curved), one.pose.to_world(), one.spray_m) for one in placed]
        image, is_sea = backdrop.copy(), passes.hits[..., V] >= SEA_V
        fixed: tuple = (mesh, self._to_ray, self._to_square, self._day, waves, fractal())

        def shade(tile: Window) -> None:
            sums, fine = np.zeros((tile[3], tile[2], 3), np.float32), passes.tiles[tile]
            for one, window, first_face, place in zip(placed, windows, first_faces, places, strict=False):
                if _overlap(tile, window):
                    shade_solid(sums, fine, tile[0], tile[1], light, left, top, one.solid, first_face, *place, *fixed)
            _blend_tile(image, sums, fine, tile[0], tile[1], self._sky, backdrop, is_sea)

        run(shade, list(passes.tiles))
        return image

    def _visibility(self, ship: Placed, view: tuple, window: Window, owner: np.ndarray, number: int) -> float:
        """The ship's pixels, as a share of those and the others where it lies above water behind something else."""
        left, top, width, height = window
        owners = owner[top : top + height, left : left + width]
        seen, (rows, columns) = np.count_nonzero(owners == number), np.nonzero((owners != number) & (owners != 0))
        if not seen or not len(rows):
            return float(seen > 0)
        nearness = rasterize(view[0], view[1], *window, 1)[1][rows, columns]
        rise = self._to_ray[2] @ [columns + left, rows + top, np.ones(len(rows))]
        water_m = ship.to_world(self._curved)[2, 3] + ship.pose.sink_m
        hidden = np.count_nonzero((nearness > 0) & (self.camera.height_m + rise / nearness > water_m))
        return int(seen) / int(seen + hidden)

    def _surfaces(self, sea: SeaMesh, owner: np.ndarray, distance_m: np.ndarray) -> np.ndarray:
        """Water, land and sky as they lie behind the ships, from the same rays with the ships taken away."""
        if (owner > 0).any():
            mesh = solid_mesh([(one.solid, one.to_world(self._curved)) for one in self._scenery], self._day)
            with tracing(self.camera, self._lights, sea, mesh) as tracer:
                hits = tracer.hits((0, 0, *self.camera.image_size))
            distance_m, owner = _truth(hits, np.full(len(mesh.faces), -1, np.int16), self._to_ray, self._to_square)
        return surfaces_of(distance_m, owner)
