import numpy as np
import pytest

from shiplab.vision.checker import check, close_up
from shiplab.vision.network import BUNDLED, load_network

torch = pytest.importorskip("torch")
pytest.importorskip("timm")

import onnx  # noqa: E402

from shiplab.training.checker_network import CheckerNetwork  # noqa: E402
from shiplab.training.detector_files import read_checker, read_detector, write_detector  # noqa: E402
from shiplab.training.detector_network import DetectorNetwork  # noqa: E402
from shiplab.training.rounding import rounded  # noqa: E402
from shiplab.training.runner import LIGHT_ENCODER  # noqa: E402

SCORE_NOISE = 0.15  # bytes move a cell's logit by about 0.4, and so a middling score by 0.1


def read(path):
    model = DetectorNetwork(LIGHT_ENCODER, False).eval()
    read_detector(path, model)
    return model


def chances(model, picture):
    with torch.no_grad():
        return model(torch.from_numpy(picture).permute(2, 0, 1)[None].float())[0][0, 0, :, 4].sigmoid().numpy()


def test_weights_make_up_for_each_others_rounding():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(32, 6)) @ rng.normal(size=(6, 500)) + 0.1 * rng.normal(size=(32, 500))
    weights = rng.normal(size=(8, 32, 1, 1))

    def error(covariance):
        whole, scales = rounded(weights, 64, covariance)
        assert np.abs(whole).max() <= 64
        return np.std((whole * scales - weights)[..., 0, 0] @ inputs)

    assert error(np.cov(inputs)) < 0.7 * error(None)


def test_a_detector_in_bytes_agrees_with_its_weights_and_gives_them_back(scene, tmp_path):
    model = read(BUNDLED / "detector.onnx")
    picture = np.ascontiguousarray(scene[2].image[::4, ::4][:256, :480])
    picture = picture[: len(picture) // 32 * 32, : picture.shape[1] // 32 * 32]
    write_detector(model, tmp_path / "a.onnx", {"shiplab": "detector"}, [picture[:, ::-1], picture // 2, picture[::-1]])
    wanted = chances(model, picture)
    assert wanted.max() > 0.5
    for path in (tmp_path / "a.onnx", BUNDLED / "detector.onnx"):
        logits = load_network(path)(picture)[0][0, :, 4]
        errors = (1 / (1 + np.exp(-logits)) - wanted)[wanted > 0.1]
        assert np.sqrt(np.mean(errors**2)) < SCORE_NOISE and logits[wanted < 0.01].max() < -2
    assert np.abs(chances(read(tmp_path / "a.onnx"), picture) - wanted).max() < 0.1


def test_no_pair_of_products_overflows_on_a_processor_without_vnni():
    graph = onnx.load(BUNDLED / "detector.onnx").graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    layers = [stored[node.input[3]].astype(int) for node in graph.node if node.op_type == "QLinearConv"]
    assert 2 * 255 * max(np.abs(layer).max() for layer in layers if layer.shape[1] > 1) < 2**15


def test_training_goes_on_from_the_bundled_checker():
    image = np.full((120, 200, 3), (70, 100, 130), np.uint8)
    image[:50] = 200
    image[52:64, 70:130] = 20
    image[40:52, 110:124] = 250
    box = np.array([69.5, 39.5, 129.5, 63.5])
    model = CheckerNetwork(False).eval()
    read_checker(BUNDLED / "detector.checker.onnx", model)
    verdict = model(torch.from_numpy(close_up(image, box)).permute(2, 0, 1)[None])[0].detach().numpy()
    wanted = check(load_network(BUNDLED / "detector.checker.onnx"), image, box)
    assert verdict[:4] == pytest.approx(wanted[:4], abs=0.02) and verdict[4] == pytest.approx(wanted[4], abs=0.5)
