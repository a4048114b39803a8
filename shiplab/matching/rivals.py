"""The rival poses of a mesh that is exactly the ship in the mask."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

import numpy as np

from shiplab.geometry.angles import wrap_180
from shiplab.library.views import FitIndex
from shiplab.matching import state
from shiplab.matching.evidence import Evidence
from shiplab.matching.refine import CORRELATION_PX, Refined, judge, refine
from shiplab.matching.search import rough_states, settle
from shiplab.matching.state import ASPECT, Beliefs
from shiplab.media.executor import run

Item = TypeVar("Item")

_SAME_POSE_DEG = 1.0
_FIRST_STRIDE = 3


def apart_deg(a: np.ndarray, b: np.ndarray) -> float:
    """The angle between two states' aspects."""
    return abs(wrap_180(math.degrees(a[ASPECT] - b[ASPECT])))


def _cost_of(
    fit: Refined, evidence: Evidence, beliefs: Beliefs, noise_px: float, stride: int = 1
) -> tuple[float, list[float]]:
    """Minus the logarithm of a fit's probability, up to a constant, and the shares from `judge`."""
    misfit, *shares = judge(fit, evidence, noise_px, stride)
    measurements = len(evidence.outline) * evidence.spacing / CORRELATION_PX
    return measurements * misfit + state.prior_cost(fit.x, fit.derived, beliefs, 0.0), shares


def distinct(ranked: Iterable[Item], aspect_deg: Callable[[Item], float]) -> list[Item]:
    """Fits that come best first, less those at much the same aspect as a better one."""
    kept: list[Item] = []
    for one in ranked:
        if all(abs(wrap_180(aspect_deg(one) - aspect_deg(other))) > _SAME_POSE_DEG for other in kept):
            kept.append(one)
    return kept


class Costs:
    """The costs of fits to one mask, each worked out once for a given noise."""

    def __init__(self, evidence: Evidence, stride: int = 1) -> None:
        self._evidence = evidence
        self._stride = stride
        self._known: dict[tuple[int, float], tuple[Refined, tuple[float, list[float]]]] = {}

    def __call__(self, fit: Refined, beliefs: Beliefs, noise_px: float) -> tuple[float, list[float]]:
        """The cost and the shares of a fit, under the beliefs that it was made with."""
        key = (id(fit), noise_px)
        if key not in self._known:  # keeping the fit keeps its id from being used again
            self._known[key] = fit, _cost_of(fit, self._evidence, beliefs, noise_px, self._stride)
        return self._known[key][1]


def _ranked(fits: list[Refined], costs: Costs, beliefs: Beliefs) -> list[tuple[Refined, float]]:
    """Distinct first looks with their costs, best first."""
    fits = [fit for fit in fits if len(fit.points)]
    noise_px = min((fit.noise_px for fit in fits), default=1.0)
    costed = sorted(((fit, costs(fit, beliefs, noise_px)[0]) for fit in fits), key=lambda entry: entry[1])
    return distinct(costed, lambda entry: math.degrees(entry[0].x[ASPECT]))


def first_look(index: FitIndex, evidence: Evidence, beliefs: Beliefs, start: np.ndarray) -> Refined:
    """A rough state, refined on a third of the outline's points."""
    noise_px = max(1.2, 0.12 * evidence.sketch_spacing)
    return refine(index.mesh.edges, evidence, beliefs, start, noise_px, 2.0, 2, _FIRST_STRIDE)


def rigid_rivals(index: FitIndex, evidence: Evidence, beliefs: Beliefs, near_deg: float | None) -> list[Refined]:
    """The best fit and its nearest rivals, fully refined."""
    look = partial(first_look, index, evidence, beliefs)
    starts, costs = rough_states(index.sketches, evidence, beliefs, near_deg=near_deg)
    fits = run(look, [x for rank, x in enumerate(starts) if rank < 2 or costs[rank] < 1.25 * costs[0] + 0.03])
    first_costs = Costs(evidence, _FIRST_STRIDE)
    if not (found := _ranked(fits, first_costs, beliefs)):
        return []
    # Seen level from afar, a ship looks alike from its mirror aspect; a symmetric hull does from two more.
    best, turns = found[0][0], [(-1, 180), (-1, 0), (1, 180)]
    twins: list[np.ndarray] = []
    if math.degrees(best.sigma_rad) > 0.35:  # a shallow valley can have a deeper place a little way along
        turns += [(1, -7), (1, 7), (1, -15), (1, 15)]
    for sign, shift_deg in turns:
        twin = best.x.copy()
        twin[ASPECT], twin[state.HEEL] = sign * twin[ASPECT] + math.radians(shift_deg), 0
        if sign > 0 and abs(shift_deg) < 90:
            twin = settle(index.sketches, evidence, beliefs, twin)
        if all(apart_deg(twin, x) > 2 for x in [*twins, *(fit.x for fit in fits)]):
            twins.append(twin)
    found = _ranked(fits + run(look, twins), first_costs, beliefs)
    close = [cost < 1.5 * found[0][1] + 25 for _, cost in found[:4]]

    def last_look(rank: int) -> Refined:
        fit = found[rank][0]
        return refine(index.mesh.edges, evidence, beliefs, fit.x, 1.2 * fit.noise_px, 0.02, 5 if close[rank] else 1, 1)

    return run(last_look, [rank for rank, near in enumerate(close) if near or rank == 1])
