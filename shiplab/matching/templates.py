"""The paper's methods: the best-scoring template, and whether the ship is where the templates assume."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.geometry import lens
from shiplab.geometry.angles import wrap_180
from shiplab.geometry.camera import Camera
from shiplab.library.library import Library
from shiplab.matching import ssim
from shiplab.media.images import iou, resize

METHODS = ("ssim", "ms-ssim", "learned")


@dataclass(frozen=True, slots=True)
class TemplateMatch:
    """`peaks` are template indexes: the best, then the best of each other local maximum."""

    scores: np.ndarray
    peaks: list[int]
    iou: float
    status: str
    message: str | None


def method_scores(terms: np.ndarray, library: Library, method: str) -> np.ndarray:
    """Every template's score by one of METHODS."""
    if method != "learned":
        return ssim.ssim_scores(terms) if method == "ssim" else ssim.ms_ssim_scores(terms)
    check_learned(library)
    return ssim.ms_ssim_scores(terms, np.asarray(library.scale_weights))


def check_learned(library: Library) -> None:
    """Refuse a library that has no learned weights."""
    if library.scale_weights is None:
        raise InputError(f"{library.name}: has no learned weights yet. Run: shiplab train weights LIBRARY")


def to_template_frame(camera: Camera, library_camera: Camera) -> np.ndarray:
    """The homography from a pinhole's pixels to those of the library's camera, facing the same way."""
    turn = library_camera.rotation @ replace(camera, azimuth_deg=None).rotation.T
    return library_camera.matrix @ turn @ np.linalg.inv(camera.matrix)


def _outline_agreement(query: np.ndarray, template: np.ndarray) -> float:
    """The lesser share of either outline, thin parts aside, that lies within a pixel or so of the other."""
    square = np.ones((3, 3), np.uint8)
    reach = np.ones((2 * max(1, round(len(query) / 512)) + 1,) * 2, np.uint8)
    bodies = [cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, square) for mask in (query, template)]
    rims = [body - cv2.erode(body, square) for body in bodies]
    return min(cv2.countNonZero(a & cv2.dilate(b, reach)) / max(cv2.countNonZero(a), 1) for a, b in (rims, rims[::-1]))


def match_templates(mask: np.ndarray, library: Library, method: str, camera: Camera | None = None) -> TemplateMatch:
    """Score a uint8 mask. With both cameras known, it is first turned and zoomed into the library's frame."""
    if camera and library.camera:
        if camera.is_distorted:
            mask, camera = np.nan_to_num(lens.straighten(mask, camera)).astype(np.uint8), lens.pinhole_for(camera)[0]
        homography = to_template_frame(camera, library.camera)
        if mask.shape[::-1] != library.frame_size or not np.allclose(homography, np.eye(3), atol=1e-6):
            mask = cv2.warpPerspective(mask, homography, library.frame_size)
    query = resize(mask, (library.size_px, library.size_px))
    scores = method_scores(ssim.similarity_terms(query, library), library, method)
    is_peak = (scores >= np.roll(scores, 1)) & (scores >= np.roll(scores, -1))
    peaks: list[int] = []
    for index in np.flatnonzero(is_peak)[np.argsort(-scores[is_peak], kind="stable")].tolist():
        if np.all(np.abs(wrap_180(library.aspects_deg[peaks] - library.aspects_deg[index])) > 5):
            peaks.append(index)
        if len(peaks) == 4:
            break
    solid, template = query > 127, library.template(peaks[0]) > 0
    overlap, agreement = iou(solid, template), _outline_agreement(solid, template)
    status, message = "ok", None
    if agreement < 0.85 or overlap < 0.9:
        status = "poor_fit"
        message = (
            f"only {agreement:.0%} of the outline matches; this method needs the ship centred at the templates' range."
        )
    elif len(peaks) > 1 and 1 - scores[peaks[1]] < 1.5 * (1 - scores[peaks[0]]) + 1e-3:
        status, message = (
            "ambiguous",
            f"the template at aspect {library.aspects_deg[peaks[1]]:g} deg scores about as well.",
        )
    return TemplateMatch(scores, peaks, overlap, status, message)
