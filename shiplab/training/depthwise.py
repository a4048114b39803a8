"""A faster CPU gradient for depthwise convolutions, on which PyTorch spends half of a MobileNet's training step."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from shiplab.compiled import kernel


@kernel
def _weight_gradient(inputs: np.ndarray, gradient: np.ndarray, size: int, stride: int, dilation: int) -> np.ndarray:
    """Correlate inputs with the output's gradient, channel by channel. Both are (n, h, w, c) bfloat16 bit patterns."""
    total = np.zeros((size, size, inputs.shape[3]), np.float32)
    for n in range(len(inputs)):
        for y in range(gradient.shape[1]):
            for i in range(size):
                row = y * stride + (i - size // 2) * dilation
                for j in range(size if 0 <= row < inputs.shape[1] else 0):
                    for x in range(gradient.shape[2]):
                        column = x * stride + (j - size // 2) * dilation
                        if 0 <= column < inputs.shape[2]:
                            for c in range(inputs.shape[3]):
                                a = np.uint32(np.uint32(inputs[n, row, column, c]) << 16).view(np.float32)
                                total[i, j, c] += a * np.uint32(np.uint32(gradient[n, y, x, c]) << 16).view(np.float32)
    return total


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, weight: torch.Tensor, layer: torch.nn.Conv2d) -> torch.Tensor:
        weight = weight.bfloat16()
        context.save_for_backward(inputs, weight)
        context.layer = layer
        return functional.conv2d(inputs, weight, None, layer.stride, layer.padding, layer.dilation, layer.groups)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        (inputs, weight), layer = context.saved_tensors, context.layer
        spread = gradient
        if layer.stride != (1, 1):
            spread = torch.zeros_like(inputs)
            spread[:, :, :: layer.stride[0], :: layer.stride[1]] = gradient
        to_inputs = functional.conv2d(spread, weight.flip(2, 3), None, 1, layer.padding, layer.dilation, layer.groups)
        seen, wanted = (
            t.detach().permute(0, 2, 3, 1).contiguous().view(torch.uint16).numpy() for t in (inputs, gradient)
        )
        to_weight = _weight_gradient(seen, wanted, layer.kernel_size[0], layer.stride[0], layer.dilation[0])
        return to_inputs, torch.from_numpy(to_weight).permute(2, 0, 1)[:, None].contiguous(), None


def _forward(layer: torch.nn.Conv2d, inputs: torch.Tensor) -> torch.Tensor:
    if inputs.dtype == torch.bfloat16 and inputs.device.type == "cpu" and layer.training:
        return _Depthwise.apply(inputs, layer.weight, layer)
    return torch.nn.Conv2d.forward(layer, inputs)


def speed_up_depthwise(model: torch.nn.Module) -> None:
    """Route the model's plain, square, centred depthwise convolutions through the faster gradient."""
    for layer in model.modules():
        if (
            type(layer) is torch.nn.Conv2d
            and layer.groups == layer.in_channels == layer.out_channels
            and layer.bias is None
        ):
            size, stride, dilation = layer.kernel_size[0], layer.stride[0], layer.dilation[0]
            expected = [(value, value) for value in (size | 1, stride, dilation, size // 2 * dilation)]
            if [layer.kernel_size, layer.stride, layer.dilation, layer.padding] == expected:
                layer.forward = partial(_forward, layer)
