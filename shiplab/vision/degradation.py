"""Seeded faults of weather, lens and sensor, applied in the order that light meets them."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from shiplab.errors import check_range
from shiplab.media import haze
from shiplab.media.executor import in_bands
from shiplab.media.images import encode
from shiplab.vision.droplets import Droplets

_DROPS, _SHOT, _NOISE = range(3)  # separate random streams, so that adding one fault leaves the others as they were


@lru_cache(maxsize=2)
def _droplets(size: tuple[int, int], cover: float, seed: int) -> Droplets:
    return Droplets.scatter(size, cover, np.random.default_rng([seed, _DROPS]))


def _add_noise(image: np.ndarray, mean: np.ndarray, sigma: np.ndarray, key: list[int]) -> np.ndarray:
    """Replace each grey level by a clipped Gaussian with that level's mean and sigma."""
    noisy = np.empty_like(image)

    def band(start: int, stop: int) -> None:
        levels = image[start:stop]
        values = np.random.Generator(np.random.SFC64([*key, start])).standard_normal(levels.shape, np.float32)
        values *= cv2.LUT(levels, sigma.astype(np.float32))
        noisy[start:stop] = cv2.add(values, cv2.LUT(levels, mean.astype(np.float32)), dtype=cv2.CV_8U)

    in_bands(band, len(image), 64)
    return noisy


@dataclass(frozen=True, slots=True)
class Degradation:
    """A combination of faults.

    noise: variance of Gaussian noise on a 0-1 scale, before clipping.
    droplets: share of the frame under drops.
    haze: one minus the transmission at the ship.
    low_light: share of the brightness that is left; shot noise grows to match.
    blur_px: sigma of a Gaussian blur.
    jpeg: quality, from 1 to 100.
    """

    noise: float = 0.0
    droplets: float = 0.0
    haze: float = 0.0
    low_light: float = 1.0
    blur_px: float = 0.0
    jpeg: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_range("--noise", self.noise, 0, 10)
        check_range("--droplets", self.droplets, 0, 0.9)
        check_range("--haze", self.haze, 0, 0.99)
        check_range("--low-light", self.low_light, 0, 1, above=True)
        check_range("--blur", self.blur_px, 0, 100)
        check_range("--jpeg", self.jpeg, 1, 100)
        check_range("--seed", self.seed, 0)

    def apply(self, image: np.ndarray, frame: int = 0, relative_depth: np.ndarray | None = None) -> np.ndarray:
        """Degrade an RGB uint8 image. Noise changes with `frame`, while drops stay on the lens.

        `relative_depth` is each pixel's distance over the ship's; without it haze is uniform.
        """
        levels = np.arange(256.0)
        if self.haze:
            beta = haze.extinction_per_m(self.haze, 1)
            image = haze.veil(
                image, 1 - self.haze if relative_depth is None else haze.transmission(relative_depth, beta)
            )
        if self.droplets:
            image = _droplets((image.shape[1], image.shape[0]), self.droplets, self.seed).apply(image)
        if self.blur_px:
            image = cv2.GaussianBlur(image, (0, 0), self.blur_px)
        if self.low_light < 1:
            dimmed = levels * self.low_light
            image = _add_noise(
                image, dimmed, np.sqrt((1 - self.low_light) * (4 + 0.3 * dimmed)), [self.seed, _SHOT, frame]
            )
        if self.noise:
            image = _add_noise(image, levels, np.full(256, 255 * self.noise**0.5), [self.seed, _NOISE, frame])
        if self.jpeg is not None:
            packed = np.frombuffer(encode(image, ".jpg", self.jpeg), np.uint8)
            image = cv2.cvtColor(cv2.imdecode(packed, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
        return image
