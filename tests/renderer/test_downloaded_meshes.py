import json
import struct

import numpy as np
import pytest
import trimesh
from PIL import Image

from shiplab import InputError, builtin_ship, load_mesh
from shiplab.pipelines.render import render_fleet
from shiplab.renderer.mesh_files import read_mesh_file
from support import save_mesh

SHIP = builtin_ship("tug", 1)
SIZE = np.ptp(SHIP.vertices, axis=0)


def box(size, centre):
    return trimesh.creation.box(size).apply_translation(centre)


def sheet(left, right, half_width, height):
    corners = [(x, y, height) for x in (left, right) for y in (-half_width, half_width)]
    return trimesh.Trimesh(corners, [(0, 1, 3), (0, 3, 2)])


def carrier(deck, island_y):
    hull = box((280, 38, 26), (0, 0, 2))
    hull.vertices[hull.vertices[:, 0] > 0, 1] *= 0.3
    return hull + deck + box((30, 8, 25), (-30, island_y, 28))


def area(raw):
    return trimesh.Trimesh(raw.vertices, raw.faces).area


def save_3ds(path):
    def chunk(kind, *parts):
        return struct.pack("<HI", kind, 6 + sum(map(len, parts))) + b"".join(parts)

    points = chunk(0x4110, struct.pack("<H", len(SHIP.vertices)), SHIP.vertices.astype("<f4").tobytes())
    faces = chunk(
        0x4120, struct.pack("<H", len(SHIP.faces)), np.pad(SHIP.faces, ((0, 0), (0, 1))).astype("<u2").tobytes()
    )
    path.write_bytes(
        chunk(0x4D4D, chunk(0x3D3D, chunk(0x4000, "Schlepper \xe4\0".encode("cp1252"), chunk(0x4100, points, faces))))
    )
    return path


def save_fbx(path):
    """As 3ds Max does: z up, here in inches."""
    settings = {"UpAxis": 2, "UpAxisSign": 1, "FrontAxis": 1, "FrontAxisSign": -1, "CoordAxis": 0, "CoordAxisSign": 1}
    properties = "".join(f'P: "{name}", "int", "Integer", "",{value}\n' for name, value in settings.items())
    points = (SHIP.vertices / 0.0254).ravel().tolist()
    corners = (SHIP.faces * (1, 1, -1) - (0, 0, 1)).ravel().tolist()
    path.write_text(
        "; FBX 7.4.0 project file\nFBXHeaderExtension: {\nFBXVersion: 7400\n}\n"
        f'GlobalSettings: {{\nProperties70: {{\n{properties}P: "UnitScaleFactor", "double", "Number", "",2.54\n}}\n}}\n'
        'Objects: {\nGeometry: 1, "Geometry::tug", "Mesh" {\n'
        f"Vertices: *{len(points)} {{\na: {','.join(map(str, points))}\n}}\n"
        f"PolygonVertexIndex: *{len(corners)} {{\na: {','.join(map(str, corners))}\n}}\n"
        'LayerElementMaterial: 0 {\nMappingInformationType: "AllSame"\nReferenceInformationType: "IndexToDirect"\n'
        "Materials: *1 {\na: 0\n}\n}\nLayer: 0 {\n}\n}\n"
        'Model: 2, "Model::tug", "Mesh" {\nVersion: 232\n}\n}\nConnections: {\nC: "OO",2,0\nC: "OO",1,2\n}\n'
    )
    return path


def test_3ds_and_fbx_keep_the_file_s_axes_and_fbx_its_size(tmp_path):
    from_3ds = load_mesh(save_3ds(tmp_path / "a.3DS"), length_m=SHIP.length_m)
    for mesh in (from_3ds, load_mesh(save_fbx(tmp_path / "a.fbx"))):
        assert [decision.value for decision in mesh.decisions[:2]] == ["+z", "+x"]
        assert np.ptp(mesh.vertices, axis=0) == pytest.approx(SIZE, rel=1e-3)


def test_draco_is_read_and_meshopt_is_named(tmp_path):
    data = trimesh.Trimesh(SHIP.vertices, SHIP.faces).export(file_type="glb", extension_draco=True)
    assert b"KHR_draco_mesh_compression" in data
    (tmp_path / "a.glb").write_bytes(data)
    assert np.ptp(load_mesh(tmp_path / "a.glb").vertices, axis=0) == pytest.approx(SIZE, rel=1e-3)
    (tmp_path / "b.gltf").write_text(json.dumps({"extensionsRequired": ["EXT_meshopt_compression"]}))
    with pytest.raises(InputError, match="meshopt"):
        load_mesh(tmp_path / "b.gltf")


def test_obj_negative_indices_concave_faces_and_loose_lines(tmp_path):
    outline = [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]
    face = "f " + " ".join(map(str, range(-8, 0))) + "\nl -1 -2\nf -1 -2\n"
    (tmp_path / "a.obj").write_text("".join("".join(f"v {x} {y} {z}\n" for x, y in outline) + face for z in (0, 2)))
    raw = read_mesh_file(tmp_path / "a.obj")
    assert area(raw) == pytest.approx(2 * 7) and set(raw.vertices[:, 2]) == {0, 2}


def test_an_obj_s_texture_is_found_beside_it(tmp_path):
    Image.new("RGB", (8, 8), (10, 200, 30)).save(tmp_path / "paint.png")
    (tmp_path / "my ship.mtl").write_text("newmtl paint\nmap_Kd C:\\Users\\me\\paint.png\n")
    text = "mtllib my ship.mtl\nusemtl paint\nv 0 0 0\nv 1 0 0\nv 0 1 1\nvt 0 0\nf 1/1 2/1 3/1\n"
    (tmp_path / "a.obj").write_text(text, newline="\r\n")
    assert read_mesh_file(tmp_path / "a.obj").surface.textures[0, 0, 0].tolist() == [10, 200, 30]


@pytest.mark.parametrize(
    "extras",
    [
        [sheet(-200, 200, 200, 0)],
        [box((60, 60, 1), (0, 0, -4))],
        [sheet(-60, -12, 6, 0), sheet(8, 16, 7, 0.1)],
    ],
    ids=["sea", "ground slab", "wake and bow wave"],
)
@pytest.mark.parametrize("suffix", ["stl", "obj"])
def test_water_wakes_and_ground_are_left_out_and_said_to_be(tmp_path, extras, suffix):
    sum(extras, trimesh.Trimesh(SHIP.vertices, SHIP.faces, process=False)).export(tmp_path / f"a.{suffix}")
    mesh = load_mesh(tmp_path / f"a.{suffix}", length_m=SHIP.length_m)
    assert np.ptp(mesh.vertices, axis=0) == pytest.approx(SIZE, rel=1e-3)
    assert "left out" in [decision.name for decision in mesh.decisions]


@pytest.mark.parametrize(("name", "dropped"), [("Water_01", True), ("water_tank", False), ("SeaGrey", False)])
def test_a_solid_block_goes_only_if_it_is_called_water(tmp_path, name, dropped):
    parts = {"tug": trimesh.Trimesh(SHIP.vertices, SHIP.faces), name: box((40, 20, 8), (0, 0, -4))}
    trimesh.Scene(parts).export(tmp_path / "a.glb")
    assert bool(read_mesh_file(tmp_path / "a.glb").left_out) == dropped


def test_flight_decks_and_sails_stay(tmp_path):
    carrier(sheet(-160, 165, 39, 15.5), -25).export(tmp_path / "a.stl")
    boat = builtin_ship("sailboat")
    for path in (tmp_path / "a.stl", save_mesh(tmp_path / "b.stl", boat.vertices, boat.faces)):
        assert read_mesh_file(path).left_out is None


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("island_y", [-25, 0])
def test_a_carrier_is_the_right_way_up_or_says_that_it_may_not_be(tmp_path, sign, island_y):
    ship = carrier(box((320, 76, 2), (0, 0, 15)), island_y)
    up = load_mesh(save_mesh(tmp_path / "a.stl", ship.vertices * (1, sign, sign), ship.faces)).decisions[0]
    assert up.value == ("+z" if sign > 0 else "-z") or not up.certain
    assert up.certain or not island_y


def test_a_bare_hull_on_a_fin_keel_is_not_turned_over(tmp_path):
    ship = box((10, 3, 1), (0, 0, 0)) + box((2, 0.2, 1.6), (0, 0, -1.2))
    assert load_mesh(save_mesh(tmp_path / "a.stl", ship.vertices, ship.faces)).decisions[0].value == "+z"


def test_damaged_meshes_do_not_end_a_batch(tmp_path):
    whole = save_3ds(tmp_path / "z.3ds").read_bytes()
    (tmp_path / "a.3ds").write_bytes(whole[:999])
    (tmp_path / "b.stl.gz").write_bytes(b"\x1f\x8b\x08" + bytes(7) + b"\xff" * 20)
    (tmp_path / "c.obj").write_text("v 0 0 0\nf 1 2 9\n")
    records = list(render_fleet([tmp_path], tmp_path / "out", step_deg=90))
    assert [record["status"] for record in records] == ["error", "error", "error", "ok"]
