"""Reading mesh files with trimesh, as they are: no axis or scale is decided here."""

import gzip
import io
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.errors import InputError
from shiplab.renderer.mesh import Surface

MESH_SUFFIXES = frozenset({".obj", ".stl", ".ply", ".gltf", ".glb", ".dae", ".gz"})
MAX_FACES = 5_000_000
MAX_BYTES = 600_000_000
_TEXTURE_PX = 512


@dataclass(frozen=True, slots=True)
class RawMesh:
    """Every instance's triangles with node transforms applied, and what the file claims about them."""

    vertices: np.ndarray
    faces: np.ndarray
    surface: Surface | None
    metres_per_unit: float | None
    up: str | None


def _check_faces(path: Path, count: int) -> None:
    if count > MAX_FACES:
        raise InputError(f"{path}: has {count:,} faces; the limit is {MAX_FACES:,}. Decimate it first.")


def _contents(path: Path) -> tuple[bytes, str]:
    """The file's bytes and format, refused before parsing when it is plainly too large."""
    zipped = path.suffix.lower() == ".gz"
    kind = Path(path.stem if zipped else path.name).suffix.lower()
    if kind not in MESH_SUFFIXES - {".gz"}:
        raise InputError(f"{path}: is not an OBJ, STL, PLY, glTF, GLB or DAE file. Export it as one of those.")
    try:
        with gzip.open(path) if zipped else path.open("rb") as file:
            data = b"" if path.stat().st_size > MAX_BYTES else file.read(MAX_BYTES + 1)
    except (OSError, EOFError) as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error}).") from error
    if max(len(data), path.stat().st_size) > MAX_BYTES:
        raise InputError(
            f"{path}: is over the limit of {MAX_BYTES // 10**6} MB and {MAX_FACES:,} faces. Decimate it first."
        )
    if kind == ".stl" and len(data) == 84 + 50 * int.from_bytes(data[80:84], "little"):
        _check_faces(path, (len(data) - 84) // 50)
    elif kind == ".obj":
        _check_faces(path, data.count(b"\nf "))
    elif kind == ".ply" and (count := data[:4096].partition(b"element face")[2].split()[:1]) and count[0].isdigit():
        _check_faces(path, int(count[0]))
    if kind == ".obj" or (
        kind == ".stl" and data.lstrip(b"\xef\xbb\xbf").startswith(b"solid") and b"\0" not in data[:1024]
    ):
        data = data.decode("utf-8-sig", "replace").encode()  # only names and comments are ever outside ASCII
    return data, kind[1:]


def _look(part: Any, textures: dict[int, tuple[int, np.ndarray]]) -> tuple[np.ndarray, int, np.ndarray | None]:
    """A part's corner colours, and its texture's layer and coordinates."""
    visual, shape = part.visual, (len(part.faces), 3, 3)
    if visual.kind == "vertex":
        return visual.vertex_colors[part.faces, :3], -1, None
    if visual.kind == "face":
        return np.broadcast_to(visual.face_colors[:, None, :3], shape), -1, None
    material = getattr(visual, "material", None)
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    factor = getattr(material, "baseColorFactor", None)
    color = getattr(material, "diffuse", (200, 200, 200)) if factor is None else 255 * (factor / 255) ** (1 / 2.2)
    if image is None or min(image.size) <= 2 or getattr(visual, "uv", None) is None:
        return np.broadcast_to(np.array(color[:3], np.uint8), shape), -1, None
    if id(image) not in textures:
        textures[id(image)] = len(textures), np.asarray(image.convert("RGB").resize((_TEXTURE_PX, _TEXTURE_PX)))
    tint = np.array((255, 255, 255) if factor is None else color[:3], np.uint8)
    return np.broadcast_to(tint, shape), textures[id(image)][0], visual.uv[part.faces, :2]


def _surface(parts: list[Any]) -> Surface | None:
    """The parts' colours and textures; None when the whole mesh is one grey."""
    textures: dict[int, tuple[int, np.ndarray]] = {}
    looks = [_look(part, textures) for part in parts]
    colors = np.concatenate([look[0] for look in looks])
    if not textures:
        plain = np.all(colors == colors[0, 0]) and np.ptp(colors[0, 0]) < 12
        return None if plain else Surface(colors, np.zeros(len(colors), np.uint8))
    layer = np.concatenate([np.full(len(look[0]), look[1]) for look in looks])
    uv = np.concatenate([np.zeros((len(look[0]), 3, 2)) if look[2] is None else look[2] for look in looks])
    return Surface(
        colors, np.zeros(len(colors), np.uint8), layer, np.nan_to_num(uv), np.stack([t for _, t in textures.values()])
    )


def read_mesh_file(path: Path) -> RawMesh:
    """Read OBJ, STL, PLY, glTF, GLB or DAE, gzipped or not."""
    data, kind = _contents(path)
    import trimesh

    logging.getLogger("trimesh").setLevel(logging.CRITICAL)  # it logs a traceback for each missing texture
    metres_per_unit, up = (1.0, "+y") if kind in ("gltf", "glb") else (None, None)
    try:
        resolver = trimesh.resolvers.FilePathResolver(str(path))
        scene = trimesh.load_scene(io.BytesIO(data), file_type=kind, resolver=resolver, process=False)
        nodes = [scene.graph[node] for node in scene.graph.nodes_geometry]
        if kind == "dae":
            import collada

            asset = collada.Collada(io.BytesIO(data), ignore=[collada.DaeError]).assetInfo
            metres_per_unit, up = asset.unitmeter, f"+{asset.upaxis[0].lower()}"
    except Exception as error:  # trimesh lets through whatever its parsers raise
        raise InputError(f"{path}: is not a readable {kind.upper()} file ({type(error).__name__}: {error}).") from error
    placed = [
        (matrix, scene.geometry[name]) for matrix, name in nodes if len(getattr(scene.geometry[name], "faces", ()))
    ]
    if not placed:
        raise InputError(f"{path}: has no faces. Export the ship as a surface, not as points or curves.")
    _check_faces(path, sum(len(part.faces) for _, part in placed))
    if any(part.faces.min() < 0 or part.faces.max() >= len(part.vertices) for _, part in placed):
        raise InputError(f"{path}: has faces that name missing vertices. Export it again.")
    starts = np.cumsum([0] + [len(part.vertices) for _, part in placed])
    vertices = np.concatenate([np.asarray(part.vertices) @ matrix[:3, :3].T + matrix[:3, 3] for matrix, part in placed])
    faces = np.concatenate([np.asarray(part.faces) + start for (_, part), start in zip(placed, starts, strict=False)])
    used = np.zeros(len(vertices), bool)
    used[faces] = True
    vertices, faces = vertices[used], (np.cumsum(used) - 1)[faces].astype(np.int32)
    if broken := np.count_nonzero(~np.isfinite(vertices).all(1)):
        raise InputError(f"{path}: {broken:,} vertices are NaN or infinite. Repair the mesh and export it again.")
    return RawMesh(vertices, faces, _surface([part for _, part in placed]), metres_per_unit, up)
