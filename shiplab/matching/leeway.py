"""What a fit believes beforehand, and the ways in which the ship, the camera or the picture may differ from that."""

import math
from dataclasses import dataclass

import numpy as np

from shiplab.geometry.camera import Camera
from shiplab.matching.state import Beliefs
from shiplab.renderer.mesh import ShipMesh

_EXIF_FOCAL_SIGMA = 0.03
_SISTER_SIGMA = 0.06  # of beam and of height
_STRETCH_SIGMA = 0.3
_STRETCHED_SHAPE_SIGMA = 0.03


@dataclass(frozen=True, slots=True)
class Leeway:
    """One way to explain a mask. Freedom always lowers a fit's cost, so it must lower it by more than its price."""

    price: float
    price_share: float  # of the cost, since a segmenter's errors are shared along the outline

    def charged(self, cost: float) -> float:
        """A cost that can be set against that of a fit with no leeway."""
        return self.price + cost * (1 + self.price_share)


AS_STATED = Leeway(0.0, 0.0)
SISTER = Leeway(1.5, 0.03)
STRETCHED = Leeway(4.0, 0.06)


def stated_beliefs(
    mesh: ShipMesh,
    camera: Camera | None,
    size: tuple[int, int],
    origin: tuple[float, float],
    focal_px: float | None = None,
) -> Beliefs:
    """What the mesh and the camera file say. `focal_px` is a photo's own, for when there is no camera file."""
    lens_matrix = (camera or Camera(size, 1, 1)).matrix
    pitch, roll = (
        math.nan if a is None else math.radians(a)
        for a in ((camera.pitch_deg, camera.roll_deg) if camera else (None, None))
    )
    beliefs = Beliefs(
        principal=(lens_matrix[0, 2] - origin[0], lens_matrix[1, 2] - origin[1]),
        pixel_aspect=lens_matrix[1, 1] / lens_matrix[0, 0],
        focal_px=lens_matrix[0, 0] if camera else math.nan,
        height_m=float(camera.height_m) if camera and mesh.is_certain("length") else math.nan,
        pitch_rad=pitch,
        roll_rad=roll,
        frame_px=float(max(size)),
        length_m=mesh.length_m,
        sink_sigma_m=max(mesh.draft_m * (0.2 if mesh.is_certain("draft") else 0.4), 0.005 * mesh.length_m),
        bounds=mesh.bounds,
    )
    if camera is None and focal_px:
        return beliefs._replace(focal_px=float(focal_px), focal_sigma=_EXIF_FOCAL_SIGMA)
    return beliefs


def loosened(beliefs: Beliefs, leeway: Leeway, camera: Camera | None) -> Beliefs:
    """The beliefs under a leeway. A sister ship's also allow the camera the errors that its file admits to."""
    if leeway is STRETCHED:
        return beliefs._replace(shape_sigma=_STRETCHED_SHAPE_SIGMA, stretch_sigma=_STRETCH_SIGMA)
    if leeway is AS_STATED:
        return beliefs
    _, pitch_deg, roll_deg, height, focal = np.sqrt(np.diag(camera.covariance)).tolist() if camera else [0.0] * 5
    return beliefs._replace(
        shape_sigma=_SISTER_SIGMA,
        focal_sigma=max(focal, beliefs.focal_sigma),
        height_sigma=max(height, beliefs.height_sigma),
        pitch_sigma_rad=max(math.radians(pitch_deg), beliefs.pitch_sigma_rad),
        roll_sigma_rad=max(math.radians(roll_deg), beliefs.roll_sigma_rad),
    )
