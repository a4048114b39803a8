"""Pieces that the networks share."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from shiplab.errors import InputError


def normalise(rgb: torch.Tensor) -> torch.Tensor:
    """Levels from 0 to 255, scaled as ImageNet encoders expect."""
    return (rgb - 115.0) / 58.0


def block(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1, active: bool = True) -> nn.Module:
    """Convolution, batch normalisation and, if `active`, ReLU."""
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True) if active else nn.Identity())


def freeze_early_layers(model: nn.Module) -> None:
    """Fix the encoder's layers that work at a quarter of the picture's size or more.

    They take a third of a step's time, and change little once trained.
    """

    def freeze(layer: nn.Module, _: object, output: torch.Tensor) -> None:
        layer.requires_grad_(output.shape[-1] < 16)

    hooks = [
        layer.register_forward_hook(freeze)
        for name, layer in model.named_modules()
        if "encoder." in name and isinstance(layer, nn.Conv2d | nn.BatchNorm2d)
    ]
    if hooks:
        with torch.no_grad():
            model.eval()(torch.zeros(1, 3, 64, 64))
    for hook in hooks:
        hook.remove()


@contextmanager
def building(encoder: str) -> Iterator[None]:
    """Blame `--encoder` when a backbone cannot be made."""
    try:
        yield
    except (KeyError, RuntimeError, ValueError, TypeError, OSError) as error:
        raise InputError(
            f"--encoder {encoder!r} cannot be built ({str(error)[:160]}). Name a timm model as tu-NAME, "
            "or pass --no-pretrained if its weights cannot be downloaded."
        ) from error
