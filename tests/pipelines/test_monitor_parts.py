"""What a monitor relies on in each part that can be swapped."""

import numpy as np
import pytest

import shiplab
from shiplab.geometry.boxes import overlaps
from shiplab.pipelines.parts import TRACKERS, load_outliner, load_tracker
from shiplab.tracking.lookout import Lookout
from shiplab.tracking.outlines import outliner_of
from shiplab.vision.detections import Detections, Thresholds
from shiplab.vision.detector import load_detector
from shiplab.vision.network import BUNDLED, load_network
from shiplab.vision.segmenter import load_segmenter, window_round
from shiplab.vision.viewpoint import ASPECTS_DEG, AspectBelief
from support import sail


@pytest.fixture(scope="module")
def picture(scene):
    """A frame that no part may change, and its ship's box."""
    image = scene[2].image.copy()
    image.flags.writeable = False
    return image, load_detector()(image, 0.4).boxes[0]


def first_of_video():
    return lambda image, least_score: Lookout(load_detector(), 3)(image, 0, least_score)


@pytest.mark.parametrize("load", [load_detector, first_of_video], ids=["still", "video"])
def test_a_detector_gives_boxes_in_the_picture_surest_first(load, picture):
    image, box = picture
    found = load()(image, 0.2)
    assert found.boxes.shape == (len(found), 4) and np.all(found.boxes[:, 2:] > found.boxes[:, :2])
    assert found.scores.min() >= 0.2 and np.all(np.diff(found.scores) <= 0)
    assert overlaps(found.boxes[:1], box[None]) > 0.8
    assert load()(np.full((60, 90, 3), 120, np.uint8), 0.4).boxes.shape == (0, 4)


@pytest.mark.parametrize(
    "load",
    [load_outliner, lambda: load_outliner(whole=True), lambda: outliner_of(load_segmenter())],
    ids=["waterline", "whole", "from a segmenter"],
)
def test_an_outliner_covers_the_ship_in_its_box_and_not_the_sea(load, picture):
    image, box = picture
    rows, columns = window_round(box, image.shape)
    box = box - (columns.start, rows.start) * 2
    coverage = load()(image[rows, columns], box)
    assert coverage.shape == image[rows, columns].shape[:2] and coverage.dtype == np.uint8
    ship_rows, ship_columns = np.nonzero(coverage > 127)
    extent = ship_columns.min(), ship_columns.max(), ship_rows.max()
    assert extent == pytest.approx(box[[0, 2, 3]], abs=0.05 * (box[2] - box[0]))


@pytest.mark.parametrize("name", TRACKERS)
def test_a_tracker_gives_each_detection_and_each_track_at_most_one_hit(name):
    tracker = load_tracker(name, Thresholds())
    rows = sail([(-120, 400, 90, 8, 30), (150, 800, 270, 6, 80)], 4, jitter_px=0.5)
    rows.boxes.flags.writeable = False
    assert tracker.update(-0.2, Detections(np.zeros((0, 4)), np.zeros(0))) == []
    pairs = set()
    for frame in range(1, 21):
        found = Detections(rows.boxes[rows.at(frame)], rows.scores[rows.at(frame)])
        hits = tracker.update((frame - 1) / 5, found, np.array([-0.5, -0.5, 1919.5, 1079.5]))
        assert len(hits) == 2 and all(overlaps(hit.box[None], found.boxes[[hit.detection]]) > 0.8 for hit in hits)
        pairs |= {(hit.track, hit.detection) for hit in hits}
    assert len(pairs) == 2 and all(hit.confirmed and hit.usable.shape == (4,) for hit in hits)


def with_notes(path, **notes):
    onnx = pytest.importorskip("onnx")
    network = onnx.load(BUNDLED / "detector.onnx")
    onnx.helper.set_model_props(network, load_network(BUNDLED / "detector.onnx").notes | notes | {"checker": "bundled"})
    onnx.save(network, path)
    return path


def test_a_detectors_file_sets_its_thresholds_unless_the_user_does(picture, tmp_path):
    strict = with_notes(tmp_path / "strict.onnx", ship_score="0.999", sure_score="1", whole_score="1")

    def tracked(**options):
        monitor = shiplab.Monitor(detector=strict, outliner=False, viewpoint=False, dehaze="off", **options)
        for time_s in range(4):
            monitor.observe(picture[0], time_s)
        return monitor.finish()

    assert not shiplab.detect(picture[0], detector=strict) and not tracked()
    assert shiplab.detect(picture[0], detector=strict, least_score=0.4) and tracked(min_score=0.4)


def test_thresholds_that_a_file_leaves_out_make_room_for_its_ship_score():
    assert Thresholds.in_notes({}, "old.onnx") == Thresholds()
    assert Thresholds.in_notes({"ship_score": "0.7"}, "mine.onnx") == Thresholds(0.15, 0.7, 0.7, 0.75)


@pytest.mark.parametrize("score", ["high", "nan", "40", "0.01"])
def test_bad_thresholds_in_a_detectors_file_are_refused_by_name(score, tmp_path):
    with pytest.raises(shiplab.InputError, match=r"odd\.onnx: its metadata has bad scores"):
        load_detector(with_notes(tmp_path / "odd.onnx", ship_score=score))


def test_mirrored_looks_at_a_ship_agree_with_plain_ones():
    image = np.zeros((200, 600, 3), np.uint8)
    image[100:120, 260:280] = 255  # its bow
    bows_left = []

    def viewpoint(seen, box):
        bows_left.append(seen[110, int(box[0]) + 5, 0] == 255)
        assert bows_left[-1] or seen[110, int(box[2]) - 5, 0] == 255
        chances = np.exp(-0.5 * ((ASPECTS_DEG - (300 if bows_left[-1] else 60)) / 5) ** 2)
        return AspectBelief(chances / chances.sum())

    def detector(seen, least_score):
        return Detections(np.array([[259.5, 99.5, 359.5, 119.5]]), np.array([0.9]))

    monitor = shiplab.Monitor(detector=detector, outliner=False, viewpoint=viewpoint, dehaze="off")
    for time_s in range(10):
        monitor.observe(image, time_s)
    assert [row.heading_deg for row in monitor.finish()] == pytest.approx([241] * 10, abs=2)
    assert bows_left[:4] == [True, False, True, False]
