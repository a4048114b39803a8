import cv2
import numpy as np
import pytest

from shiplab.tracking.steadier import STILL, Steadier, moved
from support import SHORE

ROWS, NO_SHIPS = slice(360, 480), np.zeros((0, 4))


def texture(seed):
    noise = np.random.default_rng(seed).normal(0, 1, (1080, 1920)).astype(np.float32)
    return (120 + 200 * cv2.GaussianBlur(noise, (0, 0), 2)).clip(0, 255).astype(np.uint8)


def test_a_turn_of_the_camera_is_undone_out_to_the_pictures_sides():
    steadier, shore, turned = Steadier(ROWS, SHORE.matrix), texture(0), SHORE.nudged(np.array([0.25, -0.1, 0.1, 0, 0]))
    shake = turned.matrix @ turned.rotation @ SHORE.rotation.T @ np.linalg.inv(SHORE.matrix)
    assert steadier(shore, 0, NO_SHIPS) is STILL
    back = steadier(cv2.warpPerspective(shore, shake, (1920, 1080)), 0.2, NO_SHIPS)
    points = np.array([(20.0, 560), (960, 420), (1900, 560)])
    assert moved(moved(points, shake), back) == pytest.approx(points, abs=0.1)
    steadier(texture(1), 0.4, NO_SHIPS)
    assert steadier.is_lost


def test_changing_water_with_no_shore_is_not_taken_for_shake():
    steadier = Steadier(ROWS, SHORE.matrix)
    assert all(steadier(texture(seed) // 24, seed / 5, NO_SHIPS) is STILL for seed in range(12))
