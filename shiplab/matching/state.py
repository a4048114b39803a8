"""The unknowns of a fit, what is believed about them beforehand, and one Gauss-Newton step.

The ship is placed by where it appears and how large, not by bearing and range, so that the lens and the camera's
angles can change without moving it across the picture. That keeps the problem nearly linear.
"""

import math
from typing import NamedTuple

import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.renderer.outline import NORMAL, PIXEL, SLIDE

# Angles are in radians. SCALE and FOCAL are logarithms, of pixels a metre at the ship and of the focal length.
# ELEVATION is the camera's, seen from the ship. EDGE is how many pixels the mask's outline lies outside the true one.
# WIDER and TALLER are logarithms of the ship's beam and height over its mesh's, and STRETCH of the picture's height.
ASPECT, U, V, SCALE, FOCAL, ELEVATION, ROLL, HEEL, TRIM, SINK, WIDER, TALLER, STRETCH, EDGE = range(14)
UNKNOWNS = 14
FIXED = 1e-5  # the sigma of an unknown that is not to change

# What follows from a state: the 3x4 projection, the water plane and the eye in the ship frame, and the camera's place.
WATER, EYE, PITCH, BEARING, HEIGHT, DERIVED = 12, 16, 19, 20, 21, 22

_DEGREE = math.pi / 180
_PRIORS = 12
_LONGEST_STEPS = ((ASPECT, 0.1), (SCALE, 0.15), (FOCAL, 0.4), (ELEVATION, 0.12))


class Beliefs(NamedTuple):
    """What the camera file and the library say. NaN is unknown."""

    principal: tuple[float, float]
    pixel_aspect: float  # fy / fx
    focal_px: float
    height_m: float
    pitch_rad: float
    roll_rad: float
    frame_px: float
    length_m: float
    sink_sigma_m: float
    bounds: np.ndarray
    focal_sigma: float = 2e-3  # this and the next three are shares
    height_sigma: float = 0.015
    shape_sigma: float = FIXED
    stretch_sigma: float = FIXED
    pitch_sigma_rad: float = 0.1 * _DEGREE
    roll_sigma_rad: float = 0.05 * _DEGREE


@inline
def _turn(a: float, b: float, angle: tuple[float, float]) -> tuple[float, float]:
    return a * angle[0] - b * angle[1], a * angle[1] + b * angle[0]


@inline
def _angle(radians: float) -> tuple[float, float]:
    return math.cos(radians), math.sin(radians)


@kernel
def derive(x: np.ndarray, beliefs: Beliefs, out: np.ndarray) -> None:
    """Fill `out` with what follows from the state `x`."""
    fx = math.exp(x[FOCAL])
    fy = fx * beliefs.pixel_aspect * math.exp(x[STRETCH])
    cx, cy = beliefs.principal
    distance = math.exp(x[FOCAL] - x[SCALE])
    sizes = (1.0, math.exp(x[WIDER]), math.exp(x[TALLER]))
    right, down = (x[U] - cx) / fx, (x[V] - cy) / fy
    ahead = 1 / math.sqrt(1 + right * right + down * down)
    roll, (level, rise) = _angle(x[ROLL]), _angle(x[ELEVATION])
    right, down = _turn(right * ahead, down * ahead, roll)
    out[PITCH] = math.atan2(down, ahead) - math.asin(min(rise / math.hypot(down, ahead), 0.9999))
    pitch = _angle(out[PITCH])
    out[BEARING], out[HEIGHT] = math.atan2(right, ahead * pitch[0] + down * pitch[1]), distance * rise
    bearing, heel, trim = _angle(out[BEARING]), _angle(x[HEEL]), _angle(x[TRIM])
    yaw = _angle(x[ASPECT] - out[BEARING] - math.pi / 2)
    offset = (distance * level * bearing[1], distance * level * bearing[0], -x[SINK] - out[HEIGHT])
    for column in range(4):
        east, north, up = offset
        if column < 3:
            north, up = _turn(1.0 * (column == 1), 1.0 * (column == 2), heel)
            up, east = _turn(up, 1.0 * (column == 0), trim)
            east, north = _turn(east, north, yaw)
            out[EYE + column] = -(east * offset[0] + north * offset[1] + up * offset[2]) / sizes[column]
            east, north, up = east * sizes[column], north * sizes[column], up * sizes[column]
        out[WATER + column] = (up if column < 3 else -x[SINK]) / sizes[2]
        below, depth = _turn(-up, north, (pitch[0], -pitch[1]))
        across, below = _turn(east, below, (roll[0], -roll[1]))
        out[column], out[4 + column], out[8 + column] = fx * across + cx * depth, fy * below + cy * depth, depth


@inline
def is_in_front(derived: np.ndarray, beliefs: Beliefs) -> bool:
    """Whether the whole ship lies ahead of the camera."""
    nearest = derived[11]
    for axis in range(3):
        nearest += min(derived[8 + axis] * beliefs.bounds[0, axis], derived[8 + axis] * beliefs.bounds[1, axis])
    return nearest > 0.01 * beliefs.length_m


@kernel
def _surprises(x: np.ndarray, derived: np.ndarray, beliefs: Beliefs, slack: float, out: np.ndarray) -> None:
    """How many sigmas each belief is off. `slack` widens the tight ones while the pose is still rough."""
    b, loose = beliefs, slack * _DEGREE
    out[0] = (
        (x[FOCAL] - math.log(1.3 * b.frame_px)) / 1.0
        if math.isnan(b.focal_px)
        else (x[FOCAL] - math.log(b.focal_px)) / b.focal_sigma
    )
    out[1] = (
        x[ELEVATION] / 0.4
        if math.isnan(b.height_m)
        else (derived[HEIGHT] - b.height_m) / (0.05 + b.height_sigma * b.height_m)
    )
    out[2] = 0.0 if math.isnan(b.pitch_rad) else (derived[PITCH] - b.pitch_rad) / (b.pitch_sigma_rad + loose)
    out[3] = (
        x[ROLL] / (0.7 * _DEGREE + loose)
        if math.isnan(b.roll_rad)
        else (x[ROLL] - b.roll_rad) / (b.roll_sigma_rad + loose)
    )
    out[4] = x[HEEL] / (1.8 * _DEGREE)
    out[5] = x[TRIM] / (0.1 * _DEGREE)
    out[6] = x[SINK] / b.sink_sigma_m
    out[7] = x[EDGE] / (1.5 - 0.7 * min(slack, 2.0))
    out[8] = min(x[FOCAL] - math.log(0.3 * b.frame_px), 0.0) / 0.05 if math.isnan(b.focal_px) else 0.0
    out[9] = x[WIDER] / b.shape_sigma
    out[10] = x[TALLER] / b.shape_sigma
    out[11] = x[STRETCH] / b.stretch_sigma


@inline
def _tail(prior: int) -> float:
    """The degrees of freedom of each belief's t distribution. A stated angle or height gives way to clear evidence."""
    return 2.0 if prior in (1, 2, 3, 5) else 30.0


@kernel
def prior_cost(x: np.ndarray, derived: np.ndarray, beliefs: Beliefs, slack: float) -> float:
    """Minus the logarithm of the state's prior, up to a constant."""
    surprises, cost = np.empty(_PRIORS), 0.0
    _surprises(x, derived, beliefs, slack, surprises)
    for prior in range(_PRIORS):
        cost += (_tail(prior) + 1) / 2 * math.log1p(surprises[prior] ** 2 / _tail(prior))
    return cost


@inline
def _afloat(points: np.ndarray, i: int, d: np.ndarray) -> tuple[float, float, float, bool]:
    """A point's place once the water has moved: waterline points follow it, and others are lifted out of it."""
    x, y, z = points[i, 0], points[i, 1], points[i, 2]
    above = d[WATER] * x + d[WATER + 1] * y + d[WATER + 2] * z + d[WATER + 3]
    if above > 0 and points[i, SLIDE + 2] == 0:
        return x, y, z, False
    return x - above * points[i, SLIDE], y - above * points[i, SLIDE + 1], z - above, True


@kernel
def project(points: np.ndarray, d: np.ndarray, edge_px: float) -> None:
    """Set the pixels of outline points."""
    for i in range(len(points)):
        x, y, z, _ = _afloat(points, i, d)
        inverse = 1 / (d[8] * x + d[9] * y + d[10] * z + d[11])
        points[i, PIXEL] = (d[0] * x + d[1] * y + d[2] * z + d[3]) * inverse + edge_px * points[i, NORMAL]
        points[i, PIXEL + 1] = (d[4] * x + d[5] * y + d[6] * z + d[7]) * inverse + edge_px * points[i, NORMAL + 1]


@kernel
def linearise(
    x: np.ndarray,
    d: np.ndarray,
    beliefs: Beliefs,
    slack: float,
    points: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The normal equations, with the right-hand side as the last row; each point's gradient; and the heading's.

    A residual is how far a projected point should move along its normal.
    """
    slopes, prior_slopes = np.zeros((DERIVED, 16), np.float32), np.zeros((_PRIORS, 16))
    moved, there, surprises, nudged = x.copy(), np.empty(DERIVED), np.empty(_PRIORS), np.empty(_PRIORS)
    _surprises(x, d, beliefs, slack, surprises)
    for k in range(UNKNOWNS):
        moved[k] += 1e-6
        derive(moved, beliefs, there)
        _surprises(moved, there, beliefs, slack, nudged)
        moved[k] = x[k]
        for j in range(DERIVED):
            slopes[j, k] = (there[j] - d[j]) * 1e6
        for j in range(_PRIORS):
            prior_slopes[j, k] = (nudged[j] - surprises[j]) * 1e6
    system, gradients, by_derived = np.zeros((UNKNOWNS + 1, 16)), np.zeros((len(points), 16)), np.empty(16)
    for i in range(len(points)):
        if weights[i] > 0:
            px, py, pz, wet = _afloat(points, i, d)
            inverse = 1 / (d[8] * px + d[9] * py + d[10] * pz + d[11])
            gu, gv = points[i, NORMAL] * inverse, points[i, NORMAL + 1] * inverse
            gw = -gu * (points[i, PIXEL] - x[EDGE] * points[i, NORMAL]) - gv * (
                points[i, PIXEL + 1] - x[EDGE] * points[i, NORMAL + 1]
            )
            rise = 0.0
            for axis in range(3 * wet):
                rise -= (gu * d[axis] + gv * d[4 + axis] + gw * d[8 + axis]) * (
                    1.0 if axis == 2 else points[i, SLIDE + axis]
                )
            for row, g in enumerate((gu, gv, gw, rise)):
                by_derived[4 * row], by_derived[4 * row + 1], by_derived[4 * row + 2], by_derived[4 * row + 3] = (
                    g * px,
                    g * py,
                    g * pz,
                    g,
                )
            for k in range(UNKNOWNS - 1):
                total = 0.0
                for j in range(16):
                    total += by_derived[j] * slopes[j, k]
                gradients[i, k] = total
            gradients[i, EDGE] = 1.0
            _accumulate(system, gradients, i, residuals[i], weights[i])
    for j in range(_PRIORS):
        _accumulate(system, prior_slopes, j, -surprises[j], (_tail(j) + 1) / (_tail(j) + surprises[j] ** 2))
    heading = slopes[BEARING, :UNKNOWNS].astype(np.float64)
    heading[ASPECT] -= 1
    return system, gradients, heading


@inline
def _accumulate(system: np.ndarray, gradients: np.ndarray, i: int, residual: float, weight: float) -> None:
    for a in range(UNKNOWNS + 1):
        factor = weight * (gradients[i, a] if a < UNKNOWNS else residual)
        for b in range(UNKNOWNS + 1):
            system[a, b] += factor * gradients[i, b]


@kernel
def solve(system: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve the normal equations by elimination. Numba's own solver would load all of SciPy's LAPACK."""
    matrix, result = system.copy(), right[:UNKNOWNS].copy()
    for a in range(UNKNOWNS):
        matrix[a, a] += 1e-9 * system[a, a] + (30.0 if a == ASPECT else 1e-6)
        for b in range(a + 1, UNKNOWNS):
            factor = matrix[b, a] / matrix[a, a]
            for c in range(a, UNKNOWNS):
                matrix[b, c] -= factor * matrix[a, c]
            result[b] -= factor * result[a]
    for a in range(UNKNOWNS - 1, -1, -1):
        for b in range(a + 1, UNKNOWNS):
            result[a] -= matrix[a, b] * result[b]
        result[a] /= matrix[a, a]
    return result


@kernel
def advance(x: np.ndarray, system: np.ndarray, beliefs: Beliefs, stride: float) -> None:
    """Take `stride` times the Gauss-Newton step, or as much of it as keeps the linear model believable."""
    step = solve(system, system[UNKNOWNS])
    is_finite = True
    for k in range(UNKNOWNS):
        is_finite &= math.isfinite(step[k])
    for k, most in _LONGEST_STEPS:
        stride = min(stride, most / abs(step[k]))
    for k in range(UNKNOWNS if is_finite else 0):
        x[k] += stride * step[k]
    x[ELEVATION] = min(max(x[ELEVATION], 1e-5), 1.53)
    x[SINK] = min(max(x[SINK], 0.97 * beliefs.bounds[0, 2]), 0.8 * beliefs.bounds[1, 2])
    for k in (WIDER, TALLER, STRETCH):
        x[k] = min(max(x[k], -0.7), 0.7)
    x[EDGE] = min(max(x[EDGE], -4.0), 4.0)
