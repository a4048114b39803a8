"""Latitude and longitude as metres east and north of the camera."""

from functools import cache
from typing import Any

import numpy as np

KNOT_M_S = 1852 / 3600


@cache
def _earth() -> Any:
    import pyproj

    return pyproj.Geod(ellps="WGS84")


def to_local(origin_deg: tuple[float, float], latitude_longitude_deg: np.ndarray) -> np.ndarray:
    """Positions (n, 2) as east and north (n, 2), keeping the true distance and bearing from the origin."""
    places = np.reshape(latitude_longitude_deg, (-1, 2)).astype(float)
    start = np.broadcast_to(origin_deg, places.shape).astype(float)
    bearing, _, distance = _earth().inv(*(column.tolist() for column in (*start.T[::-1], *places.T[::-1])))
    return np.column_stack([np.sin(np.radians(bearing)), np.cos(np.radians(bearing))]) * np.array(distance)[:, None]


def to_geographic(origin_deg: tuple[float, float], east_north_m: np.ndarray) -> np.ndarray:
    """The inverse of `to_local`."""
    east, north = np.reshape(east_north_m, (-1, 2)).T
    polar = np.degrees(np.arctan2(east, north)).tolist(), np.hypot(east, north).tolist()
    longitude, latitude, _ = _earth().fwd([origin_deg[1]] * len(east), [origin_deg[0]] * len(east), *polar)
    return np.column_stack([latitude, longitude])
