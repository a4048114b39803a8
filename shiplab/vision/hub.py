"""Large pretrained models, loaded by name or from a folder. They need the `hub` extra."""

import os
import threading
from typing import Any

import numpy as np

from shiplab.errors import InputError, import_extra
from shiplab.formats.classes import Classes, ship_classes
from shiplab.media.devices import chosen_device
from shiplab.media.images import mask_box
from shiplab.vision.detections import Detections
from shiplab.vision.segmenter import Segment, Segmenter

TORCHVISION_MODELS = {"ssd": "ssd300_vgg16", "faster-rcnn": "fasterrcnn_resnet50_fpn"}


def _torch_device() -> str:
    """Where `--device` puts a PyTorch model."""
    has_gpu = import_extra("torch", "hub").cuda.is_available()
    if chosen_device() == "cuda" and not has_gpu:
        raise InputError("--device is 'cuda' but PyTorch finds no CUDA device. Pass --device cpu.")
    return "cuda" if has_gpu and chosen_device() != "cpu" else "cpu"


def _pretrained(name: str, processor: str, model: str) -> tuple[Any, Any]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    transformers = import_extra("transformers", "hub")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        network = getattr(transformers, model).from_pretrained(name, use_safetensors=True, trust_remote_code=False)
        return getattr(transformers, processor).from_pretrained(name, trust_remote_code=False), network.eval()
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"{name}: is not an .onnx file, nor a model of this kind that could be loaded ({reason})."
        ) from error


def _ships(result: dict[str, Any], classes: list[int], least_score: float) -> Detections:
    """From corner-origin boxes with labels, as transformers and torchvision both give them."""
    boxes, scores, labels = (result[key].cpu().numpy() for key in ("boxes", "scores", "labels"))
    found = Detections(boxes.astype(float) - 0.5, scores.astype(float))
    wanted = (found.scores >= least_score) & np.isin(labels, classes)
    return found.select(np.flatnonzero(wanted)[np.argsort(-found.scores[wanted], kind="stable")])


class SamSegmenter:
    """SAM 2.1, prompted with the box of each ship that `finder` finds."""

    def __init__(self, name: str, finder: Segmenter) -> None:
        (self._processor, self._model), self._finder = _pretrained(name, "Sam2Processor", "Sam2Model"), finder
        self._model.to(_torch_device())
        self._one_at_a_time = threading.Lock()

    def __call__(self, image: np.ndarray) -> list[Segment]:
        """The ships in an RGB uint8 image, the largest first."""
        import torch

        found = [(segment, box) for segment in self._finder(image) if (box := mask_box(segment.coverage > 127))]
        if not found:
            return []
        prompts = [(np.add(box, 0.5) + (segment.left, segment.top) * 2).tolist() for segment, box in found]
        with self._one_at_a_time, torch.no_grad():
            inputs = self._processor(images=image, input_boxes=[prompts], return_tensors="pt")
            masks = self._model(**inputs.to(self._model.device), multimask_output=False).pred_masks
            logits = self._processor.post_process_masks(masks, inputs["original_sizes"], binarize=False)[0][:, 0]
        coverages = (255 * logits.sigmoid()).round().byte().cpu().numpy()
        return [Segment(coverage[s.window], s.left, s.top) for coverage, (s, _) in zip(coverages, found, strict=True)]


class HubDetector:
    """Any object detector that transformers loads, such as facebook/detr-resnet-50."""

    def __init__(self, name: str, classes: Classes = None) -> None:
        self.processor, self.model = _pretrained(name, "AutoImageProcessor", "AutoModelForObjectDetection")
        self._classes = ship_classes(self.model.config.id2label, classes, name)
        self._device = _torch_device()

    def __call__(self, image: np.ndarray, least_score: float) -> Detections:
        """The ships in an RGB uint8 image that score at least this, the surest first."""
        import torch

        with torch.no_grad():
            outputs = self.model.to(self._device)(**self.processor(images=image, return_tensors="pt").to(self._device))
        result = self.processor.post_process_object_detection(outputs, threshold=0, target_sizes=[image.shape[:2]])[0]
        return _ships(result, self._classes, least_score)


class TorchvisionDetector:
    """The speed paper's baselines, with torchvision's COCO weights, which it downloads on first use."""

    def __init__(self, name: str, classes: Classes = None) -> None:
        models = import_extra("torchvision.models", "hub")
        weights = models.get_model_weights(TORCHVISION_MODELS[name]).DEFAULT
        try:
            self._model = models.get_model(TORCHVISION_MODELS[name], weights=weights).eval()
        except OSError as error:
            raise InputError(
                f"--detector {name}: its weights cannot be downloaded from {weights.url} ({error})."
            ) from error
        self._device = _torch_device()
        self._model.to(self._device)
        self._classes = ship_classes(dict(enumerate(weights.meta["categories"])), classes, name)

    def __call__(self, image: np.ndarray, least_score: float) -> Detections:
        """The ships in an RGB uint8 image that score at least this, the surest first."""
        import torch

        with torch.no_grad():
            picture = torch.from_numpy(image).to(self._device).permute(2, 0, 1) / 255
            return _ships(self._model([picture])[0], self._classes, least_score)
