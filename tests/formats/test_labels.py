import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiplab import InputError
from shiplab.formats.coco import CocoImage, write_coco
from shiplab.formats.datasets import read_labels
from shiplab.formats.mot import mot_line, read_mot
from shiplab.formats.yolo import read_yolo, write_yolo
from shiplab.media.images import iou, write_image


@pytest.fixture
def mask():
    shape = cv2.ellipse(np.zeros((90, 160), np.uint8), (60, 50), (50, 20), 10, 0, 360, 1, -1)
    shape[10:30, 130:150] = 1
    return shape > 0


def test_coco_regions_round_trip_and_agree_with_pycocotools(tmp_path, mask):
    tools = pytest.importorskip("pycocotools.mask")
    write_image(tmp_path / "a.png", np.zeros((90, 160), np.uint8))
    write_coco(tmp_path / "a.json", [CocoImage.of("a.png", (160, 90), [mask])])
    assert np.array_equal(read_labels(tmp_path)[0].mask((160, 90)) > 0, mask)
    document, packed = json.loads((tmp_path / "a.json").read_text()), tools.encode(np.asfortranarray(mask))
    assert document["annotations"][0]["bbox"] == tools.toBbox(packed).tolist()
    assert tools.frPyObjects(document["annotations"][0]["segmentation"], 90, 160) == packed
    document["annotations"][0]["segmentation"]["counts"] = packed["counts"].decode()
    (tmp_path / "a.json").write_text(json.dumps(document))
    assert np.array_equal(read_labels(tmp_path)[0].mask((160, 90)) > 0, mask)


def test_a_yolo_polygon_holds_every_piece(tmp_path, mask):
    write_yolo(tmp_path / "a.txt", [mask])
    label = read_yolo(tmp_path / "a.png", tmp_path / "a.txt")
    assert iou(label.mask((160, 90)) > 127, mask) > 0.98
    assert label.boxes_px((160, 90))[0] == pytest.approx((10.5, 9.5, 149.5, 71.5), abs=1.01)


def test_yolo_boxes_are_read_and_pixels_are_refused(tmp_path):
    (tmp_path / "a.txt").write_text("3 0.5 0.5 0.5 0.2\n\n")
    label = read_yolo(tmp_path / "a.png", tmp_path / "a.txt")
    assert label.boxes_px((100, 100))[0] == pytest.approx((24.5, 39.5, 74.5, 59.5))
    assert not label.has_outlines
    (tmp_path / "a.txt").write_text("0 320 200 50 20\n")
    with pytest.raises(InputError, match="line 1 lies outside"):
        read_yolo(tmp_path / "a.png", tmp_path / "a.txt")


@given(st.lists(st.floats(0, 4000), min_size=4, max_size=4), st.sampled_from([",", ";", "\t", " ", ", "]))
def test_mot_rows_round_trip(tmp_path_factory, numbers, separator):
    box, path = np.cumsum(np.reshape(numbers, (2, 2)), axis=0).ravel(), tmp_path_factory.mktemp("mot") / "det.txt"
    path.write_text("frame,id\n" + mot_line(3, 7, box, 0.5).replace(",", separator))
    rows = read_mot(path)
    assert (rows.frames[0], rows.ids[0], rows.scores[0]) == (3, 7, 0.5)
    assert rows.boxes[0] == pytest.approx(box, abs=0.011)


def test_a_bad_mot_row_is_named(tmp_path):
    (tmp_path / "det.txt").write_text("1,-1,5,5,9,9,1\n2,-1,5,five,9,9,1\n")
    with pytest.raises(InputError, match="line 2"):
        read_mot(tmp_path / "det.txt")
