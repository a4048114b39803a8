import numpy as np
import pytest

from shiplab.tracking.observations import Observation
from shiplab.tracking.same_ship import join_pieces

FORE, AFT, BOTH = np.array([[100.0, 60, 160, 100], [160, 60, 220, 100], [100, 60, 220, 100]])
SURE = 0.7


def track(box_at, pace_px=2):
    boxes = [box_at(step) + np.multiply((1, 0, 1, 0), pace_px * step) for step in range(100)]
    return [Observation(step / 5, box, box, np.ones(4, bool), 0.6, True) for step, box in enumerate(boxes)]


def test_pieces_that_are_sometimes_boxed_as_one_become_that_box_and_keep_the_reported_number():
    joined = join_pieces({1: track(lambda step: FORE if step % 5 else BOTH), 2: track(lambda step: AFT)}, [2], SURE)
    assert list(joined) == [2]
    assert [seen.box for seen in joined[2]] == pytest.approx(np.array([seen.box for seen in track(lambda _: BOTH)]))


@pytest.mark.parametrize(
    "other",
    [track(lambda step: AFT + (0, 10, 0, 10)), track(lambda step: AFT, 2.7)],
    ids=["nearer", "faster"],
)
def test_a_neighbour_stays_a_ship_of_its_own(other):
    assert len(join_pieces({1: track(lambda step: FORE if step % 5 else BOTH), 2: other}, (), SURE)) == 2


def test_a_tow_that_is_never_boxed_as_one_stays_two():
    assert len(join_pieces({1: track(lambda step: FORE), 2: track(lambda step: AFT)}, (), SURE)) == 2


@pytest.mark.parametrize(("top", "ships"), [(60, 1), (85, 2)], ids=["its bridge", "a launch alongside"])
def test_a_box_within_a_ship_at_anchor_is_part_of_it_if_it_is_mostly_as_tall(top, ships):
    inner = track(lambda step: np.array([100.0, top + 7 * (step % 3 == 0), 135, 100]), 0)
    assert len(join_pieces({1: track(lambda step: BOTH, 0), 2: inner}, (), SURE)) == ships
