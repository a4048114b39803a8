"""A template library in memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shiplab.errors import InputError, check_range
from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.library.views import FitIndex
from shiplab.media.images import iou
from shiplab.renderer.framing import orbit_camera
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.runs import to_mask
from shiplab.renderer.silhouette import silhouette, silhouette_runs

MAX_TEMPLATES = 36_000
MAX_SIZE_PX = 2048
_DOUBLE_ENDED_IOU = 0.96


@dataclass(frozen=True, eq=False)
class Library:
    """Square masks of one ship from all round. One imported from mask files has no mesh, camera or range.

    Template `i` shows `aspects_deg[i]` and is stored as `runs[offsets[i] : offsets[i + 1]]`.
    """

    name: str
    aspects_deg: np.ndarray
    runs: np.ndarray
    offsets: np.ndarray
    size_px: int
    frame_size: tuple[int, int]
    mesh: ShipMesh | None = None
    camera: Camera | None = None
    range_m: float | None = None
    scale_weights: np.ndarray | None = None
    stored_index: FitIndex | None = None

    def __len__(self) -> int:
        return len(self.aspects_deg)

    def template(self, index: int) -> np.ndarray:
        """One template, as 0 or 255."""
        runs = self.runs[self.offsets[index] : self.offsets[index + 1]]
        return to_mask(runs, (self.size_px, self.size_px)).view(np.uint8) * np.uint8(255)

    def require_mesh(self, purpose: str) -> ShipMesh:
        """The mesh, or an error that says what it was needed for."""
        if self.mesh is None:
            raise InputError(f"{self.name}: was imported from masks, so it has no mesh for {purpose}.")
        return self.mesh

    @cached_property
    def fit_index(self) -> FitIndex:
        """The fit's starting points, built on first use unless the file held them."""
        return self.stored_index or FitIndex.of(self.require_mesh("--method fit. Use --method ms-ssim"))

    @cached_property
    def is_double_ended(self) -> bool:
        """Whether the ship looks the same with its ends swapped."""
        mesh = self.fit_index.mesh
        range_m = 5 * max(mesh.length_m, mesh.beam_m)
        camera = orbit_camera(mesh, range_m, 0.05 * range_m).resized((256, 256))
        one, other = (silhouette(mesh, camera, Pose.from_aspect(aspect, range_m)) > 0 for aspect in (70, 250))
        return iou(one, other) > _DOUBLE_ENDED_IOU


def check_size(size_px: int) -> None:
    """Templates are halved four times, so their side is a multiple of 16."""
    check_range("--size", size_px, 64, MAX_SIZE_PX)
    if size_px % 16:
        raise InputError(f"--size is {size_px}; it must be a multiple of 16, such as 512.")


def aspects_at(step_deg: float) -> np.ndarray:
    """Aspects from 0 in equal steps."""
    check_range("--step", step_deg, 0, 180, above=True)
    if 360 / step_deg > MAX_TEMPLATES + 1e-6:
        raise InputError(
            f"--step is {step_deg:g}, which is over the limit of {MAX_TEMPLATES:,} templates. Pass at least 0.01."
        )
    return np.round(np.arange(np.ceil(360 / step_deg - 1e-6)) * step_deg, 9)


def pack(templates: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each template's runs as one array, and where each starts."""
    return np.concatenate(templates), np.cumsum([0, *map(len, templates)])


def build_library(
    mesh: ShipMesh,
    *,
    step_deg: float = 0.1,
    camera_height_m: float = 0.5,
    range_m: float | None = None,
    size_px: int = 512,
) -> Library:
    """Render the whole 16:9 frame at every aspect, stretched to a square. The default range is one ship length."""
    aspects = aspects_at(step_deg)
    check_size(size_px)
    range_m = mesh.length_m if range_m is None else range_m
    camera = orbit_camera(mesh, range_m, camera_height_m)
    poses = [Pose.from_aspect(aspect, range_m) for aspect in aspects.tolist()]
    templates = silhouette_runs(mesh, camera.resized((size_px, size_px)), poses)
    if blank := sum(not len(runs) for runs in templates):
        raise InputError(
            f"{mesh.name}: {blank} templates are blank, as so little is above water. Pass a smaller --draft."
        )
    return Library(mesh.name, aspects, *pack(templates), size_px, camera.image_size, mesh, camera, range_m)
