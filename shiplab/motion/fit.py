"""A track's position and speed over time, by fitting a hull of constant size along a smooth path."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from shiplab.ais.reports import Vessel
from shiplab.geometry.angles import wrap_180
from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import pixels_to_sea
from shiplab.geometry.site import KNOT_M_S
from shiplab.motion import hull
from shiplab.motion.beliefs import HELMS, SEEN_HELM, Beliefs, Helm, chance_of_rest
from shiplab.motion.camera_doubt import with_camera_doubt
from shiplab.motion.estimate import Headings, Motion, course_deg
from shiplab.motion.smoother import Path
from shiplab.motion.terms import CAMERA, CONSTANTS, LOG_LENGTH, HullTerms
from shiplab.tracking.observations import Fix, Track, boxes_of, times_of

_BOXES_A_SECOND = 5
_GRID_S = 0.5
_CREEP_KN = 0.2  # what may pass for rest
_STEERAGE_M_S = 0.5  # a slower ship's course says nothing of how it lies
_FITTED_SHARE = 0.3  # a track that a library fits less often is another ship
_SIZE_SIGMAS = 2.5  # beyond which a stated length is contradicted
_SIZE_SLACK = 0.03
_LOOSE_RANGE = 0.1  # a waterline that gives range no better than this is not the first guess
_BOX_ROW_PX = 1.5
_ROUNDING = 1e-3
_END_ON = 0.2  # of its length, a ship's width from ahead
_BEND_S = 40.0  # the first guess of range may bend once in this time
_BEND = 0.6  # of a helm's first turn, at each end of the path
_LYING_RAD = (1.4, 0)  # a ship at rest is tried across the line of sight, and along it

# Choosing among a library's rival poses. Costs are in squared sigmas.
_TURN_DEG_S = 3.0
_MOST_TURN_COST = 40.0
_DRIFT_DEG = 20.0
_MOST_DRIFT_COST = 12.0
_FIT_WORTH = 0.3
_MOST_FIT_COST = 10.0


def _thinned(track: Track) -> Track:
    """At most five plain boxes a second, and every closer look."""
    new = np.diff(np.floor(times_of(track) * _BOXES_A_SECOND + _ROUNDING), prepend=-np.inf) > 0
    new[-1] = True
    return [seen for seen, kept in zip(track, new, strict=True) if kept or seen.outline or seen.flow or seen.fixes]


def hull_motion(
    track: Track, camera: Camera, vessel: Vessel | None = None, known_hull: Vessel | None = None
) -> Motion | str:
    """The fitted path, or the reason why there is none.

    `vessel` gives the size where AIS knows it, and `known_hull` is the library's. A size that the geometry
    contradicts is dropped, since it may be mistyped, or the detector may see only part of the ship.
    """
    track = _thinned(track)
    if len(track) < 3 or track[-1].time_s - track[0].time_s < 1:
        return "too_short"
    fitted = sum(bool(seen.fixes) for seen in track)
    if fitted > _FITTED_SHARE * sum(bool(seen.fixes or seen.outline) for seen in track):
        return _fit(track, camera, known_hull)
    track = [replace(seen, fixes=()) for seen in track] if fitted else track
    free = _fit(track, camera.exact(), None)
    free = free if isinstance(free, str) else with_camera_doubt(free, camera)
    if not (vessel and vessel.length_m):
        return free
    if isinstance(free, Motion) and free.length_m:
        sigma = math.hypot(free.length_sigma, free.camera_range_sigma)
        if abs(math.log(free.length_m / vessel.length_m)) > _SIZE_SLACK + _SIZE_SIGMAS * sigma:
            return free
    return _fit(track, camera, vessel)


def _shown(heading_rad: np.ndarray, sight_rad: np.ndarray) -> np.ndarray:
    """Roughly what share of its length a ship spans in the picture."""
    return np.asarray(_END_ON + (1 - _END_ON) * np.abs(np.sin(heading_rad - sight_rad)))


def _rough_places(track: Track, camera: Camera, length_m: float | None) -> np.ndarray | str:
    """A first guess for each observation. Range comes from a fitted hull, the waterline or the known length."""
    times = times_of(track)
    boxes = boxes_of(track)
    rays = camera.rays(hull.feet(boxes))[:, :2]
    places = pixels_to_sea(camera, hull.feet(boxes))
    ranges = np.linalg.norm(places, axis=1)
    doubt_rad = math.radians(math.sqrt(camera.covariance[1, 1])) + _BOX_ROW_PX / camera.matrix[1, 1]
    if fixed := [(seen.time_s, seen.fixes[0].range_m) for seen in track if seen.fixes]:
        ranges = np.interp(times, *np.transpose(fixed))
    elif length_m and not doubt_rad < _LOOSE_RANGE * camera.height_m / np.median(ranges):
        run = np.nan_to_num(places[-1] - places[0])
        shown = _shown(np.arctan2(*run), np.arctan2(*rays.T)) if np.hypot(*run) > _STEERAGE_M_S * np.ptp(times) else 1
        ranges = shown * length_m * camera.matrix[0, 0] / np.maximum(boxes[:, 2] - boxes[:, 0], 1)
    elif camera.pitch_deg is None or np.isfinite(ranges).mean() < 0.5:
        return "no_pitch" if camera.pitch_deg is None else "above_horizon"
    valid = np.isfinite(ranges)
    degree = min(1 + int(np.ptp(times) / _BEND_S), valid.sum() - 1, 5)
    trend = np.polynomial.Polynomial.fit(times[valid], np.log(ranges[valid]), degree)
    return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True) * np.exp(trend(times))[:, None])


def _choose_fixes(track: Track, velocity: np.ndarray) -> list[tuple[float, Fix]]:
    """One of each step's rival poses: the sequence that fits the pictures, turns least and points along the track."""
    paths: list[tuple[float, list[tuple[float, Fix]]]] = [(0.0, [])]

    def extended(time_s: float, fix: Fix, own: float) -> tuple[float, list[tuple[float, Fix]]]:
        def turned(path: list[tuple[float, Fix]]) -> float:
            then_s, last = path[-1] if path else (time_s, fix)
            turn_deg = wrap_180(fix.heading_deg - last.heading_deg)
            return min((turn_deg / (_TURN_DEG_S * (1 + time_s - then_s))) ** 2, _MOST_TURN_COST)

        cost, path = min(paths, key=lambda entry: entry[0] + turned(entry[1]))
        return cost + turned(path) + own, [*path, (time_s, fix)]

    def own_cost(fix: Fix, course: float, pace: float) -> float:
        adrift = min((wrap_180(fix.heading_deg - course) / _DRIFT_DEG) ** 2, _MOST_DRIFT_COST)
        return min(_FIT_WORTH * fix.cost, _MOST_FIT_COST) + adrift * pace**2

    for seen, course, pace in zip(track, course_deg(velocity), np.hypot(*velocity.T).clip(0, 1), strict=True):
        paths = [extended(seen.time_s, fix, own_cost(fix, course, pace)) for fix in seen.fixes] or paths
    return min(paths, key=lambda entry: entry[0])[1]


def _guesses(
    times_s: np.ndarray, velocity: np.ndarray, sight_rad: np.ndarray, fixes: Sequence[tuple[float, Fix]]
) -> list[tuple[Helm, np.ndarray]]:
    """The ways of steering to try, each with a first guess of the heading."""
    if fixes:
        seen_rad = np.unwrap(np.radians([fix.heading_deg for _, fix in fixes]))
        return [(SEEN_HELM, np.interp(times_s, [time_s for time_s, _ in fixes], seen_rad))]
    if np.median(np.hypot(*velocity.T)) > _STEERAGE_M_S:
        return [(helm, np.unwrap(np.arctan2(*velocity.T), period=np.pi)) for helm in HELMS]
    return [(HELMS[0], np.unwrap(sight_rad) + off_rad) for off_rad in _LYING_RAD]


def _fit(track: Track, camera: Camera, vessel: Vessel | None) -> Motion | str:
    places = _rough_places(track, camera, vessel.length_m if vessel else None)
    if isinstance(places, str):
        return places
    times = times_of(track)
    path = Path(times[0], times[-1])
    coefficients = path.smoothed(times, places)
    velocity = path.basis(times, 1) @ coefficients
    sight = np.arctan2(*places.T)
    fixes = _choose_fixes(track, velocity)
    pixel_m = float(np.median(np.hypot(*places.T)) / camera.matrix[0, 0])
    widths_m = np.ptp(boxes_of(track)[:, ::2], axis=1) * pixel_m
    terms = HullTerms(camera)
    measured = [terms.fixes(fixes)] if fixes else [terms.boxes(track), *terms.outlines(track, pixel_m)]
    measured += terms.flows(track)
    straight = coefficients @ (1, 1j)  # east and north as one complex number
    motions = []
    evidence = []
    for helm, heading in _guesses(times, velocity, sight, fixes):
        length_m = (vessel and vessel.length_m) or max(float(np.median(widths_m / _shown(heading, sight))), 1)
        constants = np.pad(np.log([length_m, hull.usual_beam_m(length_m)]), (0, CONSTANTS - 2))
        beliefs = Beliefs(path, helm, length_m, float(heading.mean()), float(np.median(np.hypot(*velocity.T))), vessel)
        turn = helm.first_turn_rad * np.linspace(-_BEND, _BEND, path.count)
        bend_m = np.cumsum(np.diff(straight, prepend=straight[0]) * (np.exp(-1j * turn) - 1))
        bent = straight + bend_m - bend_m.mean()
        start = np.concatenate([bent.real, bent.imag, path.smoothed(times, heading) + turn, constants])
        with np.errstate(all="ignore"):
            x, covariance, cost = path.solve(
                start, measured + beliefs.terms, beliefs.rows, beliefs.targets, beliefs.tails
            )
        motion = _read_off(path, x, covariance)
        motions.append(replace(motion, headings=motion.headings if fixes else None))
        evidence.append(beliefs.log_weight - cost + np.linalg.slogdet(covariance)[1] / 2)
    chances = softmax(evidence)
    speeds = np.array([motion.speed_kn for motion in motions])
    variances = np.square([motion.sigma_kn for motion in motions]) + (speeds - chances @ speeds) ** 2
    best = motions[int(chances.argmax())]
    return replace(
        best,
        speed_kn=chances @ speeds,
        sigma_kn=np.sqrt(chances @ variances),
        camera_fit=best.camera_fit if vessel and not fixes and best.has_course.mean() > 0.5 else None,
    )


def _read_off(path: Path, x: np.ndarray, covariance: np.ndarray) -> Motion:
    times = np.linspace(*path.span_s, round(np.ptp(path.span_s) / _GRID_S) + 1)
    basis = path.basis(times)
    rates = path.basis(times, 1)
    states = path.states(x, (basis, rates))
    moving = slice(0, 2 * path.count)
    turning = slice(2 * path.count, 3 * path.count)
    camera = slice(3 * path.count + CAMERA, None)
    length = 3 * path.count + LOG_LENGTH
    planar = covariance[moving, moving]

    def sigmas(slopes: np.ndarray, block: np.ndarray) -> np.ndarray:
        return np.sqrt(np.abs(np.sum(slopes @ block * slopes, axis=1)))

    def sigmas_along(direction: np.ndarray, weights: np.ndarray) -> np.ndarray:
        unit = direction / np.maximum(np.linalg.norm(direction, axis=1, keepdims=True), np.finfo(float).eps)
        return sigmas(np.hstack([unit[:, :1] * weights, unit[:, 1:] * weights]), planar)

    place = states[:, :2]
    velocity = states[:, 3:]
    speed_kn = np.hypot(*velocity.T) / KNOT_M_S
    sideways_kn = sigmas_along(velocity[:, ::-1] * (1, -1), rates) / KNOT_M_S
    # Doubt across the course adds to the speed only at second order, until it is as large as the speed itself.
    sigma_kn = np.hypot(sigmas_along(velocity, rates) / KNOT_M_S, np.hypot(speed_kn, sideways_kn) - speed_kn)
    resting = chance_of_rest(path, x, covariance, times)
    # The speed is either as fitted or nothing, and two sigmas always reach the fit.
    if_moving = sigma_kn**2 + resting * speed_kn**2
    if_resting = np.minimum(sigma_kn, _CREEP_KN) ** 2 + resting * (speed_kn / 2) ** 2
    length_sigma = math.sqrt(abs(covariance[length, length]))
    # A ship at rest may lie at any angle, so its width in the picture says little about its length.
    has_length = resting.mean() < 0.5 or length_sigma < _SIZE_SLACK
    heading_sigma = sigmas(basis, covariance[turning, turning])
    return Motion(
        times,
        place,
        velocity * (1 - resting[:, None]),
        (1 - resting) * speed_kn,
        np.sqrt((1 - resting) * if_moving + resting * if_resting),
        has_course=(speed_kn > 2 * sideways_kn) & (resting < 0.5),
        range_sigma=float(np.median(sigmas_along(place, basis) / np.hypot(*place.T))),
        length_m=math.exp(min(x[length], 8)) if has_length else None,
        length_sigma=length_sigma,
        headings=Headings(times, *np.degrees([states[:, 2], heading_sigma, 60 * rates @ x[turning]])),
        camera_fit=(x[camera], covariance[camera, camera]),
    )
