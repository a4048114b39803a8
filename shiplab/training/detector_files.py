"""The detector's and the checker's ONNX files. The detector's keeps its layers' names, so training can go on."""

import math
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from shiplab.training.checker_network import CheckerNetwork
from shiplab.training.detector_network import DetectorNetwork
from shiplab.training.export import save_onnx, traced
from shiplab.vision.scales import CHECK_PX

_PACKED_FROM = 3_500  # values in a layer; smaller layers are the sensitive ones, and cost little
_HALVED_FROM = 200


def _pack(graph: onnx.GraphProto) -> None:
    """Store large layers as bytes with a scale a channel, and others in half. onnxruntime restores them on loading."""
    for tensor in list(graph.initializer):
        name, values = tensor.name, numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.ndim in (2, 4) and values.size >= _PACKED_FROM:
            scale = np.maximum(
                np.abs(values).max(tuple(range(1, values.ndim)), keepdims=True), np.float32(1e-12)
            ) / np.float32(127)
            tensor.CopyFrom(numpy_helper.from_array(np.rint(values / scale).astype(np.int8), f"{name}:bytes"))
            graph.initializer.append(numpy_helper.from_array(scale, f"{name}:scale"))
            graph.node.insert(0, helper.make_node("Mul", [f"{name}:whole", f"{name}:scale"], [name]))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [f"{name}:whole"], to=onnx.TensorProto.FLOAT))
        elif values.dtype == np.float32 and values.size >= _HALVED_FROM and not name.endswith(("_scale", "_var")):
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}:half"))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    for node in graph.node:
        node.name = ""


def write_detector(model: DetectorNetwork, path: Path, notes: dict[str, str]) -> None:
    """Write a detector that takes one picture of any size."""
    network = traced(model, torch.zeros(1, 3, 128, 160), ["boxes", "features", "surfaces"], any_size=True, fold=False)
    _pack(network.graph)
    save_onnx(network, path, notes)


def read_detector(path: Path, model: DetectorNetwork, share: float = 1.0) -> None:
    """Move a network's weights by this share of the way to those in a file from `write_detector`."""
    graph = onnx.load(path).graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type in ("Identity", "Cast", "Mul") and all(name in stored for name in node.input):
            stored[node.output[0]] = math.prod(stored[name].astype(np.float32) for name in node.input)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point() and not name.startswith("checker."):
            tensor.lerp_(torch.tensor(stored[name]).to(tensor), share)


def write_checker(model: CheckerNetwork, path: Path, notes: dict[str, str]) -> None:
    """Write a checker whose matrices are bytes, which also doubles its speed."""
    from onnxruntime.quantization import QuantType, quantize_dynamic

    network = traced(model, torch.zeros(1, 4, CHECK_PX, CHECK_PX), ["verdict"], any_size=False)
    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder) / "checker.onnx"
        # Seven bits, because processors without VNNI overflow on eight.
        quantize_dynamic(network, small, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)
        network = onnx.load(small)
    del network.graph.value_info[:]
    _pack(network.graph)
    save_onnx(network, path, notes | {"shiplab": "checker"})
