"""Detectors in ONNX: the bundled one, and YOLOv5 or YOLOv8-family exports."""

import ast
from collections import deque
from pathlib import Path

import cv2
import numpy as np

from shiplab.compiled import kernel
from shiplab.errors import InputError
from shiplab.formats.labels import ship_classes
from shiplab.geometry.boxes import areas, intersections, overlaps
from shiplab.media.files import PathLike
from shiplab.media.images import resize
from shiplab.vision.detections import Detections, Detector
from shiplab.vision.network import BUNDLED, Network, load_network
from shiplab.vision.scales import FINE_LARGEST_PX, FINE_PIXELS, WHOLE_PIXELS

DEFAULT_SCORE = 0.4
_MOST_CANDIDATES = 1000
_SURVEY_S = 1.0
_SURE, _MOST_CHECKED, _CHECK_PX = 0.8, 6, 100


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


def _merge(
    boxes: np.ndarray, scores: np.ndarray, weights: np.ndarray, image: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One box a ship, inside the image and the surest first, with the index that each came from."""
    order = np.argsort(-scores, kind="stable")[:_MOST_CANDIDATES]
    means, leads = _cluster(
        np.clip(boxes[order], -0.5, np.tile(image.shape[1::-1], 2) - 0.5), weights[order].astype(float)
    )
    return means[leads], order[leads]


class ShipDetector:
    """The bundled network, or one from `shiplab train detector`.

    It looks twice: at a small copy for large ships, and at a fine one for small ships. Doubtful boxes then get a
    close-up each.
    """

    def __init__(self, network: Network) -> None:
        self._network = network

    def _look(self, picture: np.ndarray, image: np.ndarray, least_score: float) -> tuple[np.ndarray, ...]:
        """For a scaled copy of the image: boxes in the image, scores, longer sides in the copy, and features."""
        size = np.array(picture.shape[1::-1])
        rows, features = self._network(picture, 32)
        scores = 1 / (1 + np.exp(-rows[0, :, 4].clip(-30, 30)))
        boxes, scores = rows[0, scores >= least_score, :4].astype(float), scores[scores >= least_score]
        sides = (boxes[:, 2:] - boxes[:, :2]).max(1)
        return (boxes + 0.5) * np.tile(image.shape[1::-1] / size, 2) - 0.5, scores, sides, features

    def _second_opinion(self, image: np.ndarray, box: np.ndarray) -> float:
        """The score of the same box in a mirrored close-up. Ships survive that better than things on the shore do."""
        sides = box[2:] - box[:2]
        reach = np.maximum(0.85 * sides, np.array([0.6, 0.45]) * max(sides.max(), 45))
        low, high = (
            np.clip((box[:2] + box[2:]) / 2 + sign * reach, 0, image.shape[1::-1]).astype(int) for sign in (-1, 1)
        )
        crop = cv2.flip(image[low[1] : max(high[1], low[1] + 1), low[0] : max(high[0], low[0] + 1)], 1)
        size = np.maximum(np.rint(np.multiply(crop.shape[1::-1], min(_CHECK_PX / sides.max(), 2))), 1).astype(int)
        boxes, scores, _, _ = self._look(resize(crop, (size[0], size[1])), crop, 0.02)
        mirrored = np.array([[high[0] - 1 - box[2], box[1] - low[1], high[0] - 1 - box[0], box[3] - low[1]]])
        return float(scores[overlaps(mirrored, boxes)[0] > 0.45].max(initial=0))

    def __call__(self, image: np.ndarray, least_score: float = DEFAULT_SCORE, rows: slice = slice(None)) -> Detections:
        """The ships in an RGB uint8 image, or in some `rows` of it, that score at least this, the surest first."""
        height, width = image.shape[:2]
        whole, fine = (WHOLE_PIXELS / (width * height)) ** 0.5, min((FINE_PIXELS / (width * height)) ** 0.5, 1)
        floor, scale, image, height = 0.6 * least_score, whole, image[rows], len(image[rows])
        small_size, fine_size = ((max(round(width * s), 1), max(round(height * s), 1)) for s in (whole, fine))
        finely = cv2.resize(image, fine_size) if fine > 0.5 else resize(image, fine_size)  # area averaging is slow here
        boxes, scores, sides, features = self._look(resize(finely, small_size), image, floor)
        weights = scores**2
        if fine > 1.3 * whole:
            large = sides * fine / whole > 0.6 * FINE_LARGEST_PX
            small_boxes, small_scores, sides, features = self._look(finely, image, floor)
            small, scale = sides < FINE_LARGEST_PX, fine
            # Up close, a funnel or a lifeboat can pass for a ship of its own.
            within = intersections(small_boxes, boxes[large]) / np.maximum(areas(small_boxes), 1e-9)[:, None]
            part = (within > 0.8) & (overlaps(small_boxes, boxes[large]) < 0.45)
            small_scores = small_scores * (1 - 0.6 * (part * scores[large]).max(1, initial=0))
            boxes, scores = np.vstack([boxes[large], small_boxes[small]]), np.append(scores[large], small_scores[small])
            weights = np.append(weights[large], 4 * small_scores[small] ** 2)
        boxes, kept = _merge(boxes, scores, weights, image)
        scores = scores[kept].astype(float)
        for index in np.flatnonzero((scores < _SURE) & (scores > 0.2))[:_MOST_CHECKED]:
            scores[index] = min(scores[index], (scores[index] + 2 * self._second_opinion(image, boxes[index])) / 3)
        cells = ((boxes + 0.5) * scale / 16).astype(int)
        looks = np.reshape(
            [
                features[:, top : bottom + 1, left : right + 1].mean((1, 2))
                for left, top, right, bottom in np.minimum(cells, np.tile(features.shape[:0:-1], 2) - 1)
            ],
            (len(boxes), len(features)),
        )
        found = Detections(
            boxes + np.tile((0, rows.start or 0), 2), scores, looks / np.linalg.norm(looks, axis=1, keepdims=True)
        )
        return found.select(np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= least_score)])


class _Watcher:
    """Surveys one frame in `every`, and between them looks only at the rows where it last saw ships."""

    def __init__(self, detector: ShipDetector, every: int) -> None:
        self._detector, self._every, self._calls = detector, every, 0
        self._lately: deque[np.ndarray] = deque(maxlen=2 * every)

    def __call__(self, image: np.ndarray, least_score: float = DEFAULT_SCORE) -> Detections:
        rows = slice(None)
        if self._calls % self._every and len(boxes := np.concatenate(self._lately)):
            margin = 0.04 * len(image) + 0.3 * (boxes[:, 3] - boxes[:, 1])
            rows = slice(max(int(np.min(boxes[:, 1] - margin)), 0), int(np.max(boxes[:, 3] + margin)) + 1)
        found = self._detector(image, least_score, rows)
        self._calls += 1
        self._lately.append(found.boxes)
        return found


def for_video(detector: Detector, step_s: float) -> Detector:
    """A detector for one video's frames, this far apart. The bundled kind then skips empty sky and sea."""
    return _Watcher(detector, max(round(_SURVEY_S / step_s), 1)) if isinstance(detector, ShipDetector) else detector


class YoloDetector:
    """An ONNX export from YOLOv5, or from the YOLOv8 family with or without its own suppression."""

    def __init__(self, network: Network, path: PathLike) -> None:
        self._network, self._path = network, path
        shape = network.input.shape
        if len(shape) != 4 or shape[1] != 3 or len(network.session.get_outputs()[0].shape) != 3:
            raise InputError(f"{path}: is neither a shiplab detector nor a YOLOv5 or YOLOv8-family detection export.")
        trained = ast.literal_eval(network.notes.get("imgsz", "[640, 640]"))
        self._size = np.array([s if isinstance(s, int) else t for s, t in zip(shape[2:], trained, strict=True)])[::-1]
        names = ast.literal_eval(network.notes.get("names", "{}"))
        self._names: dict[int, str] = dict(enumerate(names)) if isinstance(names, list) else names

    def __call__(self, image: np.ndarray, least_score: float = DEFAULT_SCORE) -> Detections:
        """The ships in an RGB uint8 image that score at least this, the surest first."""
        size = np.maximum(np.rint(np.multiply(image.shape[1::-1], min(self._size / image.shape[1::-1]))), 1).astype(int)
        (left, top), (right, bottom) = (self._size - size) // 2, (self._size - size + 1) // 2
        boxed = cv2.copyMakeBorder(
            cv2.resize(image, size.tolist()), top, bottom, left, right, cv2.BORDER_CONSTANT, value=(114,) * 3
        )
        rows = self._network(boxed / np.float32(255))[0].astype(float)
        classes = ship_classes(self._names)
        if rows.shape[1] == 6 and len(rows) <= 1000 and np.all(rows[:, 5] % 1 == 0):  # corners, score and class
            boxes, scores = rows[:, :4], rows[:, 4] * (np.isin(rows[:, 5], classes) if classes else 1)
        else:
            # YOLOv8 puts candidates last and has no objectness; YOLOv5 puts them first and has.
            rows, objectness, first = (rows.T, 1.0, 4) if len(rows) < rows.shape[1] else (rows, rows[:, 4], 5)
            per_class = rows[:, first : first + len(self._names) if self._names else None]
            if not self._names and per_class.shape[1] == 80:
                classes = [8]  # COCO's boat
            scores = objectness * per_class[:, classes or slice(None)].max(1)
            boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])
        sure = scores >= least_score
        boxes = (boxes[sure] - (left, top, left, top)) * np.tile(image.shape[1::-1] / size, 2) - 0.5
        boxes, kept = _merge(boxes, scores[sure], np.zeros(len(boxes)), image)
        return Detections(boxes, scores[sure][kept])


def load_detector(model: PathLike | Detector | None = None) -> Detector:
    """The bundled detector, an ONNX file, `ssd` or `faster-rcnn` from torchvision, or a hub model's name or folder."""
    if callable(model):
        return model
    model = BUNDLED / "detector.onnx" if model is None else model
    if Path(model).suffix.lower() == ".pt":
        raise InputError(f"{model}: is a pickled checkpoint. Export it to ONNX with the tool that trained it.")
    if Path(model).suffix.lower() == ".onnx" or Path(model).is_file():
        network = load_network(model)
        return ShipDetector(load_network(model, "detector")) if network.kind else YoloDetector(network, model)
    from shiplab.vision import hub

    return hub.TorchvisionDetector(str(model)) if str(model) in hub.TORCHVISION_MODELS else hub.HubDetector(str(model))
