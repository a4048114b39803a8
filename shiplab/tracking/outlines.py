"""A tracked ship's outline, and what is measured on it to a fraction of a pixel."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from shiplab.media.files import PathLike
from shiplab.tracking.observations import Outline
from shiplab.tracking.points import moved
from shiplab.vision.network import load_network
from shiplab.vision.segmenter import DeepLabSegmenter, Segment, Segmenter, paste

WATERLINE_SHARES = (0.3, 0.5, 0.7)  # of the width
_SLACK_PX = 3  # between an outline and its box, with the next three as shares of the box
_OUTSIDE = 0.06
_END_SLACK = 0.05
_WATERLINE_SLACK = 0.25
_LEAST_SPAN = 0.4  # of the box's width
_WATERLINE_REACH = 0.07  # of the width, each side of a point
_QUARTILES = (0.25, 0.5, 0.75)
_HULL = 0.3  # of the box's height


class Outliner(Protocol):
    """Anything that tells ship from background round a box.

    It may have `sag_px`, how far below the true waterline its outlines lie on average.
    """

    def __call__(self, picture: np.ndarray, box: np.ndarray) -> np.ndarray:
        """How much of each pixel of an RGB uint8 picture is ship: (h, w) of bool, or of uint8 up to 255."""


class NetworkOutliner:
    """A bundled network, or one from `shiplab train segmenter`. Less `detail` is quicker for large ships."""

    def __init__(self, path: PathLike, detail: float) -> None:
        self.sag_px = float(load_network(path, "segmenter").notes.get("waterline_sag_px", 0))
        self._segmenter = DeepLabSegmenter(path)
        self._detail = detail

    def __call__(self, picture: np.ndarray, box: np.ndarray) -> np.ndarray:
        """How much of each pixel is ship."""
        return self._segmenter.outline(picture, box, self._detail)


def outliner_of(segmenter: Segmenter) -> Outliner:
    """An outliner from something that finds the ships in a whole picture, as segments or as one mask."""

    def outline(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
        found = segmenter(picture)
        return found if isinstance(found, np.ndarray) else paste(found, picture.shape)

    return outline


def own_part(segment: Segment, box: np.ndarray, others: np.ndarray) -> Segment:
    """A segment, less what lies well outside the ship's box or inside other ships' boxes."""
    origin = np.array([segment.left, segment.top] * 2)
    margin = _SLACK_PX + _OUTSIDE * np.tile(box[2:] - box[:2], 2)
    left, top, right, bottom = (box - origin + margin * (-1, -3, 1, 2) + 1).clip(0).astype(int)
    coverage = np.zeros_like(segment.coverage)
    coverage[top:bottom, left:right] = segment.coverage[top:bottom, left:right]
    for left, top, right, bottom in (others - origin + (-1, -1, 3, 3)).clip(0).astype(int):
        coverage[top:bottom, left:right] = 0
    return replace(segment, coverage=coverage)


def measure_outline(
    segment: Segment, box: np.ndarray, others: np.ndarray, to_steady: np.ndarray, sag_px: float
) -> Outline | None:
    """The ends and waterline of a ship's `own_part`; None unless it agrees with the detected box.

    Whatever touches one of the `others` is left as NaN.
    """
    coverage = segment.coverage.astype(np.float32) / 255
    solid = coverage > 0.5
    columns = np.flatnonzero(solid.any(0))
    width, height = box[2:] - box[:2]
    if len(columns) < _LEAST_SPAN * width + 4:
        return None
    peaks = np.pad(coverage.max(0), 1)
    first, last = columns[[0, -1]]
    ends = np.array([first + 0.5 - peaks[first : first + 2].sum(), last - 0.5 + peaks[last + 1 : last + 3].sum()])
    ends += segment.left
    every = np.arange(solid.shape[1])
    lowest = len(solid) - 1 - solid[::-1].argmax(0)
    padded = np.pad(coverage, ((1, 1), (0, 0)))
    bottoms = np.where(solid.any(0), lowest - 1.5 + sum(padded[lowest + k, every] for k in range(3)), np.nan)
    bottoms += segment.top - sag_px
    waterline = np.full((3, 2), np.nan)
    for k, share in enumerate(WATERLINE_SHARES):
        near = np.abs(every + segment.left - box[0] - share * width) <= max(_WATERLINE_REACH * width, 1)
        if near.any() and np.isfinite(bottoms[near]).all():
            waterline[k] = every[near].mean() + segment.left, np.mean(np.quantile(bottoms[near], _QUARTILES))
    waterline[np.abs(waterline[:, 1] - box[3]) > _SLACK_PX + _WATERLINE_SLACK * height] = np.nan
    ends[np.abs(ends - box[::2]) > _SLACK_PX + _END_SLACK * width] = np.nan
    for other in others + (-4, -3, 4, 3):
        ends[(other[0] < ends) & (ends < other[2]) & (other[1] < box[3]) & (other[3] > box[1])] = np.nan
        waterline[np.all((other[:2] < waterline) & (waterline < other[2:]), axis=1)] = np.nan
    low = coverage[max(int(box[3] - segment.top - _HULL * height) - 2, 0) :, columns]
    rising = np.maximum.accumulate(low[::-1])  # from the water up to the hull
    blur_px = float(np.mean(np.sum(4 * rising * (1 - rising), axis=0)))
    ends = moved(np.column_stack([ends, np.full(2, box[3])]), to_steady)[:, 0]
    return Outline(ends, moved(waterline, to_steady), blur_px)
