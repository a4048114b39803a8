"""Finding the sea horizon: one long, even edge, with open sky above it and no shore above or below.

A bank's waterline looks much the same but lies lower, and would make every ship too far away and too fast. So
anything doubtful gives no horizon.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import map_coordinates, maximum_filter1d

from shiplab.vision.water import Surfaces, find_surfaces

_MASK_REACH = 0.035  # of the picture's height: how far the water mask's edge may lie from the real one
_STRIPS = 96  # the picture is averaged across each, which takes out waves and noise
_LEAST_STEP = 2.5  # in grey levels
_SKY_HEIGHT = 1 / 12  # of the picture's: how far up the sky must be free of edges, as a bank's skyline is one
_SHORE_HEIGHT = 1 / 40  # and how far down a low shore's waterline may lie
_OTHER_EDGE = 0.55  # such an edge counts from this share of the horizon's own step
_FAINT_SKYLINE = 0.17  # or from this share, if it is there in most strips: haze leaves little of a bank
_DARKEST_SKY = 0.8  # just above the horizon, as a share of the brightness of all that lies higher
_LEAST_COVER = 0.25  # of the strips
_LEAST_SPREAD = 0.4  # of the width
_LEAST_OPEN = 0.5  # of the strips in which the edge shows at all
_MOST_BOW = 0.1  # by the lens, as a share of the width
_RIVAL = 0.5  # a second such edge with this share of the first's contrast leaves the horizon in doubt
_MOST_BELOW = 0.08  # open sky below the curve, as a share of that on it; more, and the curve runs through a skyline
_SHORE_STEP = 0.3  # in the mean over all strips, a shore's waterline counts from this share of the horizon's step
_CRISP_PX = 2.0  # the width of a clear horizon's edge, in a picture up to `_PLAIN_WIDTH_PX` wide
_SOFTEST_PX = 6.0  # past this, haze hides the far sea, and what seems to be its edge is too low
_LEAST_CONTRAST = 0.1  # of the sky's brightness; a fainter edge may be a shore whose land is lost in haze
_PLAIN_WIDTH_PX = 1280
_WHITECAPS = 0.3  # the share of the brightest and of the darkest pixels that the mean edge leaves out
_SKY_TEXTURE = 0.3  # grey levels more than at the picture's top, with the next as a share of the step
_SKY_TEXTURE_SHARE = 0.03
_CLEARLY_OFF = 1.5  # tolerances from the curve
_CRISP_SIGMA_PX = 0.25
_SAMPLE_PX = 0.25
_ACROSS_STRIP = np.linspace(-0.4, 0.4, 7)
_TRIALS = 400
_TINY = 1e-6


@dataclass(frozen=True, slots=True)
class Horizon:
    """Pixels (n, 2) on the sea horizon, and how far all of them together may be out."""

    pixels: np.ndarray
    sigma_px: float


@dataclass(frozen=True, slots=True)
class _Edges:
    """Where a picture darkens downwards. A skyline is the largest step above a pixel, as a share of its own."""

    pixels: np.ndarray
    steps: np.ndarray
    skylines: np.ndarray
    is_open: np.ndarray  # whether what lies above looks like sky


def _beside(values: np.ndarray, near: int, far: int) -> np.ndarray:
    """For each row, the largest value from `near` to `far` rows below it, or above it if they are negative."""
    size = abs(far - near) + 1
    pad = max(abs(near), abs(far)) + size
    largest = maximum_filter1d(np.pad(values, ((pad, pad), (0, 0))), size, axis=0)
    first = pad + min(near, far) + size // 2
    return np.asarray(largest[first : first + len(values)])


def _edges(image: np.ndarray) -> _Edges:
    height, width = image.shape[:2]
    size = (min(_STRIPS, width), height)
    strips = cv2.GaussianBlur(cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA), (1, 5), 1)
    change = cv2.Sobel(strips, -1, 0, 1, ksize=1)
    step = np.linalg.norm(change, axis=2)
    darkens = change.sum(2) < 0
    grey = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1)
    texture = cv2.resize(np.abs(cv2.Sobel(grey, -1, 1, 0, ksize=1)), size, interpolation=cv2.INTER_AREA)
    gap = 4 + width // 400
    sky = gap + max(round(height * _SKY_HEIGHT), 8)
    peaks = darkens & (step > _LEAST_STEP) & (step >= _beside(step, -gap, gap))
    peaks[: 2 * gap] = peaks[-gap:] = False
    rows, columns = np.nonzero(peaks)
    own = step[rows, columns]
    brightness = strips.mean(2)
    higher = np.cumsum(brightness, axis=0)[rows - gap, columns] / (rows - gap + 1)
    skyline = _beside(step, -sky, -gap)[rows, columns] / own
    sky_texture = np.median(texture[:gap]) + _SKY_TEXTURE + _SKY_TEXTURE_SHARE * own
    is_open = (
        (skyline < _OTHER_EDGE)
        & (cv2.blur(texture, (1, 2 * gap + 1))[rows - 2 * gap, columns] < sky_texture)
        & (brightness[rows - gap, columns] > _DARKEST_SKY * higher)
    )
    above = step[rows - 1, columns]
    below = step[rows + 1, columns]
    between = 0.5 * (above - below) / np.minimum(above - 2 * own + below, -_TINY)
    pixels = np.column_stack([(columns + 0.5) * width / size[0] - 0.5, rows + between])
    return _Edges(pixels, own, skyline, is_open)


def _below_best_curve(points: np.ndarray, among: np.ndarray, width: int) -> np.ndarray:
    """How far each point is below the gentle curve through most of those marked in `among`, in tolerances."""
    if among.sum() < 3:
        return np.full(len(points), np.inf)
    tolerance_px = 0.5 + width / 3000
    powers = np.polynomial.polynomial.polyvander(points[:, 0] / width - 0.5, 2)
    picks = np.random.default_rng(0).choice(np.flatnonzero(among), (_TRIALS, 3))
    curves = (np.linalg.pinv(powers[picks]) @ points[picks, 1:])[..., 0]
    near = np.abs(curves @ powers[among].T - points[among, 1]) < tolerance_px
    best = near[np.argmax(near.sum(1) * (np.abs(curves[:, 2]) < _MOST_BOW * width))]
    curve = np.linalg.lstsq(powers[among][best], points[among, 1][best])[0]
    return np.asarray((points[:, 1] - powers @ curve) / tolerance_px)


def _sharpened(image: np.ndarray, points: np.ndarray) -> Horizon | None:
    """The points moved to the steepest part of their mean edge; None if that is soft, faint or doubled."""
    scale = max(image.shape[1] / _PLAIN_WIDTH_PX, 1)
    offsets = np.arange(-8 * scale, 8 * scale + len(image) * _SHORE_HEIGHT, _SAMPLE_PX)
    xs = (points[:, :1] + image.shape[1] / _STRIPS * _ACROSS_STRIP).ravel()
    ys = np.polyval(np.polyfit(points[:, 0], points[:, 1], 2), xs) + offsets[:, None]
    places = [ys, np.broadcast_to(xs, ys.shape)]
    samples = [map_coordinates(image[..., channel], places, np.float32, 1, "nearest") for channel in range(3)]
    cut = int(_WHITECAPS * len(xs))
    colours = np.sort(samples)[..., cut:-cut].mean(2).T
    lag = 2 * round(2 * scale)  # in samples: about a pixel of a plain picture
    steps = np.linalg.norm(colours[lag:] - colours[:-lag], axis=1) / np.sqrt(3)
    middles = offsets[lag // 2 : -lag // 2]
    peak = np.argmax(steps * (np.abs(middles) <= 2 * scale))
    profile = colours.mean(1)
    drop = profile[0] - np.interp(8 * scale, offsets, profile)
    width_px = drop / max(steps[peak], _TINY)
    rise = np.max(profile - np.minimum.accumulate(np.where(offsets > 0, profile, np.inf)))
    second_step = _CRISP_PX * np.max(steps[peak:] - np.minimum.accumulate(steps[peak:]))
    contrast = 1 - np.interp(3 * scale, offsets, profile) / max(profile[0], 1)
    if width_px > _SOFTEST_PX or max(second_step, rise) > _SHORE_STEP * drop or contrast < _LEAST_CONTRAST:
        return None
    return Horizon(points + (0, middles[peak]), scale * _CRISP_SIGMA_PX * max(width_px / _CRISP_PX, 1) ** 2)


def _horizon_among(image: np.ndarray, edges: _Edges, is_open: np.ndarray) -> Horizon | None:
    """The horizon, if the edges that are taken to have open sky above them make one."""
    height, width = image.shape[:2]
    points = edges.pixels
    below = _below_best_curve(points, is_open, width)
    found = (np.abs(below) < 1) & is_open
    if found.sum() < max(_LEAST_COVER * _STRIPS, _LEAST_OPEN * np.sum(np.abs(below) < 1)):
        return None
    if np.ptp(points[found, 0]) < _LEAST_SPREAD * width or np.median(edges.skylines[found]) > _FAINT_SKYLINE:
        return None
    is_uncovered = ~np.isin(points[:, 0], points[np.abs(below) < _CLEARLY_OFF, 0])
    is_just_below = (below > _CLEARLY_OFF) & (below < height * _SKY_HEIGHT)
    if np.sum(is_open & is_uncovered & is_just_below) > _MOST_BELOW * found.sum():
        return None
    rival = (np.abs(_below_best_curve(points, is_open & ~found, width)) < 1) & is_open & ~found
    if rival.sum() >= _LEAST_COVER * _STRIPS and edges.steps[rival].sum() > _RIVAL * edges.steps[found].sum():
        return None
    return _sharpened(image, points[found])


def _under_sky(points: np.ndarray, surfaces: Surfaces) -> np.ndarray:
    """Which points lie on the water's far edge with sky above it, by the water mask."""
    edge, is_horizon = surfaces.far_edge()
    if not len(edge) or not len(points):
        return np.zeros(len(points), bool)
    nearest = np.abs(points[:, :1] - edge[:, 0]).argmin(1)
    apart_px = np.linalg.norm(points - edge[nearest], axis=1)
    return np.asarray(is_horizon[nearest] & (apart_px < _MASK_REACH * surfaces.size[1]))


def find_horizon(image: np.ndarray, is_expected: bool = False) -> Horizon | None:
    """The horizon of an RGB image, or None where land or haze hides it.

    The water mask says where sea meets sky, and the picture's own edge says exactly where. The mask can take a
    glassy sea for sky, so if it sees no water and a horizon `is_expected`, the edge speaks for itself.
    """
    edges = _edges(image)
    surfaces = find_surfaces(image)
    if is_expected and not len(surfaces.far_edge()[0]):
        return _horizon_among(image, edges, edges.is_open)
    return _horizon_among(image, edges, edges.is_open & _under_sky(edges.pixels, surfaces))
