"""Loading any detector, and running YOLOv5 or YOLOv8-family exports."""

import ast
from pathlib import Path

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.formats.labels import ship_classes
from shiplab.media.files import PathLike
from shiplab.vision.detections import DEFAULT_SCORE, Detections, Detector
from shiplab.vision.network import BUNDLED, Network, load_network
from shiplab.vision.ship_detector import ShipDetector
from shiplab.vision.suppression import merge_boxes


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
        return Detections(*merge_boxes(boxes, scores[sure], np.zeros(len(boxes)), image, least_score))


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
