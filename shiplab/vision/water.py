"""Water, land and sky, from the detector's own network."""

from dataclasses import dataclass

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.media.files import PathLike
from shiplab.media.images import resize
from shiplab.media.surfaces import LAND, SKY, WATER
from shiplab.vision.network import BUNDLED, load_network
from shiplab.vision.scales import SURFACE_STRIDE

__all__ = ["LAND", "SKY", "WATER", "Surfaces", "find_surfaces"]

_MASK_PIXELS = 640 * 360
_SOLID_CELLS = 4  # thinner water is not taken for its far edge
_ABOVE_CELLS = 3  # what lies this far above the edge tells a horizon from a shore
_SHORE_CHANCE = 0.25


@dataclass(frozen=True, slots=True)
class Surfaces:
    """The chances (rows, columns, 3) of WATER, LAND and SKY, on a coarse grid over an image of (width, height)."""

    chances: np.ndarray
    size: tuple[int, int]

    @classmethod
    def of(cls, logits: np.ndarray, seen_size: tuple[int, int], size: tuple[int, int]) -> "Surfaces":
        """From the network's output for a copy of the image at `seen_size`, which it padded."""
        columns, rows = (max(round(side / SURFACE_STRIDE), 1) for side in seen_size)
        odds = np.exp(logits[:, :rows, :columns] - logits[:, :rows, :columns].max(0))
        return cls(np.ascontiguousarray((odds / odds.sum(0)).transpose(1, 2, 0)), size)

    @property
    def _cell_px(self) -> np.ndarray:
        return np.divide(self.size, self.chances.shape[1::-1])

    def labels(self) -> np.ndarray:
        """WATER, LAND or SKY for each pixel. A ship's pixels mostly get what lies behind it."""
        return cv2.resize(self.chances, self.size).argmax(2).astype(np.uint8)

    def sureness(self) -> np.ndarray:
        """The chance that each pixel's label is right."""
        return cv2.resize(self.chances.max(2), self.size)

    def water(self) -> np.ndarray:
        """Each pixel's chance of water, from 0 to 255."""
        return cv2.resize(np.rint(255 * self.chances[..., WATER]).astype(np.uint8), self.size)

    def far_edge(self, shore_chance: float = _SHORE_CHANCE) -> tuple[np.ndarray, np.ndarray]:
        """Points (n, 2) along the water's upper edge, and whether each is a horizon, with sky and no shore above it."""
        water = self.chances[..., WATER]
        solid = cv2.erode((water > 0.5).astype(np.uint8), np.ones((_SOLID_CELLS, 1), np.uint8), anchor=(0, 0))
        rows = solid.argmax(0)
        columns = np.flatnonzero(rows > 0)
        rows = rows[columns]
        below, above = water[rows, columns], water[rows - 1, columns]
        points = np.column_stack([columns, rows - (below - 0.5) / np.maximum(below - above, 1e-6)])
        land = [self.chances[np.maximum(rows - step, 0), columns, LAND] for step in range(_ABOVE_CELLS + 1)]
        return (points + 0.5) * self._cell_px - 0.5, np.max(land, axis=0) < shore_chance

    def water_rows(self, least: float) -> tuple[int, int] | None:
        """The first row of pixels with this chance of water somewhere, and the row after the last."""
        rows = np.flatnonzero(self.chances[..., WATER].max(1) >= least)
        return (int(rows[0] * self._cell_px[1]), int(np.ceil((rows[-1] + 1) * self._cell_px[1]))) if len(rows) else None

    def water_near(self, boxes: np.ndarray) -> np.ndarray:
        """For each box, the best chance of water round its lower half."""
        sides = boxes[:, 2:] - boxes[:, :2]
        reach = np.maximum(0.3 * sides, 2 * self._cell_px)
        low = np.column_stack([boxes[:, 0] - reach[:, 0], boxes[:, 3] - 0.5 * sides[:, 1]]) / self._cell_px
        high = (boxes[:, 2:] + reach) / self._cell_px
        windows = np.hstack([low, high]).clip(0, np.tile(self.chances.shape[1::-1], 2) - 1).astype(int)
        water = self.chances[..., WATER]
        return np.array([water[top : bottom + 1, left : right + 1].max() for left, top, right, bottom in windows])


def find_surfaces(image: np.ndarray, model: PathLike | None = None) -> Surfaces:
    """Water, land and sky in an RGB uint8 image, by the bundled detector or one from `shiplab train detector`."""
    network = load_network(model or BUNDLED / "detector.onnx", "detector")
    size = (image.shape[1], len(image))
    scale = (_MASK_PIXELS / (size[0] * size[1])) ** 0.5
    width, height = (SURFACE_STRIDE * max(round(side * scale / SURFACE_STRIDE), 1) for side in size)
    outputs = network(resize(image, (width, height)), 32)
    if len(outputs) < 3:
        raise InputError(f"{model}: was trained before detectors had a water mask. Train it again, or leave it out.")
    return Surfaces.of(outputs[2], (width, height), size)
