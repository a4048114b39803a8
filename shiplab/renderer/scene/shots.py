"""Ready-made scenes: one ship in a given weather, and random close-ups and shore views for data sets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shiplab.errors import check_choice
from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.renderer.framing import free_pose
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.scene.backends import make_stage
from shiplab.renderer.scene.coast import SCENERIES, make_scenery
from shiplab.renderer.scene.craft import small_craft
from shiplab.renderer.scene.frame import Frame, Placed
from shiplab.renderer.scene.port import Port, log_uniform
from shiplab.renderer.scene.solid import Solid
from shiplab.renderer.scene.stage import Painter, Stage
from shiplab.renderer.scene.traced.stage import TracedStage
from shiplab.renderer.scene.weather import PRESETS, Weather, make_weather
from shiplab.renderer.ships import BUILTIN_SHIPS, builtin_ship


@dataclass(frozen=True, slots=True)
class Shot:
    """A rendered scene and what is in it."""

    frame: Frame
    camera: Camera
    preset: str
    names: list[str]
    poses: list[Pose]


def _ship(meshes: Sequence[ShipMesh], rng: np.random.Generator) -> ShipMesh:
    if meshes:
        return meshes[int(rng.integers(len(meshes)))]
    # Seeds below 1,000 are kept for tests and benchmarks.
    return builtin_ship(BUILTIN_SHIPS[rng.integers(len(BUILTIN_SHIPS))], int(rng.integers(1000, 2**31)))


def _no_rougher_than(weather: Weather, mesh: ShipMesh) -> Weather:
    """Ships here do not ride the waves, so a small boat needs a small sea."""
    return weather._replace(wave_height_m=min(weather.wave_height_m, 0.04 * mesh.length_m))


def _place(pose: Pose) -> np.ndarray:
    return pose.to_world()[:2, 3]


def random_shot(
    meshes: Sequence[ShipMesh],
    size: tuple[int, int],
    rng: np.random.Generator,
    quality: str = "standard",
    backend: str = "cpu",
) -> Shot:
    """Random ships, or random built-in ones, in random weather. About one scene in twenty has no ship."""
    u, width = rng.uniform, size[0]
    lead, distant = _ship(meshes, rng), rng.random() < 0.35
    if distant:
        camera, pose = free_pose(lead, rng, size, (4, 40), (0.03 * width, 0.25 * width), 10)
    else:
        camera, pose = free_pose(lead, rng, size, (0.9, 8), (0.2 * width, 0.85 * width), 45)
    camera = replace(camera, roll_deg=rng.normal(0, 0.7))
    hfov_deg = camera.hfov_deg
    fleet = [(lead, pose)] if rng.random() > 0.05 else []
    for _ in range(rng.integers(0, 7) if distant and fleet else int(bool(fleet) and rng.random() < 0.15)):
        mesh = _ship(meshes, rng)
        range_m = mesh.length_m * camera.matrix[0, 0] / (width * math.exp(u(math.log(0.015), math.log(0.25))))
        other = Pose(rng.choice([90, 270]) + rng.normal(0, 45), u(-0.5, 0.5) * hfov_deg, range_m)
        apart = all(np.linalg.norm(_place(other) - _place(p)) > 0.55 * (mesh.length_m + m.length_m) for m, p in fleet)
        if apart and mesh.length_m < range_m < 4 * pose.range_m:
            fleet.append((mesh, other))
    fleet = [(m, replace(p, heel_deg=rng.normal(0, 1), sink_m=m.draft_m * u(-0.3, 0.1))) for m, p in fleet]
    farthest_m = max([p.range_m + m.length_m for m, p in fleet], default=pose.range_m)
    preset, seed = str(rng.choice(PRESETS, p=(0.38, 0.26, 0.12, 0.12, 0.12))), int(rng.integers(1000, 2**31))
    weather = make_weather(preset, seed, 0.5 * (farthest_m + pose.range_m))
    weather = _no_rougher_than(weather, lead)._replace(haze_per_m=min(weather.haze_per_m, 1.5 / farthest_m))
    kind = str(rng.choice(SCENERIES, p=(0.2, 0.35, 0.45) if distant or not fleet else (0.5, 0.25, 0.25)))
    scenery = make_scenery(kind, farthest_m * u(1.05, 3) + u(0, 600), 0, hfov_deg, seed)
    ships = [Placed(Solid.of(m, seed), p, max(0.0, u(-3, 9))) for m, p in fleet]
    stage = make_stage(backend, camera, weather, scenery, quality=quality)
    frame = stage.frame(ships, u(0, 100), with_surfaces=True)
    return Shot(frame, camera, preset, [m.name for m, _ in fleet], [p for _, p in fleet])


def _shore_camera(size: tuple[int, int], rng: np.random.Generator) -> Camera:
    """A camera 10 to 80 m up, with the horizon in the frame or a little above it."""
    height_m = log_uniform(rng, 10, 80)
    focal_px = Camera.focal_for(size[0], log_uniform(rng, 8 + 0.15 * height_m, 75))
    pitch_deg = math.degrees(math.atan(rng.uniform(-0.55, 0.2) * size[1] / focal_px))
    return Camera(size, focal_px, height_m, pitch_deg=pitch_deg, roll_deg=rng.normal(0, 0.5))


def _under_way(port: Port, mesh: ShipMesh) -> Pose | None:
    """A free place on open water at which the ship is 10 px or more long, and mostly far less than the frame."""
    rng, camera = port.rng, port.camera
    for _ in range(6):
        length_px = log_uniform(rng, 10, camera.image_size[0] * rng.choice([0.06, 0.15, 0.5]) + 10)
        range_m = mesh.length_m * camera.matrix[0, 0] / length_px
        pose = port.somewhere(range_m, rng.choice([90, 270]) + rng.normal(0, 50))
        if max(port.near_m, mesh.length_m) < range_m < port.far_m and port.claim(pose, mesh.length_m, mesh.beam_m):
            return replace(pose, heel_deg=rng.normal(0, 8 if mesh.name == "sailboat" else 1))
    return None


def shore_shot(
    meshes: Sequence[ShipMesh],
    size: tuple[int, int],
    rng: np.random.Generator,
    quality: str = "standard",
    backend: str = "cpu",
) -> Shot:
    """A shore camera's view: land, piers and marinas, with ships berthed and under way, and small craft."""
    u, port = rng.uniform, Port(_shore_camera(size, rng), rng)
    port.add_shores()
    for _ in range(rng.choice(3, p=(0.45, 0.35, 0.2))):
        port.add_foreground()
    port.add_works(rng.choice([0, 1, 2, 4, 7]), lambda: _ship(meshes, rng))
    port.add_seamarks(rng.choice([0, 2, 4, 9]))
    fleet = [(mesh, pose, 0.0) for mesh, pose in port.berthed]
    traffic = [_ship(meshes, rng) for _ in range(rng.integers(0, 7))]
    sailing = u(0, 1)
    boats = [small_craft(rng, rng.random() < sailing, rng.random() < 0.8) for _ in range(0 if meshes else 6)]
    for mesh in traffic + boats * rng.choice([0, 1, 2, 5]):
        if pose := _under_way(port, mesh):
            fleet.append((mesh, pose, max(0.0, u(-3, 4 if mesh.name == "sailboat" else 10))))
    preset, seed = str(rng.choice(PRESETS, p=(0.38, 0.3, 0.12, 0.14, 0.06))), int(rng.integers(1000, 2**31))
    farthest_m = max([pose.range_m for _, pose, _ in fleet], default=port.far_m)
    weather = make_weather(preset, seed, 0.7 * farthest_m)
    weather = weather._replace(
        wave_height_m=min(weather.wave_height_m, 0.5), haze_per_m=min(weather.haze_per_m, 1.5 / farthest_m)
    )
    if rng.random() < 0.35:  # a fixed camera looks into the sun for part of the day
        weather = weather._replace(sun=(weather.sun[0], abs(weather.sun[1]), weather.sun[2]))
    if rng.random() < 0.3:  # sheltered water is often nearly a mirror
        weather = weather._replace(chop=u(0.01, 0.04), wave_height_m=u(0.02, 0.1), whitecaps=0.0)
    solids = {mesh: Solid.of(mesh, seed) for mesh in {mesh for mesh, _, _ in fleet}}
    ships = [Placed(solids[mesh], pose, speed) for mesh, pose, speed in fleet]
    stage = make_stage(backend, port.camera, weather, port.scenery, quality=quality)
    frame = stage.frame(ships, u(0, 100), with_surfaces=True)
    return Shot(frame, port.camera, preset, [mesh.name for mesh, _, _ in fleet], [pose for _, pose, _ in fleet])


def dress_stage(
    mesh: ShipMesh,
    camera: Camera,
    range_m: float,
    preset: str,
    scenery: str,
    seed: int,
    quality: str = "standard",
    painter: Painter | None = None,
    backend: str = "cpu",
) -> Stage | TracedStage:
    """A stage for one ship at this range, with waves that suit its size and any shore well behind it."""
    check_choice("--scenery", scenery, SCENERIES)
    weather = _no_rougher_than(make_weather(preset, seed, range_m), mesh)
    shore = make_scenery(scenery, 1.6 * (range_m + mesh.length_m) + 300, camera.azimuth_deg or 0, camera.hfov_deg, seed)
    return make_stage(backend, camera, weather, shore, quality=quality, painter=painter)
