"""Dehazers: the default network, the speed paper's e-AOD-Net, and its baselines."""

import math
from collections.abc import Callable
from typing import Protocol

import cv2
import numpy as np

from shiplab.compiled import kernel
from shiplab.errors import InputError, check_choice
from shiplab.media.executor import in_bands
from shiplab.media.files import PathLike
from shiplab.media.images import resize
from shiplab.vision.enhancement import msrcr
from shiplab.vision.network import BUNDLED, chance, load_network

SUMMARY_PX = 64
_CELL_PX = 6
_MEMORY_S = 3.0  # over which estimates are averaged in video


class Dehazer(Protocol):
    """Anything that removes haze. Frames of one video go to one dehazer, in order, with their times."""

    def __call__(self, image: np.ndarray, time_s: float | None = None) -> np.ndarray:
        """The RGB uint8 image with less haze."""


def summarise(image: np.ndarray, side: int = SUMMARY_PX) -> np.ndarray:
    """(side, side, 9): each cell's mean, darkest and brightest RGB. Haze lifts the darkest most."""
    fine = cv2.resize(image, (side * _CELL_PX,) * 2, interpolation=cv2.INTER_LINEAR)
    cell, middle = np.ones((_CELL_PX, _CELL_PX), np.uint8), slice(_CELL_PX // 2, None, _CELL_PX)
    return np.dstack(
        [resize(fine, (side, side)), cv2.erode(fine, cell)[middle, middle], cv2.dilate(fine, cell)[middle, middle]]
    )


@kernel
def _stretch_rows(
    image: np.ndarray, out: np.ndarray, gains: np.ndarray, airlight: np.ndarray, start: int, stop: int
) -> None:
    """J = (I - A) gain + A, with rows flattened and `gains` interpolated down the picture."""
    for row in range(start, stop):
        place = min(max((row + 0.5) * len(gains) / len(image) - 0.5, 0.0), len(gains) - 1.001)
        upper, lower, share = gains[int(place)], gains[int(place) + 1], np.float32(place - int(place))
        source, target = image[row], out[row]
        for i in range(len(source)):
            value = (
                (np.float32(source[i]) - airlight[i]) * (upper[i] + share * (lower[i] - upper[i]))
                + airlight[i]
                + np.float32(0.5)
            )
            value = value if value > 0 else np.float32(0)
            target[i] = np.int32(value if value < 255 else np.float32(255))


def unveil(image: np.ndarray, transmission: np.ndarray, airlight: np.ndarray) -> np.ndarray:
    """Invert the haze law, given a map of transmission at any resolution."""
    height, width = image.shape[:2]
    gains = np.repeat(cv2.resize(1 / transmission.astype(np.float32), (width, max(len(transmission), 2))), 3, axis=1)
    rows, air = np.ascontiguousarray(image).reshape(height, -1), np.tile(airlight.astype(np.float32), width)
    out = np.empty_like(rows)
    in_bands(lambda start, stop: _stretch_rows(rows, out, gains, air, start, stop), height, 270)
    return out.reshape(image.shape)


class _Steady:
    """A running mean of estimates over a video, restarted at a cut."""

    def __init__(self) -> None:
        self._last: tuple[float, np.ndarray, list[np.ndarray]] | None = None

    def __call__(self, estimates: list[np.ndarray], summary: np.ndarray, time_s: float | None) -> list[np.ndarray]:
        if time_s is None:
            return estimates
        if self._last and time_s > self._last[0] and cv2.absdiff(summary, self._last[1]).mean() < 14:
            kept = math.exp((self._last[0] - time_s) / _MEMORY_S)
            estimates = [new + kept * (old - new) for new, old in zip(estimates, self._last[2], strict=True)]
        self._last = time_s, summary, estimates
        return estimates


class AirlightDehazer:
    """The default: a network estimates airlight and transmission from a summary, and the haze law is inverted."""

    def __init__(self, path: PathLike = BUNDLED / "dehazer.onnx") -> None:
        self._network, self._steady = load_network(path, "dehazer"), _Steady()

    def estimate(self, image: np.ndarray, time_s: float | None = None) -> tuple[np.ndarray, np.ndarray]:
        """A coarse map of transmission, which is exactly 1 for a clear picture, and the airlight."""
        summary = summarise(image)
        transmission, airlight, hazy = self._network(summary)
        strength = np.clip((chance(hazy).item() - 0.4) / 0.4, 0, 1)
        loss, airlight = self._steady([strength * (1 - transmission[0]), airlight.ravel()], summary, time_s)
        return 1 - loss, airlight

    def __call__(self, image: np.ndarray, time_s: float | None = None) -> np.ndarray:
        """The RGB uint8 image with less haze."""
        transmission, airlight = self.estimate(image, time_s)
        return image.copy() if transmission.min() == 1 else unveil(image, transmission, airlight)


class AodDehazer:
    """AOD-Net; with `enhanced`, followed by the gain and bias of e-AOD-Net, which are estimated for each picture."""

    def __init__(self, enhanced: bool, path: PathLike = BUNDLED / "aod.onnx") -> None:
        self._network, self._enhanced, self._steady = load_network(path, "aod"), enhanced, _Steady()

    def __call__(self, image: np.ndarray, time_s: float | None = None) -> np.ndarray:
        """The RGB uint8 image with less haze."""
        summary = summarise(image)[..., :3]
        gain, bias = self._steady(self._network(summary)[1:], summary, time_s) if self._enhanced else (1, 0)
        return np.rint((self._network(image)[0] * gain + bias).clip(0, 255)).astype(np.uint8).transpose(1, 2, 0).copy()


def stretch(image: np.ndarray, dark: float = 0.1, bright: float = 99.9) -> np.ndarray:
    """Map each channel's darkest and brightest levels to nearly black and nearly white."""
    sample = image[:: len(image) // 400 + 1, :: image.shape[1] // 400 + 1].reshape(-1, 3)
    low, high = np.percentile(sample, [dark, bright], axis=0)
    gain = (np.minimum(high + 0.25 * low, 255).mean() - 4) / max(np.mean(high - low), 24)
    return cv2.transform(image, np.column_stack([gain * np.eye(3), 4 - gain * low]))


def clahe(image: np.ndarray, limit: float = 3.0, tiles: int = 1) -> np.ndarray:
    """Contrast-limited adaptive histogram equalisation of each channel."""
    return cv2.merge([cv2.createCLAHE(limit, (tiles, tiles)).apply(channel) for channel in cv2.split(image)])


def dark_channel(image: np.ndarray, removed: float = 0.7, least: float = 0.5) -> np.ndarray:
    """The dark channel prior, refined by a guided filter at a quarter of the size."""
    small = resize(image, (max(image.shape[1] // 4, 2), max(len(image) // 4, 2))).astype(np.float32)
    patch = np.ones((5, 5), np.uint8)
    dark = cv2.erode(small.min(2), patch)
    airlight = np.maximum(small[dark >= np.quantile(dark, 0.999)].mean(0), 1)
    rough, guide = 1 - removed * cv2.erode((small / airlight).min(2), patch), small.mean(2) / 255

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (31, 31))

    slope = (mean(guide * rough) - mean(guide) * mean(rough)) / (mean(guide**2) - mean(guide) ** 2 + 1e-3)
    return unveil(image, np.clip(mean(slope) * guide + mean(mean(rough) - slope * mean(guide)), least, 1), airlight)


_PLAIN: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "dark-channel": dark_channel,
    "clahe": clahe,
    "retinex": msrcr,
    "stretch": stretch,
}
METHODS = ("airlight", "e-aod", "aod", *_PLAIN)


def make_dehazer(method: str = "airlight", model: PathLike | None = None) -> Dehazer:
    """One of METHODS. `model` replaces the bundled weights of the first three."""
    check_choice("--method", method, METHODS)
    if method in _PLAIN:
        if model is not None:
            raise InputError(f"--method {method} has no network, so it takes no --model.")
        return lambda image, time_s=None: _PLAIN[method](image)
    weights = [model] if model else []
    return AirlightDehazer(*weights) if method == "airlight" else AodDehazer(method == "e-aod", *weights)
