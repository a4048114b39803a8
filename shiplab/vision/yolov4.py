"""The outputs of YOLOv4's two common exports, as boxes and class scores."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

# From yolov4.cfg, finest grid first. A file of raw grids does not hold them, so they are right only for COCO's weights.
_ANCHORS_PX = np.reshape([12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401], (3, 3, 2))
_CENTRE_SCALES = (1.2, 1.1, 1.05)
_COCO_CELL = [3, 85]
_MOST_LOG_SIZE = 10.0


def is_decoded(shapes: Mapping[str, Sequence[Any]]) -> bool:
    """Whether outputs are boxes (batch, n, 1, 4) and scores (batch, n, classes), as from pytorch-YOLOv4.

    An export for any size of batch states none of those sizes, and is known by its names.
    """
    if sorted(map(len, shapes.values())) != [3, 4]:
        return False
    return set(shapes) == {"boxes", "confs"} or list(max(shapes.values(), key=len)[2:]) == [1, 4]


def is_coco_grids(shapes: Collection[Sequence[Any]]) -> bool:
    """Whether outputs are three grids (batch, rows, columns, 3, 85), as in the ONNX Model Zoo's file."""
    return [list(shape[3:]) for shape in shapes] == [_COCO_CELL] * len(_ANCHORS_PX)


def from_decoded(outputs: Collection[np.ndarray], size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Corner boxes in the pixels of an input of (width, height), and their scores."""
    scores, boxes = sorted(outputs, key=np.ndim)
    return boxes[:, 0] * np.tile(size, 2), scores


def from_grids(outputs: Collection[np.ndarray], size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same from grids, whose places and sizes are raw and whose chances are not."""
    boxes = []
    scores = []
    for grid, anchors, scale in zip(sorted(outputs, key=len, reverse=True), _ANCHORS_PX, _CENTRE_SCALES, strict=True):
        cells = np.moveaxis(np.indices(grid.shape[:2])[::-1], 0, -1)[:, :, None]
        centres = (cells + 0.5 + scale * np.tanh(grid[..., :2] / 2) / 2) * size / grid.shape[1::-1]
        halves = anchors * np.exp(np.minimum(grid[..., 2:4], _MOST_LOG_SIZE)) / 2
        boxes.append(np.concatenate([centres - halves, centres + halves], -1).reshape(-1, 4))
        scores.append((grid[..., 4:5] * grid[..., 5:]).reshape(len(boxes[-1]), -1))
    return np.vstack(boxes), np.vstack(scores)
