"""Labels that photo sets lack, made by stronger networks: the ships left out, and water, land and sky."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch.nn import functional

from shiplab.errors import InputError
from shiplab.geometry.boxes import areas, intersections, overlaps
from shiplab.media.executor import imap, progress, run
from shiplab.media.images import resize
from shiplab.media.surfaces import LAND, SKY, WATER
from shiplab.training.album import MAYBE_SHIP, SHIP_BIT, SURFACE_BITS, UNKNOWN, Picture
from shiplab.training.checker_network import PATCH_PX, dino
from shiplab.training.layers import fast_precision, normalise
from shiplab.vision.hub import HubDetector

_SURE, _POSSIBLE = 0.9, 0.4  # a teacher's scores for a new label, and for a box that counts neither way
_TEACHER_SIZE = (960, 640)
_DETAILED_PX = 700  # a wider photo is also shown to the teacher in quarters
_QUARTERS = [(x, y, x + 0.56, y + 0.56) for x in (0, 0.44) for y in (0, 0.44)]
_GRID = (48, 32)  # DINOv2's patches across and down
_PROBE_CLASSES = np.array([WATER, LAND, SKY, MAYBE_SHIP], np.uint8)
_PROBE_PICTURES = 600  # of each kind
_PROBE_SURE = 0.7

Window = tuple[float, float, float, float]


def _batches(views: Sequence[tuple[Picture, Window]], size: tuple[int, int], device: str) -> Iterator[torch.Tensor]:
    """Windows of pictures, given in fractions, at one size and normalised."""
    batch = 32 if device == "cuda" else 2

    def view(picture: Picture, window: Window) -> np.ndarray:
        left, top, right, bottom = np.multiply(window, picture.size * 2).round().astype(int)
        return resize(picture.pixels()[top:bottom, left:right], size)

    starts = range(0, len(views), batch)
    stacks = imap(lambda start: np.stack([view(*one) for one in views[start : start + batch]]), starts)
    for images in progress(stacks, "Labelling", len(starts)):
        yield normalise(torch.from_numpy(images).to(device).permute(0, 3, 1, 2).float())


def with_found(picture: Picture, found: np.ndarray) -> Picture:
    """Add a teacher's rows of box and score, where they are neither a labelled ship nor part of one."""
    boxes = picture.boxes
    for row in found[np.argsort(-found[:, 4])]:
        box = row[None, :4]
        shared = intersections(box, boxes[:, :4])[0]
        if (overlaps(box, boxes[:, :4]) > 0.3).any() or (shared > 0.6 * areas(box)).any():
            continue
        is_group = np.sum(intersections(box, found[:, :4])[0] > 0.8 * areas(found)) > 3
        if not (shared > 0.6 * areas(boxes))[boxes[:, 4] > 0].any():
            boxes = np.vstack([boxes, (*row[:4], row[4] >= _SURE and not is_group)])
    return replace(picture, boxes=boxes)


@torch.no_grad()
def complete_boxes(photos: Sequence[Picture], teacher: str, device: str) -> list[Picture]:
    """The photos with the ships that a DETR-family model finds and their labels lack."""
    hub = HubDetector(teacher)
    model = hub.model.to(device)
    classes = [number for number, name in model.config.id2label.items() if name.lower() in ("boat", "ship")]
    if not classes:
        raise InputError(f"--teacher {teacher}: has no class named boat or ship.")
    views = [
        (index, window)
        for index, photo in enumerate(photos)
        for window in [(0.0, 0.0, 1.0, 1.0), *_QUARTERS * (photo.size[0] > _DETAILED_PX)]
    ]
    results = []
    for images in _batches([(photos[index], window) for index, window in views], _TEACHER_SIZE, device):
        with torch.autocast(device, torch.float16, enabled=device == "cuda"):
            said = model(pixel_values=images)
        said.logits, said.pred_boxes = said.logits.float().cpu(), said.pred_boxes.float().cpu()
        results += hub.processor.post_process_object_detection(said, _POSSIBLE, [(1, 1)] * len(images))
    found: list[list[np.ndarray]] = [[] for _ in photos]
    for (index, window), result in zip(views, results, strict=True):
        boxes, low, high = result["boxes"].numpy(), np.array(window[:2]), np.array(window[2:])
        cut = ((boxes[:, :2] < 0.02) & (low > 0)).any(1) | ((boxes[:, 2:] > 0.98) & (high < 0.99)).any(1)
        boxes = (boxes.clip(0, 1) * np.tile(high - low, 2) + np.tile(low, 2)) * (photos[index].size * 2) - 0.5
        kept = np.isin(result["labels"].numpy(), classes) & ~cut
        found[index].append(np.column_stack([boxes, result["scores"].numpy()])[kept])
    return [with_found(photo, np.concatenate(rows)) for photo, rows in zip(photos, found, strict=True)]


def _hints(picture: Picture) -> np.ndarray:
    """A class for each patch, or -1. In a close-up of one outlined ship, water lies below it and sky far above."""
    kinds = picture.kinds_at(_GRID).astype(int)
    hints = np.where(kinds & SURFACE_BITS < UNKNOWN, kinds & SURFACE_BITS, -1)
    if (hints < 0).all() and len(picture.boxes) == 1 and (kinds >= SHIP_BIT).any():
        left, top, right, bottom = (picture.boxes[0, :4] / (picture.size * 2) * (_GRID * 2)).clip(0).astype(int)
        if right - left > max(2 * (bottom - top), 0.5 * _GRID[0]):
            hints[bottom + 1 : bottom + 7, left:right] = WATER
            hints[: int(np.clip(top - 6, 0, 2))] = SKY
    hints[kinds >= SHIP_BIT] = len(_PROBE_CLASSES) - 1
    return hints


@torch.no_grad()
def guess_surfaces(photos: Sequence[Picture], renders: Sequence[Picture], device: str) -> list[Picture]:
    """The photos with surfaces, from a linear probe on DINOv2 that is fitted to whatever surfaces are known."""
    size = (_GRID[0] * PATCH_PX, _GRID[1] * PATCH_PX)
    trunk = dino(True, size[::-1]).to(device).eval()

    def features(pictures: Sequence[Picture]) -> Iterator[torch.Tensor]:
        for images in _batches([(picture, (0, 0, 1, 1)) for picture in pictures], size, device):
            with fast_precision(device):
                tokens = trunk.forward_features(images)[:, 1:].float()
            yield from functional.layer_norm(tokens, tokens.shape[2:])

    drawn = [bool((photo.kinds[::8, ::8] & SURFACE_BITS < UNKNOWN).any()) for photo in photos]
    others = [photo for photo, known in zip(photos, drawn, strict=True) if not known]
    examples = [photo for photo, known in zip(photos, drawn, strict=True) if known][:_PROBE_PICTURES]
    examples += [*others[:: len(others) // (2 * _PROBE_PICTURES) + 1], *renders[: _PROBE_PICTURES // 2]]
    hints = torch.from_numpy(np.stack([_hints(picture).ravel()[::5] for picture in examples])).to(device)
    inputs, wanted = torch.stack([tokens[::5].clone() for tokens in features(examples)])[hints >= 0], hints[hints >= 0]
    if not len(wanted):
        return list(photos)
    probe = torch.nn.Linear(inputs.shape[1], len(_PROBE_CLASSES)).to(device)
    optimiser = torch.optim.AdamW(probe.parameters(), 5e-3, weight_decay=0.5)
    balance = torch.bincount(wanted, minlength=len(_PROBE_CLASSES)).clamp(min=1) ** -0.5
    with torch.enable_grad():
        for _ in range(300):
            optimiser.zero_grad()
            functional.cross_entropy(probe(inputs), wanted, balance).backward()
            optimiser.step()
    chances = [probe(tokens).softmax(1).view(*_GRID[::-1], -1).cpu().numpy() for tokens in features(photos)]

    def labelled(index: int) -> Picture:
        photo = photos[index]
        if drawn[index]:
            return photo
        chance = cv2.resize(chances[index], (4 * _GRID[0], 4 * _GRID[1]))
        kinds = np.where(chance.max(2) > _PROBE_SURE, _PROBE_CLASSES[chance.argmax(2)], UNKNOWN).astype(np.uint8)
        kinds[chance[..., -1] > 0.5] = MAYBE_SHIP
        kinds = cv2.resize(kinds, photo.kinds.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return replace(photo, kinds=kinds | photo.kinds & SHIP_BIT)

    return run(labelled, range(len(photos)))
