"""The one test of whether two tracks are the same ship, and joining those that are.

A detector often boxes a low barge's wheelhouse and cargo apart, or a ship both with and without a crane behind it.
"""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from shiplab.tracking.observations import Observation, Track, interpolated, pace_of, times_of

_LEAST_STEPS = 4  # in which two tracks both exist
_MOSTLY = 0.8
_GAP = 0.2  # between two pieces, as a share of their joint width
_NESTED = 0.85  # of the narrower box's width
_SAME_ENDS = 0.7  # of the joint width
_SAME_TOP = 0.12  # of the joint height
_LEVEL_PX = 2.0  # how far two bottoms may differ, with the next three as shares of the joint size
_LEVEL_BY_WIDTH = 0.015
_LEVEL_BY_HEIGHT = 0.07
_LEVEL_IF_NESTED = 0.2
_STILL_PX = 3.0  # of travel
_SLIP = 0.2  # of the travel
_NEARBY_S = 6.0  # a ship's width changes little in this time
_FULL_QUANTILE = 0.75  # of the widths in that time
_LEAST_SPANNED = 0.1  # of the steps
_LEAST_SPANNED_STEPS = 3
_NEARLY_ALL = 0.9
_SPANNING = 0.88  # of a ship's full width
_CARRIED_STEPS = 4  # each side


@dataclass(frozen=True, slots=True)
class _Trace:
    """A track as arrays."""

    times_s: np.ndarray
    boxes: np.ndarray
    is_whole_ship: bool

    @classmethod
    def of(cls, track: Track, whole_score: float) -> "_Trace":
        is_whole_ship = bool(np.median([seen.score for seen in track]) >= whole_score)
        return cls(times_of(track), np.array([seen.edges for seen in track]), is_whole_ship)


def _same_ship(first: _Trace, second: _Trace) -> bool:
    """Whether two tracks touch, on one waterline and at one pace, for as long as both exist.

    Two that the detector is sure of must also have the same ends, or be nested with the same top, which a tug
    alongside has not. Two that stand still are ships moored together, unless one lies within the other and either
    has its full height or is boxed by turns with it.
    """
    start_s = max(first.times_s[0], second.times_s[0])
    end_s = min(first.times_s[-1], second.times_s[-1])
    if end_s <= start_s:
        return False
    shared_steps = [(trace, (start_s <= trace.times_s) & (trace.times_s <= end_s)) for trace in (first, second)]
    during = [(trace.times_s[steps], trace.boxes[steps]) for trace, steps in shared_steps]
    if min(len(times) for times, _ in during) < _LEAST_STEPS:
        return False
    a, b = (interpolated(np.linspace(start_s, end_s, 20), *own).T for own in during)
    width, height = np.maximum(a[2:], b[2:]) - np.minimum(a[:2], b[:2])
    shared = np.minimum(a[2], b[2]) - np.maximum(a[0], b[0])
    nested = shared > _NESTED * np.minimum(a[2] - a[0], b[2] - b[0])
    slack = np.maximum(_LEVEL_BY_WIDTH * width, np.where(nested, _LEVEL_IF_NESTED, _LEVEL_BY_HEIGHT) * height)
    level = np.abs(a[3] - b[3]) < _LEVEL_PX + slack
    doubted = not (first.is_whole_ship and second.is_whole_ship)
    aboard = nested & (np.minimum(a[3], b[3]) > np.maximum(a[1], b[1])) & ((a[3] < b[3]) == (a[2] - a[0] < b[2] - b[0]))
    if np.mean((level | (aboard & doubted)) & (shared > -_GAP * width)) < _MOSTLY:
        return False
    same_top = np.abs(a[1] - b[1]) < _SAME_TOP * height
    if not (doubted or np.median((shared > _SAME_ENDS * width) | (nested & same_top))):
        return False
    travels = np.array([pace_of(*own) for own in during]) * (end_s - start_s)
    if np.abs(travels).min() > _STILL_PX:
        return bool(np.ptp(travels) < _LEVEL_PX + _SLIP * np.abs(travels).max())
    together = len(np.intersect1d(during[0][0], during[1][0])) / len(np.union1d(during[0][0], during[1][0]))
    is_part = together < _MOSTLY or np.median(level & same_top)
    return bool(np.abs(travels).max() < 2 * _STILL_PX and np.median(nested) and is_part)


def _carried(times_s: np.ndarray, known_s: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A box at each time: the median of the known ones before and after it, carried along at their pace."""
    velocity = np.multiply((1, 0, 1, 0), pace_of(known_s, known))
    still = known - np.outer(known_s - known_s[0], velocity)
    counts = np.searchsorted(known_s, times_s, "right")
    medians = [
        np.median(still[max(count - _CARRIED_STEPS - 1, 0) : count + _CARRIED_STEPS], axis=0) for count in counts
    ]
    return np.outer(times_s - known_s[0], velocity) + medians


def _full_width(times_s: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """A ship's width at each time, from widths of which many are only a part's."""
    near = np.searchsorted(times_s, times_s[:, None] + (-_NEARBY_S, _NEARBY_S))
    return np.array([np.quantile(widths[first:last], _FULL_QUANTILE) for first, last in near])


def _whole(pieces: Sequence[Track]) -> Track | None:
    """One track through the steps at which a single box spanned the pieces. None if hardly any does, as in a tow."""
    steps: dict[float, list[Observation]] = {}
    for seen in sorted(itertools.chain(*pieces), key=lambda seen: seen.time_s):
        steps.setdefault(seen.time_s, []).append(seen)
    times = np.array(list(steps))
    spans = np.array([np.ptp([seen.edges[::2] for seen in step]) for step in steps.values()])
    least = _SPANNING * _full_width(times, spans)
    best = [
        max(step, key=lambda seen: (seen.edges[2] - seen.edges[0] > width, seen.score))
        for step, width in zip(steps.values(), least, strict=True)
    ]
    edges = np.array([seen.edges for seen in best])
    spanning = edges[:, 2] - edges[:, 0] > least
    if spanning.sum() < max(_LEAST_SPANNED * len(steps), _LEAST_SPANNED_STEPS):
        return None
    chosen = {id(seen) for seen in itertools.compress(best, spanning)}
    for piece in pieces:
        if piece[-1].confirmed and sum(id(seen) in chosen for seen in piece) > _NEARLY_ALL * len(steps):
            return piece
    boxes = _carried(times, times[spanning], edges[spanning])
    return [
        replace(
            seen,
            box=box,
            edges=seen.edges if is_whole else box,
            usable=seen.usable & is_whole,
            score=max(other.score for other in step),
            confirmed=True,
            outline=next((other.outline for other in (seen, *step) if other.outline), None),
            flow=next((other.flow for other in (seen, *step) if other.flow), None),
        )
        for step, seen, box, is_whole in zip(steps.values(), best, boxes, spanning, strict=True)
    ]


def join_pieces(tracks: Mapping[int, Track], reported: Collection[int], whole_score: float) -> dict[int, Track]:
    """The tracks, with each ship's pieces made one. It keeps the number of a piece that was `reported`, if any was."""
    joined = dict(tracks)
    traces = {number: _Trace.of(track, whole_score) for number, track in joined.items() if len(track) >= _LEAST_STEPS}
    groups = DisjointSet(traces)
    for first, second in itertools.combinations(traces, 2):
        if _same_ship(traces[first], traces[second]):
            groups.merge(first, second)
    for group in groups.subsets():
        pieces = [joined[number] for number in sorted(group)]
        if len(group) > 1 and any(piece[-1].confirmed for piece in pieces) and (whole := _whole(pieces)):
            joined = {number: track for number, track in joined.items() if number not in group}
            joined[min(group, key=lambda number: (number not in reported, number))] = whole
    return dict(sorted(joined.items()))
