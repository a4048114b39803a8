"""Following the camera's shake, pans and zooms against the shore.

Transforms are 3x3, from a frame's pixels to those of the steadied picture, which is the first frame's view.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import least_squares

from shiplab.tracking.cuts import Cuts
from shiplab.tracking.points import (
    LEAST_POINTS,
    STILL,
    WINDOW_PX,
    agreeing,
    clear_of,
    follow,
    inverse,
    matches,
    moved,
    windows,
)

SHAKE = 0.01  # of the picture's width: a view that is further out has been moved
_STILL_PX = 0.35  # less apparent motion than this is the estimate's own noise
_CORNERS = {"maxCorners": 90, "qualityLevel": 0.005, "blockSize": 5}
_CORNERS_ACROSS = 70
_LEAST_FOLLOWED = 0.2  # of the corners
_LEAST_LIKENESS = 0.8
_UNCHANGED = 0.98  # likeness
_AGREEING_AT_REST = 0.6  # of the points that were followed
_AGREEING_IN_SHAKE = 0.4
_AGREEING_IN_SEARCH = 0.5
_REFERENCE_S = 10.0
_SHAKEN_S = 2.0
_LASTING_S = 1.0  # a shore that is lost sooner was water
_SEARCH_S = 2.0  # between searches for a lost view
_TRIAL_S = 2.5  # after which rows that show no shore are swapped for others
_FARTHEST_DEG = 35.0  # beyond this the first view's plane is too stretched to measure in
_FOCAL_SIGMA = 0.1
_WORST_FOCAL = 0.5  # a fit that needs the focal length to be further out has matched the wrong things
_WORST_MISS = 0.002  # of half the width
_CONVERGED = 1e-3


@dataclass(frozen=True, slots=True)
class Aim:
    """`attitude` is a rotation vector, and the logarithms of the zoom and of the true focal length's ratio."""

    attitude: np.ndarray
    to_steady: np.ndarray

    @classmethod
    def of(cls, lens: np.ndarray, attitude: np.ndarray) -> "Aim":
        """For a camera with this matrix."""
        first, now = (lens * (scale, scale, 1) for scale in np.exp([attitude[4], attitude[3] + attitude[4]]))
        return cls(attitude, first @ cv2.Rodrigues(attitude[:3])[0] @ np.linalg.inv(now))


_FIRST_AIM = Aim(np.zeros(5), STILL)


@dataclass(frozen=True, slots=True)
class _Reference:
    """A picture of known aim, with corners on its shore."""

    time_s: float
    grey: np.ndarray
    ships: np.ndarray
    rows: slice
    points: np.ndarray
    aim: Aim


def _is_still(before: np.ndarray, after: np.ndarray) -> bool:
    return bool(np.median(np.linalg.norm(after - before, axis=1)) < _STILL_PX)


class Steadier:
    """Watches the shore in a band of `rows`, since cloud and water move. `lens` is the camera's matrix.

    If the band shows none, the foreground is tried too, and believed once something in it has stayed put.
    `is_lost` says that the view shakes and the last frame's shore was not found, so its transform is a guess.
    `is_adrift` says that the view has changed to one that cannot be related to the first.
    """

    def __init__(self, rows: slice, lens: np.ndarray) -> None:
        self.is_lost = False
        self.is_adrift = False
        self.aim = _FIRST_AIM
        self._rows = rows
        self._lens = lens
        self._cuts = Cuts(rows)
        self._tries_foreground = False
        self._reference: _Reference | None = None
        self._home: _Reference | None = None  # the latest reference that was related to the first view
        self._at_rest: tuple[np.ndarray, np.ndarray] | None = None  # points of the shore, and their windows
        self._shaken_s = -np.inf
        self._found_s = -np.inf
        self._searched_s = -np.inf
        self._frame_s = np.nan

    def is_shaking(self, time_s: float) -> bool:
        """Whether the view has moved lately."""
        return time_s - self._shaken_s < _SHAKEN_S

    @property
    def has_shore(self) -> bool:
        """Whether the shore was found in the last frame."""
        return self._found_s == self._frame_s

    def holds_still(self, grey: np.ndarray) -> bool:
        """A quick test that the shore is just as it was in the last frame in which it was found at rest."""
        if self._at_rest is None or not self.has_shore or self.is_shaking(self._frame_s):
            return False
        points, before = self._at_rest
        return bool(np.median(np.sum(before * windows(grey, points), axis=1)) > _UNCHANGED)

    def __call__(self, grey: np.ndarray, time_s: float, boxes: np.ndarray) -> np.ndarray:
        """The transform for this frame. Ships' `boxes` are not shore."""
        found = self._reference is not None and self._follow(self._reference, grey, time_s, boxes)
        if self._reference and not found and time_s - self._found_s > _LASTING_S:
            self.aim = self._reference.aim
        renewed = self._cuts.is_cut(grey, time_s - self._frame_s, self.has_shore) and not found
        self._frame_s = time_s
        if renewed and not self.is_adrift:
            self.is_adrift = True
            self._searched_s = -np.inf
        if self.is_adrift and (home := self._home):
            looks_alike = self._cuts.looks_like(home.grey)
            if looks_alike:
                self.aim = home.aim
            if self._follow(home, grey, time_s, boxes) or (not looks_alike and self._search(home, grey, time_s, boxes)):
                self.is_adrift = False
                found = renewed = True
            elif looks_alike:  # its aim is only a guess, so later frames must not be measured from this one
                self._reference = home
                self.is_adrift = found = renewed = False
        if np.degrees(np.linalg.norm(self.aim.attitude[:3])) > _FARTHEST_DEG:
            self.aim = _FIRST_AIM
            self.is_adrift = renewed = True
        if found:
            self._found_s = time_s
        self.is_lost = not found and time_s - self._shaken_s <= _LASTING_S
        if renewed or self._reference is None or self._is_stale(self._reference, time_s):
            self._reference = self._remember(grey, time_s, boxes)
            self._home = self._home if self.is_adrift else self._reference
        return self.aim.to_steady

    def _is_stale(self, reference: _Reference, time_s: float) -> bool:
        """Whether a reference is old or left behind. If its rows have shown no shore, others get a turn."""
        if time_s - max(reference.time_s, self._found_s, self._shaken_s) > _TRIAL_S:
            self._tries_foreground = not self._tries_foreground
            self._cuts.restart()
            return True
        corners = np.array([0, 0, *reference.grey.shape[::-1]], float)
        slid = np.abs(moved(corners, reference.aim.to_steady) - moved(corners, self.aim.to_steady)).max() / corners[2]
        return (time_s - reference.time_s > _REFERENCE_S or slid > 3 * SHAKE) and not self.is_lost

    def _remember(self, grey: np.ndarray, time_s: float, boxes: np.ndarray) -> _Reference:
        height, width = grey.shape
        band = np.array([(width / 2, self._rows.start), (width / 2, self._rows.stop)])
        top, bottom = np.clip(moved(band, inverse(self.aim.to_steady))[:, 1], 0, height).astype(int).tolist()
        rows = slice(top, height if self._tries_foreground else bottom)
        rows = rows if bottom - top > 2 * WINDOW_PX else slice(0, height)
        free = clear_of(boxes, grey.shape)[rows]
        corners = cv2.goodFeaturesToTrack(grey[rows], minDistance=width / _CORNERS_ACROSS, mask=free, **_CORNERS)
        points = np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)
        return _Reference(time_s, grey.copy(), boxes, rows, points, self.aim)

    def _follow(self, reference: _Reference, grey: np.ndarray, time_s: float, boxes: np.ndarray) -> bool:
        """Follow the reference's corners into this frame. Returns whether the shore was found."""
        origin = np.array([0, reference.rows.start], np.float32)
        guess = moved(moved(reference.points + origin, reference.aim.to_steady), inverse(self.aim.to_steady))
        covered = (guess[:, None] > boxes[:, :2] - WINDOW_PX) & (guess[:, None] < boxes[:, 2:] + WINDOW_PX)
        clear = ~covered.all(2).any(1)
        points = reference.points[clear]
        if len(points) < LEAST_POINTS:
            return False
        before, after = (np.ascontiguousarray(picture[reference.rows]) for picture in (reference.grey, grey))
        there, good = follow(before, after, points, guess[clear] - origin, 3)
        if good.any() and np.linalg.norm(shift := np.median((there - points)[good], axis=0)) > 1:
            there, good = follow(before, after, points, points + shift, 0)  # coarse levels lose faint shores
        # Where there is nothing to follow, points stay where they were guessed, and so seem to agree.
        good &= np.sum(windows(before, points) * windows(after, there), axis=1) > _LEAST_LIKENESS
        share = _AGREEING_IN_SHAKE if self.is_shaking(time_s) else _AGREEING_AT_REST
        shore = agreeing(points[good], there[good], share, grey.shape[1])
        if shore is None or good.mean() < _LEAST_FOLLOWED:
            return False
        before = points[good][shore] + origin
        after = there[good][shore] + origin
        self._at_rest = after, windows(grey, after)
        if self._tries_foreground and not self._cuts.is_wide:
            self._cuts.is_wide = _is_still(before, after) and time_s - reference.time_s >= _LASTING_S
            return self._cuts.is_wide
        return self._place(reference, before, after, time_s)

    def _place(self, reference: _Reference, before: np.ndarray, after: np.ndarray, time_s: float) -> bool:
        """Take the aim that brings points in this frame to where they were in a reference, if one does."""
        if _is_still(before, after):
            self.aim = reference.aim
            return True
        steady = moved(before, reference.aim.to_steady)

        def misses(attitude: np.ndarray) -> np.ndarray:
            apart_px = moved(after, Aim.of(self._lens, attitude).to_steady) - steady
            return np.append(apart_px, attitude[4] / _FOCAL_SIGMA * _STILL_PX)

        rough = least_squares(misses, reference.aim.attitude, method="lm", ftol=_CONVERGED).x
        fit = least_squares(misses, rough, loss="cauchy", f_scale=_STILL_PX, ftol=_CONVERGED, x_scale="jac")
        if np.median(np.abs(fit.fun)) > _WORST_MISS * self._lens[0, 2] or abs(fit.x[4]) > _WORST_FOCAL:
            return False
        self.aim = Aim.of(self._lens, fit.x)
        if _is_still(moved(before, self.aim.to_steady), steady):
            self.aim = reference.aim
        else:
            self._shaken_s = time_s
        return True

    def _search(self, home: _Reference, grey: np.ndarray, time_s: float, boxes: np.ndarray) -> bool:
        """Look for the last known view anywhere in this frame, at any zoom. Returns whether it was found."""
        if time_s - self._searched_s < _SEARCH_S:
            return False
        self._searched_s = time_s
        before, after = matches(home.grey, home.ships, grey, boxes)
        shore = agreeing(before, after, _AGREEING_IN_SEARCH, grey.shape[1])
        return shore is not None and self._place(home, before[shore], after[shore], time_s)
