"""Making a video's frames fit to look at: dim ones are brightened, and hazy ones dehazed."""

import cv2
import numpy as np

from shiplab.vision.dehazers import AirlightDehazer, unveil

_BRIGHT, _LEAST_GAIN, _MOST_GAIN = 215.0, 1.4, 4.0
_HAZY = 0.8  # mean transmission below which haze is worth removing


def brighten(image: np.ndarray) -> np.ndarray:
    """Raise a dim RGB uint8 picture's highlights to daylight's level. Lamps may clip; other pictures pass unchanged."""
    step = len(image) // 50 + 1
    gain = min(_BRIGHT / max(float(np.percentile(image[::step, ::step], 98)), 1), _MOST_GAIN)
    return cv2.convertScaleAbs(image, alpha=gain) if gain > _LEAST_GAIN else image


class Clearer:
    """For the frames of one video, in order. With `always`, the slightest haze is removed too."""

    def __init__(self, always: bool) -> None:
        self._dehazer, self._limit = AirlightDehazer(), 1 if always else _HAZY

    def __call__(self, image: np.ndarray, time_s: float) -> tuple[np.ndarray, bool]:
        """The frame, and whether it was dehazed. Haze is measured after brightening, as dusk hides it."""
        image = brighten(image)
        transmission, airlight = self._dehazer.estimate(image, time_s)
        return (unveil(image, transmission, airlight), True) if transmission.mean() < self._limit else (image, False)
