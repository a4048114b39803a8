"""Camera shake, measured against the shore. Transforms are 3x3, from a frame's pixels to the steadied picture's."""

from collections.abc import Iterable

import cv2
import numpy as np

from shiplab.media.video import VideoFrame

STILL = np.eye(3)
_STILL_PX = 0.35  # less apparent motion than this is the estimate's own noise
_LEAST_POINTS = 12
_LEAST_LIKENESS = 0.8
_REFERENCE_S = _MEAN_S = 10.0


def moved(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Points, or a box's two corners, under a transform."""
    if transform is STILL:
        return points
    rays = points.reshape(-1, 2) @ transform[:, :2].T + transform[:, 2]
    return (rays[:, :2] / rays[:, 2:]).reshape(points.shape)


def inverse(transform: np.ndarray) -> np.ndarray:
    """The transform back."""
    return STILL if transform is STILL else np.linalg.inv(transform)


def follow(
    before: np.ndarray, after: np.ndarray, points: np.ndarray, guess: np.ndarray, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where points went, and which of them lead back to where they started."""
    options = {"winSize": (13, 13), "maxLevel": levels, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW, "minEigThreshold": 1e-6}
    there, found, _ = cv2.calcOpticalFlowPyrLK(before, after, points, guess.astype(np.float32), **options)
    back, found_back, _ = cv2.calcOpticalFlowPyrLK(after, before, there, points.copy(), **options)
    return there, (found & found_back).ravel().astype(bool) & (np.linalg.norm(back - points, axis=1) < 0.3)


def _windows(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The pixels round each point, as a row with a mean of 0 and a length of 1."""
    across, down = (points[:, [axis]] + np.float32(np.indices((13, 13))[axis].ravel() - 6) for axis in (0, 1))
    rows = cv2.remap(picture, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    rows -= rows.mean(1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


def _turning(after: np.ndarray, before: np.ndarray, lens: np.ndarray) -> np.ndarray:
    """The turn of the camera that best takes some points back to where they were."""
    rays = [np.insert(points.astype(float), 2, 1, axis=1) @ np.linalg.inv(lens).T for points in (before, after)]
    left, _, right = np.linalg.svd(rays[0].T @ (rays[1] / np.sum(rays[1] ** 2, axis=1, keepdims=True)))
    return lens @ left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right @ np.linalg.inv(lens)


class Steadier:
    """Watches the shore in a band of `rows`, since cloud and water move. `lens` is the camera's matrix.

    `shaken_s` is when it last saw the view move, and `offset_px` how far the view is from where it began. `is_lost`
    says that the view shakes and the last frame's shore was not found, so that its transform is only a guess.
    """

    def __init__(self, rows: slice, lens: np.ndarray, first: np.ndarray = STILL) -> None:
        self._rows, self._origin, self._lens = rows, np.array([0, rows.start], np.float32), lens
        self._last = self._to_steady = first
        self._reference, self._points = np.zeros((1, 1), np.uint8), np.zeros((0, 2), np.float32)
        self._reference_s = self._found_s = self.shaken_s = -np.inf
        self.offset_px, self.is_lost = 0.0, False

    def _turn(self, band: np.ndarray, ships: np.ndarray, shaking: bool) -> np.ndarray | None:
        """The transform back to the reference picture: STILL if it is only noise, None if the shore was not found."""
        covered = np.all((self._points[:, None] > ships[:, :2]) & (self._points[:, None] < ships[:, 2:]), axis=2).any(1)
        if len(points := self._points[~covered]) < _LEAST_POINTS:
            return None
        there, good = follow(self._reference, band, points, points, 3)
        if good.any() and np.linalg.norm(shift := np.median((there - points)[good], axis=0)) > 1:
            there, good = follow(self._reference, band, points, points + shift, 0)  # coarse levels lose faint shores
        # Where there is nothing to follow, points stay where they were guessed, and so seem to agree.
        good &= np.sum(_windows(self._reference, points) * _windows(band, there), axis=1) > _LEAST_LIKENESS
        if good.sum() < max(_LEAST_POINTS, 0.2 * len(points)):
            return None
        before, after = points[good] + self._origin, there[good] + self._origin
        # A turning camera moves the picture's sides further than its middle.
        tolerance_px = 0.5 + 0.1 * float(np.linalg.norm(np.median(after - before, axis=0)))
        shore = cv2.estimateAffinePartial2D(after, before, ransacReprojThreshold=tolerance_px)[1][:, 0] > 0
        if shore.sum() < max(_LEAST_POINTS, (0.4 if shaking else 0.6) * len(before)):
            return None
        before, after = before[shore], after[shore]
        if np.ptp(before[:, 0]) < 0.25 * band.shape[1]:
            return None
        misses = np.linalg.norm(moved(after, _turning(after, before, self._lens)) - before, axis=1)
        turn = _turning(after[kept := misses <= 2 * np.median(misses)], before[kept], self._lens)
        return turn if np.median(np.linalg.norm(moved(before, turn) - before, axis=1)) > _STILL_PX else STILL

    def is_shaking(self, time_s: float) -> bool:
        """Whether the view has moved lately."""
        return time_s - self.shaken_s < 2

    def __call__(self, grey: np.ndarray, time_s: float, boxes: np.ndarray) -> np.ndarray:
        """The transform for this frame. Ships' `boxes` are not shore."""
        band, ships = np.ascontiguousarray(grey[self._rows]), boxes - np.tile(self._origin, 2) + (-12, -12, 12, 12)
        if len(band) < 16:
            return STILL
        turn = self._turn(band, ships, self.is_shaking(time_s))
        if turn is not None and turn is not STILL:
            self._last, self.shaken_s = self._to_steady @ turn, time_s
        elif turn is STILL or time_s - self._found_s > 1:  # what is lost so soon was water
            self._last = self._to_steady
        self._found_s = self._found_s if turn is None else time_s
        self.is_lost = turn is None and time_s - self.shaken_s <= 1
        centre = np.array(grey.shape[::-1]) / 2
        self.offset_px = float(np.linalg.norm(moved(centre, self._last) - centre))
        if time_s - self._reference_s > _REFERENCE_S and not self.is_lost:
            free = np.full(band.shape, 255, np.uint8)
            for left, top, right, bottom in ships.astype(int).clip(0):
                free[top:bottom, left:right] = 0
            corners = cv2.goodFeaturesToTrack(band, 90, 0.005, band.shape[1] / 70, mask=free, blockSize=5)
            self._points = np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)
            self._reference, self._reference_s, self._to_steady = band.copy(), time_s, self._last
        return self._last


def first_offset(frames: Iterable[VideoFrame], steadier: Steadier, boxes: np.ndarray) -> np.ndarray:
    """The transform from a shaking video's first frame to its mean attitude, which the camera file describes."""
    transforms, due_s = [], 0.0
    for frame in frames:
        if frame.time_s > (_MEAN_S if steadier.is_shaking(frame.time_s) else 1):
            break
        if frame.time_s >= due_s:
            transforms.append(steadier(frame.grey, frame.time_s, boxes))
            due_s += 0.11
    shaken = sum(transform is not STILL for transform in transforms) > 0.7 * len(transforms)
    return inverse(np.mean(transforms, axis=0)) if shaken else STILL
