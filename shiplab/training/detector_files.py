"""The detector's and the checker's ONNX files. The detector's keeps its layers' names, so training can go on."""

import copy
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from shiplab.training.checker_network import CheckerNetwork
from shiplab.training.detector_network import DetectorNetwork
from shiplab.training.export import save_onnx, traced
from shiplab.training.layers import GREY, SPREAD
from shiplab.training.quantiser import constants, quantised
from shiplab.vision.detections import Thresholds
from shiplab.vision.scales import CHECK_PX

_PACKED_FROM = 3_500  # values in a layer; smaller layers are the sensitive ones, and cost little
_HALVED_FROM = 200
_LANES = 16


def _pack(graph: onnx.GraphProto, names: Collection[str] | None = None) -> None:
    """Store large layers as bytes with a scale a channel, and others in half. onnxruntime restores them on loading."""
    for tensor in [one for one in graph.initializer if names is None or one.name in names]:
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
    outputs = {output.name for output in graph.output}
    traced_names = [name for node in graph.node for name in node.output if "/" in name and name not in outputs]
    short = {name: f"/{index}" for index, name in enumerate(traced_names)}
    for node in graph.node:
        node.name = ""
        node.input[:] = [short.get(name, name) for name in node.input]
        node.output[:] = [short.get(name, name) for name in node.output]


def _widened(model: DetectorNetwork) -> DetectorNetwork:
    """A copy with idle channels added up to multiples of 16, which onnxruntime's fast byte kernels need."""

    def wider(count: int) -> int:
        return count if count < _LANES else -(-count // _LANES) * _LANES

    model = copy.deepcopy(model).cpu()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.BatchNorm2d):
            for name, tensor in layer.state_dict(keep_vars=True).items():
                padding = [side for count in tensor.shape[::-1] for side in (0, wider(count) - count)]
                tensor.data = torch.nn.functional.pad(tensor.data, padding, value=float(name == "running_var"))
        if isinstance(layer, torch.nn.Conv2d):
            layer.groups = wider(layer.groups)
    return model


def write_detector(
    model: DetectorNetwork, path: Path, notes: dict[str, str], samples: Iterable[np.ndarray] | None = None
) -> None:
    """Write a detector that takes one picture of any size.

    Given RGB samples of what it will see, a detector with the bundled encoder is written to work in bytes.
    """
    model = model if samples is None else _widened(model)
    network = traced(model, torch.zeros(1, 3, 128, 160), ["boxes", "features", "surfaces"], any_size=True, fold=False)
    if samples is not None:
        network = quantised(network, samples, GREY, SPREAD)
    _pack(network.graph, model.state_dict())
    save_onnx(network, path, Thresholds().as_notes() | notes)


def read_detector(path: Path, model: DetectorNetwork) -> None:
    """Give a network the weights in a file from `write_detector`."""
    stored = constants(onnx.load(path).graph)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point() and not name.startswith("checker."):
            tensor.copy_(torch.tensor(stored[name][tuple(map(slice, tensor.shape))]))


def read_checker(path: Path, model: CheckerNetwork) -> None:
    """Give a network the weights in a file from `write_checker`, which keeps its matrices in order."""
    graph = onnx.load(path).graph
    stored = constants(graph)
    matrices = [node.input[1].removesuffix("_quantized") for node in graph.node if node.op_type == "MatMulInteger"]
    layers = [name for name, layer in model.named_modules() if isinstance(layer, torch.nn.Linear)]
    for layer, matrix in zip(layers, matrices, strict=True):
        stored[f"{layer}.weight"] = (stored[f"{matrix}_quantized"] * stored[f"{matrix}_scale"]).T
    for name, tensor in model.state_dict().items():
        if not name.startswith("trunk.norm."):  # the checker has its own
            tensor.copy_(torch.tensor(stored[name]))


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
