"""The library file. docs/formats.md describes it for readers that use plain h5py."""

import io
import json
from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np

from shiplab.errors import InputError
from shiplab.geometry.camera import Camera
from shiplab.library.library import MAX_SIZE_PX, MAX_TEMPLATES, Library
from shiplab.library.views import ASPECTS, DISTANCES, ELEVATIONS_DEG, INDEX_VERSION, POINTS, FitIndex
from shiplab.media.files import PathLike, atomic
from shiplab.media.guard import claim
from shiplab.renderer.mesh import Decision, ShipMesh, Surface

FORMAT, FORMAT_VERSION = "shiplab-library", 1
LIBRARY_SUFFIXES = frozenset({".h5", ".hdf5"})
_LARGEST_ARRAY_BYTES = 1_000_000_000


def _put(group: h5py.Group, **arrays: np.ndarray | None) -> None:
    for name, array in arrays.items():
        if array is not None:
            group.create_dataset(
                name, data=array, compression="gzip", compression_opts=1, shuffle=True, fletcher32=True
            )


def save_library(library: Library, path: PathLike, *, force: bool = False) -> None:
    """Write the library. Without `force`, it replaces only a file that this function wrote."""
    with claim("save_library", [path], force=force):
        store_library(library, path)


def store_library(library: Library, path: PathLike) -> None:
    """Write the library for a command that has claimed `path`. An older file stays whole meanwhile."""
    buffer = io.BytesIO()  # HDF5 does not survive a write error cleanly, so it never sees the disk
    with h5py.File(buffer, "w") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, name=library.name)
        templates = file.create_group("templates")
        templates.attrs.update(size_px=library.size_px, frame_size=library.frame_size)
        _put(templates, aspects_deg=library.aspects_deg, runs=library.runs, offsets=library.offsets)
        _put(file, scale_weights=library.scale_weights)
        if library.mesh and library.camera:
            fields = asdict(library.camera) | {"calibration": None}
            camera = {key: value for key, value in fields.items() if value not in (None, ())}
            file.create_group("camera").attrs.update(camera, range_m=library.range_m)
            mesh, index = file.create_group("mesh"), file.create_group("cache")
            mesh.attrs["decisions"] = json.dumps([asdict(decision) for decision in library.mesh.decisions])
            _put(mesh, vertices=library.mesh.vertices, faces=library.mesh.faces)
            if library.mesh.surface:
                _put(mesh.create_group("surface"), **asdict(library.mesh.surface))
            index.attrs["version"] = INDEX_VERSION
            _put(index, sketches=library.fit_index.sketches.astype(np.float16))
            if library.fit_index.mesh is not library.mesh:
                _put(index, vertices=library.fit_index.mesh.vertices, faces=library.fit_index.mesh.faces)
    with atomic(path, durable=True) as partial:
        partial.write_bytes(buffer.getbuffer())


def _array(group: h5py.Group, name: str, dtype: type | None = None) -> np.ndarray:
    if group[name].nbytes > _LARGEST_ARRAY_BYTES:
        raise ValueError(f"{name} is over the limit of {_LARGEST_ARRAY_BYTES // 10**6:,} MB")
    return np.ascontiguousarray(group[name][()], dtype)


def _triangles(group: h5py.Group) -> tuple[np.ndarray, np.ndarray]:
    vertices, faces = _array(group, "vertices", np.float32), _array(group, "faces", np.int32)
    if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,) or not np.isfinite(vertices).all():
        raise ValueError("its mesh is not finite triangles")
    if faces.min() < 0 or faces.max() >= len(vertices):
        raise ValueError("its mesh names missing vertices")
    return vertices, faces


def _stored_index(file: h5py.File, mesh: ShipMesh) -> FitIndex | None:
    cache = file.get("cache")
    if cache is None or cache.attrs.get("version") != INDEX_VERSION:
        return None
    sketches = _array(cache, "sketches", np.float32)
    if sketches.shape != (len(ELEVATIONS_DEG), len(DISTANCES), ASPECTS, POINTS, 6):
        return None
    return FitIndex(ShipMesh(mesh.name, *_triangles(cache)) if "faces" in cache else mesh, sketches)


def _read(file: h5py.File) -> Library:
    """Compiled code indexes by these arrays unchecked, so they are checked here."""
    group, name = file["templates"], str(file.attrs["name"])
    size, (width, height) = int(group.attrs["size_px"]), group.attrs["frame_size"].tolist()
    if len(group["aspects_deg"]) > MAX_TEMPLATES or not 0 < size <= MAX_SIZE_PX or size % 16:
        raise ValueError(f"it is past the limit of {MAX_TEMPLATES:,} templates of {MAX_SIZE_PX} px")
    aspects, runs, offsets = (
        _array(group, "aspects_deg", float),
        _array(group, "runs", np.uint32),
        _array(group, "offsets", np.int64),
    )
    lengths, falls = np.diff(offsets), np.flatnonzero(runs[1:] < runs[:-1]) + 1
    if (
        lengths.shape != aspects.shape
        or (offsets[0], offsets[-1]) != (0, len(runs))
        or np.any(lengths % 2 | (lengths < 0))
    ):
        raise ValueError("its template offsets are inconsistent")
    if runs.max() > size * size or not np.isin(falls, offsets).all():
        raise ValueError("its template runs are out of order")
    weights = _array(file, "scale_weights", float).reshape(5) if "scale_weights" in file else None
    templates = (name, aspects, runs, offsets, size, (width, height))
    if "mesh" not in file:
        return Library(*templates, scale_weights=weights)
    looks = file["mesh"].get("surface")
    surface = Surface(**{key: _array(looks, key) for key in looks}) if looks else None
    decisions = tuple(Decision(**fields) for fields in json.loads(file["mesh"].attrs["decisions"]))
    mesh = ShipMesh(name, *_triangles(file["mesh"]), surface, decisions)
    lens = {key: tuple(value.tolist()) if value.ndim else value.item() for key, value in file["camera"].attrs.items()}
    range_m = lens.pop("range_m")
    return Library(*templates, mesh, Camera(**lens), range_m, weights, _stored_index(file, mesh))  # type: ignore[arg-type]


def load_library(path: PathLike) -> Library:
    """Read a library file whole; it is not held open."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such library. Make one with: shiplab render MESH")
    foreign = InputError(f"{path}: is not a shiplab library. Make one with: shiplab render MESH")
    if not h5py.is_hdf5(path):
        raise foreign
    try:
        with open(path, "rb") as stream, h5py.File(stream) as file:  # by name, HDF5 would clash with other readers
            if str(file.attrs.get("format")) != FORMAT:
                raise foreign
            if (version := int(file.attrs["format_version"])) > FORMAT_VERSION:
                raise InputError(
                    f"{path}: has format {version}, newer than this shiplab reads ({FORMAT_VERSION}). Upgrade shiplab."
                )
            return _read(file)
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError) as error:
        raise InputError(f"{path}: is truncated or damaged ({error}). Copy it again or render it again.") from error


def as_library(source: PathLike | Library) -> Library:
    """A library as it is, or read from its file."""
    return source if isinstance(source, Library) else load_library(source)
