"""The rough search: lay stored sketches over the mask from every side, and pull the likely ones into place."""

import math
from functools import partial

import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.library.views import ASPECTS, DISTANCES, ELEVATIONS_DEG
from shiplab.matching import state
from shiplab.matching.evidence import Evidence
from shiplab.matching.pairing import as_features, box_of, is_in_frame, nearest, separation
from shiplab.matching.state import ASPECT, DERIVED, ELEVATION, FOCAL, ROLL, SCALE, UNKNOWNS, Beliefs, U, V
from shiplab.media.executor import run
from shiplab.renderer.edges import count_up_to
from shiplab.renderer.outline import COLUMNS, NORMAL, PIXEL, SLIDE

_SLACK_DEG = 2.0
_FIRST_TOLERANCES, _LAST_TOLERANCES = np.array([0.9, 0.65, 0.45, 0.35]), np.array([0.4, 0.3, 0.25, 0.2, 0.2, 0.2, 0.2])
_ELEVATION_EDGES = np.radians(ELEVATIONS_DEG[1:] + ELEVATIONS_DEG[:-1]) / 2
_DISTANCE_EDGES = 2 / (1 / DISTANCES[1:] + 1 / DISTANCES[:-1])

# Ways to lay a sketch's box on the mask's: its width over the mask's (0 matches heights instead), and the shares of
# the width and height at which the two are pinned. Wider boxes allow for an end that is hidden or out of frame.
_LAYINGS = np.array([
    (1, 0.5, 1), (1, 0.5, 0), (0, 0.5, 1), (1.12, 0, 1), (1.12, 1, 1), (1.27, 0, 1), (1.27, 1, 1),
    (1.45, 0, 1), (1.45, 1, 1), (1.75, 0, 1), (1.75, 1, 1), (2.2, 0, 1), (2.2, 1, 1), (2.8, 0, 1), (2.8, 1, 1),
    (0, 0, 1), (0, 1, 1),
])  # fmt: skip
_WHOLE_LAYINGS = 9


@kernel
def _sketch_at(sketches: np.ndarray, x: np.ndarray, beliefs: Beliefs, derived: np.ndarray) -> np.ndarray:
    """The stored sketch nearest to a state, projected by it."""
    state.derive(x, beliefs, derived)
    elevation = count_up_to(_ELEVATION_EDGES, x[ELEVATION])
    distance = count_up_to(_DISTANCE_EDGES, math.exp(x[FOCAL] - x[SCALE]) / beliefs.length_m)
    stored = sketches[elevation, distance, round(x[ASPECT] / (2 * math.pi) * ASPECTS) % ASPECTS]
    points, count = np.zeros((len(stored), COLUMNS)), 0
    while count < len(stored) and (stored[count, 3] != 0 or stored[count, 4] != 0):
        for k in range(3):
            points[count, k] = stored[count, k] * beliefs.length_m
        points[count, NORMAL], points[count, NORMAL + 1], points[count, SLIDE + 2] = (
            stored[count, 3],
            stored[count, 4],
            stored[count, 5],
        )
        count += 1
    state.project(points[:count], derived, 0.0)
    return points[:count]


@kernel
def _compare(
    model: np.ndarray, mask: np.ndarray, frame: np.ndarray, spacing: float, tolerance: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """The misfit from 0 to about 1, and each model point's pull along its normal with its weight.

    Ship that the mask lacks costs less than mask that the ship lacks, since only the first can be an obstacle.
    """
    forward, backward = nearest(model, mask)
    pulls, weights, cost = np.zeros(model.shape[1]), np.zeros(model.shape[1]), 0.0
    for k in range(len(forward) + len(backward)):
        ours = k < len(forward)
        i, j = (k, int(forward[k])) if ours else (int(backward[k - len(forward)]), k - len(forward))
        share = 0.5 / (len(forward) if ours else len(backward))
        if ours and not is_in_frame(frame, model[0, i], model[1, i]):
            cost += 0.25 * share
            continue
        outside, other = separation(model, i, mask, j, spacing, spacing)
        near = tolerance**2 / (tolerance**2 + outside**2 + other)
        cost += share * (1 - near) * (1.25 if outside > 0 else 0.8)
        weight = near * (near if outside < 0 else 0.5 * near + 0.5 * near * near + 0.02)
        pulls[i] += weight * outside
        weights[i] += weight
    for i in range(len(pulls)):
        pulls[i] /= weights[i] + 1e-12
        weights[i] /= tolerance**2
    return cost, pulls, weights


@inline
def _rescale(x: np.ndarray, factor: float, beliefs: Beliefs) -> None:
    """Enlarge the ship: by a longer lens when the lens is unknown, else by coming nearer."""
    x[SCALE] += math.log(factor)
    if math.isnan(beliefs.focal_px):
        x[FOCAL] += math.log(factor)
    if not math.isnan(beliefs.height_m):
        x[ELEVATION] = math.asin(min(beliefs.height_m / math.exp(x[FOCAL] - x[SCALE]), 0.995))


@kernel
def _lay_out(
    sketches: np.ndarray,
    evidence: Evidence,
    beliefs: Beliefs,
    guesses: np.ndarray,
    cut: np.ndarray,
    states: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Fill in a state and its misfit for each guess (aspect, distance in lengths, elevation) and each laying.

    `cut` says which sides of the mask's box are the frame's.
    """
    left, top, right, bottom = evidence.box
    width, height, spacing = max(right - left, 1.0), max(bottom - top, 1.0), evidence.sketch_spacing
    mask, derived = as_features(evidence.sketch, 0, 2, spacing), np.empty(DERIVED)
    for g in range(len(guesses)):
        x = np.zeros(UNKNOWNS)
        x[ASPECT], x[U], x[V], x[ELEVATION] = guesses[g, 0], left + width / 2, bottom, guesses[g, 2]
        x[SCALE], x[ROLL] = (
            math.log(width / beliefs.length_m),
            0.0 if math.isnan(beliefs.roll_rad) else beliefs.roll_rad,
        )
        x[FOCAL] = math.log(width * guesses[g, 1] if math.isnan(beliefs.focal_px) else beliefs.focal_px)
        x[FOCAL] += max(math.log(0.5 * beliefs.frame_px) - x[FOCAL], 0.0) * math.isnan(beliefs.focal_px)
        x[SCALE] = x[FOCAL] - math.log(
            beliefs.length_m * (guesses[g, 1] if math.isnan(beliefs.focal_px) else max(beliefs.focal_px / width, 1))
        )
        _rescale(x, 1.0, beliefs)
        for attempt in range(4):
            points = _sketch_at(sketches, x, beliefs, derived)
            if len(points) < 8 or not state.is_in_front(derived, beliefs):
                break
            u, v, wide, tall = box_of(points)
            if attempt < 3 and (attempt == 0 or abs(math.log(width / wide)) > 0.06):
                factor = width / wide
                if not math.isnan(beliefs.focal_px):
                    factor = min(factor, math.exp(x[FOCAL] - x[SCALE]) / (0.8 * beliefs.length_m))
                x[U], x[V] = left + width / 2 + factor * (x[U] - u - wide / 2), bottom + factor * (x[V] - v - tall)
                _rescale(x, factor, beliefs)
                continue
            unmoved = as_features(points, PIXEL, NORMAL, spacing)
            model = unmoved.copy()
            for k in range(costs.shape[1]):
                factor = _LAYINGS[k, 0] * width / wide if _LAYINGS[k, 0] else height / tall
                fits = (
                    0.62 < factor * tall / height < (9 if cut[1] or cut[3] else 1.9)
                ) and factor * wide > 0.75 * width
                if (
                    fits
                    and (k >= _WHOLE_LAYINGS or factor * wide < 1.6 * width)
                    and (k < _WHOLE_LAYINGS or cut[2 - 2 * int(_LAYINGS[k, 1])])
                ):
                    du = left + _LAYINGS[k, 1] * width - factor * (u + _LAYINGS[k, 1] * wide)
                    dv = top + _LAYINGS[k, 2] * height - factor * (v + _LAYINGS[k, 2] * tall)
                    for i in range(model.shape[1]):
                        model[0, i], model[1, i] = factor * unmoved[0, i] + du, factor * unmoved[1, i] + dv
                    costs[g, k] = _compare(model, mask, evidence.frame, spacing, 0.55 * spacing)[0]
                    for unknown in range(UNKNOWNS):
                        states[g, k, unknown] = x[unknown]
                    states[g, k, U], states[g, k, V] = factor * x[U] + du, factor * x[V] + dv
                    _rescale(states[g, k], factor, beliefs)
            break


def _laid_out(
    sketches: np.ndarray, evidence: Evidence, beliefs: Beliefs, guesses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """States and misfits for guesses, each laid on the mask in several ways."""
    cut = evidence.box == evidence.frame
    costs = np.full((len(guesses), len(_LAYINGS) if cut[0] or cut[2] else _WHOLE_LAYINGS), np.inf)
    states = np.zeros((*costs.shape, UNKNOWNS))
    _lay_out(sketches, evidence, beliefs, guesses, cut, states, costs)
    return states.reshape(-1, UNKNOWNS), costs.ravel()


@kernel
def pull_in(
    sketches: np.ndarray, evidence: Evidence, beliefs: Beliefs, states: np.ndarray, tolerances: np.ndarray
) -> np.ndarray:
    """Move each state onto the mask, one step for each tolerance but the last, at which its misfit is returned."""
    spacing = evidence.sketch_spacing
    costs = np.empty(len(states))
    mask, derived = as_features(evidence.sketch, 0, 2, spacing), np.empty(DERIVED)
    for s in range(len(states)):
        x = states[s]
        costs[s] = np.inf
        for turn in range(len(tolerances)):
            points = _sketch_at(sketches, x, beliefs, derived)
            if len(points) < 8 or not state.is_in_front(derived, beliefs):
                break
            tolerance = max(tolerances[turn] * spacing, 1.5)
            cost, pulls, weights = _compare(
                as_features(points, PIXEL, NORMAL, spacing), mask, evidence.frame, spacing, tolerance
            )
            if turn + 1 == len(tolerances):
                costs[s] = cost + 0.006 * state.prior_cost(x, derived, beliefs, _SLACK_DEG)
            else:
                system = state.linearise(x, derived, beliefs, _SLACK_DEG, points, pulls, weights)[0]
                state.advance(x, system, beliefs, 1.4)
    return costs


@kernel
def _first_varied(aspects: np.ndarray, count: int, apart_rad: float, alike: int) -> np.ndarray:
    chosen = np.empty(count, np.int64)
    found = 0
    for s in range(len(aspects)):
        if found == count:
            break
        near = 0
        for other in range(found):
            near += math.cos(aspects[s] - aspects[chosen[other]]) > math.cos(apart_rad)
        if near < alike:
            chosen[found] = s
            found += 1
    return chosen[:found]


def varied_best(states: np.ndarray, costs: np.ndarray, count: int, apart_deg: float, alike: int) -> np.ndarray:
    """The indexes of the cheapest states, with at most `alike` of them within `apart_deg` of any one aspect."""
    usable = np.flatnonzero(costs < np.inf)
    order = usable[np.argsort(costs[usable])]
    return order[_first_varied(states[order, ASPECT], count, math.radians(apart_deg), alike)]


def settle(sketches: np.ndarray, evidence: Evidence, beliefs: Beliefs, start: np.ndarray) -> np.ndarray:
    """One state, pulled onto the mask."""
    states = start[None].copy()
    pull_in(sketches, evidence, beliefs, states, _FIRST_TOLERANCES)
    return states[0]


def rough_states(
    sketches: np.ndarray, evidence: Evidence, beliefs: Beliefs, glance: bool = False, near_deg: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Rival states that fit the mask roughly, best first, and their misfits.

    A `glance` follows up far fewer, and `near_deg` tries only the aspects round that one.
    """
    distances = [1.3, 3.5] if math.isnan(beliefs.focal_px) else [2.0]
    elevations = np.radians([0.5, 4, 10, 19, 31, 46, 63]) if math.isnan(beliefs.height_m) else [0.0]
    aspects = (
        np.linspace(0, 2 * math.pi, ASPECTS, endpoint=False)
        if near_deg is None
        else np.radians(near_deg + np.arange(-8.0, 9, 4))
    )
    guesses = np.stack(np.meshgrid(aspects, distances, elevations, indexing="ij"), 3)
    if guesses[0].size > 3:  # a chequerboard of the guesses covers them well enough
        guesses = guesses[np.indices(guesses.shape[:3]).sum(0) % 2 == 0]
    laid = run(partial(_laid_out, sketches, evidence, beliefs), np.array_split(guesses.reshape(-1, 3), 2))
    states, costs = (np.concatenate(parts) for parts in zip(*laid, strict=True))
    wide = 12 if glance or near_deg is not None else 56 if guesses.size == 3 * ASPECTS else 112
    for count, apart_deg, alike, tolerances in ((wide, 7, 4, _FIRST_TOLERANCES), (wide // 4, 5, 2, _LAST_TOLERANCES)):
        states = states[varied_best(states, costs, count, apart_deg, alike)]
        pull = partial(pull_in, sketches, evidence, beliefs, tolerances=tolerances)
        costs = np.concatenate(run(pull, np.array_split(states, 2)))
    chosen = varied_best(states, costs, 8, 3, 1)
    return states[chosen], costs[chosen]
