import json
import subprocess
import sys

import numpy as np
import pytest

import shiplab
from shiplab.media.images import write_image
from shiplab.training.feeding import batches
from shiplab.training.runner import Recipe, Schedule, fit
from shiplab.vision.network import load_network

torch = pytest.importorskip("torch")
pytest.importorskip("timm")


def numbered(step):
    return np.full((2, 3), step, np.uint8), np.array([step / 2])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("feed", ["threads", "inline", "processes"][: 3 if sys.platform == "linux" else 2])
def test_every_feed_gives_each_steps_batch_in_order(feed):
    seen = [(int(images[1, 2]), float(halves[0])) for images, halves in batches(numbered, range(3, 40), feed)]
    assert seen == [(step, step / 2) for step in range(3, 40)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_processes_start_after_threads_have_converted_video():
    program = (
        "import av, numpy; from shiplab.media.executor import run; from shiplab.training.feeding import batches\n"
        "run(lambda _: av.VideoFrame(1280, 720, 'yuv420p').to_ndarray(format='rgb24'), range(8))\n"
        "assert len(list(batches(lambda step: [numpy.ones(3)], range(5), 'processes'))) == 5"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


def test_a_run_bounded_by_time_takes_tensors_and_is_not_repeated(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("shiplab.training.loop.time", type("Clock", (), {"monotonic": lambda: clock[0]}))

    def batch_at(step):
        clock[0] += 10
        return torch.ones(2, 4, 4, 3), torch.zeros(2, 1, 4, 4)

    def loss_of(found, wanted):
        return (found.float() - wanted).square().mean()

    arguments = (Recipe("toy", "", 1, 2, ()), Schedule(minutes=2), torch.nn.Conv2d(3, 1, 1), loss_of, batch_at, 2)
    for _ in range(2):
        notes = fit(*arguments, tmp_path / "toy.onnx", feed="inline")
        assert json.loads(notes["training"])["steps"] == 12
    assert clock == [120]


def test_the_dehazer_leaves_validation_folders_alone(tmp_path):
    rng = np.random.default_rng(0)
    for name in ("train/a", "train/b", "valid/c", "Test/images/d"):
        write_image(tmp_path / "photos" / f"{name}.png", rng.integers(0, 255, (90, 120, 3), np.uint8))
    model = shiplab.train_dehazer([tmp_path / "photos"], tmp_path / "a.onnx", Schedule(epochs=1), method="e-aod")
    assert json.loads(load_network(model).notes["training"])["images"] == 2
