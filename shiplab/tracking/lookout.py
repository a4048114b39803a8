"""The bundled kind of detector in video, where the last frames say where to look."""

from functools import partial

import cv2
import numpy as np

from shiplab.geometry.boxes import overlaps
from shiplab.tracking.settings import TIME_SLACK_S
from shiplab.vision.checker import check
from shiplab.vision.detections import Detections
from shiplab.vision.ship_detector import ShipDetector
from shiplab.vision.suppression import merge_detections

_SMALL_VIDEO_PX = 640  # its far ships are shorter than the network's cells, and it is quick to search
_SPARSE_S = 1.5  # after a longer gap, where ships were is no guide to where to look
_MARGIN_OF_FRAME = 0.03  # rows are searched this far above and below a ship
_MARGIN_OF_SHIP = 0.3
_FOLLOWED_PX = 64  # between surveys, the frame is shrunk until the smallest ship is this long
_LEAST_DETAIL = 0.4
_VERDICT_S = 8.0
_SAME_BOX = 0.5  # overlap
_SAME_SIZE = 0.05  # a verdict on a ship also corrects its box, which holds only for one of much the same size
_BOX, _VERDICT, _LOGIT, _GIVEN_S = slice(0, 4), slice(4, 9), 8, 9


class Lookout:
    """Surveys a whole frame now and then, and in between looks only at the rows where it has seen ships since.

    The checker's verdict on a box stands for a few seconds, while the box stays about where it was.
    """

    def __init__(self, detector: ShipDetector, survey_s: float) -> None:
        self._detector = detector
        self._survey_s = survey_s
        self._time_s = -np.inf
        self._surveyed_s = -np.inf
        self._lately: list[tuple[float, np.ndarray]] = []  # until when to look round some boxes
        self._verdicts = np.zeros((0, _GIVEN_S + 1))

    def _judge(self, image: np.ndarray, box: np.ndarray) -> np.ndarray:
        assert self._detector.checker
        earlier = self._verdicts[:, _BOX]
        overlap = overlaps(box[None], earlier)[0] * (self._verdicts[:, _GIVEN_S] < self._time_s)
        growth = np.abs(np.log((earlier[:, 2:] - earlier[:, :2] + 1) / (box[2:] - box[:2] + 1))).max(1, initial=0)
        stands = (overlap >= _SAME_BOX) & ((self._verdicts[:, _LOGIT] < 0) | (growth < _SAME_SIZE))
        if stands.any():
            return self._verdicts[np.argmax(overlap * stands), _VERDICT]
        verdict = check(self._detector.checker, image, box)
        self._verdicts = np.vstack([self._verdicts, (*box, *verdict, self._time_s)])
        return verdict

    def _at_two_sizes(self, image: np.ndarray, least_score: float) -> Detections:
        """The ships that show in a small frame, or in that frame enlarged."""
        plain = self._detector(image, least_score)
        large = self._detector(cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC), least_score)
        assert plain.features is not None and large.features is not None
        boxes = np.vstack([plain.boxes, (large.boxes + 0.5) / 2 - 0.5])
        both = Detections(boxes, np.append(plain.scores, large.scores), np.vstack([plain.features, large.features]))
        return merge_detections(both, both.scores**2, image, least_score)

    def survey_next(self) -> None:
        """Search all of the next frame, as the view has moved."""
        self._surveyed_s = -np.inf

    def __call__(self, image: np.ndarray, time_s: float, least_score: float) -> Detections:
        """The ships in a video's next frame that score at least this."""
        if max(image.shape[:2]) <= _SMALL_VIDEO_PX:
            return self._at_two_sizes(image, least_score)
        is_survey = time_s - self._surveyed_s > self._survey_s - TIME_SLACK_S or time_s - self._time_s > _SPARSE_S
        self._time_s = time_s
        self._verdicts = self._verdicts[time_s - self._verdicts[:, _GIVEN_S] < _VERDICT_S]
        self._lately = [(until_s, boxes) for until_s, boxes in self._lately if time_s < until_s]
        judge = partial(map, partial(self._judge, image)) if self._detector.checker else None
        if is_survey:
            self._surveyed_s = time_s
            found = self._detector.find(image, least_score, judge)
        elif len(boxes := np.vstack([np.zeros((0, 4)), *(boxes for _, boxes in self._lately)])):
            sides = boxes[:, 2:] - boxes[:, :2]
            margin = _MARGIN_OF_FRAME * len(image) + _MARGIN_OF_SHIP * sides[:, 1]
            top = max(int(np.min(boxes[:, 1] - margin)), 0)
            bottom = min(int(np.max(boxes[:, 3] + margin)) + 1, len(image))
            detail = float(np.clip(_FOLLOWED_PX / sides.max(1).min(), _LEAST_DETAIL, 1))
            found = self._detector.find(image, least_score, judge, range(top, bottom), detail)
        else:
            found = Detections(np.zeros((0, 4)), np.zeros(0))
        self._lately.append((time_s + _SPARSE_S, found.boxes))
        self._lately.append((time_s + 2 * self._survey_s, found.boxes[found.scores >= self._detector.thresholds.ship]))
        return found
