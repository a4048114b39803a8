import numpy as np
import pytest

import shiplab
from shiplab import Camera, InputError, Pose
from shiplab.geometry.boxes import overlaps
from shiplab.media.images import iou, mask_box
from shiplab.renderer.scene.solid import Solid
from shiplab.renderer.scene.stage import Placed, Stage
from shiplab.renderer.scene.weather import make_weather
from shiplab.vision.hub import TORCHVISION_MODELS
from shiplab.vision.network import BUNDLED
from support import DATA, needs_data


def found_overlap(records, frame):
    return overlaps(np.array([records[0].box_px]), np.array([mask_box(frame.owner > 0)]))[0, 0]


def test_bundled_weights_are_small():
    sizes = {path.stem: path.stat().st_size for path in BUNDLED.glob("*.onnx")}
    assert sizes.keys() == {"aod", "dehazer", "detector", "detector.checker", "segmenter", "viewpoint", "waterline"}
    assert sum(sizes.values()) <= 60e6


@pytest.mark.parametrize(("faults", "least"), [({"jpeg": 95}, 0.92), ({"noise": 0.4}, 0.75), ({"droplets": 0.15}, 0.8)])
def test_the_segmenter_outlines_an_unseen_ship(scene, faults, least):
    assert iou(shiplab.segment(shiplab.degrade(scene[2].image, **faults)) > 0, scene[2].owner > 0) > least


def test_the_detector_boxes_an_unseen_ship_unless_it_is_ignored(scene):
    found = shiplab.detect(scene[2].image)
    assert len(found) == 1 and found_overlap(found, scene[2]) > 0.7
    ignored = np.full((360, 640), 255, np.uint8)
    ignored[-20:] = 0
    assert shiplab.detect(scene[2].image, ignore=ignored) == []


def test_an_empty_sea_has_no_ship_and_two_ships_get_two_records(library):
    stage = Stage(Camera((1280, 720), 1500.0, 12.0), make_weather("clear", 5))
    empty = stage.frame([]).image
    assert shiplab.detect(empty) == [] and shiplab.heading(empty, library)[0].status == "no_ship"
    ships = [
        Placed(Solid.of(shiplab.builtin_ship("tug")), Pose(80, 16, 170)),
        Placed(Solid.of(library.mesh), Pose(70, -8, 700)),
    ]
    assert [result.status for result in shiplab.heading(stage.frame(ships).image, library)] == ["ok", "poor_fit"]


@pytest.mark.parametrize("layout", ["v5", "v8", "suppressed"])
def test_yolo_exports_are_read_through_their_letterbox(tmp_path, layout):
    onnx = pytest.importorskip("onnx")
    rows = np.zeros((300, 7), np.float32)
    rows[:3] = (320, 320, 200, 50, 1, 0, 0.9), (322, 320, 200, 50, 1, 0, 0.6), (100, 300, 20, 40, 1, 0.9, 0)
    output = {
        "v5": rows,
        "v8": np.delete(rows, 4, 1).T,
        "suppressed": np.float32([(220, 295, 420, 345, 0.9, 1), (90, 280, 110, 320, 0.9, 0)]),
    }[layout][None]
    node = onnx.helper.make_node("Constant", [], ["output0"], value=onnx.numpy_helper.from_array(output))
    ends = [
        [onnx.helper.make_tensor_value_info(name, 1, shape)]
        for name, shape in (("images", (1, 3, 640, 640)), ("output0", output.shape))
    ]
    model = onnx.helper.make_model(
        onnx.helper.make_graph([node], "yolo", *ends), ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)]
    )
    onnx.helper.set_model_props(model, {"names": "{0: 'person', 1: 'boat'}"})
    onnx.save(model, tmp_path / "yolo.onnx")
    [found] = shiplab.detect(np.zeros((720, 1280, 3), np.uint8), detector=tmp_path / "yolo.onnx")
    assert found.box_px == pytest.approx((439.5, 309.5, 839.5, 409.5)) and found.score == pytest.approx(0.9)


def test_the_wrong_model_is_named(tmp_path, scene):
    (tmp_path / "a.onnx").write_text("hello")
    for model, cause in (
        (tmp_path / "a.onnx", "not a readable ONNX"),
        (BUNDLED / "dehazer.onnx", "not a shiplab detector"),
        ("best.pt", "Export it"),
    ):
        with pytest.raises(InputError, match=cause):
            shiplab.detect(scene[2].image, detector=model)


def hub_model(name):
    pytest.importorskip("transformers")
    try:
        pytest.importorskip("huggingface_hub").hf_hub_download(name, "config.json")
    except OSError:
        pytest.skip(f"{name} cannot be downloaded")
    return name


def test_a_hub_detector(scene):
    assert found_overlap(shiplab.detect(scene[2].image, detector=hub_model("facebook/detr-resnet-50")), scene[2]) > 0.6


@pytest.mark.parametrize("name", TORCHVISION_MODELS)
@pytest.mark.parametrize("kind", ["boat", "bird"])
def test_the_papers_baselines_report_boats_alone(monkeypatch, scene, name, kind):
    models = pytest.importorskip("torchvision.models")
    weights = models.get_model_weights(TORCHVISION_MODELS[name]).DEFAULT
    pytest.importorskip("torch").manual_seed(0)
    untrained = models.get_model(TORCHVISION_MODELS[name], weights_backbone=None).state_dict()
    for key, values in untrained.items():  # in place of the download: a network that sees this kind everywhere
        if "cls_score." in key or "classification_head." in key:
            values.zero_()
            if key.endswith("bias"):
                values[weights.meta["categories"].index(kind) :: len(weights.meta["categories"])] = 20
        elif "bbox_pred." in key or "regression_head." in key:
            values.zero_()
    monkeypatch.setattr(type(weights), "get_state_dict", lambda *_, **__: untrained)
    boxes = np.array([record.box_px for record in shiplab.detect(scene[2].image[:32, :640], detector=name)])
    assert bool(len(boxes)) == (kind == "boat")
    assert np.all((boxes.reshape(-1, 2) >= -0.51) & (boxes.reshape(-1, 2) <= (640, 32)))


def test_sam_is_prompted_by_the_found_box(scene):
    assert (
        iou(shiplab.segment(scene[2].image, segmenter=hub_model("facebook/sam2.1-hiera-tiny")) > 0, scene[2].owner > 0)
        > 0.6
    )


@needs_data
def test_real_photos(tmp_path):
    results = shiplab.benchmark_segment(tmp_path, quick=True, data=DATA / "photos" / "masks" / "valid")
    assert results.tables[0].rows[0]["mean_iou"] > 0.8
