"""The picture that shows how well a calibration fits."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from shiplab.calibration.evidence import Evidence, KnownLength, Landmarks, Passage, SeenHorizon, Shoreline
from shiplab.calibration.solver import Solution
from shiplab.geometry.sea import CURVATURE_PER_M, sea_to_pixels
from shiplab.media.images import draw_label
from shiplab.motion import hull
from shiplab.tracking.observations import boxes_of, times_of

_MEASURED = (40, 230, 90)
_PREDICTED = (255, 70, 60)
_DOTS_A_TRACK = 25
_DRAWABLE_PX = (-1e4, 1e5)
_ACROSS_VIEW = np.linspace(-0.52, 0.52, 60)


def _whole(pixels: np.ndarray) -> np.ndarray:
    return np.rint(np.nan_to_num(pixels).clip(*_DRAWABLE_PX)).astype(np.int32)


def draw_overlay(image: np.ndarray, solution: Solution, evidence: Sequence[Evidence]) -> np.ndarray:
    """What was measured in green, and where the solved camera puts it in red."""
    camera = solution.camera
    picture = image.copy()
    around = np.radians((camera.azimuth_deg or 0) + _ACROSS_VIEW * camera.hfov_deg)
    lines = [sea_to_pixels(camera, hull.axes(around)[0] * math.sqrt(2 * camera.height_m / CURVATURE_PER_M))]
    dots = [piece.pixels for piece in evidence if isinstance(piece, SeenHorizon | Shoreline | Landmarks | KnownLength)]
    for piece in evidence:
        if isinstance(piece, Landmarks):
            predicted = sea_to_pixels(camera, piece.places_m[:, :2] - solution.shift_m, piece.places_m[:, 2])
            for point in _whole(predicted).tolist():
                cv2.drawMarker(picture, point, _PREDICTED, cv2.MARKER_CROSS, 16, 1)
        elif isinstance(piece, Passage):
            times_s = times_of(piece.track) + (solution.values["clock_offset_s"] or 0)
            feet = hull.feet(boxes_of(piece.track[:: len(piece.track) // _DOTS_A_TRACK + 1]))
            dots.append(feet)
            lines.append(sea_to_pixels(camera, piece.ship.centre_m(times_s) - solution.shift_m))
            draw_label(picture, str(piece.ship.mmsi), feet[0, 0], feet[0, 1] + 28, _MEASURED)
    cv2.polylines(picture, list(map(_whole, lines)), False, _PREDICTED, 1, cv2.LINE_AA)
    for point in _whole(np.concatenate(dots)).tolist():
        cv2.circle(picture, point, 3, _MEASURED, 1, cv2.LINE_AA)
    return picture
