"""The bundled detector, and those that `shiplab train detector` makes."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from shiplab.geometry.boxes import areas, intersections, overlaps
from shiplab.media.executor import run
from shiplab.media.images import resize
from shiplab.vision.checker import check, checker_of
from shiplab.vision.detections import DEFAULT_SCORE, Detections, Detector
from shiplab.vision.network import Network
from shiplab.vision.scales import DETECTOR_STRIDES, FINE_LARGEST_PX, FINE_PIXELS, WHOLE_PIXELS
from shiplab.vision.suppression import merge_boxes
from shiplab.vision.water import Surfaces

_CANDIDATE_SCORE = 0.05
_MOST_CHECKED = 64
_WATER_CHANCE = 0.02  # rows with less are not looked at closely
_FINER = 1.3  # a second look must be this much larger than the first
_GLANCE = 0.45  # of the close look's scale
_GLANCE_FROM_PX = 300  # fewer rows than this are quicker to look at than to choose among
_HINT_SCORE = 0.05
_FAR_SHARES = (0.05, 0.5)  # of the water's upper edge, from the top: the rest is a near bank
_CONTEXT_PX = 48
_DRY_SHARE = 0.5  # of its score is left to a box with no water near it
_CHECKER_SHARE = 0.5
_SURVEY_S = 2.0
_FOLLOWED_PX = 48  # between surveys, the frame is shrunk until the smallest ship is this long
_LEAST_DETAIL = 0.6
_VERDICT_S = 4.0
_SAME_SHIP_IOU = 0.5

Judge = Callable[[np.ndarray], np.ndarray]


def _chance(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-30, 30)))


def _longer_sides(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).max(1)


@dataclass(frozen=True, slots=True)
class _Look:
    """What the network saw in some of a frame's rows, at one scale. Boxes are in the frame's pixels."""

    found: Detections
    features: np.ndarray
    surfaces: Surfaces | None
    scale: float
    rows: range

    def holds(self, boxes: np.ndarray) -> np.ndarray:
        """Which boxes have their foot in these rows."""
        return (boxes[:, 3] > self.rows.start) & (boxes[:, 3] < self.rows.stop)

    def water_near(self, boxes: np.ndarray) -> np.ndarray:
        """For each box, the best chance of water round its lower half."""
        assert self.surfaces
        return self.surfaces.water_near(boxes - np.tile((0, self.rows.start), 2))

    def appearances(self, boxes: np.ndarray) -> np.ndarray:
        """A unit vector for each box."""
        cells = (boxes + 0.5 - np.tile((0, self.rows.start), 2)) * self.scale / DETECTOR_STRIDES[1]
        cells = cells.clip(0, np.tile(self.features.shape[:0:-1], 2) - 1).astype(int)
        means = [
            self.features[:, top : bottom + 1, left : right + 1].mean((1, 2)) for left, top, right, bottom in cells
        ]
        vectors = np.reshape(means, (len(boxes), len(self.features)))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _joined(whole: _Look, fine: _Look) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Large boxes from one look and small ones from the other, with their scores and their weights in an average."""
    large = whole.found.select(_longer_sides(whole.found.boxes) * fine.scale > 0.6 * FINE_LARGEST_PX)
    small = fine.found.select(_longer_sides(fine.found.boxes) * fine.scale < FINE_LARGEST_PX)
    # Up close, a funnel or a lifeboat can pass for a ship of its own. A boat in front is on the water.
    within = intersections(small.boxes, large.boxes) / np.maximum(areas(small.boxes), 1e-9)[:, None]
    aloft = small.boxes[:, 3:] < 0.94 * large.boxes[:, 3] + 0.06 * large.boxes[:, 1]
    part = (within > 0.8) & aloft & (overlaps(small.boxes, large.boxes) < 0.45)
    scores = small.scores * (1 - 0.75 * (part * large.scores).max(1, initial=0))
    return (
        np.vstack([large.boxes, small.boxes]),
        np.append(large.scores, scores),
        np.append(large.scores, 2 * scores) ** 2,
    )


class ShipDetector:
    """Looks at a small copy for large ships and for the water, and then closely where there may be small ships.

    Each box gets a second opinion from the checker, if the network's file names one.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        self.checker = checker_of(network)

    def _look(self, frame: np.ndarray, rows: range, scale: float, least_score: float) -> _Look:
        image = frame[rows.start : rows.stop]
        size = (image.shape[1], len(image))
        seen = (max(round(size[0] * scale), 1), max(round(size[1] * scale), 1))
        picture = cv2.resize(image, seen) if scale > 0.5 else resize(image, seen)  # area averaging is slow there
        cells, features, *logits = self._network(picture, DETECTOR_STRIDES[-1])
        cells = cells[0, _chance(cells[0, :, 4]) >= least_score].astype(float)
        boxes = (cells[:, :4] + 0.5) * np.tile(np.divide(size, seen), 2) - 0.5 + np.tile((0, rows.start), 2)
        surfaces = Surfaces.of(logits[0], seen, size) if logits else None
        return _Look(Detections(boxes, _chance(cells[:, 4])), features, surfaces, scale, rows)

    def _busy_rows(self, frame: np.ndarray, whole: _Look, scale: float) -> range:
        """The rows worth a look at this scale: those where a glance at the water sees anything, and its far edge."""
        rows = range(len(frame))
        if whole.surfaces and (wet := whole.surfaces.water_rows(_WATER_CHANCE)):
            tallest = round(0.5 * FINE_LARGEST_PX / scale)
            rows = rows[max(wet[0] - tallest, 0) : wet[1] + tallest // 3]
        if not whole.surfaces or len(rows) * scale < _GLANCE_FROM_PX or _GLANCE * scale < _FINER * whole.scale:
            return rows
        glance = self._look(frame, rows, _GLANCE * scale, _HINT_SCORE)
        assert glance.surfaces
        hints = np.vstack([glance.found.boxes, whole.found.boxes[whole.found.scores > DEFAULT_SCORE]])
        spans = hints[_longer_sides(hints) * scale < FINE_LARGEST_PX, 1::2]
        edge = glance.surfaces.far_edge()[0][:, 1] + rows.start
        if len(edge):
            spans = np.vstack([spans, np.quantile(edge, _FAR_SHARES)])
        if not len(spans):
            return rows
        margin = _CONTEXT_PX / scale
        return range(len(frame))[max(int(spans.min() - margin), 0) : int(spans.max() + margin) + 1]

    def _candidates(self, frame: np.ndarray, least_score: float, rows: range | None, detail: float) -> Detections:
        """The boxes in a frame, or in some of its rows, before the checker has seen them."""
        pixels = frame[..., 0].size
        whole = fine = self._look(frame, rows or range(len(frame)), (WHOLE_PIXELS / pixels) ** 0.5, least_score)
        boxes, scores, weights = whole.found.boxes, whole.found.scores, whole.found.scores**2
        scale = min((FINE_PIXELS / pixels) ** 0.5, detail)
        if scale > _FINER * whole.scale:
            fine = self._look(frame, rows or self._busy_rows(frame, whole, scale), scale, least_score)
            boxes, scores, weights = _joined(whole, fine)
        boxes, scores = merge_boxes(boxes, scores, weights, frame, least_score)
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
        each: Callable[[Judge, np.ndarray], Iterable[np.ndarray]] = map,
    ) -> Detections:
        """The ships that score at least this, the surest first. `judge` gives the checker's verdict on a box.

        `rows` limits the search, and `detail` the scale of the close look. `each` calls the judge on every box.
        """
        found = self._candidates(frame, min(least_score, _CANDIDATE_SCORE), rows, detail)
        found = found.select(np.argsort(-found.scores, kind="stable"))
        boxes, scores = found.boxes.copy(), found.scores.copy()
        hopeful = np.flatnonzero(scores ** (1 - _CHECKER_SHARE) >= least_score)[:_MOST_CHECKED]
        for index, verdict in zip(hopeful, each(judge, found.boxes[hopeful]) if judge else (), strict=False):
            belief = _chance(verdict[4])
            scores[index] = scores[index] ** (1 - _CHECKER_SHARE) * belief**_CHECKER_SHARE
            boxes[index] += belief * verdict[:4] * np.tile(boxes[index, 2:] - boxes[index, :2], 2)
        boxes, scores = merge_boxes(boxes, scores, np.zeros(len(boxes)), frame, least_score)
        sources = overlaps(boxes, found.boxes).argmax(1) if len(boxes) else np.zeros(0, int)
        return Detections(boxes, scores, found.select(sources).features)

    def __call__(self, image: np.ndarray, least_score: float = DEFAULT_SCORE) -> Detections:
        """The ships in an RGB uint8 image that score at least this, the surest first."""
        judge = partial(check, self.checker, image) if self.checker else None
        return self.find(image, least_score, judge, None, 1.0, run)


class _Watcher:
    """Surveys a whole frame now and then, and between surveys looks only at the rows where it last saw ships.

    The checker's verdict on a box stands for a few seconds, while the box stays about where it was.
    """

    def __init__(self, detector: ShipDetector, step_s: float) -> None:
        self._detector = detector
        self._survey_every = max(round(_SURVEY_S / step_s), 1)
        self._verdict_calls = _VERDICT_S / step_s
        self._calls = 0
        self._lately: deque[np.ndarray] = deque(maxlen=self._survey_every + 1)
        self._verdicts = np.zeros((0, 10))  # a box, the verdict on it, and the call that gave it

    def _judge(self, checker: Network, image: np.ndarray, box: np.ndarray) -> np.ndarray:
        overlap = overlaps(box[None], self._verdicts[:, :4])[0] * (self._verdicts[:, 9] < self._calls)
        if overlap.max(initial=0) >= _SAME_SHIP_IOU:
            return self._verdicts[overlap.argmax(), 4:9]
        verdict = check(checker, image, box)
        self._verdicts = np.vstack([self._verdicts, (*box, *verdict, self._calls)])
        return verdict

    def __call__(self, image: np.ndarray, least_score: float = DEFAULT_SCORE) -> Detections:
        rows, detail = None, 1.0
        if self._calls % self._survey_every and len(boxes := np.concatenate(self._lately)):
            margin = 0.04 * len(image) + 0.3 * (boxes[:, 3] - boxes[:, 1])
            rows = range(len(image))[max(int(np.min(boxes[:, 1] - margin)), 0) : int(np.max(boxes[:, 3] + margin)) + 1]
            detail = float(np.clip(_FOLLOWED_PX / _longer_sides(boxes).min(), _LEAST_DETAIL, 1))
        self._verdicts = self._verdicts[self._calls - self._verdicts[:, 9] < self._verdict_calls]
        checker = self._detector.checker
        found = self._detector.find(
            image, least_score, partial(self._judge, checker, image) if checker else None, rows, detail
        )
        self._calls += 1
        self._lately.append(found.boxes)
        return found


def for_video(detector: Detector, step_s: float) -> Detector:
    """A detector for one video's frames, this far apart. The bundled kind then skips empty sky and sea."""
    return _Watcher(detector, step_s) if isinstance(detector, ShipDetector) else detector
