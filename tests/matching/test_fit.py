from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shiplab
from shiplab import Camera, Pose
from shiplab.evaluation.heading_masks import free_pose_cases, paper_pose_cases
from shiplab.evaluation.heading_scores import summary
from shiplab.evaluation.raycast import raycast_mask
from shiplab.matching import fit, state
from shiplab.matching.leeway import stated_beliefs
from shiplab.matching.pairing import nearest
from support import DATA, needs_data, off_deg

CAMERA = Camera((1920, 1080), 1700.0, 12.0, azimuth_deg=200.0, pitch_deg=1.0, roll_deg=0.0)


def measure(library, pose, truth=CAMERA, told=CAMERA, mesh=None):
    return shiplab.heading(raycast_mask(mesh or library.mesh, truth, pose), library, mask=True, camera=told)[0]


def quick_library(name, seed=0):
    return shiplab.build_library(shiplab.builtin_ship(name, seed), step_deg=90)


@given(st.floats(0, 6.2), st.floats(100, 1800), st.floats(0.01, 0.9), st.floats(-0.1, 0.1))
def test_the_compiled_state_agrees_with_camera_and_pose(cargo, aspect, u, elevation, tilt):
    x, derived = (
        np.array([aspect, u, 400, 1.0, 7.5, elevation, tilt, -tilt, tilt / 2, 1.5, tilt, -tilt, tilt, 0]),
        np.empty(state.DERIVED),
    )
    beliefs = stated_beliefs(cargo, CAMERA, CAMERA.image_size, (0, 0))
    state.derive(x, beliefs, derived)
    pose, camera = fit._placement(fit.Refined(x, derived, *[None] * 5), beliefs, CAMERA)
    sizes = np.diag(np.exp([0, tilt, -tilt, 0]))
    assert derived[:12] == pytest.approx((camera.projection @ pose.to_world() @ sizes).ravel(), rel=1e-9, abs=1e-6)


def test_nearest_neighbours_match_numpy():
    ours, theirs = (np.random.default_rng(n).normal(0, 50, (4, n)).astype(np.float32) for n in (70, 90))
    distances = ((ours[:, :, None] - theirs[:, None]) ** 2).sum(0)
    assert [found.tolist() for found in nearest(ours, theirs)] == [
        distances.argmin(1).tolist(),
        distances.argmin(0).tolist(),
    ]


def test_accuracy_at_the_papers_pose(library):
    [row] = summary([case for case in paper_pose_cases(library, 16, 5) if case["method"] == "fit"], "method")
    assert row["mean_deg"] <= 0.02 and row["ok_pct"] == 100


def test_accuracy_at_free_poses(library):
    rows = {
        row["condition"][11:]: row
        for row in summary(free_pose_cases(library, 24, 5, quick_library("supply"), ["fit"]), "condition")
    }
    for condition, limit in {"exact": 0.05, "ragged": 0.25, "covered": 0.5, "no camera": 0.5}.items():
        assert rows[condition]["median_deg"] <= limit
    assert rows["exact"]["ok_pct"] >= 95 and rows["ragged"]["ok_pct"] >= 85 and rows["wrong library"]["ok_pct"] == 0
    assert not any(row["ok_and_wrong_pct"] for row in rows.values())


def test_range_bearing_and_draft_are_measured(library):
    result = measure(library, Pose(310, 212, 700, heel_deg=2, sink_m=-3))
    assert (result.status, result.reference) == ("ok", "north")
    assert (result.heading_deg, result.bearing_deg, result.draft_m) == pytest.approx((310, 212, 15), abs=0.15)
    assert result.range_m == pytest.approx(700, rel=0.003)


def test_a_camera_that_has_rolled_and_pitched_since_its_file_was_written(library):
    result = measure(library, Pose(310, 212, 700), truth=replace(CAMERA, pitch_deg=4.0, roll_deg=-3.0))
    assert result.status == "ok" and off_deg(result.heading_deg, 310) < 0.5


@pytest.mark.parametrize("pose", [Pose(290, 226, 600), Pose(95, 172, 600), Pose(150, 200, 230)])
def test_a_ship_cut_by_the_frame(library, pose):
    assert raycast_mask(library.mesh, CAMERA, pose)[:, [0, -1]].any()
    assert off_deg(measure(library, pose).heading_deg, pose.heading_deg) < 0.3


def test_a_distorting_lens(library):
    camera, pose = replace(CAMERA, distortion=(-0.25, 0.06, 0, 0, 0)), Pose(330, 218, 700)
    [result] = shiplab.heading(shiplab.silhouette(library.mesh, camera, pose), library, mask=True, camera=camera)
    assert result.status == "ok" and off_deg(result.heading_deg, 330) < 0.15


@pytest.mark.parametrize("heading", [235, 330, 60])
def test_a_ship_unlike_its_mesh_is_measured_and_called_only_its_class(library, heading):
    sister = replace(library.mesh, vertices=library.mesh.vertices * np.float32((1, 1.09, 0.92)))
    exact = measure(library, Pose(heading, 205, 700))
    result = measure(library, Pose(heading, 205, 700), mesh=sister)
    assert (exact.match, result.match) == ("ship", "class") and "class" in result.message
    assert off_deg(result.heading_deg, heading) < min(2 * result.heading_sigma_deg, 0.5)
    assert result.heading_sigma_deg > exact.heading_sigma_deg and result.iou > 0.97


def test_a_double_ended_ship_is_ambiguous_and_offers_both_ends():
    result = measure(quick_library("ferry"), Pose(250, 200, 200))
    assert result.status == "ambiguous"
    assert sorted([result.heading_deg, result.alternatives[0].heading_deg]) == pytest.approx([70, 250], abs=0.3)


def test_a_fleet_names_the_ship_or_says_that_none_fits(library):
    fleet = [library, *(quick_library(name) for name in ("tanker", "cruise", "roro", "frigate", "container"))]
    assert measure(fleet, Pose(250, 200, 600), mesh=fleet[4].mesh).library == "frigate"
    stranger = measure(fleet, Pose(250, 200, 80), mesh=shiplab.builtin_ship("tug"))
    assert stranger.status == "poor_fit" and "none of the 6" in stranger.message


def test_a_dense_mesh_is_fitted_through_a_lighter_one(cargo):
    import trimesh

    dense = trimesh.Trimesh(cargo.vertices, cargo.faces, process=False).subdivide().subdivide().subdivide()
    library = shiplab.build_library(
        shiplab.ShipMesh("dense", dense.vertices.astype(np.float32), dense.faces), step_deg=90
    )
    assert len(library.fit_index.mesh.faces) < len(dense.faces) / 3
    assert off_deg(measure(library, Pose(250, 200, 600), mesh=cargo).heading_deg, 250) < 0.1


@pytest.mark.parametrize("heading", [250, 285, 320])
def test_without_a_library_a_raised_camera_gives_the_axis(cargo, heading):
    camera = replace(CAMERA, height_m=60.0, pitch_deg=-4.0)
    [result] = shiplab.heading(raycast_mask(cargo, camera, Pose(heading, 203, 600)), mask=True, camera=camera)
    assert result.status == "ambiguous"
    assert off_deg(result.alternatives[0].heading_deg, heading) < 2 * result.heading_sigma_deg < 8


@pytest.mark.parametrize(("height_m", "heading", "cause"), [(0.5, 260, "too little|horizon"), (60, 201, "end-on")])
def test_without_a_library_a_poor_view_says_why(cargo, height_m, heading, cause):
    camera = replace(CAMERA, height_m=height_m, pitch_deg=-4.0)
    [result] = shiplab.heading(raycast_mask(cargo, camera, Pose(heading, 200, 900)), mask=True, camera=camera)
    assert result.heading_deg is None and any(part in result.message for part in cause.split("|"))


@needs_data
def test_a_real_mesh():
    library = shiplab.build_library(
        shiplab.load_mesh(DATA / "meshes" / "destroyer_daring.ply", length_m=131, draft_m=5.2), step_deg=90
    )
    rows = summary(free_pose_cases(library, 12, 5, methods=["fit"]), "condition")
    assert rows[0]["median_deg"] <= 0.05 and not any(row["ok_and_wrong_pct"] for row in rows)
