"""Networks as self-describing ONNX files."""

import io
import warnings

import numpy as np
import onnx
import torch

from shiplab.media.files import PathLike, atomic


def export_onnx(
    model: torch.nn.Module, path: PathLike, notes: dict[str, str], example: torch.Tensor, outputs: list[str]
) -> None:
    """Write a network that takes one picture of any size. Weights are stored in half precision and run in full."""
    buffer = io.BytesIO()
    sides = {2: "height", 3: "width"}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.cpu().eval(),
            (example,),
            buffer,
            input_names=["rgb"],
            output_names=outputs,
            dynamic_axes={"rgb": sides} | {name: {axis: f"{name}_{axis}" for axis in (1, 2, 3)} for name in outputs},
            opset_version=17,
            dynamo=False,
        )
    network = onnx.load_from_string(buffer.getvalue())
    for tensor in network.graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size > 1024 and np.abs(values).max() < 6e4:
            name = tensor.name
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            network.graph.node.insert(
                0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            )
    onnx.helper.set_model_props(network, notes)
    with atomic(path, durable=True) as partial:
        partial.write_bytes(network.SerializeToString())
