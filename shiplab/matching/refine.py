"""The exact fit: redraw the mesh's outline, find the mask's edge along each normal, and step."""

import math
from typing import NamedTuple

import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.matching import state
from shiplab.matching.evidence import Evidence, coverage_at
from shiplab.matching.pairing import MOST_POINTS, as_features, box_of, is_in_frame, nearest, separation
from shiplab.matching.state import ASPECT, DERIVED, EDGE, EYE, FOCAL, SCALE, UNKNOWNS, WATER, Beliefs
from shiplab.renderer.edges import EdgeModel, contour, cut_by_water
from shiplab.renderer.outline import COLUMNS, NORMAL, PIXEL, ROOM, SLIDE, trace

LEAST_NOISE_PX = 0.3  # rounding to whole pixels
CORRELATION_PX = 12.0  # of outline that counts as one measurement
_SLIGHT_PX = 7.0  # segmenters lose parts, and fill gaps, narrower than this


class Refined(NamedTuple):
    """A state after refinement, with its outline and each point's distance to the mask's edge (NaN for none)."""

    x: np.ndarray
    derived: np.ndarray
    points: np.ndarray
    residuals: np.ndarray
    noise_px: float
    sigma_rad: float
    range_sigma: float


@inline
def _edge_along(coverage: np.ndarray, u: float, v: float, nx: float, ny: float, reach: int) -> float:
    """The signed distance along a normal to the nearest place where the mask ends in that direction."""
    ahead = behind = coverage_at(coverage, u, v)
    for step in range(1, reach + 1):
        further, back = (
            coverage_at(coverage, u + step * nx, v + step * ny),
            coverage_at(coverage, u - step * nx, v - step * ny),
        )
        if ahead > 0 >= further:
            return step - 1 + ahead / (ahead - further)
        if back > 0 >= behind:
            return back / (back - behind) - step
        ahead, behind = further, back
    return np.nan


@kernel
def _measure(points: np.ndarray, coverage: np.ndarray, noise_px: float) -> tuple[np.ndarray, float]:
    """Each point's residual, and the spread of those that are not outliers."""
    residuals = np.empty(len(points))
    reach = int(3.5 * noise_px) + 3
    for i in range(len(points)):
        residuals[i] = _edge_along(
            coverage, points[i, PIXEL], points[i, PIXEL + 1], points[i, NORMAL], points[i, NORMAL + 1], reach
        )
    spread = noise_px
    for _ in range(3):
        total = count = 1e-9
        for i in range(len(points)):
            if points[i, ROOM] > _SLIGHT_PX and not math.isnan(residuals[i]):
                weight = 1 / (1 + (residuals[i] / (3 * spread)) ** 2) ** 2
                total, count = total + weight * residuals[i] ** 2, count + weight
        spread = max(1.2 * math.sqrt(total / count), LEAST_NOISE_PX)
    return residuals, spread


@kernel
def _weigh(points: np.ndarray, residuals: np.ndarray, noise_px: float, spacing: float) -> np.ndarray:
    weights = np.zeros(len(points))
    for i in range(len(points)):
        if not math.isnan(residuals[i]):
            trust = min(max((points[i, ROOM] - 1) / (8 * noise_px), 0.0), 1.0) * (0.6 if points[i, SLIDE + 2] else 1.0)
            weights[i] = (
                trust * spacing / CORRELATION_PX / noise_px**2 / (1 + (residuals[i] / (3 * noise_px)) ** 2) ** 2
            )
    return weights


@kernel
def _draw(model: EdgeModel, derived: np.ndarray, evidence: Evidence, spacing: float) -> np.ndarray:
    """The outline within the frame, on the grid of the mask's own points."""
    cut = cut_by_water(model, derived[WATER : WATER + 4])
    segments, weights = contour(model, cut, derived[EYE : EYE + 3], derived[:WATER].reshape(3, 4))
    rows, columns = evidence.coverage.shape
    margin = spacing * math.ceil(max(rows, columns) / spacing)
    window = (-margin, -margin, columns + margin, rows + margin)
    points = trace(model.planes, cut.cut_planes, segments, weights, window, spacing, 0.0)
    count = 0
    for i in range(len(points)):
        if count < MOST_POINTS and is_in_frame(evidence.frame, points[i, PIXEL], points[i, PIXEL + 1]):
            for k in range(COLUMNS):
                points[count, k] = points[i, k]
            count += 1
    return points[:count]


@inline
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def _sigma(
    system: np.ndarray,
    gradients: np.ndarray,
    slopes: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    noise_px: float,
) -> float:
    """The formal error of a quantity with these slopes, plus that from errors shared along stretches of outline."""
    response = state.solve(system, slopes)
    cells = np.zeros(8 * 4 * 4)  # by column, row and side
    left, top, width, height = box_of(points)
    for i in range(len(points)):
        nx, ny = points[i, NORMAL], points[i, NORMAL + 1]
        side = int(nx > 0) if abs(nx) > abs(ny) else 2 + int(ny > 0)
        column = int(8 * (points[i, PIXEL] - left) / (width + 1))
        row = int(4 * (points[i, PIXEL + 1] - top) / (height + 1))
        for k in range(UNKNOWNS):
            cells[16 * column + 4 * row + side] += weights[i] * gradients[i, k] * response[k]
    shared_px = 0.5 * (noise_px - 0.15)  # rounding to pixels is mostly not shared
    return math.sqrt(0.35 * abs(_dot(response, slopes)) + shared_px**2 * _dot(cells, cells))


@kernel
def refine(
    model: EdgeModel,
    evidence: Evidence,
    beliefs: Beliefs,
    start: np.ndarray,
    noise_px: float,
    slack: float,
    draws: int,
    stride: int,
) -> Refined:
    """Refine a state, redrawing at most `draws` times with points `stride` times as far apart as the mask's."""
    x, derived, spacing = start.copy(), np.empty(DERIVED), stride * evidence.spacing
    points, residuals, sigma, range_sigma = np.zeros((0, COLUMNS)), np.zeros(0), np.inf, np.inf
    log_range = np.zeros(UNKNOWNS)
    log_range[FOCAL], log_range[SCALE] = 1, -1
    state.derive(x, beliefs, derived)
    for draw in range(draws):
        before = x[ASPECT]
        points = _draw(model, derived, evidence, spacing) if state.is_in_front(derived, beliefs) else points[:0]
        if len(points) < UNKNOWNS:
            return Refined(x, derived, points[:0], residuals[:0], noise_px, np.inf, np.inf)
        for step in range(5):
            state.project(points, derived, x[EDGE])
            residuals, spread = _measure(points, evidence.coverage, noise_px)
            if step == 4:
                break
            noise_px = min(max(spread, 0.7 * noise_px), 1.2 * noise_px)
            weights = _weigh(points, residuals, noise_px, spacing)
            system, gradients, heading = state.linearise(x, derived, beliefs, slack, points, residuals, weights)
            if step == 3:
                sigma = _sigma(system, gradients, heading, points, weights, noise_px)
                range_sigma = _sigma(system, gradients, log_range, points, weights, noise_px)
            state.advance(x, system, beliefs, 1.3)
            state.derive(x, beliefs, derived)
            slack *= 0.4
        if draw and abs(x[ASPECT] - before) < 0.3 * sigma and spread > 0.9 * noise_px:
            break
    return Refined(x, derived, points, residuals, noise_px, sigma, range_sigma)


@kernel
def judge(fit: Refined, evidence: Evidence, noise_px: float, stride: int) -> tuple[float, float, float, float]:
    """How well a fit explains the mask, given the noise that all rivals are held to.

    Returns the mean misfit; the shares of the model's outline, and of the mask's, that the other follows; and the
    share of the mask's outline that lies clear outside the model.
    """
    if not len(fit.points):
        return 9.0, 0.0, 0.0, 1.0
    turn_px, scale, within = 2.0 + noise_px, 2 * noise_px, 1.2 + 2.2 * noise_px
    cap = math.log1p((1.5 * within / scale) ** 2)
    model, mask = as_features(fit.points, PIXEL, NORMAL, turn_px), as_features(evidence.outline, 0, 2, turn_px)
    model_cost = followed = expected = total = 1e-9
    for i in range(len(fit.points)):
        weight = 1.0 if fit.points[i, ROOM] > _SLIGHT_PX else 0.1
        if math.isnan(fit.residuals[i]) and math.isnan(coverage_at(evidence.coverage, model[0, i], model[1, i])):
            continue
        distance = 1e3 if math.isnan(fit.residuals[i]) else abs(fit.residuals[i])
        model_cost += weight * min(math.log1p((distance / scale) ** 2), cap)
        total += weight
        if weight == 1 or distance < within:  # a lost mast or railing is no sign of a poor fit
            followed, expected = followed + weight * (distance < within), expected + weight
    mask_cost = explained = excess = 0.0
    for j, i in enumerate(nearest(model, mask)[1]):
        outside, other = separation(model, i, mask, j, turn_px, 1.3 * stride * evidence.spacing)
        squared = outside**2 + other
        mask_cost += min(math.log1p(squared / scale**2), cap)
        explained += squared < within**2
        excess += outside > 1.5 * within
    count = mask.shape[1]
    return (
        (model_cost / total + (mask_cost + cap * excess) / count) / 2,
        followed / expected,
        explained / count,
        excess / count,
    )
