"""Which side of a mesh is its top. Each cue misleads on some kind of ship, so only two that agree are sure."""

import cv2
import numpy as np

from shiplab.renderer.proportions import extent_map

SURE = 1.0
LIKELY = 0.5
HINT = 0.2
_ROUGH = 0.06  # the share of a side's area that is steps
_KEEL_REACH = 0.45  # the share of the length that the bottom runs along
_TOP_REACH = 0.6  # what the top does, over that
_OFF_CENTRE = 0.1  # of the beam


def _roughness(low: np.ndarray, high: np.ndarray, inner: np.ndarray, length: float) -> tuple[float, float]:
    """How much of the lower and of the upper side is steps. An overhanging flight deck puts them underneath."""
    below, above = (
        sum(
            np.count_nonzero(np.abs(np.diff(np.where(inner, side, np.nan), 2, axis)) > 0.008 * length)
            for axis in (0, 1)
        )
        / max(inner.sum(), 1)
        for side in (low, high)
    )
    return below, above


def _slender_end(port: np.ndarray, starboard: np.ndarray, beam: float) -> tuple[int, bool]:
    """The side, as 1 or -1, where little of the length reaches the extreme; and whether that part is off centre.

    Masts and islands make that the top, but so does a fin keel under a bare hull. No fin keel is off centre.
    """
    eighth = len(port) // 8
    ends = {-1: (port + starboard)[:eighth] / 2, 1: (port + starboard)[-eighth:] / 2}
    reach = {side: np.isfinite(middles).any(0).mean() for side, middles in ends.items()}
    top = min(reach, key=reach.__getitem__)
    if reach[-top] < _KEEL_REACH or reach[top] > _TOP_REACH * reach[-top]:
        return 0, False
    keel = ends[-top][np.isfinite(ends[-top])]
    tops = (port + starboard)[::top][-3 * eighth :] / 2
    tops = tops[np.isfinite(tops)]
    is_straight = np.std(keel) < 0.1 * _OFF_CENTRE * beam
    return top, bool(is_straight and len(tops) and abs(np.median(tops) - np.median(keel)) > _OFF_CENTRE * beam)


def upright_evidence(points: np.ndarray, faces: np.ndarray) -> tuple[float, str]:
    """From -1 to 1, how surely +z is up for a mesh that lies along x, and why."""
    length, beam, height = np.ptp(points, axis=0)
    low, high = extent_map(points, faces, [0, 1, 2], (194, 66))
    inner = cv2.erode(np.isfinite(low).view(np.uint8), np.ones((5, 5), np.uint8), borderValue=0) > 0
    off_keel = np.abs(np.linspace(-0.5, 0.5, len(inner)))[:, None] > _OFF_CENTRE / 2
    below, above = _roughness(low, high, inner & off_keel, length)
    rough = int(np.sign(above - below)) if max(above, below) > max(_ROUGH, 2 * min(above, below)) else 0
    port, starboard = extent_map(points, faces, [0, 2, 1], (130, 42))
    slender, off_centre = _slender_end(port, starboard, beam)
    if rough and rough == slender:
        return SURE * rough, "one side carries superstructure and the other is smooth"
    if off_centre:
        return (LIKELY + SURE) / 2 * slender, "an island or mast stands off the centre line, as no keel does"
    if rough and slender:
        return 0.0 if slender > 0 else -HINT, ""
    if rough:
        return LIKELY if rough > 0 else -HINT, "one side carries superstructure and the other is smooth"
    waterplane = np.nansum(starboard - port, axis=1)
    lower, upper = waterplane[4:14].sum(), waterplane[26:36].sum()
    if slender or min(lower, upper) < 0.2 * max(lower, upper):
        return HINT * (slender or np.sign(lower - upper)), "the bulk lies low, under a slender top"
    if max(above, below) > _ROUGH or not inner.any():
        return 0.0, ""
    if np.mean((high - low)[inner]) < 0.1 * height:
        lift = (np.mean((low + high)[np.isfinite(low) & ~inner]) - np.mean((low + high)[inner])) / height
        return float(np.clip(1.5 * lift, -SURE, SURE)), "the hull is a shell, open on that side"
    flare = (waterplane[20:30].sum() - waterplane[10:20].sum()) / waterplane.sum()
    return float(np.clip(8 * flare, -HINT, HINT)), "a bare hull widens towards its deck"
