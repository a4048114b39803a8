"""Moving whole pictures between a distorting lens and a pinhole."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.geometry.camera import Camera

_GRID_PX = 16


def _smooth_map(size: tuple[int, int], move: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """`move` at every pixel, interpolated from a grid."""
    counts = [side // _GRID_PX + 3 for side in size]
    knots = np.dstack(np.meshgrid(*((np.arange(n) - 0.5) * _GRID_PX - 0.5 for n in counts)))
    moved = move(knots.reshape(-1, 2)).reshape(knots.shape).astype(np.float32)
    dense = cv2.resize(moved, None, fx=_GRID_PX, fy=_GRID_PX, interpolation=cv2.INTER_LINEAR)
    return np.ascontiguousarray(dense[_GRID_PX : _GRID_PX + size[1], _GRID_PX : _GRID_PX + size[0]])


@lru_cache(maxsize=2)
def pinhole_for(camera: Camera) -> tuple[Camera, np.ndarray]:
    """A pinhole that sees all the camera does, and where each of the camera's pixels lies in its frame."""
    ideal = _smooth_map(camera.image_size, camera.undistort)
    low, high = np.floor(ideal.min((0, 1))) - 1, np.ceil(ideal.max((0, 1))) + 2
    corners = np.array([[0, 0], [camera.image_size[0] - 1, camera.image_size[1] - 1]], float)
    if not np.all(high - low < 4 * np.array(camera.image_size)) or not np.allclose(
        camera.distort(camera.undistort(corners)), corners, atol=0.5
    ):
        raise InputError(f"distortion {list(camera.distortion)} folds the picture over inside the frame. Recalibrate.")
    pinhole = replace(
        camera.cropped(int(low[0]), int(low[1]), (int(high[0] - low[0]), int(high[1] - low[1]))), distortion=()
    )
    return pinhole, ideal - low


def through_lens(picture: np.ndarray, camera: Camera, *, exact: bool = False) -> np.ndarray:
    """A picture from `pinhole_for(camera)` as the camera sees it. `exact` never blends values."""
    return cv2.remap(picture, pinhole_for(camera)[1], None, cv2.INTER_NEAREST if exact else cv2.INTER_LINEAR)


@lru_cache(maxsize=2)
def _straightening_map(camera: Camera) -> np.ndarray:
    pinhole, ideal = pinhole_for(camera)
    shift = camera.matrix[:2, 2] - pinhole.matrix[:2, 2]
    lookup = _smooth_map(pinhole.image_size, lambda pixels: camera.distort(pixels + shift))
    # Outside the frame the polynomial can fold back in; such pixels fail the round trip.
    back = cv2.remap(ideal, lookup, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    lookup[np.abs(back - np.indices(back.shape[:2], np.float32)[::-1].transpose(1, 2, 0)).max(2) > 2] = -10
    return lookup


def straighten(picture: np.ndarray, camera: Camera) -> np.ndarray:
    """The camera's one-channel picture as `pinhole_for(camera)` would see it, NaN where the camera sees nothing."""
    return cv2.remap(picture.astype(np.float32), _straightening_map(camera), None, cv2.INTER_LINEAR, borderValue=np.nan)
