"""The default method: a continuous pose from a mask, with its rivals and a verdict."""

import math
from dataclasses import dataclass, replace

import numpy as np

from shiplab.geometry import lens
from shiplab.geometry.angles import wrap_180, wrap_360
from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.library.library import Library
from shiplab.library.views import POINTS
from shiplab.matching import state
from shiplab.matching.evidence import Evidence, gather, without_specks
from shiplab.matching.refine import CORRELATION_PX, Refined, judge, refine
from shiplab.matching.search import rough_states
from shiplab.matching.state import ASPECT, Beliefs
from shiplab.renderer.mesh import ShipMesh

RIVAL_DEG = 3.0  # fits nearer than this are the same answer


@dataclass(frozen=True, slots=True)
class Candidate:
    """One explanation of a mask. `camera` is the given one with whatever the fit solved for."""

    pose: Pose
    camera: Camera
    sigma_deg: float
    noise_px: float  # of the mask's outline about the model's
    followed: float  # share of the model's outline that the mask follows
    explained: float  # share of the mask's outline that the model follows
    excess: float  # share of the mask's outline that lies clear outside the model
    misfit: float
    cost: float  # minus the log of its probability, up to a constant shared with its rivals
    outline_px: float

    @property
    def score(self) -> float:
        """From 0 to 1; higher is better."""
        return math.exp(-self.cost * CORRELATION_PX / self.outline_px)


def _beliefs(mesh: ShipMesh, camera: Camera | None, size: tuple[int, int], origin: tuple[float, float]) -> Beliefs:
    lens_matrix = (camera or Camera(size, 1, 1)).matrix
    pitch, roll = (math.nan if a is None else math.radians(a) for a in ((camera.pitch_deg, camera.roll_deg) if camera else (None, None)))
    return Beliefs(
        principal=(lens_matrix[0, 2] - origin[0], lens_matrix[1, 2] - origin[1]),
        pixel_aspect=lens_matrix[1, 1] / lens_matrix[0, 0],
        focal_px=lens_matrix[0, 0] if camera else math.nan,
        height_m=float(camera.height_m) if camera and mesh.is_certain("length") else math.nan,
        pitch_rad=pitch,
        roll_rad=roll,
        frame_px=float(max(size)),
        length_m=mesh.length_m,
        sink_sigma_m=max(mesh.draft_m * (0.2 if mesh.is_certain("draft") else 0.4), 0.005 * mesh.length_m),
        bounds=mesh.bounds,
    )


def _placement(fit: Refined, beliefs: Beliefs, camera: Camera) -> tuple[Pose, Camera]:
    x, derived = fit.x.tolist(), fit.derived.tolist()
    focal, bearing = math.exp(x[state.FOCAL]), wrap_360(math.degrees(derived[state.BEARING]) + (camera.azimuth_deg or 0))
    range_m = math.exp(x[state.FOCAL] - x[state.SCALE]) * math.cos(x[state.ELEVATION])
    pose = replace(
        Pose.from_aspect(math.degrees(x[ASPECT]), range_m, bearing),
        heel_deg=math.degrees(x[state.HEEL]), trim_deg=math.degrees(x[state.TRIM]), sink_m=x[state.SINK],
    )  # fmt: skip
    pitch, roll = min(max(math.degrees(derived[state.PITCH]), -90), 90), wrap_180(math.degrees(x[state.ROLL]))
    focal_px = (max(focal, 1), max(focal * beliefs.pixel_aspect, 1))
    return pose, replace(camera, focal_px=focal_px, height_m=derived[state.HEIGHT], pitch_deg=pitch, roll_deg=roll)


def _apart_deg(a: np.ndarray, b: np.ndarray) -> float:
    return abs(wrap_180(math.degrees(a[ASPECT] - b[ASPECT])))


def _rivals(library: Library, evidence: Evidence, beliefs: Beliefs) -> list[tuple[Refined, float, tuple[float, ...]]]:
    """Refined rivals with their costs and judgements, best first."""
    index, length = library.fit_index, len(evidence.outline) * evidence.spacing / CORRELATION_PX
    first_noise = max(1.2, 0.12 * evidence.sketch_spacing)

    def ranked(fits: list[Refined], stride: int) -> list[tuple[Refined, float, tuple[float, ...]]]:
        fits = [fit for fit in fits if len(fit.points)]
        noise = min((fit.noise_px for fit in fits), default=1.0)
        judged = [(fit, judge(fit, evidence, noise, stride)) for fit in fits]
        costed = [(fit, length * verdict[0] + state.prior_cost(fit.x, fit.derived, beliefs, 0.0), verdict) for fit, verdict in judged]
        distinct: list[tuple[Refined, float, tuple[float, ...]]] = []
        for entry in sorted(costed, key=lambda entry: entry[1]):
            if all(_apart_deg(entry[0].x, other[0].x) > 1 for other in distinct):
                distinct.append(entry)
        return distinct

    def first_look(x: np.ndarray) -> Refined:
        return refine(index.edges, evidence, beliefs, x, first_noise, 2.0, 2, 3)

    starts, costs = rough_states(index.sketches, evidence, beliefs)
    fits = [first_look(x) for rank, x in enumerate(starts) if rank < 3 or costs[rank] < 1.25 * costs[0] + 0.03]
    if not (found := ranked(fits, 3)):
        return []
    # Seen level from afar, a ship looks alike from its mirror aspect; a symmetric hull does from two more.
    best = found[0][0]
    for sign, shift in ((-1, math.pi), (-1, 0), (1, math.pi)):
        twin = best.x.copy()
        twin[ASPECT], twin[state.HEEL] = sign * twin[ASPECT] + shift, 0
        if all(_apart_deg(twin, fit.x) > 2 for fit in fits):
            fits.append(first_look(twin))
    found = ranked(fits, 3)
    close = [fit for fit, cost, _ in found[:4] if fit is found[0][0] or fit is found[1][0] or cost < 1.3 * found[0][1] + 10]
    return ranked([refine(index.edges, evidence, beliefs, fit.x, 1.2 * fit.noise_px, 0.02, 5, 1) for fit in close], 1)


def fit_pose(mask: np.ndarray, library: Library, camera: Camera | None = None) -> list[Candidate]:
    """The poses that explain a uint8 mask, best first; none if it holds no usable outline."""
    mesh = library.require_mesh("--method fit. Use --method ms-ssim")
    size, seen_by = (mask.shape[1], mask.shape[0]), camera
    if camera and camera.is_distorted:
        straight, seen_by = lens.straighten(mask, camera), lens.pinhole_for(camera)[0]
        mask, size = np.nan_to_num(straight).astype(np.uint8), seen_by.image_size
    if (found := without_specks(mask)) is None:
        return []
    part, left, top = found
    if seen_by is not camera:
        part = part + 0 * straight[top : top + part.shape[0], left : left + part.shape[1]]
    evidence = gather(part, left, top, size, POINTS)
    if min(len(evidence.sketch), len(evidence.outline)) < 12:
        return []
    beliefs = _beliefs(mesh, seen_by, size, evidence.origin)
    outline_px = len(evidence.outline) * evidence.spacing
    return [
        Candidate(*_placement(fit, beliefs, camera or Camera(size, 1, 1)), math.degrees(fit.sigma_rad), fit.noise_px, followed, explained, excess, misfit, cost, outline_px)
        for fit, cost, (misfit, followed, explained, excess) in _rivals(library, evidence, beliefs)
    ]
