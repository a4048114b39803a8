"""Labels for a fixed camera's own frames, with no one to draw them.

The bundled detector says where the water is and which boxes are plainly ships. Time settles the doubtful ones: what
looks the same in the same place whenever the camera points there is scenery, and what comes and goes is afloat.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.media.executor import progress, run
from shiplab.media.files import PathLike, expand
from shiplab.media.images import IMAGE_SUFFIXES, as_image, resize
from shiplab.media.video import Video, is_stream, is_video
from shiplab.training.album import UNKNOWN, Picture, within_limit
from shiplab.vision.detections import Detections
from shiplab.vision.detector import load_detector
from shiplab.vision.water import find_surfaces

_MOST_FRAMES = 80
_LEAST_SCORE = 0.08
_SHIP_IF_PASSING, _SHIP_IF_UNSEEN, _SHIP_IF_FIXED = 0.3, 0.5, 0.7  # scores from which a box is taken for a ship
_SCENERY_BELOW = 0.45
_SAME_VIEW, _SAME_LOOK = 0.45, 0.65  # correlations
_FIXED_SHARE, _PASSING_SHARE = 0.5, 0.25
_LEAST_WITNESSES = 3
_SHAKE_PX = 6
_SURE_SURFACE = 0.7


def _spread_through(video: Video) -> list[np.ndarray]:
    """Frames evenly through a video whose length may be unknown."""
    kept: list[np.ndarray] = []
    step = max((video.frame_count or 0) // _MOST_FRAMES, 1)
    for index, frame in enumerate(progress(video, "Reading the site", video.frame_count)):
        if index % step == 0:
            kept.append(within_limit(frame.image))
        if len(kept) == 2 * _MOST_FRAMES:
            kept, step = kept[::2], 2 * step
    return kept


def _evenly(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, _MOST_FRAMES)).round().astype(int)


def site_frames(site: PathLike) -> list[np.ndarray]:
    """Up to _MOST_FRAMES frames from a video, a folder of images or a pattern."""
    if is_stream(site):
        raise InputError("--site is a stream, which has no end. Record some hours of it, and give the file.")
    if is_video(site) and not Path(site).is_dir():
        frames = _spread_through(Video(site, fps=1))  # the times are not used
        return [frames[index] for index in _evenly(len(frames))]
    paths = expand(site, IMAGE_SUFFIXES)
    return run(lambda index: within_limit(as_image(paths[index])), _evenly(len(paths)))


def same_views(greys: Sequence[np.ndarray]) -> np.ndarray:
    """Which pairs of different frames show the same view, by the detail in them. Some cameras tour several."""
    small = [resize(grey, (320, 180)).astype(np.float32) for grey in greys]
    detail = np.array([cv2.GaussianBlur(np.abs(cv2.Sobel(one, -1, 1, 0)), (0, 0), 1) for one in small])
    detail = (detail - detail.mean(2, keepdims=True)).reshape(len(greys), -1)  # any two views share a band of shore
    detail /= np.linalg.norm(detail, axis=1, keepdims=True) + 1e-6
    shapes = np.array([grey.shape for grey in greys])
    return (detail @ detail.T > _SAME_VIEW) & (shapes[:, None] == shapes).all(2) & ~np.eye(len(greys), dtype=bool)


def share_unchanged(grey: np.ndarray, box: np.ndarray, others: Sequence[np.ndarray]) -> float:
    """The share of the other frames in which the box holds the same thing. NaN if they are too few to say."""
    if len(others) < _LEAST_WITNESSES:
        return np.nan
    left, top, right, bottom = np.add(box, (-2, -2, 4, 4)).clip(0).astype(int)
    around = np.s_[max(top - _SHAKE_PX, 0) : bottom + _SHAKE_PX, max(left - _SHAKE_PX, 0) : right + _SHAKE_PX]

    def detail(window: np.ndarray) -> np.ndarray:
        """Less each row's mean, or a horizon behind would match whatever lay on it."""
        return window.astype(np.float32) - window.mean(1, keepdims=True, dtype=np.float32)

    own = detail(grey[top:bottom, left:right])
    likeness = [cv2.matchTemplate(detail(other[around]), own, cv2.TM_CCOEFF_NORMED).max() for other in others]
    return float(np.mean(np.greater(likeness, _SAME_LOOK)))


def settle(found: Detections, unchanged: np.ndarray) -> np.ndarray:
    """Boxes (n, 5) that end in 1 for ships and 0 for those left open. Scenery is left out, as background."""
    fixed, passing = unchanged >= _FIXED_SHARE, unchanged <= _PASSING_SHARE
    is_ship = found.scores >= np.select([fixed, passing], [_SHIP_IF_FIXED, _SHIP_IF_PASSING], _SHIP_IF_UNSEEN)
    is_scenery = fixed & (found.scores < _SCENERY_BELOW)
    return np.column_stack([found.boxes, is_ship])[~is_scenery]


def site_pictures(site: PathLike) -> list[Picture]:
    """A site's frames with their ships and surfaces, all model-labelled."""
    frames, detector = site_frames(site), load_detector()
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    witnesses = same_views(greys)

    def labelled(index: int) -> Picture:
        found = detector(frames[index], _LEAST_SCORE)
        others = [greys[other] for other in np.flatnonzero(witnesses[index])]
        unchanged = np.array([share_unchanged(greys[index], box, others) for box in found.boxes])
        chances = cv2.resize(find_surfaces(frames[index]).chances, greys[index].shape[::-1])
        kinds = np.where(chances.max(2) > _SURE_SURFACE, chances.argmax(2), UNKNOWN).astype(np.uint8)
        return Picture.of(frames[index], settle(found, unchanged), kinds)

    pictures = run(labelled, range(len(frames)), "Looking at the site")
    ships = sum(int(picture.boxes[:, 4].sum()) for picture in pictures)
    logging.getLogger("shiplab").info(f"{len(frames)} frames of the site are used, with {ships} ships found in them.")
    return pictures
