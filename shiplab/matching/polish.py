"""Finishing a fit on the picture itself, for pictures so noisy that no outline of them is true to a pixel.

Near the ship's outline the picture is a smooth background, plus a smooth contrast wherever the silhouette lies. Both
come from local regression, and the pose from Gauss-Newton steps. Every pixel counts, so thin masts that no segmenter
sees through the noise still fix the heading.
"""

import math
from dataclasses import astuple, replace

import cv2
import numpy as np

from shiplab.geometry.angles import wrap_360
from shiplab.geometry.pose import Pose
from shiplab.matching.fit import Candidate
from shiplab.media.images import HEAVY_NOISE, noise_level
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.silhouette import silhouette

_LONGEST_SIDE_PX = 900
_MARGIN_PX = 40
_WINDOW_PX = 15
_BLURS_PX = (4.0, 2.0, 1.0, 1.0, 0.7, 0.7)  # each is kept until the heading settles; the first reach farther
_MOST_TURNS = 12
_STEP_PX = 0.7  # how far the outline moves when a derivative is taken
_TYPICAL_CONTRAST = 20.0
_WAVES_PX = 4
_FARTHEST_DEG = 5.0  # beyond this it has found another answer, which the fit has not judged


def _nearby(values: np.ndarray) -> np.ndarray:
    return cv2.blur(cv2.blur(values, (_WINDOW_PX, _WINDOW_PX)), (_WINDOW_PX, _WINDOW_PX))


def _above_the_waves(covered: np.ndarray) -> np.ndarray:
    """Weights that leave out the hull's foot, which waves hide, and the water below it."""
    height, width = covered.shape
    lowest = np.where(covered.any(0), height - 1 - np.argmax(covered[::-1], axis=0), 0)
    feet = np.where(lowest > lowest.max() - 0.05 * width, lowest, lowest.max())
    return (np.arange(height)[:, None] < feet - _WAVES_PX).astype(np.float32)


def _misfit(picture: np.ndarray, drawn: np.ndarray, weights: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """At each pixel, the pull towards more coverage, and how much a change of coverage would show."""
    total = _nearby(weights) + 1e-4
    mean_drawn = _nearby(drawn * weights) / total
    mean_picture = _nearby(picture * weights[..., None]) / total[..., None]
    variance = _nearby(drawn * drawn * weights) - total * mean_drawn**2
    covariance = _nearby(picture * (drawn * weights)[..., None]) - (total * mean_drawn)[..., None] * mean_picture
    doubt = (noise / (_TYPICAL_CONTRAST * 1.5 * _WINDOW_PX)) ** 2 + 1e-4
    contrast = covariance / (variance + doubt)[..., None]
    contrast = (contrast + contrast.mean(2, keepdims=True)) / 2  # ships differ from the sky more in tone than in hue
    residual = picture - mean_picture - contrast * (drawn - mean_drawn)[..., None]
    scale = weights / noise**2
    return np.einsum("yxc,yxc->yx", residual, contrast) * scale, np.einsum("yxc,yxc->yx", contrast, contrast) * scale


def polished(fit: Candidate, mesh: ShipMesh, image: np.ndarray) -> Candidate:
    """The fit with its pose refined on a noisy RGB picture. On any other picture it is left as it is."""
    if noise_level(image) <= HEAVY_NOISE:
        return fit
    camera = fit.camera.resized((image.shape[1], len(image)))
    left, top, width, height = cv2.boundingRect(silhouette(mesh, camera, fit.pose, proportions=fit.proportions))
    if min(width, height) < _WINDOW_PX:
        return fit
    shrink = math.ceil(max(width, height) / _LONGEST_SIDE_PX)
    right, bottom = left + width + _MARGIN_PX, top + height + _MARGIN_PX
    left, top = max(left - _MARGIN_PX, 0), max(top - _MARGIN_PX, 0)
    part = image[top:bottom, left:right]
    size = (part.shape[1] // shrink, len(part) // shrink)
    picture = cv2.resize(part, size, interpolation=cv2.INTER_AREA)
    camera = camera.cropped(left, top, (part.shape[1], len(part))).resized(size)
    noise = max(noise_level(picture), 1.0)
    picture = picture.astype(np.float32)

    def draw(values: np.ndarray) -> np.ndarray:
        return silhouette(mesh, camera, Pose(*values), samples=2, proportions=fit.proportions) * np.float32(1 / 255)

    # In the order of a pose's fields: heading, bearing, range, heel, trim and sink.
    length_m, range_m = mesh.length_m, fit.pose.range_m
    levers_m = np.array([length_m / 3, range_m, length_m / 3 / range_m, mesh.bounds[1, 2], length_m / 2, 1])
    steps = (
        _STEP_PX
        * range_m
        / camera.matrix[0, 0]
        / levers_m
        * np.array([180 / np.pi] * 2 + [1] + [180 / np.pi] * 2 + [1])
    )
    prior = np.diag((steps / (3, 1, 0.05 * range_m, 2, 0.5, 0.01 * length_m)) ** 2)
    values = np.array(astuple(fit.pose))
    expected = values * (1, 1, 1, 0, 0, 0)
    blurs_px = list(_BLURS_PX)
    for turn in range(_MOST_TURNS):
        drawn = draw(values)
        if turn % 2 == 0:
            slopes = np.array([(draw(values + step) - draw(values - step)) / 2 for step in np.diag(steps)])
            weights = _above_the_waves(drawn > 0.5)
        pull, stiffness = _misfit(picture, drawn, weights, noise)
        blurred = np.array([cv2.GaussianBlur(slope, (0, 0), blurs_px[0]).ravel() for slope in slopes])
        curvature = (blurred * stiffness.ravel()) @ slopes.reshape(len(slopes), -1).T + prior
        change = np.linalg.solve(curvature, blurred @ pull.ravel() - prior @ ((values - expected) / steps))
        values = values + steps * change
        if not abs(values[0] - fit.pose.heading_deg) < _FARTHEST_DEG:
            return fit
        if abs(change[0]) < 1 and not (blurs_px := blurs_px[1:]):
            break
    heading_deg, bearing_deg, *rest = values.tolist()
    return replace(fit, pose=Pose(wrap_360(heading_deg), wrap_360(bearing_deg), *rest))
