"""A second opinion on a box, from a stronger network in a close-up."""

from pathlib import Path

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.media.images import resize
from shiplab.vision.network import BUNDLED, Network, load_network
from shiplab.vision.scales import CHECK_GREY, CHECK_PX, check_sides

BUNDLED_CHECKER = "bundled"


def checker_of(detector: Network) -> Network | None:
    """The checker that a detector's file names: the bundled one, or a file beside it."""
    if not (name := detector.notes.get("checker")):
        return None
    path = BUNDLED / "detector.checker.onnx" if name == BUNDLED_CHECKER else detector.path.with_name(Path(name).name)
    if not path.is_file():
        raise InputError(f"{detector.path}: needs its checker, {path.name}, in the same folder. Copy that too.")
    return load_network(path, "checker")


def close_up(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The checker's input: RGB round the box, grey beyond the image, and the share of each pixel that is in the box."""
    sides = box[2:] - box[:2]
    window = np.array(check_sides(*sides))
    start = (box[:2] + box[2:] + 1 - window) / 2
    low = np.clip(np.floor(start) - 1, 0, np.subtract(image.shape[1::-1], 1)).astype(int)
    high = np.clip(np.ceil(start + window) + 1, low + 1, image.shape[1::-1]).astype(int)
    size = np.maximum(np.rint((high - low) * np.minimum(CHECK_PX / window, 1)), 1).astype(int)
    part = resize(image[low[1] : high[1], low[0] : high[0]], (size[0], size[1]))
    step = (high - low) / size * CHECK_PX / window
    matrix = np.column_stack([np.diag(step), (low - start) * CHECK_PX / window + step / 2 - 0.5])
    colours = cv2.warpAffine(part, matrix, (CHECK_PX, CHECK_PX), borderValue=(CHECK_GREY,) * 3)
    from_middle = np.abs(np.arange(CHECK_PX) - (CHECK_PX - 1) / 2)
    across, down = np.clip((sides / window * CHECK_PX / 2)[:, None] + 0.5 - from_middle, 0, 1)
    return np.dstack([colours, np.outer(down, across)]).astype(np.float32)


def check(network: Network, image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The moves of a box's left, top, right and bottom that would fit it best, in its own sides, and a logit."""
    return network(close_up(image, box))[0].astype(float)


def check_all(network: Network, image: np.ndarray, boxes: np.ndarray) -> list[np.ndarray]:
    """`check` for several boxes, on all the cores or in one run of a GPU."""
    return [outputs[0].astype(float) for outputs in network.batch([close_up(image, box) for box in boxes])]
