"""Training patches for the detector: parts of one picture or several, with ships and land pasted on their water."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np

from shiplab.renderer.scene.port import log_uniform
from shiplab.training.album import SHIP_BIT, SURFACE_BITS, Picture
from shiplab.training.augment import unsqueeze
from shiplab.training.footage import burn_caption, through_hazy_video, through_webcam
from shiplab.training.pasting import Scraps, Tile, paste_berths, paste_land, paste_ships, texture_land
from shiplab.vision.scales import SURFACE_STRIDE

_MOST_SHIPS = 96
_RENDERED_SHARE = 0.42
_WIDE_PX = 1000  # a picture at least this wide is mostly seen in part, near its own scale
_ROOMY_PX = 140  # a smaller tile shows a whole picture, and nothing is pasted on it
# Columns, rows and chance. Small tiles make real ships small.
_PHOTO_GRIDS = ((1, 1, 0.3), (1, 2, 0.22), (2, 2, 0.16), (2, 3, 0.12), (3, 4, 0.13), (4, 6, 0.07))
_RENDER_GRIDS = ((1, 1, 0.4), (1, 2, 0.45), (1, 3, 0.15))


def _cut(picture: Picture, size: tuple[int, int], rng: np.random.Generator) -> Tile:
    """Part of a picture that fills (width, height), perhaps mirrored."""
    full, room = np.array(picture.size), np.array(size)
    widening = unsqueeze(*picture.size, rng)
    if picture.size[0] < _WIDE_PX and rng.random() < 0.25:  # labelling sites squeeze photos into squares
        widening = picture.size[1] / picture.size[0]
    least = max(room / full / (widening, 1))
    most = max(1.2 * least, 1.25 * (min(size) > _ROOMY_PX))
    scale = least * (most / least) ** rng.random() ** (0.55 if picture.size[0] >= _WIDE_PX else 3)
    scales = np.array([scale * widening, scale])
    slack = np.maximum(full * scales - room, 0)
    origin = rng.random(2) * slack
    if len(picture.boxes) and rng.random() < 0.65:
        box = picture.boxes[rng.integers(len(picture.boxes))]
        spare = np.maximum(room - (box[2:4] - box[:2]) * scales, 0.1 * room)
        origin = np.clip((box[:2] + box[2:4]) / 2 * scales - room / 2 + rng.uniform(-0.55, 0.55, 2) * spare, 0, slack)
    if rng.random() < 0.5:
        scales[0], origin[0] = -scales[0], -origin[0] - room[0]

    def warped(layer: np.ndarray, method: int) -> np.ndarray:
        step = scales * full / layer.shape[1::-1]
        matrix = np.column_stack([np.diag(step), step / 2 - 0.5 - origin])
        return cv2.warpAffine(layer, matrix, size, flags=method, borderMode=cv2.BORDER_REPLICATE)

    corners = np.sort((picture.boxes[:, :4].reshape(-1, 2, 2) + 0.5) * scales - origin, axis=1)
    inside = np.clip(corners, 0, room)
    seen = np.ptp(inside, axis=1).prod(1) / np.maximum(np.ptp(corners, axis=1).prod(1), 1e-9)
    has_hull = corners[:, 1, 1] - inside[:, 1, 1] < 0.25 * np.ptp(corners[..., 1], axis=1)
    boxes = np.column_stack([inside.reshape(-1, 4) - 0.5, picture.boxes[:, 4] * (seen >= 0.3) * has_hull])[seen > 0]
    return Tile(warped(picture.pixels(scale), cv2.INTER_LINEAR), warped(picture.kinds, cv2.INTER_NEAREST), boxes)


class Mosaics:
    """Makes patches from pictures. `scraps` are cut from the same pictures unless given."""

    def __init__(self, pictures: Sequence[Picture], scraps: Scraps | None = None) -> None:
        self._photos = [picture for picture in pictures if not picture.rendered]
        self._renders = [picture for picture in pictures if picture.rendered]
        self._scraps = scraps or Scraps.of(pictures)

    def _tile(self, picture: Picture, size: tuple[int, int], rng: np.random.Generator) -> Tile:
        tile = _cut(picture, size, rng)
        if min(size) <= _ROOMY_PX:
            return tile
        if picture.rendered and rng.random() < 0.5:
            texture_land(tile, self._scraps, rng)
        if rng.random() < (0.4 if picture.rendered else 0.2):
            paste_land(tile, self._scraps, rng)
        if rng.random() < (0.45 if picture.rendered else 0.55 if len(picture.boxes) else 0.85):
            paste_ships(tile, self._scraps, rng)
        if rng.random() < 0.45:
            paste_berths(tile, self._scraps, rng)
        if rng.random() < (0.22 if picture.rendered else 0.06) and tile.image[::8, ::8].std() > 18:
            mask = (tile.kinds >= SHIP_BIT) * np.uint8(255) if picture.rendered else None
            tile.image = through_hazy_video(tile.image, mask, tile.boxes, rng.choice([0.7, 1, 1.5]), rng)
        return tile

    def _grid(self, rng: np.random.Generator) -> tuple[list[Picture], int, int]:
        """The pictures to draw on, and the columns and rows of tiles."""
        rendered = bool(self._renders) and (not self._photos or rng.random() < _RENDERED_SHARE)
        pool = self._renders if rendered else self._photos
        is_frame = pool[rng.integers(len(pool))].size[0] > 1.2 * _WIDE_PX
        grids = _RENDER_GRIDS if rendered or is_frame else _PHOTO_GRIDS
        columns, rows, _ = grids[rng.choice(len(grids), p=[grid[2] for grid in grids])]
        return pool, columns, rows

    def patch(self, size: tuple[int, int], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A patch of (width, height), with its ships and surfaces as `detection_loss` takes them."""
        pool, columns, rows = self._grid(rng)
        image, kinds = np.empty((size[1], size[0], 3), np.uint8), np.empty(size[::-1], np.uint8)
        found = []

        def spans(length: int, count: int) -> "itertools.pairwise[tuple[int, int]]":
            inner = (np.arange(1, count) + rng.uniform(-0.15, 0.15, count - 1)) * length / count
            return itertools.pairwise([0, *inner.astype(int).tolist(), length])

        for top, bottom in spans(size[1], rows):
            for left, right in spans(size[0], columns):
                tile = self._tile(pool[rng.integers(len(pool))], (right - left, bottom - top), rng)
                image[top:bottom, left:right], kinds[top:bottom, left:right] = tile.image, tile.kinds
                found.append(tile.boxes + (left, top, left, top, 0))
        boxes = np.concatenate(found)
        if rng.random() < 0.08:
            burn_caption(image, boxes, rng)
        if rng.random() < 0.65:
            image = through_webcam(image, log_uniform(rng, 1, 1.8) if rng.random() < 0.6 else 1, rng)
        sides = boxes[:, 2:4] - boxes[:, :2]
        boxes[:, 4] *= (sides.max(1) >= 7) & (sides.min(1) >= 1.5)
        ships = np.full((_MOST_SHIPS, 5), -1, np.float32)
        ships[: len(boxes)] = boxes[np.argsort(-sides.max(1), kind="stable")[:_MOST_SHIPS]]
        middle = SURFACE_STRIDE // 2
        return image, ships, kinds[middle::SURFACE_STRIDE, middle::SURFACE_STRIDE] & SURFACE_BITS
