"""Joining tracks that are pieces of one hull. A detector often boxes a low barge's wheelhouse and cargo apart."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from shiplab.tracking.samples import SURE_SCORE, Sample, interpolated

_NEARBY_S = 6.0  # a ship's width changes little in this time


def _pace(times_s: np.ndarray, boxes: np.ndarray) -> float:
    """Pixels a second across the picture, unmoved by edges that jump."""
    lag = int(np.clip(len(times_s) // 2, 1, 10))
    return float(np.median((boxes[lag:, ::2] - boxes[:-lag, ::2]) / (times_s[lag:] - times_s[:-lag])[:, None]))


def _carried(times_s: np.ndarray, known_s: np.ndarray, known: np.ndarray, each_side: int) -> np.ndarray:
    """A box at each time: the median of the known ones before and after it, carried along at their pace."""
    velocity = np.multiply((1, 0, 1, 0), _pace(known_s, known))
    still, counts = known - np.outer(known_s, velocity), np.searchsorted(known_s, times_s, "right")
    medians = [np.median(still[max(count - each_side - 1, 0) : count + each_side], axis=0) for count in counts]
    return np.outer(times_s, velocity) + medians


def _full_width(times_s: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """A ship's width at each time, from widths of which many are only a part's."""
    near = np.searchsorted(times_s, times_s[:, None] + (-_NEARBY_S, _NEARBY_S))
    return np.array([np.quantile(widths[a:b], 0.75) for a, b in near])


def _outlined_whole(samples: list[Sample]) -> list[Sample]:
    """A track with the boxes of its whole hull, if many of its outlines agree on one much longer than was detected."""
    if not any(sample.is_part for sample in samples):
        return samples
    looks = [sample for sample in samples if sample.extent is not None]
    times, extents = np.array([s.time_s for s in looks]), np.array([s.extent for s in looks])
    widths = extents[:, 2] - extents[:, 0]
    agree = np.abs(widths / _full_width(times, widths) - 1) < 0.08
    if sum(s.is_part for s in itertools.compress(looks, agree)) < max(0.4 * len(looks), 3):
        return [replace(s, outline=None) if s.is_part else s for s in samples]
    boxes, trusted = _carried(np.array([s.time_s for s in samples]), times[agree], extents[agree], 3), set(times[agree])
    boxes[:, 1] = np.minimum(boxes[:, 1], [s.box[1] for s in samples])  # an outline loses thin masts
    return [
        replace(s, box=box, edges=box)
        if s.time_s in trusted
        else replace(s, box=box, edges=box, usable=np.zeros(4, bool), outline=None)
        for s, box in zip(samples, boxes, strict=True)
    ]


def _move_as_one(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two tracks touch, on one waterline and at one pace, for as long as both exist. Moored ones do not.

    Each is rows of time, box and score. Two that the detector is sure of must also have the same ends, or be nested
    with the same top, which a tug alongside has not.
    """
    start_s, end_s = max(first[0, 0], second[0, 0]), min(first[-1, 0], second[-1, 0])
    if end_s - start_s < 1:
        return False
    during = [track[(start_s <= track[:, 0]) & (track[:, 0] <= end_s)] for track in (first, second)]
    if min(map(len, during)) < 4:
        return False
    times = np.linspace(start_s, end_s, 20)
    a, b = (interpolated(times, own[:, 0], own[:, 1:5]).T for own in during)
    width, height = np.maximum(a[2:], b[2:]) - np.minimum(a[:2], b[:2])
    shared = np.minimum(a[2], b[2]) - np.maximum(a[0], b[0])
    nested = shared > 0.85 * np.minimum(a[2] - a[0], b[2] - b[0])  # a wheelhouse stands above the water
    level = np.abs(a[3] - b[3]) < 2 + np.maximum(0.015 * width, np.where(nested, 0.2, 0.07) * height)
    if np.mean(level & (shared > -0.2 * width)) < 0.8:
        return False
    alike = (shared > 0.7 * width) | (nested & (np.abs(a[1] - b[1]) < 0.12 * height))
    if min(np.median(own[:, 5]) for own in during) >= SURE_SCORE and alike.mean() < 0.5:
        return False
    travels = np.array([_pace(own[:, 0], own[:, 1:5]) for own in during]) * (end_s - start_s)
    return bool(np.abs(travels).min() > 3 and np.ptp(travels) < 2 + 0.2 * np.abs(travels).max())


def _on_two_waterlines(pieces: Sequence[list[Sample]]) -> bool:
    """Whether the outlines of any two pieces meet the water at different ranges, though one box may span both."""
    points = [[(s.time_s, *point) for s in piece if s.outline for point in s.outline.waterline_px] for piece in pieces]
    known = [own[np.isfinite(own).all(1)] for own in (np.reshape(own, (-1, 3)) for own in points)]
    for first, second in itertools.combinations([own for own in known if len(own)], 2):
        during = first[(second[0, 0] <= first[:, 0]) & (first[:, 0] <= second[-1, 0])]
        if len(during) >= 6:
            apart = during[:, 1:] - interpolated(during[:, 0], second[:, 0], second[:, 1:])
            across, down = np.abs(np.median(apart, axis=0))
            if down > 3 + 0.04 * across:
                return True
    return False


def _whole(pieces: Sequence[list[Sample]]) -> list[Sample] | None:
    """One track through the steps at which a single box spanned the pieces.

    None if hardly any ever does, as with a tug and its tow.
    """
    steps: dict[float, list[Sample]] = {}
    for sample in sorted(itertools.chain(*pieces), key=lambda s: (s.time_s, s.edges[0] - s.edges[2])):
        steps.setdefault(sample.time_s, []).append(sample)
    times, widest = np.array(list(steps)), np.array([step[0].edges for step in steps.values()])
    spans = np.array([np.ptp([s.edges[::2] for s in step]) for step in steps.values()])
    spanning = widest[:, 2] - widest[:, 0] > 0.88 * _full_width(times, spans)
    chosen = {id(step[0]) for step in itertools.compress(steps.values(), spanning)}
    if spanning.sum() < max(0.1 * len(steps), 3):
        return None
    for piece in pieces:
        if piece[-1].confirmed and sum(id(s) in chosen for s in piece) > 0.9 * len(steps):
            return piece
    boxes = _carried(times, times[spanning], widest[spanning], 4)
    return [
        replace(
            step[0],
            box=box,
            edges=step[0].edges if is_whole else box,
            usable=step[0].usable & is_whole,
            score=max(s.score for s in step),
            confirmed=True,
            outline=next((s.outline for s in step if s.outline), None),
            flow=next((s.flow for s in step if s.flow), None),
        )
        for step, box, is_whole in zip(steps.values(), boxes, spanning, strict=True)
    ]


def join_pieces(tracks: Mapping[int, list[Sample]], reported: Collection[int]) -> dict[int, list[Sample]]:
    """The tracks, with each hull's pieces made one. It keeps the number of a piece that was `reported`, if any was."""
    tracks = {number: _outlined_whole(samples) for number, samples in tracks.items()}
    joined, groups = dict(tracks), DisjointSet(tracks)
    rows = {n: np.array([(s.time_s, *s.edges, s.score) for s in samples]) for n, samples in tracks.items()}
    for first, second in itertools.combinations(tracks, 2):
        if _move_as_one(rows[first], rows[second]):
            groups.merge(first, second)
    for group in groups.subsets():
        pieces = [tracks[number] for number in sorted(group)]
        confirmed = [piece for piece in pieces if piece[-1].confirmed]
        if len(group) > 1 and confirmed and not _on_two_waterlines(confirmed) and (whole := _whole(pieces)):
            joined = {number: samples for number, samples in joined.items() if number not in group}
            joined[min(group, key=lambda number: (number not in reported, number))] = whole
    return dict(sorted(joined.items()))
