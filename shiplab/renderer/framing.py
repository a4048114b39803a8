"""Cameras that hold a ship in view: the library's, and random ones for tests and training."""

import math
from dataclasses import replace

import numpy as np

from shiplab.errors import InputError, check_range
from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.renderer.mesh import ShipMesh

FRAME_SIZE = (1920, 1080)
_FILL = 0.95  # of the frame, by the widest view


def orbit_camera(mesh: ShipMesh, range_m: float, height_m: float) -> Camera:
    """The longest lens that keeps every heading in a 16:9 frame. It is level, unless that wastes much of the frame."""
    check_range("--camera-height", height_m, 0, 1e5, above=True)
    check_range("--range", range_m, 0, 1e6, above=True)
    radius = np.hypot(*mesh.vertices[:, :2].T).astype(float)
    heights = np.maximum(mesh.vertices[:, 2], 0) - height_m
    if range_m < 1.1 * radius.max():
        raise InputError(
            f"--range is {range_m:g} m, which puts the camera inside or against the hull as the ship turns. "
            f"Pass at least {math.ceil(11 * radius.max()) / 10:g}."
        )
    elevations = np.arctan2([heights, heights], [range_m - radius, range_m + radius])

    def lens(pitch: float) -> float:
        along = range_m + heights * math.tan(pitch)
        sideways = np.max(radius / (math.cos(pitch) * np.sqrt(np.maximum(along**2 - radius**2, 1e-9))))
        upward = math.tan(min(np.abs(elevations - pitch).max(), 1.55))
        return float(_FILL * min(FRAME_SIZE[0] / 2 / sideways, FRAME_SIZE[1] / 2 / upward))

    centred = float(elevations.max() + elevations.min()) / 2
    pitch = 0.0 if lens(0) > 0.7 * lens(centred) else centred
    return Camera(FRAME_SIZE, lens(pitch), height_m, pitch_deg=math.degrees(pitch), roll_deg=0.0)


def box_in_frame(mesh: ShipMesh, camera: Camera, pose: Pose) -> np.ndarray | None:
    """The (left, top, right, bottom) of the ship above water, roughly; None if part of it is behind the camera."""
    placed = pose.to_world()
    points = mesh.vertices[:: len(mesh.vertices) // 20_000 + 1] @ placed[:3, :3].T + placed[:3, 3]
    points[:, 2] = np.maximum(points[:, 2], 0)
    if np.min((points - camera.position) @ camera.rotation[2]) < 0.02 * mesh.length_m:
        return None
    u, v = camera.project(points).T
    return np.array([u.min(), v.min(), u.max(), v.max()])


def free_pose(
    mesh: ShipMesh,
    rng: np.random.Generator,
    size: tuple[int, int] = FRAME_SIZE,
    lengths: tuple[float, float] = (1, 10),
    broadside_px: tuple[float, float] = (300, 1200),
    steepest_deg: float = 90,
) -> tuple[Camera, Pose]:
    """A camera 0.5 to 50 m up with a field of view of at most 100 degrees, and a pose wholly inside its frame."""
    heading = rng.uniform(0, 360)
    for _ in range(2000):
        range_m = mesh.length_m * math.exp(rng.uniform(*np.log(lengths)))
        height_m = math.exp(rng.uniform(math.log(0.5), math.log(50)))
        focal = rng.uniform(*broadside_px) * math.hypot(range_m, height_m) / mesh.length_m
        depression = math.degrees(math.atan2(height_m, range_m))
        if focal < Camera.focal_for(size[0], 100) or depression > steepest_deg:
            continue
        across, down = (math.degrees(math.atan(rng.uniform(-0.5, 0.5) * side / focal)) for side in size)
        camera = Camera(size, focal, height_m, pitch_deg=float(np.clip(down - depression, -85, 85)), roll_deg=0.0)
        pose = Pose(heading, across, range_m)
        box = box_in_frame(mesh, camera, pose)
        if box is not None and box[:2].min() > 4 and np.all(box[2:] < np.subtract(size, 5)):
            return camera, replace(pose, bearing_deg=across % 360)
    raise InputError(f"{mesh.name}: does not fit a {size[0]}x{size[1]} frame at any tried pose. Check --up and --bow.")
