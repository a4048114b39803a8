import numpy as np
import pytest

from shiplab.tracking.samples import Sample
from shiplab.tracking.spurious import is_spurious


@pytest.mark.parametrize(
    ("first", "last", "spurious"),
    [((300, 520), (330, 390), True), ((300, 520), (300, 520), False), ((0, 40), (0, 260), False)],
    ids=["a turbine that a barge leaves", "a moored ship", "a ship that enters the frame"],
)
def test_a_fairly_sure_box_is_scenery_only_if_it_shrinks_where_it_stands(first, last, spurious):
    boxes = np.linspace((first[0], 300, first[1], 500), (last[0], 300, last[1], 500), 100)
    samples = [Sample(n / 5, box, box, np.ones(4, bool), 0.7, True) for n, box in enumerate(boxes)]
    assert is_spurious(1, {1: samples}, 0.2) == spurious
