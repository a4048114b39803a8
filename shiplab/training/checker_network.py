"""The checker: a second opinion on each of the detector's boxes, from DINOv2's first blocks in a close-up."""

import timm
import torch
from torch import nn
from torch.nn import functional
from torchvision.ops import roi_align

from shiplab.training.detector_network import DetectorNetwork
from shiplab.training.layers import building, normalise
from shiplab.vision.scales import CHECK_GREY, CHECK_PX, check_sides

DINO = "vit_small_patch14_dinov2.lvd142m"
PATCH_PX = 14
_BLOCKS = 9  # of twelve, for the size of the file


def dino(pretrained: bool, size: int | tuple[int, int]) -> nn.Module:
    """The first blocks of DINOv2-small, for pictures of this (height, width)."""
    with building(f"tu-{DINO}"):
        trunk = timm.create_model(DINO, pretrained, img_size=size, num_classes=0)
    trunk.blocks = trunk.blocks[:_BLOCKS]
    return trunk


def close_ups(images: torch.Tensor, boxes: torch.Tensor) -> torch.Tensor:
    """The checker's inputs for boxes (n, k, 4) in images (n, 3, h, w): RGB, and the share of each pixel in the box."""
    sides = (boxes[..., 2:] - boxes[..., :2]).flatten(0, 1)
    middles = (boxes[..., 2:] + boxes[..., :2]).flatten(0, 1) / 2 + 0.5
    window = torch.stack(check_sides(*sides.T), 1)
    which = torch.arange(len(boxes), device=boxes.device).repeat_interleave(boxes.shape[1])[:, None]
    places = torch.cat([which, middles - window / 2, middles + window / 2], 1)
    crops = roi_align((images - CHECK_GREY).contiguous(), places, CHECK_PX, aligned=True) + CHECK_GREY
    from_middle = (torch.arange(CHECK_PX, device=boxes.device) - (CHECK_PX - 1) / 2).abs()
    inside = ((sides / window * CHECK_PX / 2)[..., None] + 0.5 - from_middle).clamp(0, 1)
    return torch.cat([crops, (inside[:, 1, :, None] * inside[:, 0, None])[:, None]], 1)


class CheckerNetwork(nn.Module):
    """Close-ups in. Out come moves of the box's left, top, right and bottom, in its own sides, and a logit."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.trunk = dino(pretrained, CHECK_PX)
        width = self.trunk.embed_dim
        self.marker = nn.Conv2d(1, width, PATCH_PX, PATCH_PX, bias=False)
        nn.init.zeros_(self.marker.weight)
        self.norm = nn.LayerNorm(width)
        self.head = nn.Sequential(nn.Linear(2 * width, 256), nn.GELU(), nn.Linear(256, 5))

    def forward(self, close_up: torch.Tensor) -> torch.Tensor:
        """Rows of five."""
        trunk, inside = self.trunk, close_up[:, 3:]
        tokens = trunk.patch_embed(normalise(close_up[:, :3])) + self.marker(inside / 50).flatten(2).transpose(1, 2)
        tokens = torch.cat([trunk.cls_token.expand(tokens.shape[0], -1, -1), tokens], 1) + trunk.pos_embed
        tokens = self.norm(trunk.blocks(tokens))
        shares = functional.avg_pool2d(inside, PATCH_PX).flatten(1)[..., None]
        boxed = (tokens[:, 1:] * shares).sum(1) / (shares.sum(1) + 1e-4)
        rows = self.head(torch.cat([tokens[:, 0], boxed], 1)).float()
        return torch.cat([0.1 * rows[:, :4], rows[:, 4:]], 1)


class CheckedDetector(DetectorNetwork):
    """Both networks, trained together so that the checker sees the detector's own mistakes."""

    optional_parts = (*DetectorNetwork.optional_parts, "checker.")

    def __init__(self, encoder: str, pretrained: bool, checker: CheckerNetwork) -> None:
        super().__init__(encoder, pretrained)
        self.checker = checker

    def forward(self, rgb: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The detector's outputs, and in training the images too, for the checker to cut up."""
        return (*super().forward(rgb), rgb) if self.training else super().forward(rgb)
