import cv2
import numpy as np
import pytest

from shiplab.tracking.backdrop import Backdrop, _is_unmoved
from shiplab.vision.detections import Detections


def dark_blobs(image, least_score):
    """A detector that needs a ship to be 20 pixels long, and clear of the noise."""
    grey = image[..., 0].astype(float)
    stats = cv2.connectedComponentsWithStats((grey < 110).view(np.uint8))[2][1:]
    stats = stats[(stats[:, 2] >= 20) & (stats[:, 4] > 0.85 * stats[:, 2] * stats[:, 3])]
    return Detections(np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]) - 0.5, np.full(len(stats), 0.8))


def filmed(left_at, length, shade, noise):
    """What the frame alone shows, and what it shows with its backdrop, in each of 40 steps."""
    rng = np.random.default_rng(0)
    backdrop = Backdrop(dark_blobs, 0.4)
    for step in range(40):
        picture = np.full((180, 320), 120.0)
        picture[90:96, left_at(step) : left_at(step) + length] = shade
        image = np.dstack([rng.normal(picture, noise).clip(0, 255).astype(np.uint8)] * 3)
        alone = dark_blobs(image, 0.4)
        yield alone, backdrop(image, step / 5, alone)


def test_a_faint_ship_at_anchor_shows_in_the_mean():
    for alone, found in list(filmed(lambda step: 100, 50, 104, 8))[22:]:
        assert not len(alone) and found.boxes == pytest.approx(np.array([[99.5, 89.5, 149.5, 95.5]]), abs=1)


def test_a_boat_too_small_for_the_detector_is_found_by_its_motion_and_scored_as_faint():
    for step, (alone, found) in list(enumerate(filmed(lambda step: 20 + 3 * step, 8, 60, 1)))[12:]:
        assert not len(alone) and len(found) == 1 and found.scores[0] < 0.4
        assert found.boxes[0, ::2] == pytest.approx(np.array([19.5, 27.5]) + 3 * step, abs=1)


def test_a_ship_that_leaves_its_berth_leaves_no_ghost():
    for alone, found in filmed(lambda step: 20 + 6 * max(step - 10, 0), 50, 60, 1):
        assert found.boxes == pytest.approx(alone.boxes)


def test_the_smear_that_a_moving_ship_leaves_in_the_mean_is_no_ship():
    def all_dark(image, least_score):
        columns = np.flatnonzero(image[92, :, 0] < 119)
        return Detections(np.array([[columns[0] - 40, 89.5, columns[-1] + 40, 95.5]]), np.array([0.8]))

    backdrop = Backdrop(all_dark, 0.4)
    for step in range(40):
        image = np.full((180, 320, 3), 120, np.uint8)
        image[90:96, 100 + step : 130 + step] = 60
        image[84:88, 70:200:10] = 0  # posts, which make the window look unchanged
        found = backdrop(image, step / 5, dark_blobs(image, 0.4))
        assert len(found) == 1 or step < 5  # until then, the mean is one frame and has no smear


def test_the_shading_of_haze_does_not_make_a_ship_look_like_the_water_that_it_left():
    water = np.dstack([np.repeat(np.linspace(200, 100, 40)[:, None], 120, axis=1)] * 3)
    ship = water.copy()
    ship[10:30, 30:90] -= 20
    assert _is_unmoved(ship, ship + 3) and not _is_unmoved(ship, water)
