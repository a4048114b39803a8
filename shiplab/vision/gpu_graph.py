"""Rewriting a network for a GPU: integer layers in floats, and many crops at once.

ONNX Runtime's CUDA provider has no kernels for integer layers, so their data would cross to the CPU and back at each.
"""

from collections.abc import Collection, Iterator

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

_FLOAT_KINDS = {"QLinearAdd": "Add", "QLinearMul": "Mul", "QLinearGlobalAveragePool": "GlobalAveragePool"}


class _Graph:
    """A graph's constants by name, and a way to add more."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        self._tensors |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self._tensors[name])

    def store(self, name: str, values: np.ndarray) -> str:
        self._graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def set_nodes(self, nodes: list[NodeProto]) -> None:
        """Replace the nodes, and drop the weights that none reads."""
        read = {name for node in nodes for name in node.input}
        weights = [tensor for tensor in self._graph.initializer if tensor.name in read]
        self._graph.CopyFrom(helper.make_graph(nodes, self._graph.name, self._graph.input, self._graph.output, weights))


def _static_layer(node: NodeProto, graph: _Graph) -> Iterator[NodeProto]:
    """Bytes in and out, with floats between. Each tensor comes as three inputs: itself, its step and its zero."""
    name = node.output[0]
    given = list(node.input)
    operands = [f"{name}/first"]
    yield helper.make_node("DequantizeLinear", given[:3], operands[:1])
    if node.op_type == "QLinearConv":
        whole, steps, zeros = (graph[one].astype(np.float32) for one in given[3:6])
        weights = (whole - zeros.reshape(-1, 1, 1, 1)) * steps.reshape(-1, 1, 1, 1)
        operands.append(graph.store(f"{name}/weights", weights))
        for bias in given[8:]:
            operands.append(graph.store(f"{name}/bias", graph[bias].astype(np.float32) * steps * graph[given[1]]))
        layer = helper.make_node("Conv", operands, [f"{name}/float"])
        layer.attribute.extend(node.attribute)
        yield layer
    else:
        if len(given) > 5:
            operands.append(f"{name}/second")
            yield helper.make_node("DequantizeLinear", given[3:6], operands[1:])
        yield helper.make_node(_FLOAT_KINDS[node.op_type], operands, [f"{name}/float"])
    yield helper.make_node("QuantizeLinear", [f"{name}/float", *given[:8][-2:]], [name])


def _is_static_layer(node: NodeProto, graph: _Graph) -> bool:
    if node.op_type == "QLinearConv":
        return all(name in graph for name in node.input[1:]) and graph[node.input[3]].ndim == 4
    return node.op_type in _FLOAT_KINDS and not any(one.name == "channels_last" and one.i for one in node.attribute)


def _in_floats(network: onnx.GraphProto) -> None:
    graph = _Graph(network)
    rounders = {node.output[0]: node for node in network.node if node.op_type == "DynamicQuantizeLinear"}
    for node in network.node:  # a rounding may go only if all that reads its bytes is a product with fixed weights
        is_plain = node.op_type == "MatMulInteger" and node.input[1] in graph and node.input[-1] in graph
        for name in () if is_plain else node.input:
            rounders.pop(name, None)
    nodes: list[NodeProto] = []
    for node in network.node:
        if node.output[0] in rounders:
            graph.store(node.output[1], np.ones((), np.float32))
        elif node.op_type == "MatMulInteger" and node.input[0] in rounders:
            weights = graph[node.input[1]].astype(np.float32) - graph[node.input[-1]]
            operands = [rounders[node.input[0]].input[0], graph.store(f"{node.output[0]}/weights", weights)]
            nodes.append(helper.make_node("MatMul", operands, node.output))
        else:
            nodes += _static_layer(node, graph) if _is_static_layer(node, graph) else [node]
    graph.set_nodes(nodes)


def _open_batch(network: onnx.GraphProto) -> None:
    """Undo what tracing with one picture fixed: the first side of each reshape, and a transformer's own tokens."""
    graph = _Graph(network)
    nodes = [
        helper.make_node("Shape", [network.input[0].name], ["batch/count"], end=1),
        helper.make_node("Concat", ["batch/count", graph.store("batch/ones", np.ones(2, np.int64))], ["batch"], axis=0),
    ]
    for node in network.node:
        name = node.output[0]
        nodes.append(node)
        if node.op_type == "Reshape" and node.input[1] in graph and len(shape := graph[node.input[1]]) > 1:
            node.input[1] = graph.store(f"{name}/shape", np.array([0 if shape[0] == 1 else shape[0], *shape[1:]]))
        elif node.op_type == "Expand" and node.input[0].endswith("_token"):
            node.output[0] = f"{name}/one"
            nodes.append(helper.make_node("Expand", [node.output[0], "batch"], [name]))
    for end in (*network.input, *network.output):
        end.type.tensor_type.shape.dim[0].dim_param = "pictures"
    graph.set_nodes(nodes)


def for_gpu(model: bytes, unwanted: Collection[str]) -> bytes | None:
    """The same network with its integer layers in floats, or None if an operator that is `unwanted` remains.

    One of shiplab's that judges crops also takes batches.
    """
    network = onnx.load_from_string(model)
    _in_floats(network.graph)
    if any(node.op_type in unwanted for node in network.graph.node):
        return None
    notes = {note.key: note.value for note in network.metadata_props}
    has_tokens = any("cls_token" in tensor.name for tensor in network.graph.initializer)
    if notes.get("shiplab") in ("viewpoint", "checker") and has_tokens:
        _open_batch(network.graph)
    return network.SerializeToString()
