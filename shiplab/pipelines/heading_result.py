"""A heading's record, and each method's way of filling it in from a mask."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from shiplab.geometry.angles import wrap_360
from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.library.library import Library
from shiplab.matching import templates, verdict, waterline
from shiplab.matching.fit import Candidate, fit_fleet
from shiplab.media.images import iou
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.silhouette import silhouette


@dataclass(frozen=True, slots=True)
class Alternative:
    """A rival heading."""

    heading_deg: float
    score: float


@dataclass(frozen=True, slots=True)
class HeadingResult:
    """One ship in one picture. What cannot be known is None, and `message` says why.

    `status` is `ok`, `ambiguous`, `poor_fit`, `no_ship` or `error`. `fitted` is the silhouette that was matched.
    """

    image: str | None = None
    box_px: tuple[float, float, float, float] | None = None
    status: str = "ok"
    heading_deg: float | None = None
    heading_sigma_deg: float | None = None
    reference: str = "camera"
    aspect_deg: float | None = None
    bearing_deg: float | None = None
    range_m: float | None = None
    draft_m: float | None = None
    method: str = "fit"
    score: float | None = None
    iou: float | None = None
    alternatives: tuple[Alternative, ...] = ()
    library: str | None = None
    message: str | None = None
    fitted: tuple[np.ndarray, ...] = field(default=(), repr=False, compare=False)


def _outlines(mask: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0])


def _with_note(result: HeadingResult, note: str) -> HeadingResult:
    return replace(result, message=f"{result.message} {note[0].upper()}{note[1:]}" if result.message else note)


def _heed_mesh(result: HeadingResult, mesh: ShipMesh | None) -> HeadingResult:
    """Withhold what rests on a guess about the mesh."""
    for fact in ("up", "bow"):
        if mesh and not mesh.is_certain(fact):
            result = _with_note(result, f"the mesh's {fact} direction was a guess; render it again with --{fact}.")
            result = replace(result, status="ambiguous") if result.status == "ok" else result
    if mesh and not mesh.is_certain("bow") and result.heading_deg is not None:
        result = replace(
            result,
            alternatives=(Alternative(wrap_360(result.heading_deg + 180), result.score or 0), *result.alternatives),
        )
    if mesh and not mesh.is_certain("length"):
        note = "range and draft need the ship's size; render it again with --length."
        result = _with_note(replace(result, range_m=None, draft_m=None), note)
    return result


def _fleet_verdict(fleet: list[tuple[Library, list[Candidate]]], ships: int) -> tuple[str, str | None]:
    best = fleet[0][1][0]
    status, message = verdict.verdict(fleet[0][1])
    if status == "poor_fit" and ships > 1:
        return status, f"none of the {ships} ships fits. For the nearest, {message}"
    if status == "ok" and len(fleet) > 1 and fleet[1][1][0].cost - best.cost < verdict.needed_margin(best):
        return "ambiguous", f"{fleet[1][0].name} fits about as well."
    return status, message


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
    best, mesh = candidates[0], library.require_mesh("the fit")
    drawn = silhouette(library.fit_index.mesh, best.camera, best.pose)
    status, message = _fleet_verdict(fleet, len(libraries))
    result = replace(
        base,
        status=status,
        message=message,
        library=library.name,
        score=best.score,
        iou=iou(drawn > 0, mask > 127),
        heading_deg=best.pose.heading_deg,
        heading_sigma_deg=min(best.sigma_deg, 180.0),
        aspect_deg=best.pose.aspect_deg,
        bearing_deg=best.pose.bearing_deg,
        range_m=best.pose.range_m,
        draft_m=mesh.draft_m + best.pose.sink_m,
        alternatives=tuple(Alternative(c.pose.heading_deg, c.score) for c in verdict.rivals_of(candidates)),
        fitted=_outlines(drawn),
    )
    if camera is None and best.range_sigma > 0.05 and mesh.is_certain("length"):
        result = _with_note(
            replace(result, range_m=None), "the picture does not fix the lens, so range needs --camera."
        )
    return _heed_mesh(result, mesh)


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
    return _heed_mesh(_with_note(result, "this method measures no sigma, range or draft."), library.mesh)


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
