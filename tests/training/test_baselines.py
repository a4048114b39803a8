import numpy as np
import pytest

import shiplab
from shiplab.media.images import write_image
from shiplab.training import baselines
from shiplab.vision.detector import load_detector
from support import run


def test_boxes_that_count_neither_way_are_hidden_but_not_the_ships_on_them():
    ships = np.array([(19.5, -0.5, 29.5, 9.5, 1), (9.5, -0.5, 24.5, 9.5, 0), (-1, -1, -1, -1, -1)])
    row = baselines.without_doubtful(np.zeros((10, 40, 3), np.uint8), ships)[5, :, 0]
    assert np.flatnonzero(row).tolist() == list(range(10, 20))


@pytest.mark.parametrize("recipe", baselines.RECIPES)
def test_a_baseline_trains_and_its_export_finds_what_torch_does(tmp_path, monkeypatch, scene, recipe):
    torch = pytest.importorskip("torch")
    pytest.importorskip("timm")
    from shiplab.training.baseline_networks import BaselineNetwork
    from shiplab.training.loop import restore

    monkeypatch.setitem(baselines._FASTER_RCNN_SIZES, "cpu", (((64, 64),), (96, 64)))
    write_image(tmp_path / "data" / "images" / "a.png", scene[2].image)
    write_image(tmp_path / "data" / "masks" / "a.png", scene[2].mask())
    schedule = shiplab.Schedule(epochs=1, batch=2, device="cpu")
    path = shiplab.train_baseline([tmp_path / "data"], tmp_path / "m.onnx", schedule, recipe=recipe, pretrained=False)
    model = BaselineNetwork(recipe, pretrained=False, download=False)
    restore(tmp_path / "m.checkpoint.safetensors", model)
    width, height = (300, 300) if recipe == "ssd" else (96, 64)
    picture = scene[2].image[300 : 300 + height, 600 : 600 + width].copy()
    with torch.no_grad():
        boxes, scores = model.eval()(torch.from_numpy(picture).permute(2, 0, 1)[None] / 255)
    found = load_detector(path)(picture, 0.01)
    assert found.scores[0] == pytest.approx(scores.max().item(), abs=0.01)
    assert np.abs(boxes[0].numpy() - 0.5 - found.boxes[0]).max(1).min() < 1


def test_options_of_the_bundled_detector_are_refused(tmp_path):
    done = run("train", "detector", "--recipe", "ssd", "--checker", cwd=tmp_path)
    assert done.returncode and "does not take --checker" in done.stderr
