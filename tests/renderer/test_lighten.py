import numpy as np
import trimesh

from shiplab.media.images import iou
from shiplab.renderer.framing import free_pose
from shiplab.renderer.lighten import lightened
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.silhouette import silhouette


def test_a_mesh_of_loose_triangles_keeps_its_outline(cargo):
    vertices, faces = trimesh.remesh.subdivide(*trimesh.remesh.subdivide(cargo.vertices, cargo.faces))
    corners = vertices[faces].reshape(-1, 3)
    corners += np.random.default_rng(0).normal(0, 1e-6 * cargo.length_m, corners.shape)
    heavy = ShipMesh("loose", corners.astype(np.float32), np.arange(len(corners), dtype=np.int32).reshape(-1, 3))
    light = lightened(heavy, 10_000)
    assert len(light.faces) <= 10_000 < len(heavy.faces) / 5
    for seed in range(3):
        camera, pose = free_pose(cargo, np.random.default_rng(seed))
        assert iou(silhouette(light, camera, pose) > 0, silhouette(cargo, camera, pose) > 0) > 0.99


def test_a_count_that_cannot_be_reached_does_not_spoil_the_shape(cargo):
    camera, pose = free_pose(cargo, np.random.default_rng(0))
    assert iou(silhouette(lightened(cargo, 10), camera, pose) > 0, silhouette(cargo, camera, pose) > 0) > 0.97
