"""Following the camera's shake, pans and zooms against the shore.

Transforms are 3x3, from a frame's pixels to those of the steadied picture, which is the first frame's view.
"""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import least_squares

STILL = np.eye(3)
_STILL_PX = 0.35  # less apparent motion than this is the estimate's own noise
_WINDOW_PX = 13
_LEAST_POINTS = 12
_LEAST_LIKENESS = 0.8
_UNCHANGED = 0.98  # likeness
_LEAST_SPREAD = 0.25  # of the picture's width
_REFERENCE_S = 10.0
_SHAKEN_S = 2.0
_SEARCH_S = 2.0  # between searches for a lost view
_SEARCH_PX = 960
_THUMBNAIL_PX = 160
_SHAKE = 0.01  # of the picture's width: a view that is further out has been moved
_ALIKE = 0.5  # the correlation of two thumbnails of one view
_LEAST_DETAIL = 0.2  # the same, for the faintest view whose change can be seen
_STEADY_STEPS = 8  # over which the usual correlation is the least
_CUT = 0.3  # of the usual correlation
_FAINT_EDGE = 2.0  # weaker edges are the codec's, and change whenever it refreshes the picture
_FARTHEST_DEG = 35.0  # beyond this the first view's plane is too stretched to measure in
_FOCAL_SIGMA = 0.1
_WORST_FOCAL = 0.5  # a fit that needs the focal length to be further out has matched the wrong things
_WORST_MISS = 0.002  # of half the width
_ABOVE = 0.4  # of the band of rows, which surely holds no water
_CLOUD_S = 0.5  # clouds hold still for this long
_CAPTION = 0.1  # of the height, at the top and the bottom: burned-in text stays put when the camera turns
_TRIAL_S = 2.5  # after which rows that show no shore are swapped for others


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
    options = {"winSize": (_WINDOW_PX,) * 2, "maxLevel": levels, "minEigThreshold": 1e-6}
    options["flags"] = cv2.OPTFLOW_USE_INITIAL_FLOW
    there, found, _ = cv2.calcOpticalFlowPyrLK(before, after, points, guess.astype(np.float32), **options)
    back, found_back, _ = cv2.calcOpticalFlowPyrLK(after, before, there, points.copy(), **options)
    return there, (found & found_back).ravel().astype(bool) & (np.linalg.norm(back - points, axis=1) < 0.3)


def _windows(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The pixels round each point, as a row with a mean of 0 and a length of 1."""
    offsets = np.indices((_WINDOW_PX,) * 2, np.float32).reshape(2, 1, -1) - _WINDOW_PX // 2
    across, down = points.T[..., None] + offsets
    rows = cv2.remap(picture, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    rows -= rows.mean(1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


def clear_of(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A mask of the pixels that are well clear of some boxes, and of captions."""
    free = np.zeros(shape, np.uint8)
    free[int(_CAPTION * shape[0]) : int((1 - _CAPTION) * shape[0])] = 255
    for left, top, right, bottom in (boxes + _WINDOW_PX * np.array((-1, -1, 1, 1))).astype(int).clip(0):
        free[top:bottom, left:right] = 0
    return free


def _agreeing(before: np.ndarray, after: np.ndarray, share: float, least_width: float) -> np.ndarray | None:
    """Which pairs of points moved together; None unless they are this share of them, and widely spread."""
    if len(before) < _LEAST_POINTS:
        return None
    # A turning camera moves the picture's sides further than its middle.
    tolerance_px = 0.5 + 0.1 * float(np.median(np.linalg.norm(after - before, axis=1)))
    shore = cv2.estimateAffinePartial2D(after, before, ransacReprojThreshold=tolerance_px)[1][:, 0] > 0
    enough = shore.sum() >= max(_LEAST_POINTS, share * len(before))
    return shore if enough and max(np.ptp(before[shore, 0]), np.ptp(after[shore, 0])) >= least_width else None


def _transform(lens: np.ndarray, attitude: np.ndarray) -> np.ndarray:
    """From an attitude: a rotation vector, and the logarithms of the zoom and of the true focal length's ratio."""
    first, now = (lens * (scale, scale, 1) for scale in np.exp([attitude[4], attitude[3] + attitude[4]]))
    return np.asarray(first @ cv2.Rodrigues(attitude[:3])[0] @ np.linalg.inv(now))


@dataclass(frozen=True, slots=True)
class _Reference:
    """A picture of known attitude, with corners on its shore."""

    time_s: float
    grey: np.ndarray
    ships: np.ndarray
    rows: slice
    points: np.ndarray
    to_steady: np.ndarray
    attitude: np.ndarray


class Steadier:
    """Watches the shore in a band of `rows`, since cloud and water move. `lens` is the camera's matrix.

    If the band shows none, the foreground is tried too, and believed once something in it has stayed put.
    `is_lost` says that the view shakes and the last frame's shore was not found, so its transform is a guess.
    `is_adrift` says that the view has changed to one that cannot be related to the first.
    """

    def __init__(self, rows: slice, lens: np.ndarray) -> None:
        self.is_lost = False
        self.is_adrift = False
        self.attitude = np.zeros(5)
        self._rows = rows
        self._lens = lens
        self._is_wide = False
        self._wide_is_proven = False
        self._to_steady = STILL
        self._reference: _Reference | None = None
        self._home: _Reference | None = None  # the latest reference that was related to the first view
        self._at_rest: tuple[np.ndarray, np.ndarray] | None = None  # points of the shore, and their windows
        self._thumbnail = np.zeros(0, np.float32)
        self._likenesses: deque[float] = deque(maxlen=_STEADY_STEPS)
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
        points, windows = self._at_rest
        return bool(np.median(np.sum(windows * _windows(grey, points), axis=1)) > _UNCHANGED)

    def __call__(self, grey: np.ndarray, time_s: float, boxes: np.ndarray) -> np.ndarray:
        """The transform for this frame. Ships' `boxes` are not shore."""
        found = self._reference is not None and self._follow(self._reference, grey, time_s, boxes)
        if self._reference and not found and time_s - self._found_s > 1:  # what is lost so soon was water
            self._to_steady, self.attitude = self._reference.to_steady, self._reference.attitude
        has_jumped = self._has_jumped(grey, time_s, found)
        self._frame_s = time_s
        if has_jumped and not self.is_adrift:
            self.is_adrift = True
            self._searched_s = -np.inf
        renewed = has_jumped
        if self.is_adrift and (home := self._home):
            looks_alike = self._looks_like(home)
            if looks_alike:
                self._to_steady, self.attitude = home.to_steady, home.attitude
            if self._follow(home, grey, time_s, boxes) or (not looks_alike and self._search(home, grey, time_s, boxes)):
                self.is_adrift = False
                found = renewed = True
            elif looks_alike:  # its attitude is only a guess, so later frames must not be measured from this one
                self._reference = home
                self.is_adrift = found = renewed = False
        if np.degrees(np.linalg.norm(self.attitude[:3])) > _FARTHEST_DEG:
            self._to_steady = STILL
            self.attitude = np.zeros(5)
            self.is_adrift = renewed = True
        if found:
            self._found_s = time_s
        self.is_lost = not found and time_s - self._shaken_s <= 1
        if (last := self._reference) and not renewed:
            corners = np.array([0, 0, *grey.shape[::-1]], float)
            slid = np.abs(moved(corners, last.to_steady) - moved(corners, self._to_steady)).max() / grey.shape[1]
            renewed = (time_s - last.time_s > _REFERENCE_S or slid > 3 * _SHAKE) and not self.is_lost
            if time_s - max(last.time_s, self._found_s, self._shaken_s) > _TRIAL_S:
                self._is_wide = not self._is_wide
                self._wide_is_proven = False
                self._thumbnail = np.zeros(0, np.float32)
                renewed = True
        if renewed or not last:
            self._reference = self._remember(grey, time_s, boxes)
            self._home = self._home if self.is_adrift else self._reference
        return self._to_steady

    def _remember(self, grey: np.ndarray, time_s: float, boxes: np.ndarray) -> _Reference:
        height, width = grey.shape
        band = np.array([(width / 2, self._rows.start), (width / 2, self._rows.stop)])
        top, bottom = np.clip(moved(band, inverse(self._to_steady))[:, 1], 0, height).astype(int).tolist()
        rows = slice(top, height if self._is_wide else bottom) if bottom - top > 2 * _WINDOW_PX else slice(0, height)
        free = clear_of(boxes, grey.shape)[rows]
        corners = cv2.goodFeaturesToTrack(grey[rows], 90, 0.005, width / 70, mask=free, blockSize=5)
        points = np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)
        return _Reference(time_s, grey.copy(), boxes, rows, points, self._to_steady, self.attitude)

    def _follow(self, reference: _Reference, grey: np.ndarray, time_s: float, boxes: np.ndarray) -> bool:
        """Follow the reference's corners into this frame. Returns whether the shore was found."""
        origin = np.array([0, reference.rows.start], np.float32)
        guess = moved(moved(reference.points + origin, reference.to_steady), inverse(self._to_steady))
        covered = (guess[:, None] > boxes[:, :2] - _WINDOW_PX) & (guess[:, None] < boxes[:, 2:] + _WINDOW_PX)
        clear = ~covered.all(2).any(1)
        points = reference.points[clear]
        shore = None
        if len(points) >= _LEAST_POINTS:
            before, after = (np.ascontiguousarray(picture[reference.rows]) for picture in (reference.grey, grey))
            there, good = follow(before, after, points, guess[clear] - origin, 3)
            if good.any() and np.linalg.norm(shift := np.median((there - points)[good], axis=0)) > 1:
                there, good = follow(before, after, points, points + shift, 0)  # coarse levels lose faint shores
            # Where there is nothing to follow, points stay where they were guessed, and so seem to agree.
            good &= np.sum(_windows(before, points) * _windows(after, there), axis=1) > _LEAST_LIKENESS
            share = 0.4 if self.is_shaking(time_s) else 0.6
            shore = _agreeing(points[good], there[good], share, _LEAST_SPREAD * grey.shape[1])
        if shore is None or good.mean() < 0.2:
            return False
        before, after = points[good][shore] + origin, there[good][shore] + origin
        self._at_rest = after, _windows(grey, after)
        if self._is_wide and not self._wide_is_proven:
            is_still = np.median(np.linalg.norm(after - before, axis=1)) < _STILL_PX
            self._wide_is_proven = is_still and time_s - reference.time_s >= 1
            return self._wide_is_proven
        return self._place(reference, before, after, time_s)

    def _place(self, reference: _Reference, before: np.ndarray, after: np.ndarray, time_s: float) -> bool:
        """Take the attitude that brings points in this frame to where they were in a reference, if one does."""
        if np.median(np.linalg.norm(after - before, axis=1)) < _STILL_PX:
            self._to_steady, self.attitude = reference.to_steady, reference.attitude
            return True
        steady = moved(before, reference.to_steady)

        def misses(attitude: np.ndarray) -> np.ndarray:
            apart_px = moved(after, _transform(self._lens, attitude)) - steady
            return np.append(apart_px, attitude[4] / _FOCAL_SIGMA * _STILL_PX)

        rough = least_squares(misses, reference.attitude, method="lm", ftol=1e-3).x
        fit = least_squares(misses, rough, loss="cauchy", f_scale=_STILL_PX, ftol=1e-3, x_scale="jac")
        if np.median(np.abs(fit.fun)) > _WORST_MISS * self._lens[0, 2] or abs(fit.x[4]) > _WORST_FOCAL:
            return False
        self._to_steady, self.attitude = reference.to_steady, reference.attitude
        transform = _transform(self._lens, fit.x)
        if np.median(np.linalg.norm(moved(before, transform) - steady, axis=1)) > _STILL_PX:
            self._to_steady, self.attitude = transform, fit.x
            self._shaken_s = time_s
        return True

    def _small(self, grey: np.ndarray) -> np.ndarray:
        """The upright edges of the shore and sky. The horizon and the sky's shading look the same after a pan."""
        top = int(_CAPTION * len(grey))
        horizon = self._rows.start + int(_ABOVE * (self._rows.stop - self._rows.start))  # below it, waves drift
        is_wide = self._wide_is_proven or horizon < 2 * top or self._rows == slice(0, len(grey))
        part = grey[top : len(grey) - top if is_wide else horizon + 1 : 2, ::2]
        small = cv2.resize(part, (_THUMBNAIL_PX, _THUMBNAIL_PX // 4), interpolation=cv2.INTER_AREA)
        edges = cv2.Sobel(small, cv2.CV_32F, 1, 0)
        return np.asarray(edges / np.sqrt(np.sum(edges**2) + edges.size * _FAINT_EDGE**2))

    def _has_jumped(self, grey: np.ndarray, time_s: float, found: bool) -> bool:
        """Whether, with no shore to say otherwise, the picture is suddenly another."""
        before = self._thumbnail
        usual = min(self._likenesses, default=0.0)
        is_steady = len(self._likenesses) == _STEADY_STEPS and usual > _LEAST_DETAIL
        self._thumbnail = self._small(grey)
        if before.size:
            self._likenesses.append(float(np.vdot(before, self._thumbnail)))
        if found or not before.size:
            return False
        had_shore = self.has_shore
        if had_shore:  # a pan or shake that was followed has lowered the correlation
            usual = float(np.vdot(before, before))
        is_brisk = time_s - self._frame_s < _CLOUD_S
        return (had_shore or (is_brisk and is_steady)) and self._likenesses[-1] < _CUT * usual

    def _looks_like(self, home: _Reference) -> bool:
        """Whether the latest frame's thumbnail is that of a known view."""
        before = self._small(home.grey)
        return bool(np.vdot(before, self._thumbnail) > _ALIKE * np.vdot(before, before))

    def _search(self, home: _Reference, grey: np.ndarray, time_s: float, boxes: np.ndarray) -> bool:
        """Look for the last known view anywhere in this frame, at any zoom. Returns whether it was found."""
        if time_s - self._searched_s < _SEARCH_S:
            return False
        self._searched_s = time_s
        (old, old_looks), (new, new_looks) = _features(home.grey, home.ships), _features(grey, boxes)
        if min(len(old), len(new)) < _LEAST_POINTS:
            return False
        pairs = cv2.BFMatcher().knnMatch(old_looks, new_looks, k=2)
        clear = [(best.queryIdx, best.trainIdx) for best, second in pairs if best.distance < 0.7 * second.distance]
        first, second = np.reshape(clear, (-1, 2)).astype(int).T
        shore = _agreeing(old[first], new[second], 0.5, _LEAST_SPREAD * grey.shape[1])
        return shore is not None and self._place(home, old[first][shore], new[second][shore], time_s)


def _features(grey: np.ndarray, ships: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """SIFT points clear of the ships, and their descriptors."""
    scale = min(_SEARCH_PX / grey.shape[1], 1)
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    sift = cv2.SIFT_create(2000, contrastThreshold=0.005, enable_precise_upscale=True)
    points, looks = sift.detectAndCompute(small, clear_of(ships * scale, small.shape))
    return (np.reshape([point.pt for point in points], (-1, 2)) + 0.5) / scale - 0.5, looks
