"""Pieces that the networks share."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from shiplab.errors import InputError

GREY = 115
SPREAD = 58


def normalise(rgb: torch.Tensor) -> torch.Tensor:
    """Levels from 0 to 255, scaled as ImageNet encoders expect."""
    return (rgb - GREY) / SPREAD


def fast_precision(device: str) -> torch.autocast:
    """bfloat16 where the hardware has it. Elsewhere it all but stops a CPU."""
    has_it = torch.cuda.is_bf16_supported() if device == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device, torch.bfloat16, enabled=has_it)


def relight(images: torch.Tensor) -> torch.Tensor:
    """Change each image's colour, gamma, haze, exposure and noise at random, on its own device."""

    def between(low: float, high: float, chance: float = 1.0, channels: int = 1) -> torch.Tensor:
        draws = torch.rand(2, len(images), channels, 1, 1, device=images.device)
        return (low + (high - low) * draws[0]) * (draws[1, :, :1] < chance)

    grey = images.mean(1, keepdim=True)
    images = torch.lerp(grey, images, between(0.35, 1.35, 0.94)) * between(-0.07, 0.07, channels=3).exp()
    images = 255 * (images.clamp(0, 255) / 255) ** between(-0.3, 0.3).exp()
    images = torch.lerp(images, between(110, 220) + between(-12, 12, channels=3), between(0, 0.55, 0.18))
    images = images * (between(-0.25, 0.12) + between(-1.1, 0, 0.12)).exp()
    return (images + torch.randn_like(grey) * between(0, 4, 0.4)).clamp(0, 255).round()


def block(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1, active: bool = True) -> nn.Module:
    """Convolution, batch normalisation and, if `active`, ReLU."""
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True) if active else nn.Identity())


def freeze_early_layers(model: nn.Module) -> None:
    """Fix the encoder's layers that work at a quarter of the picture's size or more.

    They take a third of a step's time, and change little once trained. A transformer has none, and no batch
    normalisation either.
    """

    def freeze(layer: nn.Module, _: object, output: torch.Tensor) -> None:
        layer.requires_grad_(output.shape[-1] < 16)

    if not any("encoder." in name and isinstance(layer, nn.BatchNorm2d) for name, layer in model.named_modules()):
        return
    hooks = [
        layer.register_forward_hook(freeze)
        for name, layer in model.named_modules()
        if "encoder." in name and isinstance(layer, nn.Conv2d | nn.BatchNorm2d)
    ]
    with torch.no_grad():
        model.eval()(torch.zeros(1, 3, 64, 64))
    for hook in hooks:
        hook.remove()


def freeze_statistics(model: nn.Module) -> None:
    """Fix batch normalisation, which small batches from one place would upset."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.requires_grad_(False)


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
