"""Close views of ships, rendered with their aspect or cut from photos, for the viewpoint network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from shiplab.geometry.boxes import intersections
from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.renderer.framing import box_in_frame
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.scene.coast import make_scenery
from shiplab.renderer.scene.solid import Solid
from shiplab.renderer.scene.stage import Placed, Stage
from shiplab.renderer.scene.weather import PRESETS, make_weather
from shiplab.renderer.ships.assorted import assorted_ship
from shiplab.vision.viewpoint import crop_round

VIEW_SIZE = (384, 240)
VIEWS_A_SHIP = 5
_FILL = 0.74  # of a view, by its ship's box; the rest is room to move the crop
_LEAST_SHIP_PX = 400
_OWN_MESH_SHARE = 0.12
_EMPTY_HARBOUR_SHARE = 0.1
_MOST_SHIPS_A_PHOTO = 3
_LEAST_BOX_PX = 40
_EMPTY_TRIES = 3
_MOST_SHIP_IN_EMPTY = 0.08  # the share of a box that may be ship, for it to count as empty


@dataclass(frozen=True, slots=True)
class View:
    """RGB pixels with the ship's mask as a fourth channel, and the ship's box. An unknown aspect is NaN."""

    pixels: np.ndarray
    box: np.ndarray
    is_ship: bool = True
    is_outlined: bool = True
    aspect_deg: float = math.nan


def cut_view(image: np.ndarray, box: np.ndarray, mask: np.ndarray | None = None, is_ship: bool = True) -> View:
    """A view round a box in a photo."""
    picture, to_view = crop_round(image, box, VIEW_SIZE, _FILL)
    outline = np.zeros(picture.shape[:2], np.uint8) if mask is None else cv2.warpAffine(mask, to_view, VIEW_SIZE)
    corners = np.reshape(box, (2, 2)) * to_view[0, 0] + to_view[:, 2]
    return View(np.dstack([picture, outline]), corners.ravel(), is_ship, mask is not None or not is_ship)


def photo_views(image: np.ndarray, boxes: np.ndarray, mask: np.ndarray | None, aspect_deg: float) -> list[View]:
    """A photo's largest ships, and one place where it has none. `aspect_deg` is the largest ship's."""
    sizes = boxes[:, 2:] - boxes[:, :2]
    views = []
    for rank, index in enumerate(np.argsort(-sizes.prod(1))[:_MOST_SHIPS_A_PHOTO]):
        if sizes[index].max() >= _LEAST_BOX_PX:
            view = cut_view(image, boxes[index], mask if len(boxes) == 1 else None)
            views.append(view if rank else replace(view, aspect_deg=aspect_deg))
    rng = np.random.default_rng(image[::31, ::31].sum())
    frame = np.array(image.shape[1::-1])
    for _ in range(_EMPTY_TRIES):
        size = frame * rng.uniform(0.12, 0.6) * (1, rng.uniform(0.3, 1))
        corner = (frame - size) * rng.random(2)
        empty = np.concatenate([corner, corner + size])
        shared = intersections(empty[None], boxes).sum()
        if shared < _MOST_SHIP_IN_EMPTY * min(size.prod(), sizes.prod(1).min(initial=np.inf)):
            return [*views, cut_view(image, empty, is_ship=False)]
    return views


def _framed(mesh: ShipMesh, pose: Pose, elevation_deg: float, roll_deg: float) -> Camera | None:
    height_m = max(0.5, pose.range_m * math.tan(math.radians(elevation_deg)))
    camera = Camera(VIEW_SIZE, 1000.0, height_m, pitch_deg=-elevation_deg, roll_deg=roll_deg)
    box = box_in_frame(mesh, camera, pose)
    if box is None:
        return None
    zoom = _FILL * float(np.min(VIEW_SIZE / (box[2:] - box[:2])))
    centre = (np.array(VIEW_SIZE) - 1) / 2
    principal = centre - zoom * ((box[:2] + box[2:]) / 2 - centre)
    return replace(camera, focal_px=1000.0 * zoom, principal_px=tuple(principal.tolist()))


def _render(mesh: ShipMesh, solid: Solid, neighbour: Solid, rng: np.random.Generator) -> View | None:
    u = rng.uniform
    length = mesh.length_m
    range_m = length * math.exp(u(math.log(0.9), math.log(20)))
    elevation_deg = u(0, 50) if rng.random() < 0.22 else math.exp(u(math.log(0.2), math.log(12)))
    pose = Pose(u(0, 360), 0, range_m, rng.normal(0, 1.5), rng.normal(0, 0.4), mesh.draft_m * u(-0.5, 0.1))
    camera = _framed(mesh, pose, elevation_deg, rng.normal(0, 1))
    if camera is None:
        return None
    seed = int(rng.integers(1000, 2**31))
    weather = make_weather(str(rng.choice(PRESETS, p=(0.45, 0.27, 0.08, 0.08, 0.12))), seed, range_m)
    weather = weather._replace(
        wave_height_m=min(weather.wave_height_m, 0.03 * length),
        haze_per_m=min(weather.haze_per_m, 1.2 / (range_m + length)),
    )
    kind = str(rng.choice(["none", "coast", "harbour"], p=(0.4, 0.25, 0.35)))
    shore = make_scenery(kind, (range_m + length) * u(1.05, 2.5) + u(0, 400), 0, camera.hfov_deg, seed)
    ships = [Placed(solid, pose, max(0.0, u(-5, 9)))]
    if rng.random() < 0.2:
        behind_m = range_m + (0.6 * length + 1.2 * neighbour.half_length_m) * u(1, 2.5)
        ships.append(Placed(neighbour, Pose(u(0, 360), u(-0.6, 0.6) * camera.hfov_deg, behind_m)))
    if kind == "harbour" and rng.random() < _EMPTY_HARBOUR_SHARE:
        image = Stage(camera, weather, shore).frame([], u(0, 100)).image
        corners = np.outer([1 - _FILL, 1 + _FILL], VIEW_SIZE) / 2
        return cut_view(image, corners.ravel(), is_ship=False)
    frame = Stage(camera, weather, shore).frame(ships, u(0, 100))
    mask = frame.mask(0)
    if np.count_nonzero(mask) < _LEAST_SHIP_PX:
        return None
    left, top, width, height = cv2.boundingRect(mask)
    box = np.array([left, top, left + width, top + height]) - 0.5
    return View(np.dstack([frame.image, mask]), box, aspect_deg=pose.aspect_deg)


def render_views(meshes: Sequence[ShipMesh], seed: int, index: int) -> list[View]:
    """Views of two ships, each of which is sometimes behind the other. Some ships are the given meshes."""
    rng = np.random.default_rng([seed, 77, index])
    pair = [
        meshes[int(rng.integers(len(meshes)))] if meshes and rng.random() < _OWN_MESH_SHARE else assorted_ship(rng)
        for _ in range(2)
    ]
    solids = [Solid.of(mesh, int(rng.integers(2**31))) for mesh in pair]
    views = (_render(pair[n], solids[n], solids[1 - n], rng) for n in (0, 1) for _ in range(VIEWS_A_SHIP))
    return [view for view in views if view is not None]
