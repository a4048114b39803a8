"""The viewpoint network: DINOv2-small with heads for aspect, for whether it sees a ship, and for a rough mask."""

import math
import tempfile
from pathlib import Path
from typing import Any

import onnx
import timm
import torch
from torch import nn
from torch.nn import functional

from shiplab.media.files import PathLike
from shiplab.training.export import save_onnx, traced
from shiplab.training.layers import block, building, normalise
from shiplab.vision.viewpoint import ASPECTS_DEG, CROP_SIZE

_PATCH_PX = 14
_HEAD_RATE = 1e-3
_TOP_RATE = 8e-5
_RATE_A_BLOCK = 0.82  # earlier blocks learn more slowly, and so keep what they know of real photos
_RENDER_SIGMA_DEG = 2.5
_LABEL_SIGMA_DEG = 11.0  # of aspects judged by eye
_PHOTO_BLUR_DEG = 3.0
_PHOTO_SHARPENING = 1.3
_LEAST_SELF_TAUGHT_CHANCE = 0.85
_PHOTO_WEIGHT = 0.6


class ViewpointModel(nn.Module):
    """RGB crops from 0 to 255 to logits: of being a ship (n,), of each aspect (n, 120) and of the mask (n, h, w)."""

    def __init__(self, encoder: str, pretrained: bool) -> None:
        super().__init__()
        with building(encoder):
            self.encoder = timm.create_model(
                encoder.removeprefix("tu-"), pretrained, img_size=CROP_SIZE[::-1], num_classes=0
            )
        width = self.encoder.embed_dim
        self.head = nn.Sequential(nn.Linear(2 * width, 512), nn.GELU(), nn.Linear(512, 1 + len(ASPECTS_DEG)))
        self.context = nn.Linear(width, 16 * 16)
        self.edges = nn.Sequential(block(3, 16, 3, 2), block(16, 16, 3, 2))
        self.outline = nn.Sequential(block(32, 24, 3), nn.Conv2d(24, 16, 3, padding=1), nn.PixelShuffle(4))

    def forward(self, rgb: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The three outputs."""
        image = normalise(rgb)
        tokens = self.encoder.forward_features(image)
        patches = tokens[:, self.encoder.num_prefix_tokens :]
        answers = self.head(torch.cat([tokens[:, 0], patches.mean(1)], 1)).float()
        grid = self.context(patches).transpose(1, 2).unflatten(2, [side // _PATCH_PX for side in CROP_SIZE[::-1]])
        edges = self.edges(image)
        context = functional.interpolate(functional.pixel_shuffle(grid, 4), edges.shape[2:], mode="bilinear")
        mask = self.outline(torch.cat([context, edges], 1))[:, 0].float()
        return answers[:, 0], answers[:, 1:], mask

    def parameter_groups(self) -> list[dict[str, Any]]:
        """What is trained, and how fast. The encoder's embeddings stay as they are."""
        self.encoder.requires_grad_(False)
        self.encoder.blocks.requires_grad_(True)
        heads = [value for name, value in self.named_parameters() if not name.startswith("encoder.")]
        groups: list[dict[str, Any]] = [{"params": heads, "lr": _HEAD_RATE}]
        for depth, layer in enumerate(reversed(self.encoder.blocks)):
            groups.append({"params": list(layer.parameters()), "lr": _TOP_RATE * _RATE_A_BLOCK**depth})
        return [group | {"weight_decay": 0.05} for group in groups]


class ViewpointLoss:
    """Renders are taught their exact aspect. Photos are taught the network's own answer for a clean copy.

    An aspect judged by eye pulls that answer towards itself, so it mends flips without blunting what the renders
    taught. A photo with no such label counts only once the network is sure of its direction.
    """

    def __init__(self, model: ViewpointModel, device: str) -> None:
        self._model = model
        self._bins = torch.tensor(ASPECTS_DEG, dtype=torch.float32, device=device)
        self._blur = self._round(self._bins, _PHOTO_BLUR_DEG).softmax(1)
        self._same_direction = (torch.cos(torch.deg2rad(self._bins - self._bins[:, None])) > 0.85).float()

    def _round(self, aspects_deg: torch.Tensor, sigma_deg: float) -> torch.Tensor:
        """Logits that fall away round each aspect."""
        return torch.cos(torch.deg2rad(self._bins - aspects_deg[:, None])) / math.radians(sigma_deg) ** 2

    @torch.no_grad()
    def _photo_targets(self, clean: torch.Tensor, labels_deg: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        with torch.autocast(clean.device.type, torch.bfloat16, enabled=clean.is_cuda):
            plain, mirror = self._model(torch.cat([clean, clean.flip(3)]))[1].chunk(2)
        own = _PHOTO_SHARPENING * (plain + mirror.flip(1).roll(1, 1)) / 2
        belief = (own + self._round(labels_deg, _LABEL_SIGMA_DEG).nan_to_num()).softmax(1)
        is_sure = (belief @ self._same_direction).amax(1) > _LEAST_SELF_TAUGHT_CHANCE
        return belief @ self._blur, _PHOTO_WEIGHT * is_sure

    def __call__(
        self,
        output: tuple[torch.Tensor, ...],
        masks: torch.Tensor,
        facts: torch.Tensor,
        clean_photos: torch.Tensor,
    ) -> torch.Tensor:
        """The loss for a batch whose last crops are the photos. `facts` is as in `ViewStore`."""
        ship_logits, aspect_logits, mask_logits = output
        is_ship, mask_weight, aspects_deg = facts.unbind(1)
        renders = len(facts) - len(clean_photos)
        targets = self._round(aspects_deg[:renders], _RENDER_SIGMA_DEG).nan_to_num().softmax(1)
        weights = torch.ones_like(is_ship[:renders])
        if len(clean_photos):
            photo_targets, photo_weights = self._photo_targets(clean_photos, aspects_deg[renders:])
            targets = torch.cat([targets, photo_targets])
            weights = torch.cat([weights, photo_weights])
        aspect_loss = functional.cross_entropy(aspect_logits, targets, reduction="none") * weights * is_ship
        ship_loss = functional.binary_cross_entropy_with_logits(ship_logits, 0.01 + 0.98 * is_ship)
        found = mask_logits.sigmoid()
        missed = (found - masks).abs().sum((1, 2)) / (torch.maximum(found, masks).sum((1, 2)) + 200)
        pixel_loss = functional.binary_cross_entropy_with_logits(mask_logits, masks, reduction="none").mean((1, 2))
        return aspect_loss.mean() + ship_loss + ((4 * pixel_loss + missed) * mask_weight).mean()


def export_viewpoint(model: ViewpointModel, path: PathLike, notes: dict[str, str]) -> None:
    """Write the network for crops of one size, with its large products in integers, which is smaller and faster."""
    from onnxruntime.quantization import quantize_dynamic

    network = traced(model, torch.zeros(1, 3, *CROP_SIZE[::-1]), ["ship", "aspect", "mask"], any_size=False)
    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder, "small.onnx")
        # Seven bits, because processors without VNNI overflow on eight.
        quantize_dynamic(network, small, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
        save_onnx(onnx.load(small), path, notes)
