"""Checking a camera against one of its own pictures, and tightening it where the horizon shows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from shiplab.calibration.horizon import Horizon, find_horizon
from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import above_horizon_px, dip_deg

_PITCH, _ROLL, _FOCAL = 1, 2, 4  # in `Camera.covariance`
_FREE_DEG = 30.0  # the sigma of an angle that is to come from the horizon alone
_POINT_PX = 0.5  # how well one point of the horizon is found
_REFRACTION = 0.1  # the share by which the horizon's dip varies with the weather
_CONTRADICTION_SIGMAS = 4.5
_CROP_SIGMAS = 2.5  # a picture of another size may well be a crop, so it is given less benefit of the doubt
_LEAST_CONTRADICTION_DEG = 0.15  # a calibration from ships takes in how low their boxes hang
_LEAST_CROP_SIGMA = 0.2  # of the focal length
_STEP = 1e-4


@dataclass(frozen=True, slots=True)
class Fitted:
    """The camera for a picture, and what the user should know about it."""

    camera: Camera
    notes: list[str]
    saw_horizon: bool


def _levelled(camera: Camera, covariance: np.ndarray, horizon: Horizon) -> Camera:
    """The camera, believed to within `covariance`, given its horizon: an iterated Kalman update."""
    horizon_px = horizon.pixels
    across = (horizon_px[:, 0] - horizon_px[:, 0].mean()) / camera.image_size[0]
    refraction_px = _REFRACTION * math.radians(dip_deg(camera.height_m)) * camera.matrix[1, 1]
    change = np.zeros(5)
    for _ in range(4):
        misses = above_horizon_px(camera.nudged(change), horizon_px)
        stepped = [above_horizon_px(camera.nudged(change + step), horizon_px) for step in _STEP * np.eye(5)]
        slopes = (np.array(stepped) - misses).T / _STEP
        bow_px = np.std(misses - np.polyval(np.polyfit(across, misses, 1), across))  # distortion that is not stated
        shared = horizon.sigma_px**2 + refraction_px**2 + 4 * bow_px**2
        noise = np.eye(len(misses)) * max(_POINT_PX, bow_px) ** 2 + shared * (1 + np.outer(across, across))
        gain = np.linalg.solve(slopes @ covariance @ slopes.T + noise, slopes @ covariance).T
        change = gain @ (slopes @ change - misses)
    kept = np.eye(5) - gain @ slopes
    moved = camera.nudged(change)
    if camera.azimuth_deg is None:
        moved = replace(moved, azimuth_deg=None)
    return moved.with_covariance(kept @ covariance @ kept.T + gain @ noise @ gain.T)


def _horizon_sigmas_deg(camera: Camera, covariance: np.ndarray) -> np.ndarray:
    """How well the horizon's height and tilt in the picture are known. The focal length scales its height."""
    height = np.array([0, 1, 0, 0, math.degrees(math.sin(math.radians(2 * (camera.pitch_deg or 0)))) / 2])
    return np.sqrt(np.maximum([height @ covariance @ height, covariance[_ROLL, _ROLL]], 0))


def _widened(covariance: np.ndarray, sigmas: dict[int, float]) -> np.ndarray:
    return covariance + np.diag([sigmas.get(index, 0.0) ** 2 for index in range(5)])


def fit_to_picture(camera: Camera, image: np.ndarray) -> Fitted:
    """The camera at an RGB picture's size, tightened by the sea horizon, or loosened if that contradicts it."""
    size = (image.shape[1], len(image))
    scaled = camera.for_image(size)
    rescaled = camera.rescale_note(size)
    notes = [rescaled] if rescaled else []
    if (horizon := find_horizon(image)) is None:
        return Fitted(scaled, notes, False)
    angles = {_PITCH: scaled.pitch_deg, _ROLL: scaled.roll_deg}
    covariance = _widened(scaled.covariance, {index: _FREE_DEG for index, angle in angles.items() if angle is None})
    seen = _levelled(scaled, _widened(covariance, dict.fromkeys(angles, _FREE_DEG)), horizon)
    off_deg = np.subtract([seen.pitch_deg or 0, seen.roll_deg or 0], [angle or 0 for angle in angles.values()])
    before_deg = _horizon_sigmas_deg(scaled, covariance)
    seen_deg = _horizon_sigmas_deg(seen, seen.covariance)
    allowance = _CROP_SIGMAS if rescaled else _CONTRADICTION_SIGMAS
    allowed_deg = np.maximum(allowance * np.hypot(before_deg, seen_deg), _LEAST_CONTRADICTION_DEG)
    off = f"{off_deg[0]:+.2f} deg in pitch and {off_deg[1]:+.2f} deg in roll"
    if np.all(np.abs(off_deg) <= allowed_deg):
        if np.all(before_deg <= seen_deg):
            return Fitted(scaled, notes, True)
        notes.append(f"the horizon was found, and corrects the camera by about {off}.")
        return Fitted(_levelled(scaled, covariance, horizon), notes, True)
    if rescaled:
        # In a crop the horizon still gives speed across the view, but the focal length could be anything.
        crop = max(abs(math.log(size[0] / camera.image_size[0])), _LEAST_CROP_SIGMA)
        notes.append(
            f"the horizon is {off} from where the rescaled camera has it, so this may be a crop. The horizon was "
            "believed and the focal length was not, which widens the sigmas. Make a camera file for this picture."
        )
        return Fitted(seen.with_covariance(_widened(seen.covariance, {_FOCAL: crop})), notes, True)
    notes.append(
        f"the horizon is {off} from where the camera file has it, so the sigmas were widened to cover both. "
        "Run `shiplab calibrate --horizon`, and look at its overlay."
    )
    return Fitted(scaled.with_covariance(_widened(covariance, dict(zip(angles, off_deg, strict=True)))), notes, True)
