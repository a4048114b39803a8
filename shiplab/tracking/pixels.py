"""Sub-pixel measurements on the picture itself: each ship's outline and motion."""

from dataclasses import dataclass

import cv2
import numpy as np

from shiplab.tracking.samples import Flow, Outline
from shiplab.tracking.shake import follow, moved
from shiplab.vision.segmenter import Segment

_SAG_PX = 0.2  # how far below the true waterline an outline lies on average, measured on renders


def _clear(coverage: np.ndarray, boxes: np.ndarray) -> None:
    for left, top, right, bottom in (boxes + (-1, -1, 3, 3)).clip(0).astype(int):
        coverage[top:bottom, left:right] = 0


def _is_stepped(shape: np.ndarray) -> bool:
    """Whether a shape's two halves lie on different waterlines. One hull's may slope, but has no step."""
    lowest = shape[::-1].argmax(0)[shape.any(0)]
    middle = lowest[len(lowest) // 8 : -len(lowest) // 8]  # bows and sterns overhang
    if len(middle) < 16:
        return False
    first, _, last = (np.median(third) for third in np.array_split(middle, 3))
    lag = len(middle) // 8
    return bool(3 < abs(last - first) < 2.5 * np.abs(middle[lag:] - middle[:-lag]).max())


def extent_of(segment: Segment, box: np.ndarray, others: np.ndarray) -> np.ndarray | None:
    """The box round the outline that fills most of a box, as far as it runs outside other ships' boxes.

    A faint stretch of hull joins the solid parts on both sides of it, but is no end. An outline with two waterlines
    is of two ships, and leaves the box as it is.
    """
    origin, coverage = np.array([segment.left, segment.top] * 2), segment.coverage.copy()
    _clear(coverage, others - origin)
    count, labels = cv2.connectedComponents((coverage > 50).view(np.uint8))
    labels *= cv2.morphologyEx((coverage > 127).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))  # wakes are thinner
    left, top, right, bottom = (box - origin + 1).clip(0).astype(int)
    inside = np.bincount(labels[top:bottom, left:right].ravel(), minlength=count)[1:]
    if not inside.any():
        return None
    if _is_stepped(shape := labels == 1 + inside.argmax()):
        return box
    corner, sides = np.reshape(cv2.boundingRect(shape.view(np.uint8)), (2, 2))
    return np.append(corner, corner + sides) + origin - 0.5


def own_part(segment: Segment, box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A segment's coverage, less what lies well outside the ship's box or inside other ships' boxes."""
    origin, coverage = np.array([segment.left, segment.top] * 2), np.zeros_like(segment.coverage)
    margin = 3 + 0.06 * np.tile(box[2:] - box[:2], 2)
    left, top, right, bottom = (box - origin + margin * (-1, -3, 1, 2) + 1).clip(0).astype(int)
    coverage[top:bottom, left:right] = segment.coverage[top:bottom, left:right]
    _clear(coverage, others - origin)
    return coverage


def measure_outline(segment: Segment, box: np.ndarray, others: np.ndarray, to_steady: np.ndarray) -> Outline | None:
    """The ends and waterline of a ship's segment; None unless it agrees with the detected box.

    Whatever touches one of the `others` is left as NaN.
    """
    coverage = own_part(segment, box, others[others[:, 3] > box[3]]).astype(np.float32) / 255
    solid, origin = coverage > 0.5, np.array([segment.left, segment.top])
    columns = np.flatnonzero(solid.sum(0) >= 1)
    if len(columns) < 0.4 * (box[2] - box[0]) + 4:
        return None
    peaks, first, last = np.pad(coverage.max(0), 1), columns[0], columns[-1]
    ends = (
        np.array([first + 0.5 - peaks[first + 1] - peaks[first], last - 0.5 + peaks[last + 1] + peaks[last + 2]])
        + origin[0]
    )
    lowest = len(solid) - 1 - solid[::-1].argmax(0)
    padded, every = np.pad(coverage, ((1, 1), (0, 0))), np.arange(solid.shape[1])
    bottoms = np.where(solid.any(0), lowest - 1.5 + sum(padded[lowest + k, every] for k in range(3)), np.nan)
    bottoms += origin[1] - _SAG_PX
    width, waterline = box[2] - box[0], np.full((3, 2), np.nan)
    for k, share in enumerate((0.3, 0.5, 0.7)):
        near = np.abs(every + origin[0] - box[0] - share * width) <= max(0.07 * width, 1)
        if near.any() and np.isfinite(bottoms[near]).all():
            waterline[k] = every[near].mean() + origin[0], np.mean(np.quantile(bottoms[near], (0.25, 0.5, 0.75)))
    waterline[np.abs(waterline[:, 1] - box[3]) > 3 + 0.25 * (box[3] - box[1])] = np.nan
    ends[np.abs(ends - box[::2]) > 3 + 0.05 * width] = np.nan
    for other in others + (-4, -3, 4, 3):
        ends[(other[0] < ends) & (ends < other[2]) & (other[1] < box[3]) & (other[3] > box[1])] = np.nan
        waterline[np.all((other[:2] < waterline) & (waterline < other[2:]), axis=1)] = np.nan
    low = coverage[max(int(box[3] - origin[1] - 0.3 * (box[3] - box[1])) - 2, 0) :, columns]
    rising = np.maximum.accumulate(low[::-1])  # from the water up to the hull
    blur_px = float(np.mean(np.sum(4 * rising * (1 - rising), axis=0)))
    ends = moved(np.column_stack([ends, np.full(2, box[3])]), to_steady)[:, 0]
    return Outline(ends, moved(waterline, to_steady), blur_px)


@dataclass(frozen=True, slots=True)
class Keyframe:
    """Corners on one ship, to be found again a little later."""

    time_s: float
    patch: np.ndarray
    origin: np.ndarray
    points: np.ndarray
    centre_px: np.ndarray  # of the ship's box
    to_steady: np.ndarray

    @classmethod
    def of(
        cls,
        grey: np.ndarray,
        time_s: float,
        segment: Segment,
        box: np.ndarray,
        others: np.ndarray,
        to_steady: np.ndarray,
    ) -> "Keyframe | None":
        """Pick corners inside the ship's outline, where no background shares their window."""
        patch, inside = grey[segment.window].copy(), (own_part(segment, box, others) > 127).view(np.uint8)
        corners = cv2.goodFeaturesToTrack(patch, 60, 0.02, 4, mask=cv2.erode(inside, np.ones((3, 3), np.uint8)))
        if corners is None or len(corners) < 6:
            return None
        return cls(
            time_s,
            patch,
            np.array([segment.left, segment.top]),
            corners.reshape(-1, 2),
            (box[:2] + box[2:]) / 2,
            to_steady,
        )

    def flow(self, grey: np.ndarray, box: np.ndarray, to_steady: np.ndarray) -> Flow | None:
        """The corners' motion up to a frame in which the ship's box is this."""
        size, shift = np.array(self.patch.shape[::-1]), (box[:2] + box[2:]) / 2 - self.centre_px
        if np.any(size > grey.shape[::-1]):
            return None
        origin = np.clip(np.rint(self.origin + shift), 0, grey.shape[::-1] - size).astype(int)
        patch = np.ascontiguousarray(grey[origin[1] : origin[1] + size[1], origin[0] : origin[0] + size[0]])
        there, good = follow(self.patch, patch, self.points, self.points + self.origin + shift - origin, 1)
        before, after = moved(self.points[good] + self.origin, self.to_steady), moved(there[good] + origin, to_steady)
        if len(before) < 6:
            return None
        centre, motion = before.mean(0), after - before
        design, kept = (
            np.column_stack([np.ones(len(before)), before - centre]),
            np.linalg.norm(motion - np.median(motion, 0), axis=1) < 1 + 0.01 * size[0],
        )
        for _ in range(3):
            if kept.sum() < max(6, 0.4 * len(self.points)):
                return None
            inverse = np.linalg.inv(design[kept].T @ design[kept] + 1e-6 * np.eye(3))
            fitted = inverse @ design[kept].T @ motion[kept]
            misses = np.linalg.norm(motion - design @ fitted, axis=1)
            noise = max(float(np.sqrt(np.mean(misses[kept] ** 2))), 0.05)
            kept = misses < max(2.5 * np.median(misses[kept]), 0.15)
        # Neighbouring corners share pixels, so they are worth about a quarter as many independent ones.
        sigma = 2 * noise * np.sqrt(np.diag(inverse))
        return Flow(
            self.time_s,
            centre,
            np.maximum(before.std(0), 1),
            np.array([fitted[0, 0], fitted[1, 0], fitted[2, 1]]),
            sigma,
        )
