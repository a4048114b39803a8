from dataclasses import replace

import numpy as np
import pytest

from shiplab.tracking.observations import Observation, Outline
from shiplab.tracking.outlines import extent_of
from shiplab.tracking.same_ship import join_pieces
from shiplab.vision.segmenter import Segment

WHEELHOUSE, HULL = np.array([110.0, 80, 135, 100]), np.array([100.0, 84, 300, 100])


def at(box, step):
    return box + np.multiply((1, 0, 1, 0), 2 * step)


def wheelhouse_track(extents):
    """A track of 20 s, outlined once a second."""
    samples = [
        Observation(n / 5, at(WHEELHOUSE, n), at(WHEELHOUSE, n), np.ones(4, bool), 0.5, True) for n in range(100)
    ]
    for step, extent in zip(range(0, 100, 5), extents, strict=True):
        samples[step] = replace(samples[step], extent=at(extent, step))
    return join_pieces({1: samples}, ())[1]


def test_an_outline_runs_beyond_its_box_but_not_along_a_wake_or_into_a_neighbour():
    coverage = np.zeros((60, 400), np.uint8)
    coverage[30:40, 100:300], coverage[20:30, 110:135], coverage[38:40, 10:100] = 255, 255, 255
    segment, box = Segment(coverage, 1000, 500), np.array([1110.0, 520, 1135, 540])
    assert extent_of(segment, box, np.zeros((0, 4))) == pytest.approx([1099.5, 519.5, 1299.5, 539.5])
    assert extent_of(segment, box, np.array([[1200.0, 510, 1320, 545]]))[2] == pytest.approx(1200, abs=2)
    coverage[30:40, 150:170], coverage[30:40, 300:330] = 90, 90  # faint: a bridge, and no end
    assert extent_of(segment, box, np.zeros((0, 4))) == pytest.approx([1099.5, 519.5, 1299.5, 539.5])
    assert extent_of(segment, box + (220, 0, 220, 0), np.zeros((0, 4))) is None


def test_an_outline_follows_a_sloping_waterline_but_not_a_step_to_a_nearer_ship():
    rows, columns = np.mgrid[:60, :400]
    box = np.array([110.0, 20, 135, 40])

    def extent(waterline):
        ship = (columns >= 100) & (columns < 300) & (rows >= 20) & (rows < waterline)
        return extent_of(Segment(ship * np.uint8(255), 0, 0), box, np.zeros((0, 4)))

    assert extent(40 + 0.08 * (columns - 100))[::2] == pytest.approx([99.5, 299.5])
    assert extent(np.where(columns < 190, 40, 47)) == pytest.approx(box)


def test_a_wheelhouse_takes_the_hull_that_most_of_its_outlines_show():
    track = wheelhouse_track([WHEELHOUSE, HULL, HULL, HULL] * 5)
    assert np.array([s.box for s in track]) == pytest.approx(np.array([at(HULL - (0, 4, 0, 0), n) for n in range(100)]))


@pytest.mark.parametrize(
    "extents",
    [[HULL, *[WHEELHOUSE] * 3] * 5, [HULL + (0, 0, 25 * (7 * n % 20), 0) for n in range(20)]],
    ids=["seldom", "disagreeing"],
)
def test_outlines_that_run_on_by_chance_change_no_box(extents):
    assert all(np.array_equal(s.box, at(WHEELHOUSE, n)) for n, s in enumerate(wheelhouse_track(extents)))


@pytest.mark.parametrize(("lower_px", "ships"), [(1, 1), (10, 2)])
def test_two_tracks_that_are_sometimes_boxed_as_one_are_joined_only_on_one_waterline(lower_px, ships):
    def track(box_at, waterline_px):
        samples = [Observation(n / 5, *[at(box_at(n), n)] * 2, np.ones(4, bool), 0.6, True) for n in range(100)]
        for step in range(1, 100, 5):
            left, _, right, _ = samples[step].box
            points = np.column_stack([np.linspace(left, right, 5)[1:4], [waterline_px] * 3])
            samples[step] = replace(samples[step], outline=Outline(np.array([left, right]), points, 1.0))
        return samples

    fore, aft, both = np.array([[100.0, 60, 160, 100], [160, 60, 220, 100], [100, 60, 220, 100]])
    tracks = {1: track(lambda n: fore if n % 5 else both, 96), 2: track(lambda n: aft, 96 + lower_px)}
    assert len(join_pieces(tracks, ())) == ships
