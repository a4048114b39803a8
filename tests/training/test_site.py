from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest

import shiplab
from shiplab import InputError
from shiplab.media.images import mask_box, write_image
from shiplab.media.surfaces import WATER
from shiplab.media.video import video_writer
from shiplab.training import detector_run, site
from shiplab.training.album import SHIP_BIT
from shiplab.training.site_pictures import site_pictures
from shiplab.vision.detections import Detections
from shiplab.vision.detector import load_detector
from shiplab.vision.network import BUNDLED, load_network
from shiplab.vision.ship_detector import ShipDetector
from shiplab.vision.site import ANYWHERE, SHAKE_PX, Site, look_of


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


BEACON, BOAT = [49, 89, 56, 108], [149, 93, 170, 104]


def day(boats, lights=(1, 0.5, 0.8, 1.2, 0.65, 0.9)):
    """Frames with a box on the beacon, and one on the boat where there is one."""
    greys = [
        np.clip(view(0, x) * float(light), 0, 255).astype(np.uint8) for x, light in zip(boats, lights, strict=True)
    ]
    boxes = [np.array([BEACON, BOAT][: 1 + bool(x)], float) for x in boats]
    return [np.dstack([grey] * 3) for grey in greys], [Detections(one, np.full(len(one), 0.6)) for one in boxes]


def test_what_stays_is_told_from_what_leaves_whatever_the_light():
    [fixture] = site.find_fixtures(*day([150, 150, 150, 150, None, None]))
    assert fixture.box.tolist() == BEACON


def test_a_berth_that_is_mostly_empty_is_not_scenery():
    frames, found = day([None] * 6)
    assert site.find_fixtures(frames, [one.select(np.arange(int(index < 2))) for index, one in enumerate(found)]) == []


def test_a_few_moments_teach_no_scenery(caplog):
    assert site.find_fixtures(*day([150] * 6, [1] * 6)) == []
    assert "span hours" in caplog.text


def test_scenery_counts_only_where_and_while_it_looks_the_same():
    frames, found = day([150] * 6)
    beacon = site.find_fixtures(frames, found)[0]
    known = Site(False, beacon.box[None] / (320, 180, 320, 180), beacon.look[None])
    boxes = np.array([BEACON, BOAT], float)
    assert (known.shares_left(np.roll(frames[0] // 3, 1, 1), boxes) < 1).tolist() == [True, False]
    assert known.shares_left(cv2.resize(frames[0], (640, 360)), 2 * boxes + 0.5)[0] < 1
    assert known.shares_left(np.roll(frames[0], -100, 1), boxes).tolist() == [1, 1]


def test_a_berthed_ship_is_not_scenery():
    frames, found = day([150] * 6)
    boat = site.find_fixtures(frames, found)[1]
    assert not site.is_ship(boat, frames, None)
    assert site.is_ship(replace(boat, score=0.9), frames, None)
    assert site.is_ship(boat, frames, lambda *_: Detections(np.array([[37.0, 42, 58, 53]]), np.ones(1)))


def test_a_closer_look_must_find_clearly_more():
    def found(sure, weak):
        return [Detections(np.zeros((sure + weak, 4)), np.repeat([0.9, 0.45], [sure, weak]))]

    assert site.closer_pays(found(40, 0), found(46, 0))
    assert not site.closer_pays(found(40, 0), found(41, 30))


def test_the_closer_look_puts_small_ships_where_they_are(scene):
    image = np.pad(cv2.resize(scene[2].image, (64, 36), interpolation=3), ((100, 100), (60, 400), (0, 0)), "edge")
    network = load_network(BUNDLED / "detector.onnx")
    usual, closer = (ShipDetector(network, replace(ANYWHERE, looks_closer=on))(image, 0.3) for on in (False, True))
    assert len(usual) == len(closer) == 1 and closer.scores != usual.scores
    assert closer.boxes == pytest.approx(usual.boxes, abs=3)


def test_a_sites_ships_are_labelled_and_outlined_and_its_scenery_is_background(scene):
    image = cv2.resize(scene[2].image, (640, 360))
    network = load_network(BUNDLED / "detector.onnx")
    [picture] = site_pictures([image], network, ANYWHERE)
    [[*box, counts]] = picture.boxes
    assert counts == 1 and mask_box(picture.kinds >= SHIP_BIT)[::2] == pytest.approx(box[::2], abs=12)
    assert np.mean(picture.kinds[-40:] == WATER) > 0.8
    look = look_of(image, np.array(box))[SHAKE_PX:-SHAKE_PX, SHAKE_PX:-SHAKE_PX]
    as_scenery = Site(False, np.array([box]) / (640, 360, 640, 360), look[None])
    assert not len(site_pictures([image], network, as_scenery)[0].boxes)


def test_frames_come_from_all_through_a_video(tmp_path, monkeypatch):
    monkeypatch.setattr(site, "_MOST_FRAMES", 4)
    with video_writer(tmp_path / "day.mp4", 10) as write:
        for index in range(40):
            write(np.full((64, 96, 3), 6 * index, np.uint8), index / 10)
    levels = [frame.mean() for frame in site.site_frames(tmp_path / "day.mp4")]
    assert len(levels) == 4 and levels[0] < 10 and levels[-1] > 170


def test_a_site_shows_what_it_drops_and_keeps_what_it_is_told_to(scene, tmp_path, monkeypatch, caplog):
    pytest.importorskip("timm")
    monkeypatch.setattr(site, "_BERTHED_SCORE", 1.0)
    image = cv2.resize(scene[2].image, (640, 360))
    for index in range(4):
        write_image(tmp_path / "frames" / f"{index}.jpg", cv2.convertScaleAbs(image, alpha=1 - index / 10))
    monkeypatch.setattr(detector_run, "_SAMPLES", 16)
    brief = shiplab.Schedule(epochs=1, batch=4, renders=2)
    learn = partial(shiplab.train_detector, (), tmp_path / "site.onnx", brief, site=tmp_path / "frames")
    assert shiplab.detect(image, detector=learn()) == []
    assert "site.scenery.jpg" in caplog.text and (tmp_path / "site.scenery.jpg").is_file()
    [adapted], [bundled] = shiplab.detect(image, detector=learn(keep=[1])), shiplab.detect(image)
    assert adapted.box_px == pytest.approx(bundled.box_px, abs=12) and adapted.score != bundled.score
    assert load_detector(tmp_path / "site.onnx").checker and not list(tmp_path.glob("*.safetensors"))
    with pytest.raises(InputError, match="--keep 7"):
        learn(keep=[7])


@pytest.mark.parametrize("name", ["mine.onnx", "mine.checkpoint.safetensors"])
@pytest.mark.parametrize("train", ["train_detector", "train_dehazer"])
def test_training_leaves_a_foreign_file_alone(tmp_path, name, train):
    pytest.importorskip("timm")
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        getattr(shiplab, train)((), tmp_path / "mine.onnx")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]
