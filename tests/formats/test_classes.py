import base64
import json

import numpy as np
import pytest

from shiplab import InputError
from shiplab.formats.classes import ship_classes
from shiplab.formats.datasets import read_labels
from shiplab.media.images import encode, write_image
from shiplab.pipelines.inputs import load_ignored

SIZE = (100, 50)
SHIPS = ["Car Ferry", "Speedboat", "Catamaran", "water taxi", "car_carrier", "Island class", "Frachter", "DDG", "0"]
OTHERS = ["buoy", "buoy_red", "Person", "ship wake", "Buoys", "SkyBackground", "small-vehicle", "Flying bird/plane"]


def picture(path):
    write_image(path, np.zeros(SIZE[::-1], np.uint8))


def coco(path, annotations, names=("boat",)):
    path.parent.mkdir(parents=True, exist_ok=True)
    document = {
        "images": [{"id": 1, "file_name": "a.png", "width": SIZE[0], "height": SIZE[1]}],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names, 1)],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [10, 10, 20, 10]} | one for one in annotations],
    }
    path.write_text(json.dumps(document))


def labelme(path, *shapes):
    document = {"imageWidth": SIZE[0], "imageHeight": SIZE[1], "imagePath": "a.png", "shapes": shapes}
    path.write_text(json.dumps(document))
    return path


def rectangle(label, left, **more):
    return {"label": label, "shape_type": "rectangle", "points": [[left, 10], [left + 10, 20]], **more}


def test_a_class_is_a_ship_unless_its_name_says_otherwise(caplog):
    assert ship_classes(dict(enumerate(SHIPS + OTHERS)), None, "set") == list(range(len(SHIPS)))
    assert "Speedboat" in caplog.text and "Left out: buoy" in caplog.text


def test_in_a_general_list_a_class_must_be_named_as_a_vessel():
    names = {number: f"toaster {number}" for number in range(80)} | {8: "boat", 30: "taxi", 40: "Sailboat"}
    assert ship_classes(names, None, "model") == [8, 40]


def test_classes_are_chosen_by_name_or_number_and_a_typo_is_refused():
    names = {0: "buoy", 1: "Car Ferry", 2: "tug"}
    assert ship_classes(names, "car ferry, 0", "set") == ship_classes(names, ["buoy", 1], "set") == [0, 1]
    with pytest.raises(InputError, match=r"'tugg'.*Car Ferry"):
        ship_classes(names, "tugg", "set")
    with pytest.raises(InputError, match="--classes"):
        ship_classes({0: "buoy"}, None, "set")


@pytest.mark.parametrize(
    ("index", "text"),
    [
        ("data.yaml", "nc: 3\nnames: ['buoy', 'ship', person]"),
        ("harbour.yml", "names:\n  0: buoy\n  1: ship # a comment\n  2: person"),
        ("classes.txt", "buoy\r\nship\r\nperson\r\n"),
    ],
)
@pytest.mark.parametrize("layout", ["{}/train", "train/{}"])
def test_yolo_class_names_are_honoured(tmp_path, index, text, layout):
    (tmp_path / index).write_text(text)
    picture(tmp_path / layout.format("images") / "a.png")
    (labels := tmp_path / layout.format("labels")).mkdir(parents=True)
    (labels / "a.txt").write_text("0 .1 .5 .1 .1\n1 .5 .5 .2 .2\n2 .9 .5 .1 .1\n")
    for source in (tmp_path, tmp_path / layout.format("images")):
        assert np.array(read_labels(source)[0].boxes) == pytest.approx(np.array([[0.4, 0.4, 0.6, 0.6]]))
    assert len(read_labels(tmp_path, "buoy,ship")[0].boxes) == 2


def test_a_crowd_is_not_a_ship_but_a_cvat_mask_is(tmp_path):
    picture(tmp_path / "a.png")
    coco(tmp_path / "labels.json", [{}, {"iscrowd": 1}, {"iscrowd": 1, "attributes": {"occluded": False}}])
    [label] = read_labels(tmp_path)
    assert (len(label.boxes), len(label.crowds)) == (2, 1)


def test_cvat_s_layout_is_found_and_captions_and_held_out_splits_are_passed_over(tmp_path):
    for split in ("Train", "Validation"):
        picture(tmp_path / "images" / split / "a.png")
        coco(tmp_path / "annotations" / f"instances_{split}.json", [{}])
    (tmp_path / "annotations" / "captions_train.json").write_text('{"annotations": [{"caption": "a boat"}]}')
    assert [label.image.parent.name for label in read_labels(tmp_path)] == ["Train"]
    assert len(read_labels(tmp_path / "annotations" / "instances_Validation.json")) == 1


def test_labelme_masks_and_groups_are_ships_and_a_picture_of_buoys_has_none(tmp_path):
    patch = np.tril(np.full((11, 11), 255, np.uint8))
    painted = rectangle("boat", 70, shape_type="mask", mask=base64.b64encode(encode(patch, ".png")).decode())
    labelme(tmp_path / "a.json", painted, rectangle("boat", 0, group_id=1), rectangle("boat", 20, group_id=1))
    labelme(tmp_path / "b.json", rectangle("buoy", 0))
    ships, buoys = read_labels(tmp_path)
    assert np.array_equal(ships.mask(SIZE)[10:21, 70:81], patch)
    assert ships.boxes_px(SIZE)[:, [0, 2]].round(1).tolist() == [[69.5, 80.5], [-0.5, 29.5]]
    assert not buoys.boxes


def test_every_region_of_an_ignore_file_counts_whatever_it_is_called(tmp_path):
    circle = {"label": "buoy", "shape_type": "circle", "points": [[80, 15], [85, 15]]}
    path = labelme(tmp_path / "a.json", rectangle("moored boats", 0), rectangle("quay", 40), circle)
    assert load_ignored(path)((50, 100, 3))[15, [5, 25, 45, 80]].tolist() == [True, False, True, True]
