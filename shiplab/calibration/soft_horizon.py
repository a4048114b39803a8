"""A horizon that is hazy, or shows only between islands and ships. It is for a user who will look at the overlay.

The water mask says roughly where sea meets sky. Along a straight line there, even a faint edge adds up, and a skyline
does not. The sigma grows with the edge's width and with any other edge near it.
"""

import math

import cv2
import numpy as np

from shiplab.calibration.horizon import Horizon
from shiplab.media.images import resize
from shiplab.vision.water import Surfaces, find_surfaces

_ROWS = 540  # the picture is worked on at this height, and the pixels below are its own
_MOST_COLUMNS = 4000
_SHORE_CHANCE = 0.5  # of land just above the water
_LEAST_COVER = 0.2  # of the width
_LEAST_OPEN = 0.3  # of the water's far edge; with less under open sky, the rest is likely a shore lost in haze
_MASK_PX = 6.0  # how far the mask's edge strays from a straight one
_LEAST_STRAIGHT = 0.6  # of the open edge
_MOST_ABOVE = 0.15  # of the far edge may lie well above the line, since no water can
_REACH_PX = 24  # how far from the mask's edge the real one is sought
_TILTS_PX = np.linspace(-6, 6, 13)  # tried at the ends of the line
_BLUR_PX = {"sigmaX": 2, "sigmaY": 0.8}
_STRIPS = 48
_LEAST_STEP = 0.5  # grey levels a row
_LEAST_PROMINENCE = 2.5  # over the usual step nearby
_OTHER_EDGE = 0.2  # of the main edge's step
_LEAST_SIGMA_PX = 3.0
_MOST_SIGMA_PX = 16.0  # about what a typed pitch is trusted to
_PARTS = 12
_FAINT = 0.5  # of the edge's usual step
_LEAST_EVEN = 0.75  # of the parts
_BANK_SIDE = 0.3  # of a dark bar's stronger side
_BANK_STEP = 3.0  # grey levels a row; wind on the water leaves fainter bars
_HAIRLINE_PX = 3  # a bar this thin is so far off that the sigma covers it
_LOWER_PX = np.arange(_REACH_PX, 90)
_LOWER_TILTS_PX = np.linspace(-12, 12, 9)
_TRIALS = 200


def _on_best_line(points: np.ndarray) -> np.ndarray:
    """Which points lie on the line that takes in most of them."""
    first, second = points[np.random.default_rng(0).integers(len(points), size=(2, _TRIALS))]
    slopes = (second[:, 1] - first[:, 1]) / np.where(second[:, 0] == first[:, 0], np.inf, second[:, 0] - first[:, 0])
    near = np.abs(first[:, 1:] + slopes[:, None] * (points[:, 0] - first[:, :1]) - points[:, 1]) < _MASK_PX
    return np.asarray(near[near.sum(1).argmax()])


def _open_edge(image: np.ndarray) -> np.ndarray | None:
    """Points on a straight line along which the mask has sky above water, if there is one."""
    plain, mirrored = (find_surfaces(picture) for picture in (image, cv2.flip(image, 1)))
    surfaces = Surfaces((plain.chances + mirrored.chances[:, ::-1]) / 2, plain.size)  # haze leaves one look unsure
    edge, is_open = surfaces.far_edge(_SHORE_CHANCE)
    least = max(_LEAST_COVER * surfaces.chances.shape[1], 2)
    if is_open.sum() < max(least, _LEAST_OPEN * len(edge)):
        return None
    points = edge[is_open][_on_best_line(edge[is_open])]
    if len(points) < max(least, _LEAST_STRAIGHT * is_open.sum()):
        return None
    line = np.polyfit(points[:, 0], points[:, 1], 1)
    if np.mean(np.polyval(line, edge[:, 0]) - edge[:, 1] > 2 * _MASK_PX) > _MOST_ABOVE:
        return None
    return np.column_stack([points[:, 0], np.polyval(line, points[:, 0])])


def _band(changes: np.ndarray, xs: np.ndarray, ys: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The changes of colour (offsets, xs, 3) at these offsets below a line."""
    rows = (ys + offsets[:, None]).astype(np.float32)
    return cv2.remap(changes, np.broadcast_to(xs, rows.shape).astype(np.float32), rows, cv2.INTER_LINEAR)


def _steps(band: np.ndarray) -> np.ndarray:
    """For each row of a band, the change of colour that most of its columns share."""
    return np.asarray(np.linalg.norm(np.median(band, axis=1), axis=1) / np.sqrt(3))


def _is_even(band: np.ndarray, steps: np.ndarray) -> bool:
    """Whether the largest step shows all along the line. A skyline only touches it here and there."""
    row = steps.argmax()
    along = band[row] @ np.median(band[row], axis=0) / (3 * steps[row] ** 2)
    return bool(np.mean([np.median(part) > _FAINT for part in np.array_split(along, _PARTS)]) >= _LEAST_EVEN)


def _is_bank(band: np.ndarray) -> bool:
    """Whether the edge is the top or the foot of a dark bar. The mask misses a low bank."""
    brightening = np.median(band, axis=1).mean(1)
    top = brightening.argmin()
    foot = brightening.argmax()
    weaker, stronger = sorted([-brightening[top], brightening[foot]])
    return bool(weaker > max(_BANK_SIDE * stronger, _BANK_STEP) and _HAIRLINE_PX < foot - top < _REACH_PX / 2)


def _has_waterline_below(changes: np.ndarray, xs: np.ndarray, ys: np.ndarray, step: float) -> bool:
    """Whether a stronger edge lies lower down. The mask takes hills in haze for water, and their top for its edge."""
    across = np.linspace(xs[0], xs[-1], len(xs))
    level = np.interp(across, xs, ys)
    lines = level + _LOWER_TILTS_PX[:, None] * np.linspace(-1, 1, len(xs))
    return any(_steps(_band(changes, across, line, _LOWER_PX)).max() > step for line in lines)


def _sigma_px(steps: np.ndarray) -> float:
    """How far the horizon may be from the largest step. Haze hides the far sea by about that edge's own width."""
    offsets = np.arange(len(steps)) - steps.argmax()
    weights = np.maximum(steps - _OTHER_EDGE * steps.max(), 0)
    spread_px = np.sqrt(np.average(offsets**2, weights=weights))
    width_px = np.count_nonzero(steps > steps.max() / 2)
    return math.hypot(_LEAST_SIGMA_PX, spread_px, width_px)


def rough_horizon(image: np.ndarray) -> Horizon | None:
    """The horizon of an RGB image, with a wide sigma. None if it shows no straight edge between sea and sky."""
    size = (int(np.clip(round(image.shape[1] * _ROWS / len(image)), 1, _MOST_COLUMNS)), _ROWS)
    picture = resize(image, size)
    if (points := _open_edge(picture)) is None:
        return None
    xs, ys = points.T
    smooth = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), **_BLUR_PX)
    changes = cv2.Sobel(smooth, -1, 0, 1, ksize=1, scale=0.5)
    lines = ys + _TILTS_PX[:, None] * np.interp(xs, xs[[0, -1]], (-1, 1))
    bands = [_band(changes, xs, line, np.arange(-_REACH_PX, _REACH_PX + 1)) for line in lines]
    best = int(np.argmax([_steps(band).max() for band in bands]))
    steps = _steps(bands[best])
    if steps.max() < max(_LEAST_STEP, _LEAST_PROMINENCE * np.median(steps)):
        return None
    sigma_px = _sigma_px(steps)
    ys = lines[best] + steps.argmax() - _REACH_PX
    if sigma_px > _MOST_SIGMA_PX or not _is_even(bands[best], steps):
        return None
    if _is_bank(bands[best]) or _has_waterline_below(changes, xs, ys, steps.max()):
        return None
    pixels = np.column_stack([xs, ys])[:: len(xs) // _STRIPS + 1]
    return Horizon((pixels + 0.5) * np.divide(image.shape[1::-1], size) - 0.5, sigma_px * len(image) / _ROWS)
