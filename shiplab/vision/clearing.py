"""Making a video's frames fit to look at: dim ones are brightened, and hazy ones dehazed."""

import cv2
import numpy as np

from shiplab.vision.dehazers import AirlightDehazer, unveil

_DARK, _BRIGHT, _LEAST_GAIN, _MOST_GAIN, _MOST_STRETCH = 30.0, 215.0, 1.4, 4.0, 2.2
_HAZY = 0.8  # mean transmission below which haze is worth removing


def brighten(image: np.ndarray) -> np.ndarray:
    """Give a dim RGB uint8 picture daylight's highlights and contrast. Lamps may clip; other pictures are unchanged."""
    step = len(image) // 50 + 1
    dark, bright = np.percentile(image[::step, ::step], (1, 98)).tolist()
    if (gain := min(_BRIGHT / max(bright, 1), _MOST_GAIN)) <= _LEAST_GAIN:
        return image
    stretch = float(np.clip((_BRIGHT - _DARK) / max(_BRIGHT - gain * dark, 1), 1, _MOST_STRETCH))
    return cv2.addWeighted(image, gain * stretch, image, 0, _BRIGHT * (1 - stretch))


class Clearer:
    """For the frames of one video, in order. With `always`, the slightest haze is removed too."""

    def __init__(self, always: bool) -> None:
        self._dehazer, self._limit = AirlightDehazer(), 1 if always else _HAZY

    def __call__(self, image: np.ndarray, time_s: float) -> tuple[np.ndarray, bool]:
        """The frame, and whether it was dehazed. Haze is measured after brightening, as dusk hides it."""
        image = brighten(image)
        transmission, airlight = self._dehazer.estimate(image, time_s)
        return (unveil(image, transmission, airlight), True) if transmission.mean() < self._limit else (image, False)
