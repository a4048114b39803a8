"""Other tools' detectors in ONNX files. The file's metadata and its tensors' names say which kind it is."""

import ast
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.formats.classes import Classes, class_numbers, ship_classes
from shiplab.media.files import PathLike
from shiplab.vision import yolov4
from shiplab.vision.detections import DEFAULT_SCORE, Detections, Thresholds
from shiplab.vision.network import Network
from shiplab.vision.suppression import merge_boxes

BASELINE = "baseline"  # the kind of file that `shiplab train detector --recipe ssd|faster-rcnn` writes

_SUPPORTED = (
    "Supported are YOLOv4, YOLOv5, Ultralytics detect, segment, OBB and pose exports, RT-DETR, D-FINE and RF-DETR."
)
_PADDING = {"yolo": 114, "yolov4-grids": 128, "faster-rcnn": 114}  # the others are trained on stretched pictures
_IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_COCO_BOAT = {80: 8, 91: 9}  # by the number of classes
_MOST_QUERIES = 1000  # a network that suppresses its own repeats gives no more rows
_LEAST_SPAN_PX = 16  # boxes that all lie this near the corner are not in pixels

Outputs = dict[str, np.ndarray]


@dataclass(frozen=True, slots=True)
class _Candidates:
    """Corner boxes in the input's pixels, with either a score for every class or one score and its class."""

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray | None = None


def _corners(centred: np.ndarray, angles: np.ndarray | float = 0.0) -> np.ndarray:
    """The upright boxes round boxes that are given by centre and size, and turned by `angles` in radians."""
    cos, sin = np.abs(np.cos(angles)), np.abs(np.sin(angles))
    half = np.column_stack([centred[:, 2] * cos + centred[:, 3] * sin, centred[:, 2] * sin + centred[:, 3] * cos]) / 2
    return np.hstack([centred[:, :2] - half, centred[:, :2] + half])


def _is_labelled(rows: np.ndarray) -> bool:
    """Whether rows are a box, a score and a class number."""
    return len(rows) <= _MOST_QUERIES and rows.shape[1] >= 6 and bool(np.all(rows[:, 5] % 1 == 0))


class ExportedDetector:
    """Runs another tool's export, and keeps its ship classes."""

    def __init__(self, network: Network, path: PathLike, classes: Classes = None) -> None:
        self._network = network
        self._path = path
        self._task = network.notes.get("task", "detect")
        self._family = self._identify()
        sides = network.input.shape[1:3] if self._family == "yolov4-grids" else network.input.shape[2:]
        try:
            trained = np.broadcast_to(ast.literal_eval(network.notes.get("imgsz", "640")), 2).tolist()
            names = ast.literal_eval(network.notes.get("names", "{}"))
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            self._names = {int(number): str(name) for number, name in pairs}
        except (ValueError, SyntaxError, TypeError) as error:
            raise self._refusal("has `imgsz` or `names` metadata that cannot be read") from error
        self._size = np.array([s if isinstance(s, int) else t for s, t in zip(sides, trained, strict=True)])[::-1]
        self._kept = self._choose_classes(classes)
        self.thresholds = Thresholds.in_notes(network.notes, path)

    def _refusal(self, what: str) -> InputError:
        return InputError(f"{self._path}: {what}. {_SUPPORTED}")

    def _identify(self) -> str:
        session, notes = self._network.session, self._network.notes
        inputs, outputs = (
            {end.name: end.shape for end in ends} for ends in (session.get_inputs(), session.get_outputs())
        )
        if self._network.kind == BASELINE:
            return notes["recipe"]
        if self._task not in ("detect", "segment", "obb", "pose"):
            raise self._refusal(f"is an export for the task `{self._task}`, which gives no boxes")
        if "pred_boxes" in outputs:
            raise self._refusal(
                "is a transformers export without its settings; pass the model's name or folder instead"
            )
        if self._network.input.shape[3:] == [3] and yolov4.is_coco_grids(outputs.values()):
            return "yolov4-grids"
        if len(outputs) > 1 and all(len(shape) > 3 for shape in outputs.values()):
            raise self._refusal(
                "gives raw grids, and the anchors that they need are not in the file. Export it with its boxes "
                "decoded, as pytorch-YOLOv4's demo_darknet2onnx.py does"
            )
        if len(self._network.input.shape) == 4 and self._network.input.shape[1] == 3:
            if len(inputs) == 1 and yolov4.is_decoded(outputs):
                return "yolov4"
            if {"labels", "boxes", "scores"} <= set(outputs) and list(inputs)[1:] == ["orig_target_sizes"]:
                return "d-fine"
            if len(inputs) == 1 and outputs.get("dets", [])[2:] == [4] and len(outputs.get("labels", [])) == 3:
                return "rf-detr"
            first, *others = outputs.values()
            if len(inputs) == 1 and len(first) == 3 and all(len(shape) > 3 for shape in others):
                described = (notes.get("head", "") + notes.get("description", "")).lower().replace("-", "")
                return "rt-detr" if "rtdetr" in described else "yolo"
        raise self._refusal(f"is not a known detector: it takes {inputs} and gives {outputs}")

    def _choose_classes(self, classes: Classes) -> list[int]:
        """The classes to keep. This first run, on a blank picture, also shows up a file that cannot be used."""
        found = self._candidates(np.full((*self._size[::-1], 3), 114, np.uint8))
        if self._names:
            return ship_classes(self._names, classes, self._path)
        if found.labels is not None and not classes:
            raise InputError(
                f"{self._path}: does not name its classes. Pass the ships' numbers with --classes: "
                "8 if it was trained on COCO, or 0 if it knows only ships."
            )
        if found.labels is not None:
            return class_numbers(classes, self._path)
        names = {number: str(number) for number in range(found.scores.shape[1])}
        if len(names) in _COCO_BOAT:
            names[_COCO_BOAT[len(names)]] = "boat"
        return ship_classes(names, classes, self._path)

    def _run(self, picture: np.ndarray) -> Outputs:
        network = self._network
        scaled = picture / np.float32(255)
        if self._family == "rf-detr":
            scaled = (scaled - _IMAGENET[0]) / _IMAGENET[1]
        batch = network.input.shape[0] if isinstance(network.input.shape[0], int) else 1
        layers = scaled if self._family == "yolov4-grids" else cv2.split(scaled)
        planes = np.array([layers] * batch, np.float16 if "16" in network.input.type else np.float32)
        feed: dict[str, Any] = {network.input.name: planes}
        if self._family == "d-fine":
            feed["orig_target_sizes"] = np.tile(self._size, (batch, 1)).astype(np.int64)
        try:
            values = network.run(feed)
        except Exception as error:  # onnxruntime's errors share no base class
            raise self._refusal(f"cannot be run on a picture ({str(error).splitlines()[0]})") from error
        return {end.name: value[0] for end, value in zip(network.session.get_outputs(), values, strict=True)}

    def _candidates(self, picture: np.ndarray) -> _Candidates:
        outputs = self._run(picture)
        whole = np.tile(self._size, 2)
        if self._network.kind == BASELINE:
            return _Candidates(outputs["boxes"].astype(float), outputs["scores"][:, None])
        if self._family in ("yolov4", "yolov4-grids"):
            decode = yolov4.from_decoded if self._family == "yolov4" else yolov4.from_grids
            return _Candidates(*decode(outputs.values(), self._size))
        if self._family == "d-fine":
            return _Candidates(outputs["boxes"].astype(float), outputs["scores"], outputs["labels"])
        if self._family == "rf-detr":
            return _Candidates(_corners(outputs["dets"] * whole), 0.5 + 0.5 * np.tanh(outputs["labels"] / 2))
        rows, *others = outputs.values()
        if self._family == "yolo":
            return self._yolo(rows.astype(float), others)
        boxes = _corners(rows[:, :4] * whole)
        if rows.shape[1] == 6 and _is_labelled(rows):
            return _Candidates(boxes, rows[:, 4], rows[:, 5])
        return _Candidates(boxes, rows[:, 4:])

    def _yolo(self, rows: np.ndarray, others: list[np.ndarray]) -> _Candidates:
        # After the scores come an angle, or the weights of a segment export's masks, or key points.
        masks = next((len(other) for other in others if other.ndim == 3), 0)
        extra = masks + (self._task == "obb")
        if _is_labelled(rows) and (rows.shape[1] == 6 + extra or (self._task == "pose" and len(rows) > rows.shape[1])):
            boxes = _corners(rows, rows[:, 6]) if self._task == "obb" else rows[:, :4]
            found = _Candidates(boxes, rows[:, 4], rows[:, 5])
        else:
            # YOLOv8 puts candidates last and has no objectness; YOLOv5 puts them first and has.
            rows, objectness, first = (rows.T, 1.0, 4) if len(rows) < rows.shape[1] else (rows, rows[:, 4:5], 5)
            count = len(self._names) or rows.shape[1] - first - extra
            if count < 1 or (rows.shape[1] != first + count + extra and self._task != "pose"):
                raise self._refusal(f"gives {rows.shape[1]} numbers a box, which fits no known layout")
            boxes = _corners(rows, rows[:, -1] if self._task == "obb" else 0.0)
            found = _Candidates(boxes, objectness * rows[:, first : first + count])
        if rows[:, :4].any() and np.abs(rows[:, :4]).max() < _LEAST_SPAN_PX:
            raise self._refusal("gives boxes that are not in pixels, as YOLOX and RT-DETR without its metadata do")
        return found

    def __call__(self, image: np.ndarray, least_score: float = DEFAULT_SCORE) -> Detections:
        """The ships in an RGB uint8 image that score at least this, the surest first."""
        size = self._size
        grey = (_PADDING.get(self._family, 0),) * 3
        if self._family in _PADDING:
            size = np.maximum(np.rint(np.multiply(image.shape[1::-1], min(size / image.shape[1::-1]))), 1).astype(int)
        (left, top), (right, bottom) = (self._size - size) // 2, (self._size - size + 1) // 2
        found = self._candidates(
            cv2.copyMakeBorder(
                cv2.resize(image, size.tolist()), top, bottom, left, right, cv2.BORDER_CONSTANT, value=grey
            )
        )
        if found.labels is None:
            scores = found.scores[:, self._kept].max(1)
        else:
            scores = found.scores * np.isin(found.labels, self._kept)
        sure = scores >= least_score
        boxes = (found.boxes[sure] - (left, top, left, top)) * np.tile(image.shape[1::-1] / size, 2) - 0.5
        return Detections(*merge_boxes(boxes, scores[sure].astype(float), np.zeros(len(boxes)), image, least_score))
