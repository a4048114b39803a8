"""The bundled detector, and those that `shiplab train detector` makes."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from shiplab.vision.checker import check_all, checker_of
from shiplab.vision.detections import DEFAULT_SCORE, Detections, Thresholds
from shiplab.vision.looks import Look, agreed, is_large, joined, longer_sides, look_at, mirrored
from shiplab.vision.network import Network, chance
from shiplab.vision.scales import FINE_LARGEST_PX, FINE_PIXELS, WHOLE_PIXELS
from shiplab.vision.site import Site, site_of
from shiplab.vision.suppression import merge_boxes, merge_detections

_CANDIDATE_SCORE = 0.05
_MOST_CHECKED = 64
_WATER_CHANCE = 0.02  # rows with less are not looked at closely
_FINER = 1.3  # a second look must be this much larger than the first
_MIRROR_ZOOM = 1.3  # of the first look's scale
_GLANCE = 0.45  # of the close look's scale
_GLANCE_LENGTHS_PX = (25, 300)  # in its own pixels, the boxes that it sees well
_GLANCE_SHARE = 0.5  # in their scores
_HINT_SCORE = 0.05
_FAR_SHARES = (0.05, 0.5)  # of the water's upper edge, from the top: the rest is a near bank
_CONTEXT_PX = 48
_DRY_SHARE = 0.5  # of its score is left to a box with no water near it
_CHECKER_SHARE = 0.5
_LEAST_BELIEF = 0.06  # the checker too can be wrong, so a box that it rejects stays faint, for video to settle
_CLOSER = 2.0  # than the close look, at a site where that pays
_CLOSER_LENGTHS_PX = (16, 40, 64)  # longer boxes gain nothing from it
_CLOSER_SHARES = (0.8, 0.5, 0.5)  # in the score of a box of each length
Judge = Callable[[np.ndarray], Iterable[np.ndarray]]


def _rows_round(spans: np.ndarray, margin_px: float, frame: np.ndarray) -> range:
    return range(len(frame))[max(int(spans.min() - margin_px), 0) : int(spans.max() + margin_px) + 1]


def _wet_rows(frame: np.ndarray, whole: Look, scale: float) -> range:
    """The rows that hold water, or a ship on it that is small enough for a look at this scale."""
    rows = range(len(frame))
    if not whole.surfaces or not (wet := whole.surfaces.water_rows(_WATER_CHANCE)):
        return rows
    tallest = round(0.5 * FINE_LARGEST_PX / scale)
    return rows[max(wet[0] - tallest, 0) : wet[1] + tallest // 3]


def _busy_rows(frame: np.ndarray, whole: Look, glance: Look, scale: float) -> range:
    """The rows worth a look at this scale: those where a glance saw anything, and the water's far edge."""
    hints = np.vstack([glance.found.boxes, whole.found.boxes[whole.found.scores > DEFAULT_SCORE]])
    spans = hints[longer_sides(hints) * scale < FINE_LARGEST_PX, 1::2]
    if glance.surfaces and len(edge := glance.surfaces.far_edge()[0]):
        spans = np.vstack([spans, np.quantile(edge[:, 1], _FAR_SHARES) + glance.rows.start])
    return _rows_round(spans, _CONTEXT_PX / scale, frame) if glance.surfaces and len(spans) else glance.rows


def _glance_share(glance: Look, boxes: np.ndarray) -> np.ndarray:
    shortest, longest = np.divide(_GLANCE_LENGTHS_PX, glance.scale)
    return _GLANCE_SHARE * (glance.spans(boxes) & (longer_sides(boxes) > shortest) & (longer_sides(boxes) < longest))


class ShipDetector:
    """Looks at a small copy for large ships, glances over the water, and looks closely where small ships may be.

    Each box gets a second opinion from the checker, if the network's file names one. `site` replaces the file's.
    """

    def __init__(self, network: Network, site: Site | None = None) -> None:
        self._network = network
        self._site = site or site_of(network)
        self.checker = checker_of(network)
        self.thresholds = Thresholds.in_notes(network.notes, network.path)

    def _closer(self, frame: np.ndarray, found: Detections, scale: float, least_score: float) -> Detections:
        """The boxes, with the small ones seen again in an enlarged mirror image of their rows."""

        def share_of(boxes: np.ndarray) -> np.ndarray:
            return np.interp(longer_sides(boxes) * scale, _CLOSER_LENGTHS_PX, _CLOSER_SHARES, right=0)

        spans = found.boxes[(share_of(found.boxes) > 0) & (found.scores >= _HINT_SCORE), 1::2]
        if not len(spans):
            return found
        rows = _rows_round(spans, _CONTEXT_PX / scale / _CLOSER, frame)
        seen = mirrored(self._network, frame, rows, _CLOSER * scale, least_score)
        return agreed(found, seen, share_of, frame, least_score)

    def _whole_twice(self, frame: np.ndarray, whole: Look, scale: float, least_score: float) -> Look:
        """The look for large ships, with a second opinion from the mirror image if it saw any."""
        found = whole.found
        if not np.any(is_large(found.boxes, scale) & (found.scores >= _HINT_SCORE)):
            return whole
        seen = mirrored(self._network, frame, whole.rows, _MIRROR_ZOOM * whole.scale, least_score)
        found = Detections(*merge_boxes(found.boxes, found.scores, found.scores**2, frame, least_score))
        return replace(whole, found=agreed(found, seen, lambda boxes: np.full(len(boxes), 0.5), frame, least_score))

    def _candidates(
        self, frame: np.ndarray, least_score: float, rows: range | None, detail: float, is_still: bool
    ) -> Detections:
        """The boxes in a frame, or in some of its rows, before the checker has seen them."""
        look = partial(look_at, self._network, frame)
        pixels = frame[..., 0].size
        scale = min((FINE_PIXELS / pixels) ** 0.5, detail)
        whole = fine = look(rows or range(len(frame)), (WHOLE_PIXELS / pixels) ** 0.5, least_score)
        searched = rows or _wet_rows(frame, whole, scale)
        glance = look(searched, _GLANCE * scale, _HINT_SCORE) if _GLANCE * scale > _FINER * whole.scale else None
        if is_still:
            whole = self._whole_twice(frame, whole, scale, least_score)
        boxes, scores, weights = whole.found.boxes, whole.found.scores, whole.found.scores**2
        if scale > _FINER * whole.scale:
            fine = look(
                _busy_rows(frame, whole, glance, scale) if glance and not rows else searched, scale, least_score
            )
            boxes, scores, weights = joined(whole, fine)
        found = Detections(*merge_boxes(boxes, scores, weights, frame, least_score))
        if glance:
            found = agreed(found, glance.found, partial(_glance_share, glance), frame, least_score)
        if self._site.looks_closer:
            found = self._closer(frame, found, scale, least_score)
        boxes, scores = found.boxes, found.scores
        if whole.surfaces and len(boxes):
            water = np.where(fine.holds(boxes), fine.water_near(boxes), whole.water_near(boxes))
            scores = scores * (_DRY_SHARE + (1 - _DRY_SHARE) * np.minimum(water / _WATER_CHANCE, 1))
        appearances = np.where(fine.holds(boxes)[:, None], fine.appearances(boxes), whole.appearances(boxes))
        return Detections(boxes, scores, appearances)

    def find(
        self,
        frame: np.ndarray,
        least_score: float,
        judge: Judge | None,
        rows: range | None = None,
        detail: float = 1.0,
        is_still: bool = False,
    ) -> Detections:
        """The ships that score at least this, the surest first. `judge` gives the checker's verdicts on boxes.

        `rows` limits the search, and `detail` the scale of the close look. A still has no other frames to settle a
        doubt, so its large ships are looked at twice.
        """
        found = self._candidates(frame, min(least_score, _CANDIDATE_SCORE), rows, detail, is_still)
        found = found.select(np.argsort(-found.scores, kind="stable"))
        boxes, scores = found.boxes.copy(), found.scores.copy()
        hopeful = np.flatnonzero(scores ** (1 - _CHECKER_SHARE) >= least_score)[:_MOST_CHECKED]
        for index, verdict in zip(hopeful, judge(found.boxes[hopeful]) if judge else (), strict=False):
            belief = chance(verdict[4])
            scores[index] = scores[index] ** (1 - _CHECKER_SHARE) * np.maximum(belief, _LEAST_BELIEF) ** _CHECKER_SHARE
            boxes[index] += belief * verdict[:4] * np.tile(boxes[index, 2:] - boxes[index, :2], 2)
        scores *= self._site.shares_left(frame, boxes)
        return merge_detections(Detections(boxes, scores, found.features), np.zeros(len(boxes)), frame, least_score)

    def __call__(self, image: np.ndarray, least_score: float = DEFAULT_SCORE) -> Detections:
        """The ships in an RGB uint8 image that score at least this, the surest first."""
        judge = partial(check_all, self.checker, image) if self.checker else None
        return self.find(image, least_score, judge, is_still=True)
