import numpy as np
import pytest

import shiplab
from shiplab.formats.datasets import read_labels
from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.media.surfaces import LAND, SKY, WATER
from shiplab.renderer.scene.coast import make_scenery
from shiplab.renderer.scene.port import Port
from shiplab.renderer.scene.scenario import builtin_scenario
from shiplab.renderer.scene.shots import shore_shot
from shiplab.renderer.scene.simulation import Simulation
from shiplab.renderer.scene.stage import Stage
from shiplab.renderer.scene.weather import make_weather
from shiplab.training.album import SURFACE_BITS, read_pictures

SIZE = (320, 180)


@pytest.fixture(scope="module")
def shots():
    return [shore_shot([], SIZE, np.random.default_rng(seed), "draft") for seed in range(6)]


def test_shore_views_are_from_high_up_and_hold_small_craft_and_land(shots):
    assert all(10 <= shot.camera.height_m <= 80 for shot in shots)
    assert {"sailboat", "boat"} <= {name for shot in shots for name in shot.names}
    assert set(np.unique([shot.frame.surfaces for shot in shots])) == {WATER, LAND, SKY}


def test_surfaces_agree_with_what_is_drawn_where_no_ship_is(shots):
    for frame in (shot.frame for shot in shots):
        assert (frame.surfaces[frame.owner < 0] == LAND).all()
        assert (frame.surfaces[np.isinf(frame.depth_m)] == SKY).all()
        assert (frame.surfaces[(frame.owner == 0) & np.isfinite(frame.depth_m)] == WATER).all()


def test_a_seed_gives_the_same_view(shots):
    assert np.array_equal(shore_shot([], SIZE, np.random.default_rng(2), "draft").frame.image, shots[2].frame.image)


def test_a_port_puts_nothing_where_something_is():
    port = Port(Camera(SIZE, 300.0, 20.0), np.random.default_rng(0))
    assert port.claim(Pose(90, 0, 500), 200, 10)
    assert not port.claim(Pose(0, 9, 505), 40, 8)
    assert port.claim(Pose(90, 0, 520), 40, 8)


def test_berthed_ships_are_in_a_simulated_ports_truth():
    scenario = builtin_scenario("port", 1, 1.0)
    scenario.camera = scenario.camera | {"image_size": list(SIZE), "focal_px": 400.0}
    sightings = next(iter(Simulation(scenario, "draft"))).sightings
    assert any(one.motion.speed_kn == 0 and one.visibility > 0.5 for one in sightings[len(scenario.ships) :])


def test_a_shore_lost_in_fog_leaves_no_reflection():
    camera = Camera(SIZE, 600.0, 20.0, pitch_deg=0.0)
    weather = make_weather("fog", 52, 300)
    shore = make_scenery("coast", 3000, 0, camera.hfov_deg, 52)[:1]
    with_shore, without = (Stage(camera, weather, scenery).frame([]).image for scenery in (shore, []))
    assert np.abs(with_shore.astype(int) - without)[SIZE[1] // 2 + 5 :].mean((1, 2)).max() < 0.1 * without.mean()


def test_a_shore_data_set_trains_with_its_surfaces(tmp_path):
    folder = shiplab.dataset(count=2, output=tmp_path, size=SIZE, format="yolo", view="shore", validation=0)
    pictures = read_pictures(read_labels(folder))
    assert set(np.unique([picture.kinds & SURFACE_BITS for picture in pictures])) == {WATER, LAND, SKY}
    water = shiplab.segment(pictures[0].pixels(), water=True) > 0
    assert np.mean(water == (pictures[0].kinds & SURFACE_BITS == WATER)) > 0.85


def test_a_port_is_filmed_with_its_berthed_ships(tmp_path):
    camera = "image_size = [320, 180]\nfocal_px = 400\nheight_m = 40\npitch_deg = -6"
    (tmp_path / "port.toml").write_text(f'scenery = "port"\nseed = 1\nduration_s = 1\nfps = 1\n[camera]\n{camera}')
    made = shiplab.simulate(tmp_path / "port.toml", tmp_path / "out", quality="draft")
    assert made.ships > 0 and (tmp_path / "out" / "gt.txt").read_text()
