"""`shiplab library`: describing a library, and exchanging it with a folder of masks named by angle."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.errors import InputError, check_choice
from shiplab.geometry.angles import wrap_360
from shiplab.library.library import MAX_TEMPLATES, Library, check_size, pack
from shiplab.library.store import as_library, store_library
from shiplab.media.executor import run
from shiplab.media.files import PathLike, files_in
from shiplab.media.guard import check_outputs, claim
from shiplab.media.images import IMAGE_SUFFIXES, as_mask, resize, write_image
from shiplab.renderer.runs import from_mask


def angle_name(aspect_deg: float) -> str:
    """An aspect as a file name, such as `12.3.png`."""
    return np.format_float_positional(round(float(aspect_deg), 6), trim="0") + ".png"


def library_info(library: PathLike | Library) -> dict[str, Any]:
    """What a library holds. Sizes in metres are None when the mesh's scale is unknown."""
    one = as_library(library)
    mesh, camera = one.mesh, one.camera
    sized = mesh if mesh and mesh.is_certain("length") else None
    return {
        "name": one.name,
        "templates": len(one),
        "step_deg": round(float(np.median(np.diff(one.aspects_deg))), 6),
        "size_px": one.size_px,
        "frame_size": list(one.frame_size),
        "faces": mesh and len(mesh.faces),
        "length_m": sized and sized.length_m,
        "beam_m": sized and sized.beam_m,
        "draft_m": sized and sized.draft_m,
        "range_m": sized and one.range_m,
        "camera_height_m": camera and camera.height_m,
        "hfov_deg": camera and camera.hfov_deg,
        "pitch_deg": camera and camera.pitch_deg,
        "scale_weights": None if one.scale_weights is None else one.scale_weights.tolist(),
        "decisions": [asdict(decision) for decision in mesh.decisions] if mesh else [],
    }


def export_library(library: PathLike | Library, output: PathLike, *, force: bool = False) -> Path:
    """Write each template as `<aspect>.png`. They import again with `zero="bow", direction="cw"`."""
    loaded, folder = as_library(library), Path(output)
    paths = [folder / angle_name(aspect_deg) for aspect_deg in loaded.aspects_deg]
    if not force and folder.is_dir() and set(files_in(folder, IMAGE_SUFFIXES)) - set(paths):
        raise InputError(f"{folder}: already holds other images. Choose another folder with -o, or pass --force.")
    with claim("library export", paths, inputs=library, force=force):
        run(lambda i: write_image(paths[i], loaded.template(i)), range(len(loaded)), "Exporting")
    return folder


def angle_of(path: Path) -> float:
    """The angle that a file is named by."""
    match = re.fullmatch(r"\s*([-+]?\d+(?:[.,]\d+)?)\s*(?:\N{DEGREE SIGN}|deg)?\s*", path.stem)
    if match is None or abs(angle := float(match[1].replace(",", "."))) > 360:
        raise InputError(
            f"{path}: is not named by an angle of at most 360 degrees, such as 12.3.png. Rename or move it."
        )
    return angle


def import_library(
    folder: PathLike,
    output: PathLike | None = None,
    *,
    zero: str,
    direction: str,
    size_px: int = 512,
    force: bool = False,
) -> Library:
    """Make a library from masks of the whole frame. Having no mesh, it serves the paper's methods only.

    `zero` is the end that faces the camera in `0.png`. `direction` is the way the camera moves round the ship, seen
    from above, as the angle grows: with `bow` and `cw`, `90.png` shows the starboard side.
    """
    check_choice("--zero", zero, ("bow", "stern"))
    check_choice("--direction", direction, ("cw", "ccw"))
    check_size(size_px)
    paths = files_in(Path(folder), IMAGE_SUFFIXES) if Path(folder).is_dir() else []
    if not 2 <= len(paths) <= MAX_TEMPLATES + 1:
        raise InputError(
            f"{folder}: holds {len(paths):,} images; a library takes from 2 to the limit of {MAX_TEMPLATES:,}."
        )
    outputs = [output] if output else []
    check_outputs("library import", outputs, inputs=paths, force=force)
    by_aspect: dict[float, Path] = {}
    for path in sorted(paths, key=lambda path: abs(angle_of(path))):
        aspect = round(wrap_360(angle_of(path) * (1 if direction == "cw" else -1) + 180 * (zero == "stern")), 6)
        if aspect in by_aspect and angle_of(path) == angle_of(by_aspect[aspect]):
            raise InputError(f"{path} and {by_aspect[aspect].name} name the same angle. Remove one.")
        by_aspect.setdefault(aspect, path)  # 360.png repeats 0.png
    shape = as_mask(paths[0]).shape

    def template(aspect: float) -> np.ndarray:
        mask = as_mask(by_aspect[aspect])
        if mask.shape != shape:
            raise InputError(
                f"{by_aspect[aspect]}: is not {shape[1]}x{shape[0]} like {paths[0].name}. Use one frame size."
            )
        runs = from_mask(resize(mask, (size_px, size_px)) > 127)
        if not len(runs):
            raise InputError(f"{by_aspect[aspect]}: is blank. Render it again or remove it.")
        return runs

    aspects = sorted(by_aspect)
    name = Path(output or Path(folder).resolve()).stem
    library = Library(
        name, np.array(aspects), *pack(run(template, aspects, "Importing")), size_px, (shape[1], shape[0])
    )
    if output:
        with claim("library import", outputs, inputs=paths, force=force):
            store_library(library, output)
    return library
