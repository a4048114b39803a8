"""Networks as self-describing ONNX files."""

import io
import warnings

import numpy as np
import onnx
import torch

from shiplab.media.files import PathLike, atomic
from shiplab.vision.network import FORMAT_VERSION


def traced(
    model: torch.nn.Module, example: torch.Tensor, outputs: list[str], any_size: bool, fold: bool = True
) -> onnx.ModelProto:
    """A network whose input is `rgb`. Unless told not to, it folds batch normalisation into the layers before it."""
    buffer = io.BytesIO()
    axes = {"rgb": {2: "height", 3: "width"}} | {name: {n: f"{name}_{n}" for n in (1, 2, 3)} for name in outputs}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.cpu().eval(),
            (example,),
            buffer,
            input_names=["rgb"],
            output_names=outputs,
            dynamic_axes=axes if any_size else None,
            do_constant_folding=fold,
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


def save_onnx(network: onnx.ModelProto, path: PathLike, notes: dict[str, str]) -> None:
    """Write a network with its metadata."""
    onnx.helper.set_model_props(network, notes | {"format_version": str(FORMAT_VERSION)})
    with atomic(path, durable=True) as partial:
        partial.write_bytes(network.SerializeToString())


def export_onnx(
    model: torch.nn.Module, path: PathLike, notes: dict[str, str], example: torch.Tensor, outputs: list[str]
) -> None:
    """Write a network that takes one picture of any size. Weights are stored in half precision and run in full."""
    network = traced(model, example, outputs, any_size=True)
    for tensor in network.graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size > 1024 and np.abs(values).max() < 6e4:
            name = tensor.name
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            network.graph.node.insert(
                0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            )
    save_onnx(network, path, notes)
