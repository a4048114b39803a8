"""The default method: a continuous pose from a mask, with its rivals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shiplab.geometry import lens
from shiplab.geometry.angles import wrap_180, wrap_360
from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.library.library import Library
from shiplab.library.views import POINTS
from shiplab.matching import state
from shiplab.matching.evidence import Evidence, gather, without_specks
from shiplab.matching.leeway import AS_STATED, SISTER, STRETCHED, Leeway, loosened, stated_beliefs
from shiplab.matching.refine import CORRELATION_PX, Refined, refine
from shiplab.matching.rivals import Costs, apart_deg, distinct, first_look, rigid_rivals
from shiplab.matching.search import rough_states
from shiplab.matching.state import ASPECT, Beliefs
from shiplab.media.executor import run
from shiplab.renderer.silhouette import AS_DRAWN, Proportions

_SHIPS_FITTED = 4  # of a fleet, after a glance at each
_STRETCHES_TRIED = (0.72, 1.0, 1.39)
_LOOSENED_DRAWS = 6
_SHARED_COST = 0.02  # the share of a cost by which errors shared along the outline can change it
_SIGMA_A_DIFFERENCE_RAD = 0.07

# One starting pose, refined under each leeway.
Family = dict[Leeway, Refined]
Fleet = list[tuple[Library, list["Candidate"]]]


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
    proportions: Proportions = AS_DRAWN  # of the ship over its mesh's
    stretch: float = 1.0  # of the picture's height

    @property
    def score(self) -> float:
        """From 0 to 1; higher is better."""
        return math.exp(-self.cost * CORRELATION_PX / self.outline_px)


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
    focal_px = (max(focal, 1), max(focal * beliefs.pixel_aspect * math.exp(x[state.STRETCH]), 1))
    return pose, replace(camera, focal_px=focal_px, height_m=derived[state.HEIGHT], pitch_deg=pitch, roll_deg=roll)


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


def _sigma_among(fits: Sequence[Refined], costs: np.ndarray, bias: float, excess: float) -> float:
    """The cheapest fit's sigma, widened by how likely the others are and by how far the ship differs from its mesh."""
    best = fits[int(costs.argmin())]
    chances = np.exp((costs.min() - costs) / (1 + _SHARED_COST * costs.min()))
    variances = [(fit.sigma_rad * bias) ** 2 + math.radians(apart_deg(fit.x, best.x)) ** 2 for fit in fits]
    difference = math.hypot(best.x[state.WIDER], best.x[state.TALLER], excess)
    return math.sqrt(np.average(variances, weights=chances) + (_SIGMA_A_DIFFERENCE_RAD * difference) ** 2)


class Fitting:
    """One uint8 mask, fitted with the meshes of some libraries.

    `near_deg` is an aspect to start from, such as the last frame's. `focal_px` is a photo's own focal length.
    """

    def __init__(
        self,
        mask: np.ndarray,
        libraries: Sequence[Library],
        camera: Camera | None = None,
        near_deg: float | None = None,
        focal_px: float | None = None,
    ) -> None:
        meshes = {library: library.require_mesh("--method fit. Use --method ms-ssim") for library in libraries}
        self._families: dict[Library, list[Family]] = {}
        if (found := _evidence(mask, camera)) is None:
            return
        self._evidence, pinhole = found
        self._costs = Costs(self._evidence)
        size = pinhole.image_size if pinhole else (mask.shape[1], mask.shape[0])
        self._camera = camera or Camera(size, 1, 1)
        leeways = (AS_STATED, SISTER) if camera or focal_px else (AS_STATED, SISTER, STRETCHED)
        self._beliefs: dict[Library, dict[Leeway, Beliefs]] = {}
        for library, mesh in meshes.items():
            stated = stated_beliefs(mesh, pinhole, size, self._evidence.origin, focal_px)
            self._beliefs[library] = {leeway: loosened(stated, leeway, camera) for leeway in leeways}
        if len(libraries) > _SHIPS_FITTED:
            libraries = [libraries[i] for i in np.argsort(run(self._glance, libraries))[:_SHIPS_FITTED]]
        self._families = dict(zip(libraries, run(partial(self._search, near_deg), libraries), strict=True))

    def _glance(self, library: Library) -> float:
        beliefs = self._beliefs[library][AS_STATED]
        return rough_states(library.fit_index.sketches, self._evidence, beliefs, glance=True)[1].min(initial=np.inf)

    def _search(self, near_deg: float | None, library: Library) -> list[Family]:
        """The rigid fits. Those that come close to the best are also given every leeway."""
        beliefs = self._beliefs[library][AS_STATED]
        fits = [fit for fit in rigid_rivals(library.fit_index, self._evidence, beliefs, near_deg) if len(fit.points)]
        noise_px = min((fit.noise_px for fit in fits), default=1.0)
        costs = [self._costs(fit, beliefs, noise_px)[0] for fit in fits]

        def family(number: int) -> Family:
            is_close = costs[number] < 1.6 * min(costs) + 25
            return {AS_STATED: fits[number]} | (self._loosen(library, fits[number]) if is_close else {})

        return run(family, range(len(fits)))

    def _loosen(self, library: Library, start: Refined, leeways: Sequence[Leeway] = (SISTER, STRETCHED)) -> Family:
        edges = library.fit_index.mesh.edges
        noise_px = max(2 * start.noise_px, 2.0)
        fits = {
            leeway: refine(edges, self._evidence, beliefs, start.x, noise_px, 0.02, _LOOSENED_DRAWS, 1)
            for leeway, beliefs in self._beliefs[library].items()
            if leeway in leeways
        }
        return {leeway: fit for leeway, fit in fits.items() if len(fit.points)}

    def _start_near(self, library: Library, aspect_deg: float) -> Family:
        beliefs = self._beliefs[library]
        stated = beliefs[AS_STATED]
        starts = []
        for stretch in _STRETCHES_TRIED if STRETCHED in beliefs else (1.0,):
            laid = stated._replace(pixel_aspect=stated.pixel_aspect * stretch)
            states, costs = rough_states(library.fit_index.sketches, self._evidence, laid, near_deg=aspect_deg)
            states[:, state.STRETCH] = math.log(stretch)
            starts += list(zip(costs[:1], states[:1], strict=True))
        if not starts:
            return {}
        start = min(starts, key=lambda entry: entry[0])[1]
        leeway = STRETCHED if start[state.STRETCH] else SISTER
        rough = first_look(library.fit_index, self._evidence, beliefs[leeway], start)
        return self._loosen(library, rough, [STRETCHED] if leeway is STRETCHED else list(beliefs))

    def try_near(self, aspects_deg: Sequence[float]) -> None:
        """Also start from these aspects, which something other than the outline suggests."""
        trials = [(library, aspect_deg) for library in self._families for aspect_deg in aspects_deg]
        for (library, _), family in zip(trials, run(lambda trial: self._start_near(*trial), trials), strict=True):
            self._families[library] += [family] * bool(family)

    def _candidate(self, library: Library, family: Family, noise_px: float) -> Candidate:
        """The family's likeliest fit."""
        evidence = self._evidence
        fits = list(family.values())
        judged = [self._costs(fit, self._beliefs[library][leeway], noise_px) for leeway, fit in family.items()]
        costs = np.array([leeway.charged(cost) for leeway, (cost, _) in zip(family, judged, strict=True)])
        best = int(costs.argmin())
        fit = fits[best]
        followed, explained, excess = judged[best][1]
        # A crisp outline shows any difference from the mesh; a segmenter's soft one can hide a small one.
        is_settled = evidence.bias == 1 and fit is family.get(AS_STATED)
        sigma_rad = fit.sigma_rad if is_settled else _sigma_among(fits, costs, evidence.bias, excess)
        pose, camera = _placement(fit, self._beliefs[library][AS_STATED], self._camera)
        return Candidate(
            pose,
            camera,
            sigma_deg=math.degrees(sigma_rad),
            range_sigma=fit.range_sigma * evidence.bias,
            noise_px=fit.noise_px,
            followed=followed,
            explained=explained,
            excess=excess,
            cost=float(costs[best]),
            outline_px=len(evidence.outline) * evidence.spacing,
            proportions=(1.0, math.exp(fit.x[state.WIDER]), math.exp(fit.x[state.TALLER])),
            stretch=math.exp(fit.x[state.STRETCH]),
        )

    def fleet(self) -> Fleet:
        """The likeliest ships, best first, each with its rival poses. Empty if the mask has no outline."""
        fits = [fit for families in self._families.values() for family in families for fit in family.values()]
        noise_px = min((fit.noise_px for fit in fits), default=1.0)
        fleet: Fleet = []
        for library, families in self._families.items():
            candidates = (self._candidate(library, family, noise_px) for family in families)
            if rivals := distinct(sorted(candidates, key=lambda one: one.cost), lambda one: one.pose.aspect_deg):
                fleet.append((library, rivals))
        return sorted(fleet, key=lambda entry: entry[1][0].cost)


def fit_fleet(
    mask: np.ndarray, libraries: Sequence[Library], camera: Camera | None = None, near_deg: float | None = None
) -> Fleet:
    """`Fitting.fleet` for a mask alone."""
    return Fitting(mask, libraries, camera, near_deg).fleet()
