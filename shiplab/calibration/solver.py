"""Solving for a camera from any mix of evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from scipy.optimize import least_squares

from shiplab.calibration.evidence import Evidence, Trial
from shiplab.geometry.camera import TYPED_POSITION_SIGMA_M, Calibration, Camera
from shiplab.geometry.site import to_geographic

# The five that `Camera.nudged` takes, then the camera's place and its clock.
UNKNOWNS = ("azimuth_deg", "pitch_deg", "roll_deg", "height_m", "focal_px", "east_m", "north_m", "clock_offset_s")
AZIMUTH, PITCH, ROLL, HEIGHT, FOCAL, EAST, NORTH, CLOCK = range(len(UNKNOWNS))
_SHARED = len(UNKNOWNS)
_WIDE_SIGMAS = (10, 5, 1.5, 0.25, 0.08, 60, 60, 2.0)  # for a given value that the evidence contradicts
_MISSING_ANGLE_SIGMAS = (180, 20, 3)
_GUESSED_SIGMA = 1.2  # of the logarithms of a height and a focal length that nobody gave
_FIXED_SIGMA = 1e-3
_LIMITS = np.array([720, 90, 180, 5, 3, 1e9, 1e9, 1e9])
_TAIL_SIGMAS = 2.5
_THIN_TAIL = 100.0
_AGREES_SIGMAS = 2.5
_DETERMINED = 0.5  # the evidence must shrink a sigma to this share
_KEPT_FIRST = ([EAST, NORTH], [AZIMUTH], [FOCAL], [HEIGHT], [ROLL], [PITCH], [CLOCK])  # the clock is the first suspect


@dataclass(frozen=True, slots=True)
class Prior:
    """A rough camera, with two sigmas for each of UNKNOWNS: as `stated`, and `wide` in case that proves wrong."""

    camera: Camera
    stated: np.ndarray
    wide: np.ndarray

    @classmethod
    def of(cls, given: Camera, is_guess: bool = False) -> "Prior":
        """Typed sigmas are believed. An earlier calibration is not, since it may rest on this same evidence."""
        camera = replace(given, calibration=None)
        is_typed = given.calibration and not given.calibration.residual_px and given.covariance.any()
        stated = np.sqrt(np.diag((given if is_typed else camera).covariance))
        stated = np.maximum([*stated, *[TYPED_POSITION_SIGMA_M] * 2, _WIDE_SIGMAS[CLOCK]], _FIXED_SIGMA)
        wide = np.maximum(_WIDE_SIGMAS, stated)
        for index, angle in enumerate((camera.azimuth_deg, camera.pitch_deg, camera.roll_deg)):
            if angle is None:
                stated[index] = wide[index] = _MISSING_ANGLE_SIGMAS[index]
        if is_guess:
            stated[[HEIGHT, FOCAL]] = wide[[HEIGHT, FOCAL]] = _GUESSED_SIGMA
        if camera.latitude_deg is None:  # then the camera is the origin by definition
            stated[[EAST, NORTH]] = wide[[EAST, NORTH]] = _FIXED_SIGMA
        return cls(camera, stated, wide)

    def with_clock_sigma(self, sigma_s: float) -> "Prior":
        """The same, with the clock known this well."""
        return Prior(self.camera, np.append(self.stated[:CLOCK], sigma_s), np.append(self.wide[:CLOCK], sigma_s))


@dataclass(frozen=True, slots=True)
class Solution:
    """A calibrated camera.

    `values` and `sigmas` are over UNKNOWNS, and those that are `undetermined` keep their given values. `residuals_px`
    are root-mean-square by kind of evidence, and `misfit` is the sum of all squared sigmas.
    """

    camera: Camera
    values: dict[str, float | None]
    sigmas: dict[str, float]
    undetermined: list[str]
    residuals_px: dict[str, float]
    shift_m: np.ndarray
    misfit: float = 0.0
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Fit:
    """`values` are the shared unknowns in their units, then each piece of evidence's own."""

    values: np.ndarray
    covariance: np.ndarray
    misfit: float

    @property
    def sigmas(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))


class _Problem:
    def __init__(self, rough: Camera, evidence: Sequence[Evidence]) -> None:
        self._pinhole = replace(rough, distortion=())
        self._evidence = evidence
        self._ends = _SHARED + np.cumsum([piece.unknowns for piece in evidence])
        # A step in one ship's own unknowns changes nothing for the others.
        self._piece_misses = lru_cache(32 * len(evidence))(self._misses_of)

    def _misses_of(self, index: int, shared: tuple[float, ...], own: tuple[float, ...]) -> np.ndarray:
        step = np.clip(shared, -_LIMITS, _LIMITS)
        trial = Trial(self._pinhole.nudged(step), step[EAST:CLOCK], step[CLOCK])
        return self._evidence[index].misses_px(trial, np.array(own))

    def misses_px(self, values: np.ndarray) -> list[np.ndarray]:
        shared, *owns = (tuple(part.tolist()) for part in np.split(values, [_SHARED, *self._ends[:-1]]))
        return [self._piece_misses(index, shared, own) for index, own in enumerate(owns)]

    def fit(self, start: np.ndarray, sigmas: np.ndarray, tail: float = _TAIL_SIGMAS, kept: Sequence[int] = ()) -> _Fit:
        """The evidence has heavy tails, and so has the stated position, which is sometimes far out."""
        scale = np.pad(sigmas, (0, self._ends[-1] - _SHARED), constant_values=1)
        is_free = ~np.isin(np.arange(len(scale)), kept)

        def residuals(steps: np.ndarray) -> np.ndarray:
            misses = zip(self.misses_px(steps * scale * is_free), self._evidence, strict=True)
            scaled = [(miss / piece.sigma_px).ravel() for miss, piece in misses]
            doubtful = np.nan_to_num(np.concatenate([steps[EAST:CLOCK], *scaled]))
            eased = np.sign(doubtful) * tail * np.sqrt(np.log1p((doubtful / tail) ** 2))
            return np.concatenate([np.delete(steps, [EAST, NORTH]), eased])

        found = least_squares(residuals, np.pad(start, (0, len(scale) - len(start))) / scale * is_free, max_nfev=80)
        covariance = np.linalg.inv(found.jac.T @ found.jac)[:_SHARED, :_SHARED] * np.outer(sigmas, sigmas)
        return _Fit(found.x * scale * is_free, covariance, 2 * found.cost)


def _undetermined(fit: _Fit, sigmas: np.ndarray) -> list[int]:
    """The unknowns that the evidence says little of, as far as it lets them keep their given values together."""
    values = fit.values[:_SHARED]
    covariance = fit.covariance
    kept = []
    for group in _KEPT_FIRST:
        precision = np.linalg.inv(covariance[np.ix_(group, group)])
        is_vague = np.any(fit.sigmas[group] > _DETERMINED * sigmas[group])
        if is_vague and values[group] @ precision @ values[group] < _AGREES_SIGMAS**2:
            kept += group
            gain = covariance[:, group] @ precision
            values = values - gain @ values[group]
            covariance = covariance - gain @ covariance[group]
    return sorted(kept)


def _moved(rough: Camera, step: np.ndarray, kept: Sequence[int]) -> Camera:
    camera = replace(rough.nudged(step), **{UNKNOWNS[i]: getattr(rough, UNKNOWNS[i]) for i in kept if i < EAST})
    if rough.latitude_deg is None or rough.longitude_deg is None or not step[EAST:CLOCK].any():
        return camera
    latitude, longitude = to_geographic((rough.latitude_deg, rough.longitude_deg), step[EAST:CLOCK])[0].tolist()
    return replace(camera, latitude_deg=latitude, longitude_deg=longitude)


def solve_camera(prior: Prior, evidence: Sequence[Evidence], turn_deg: float = 0.0, clock_s: float = 0.0) -> Solution:
    """The camera that best explains the evidence, starting from the rough one with this turn and clock offset."""
    problem = _Problem(prior.camera, evidence)
    start = np.zeros(_SHARED)
    start[[AZIMUTH, CLOCK]] = turn_deg, clock_s
    near = problem.fit(start, prior.wide, tail=_THIN_TAIL)  # from far out, heavy tails would write the evidence off
    wide = problem.fit(near.values, prior.wide)
    agrees = np.abs(wide.values[:_SHARED]) < _AGREES_SIGMAS * np.hypot(wide.sigmas, prior.stated)
    agrees &= agrees[HEIGHT:CLOCK].all()  # a camera is easily knocked, but a wrong height or place is a careless file
    sigmas = np.where(agrees, prior.stated, prior.wide)
    best = problem.fit(wide.values, sigmas)
    kept = _undetermined(best, sigmas)
    values = problem.fit(best.values, sigmas, kept=kept).values
    step = values[:_SHARED]
    held_back = step - best.values[:_SHARED]
    covariance = best.covariance + np.outer(held_back, held_back)
    spread = np.sqrt(np.diag(covariance))
    by_kind: dict[str, list[float]] = {}
    for piece, misses in zip(evidence, problem.misses_px(values), strict=True):
        by_kind.setdefault(piece.kind, []).extend(misses[np.isfinite(misses)].tolist())
    residuals_px = {kind: float(np.sqrt(np.mean(np.square(misses)))) for kind, misses in by_kind.items() if misses}
    record = Calibration(
        tuple(map(tuple, covariance[:EAST, :EAST].tolist())),
        float(np.hypot(*spread[EAST:CLOCK])),
        float(step[CLOCK]),
        max(residuals_px.values(), default=0.0),
    )
    camera = replace(_moved(prior.camera, step, kept), calibration=record)
    focal_px = float(camera.matrix[0, 0])
    spread[[HEIGHT, FOCAL]] *= camera.height_m, focal_px
    found = [camera.azimuth_deg, camera.pitch_deg, camera.roll_deg, camera.height_m, focal_px, *step[EAST:].tolist()]
    return Solution(
        camera,
        dict(zip(UNKNOWNS, found, strict=True)),
        dict(zip(UNKNOWNS, spread.tolist(), strict=True)),
        [UNKNOWNS[index] for index in kept],
        residuals_px,
        step[EAST:CLOCK],
        wide.misfit,
    )
