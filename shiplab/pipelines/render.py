"""`shiplab render`: a template library, its preview and, on request, shaded frames."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.errors import InputError
from shiplab.geometry.pose import Pose
from shiplab.library.exchange import angle_name, library_info
from shiplab.library.library import Library, build_library
from shiplab.library.store import LIBRARY_SUFFIXES, load_library, store_library
from shiplab.media.executor import imap, progress
from shiplab.media.files import PathLike, atomic, claim_run, expand, output_paths, write_csv, write_text
from shiplab.media.guard import check_outputs, claim
from shiplab.media.images import write_image
from shiplab.media.marks import author
from shiplab.pipelines.inputs import each_input
from shiplab.renderer.intake import load_mesh, mesh_name
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.mesh_files import MESH_SUFFIXES
from shiplab.renderer.preview import preview

_FRAME_PERIOD_S = 0.04  # the sea moves on by this much between frames


@dataclass(frozen=True, slots=True)
class Look:
    """How shaded frames are drawn. `backend` is `cpu`, `mitsuba` (path-traced) or `pyrender`."""

    preset: str = "clear"
    scenery: str = "none"
    quality: str = "standard"
    backend: str = "cpu"
    depth: bool = False
    seed: int = 0


def preview_path(library: PathLike) -> Path:
    """Where a library's preview is written."""
    return Path(library).with_suffix(".preview.png")


def _name_of(mesh: PathLike | ShipMesh) -> str:
    return mesh.name if isinstance(mesh, ShipMesh) else mesh_name(mesh)


def library_path(mesh: PathLike | ShipMesh, output: PathLike | None = None) -> Path:
    """Where a mesh's library is written: `output`, or `<name>.h5` in that folder or the current one."""
    if output is not None and Path(output).suffix.lower() in LIBRARY_SUFFIXES:
        return Path(output)
    if output is not None and Path(output).suffix and not Path(output).is_dir():
        raise InputError(f"{output}: the output must be a folder or end in .h5.")
    return Path(output or "", f"{_name_of(mesh)}.h5")


def write_library(library: Library, path: Path) -> None:
    """Write a rendered library with its preview."""
    assert library.mesh and library.camera and library.range_m
    picture = preview(library.mesh, library.camera, library.range_m)
    store_library(library, path)
    write_image(preview_path(path), picture)


def render(
    mesh: PathLike | ShipMesh,
    output: PathLike | None = None,
    *,
    length_m: float | None = None,
    draft_m: float | None = None,
    up: str | None = None,
    bow: str | None = None,
    step_deg: float = 0.1,
    camera_height_m: float = 0.5,
    range_m: float | None = None,
    size_px: int = 512,
    frames: PathLike | None = None,
    look: Look = Look(),
    force: bool = False,
) -> Library:
    """Build a mesh's library and write it with its preview.

    With `frames`, also draw a shaded frame for each template. Weights learned for the same ship are kept.
    """
    path = library_path(mesh, output)
    with claim("render", [path, preview_path(path)], inputs=mesh, known=_earlier_render(path, mesh), force=force):
        if not isinstance(mesh, ShipMesh):
            mesh = load_mesh(mesh, length_m=length_m, draft_m=draft_m, up=up, bow=bow, seed=look.seed)
        weights = _learned_weights(path, mesh, force)
        library = build_library(
            mesh, step_deg=step_deg, camera_height_m=camera_height_m, range_m=range_m, size_px=size_px
        )
        library = replace(library, scale_weights=weights)
        with nullcontext() if frames is None else _frame_drawer(library, Path(frames), look, force) as draw_frames:
            write_library(library, path)
            if draw_frames:
                draw_frames()
    return library


def _earlier_render(path: Path, mesh: PathLike | ShipMesh) -> list[Path]:
    """A library of this same ship, with its preview. Copies and older versions' libraries carry no mark."""
    with suppress(InputError):
        if not author(path)[0] and not path.is_symlink():
            old = load_library(path)
            if old.mesh and old.name == _name_of(mesh):
                return [path, preview_path(path)]
    return []


def _learned_weights(path: Path, mesh: ShipMesh, force: bool) -> np.ndarray | None:
    """What `train weights` added to the library that is about to be replaced, if that is of the same ship."""
    try:
        old = load_library(path)
    except InputError:
        return None
    if old.name == mesh.name or (old.mesh and old.mesh.fingerprint == mesh.fingerprint):
        return old.scale_weights
    if old.scale_weights is not None and not force:
        raise InputError(
            f"{path}: holds weights learned for {old.name}, which would be lost. "
            "Choose another output with -o, or pass --force (force=True) to replace it."
        )
    return None


def render_fleet(
    meshes: Sequence[PathLike], output: PathLike | None = None, **options: Any
) -> Iterator[dict[str, Any]]:
    """`render` each file, folder, pattern or built-in name, and yield what its library holds."""
    sources = expand(meshes, MESH_SUFFIXES)
    if len(sources) == 1:
        paths = [library_path(sources[0], output)]
    elif Path(output or "").suffix.lower() in LIBRARY_SUFFIXES or any(
        options.get(k) is not None for k in ("frames", "length_m", "draft_m")
    ):
        raise InputError(
            "with several meshes, --output is a folder, and --length, --draft and --frames cannot be used."
        )
    else:
        paths = output_paths([f"{mesh_name(source)}.mesh" for source in sources], output or "", [".h5"] * len(sources))
    known = [file for path, source in zip(paths, sources, strict=True) for file in _earlier_render(path, source)]
    check_outputs(
        "render", [*paths, *map(preview_path, paths)], inputs=sources, known=known, force=options.get("force", False)
    )

    def build(index: int) -> list[dict[str, Any]]:
        return [
            {"library": str(paths[index]), "status": "ok"}
            | library_info(render(sources[index], paths[index], **options))
        ]

    return each_input(
        build, lambda i, why: {"mesh": sources[i], "status": "error", "message": why}, range(len(sources)), "Rendering"
    )


@contextmanager
def _frame_drawer(library: Library, folder: Path, look: Look, force: bool) -> Iterator[Callable[[], None]]:
    """Check the look and claim the folder; then yield what draws the missing `images/` and `masks/`."""
    from shiplab.geometry.camera_file import camera_to_toml
    from shiplab.renderer.scene.backends import BACKENDS, check_backend
    from shiplab.renderer.scene.opengl import OpenGLPainter
    from shiplab.renderer.scene.shots import dress_stage
    from shiplab.renderer.scene.solid import Solid
    from shiplab.renderer.scene.stage import Placed

    mesh, camera, range_m = library.require_mesh("frames"), library.camera, library.range_m
    assert camera and range_m
    check_backend(look.backend, camera.image_size, (*BACKENDS, "pyrender"))
    poses = [Pose.from_aspect(aspect, range_m) for aspect in library.aspects_deg.tolist()]
    names = [angle_name(aspect) for aspect in library.aspects_deg]
    with ExitStack() as stack:
        painter = stack.enter_context(closing(OpenGLPainter(camera.image_size))) if look.backend == "pyrender" else None
        stage = dress_stage(
            mesh, camera, range_m, look.preset, look.scenery, look.seed, look.quality, painter, look.backend
        )
        ship = {"mesh": mesh.fingerprint, "step": names[1], "range": range_m, "camera height": camera.height_m}
        outputs = [folder / "camera.toml", folder / "poses.csv"]
        outputs += [folder / part / name for part in ("images", "masks") for name in names]
        outputs += [(folder / "depth" / name).with_suffix(".npy") for name in names if look.depth]
        leftovers = ("images/*", "masks/*", "depth/*")
        stack.enter_context(
            claim_run("render", folder, "frames.json", ship | asdict(look), outputs, leftovers=leftovers, force=force)
        )
        rows = [
            {"image": f"images/{name}", "aspect_deg": round(p.aspect_deg, 6), **asdict(p)}
            for name, p in zip(names, poses, strict=True)
        ]
        solid = Solid.of(mesh, look.seed)

        def draw(index: int) -> None:
            frame = stage.frame([Placed(solid, poses[index], 4.0)], index * _FRAME_PERIOD_S)
            if look.depth:
                with (
                    atomic((folder / "depth" / names[index]).with_suffix(".npy")) as partial,
                    partial.open("wb") as file,
                ):
                    np.save(file, frame.depth_m)
            write_image(folder / "masks" / names[index], frame.mask())
            write_image(folder / "images" / names[index], frame.image)  # last, so that it marks the frame as done

        def draw_all() -> None:
            if not (folder / "camera.toml").exists():
                write_text(folder / "camera.toml", camera_to_toml(camera.exact()))
            if not (folder / "poses.csv").exists():
                write_csv(folder / "poses.csv", rows)
            missing = [index for index, name in enumerate(names) if not (folder / "images" / name).exists()]
            label = "Drawing frames"
            list(progress(map(draw, missing), label, len(missing)) if painter else imap(draw, missing, label))

        yield draw_all
