"""The detector: a pretrained backbone, a two-way feature pyramid, one anchor-free head a level, and a water mask."""

import timm
import torch
from torch import nn
from torch.nn import functional

from shiplab.training.layers import block, building, normalise
from shiplab.vision.scales import DETECTOR_STRIDES, SURFACE_STRIDE

_WIDTHS = (64, 96, 128)


def _separable(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(block(inputs, inputs, 3, stride, inputs), block(inputs, outputs, 1))


class _Wide(nn.Module):
    """A residual step with a wide view, which is what joins the two ends of a long hull."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.step = nn.Sequential(
            block(width, width, size, groups=width, active=False),
            block(width, 2 * width, 1),
            block(2 * width, width, 1, active=False),
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + self.step(features)


class DetectorNetwork(nn.Module):
    """RGB from 0 to 255 in, with sides that are multiples of 32.

    Out come (n, 1, cells, 5) rows of left, top, right, bottom and logit; the backbone's stride-16 features; and
    logits of water, land and sky at a quarter of the picture's size.
    """

    optional_parts: tuple[str, ...] = ("detail.", "surfaces.")

    def __init__(self, encoder: str, pretrained: bool) -> None:
        super().__init__()
        with building(encoder):
            self.encoder = timm.create_model(
                encoder.removeprefix("tu-"), pretrained, features_only=True, out_indices=(-4, -3, -2, -1)
            )
            if tuple(self.encoder.feature_info.reduction()) != (SURFACE_STRIDE, *DETECTOR_STRIDES):
                raise ValueError("its last four stages must have strides 4, 8, 16 and 32")
        fine, middle, coarse = _WIDTHS
        finest, *channels = self.encoder.feature_info.channels()
        self.detail = nn.Sequential(nn.Conv2d(finest, fine, 3, 2, 1, bias=False), nn.BatchNorm2d(fine))
        nn.init.zeros_(self.detail[1].weight)  # so that a checkpoint without it starts as it ended
        self.surfaces = nn.Sequential(_separable(fine, 32), nn.Conv2d(32, 12, 1), nn.PixelShuffle(2))
        self.lateral = nn.ModuleList(block(c, width, 1) for c, width in zip(channels, _WIDTHS, strict=True))
        self.narrow = nn.ModuleList([block(middle, fine, 1), block(coarse, middle, 1)])
        self.downward = nn.ModuleList(
            [_Wide(fine, 5), _Wide(middle, 7), nn.Sequential(_Wide(coarse, 7), _Wide(coarse, 7))]
        )
        self.shrink = nn.ModuleList([_separable(fine, middle, 2), _separable(middle, coarse, 2)])
        self.upward = nn.ModuleList([_Wide(middle, 7), _Wide(coarse, 5)])
        self.heads = nn.ModuleList(nn.Sequential(_separable(w, w), _separable(w, w)) for w in _WIDTHS)
        self.outputs = nn.ModuleList(nn.Conv2d(width, 5, 1) for width in _WIDTHS)
        for output in self.outputs:
            output.weight.data *= 0.1
            output.bias.data = torch.tensor([0.6, 0.3, 0.6, 0.3, -5.5])

    def forward(self, rgb: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Boxes with their logits, finest level first; appearance features; and surfaces."""
        finest, *features = self.encoder(normalise(rgb))
        levels = [lateral(feature) for lateral, feature in zip(self.lateral, features, strict=True)]
        levels[0] = levels[0] + self.detail(finest)
        levels[2] = self.downward[2](levels[2])
        for level in (1, 0):
            above = functional.interpolate(self.narrow[level](levels[level + 1]), scale_factor=2.0)
            levels[level] = self.downward[level](levels[level] + above)
        for level in (0, 1):
            levels[level + 1] = self.upward[level](levels[level + 1] + self.shrink[level](levels[level]))
        rows = []
        for merged, head, output, stride in zip(levels, self.heads, self.outputs, DETECTOR_STRIDES, strict=True):
            merged = head(merged)
            with torch.autocast(rgb.device.type, enabled=False):  # half precision cannot place a box to a pixel
                raw = output(merged.float())
            x, y = ((torch.ones_like(raw[:, 4]).cumsum(axis) - 0.5) * stride - 0.5 for axis in (2, 1))
            left, top, right, bottom = (raw[:, side] * 3 * stride for side in range(4))
            rows.append(torch.stack([x - left, y - top, x + right, y + bottom, raw[:, 4]], 3).flatten(1, 2))
        return torch.cat(rows, 1)[:, None], features[1], self.surfaces(levels[0])
