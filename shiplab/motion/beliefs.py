"""What is believed about a ship before it is seen: how it moves, and its proportions."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from shiplab.ais.reports import Vessel
from shiplab.motion import hull
from shiplab.motion.smoother import HEAVY_TAILS, KNOT_S, MOTION, Path, Term
from shiplab.motion.terms import CAMERA, CONSTANTS, FLOW_DEPTH, LOG_BEAM, LOG_LENGTH, worth_of

_ACCELERATION = 0.07  # this and the next three are typical, in metres, radians and seconds, for a ship of usual length
_JERK = 0.008
_TURN_RATE = 0.008
_TURN_CHANGE = 0.0012
_USUAL_LENGTH_M = 50.0
_SHORTNESS = (0.4, 6.0)  # the limits of the usual length over a ship's, which to the next power is how nimble it is
_NIMBLENESS = 0.6
_LEAST_LEEWAY_M_S = 0.05
_LEEWAY_MEMORY_S = 8.0
_LOG_LENGTH_SIGMA = 1.5
_LOG_BEAM_SIGMA = 0.22  # about the usual beam for that length
_STATED_LENGTH_SIGMA = 0.01
_STATED_BEAM_SIGMA = 0.05
_AXIS_SIGMA_RAD = 1.0  # an axis is at most 90 deg out
_THIN_TAILS = 1000.0
_ODDS_OF_REST = 0.1  # that a ship lies still for the next span
_REST_S = 20.0
_UNDER_WAY_M_S = 3.0  # the spread of each part of a velocity, moving and then moored
_SWINGING_M_S = 0.02


@dataclass(frozen=True, slots=True)
class Helm:
    """One way of steering. `swing` scales the usual turning, and `leeway` is sideways speed as a share of speed.

    Its fit starts from a path bent by `first_turn_rad`.
    """

    swing: float
    leeway: float
    chance: float
    first_turn_rad: float = 0.0


# Boxes can hardly tell a turn from a change of range, so each helm is fitted and weighed by its evidence.
HELMS = (Helm(1, 0.05, 0.9), Helm(8, 0.15, 0.05, -0.5), Helm(8, 0.15, 0.05, 0.5))
SEEN_HELM = Helm(12, 0.3, 1)  # a library's fit sees the heading itself


def chance_of_rest(path: Path, x: np.ndarray, covariance: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """How likely a fitted ship is to lie still round each time.

    Range is far noisier than bearing, so a moored ship seems to creep along the line of sight. Few ships really do.
    """
    before, after = (np.clip(times_s + shift, *path.span_s) for shift in (-_REST_S / 2, _REST_S / 2))
    mean = (path.basis(after) - path.basis(before)) / (after - before)[:, None]
    count = path.count
    velocity = mean @ x[: 2 * count].reshape(2, count).T
    planar = covariance[: 2 * count, : 2 * count].reshape(2, count, 2, count)
    spread = np.einsum("ti,aibj,tj->tab", mean, planar, mean, optimize=True) + _SWINGING_M_S**2 * np.eye(2)
    apart = np.sum(velocity * np.linalg.solve(spread, velocity[..., None])[..., 0], axis=1)
    return np.asarray(expit(math.log(_ODDS_OF_REST * _UNDER_WAY_M_S**2) - (apart + np.linalg.slogdet(spread)[1]) / 2))


def _surge_and_sway(states: np.ndarray) -> np.ndarray:
    return np.column_stack([np.sum(states[:, 3:] * axis, 1) for axis in hull.axes(states[:, 2])])


class Beliefs:
    """The `terms` and linear `rows`, `targets` and `tails` for `Path.solve`, with their `log_weight` as a prior."""

    def __init__(
        self, path: Path, helm: Helm, length_m: float, heading_rad: float, speed_m_s: float, vessel: Vessel | None
    ) -> None:
        first = 3 * path.count
        nimble = float(np.clip(_USUAL_LENGTH_M / length_m, *_SHORTNESS)) ** _NIMBLENESS
        times = path.knots_s[3:-3]
        leeway_m_s = _LEAST_LEEWAY_M_S + helm.leeway * speed_m_s
        keel_worth = worth_of(times, _LEEWAY_MEMORY_S)
        freedom = (path.count - 1) * math.log(helm.swing * nimble**3) + keel_worth.sum() * math.log(leeway_m_s)
        self.log_weight = math.log(helm.chance) - freedom
        self.terms = [
            Term([times], lambda states, _: _surge_and_sway(states)[:, 1:] / leeway_m_s, MOTION, (), keel_worth)
        ]
        # A ship carries its speed round a turn, so speed is steady in the ship's own frame.
        for order, sigma in enumerate((_ACCELERATION, _JERK)[: len(times) - 1], 1):
            self.terms.append(self._steady(times, order, sigma * nimble))
        unit = np.eye(first + CONSTANTS)
        rows = []
        travel = {3: _JERK * (3 + helm.swing)}
        for axis, sigmas in enumerate([travel, travel, {1: helm.swing * _TURN_RATE, 2: helm.swing * _TURN_CHANGE}]):
            for order, sigma in sigmas.items():
                own = unit[axis * path.count : (axis + 1) * path.count]
                rows += [(row, 0.0, KNOT_S**order * sigma * nimble, HEAVY_TAILS) for row in np.diff(own, order, axis=0)]
        rows += [
            (unit[first + k], 0, 1, _THIN_TAILS if k == FLOW_DEPTH or k >= CAMERA else HEAVY_TAILS)
            for k in range(2, CONSTANTS)
        ]
        length = unit[first + LOG_LENGTH]
        beam = unit[first + LOG_BEAM]
        if vessel:
            stated = [(length, vessel.length_m, _STATED_LENGTH_SIGMA), (beam, vessel.beam_m, _STATED_BEAM_SIGMA)]
            rows += [(row, math.log(m), share + hull.ROUNDING_M / m, HEAVY_TAILS) for row, m, share in stated if m]
        rows += [
            (beam - hull.BEAM_POWER * length, math.log(hull.usual_beam_m(1)), _LOG_BEAM_SIGMA, _THIN_TAILS),
            (length, math.log(_USUAL_LENGTH_M), _LOG_LENGTH_SIGMA, HEAVY_TAILS),
            (unit[2 * path.count : first].mean(0), heading_rad, _AXIS_SIGMA_RAD, HEAVY_TAILS),
        ]
        matrix, targets, sigma_of_row, self.tails = (np.array(part, float) for part in zip(*rows, strict=True))
        self.rows = matrix / sigma_of_row[:, None]
        self.targets = targets / sigma_of_row

    @staticmethod
    def _steady(times_s: np.ndarray, order: int, sigma: float) -> Term:
        def residuals(*arguments: np.ndarray) -> np.ndarray:
            speeds = [_surge_and_sway(states) for states in arguments[:-1]]
            return np.diff(speeds, order, axis=0)[0] / (KNOT_S**order * sigma)

        return Term([times_s[k : len(times_s) - order + k] for k in range(order + 1)], residuals, MOTION)
