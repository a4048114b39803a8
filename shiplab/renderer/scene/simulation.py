"""A scenario, frame by frame, with its truth."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from shiplab.geometry.camera import Camera
from shiplab.geometry.camera_file import camera_from_table
from shiplab.geometry.pose import Pose
from shiplab.geometry.sea import drop_m
from shiplab.geometry.site import KNOT_M_S
from shiplab.media.images import mask_box
from shiplab.renderer.framing import box_in_frame
from shiplab.renderer.intake import load_mesh
from shiplab.renderer.scene.backends import make_stage
from shiplab.renderer.scene.coast import make_scenery
from shiplab.renderer.scene.frame import Placed
from shiplab.renderer.scene.port import Port
from shiplab.renderer.scene.scenario import Scenario, ShipPlan
from shiplab.renderer.scene.solid import Solid
from shiplab.renderer.scene.voyage import Motion, Voyage
from shiplab.renderer.scene.weather import make_weather
from shiplab.renderer.ships import BUILTIN_SHIPS, builtin_ship
from shiplab.renderer.silhouette import silhouette


@dataclass(frozen=True, slots=True)
class Sighting:
    """One ship in one frame. Its box holds all of it that is in frame, hidden or not; None if none is."""

    ship: int  # from 1
    motion: Motion
    box: tuple[float, float, float, float] | None
    in_frame: float
    visibility: float


@dataclass(frozen=True, slots=True)
class Moment:
    """One frame of a simulation."""

    number: int
    time_s: float
    image: np.ndarray
    depth_m: np.ndarray
    sightings: list[Sighting]


def _over(camera: Camera, pose: Pose) -> Camera:
    """The camera as it stands above the curved sea at a ship."""
    return replace(camera, height_m=camera.height_m + drop_m(pose.range_m))


class Simulation:
    """Iterate to render. `range_m`, the ships' median range at half time, is where a haze level applies."""

    def __init__(self, scenario: Scenario, quality: str = "standard", backend: str = "cpu") -> None:
        self.scenario, self.camera = scenario, camera_from_table(scenario.camera)
        self.frame_count, self._quality = max(round(scenario.duration_s * scenario.fps), 1), quality
        self._backend = backend
        self.voyages = [
            Voyage(
                plan,
                load_mesh(plan.mesh, **plan.model_dump(include={"length_m", "draft_m", "up", "bow", "seed"})),
                scenario.duration_s,
            )
            for plan in scenario.ships
        ]
        ranges = [
            [self._pose(v.at(share * scenario.duration_s)).range_m for share in (0, 0.5, 1)] for v in self.voyages
        ] or [[600] * 3]
        self.range_m, self._farthest_m = float(np.median(np.array(ranges)[:, 1])), float(np.max(ranges))
        self._port = self._build_port() if scenario.scenery == "port" else None

    def _build_port(self) -> list[Placed]:
        """Scenery that leaves every ship's way clear. The ships at its berths join the voyages, and are silent."""
        rng, duration_s = np.random.default_rng([self.scenario.seed, 3]), self.scenario.duration_s
        port = Port(self.camera, rng)
        for voyage in self.voyages:
            for time_s in np.linspace(0, duration_s, 20):
                port.claim(self._pose(voyage.at(time_s)), 2 * voyage.mesh.length_m, 4 * voyage.mesh.beam_m, force=True)
        port.add_shores(1.3 * self._farthest_m + 300)
        port.add_foreground()
        port.add_works(6, lambda: builtin_ship(str(rng.choice(BUILTIN_SHIPS)), int(rng.integers(1000))))
        port.add_seamarks(5)
        for mesh, pose in port.berthed:
            east_m, north_m = pose.to_world()[:2, 3]
            plan = ShipPlan(mesh=mesh.name, east_m=east_m, north_m=north_m, course_deg=pose.heading_deg)
            self.voyages.append(Voyage(plan, mesh, duration_s))
        return port.scenery

    @staticmethod
    def _pose(motion: Motion) -> Pose:
        bearing = math.degrees(math.atan2(motion.east_m, motion.north_m))
        return Pose(motion.heading_deg, bearing, math.hypot(motion.east_m, motion.north_m))

    def ais_lines(self) -> list[str]:
        """The log that a receiver at the camera would keep. It is empty if the camera has no position."""
        camera, rng = self.camera, np.random.default_rng([self.scenario.seed, 1])
        if camera.latitude_deg is None or camera.longitude_deg is None:
            return []
        where, start_s = (camera.latitude_deg, camera.longitude_deg), self.scenario.start.timestamp()
        sent = [
            message
            for voyage in self.voyages
            if voyage.plan.mmsi
            for message in voyage.transmissions(where, start_s, rng)
        ]
        return [line for _, lines in sorted(sent) for line in lines]

    def _shaken(self, time_s: float) -> Camera:
        rng, camera = np.random.default_rng([self.scenario.seed, 2]), self.camera
        swings = (
            np.sin(2 * np.pi * (rng.uniform(0.2, 3, (3, 4)) * time_s + rng.random((3, 4)))).sum(1)
            * self.scenario.shake_deg
            / 2
        )
        angles = np.add(
            [camera.azimuth_deg or 0, camera.pitch_deg or 0, camera.roll_deg or 0], swings * (1, 1, 0.5)
        ).tolist()
        return replace(camera, azimuth_deg=angles[0] % 360, pitch_deg=angles[1], roll_deg=angles[2])

    def _sighting(self, ship: int, motion: Motion, pose: Pose, camera: Camera, visibility: float) -> Sighting:
        mesh, over_ship = self.voyages[ship].mesh, _over(camera, pose)
        box, whole = mask_box(silhouette(mesh, over_ship, pose) > 0), box_in_frame(mesh, over_ship, pose)
        if box is None or whole is None:
            return Sighting(ship + 1, motion, box, float(box is not None), visibility)
        share = float(
            np.prod(
                np.ptp(np.clip(whole.reshape(2, 2), 0, camera.image_size), axis=0) / np.ptp(whole.reshape(2, 2), axis=0)
            )
        )
        return Sighting(ship + 1, motion, box, share, share * visibility)

    def coverage(self, voyage: Voyage, time_s: float) -> np.ndarray:
        """One ship, upright and above the mean water level, as the unshaken camera sees it: from 0 to 255."""
        pose = self._pose(voyage.at(time_s))
        return silhouette(voyage.mesh, _over(self.camera, pose), pose)

    def __iter__(self) -> Iterator[Moment]:
        scene, camera = self.scenario, self.camera
        weather = make_weather(scene.preset, scene.seed, self.range_m)
        shore = (
            self._port
            if self._port is not None
            else make_scenery(
                scene.scenery, 1.3 * self._farthest_m + 300, camera.azimuth_deg or 0, camera.hfov_deg, scene.seed
            )
        )
        margin = math.ceil(4 * math.radians(scene.shake_deg) * camera.matrix[0, 0])
        wide = camera.cropped(-margin, -margin, (camera.image_size[0] + 2 * margin, camera.image_size[1] + 2 * margin))
        stage = make_stage(self._backend, wide, weather, shore, quality=self._quality, curved=True, video=True)
        solids = [Solid.of(voyage.mesh, voyage.plan.seed) for voyage in self.voyages]
        for index in range(self.frame_count):
            time_s, placed = index / scene.fps, []
            motions = [voyage.at(time_s) for voyage in self.voyages]
            for ship, (solid, motion) in enumerate(zip(solids, motions, strict=True)):
                swing = 2 * math.pi * time_s / (3 + 0.35 * solid.half_beam_m * 2) + ship
                roll_deg = min(6 * weather.wave_height_m / solid.half_beam_m, 5)
                pose = replace(
                    self._pose(motion),
                    heel_deg=roll_deg * math.sin(swing),
                    trim_deg=0.15 * roll_deg * math.sin(1.6 * swing),
                )
                placed.append(Placed(solid, pose, motion.speed_kn * KNOT_M_S))
            frame = stage.frame(placed, time_s)
            image, depth, seen_by = frame.image, frame.depth_m, self._shaken(time_s) if margin else camera
            if margin:
                turn = camera.matrix @ seen_by.rotation @ wide.rotation.T @ np.linalg.inv(wide.matrix)
                image = cv2.warpPerspective(image, turn, camera.image_size)
                depth = cv2.warpPerspective(depth, turn, camera.image_size, flags=cv2.INTER_NEAREST)
            sightings = [
                self._sighting(i, motions[i], placed[i].pose, seen_by, frame.visibility[i]) for i in range(len(placed))
            ]
            yield Moment(index + 1, time_s, image, depth, sightings)
