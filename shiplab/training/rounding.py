"""What the quantiser measures in a network, and how it rounds weights."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime

from shiplab.media.executor import thread_count

_PLACES = 300  # of each picture, for a covariance
_DAMPING = 0.01


@dataclass(frozen=True, slots=True)
class Levels:
    """A tensor's range and mean in each channel, and the channels' covariance if it was asked for."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray


def measure(
    network: onnx.ModelProto, names: list[str], mixed: Collection[str], pictures: Iterable[np.ndarray]
) -> dict[str, Levels]:
    """The levels of these tensors over RGB pictures, with covariances for those in `mixed`."""
    opened = onnx.ModelProto()
    opened.CopyFrom(network)
    del opened.graph.output[:]
    opened.graph.output.extend(onnx.helper.make_empty_tensor_value_info(name) for name in names)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(opened.SerializeToString(), options, providers=["CPUExecutionProvider"])
    rng = np.random.default_rng(0)
    summaries: dict[str, list[np.ndarray]] = {name: [] for name in names}
    products = dict.fromkeys(names, np.zeros(()))
    for picture in pictures:
        tensors = session.run(names, {"rgb": picture.transpose(2, 0, 1)[None].astype(np.float32)})
        for name, tensor in zip(names, tensors, strict=True):
            values = tensor.reshape(tensor.shape[1], -1)
            some = values[:, rng.permutation(values.shape[1])[:_PLACES]]
            summaries[name].append(np.array([values.min(1), values.max(1), some.mean(1)]))
            if name in mixed:
                products[name] = products[name] + some @ some.T / some.shape[1]

    def levels(name: str) -> Levels:
        lows, highs, means = np.stack(summaries[name], 1).astype(float)
        mean = means.mean(0)
        covariance = products[name] / len(means) - np.outer(mean, mean) if name in mixed else np.zeros(0)
        return Levels(lows.min(0), highs.max(0), mean, covariance)

    return {name: levels(name) for name in names}


def rounded(weights: np.ndarray, most: int, covariance: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """A convolution's weights as whole numbers up to `most`, and a scale for each output.

    Given its inputs' covariance, the weights not yet rounded make up for each error, as in GPTQ (Frantar et al., 2022).
    """
    scales = np.abs(weights).max((1, 2, 3), keepdims=True).clip(min=1e-9) / most
    whole = weights / scales
    if covariance is not None:
        damping = _DAMPING * np.diag(covariance).mean() + 1e-6
        order = np.argsort(-np.diag(covariance))
        inverse = np.linalg.inv(covariance[np.ix_(order, order)] + damping * np.eye(len(order)))
        shares = np.linalg.cholesky(inverse).T
        left = whole.swapaxes(0, 1)[order]
        for index in range(len(left)):
            error = left[index] - np.rint(left[index]).clip(-most, most)
            left[index:] -= np.multiply.outer(shares[index, index:] / shares[index, index], error)
        whole[:, order] = left.swapaxes(0, 1)
    return np.rint(whole), scales
