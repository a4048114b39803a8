"""A plain hull of some length and beam, as the camera sees it. One end may be blunter than the other."""

import numpy as np

from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import sea_to_pixels

# Corners in plan, as shares of length and beam. The waterline is shorter and finer than the deck above it.
_DECK = np.array(
    [(0.5, 0.17), (0.33, 0.5), (-0.33, 0.5), (-0.5, 0.17), (-0.5, -0.17), (-0.33, -0.5), (0.33, -0.5), (0.5, -0.17)]
)
_WATERLINE = _DECK * np.where(np.abs(_DECK[:, :1]) > 0.4, (0.94, 0.7), (0.8, 0.98))
_ENDS = np.tile(np.round(_DECK[:, 0] * 1.2), 2)
_BEAM_OF_A_METRE = 0.72
_INSIDE_PX = 1e-3
_TINY = 1e-12

BEAM_POWER = 0.68  # of the length
ROUNDING_M = 0.4  # AIS gives sizes in whole metres
HANG_MEMORY_S = 30.0  # how far a box hangs below the waterline drifts about this slowly


def usual_beam_m(length_m: float) -> float:
    """Small craft are about a third as wide as long, and large ships a seventh."""
    return float(_BEAM_OF_A_METRE * length_m**BEAM_POWER)


def axes(heading_rad: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors ahead and to port, as east and north."""
    sin = np.sin(heading_rad)
    cos = np.cos(heading_rad)
    return np.array([sin, cos]).T, np.array([-cos, sin]).T


def hull_pixels(
    camera: Camera, places: np.ndarray, heading_rad: np.ndarray, length_m: float, beam_m: float, taper: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """For hulls at places (n, 2): their boxes' left, right and bottom (n, 3), and their waterlines (n, 8, 2).

    `taper`, from -1 to 1, sharpens the end that lies ahead and squares the other.
    """
    ahead, port = axes(heading_rad)
    plan = np.vstack([_DECK, _WATERLINE]) * (length_m, beam_m)
    plan[:, 1] *= 1 - taper * _ENDS
    corners = places[:, None] + plan[:, :1] * ahead[:, None] + plan[:, 1:] * port[:, None]
    pixels = sea_to_pixels(camera, corners.reshape(-1, 2)).reshape(corners.shape)
    return np.column_stack([pixels[:, :8, 0].min(1), pixels[:, :8, 0].max(1), pixels[:, 8:, 1].max(1)]), pixels[:, 8:]


def near_side(waterlines: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The lowest row of each waterline (n, 8, 2) at some columns (n, k), or at its nearest end."""
    a = waterlines[:, None]
    b = np.roll(a, -1, axis=2)
    columns = np.clip(columns, a[..., 0].min(2) + _INSIDE_PX, a[..., 0].max(2) - _INSIDE_PX)
    share = (columns[..., None] - a[..., 0]) / (b[..., 0] - a[..., 0] + _TINY)
    return np.where(np.abs(share - 0.5) <= 0.5, a[..., 1] + share * (b[..., 1] - a[..., 1]), -np.inf).max(2)


def pinhole_edges(camera: Camera, boxes: np.ndarray) -> np.ndarray:
    """Boxes' left, right and bottom (n, 3) with the lens's distortion taken out."""
    if not camera.is_distorted:
        return boxes[:, [0, 2, 3]]
    middle = (boxes[:, :2] + boxes[:, 2:]) / 2
    points = [(boxes[:, 0], boxes[:, 3]), (boxes[:, 2], boxes[:, 3]), (middle[:, 0], boxes[:, 3])]
    return np.column_stack([camera.undistort(np.column_stack(point))[:, k // 2] for k, point in enumerate(points)])


def feet(boxes: np.ndarray) -> np.ndarray:
    """The bottom centre of each box."""
    return np.column_stack([(boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3]])
