import cv2
import numpy as np
import pytest

from shiplab.tracking.points import STILL, moved
from shiplab.tracking.steadier import Steadier
from support import SHORE

ROWS, NO_SHIPS = slice(360, 480), np.zeros((0, 4))


def texture(seed):
    noise = np.random.default_rng(seed).normal(0, 1, (1080, 1920)).astype(np.float32)
    return (120 + 200 * cv2.GaussianBlur(noise, (0, 0), 2)).clip(0, 255).astype(np.uint8)


def shake_of(change):
    turned = SHORE.nudged(change)
    return turned.matrix @ turned.rotation @ SHORE.rotation.T @ np.linalg.inv(SHORE.matrix)


def test_a_turn_of_the_camera_is_undone_out_to_the_pictures_sides():
    steadier, shore = Steadier(ROWS, SHORE.matrix), texture(0)
    shake = shake_of(np.array([0.25, -0.1, 0.1, 0, 0]))
    assert steadier(shore, 0, NO_SHIPS) is STILL
    back = steadier(cv2.warpPerspective(shore, shake, (1920, 1080)), 0.2, NO_SHIPS)
    points = np.array([(20.0, 560), (960, 420), (1900, 560)])
    assert moved(moved(points, shake), back) == pytest.approx(points, abs=0.1)
    steadier(texture(1), 0.4, NO_SHIPS)
    assert steadier.is_lost


def test_a_view_that_is_regained_only_by_its_looks_leaves_no_shake_in_later_frames():
    steadier, shore = Steadier(ROWS, SHORE.matrix), texture(0)
    sky = cv2.resize(texture(2)[:40, :300], (1920, 360), interpolation=cv2.INTER_CUBIC)
    shore[:360] = sky
    shake = shake_of(np.array([0.08, 0, 0, 0, 0]))
    shaken = cv2.warpPerspective(shore, shake, (1920, 1080))
    smeared = np.vstack([shaken[:360], texture(3)[360:]])
    for step, frame in enumerate([shore, shore, texture(1)]):
        steadier(frame, step / 5, NO_SHIPS)
    assert steadier.is_adrift
    steadier(smeared, 0.6, NO_SHIPS)
    assert not steadier.is_adrift and not steadier.has_shore
    back = steadier(shaken, 0.8, NO_SHIPS)
    assert moved(moved(np.array([960.0, 420]), shake), back) == pytest.approx((960, 420), abs=0.1)


def test_changing_water_with_no_shore_is_not_taken_for_shake():
    steadier = Steadier(ROWS, SHORE.matrix)
    assert all(steadier(texture(seed) // 24, seed / 5, NO_SHIPS) is STILL for seed in range(12))


def test_the_quick_test_passes_a_still_shore_and_not_one_that_moved_a_pixel():
    shore = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (360, 640), np.uint8), (0, 0), 1.5)
    steadier = Steadier(slice(100, 260), np.array([[800.0, 0, 320], [0, 800, 180], [0, 0, 1]]))
    assert not steadier.holds_still(shore)
    for time_s in (0, 0.2):
        steadier(shore, time_s, np.zeros((0, 4)))
    assert steadier.holds_still(shore) and not steadier.holds_still(np.roll(shore, 1, axis=1))
