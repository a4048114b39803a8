"""The detector's loss. Each ship is given to the cells that already see it best, as in TOOD (Feng et al., 2021).

Whole batches are handled at once, with no step that waits for the GPU.
"""

from collections.abc import Callable
from functools import cache

import torch
from torch.nn import functional
from torchvision.ops import complete_box_iou_loss

from shiplab.training.album import MAYBE_SHIP, UNKNOWN
from shiplab.training.checker_network import close_ups
from shiplab.training.layers import fast_precision
from shiplab.vision.scales import DETECTOR_STRIDES, SURFACE_STRIDE

_OWNERS = 10
_UNLABELLED_WEIGHT = 0.5
_CHECKED = (3, 5)  # boxes a picture that the checker sees: on ships, and off them


@cache
def _cells(width: int, height: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Each cell's centre and stride, in the network's order."""
    centres, strides = [], []
    for stride in DETECTOR_STRIDES:
        places = torch.cartesian_prod(torch.arange(height // stride), torch.arange(width // stride)).flip(1)
        centres.append((places + 0.5) * stride - 0.5)
        strides.append(torch.full((len(places),), float(stride)))
    return torch.cat(centres).to(device), torch.cat(strides).to(device)


def _sides(boxes: torch.Tensor) -> torch.Tensor:
    return boxes[..., 2:4] - boxes[..., :2]


def _area(sides: torch.Tensor) -> torch.Tensor:
    return sides[..., 0] * sides[..., 1]


def _overlaps(ships: torch.Tensor, found: torch.Tensor) -> torch.Tensor:
    """IoU of each picture's ships with its boxes, (n, ships, boxes). Ships that do not count have none."""
    a, b = ships[:, :, None], found[:, None]
    shared = _area((torch.minimum(a[..., 2:4], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])).clamp(min=0))
    return shared / (_area(_sides(a)) + _area(_sides(b)) - shared + 1e-6) * (a[..., 4] > 0)


def _rows_of(table: torch.Tensor, indexes: torch.Tensor) -> torch.Tensor:
    return table.gather(1, indexes[..., None].expand(-1, -1, table.shape[2]))


def _assign(
    overlap: torch.Tensor, scores: torch.Tensor, ships: torch.Tensor, centres: torch.Tensor, strides: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Each cell's ship, the score it should give, and whether it lies on a ship that does not count."""
    sides = _sides(ships)[:, :, None]
    middles = ships[:, :, None, :2] + sides / 2
    # A low hull can lie between two rows of cells.
    reach = 0.6 * strides * (strides <= (sides.amax(3) / 3).clamp(min=DETECTOR_STRIDES[0]))
    near = ((centres - middles).abs() <= torch.maximum(sides / 2, reach[..., None])).all(3)
    overlap = (overlap + 0.01) * (near & (ships[..., 4:] > 0))
    merit = scores.sqrt()[:, None] * overlap**5
    chosen = (merit >= merit.topk(min(_OWNERS, len(centres))).values[..., -1:]) & (merit > 0)
    owner = (overlap * chosen).argmax(1)
    merit = merit * (chosen & (torch.arange(ships.shape[1], device=owner.device)[:, None] == owner[:, None]))
    wanted = (merit / merit.amax(2, keepdim=True).clamp(min=1e-30)).sqrt() * (0.3 + 0.7 * overlap.amax(2, keepdim=True))
    return owner, wanted.amax(1).clamp(max=1), (near & (ships[..., 4:] == 0)).any(1)


def _checker_loss(
    checker: Callable[[torch.Tensor], torch.Tensor],
    images: torch.Tensor,
    rows: torch.Tensor,
    best: torch.Tensor,
    weight: torch.Tensor,
    ships: torch.Tensor,
) -> torch.Tensor:
    """Draw boxes by the detector's belief in them, and teach the checker which are ships and where their edges lie."""
    with torch.no_grad():
        luck = -torch.empty_like(best).exponential_().log()
        on_ship = best > 0.4
        belief = rows[..., 4].clamp(max=0) + luck - 20 * (_sides(rows).amax(2) < 6)
        hits = (belief - 20 * ~on_ship).topk(_CHECKED[0]).indices
        misses = (belief + rows[..., 4].clamp(max=0) - 3 * (best > 0.1) - 40 * (on_ship | (weight == 0))).topk(
            _CHECKED[1]
        )
        picks = torch.cat([hits, misses.indices], 1)
        boxes = _rows_of(rows, picks)[..., :4]
        boxes = boxes + 0.05 * torch.randn_like(boxes) * _sides(boxes).repeat(1, 1, 2)
        boxes = torch.cat([boxes[..., :2], torch.maximum(boxes[..., 2:], boxes[..., :2] + 1)], 2)
        overlap, nearest = _overlaps(ships, boxes).max(1)
        moves = (_rows_of(ships, nearest)[..., :4] - boxes) / _sides(boxes).repeat(1, 1, 2)
        placed = overlap > 0.4
        seen = close_ups(images, boxes)
    with fast_precision(images.device.type):
        said = checker(seen).view(*picks.shape, 5)
    wanted = ((overlap - 0.3) / 0.25).clamp(0, 1)
    entropy = functional.binary_cross_entropy_with_logits(said[..., 4], wanted, weight.gather(1, picks).maximum(placed))
    return entropy + 2 * ((said[..., :4] - moves).abs().sum(2) * placed).mean()


def detection_loss(
    output: tuple[torch.Tensor, ...],
    ships: torch.Tensor,
    surfaces: torch.Tensor,
    checker: Callable[[torch.Tensor], torch.Tensor] | None = None,
) -> torch.Tensor:
    """CIoU on the cells that own a ship, cross-entropy that teaches each cell how good its box is, and the mask's.

    `ships` is (n, most, 5): a box, and 1 if it counts, 0 if it counts neither way, or -1 if the row is empty.
    Cells where `surfaces` says MAYBE_SHIP weigh less, because photo sets often leave ships unlabelled.
    """
    rows = output[0][:, 0]
    found, logits = torch.cat([rows[..., :2], torch.maximum(rows[..., 2:4], rows[..., :2] + 0.5)], 2), rows[..., 4]
    centres, strides = _cells(surfaces.shape[2] * SURFACE_STRIDE, surfaces.shape[1] * SURFACE_STRIDE, rows.device)
    if not ships.is_cuda:
        ships = ships[:, : max(int((ships[..., 4] >= 0).sum(1).max()), 1)]
    with torch.no_grad():
        overlap = _overlaps(ships, found)
        best = overlap.amax(1)
        owner, wanted, ignored = _assign(overlap, logits.sigmoid(), ships, centres, strides)
        column, row = (centres / SURFACE_STRIDE).long().T
        doubtful = (surfaces[:, row, column] == MAYBE_SHIP) & (best < 0.1)
        weight = torch.where(wanted > 0, 1, torch.where(doubtful, _UNLABELLED_WEIGHT, 1) * ~ignored)
        boxes = torch.where((wanted > 0)[..., None], _rows_of(ships, owner)[..., :4], found)
    edge_loss = ((rows[..., :4] - boxes).abs() / (_sides(boxes).repeat(1, 1, 2) + 8)).sum(2)
    box_loss = (wanted * (2.5 * complete_box_iou_loss(found, boxes) + 1.5 * edge_loss)).sum()
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted, weight, reduction="sum")
    mask_loss = functional.cross_entropy(
        output[2].float(), surfaces.long().clamp(max=UNKNOWN), ignore_index=UNKNOWN, reduction="none"
    ).mean()
    loss = (entropy + box_loss) / wanted.sum().clamp(min=len(rows)) + mask_loss
    if checker is not None:
        loss = loss + _checker_loss(checker, output[3], rows.detach(), best, weight, ships)
    return loss
