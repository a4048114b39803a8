"""Headings from a photo: its ship's appearance, sharpened by whatever else is known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shiplab.geometry.angles import wrap_180, wrap_360
from shiplab.geometry.camera import Camera
from shiplab.library.library import Library
from shiplab.matching import verdict, waterline
from shiplab.matching.fit import Candidate, Fitting, Fleet
from shiplab.matching.polish import polished
from shiplab.media.images import resize
from shiplab.pipelines.heading_blend import Direction, blend
from shiplab.pipelines.heading_outline import fleet_verdict, heed_mesh, located, with_fit
from shiplab.pipelines.heading_result import Alternative, HeadingResult
from shiplab.pipelines.heading_sightings import Sighting
from shiplab.vision.viewpoint import CLEAR_APPEARANCE_CHANCE, SAME_DIRECTION_DEG, AspectBelief, Peak

LEAST_SHIP_CHANCE = 0.5
_CLEAR_FIT_CHANCE = 0.9  # for `approximate`
_CERTAIN_CHANCE = 0.98  # for `ok`
_LEAST_RIVAL_CHANCE = 0.01
_LEAST_TRIED_CHANCE = 0.05
_GUESSED_FOCAL_WIDTHS = 1.5
_GUESSED_BEARING_SIGMA = 0.6  # as a share of the bearing, when the lens is a guess
_WATERLINE_MISLEADS = 0.5  # wakes, reflections and quays often pass for it
_ROUGH_FIT_SHARE = 0.5  # of misleading fits, which are still right to within about
_ROUGH_FIT_DEG = 25.0
_COARSE_SHIP_PX = 200
_MARGIN_ODDS = 5.0  # the logarithm of the odds that `verdict.needed_margin` stands for


def _bearing(box: np.ndarray, size: tuple[int, int], camera: Camera | None, focal_px: float | None) -> Peak:
    """The direction of a box's foot, and its sigma."""
    lens = camera or Camera(size, focal_px or _GUESSED_FOCAL_WIDTHS * max(size), 1)
    east, north, _ = lens.rays(np.array([[(box[0] + box[2]) / 2, box[3]]]))[0]
    bearing = math.degrees(math.atan2(east, north))
    return Peak(wrap_360(bearing), 0.0 if camera or focal_px else _GUESSED_BEARING_SIGMA * abs(bearing), 1.0)


def _answered(base: HeadingResult, directions: Sequence[Direction], bearing: Peak, can_be_ok: bool) -> HeadingResult:
    """A record with the likeliest direction, its rivals, and the status that they earn."""
    best, *others = directions
    rivals = tuple(
        Alternative(wrap_360(bearing.aspect_deg + 180 - other.aspect_deg), other.chance)
        for other in others
        if other.chance > _LEAST_RIVAL_CHANCE
    )
    sigma = math.hypot(best.sigma_deg, bearing.sigma_deg)
    clear_chance = _CLEAR_FIT_CHANCE if base.method == "fit" else CLEAR_APPEARANCE_CHANCE
    message = None
    if can_be_ok and best.chance > _CERTAIN_CHANCE and sigma < verdict.OK_SIGMA_DEG:
        status = "ok"
    elif best.chance > clear_chance and sigma <= verdict.APPROXIMATE_SIGMA_DEG:
        status = "approximate"
        sigma = max(sigma, verdict.OK_SIGMA_DEG)
    elif rivals:
        status = "ambiguous"
        message = f"a heading of {rivals[0].heading_deg:.0f} deg is possible too."
    else:
        status = "ambiguous"
        message = "the picture shows too little of the ship to tell."
    return replace(
        base,
        status=status,
        message=message,
        heading_deg=wrap_360(bearing.aspect_deg + 180 - best.aspect_deg),
        heading_sigma_deg=sigma,
        aspect_deg=best.aspect_deg,
        bearing_deg=bearing.aspect_deg,
        score=best.chance,
        alternatives=rivals,
    )


def _is_ship(belief: AspectBelief) -> bool:
    return belief.ship_chance >= LEAST_SHIP_CHANCE and belief.box is not None


def _seen(base: HeadingResult, belief: AspectBelief) -> HeadingResult:
    """A record with the box and outline of what the network saw, or `no_ship`."""
    if belief.box is None or not _is_ship(belief):
        return replace(base, status="no_ship", message="no ship was found.")
    left, top, right, bottom = belief.box.tolist()
    return replace(base, method="appearance", box_px=(left, top, right, bottom), fitted=belief.outline)


def by_appearance(
    base: HeadingResult, sighting: Sighting, belief: AspectBelief, camera: Camera | None, focal_px: float | None = None
) -> HeadingResult:
    """Without a library. The waterline is heeded where it is the sharper of the two, and agrees."""
    base = _seen(base, belief)
    if base.box_px is None:
        return base
    bearing = _bearing(np.array(base.box_px), sighting.image.shape[1::-1], camera, focal_px)
    readings = []
    if camera and isinstance(axis := waterline.hull_axis(sighting.mask, camera), waterline.Axis):
        sigma = math.hypot(axis.sigma_deg, axis.camera_sigma_deg)
        aspect = bearing.aspect_deg - axis.direction_deg
        if sigma < belief.sigma_deg:
            readings = [Peak(wrap_360(aspect + turn), sigma, (1 - _WATERLINE_MISLEADS) / 2) for turn in (0, 180)]
    directions = blend(belief.peaks, readings)
    method = "appearance" if directions[0].reading is None else "waterline"
    return _answered(replace(base, method=method), directions, bearing, can_be_ok=False)


def _readings(fleet: Fleet, has_camera: bool) -> tuple[list[Peak], list[tuple[Library, Candidate]]]:
    """Every fit as an aspect with its chance, and the fit behind each; then all again as rough guides.

    A guessed bow may be the stern.
    """
    best = fleet[0][1][0]
    readings = []
    fits = []
    for library, candidates in fleet:
        turns = (0,) if library.require_mesh("the fit").is_certain("bow") else (0, 180)
        for fit in candidates:
            odds = math.exp(-_MARGIN_ODDS * (fit.cost - best.cost) / verdict.needed_margin(best)) / len(turns)
            readings += [Peak(wrap_360(fit.pose.aspect_deg + turn), fit.sigma_deg, odds) for turn in turns]
            fits += [(library, fit)] * len(turns)
    total = sum(reading.chance for reading in readings)
    misleads = verdict.misleading_chance(fleet[0][1], has_camera)
    sharp = [replace(one, chance=one.chance / total * (1 - misleads)) for one in readings]
    rough = [Peak(one.aspect_deg, _ROUGH_FIT_DEG, one.chance / total * misleads * _ROUGH_FIT_SHARE) for one in readings]
    return sharp + rough, fits


def _needs_a_start(peak: Peak, best: Candidate) -> bool:
    is_covered = abs(wrap_180(peak.aspect_deg - best.pose.aspect_deg)) < peak.sigma_deg and verdict.is_like_mesh(best)
    return peak.chance > _LEAST_TRIED_CHANCE and not is_covered


def _confirms(belief: AspectBelief, best: Candidate) -> bool:
    """Whether a belief is of a ship, and gives the fit nowhere else to look."""
    return _is_ship(belief) and not any(_needs_a_start(peak, best) for peak in belief.peaks)


def _coarse_fitting(
    mask: np.ndarray, ship_px: float, libraries: Sequence[Library], camera: Camera | None, focal_px: float | None
) -> Fitting:
    """The fit on a small copy of a mask. Its tolerances are in pixels, so there it forgives a mesh far more."""
    scale = _COARSE_SHIP_PX / ship_px
    width, height = (max(round(side * scale), 1) for side in mask.shape[::-1])
    small_camera = camera.resized((width, height)) if camera else None
    return Fitting(resize(mask, (width, height)), libraries, small_camera, focal_px=focal_px and focal_px * scale)


def _polished(fleet: Fleet, sighting: Sighting) -> Fleet:
    """The fleet with its best fit finished on the picture, if that is noisy."""
    if not fleet:
        return fleet
    (library, (best, *rivals)), *others = fleet
    return [(library, [polished(best, library.fit_index.mesh, sighting.image), *rivals]), *others]


def _either_end(belief: AspectBelief) -> AspectBelief:
    turned = np.roll(belief.probabilities, len(belief.probabilities) // 2)
    return AspectBelief((belief.probabilities + turned) / 2)


def _fit_behind(direction: Direction, readings: Sequence[Peak]) -> int:
    """The number of the reading behind a direction; or of the best that agrees with it; or else of the nearest."""
    if direction.reading is not None:
        return direction.reading
    offsets = np.abs(wrap_180(np.array([reading.aspect_deg for reading in readings]) - direction.aspect_deg))
    return int(np.argmin(np.maximum(offsets, SAME_DIRECTION_DEG)))


@dataclass(frozen=True, slots=True)
class _Photo:
    """One sighting, and the lens that it was seen through. `outlined` is a record with its mask's box."""

    base: HeadingResult
    outlined: HeadingResult
    sighting: Sighting
    camera: Camera | None
    focal_px: float | None

    def alone(self, belief: AspectBelief) -> HeadingResult:
        """The record from appearance alone."""
        return by_appearance(self.base, self.sighting, belief, self.camera, self.focal_px)


def _blended(photo: _Photo, belief: AspectBelief, fleet: Fleet) -> HeadingResult:
    """The record from fits and appearance together."""
    readings, fits = _readings(fleet, photo.camera is not None)
    directions = blend((_either_end(belief) if fleet[0][0].is_double_ended else belief).peaks, readings)
    reading = _fit_behind(directions[0], readings)
    library, fit = fits[reading % len(fits)]
    mask = photo.sighting.mask
    whole_frame = replace(fit, camera=fit.camera.resized((mask.shape[1], len(mask))))
    fitted = with_fit(photo.outlined, mask, library, whole_frame, photo.camera)
    is_loose = directions[0].reading is None or reading >= len(fits)
    is_another = verdict.is_another_ship(fit, fitted.iou or 0)
    if is_loose or is_another:
        alone = photo.alone(belief)
        if alone.status == "no_ship":
            return alone
        if is_another:
            subject = "the library's ship" if len(fleet) == 1 else "any ship of the fleet"
            message = f"the outline is not that of {subject}, so this heading is from appearance alone."
            return replace(alone, status="poor_fit", message=message, iou=fitted.iou, library=library.name)
        result = _answered(alone, directions, Peak(alone.bearing_deg or 0, 0, 1), can_be_ok=False)
        result = replace(result, library=library.name, match="class", iou=fitted.iou)
        return result.noting("only the class matches, so the heading is mostly from appearance.")
    is_like = verdict.is_like_mesh(fit)
    result = _answered(fitted, directions, Peak(fit.pose.bearing_deg, 0, 1), can_be_ok=is_like).noting(fitted.message)
    if not is_like and result.match == "ship":
        result = replace(result, match="class").noting("only the class matches: parts of the outline differ.")
    twins = [other.name for other, (rival, *_) in fleet if other is not library and verdict.is_as_good(rival, fit)]
    if twins:
        result = replace(result, match="class").noting(f"{twins[0]} fits about as well.")
    return heed_mesh(result, library.mesh, ["up"])


def by_fit_and_appearance(
    base: HeadingResult,
    sighting: Sighting,
    libraries: Sequence[Library],
    camera: Camera | None,
    focal_px: float | None = None,
) -> HeadingResult:
    """With libraries. A fit that leaves no doubt needs only a glance to confirm it, and through a known lens none."""
    mask = sighting.mask
    outlined = located(base, mask)
    fitting = Fitting(mask, libraries, camera, focal_px=focal_px)
    fleet = _polished(fitting.fleet(), sighting) if outlined.status == "ok" else []
    if fleet and camera and fleet_verdict(fleet, len(libraries))[0] == "ok":
        library, (fit, *_) = fleet[0]
        rivals = tuple(Alternative(rival.pose.heading_deg, rival.score) for rival in verdict.rivals_of(fleet[0][1]))
        result = heed_mesh(with_fit(replace(outlined, alternatives=rivals), mask, library, fit, camera), library.mesh)
        if result.status == "ok":
            return result
    photo = _Photo(base, outlined, sighting, camera, focal_px)
    if fleet and fleet_verdict(fleet, len(libraries))[0] == "ok":
        for belief in sighting.appearances():
            if _confirms(belief, fleet[0][1][0]) and (result := _blended(photo, belief, fleet)).status == "ok":
                return result
    else:
        belief = sighting.appearance()
    if not fleet or (not _is_ship(belief) and not verdict.is_like_mesh(fleet[0][1][0])):
        alone = photo.alone(belief)
        return alone if alone.status == "no_ship" else alone.noting("the ship's outline could not be fitted.")
    best = fleet[0][1][0]
    ship_px = float(np.ptp(np.reshape(outlined.box_px or (), (2, 2)), axis=0).max())
    if not verdict.is_like_mesh(best) and ship_px > 1.3 * _COARSE_SHIP_PX:
        fitting = _coarse_fitting(mask, ship_px, libraries, camera, focal_px)
    fitting.try_near([peak.aspect_deg for peak in belief.peaks if _needs_a_start(peak, best)])
    return _blended(photo, belief, _polished(fitting.fleet(), sighting) or fleet)
