import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import shiplab
from shiplab import Camera, InputError, Pose, builtin_ship
from shiplab.media.images import as_image, iou
from shiplab.renderer.scene.coast import make_scenery
from shiplab.renderer.scene.frame import Placed
from shiplab.renderer.scene.scenario import Scenario, ShipPlan
from shiplab.renderer.scene.solid import Solid
from shiplab.renderer.scene.stage import Stage
from shiplab.renderer.scene.traced.stage import TracedStage
from shiplab.renderer.scene.weather import make_weather

pytest.importorskip("mitsuba")

CAMERA = Camera((256, 143), 260.0, 8.0, azimuth_deg=20.0, pitch_deg=-2.0, roll_deg=1.0)
TUG = Placed(Solid.of(builtin_ship("tug")), Pose(100, 23, 55, heel_deg=2, sink_m=0.2), 4.0)
WEATHER = make_weather("clear", 4)
CALM = WEATHER._replace(wave_height_m=0.0, chop=0.005, cloud_cover=0.0)
SAME_MASK_IOU = 0.99
SAME_DEPTH = 1e-3


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"focal_px": (260.0, 290.0), "principal_px": (110.0, 80.5)},
        {"distortion": (-0.1, 0, 0, 0)},
        {"height_m": 0.5},
    ],
)
def test_both_back_ends_give_the_same_truth(change):
    camera = replace(CAMERA, **change)
    shaded, traced = (stage(camera, WEATHER, curved=True).frame([TUG], 3.0) for stage in (Stage, TracedStage))
    assert iou(shaded.owner > 0, traced.owner > 0) >= SAME_MASK_IOU
    both = (shaded.owner > 0) & (traced.owner > 0)
    assert np.quantile(np.abs(traced.depth_m[both] / shaded.depth_m[both] - 1), 0.98) < SAME_DEPTH
    assert np.mean(np.isinf(shaded.depth_m) == np.isinf(traced.depth_m)) > 0.99


def test_the_waterline_follows_the_same_waves():
    rough = make_weather("rough", 1)
    traced = TracedStage(CAMERA, rough).frame([TUG], 0.0).owner > 0
    now, later = (Stage(CAMERA, rough).frame([TUG], time_s).owner > 0 for time_s in (0.0, 2.0))
    assert np.count_nonzero(traced != now) < np.count_nonzero(traced != later) / 3


def test_calm_water_mirrors_the_ship():
    stage = TracedStage(CAMERA, CALM)
    frame, empty = stage.frame([replace(TUG, speed_m_s=0.0)]), stage.frame([])
    changed = (np.abs(frame.image.astype(int) - empty.image).max(2) > 10) & (frame.owner == 0)
    waterline = np.flatnonzero((frame.owner > 0).any(1))[-1]
    assert np.count_nonzero(changed[waterline + 2 :]) > 0.25 * np.count_nonzero(frame.owner > 0)


def test_a_shadow_falls_on_the_water_away_from_the_sun():
    overhead, ship = Camera((256, 143), 260.0, 120.0, pitch_deg=-90.0), Placed(TUG.solid, Pose(0, 0, 0.01))
    for east in (0.85, -0.85):
        stage = TracedStage(overhead, CALM._replace(sun=(east, 0.0, 0.527), water=(0.33, 0.33, 0.27)))
        frame = stage.frame([ship])
        darkened = (frame.image[..., 1] < 0.85 * stage.frame([]).image[..., 1]) & (frame.owner == 0)
        assert np.count_nonzero(darkened) > 200
        assert np.mean((np.nonzero(darkened)[1] < 128) == (east > 0)) > 0.9


def test_scenery_and_hidden_ships_are_labelled_as_the_shader_labels_them():
    ships, shore = [TUG, Placed(TUG.solid, Pose(100, 35, 90))], make_scenery("harbour", 400, 20, 55, 1)
    shaded, traced = (s(CAMERA, CALM, shore).frame(ships, with_surfaces=True) for s in (Stage, TracedStage))
    assert 0.1 < shaded.visibility[1] < 0.9
    assert traced.visibility == pytest.approx(shaded.visibility, abs=0.02)
    assert np.mean(traced.owner == shaded.owner) > 0.99
    assert np.mean(traced.surfaces == shaded.surfaces) > 0.98


def test_the_same_seed_gives_the_same_pixels_at_any_thread_count(monkeypatch):
    def draw(threads):
        monkeypatch.setenv("SHIPLAB_THREADS", threads)
        return TracedStage(CAMERA, WEATHER).frame([TUG]).image

    assert np.array_equal(draw("1"), draw("3"))


def test_a_data_set_has_the_same_scenes_and_does_not_resume_the_other_back_ends(tmp_path):
    options = {"count": 2, "size": (256, 144), "view": "mixed", "format": "yolo", "validation": 0}
    for backend in ("cpu", "mitsuba"):
        shiplab.dataset(["tug"], output=tmp_path / backend, backend=backend, **options)
    shaded, traced = (json.loads((tmp_path / name / "truth/000000.json").read_text()) for name in ("cpu", "mitsuba"))
    assert traced["camera"] == shaded["camera"]
    assert traced["ships"][0]["heading_deg"] == shaded["ships"][0]["heading_deg"]
    assert not np.array_equal(*(as_image(tmp_path / name / "images/train/000000.jpg") for name in ("cpu", "mitsuba")))
    with pytest.raises(InputError, match="backend"):
        shiplab.dataset(["tug"], output=tmp_path / "mitsuba", **options)


def test_a_simulation_has_the_same_boxes(tmp_path):
    camera = {"image_size": [256, 144], "focal_px": 260.0, "height_m": 8.0, "pitch_deg": -2.0}
    ship = ShipPlan(mesh="tug", east_m=0, north_m=70, course_deg=80, speed_kn=6)
    scene = Scenario(duration_s=0.4, fps=5, scenery="none", shake_deg=0.1, camera=camera, ships=[ship])
    shaded, traced = (shiplab.simulate(scene, tmp_path / name, backend=name) for name in ("cpu", "mitsuba"))
    assert (traced.folder / "gt.txt").read_text() == (shaded.folder / "gt.txt").read_text()
    assert traced.videos[0].read_bytes() != shaded.videos[0].read_bytes()


def test_wrong_requests_are_refused_before_anything_is_written(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="choose one of cpu, mitsuba"):
        shiplab.simulate("sunny", tmp_path / "a", backend="vray")
    with pytest.raises(InputError, match="number of pixels"):
        shiplab.dataset(count=1, output=tmp_path / "b", size=(8000, 8000), backend="mitsuba")
    monkeypatch.setitem(sys.modules, "mitsuba", None)
    with pytest.raises(InputError, match=r"\.\[mitsuba\]"):
        shiplab.render(
            "tug", tmp_path / "tug.h5", step_deg=90, frames=tmp_path / "c", look=shiplab.Look(backend="mitsuba")
        )
    assert not list(tmp_path.iterdir())


def test_without_llvm_or_cuda_the_scalar_variant_draws_the_same_picture(tmp_path):
    script = (
        f"import runpy, numpy; case = runpy.run_path({__file__!r});"
        "from shiplab.renderer.scene.traced.engine import variant; print(variant());"
        "frame = case['TracedStage'](case['CAMERA'], case['WEATHER']).frame([case['TUG']]);"
        f"numpy.save({str(tmp_path / 'image.npy')!r}, frame.image)"
    )
    absent = dict.fromkeys(("DRJIT_LIBLLVM_PATH", "DRJIT_LIBCUDA_PATH"), str(tmp_path / "none"))
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | absent, capture_output=True, text=True)
    assert done.stdout.strip() == "scalar_rgb", done.stderr
    difference = np.load(tmp_path / "image.npy") - TracedStage(CAMERA, WEATHER).frame([TUG]).image.astype(int)
    assert np.abs(difference).mean() < 1


def test_training_never_asks_for_the_path_tracer():
    sources = Path(shiplab.__file__).parent.glob("training/**/*.py")
    assert not [path for path in sources if "mitsuba" in path.read_text() or "TracedStage" in path.read_text()]
