import shutil

import numpy as np
import pytest

from shiplab import InputError
from shiplab.geometry.camera import Camera
from shiplab.renderer.scene.coast import make_scenery
from shiplab.renderer.scene.stage import Stage
from shiplab.renderer.scene.weather import make_weather
from shiplab.vision.checker import close_up
from shiplab.vision.detector import load_detector
from shiplab.vision.network import BUNDLED
from shiplab.vision.water import LAND, SKY, WATER, Surfaces, find_surfaces

onnx = pytest.importorskip("onnx")


def test_the_far_edge_tells_a_horizon_from_a_shore_and_skips_a_thin_puddle():
    labels = np.full((30, 20), SKY)
    labels[12:], labels[9:15, 10:], labels[3, 2] = WATER, LAND, WATER
    points, is_horizon = Surfaces(np.eye(3, dtype=np.float32)[labels], (200, 300)).far_edge()
    assert points[:, 1].tolist() == [119.5] * 10 + [149.5] * 10
    assert is_horizon.tolist() == [True] * 10 + [False] * 10


def test_the_bundled_mask_finds_water_land_and_sky_in_an_unseen_scene():
    camera = Camera((640, 360), 700.0, 30.0, pitch_deg=-3.0)
    stage = Stage(camera, make_weather("clear", 3), make_scenery("harbour", 700, 0, camera.hfov_deg, 3))
    frame = stage.frame([], with_surfaces=True)
    surfaces = find_surfaces(frame.image)
    assert np.mean(surfaces.labels() == frame.surfaces) > 0.93
    assert np.mean((surfaces.water() > 127) == (frame.surfaces == WATER)) > 0.97


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (700, 5)])
def test_any_shape_of_image_gets_a_mask_and_no_ship(shape):
    image = np.full((*shape, 3), 120, np.uint8)
    assert find_surfaces(image).water().shape == shape
    assert len(load_detector()(image, 0.4)) == 0


def test_a_detector_without_its_checker_says_so(tmp_path):
    shutil.copy(BUNDLED / "detector.onnx", tmp_path / "mine.onnx")
    model = onnx.load(tmp_path / "mine.onnx")
    onnx.helper.set_model_props(model, {"shiplab": "detector", "format_version": "1", "checker": "mine.checker.onnx"})
    onnx.save(model, tmp_path / "mine.onnx")
    with pytest.raises(InputError, match="needs its checker"):
        load_detector(tmp_path / "mine.onnx")


def test_a_detector_with_no_mask_or_checker_still_finds_ships(scene, tmp_path):
    model = onnx.load(BUNDLED / "detector.onnx")
    del model.graph.output[2]
    onnx.helper.set_model_props(model, {"shiplab": "detector", "format_version": "1"})
    onnx.save(model, tmp_path / "old.onnx")
    assert len(load_detector(tmp_path / "old.onnx")(scene[2].image, 0.4)) == 1
    with pytest.raises(InputError, match="water mask"):
        find_surfaces(scene[2].image, tmp_path / "old.onnx")


@pytest.mark.parametrize("box", [(10, 60, 40, 70), (20, 10, 230, 150)])
def test_training_and_detection_cut_the_same_close_up(box):
    torch = pytest.importorskip("torch")
    pytest.importorskip("timm")
    from shiplab.training.checker_network import close_ups

    rows, columns = np.mgrid[:160, :240]
    image = np.dstack([rows, columns, 127 + 100 * np.sin(rows / 9 + columns / 7)]).astype(np.uint8)
    trained = close_ups(torch.from_numpy(image).permute(2, 0, 1)[None].float(), torch.tensor([[box]]).float())
    difference = np.abs(trained[0].permute(1, 2, 0).numpy() - close_up(image, np.array(box, float)))
    assert difference[..., :3].mean() < 1.5 and difference[..., 3].max() < 1e-3


def test_a_ship_that_the_checker_rejects_stays_as_a_faint_box(scene):
    found = load_detector().find(scene[2].image, 0.15, lambda boxes: np.tile([0, 0, 0, 0, -20.0], (len(boxes), 1)))
    assert 0.15 < found.scores.max() < 0.4
