"""The motion of a ship's own pixels, to a fraction of one."""

from dataclasses import dataclass

import cv2
import numpy as np

from shiplab.tracking.observations import Flow
from shiplab.tracking.points import follow, moved
from shiplab.vision.segmenter import Segment

_LEAST_CORNERS = 6
_CORNERS = {"maxCorners": 60, "qualityLevel": 0.02, "minDistance": 4}
_LEAST_KEPT = 0.4  # of the corners
_FIRST_MISS = 0.01  # of the width, added to a pixel: a corner that moves this much unlike the rest is on the water
_WORST_MISS = 2.5  # of the median miss
_LEAST_NOISE_PX = 0.05
_RIDGE = 1e-6  # for corners that lie in a line


@dataclass(frozen=True, slots=True)
class Keyframe:
    """Corners on one ship, to be found again a little later."""

    time_s: float
    patch: np.ndarray
    origin: np.ndarray
    points: np.ndarray
    box: np.ndarray
    to_steady: np.ndarray

    @classmethod
    def of(
        cls, grey: np.ndarray, time_s: float, ship: Segment, box: np.ndarray, to_steady: np.ndarray
    ) -> "Keyframe | None":
        """Pick corners inside the ship's outline, where no background shares their window."""
        patch = grey[ship.window].copy()
        inside = cv2.erode((ship.coverage > 127).view(np.uint8), np.ones((3, 3), np.uint8))
        corners = cv2.goodFeaturesToTrack(patch, mask=inside, **_CORNERS)
        if corners is None or len(corners) < _LEAST_CORNERS:
            return None
        return cls(time_s, patch, np.array([ship.left, ship.top]), corners.reshape(-1, 2), box, to_steady)

    def flow(self, grey: np.ndarray, box: np.ndarray, to_steady: np.ndarray) -> Flow | None:
        """The corners' motion up to a frame in which the ship's box is this."""
        size = np.array(self.patch.shape[::-1])
        shift = (box - self.box).reshape(2, 2).mean(0)
        origin = np.clip(np.rint(self.origin + shift), 0, grey.shape[::-1] - size).astype(int)
        patch = np.ascontiguousarray(grey[origin[1] : origin[1] + size[1], origin[0] : origin[0] + size[0]])
        there, good = follow(self.patch, patch, self.points, self.points + self.origin + shift - origin, 1)
        if good.sum() < _LEAST_CORNERS:
            return None
        before = moved(self.points[good] + self.origin, self.to_steady)
        motion = moved(there[good] + origin, to_steady) - before
        design = np.column_stack([np.ones(len(before)), before - before.mean(0)])
        kept = np.linalg.norm(motion - np.median(motion, 0), axis=1) < 1 + _FIRST_MISS * size[0]
        for _ in range(3):
            if kept.sum() < max(_LEAST_CORNERS, _LEAST_KEPT * len(self.points)):
                return None
            inverse = np.linalg.inv(design[kept].T @ design[kept] + _RIDGE * np.eye(3))
            fitted = inverse @ design[kept].T @ motion[kept]
            misses = np.linalg.norm(motion - design @ fitted, axis=1)
            noise_px = max(float(np.sqrt(np.mean(misses[kept] ** 2))), _LEAST_NOISE_PX)
            kept = misses < max(_WORST_MISS * np.median(misses[kept]), 3 * _LEAST_NOISE_PX)
        # Neighbouring corners share pixels, so they are worth about a quarter as many independent ones.
        sigma = 2 * noise_px * np.sqrt(np.diag(inverse))
        return Flow(self.time_s, before.mean(0), np.maximum(before.std(0), 1), fitted[[0, 1, 2], [0, 0, 1]], sigma)
