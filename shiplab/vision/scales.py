"""The sizes at which the segmenter sees a picture. Training imitates the same two looks."""

import math

SURVEY_PIXELS = 110_000  # the first look, at the whole frame
DETAIL_PIXELS = 200_000  # the second look, at one ship
MAX_ZOOM = 2.0


def survey_scale(width: float, height: float) -> float:
    """The scale of the first look."""
    return min(MAX_ZOOM, math.sqrt(SURVEY_PIXELS / (width * height)))


def detail_margin(width: float, height: float) -> float:
    """Pixels of context round a ship's box in the second look."""
    return 0.12 * math.sqrt(width * height) + 12


def detail_scale(width: float, height: float) -> float:
    """The scale of the second look at a ship's box of this size."""
    margin = 2 * detail_margin(width, height)
    return min(MAX_ZOOM, math.sqrt(DETAIL_PIXELS / ((width + margin) * (height + margin))))
