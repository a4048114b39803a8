"""Tracks that are not ships of their own: things on the shore, and parts of another ship."""

from collections.abc import Mapping, Sequence

import numpy as np

from shiplab.geometry.boxes import areas
from shiplab.tracking.samples import SURE_SCORE, Sample, interpolated


def has_moved(samples: Sequence[Sample], share: float) -> bool:
    """Whether a track's whole box has travelled this share of its greatest width."""
    travel = np.abs(samples[-1].box - samples[0].box).reshape(2, 2).min(0).max()
    return bool(travel >= share * max(sample.box[2] - sample.box[0] for sample in samples))


def _is_scenery(samples: Sequence[Sample], step_s: float) -> bool:
    """A track that the detector doubts must show itself a ship by moving steadily; quays and wave crests do not.

    A turbine borrows the hull of whatever passes, so a box that loses most of its width is doubted sooner.
    """
    first, last = samples[0], samples[-1]
    seen = len(samples) * step_s / (last.time_s - first.time_s + step_s)
    widths = np.array([sample.box[2] - sample.box[0] for sample in samples])
    shrank = np.any(np.maximum.accumulate(widths) > 2.5 * widths)
    if np.median([sample.score for sample in samples]) >= (SURE_SCORE if shrank else 0.65):
        return False
    return bool(seen < 0.6 or last.time_s - first.time_s < 3 or not has_moved(samples, 0.2))


def _rides_on(part: Sequence[Sample], whole: Sequence[Sample]) -> bool:
    """Whether a track spends its life inside or round a surer one and moves with it. A passing ship does not."""
    times, known = np.array([s.time_s for s in part]), np.array([s.time_s for s in whole])
    if known[0] > times[0] + 1 or sum(s.score for s in whole) <= sum(s.score for s in part):
        return False
    own = np.array([s.box for s in part])
    other = interpolated(times, known, np.array([s.box for s in whole]))
    shared = np.maximum(np.minimum(own[:, 2:], other[:, 2:]) - np.maximum(own[:, :2], other[:, :2]), 0).prod(1)
    # A box with another's ends and waterline is that ship with whatever stands behind it.
    doubled = np.abs(own - other)[:, [0, 2, 3]].sum(1) < 0.15 * (other[:, 2] - other[:, 0])
    slip = np.abs((own - other)[-1, ::2] - (own - other)[0, ::2]).min()
    travel = np.abs(other[-1, ::2] - other[0, ::2]).mean()
    return bool(
        np.mean(doubled | (shared > 0.6 * areas(own))) > 0.85 and slip < 4 + 0.25 * travel and times[-1] < known[-1] + 3
    )


def is_spurious(track: int, tracks: Mapping[int, Sequence[Sample]], step_s: float) -> bool:
    """Whether one of the tracks should not be reported."""
    others = (samples for number, samples in tracks.items() if number != track and samples[-1].confirmed)
    return _is_scenery(tracks[track], step_s) or any(_rides_on(tracks[track], other) for other in others)
