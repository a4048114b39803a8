"""Made-up photos of a known ship, for the demo, learned weights and benchmarks."""

from pathlib import Path

import numpy as np

from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.library.library import Library, build_library
from shiplab.library.store import LIBRARY_SUFFIXES, load_library
from shiplab.media.files import files_in
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.scene.shots import dress_stage
from shiplab.renderer.scene.solid import Solid
from shiplab.renderer.scene.stage import Frame, Placed
from shiplab.renderer.ships import builtin_ship
from shiplab.vision.degradation import Degradation

CONDITIONS = {"clean": {}, "noise": {"noise": 0.4}, "droplets": {"droplets": 0.15}}


def default_library(folder: Path = Path()) -> tuple[Library, str]:
    """The only library in the folder, else the built-in cargo ship's, and a phrase that says which."""
    found = files_in(folder, LIBRARY_SUFFIXES)
    if len(found) == 1:
        return load_library(found[0]), f"{found[0]}, the only library in this folder"
    return build_library(builtin_ship("cargo")), "the built-in cargo ship"


def photograph(
    mesh: ShipMesh,
    camera: Camera,
    pose: Pose,
    preset: str = "clear",
    scenery: str = "none",
    seed: int = 0,
    backend: str = "cpu",
) -> Frame:
    """One shaded frame of a ship under way. The seed decides weather, scenery and any paint that the mesh lacks."""
    stage = dress_stage(mesh, camera, pose.range_m, preset, scenery, seed, backend=backend)
    return stage.frame([Placed(Solid.of(mesh, seed), pose, 4.0)], seed % 97)


def paper_photos(library: Library, aspect_deg: float, seed: int) -> tuple[Pose, dict[str, np.ndarray]]:
    """The library's own scene at any aspect, in fair weather, under each of the heading paper's CONDITIONS."""
    mesh = library.require_mesh("rendering photos")
    assert library.camera and library.range_m
    pose = Pose.from_aspect(aspect_deg, library.range_m)
    image = photograph(mesh, library.camera, pose, ("clear", "overcast")[seed % 2], seed=seed).image
    return pose, {name: Degradation(**faults, seed=seed).apply(image) for name, faults in CONDITIONS.items()}  # type: ignore[arg-type]
