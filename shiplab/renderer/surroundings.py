"""Telling a ship from the water, wake or ground that its model was saved with."""

import re

import numpy as np

_WORDS = {"water", "sea", "ocean", "wake", "foam", "wave", "waves", "splash", "ground", "floor", "terrain", "shadow"}
_FILLERS = {"m", "mat", "material", "mesh", "geo", "object", "plane", "surface", "ship", "boat", "bow", "stern", "fx"}
_FLAT = 0.1  # a sheet's thickness over its width; a hull is deeper than this
_OVERHANG = 0.25  # of the ship's length; no flight deck or sail reaches this far past the ends
_SPREAD = 3.0  # of the ship's width; no flight deck is this wide
_NAMED_OVERHANG = 0.05
_SAME_LEVEL = 0.01


def is_named_as_surroundings(name: str) -> bool:
    """Whether a name says water or the like and nothing else: `Wake_01` does, and `water_tank` does not."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)} - _FILLERS
    return bool(words) and words <= _WORDS


def _pieces(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The number of the connected piece that each vertex is in. Vertices at one place count as joined."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    cells = np.rint((vertices - vertices.min(0)) / np.ptp(vertices, axis=0).max() * (2**21 - 1)).astype(np.int64)
    places, welded = np.unique(cells @ (1, 2**21, 2**42), return_inverse=True)
    ends = welded[faces[:, :2]].ravel(), welded[faces[:, 1:]].ravel()
    links = coo_array((np.ones(len(ends[0]), bool), ends), (len(places),) * 2)
    return np.asarray(connected_components(links, directed=False)[1][welded])


def _overhangs(low: np.ndarray, high: np.ndarray, ship: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How far each piece reaches below and above the box round the `ship` pieces, and that box's size."""
    least, most = low[ship].min(0), high[ship].max(0)
    return least - low, high - most, most - least


def _wide_sheets(low: np.ndarray, high: np.ndarray, kept: np.ndarray, normal: int) -> np.ndarray:
    """The flat pieces facing one axis that reach too far from everything else to be a deck or a sail."""
    sizes = high - low
    sheets = kept & (sizes[:, normal] < _FLAT * np.delete(sizes, normal, axis=1).min(1))
    if not sheets.any() or not (kept & ~sheets).any():
        return np.zeros(len(low), bool)
    before, after, ship = _overhangs(low, high, kept & ~sheets)
    along, across = sorted({0, 1, 2} - {normal}, key=lambda axis: -ship[axis])
    beyond = np.maximum(before, after) / ship.max()
    long = beyond[:, along] > _OVERHANG
    wide = (sizes[:, across] > _SPREAD * ship[across]) & (sizes[:, along] > ship[along])
    found = sheets & (long | wide)
    if not found.any():
        return found
    level = (low + high)[:, normal] / 2
    largest = np.argmax(found * sizes[:, along] * sizes[:, across])
    beside = np.abs(level - level[largest]) < _SAME_LEVEL * ship.max()
    return np.asarray(found | sheets & beside & (beyond[:, [along, across]].max(1) > _NAMED_OVERHANG))


def find_surroundings(vertices: np.ndarray, faces: np.ndarray, named: np.ndarray) -> np.ndarray:
    """Which faces are not the ship. `named` marks those of parts that are called water or the like."""
    dropped = np.zeros(len(faces), bool)
    if not np.ptp(vertices, axis=0).any():
        return dropped
    if named.any() and not named.all():
        ship, others = vertices[faces[~named].ravel()], vertices[faces[named].ravel()]
        reach = np.maximum(ship.min(0) - others.min(0), others.max(0) - ship.max(0)).max()
        if reach > _NAMED_OVERHANG * np.ptp(ship, axis=0).max():
            dropped = named
    piece = _pieces(vertices, faces[~dropped])
    low, high = (np.full((piece.max() + 1, 3), start) for start in (np.inf, -np.inf))
    for axis in range(3):
        np.minimum.at(low[:, axis], piece, vertices[:, axis])
        np.maximum.at(high[:, axis], piece, vertices[:, axis])
    kept = np.bincount(piece[faces[~dropped, 0]], minlength=len(low)) > 0
    for normal in range(3):
        kept &= ~_wide_sheets(low, high, kept, normal)
    return np.asarray(dropped | ~kept[piece[faces[:, 0]]])
