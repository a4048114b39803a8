"""Rewriting a convolutional ONNX network to work in bytes, for speed and a fraction of the memory.

onnxruntime's own quantiser gives a tensor one step, but MobileNet's channels differ up to a hundredfold in range.
Here each channel has its own step, which the convolutions on both sides take into their weights.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from shiplab.training.rounding import Levels, measure, rounded

_MIXING_LEVELS = 64  # processors without VNNI add two products in 16 bits, which larger weights overflow
_DEPTHWISE_LEVELS = 127
_EVENNESS = 0.6  # even channels suit the activations, and uneven ones the weights that mix them
_FAINTEST = 0.02  # of the largest channel's range: a channel that is quiet in the samples may wake elsewhere
_FLOAT_LAYERS = 3  # these see fine differences between large values, and are no faster in bytes
_ROW_UNIT = 256  # keeps the weights' scales within half precision's range
_SWISH_FLOOR = -3.0
_KEEPS_CHANNELS = ("Relu", "HardSwish", "Add", "Mul", "Resize", "ReduceMean")


@dataclass(frozen=True, slots=True)
class _Bytes:
    """A tensor whose values are (byte - zero) * step * profile, with one `profile` a channel."""

    name: str
    step: float
    zero: int
    profile: np.ndarray


def _attributes(node: NodeProto) -> dict:
    return {one.name: helper.get_attribute_value(one) for one in node.attribute}


def constants(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    """A graph's weights by name, with those that it restores from smaller ones."""
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type in ("Identity", "Cast", "Mul") and all(name in stored for name in node.input):
            stored[node.output[0]] = np.prod(np.broadcast_arrays(*(stored[n] for n in node.input)), 0, np.float32)
    for key in [key for key in stored if "|" in key]:
        layer, norm = key.split("|")
        rows, gain, shift, mean, deviation = stored[key].astype(np.float32)
        stored[layer] = stored[f"{layer}:bytes"] * rows[:, None, None, None] / _ROW_UNIT * stored.get(f"{layer}:in", 1)
        stored |= {f"{norm}.weight": gain, f"{norm}.bias": shift, f"{norm}.running_mean": mean}
        stored[f"{norm}.running_var"] = deviation**2
    return stored


class _Rewriter:
    """Goes through a graph's nodes in order. What it has no byte form for stays in floats."""

    def __init__(self, network: onnx.ModelProto, pictures: Iterable[np.ndarray]) -> None:
        graph = network.graph
        self.weights = constants(graph)
        self.nodes: list[NodeProto] = []
        self.stored: dict[str, np.ndarray] = {}
        self.bytes: dict[str, _Bytes] = {}
        self.floats: set[str] = set()
        self.makers = {name: node for node in graph.node for name in node.output}
        readers = Counter([name for node in graph.node for name in node.input] + [one.name for one in graph.output])
        self.sole_reader = {name: node for node in graph.node for name in node.input if readers[name] == 1}
        layers = [node for node in graph.node if node.op_type == "Conv" and self._next(node, "BatchNormalization")]
        self.kin = self._kin(graph, layers)
        self.layers = {node.output[0] for node in layers[_FLOAT_LAYERS:]}
        mixing = [node for node in layers if _attributes(node)["group"] == 1]
        self.mixed = {node.input[0] for node in mixing}
        self.levels: dict[str, Levels] = measure(network, list(self.kin), self.mixed, pictures)

    def _next(self, node: NodeProto, kind: str) -> NodeProto | None:
        reader = self.sole_reader.get(node.output[0])
        return reader if reader is not None and reader.op_type == kind else None

    def _is_gate(self, name: str) -> bool:
        return name in self.makers and self.makers[name].op_type in ("HardSigmoid", "Sigmoid")

    def _kin(self, graph: onnx.GraphProto, layers: list[NodeProto]) -> dict[str, set[str]]:
        """For each tensor that may be bytes, all those that must share its profile, as no convolution parts them."""
        kin = {node.input[0]: {node.input[0]} for node in layers}
        for layer in layers:
            norm = self.sole_reader[layer.output[0]]
            name = (self._next(norm, "Relu") or norm).output[0]
            kin[name] = {name}
        for node in graph.node:
            names = node.input[:1] if node.op_type == "Resize" else [n for n in node.input if not self._is_gate(n)]
            if node.op_type in _KEEPS_CHANNELS and names and all(name in kin for name in names):
                joined = {node.output[0]}.union(*(kin[name] for name in names))
                kin |= dict.fromkeys(joined, joined)
        return kin

    def _range(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        reader = self.sole_reader.get(name)
        floor = _SWISH_FLOOR if reader is not None and reader.op_type == "HardSwish" else -np.inf
        return self.levels[name].low.clip(floor, 0), self.levels[name].high.clip(min=0)

    def _planned(self, name: str) -> _Bytes:
        """The steps that cover a tensor's range."""
        reach = np.max([np.abs(self._range(one)).max(0) for one in self.kin[name]], axis=0) + 1e-6
        profile = (reach / reach.max()).clip(min=_FAINTEST) ** (_EVENNESS if self.kin[name] & self.mixed else 1)
        low, high = self._range(name) / profile
        step = max(float(high.max() - low.min()), 1e-6) / 255
        return _Bytes(f"b{len(self.nodes)}", step, round(-float(low.min()) / step), profile)

    def _store(self, values: np.ndarray, name: str = "") -> str:
        name = name or f"c{len(self.stored)}"
        self.stored[name] = values
        return name

    def _steps(self, tensor: _Bytes) -> list[str]:
        zero = self._store(np.array(tensor.zero, np.uint8), f"z{tensor.zero}")
        return [self._store(np.array(tensor.step, np.float32), f"{tensor.name}s"), zero]

    def _given(self, tensor: _Bytes) -> list[str]:
        return [tensor.name, *self._steps(tensor)]

    def _add(self, kind: str, inputs: list[str], output: str = "", **attributes: object) -> str:
        output = output or f"t{len(self.nodes)}"
        domain = "com.microsoft" if kind.startswith("QLinear") and kind != "QLinearConv" else None
        self.nodes.append(helper.make_node(kind, inputs, [output], domain=domain, **attributes))
        return output

    def _per_channel(self, values: np.ndarray) -> str:
        return self._store(values.astype(np.float32)[:, None, None])

    def as_floats(self, name: str) -> str:
        """Make sure that a tensor exists in floats."""
        if name in self.bytes and name not in self.floats:
            plain = self._add("DequantizeLinear", self._given(self.bytes[name]))
            self.floats.add(self._add("Mul", [plain, self._per_channel(self.bytes[name].profile)], name))
        return name

    def _as_bytes(self, name: str) -> _Bytes:
        if name not in self.bytes:
            tensor = self.bytes[name] = self._planned(name)
            even = self._add("Mul", [name, self._per_channel(1 / tensor.profile)])
            self._add("QuantizeLinear", [even, *self._steps(tensor)], tensor.name)
            self.floats.add(name)
        return self.bytes[name]

    def _convolve(
        self, given: _Bytes, whole: str, scales: np.ndarray, bias: np.ndarray, made: _Bytes, **attributes: object
    ) -> None:
        """made = (given - zero) * given.step, convolved with whole * scales, plus bias."""
        sums = np.rint(bias / (scales * given.step)).clip(-(2**30), 2**30).astype(np.int32)
        weights = [whole, self._store((scales / made.profile).astype(np.float32))]
        weights.append(self._store(np.array(0, np.int8), "zero"))
        inputs = [*self._given(given), *weights, *self._steps(made), self._store(sums)]
        self._add("QLinearConv", inputs, made.name, **attributes)

    def _layer(self, node: NodeProto, norm: NodeProto) -> None:
        """A convolution without bias, its batch normalisation, and its ReLU, which the bytes' own floor does."""
        given, name, attributes = self._as_bytes(node.input[0]), node.input[1], _attributes(node)
        weights, groups, levels = self.weights[name], attributes["group"], self.levels[node.input[0]]
        learned_gain, shift, mean, variance = (self.weights[one] for one in norm.input[1:])
        gain = learned_gain / np.sqrt(variance + _attributes(norm)["epsilon"])
        gain = np.copysign(np.abs(gain).clip(min=1e-6), gain)

        def by_weight(values: np.ndarray) -> np.ndarray:
            return np.repeat(values.reshape(groups, -1, 1, 1), len(weights) // groups if groups > 1 else 1, axis=0)

        columns = by_weight(1 / given.profile)
        spread = levels.covariance / np.outer(given.profile, given.profile) if groups == 1 else None
        most = _DEPTHWISE_LEVELS if weights.shape[1] == 1 and len(weights) == groups else _MIXING_LEVELS
        whole, rows = rounded(weights / columns, most, spread)
        whole, rows = (part * np.sign(gain)[:, None, None, None] for part in (whole, rows))
        mean = mean + ((whole * rows * columns - weights) * by_weight(levels.mean)).sum((1, 2, 3))
        output = (self._next(norm, "Relu") or norm).output[0]
        self.bytes[output] = self._planned(output)
        stored = self._store(whole.astype(np.int8), f"{name}:bytes")
        self._convolve(given, stored, rows.ravel() * gain, shift - gain * mean, self.bytes[output], **attributes)
        # No node reads these. They let training go on from the file.
        if groups == 1:
            self._store(columns.astype(np.float16), f"{name}:in")
        rows = _ROW_UNIT * (rows if groups == 1 else rows * columns).ravel()
        kept = np.array([rows, learned_gain, shift, mean, np.sqrt(variance)], np.float16)
        self._store(kept, f"{name}|{norm.input[1].removesuffix('.weight')}")

    def _gate(self) -> _Bytes:
        return _Bytes(f"g{len(self.nodes)}", 1 / 255, 0, np.ones(1))

    def _swish_gate(self, given: _Bytes) -> _Bytes:
        """x / 6 + 0.5, which the bytes' own limits keep from 0 to 1."""
        count, gate = len(given.profile), self._gate()
        whole = self._store(np.full((count, 1, 1, 1), _DEPTHWISE_LEVELS, np.int8), f"ones{count}")
        self._convolve(given, whole, given.profile / 6 / _DEPTHWISE_LEVELS, np.full(count, 0.5), gate, group=count)
        return gate

    def _in_bytes(self, node: NodeProto) -> bool:
        """Add a node that keeps each channel to itself, if it has a byte form."""
        kind, output, attributes = node.op_type, node.output[0], _attributes(node)
        if output not in self.kin or not node.input or (first := self.bytes.get(node.input[0])) is None:
            return False
        if kind == "Resize" and attributes.get("mode") == b"nearest":
            self.bytes[output] = replace(first, name=self._add(kind, [first.name, *node.input[1:]], **attributes))
            return True
        made = self._planned(output)
        if kind not in _KEEPS_CHANNELS or node.input[0] not in self.kin[output]:
            return False
        if kind == "ReduceMean" and attributes == {"axes": [2, 3], "keepdims": 1}:
            self._add("QLinearGlobalAveragePool", [*self._given(first), *self._steps(made)], made.name, channels_last=0)
        elif kind == "Add":
            second = self._as_bytes(node.input[1])
            self._add("QLinearAdd", [*self._given(first), *self._given(second), *self._steps(made)], made.name)
        elif kind == "HardSwish" or (kind == "Mul" and self._is_gate(node.input[1])):
            gate = self._swish_gate(first) if kind == "HardSwish" else self._gate()
            if kind == "Mul":
                self._add("QuantizeLinear", [node.input[1], *self._steps(gate)], gate.name)
            self._add("QLinearMul", [*self._given(first), *self._given(gate), *self._steps(made)], made.name)
        else:
            return False
        self.bytes[output] = made
        return True

    def rewrite(self, node: NodeProto) -> None:
        """Add a node's equal, unless an earlier layer took it in."""
        is_folded = node.op_type == "BatchNormalization" and node.input[0] in self.layers
        if node.output[0] in self.bytes or node.output[0] in self.weights or is_folded:
            return
        if node.output[0] in self.layers:
            self._layer(node, self.sole_reader[node.output[0]])
        elif not self._in_bytes(node):
            for name in node.input:
                self._store(self.weights[name], name) if name in self.weights else self.as_floats(name)
            self.nodes.append(node)


def quantised(network: onnx.ModelProto, pictures: Iterable[np.ndarray], grey: int, spread: float) -> onnx.ModelProto:
    """A network that starts with (rgb - grey) / spread, in bytes. Its input becomes RGB uint8 of shape (1, h, w, 3).

    The pictures, of the same kind, show what range each layer needs.
    """
    graph, rewriter = network.graph, _Rewriter(network, pictures)
    start = next(index for index, node in enumerate(graph.node) if node.op_type == "Div")
    rewriter.nodes.append(helper.make_node("Transpose", ["rgb"], ["planes"], perm=[0, 3, 1, 2]))
    rewriter.bytes[graph.node[start].output[0]] = _Bytes("planes", 1 / spread, grey, np.ones(3))
    for index, node in enumerate(graph.node):
        if index > start or node.op_type == "Constant":
            rewriter.rewrite(node)
    for output in graph.output:
        rewriter.as_floats(output.name)
    picture = helper.make_tensor_value_info("rgb", onnx.TensorProto.UINT8, [1, "height", "width", 3])
    stored = [numpy_helper.from_array(values, name) for name, values in rewriter.stored.items()]
    return helper.make_model(
        helper.make_graph(rewriter.nodes, graph.name, [picture], graph.output, stored),
        opset_imports=[*network.opset_import, helper.make_opsetid("com.microsoft", 1)],
        ir_version=network.ir_version,
    )
