"""`shiplab demo`, and the gallery that `shiplab degrade` works on when it is given nothing."""

import tempfile
from pathlib import Path

import numpy as np

from shiplab.errors import check_range
from shiplab.geometry.camera import Camera
from shiplab.geometry.camera_file import camera_to_toml
from shiplab.geometry.pose import Pose
from shiplab.library.library import Library, build_library
from shiplab.media.executor import run
from shiplab.media.files import PathLike, write_bytes, write_text
from shiplab.media.guard import claim
from shiplab.media.images import write_image
from shiplab.pipelines.heading import heading
from shiplab.pipelines.heading_result import HeadingResult
from shiplab.pipelines.render import preview_path, write_library
from shiplab.pipelines.synthetic import photograph
from shiplab.renderer.intake import load_mesh
from shiplab.renderer.preview import EIGHT_VIEWS


def demo(output: PathLike = "shiplab-demo", *, seed: int = 0, force: bool = False) -> tuple[Pose, HeadingResult]:
    """Build the cargo ship's library, photograph the ship at a random pose, and measure it.

    Returns truth and result.
    """
    check_range("--seed", seed, 0)
    folder, rng = Path(output), np.random.default_rng(seed)
    camera = Camera((1920, 1080), 2600.0, 8.0, azimuth_deg=0.0, pitch_deg=2.0, roll_deg=0.0)
    pose = Pose(rng.uniform(50, 130) + 180 * int(rng.integers(2)), rng.uniform(-3, 3) % 360, rng.uniform(520, 680))
    library_file = folder / "cargo.h5"
    camera_file = folder / "camera.toml"
    photo = folder / "photo.jpg"
    overlay = folder / "overlay" / "photo.png"
    with claim("demo", [library_file, preview_path(library_file), camera_file, photo, overlay], force=force):
        mesh = load_mesh("cargo")
        write_library(build_library(mesh), library_file)
        write_text(camera_file, camera_to_toml(camera.exact()))
        write_image(photo, photograph(mesh, camera, pose, "clear", "coast", seed).image)
        with tempfile.TemporaryDirectory() as scratch:
            result = heading(photo, library_file, camera=camera_file, overlay=scratch)[0]
            write_bytes(overlay, Path(scratch, overlay.name).read_bytes())
    return pose, result


def gallery_views(library: Library, seed: int = 0) -> list[np.ndarray]:
    """The paper's eight views of the library's ship, as shaded frames."""
    mesh, camera, range_m = library.require_mesh("a gallery"), library.camera, library.range_m
    assert camera and range_m
    return run(
        lambda aspect: photograph(mesh, camera, Pose.from_aspect(aspect, range_m), seed=seed).image, list(EIGHT_VIEWS)
    )


def gallery(library: Library, output: PathLike, seed: int = 0) -> list[Path]:
    """Write the eight views as `<ship>-<aspect>.png`."""
    paths = [Path(output, f"{Path(library.name).name}-{aspect:03d}.png") for aspect in EIGHT_VIEWS]
    run(lambda pair: write_image(*pair), list(zip(paths, gallery_views(library, seed), strict=True)))
    return paths
