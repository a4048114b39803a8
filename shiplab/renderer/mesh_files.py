"""Reading mesh files as they are: no axis or scale is decided here."""

import gzip
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shiplab.errors import InputError
from shiplab.renderer.mesh import Surface
from shiplab.renderer.mesh_parts import Part, read_with_assimp, read_with_trimesh
from shiplab.renderer.orientation import axis_name
from shiplab.renderer.surroundings import find_surroundings, is_named_as_surroundings

MESH_SUFFIXES = frozenset({".obj", ".stl", ".ply", ".gltf", ".glb", ".dae", ".3ds", ".fbx", ".gz"})
MAX_FACES = 5_000_000
MAX_BYTES = 600_000_000
_TEXTURE_PX = 512


@dataclass(frozen=True, slots=True)
class RawMesh:
    """Every instance's triangles with node transforms applied, and what the file claims about them.

    `left_out` describes the water, wake or ground that the file held too.
    """

    vertices: np.ndarray
    faces: np.ndarray
    surface: Surface | None
    metres_per_unit: float | None
    up: str | None
    left_out: str | None = None


def _check_faces(path: Path, count: int) -> None:
    if count > MAX_FACES:
        raise InputError(f"{path}: has {count:,} faces; the limit is {MAX_FACES:,}. Decimate it first.")


def _contents(path: Path) -> tuple[bytes, str]:
    """The file's bytes and format, refused before parsing when it is plainly too large."""
    zipped = path.suffix.lower() == ".gz"
    kind = Path(path.stem if zipped else path.name).suffix.lower()
    if kind not in MESH_SUFFIXES - {".gz"}:
        raise InputError(
            f"{path}: is not an OBJ, STL, PLY, glTF, GLB, DAE, 3DS or FBX file. Export it as one of those."
        )
    try:
        with gzip.open(path) if zipped else path.open("rb") as file:
            data = b"" if path.stat().st_size > MAX_BYTES else file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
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
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data, kind[1:]


def _surface(parts: list[Part], kept: np.ndarray) -> Surface | None:
    """The colours and textures of the `kept` faces; None when they are all one grey."""
    colors = np.concatenate([np.broadcast_to(part.colors, (len(part.faces), 3, 3)) for part in parts])[kept]
    colors = np.clip(np.nan_to_num(colors), 0, 255).astype(np.uint8)
    finish = np.zeros(len(colors), np.uint8)
    images = {id(part.image): part.image for part in parts if part.image}
    if not images:
        plain = np.all(colors == colors[0, 0]) and np.ptp(colors[0, 0]) < 12
        return None if plain else Surface(colors, finish)
    layers = {key: layer for layer, key in enumerate(images)}
    layer = np.concatenate([np.full(len(part.faces), layers.get(id(part.image), -1)) for part in parts])
    uv = np.concatenate([np.zeros((len(p.faces), 3, 2)) if p.uv is None else p.uv[p.faces] for p in parts])
    textures = np.array([image.convert("RGB").resize((_TEXTURE_PX, _TEXTURE_PX)) for image in images.values()])
    return Surface(colors, finish, layer[kept], np.nan_to_num(uv[kept]), textures)


def _used(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same triangles without the vertices that none of them names."""
    used = np.zeros(len(vertices), bool)
    used[faces] = True
    return vertices[used], (np.cumsum(used) - 1)[faces].astype(np.int32)


def _assemble(path: Path, data: bytes, kind: str) -> RawMesh:
    scene = (read_with_assimp if kind in ("obj", "3ds", "fbx") else read_with_trimesh)(path, data, kind)
    parts = scene.parts
    if not parts:
        raise InputError(f"{path}: has no faces. Export the ship as a surface, not as points or curves.")
    counts = [len(part.faces) for part in parts]
    _check_faces(path, sum(counts))
    if any(part.faces.min() < 0 or part.faces.max() >= len(part.vertices) for part in parts):
        raise InputError(f"{path}: has faces that name missing vertices. Export it again.")
    starts = np.cumsum([0] + [len(part.vertices) for part in parts])
    vertices, faces = _used(
        np.concatenate([part.vertices @ part.matrix[:3, :3].T + part.matrix[:3, 3] for part in parts]),
        np.concatenate([part.faces + start for part, start in zip(parts, starts, strict=False)]),
    )
    if broken := np.count_nonzero(~np.isfinite(vertices).all(1)):
        raise InputError(f"{path}: {broken:,} vertices are NaN or infinite. Repair the mesh and export it again.")
    named = np.repeat([any(map(is_named_as_surroundings, part.names)) for part in parts], counts)
    dropped = find_surroundings(vertices, faces, named)
    left_out = f"{np.count_nonzero(dropped):,} faces" if dropped.any() else None
    up = None if scene.up is None else axis_name(scene.up)
    return RawMesh(*_used(vertices, faces[~dropped]), _surface(parts, ~dropped), scene.metres_per_unit, up, left_out)


def read_mesh_file(path: Path) -> RawMesh:
    """Read OBJ, STL, PLY, glTF, GLB, DAE, 3DS or FBX, gzipped or not."""
    data, kind = _contents(path)
    try:
        return _assemble(path, data, kind)
    except InputError:
        raise
    except Exception as error:  # the libraries let through whatever their parsers raise, some of it only on first use
        raise InputError(f"{path}: is not a readable {kind.upper()} file ({type(error).__name__}: {error}).") from error
