"""Headings from a mask alone: the fit, the paper's search, and the waterline."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from shiplab.geometry.angles import wrap_360
from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.library.library import Library
from shiplab.matching import templates, verdict, waterline
from shiplab.matching.evidence import without_specks
from shiplab.matching.fit import Candidate, Fleet, fit_fleet
from shiplab.media.images import iou, mask_box
from shiplab.pipelines.heading_result import Alternative, HeadingResult
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.silhouette import AS_DRAWN, silhouette

_WIDEST_RANGE_SIGMA = 0.05
_LEAST_NOTED_CHANGE = 0.05  # of a proportion, or of the picture's shape


def _outlines(mask: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0])


def heed_mesh(result: HeadingResult, mesh: ShipMesh | None, facts: Sequence[str] = ("up", "bow")) -> HeadingResult:
    """Withhold what rests on a guess about the mesh's length or these `facts`."""
    for fact in facts:
        if mesh and not mesh.is_certain(fact):
            result = result.noting(f"the mesh's {fact} direction was a guess; render it again with --{fact}.")
            result = replace(result, status="ambiguous") if result.status in ("ok", "approximate") else result
    if mesh and "bow" in facts and not mesh.is_certain("bow") and result.heading_deg is not None:
        result = replace(
            result,
            alternatives=(Alternative(wrap_360(result.heading_deg + 180), result.score or 0), *result.alternatives),
        )
    if mesh and not mesh.is_certain("length"):
        note = "range and draft need the ship's size; render it again with --length."
        result = replace(result, range_m=None, draft_m=None).noting(note)
    return result


def fleet_verdict(fleet: Fleet, ships: int) -> tuple[str, str | None]:
    """The status of the best of so many ships, and the reason unless it is `ok`."""
    best = fleet[0][1][0]
    status, message = verdict.verdict(fleet[0][1])
    if status == "poor_fit" and ships > 1:
        return status, f"none of the {ships} ships fits. For the nearest, {message}"
    if status == "ok" and len(fleet) > 1 and verdict.is_as_good(fleet[1][1][0], best):
        return "ambiguous", f"{fleet[1][0].name} fits about as well."
    return status, message


def with_fit(
    base: HeadingResult, mask: np.ndarray, library: Library, fit: Candidate, camera: Camera | None
) -> HeadingResult:
    """A record with a fit's figures and outline. Its status is left as it is."""
    mesh = library.require_mesh("the fit")
    drawn = silhouette(library.fit_index.mesh, fit.camera, fit.pose, proportions=fit.proportions)
    left, top, width, height = cv2.boundingRect(cv2.bitwise_or(drawn, mask))
    window = np.s_[top : top + height, left : left + width]
    is_as_drawn = np.allclose(fit.proportions, AS_DRAWN, atol=_LEAST_NOTED_CHANGE)
    result = replace(
        base,
        library=library.name,
        match=None if base.status == "poor_fit" else "ship" if is_as_drawn else "class",
        score=fit.score,
        iou=iou(drawn[window] > 0, mask[window] > 127),
        heading_deg=fit.pose.heading_deg,
        heading_sigma_deg=min(fit.sigma_deg, 180.0),
        aspect_deg=fit.pose.aspect_deg,
        bearing_deg=fit.pose.bearing_deg,
        range_m=fit.pose.range_m,
        draft_m=mesh.draft_m * fit.proportions[2] + fit.pose.sink_m,
        fitted=_outlines(drawn),
    )
    if result.match == "class":
        _, beam, height = (factor - 1 for factor in fit.proportions)
        result = result.noting(f"only the class matches: beam is {beam:+.0%} and height {height:+.0%} of the mesh's.")
    if abs(fit.stretch - 1) > _LEAST_NOTED_CHANGE and base.status != "poor_fit":
        result = result.noting(f"the picture seems stretched to {fit.stretch:.2f} times its height.")
    if camera is None and fit.range_sigma > _WIDEST_RANGE_SIGMA and mesh.is_certain("length"):
        result = replace(result, range_m=None).noting("the picture does not fix the lens, so range needs --camera.")
    return result


def by_fit(base: HeadingResult, mask: np.ndarray, libraries: Sequence[Library], camera: Camera | None) -> HeadingResult:
    """The default method, over one library or a fleet."""
    fleet = fit_fleet(mask, libraries, camera)
    if (
        camera is None
        and len(libraries) == 1
        and (own := libraries[0].camera)
        and mask.shape == (libraries[0].size_px,) * 2
    ):
        # A square of the templates' size may be the library's own frame, stretched as they are.
        stretched = fit_fleet(mask, libraries, own.resized((mask.shape[1], mask.shape[0])))
        fleet = min(fleet, stretched, key=lambda found: found[0][1][0].cost if found else np.inf)
    if not fleet:
        return replace(base, status="poor_fit", message="the mask has too little outline inside the frame to fit.")
    library, candidates = fleet[0]
    status, message = fleet_verdict(fleet, len(libraries))
    rivals = tuple(Alternative(rival.pose.heading_deg, rival.score) for rival in verdict.rivals_of(candidates))
    result = replace(base, status=status, message=message, alternatives=rivals)
    return heed_mesh(with_fit(result, mask, library, candidates[0], camera), library.mesh)


def by_templates(base: HeadingResult, mask: np.ndarray, library: Library, camera: Camera | None) -> HeadingResult:
    """One of the paper's methods, which take the ship to be dead ahead at the library's range."""
    match = templates.match_templates(mask, library, base.method, camera)
    bearing_deg = wrap_360(camera.azimuth_deg or 0.0) if camera else 0.0
    best, *rivals = (
        Pose.from_aspect(float(library.aspects_deg[peak]), library.range_m or 0, bearing_deg) for peak in match.peaks
    )
    scores = match.scores[match.peaks].tolist()
    if camera and library.mesh:
        drawn = silhouette(
            library.mesh, replace(camera, height_m=library.camera.height_m if library.camera else camera.height_m), best
        )
    else:
        drawn = cv2.resize(library.template(match.peaks[0]), mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    result = replace(
        base,
        status=match.status,
        message=match.message,
        library=library.name,
        score=scores[0],
        iou=match.iou,
        heading_deg=best.heading_deg,
        aspect_deg=best.aspect_deg,
        bearing_deg=bearing_deg,
        fitted=_outlines(drawn),
        alternatives=tuple(
            Alternative(pose.heading_deg, score) for pose, score in zip(rivals, scores[1:], strict=True)
        ),
    )
    return heed_mesh(result.noting("this method measures no sigma, range or draft."), library.mesh)


def by_waterline(base: HeadingResult, mask: np.ndarray, camera: Camera) -> HeadingResult:
    """Without a library: the hull's axis, both ways."""
    axis = waterline.hull_axis(mask, camera)
    if isinstance(axis, str):
        return replace(base, status="poor_fit", message=axis)
    return replace(
        base,
        status="ambiguous",
        message="without a library only the hull's axis is known, not which end is the bow.",
        heading_deg=axis.direction_deg,
        heading_sigma_deg=axis.sigma_deg,
        bearing_deg=axis.bearing_deg,
        score=axis.straight_share,
        alternatives=(Alternative(axis.direction_deg + 180, axis.straight_share),),
        fitted=(np.rint(camera.distort(axis.ends_px)).astype(np.int32)[:, None],),
    )


def located(base: HeadingResult, mask: np.ndarray) -> HeadingResult:
    """A record with the box of the ship in a uint8 mask, or with the status that says why it cannot be measured."""
    if (found := without_specks(mask)) is None or (box := mask_box(found[0] > 127)) is None:
        return replace(base, status="no_ship", message="no ship was found.")
    part, left, top = found
    base = replace(base, box_px=(box[0] + left, box[1] + top, box[2] + left, box[3] + top))
    if part.shape == mask.shape and np.mean(part > 127) > 0.95:
        return replace(base, status="poor_fit", message="the mask fills the frame, so it has no outline.")
    return base


def measure(
    base: HeadingResult, mask: np.ndarray, libraries: Sequence[Library], camera: Camera | None
) -> HeadingResult:
    """Fill in a record from one ship's uint8 mask, by the record's method."""
    base = located(base, mask)
    if base.status != "ok":
        return base
    if not libraries:
        assert camera is not None
        return by_waterline(base, mask, camera)
    if base.method == "fit":
        return by_fit(base, mask, libraries, camera)
    found = without_specks(mask)
    assert found is not None
    part, left, top = found
    clean = np.zeros_like(mask)
    clean[top : top + len(part), left : left + part.shape[1]] = part
    return max(
        (by_templates(base, clean, library, camera) for library in libraries), key=lambda result: result.score or 0
    )
