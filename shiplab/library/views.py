"""What the fit starts from: a mesh light enough to redraw quickly, and sketches of it from all round."""

from dataclasses import dataclass

import numpy as np

from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.media.executor import run
from shiplab.renderer.edges import cut_by_water
from shiplab.renderer.lighten import lightened
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.outline import sketch

INDEX_VERSION = 1  # raise it when anything here changes, and stored indexes are rebuilt
ASPECTS = 90
DISTANCES = np.array([1.1, 2.0, 6.0])  # in ship sizes
ELEVATIONS_DEG = np.array([0.3, 2.5, 6, 12, 20, 31, 45, 60, 75])
POINTS = 80
_MOST_FACES = 60_000


@dataclass(frozen=True, eq=False)
class FitIndex:
    """`sketches` is (elevation, distance, aspect, point, 6) as `outline.sketch` fills it, in ship lengths."""

    mesh: ShipMesh
    sketches: np.ndarray

    @classmethod
    def of(cls, mesh: ShipMesh) -> "FitIndex":
        """Build the index."""
        light = lightened(mesh, _MOST_FACES)
        model = light.edges
        cut = cut_by_water(model, np.array([0.0, 0, 1, 0]))
        sketches = np.zeros((len(ELEVATIONS_DEG), len(DISTANCES), ASPECTS, POINTS, 6), np.float32)
        size = max(mesh.length_m, 1.3 * mesh.bounds[1, 2], mesh.beam_m)
        turns = [Pose.from_aspect(360 * step / ASPECTS, 0).to_world() for step in range(ASPECTS)]

        def ring(place: tuple[int, ...]) -> None:
            elevation, distance = np.radians(ELEVATIONS_DEG[place[0]]), size * DISTANCES[place[1]]
            camera = Camera(
                (2, 2), 1000 * DISTANCES[place[1]], distance * np.sin(elevation), pitch_deg=-np.degrees(elevation)
            )
            away = Pose(90, 0, distance * np.cos(elevation)).to_world()
            projection, eye = camera.projection @ away, camera.position - away[:3, 3]
            for turn, out in zip(turns, sketches[place], strict=True):
                sketch(model, cut, eye @ turn[:3, :3], projection @ turn, out)

        run(ring, list(np.ndindex(sketches.shape[:2])))
        sketches[..., :3] /= mesh.length_m
        return cls(light, sketches.astype(np.float16).astype(np.float32))
