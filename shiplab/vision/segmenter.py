"""Finding ships in a picture: one look at the whole frame, then a closer one at each ship."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from shiplab.media.files import PathLike
from shiplab.media.images import HEAVY_NOISE, noise_level, percentiles, resize
from shiplab.vision.network import BUNDLED, chance, load_network
from shiplab.vision.scales import detail_margin, detail_scale, survey_scale

MOST_SHIPS = 12
_LEAST_SURVEY_PX = 14
_PLAIN_SURVEY_PX = 64  # a ship this long and this sure in the first look is boxed well enough by it
_PLAIN_LOGIT = 3.0
_LOOSE_PART = 0.05  # the most of a hull's area that a piece above it may have, to count as its own
_LEAST_CONFIDENCE = 0.75
_MOST_GAIN, MOST_GAIN_IN_BOX = 2.4, 4.0
_SURVEY_SHARE = 0.25  # of the final logit: the first look has the context, the second the edges


@dataclass(frozen=True, slots=True)
class Segment:
    """One ship: the probability, from 0 to 255, that each pixel of a window is part of it."""

    coverage: np.ndarray
    left: int
    top: int

    @property
    def window(self) -> tuple[slice, slice]:
        """The window's rows and columns in the frame."""
        return slice(self.top, self.top + len(self.coverage)), slice(self.left, self.left + self.coverage.shape[1])


def paste(segments: list[Segment], shape: tuple[int, ...]) -> np.ndarray:
    """The segments' coverage in a frame of this shape."""
    mask = np.zeros(shape[:2], np.uint8)
    for segment in segments:
        np.maximum(mask[segment.window], segment.coverage, out=mask[segment.window])
    return mask


def legible(image: np.ndarray, most_gain: float = _MOST_GAIN) -> np.ndarray:
    """Smooth heavy noise, and restore the contrast that clipped noise or fog took. Most pictures pass unchanged."""
    noise = noise_level(image)
    if noise > HEAVY_NOISE:
        image = cv2.GaussianBlur(image, (0, 0), 0.5 + noise / 90)
    step = min(len(image) // 40 + 1, 6)
    small = (
        resize(image, (min(240, image.shape[1]), min(135, len(image))))
        if noise > HEAVY_NOISE
        else image[::step, ::step]
    )
    low, high = percentiles(small, [0.1, 99.9])
    if (gain := min(190 / max(high - low, 1), most_gain)) < 1.15:
        return image
    return cv2.addWeighted(image, gain, image, 0, 125 - gain * (low + high) / 2)


def window_round(box: np.ndarray, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns of a frame that hold a box and the context that the network expects."""
    size, margin = np.array(shape[1::-1]), detail_margin(*np.maximum(box[2:] - box[:2], 2))
    corner = np.clip(box[:2] - margin, 0, size - 1).astype(int)
    far = np.clip(box[2:] + margin, corner + 1, size).astype(int)
    return slice(int(corner[1]), int(far[1])), slice(int(corner[0]), int(far[0]))


def _coverage(logits: np.ndarray, size: np.ndarray) -> np.ndarray:
    return (255 * chance(cv2.resize(logits.clip(-8, 8), size.tolist())) + 0.5).astype(np.uint8)


def _plain_ship(survey: np.ndarray, labels: np.ndarray, stats: np.ndarray, shape: tuple[int, ...]) -> Segment | None:
    """The first look's outline, if it is one large and sure ship, perhaps with masts that have come loose."""
    if len(stats) < 2 or survey.max() < _PLAIN_LOGIT:
        return None
    hull = 1 + int(stats[1:, 4].argmax())
    low = stats[:, :2]
    high = low + stats[:, 2:4]
    is_over_hull = (low[:, 0] >= low[hull, 0]) & (high[:, 0] <= high[hull, 0]) & (high[:, 1] <= high[hull, 1])
    is_aboard = is_over_hull & (high[:, 1] > low[hull, 1]) & (stats[:, 4] < _LOOSE_PART * stats[hull, 4])
    is_aboard[hull] = True
    if stats[hull, 2:4].max() < _PLAIN_SURVEY_PX or np.any(stats[1:, 4][~is_aboard[1:]] >= _LEAST_SURVEY_PX):
        return None
    return Segment(cv2.resize(is_aboard[labels] * np.uint8(255), shape[1::-1]), 0, 0)


class Segmenter(Protocol):
    """Anything that outlines ships."""

    def __call__(self, image: np.ndarray) -> list[Segment]:
        """The ships in an RGB uint8 image, the largest first."""


class DeepLabSegmenter:
    """The bundled network, or one from `shiplab train segmenter`.

    `both_ways` averages each look with its mirror image's, which takes twice as long. `roughly` saves the closer look
    at a large ship that is alone, for when its box is all that is needed.
    """

    def __init__(self, path: PathLike | None = None, *, both_ways: bool = False, roughly: bool = False) -> None:
        self._roughly = roughly
        self._network, self._both_ways = load_network(path or BUNDLED / "segmenter.onnx", "segmenter"), both_ways

    def _logits(self, image: np.ndarray, scale: float) -> np.ndarray:
        width, height = (max(32, 16 * round(side * scale / 16)) for side in image.shape[1::-1])
        picture = resize(image, (width, height))
        if not self._both_ways:
            return self._network(picture)[0][0]
        plain, mirror = (outputs[0][0] for outputs in self._network.batch([picture, cv2.flip(picture, 1)]))
        return (plain + mirror[:, ::-1]) / 2

    def __call__(self, image: np.ndarray) -> list[Segment]:
        """The ships in an RGB uint8 image, the largest first."""
        image = legible(image)
        survey = self._logits(image, survey_scale(image.shape[1], len(image)))
        count, labels, stats, _ = cv2.connectedComponentsWithStats((survey > 0).view(np.uint8))
        if self._roughly and (plain := _plain_ship(survey, labels, stats, image.shape)):
            return [plain]
        step, claimed, found = np.divide(image.shape[1::-1], survey.shape[::-1]), np.zeros(image.shape[:2], bool), []
        for label in sorted(range(1, count), key=lambda label: -stats[label, 4])[:MOST_SHIPS]:
            rows, columns = np.nonzero(labels == label)
            taken = claimed[((rows + 0.5) * step[1]).astype(int), ((columns + 0.5) * step[0]).astype(int)]
            if len(rows) < _LEAST_SURVEY_PX or taken.mean() > 0.5 or survey[rows, columns].max() < 1:
                continue
            low, high = stats[label, :2] * step, (stats[label, :2] + stats[label, 2:4]) * step
            segment = self._look_closer(image, survey, (labels == label).astype(np.float32), low, high, claimed)
            if segment is not None:
                claimed[segment.window] |= segment.coverage > 127
                found.append(segment)
        return sorted(found, key=lambda segment: -np.count_nonzero(segment.coverage > 127))

    def outline(self, picture: np.ndarray, box: np.ndarray, detail: float = 1.0) -> np.ndarray:
        """The coverage of whatever is ship in a box's `window_round`. Less `detail` is quicker for large ships."""
        width, height = np.maximum(box[2:] - box[:2], 2)
        logits = self._logits(legible(picture, MOST_GAIN_IN_BOX), detail_scale(width, height, detail))
        return _coverage(logits, np.array(picture.shape[1::-1]))

    def _look_closer(
        self,
        image: np.ndarray,
        survey: np.ndarray,
        seed: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        claimed: np.ndarray,
    ) -> Segment | None:
        """Segment the window round a box, and keep the pieces that belong with the survey's `seed`."""
        size = np.array(image.shape[1::-1])
        for _ in range(2):
            margin = detail_margin(*(high - low))
            corner, far = np.maximum(low - margin, 0).astype(int), np.minimum(high + margin, size).astype(int)
            window = slice(corner[1], far[1]), slice(corner[0], far[0])
            logits = self._logits(image[window], detail_scale(*(high - low)))
            step, shrink = (far - corner) / logits.shape[::-1], np.array(survey.shape[::-1]) / size
            to_survey = np.column_stack([np.diag(step * shrink), (corner + step / 2) * shrink - 0.5])
            flags = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
            context, seeded = (
                cv2.warpAffine(layer, to_survey, logits.shape[::-1], **flags) for layer in (survey, seed)
            )
            logits += _SURVEY_SHARE * (context - logits)
            count, pieces, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
            kept = np.bincount(pieces[seeded > 0.5], minlength=count) > 0
            kept[0] = False
            if not kept.any():
                return None
            first, last = stats[kept, :2].min(0), (stats[kept, :2] + stats[kept, 2:4]).max(0)
            low, high = corner + first * step, corner + last * step
            if not np.any(((first == 0) & (corner > 0)) | ((last == logits.shape[::-1]) & (far < size))):
                break
            low, high = (
                low - margin * (first == 0),
                high + margin * (last == logits.shape[::-1]),
            )  # it ran out of the window
        kept[1:] |= (
            (stats[1:, 0] >= first[0])
            & (stats[1:, 0] + stats[1:, 2] <= last[0])
            & (stats[1:, 4] < 0.05 * stats[kept, 4].sum())
        )
        if np.mean(chance(logits[kept[pieces]])) < _LEAST_CONFIDENCE:
            return None
        logits[~kept[pieces] & (pieces > 0)] = -8
        return Segment(_coverage(logits, far - corner) * ~claimed[window], int(corner[0]), int(corner[1]))


def load_segmenter(
    model: PathLike | Segmenter | None = None, *, both_ways: bool = False, roughly: bool = False
) -> Segmenter:
    """The bundled segmenter, an ONNX file from `shiplab train segmenter`, or a SAM 2 model's name or folder."""
    if callable(model):
        return model
    if model is None or Path(model).suffix.lower() == ".onnx" or Path(model).is_file():
        return DeepLabSegmenter(model, both_ways=both_ways, roughly=roughly)
    from shiplab.vision.hub import SamSegmenter

    return SamSegmenter(str(model), DeepLabSegmenter())
