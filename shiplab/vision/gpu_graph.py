"""Rewriting a network for a GPU: integer layers in floats, and many crops at once.

ONNX Runtime's CUDA provider has no kernels for integer layers, so their data would cross to the CPU and back at each.
"""

from collections.abc import Collection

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


def _convolution(node: NodeProto, graph: _Graph, given: str, output: str) -> NodeProto:
    whole, steps, zeros = (graph[name].astype(np.float32) for name in node.input[3:6])
    weights = (whole - zeros.reshape(-1, 1, 1, 1)) * steps.reshape(-1, 1, 1, 1)
    bias = graph[node.input[8]].astype(np.float32) * steps * graph[node.input[1]]
    stored = [graph.store(f"{output}/weights", weights), graph.store(f"{output}/bias", bias)]
    layer = helper.make_node("Conv", [given, *stored], [output])
    layer.attribute.extend(node.attribute)
    return layer


def _limited(given: str, step: str, zero: str, output: str, graph: _Graph) -> NodeProto:
    """What bytes do besides rounding: they keep to a range, which also serves as a layer's ReLU."""
    limits = (np.array([0, 255], np.float32) - graph[zero]) * graph[step]
    stored = [graph.store(f"{output}/limit{end}", np.array(limit)) for end, limit in enumerate(limits)]
    return helper.make_node("Clip", [given, *stored], [output])


def _unround_bytes(network: onnx.GraphProto) -> None:
    """Let each tensor of bytes from shiplab's quantiser hold the values that it stands for.

    A layer is given each such tensor as three inputs: itself, its step and its zero. The picture stays in bytes.
    """
    graph = _Graph(network)
    unrounded: set[str] = set()
    nodes: list[NodeProto] = []
    for node in network.node:
        kind, given, output = node.op_type, list(node.input), node.output[0]
        plain = f"{output}/plain"
        if kind == "QuantizeLinear":
            nodes.append(_limited(given[0], given[1], given[2], output, graph))
        elif kind == "DequantizeLinear" and given[0] in unrounded:
            nodes.append(helper.make_node("Identity", given[:1], [output]))
        elif kind == "QLinearConv":
            if given[0] not in unrounded:
                nodes.append(helper.make_node("DequantizeLinear", given[:3], [f"{output}/given"]))
                given[0] = nodes[-1].output[0]
            nodes += [_convolution(node, graph, given[0], plain), _limited(plain, given[6], given[7], output, graph)]
        elif kind in _FLOAT_KINDS:
            nodes.append(helper.make_node(_FLOAT_KINDS[kind], given[:-2:3], [plain]))
            nodes.append(_limited(plain, given[-2], given[-1], output, graph))
        else:
            nodes.append(node)
        if nodes[-1].op_type == "Clip" or (kind == "Resize" and given[0] in unrounded):
            unrounded.add(output)
    graph.set_nodes(nodes)


def _unround_products(network: onnx.GraphProto) -> None:
    """Undo `quantize_dynamic`, whose products round their inputs as they run."""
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
            nodes.append(node)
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
    kind = next((note.value for note in network.metadata_props if note.key == "shiplab"), None)
    _unround_products(network.graph)
    if kind:
        _unround_bytes(network.graph)
    if any(node.op_type in unwanted for node in network.graph.node):
        return None
    has_tokens = any("cls_token" in tensor.name for tensor in network.graph.initializer)
    if kind in ("viewpoint", "checker") and has_tokens:
        _open_batch(network.graph)
    return network.SerializeToString()
