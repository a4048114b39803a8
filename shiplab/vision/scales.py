"""The sizes at which the networks see a picture. Training imitates the same looks."""

import math
from typing import Any

SURVEY_PIXELS = 110_000  # the first look, at the whole frame
DETAIL_PIXELS = 200_000  # the second look, at one ship
TRACKED_DETAIL = 0.5  # the share of those that a tracked ship gets
MAX_ZOOM = 2.0


def survey_scale(width: float, height: float) -> float:
    """The scale of the first look."""
    return min(MAX_ZOOM, math.sqrt(SURVEY_PIXELS / (width * height)))


def detail_margin(width: float, height: float) -> float:
    """Pixels of context round a ship's box in the second look."""
    return 0.12 * math.sqrt(width * height) + 12


def detail_scale(width: float, height: float, detail: float = 1.0) -> float:
    """The scale of the second look at a ship's box of this size, given a share of the usual pixels."""
    margin = 2 * detail_margin(width, height)
    return min(MAX_ZOOM, math.sqrt(detail * DETAIL_PIXELS / ((width + margin) * (height + margin))))


DETECTOR_STRIDES = (8, 16, 32)
SURFACE_STRIDE = 4
WHOLE_PIXELS = 288 * 288  # the detector's look for large ships
FINE_PIXELS = 1920 * 1080  # its look for small ones
FINE_LARGEST_PX = 240  # longer boxes in the fine look are left to the other
CHECK_PX = 112  # the side of the checker's close-up
CHECK_GREY = 115.0  # what it sees beyond the picture


def check_sides(width: Any, height: Any) -> tuple[Any, Any]:
    """The sides of the window that the checker sees round boxes, given as arrays or tensors."""
    return (1.7 * width + 0.4 * height + 20).clip(min=48), (1.7 * height + 0.3 * width + 20).clip(min=48)
