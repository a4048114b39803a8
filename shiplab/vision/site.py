"""What a detector knows of one camera: whether a closer look pays there, and which things are scenery."""

import json
from dataclasses import dataclass

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.geometry.boxes import overlaps
from shiplab.media.images import resize
from shiplab.vision.network import Network

LOOK_PX = 24  # the side of a fixture's remembered look
SHAKE_PX = 3  # how far that may shift, in its own pixels
SAME_LOOK = 0.6  # a correlation
SAME_PLACE = 0.5  # an overlap
_SCENERY_SHARE = 0.4  # of its score is left to a box on scenery
_SURROUND = 0.65  # of a box's sides, from its middle
_SURROUND_OF_FRAME = 0.006


def look_of(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The edges in and round a box, which change little with the light. It has a border of SHAKE_PX."""
    side = LOOK_PX + 2 * SHAKE_PX
    reach = (_SURROUND * (box[2:] - box[:2]) + _SURROUND_OF_FRAME * len(image)) * side / LOOK_PX
    width, height = np.ceil(2 * reach).astype(int).tolist()
    middle = np.clip((box[:2] + box[2:]) / 2, 0, np.subtract(image.shape[1::-1], 1))
    patch = resize(cv2.getRectSubPix(image, (width, height), middle.tolist()), (side, side))
    grey = cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY).astype(np.float32)
    edges = np.sqrt(np.hypot(*np.gradient(grey)))
    return np.asarray(edges - edges.mean(1, keepdims=True))  # or a horizon would match whatever lay on it


def likeness(look: np.ndarray, remembered: np.ndarray) -> float:
    """The correlation of a `look_of` with one that has lost its border, at their best alignment."""
    return float(cv2.matchTemplate(look, remembered.astype(np.float32), cv2.TM_CCOEFF_NORMED).max())


@dataclass(frozen=True, slots=True)
class Site:
    """`boxes` (n, 4) are the scenery's, as shares of the frame's sides, and `looks` how each looked."""

    looks_closer: bool
    boxes: np.ndarray
    looks: np.ndarray

    def as_note(self) -> str:
        """The text that a detector's file holds."""
        fields = {"looks_closer": self.looks_closer, "boxes": self.boxes.tolist(), "looks": self.looks.tolist()}
        return json.dumps(fields, separators=(",", ":"))

    def shares_left(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """How much of its score each box keeps. Scenery counts only while it is in its place and looks as it did."""
        places = self.boxes * np.tile(image.shape[1::-1], 2)
        is_on = overlaps(boxes, places) >= SAME_PLACE
        for index in np.flatnonzero(is_on.any(0)):
            is_on[:, index] &= likeness(look_of(image, places[index]), self.looks[index]) >= SAME_LOOK
        return np.where(is_on.any(1), _SCENERY_SHARE, 1)


ANYWHERE = Site(False, np.zeros((0, 4)), np.zeros((0, LOOK_PX, LOOK_PX)))


def site_of(detector: Network) -> Site:
    """The site that a detector's file describes, or ANYWHERE."""
    if "site" not in detector.notes:
        return ANYWHERE
    try:
        fields = json.loads(detector.notes["site"])
        boxes = np.array(fields["boxes"], float).reshape(-1, 4)
        looks = np.array(fields["looks"], float).reshape(len(boxes), LOOK_PX, LOOK_PX)
        return Site(bool(fields["looks_closer"]), boxes, looks)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{detector.path}: its notes on the site are damaged. Run train detector again.") from error
