"""What a camera's doubt costs a ship's speed, and what ships of known length win back."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import pixels_to_sea, sea_to_pixels
from shiplab.motion.estimate import Motion

_SIDE_WEIGHTS = (0.3, 0.7)  # of the better and the worse side, so that two sigmas hold about 95% of errors
_CREEP_M_S = 1e-3  # so that a ship at rest has a speed to scale
_SHIPS_KEPT = 8
_WORST_CONFLICT = 12.0  # squared sigmas
_SHARED_SIZE_SIGMA = 0.02  # all ships may look this much too long or too short to one detector


def camera_spread(camera: Camera) -> np.ndarray:
    """Four independent one-sigma steps for `Camera.nudged`, as columns. Azimuth changes no speed, and is left out."""
    values, vectors = np.linalg.eigh(camera.covariance[1:, 1:])
    return np.pad(vectors * np.sqrt(values.clip(0)), ((1, 0), (0, 0)))


def with_camera_doubt(motion: Motion, camera: Camera) -> Motion:
    """A path that was measured with the camera as given, and how far it would change with a camera one sigma off.

    Range grows without bound towards the horizon, so the worse side of each doubt counts for more.
    """
    pinhole = replace(camera, distortion=(), calibration=None)
    legs = np.stack([motion.place_m, motion.place_m + motion.velocity_m_s + _CREEP_M_S])
    pixels = sea_to_pixels(pinhole, legs.reshape(-1, 2))

    def sizes(places: np.ndarray) -> np.ndarray:
        return np.linalg.norm([places[1] - places[0], places[0]], axis=2).mean(1)

    shares = [
        [sizes(pixels_to_sea(pinhole.nudged(side * step), pixels).reshape(legs.shape)) for side in (-1, 1)]
        for step in camera_spread(camera).T
    ] / sizes(legs) - 1
    changes = np.sort(np.where(np.isnan(shares), np.inf, np.abs(shares)), axis=1)
    speed_sigma = float(np.linalg.norm(changes[..., 0] @ _SIDE_WEIGHTS))
    range_sigma = float(np.linalg.norm(changes[:, 1, 1]))
    return replace(motion, camera_speed_sigma=speed_sigma, camera_range_sigma=range_sigma)


class SizeEvidence:
    """What the latest ships of known length say about a camera, for measuring the ships whose length is unknown."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self._fits: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def add(self, mmsi: int, camera_fit: tuple[np.ndarray, np.ndarray]) -> None:
        """Take a ship's fit of the camera, in place of its earlier one."""
        self._fits.pop(mmsi, None)
        self._fits = dict(list(self._fits.items())[1 - _SHIPS_KEPT :]) | {mmsi: camera_fit}

    def _conflict(self, ships: Iterable[int]) -> float:
        """The squared sigmas by which some ships' fits disagree, with each other and with the given camera."""
        fits = [(np.zeros(4), np.eye(4)), *(self._fits[mmsi] for mmsi in ships)]
        pull = sum(np.linalg.solve(own, middle) for middle, own in fits)
        best = np.linalg.solve(sum(np.linalg.inv(own) for _, own in fits), pull)
        return float(sum((middle - best) @ np.linalg.solve(own, middle - best) for middle, own in fits))

    def drop_outliers(self) -> set[int]:
        """Forget the ships whose stated length the others contradict, and return them."""
        dropped = set()
        while len(self._fits) > 1:
            worst = min(self._fits, key=lambda mmsi: self._conflict(self._fits.keys() - {mmsi}))
            if self._conflict(self._fits) - self._conflict(self._fits.keys() - {worst}) < _WORST_CONFLICT:
                break
            dropped.add(worst)
            del self._fits[worst]
        return dropped

    @property
    def refined(self) -> Camera:
        """The camera that they all agree on, or the given one if that is known as well already."""
        _, pitch_deg, _, height, _ = np.sqrt(np.diag(self.camera.covariance))
        if not self._fits or max(height, pitch_deg / 10) < _SHARED_SIZE_SIGMA:
            return self.camera
        prior = np.eye(4)
        covariance = np.linalg.inv(prior + sum(np.linalg.inv(own) - prior for _, own in self._fits.values()))
        mean = covariance @ sum(np.linalg.solve(own, middle) for middle, own in self._fits.values())
        spread = camera_spread(self.camera)
        left = spread @ covariance @ spread.T + np.diag([self.camera.covariance[0, 0], 0, 0, _SHARED_SIZE_SIGMA**2, 0])
        camera = self.camera.nudged(spread @ mean).with_covariance(left)
        return replace(camera, azimuth_deg=self.camera.azimuth_deg)
