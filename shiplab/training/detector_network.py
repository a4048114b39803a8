"""The detector: a pretrained backbone, a feature pyramid and one anchor-free head a level."""

import timm
import torch
from torch import nn
from torch.nn import functional
from torchvision.ops import complete_box_iou_loss

from shiplab.training.layers import block, building, normalise
from shiplab.vision.scales import DETECTOR_STRIDES

_WIDTH = 64


def _separable(size: int) -> nn.Module:
    return nn.Sequential(block(_WIDTH, _WIDTH, size, groups=_WIDTH), block(_WIDTH, _WIDTH, 1))


class DetectorNetwork(nn.Module):
    """RGB from 0 to 255 in, with sides that are multiples of 32.

    Out come (n, 1, cells, 5) rows of left, top, right, bottom and logit, and the backbone's stride-16 features.
    """

    def __init__(self, encoder: str, pretrained: bool) -> None:
        super().__init__()
        with building(encoder):
            self.encoder = timm.create_model(
                encoder.removeprefix("tu-"), pretrained, features_only=True, out_indices=(-3, -2, -1)
            )
            if tuple(self.encoder.feature_info.reduction()) != DETECTOR_STRIDES:
                raise ValueError("its last three stages must have strides 8, 16 and 32")
        self.lateral = nn.ModuleList(block(channels, _WIDTH, 1) for channels in self.encoder.feature_info.channels())
        self.context = nn.Sequential(_separable(7), _separable(7))
        self.merge = nn.ModuleList(_separable(5) for _ in DETECTOR_STRIDES)
        self.heads = nn.ModuleList(nn.Sequential(_separable(3), _separable(3)) for _ in DETECTOR_STRIDES)
        self.outputs = nn.ModuleList(nn.Conv2d(_WIDTH, 5, 1) for _ in DETECTOR_STRIDES)
        for output in self.outputs:
            output.weight.data *= 0.1
            output.bias.data = torch.tensor([0.6, 0.3, 0.6, 0.3, -4.5])

    def forward(self, rgb: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Boxes with their logits, finest level first, and appearance features."""
        features = self.encoder(normalise(rgb))
        levels: list[torch.Tensor] = []
        above = None
        for level in (2, 1, 0):
            merged = self.lateral[level](features[level])
            merged = merged + (
                self.context(merged) if above is None else functional.interpolate(above, scale_factor=2.0)
            )
            above = self.merge[level](merged)
            head = self.heads[level](above)
            with torch.autocast(rgb.device.type, enabled=False):  # half precision cannot place a box to a pixel
                raw, stride = self.outputs[level](head.float()), DETECTOR_STRIDES[level]
            x, y = ((torch.ones_like(raw[:, 4]).cumsum(axis) - 0.5) * stride - 0.5 for axis in (2, 1))
            left, top, right, bottom = (raw[:, side] * 3 * stride for side in range(4))
            levels.insert(0, torch.stack([x - left, y - top, x + right, y + bottom, raw[:, 4]], 3).flatten(1, 2))
        return torch.cat(levels, 1)[:, None], features[1]


def detection_loss(
    output: tuple[torch.Tensor, torch.Tensor], boxes: torch.Tensor, weight: torch.Tensor
) -> torch.Tensor:
    """CIoU on the cells that own a ship, and a focal loss that teaches each cell's score its box's IoU.

    `weight` is positive on owning cells, 0 on background and negative on cells to ignore.
    """
    rows, owning = output[0][:, 0], weight > 0
    found, wanted, share = rows[..., :4][owning], boxes[owning], weight[owning]
    ordered = torch.cat([found[:, :2], torch.maximum(found[:, 2:], found[:, :2] + 0.5)], 1)
    overlap_loss = complete_box_iou_loss(ordered, wanted)
    sides = (wanted[:, 2:] - wanted[:, :2]).repeat(1, 2)
    edge_loss = ((found - wanted).abs() / (sides + 8)).sum(1)
    target = torch.zeros_like(weight)
    target[owning] = 0.35 + 0.65 * (1 - overlap_loss.detach()).clamp(min=0)
    entropy = functional.binary_cross_entropy_with_logits(rows[..., 4], target, reduction="none")
    focus = torch.where(owning, weight.sqrt(), 2.0 * rows[..., 4].detach().sigmoid() ** 1.5 * (weight == 0))
    return ((entropy * focus).sum() / 2 + (share * (2 * overlap_loss + edge_loss)).sum()) / len(rows)
