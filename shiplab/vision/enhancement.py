"""The heading paper's enhancement: gain, a bilateral filter, and multi-scale Retinex with colour restoration."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from shiplab.compiled import kernel
from shiplab.errors import check_choice
from shiplab.media.executor import in_bands

GAIN, BILATERAL_SIGMA, BILATERAL_WINDOW_PX = 1.2, 40.0, 9
RETINEX_SIGMAS_PX, ALPHA, BETA = (15, 80, 250), 1.0, 2.0
STRETCH_SIGMAS = 2.5  # the result's mean plus and minus this many sigmas fills the output range


def gain(image: np.ndarray) -> np.ndarray:
    """Brighten linearly."""
    return cv2.convertScaleAbs(image, alpha=GAIN)


def bilateral(image: np.ndarray) -> np.ndarray:
    """Smooth without crossing edges. The paper's kernels lack the usual factor of 2, hence the root."""
    return cv2.bilateralFilter(
        image, BILATERAL_WINDOW_PX, BILATERAL_SIGMA / math.sqrt(2), BILATERAL_SIGMA / math.sqrt(2)
    )


def log_surround(image: np.ndarray) -> np.ndarray:
    """The mean over the scales of log10(1 + blurred image). Each blur runs on a copy just fine enough for it."""
    height, width = image.shape[:2]

    def reduced(pixels: np.ndarray, shrink: int) -> np.ndarray:
        return cv2.resize(
            pixels,
            (max(width // shrink, min(width, 64)), max(height // shrink, min(height, 64))),
            interpolation=cv2.INTER_AREA,
        )

    small = reduced(image, 4).astype(np.float32)
    product = np.ones_like(small)
    for sigma in RETINEX_SIGMAS_PX:
        level = reduced(small, max(sigma // 10, 4))
        sigmas = {"sigmaX": sigma * level.shape[1] / width, "sigmaY": sigma * level.shape[0] / height}
        product *= 1 + cv2.resize(
            cv2.GaussianBlur(level, (0, 0), **sigmas, borderType=cv2.BORDER_REFLECT), small.shape[1::-1]
        )
    return cv2.resize(np.log10(product) / len(RETINEX_SIGMAS_PX), (width, height))


@kernel
def _restore(image: np.ndarray, values: np.ndarray, logs: np.ndarray, start: int, stop: int) -> tuple[float, float]:
    """Turn rows of the log surround into MSRCR in place, and return their sum and sum of squares.

    The paper's colour factor, beta log(alpha I / sum I), is negative for alpha 1 and inverts the picture. Adding 1
    inside the logarithm keeps its order and makes it positive.
    """
    total = squares = 0.0
    for row in range(start, stop):
        for column in range(image.shape[1]):
            whole = 3 + np.int64(image[row, column, 0]) + image[row, column, 1] + image[row, column, 2]
            for channel in range(3):
                level = 1 + np.int64(image[row, column, channel])
                value = (
                    BETA
                    * (logs[whole + int(ALPHA) * level] - logs[whole])
                    * (logs[level] - values[row, column, channel])
                )
                values[row, column, channel] = value
                total, squares = total + value, squares + value * value
    return total, squares


def msrcr(image: np.ndarray) -> np.ndarray:
    """Even out the lighting, and stretch the result about its mean."""
    values, logs = log_surround(image), np.log10(np.maximum(np.arange(1100), 1))
    mean, square = (
        np.sum(in_bands(lambda start, stop: _restore(image, values, logs, start, stop), len(image), 128), 0)
        / image.size
    )
    scale = 255 / (2 * STRETCH_SIGMAS * math.sqrt(max(square - mean**2, 1e-6)))
    return cv2.addWeighted(values, scale, values, 0, 127.5 - scale * mean, dtype=cv2.CV_8U)


STEPS = {"gain": gain, "bilateral": bilateral, "msrcr": msrcr}


def enhance_image(image: np.ndarray, steps: Sequence[str] = tuple(STEPS)) -> np.ndarray:
    """Apply the named steps to an RGB uint8 image, in order."""
    for step in steps:
        check_choice("--step", step, STEPS)
        image = STEPS[step](image)
    return image
