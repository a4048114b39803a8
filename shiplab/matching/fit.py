"""The default method: a continuous pose from a mask, with its rivals."""

import math
from collections.abc import Sequence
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
from shiplab.matching.search import rough_states, settle
from shiplab.matching.state import ASPECT, Beliefs
from shiplab.media.executor import run
from shiplab.renderer.mesh import ShipMesh

_SHIPS_FITTED = 4  # of a fleet, after a glance at each


@dataclass(frozen=True, slots=True)
class Candidate:
    """One explanation of a mask. `camera` is the given one with whatever the fit solved for."""

    pose: Pose
    camera: Camera
    sigma_deg: float
    range_sigma: float  # as a share of the range
    noise_px: float  # of the mask's outline about the model's
    followed: float  # share of the model's outline that the mask follows
    explained: float  # share of the mask's outline that the model follows
    excess: float  # share of the mask's outline that lies clear outside the model
    cost: float  # minus the log of its probability, up to a constant shared with its rivals
    outline_px: float

    @property
    def score(self) -> float:
        """From 0 to 1; higher is better."""
        return math.exp(-self.cost * CORRELATION_PX / self.outline_px)


def _beliefs(mesh: ShipMesh, camera: Camera | None, size: tuple[int, int], origin: tuple[float, float]) -> Beliefs:
    lens_matrix = (camera or Camera(size, 1, 1)).matrix
    pitch, roll = (
        math.nan if a is None else math.radians(a)
        for a in ((camera.pitch_deg, camera.roll_deg) if camera else (None, None))
    )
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
    focal, bearing = (
        math.exp(x[state.FOCAL]),
        wrap_360(math.degrees(derived[state.BEARING]) + (camera.azimuth_deg or 0)),
    )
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


def _ranked(
    fits: list[Refined], evidence: Evidence, beliefs: Beliefs, stride: int, noise_px: float | None = None
) -> list[tuple[Refined, float, list[float]]]:
    """Distinct fits with their costs and the shares from `judge`, best first."""
    fits = [fit for fit in fits if len(fit.points)]
    noise_px = noise_px or min((fit.noise_px for fit in fits), default=1.0)
    measurements, costed = len(evidence.outline) * evidence.spacing / CORRELATION_PX, []
    for fit in fits:
        misfit, *shares = judge(fit, evidence, noise_px, stride)
        costed.append((fit, measurements * misfit + state.prior_cost(fit.x, fit.derived, beliefs, 0.0), shares))
    distinct: list[tuple[Refined, float, list[float]]] = []
    for entry in sorted(costed, key=lambda entry: entry[1]):
        if all(_apart_deg(entry[0].x, other[0].x) > 1 for other in distinct):
            distinct.append(entry)
    return distinct


def _rivals(library: Library, evidence: Evidence, beliefs: Beliefs, near_deg: float | None) -> list[Refined]:
    """The best fit and its nearest rivals, fully refined."""
    index, first_noise = library.fit_index, max(1.2, 0.12 * evidence.sketch_spacing)

    def first_look(x: np.ndarray) -> Refined:
        return refine(index.mesh.edges, evidence, beliefs, x, first_noise, 2.0, 2, 3)

    starts, costs = rough_states(index.sketches, evidence, beliefs, near_deg=near_deg)
    fits = run(first_look, [x for rank, x in enumerate(starts) if rank < 2 or costs[rank] < 1.25 * costs[0] + 0.03])
    if not (found := _ranked(fits, evidence, beliefs, 3)):
        return []
    # Seen level from afar, a ship looks alike from its mirror aspect; a symmetric hull does from two more.
    best, turns = found[0][0], [(-1, 180), (-1, 0), (1, 180)]
    twins: list[np.ndarray] = []
    if math.degrees(best.sigma_rad) > 0.35:  # a shallow valley can have a deeper place a little way along
        turns += [(1, -7), (1, 7), (1, -15), (1, 15)]
    for sign, shift_deg in turns:
        twin = best.x.copy()
        twin[ASPECT], twin[state.HEEL] = sign * twin[ASPECT] + math.radians(shift_deg), 0
        if sign > 0 and abs(shift_deg) < 90:
            twin = settle(index.sketches, evidence, beliefs, twin)
        if all(_apart_deg(twin, x) > 2 for x in [*twins, *(fit.x for fit in fits)]):
            twins.append(twin)
    found = _ranked(fits + run(first_look, twins), evidence, beliefs, 3)
    close = [cost < 1.5 * found[0][1] + 25 for _, cost, _ in found[:4]]

    def last_look(rank: int) -> Refined:
        fit = found[rank][0]
        return refine(index.mesh.edges, evidence, beliefs, fit.x, 1.2 * fit.noise_px, 0.02, 5 if close[rank] else 1, 1)

    return run(last_look, [rank for rank, near in enumerate(close) if near or rank == 1])


def _evidence(mask: np.ndarray, camera: Camera | None) -> tuple[Evidence, Camera | None] | None:
    """The mask as a pinhole would see it, and that pinhole."""
    straight = None
    if camera and camera.is_distorted:
        straight, camera = lens.straighten(mask, camera), lens.pinhole_for(camera)[0]
        mask = np.nan_to_num(straight).astype(np.uint8)
    if (found := without_specks(mask)) is None:
        return None
    part, left, top = found
    if straight is not None:
        part = np.where(np.isnan(straight[top : top + part.shape[0], left : left + part.shape[1]]), np.nan, part)
    evidence = gather(part, left, top, (mask.shape[1], mask.shape[0]), POINTS)
    return (evidence, camera) if min(len(evidence.sketch), len(evidence.outline)) >= 12 else None


def fit_fleet(
    mask: np.ndarray, libraries: Sequence[Library], camera: Camera | None = None, near_deg: float | None = None
) -> list[tuple[Library, list[Candidate]]]:
    """The likeliest ships for a uint8 mask, best first, each with its rival poses. Empty if there is no outline.

    `near_deg` is an aspect to start from, such as the last frame's.
    """
    meshes = {library: library.require_mesh("--method fit. Use --method ms-ssim") for library in libraries}
    if (found := _evidence(mask, camera)) is None:
        return []
    evidence, pinhole = found
    size = pinhole.image_size if pinhole else (mask.shape[1], mask.shape[0])
    beliefs = {library: _beliefs(mesh, pinhole, size, evidence.origin) for library, mesh in meshes.items()}
    if len(libraries) > _SHIPS_FITTED:
        glances = run(
            lambda one: rough_states(one.fit_index.sketches, evidence, beliefs[one], glance=True)[1], libraries
        )
        libraries = [libraries[i] for i in np.argsort([costs.min(initial=np.inf) for costs in glances])[:_SHIPS_FITTED]]
    rivals = run(lambda one: _rivals(one, evidence, beliefs[one], near_deg), libraries)
    noise_px = min((fit.noise_px for fits in rivals for fit in fits), default=1.0)
    outline_px, fleet = len(evidence.outline) * evidence.spacing, []
    for library, fits in zip(libraries, rivals, strict=True):
        candidates = [
            Candidate(
                *_placement(fit, beliefs[library], camera or Camera(size, 1, 1)),
                math.degrees(fit.sigma_rad) * evidence.bias,
                fit.range_sigma * evidence.bias,
                fit.noise_px,
                followed,
                explained,
                excess,
                cost,
                outline_px,
            )
            for fit, cost, (followed, explained, excess) in _ranked(fits, evidence, beliefs[library], 1, noise_px)
        ]
        fleet += [(library, candidates)] * bool(candidates)
    return sorted(fleet, key=lambda entry: entry[1][0].cost)


def fit_pose(mask: np.ndarray, library: Library, camera: Camera | None = None) -> list[Candidate]:
    """The poses of one ship that explain a uint8 mask, best first."""
    fleet = fit_fleet(mask, [library], camera)
    return fleet[0][1] if fleet else []
