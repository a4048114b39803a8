"""A track's position and speed over time: by fitting a hull, or by the speed paper's displacement over time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from shiplab.formats.ais import Vessel
from shiplab.geometry.angles import wrap_180, wrap_360
from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import pixels_to_sea
from shiplab.geometry.site import KNOT_M_S
from shiplab.tracking import hull
from shiplab.tracking.hull_terms import CAMERA, CONSTANTS, LOG_LENGTH, HullTerms
from shiplab.tracking.motion import HELMS, SEEN_HELM, Beliefs, chance_of_rest
from shiplab.tracking.samples import Fix, Sample, interpolated
from shiplab.tracking.smoother import Path

METHODS = ("hull", "paper")
PAPER_STEP_S = 1.0
_CREEP_KN = 0.2  # what may pass for rest
_CAUTION = 1.25  # how far an outlined ship's fit overstates its errors, the camera's aside, as measured on renders


@dataclass(frozen=True, slots=True)
class Estimate:
    """Arrays over the times asked for. Heading, turn and drift are known only with a library."""

    place_m: np.ndarray
    speed_kn: np.ndarray
    sigma_kn: np.ndarray
    course_deg: np.ndarray
    mean_sigma_kn: float
    range_sigma: float  # as a share of the range
    length_m: float | None = None
    length_sigma: float = math.inf  # as a share of the length
    heading_deg: np.ndarray | None = None
    heading_sigma_deg: np.ndarray | None = None
    turn_deg_per_min: np.ndarray | None = None


def _course(velocity: np.ndarray) -> np.ndarray:
    return wrap_360(np.degrees(np.arctan2(velocity[:, 0], velocity[:, 1])))


def paper_speed(samples: Sequence[Sample], camera: Camera, times_s: np.ndarray) -> Estimate | str:
    """The box's bottom centre on the water, differenced over a second. Its sigma is that of a pixel at each end."""
    known, feet = np.array([s.time_s for s in samples]), hull.feet(np.array([s.box for s in samples]))
    places, lower = pixels_to_sea(camera, feet), pixels_to_sea(camera, feet + (0, 1))
    if camera.pitch_deg is None or not (valid := np.isfinite(places[:, 0])).any():
        return "no_pitch" if camera.pitch_deg is None else "above_horizon"
    known, places, pixel_m = known[valid], places[valid], np.linalg.norm(places - lower, axis=1)[valid]
    if known[-1] - known[0] < PAPER_STEP_S:
        return "too_short"
    earlier = np.clip(times_s - PAPER_STEP_S / 2, known[0], known[-1] - PAPER_STEP_S)
    velocity = (
        interpolated(earlier + PAPER_STEP_S, known, places) - interpolated(earlier, known, places)
    ) / PAPER_STEP_S
    sigma = math.sqrt(2) * np.interp(times_s, known, pixel_m) / PAPER_STEP_S / KNOT_M_S
    range_sigma = float(np.median(pixel_m / np.linalg.norm(places, axis=1)))
    return Estimate(
        interpolated(times_s, known, places),
        np.linalg.norm(velocity, axis=1) / KNOT_M_S,
        sigma,
        _course(velocity),
        float(sigma.mean()),
        range_sigma,
    )


def _rough_places(samples: Sequence[Sample], camera: Camera, length_m: float | None) -> np.ndarray | str:
    """A first guess for each sample. Range comes from a fitted hull, the waterline or the known length."""
    boxes = np.array([s.box for s in samples])
    rays, times = camera.rays(hull.feet(boxes)), np.array([s.time_s for s in samples])
    ranges = np.linalg.norm(pixels_to_sea(camera, hull.feet(boxes)), axis=1)
    if fixed := [(s.time_s, s.fixes[0].range_m) for s in samples if s.fixes]:
        ranges = np.interp(times, *np.transpose(fixed))
    else:
        sigma_deg = math.sqrt(hull.camera_covariance(camera)[1, 1]) + math.degrees(1.5 / camera.matrix[1, 1])
        if length_m and not np.degrees(camera.height_m / np.median(ranges)) > 3 * sigma_deg:
            ranges = length_m * camera.matrix[0, 0] / np.maximum(boxes[:, 2] - boxes[:, 0], 1)
        elif camera.pitch_deg is None or np.isfinite(ranges).mean() < 0.5:
            return "no_pitch" if camera.pitch_deg is None else "above_horizon"
    valid = np.isfinite(ranges)
    trend = np.polynomial.Polynomial.fit(
        times[valid], np.log(ranges[valid]), min(1 + int(np.ptp(times) / 40), valid.sum() - 1, 5)
    )
    return np.asarray(rays[:, :2] / np.linalg.norm(rays[:, :2], axis=1, keepdims=True) * np.exp(trend(times))[:, None])


def _choose_fixes(samples: Sequence[Sample], velocity: np.ndarray) -> list[tuple[float, Fix]]:
    """One of each sample's rival poses: the sequence that fits the pictures, turns least and points along the track."""
    steps = [(s, v) for s, v in zip(samples, velocity, strict=True) if s.fixes]
    paths: list[tuple[float, list[tuple[float, Fix]]]] = [(0.0, [])]
    for sample, motion in steps:
        extended = []
        for fix in sample.fixes:
            adrift = wrap_180(fix.heading_deg - float(_course(motion[None])[0]))
            own = min(0.3 * fix.cost, 10) + min((adrift / 20) ** 2, 12) * min(float(np.linalg.norm(motion)), 1) ** 2
            turns = [
                min((wrap_180(fix.heading_deg - p[-1][1].heading_deg) / (3 + 3 * (sample.time_s - p[-1][0]))) ** 2, 40)
                if p
                else 0
                for _, p in paths
            ]
            cost, path = min(
                ((cost + turn, path) for (cost, path), turn in zip(paths, turns, strict=True)),
                key=lambda entry: entry[0],
            )
            extended.append((cost + own, [*path, (sample.time_s, fix)]))
        paths = extended
    return min(paths, key=lambda entry: entry[0])[1]


def hull_speed(
    samples: Sequence[Sample], camera: Camera, times_s: np.ndarray, vessel: Vessel | None = None
) -> Estimate | str:
    """Fit a hull of constant size along a smooth path. Returns the reason instead where no fit can be made.

    `vessel` gives the size where AIS or a library knows it; its reported positions and speeds are never used. A size
    that the geometry contradicts is dropped, since it may be mistyped, or the detector may see only part of the ship.
    """
    if vessel and vessel.length_m and not any(sample.fixes for sample in samples):
        free = _fit_hull(samples, camera, times_s, None)
        if (
            isinstance(free, Estimate)
            and free.length_m
            and abs(math.log(free.length_m / vessel.length_m)) > 0.03 + 2.5 * free.length_sigma
        ):
            return free
    return _fit_hull(samples, camera, times_s, vessel)


def _fit_hull(samples: Sequence[Sample], camera: Camera, times_s: np.ndarray, vessel: Vessel | None) -> Estimate | str:
    known = np.array([s.time_s for s in samples])
    if len(samples) < 3 or known[-1] - known[0] < 1:
        return "too_short"
    places = _rough_places(samples, camera, vessel.length_m if vessel else None)
    if isinstance(places, str):
        return places
    path, terms = Path(known[0], known[-1]), HullTerms(camera)
    basis, bend = path.basis(known), np.diff(np.eye(path.count), 2, axis=0)

    def smoothed(values: np.ndarray) -> np.ndarray:
        return np.linalg.solve(basis.T @ basis + 30 * len(known) / path.count * bend.T @ bend, basis.T @ values)

    coefficients = smoothed(places)
    velocity = path.basis(known, 1) @ coefficients
    speed, sight = np.linalg.norm(velocity, axis=1), np.arctan2(*places.T)
    fixes = _choose_fixes(samples, velocity)
    if fixes:
        seen = np.interp(known, [t for t, _ in fixes], np.unwrap(np.radians([fix.heading_deg for _, fix in fixes])))
        guesses = [(SEEN_HELM, seen)]
    elif np.median(speed) > 0.5:
        guesses = [(helm, np.unwrap(np.arctan2(*velocity.T), period=np.pi)) for helm in HELMS]
    else:  # too slow to show its course: it may lie across the view, or be creeping along it
        guesses = [(HELMS[0], np.unwrap(sight) + off_rad) for off_rad in (1.4, 0)]
    pixel_m = float(np.median(np.linalg.norm(places, axis=1)) / camera.matrix[0, 0])
    widths_m = np.array([s.box[2] - s.box[0] for s in samples]) * pixel_m
    measured = [terms.fixes(fixes)] if fixes else [terms.boxes(samples), *terms.outlines(samples, pixel_m)]
    measured += terms.flows(samples, known[0])
    caution = _CAUTION if not fixes and sum(bool(s.outline) for s in samples) >= 0.5 * np.ptp(known) else 1.0
    estimates, evidence = [], []
    straight = coefficients @ (1, 1j)  # east and north as one complex number
    legs = np.diff(straight, prepend=straight[0])
    for helm, heading in guesses:
        shown = 0.2 + 0.8 * np.abs(np.sin(heading - sight))  # of the length
        length_m = (vessel and vessel.length_m) or max(float(np.median(widths_m / shown)), 1)
        constants = np.pad(np.log([length_m, hull.usual_beam_m(length_m)]), (0, CONSTANTS - 2))
        beliefs = Beliefs(path, helm, length_m, float(heading.mean()), float(np.median(speed)), vessel)
        turn = helm.first_turn_rad * np.linspace(-0.6, 0.6, path.count)
        bend_m = np.cumsum(legs * (np.exp(-1j * turn) - 1))
        bent = straight + bend_m - bend_m.mean()
        start = np.concatenate([bent.real, bent.imag, smoothed(heading) + turn, constants])
        with np.errstate(all="ignore"):
            x, covariance, cost = path.solve(
                start, measured + beliefs.terms, beliefs.rows, beliefs.targets, beliefs.tails
            )
        estimates.append(_read_off(path, x, covariance, np.clip(times_s, *path.span_s), bool(fixes), caution))
        evidence.append(beliefs.log_weight - cost + np.linalg.slogdet(covariance)[1] / 2)
    return _blend(estimates, softmax(evidence))


def _blend(estimates: Sequence[Estimate], chances: np.ndarray) -> Estimate:
    """The likeliest estimate, with the speed of them all. Their disagreement adds to its sigma."""
    speeds = np.array([estimate.speed_kn for estimate in estimates])
    apart = speeds - chances @ speeds
    return replace(
        estimates[int(chances.argmax())],
        speed_kn=chances @ speeds,
        sigma_kn=np.sqrt(chances @ (np.square([e.sigma_kn for e in estimates]) + apart**2)),
        mean_sigma_kn=math.sqrt(chances @ (np.square([e.mean_sigma_kn for e in estimates]) + apart.mean(1) ** 2)),
    )


def _or_at_rest(sigma_kn: np.ndarray | float, speed_kn: np.ndarray, resting: np.ndarray) -> np.ndarray:
    """The sigma of a speed that is either as fitted or, with this chance, nothing. Two of it always reach the fit."""
    moving = np.square(sigma_kn) + resting * speed_kn**2
    still = np.minimum(sigma_kn, _CREEP_KN) ** 2 + resting * (speed_kn / 2) ** 2
    return np.asarray(np.sqrt((1 - resting) * moving + resting * still))


def _read_off(
    path: Path, x: np.ndarray, covariance: np.ndarray, times_s: np.ndarray, with_heading: bool, caution: float
) -> Estimate:
    count, (basis, rates) = path.count, (path.basis(times_s, order) for order in (0, 1))
    states, planar = path.states(x, (basis, rates)), covariance[: 2 * count, : 2 * count]
    camera = slice(3 * count + CAMERA, None)
    cameras_share = covariance[: 2 * count, camera] @ np.linalg.solve(
        covariance[camera, camera], covariance[camera, : 2 * count]
    )
    planar = cameras_share + (planar - cameras_share) / caution**2

    def along(direction: np.ndarray, weights: np.ndarray) -> np.ndarray:
        unit = direction / np.maximum(np.linalg.norm(direction, axis=1, keepdims=True), 1e-12)
        return np.hstack([unit[:, :1] * weights, unit[:, 1:] * weights])

    def sigmas(slopes: np.ndarray, block: np.ndarray) -> np.ndarray:
        return np.sqrt(np.abs(np.sum(slopes @ block * slopes, axis=1)))

    velocity, speed = states[:, 3:], np.linalg.norm(states[:, 3:], axis=1)
    slopes, sideways = along(velocity, rates), sigmas(along(velocity[:, ::-1] * (1, -1), rates), planar)
    # Doubt across the course adds to the speed only at second order, until it is as large as the speed itself.
    second_order = np.hypot(speed, sideways) - speed
    sigma = np.hypot(sigmas(slopes, planar), second_order) / KNOT_M_S
    mean_sigma = math.hypot(sigmas(slopes.mean(0, keepdims=True), planar)[0], second_order.mean()) / KNOT_M_S
    range_sigma = float(np.median(sigmas(along(states[:, :2], basis), planar) / np.linalg.norm(states[:, :2], axis=1)))
    resting = chance_of_rest(path, x, covariance, times_s)
    course = np.where((speed > 2 * sideways) & (resting < 0.5), _course(velocity), np.nan)
    length_sigma = math.sqrt(abs(covariance[3 * count + LOG_LENGTH, 3 * count + LOG_LENGTH]))
    # A ship at rest may lie at any angle, so its width in the picture says little about its length.
    has_length = resting.mean() < 0.5 or length_sigma < 0.03
    found = (
        states[:, :2],
        (1 - resting) * speed / KNOT_M_S,
        _or_at_rest(sigma, speed / KNOT_M_S, resting),
        course,
        float(_or_at_rest(mean_sigma, speed / KNOT_M_S, resting).mean()),
        range_sigma,
        math.exp(min(x[3 * count + LOG_LENGTH], 8)) if has_length else None,
        length_sigma,
    )
    if not with_heading:
        return Estimate(*found)
    turning = slice(2 * count, 3 * count)
    return Estimate(
        *found,
        wrap_360(np.degrees(states[:, 2])),
        np.degrees(sigmas(basis, covariance[turning, turning])),
        60 * np.degrees(rates @ x[turning]),
    )
