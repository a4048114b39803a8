"""The bundled detector, and those that `shiplab train detector` makes."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from shiplab.geometry.boxes import areas, intersections, overlaps
from shiplab.media.images import resize
from shiplab.vision.detections import DEFAULT_SCORE, Detections, Detector
from shiplab.vision.network import Network
from shiplab.vision.scales import FINE_LARGEST_PX, FINE_PIXELS, WHOLE_PIXELS
from shiplab.vision.suppression import merge_boxes

_SURVEY_S = 1.0
_MIRROR_ZOOM = 1.15  # so that the two looks share fewer faults


@dataclass(frozen=True, slots=True)
class _Care:
    """Boxes that score between `least` and `sure` get a close-up, up to `most` of them.

    `detail` scales the pixels of the fine look, and `close_up_px` is a box's longer side in its close-up. `both_ways`
    repeats the look for large ships in a mirror.
    """

    least: float
    sure: float
    most: int
    detail: float
    close_up_px: int
    both_ways: bool


_STILL = _Care(0.05, 1.0, 14, 1.45, 208, True)
_VIDEO = _Care(0.2, 0.75, 6, 1.0, 160, False)  # in video, the next frame is a second opinion too


class ShipDetector:
    """Looks twice: at a small copy for large ships, and at a fine one for small ships. Boxes then get close-ups."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def _look(self, picture: np.ndarray, image: np.ndarray, least_score: float) -> tuple[np.ndarray, ...]:
        """For a scaled copy of the image: boxes in the image, scores, longer sides in the copy, and features."""
        size = np.array(picture.shape[1::-1])
        rows, features = self._network(picture, 32)
        scores = 1 / (1 + np.exp(-rows[0, :, 4].clip(-30, 30)))
        boxes, scores = rows[0, scores >= least_score, :4].astype(float), scores[scores >= least_score]
        sides = (boxes[:, 2:] - boxes[:, :2]).max(1)
        return (boxes + 0.5) * np.tile(image.shape[1::-1] / size, 2) - 0.5, scores, sides, features

    def _mirrored_look(self, picture: np.ndarray, image: np.ndarray, least_score: float) -> tuple[np.ndarray, ...]:
        """Boxes, scores and sides as from `_look`, but found in the copy's mirror image."""
        boxes, scores, sides, _ = self._look(cv2.flip(picture, 1), image, least_score)
        return boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + np.tile((image.shape[1] - 1, 0), 2), scores, sides

    def _candidates(
        self, image: np.ndarray, frame_px: int, care: _Care, least_score: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """Boxes and scores from both looks at part of a frame, and the finer look's features and scale."""
        whole, fine = (WHOLE_PIXELS / frame_px) ** 0.5, min((care.detail * FINE_PIXELS / frame_px) ** 0.5, 1)
        small_size, fine_size = (
            (max(round(image.shape[1] * s), 1), max(round(len(image) * s), 1)) for s in (whole, fine)
        )
        finely = cv2.resize(image, fine_size) if fine > 0.5 else resize(image, fine_size)  # area averaging is slow here
        boxes, scores, sides, features = self._look(resize(finely, small_size), image, least_score)
        if care.both_ways:
            larger = resize(finely, (round(_MIRROR_ZOOM * small_size[0]), round(_MIRROR_ZOOM * small_size[1])))
            again, again_scores, again_sides = self._mirrored_look(larger, image, least_score)
            same = overlaps(boxes, again) > 0.55
            support = np.append((same * again_scores).max(1, initial=0), (same.T * scores).max(1, initial=0))
            boxes, scores = np.vstack([boxes, again]), (np.append(scores, again_scores) + support) / 2
            sides = np.append(sides, again_sides / _MIRROR_ZOOM)
        weights, scale = scores**2, whole
        if fine > 1.3 * whole:
            large = sides * fine / whole > 0.6 * FINE_LARGEST_PX
            small_boxes, small_scores, sides, features = self._look(finely, image, least_score)
            small, scale = sides < FINE_LARGEST_PX, fine
            # Up close, a funnel or a lifeboat can pass for a ship of its own. A boat in front is on the water.
            within = intersections(small_boxes, boxes[large]) / np.maximum(areas(small_boxes), 1e-9)[:, None]
            aloft = small_boxes[:, 3:] < 0.94 * boxes[large, 3] + 0.06 * boxes[large, 1]
            part = (within > 0.8) & aloft & (overlaps(small_boxes, boxes[large]) < 0.45)
            small_scores = small_scores * (1 - 0.75 * (part * scores[large]).max(1, initial=0))
            boxes, scores = np.vstack([boxes[large], small_boxes[small]]), np.append(scores[large], small_scores[small])
            weights = np.append(weights[large], 4 * small_scores[small] ** 2)
        return *merge_boxes(boxes, scores, weights, image, least_score), features, scale

    def _checked(self, image: np.ndarray, box: np.ndarray, score: float, side_px: int) -> tuple[np.ndarray, float]:
        """A box and its score, blended with those in a mirrored close-up. Ships survive that better than the shore."""
        sides = box[2:] - box[:2]
        reach = np.maximum(0.85 * sides, np.array([0.6, 0.45]) * max(sides.max(), 45))
        low, high = (
            np.clip((box[:2] + box[2:]) / 2 + sign * reach, 0, image.shape[1::-1]).astype(int) for sign in (-1, 1)
        )
        crop = image[low[1] : max(high[1], low[1] + 1), low[0] : max(high[0], low[0] + 1)]
        size = np.maximum(np.rint(np.multiply(crop.shape[1::-1], min(side_px / sides.max(), 2))), 1).astype(int)
        boxes, scores, _ = self._mirrored_look(resize(crop, (size[0], size[1])), crop, 0.02)
        boxes = boxes + np.tile(low, 2)
        best = float(scores[same := overlaps(box[None], boxes)[0] > 0.45].max(initial=0))
        if same.any():
            box = np.average([box, np.average(boxes[same], 0, scores[same] ** 3)], 0, [score, 1.7 * best])
        return box, (score * max(best, 0.3 * score**2)) ** 0.5  # one failed look does not lose a sure ship

    def find(self, frame: np.ndarray, least_score: float, rows: slice, care: _Care) -> Detections:
        """The ships in some rows of a frame that score at least this, the surest first."""
        image = frame[rows]
        boxes, scores, features, scale = self._candidates(
            image, frame[..., 0].size, care, min(0.6 * least_score, care.least)
        )
        for index in np.flatnonzero((scores < care.sure) & (scores > care.least))[: care.most]:
            boxes[index], scores[index] = self._checked(image, boxes[index], scores[index], care.close_up_px)
        boxes, scores = merge_boxes(boxes, scores, np.zeros(len(boxes)), image, least_score)
        cells = np.minimum(((boxes + 0.5) * scale / 16).astype(int), np.tile(features.shape[:0:-1], 2) - 1)
        looks = np.reshape(
            [features[:, top : bottom + 1, left : right + 1].mean((1, 2)) for left, top, right, bottom in cells],
            (len(boxes), len(features)),
        )
        looks = looks / np.linalg.norm(looks, axis=1, keepdims=True)
        return Detections(boxes + np.tile((0, rows.start or 0), 2), scores, looks)

    def __call__(self, image: np.ndarray, least_score: float = DEFAULT_SCORE) -> Detections:
        """The ships in an RGB uint8 image that score at least this, the surest first."""
        return self.find(image, least_score, slice(None), _STILL)


class _Watcher:
    """Surveys one frame in `every`, and between them looks only at the rows where it last saw ships."""

    def __init__(self, detector: ShipDetector, every: int) -> None:
        self._detector, self._every, self._calls = detector, every, 0
        self._lately: deque[np.ndarray] = deque(maxlen=2 * every)

    def __call__(self, image: np.ndarray, least_score: float = DEFAULT_SCORE) -> Detections:
        rows = slice(None)
        if self._calls % self._every and len(boxes := np.concatenate(self._lately)):
            margin = 0.04 * len(image) + 0.3 * (boxes[:, 3] - boxes[:, 1])
            rows = slice(max(int(np.min(boxes[:, 1] - margin)), 0), int(np.max(boxes[:, 3] + margin)) + 1)
        found = self._detector.find(image, least_score, rows, _VIDEO)
        self._calls += 1
        self._lately.append(found.boxes)
        return found


def for_video(detector: Detector, step_s: float) -> Detector:
    """A detector for one video's frames, this far apart. The bundled kind then skips empty sky and sea."""
    return _Watcher(detector, max(round(_SURVEY_S / step_s), 1)) if isinstance(detector, ShipDetector) else detector
