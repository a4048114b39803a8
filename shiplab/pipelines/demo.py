"""`shiplab demo`, and the gallery that `shiplab degrade` works on when it is given nothing."""

from pathlib import Path

import numpy as np

from shiplab.errors import check_range
from shiplab.geometry.camera import Camera
from shiplab.geometry.camera_file import camera_to_toml
from shiplab.geometry.pose import Pose
from shiplab.library.library import Library
from shiplab.media.executor import run
from shiplab.media.files import PathLike, write_text
from shiplab.media.images import write_image
from shiplab.pipelines.heading import heading
from shiplab.pipelines.heading_result import HeadingResult
from shiplab.pipelines.render import render
from shiplab.pipelines.synthetic import photograph
from shiplab.renderer.preview import EIGHT_VIEWS


def demo(output: PathLike = "shiplab-demo", *, seed: int = 0) -> tuple[Pose, HeadingResult]:
    """Build the cargo ship's library, photograph the ship at a random pose, and measure it.

    Returns truth and result.
    """
    check_range("--seed", seed, 0)
    folder, rng = Path(output), np.random.default_rng(seed)
    mesh = render("cargo", folder / "cargo.h5").require_mesh("the demo")
    camera = Camera((1920, 1080), 2600.0, 8.0, azimuth_deg=0.0, pitch_deg=2.0, roll_deg=0.0)
    pose = Pose(rng.uniform(50, 130) + 180 * int(rng.integers(2)), rng.uniform(-3, 3) % 360, rng.uniform(520, 680))
    write_text(folder / "camera.toml", camera_to_toml(camera))
    write_image(folder / "photo.jpg", photograph(mesh, camera, pose, "clear", "coast", seed).image)
    return pose, heading(
        folder / "photo.jpg", folder / "cargo.h5", camera=folder / "camera.toml", overlay=folder / "overlay"
    )[0]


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
