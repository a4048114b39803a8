from dataclasses import replace

import numpy as np
import pytest

from shiplab import Camera, InputError, Pose, builtin_ship, silhouette
from shiplab.media.images import iou
from shiplab.renderer.scene.coast import make_scenery
from shiplab.renderer.scene.scenario import SCENARIOS, load_scenario
from shiplab.renderer.scene.simulation import Simulation
from shiplab.renderer.scene.solid import Solid
from shiplab.renderer.scene.stage import QUALITIES, Placed, Stage
from shiplab.renderer.scene.weather import PRESETS, make_weather

CAMERA = Camera((641, 359), 600.0, 8.0, pitch_deg=2.0, roll_deg=1.0)
POSE = Pose(70, 3, 420, heel_deg=2, sink_m=1)
FLAT = make_weather()._replace(wave_height_m=0.0)


@pytest.mark.parametrize("quality", QUALITIES)
def test_masks_on_a_flat_sea_are_the_silhouette(cargo, quality):
    frame = Stage(CAMERA, FLAT, quality=quality).frame([Placed(Solid.of(cargo), POSE)])
    assert iou(frame.mask() > 0, silhouette(cargo, CAMERA, POSE) > 0) >= 0.995
    assert 270 < frame.depth_m[frame.owner > 0].min() < frame.depth_m[frame.owner > 0].max() < 570


def test_the_pyrender_back_end_gives_the_same_mask(cargo):
    pytest.importorskip("OpenGL")
    from shiplab.renderer.scene.opengl import OpenGLPainter

    painter = OpenGLPainter(CAMERA.image_size)
    ours, theirs = (Stage(CAMERA, FLAT, painter=p).frame([Placed(Solid.of(cargo), POSE)]) for p in (None, painter))
    painter.close()
    assert iou(ours.mask() > 0, theirs.mask() > 0) > 0.99
    assert np.abs(ours.image[ours.owner > 0].mean(0) - theirs.image[ours.owner > 0].mean(0)).max() < 30


@pytest.mark.parametrize("preset", PRESETS)
def test_the_same_seed_gives_the_same_pixels_at_any_thread_count(cargo, preset, monkeypatch):
    def draw(threads, seed):
        monkeypatch.setenv("SHIPLAB_THREADS", threads)
        stage = Stage(CAMERA, make_weather(preset, seed), make_scenery("harbour", 1200, 0, 60, seed))
        return stage.frame([Placed(Solid.of(cargo), POSE, 5.0)], 2.0).image

    assert np.array_equal(draw("1", 1), draw("3", 1))
    assert not np.array_equal(draw("1", 1), draw("1", 2))


def test_waves_move_and_cover_the_waterline():
    tug, pose, stage = builtin_ship("tug"), Pose(90, 0, 60), Stage(CAMERA, make_weather("rough"))
    now, later = (stage.frame([Placed(Solid.of(tug), pose)], time_s) for time_s in (0, 1))
    assert np.count_nonzero(now.mask() != later.mask()) > 100
    assert np.array_equal(now.image[:40], later.image[:40])


@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("height_m", [0.5, 30.0])
def test_a_flat_sea_has_its_true_distance_in_every_pixel(quality, height_m):
    camera = replace(CAMERA, height_m=height_m, pitch_deg=-8.0)
    depth_m = Stage(camera, FLAT, quality=quality).frame([]).depth_m
    rays = camera.rays(np.indices(depth_m.shape)[::-1].reshape(2, -1).T)[:, 2].reshape(depth_m.shape)
    assert np.allclose(depth_m[rays < -0.1], -height_m / rays[rays < -0.1], rtol=0.03)
    assert np.isinf(depth_m[rays > 0.01]).all()


def test_a_nearer_ship_hides_a_farther_one(cargo):
    ships = [Placed(Solid.of(cargo), Pose(90, 0, 400)), Placed(Solid.of(builtin_ship("tug")), Pose(90, 0, 900))]
    near, far = Stage(CAMERA, FLAT).frame(ships).visibility
    assert near == 1 and far < 0.5


def test_a_distorting_lens_bends_the_mask_with_the_picture(cargo):
    camera = replace(CAMERA, distortion=(-0.2, 0, 0, 0))
    frame = Stage(camera, FLAT).frame([Placed(Solid.of(cargo), POSE)])
    assert iou(frame.mask() > 0, silhouette(cargo, camera, POSE) > 0) > 0.96


@pytest.mark.parametrize("name", SCENARIOS)
def test_built_in_scenarios_move_at_their_stated_speeds(name):
    for voyage in Simulation(load_scenario(name)).voyages:
        before, now, after = (voyage.at(t) for t in (14.5, 15, 15.5))
        assert np.hypot(after.east_m - before.east_m, after.north_m - before.north_m) * 3600 / 1852 == pytest.approx(
            now.speed_kn, abs=0.01
        )
        assert (now.heading_deg - now.course_deg) % 360 == pytest.approx(8 if name == "turn" else 0)


def test_a_wrong_scenario_names_the_key(tmp_path):
    (tmp_path / "a.toml").write_text('[[ships]]\nmesh = "tug"\neast_m = 0\nnorth_m = 300\ncourse_deg = 90\nspeed = 3\n')
    with pytest.raises(InputError, match=r"unknown key 'speed'.*speed_kn"):
        load_scenario(tmp_path / "a.toml")
