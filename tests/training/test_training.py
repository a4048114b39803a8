import json

import numpy as np
import pytest

import shiplab
from shiplab import InputError, Schedule
from shiplab.vision.network import load_network

torch = pytest.importorskip("torch")
pytest.importorskip("segmentation_models_pytorch")
SMALL = {"encoder": "tu-mobilenetv3_small_050", "pretrained": False}


@pytest.fixture(scope="module")
def five(tmp_path_factory):
    return shiplab.dataset(
        ["tug"], count=5, output=tmp_path_factory.mktemp("five"), size=(320, 180), validation=0, format="yolo"
    )


def test_five_images_at_batch_four_finish_and_an_interrupted_run_resumes_exactly(five, tmp_path, monkeypatch):
    monkeypatch.setattr("shiplab.training.loop._CHECKPOINT_EVERY_S", 0)
    steps = []

    def interrupt_once(step, total, loss):
        steps.append(step)
        if steps == [1, 2]:
            raise KeyboardInterrupt

    def train(name, **options):
        return shiplab.train_segmenter(
            [five], tmp_path / name, Schedule(**{"epochs": 2, "batch": 4} | options), **SMALL
        )

    with pytest.raises(KeyboardInterrupt):
        train("a.onnx", report=interrupt_once)
    paths, picture = (train("a.onnx", report=interrupt_once), train("b.onnx")), np.full((64, 96, 3), 90, np.uint8)
    assert steps == [1, 2, 3, 4]
    assert np.array_equal(*(load_network(path)(picture)[0] for path in paths))
    assert shiplab.segment(picture, segmenter=paths[0]).shape == (64, 96)
    with pytest.raises(InputError, match="other settings"):
        train("a.onnx", seed=1)


@pytest.mark.parametrize("kind", ["detector", "airlight", "e-aod"])
def test_each_network_learns_and_exports(five, tmp_path, monkeypatch, kind, scene):
    monkeypatch.setattr("shiplab.training.loop._CHECKPOINT_EVERY_S", 0)
    losses = []
    schedule = Schedule(epochs=30, batch=5, report=lambda step, total, loss: losses.append(loss))
    if kind == "detector":
        model = shiplab.train_detector([five], tmp_path / "a.onnx", schedule, **SMALL)
        assert shiplab.detect(scene[2].image, detector=model, least_score=1e-4)
    else:
        model = shiplab.train_dehazer([five], tmp_path / "a.onnx", schedule, method=kind)
        assert shiplab.dehaze(scene[2].image, method=kind, model=model).shape == scene[2].image.shape
    assert np.mean(losses[-8:]) < np.mean(losses[:8])


@pytest.mark.parametrize(("size", "stride", "dilation"), [(3, 1, 1), (5, 2, 1), (5, 1, 2)])
def test_the_fast_depthwise_gradient_is_pytorchs(size, stride, dilation):
    from shiplab.training.depthwise import speed_up_depthwise

    layer = torch.nn.Conv2d(8, 8, size, stride, size // 2 * dilation, dilation, groups=8, bias=False)
    inputs = torch.randn(2, 8, 13, 16, generator=torch.Generator().manual_seed(0)).bfloat16().requires_grad_()
    expected = torch.autograd.grad(layer(inputs.float()).sin().sum(), (inputs, layer.weight))
    speed_up_depthwise(layer)
    for ours, theirs in zip(
        torch.autograd.grad(layer(inputs).sin().sum(), (inputs, layer.weight)), expected, strict=True
    ):
        assert (ours - theirs).abs().max() < 0.02 * theirs.abs().max()


def test_the_papers_network_builds():
    from shiplab.training.segmenter_network import SegmenterNetwork

    with torch.no_grad():
        assert SegmenterNetwork("tu-xception65", False, False).eval()(torch.zeros(1, 3, 64, 96)).shape == (1, 1, 64, 96)


def test_the_waterline_recipe_films_its_own_passages(tmp_path):
    schedule = Schedule(epochs=1, batch=3, renders=3)
    model = shiplab.train_segmenter(["barge"], tmp_path / "a.onnx", schedule, recipe="waterline", **SMALL)
    assert json.loads(load_network(model, "segmenter").notes["training"])["images"] == 6
    assert len(list((tmp_path / "a.exposures").glob("*-mask.png"))) == 3
