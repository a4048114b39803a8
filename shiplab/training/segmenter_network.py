"""The segmentation network: DeepLabV3+, with a thin full-resolution head for the outline."""

import segmentation_models_pytorch as smp
import torch
from torch import nn
from torch.nn import functional

from shiplab.training.layers import block, building, normalise

_CONTEXT = 8  # channels that DeepLabV3+ hands to the edge head; the first is its own logit


class SegmenterNetwork(nn.Module):
    """RGB from 0 to 255 in, one logit a pixel out. Sides are multiples of 16.

    DeepLabV3+ decides at a quarter of the resolution. With `edge_head`, two convolutions over the picture itself
    then move that outline onto the picture's edges.
    """

    def __init__(self, encoder: str, pretrained: bool, edge_head: bool) -> None:
        super().__init__()
        light = {"decoder_channels": 96, "decoder_atrous_rates": (2, 4, 8), "decoder_aspp_dropout": 0.1}
        with building(encoder):
            self.deeplab = smp.DeepLabV3Plus(
                encoder,
                encoder_weights=(encoder.startswith("tu-") or "imagenet") if pretrained else None,
                classes=_CONTEXT if edge_head else 1,
                upsampling=1,
                **(light if edge_head else {}),
            )
        self.detail = block(3, 16, 4, 2) if edge_head else None
        if edge_head:
            self.edges = nn.Sequential(block(16 + _CONTEXT, 16, 3), nn.Conv2d(16, 4, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, rgb: torch.Tensor) -> torch.Tensor:
        """Logits (n, 1, h, w) for images (n, 3, h, w)."""
        image = normalise(rgb)
        context = self.deeplab.segmentation_head(self.deeplab.decoder(self.deeplab.encoder(image)))
        logits = functional.interpolate(context[:, :1].float(), scale_factor=4.0, mode="bilinear")
        if self.detail is None:
            return logits
        context = functional.interpolate(context, scale_factor=2.0, mode="bilinear")
        return logits + self.edges(torch.cat([self.detail(image), context], 1)).float()


def segmentation_loss(logits: torch.Tensor, coverage: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """Weighted cross-entropy, plus each picture's soft IoU so that small ships count as much as large ones."""
    logits = logits[:, 0]
    entropy = functional.binary_cross_entropy_with_logits(logits, coverage, weight)
    probability, trust = logits.sigmoid(), weight.clamp(max=1)
    error = ((probability - coverage).abs() * trust).sum((1, 2))
    union = (torch.maximum(probability, coverage) * trust).sum((1, 2))
    return entropy + 0.5 * (error / (union + 200)).mean()
