"""Drawing headings on their photo, so that a wrong one looks wrong."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from shiplab.geometry.angles import wrap_180
from shiplab.media.images import draw_label, resize
from shiplab.pipelines.heading_result import HeadingResult

Color = tuple[int, int, int]

_COLORS = {"ok": (40, 230, 90), "approximate": (70, 200, 255), "ambiguous": (255, 190, 30)}
_FAILED = (255, 70, 60)
_DARK = (20, 24, 30)
_LEAST_SIDE_PX = 640  # smaller pictures are enlarged, to leave room for words
_MOST_LONG_LABELS = 2  # with more ships they would cover one another, and colour gives the status
_FORESHORTENING = 0.35  # of the circle that lies on the water under a ship
_LEAST_DRAWN_RIVAL = 0.25  # of the best's score


def _side_seen(aspect_deg: float) -> str:
    off_bow = abs(wrap_180(aspect_deg))
    side = "starboard" if wrap_180(aspect_deg) > 0 else "port"
    if not 10 < off_bow < 170:
        return "bow on" if off_bow < 90 else "stern on"
    return f"{side} {'bow' if off_bow < 70 else 'side' if off_bow < 110 else 'quarter'}"


def _draw_compass(picture: np.ndarray, result: HeadingResult, box: np.ndarray, color: Color, width: int) -> float:
    """A circle on the water with an arrow to the bow, a wedge of two sigmas, and rivals. Returns its lowest row."""
    assert result.aspect_deg is not None and result.heading_deg is not None
    side = max(picture.shape[:2])
    radius = float(np.clip(0.3 * (box[2] - box[0]), 0.05 * side, 0.14 * side))
    reach = np.array([radius, _FORESHORTENING * radius])
    centre = np.array([(box[0] + box[2]) / 2, box[3] + 1.15 * reach[1]])
    centre = np.clip(centre, reach, picture.shape[1::-1] - reach - (0, 0.04 * side))

    def rim(aspects_deg: np.ndarray | float) -> np.ndarray:
        """Where the bow points at each aspect; the camera is at the bottom."""
        angles = np.radians(aspects_deg)
        return np.rint(centre + np.stack([np.sin(angles), np.cos(angles)], -1) * reach).astype(np.int32)

    middle = np.rint(centre).astype(np.int32)
    spread = min(2 * (result.heading_sigma_deg or 0), 180)
    shaded = picture.copy()
    cv2.fillPoly(shaded, [rim(np.arange(0, 360, 5))], _DARK, cv2.LINE_AA)
    wedge = np.vstack([middle, rim(result.aspect_deg + np.linspace(-spread, spread, 25))])
    cv2.fillPoly(shaded, [wedge], color, cv2.LINE_AA)
    cv2.addWeighted(shaded, 0.5, picture, 0.5, 0, picture)
    for rival in result.alternatives:
        if rival.score >= _LEAST_DRAWN_RIVAL * (result.score or 0) and result.status == "ambiguous":
            tip = rim(result.aspect_deg + result.heading_deg - rival.heading_deg)
            cv2.arrowedLine(picture, middle.tolist(), tip.tolist(), color, max(width // 2, 1), cv2.LINE_AA, 0, 0.12)
    tip = rim(result.aspect_deg)
    cv2.arrowedLine(
        picture, rim(result.aspect_deg + 180).tolist(), tip.tolist(), (255,) * 3, width, cv2.LINE_AA, 0, 0.1
    )
    to_right = math.sin(math.radians(result.aspect_deg)) >= 0
    draw_label(picture, "bow", tip[0] + (0.012 if to_right else -0.05) * side, tip[1], color)
    return float(centre[1] + reach[1])


def draw_overlay(image: np.ndarray, results: Sequence[HeadingResult]) -> np.ndarray:
    """A copy of an RGB image with each ship's outline, bow, aspect and heading. A small one is enlarged."""
    zoom = math.ceil(_LEAST_SIDE_PX / max(image.shape[:2]))
    picture = resize(image, (image.shape[1] * zoom, len(image) * zoom)).copy()
    side = max(picture.shape[:2])
    width = max(1, round(side / 1200))
    for result in results:
        color = _COLORS.get(result.status, _FAILED)
        outlines = [np.rint((np.add(line, 0.5)) * zoom - 0.5).astype(np.int32) for line in result.fitted]
        cv2.polylines(picture, outlines, True, color, width, cv2.LINE_AA)
        box = np.multiply(result.box_px or (10, 0, 0, 0), zoom)
        text = result.status
        bottom = box[3]
        if result.aspect_deg is not None:
            bottom = _draw_compass(picture, result, box, color, 2 * width)
            text += f": {_side_seen(result.aspect_deg)}, aspect {result.aspect_deg:.1f}"
        if result.heading_deg is not None:
            text += f", heading {result.heading_deg:.1f}"
        if result.aspect_deg is not None and len(results) > _MOST_LONG_LABELS:
            text = f"aspect {result.aspect_deg:.0f}"
        if result.heading_sigma_deg is not None:
            text += f" +- {result.heading_sigma_deg:.2g}"
        draw_label(picture, text, box[0], bottom + 0.028 * side, color)
    return picture
