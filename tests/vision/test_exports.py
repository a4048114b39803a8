import numpy as np
import pytest

import shiplab

onnx = pytest.importorskip("onnx")

PICTURE = np.zeros((720, 1280, 3), np.uint8)
SHIP = (439.5, 309.5, 839.5, 409.5)
NAMES = {"names": "{0: 'person', 1: 'boat'}"}
PADDED = ((320, 320, 200, 50), (100, 300, 20, 40))  # the ship and a person, in a 640 px input
STRETCHED = ((0.5, 0.5, 400 / 1280, 100 / 720), (0.1, 0.5, 0.03, 0.1))
SCORES = ((0, 0.9), (0.9, 0))
LABELLED = ((0.9, 1), (0.9, 0))
CORNERS = ((220, 295, 420, 345), (90, 280, 110, 320))
TURNED = ((320, 320, 50, 200), (100, 300, 40, 20))
ANGLES = np.full((2, 1), np.pi / 2)
WEIGHTS = np.full((2, 32), 3.0)
PROTOTYPES = np.zeros((32, 8, 8), np.float32)


def rows(*columns, count=300):
    return np.pad(np.hstack(columns), ((0, count - 2), (0, 0))).astype(np.float32)


def export(path, outputs, notes, batch=1, more_inputs=(), takes=(3, 640, 640)):
    """A stand-in with another tool's layout, which always gives the same answer."""
    helper = onnx.helper
    tensors = {name: onnx.numpy_helper.from_array(np.stack([value] * batch)) for name, value in outputs.items()}
    graph = helper.make_graph(
        [helper.make_node("Constant", [], [name], value=tensor) for name, tensor in tensors.items()],
        "export",
        [helper.make_tensor_value_info("images", 1, (batch, *takes))]
        + [helper.make_tensor_value_info(name, onnx.TensorProto.INT64, (batch, 2)) for name in more_inputs],
        [helper.make_tensor_value_info(name, tensor.data_type, tensor.dims) for name, tensor in tensors.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, notes)
    onnx.save(model, path / "model.onnx")
    return path / "model.onnx"


def boxes(model, **options):
    return [pytest.approx(found.box_px, abs=0.01) for found in shiplab.detect(PICTURE, detector=model, **options)]


@pytest.mark.parametrize(
    ("outputs", "notes"),
    [
        ({"output0": rows(PADDED, SCORES, WEIGHTS).T, "output1": PROTOTYPES}, {"task": "segment"}),
        ({"output0": rows(CORNERS, LABELLED, WEIGHTS), "output1": PROTOTYPES}, {"task": "segment"}),
        ({"output0": rows(PADDED, np.ones((2, 1)), SCORES, WEIGHTS, count=2000), "output1": PROTOTYPES}, {}),
        ({"output0": rows(TURNED, SCORES, ANGLES).T}, {"task": "obb"}),
        ({"output0": rows(TURNED, LABELLED, ANGLES)}, {"task": "obb"}),
        ({"output0": rows(PADDED, SCORES, WEIGHTS[:, :6]).T}, {"task": "pose"}),
        ({"output0": rows(STRETCHED, SCORES)}, {"description": "Ultralytics rtdetr-l model"}),
        ({"output0": rows(STRETCHED, LABELLED)}, {"head": "RTDETRDecoder"}),
    ],
)
@pytest.mark.parametrize("batch", [1, 4])
def test_ultralytics_exports_give_the_ship_alone(tmp_path, outputs, notes, batch):
    assert boxes(export(tmp_path, outputs, NAMES | notes, batch)) == [SHIP]


@pytest.mark.parametrize("order", [("boxes", "confs"), ("confs", "boxes")])
@pytest.mark.parametrize(("classes", "boat"), [(1, 0), (80, 8)])
def test_yolov4_with_decoded_boxes_gives_the_ship(tmp_path, order, classes, boat):
    outputs = {"boxes": np.zeros((300, 1, 4), np.float32), "confs": np.zeros((300, classes), np.float32)}
    outputs["boxes"][:2, 0] = np.array([np.add(SHIP, 0.5), (9, 9, 90, 90)]) / (1280, 720, 1280, 720)
    outputs["confs"][1, 0] = 0.9 * (classes > 1)
    outputs["confs"][0, boat] = 0.9
    assert boxes(export(tmp_path, {name: outputs[name] for name in order}, {})) == [SHIP]


def test_the_model_zoos_yolov4_gives_the_ship(tmp_path):
    grids = {f"Identity_{side}:0": np.zeros((side, side, 3, 85), np.float32) for side in (40, 80, 20)}
    # The ship's centre, 320 px, is at the right edge of cell 19 and the top edge of cell 20, of 16 px each.
    logit = np.log((0.5 + 0.5 / 1.1) / (0.5 - 0.5 / 1.1))
    cell = grids["Identity_40:0"][20, 19, 1]
    cell[:5] = logit, -logit, np.log(200 / 76), np.log(50 / 55), 0.9
    cell[5 + 8] = 0.9
    assert boxes(export(tmp_path, grids, {}, takes=(640, 640, 3))) == [SHIP]


def test_rf_detr_trained_on_coco_gives_boats_or_the_classes_asked_for(tmp_path):
    logits = np.full((300, 91), -9, np.float32)
    logits[0, 9] = logits[1, 1] = 2
    model = export(tmp_path, {"dets": rows(STRETCHED), "labels": logits}, {})
    assert boxes(model) == [SHIP]
    assert len(boxes(model, classes="1,boat")) == 2


def test_an_export_with_class_numbers_only_asks_which_are_ships(tmp_path):
    corners = rows(((220, 310 / 1.125, 420, 410 / 1.125), (9, 9, 20, 20)), count=2)
    outputs = {"labels": np.int64([8, 0]), "boxes": corners, "scores": np.float32([0.9, 0.9])}
    model = export(tmp_path, outputs, {}, more_inputs=["orig_target_sizes"])
    with pytest.raises(shiplab.InputError, match="--classes"):
        boxes(model)
    assert boxes(model, classes="8") == [SHIP]


@pytest.mark.parametrize(
    ("outputs", "notes", "named"),
    [
        ({"output0": np.zeros(1000, np.float32)}, {"task": "classify"}, "classify"),
        ({"logits": rows(SCORES), "pred_boxes": rows(STRETCHED)}, {}, "transformers"),
        ({"output": rows(STRETCHED, np.ones((2, 1)), SCORES, count=8400)}, {}, "YOLOX"),
        ({"output0": rows(PADDED, SCORES, WEIGHTS).T}, NAMES, "no known layout"),
        ({"small": np.zeros((255, 20, 20), np.float32), "large": PROTOTYPES}, {}, "anchors"),
        ({"depth": PROTOTYPES}, {}, "not a known detector"),
    ],
)
def test_other_exports_are_refused_by_name(tmp_path, outputs, notes, named):
    with pytest.raises(shiplab.InputError, match=named):
        boxes(export(tmp_path, outputs, notes))
