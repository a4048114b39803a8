"""One colour for a method, in every figure of every run.

A label is a method, and after a comma perhaps a variant of it, which keeps the colour and changes the pattern.
"""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

# Okabe and Ito's and Paul Tol's, which colour-blind readers can tell apart. Methods that share one never meet.
_METHODS = {
    "#0072B2": ("shiplab", "fit", "appearance", "hull", "ship", "airlight", "camera", "heading"),
    "#D55E00": ("paper", "learned", "deepsort", "e-aod"),
    "#E69F00": ("ms-ssim", "sort", "aod", "ssd"),
    "#009E73": ("ssim", "bytetrack", "dark-channel", "faster-rcnn"),
    "#CC79A7": ("clahe",),
    "#56B4E9": ("stretch",),
    "#882255": ("retinex",),
    "#999999": ("constant", "untouched"),
    "#000000": ("truth", "AIS"),
}
_COLORS = {method: color for color, methods in _METHODS.items() for method in methods}
_SPARE = ("#332288", "#999933", "#AA4499", "#44AA99", "#EE6677", "#663300", "#117733", "#6699CC")
_LINES = ("-", "--", ":", "-.", (0, (7, 2)), (0, (4, 1, 1, 1, 1, 1)), (0, (1, 4)))
_HATCHES = ("", "////", "....", "xxxx", "----", "\\\\\\\\", "oo")


class Look(NamedTuple):
    """As Matplotlib takes them."""

    color: str
    line: Any
    hatch: str


def _method(label: str) -> str:
    return label.partition(", ")[0]


def looks_of(groups: Sequence[Sequence[str]]) -> dict[str, Look]:
    """A look for each label, unlike any other in its groups. Another tool's colour follows from its name."""
    colors = dict(_COLORS)
    chosen: dict[str, tuple[str, int]] = {}
    for label in dict.fromkeys(label for group in groups for label in group):
        taken = [chosen[other] for group in groups if label in group for other in group if other in chosen]
        if (method := _method(label)) not in colors:
            first = zlib.crc32(method.encode(errors="replace")) % len(_SPARE)
            colors[method] = min(_SPARE[first:] + _SPARE[:first], key=[color for color, _ in taken].count)
        patterns = {pattern for color, pattern in taken if color == colors[method]}
        chosen[label] = colors[method], min(set(range(len(patterns) + 1)) - patterns)
    return {
        label: Look(color, _LINES[pattern % len(_LINES)], _HATCHES[pattern % len(_HATCHES)])
        for label, (color, pattern) in chosen.items()
    }
