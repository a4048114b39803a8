"""The detector's loss. Each ship is given to the cells that already see it best, as in TOOD (Feng et al., 2021)."""

import torch
from torch.nn import functional
from torchvision.ops import box_area, box_iou, complete_box_iou_loss

from shiplab.vision.scales import DETECTOR_STRIDES

_OWNERS = 10
_UNLABELLED_WEIGHT = 0.25


def _cells(width: int, height: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Each cell's centre and stride, in the network's order."""
    centres, strides = [], []
    for stride in DETECTOR_STRIDES:
        places = torch.cartesian_prod(torch.arange(height // stride), torch.arange(width // stride)).flip(1)
        centres.append((places + 0.5) * stride - 0.5)
        strides.append(torch.full((len(places),), float(stride)))
    return torch.cat(centres).to(device), torch.cat(strides).to(device)


def _assign(
    found: torch.Tensor, scores: torch.Tensor, ships: torch.Tensor, centres: torch.Tensor, strides: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """For one picture: each cell's box, the score it should give, and whether it lies on a ship that does not count."""
    middles, sides = (ships[:, :2] + ships[:, 2:4]) / 2, ships[:, 2:4] - ships[:, :2]
    # A low hull can lie between two rows of cells.
    reach = 0.6 * strides * (strides <= (sides.amax(1, keepdim=True) / 3).clamp(min=DETECTOR_STRIDES[0]))
    near = ((centres - middles[:, None]).abs() <= torch.maximum(sides[:, None] / 2, reach[..., None])).all(2)
    counts = ships[:, 4:] > 0
    overlap = (box_iou(ships[:, :4], found) + 0.01) * (near & counts)
    merit = scores.sqrt() * overlap**5
    chosen = (merit >= merit.topk(min(_OWNERS, len(found))).values[:, -1:]) & (merit > 0)
    owner = (overlap * chosen).argmax(0)
    merit = merit * (chosen & (torch.arange(len(ships), device=owner.device)[:, None] == owner))
    wanted = (merit / merit.amax(1, keepdim=True).clamp(min=1e-30)).sqrt() * (0.3 + 0.7 * overlap.amax(1, keepdim=True))
    return ships[owner, :4], wanted.amax(0).clamp(max=1), (near & ~counts).any(0)


def detection_loss(
    output: tuple[torch.Tensor, torch.Tensor], ships: torch.Tensor, unlabelled_px: torch.Tensor
) -> torch.Tensor:
    """CIoU on the cells that own a ship, and cross-entropy that teaches each cell how good its box is.

    `ships` is (n, most, 5): a box, and 1 if it counts, 0 if it is a sliver or a speck, or -1 if the row is empty.
    Unmatched boxes under `unlabelled_px` in area weigh less, because photo sets often leave small ships unlabelled.
    """
    rows, (height, width) = output[0][:, 0], output[1].shape[2:]
    found, logits = torch.cat([rows[..., :2], torch.maximum(rows[..., 2:4], rows[..., :2] + 0.5)], 2), rows[..., 4]
    cells = _cells(width * DETECTOR_STRIDES[1], height * DETECTOR_STRIDES[1], rows.device)
    boxes, wanted, weight = torch.zeros_like(found), torch.zeros_like(logits), torch.ones_like(logits)
    with torch.no_grad():
        for n, listed in enumerate(ships):
            weight[n, box_area(found[n]) < unlabelled_px[n]] = _UNLABELLED_WEIGHT
            if len(listed := listed[listed[:, 4] >= 0]):
                boxes[n], wanted[n], ignored = _assign(found[n], logits[n].sigmoid(), listed, *cells)
                weight[n, ignored] = 0
        weight[owning := wanted > 0] = 1
    boxes = boxes[owning]
    edge_loss = ((rows[..., :4][owning] - boxes).abs() / ((boxes[:, 2:] - boxes[:, :2]).repeat(1, 2) + 8)).sum(1)
    box_loss = (wanted[owning] * (2.5 * complete_box_iou_loss(found[owning], boxes) + 1.5 * edge_loss)).sum()
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted, weight, reduction="sum")
    return (entropy + box_loss) / wanted.sum().clamp(min=len(rows))
