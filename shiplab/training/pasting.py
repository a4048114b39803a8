"""Real ships and real land, cut out and set on other pictures' water. Few photos show ships small or crowded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from shiplab.geometry.boxes import areas, intersections
from shiplab.media.executor import run
from shiplab.media.images import mask_box, resize
from shiplab.media.surfaces import LAND, SKY, WATER
from shiplab.renderer.scene.port import log_uniform
from shiplab.training.album import SHIP_BIT, SURFACE_BITS, Picture

_KEPT_PX = 192
_QUAY_PX = 6  # a guessed mask leaves this much unknown between water and land
_MOST_PICTURES = 12_000


@dataclass(slots=True)
class Tile:
    """Part of a training patch as it is built. `kinds` and `boxes` are as in a Picture, at the tile's size."""

    image: np.ndarray
    kinds: np.ndarray
    boxes: np.ndarray


def _fitted(pixels: np.ndarray, longest_px: float) -> np.ndarray:
    scale = longest_px / max(pixels.shape[:2])
    return resize(pixels, (max(round(pixels.shape[1] * scale), 2), max(round(len(pixels) * scale), 2)))


def _layer(image: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """RGBA whose colours are multiplied by their opacity, so that shrinking it drags in no background."""
    layer = np.dstack([cv2.multiply(image, cv2.merge([opacity] * 3), scale=1 / 255), opacity])
    return _fitted(layer, min(max(layer.shape[:2]), _KEPT_PX))


def ships_in(picture: Picture) -> list[np.ndarray]:
    """The outlined ships that are whole, apart and large enough to cut out."""
    boxes, ships = picture.boxes[:, :4], []
    apart = intersections(boxes, boxes).sum(1) < 1.1 * areas(boxes)
    whole = (boxes[:, :2].min(1) > 1) & ((picture.size - boxes[:, 2:]).min(1) > 2)
    wanted = boxes[apart & whole & (picture.boxes[:, 4] > 0) & ((boxes[:, 2:] - boxes[:, :2]).max(1) > 40)][:4]
    if not len(wanted):
        return []
    image, outlined = picture.pixels(), picture.kinds_at(picture.size) >= SHIP_BIT
    for left, top, right, bottom in np.ceil(wanted).astype(int):
        opacity = outlined[top:bottom, left:right].astype(np.uint8) * np.uint8(255)
        x, y, width, height = cv2.boundingRect(opacity)
        if width > 0.8 * (right - left) and height > max(0.6 * (bottom - top), 5):
            window = np.s_[y : y + height, x : x + width]
            ships.append(_layer(image[top:bottom, left:right][window], opacity[window]))
    return ships


def _land_in(picture: Picture) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """A photo's largest piece of land, rounded off where the frame cuts it, and a square of nothing but land."""
    image = picture.pixels(0.5)
    size = (image.shape[1], len(image))
    kinds = picture.kinds_at(size)
    if np.isin(kinds[::4, ::4], (WATER, SKY)).mean() < 0.03:  # indoors
        return [], []
    land = (kinds == LAND).astype(np.uint8)
    for left, top, right, bottom in np.ceil(picture.boxes[:, :4] * size[0] / picture.size[0]).clip(0).astype(int):
        land[top:bottom, left:right] = 0
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(land)
    if count < 2 or stats[1:, 4].max() < 0.015 * land.size:
        return [], []
    largest = 1 + stats[1:, 4].argmax()
    left, top, width, height = stats[largest, :4]
    window = np.s_[top : top + height, left : left + width]
    dome = np.linspace(1, 0, height)[:, None] ** 3 + np.abs(np.linspace(-1, 1, width)) ** 3 < 1.05
    opacity = cv2.blur(((pieces[window] == largest) & dome).astype(np.uint8) * np.uint8(255), (3, 3))
    depth = cv2.distanceTransform(np.pad(land, 1), cv2.DIST_C, 3)[1:-1, 1:-1]
    (y, x), reach = np.unravel_index(depth.argmax(), depth.shape), int(depth.max()) - 1
    square = image[y - reach : y + reach, x - reach : x + reach].copy()
    return [_layer(image[window], opacity)], [square] * (reach > 30)


@dataclass(frozen=True, slots=True)
class Scraps:
    """What can be pasted: ships from photos and from renders, pieces of land, and land's textures."""

    real_ships: list[np.ndarray]
    drawn_ships: list[np.ndarray]
    lands: list[np.ndarray]
    textures: list[np.ndarray]

    @classmethod
    def of(cls, pictures: Sequence[Picture]) -> "Scraps":
        """Cut up the pictures."""
        photos = [picture for picture in pictures if not picture.rendered][:_MOST_PICTURES]
        renders = [picture for picture in pictures if picture.rendered][: _MOST_PICTURES // 10]
        real, drawn = ([ship for ships in run(ships_in, some) for ship in ships] for some in (photos, renders))
        ground = run(_land_in, photos)
        return cls(
            real, drawn, [x for lands, _ in ground for x in lands], [x for _, squares in ground for x in squares]
        )

    def ship(self, rng: np.random.Generator) -> np.ndarray:
        """A random ship, most often a real one."""
        ships = self.real_ships if self.real_ships and rng.random() < 0.85 else self.drawn_ships or self.real_ships
        return ships[rng.integers(len(ships))]


def _blend(tile: Tile, layer: np.ndarray, left: int, top: int, gain: float, clear: float) -> tuple[slice, slice] | None:
    """Lay a layer on the tile, lit by `gain`, with haze that leaves `clear` of its contrast. Returns its window."""
    low = max(top, 0), max(left, 0)
    high = min(top + len(layer), len(tile.image)), min(left + layer.shape[1], tile.image.shape[1])
    if high[0] <= low[0] or high[1] <= low[1]:
        return None
    window = np.s_[low[0] : high[0], low[1] : high[1]]
    part = layer[low[0] - top : high[0] - top, low[1] - left : high[1] - left].astype(np.float32)
    under, opacity = tile.image[window], part[..., 3:] / 255
    air = np.array(cv2.mean(under)[:3], np.float32)
    under[:] = np.minimum(under * (1 - opacity) + part[..., :3] * (gain * clear) + opacity * (air * (1 - clear)), 255)
    return window


def _on_water(tile: Tile, rng: np.random.Generator, count: int) -> np.ndarray:
    """Places (x, y) on the water, crowded towards its far edge. There are none if it has no water."""
    water = tile.kinds[::2, ::4] == WATER
    columns = np.flatnonzero(water.sum(0) > 3)
    places = []
    for column in rng.choice(columns, count) if len(columns) else ():
        rows = np.flatnonzero(water[:, column])
        places.append((4 * column, 2 * rows[int(len(rows) * rng.random() ** 3)] + rng.integers(3)))
    return np.reshape(places, (-1, 2))


def _light_of(tile: Tile) -> float:
    return min(float(np.percentile(tile.image[::16, ::16], 85)) / 150, 1.1)


def _crowds(tile: Tile, box: np.ndarray, share: float) -> bool:
    """Whether a box (1, 4) and one of the tile's have more than this share of the smaller in common."""
    return bool((intersections(box, tile.boxes[:, :4])[0] > share * np.minimum(areas(tile.boxes), areas(box))).any())


def _wash(tile: Tile, ship: np.ndarray, left: int, bottom: int, gain: float, rng: np.random.Generator) -> None:
    """Perhaps a reflection under a ship, and a wake to one side of it."""
    height, width = ship.shape[:2]
    if rng.random() < 0.4:
        mirrored = cv2.blur(cv2.resize(ship[::-1], (width, max(int(height * rng.uniform(0.2, 0.9)), 1))), (3, 3))
        fading = np.linspace(rng.uniform(0.2, 0.7), 0, len(mirrored))[:, None, None]
        _blend(tile, mirrored * fading, left, bottom, 0.7 * gain, 0.8)
    if rng.random() < 0.25:
        length, thick = int(width * rng.uniform(1, 4)), max(round(width * rng.uniform(0.02, 0.07)), 1)
        foam = 255 * np.linspace(0, 1, length) * rng.uniform(0.2, 1, (thick, length))
        start, foam = (left + width - length, foam) if rng.random() < 0.5 else (left, foam[:, ::-1])
        _blend(tile, np.dstack([foam] * 4), start, bottom - thick // 2 - 1, 0.9 * _light_of(tile), 0.9)


def paste_ships(tile: Tile, scraps: Scraps, rng: np.random.Generator) -> None:
    """Set a few ships of like size on the water, some in a huddle."""
    if not (scraps.real_ships or scraps.drawn_ships):
        return
    places = _on_water(tile, rng, int(log_uniform(rng, 1, 14)))
    for index in range(1, len(places)):
        if rng.random() < 0.3:
            places[index] = places[index - 1] + (rng.normal(0, 25), rng.uniform(0, 5))
    usual_px = log_uniform(rng, 12, 60 if rng.random() < 0.75 else 170)
    light, clear = _light_of(tile), rng.uniform(0.4, 1.15)
    backlit = rng.random() < 0.2
    for x, y in places[places[:, 1].argsort()]:
        ship = _fitted(scraps.ship(rng), min(usual_px * math.exp(rng.normal(0, 0.35)), 1.2 * _KEPT_PX))
        ship = ship[:, :: rng.choice([-1, 1])]
        height, width = ship.shape[:2]
        left, top = x - width // 2, y - height
        box = np.array([[left, top, left + width, y]]) - 0.5
        keel = tile.kinds[min(max(y, 0), len(tile.kinds) - 1), max(left, 0) : max(left + width, 0)]
        if top < -0.3 * height or y >= len(tile.kinds) or np.sum(keel & SURFACE_BITS == WATER) < 0.7 * width:
            continue
        if _crowds(tile, box, 0.45):
            continue
        gain = light * (rng.uniform(0.25, 0.6) if backlit else rng.uniform(0.75, 1.3))
        _wash(tile, ship, left, y, gain, rng)
        if window := _blend(tile, ship, left, top, gain, min(clear * rng.uniform(0.85, 1.15), 1)):
            edges = np.array([window[1].start, window[0].start, window[1].stop, window[0].stop]) - 0.5
            tile.boxes = np.vstack([tile.boxes, (*edges, 1)])
            tile.kinds[window] |= (ship[max(-top, 0) :, max(-left, 0) :, 3] > 127)[
                :, : window[1].stop - window[1].start
            ] * np.uint8(SHIP_BIT)


def _with_mast(hull: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A boat's layer under a bare mast, which is too thin for any outline to have kept."""
    height, width = hull.shape[:2]
    tall = round(width * rng.uniform(1, 1.5))
    rig = np.zeros((tall + height, width), np.uint8)
    foot = round(width * rng.uniform(0.35, 0.65))
    deck = tall + height // 2
    cv2.line(rig, (foot, 0), (foot, deck), 255, max(width // 60, 1), cv2.LINE_AA)
    cv2.line(rig, (foot, 0), (int(rng.choice([0, width - 1])), deck), int(rng.integers(110)), 1, cv2.LINE_AA)
    opacity = rig * rng.uniform(0.5, 1)
    shade = rng.uniform(0.75, 1) if rng.random() < 0.75 else rng.uniform(0.1, 0.4)
    layer = np.dstack([opacity * shade] * 3 + [opacity]).astype(np.uint8)
    layer[tall:] = np.maximum(layer[tall:], hull)
    return layer


def paste_berths(tile: Tile, scraps: Scraps, rng: np.random.Generator) -> None:
    """Set a row of boats, or one ship, along a bank that lies in front of the water and hides their keels."""
    is_quay = (tile.kinds[:-_QUAY_PX] == WATER) & (tile.kinds[_QUAY_PX:] == LAND)
    rows, columns = np.nonzero(is_quay)
    if not len(rows) or not (scraps.real_ships or scraps.drawn_ships):
        return
    first = rng.integers(len(rows))
    is_marina = rng.random() < 0.6
    length_px = log_uniform(rng, 12, 50) if is_marina else log_uniform(rng, 30, _KEPT_PX)
    gain = _light_of(tile) * rng.uniform(0.8, 1.4)
    clear = rng.uniform(0.7, 1)
    column = columns[first]
    for _ in range(rng.integers(2, 9) if is_marina else 1):
        nearest = np.argmin(np.hypot(columns - column, rows - rows[first]))
        column += length_px * rng.uniform(0.45, 1.3)
        ship = _fitted(scraps.ship(rng), length_px * rng.uniform(0.75, 1.25))[:, :: rng.choice([-1, 1])]
        sunk_px = round(min(len(ship), 0.25 * ship.shape[1]) * rng.uniform(-0.4, 0.5))
        if is_marina and len(ship) < 0.6 * ship.shape[1] and rng.random() < 0.7:
            ship = _with_mast(ship, rng)
        height, width = ship.shape[:2]
        left = columns[nearest] - width // 2
        top = rows[nearest] + _QUAY_PX + sunk_px - height
        if min(left, top) < 0 or left + width > tile.kinds.shape[1] or top + height > len(tile.kinds):
            continue
        kinds = tile.kinds[top : top + height, left : left + width]
        in_front = np.logical_and.accumulate(kinds[::-1] == LAND)[::-1]
        ship = ship * ~in_front[..., None]
        if (shown := mask_box(ship[..., 3] > 60)) is None:
            continue
        box = np.add([shown], (left, top) * 2)
        shown_width, shown_height = box[0, 2:] - box[0, :2]
        if shown_width > 0.7 * width and shown_height > 0.5 * height and not _crowds(tile, box, 0.6):
            _blend(tile, ship, left, top, gain, clear)
            tile.boxes = np.vstack([tile.boxes, (*box[0], 1)])
            kinds |= (ship[..., 3] > 127) * np.uint8(SHIP_BIT)


def paste_land(tile: Tile, scraps: Scraps, rng: np.random.Generator) -> None:
    """Set real land on the water as islands and shores, or below it as a foreground. No ship is covered."""
    if not scraps.lands:
        return
    light = _light_of(tile)
    for x, y in _on_water(tile, rng, int(rng.integers(1, 5))):
        in_front = rng.random() < 0.25
        land = _fitted(scraps.lands[rng.integers(len(scraps.lands))], log_uniform(rng, 120 if in_front else 20, 330))
        if not in_front and len(land) > 0.4 * land.shape[1]:
            land = resize(land, (land.shape[1], max(int(len(land) * rng.uniform(0.3, 1)), 2)))
        height, width = land.shape[:2]
        left, top = x - width // 2, len(tile.image) - int(height * rng.uniform(0.5, 1)) if in_front else y - height
        if intersections(np.array([[left, top, left + width, top + height]]), tile.boxes[:, :4]).any():
            continue
        clear = 1 if in_front else rng.uniform(0.4, 1)
        if window := _blend(tile, land, left, top, light * rng.uniform(0.45, 1.1), clear):
            kinds = tile.kinds[window]
            kinds[land[max(-top, 0) :, max(-left, 0) :, 3][: len(kinds), : kinds.shape[1]] > 127] = LAND


def texture_land(tile: Tile, scraps: Scraps, rng: np.random.Generator) -> None:
    """Cover a render's land with part of a real photo's, at about the render's brightness and haze."""
    land = (tile.kinds == LAND).view(np.uint8)
    thickness = int(rng.choice([3, 7, 13]))
    land = cv2.morphologyEx(land, cv2.MORPH_OPEN, np.ones((thickness, thickness), np.uint8))
    left, top, width, height = cv2.boundingRect(land)
    if not scraps.textures or not width:
        return
    window = np.s_[top : top + height, left : left + width]
    texture = scraps.textures[rng.integers(len(scraps.textures))]
    texture = _fitted(texture, max(len(texture) * log_uniform(rng, 0.5, 1.5), 48))
    texture = cv2.copyMakeBorder(
        texture[:height, :width], 0, max(height - len(texture), 0), 0, max(width - len(texture), 0), cv2.BORDER_REFLECT
    )
    under, where = tile.image[window], land[window]
    (mean, spread), (own_mean, own_spread) = cv2.meanStdDev(under, mask=where), cv2.meanStdDev(texture)
    gain = min(rng.uniform(0.8, 1.8) * (spread.mean() + 3) / (own_spread.mean() + 1), 1.1)
    texture = cv2.transform(texture, np.column_stack([gain * np.eye(3), mean - gain * own_mean]))
    share = rng.uniform(0.6, 1)
    cv2.copyTo(cv2.addWeighted(texture, share, under, 1 - share, 0), where, under)
