"""Weighing what a ship's outline says about its aspect against what its appearance says."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shiplab.geometry.angles import wrap_180, wrap_360
from shiplab.vision.viewpoint import SAME_DIRECTION_DEG, Peak

_MISLEADING_APPEARANCE = 0.02  # the chance that the true aspect is near none of its peaks
_RADII_DEG = np.geomspace(1e-3, 90, 400)
_TWO_SIGMA_SHARE = 0.954
# The normal distribution as a table, since SciPy's takes longer to import than a photo does to measure.
_SIGMAS = np.linspace(-6, 6, 2401)
_SHARES_BELOW = np.array([(1 + math.erf(sigmas / math.sqrt(2))) / 2 for sigmas in _SIGMAS])


@dataclass(frozen=True, slots=True)
class Direction:
    """An aspect and the chance that it is the right one. `reading` numbers the reading behind it, if there is one."""

    aspect_deg: float
    sigma_deg: float
    chance: float
    reading: int | None


def _product(reading: Peak, number: int, peak: Peak) -> Direction:
    """Both being right at once. Chances are densities, in units of a flat one over the circle."""
    variance = reading.sigma_deg**2 + peak.sigma_deg**2
    offset = wrap_180(peak.aspect_deg - reading.aspect_deg)
    agreement = 360 * math.exp(-0.5 * offset**2 / variance) / math.sqrt(2 * math.pi * variance)
    aspect = wrap_360(reading.aspect_deg + offset * reading.sigma_deg**2 / variance)
    sigma = reading.sigma_deg * peak.sigma_deg / math.sqrt(variance)
    return Direction(aspect, sigma, reading.chance * peak.chance * agreement, number)


def _merged(parts: list[Direction], total: float) -> Direction:
    """The parts' median, with a sigma such that twice it holds as much of them as it would of one. Best part first."""
    offsets = np.array([[wrap_180(part.aspect_deg - parts[0].aspect_deg)] for part in parts])
    sigmas = np.array([[part.sigma_deg] for part in parts])
    chances = np.array([part.chance for part in parts])

    def share_below(places: np.ndarray) -> np.ndarray:
        return chances @ np.interp((places - offsets) / sigmas, _SIGMAS, _SHARES_BELOW) / chances.sum()

    places = np.concatenate([-_RADII_DEG[::-1], _RADII_DEG])
    median = float(np.interp(0.5, share_below(places), places))
    held = share_below(median + _RADII_DEG) - share_below(median - _RADII_DEG)
    sigma = float(np.interp(_TWO_SIGMA_SHARE, held, _RADII_DEG)) / 2
    return Direction(wrap_360(parts[0].aspect_deg + median), sigma, float(chances.sum() / total), parts[0].reading)


def blend(peaks: Sequence[Peak], readings: Sequence[Peak] = ()) -> list[Direction]:
    """The directions that a ship may be seen from, the likeliest first.

    `peaks` come from its appearance and `readings` from its outline. What the readings' chances lack of 1 is the
    chance that the outline misleads, which leaves the appearance to decide.
    """
    misleading = max(1 - sum(reading.chance for reading in readings), 0.0)
    parts = [Direction(peak.aspect_deg, peak.sigma_deg, peak.chance * misleading, None) for peak in peaks]
    for number, reading in enumerate(readings):
        parts += [_product(reading, number, peak) for peak in peaks]
        parts.append(Direction(reading.aspect_deg, reading.sigma_deg, reading.chance * _MISLEADING_APPEARANCE, number))
    total = sum(part.chance for part in parts)
    parts = sorted((part for part in parts if part.chance > 0), key=lambda part: -part.chance)
    directions = []
    while parts:
        is_near = [abs(wrap_180(part.aspect_deg - parts[0].aspect_deg)) < SAME_DIRECTION_DEG for part in parts]
        directions.append(_merged([part for part, near in zip(parts, is_near, strict=True) if near], total))
        parts = [part for part, near in zip(parts, is_near, strict=True) if not near]
    return sorted(directions, key=lambda direction: -direction.chance)
