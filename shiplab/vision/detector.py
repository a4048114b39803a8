"""Loading any detector."""

from pathlib import Path

from shiplab.errors import InputError
from shiplab.formats.classes import Classes, ship_classes
from shiplab.media.files import PathLike
from shiplab.vision.detections import Detector
from shiplab.vision.exports import BASELINE, ExportedDetector
from shiplab.vision.network import BUNDLED, load_network
from shiplab.vision.ship_detector import ShipDetector


def load_detector(model: PathLike | Detector | None = None, classes: Classes = None) -> Detector:
    """The bundled detector, an ONNX file, `ssd` or `faster-rcnn` from torchvision, or a hub model's name or folder.

    `classes` names those of another tool's model that count as ships.
    """
    if callable(model):
        return model
    model = BUNDLED / "detector.onnx" if model is None else model
    if Path(model).suffix.lower() in (".pt", ".pth"):
        raise InputError(f"{model}: is a pickled checkpoint. Export it to ONNX with the tool that trained it.")
    if Path(model).suffix.lower() == ".onnx" or Path(model).is_file():
        network = load_network(model)
        if not network.kind or network.kind == BASELINE:
            return ExportedDetector(network, model, classes)
        ship_classes({0: "ship"}, classes, "shiplab's detector")
        return ShipDetector(load_network(model, "detector"))
    from shiplab.vision import hub

    return (hub.TorchvisionDetector if str(model) in hub.TORCHVISION_MODELS else hub.HubDetector)(str(model), classes)
