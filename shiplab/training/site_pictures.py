"""One camera's frames as training pictures, labelled by the detector that is to learn from them."""

from collections.abc import Sequence

import numpy as np

from shiplab.media.executor import run
from shiplab.training.album import SHIP_BIT, UNKNOWN, Picture
from shiplab.vision.network import BUNDLED, Network
from shiplab.vision.segmenter import DeepLabSegmenter, window_round
from shiplab.vision.ship_detector import ShipDetector
from shiplab.vision.site import Site
from shiplab.vision.water import find_surfaces

_POSSIBLE_SCORE = 0.2  # from here to the next, a box counts neither way
_SHIP_SCORE = 0.55
_SURE_SURFACE = 0.85
_OUTLINE_DETAIL = 0.3
_MOST_OUTLINED = 4  # in a frame


def site_pictures(frames: Sequence[np.ndarray], network: Network, site: Site) -> list[Picture]:
    """Sure boxes are ships, and are outlined to be pasted elsewhere. Scenery and all the rest is background."""
    detector = ShipDetector(network, site)
    segmenter = DeepLabSegmenter(BUNDLED / "segmenter.onnx")

    def labelled(frame: np.ndarray) -> Picture:
        found = detector(frame, _POSSIBLE_SCORE)
        found = found.select(site.shares_left(frame, found.boxes) == 1)
        is_ship = found.scores >= _SHIP_SCORE
        surfaces = find_surfaces(frame, network.path)
        kinds = np.where(surfaces.sureness() > _SURE_SURFACE, surfaces.labels(), UNKNOWN).astype(np.uint8)
        for box in found.boxes[is_ship][:_MOST_OUTLINED]:
            window = window_round(box, frame.shape)
            coverage = segmenter.outline(frame[window], box - (window[1].start, window[0].start) * 2, _OUTLINE_DETAIL)
            kinds[window][coverage > 127] = UNKNOWN | SHIP_BIT
        return Picture.of(frame, np.column_stack([found.boxes, is_ship]), kinds)

    return run(labelled, frames, "Labelling the site")
