from dataclasses import replace

import numpy as np
import pytest

import shiplab
from shiplab.renderer.ships.assorted import assorted_ship
from shiplab.training.viewpoint_views import VIEW_SIZE, View, photo_views

torch = pytest.importorskip("torch")
pytest.importorskip("timm")


def test_assorted_ships_float_and_are_whole():
    for seed in range(40):
        mesh = assorted_ship(np.random.default_rng(seed))
        assert np.isfinite(mesh.vertices).all() and mesh.bounds[0, 2] < 0 < mesh.bounds[1, 2]


def test_only_a_photos_largest_ship_gets_its_aspect():
    boxes = np.array([[10, 10, 70, 40], [200, 150, 390, 250.0]])
    views = photo_views(np.zeros((300, 400, 3), np.uint8), boxes, None, 35.0)
    assert views[0].aspect_deg == 35 and np.isnan(views[1].aspect_deg)
    assert np.ptp(views[0].box[::2]) / np.ptp(views[0].box[1::2]) == pytest.approx(1.9)


def test_a_mirrored_crop_gets_the_mirrored_aspect():
    from shiplab.training.viewpoint_batches import ViewBatches

    pixels = np.zeros((*VIEW_SIZE[::-1], 4), np.uint8)
    pixels[100:140, 230:320] = 255
    batches = ViewBatches(1, 0, 24, 0, "cpu")
    batches.renders.add([View(pixels, np.array([60, 90, 320, 150.0]), aspect_deg=70)])
    _, masks, facts, _ = batches(0)
    on_right = masks[..., 140:].sum((1, 2)) > masks[..., :140].sum((1, 2))
    assert 0 < on_right.sum() < 24 and torch.equal(facts[:, 2], torch.where(on_right, 70.0, -70.0))


def test_a_trained_network_serves_heading(tmp_path, scene):
    data = shiplab.dataset(["tug"], count=2, output=tmp_path / "data", validation=0)
    (tmp_path / "aspects.csv").write_text(f"image,aspect_deg\n{next(data.rglob('*.jpg')).name},40\n")
    schedule = shiplab.Schedule(epochs=1, batch=6, renders=6)
    options = {"aspects": tmp_path / "aspects.csv", "pretrained": False}
    model = shiplab.train_viewpoint([data, "tug"], tmp_path / "mine.onnx", schedule, **options)
    result = shiplab.heading(scene[2].image, viewpoint=model)[0]
    assert result.status in ("ambiguous", "no_ship")  # two steps teach it nothing, and it must not claim otherwise
    further = replace(schedule, start_from=tmp_path / "mine.checkpoint.safetensors")
    assert shiplab.train_viewpoint([], tmp_path / "more.onnx", further).read_bytes() != model.read_bytes()
    with pytest.raises(shiplab.InputError, match="names none of the photos"):
        shiplab.train_viewpoint(["tug"], tmp_path / "other.onnx", schedule, **options)
