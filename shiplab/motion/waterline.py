"""Heading from the slope of a ship's waterline, which is most telling from abeam, where appearance is least."""

from dataclasses import replace

import numpy as np

from shiplab.geometry.angles import wrap_180
from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import pixels_to_sea
from shiplab.motion import hull
from shiplab.motion.camera_doubt import camera_spread
from shiplab.motion.estimate import Headings, course_deg
from shiplab.tracking.observations import Track
from shiplab.tracking.outlines import WATERLINE_SHARES

_MOST_OFF_BEAM_DEG = 48.0  # further round, the curve of the bow or stern is taken for the side
_CURVE_DEG = 19.0  # how far a hull's side may lie from its keel line, times its beam over its length
_ROW_PX = 0.25  # an error in the slope that all of a ship's outlines share
_MEMORY_S = 15.0
_LEAST_OUTLINES = 3
_MOST_SIGMAS = 3.0


def _axis_offsets_deg(camera: Camera, pairs_px: np.ndarray, from_deg: np.ndarray) -> np.ndarray:
    """How far the line on the water through each pair of pixels (n, 2, 2) is turned from a direction, either way."""
    first, last = (pixels_to_sea(camera, pairs_px[:, end]) for end in (0, 1))
    return np.asarray(wrap_180(2 * (course_deg(last - first) - from_deg)) / 2)


def with_waterline(headings: Headings, track: Track, camera: Camera) -> Headings:
    """Headings from appearance, corrected by the waterline as far as the camera and the pixels are good for it."""
    outlined = [(seen.time_s, seen.outline.waterline_px[[0, -1]]) for seen in track if seen.outline]
    if len(outlined) < _LEAST_OUTLINES or camera.pitch_deg is None:
        return headings
    times_s, pairs_px = map(np.array, zip(*outlined, strict=True))
    seen_deg = np.interp(times_s, headings.times_s, headings.heading_deg)
    known = np.isfinite(pairs_px).all((1, 2))
    pairs_px = np.nan_to_num(pairs_px)
    offsets = _axis_offsets_deg(camera, pairs_px, seen_deg)
    changes = [_axis_offsets_deg(camera.nudged(step), pairs_px, seen_deg + offsets) for step in camera_spread(camera).T]
    changes.append(_axis_offsets_deg(camera, pairs_px + [(0, 0), (0, _ROW_PX)], seen_deg + offsets))
    chords_m = np.linalg.norm(pixels_to_sea(camera, pairs_px[:, 1]) - pixels_to_sea(camera, pairs_px[:, 0]), axis=1)
    lengths_m = np.maximum(chords_m / np.ptp(WATERLINE_SHARES), 1)
    beams_m = np.array([hull.usual_beam_m(length_m) for length_m in lengths_m])
    variances = (_CURVE_DEG * beams_m / lengths_m) ** 2 + np.sum(np.square(changes), axis=0)
    off_beam_deg = np.abs((course_deg(camera.rays(pairs_px.mean(1))) - seen_deg) % 180 - 90)
    usable = known & np.isfinite(variances) & (off_beam_deg < _MOST_OFF_BEAM_DEG)
    if usable.sum() < _LEAST_OUTLINES:
        return headings
    offsets = offsets[usable]
    variances = variances[usable] + np.var(offsets) / np.sqrt(len(offsets))  # waves, which average away slowly
    nearness = np.exp(-0.5 * ((headings.times_s[:, None] - times_s[usable]) / _MEMORY_S) ** 2)
    weights = nearness / np.maximum(nearness.sum(1, keepdims=True), _LEAST_OUTLINES) / variances
    own_variance = headings.sigma_deg[:, None] ** 2
    weights *= offsets**2 < _MOST_SIGMAS**2 * (variances + own_variance)
    variance = 1 / (1 / own_variance[:, 0] + weights.sum(1))
    heading_deg = headings.heading_deg + variance * (weights @ offsets)
    return replace(headings, heading_deg=heading_deg, sigma_deg=np.sqrt(variance))
