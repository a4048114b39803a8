import numpy as np
import pytest

from shiplab.tracking.trackers import ByteTrack, DeepSort, Sort
from shiplab.vision.detections import Detections


def ids(tracker, scores):
    """The confirmed track at each step of one moving box, which is absent where its score is 0."""
    found = []
    for step, score in enumerate(scores):
        boxes = Detections(np.array([[2.0 * step, 0, 2 * step + 80, 20]]), np.array([score]))
        hits = tracker.update(step / 5, boxes.select(boxes.scores >= tracker.least_score))
        found.append(next((hit.track for hit in hits if hit.confirmed), None))
    return found


def test_bytetrack_continues_a_track_with_faint_boxes_but_starts_none():
    assert ids(ByteTrack(), [0.9, 0.9, 0.2, 0.2, 0.9]) == [1] * 5
    assert ids(ByteTrack(), [0.2, 0.45, 0.45, 0.9, 0.9]) == [None] * 4 + [1]
    assert ids(ByteTrack(), [0.9, 0.9, 0, 0.2, 0.9]) == [1, 1, None, None, 1]


@pytest.mark.parametrize("kind", [Sort, DeepSort, ByteTrack])
def test_a_track_outlives_as_many_missed_steps_as_it_has_patience(kind):
    scores = [0.9] * 6 + [0] * 5 + [0.9] * 6
    assert [ids(kind(patience=patience), scores)[-1] for patience in (4, 5)] == [2, 1]


def test_tidied_sort_need_not_prove_a_track_again_after_a_gap():
    scores = [0.9] * 6 + [0, 0.9]
    assert [ids(Sort(fills_gaps=tidied), scores)[-1] for tidied in (False, True)] == [None, 1]
