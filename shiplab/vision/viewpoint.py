"""From which side a ship is seen, read from its appearance alone."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np

from shiplab.geometry.angles import wrap_180, wrap_360
from shiplab.media.files import PathLike
from shiplab.vision.network import BUNDLED, chance, load_network

CROP_SIZE = (280, 168)
CROP_FILL = 0.86  # of the crop, by the ship's box
CROP_GREY = 114  # beyond the picture's edge
ASPECTS_DEG = np.arange(120) * 3.0
SAME_DIRECTION_DEG = 36.0  # aspects this near a peak count towards it
CLEAR_APPEARANCE_CHANCE = 0.97  # the network is often fairly sure of the wrong end of an unfamiliar ship
_OFFSETS_DEG = wrap_180(ASPECTS_DEG - ASPECTS_DEG[:, None])
_CLOSENESS = np.exp(-0.5 * (2 * _OFFSETS_DEG / SAME_DIRECTION_DEG) ** 2)
_LEAST_PIECE = 0.1  # of an outline, as a share of the largest


@dataclass(frozen=True, slots=True)
class Peak:
    """One direction that a ship may be seen from, and the chance that it is the right one."""

    aspect_deg: float
    sigma_deg: float
    chance: float


@dataclass(frozen=True)
class AspectBelief:
    """What a ship's appearance says: a probability for each of `ASPECTS_DEG`, and the chance that it is a ship.

    `outline` is the ship's rough contours in the picture's pixels.
    """

    probabilities: np.ndarray
    ship_chance: float = 1.0
    outline: tuple[np.ndarray, ...] = ()

    @cached_property
    def peaks(self) -> list[Peak]:
        """The three likeliest directions, best first."""
        left = self.probabilities.astype(float)
        peaks: list[Peak] = []
        while len(peaks) < 3 and left.sum() > 1e-6:
            centre = int(np.argmax(_CLOSENESS @ left))
            near = left * (np.abs(_OFFSETS_DEG[centre]) <= SAME_DIRECTION_DEG)
            shift = np.average(_OFFSETS_DEG[centre], weights=near)
            spread = math.sqrt(np.average((_OFFSETS_DEG[centre] - shift) ** 2, weights=near))
            peaks.append(Peak(wrap_360(float(ASPECTS_DEG[centre] + shift)), spread, float(near.sum())))
            left -= near
        return sorted(peaks, key=lambda peak: -peak.chance)

    @property
    def box(self) -> np.ndarray | None:
        """The outline's left, top, right and bottom, if there is one."""
        if not self.outline:
            return None
        points = np.vstack(self.outline)
        return np.concatenate([points.min(0), points.max(0)])

    @property
    def aspect_deg(self) -> float:
        """The likeliest aspect."""
        return self.peaks[0].aspect_deg

    @property
    def sigma_deg(self) -> float:
        """The uncertainty of the likeliest aspect, if that direction is the right one."""
        return self.peaks[0].sigma_deg


class Viewpoint(Protocol):
    """Anything that tells from which side a ship is seen."""

    def __call__(self, image: np.ndarray, box: np.ndarray) -> AspectBelief:
        """The belief about the ship in a box (left, top, right, bottom) of an RGB uint8 image."""


def crop_round(
    image: np.ndarray, box: np.ndarray, size: tuple[int, int] = CROP_SIZE, fill: float = CROP_FILL
) -> tuple[np.ndarray, np.ndarray]:
    """A picture of this size centred on a box, and the 2x3 matrix that takes the image's pixels into it."""
    low = np.asarray(box[:2], float)
    high = np.asarray(box[2:], float)
    scale = fill * float(np.min(size / np.maximum(high - low, 2)))
    shift = (np.array(size) - 1) / 2 - scale * (low + high) / 2
    matrix = np.column_stack([scale * np.eye(2), shift])
    first = np.clip(np.floor(-shift / scale - 2), 0, np.subtract(image.shape[1::-1], 1)).astype(int)
    last = np.maximum(np.ceil((size - shift) / scale + 2), first + 1).astype(int)
    part = image[first[1] : last[1], first[0] : last[0]]
    zoom = scale
    while zoom < 0.6 and min(part.shape[:2]) > 1:  # warping alone would alias
        part = cv2.pyrDown(part)
        zoom *= 2
    from_part = np.column_stack([zoom * np.eye(2), shift + scale * first])
    return cv2.warpAffine(part, from_part, size, borderValue=(CROP_GREY,) * 3), matrix


def mirrored(by_aspect: np.ndarray) -> np.ndarray:
    """Values for each of `ASPECTS_DEG`, as they would be for the picture's mirror image."""
    return np.roll(by_aspect[::-1], 1)


class ViewpointNetwork:
    """The bundled network, or one from `shiplab train viewpoint`. Each look is averaged with its mirror image's."""

    def __init__(self, path: PathLike | None = None) -> None:
        self._network = load_network(path or BUNDLED / "viewpoint.onnx", "viewpoint")
        self._calibration = json.loads(self._network.notes["calibration"])

    def __call__(self, image: np.ndarray, box: np.ndarray) -> AspectBelief:
        """The belief about the ship in a box (left, top, right, bottom) of an RGB uint8 image."""
        crop, to_crop = crop_round(image, box)
        return self._belief(self._network.batch([crop, cv2.flip(crop, 1)]), to_crop)

    def looks(self, image: np.ndarray, box: np.ndarray) -> Iterator[AspectBelief]:
        """The belief after one look, which takes half the time; and then, if asked, after its mirror image's too."""
        crop, to_crop = crop_round(image, box)
        plain = self._network(crop)
        yield self._belief([plain], to_crop)
        yield self._belief([plain, self._network(cv2.flip(crop, 1))], to_crop)

    def _belief(self, outputs: list[list[np.ndarray]], to_crop: np.ndarray) -> AspectBelief:
        """From the outputs for a crop, and for its mirror image if that was looked at."""
        ship, aspect, mask = outputs[0]
        for mirror_ship, mirror_aspect, mirror_mask in outputs[1:]:
            ship = (ship + mirror_ship) / 2
            aspect = (aspect + mirrored(mirror_aspect)) / 2
            mask = mask + mirror_mask[:, ::-1]
        inside = (mask > 0).astype(np.uint8)
        contours = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        areas = [cv2.contourArea(contour) for contour in contours]
        outline = tuple(
            (contour[:, 0] - to_crop[:, 2]) / to_crop[0, 0]
            for contour, area in zip(contours, areas, strict=True)
            if area > _LEAST_PIECE * max(areas)
        )
        return AspectBelief(self._calibrated(aspect), float(chance(ship)), outline)

    def _calibrated(self, logits: np.ndarray) -> np.ndarray:
        """Probabilities, softened by as much as the file says that they are too sure."""
        weights = np.exp((logits - logits.max()) / self._calibration["temperature"]).astype(float)
        weights = weights @ np.exp(-0.5 * (_OFFSETS_DEG / self._calibration["blur_deg"]) ** 2)
        return weights / weights.sum()


def load_viewpoint(model: PathLike | Viewpoint | None = None) -> Viewpoint:
    """The bundled network, or an ONNX file from `shiplab train viewpoint`."""
    return model if callable(model) else ViewpointNetwork(model)
