"""What goes into a rendered frame and what comes out, whichever back end draws it."""

from dataclasses import dataclass, replace

import numpy as np

from shiplab.geometry import lens
from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.geometry.sea import drop_m
from shiplab.media.surfaces import LAND, SKY, WATER
from shiplab.renderer.scene.shading import Canvas
from shiplab.renderer.scene.solid import Solid


@dataclass(frozen=True, slots=True)
class Placed:
    """A solid in a scene. Its speed raises a wake."""

    solid: Solid
    pose: Pose
    speed_m_s: float = 0.0

    @property
    def has_wake(self) -> bool:
        """Whether it is fast enough to leave foam."""
        return self.speed_m_s > 0.3

    @property
    def spray_m(self) -> float:
        """How far up the bow the water is thrown."""
        return min(0.012 * self.speed_m_s**2, 0.12 * self.solid.markings.deck)

    def to_world(self, curved: bool) -> np.ndarray:
        """The 4x4 matrix from the solid's frame to the world, whose sea may fall away with the Earth."""
        return replace(self.pose, sink_m=self.pose.sink_m + curved * float(drop_m(self.pose.range_m))).to_world()


@dataclass(frozen=True, slots=True)
class Frame:
    """A rendered picture and its truth, taken at pixel centres."""

    image: np.ndarray
    depth_m: np.ndarray  # distance from the camera; infinite in the sky
    owner: np.ndarray  # 0 for sea and sky, -1 for scenery; ships count from 1
    visibility: tuple[float, ...]  # for each ship, the share of it in frame that nothing hides
    surfaces: np.ndarray | None = None  # WATER, LAND or SKY behind the ships, if asked for

    def mask(self, ship: int = 0) -> np.ndarray:
        """The visible pixels of one ship, as 0 or 255."""
        return (self.owner == ship + 1).view(np.uint8) * np.uint8(255)


def surfaces_of(distance_m: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """WATER, LAND or SKY at each pixel of a scene without ships."""
    return np.where(owner < 0, np.uint8(LAND), np.where(np.isinf(distance_m), np.uint8(SKY), np.uint8(WATER)))


def finished(
    canvas: Canvas, visibility: tuple[float, ...], surfaces: np.ndarray | None, distorting: Camera | None
) -> Frame:
    """A pinhole's canvas as a frame, bent by the lens of a camera that has one."""
    if distorting:
        canvas = Canvas(*(lens.through_lens(layer, distorting, exact=layer.ndim == 2) for layer in canvas))
        surfaces = None if surfaces is None else lens.through_lens(surfaces, distorting, exact=True)
    return Frame(*canvas, visibility, surfaces)
