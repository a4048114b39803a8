"""One run of the detector's network over part of a frame, and how runs at different scales are combined."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from shiplab.geometry.boxes import areas, intersections, mirrored_boxes, overlaps
from shiplab.media.images import resize
from shiplab.vision.detections import Detections
from shiplab.vision.network import Network, chance
from shiplab.vision.scales import DETECTOR_STRIDES, FINE_LARGEST_PX
from shiplab.vision.suppression import merge_boxes
from shiplab.vision.water import Surfaces

_EDGE_PX = 3
_LARGE = 0.6  # of the longest box that the fine look takes
_SAME_BOX = 0.45  # an overlap


def longer_sides(boxes: np.ndarray) -> np.ndarray:
    """Each box's length."""
    return (boxes[:, 2:] - boxes[:, :2]).max(1)


def is_large(boxes: np.ndarray, fine_scale: float) -> np.ndarray:
    """Which boxes the look at the whole frame has a say in, beside a finer one at this scale."""
    return longer_sides(boxes) * fine_scale > _LARGE * FINE_LARGEST_PX


@dataclass(frozen=True, slots=True)
class Look:
    """What the network saw in some of a frame's rows, at one scale. Boxes are in the frame's pixels."""

    found: Detections
    features: np.ndarray
    surfaces: Surfaces | None
    scale: float
    rows: range
    is_lowest: bool

    def spans(self, boxes: np.ndarray) -> np.ndarray:
        """Which boxes lie within these rows, and are not cut by their ends."""
        is_under_top = (boxes[:, 1] > self.rows.start + _EDGE_PX / self.scale) | (self.rows.start == 0)
        return is_under_top & ((boxes[:, 3] < self.rows.stop - _EDGE_PX / self.scale) | self.is_lowest)

    def holds(self, boxes: np.ndarray) -> np.ndarray:
        """Which boxes have their foot in these rows."""
        return (boxes[:, 3] > self.rows.start) & (boxes[:, 3] < self.rows.stop)

    def water_near(self, boxes: np.ndarray) -> np.ndarray:
        """For each box, the best chance of water round its lower half."""
        assert self.surfaces
        return self.surfaces.water_near(boxes - np.tile((0, self.rows.start), 2))

    def appearances(self, boxes: np.ndarray) -> np.ndarray:
        """A unit vector for each box."""
        cells = (boxes + 0.5 - np.tile((0, self.rows.start), 2)) * self.scale / DETECTOR_STRIDES[1]
        cells = cells.clip(0, np.tile(self.features.shape[:0:-1], 2) - 1).astype(int)
        means = [
            self.features[:, top : bottom + 1, left : right + 1].mean((1, 2)) for left, top, right, bottom in cells
        ]
        vectors = np.reshape(means, (len(boxes), len(self.features)))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def joined(whole: Look, fine: Look) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Large boxes from one look and small ones from the other, with their scores and their weights in an average."""
    large = whole.found.select(is_large(whole.found.boxes, fine.scale))
    small = fine.found.select(longer_sides(fine.found.boxes) * fine.scale < FINE_LARGEST_PX)
    # Up close, a funnel or a lifeboat can pass for a ship of its own. A boat in front is on the water.
    within = intersections(small.boxes, large.boxes) / np.maximum(areas(small.boxes), 1e-9)[:, None]
    aloft = small.boxes[:, 3:] < 0.94 * large.boxes[:, 3] + 0.06 * large.boxes[:, 1]
    part = (within > 0.8) & aloft & (overlaps(small.boxes, large.boxes) < 0.45)
    scores = small.scores * (1 - 0.75 * (part * large.scores).max(1, initial=0))
    return (
        np.vstack([large.boxes, small.boxes]),
        np.append(large.scores, scores),
        np.append(large.scores, 2 * scores) ** 2,
    )


def look_at(network: Network, frame: np.ndarray, rows: range, scale: float, least_score: float) -> Look:
    """Run the network on some of a frame's rows."""
    image = frame[rows.start : rows.stop]
    size = (image.shape[1], len(image))
    seen = (max(round(size[0] * scale), 1), max(round(size[1] * scale), 1))
    picture = cv2.resize(image, seen) if scale > 0.5 else resize(image, seen)  # area averaging is slow there
    cells, features, *logits = network(picture, DETECTOR_STRIDES[-1])
    cells = cells[0, chance(cells[0, :, 4]) >= least_score].astype(float)
    boxes = (cells[:, :4] + 0.5) * np.tile(np.divide(size, seen), 2) - 0.5 + np.tile((0, rows.start), 2)
    surfaces = Surfaces.of(logits[0], seen, size) if logits else None
    return Look(Detections(boxes, chance(cells[:, 4])), features, surfaces, scale, rows, rows.stop == len(frame))


def mirrored(network: Network, frame: np.ndarray, rows: range, scale: float, least_score: float) -> Detections:
    """What a look at the frame's mirror image finds, in the frame's own pixels. Its mistakes are partly others."""
    seen = look_at(network, cv2.flip(frame, 1), rows, scale, least_score).found
    return Detections(mirrored_boxes(seen.boxes, frame.shape[1]), seen.scores)


def agreed(
    first: Detections, second: Detections, share_of: Callable[[np.ndarray], np.ndarray], frame: np.ndarray, least: float
) -> Detections:
    """The boxes of two looks, scored by both. `share_of(boxes)` is the second's share in each score, which may be 0."""
    second = Detections(*merge_boxes(second.boxes, second.scores, second.scores**2, frame, least))
    added = second.select(share_of(second.boxes) > 0)
    boxes = np.vstack([first.boxes, added.boxes])
    scores = np.append(first.scores, added.scores)
    shares = share_of(boxes)
    best = np.array(
        [((overlaps(boxes, one.boxes) > _SAME_BOX) * one.scores).max(1, initial=0) for one in (first, second)]
    )
    means = (1 - shares) * best[0] + shares * best[1]
    standing = scores / best.max(0).clip(min=scores)  # the surest box of a ship stays ahead of the rest
    return Detections(*merge_boxes(boxes, np.where(shares > 0, means * standing, scores), scores**2, frame, least))
