import shutil

import numpy as np
import pytest

import shiplab
from shiplab.media.images import as_image
from support import ROOT, off_deg

OLD = ROOT / "tests" / "fixtures" / "0.1.0"
WEIGHTS = [0.1, 0.2, 0.3, 0.25, 0.15]


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(OLD, tmp_path / "old")


def test_a_library_and_a_camera_file_give_the_same_heading():
    [result] = shiplab.heading(OLD / "mask.png", OLD / "library.h5", mask=True, camera=OLD / "camera.toml")
    assert result.status == "ok" and off_deg(result.heading_deg, 70) < 1
    assert shiplab.library_info(OLD / "library.h5")["scale_weights"] == WEIGHTS


def test_an_imported_library_opens():
    imported, rendered = (shiplab.load_library(OLD / name) for name in ("imported.h5", "library.h5"))
    assert imported.mesh is None and np.array_equal(imported.template(6), rendered.template(6))


def test_a_calibrated_camera_keeps_its_covariance():
    camera = shiplab.load_camera(OLD / "calibrated.toml")
    assert camera.pitch_deg == pytest.approx(0.7203, abs=1e-4)
    assert camera.covariance[1, 1] == pytest.approx(0.005012, abs=1e-6)


def test_users_networks_run():
    image = as_image(OLD / "mask.png")
    [found] = shiplab.detect(image, detector=OLD / "detector.onnx")
    assert found.box_px == pytest.approx((173.5, 144.5, 444.5, 219.5), abs=3)
    assert np.mean(shiplab.segment(image, segmenter=OLD / "segmenter.onnx") != image[..., 0]) < 0.005
    clear = shiplab.dehaze(image // 2 + 100, method="e-aod", model=OLD / "dehazer.onnx")
    assert clear.shape == image.shape and np.ptp(clear) > 0


def test_training_starts_from_a_checkpoint(tmp_path):
    pytest.importorskip("torch")
    load = pytest.importorskip("safetensors.numpy").load_file
    (tmp_path / "clear").mkdir()
    shutil.copy(OLD / "mask.png", tmp_path / "clear")
    schedule = shiplab.Schedule(epochs=1, batch=2, seed=5, start_from=OLD / "dehazer.checkpoint.safetensors")
    shiplab.train_dehazer([tmp_path / "clear"], tmp_path / "a.onnx", schedule, method="e-aod")
    before, after = load(schedule.start_from), load(tmp_path / "a.checkpoint.safetensors")
    name = max((name for name in before if name.endswith("weight")), key=lambda name: before[name].size)
    assert np.corrcoef(before[name].ravel(), after[name].ravel())[0, 1] > 0.9


def test_results_make_a_report(old):
    assert "Ships" in shiplab.report(old / "run").read_text()
    assert "69.8" in shiplab.report(old / "headings.jsonl").read_text()


def test_a_library_is_rendered_again_with_its_weights_but_not_replaced_by_another_ship_s(old):
    path = old / "library.h5"
    with pytest.raises(shiplab.InputError, match=r"not marked.*--force"):
        shiplab.render("tug", path, step_deg=90)
    assert shiplab.render(shiplab.load_library(path).mesh, path, step_deg=90).scale_weights.tolist() == WEIGHTS
    assert shiplab.library_info(path)["scale_weights"] == WEIGHTS
    with pytest.raises(shiplab.InputError, match="weights learned for boat"):
        shiplab.render("tug", path, step_deg=90)
    assert shiplab.render("tug", path, step_deg=90, force=True).scale_weights is None
