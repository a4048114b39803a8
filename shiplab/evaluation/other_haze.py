"""Haze that no bundled dehazer was trained on.

They learnt the haze law with one transmission for all colours, one pale airlight, and smooth maps. This haze breaks
each of those assumptions, and adds the glow of light that is scattered forwards, which the law leaves out.
"""

import cv2
import numpy as np

_WAVELENGTHS = np.array([610, 550, 465], np.float32) / 550  # red, green and blue
_ANGSTROM_EXPONENTS = (0.5, 1.5)  # fine haze scatters blue the most
_OCTAVES = 6
_PATCHINESS = 0.3  # of the logarithm of the optical depth
_FORWARD_SHARE = 0.2  # of the scattered light, which still arrives, but blurred
_GLOW_SIGMA = 0.008  # of the picture's width
_NOISE_SIGMA = 1.5  # grey levels
_GAMMA = 2.2


def _banks(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Patches of every size, with a mean of 0 and a spread of 1."""
    field = np.zeros(size[::-1], np.float32)
    for octave in range(1, _OCTAVES + 1):
        knots = rng.standard_normal((2**octave + 1,) * 2, np.float32)
        field += cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC) / 2**octave
    return np.asarray((field - field.mean()) / max(field.std(), 1e-6))


def _airlight(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """A tinted sky from 0 to 1, brighter towards a sun somewhere above the picture."""
    across, down = np.meshgrid(*(np.linspace(0, 1, side, dtype=np.float32) for side in size))
    sun = np.exp(-np.hypot(across - rng.random(), down + 0.2))
    tint = _WAVELENGTHS ** rng.uniform(-0.35, 0.25)
    return np.asarray(np.minimum(rng.uniform(0.6, 0.8) * (1 + 0.3 * sun[..., None]) * tint, 1))


def scattered(clear: np.ndarray, level: float, rng: np.random.Generator) -> np.ndarray:
    """An RGB uint8 picture under patchy, coloured, glowing haze, which is mixed in as light and not as grey levels.

    Haze shows more when it is mixed as light, so the optical depth is half that of the haze law at the same level.
    """
    size = clear.shape[1], len(clear)
    depth = np.exp(_PATCHINESS * _banks(size, rng))
    depth *= -0.5 * np.log(1 - level) / depth.mean()
    direct = np.exp(-depth[..., None] * _WAVELENGTHS ** -rng.uniform(*_ANGSTROM_EXPONENTS))
    light = (clear / np.float32(255)) ** _GAMMA
    glow = cv2.GaussianBlur(light, (0, 0), _GLOW_SIGMA * size[0])
    veil = _FORWARD_SHARE * glow + (1 - _FORWARD_SHARE) * _airlight(size, rng) ** _GAMMA
    levels = 255 * (direct * light + (1 - direct) * veil) ** (1 / _GAMMA)
    return np.rint(levels + _NOISE_SIGMA * rng.standard_normal(clear.shape, np.float32)).clip(0, 255).astype(np.uint8)
