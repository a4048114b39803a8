from pathlib import Path

import numpy as np
import pytest

from shiplab.evaluation.cameras import camera_names, camera_scores
from shiplab.vision.detections import Detections


def test_scores_worked_by_hand():
    truth = np.array([[0, 0, 40, 20, 0], [100, 0, 140, 20, 0], [200, 0, 210, 8, 0], [300, 0, 400, 50, 1]], float)
    rows = np.array(
        [
            [0, 0, 40, 20, 0.9],
            [1, 0, 40, 20, 0.85],  # a repeat
            [500, 0, 540, 20, 0.8],  # wrong
            [200, 0, 210, 8, 0.7],  # a ship too small to count
            [600, 0, 610, 8, 0.7],  # a box too small to count
            [310, 0, 350, 20, 0.6],  # in a crowd
            [100, 0, 140, 45, 0.2],  # loose, but right
        ]
    )
    scores = camera_scores([truth], [Detections(rows[:, :4], rows[:, 4])])
    assert scores == pytest.approx({"frames": 1, "ships": 2, "ap40": (1 + 2 / 3) / 2, "precision": 0.5, "recall": 0.5})


def test_frames_without_ships_or_boxes_have_no_scores():
    scores = camera_scores([np.zeros((0, 5))], [Detections(np.zeros((0, 4)), np.zeros(0))])
    assert scores == {"frames": 1, "ships": 0, "ap40": None, "precision": None, "recall": None}


def test_cameras_are_told_by_prefix_or_by_folder():
    assert set(camera_names([Path(f"a/{camera}_{n}.jpg") for camera in "xy" for n in range(3)])) == {"x", "y"}
    assert set(camera_names([Path(f"{camera}/images/{n}.jpg") for camera in "xy" for n in range(3)])) == {"x", "y"}
    assert camera_names([Path(f"a/{n}_jpg.jpg") for n in range(9)]) is None
    assert camera_names([Path(f"a/images/{split}/{n}.jpg") for split in ("train", "test") for n in range(3)]) is None
