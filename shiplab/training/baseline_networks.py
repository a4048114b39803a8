"""torchvision's SSD and Faster R-CNN, in the form that the training loop and the export take."""

from typing import Any

import timm
import torch
from torch import nn
from torchvision.models import detection

from shiplab.errors import InputError
from shiplab.training.layers import fast_precision, freeze_statistics

_MEAN = [0.485, 0.456, 0.406]
_SPREAD = [0.229, 0.224, 0.225]
_LEAST_SCORE = 0.01
_MOST_BOXES = 100
_CLASSES = 2  # background and ship


def _imagenet_weights(name: str) -> dict[str, torch.Tensor]:
    try:
        return dict(timm.create_model(name, pretrained=True).state_dict())
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"the ImageNet weights {name} cannot be downloaded ({str(error)[:160]}). Pass --no-pretrained."
        ) from error


def _ssd(download: bool) -> nn.Module:
    model = detection.ssd300_vgg16(
        weights_backbone=None,
        num_classes=_CLASSES,
        image_mean=_MEAN,
        image_std=_SPREAD,
        score_thresh=_LEAST_SCORE,
        detections_per_img=_MOST_BOXES,
    )
    if download:  # SSD cuts VGG's convolutions into two lists, but keeps their order
        weights = [value for name, value in _imagenet_weights("vgg16.tv_in1k").items() if name.startswith("features.")]
        trunk = [*model.backbone.features.parameters(), *model.backbone.extra[0].parameters()]
        for parameter, value in zip(trunk, weights, strict=False):
            parameter.data.copy_(value)
    return model


def _faster_rcnn(download: bool, pretrained: bool) -> nn.Module:
    model = detection.fasterrcnn_resnet50_fpn(
        weights_backbone=None, num_classes=_CLASSES, box_score_thresh=_LEAST_SCORE, box_detections_per_img=_MOST_BOXES
    )
    trunk = model.backbone.body
    if download:
        weights = _imagenet_weights("resnet50.tv_in1k")
        trunk.load_state_dict({name: weights[name] for name in trunk.state_dict()})
    if pretrained:  # as torchvision's own recipe does
        freeze_statistics(trunk)
        trunk.conv1.requires_grad_(False)
        trunk.layer1.requires_grad_(False)
    return model


class BaselineNetwork(nn.Module):
    """In training it passes its pictures on to `loss`, since torchvision's models want their labels with them."""

    def __init__(self, recipe: str, pretrained: bool, download: bool) -> None:
        super().__init__()
        self.model: Any = _ssd(download) if recipe == "ssd" else _faster_rcnn(download, pretrained)

    def _keep_size(self, images: torch.Tensor) -> None:
        """Faster R-CNN is shown pictures at the size that they come in. SSD always stretches them to its own."""
        sides = [int(side) for side in images.shape[2:]]
        self.model.transform.min_size = (min(sides),)
        self.model.transform.max_size = max(sides)

    def forward(self, images: torch.Tensor) -> torch.Tensor | tuple[torch.Tensor, torch.Tensor]:
        """Out of training: the corner boxes and scores in one picture, whose levels run from 0 to 1."""
        if self.training:
            return images
        self._keep_size(images)
        found = self.model([images[0]])[0]
        return found["boxes"][None], found["scores"][None]

    def loss(self, images: torch.Tensor, ships: torch.Tensor) -> torch.Tensor:
        """The model's own loss, for levels from 0 to 255 and ships as `Mosaics` gives them."""
        self._keep_size(images)
        boxes = [own[own[:, 4] > 0, :4] + 0.5 for own in ships]
        targets = [{"boxes": own, "labels": own.new_ones(len(own), dtype=torch.int64)} for own in boxes]
        with fast_precision(images.device.type):
            return torch.stack([part.float() for part in self.model(list(images / 255), targets).values()]).sum()
