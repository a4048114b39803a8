"""Windowed SSIM as scikit-image defines it, in a tenth of the time. The tests compare the two."""

import cv2
import numpy as np

from shiplab.errors import InputError

_WINDOW_PX = 7
_UNBIASED = _WINDOW_PX**2 / (_WINDOW_PX**2 - 1)
_LUMINANCE_FLOOR = (0.01 * 255) ** 2
_CONTRAST_FLOOR = (0.03 * 255) ** 2
_BAND_PX = 64  # rows that stay in the processor's cache


def _mean(values: np.ndarray) -> np.ndarray:
    """Over every whole window."""
    edge = _WINDOW_PX // 2
    return cv2.blur(values, (_WINDOW_PX, _WINDOW_PX))[edge:-edge, edge:-edge]


def structural_similarity(first: np.ndarray, second: np.ndarray) -> float:
    """Of two uint8 pictures of one size, averaged over their windows and channels."""
    if min(first.shape[:2]) < _WINDOW_PX:
        raise InputError(f"SSIM needs pictures of at least {_WINDOW_PX}x{_WINDOW_PX} px.")
    bands = []
    for top in range(0, len(first) - _WINDOW_PX + 1, _BAND_PX):
        a, b = (picture[top : top + _BAND_PX + _WINDOW_PX - 1].astype(np.float32) for picture in (first, second))
        mean_a = _mean(a)
        mean_b = _mean(b)
        product = mean_a * mean_b
        squares = mean_a * mean_a + mean_b * mean_b
        covariance = _UNBIASED * (_mean(a * b) - product)
        variances = _UNBIASED * (_mean(a * a + b * b) - squares)
        luminance = (2 * product + _LUMINANCE_FLOOR) / (squares + _LUMINANCE_FLOOR)
        bands.append(np.mean(luminance * (2 * covariance + _CONTRAST_FLOOR) / (variances + _CONTRAST_FLOOR), (1, 2)))
    return float(np.concatenate(bands).mean())
