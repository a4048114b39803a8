"""Points of a picture: moving them by a transform, and finding them again in another picture."""

import cv2
import numpy as np

STILL = np.eye(3)
CAPTION = 0.1  # of the height, at the top and the bottom: burned-in text stays put when the camera turns
WINDOW_PX = 13
LEAST_POINTS = 12
_FLATTEST = 1e-6  # far below OpenCV's default, which drops a shore in haze
_TINY = 1e-6
_RETURN_PX = 0.3  # how near to its start a point must lead back
_AGREE_PX = 0.5  # with the next as a share of the motion, as a turning camera moves the sides more than the middle
_AGREE_SHARE = 0.1
_LEAST_SPREAD = 0.25  # of the picture's width
_SEARCH_PX = 960
_SIFT = {"nfeatures": 2000, "contrastThreshold": 0.005, "enable_precise_upscale": True}
_CLEAR_MATCH = 0.7  # of the second best's distance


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
    options = {"winSize": (WINDOW_PX,) * 2, "maxLevel": levels, "minEigThreshold": _FLATTEST}
    options["flags"] = cv2.OPTFLOW_USE_INITIAL_FLOW
    there, found, _ = cv2.calcOpticalFlowPyrLK(before, after, points, guess.astype(np.float32), **options)
    back, found_back, _ = cv2.calcOpticalFlowPyrLK(after, before, there, points.copy(), **options)
    return there, (found & found_back).ravel().astype(bool) & (np.linalg.norm(back - points, axis=1) < _RETURN_PX)


def windows(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The pixels round each point, as a row with a mean of 0 and a length of 1."""
    offsets = np.indices((WINDOW_PX,) * 2, np.float32).reshape(2, 1, -1) - WINDOW_PX // 2
    across, down = points.T[..., None] + offsets
    rows = cv2.remap(picture, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    rows -= rows.mean(1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + _TINY)


def clear_of(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A mask of the pixels that are well clear of some boxes, and of captions."""
    free = np.zeros(shape, np.uint8)
    free[int(CAPTION * shape[0]) : int((1 - CAPTION) * shape[0])] = 255
    for left, top, right, bottom in (boxes + WINDOW_PX * np.array((-1, -1, 1, 1))).astype(int).clip(0):
        free[top:bottom, left:right] = 0
    return free


def agreeing(before: np.ndarray, after: np.ndarray, share: float, width_px: int) -> np.ndarray | None:
    """Which pairs of points moved together; None unless they are this share of them, and widely spread."""
    if len(before) < LEAST_POINTS:
        return None
    tolerance_px = _AGREE_PX + _AGREE_SHARE * float(np.median(np.linalg.norm(after - before, axis=1)))
    shore = cv2.estimateAffinePartial2D(after, before, ransacReprojThreshold=tolerance_px)[1][:, 0] > 0
    if shore.sum() < max(LEAST_POINTS, share * len(before)):
        return None
    return shore if max(np.ptp(before[shore, 0]), np.ptp(after[shore, 0])) >= _LEAST_SPREAD * width_px else None


def _features(grey: np.ndarray, ships: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """SIFT points clear of the ships, and their descriptors."""
    scale = min(_SEARCH_PX / grey.shape[1], 1)
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    points, looks = cv2.SIFT_create(**_SIFT).detectAndCompute(small, clear_of(ships * scale, small.shape))
    return (np.reshape([point.pt for point in points], (-1, 2)) + 0.5) / scale - 0.5, looks


def matches(
    before: np.ndarray, ships_before: np.ndarray, after: np.ndarray, ships: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of points that look alike in two pictures, at any place and zoom, and clear of each one's ships."""
    old, old_looks = _features(before, ships_before)
    new, new_looks = _features(after, ships)
    pairs = cv2.BFMatcher().knnMatch(old_looks, new_looks, k=2) if min(len(old), len(new)) >= LEAST_POINTS else ()
    clear = [(best.queryIdx, best.trainIdx) for best, second in pairs if best.distance < _CLEAR_MATCH * second.distance]
    first, second = np.reshape(clear, (-1, 2)).astype(int).T
    return old[first], new[second]
