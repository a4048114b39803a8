"""HOTA, the CLEAR figures and IDF1 of one sequence, with the conventions of MOTChallenge's TrackEval.

TrackEval itself needs the desktop OpenCV, which would replace the headless one. The tests compare the two.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

# One frame: the true ids, the found ids, and the overlap of each pair.
Frame = tuple[np.ndarray, np.ndarray, np.ndarray]

_ROUNDING = float(np.finfo(float).eps)
_LEAST_OVERLAP = 0.5 - _ROUNDING
_HOTA_OVERLAPS = np.arange(1, 20) / 20 - _ROUNDING
_KEEPING_BONUS = 1000.0  # outweighs any overlap, so that a pair that still overlaps stays a pair
_MOSTLY = 0.8
_HARDLY = 0.2


def _renumbered(ids: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """Each frame's ids counted from 0, and the number of boxes that each id has."""
    known, counts = np.unique(np.concatenate([np.zeros(0, int), *ids]), return_counts=True)
    return [np.searchsorted(known, own) for own in ids], counts


def _hota(frames: Sequence[Frame], true_counts: np.ndarray, found_counts: np.ndarray) -> float:
    """Luiten et al. 2021. Boxes are paired once, favouring tracks that agree throughout."""
    lengths = true_counts[:, None] + found_counts
    together = np.zeros(lengths.shape)
    for true, found, overlap in frames:
        rivalry = overlap.sum(0) + overlap.sum(1, keepdims=True) - overlap
        together[np.ix_(true, found)] += overlap / np.maximum(rivalry, _ROUNDING)
    alignment = together / (lengths - together)
    hits = np.zeros((*lengths.shape, len(_HOTA_OVERLAPS)))
    for true, found, overlap in frames:
        rows, columns = linear_sum_assignment(-alignment[np.ix_(true, found)] * overlap)
        hits[true[rows], found[columns]] += overlap[rows, columns, None] >= _HOTA_OVERLAPS
    association = np.sum(hits**2 / np.maximum(lengths[..., None] - hits, 1), axis=(0, 1))
    boxes = true_counts.sum() + found_counts.sum() - hits.sum((0, 1))
    return float(np.mean(np.sqrt(association / np.maximum(boxes, 1))))


def _idf1(frames: Sequence[Frame], true_counts: np.ndarray, found_counts: np.ndarray) -> float:
    """Ristani et al. 2016. Each true track is paired with one found track for good."""
    together = np.zeros((len(true_counts), len(found_counts)))
    for true, found, overlap in frames:
        together[np.ix_(true, found)] += overlap >= _LEAST_OVERLAP
    hits = together[linear_sum_assignment(-together)].sum()
    return float(2 * hits / max(true_counts.sum() + found_counts.sum(), 1))


def _clear(frames: Sequence[Frame], true_counts: np.ndarray, found_counts: np.ndarray) -> dict[str, float]:
    """Bernardin and Stiefelhagen 2008."""
    latest = np.full(len(true_counts), -1)  # each true track's partner, however long ago
    current = latest.copy()
    hits = np.zeros(len(true_counts), int)
    switches = 0
    overlap_sum = 0.0
    for true, found, overlap in frames:
        if not overlap.size:
            continue
        worth = (overlap >= _LEAST_OVERLAP) * (overlap + _KEEPING_BONUS * (current[true, None] == found))
        pairs = np.array(linear_sum_assignment(-worth))
        rows, columns = pairs[:, worth[*pairs] > 0]
        paired = true[rows]
        switches += int(np.sum((latest[paired] >= 0) & (latest[paired] != found[columns])))
        current[:] = -1
        current[paired] = found[columns]
        latest[paired] = found[columns]
        hits[paired] += 1
        overlap_sum += float(overlap[rows, columns].sum())
    total = int(hits.sum())
    false = int(found_counts.sum()) - total
    return {
        "MOTA": 100 * (total - false - switches) / int(true_counts.sum()) if len(true_counts) else 0.0,
        "MOTP": 100 * overlap_sum / max(total, 1),
        "MT": int(np.sum(hits / true_counts > _MOSTLY)),
        "ML": int(np.sum(hits / true_counts < _HARDLY)),
        "FP": false,
        "FN": int(true_counts.sum()) - total,
        "switches": switches,
    }


def mot_metrics(frames: Sequence[Frame]) -> dict[str, float]:
    """Percentages and counts."""
    true_ids, true_counts = _renumbered([frame[0] for frame in frames])
    found_ids, found_counts = _renumbered([frame[1] for frame in frames])
    sequence = list(zip(true_ids, found_ids, [frame[2] for frame in frames], strict=True)), true_counts, found_counts
    clear = _clear(*sequence)
    return {"HOTA": 100 * _hota(*sequence), "MOTA": clear["MOTA"], "IDF1": 100 * _idf1(*sequence)} | clear
