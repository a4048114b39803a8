"""Dehazing a video's frames while they need it."""

import numpy as np

from shiplab.vision.dehazers import AirlightDehazer, unveil

_HAZY = 0.8  # mean transmission below which haze is worth removing


class Clearer:
    """For the frames of one video, in order. With `always`, the slightest haze is removed too."""

    def __init__(self, always: bool) -> None:
        self._dehazer = AirlightDehazer()
        self._limit = 1 if always else _HAZY

    def __call__(self, image: np.ndarray, time_s: float) -> tuple[np.ndarray, bool]:
        """The frame, and whether it was dehazed."""
        transmission, airlight = self._dehazer.estimate(image, time_s)
        return (unveil(image, transmission, airlight), True) if transmission.mean() < self._limit else (image, False)
