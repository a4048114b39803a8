import cv2
import numpy as np
import pytest

import shiplab
from shiplab import InputError, Schedule
from shiplab.media.images import write_image
from shiplab.media.video import video_writer
from shiplab.training import site
from shiplab.vision.detections import Detections
from shiplab.vision.network import BUNDLED, load_network


def view(seed, boat_x=None):
    """A town over plain water, with a beacon on the horizon and perhaps a boat."""
    grey = np.full((180, 320), 90, np.uint8)
    grey[:100] = 200
    grey[:60] = cv2.resize(np.random.default_rng(seed).integers(0, 255, (6, 32), np.uint8), (320, 60), interpolation=0)
    grey[90:108, 50:56] = 10
    grey = np.roll(grey, 25 * seed, 1)
    if boat_x:
        grey[94:104, boat_x : boat_x + 20] = 20
    return grey


def test_a_touring_cameras_views_are_told_apart():
    same = site.same_views([view(0), view(1), view(0, 150) // 2, view(1, 200)])
    assert np.argwhere(same).tolist() == [[0, 2], [1, 3], [2, 0], [3, 1]]


def test_what_stays_is_told_from_what_passes_whatever_the_light():
    others = [view(0) // 2, np.roll(view(0, 250), 2, 1), view(0) + 30]
    assert site.share_unchanged(view(0, 150), np.array([49, 89, 56, 108]), others) == 1
    assert site.share_unchanged(view(0, 150), np.array([149, 93, 170, 104]), others) == 0
    assert np.isnan(site.share_unchanged(view(0), np.array([49, 89, 56, 108]), others[:1]))


def test_a_berthed_ship_is_not_learned_as_scenery():
    found = Detections(np.arange(16.0).reshape(4, 4), np.array([0.9, 0.2, 0.45, 0.1]))
    boxes = site.settle(found, np.array([1, 1, 0, 0]))
    assert boxes[:, [0, 4]].tolist() == [[0, 1], [8, 1], [12, 0]]


def test_frames_come_from_all_through_a_video(tmp_path, monkeypatch):
    monkeypatch.setattr(site, "_MOST_FRAMES", 4)
    with video_writer(tmp_path / "day.mp4", 10) as write:
        for index in range(40):
            write(np.full((64, 96, 3), 6 * index, np.uint8), index / 10)
    levels = [frame.mean() for frame in site.site_frames(tmp_path / "day.mp4")]
    assert len(levels) == 4 and levels[0] < 10 and levels[-1] > 170


def test_a_site_adapts_the_bundled_weights_and_keeps_their_checker(scene, tmp_path):
    pytest.importorskip("timm")
    for index in range(2):
        write_image(tmp_path / "frames" / f"{index}.jpg", cv2.resize(scene[2].image, (640, 360)))
    model = shiplab.train_detector((), tmp_path / "site.onnx", Schedule(1, 2, renders=2), site=tmp_path / "frames")
    assert load_network(model).notes["checker"] == "bundled"
    assert len(shiplab.detect(scene[2].image, detector=model)) == 1
    ours, bundled = (load_network(path)(scene[2].image[:64, :64])[0] for path in (model, BUNDLED / "detector.onnx"))
    assert not np.array_equal(ours, bundled)


@pytest.mark.parametrize("name", ["mine.onnx", "mine.checkpoint.safetensors"])
@pytest.mark.parametrize("train", ["train_detector", "train_dehazer"])
def test_training_leaves_a_foreign_file_alone(tmp_path, name, train):
    pytest.importorskip("timm")
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        getattr(shiplab, train)((), tmp_path / "mine.onnx")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]
