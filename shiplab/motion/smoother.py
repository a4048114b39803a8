"""Robust least squares over a smooth path: east, north and heading as cubic splines, with some constants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

KNOT_S = 2.0
HEAVY_TAILS = 6.0  # degrees of freedom
_ROUNDS = 14
_RETRIES = 7  # of a step, each more damped
_LEAST_DAMPING = 1e-7
_RIDGE = 1e-12
_CONVERGED = 0.02  # a round that lowers the cost by less is the last
_STIFFNESS = 30.0
POSE = (0, 1, 2)  # parts of a state
MOTION = (2, 3, 4)
_CONSTANT_STEP = 1e-5
_STEPS = (1e-3, 1e-3, 1e-5, 1e-4, 1e-4)  # for slopes in east, north, heading and the two velocities


@dataclass(frozen=True, slots=True)
class Term:
    """Residuals (n, k) in sigmas, of the states at one or more sets of n times and of the constants.

    A state is east, north, heading and the two velocities. NaN residuals are left out, and `worth` is how much of
    an independent measurement each row, or each residual, is. `parts` of the state and `constants` are those that
    the residuals depend on.
    """

    times: Sequence[np.ndarray]
    residuals: Callable[..., np.ndarray]
    parts: Sequence[int]
    constants: Sequence[int] = ()
    worth: float | np.ndarray = 1.0


class Path:
    """Coefficients are east's, north's and heading's in turn, and then the constants."""

    def __init__(self, start_s: float, end_s: float) -> None:
        spans = max(int(np.ceil((end_s - start_s) / KNOT_S)), 1)
        self.count = spans + 3
        self.knots_s = start_s + KNOT_S * np.arange(-3, spans + 4)
        self.span_s = start_s, end_s
        self._splines = BSpline(self.knots_s, np.eye(self.count), 3)

    def basis(self, times_s: np.ndarray, derivative: int = 0) -> np.ndarray:
        """The matrix from one coordinate's coefficients to its values, or rates, at these times."""
        return np.asarray(self._splines(times_s, derivative))

    def smoothed(self, times_s: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The coefficients of a stiff curve through some values."""
        basis = self.basis(times_s)
        bend = np.diff(np.eye(self.count), 2, axis=0)
        stiffness = _STIFFNESS * len(times_s) / self.count
        return np.linalg.solve(basis.T @ basis + stiffness * bend.T @ bend, basis.T @ values)

    def states(self, x: np.ndarray, bases: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """The states (n, 5) at the times of a basis and its derivative."""
        coefficients = x[: 3 * self.count].reshape(3, -1).T
        return np.hstack([bases[0] @ coefficients, bases[1] @ coefficients[:, :2]])

    def solve(
        self, x: np.ndarray, terms: Sequence[Term], linear: np.ndarray, targets: np.ndarray, tails: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Minimise the terms and the rows of `linear @ x - targets`. Returns x, its covariance and the cost.

        Every residual follows Student's t; `tails` are the linear rows' degrees of freedom. SciPy's solver is no
        quicker here, and its trust region leads a slow ship to a wrong minimum.
        """
        bases = [[(self.basis(t), self.basis(t, 1)) for t in term.times] for term in terms]
        shapes = [self._of(x, term, own).shape for term, own in zip(terms, bases, strict=True)]
        worths = [np.broadcast_to(np.c_[term.worth], shape) for term, shape in zip(terms, shapes, strict=True)]
        worth = np.concatenate([*worths, np.ones(len(linear))], axis=None)
        tails = np.append(np.full(len(worth) - len(linear), HEAVY_TAILS), tails)

        def residuals(at: np.ndarray) -> np.ndarray:
            parts = [self._of(at, term, own) for term, own in zip(terms, bases, strict=True)]
            return np.nan_to_num(np.concatenate([*parts, linear @ at - targets], axis=None))

        def cost_of(values: np.ndarray) -> float:
            return float(worth @ (tails * np.log1p(values**2 / tails))) / 2

        values = residuals(x)
        damping = _LEAST_DAMPING
        for _ in range(_ROUNDS):
            rows = [self._slopes(x, term, own) for term, own in zip(terms, bases, strict=True)]
            slopes = np.nan_to_num(np.vstack([*rows, linear]))
            weighted = slopes.T * (worth / (1 + values**2 / tails))
            normal = weighted @ slopes
            cost = cost_of(values)
            for _ in range(_RETRIES):
                trial = x - np.linalg.solve(normal + np.diag(damping * np.diag(normal) + _RIDGE), weighted @ values)
                if cost_of(trial_values := residuals(trial)) <= cost:
                    x = trial
                    values = trial_values
                    damping /= 10
                    break
                damping = max(damping * 20, _LEAST_DAMPING)
            if cost - cost_of(values) < _CONVERGED:
                break
        return x, np.linalg.inv(normal + _RIDGE * np.eye(len(x))), cost_of(values)

    def _of(self, x: np.ndarray, term: Term, bases: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        return term.residuals(*(self.states(x, pair) for pair in bases), x[3 * self.count :])

    def _slopes(self, x: np.ndarray, term: Term, bases: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        first = 3 * self.count
        states = [self.states(x, pair) for pair in bases]
        constants = x[first:]
        here = term.residuals(*states, constants)
        slopes = np.zeros((*here.shape, len(x)))
        for which, pair in enumerate(bases):
            for part in term.parts:
                step = _STEPS[part]
                nudged = [state + step * np.eye(5)[part] * (k == which) for k, state in enumerate(states)]
                change = (term.residuals(*nudged, constants) - here) / step
                at = part % 3 * self.count
                slopes[..., at : at + self.count] += change[..., None] * pair[part // 3][:, None]
        for index in term.constants:
            nudge = _CONSTANT_STEP * (np.arange(len(constants)) == index)
            slopes[..., first + index] = (term.residuals(*states, constants + nudge) - here) / _CONSTANT_STEP
        return slopes.reshape(-1, len(x))
