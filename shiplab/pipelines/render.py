"""`shiplab render`: a template library, its preview and, on request, shaded frames."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.errors import InputError, check_choice
from shiplab.geometry.pose import Pose
from shiplab.library.exchange import angle_name, library_info
from shiplab.library.library import Library, build_library
from shiplab.library.store import LIBRARY_SUFFIXES, save_library
from shiplab.media.executor import imap, progress
from shiplab.media.files import (
    PathLike,
    atomic,
    claim_folder,
    expand,
    output_paths,
    protect_inputs,
    write_csv,
    write_text,
)
from shiplab.media.images import write_image
from shiplab.pipelines.inputs import each_input
from shiplab.renderer.intake import load_mesh, mesh_name
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.mesh_files import MESH_SUFFIXES
from shiplab.renderer.preview import preview

_FRAME_PERIOD_S = 0.04  # the sea moves on by this much between frames


@dataclass(frozen=True, slots=True)
class Look:
    """How shaded frames are drawn."""

    preset: str = "clear"
    scenery: str = "none"
    quality: str = "standard"
    backend: str = "cpu"
    depth: bool = False
    seed: int = 0


def preview_path(library: PathLike) -> Path:
    """Where a library's preview is written."""
    return Path(library).with_suffix(".preview.png")


def library_path(mesh: PathLike | ShipMesh, output: PathLike | None = None) -> Path:
    """Where a mesh's library is written: `output`, or `<name>.h5` in that folder or the current one."""
    if output is not None and Path(output).suffix.lower() in LIBRARY_SUFFIXES:
        return Path(output)
    if output is not None and Path(output).suffix and not Path(output).is_dir():
        raise InputError(f"{output}: the output must be a folder or end in .h5.")
    return Path(output or "", f"{mesh.name if isinstance(mesh, ShipMesh) else mesh_name(mesh)}.h5")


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
) -> Library:
    """Build a mesh's library and write it with its preview.

    With `frames`, also draw a shaded frame for each template.
    """
    path = library_path(mesh, output)
    if not isinstance(mesh, ShipMesh):
        protect_inputs([path, preview_path(path)], [mesh])
        mesh = load_mesh(mesh, length_m=length_m, draft_m=draft_m, up=up, bow=bow, seed=look.seed)
    library = build_library(mesh, step_deg=step_deg, camera_height_m=camera_height_m, range_m=range_m, size_px=size_px)
    assert library.camera and library.range_m
    save_library(library, path)
    write_image(preview_path(path), preview(mesh, library.camera, library.range_m))
    if frames is not None:
        render_frames(library, frames, look)
    return library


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

    def build(index: int) -> list[dict[str, Any]]:
        return [
            {"library": str(paths[index]), "status": "ok"}
            | library_info(render(sources[index], paths[index], **options))
        ]

    return each_input(
        build, lambda i, why: {"mesh": sources[i], "status": "error", "message": why}, range(len(sources)), "Rendering"
    )


def render_frames(library: Library, output: PathLike, look: Look = Look()) -> Path:
    """Draw `images/<aspect>.png` and `masks/<aspect>.png` for every template. Running it again resumes."""
    from shiplab.geometry.camera_file import camera_to_toml
    from shiplab.renderer.scene.opengl import OpenGLPainter
    from shiplab.renderer.scene.shots import dress_stage
    from shiplab.renderer.scene.solid import Solid
    from shiplab.renderer.scene.stage import Placed

    check_choice("--backend", look.backend, ("cpu", "pyrender"))
    mesh, camera, range_m, folder = library.require_mesh("frames"), library.camera, library.range_m, Path(output)
    assert camera and range_m
    poses = [Pose.from_aspect(aspect, range_m) for aspect in library.aspects_deg.tolist()]
    names = [angle_name(aspect) for aspect in library.aspects_deg]
    with ExitStack() as stack:
        painter = stack.enter_context(closing(OpenGLPainter(camera.image_size))) if look.backend == "pyrender" else None
        stage = dress_stage(mesh, camera, range_m, look.preset, look.scenery, look.seed, look.quality, painter)
        ship = {"mesh": mesh.fingerprint, "step": names[1], "range": range_m, "camera height": camera.height_m}
        claim_folder(folder, "frames.json", ship | asdict(look))
        write_text(folder / "camera.toml", camera_to_toml(camera))
        rows = [
            {"image": f"images/{name}", "aspect_deg": round(p.aspect_deg, 6), **asdict(p)}
            for name, p in zip(names, poses, strict=True)
        ]
        write_csv(folder / "poses.csv", rows)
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

        missing = [index for index, name in enumerate(names) if not (folder / "images" / name).exists()]
        for _ in (
            progress(map(draw, missing), "Drawing frames", len(missing))
            if painter
            else imap(draw, missing, "Drawing frames")
        ):
            pass
    return folder
