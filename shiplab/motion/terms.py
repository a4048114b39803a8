"""How each kind of measurement bears on a ship's path, and how far it can be trusted."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from shiplab.geometry.angles import wrap_180
from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import drop_m, sea_to_pixels
from shiplab.motion import hull
from shiplab.motion.camera_doubt import camera_spread
from shiplab.motion.smoother import POSE, Term
from shiplab.tracking.observations import Fix, Outline, Track, boxes_of, times_of

# The constants. All but the first two are in sigmas: how far boxes are too wide and hang too low, the same for
# outlines, how deep in the hull the followed pixels lie and how that changes along it, the hull's taper, and four for
# the camera.
LOG_LENGTH, LOG_BEAM, BOX_WIDTH, BOX_HANG, OUTLINE_WIDTH, OUTLINE_HANG, FLOW_DEPTH, FLOW_SLOPE, TAPER = range(9)
CAMERA = 9
CONSTANTS = 13
_SHAPE = (LOG_LENGTH, LOG_BEAM, TAPER)

# The noise model. A pair is pixels and a share of the box's size; a memory is how long an error persists.
_BOX_END = (0.8, 0.012)
_BOX_BOTTOM = (0.6, 0.02)
_BOX_SLOPE = 0.003  # of the width, added to the bottom's
_BOX_HANG = (1.0, 0.04)  # shared by all of a ship's boxes
_BOX_WIDTH = 0.035
_BOX_MEMORIES_S = (3.0, 3.0, hull.HANG_MEMORY_S)
_OUTLINE_END = (0.3, 0.003)
_OUTLINE_ROW = (0.1, 0.0007)
_OUTLINE_WIDTH = 0.015
_OUTLINE_MEMORY_S = 2.5
_OUTLINE_SCATTER = 1.2  # of the error that its waterlines share, added to each one's
_WATERLINE_PX = 0.1
_HESITATION = 0.03  # of the cube of the rows that a segmenter hesitates over
_MOST_HESITATION = 0.08  # of their square
_WASH_M = 0.02
_FLOW_FLOOR = (0.025, 2e-4, 5e-4)  # of the shift and the two stretches
_FLOW_SHARE = (0.003, 0.1, 0.1)
_FLOW_WORTH = 0.6
_FLOW_FORESHORTENING = 0.08  # of the change of bearing
_FLOW_NEARNESS = 0.3  # how far before the hull's middle the followed pixels lie, as a share of its depth
_FLOW_DEPTH_SIGMA = 0.16
_FLOW_SLOPE_SIGMA = 0.2
_FIX_FLOOR = (0.05, 0.6, 0.001)  # degrees of heading, pixels of bearing, and a share of the range
_FIX_WIDTH = 0.003
_FIX_MEMORY_S = 1.5
_TAPER_SIGMA = 0.8


def worth_of(times_s: np.ndarray, memory_s: float) -> np.ndarray:
    """How much of an independent measurement each is, when errors persist for this long."""
    return np.minimum(np.gradient(times_s) / memory_s, 1) if len(times_s) > 1 else np.ones(len(times_s))


def _widened(left_right: np.ndarray, share: float) -> np.ndarray:
    return left_right + np.diff(left_right) * share * np.array([-0.5, 0.5])


def waterline_sigma_px(outlines: Sequence[Outline], pixel_m: float) -> float:
    """The error that a ship's waterlines share.

    Waves and wash hide a little of the hull at any range, and a segmenter that hesitates is often wrong.
    """
    blur_px = float(np.median([outline.blur_px for outline in outlines]))
    return math.hypot(_WATERLINE_PX, _WASH_M / pixel_m, blur_px**2 * min(_HESITATION * blur_px, _MOST_HESITATION))


def _scatter_px(times_s: np.ndarray, rows_px: np.ndarray) -> float:
    """How far waterline rows (n, k) lie from the line between their neighbours in time. Waves make it large."""
    share = ((times_s[1:-1] - times_s[:-2]) / (times_s[2:] - times_s[:-2]))[:, None]
    misses = (rows_px[1:-1] - rows_px[:-2] - share * (rows_px[2:] - rows_px[:-2])).mean(1)
    return float(np.mean(np.abs(known))) if len(known := misses[np.isfinite(misses)]) else 0.0


def _pixels(noise: tuple[float, float], size_px: np.ndarray) -> np.ndarray:
    return noise[0] + noise[1] * size_px


def _swings_px(track: Track) -> np.ndarray:
    return np.array([[seen.swing_px] for seen in track])


class HullTerms:
    """Builds the terms for one camera, which the fit may move as far as it is in doubt."""

    def __init__(self, camera: Camera) -> None:
        pinhole = replace(camera, distortion=(), calibration=None)
        spread = camera_spread(camera)
        self._lens = camera
        self._doubts = (CAMERA + np.flatnonzero(spread.any(0))).tolist()
        self._nudged = lru_cache(maxsize=16)(lambda sigmas: pinhole.nudged(spread @ np.clip(sigmas, -8, 8)))

    def _camera(self, constants: np.ndarray) -> Camera:
        return self._nudged(tuple(constants[CAMERA:]))

    def _hull(self, states: np.ndarray, constants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        length, beam = np.exp(constants[:2].clip(-2, 8))
        taper = np.tanh(_TAPER_SIGMA * constants[TAPER])
        return hull.hull_pixels(self._camera(constants), states[:, :2], states[:, 2], length, beam, taper)

    def boxes(self, track: Track) -> Term:
        """The left, right and bottom edges that are the ship's own."""
        times = times_of(track)
        boxes = np.array([seen.edges for seen in track])
        usable = np.array([seen.usable[[0, 2, 3]] for seen in track])
        usable[:, 2] &= usable[:, :2].any(1)
        edges = np.where(usable, hull.pinhole_edges(self._lens, boxes), np.nan)
        width, height = (boxes[:, 2:] - boxes[:, :2]).T
        sigma = np.column_stack([_pixels(_BOX_END, width)] * 2 + [_pixels(_BOX_BOTTOM, height) + _BOX_SLOPE * width])
        sigma = np.hypot(sigma * np.where(usable.all(1), 1, 2)[:, None], _swings_px(track))
        hang_px = _pixels(_BOX_HANG, np.median(height))

        def residuals(states: np.ndarray, constants: np.ndarray) -> np.ndarray:
            seen = self._hull(states, constants)[0]
            ends = _widened(seen[:, :2], _BOX_WIDTH * constants[BOX_WIDTH])
            return (np.column_stack([ends, seen[:, 2] + hang_px * constants[BOX_HANG]]) - edges) / sigma

        worth = np.column_stack([worth_of(times, memory_s) for memory_s in _BOX_MEMORIES_S])
        return Term([times], residuals, POSE, [*_SHAPE, BOX_WIDTH, BOX_HANG, *self._doubts], worth)

    def outlines(self, track: Track, pixel_m: float) -> list[Term]:
        """The segmented ends and waterline."""
        if not (own := [(seen, seen.outline) for seen in track if seen.outline]):
            return []
        outlined, outlines = zip(*own, strict=True)
        times = times_of(outlined)
        width = np.diff(boxes_of(outlined)[:, ::2])
        marks = np.array([[*zip(o.ends_px, [s.box[3]] * 2, strict=True), *o.waterline_px] for s, o in own])
        points = self._lens.undistort(np.nan_to_num(marks).reshape(-1, 2)).reshape(marks.shape) + 0 * marks
        points[:, :2][~np.array([seen.usable[::2] for seen in outlined])] = np.nan
        blurred_px = waterline_sigma_px(outlines, pixel_m)
        hang_px = math.hypot(blurred_px, _scatter_px(times, points[:, 2:, 1]))  # a swell does not average away
        end_px = np.hypot(_pixels(_OUTLINE_END, width), _swings_px(outlined))
        row_px = np.hypot(_pixels(_OUTLINE_ROW, width) + _OUTLINE_SCATTER * hang_px, _swings_px(outlined))

        def residuals(states: np.ndarray, constants: np.ndarray) -> np.ndarray:
            seen, waterlines = self._hull(states, constants)
            ends = _widened(seen[:, :2], _OUTLINE_WIDTH * constants[OUTLINE_WIDTH])
            rows = hull.near_side(waterlines, np.nan_to_num(points[:, 2:, 0])) + hang_px * constants[OUTLINE_HANG]
            return np.hstack([(ends - points[:, :2, 0]) / end_px, (rows - points[:, 2:, 1]) / row_px])

        used = [*_SHAPE, OUTLINE_WIDTH, OUTLINE_HANG, *self._doubts]
        return [Term([times], residuals, POSE, used, worth_of(times, _OUTLINE_MEMORY_S))]

    def flows(self, track: Track) -> list[Term]:
        """Points fixed to the hull's near side must move as the ship's pixels did."""
        if not (own := [(s.time_s, s.flow) for s in track if s.flow and s.flow.from_s >= track[0].time_s]):
            return []
        cross = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
        anchors = np.array([flow.centre_px + cross * flow.spread_px for _, flow in own])
        spreads = np.array([flow.spread_px for _, flow in own])
        change = np.array([flow.change for _, flow in own])
        sigma = np.array([f.sigma for _, f in own]) + np.abs(change) * _FLOW_SHARE + _FLOW_FLOOR
        # Corners come and go on faces that look every way, and each face foreshortens at its own rate.
        sigma[:, 1] += _FLOW_FORESHORTENING * np.abs(change[:, 0]) / self._lens.matrix[0, 0]
        times = np.array([(flow.from_s, time_s) for time_s, flow in own]).T
        sigma[:, 0] += np.interp(times, times_of(track), _swings_px(track)[:, 0]).sum(0)
        pixels = self._lens.undistort(anchors.reshape(-1, 2))

        def residuals(before: np.ndarray, after: np.ndarray, constants: np.ndarray) -> np.ndarray:
            camera = self._camera(constants)
            length, beam = np.exp(constants[:2].clip(-2, 8))
            rays = camera.rays(pixels).reshape(-1, 4, 3)
            rays = rays / np.linalg.norm(rays[..., :2], axis=2, keepdims=True)
            hull_axes = np.stack(hull.axes(before[:, 2]), axis=1) / np.array([[length], [beam]])
            place = before[:, None, :2]
            # Where each ray passes closest to the hull's middle, in units that make the hull round.
            slant, centre = (vectors @ hull_axes.mT for vectors in (rays[..., :2], place))
            metric = np.sum(slant**2, axis=2)
            middle = np.sum(slant * centre, axis=2) / metric
            distance = middle + (_FLOW_DEPTH_SIGMA * constants[FLOW_DEPTH] - _FLOW_NEARNESS) / np.sqrt(metric)
            aside_rad = cross[:, 0] * spreads[:, :1] / camera.matrix[0, 0]
            distance *= 1 + _FLOW_SLOPE_SIGMA * constants[FLOW_SLOPE] * aside_rad
            offset = (rays[..., :2] * distance[..., None] - place) @ (1, 1j)  # east and north as one complex number
            turned = offset * np.exp(1j * (before[:, 2:3] - after[:, 2:3]))
            there = after[:, None, :2] + np.dstack([turned.real, turned.imag])
            heights = camera.height_m + rays[..., 2] * distance + drop_m(distance)
            shown = self._lens.distort(sea_to_pixels(camera, there.reshape(-1, 2), heights.ravel()))
            motion = shown.reshape(anchors.shape) - anchors
            stretches = (motion[:, [1, 3], [0, 1]] - motion[:, [0, 2], [0, 1]]) / (2 * spreads)
            return (np.column_stack([motion[..., 0].mean(1), stretches]) - change) / sigma

        used = [LOG_LENGTH, LOG_BEAM, FLOW_DEPTH, FLOW_SLOPE, *self._doubts]
        return [Term(list(times), residuals, POSE, used, _FLOW_WORTH)]

    def fixes(self, chosen: Sequence[tuple[float, Fix]]) -> Term:
        """Heading, bearing and range from a known hull."""
        times = np.array([time_s for time_s, _ in chosen])
        heading, bearing, range_m = np.array([(fix.heading_deg, fix.bearing_deg, fix.range_m) for _, fix in chosen]).T
        pixel_deg = np.degrees(1 / self._lens.matrix[0, 0])
        sigma = np.array([(fix.heading_sigma_deg, 0, fix.range_sigma) for _, fix in chosen])
        sigma += np.multiply(_FIX_FLOOR, (1, pixel_deg, 1))

        def residuals(states: np.ndarray, constants: np.ndarray) -> np.ndarray:
            zoom = self._camera(constants).matrix[0, 0] / self._lens.matrix[0, 0]
            zoom *= 1 + _FIX_WIDTH * constants[OUTLINE_WIDTH]
            turned = wrap_180(np.degrees([states[:, 2], np.arctan2(states[:, 0], states[:, 1])]) - [heading, bearing])
            return np.column_stack([*turned, np.log(np.hypot(states[:, 0], states[:, 1]) / (range_m * zoom))]) / sigma

        return Term([times], residuals, POSE, [OUTLINE_WIDTH, *self._doubts], worth_of(times, _FIX_MEMORY_S))
