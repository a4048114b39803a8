"""Where the camera points: its file, checked against the picture and followed as it moves."""

import math
from dataclasses import replace

import numpy as np

from shiplab.calibration.picture import fit_to_picture
from shiplab.geometry.camera import Camera, guessed_camera
from shiplab.geometry.sea import sea_to_pixels
from shiplab.media.video import VideoFrame
from shiplab.tracking.points import STILL, moved
from shiplab.tracking.steadier import Steadier
from shiplab.tracking.sway import Sway

_HORIZON_PERIOD_S = 10.0  # between looks for a horizon that has not shown yet
_HORIZONS_IN_A_ROW = 3  # over days of looking, something will pass for one once
_SETTLING_S = 10.0  # a shaking camera's file describes its mean attitude over this first stretch
_SHAKEN_SHARE = 0.7
_SHAKEN_SIGMA_DEG = 0.02  # of a shaking camera's mean attitude
_MOVED_SIGMA_DEG = 0.05  # of one that has been followed further
_MOVED_DEG = 0.4
_FAR_M = 1e4
_SHORE_BAND = (-0.05, 0.06)  # round the horizon, as shares of the picture's height


def _shore_rows(camera: Camera) -> slice:
    height = camera.image_size[1]
    if camera.pitch_deg is None:
        return slice(0, height)
    azimuth = math.radians(camera.azimuth_deg or 0)
    far = _FAR_M * np.array([[math.sin(azimuth), math.cos(azimuth)]])
    horizon = sea_to_pixels(replace(camera, distortion=()), far)[0, 1]
    return slice(*np.clip(horizon + np.multiply(_SHORE_BAND, height), 0, height).astype(int).tolist())


class View:
    """One video's view. `lens` is the steadied picture's camera, which is a guess if none was given."""

    def __init__(self, camera: Camera | None, frame: VideoFrame) -> None:
        self.size = frame.grey.shape[1], len(frame.grey)
        self.to_steady = STILL
        self._given = camera and frame.square_camera(camera)
        self._fitted = fit_to_picture(self._given, frame.image) if self._given else None
        self.lens = self._fitted.camera if self._fitted else guessed_camera(self.size)
        self.steadier = Steadier(_shore_rows(self.lens), self.lens.matrix)
        self.sway = Sway()
        self._unsteadied_px = 0.0  # how far out a shore may have been when it was first found
        self._first_s = frame.time_s
        self._checked_s = frame.time_s
        self._early_turns: list[np.ndarray] = []
        self._farthest_deg = 0.0
        self._horizons = 0
        self._lost_s: float | None = None

    @property
    def _moved_deg(self) -> float:
        """How far a turn and a zoom have moved the picture's side."""
        attitude = self.steadier.aim.attitude
        return math.degrees(np.linalg.norm(attitude[:3])) + abs(attitude[3]) * self.lens.hfov_deg / 2

    @property
    def is_known(self) -> bool:
        """Whether this frame's pixels can be placed. A lens's distortion does not move with the picture."""
        return not (self.steadier.is_adrift or (self.lens.is_distorted and self._moved_deg > _MOVED_DEG))

    @property
    def bounds(self) -> np.ndarray:
        """The box round this frame in the steadied picture."""
        return moved(np.array([0, 0, *self.size]) - 0.5, self.to_steady)

    def follow(self, frame: VideoFrame, boxes: np.ndarray) -> None:
        """Take the next frame, in which these boxes are ships."""
        self.to_steady = self.steadier(frame.grey, frame.time_s, boxes)
        self.sway.add(frame.grey, frame.time_s, self.steadier.has_shore)
        if not self.steadier.is_shaking(frame.time_s):
            self._unsteadied_px = max(self.sway.swing_px, self._unsteadied_px * (self.to_steady is not STILL))
        if self._given is None or self._fitted is None:
            return
        if not self.is_known:
            self._lost_s = frame.time_s
            return
        self._farthest_deg = max(self._farthest_deg, self._moved_deg)
        if frame.time_s - self._first_s < _SETTLING_S:
            self._early_turns.append(np.degrees(self.steadier.aim.attitude[[1, 0, 2]]))
        elif (
            self.to_steady is STILL
            and not self._fitted.saw_horizon
            and frame.time_s > self._checked_s + _HORIZON_PERIOD_S
        ):
            self._checked_s = frame.time_s
            fitted = fit_to_picture(self._given, frame.image)
            self._horizons = self._horizons + 1 if fitted.saw_horizon else 0
            self._fitted = fitted if self._horizons == _HORIZONS_IN_A_ROW else self._fitted
        self.lens = self._steadied(self._fitted.camera, self._fitted.saw_horizon and bool(self._given.covariance.any()))

    def _steadied(self, camera: Camera, is_of_first_frame: bool) -> Camera:
        turns = np.array(self._early_turns)
        is_shaken = np.mean(turns.any(1)) > _SHAKEN_SHARE and np.abs(np.median(turns, 0)).max() < 2 * _MOVED_DEG
        if is_shaken and not is_of_first_frame and camera.pitch_deg is not None:
            nudged = camera.nudged(np.append(-turns.mean(0), (0, 0)))
            camera = replace(nudged, azimuth_deg=None) if camera.azimuth_deg is None else nudged
        sigma_deg = _MOVED_SIGMA_DEG if self._farthest_deg > 2 * _MOVED_DEG else _SHAKEN_SIGMA_DEG
        sigma_deg *= is_shaken or self._farthest_deg > _MOVED_DEG
        sigma_deg = math.hypot(sigma_deg, math.degrees(self._unsteadied_px / camera.matrix[1, 1]))
        doubt = np.diag([0, 1, 1, 0, 0]) * sigma_deg**2
        return camera.with_covariance(camera.covariance + doubt) if sigma_deg else camera

    @property
    def notes(self) -> list[str]:
        """What the user should know about the camera."""
        notes = list(self._fitted.notes) if self._fitted else []
        if self._lost_s is not None:
            notes.append(
                "the camera moved to a view that could not be followed, so positions were withheld"
                + (" for a while." if self.is_known else ". Move it back, or calibrate the new view.")
            )
        if self._fitted and self._unsteadied_px:
            notes.append("the camera swayed with no shore to steady it against, so the sigmas were widened.")
        if self._fitted and self.is_known and self._moved_deg > _MOVED_DEG:
            notes.append(f"the camera moved by {self._moved_deg:.1f} deg. That was followed, but calibrate it again.")
        return notes
