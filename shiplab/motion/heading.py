"""Heading from a ship's appearance over time. Its course says which end is the bow, but never where it points."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from shiplab.geometry.angles import wrap_180
from shiplab.geometry.camera import Camera
from shiplab.motion import hull
from shiplab.motion.estimate import Headings, Motion, course_deg
from shiplab.tracking.observations import Track, boxes_of, interpolated, times_of
from shiplab.vision.viewpoint import CLEAR_APPEARANCE_CHANCE

_BIN_DEG = 2.0
_HEADINGS_DEG = np.arange(0, 360, _BIN_DEG)
_SWING_DEG = 1.5  # how far a heading wanders in a second, and as the root of time
_MEMORY_S = 8.0  # looks this close together make much the same mistake
_WRONG_END = 0.05  # the chance that a look takes the stern for the bow
_WRONG_LOOK = 0.02
_ASTERN = 1e-3  # the odds that a ship under way points backwards
_NEVER_NONE = 1e-9  # the chance that is left to every heading
_PEAK_DEG = 40.0
_LEAST_CHANCE = 0.9  # of one direction, or the heading is ambiguous
_LEAST_SUPPORT = 0.7  # from the average look, since looking again at the same view settles no doubt


def _peak(chances: np.ndarray) -> tuple[float, float, float]:
    """The likeliest direction, its sigma and its chance."""
    best_deg = _HEADINGS_DEG[gaussian_filter1d(chances, _PEAK_DEG / _BIN_DEG / 4, mode="wrap").argmax()]
    offsets = wrap_180(_HEADINGS_DEG - best_deg)
    near = chances * (np.abs(offsets) <= _PEAK_DEG)
    shift = np.average(offsets, weights=near)
    return best_deg + shift, np.sqrt(np.average((offsets - shift) ** 2, weights=near)), near.sum() / chances.sum()


def _carried(likelihoods: np.ndarray, gaps_s: np.ndarray) -> np.ndarray:
    """For each look, the belief from those before it."""
    beliefs = np.ones_like(likelihoods)
    for k, gap_s in enumerate(gaps_s):
        known = beliefs[k] * likelihoods[k]
        swing = _SWING_DEG * np.sqrt(gap_s) / _BIN_DEG
        beliefs[k + 1] = gaussian_filter1d(known / known.sum(), swing, mode="wrap") + _NEVER_NONE
    return beliefs


def appearance_headings(track: Track, camera: Camera, motion: Motion | None) -> Headings | None:
    """The heading over time, from north or else from the camera's axis; None if there was no look."""
    if not (looks := [seen for seen in track if seen.aspects is not None]):
        return None
    times = times_of(looks)
    grid_s = np.union1d(times, motion.times_s if motion else ())
    courses = np.zeros(len(grid_s))
    under_way = np.zeros(len(grid_s), bool)
    if motion:
        courses = course_deg(interpolated(grid_s, motion.times_s, motion.velocity_m_s))
        under_way = np.interp(grid_s, motion.times_s, motion.has_course) > 0.5
    # The bins turn as the course does, so that the heading follows a turn between looks.
    turning_deg = np.cumsum(np.append(0, wrap_180(np.diff(courses)) * (under_way[1:] & under_way[:-1])))
    at_looks = np.searchsorted(grid_s, times)
    courses = courses[at_looks]
    under_way = under_way[at_looks]
    headings_deg = turning_deg[at_looks, None] + _HEADINGS_DEG
    aspects_deg = course_deg(camera.rays(hull.feet(boxes_of(looks))))[:, None] + 180 - headings_deg
    beliefs = np.array([seen.aspects for seen in looks])
    bins_deg = np.linspace(0, 360, beliefs.shape[1], endpoint=False)
    as_seen = np.array([np.interp(at, bins_deg, own, period=360) for at, own in zip(aspects_deg, beliefs, strict=True)])
    chances = as_seen + _WRONG_END * np.roll(as_seen, len(_HEADINGS_DEG) // 2, axis=1)
    backwards = under_way[:, None] & (np.abs(wrap_180(headings_deg - courses[:, None])) > 90)
    chances = np.where(backwards, _ASTERN * chances, chances)
    chances += _WRONG_LOOK * chances.mean(1, keepdims=True) * np.where(backwards, _ASTERN, 1)
    gaps_s = np.diff(times)
    likelihoods = chances ** np.minimum(np.append(_MEMORY_S, gaps_s) / _MEMORY_S, 1)[:, None]
    beliefs = _carried(likelihoods, gaps_s) * likelihoods * _carried(likelihoods[::-1], gaps_s[::-1])[::-1]
    heading, sigma, chance = np.transpose([_peak(belief) for belief in beliefs])
    off_deg = np.abs(wrap_180(_HEADINGS_DEG - heading[:, None]))
    support = np.mean(np.sum(chances * (off_deg <= _PEAK_DEG), 1) / chances.sum(1))
    # Unless it has been seen under way, a ship's bow must be as plain as a photo's.
    bow_chance = np.median(np.sum(as_seen * (off_deg < 90), 1) / as_seen.sum(1))
    knows_bow = under_way.any() or bow_chance > CLEAR_APPEARANCE_CHANCE
    is_clear = (chance >= _LEAST_CHANCE) & (support >= _LEAST_SUPPORT) & knows_bow
    one_look_deg = np.median([_peak(own)[1] for own in chances])
    heading = np.interp(grid_s, times, np.where(is_clear, np.unwrap(heading, period=360), np.nan)) + turning_deg
    swing_deg = _SWING_DEG * np.sqrt(np.abs(grid_s[:, None] - times).min(1))
    return Headings(grid_s, heading, np.hypot(np.interp(grid_s, times, np.maximum(sigma, one_look_deg)), swing_deg))
