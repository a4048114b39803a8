"""Batches for the viewpoint network, cut and spoiled on the device that trains it."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from shiplab.training.viewpoint_views import VIEW_SIZE, View
from shiplab.vision.viewpoint import CROP_FILL, CROP_GREY, CROP_SIZE

_PHOTO_SHARE = 0.3  # of a batch
_LABELLED_WEIGHT = 4.0  # how much more often a photo with an aspect is drawn
_DRAWN_MASK_WEIGHT = 0.4  # polygons are coarser than a render's mask
_MOST_STRETCH = 1.45
_RESOLUTIONS = 7  # groups of a batch that lose detail, each by its own factor


class ViewStore:
    """Views on a device. `facts` has a row each: whether it is a ship, its mask's weight, and its aspect or NaN."""

    def __init__(self, capacity: int, device: str, mask_weight: float) -> None:
        self.pixels = torch.empty((capacity, *VIEW_SIZE[::-1], 4), dtype=torch.uint8, device=device)
        self.boxes = torch.zeros((capacity, 4), device=device)
        self.facts = torch.zeros((capacity, 3), device=device)
        self.count = 0
        self._mask_weight = mask_weight

    def add(self, views: Sequence[View]) -> None:
        """Keep as many of these as there is room for."""
        views = views[: len(self.pixels) - self.count]
        if not views:
            return
        rows = slice(self.count, self.count + len(views))
        self.pixels[rows] = torch.from_numpy(np.stack([view.pixels for view in views]))
        self.boxes[rows] = torch.from_numpy(np.stack([view.box for view in views]))
        facts = [(view.is_ship, self._mask_weight * view.is_outlined, view.aspect_deg) for view in views]
        self.facts[rows] = torch.tensor(facts, dtype=torch.float32)
        self.count += len(views)


class ViewBatches:
    """Rendered views and then photos, as `loop.train` and `ViewpointLoss` take them."""

    def __init__(self, renders: int, photos: int, size: int, seed: int, device: str) -> None:
        self.renders = ViewStore(renders, device, 1.0)
        self.photos = ViewStore(photos, device, _DRAWN_MASK_WEIGHT)
        self._size = size
        self._seed = seed
        self._device = device
        self._random = torch.Generator(device)

    def _uniform(self, count: int, low: float, high: float) -> torch.Tensor:
        """One number for each crop, shaped to multiply it."""
        return low + (high - low) * torch.rand((count, 1, 1, 1), device=self._device, generator=self._random)

    def _sometimes(self, count: int, chance: float) -> torch.Tensor:
        return self._uniform(count, 0, 1) < chance

    def _noise(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, device=self._device, generator=self._random)

    def _cut(self, store: ViewStore, picks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Crops round loose boxes, with their masks and facts. Half are mirrored, and some are stretched."""
        count = len(picks)
        boxes = store.boxes[picks].T.reshape(4, count, 1, 1, 1)
        width = boxes[2] - boxes[0]
        height = boxes[3] - boxes[1]
        looseness = 1 + 1.5 * self._sometimes(count, 0.15)
        stretch = _MOST_STRETCH ** (self._uniform(count, -1, 1) * (0.08 + 0.92 * self._sometimes(count, 0.15)))
        zoom = CROP_FILL * torch.minimum(CROP_SIZE[0] / (width * stretch), CROP_SIZE[1] / height)
        zoom = zoom * torch.exp(looseness * self._uniform(count, -0.1, 0.1))
        centre_x = boxes[0] + width * (0.5 + looseness * self._uniform(count, -0.05, 0.05))
        centre_y = boxes[1] + height * (0.5 + looseness * self._uniform(count, -0.1, 0.1))
        flip = 1 - 2 * self._sometimes(count, 0.5).float()
        turn = 0.025 * self._noise(count, 1, 1, 1) * (1 + 2 * self._sometimes(count, 0.1))
        across = torch.arange(CROP_SIZE[0], device=self._device).view(1, 1, -1, 1) - (CROP_SIZE[0] - 1) / 2
        down = torch.arange(CROP_SIZE[1], device=self._device).view(1, -1, 1, 1) - (CROP_SIZE[1] - 1) / 2
        across = across * flip / (zoom * stretch)
        down = down / zoom
        x = centre_x + across - turn * down
        y = centre_y + down + turn * across
        grid = torch.cat([(2 * x + 1) / VIEW_SIZE[0] - 1, (2 * y + 1) / VIEW_SIZE[1] - 1], 3)
        views = store.pixels[picks].permute(0, 3, 1, 2).float()
        crops = functional.grid_sample(views, grid, padding_mode="border", align_corners=False)
        # The picture often ends near the ship, and sometimes cuts an end off.
        is_cropped = self._sometimes(count, 0.35)
        margins = [self._uniform(count, 0, 1) ** 2 * 90 - 10 + 1e3 * ~is_cropped for _ in range(4)]
        inside = (x > boxes[0] - margins[0]) & (x < boxes[2] + margins[1])
        inside = inside & (y > boxes[1] - margins[2]) & (y < boxes[3] + margins[3].abs())
        facts = store.facts[picks]
        facts[:, 2] *= flip.flatten()
        return crops, inside.permute(0, 3, 1, 2), facts

    def _made_real(self, images: torch.Tensor, masks: torch.Tensor, photos: torch.Tensor) -> torch.Tensor:
        """Give some renders a photo's grime, and some its shore and sky, which is where photos hold no ship."""
        count = len(images)
        donors = photos[torch.arange(count, device=self._device) % len(photos)]
        grey = donors.mean(1, keepdim=True).flip(2)
        grime = (grey - functional.avg_pool2d(grey, 9, 1, 4, count_include_pad=False)) / 128
        images = images * (1 + masks * grime * self._uniform(count, 0, 0.7) * self._sometimes(count, 0.4))
        above_water = masks.amax(3, keepdim=True).flip(2).cummax(2).values.flip(2).roll(-12, 2)
        above_water[:, :, -12:] = 0
        rim = functional.interpolate(
            donors[:, :, : CROP_SIZE[1] // 2, : CROP_SIZE[0] // 3], images.shape[2:], mode="bilinear"
        )
        return torch.lerp(images, rim, (1 - masks) * above_water * self._sometimes(count, 0.2))

    def _spoiled(self, images: torch.Tensor) -> torch.Tensor:
        """Other colours, haze, dusk, something in front, less detail, and noise."""
        count = len(images)
        grey = images.mean(1, keepdim=True)
        images = grey + (images - grey) * self._uniform(count, 0.4, 1.4) * ~self._sometimes(count, 0.12)
        images = torch.where(self._sometimes(count, 0.1), images.roll(1, 1), images)
        images = images * torch.exp(0.05 * self._noise(count, 3, 1, 1))
        images = 255 * (images.clamp(0, 255) / 255) ** torch.exp(self._uniform(count, -0.4, 0.4))
        haze = self._uniform(count, 0, 0.7) * self._sometimes(count, 0.22)
        images = torch.lerp(images, self._uniform(count, 140, 240), haze)
        images = images * torch.exp(self._uniform(count, -1.3, 0) * self._sometimes(count, 0.15))
        columns = torch.arange(CROP_SIZE[0], device=self._device).view(1, 1, 1, -1)
        rows = torch.arange(CROP_SIZE[1], device=self._device).view(1, 1, -1, 1)
        half_width = self._uniform(count, 3, 35) * self._sometimes(count, 0.15)
        hidden = (columns - self._uniform(count, 0, CROP_SIZE[0])).abs() < half_width
        hidden = hidden & ((rows - self._uniform(count, 0, CROP_SIZE[1])).abs() < self._uniform(count, 10, 70))
        images = torch.where(hidden, images.roll(1, 0).flip(2), images)
        for group in range(_RESOLUTIONS):
            chosen = images[group :: 2 * _RESOLUTIONS]
            if len(chosen):
                size = [round(side / (1.2 * 1.33**group)) for side in images.shape[2:]]
                small = functional.interpolate(chosen, size, mode="bilinear", antialias=True)
                small = small + self._noise(*small.shape) * self._uniform(len(small), 0, 5)
                chosen.copy_(functional.interpolate(small, images.shape[2:], mode="bilinear"))
        level = self._uniform(count, 0, 4) + self._uniform(count, 0, 45) * self._sometimes(count, 0.06)
        return (images + level * self._noise(*images.shape)).clamp(0, 255)

    def __call__(self, step: int) -> tuple[torch.Tensor, ...]:
        """Images, masks, facts, and the photos unspoiled."""
        self._random.manual_seed(self._seed * 1_000_003 + step)
        photo_count = math.ceil(_PHOTO_SHARE * self._size) if self.photos.count else 0
        picks = torch.randint(
            self.renders.count, (self._size - photo_count,), device=self._device, generator=self._random
        )
        crops, inside, facts = self._cut(self.renders, picks)
        clean = crops[:0, :3]
        if photo_count:
            weights = 1 + (_LABELLED_WEIGHT - 1) * self.photos.facts[: self.photos.count, 2].isfinite().float()
            picks = torch.multinomial(weights, photo_count, replacement=True, generator=self._random)
            photos, photos_inside, photo_facts = self._cut(self.photos, picks)
            clean = photos[:, :3]
            crops[:, :3] = self._made_real(crops[:, :3], crops[:, 3:] / 255, clean)
            crops = torch.cat([crops, photos])
            inside = torch.cat([inside, photos_inside])
            facts = torch.cat([facts, photo_facts])
        images = torch.where(inside, self._spoiled(crops[:, :3]), CROP_GREY)
        return images.permute(0, 2, 3, 1), (crops[:, 3:] * inside)[:, 0] / 255, facts, clean
