"""A mesh file's parts, as trimesh or Assimp decodes them."""

import io
import json
import logging
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image

from shiplab.errors import InputError

_GREY = (200, 200, 200)
_NOT_SURFACES = re.compile(rb"\n[ \t]*(?:(?:[lp]|mtllib)[ \t].*|f(?:[ \t]+[-/\d]+){1,2}[ \t\r]*(?=\n))")
_LONGEST_READ_S = 300
_COARSEST_STEP = 2e-4  # of the model's size; Assimp holds coordinates in single precision


@dataclass(frozen=True, slots=True)
class Part:
    """Triangles of one material, placed by `matrix`. `colors` is RGB, either one or one for each corner."""

    names: tuple[str, ...]
    vertices: np.ndarray
    faces: np.ndarray
    colors: np.ndarray
    image: Image.Image | None = None
    uv: np.ndarray | None = None
    matrix: np.ndarray = field(default_factory=lambda: np.eye(4))


@dataclass(frozen=True, slots=True)
class Scene:
    """Every instance of every part, and what the file claims about them."""

    parts: list[Part]
    metres_per_unit: float | None = None
    up: np.ndarray | None = None


def _trimesh_part(geometry: Any) -> Part:
    visual = geometry.visual
    material = getattr(visual, "material", None)
    names = (str(getattr(material, "name", None) or ""),)
    part = Part(names, np.asarray(geometry.vertices), np.asarray(geometry.faces), np.array(_GREY))
    if visual.kind == "vertex":
        return replace(part, colors=visual.vertex_colors[part.faces, :3])
    if visual.kind == "face":
        return replace(part, colors=visual.face_colors[:, None, :3])
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    factor = getattr(material, "baseColorFactor", None)
    color = np.array(getattr(material, "diffuse", _GREY) if factor is None else 255 * (factor / 255) ** (1 / 2.2))[:3]
    if image is None or min(image.size) <= 2 or getattr(visual, "uv", None) is None:
        return replace(part, colors=color)
    return replace(part, colors=np.full(3, 255) if factor is None else color, image=image, uv=visual.uv[:, :2])


def _refuse_meshopt(path: Path, data: bytes, kind: str) -> None:
    header = json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")] if kind == "glb" else data)
    if any("meshopt" in name for name in header.get("extensionsRequired", ())):
        raise InputError(f"{path}: has meshopt compression, which is not supported. Export it plain, or with Draco.")


def read_with_trimesh(path: Path, data: bytes, kind: str) -> Scene:
    """STL, PLY, DAE, and glTF or GLB with or without Draco."""
    import trimesh

    logging.getLogger("trimesh").setLevel(logging.CRITICAL)  # it logs a traceback for each missing texture
    metres_per_unit, up = None, None
    if kind in ("gltf", "glb"):
        _refuse_meshopt(path, data, kind)
        metres_per_unit, up = 1.0, np.eye(3)[1]
    elif kind == "dae":
        import collada

        asset = collada.Collada(io.BytesIO(data), ignore=[collada.DaeError]).assetInfo
        metres_per_unit, up = asset.unitmeter, np.eye(3)["XYZ".index(asset.upaxis[0])]
    resolver = trimesh.resolvers.FilePathResolver(str(path))
    scene = trimesh.load_scene(io.BytesIO(data), file_type=kind, resolver=resolver, process=False)
    shapes = {name: _trimesh_part(one) for name, one in scene.geometry.items() if len(getattr(one, "faces", ()))}
    parts = []
    for node in scene.graph.nodes_geometry:
        matrix, name = scene.graph[node]
        if name in shapes:
            parent = scene.graph.transforms.parents.get(node, "")
            names = (str(name), str(node), str(parent), *shapes[name].names)
            parts.append(replace(shapes[name], names=names, matrix=matrix))
    return Scene(parts, metres_per_unit, up)


def _beside(path: Path, name: str) -> Path | None:
    """A file that the mesh names, which is often given by its place on the author's computer."""
    given = PureWindowsPath(name)
    places = [path.parent / given.name, path.parent / "textures" / given.name]
    if not given.anchor:
        places.insert(0, path.parent / given.as_posix())
    return next((place for place in places if place.is_file()), None)


def _stage_obj(path: Path, data: bytes, folder: Path) -> bytes:
    """Put an OBJ's materials in `folder`, and drop its loose lines and points, which the binding refuses."""
    if not re.search(rb"^[ \t]*f[ \t]", data, re.MULTILINE):
        return b""
    names = [name.strip().decode() for name in re.findall(rb"^mtllib[ \t]+(.+)", data, re.MULTILINE)]
    files = [file for name in dict.fromkeys(names) if (file := _beside(path, name))]
    text = "\n".join(file.read_text("utf-8-sig", "replace") for file in files)
    (folder / "mesh.mtl").write_text(text, "utf-8")
    return b"mtllib mesh.mtl\n" + _NOT_SURFACES.sub(b"", b"\n" + data + b"\n")


def _run_assimp(file: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("assimp_child.py")), str(file)]
    child = subprocess.run(command, capture_output=True, timeout=_LONGEST_READ_S)
    reason = child.stderr.decode(errors="replace").strip().rpartition("\n")[2].replace(str(file), "it")
    if "assumes triangulated" in reason:
        raise ValueError("it holds lines or curves; delete them and export it again")
    if child.returncode:
        raise ValueError(reason if child.returncode == 1 else "it is damaged")
    return pickle.loads(child.stdout)


def _instances(node: dict[str, Any], matrix: np.ndarray, shapes: list[Part]) -> Iterator[Part]:
    for index in node["meshes"]:
        yield replace(shapes[index], names=(node["name"], *shapes[index].names), matrix=matrix)
    for child in node["children"]:
        yield from _instances(child, matrix @ child["matrix"], shapes)


def read_with_assimp(path: Path, data: bytes, kind: str) -> Scene:
    """OBJ, 3DS and FBX, in the file's own axes."""

    @cache
    def texture(name: str) -> Image.Image | None:
        try:
            with Image.open(_beside(path, name) or "") as image:
                return image.convert("RGB")
        except (OSError, ValueError, Image.DecompressionBombError):
            return None

    def shape(mesh: dict[str, Any]) -> Part:
        vertices = np.frombuffer(mesh["vertices"], np.float32).reshape(-1, 3).astype(float)
        faces = np.frombuffer(mesh["faces"], np.uint32).reshape(-1, 3).astype(int)
        color = 255 * np.array(mesh["color"][:3]) if mesh["color"] else np.array(_GREY)
        part = Part((mesh["material"],), vertices, faces, color)
        if mesh["uv"] and mesh["texture"] and (image := texture(mesh["texture"])):
            uv = np.frombuffer(mesh["uv"], np.float32).reshape(len(vertices), -1)[:, :2]
            return replace(part, colors=np.full(3, 255), image=image, uv=uv)
        if mesh["colors"]:
            return replace(part, colors=255 * np.frombuffer(mesh["colors"], np.float32).reshape(-1, 4)[faces, :3])
        return part

    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, f"mesh.{kind}")
        if not file.write_bytes(_stage_obj(path, data, file.parent) if kind == "obj" else data):
            return Scene([])
        root, meshes = _run_assimp(file)
    shapes = [shape(mesh) for mesh in meshes]
    corners = np.concatenate([part.vertices for part in shapes])
    if np.abs(corners).max() * np.finfo(np.float32).eps > _COARSEST_STEP * np.ptp(corners, axis=0).max() > 0:
        raise InputError(
            f"{path}: lies too far from the origin to be read exactly. Move it there, or export it as PLY."
        )
    # The root's matrix is Assimp's own conversion to metres with y up.
    conversion = np.array(root["matrix"])[:3, :3]
    scale = float(np.linalg.norm(conversion[1]))
    parts = list(_instances(root, np.eye(4), shapes))
    return Scene(parts, scale if kind == "fbx" else None, None if kind == "obj" else conversion[1] / scale)
