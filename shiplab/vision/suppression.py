"""From a network's many boxes to one a ship."""

import numpy as np

from shiplab.compiled import kernel

_MOST_CANDIDATES = 1000


@kernel
def _cluster(boxes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take boxes in order, each with those that repeat it. Returns the weighted means, and which boxes led."""
    sizes = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    free, leads, means = (
        (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1]),
        np.zeros(len(boxes), np.bool_),
        boxes.copy(),
    )
    for i in range(len(boxes)):
        leads[i], total = free[i], weights[i]
        for j in range(i + 1, len(boxes) if free[i] else 0):
            across = min(boxes[i, 2], boxes[j, 2]) - max(boxes[i, 0], boxes[j, 0])
            shared = max(across, 0.0) * max(min(boxes[i, 3], boxes[j, 3]) - max(boxes[i, 1], boxes[j, 1]), 0.0)
            overlap = shared / (sizes[i] + sizes[j] - shared)
            if free[j] and overlap > 0.65 and weights[j] > 0:
                total += weights[j]
                means[i] += (boxes[j] - means[i]) * (weights[j] / total)
            # One box within another on the same waterline is the same ship, with or without its mast or its bow.
            level = abs(boxes[i, 3] - boxes[j, 3]) < 1 + 0.08 * min(
                boxes[i, 3] - boxes[i, 1], boxes[j, 3] - boxes[j, 1]
            )
            free[j] &= overlap <= 0.5 and not (level and shared > 0.8 * min(sizes[i], sizes[j]))
    return means, leads


def merge_boxes(
    boxes: np.ndarray, scores: np.ndarray, weights: np.ndarray, image: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One box a ship, inside the image and the surest first, with the index that each came from."""
    order = np.argsort(-scores, kind="stable")[:_MOST_CANDIDATES]
    means, leads = _cluster(
        np.clip(boxes[order], -0.5, np.tile(image.shape[1::-1], 2) - 0.5), weights[order].astype(float)
    )
    return means[leads], order[leads]
