from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from shiplab import BUILTIN_SHIPS, Camera, InputError, Pose, ShipMesh, builtin_ship, silhouette
from shiplab.evaluation.raycast import raycast_mask
from shiplab.media.images import iou, mask_box

CAMERA = Camera((480, 270), 420.0, 6.0, pitch_deg=2.0)


def test_a_wall_covers_its_exact_area():
    box = trimesh.creation.box((20, 2, 12))
    drawn = silhouette(
        ShipMesh("box", box.vertices, box.faces), Camera((400, 200), 333.3, 3.0), Pose(90, 0, 41), samples=8
    )
    assert drawn.sum() / 255 == pytest.approx(20 * 6 * (333.3 / 40) ** 2, rel=2e-3)


def test_a_sphere_shows_its_tangent_cone():
    ball = trimesh.creation.icosphere(5, 10)
    drawn = silhouette(
        ShipMesh("ball", ball.vertices + (0, 0, 20), ball.faces), Camera((400, 400), 500.0, 20.0), Pose(0, 0, 30)
    )
    assert np.count_nonzero(drawn) == pytest.approx(np.pi * 500**2 / 8, rel=2e-3)


@given(
    st.floats(0, 360), st.floats(-40, 40), st.floats(170, 900), st.floats(-9, 9), st.floats(-5, 5), st.floats(0.5, 90)
)
def test_any_pose_matches_the_ray_caster(cargo, heading, bearing, range_m, tilt, sink_m, height_m):
    camera, pose = (
        replace(CAMERA, height_m=height_m, roll_deg=tilt),
        Pose(heading, bearing, range_m, tilt, tilt / 5, sink_m),
    )
    assert np.count_nonzero(silhouette(cargo, camera, pose) != raycast_mask(cargo, camera, pose)) <= 2


def test_a_ship_that_reaches_behind_the_camera(cargo):
    pose = Pose(3, 60, 50)
    assert iou(silhouette(cargo, CAMERA, pose) > 0, raycast_mask(cargo, CAMERA, pose) > 0) > 0.999
    assert not silhouette(cargo, CAMERA, Pose(0, 180, 900)).any()


@given(st.integers(0, 2**31))
def test_triangle_soup_is_drawn_as_its_union(seed):
    rng = np.random.default_rng(seed)
    soup = ShipMesh("soup", rng.normal(0, 8, (12, 3)), rng.integers(12, size=(30, 3)))
    assert np.count_nonzero(silhouette(soup, CAMERA, Pose(0, 0, 70)) != raycast_mask(soup, CAMERA, Pose(0, 0, 70))) <= 1


def test_distortion_moves_the_outline_as_it_moves_points(cargo):
    camera, pose = replace(CAMERA, distortion=(-0.2, 0.05, 0, 0, 0)), Pose(100, 14, 560)
    points = cargo.vertices[cargo.vertices[:, 2] > 0] @ pose.to_world()[:3, :3].T + pose.to_world()[:3, 3]
    assert mask_box(silhouette(cargo, camera, pose) > 0)[2] == pytest.approx(
        camera.project(points)[:, 0].max(), abs=1.5
    )
    assert CAMERA.project(points)[:, 0].max() - camera.project(points)[:, 0].max() > 8


def test_a_far_ship_is_visible_and_a_camera_inside_is_an_error(cargo):
    assert np.count_nonzero(silhouette(cargo, Camera((1920, 1080), 1500.0, 0.5), Pose(90, 0, 5000))) > 200
    with pytest.raises(InputError, match="inside the hull"):
        silhouette(cargo, CAMERA, Pose(0, 0, 20))


def test_pyrender_draws_the_same_outline(cargo):
    from shiplab.renderer.scene.opengl import camera_node, open_renderer, solid_mesh
    from shiplab.renderer.scene.solid import Solid

    pytest.importorskip("OpenGL")
    camera, pose, lifted = (
        CAMERA.resized((960, 540)),
        Pose(70, 3, 420),
        replace(cargo, vertices=cargo.vertices + (0, 0, 19)),
    )
    pyrender, renderer = open_renderer(camera.image_size)
    scene = pyrender.Scene()
    scene.add(solid_mesh(pyrender, Solid.of(lifted)), pose=pose.to_world())
    scene.add_node(camera_node(pyrender, camera, 100, 900))
    depth = renderer.render(scene, pyrender.RenderFlags.DEPTH_ONLY)
    renderer.delete()
    assert iou(depth > 0, silhouette(lifted, camera, pose) > 0) > 0.999


@pytest.mark.parametrize("name", BUILTIN_SHIPS)
def test_built_in_ships_follow_their_seed(name):
    first = builtin_ship(name, 1)
    assert first.fingerprint == builtin_ship(name, 1).fingerprint != builtin_ship(name, 2).fingerprint
    assert 2 < first.length_m / first.beam_m < 10


def test_the_cargo_ship_is_the_papers(cargo):
    assert (cargo.length_m, cargo.beam_m, cargo.draft_m) == pytest.approx((300, 50, 18))
