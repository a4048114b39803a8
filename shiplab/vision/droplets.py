"""Water drops on the lens: each is a small, defocused fish-eye that shows its surroundings upside down."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

_MOST_REMAPPED = 32_000  # OpenCV's limit on a map's side


@dataclass(frozen=True, slots=True)
class Droplets:
    """A fixed set of drops for one frame size."""

    source_px: np.ndarray  # where each pixel looks, in a quarter-size copy of the frame
    opacity: np.ndarray
    shade: np.ndarray
    glint: np.ndarray
    defocus_px: float

    @classmethod
    def scatter(cls, size: tuple[int, int], cover: float, rng: np.random.Generator, frame_px: float = 0) -> "Droplets":
        """Place drops at random, without regard to the picture, until they cover this share of it.

        Drop sizes follow the frame's mean side; pass that as `frame_px` when the picture is only part of a frame.
        """
        width, height = size
        frame_px = frame_px or math.sqrt(width * height)
        source = np.zeros((height, width, 2), np.float32)
        opacity, glint = np.zeros((2, height, width), np.float32)
        shade = np.ones((height, width), np.float32)
        missing = cover * width * height
        while missing > 1:
            radius = frame_px * math.exp(rng.uniform(math.log(0.008), math.log(0.04)))
            radius = max(1.5, min(radius, math.sqrt(missing / math.pi)))
            x, y, tall = rng.uniform(0, width), rng.uniform(0, height), rng.uniform(1, 1.45)
            rows = slice(max(0, int(y - 1.5 * radius * tall)), min(height, int(y + 1.5 * radius * tall) + 1))
            columns = slice(max(0, int(x - 1.5 * radius)), min(width, int(x + 1.5 * radius) + 1))
            across = (np.arange(columns.start, columns.stop, dtype=np.float32)[None] - x) / radius
            down = (np.arange(rows.start, rows.stop, dtype=np.float32)[:, None] - y) / (radius * tall)
            angle = np.arctan2(down, across)
            rim = 1 + sum(rng.uniform(0, 0.16 / k) * np.cos(k * angle + rng.uniform(0, 7)) for k in (2, 3, 4))
            reach = np.hypot(across * (1 - 0.15 * down), down) / rim  # gravity makes the lower half the wider
            alpha = np.clip((1 - reach) * 5 + 0.5, 0, 1)
            missing -= np.count_nonzero((alpha > 0.5) & (opacity[rows, columns] <= 0.5))
            top = alpha > opacity[rows, columns]
            bend = -rng.uniform(1.2, 2.5) * radius * (1 + 0.6 * reach**2)
            source[rows, columns][top] = (np.dstack([x + across * bend, y + down * bend])[top] + 0.5) / 4 - 0.5
            shade[rows, columns][top] = 1 - 0.22 * reach[top] ** 4
            spot = np.exp(-((across + 0.3) ** 2 + (down - 0.45) ** 2) * 22)
            glint[rows, columns][top] = 8 + rng.uniform(10, 70) * spot[top]
            opacity[rows, columns][top] = alpha[top]
        return cls(source, opacity, shade, glint, max(0.5, frame_px / 700))

    def apply(self, image: np.ndarray) -> np.ndarray:
        """The image seen through the drops."""
        height, width = image.shape[:2]
        small = cv2.resize(image, (max(1, width // 4), max(1, height // 4)), interpolation=cv2.INTER_AREA)
        small = cv2.GaussianBlur(small, (0, 0), self.defocus_px)
        result = image.copy()
        covered = np.flatnonzero(self.opacity > 0)
        for start in range(0, len(covered), _MOST_REMAPPED):
            some = covered[start : start + _MOST_REMAPPED]
            source, opacity, shade, glint = (
                layer.reshape(height * width, -1).take(some, axis=0)[None]
                for layer in (self.source_px, self.opacity, self.shade, self.glint)
            )
            seen = cv2.remap(small, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
            lit = cv2.convertScaleAbs(seen * shade + glint)
            behind = image.reshape(height * width, -1).take(some, axis=0)[None]
            result.reshape(height * width, -1)[some] = cv2.blendLinear(lit, behind, opacity, 1 - opacity)[0]
        return result
