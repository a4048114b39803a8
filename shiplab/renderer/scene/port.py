"""Laying out what a shore camera sees: banks, islands, piers, marinas and berthed ships, with roofs below it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.scene import structures
from shiplab.renderer.scene.craft import small_craft
from shiplab.renderer.scene.solid import Solid
from shiplab.renderer.scene.stage import Placed
from shiplab.renderer.ships.yard import Yard

_FARTHEST_M = 14_000
_TRIES = 8
# Each with the bounds of its length and of its width, in metres.
_WORKS: list[tuple[structures.Builder, tuple[float, float], tuple[float, float]]] = [
    (structures.pier, (20, 400), (3, 14)),
    (structures.pier, (20, 120), (3, 10)),
    (structures.quay, (80, 500), (20, 70)),
    (structures.breakwater, (25, 700), (5, 12)),
    (structures.breakwater, (25, 200), (5, 12)),
    (structures.lock, (80, 300), (25, 60)),
    (structures.pontoon, (25, 110), (2, 3)),
]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A number between two, with every doubling as likely."""
    return low * (high / low) ** rng.random()


def _pose(place: np.ndarray, heading_deg: float) -> Pose:
    return Pose(heading_deg % 360, math.degrees(math.atan2(*place)), math.hypot(*place))


def _axes(pose: Pose) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A pose's place in plan, and its forward and port directions."""
    matrix = pose.to_world()
    return matrix[:2, 3], matrix[:2, 0], matrix[:2, 1]


@dataclass(slots=True)
class Port:
    """A camera's surroundings as they are built. Nothing is put where something already is."""

    camera: Camera
    rng: np.random.Generator
    scenery: list[Placed] = field(default_factory=list)
    berthed: list[tuple[ShipMesh, Pose]] = field(default_factory=list)
    far_m: float = _FARTHEST_M
    _taken: list[np.ndarray] = field(default_factory=list)  # rows of east, north and radius

    @property
    def near_m(self) -> float:
        """The range of the water at the bottom of the frame."""
        half = math.atan(self.camera.image_size[1] / 2 / self.camera.matrix[1, 1])
        return self.camera.height_m / math.tan(np.clip(half - math.radians(self.camera.pitch_deg or 0), 0.004, 1.4))

    def somewhere(self, range_m: float, heading_deg: float, spread: float = 0.52) -> Pose:
        """A pose at this range and a random bearing in view. The heading is relative to the camera's azimuth."""
        azimuth = self.camera.azimuth_deg or 0
        return Pose(azimuth + heading_deg, azimuth + self.rng.uniform(-spread, spread) * self.camera.hfov_deg, range_m)

    def claim(self, pose: Pose, length: float, width: float, *, force: bool = False) -> bool:
        """Take a strip of water, if it is free."""
        place, forward, _ = _axes(pose)
        reach = max(length - width, 0) / 2
        centres = place + np.linspace(-reach, reach, min(int(2 * length / width) + 1, 80))[:, None] * forward
        if self._taken and not force:
            taken = np.concatenate(self._taken)
            if (np.linalg.norm(centres[:, None] - taken[:, :2], axis=2) < taken[:, 2] + width / 2).any():
                return False
        self._taken.append(np.column_stack([centres, np.full(len(centres), width / 2)]))
        return True

    def _put(self, yard: Yard, pose: Pose) -> None:
        self.scenery.append(Placed(Solid.of(ShipMesh("scenery", *yard.launch()), int(self.rng.integers(1000))), pose))

    def _span_m(self, range_m: float) -> float:
        return range_m * self.camera.image_size[0] / self.camera.matrix[0, 0]

    def _land(self, range_m: float, share: float, spread: float, force: bool = False) -> None:
        """Land whose near shore is about this far off, over a share of the view's width."""
        rng = self.rng
        length = max(share * self._span_m(range_m), 30)
        width = min(length * rng.uniform(0.15, 0.5), 0.6 * range_m)
        tall = min(log_uniform(rng, 1, 10 + 0.03 * range_m), 0.3 * width)
        pose = self.somewhere(range_m + width / 2, 90 + rng.normal(0, 8), spread)
        if self.claim(pose, length, width, force=force):
            self._put(structures.land(length, width, tall, range_m / self.camera.matrix[0, 0], rng), pose)

    def add_shores(self, least_m: float = 0.0) -> None:
        """A far bank beyond `least_m`, or open sea; and headlands and islands."""
        rng = self.rng
        if rng.random() < 0.65:
            nearest = max(3 * self.near_m, 300, least_m)
            self.far_m = log_uniform(rng, nearest, max(9000, 1.5 * nearest))
            self._land(self.far_m, rng.uniform(1, 2), 0.4, force=True)
            for _ in range(rng.integers(0, 3)):
                self._land(self.far_m * rng.uniform(1.1, 2.5), rng.uniform(0.6, 2), 0.5, force=True)
        for _ in range(rng.integers(0, 3)):
            self._land(log_uniform(rng, 1.5 * self.near_m, self.far_m), log_uniform(rng, 0.04, 0.7), 0.65)

    def add_foreground(self) -> None:
        """Roofs and trees that reach into the bottom of the frame."""
        rng, height_m = self.rng, self.camera.height_m
        range_m = max(self.near_m * rng.uniform(0.4, 1.1), 45)
        tall = max(height_m * (1 - range_m / (self.near_m * rng.uniform(1.1, 1.7))), 5)
        length = self._span_m(range_m) * rng.uniform(0.3, 1.5)
        pose = self.somewhere(range_m, 90 + rng.normal(0, 15))
        if tall < 0.85 * height_m and self.claim(pose, length, 50):
            self._put(structures.rooftops(length, tall, rng), pose)

    def _moor(self, mesh: ShipMesh, place: np.ndarray, heading_deg: float) -> None:
        pose = _pose(place, heading_deg + 180 * self.rng.integers(2))
        if self.claim(pose, 0.9 * mesh.length_m, 0.8 * mesh.beam_m):
            self.berthed.append((mesh, pose))

    def _fill_berths(self, pose: Pose, length: float, width: float, ship: Callable[[], ShipMesh]) -> None:
        """Ships alongside, on either face."""
        place, forward, port = _axes(pose)
        for _ in range(self.rng.integers(0, 7)):
            mesh = ship() if self.rng.random() < 0.7 else small_craft(self.rng, self.rng.random() < 0.4, False)
            if mesh.length_m < 1.1 * length:
                along = self.rng.uniform(-0.5, 0.5) * max(length - 0.7 * mesh.length_m, 0)
                out = self.rng.choice([-1, 1]) * (width + mesh.beam_m + 1) / 2
                self._moor(mesh, place + along * forward + out * port, pose.heading_deg)

    def _fill_marina(self, pose: Pose, length: float, width: float) -> None:
        """Boats side by side, end on to a pontoon."""
        rng = self.rng
        place, forward, port = _axes(pose)
        boats = [small_craft(rng, rng.random() < 0.55, False) for _ in range(7)]
        filled = rng.uniform(0.3, 0.95)
        for along in np.arange(-length / 2, length / 2, 5.2):
            for side in (-1, 1):
                if rng.random() < filled:
                    mesh = boats[rng.integers(len(boats))]
                    out = side * (width + mesh.length_m + 1) / 2
                    self._moor(mesh, place + along * forward + out * port, pose.heading_deg + 90)

    def add_works(self, count: int, ship: Callable[[], ShipMesh]) -> None:
        """Piers, quays, breakwaters, locks and marinas. `ship` makes those that lie alongside."""
        rng = self.rng
        for _ in range(count):
            build, lengths, widths = _WORKS[rng.integers(len(_WORKS))]
            length, width = log_uniform(rng, *lengths), rng.uniform(*widths)
            for _ in range(_TRIES):
                range_m = log_uniform(rng, self.near_m, min(self.far_m, 15 * self.near_m))
                pose = self.somewhere(range_m, 90 + rng.normal(0, 35))
                if length < 1.2 * range_m and self.claim(pose, length, width):
                    self._put(build(length, width, rng), pose)
                    if build is structures.pontoon:
                        self._fill_marina(pose, length, width)
                    elif build is not structures.breakwater:
                        self._fill_berths(pose, length, width, ship)
                    break

    def add_seamarks(self, count: int) -> None:
        """Buoys, beacons, rocks and dolphins."""
        for _ in range(count):
            range_m = log_uniform(self.rng, self.near_m, min(self.far_m, 12 * self.near_m))
            pose = self.somewhere(range_m, self.rng.uniform(0, 360))
            length, width = self.rng.uniform(4, 12), self.rng.uniform(3, 7)
            if self.claim(pose, length, width):
                self._put(structures.seamark(length, width, self.rng), pose)
