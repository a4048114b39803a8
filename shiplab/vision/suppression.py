"""From a network's many boxes to one a ship."""

import numpy as np

from shiplab.compiled import kernel
from shiplab.geometry.boxes import overlaps
from shiplab.vision.detections import Detections

_MOST_CANDIDATES = 1000
_NESTED = 0.3  # of its score is left to a box that is probably part of another


@kernel
def _cluster(boxes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take boxes in order, each with those that repeat it. Returns the weighted means, and each score's share left."""
    sizes, means = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]), boxes.copy()
    shares = 1.0 * ((boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1]))
    for i in range(len(boxes)):
        total = weights[i]
        for j in range(i + 1, len(boxes) if shares[i] else 0):
            if shares[j] == 0 or shares[j] > shares[i]:
                continue
            across = min(boxes[i, 2], boxes[j, 2]) - max(boxes[i, 0], boxes[j, 0])
            shared = max(across, 0.0) * max(min(boxes[i, 3], boxes[j, 3]) - max(boxes[i, 1], boxes[j, 1]), 0.0)
            overlap = shared / (sizes[i] + sizes[j] - shared)
            if overlap > 0.65 and weights[j] > 0:
                total += weights[j]
                means[i] += (boxes[j] - means[i]) * (weights[j] / total)
            # One box within another on the same waterline is mostly the same ship, without its mast or its bow.
            # A far smaller one is a boat in front.
            height = min(boxes[i, 3] - boxes[i, 1], boxes[j, 3] - boxes[j, 1])
            nested = shared > 0.8 * min(sizes[i], sizes[j]) and overlap > 0.15
            if overlap > 0.5:
                shares[j] = 0
            elif abs(boxes[i, 3] - boxes[j, 3]) < 1 + 0.08 * height and nested:
                shares[j] = _NESTED
    return means, shares


def merge_boxes(
    boxes: np.ndarray, scores: np.ndarray, weights: np.ndarray, image: np.ndarray, least_score: float
) -> tuple[np.ndarray, np.ndarray]:
    """One box and score a ship, inside the image and the surest first. Repeats are averaged by their `weights`."""
    order = np.argsort(-scores, kind="stable")[:_MOST_CANDIDATES]
    means, shares = _cluster(
        np.clip(boxes[order], -0.5, np.tile(image.shape[1::-1], 2) - 0.5), weights[order].astype(float)
    )
    scores = scores[order] * shares
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero((scores >= least_score) & (shares > 0))]
    return means[order], scores[order]


def merge_detections(found: Detections, weights: np.ndarray, image: np.ndarray, least_score: float) -> Detections:
    """As `merge_boxes`. Each box keeps the appearance of the given one that it overlaps most."""
    boxes, scores = merge_boxes(found.boxes, found.scores, weights, image, least_score)
    sources = overlaps(boxes, found.boxes).argmax(1) if len(boxes) else np.zeros(0, int)
    return Detections(boxes, scores, found.select(sources).features)
