"""The choice of device, with a stand-in for the CUDA provider: sessions that ask for it run on the CPU."""

import os

import cv2
import numpy as np
import onnxruntime
import pytest
from typer.main import get_command
from typer.testing import CliRunner

import shiplab
from shiplab.cli.main import app
from shiplab.errors import InputError
from shiplab.media.devices import chosen_device, device
from shiplab.vision import network, sessions
from shiplab.vision.network import BUNDLED, load_network

CUDA = "CUDAExecutionProvider"
PICTURE = np.random.default_rng(0).integers(0, 255, (32, 48, 3), np.uint8)


class Card:
    """What the stand-in does, and the batch sizes that it was given."""

    def __init__(self):
        self.starts = True
        self.is_full = False
        self.batches = []


def _forget():
    sessions._uses_cuda.cache_clear()
    network._load.cache_clear()


@pytest.fixture(autouse=True)
def no_card(monkeypatch):
    monkeypatch.delenv("SHIPLAB_DEVICE", raising=False)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    _forget()
    yield
    _forget()


@pytest.fixture
def card(monkeypatch, no_card):
    card = Card()

    class Session(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers):
            super().__init__(model, options, providers=providers[-1:])
            self.is_cuda = providers[0][0] == CUDA and card.starts
            if not card.starts and len(providers) > 1:
                print("EP Error")

        def get_providers(self):
            return [CUDA] * self.is_cuda + super().get_providers()

        def run(self, names, feed):
            if self.is_cuda and card.is_full:
                raise RuntimeError("out of memory\nat some line")
            if self.is_cuda:
                card.batches.append(len(feed["rgb"]))
            return super().run(names, feed)

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, "CPUExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    return card


def test_without_a_gpu_auto_is_the_cpu_and_cuda_says_what_to_install():
    assert not load_network(BUNDLED / "aod.onnx").is_on_gpu
    with device("cuda"), pytest.raises(InputError, match="onnxruntime-gpu"):
        load_network(BUNDLED / "aod.onnx")


@pytest.mark.parametrize(("name", "expected"), [("auto", True), ("cuda", True), ("cpu", False)])
def test_a_working_gpu_is_used_unless_told_otherwise(card, name, expected):
    with device(name):
        assert load_network(BUNDLED / "aod.onnx").is_on_gpu == expected
    assert "SHIPLAB_DEVICE" not in os.environ


@pytest.mark.parametrize("fault", [{"starts": False}, {"is_full": True}])
def test_a_listed_gpu_that_does_not_work_is_passed_over_or_refused(card, fault, capsys, caplog):
    vars(card).update(fault)
    assert not load_network(BUNDLED / "aod.onnx").is_on_gpu
    assert not capsys.readouterr().out
    assert "run on the CPU" in caplog.text
    with device("cuda"), pytest.raises(InputError, match="cannot use a GPU"):
        load_network(BUNDLED / "aod.onnx")


def test_a_gpu_that_fills_up_hands_over_to_the_cpu_unless_it_was_asked_for(card, caplog):
    automatic = load_network(BUNDLED / "aod.onnx")
    with device("cuda"):
        asked_for = load_network(BUNDLED / "aod.onnx")
    before = automatic(PICTURE)
    card.is_full = True
    assert np.array_equal(automatic(PICTURE)[0], before[0])
    assert not automatic.is_on_gpu
    assert "out of memory" in caplog.text
    with pytest.raises(InputError, match="--device cpu"):
        asked_for(PICTURE)


def test_a_broken_file_is_not_blamed_on_the_gpu(card, tmp_path):
    (tmp_path / "broken.onnx").write_text("no network")
    with device("cuda"), pytest.raises(InputError, match="not a readable ONNX model"):
        load_network(tmp_path / "broken.onnx")


def test_an_unknown_device_is_refused(monkeypatch):
    with pytest.raises(InputError, match="auto, cpu, cuda"), device("gpu"):
        pass
    monkeypatch.setenv("SHIPLAB_DEVICE", "tpu")
    with pytest.raises(InputError, match="SHIPLAB_DEVICE"):
        chosen_device()


def test_commands_that_run_networks_take_a_device(tmp_path):
    commands = get_command(app).commands
    named = [commands[name] for name in ("demo", "heading", "track", "watch", "calibrate", "segment", "detect")]
    for command in [*named, *commands["benchmark"].commands.values()]:
        assert "device" in [option.name for option in command.params]
    cv2.imwrite(str(tmp_path / "a.png"), PICTURE)
    result = CliRunner().invoke(app, ["dehaze", str(tmp_path / "a.png"), "-o", str(tmp_path / "o"), "--device", "cuda"])
    assert "no CUDA provider" in str(result.exception)


def test_a_batch_that_fills_the_cores_runs_each_picture_on_one_thread(monkeypatch, tmp_path):
    monkeypatch.setenv("SHIPLAB_THREADS", "2")
    alone = load_network(BUNDLED / "aod.onnx")
    expected = alone(PICTURE)[0]
    assert list(alone._cpu_sessions) == [2]
    assert all(np.allclose(outputs[0], expected, atol=1e-4) for outputs in alone.batch([PICTURE] * 3))
    assert list(alone._cpu_sessions) == [2, 1]
    copy = tmp_path / "copy.onnx"
    copy.write_bytes(alone.path.read_bytes())
    replaced = load_network(copy)
    copy.write_text("another run's weights")
    assert np.allclose(replaced.batch([PICTURE] * 2)[0][0], expected, atol=1e-4)


@pytest.fixture(scope="module")
def photo(scene):
    return scene[2].image


@pytest.mark.parametrize("name", ["viewpoint.onnx", "detector.checker.onnx"])
def test_integer_transformers_run_on_the_gpu_in_floats_and_in_batches(card, photo, name):
    pytest.importorskip("onnx")
    with device("cpu"):
        on_cpu = load_network(BUNDLED / name)
    on_gpu = load_network(BUNDLED / name)
    _, channels, height, width = on_cpu.input.shape
    crop = np.dstack([cv2.resize(photo, (width, height)), np.ones((height, width), np.uint8)])[..., :channels].copy()
    crops = [crop, cv2.flip(crop, 1), cv2.blur(crop, (3, 3))]
    together = on_gpu.batch(crops)
    assert card.batches[-1] == 3
    for one, outputs in zip(crops, together, strict=True):
        for batched, single, rounded in zip(outputs, on_gpu(one), on_cpu(one), strict=True):
            assert np.allclose(batched, single, atol=1e-3)
            assert np.abs(single - rounded).mean() < 0.15 * np.abs(rounded).mean()


def test_the_integer_detector_finds_the_same_ships_on_the_gpu(card, photo):
    pytest.importorskip("onnx")
    with device("cpu"):
        expected = shiplab.detect(photo)
    found = shiplab.detect(photo)
    assert len(found) == len(expected) == 1
    assert found[0].box_px == pytest.approx(expected[0].box_px, abs=0.01 * np.ptp(expected[0].box_px[::2]))


def test_without_onnx_integer_networks_stay_on_the_cpu(card, monkeypatch, caplog):
    monkeypatch.setattr(sessions, "find_spec", lambda name: None)
    with device("cuda"):
        assert not load_network(BUNDLED / "viewpoint.onnx").is_on_gpu
    assert "pip install onnx" in caplog.text


def test_byte_layers_in_floats_differ_only_by_their_rounding(card, photo):
    pytest.importorskip("onnx")
    with device("cpu"):
        on_cpu = load_network(BUNDLED / "detector.onnx")
    on_gpu = load_network(BUNDLED / "detector.onnx")
    assert on_gpu.is_on_gpu
    small = cv2.resize(photo, (384, 224))
    nudged = small.copy()
    nudged[::7, ::7] ^= 1
    for ours, theirs, moved in zip(on_gpu(small), on_cpu(small), on_cpu(nudged), strict=True):
        rounding = np.abs(moved - theirs).mean()  # the least change makes the bytes round another way
        assert np.abs(ours - theirs).mean() < 1.5 * rounding
