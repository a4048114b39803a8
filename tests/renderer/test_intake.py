import gzip
import itertools
import re

import numpy as np
import pytest
import trimesh
from PIL import Image

from shiplab import Camera, InputError, Pose, builtin_ship, load_mesh, silhouette
from shiplab.geometry.angles import rotation
from shiplab.media.images import iou
from shiplab.renderer.silhouette import clip_triangles
from support import DATA, needs_data, save_mesh

SHIP = builtin_ship("bulker", 2)
SIZE = {"length_m": SHIP.length_m, "draft_m": SHIP.draft_m}
TURNS = [
    m
    for p in itertools.permutations(np.eye(3))
    for s in itertools.product((1, -1), repeat=3)
    if np.linalg.det(m := np.array(p) * s) > 0
]
REAL = {
    "tanker_westralia.ply": ("+y", "-z"),
    "destroyer_daring.ply": ("+y", "-z"),
    "ferry_double_ended.ply": ("+y", None),
    "offshore_supply.stl": ("+z", "+x"),
    "fishing_boat/model.gltf": ("+y", "+z"),
    "sailboat/MergedFull.obj": ("+y", "-z"),
    "tug_kenney.glb": ("+y", "+z"),
    "container_kenney.glb": ("+y", "+z"),
    "hull_dtmb5415.stl": ("+z", "+x"),
    "hull_dtc.stl.gz": ("+z", "+x"),
    "hull_wigley.stl": ("+z", None),
    "hull_kcs_underwater.stl": ("+z", "+x"),
}


def likeness(mesh, reference=SHIP):
    views = (
        silhouette(one, Camera((640, 360), 600.0, 4.0), Pose(60, 0, 1.2 * one.length_m)) > 0
        for one in (mesh, reference)
    )
    return iou(*views)


@pytest.mark.parametrize("turn", TURNS)
def test_every_way_of_saving_the_axes_gives_the_same_ship(tmp_path, turn):
    mesh = load_mesh(save_mesh(tmp_path / "a.ply", 1000 * SHIP.vertices @ turn.T + 77, SHIP.faces), **SIZE)
    assert mesh.is_certain("up") and mesh.is_certain("bow")
    assert likeness(mesh) > 0.999


@pytest.mark.parametrize("suffix", ["obj", "stl", "glb", "dae"])
def test_every_format_with_an_upper_case_name(tmp_path, suffix):
    path = save_mesh(tmp_path / f"a.{suffix}", SHIP.vertices, SHIP.faces).rename(tmp_path / f"船.{suffix.upper()}")
    assert likeness(load_mesh(path, **SIZE)) > 0.999


def test_gzipped_stl(tmp_path):
    (tmp_path / "a.stl.gz").write_bytes(
        gzip.compress(save_mesh(tmp_path / "a.stl", SHIP.vertices, SHIP.faces).read_bytes())
    )
    assert likeness(load_mesh(tmp_path / "a.stl.gz", **SIZE)) > 0.999


def test_a_mesh_that_lies_askew_is_squared_up(tmp_path):
    assert (
        likeness(load_mesh(save_mesh(tmp_path / "a.ply", SHIP.vertices @ rotation(2, 27).T, SHIP.faces), **SIZE)) > 0.98
    )


def test_instances_and_node_scale_in_a_glb(tmp_path):
    scene, tower = trimesh.Scene(), trimesh.creation.box((4, 4, 60))
    scene.add_geometry(trimesh.Trimesh(SHIP.vertices / 10, SHIP.faces), transform=np.diag([10.0, 10, 10, 1]))
    scene.add_geometry(tower, geom_name="tower", transform=trimesh.transformations.translation_matrix((20, 0, 35)))
    scene.graph.update("again", matrix=trimesh.transformations.translation_matrix((-20, 0, 35)), geometry="tower")
    scene.export(tmp_path / "a.glb")
    mesh = load_mesh(tmp_path / "a.glb")
    assert mesh.is_certain("length") and mesh.length_m == pytest.approx(SHIP.length_m)
    assert set(mesh.vertices[mesh.vertices[:, 2] > 55, 0].round()) == {-22, -18, 18, 22}


def test_a_dae_in_centimetres_has_its_declared_size(tmp_path):
    text = save_mesh(tmp_path / "a.dae", SHIP.vertices * 100, SHIP.faces).read_text()
    (tmp_path / "a.dae").write_text(
        re.sub("<up_axis>.*?</up_axis>", '<unit name="cm" meter="0.01"/><up_axis>Z_UP</up_axis>', text)
    )
    assert load_mesh(tmp_path / "a.dae").length_m == pytest.approx(SHIP.length_m, rel=1e-4)


@pytest.mark.parametrize(("name", "scale"), [("a.stl", 1), ("a.glb", 0.03), ("a.glb", 100)])
def test_an_unknown_or_doubtful_scale_is_drawn_300_m_long(tmp_path, name, scale):
    mesh = load_mesh(save_mesh(tmp_path / name, SHIP.vertices * scale, SHIP.faces))
    assert mesh.length_m == pytest.approx(300) and not mesh.is_certain("length")


def test_doubled_and_inside_out_faces_and_a_missing_material(tmp_path):
    faces = np.vstack([SHIP.faces[::2, ::-1], SHIP.faces[1::2], SHIP.faces[::3]])
    text = save_mesh(tmp_path / "a.obj", SHIP.vertices, faces).read_text()
    (tmp_path / "a.obj").write_bytes(b"# Schiffsk\xf6rper\r\nmtllib gone.mtl\nusemtl paint\n" + text.encode())
    assert likeness(load_mesh(tmp_path / "a.obj", **SIZE)) > 0.999


def test_textures_are_kept(tmp_path):
    visual = trimesh.visual.TextureVisuals(
        np.full((len(SHIP.vertices), 2), 0.5), image=Image.new("RGB", (8, 8), (10, 200, 30))
    )
    trimesh.Trimesh(SHIP.vertices, SHIP.faces, visual=visual, process=False).export(tmp_path / "a.glb")
    assert load_mesh(tmp_path / "a.glb").surface.textures[0, 0, 0].tolist() == [10, 200, 30]


def test_half_a_hull_is_mirrored_and_said_to_be(tmp_path):
    half = clip_triangles(SHIP.vertices[SHIP.faces], np.array([0, 1, 0, 0.0]))[0].reshape(-1, 3)
    mesh = load_mesh(save_mesh(tmp_path / "a.stl", half, np.arange(len(half)).reshape(-1, 3)), **SIZE)
    assert "half hull" in [decision.name for decision in mesh.decisions]
    assert likeness(mesh) > 0.98


def test_a_double_ended_hull_leaves_the_bow_open_until_it_is_given(tmp_path):
    ferry = builtin_ship("ferry")
    path = save_mesh(tmp_path / "a.stl", ferry.vertices, ferry.faces)
    assert not load_mesh(path).is_certain("bow")
    assert load_mesh(path, bow="-X").is_certain("bow")


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 1\n", "no faces"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv nan 1 1\nf 1 2 3\n", "NaN"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "flat"),
        ("a.glb", b"not a mesh", "not a readable GLB"),
        ("a.max", b"", "Export it as"),
        ("a.fbx", b"Kaydara FBX Binary  \0", "not a readable FBX"),
        ("a.ply", b"ply\nformat ascii 1.0\nelement face 9000000\nend_header\n", "limit is 5,000,000"),
    ],
)
def test_a_bad_mesh_names_the_cause(tmp_path, name, contents, cause):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(InputError, match=cause):
        load_mesh(tmp_path / name)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"draft_m": 400}, "nothing above water"), ({"up": "z", "bow": "-z"}, "same axis"), ({"up": "top"}, "one of")],
)
def test_wrong_options_name_the_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        load_mesh("cargo", **options)


@needs_data
@pytest.mark.parametrize("name", REAL)
def test_real_meshes_are_oriented_or_left_open(name):
    up, bow, *_ = load_mesh(DATA / "meshes" / name).decisions
    assert (up.value, bow.value if bow.certain else None) == REAL[name]
    assert up.certain
