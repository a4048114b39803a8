"""AIS ships in the camera's frame and on the video's clock."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.linalg import solveh_banded

from shiplab.ais.reports import AisLog, Report, Vessel, Window
from shiplab.ais.store import AisStore
from shiplab.errors import InputError
from shiplab.formats.times import iso_time
from shiplab.geometry.camera import Camera
from shiplab.geometry.site import KNOT_M_S, to_local
from shiplab.motion import hull

_MOVING_S = 90.0  # how far from a report its ship's place is still believed
MOORED_S = 400.0
_MOORED_M_S = 0.3
_RECKONED_S = 1000.0  # the path runs straight on for this long past both ends
_REPEAT_S = 0.5  # closer reports are one, heard twice
_STAMP_S = 1.5  # the scatter of a report's time
_VELOCITY_M_S = 0.1  # the error of the mean velocity between two reports, with the next two added
_WANDER_M_S2 = 0.002
_CHANGE_SHARE = 0.25


def _steadied(times_s: np.ndarray, places_m: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    """Positions reconciled with the reported velocities.

    A report is stamped when it is received, a second or two after its fix, which scatters it along the track.
    """
    if len(times_s) < 2:
        return places_m
    elapsed = np.diff(times_s)
    change = np.linalg.norm(np.diff(velocity, axis=0), axis=1)
    own = (1 + _STAMP_S * np.linalg.norm(velocity, axis=1)) ** -2
    link = (elapsed * (_VELOCITY_M_S + _WANDER_M_S2 * elapsed + _CHANGE_SHARE * change)) ** -2
    runs = (link * elapsed)[:, None] * (velocity[1:] + velocity[:-1]) / 2
    bands = [np.pad(-link, (1, 0)), own + np.pad(link, (1, 0)) + np.pad(link, (0, 1))]
    return np.asarray(solveh_banded(bands, own[:, None] * places_m - np.diff(runs, axis=0, prepend=0, append=0)))


class AisShip:
    """One ship's reports against the video's clock, as east and north of the camera."""

    def __init__(
        self, reports: Sequence[Report], vessel: Vessel, origin_deg: tuple[float, float], start_s: float
    ) -> None:
        table = np.array(
            [(r.time_s, r.latitude_deg, r.longitude_deg, r.speed_kn, r.course_deg, r.heading_deg) for r in reports],
            float,
        )
        table = table[np.diff(table[:, 0], prepend=-np.inf) > _REPEAT_S]
        self.mmsi = reports[0].mmsi
        self.vessel = vessel
        self.times_s = table[:, 0] - start_s
        self._speeds_kn = table[:, 3]
        reported_m = to_local(origin_deg, table[:, 1:3])
        velocity = self._speeds_kn[:, None] * KNOT_M_S * hull.axes(np.radians(table[:, 4]))[0]
        made_good = np.gradient(reported_m, self.times_s, axis=0) if len(table) > 1 else 0
        velocity = np.where(np.isfinite(velocity), velocity, made_good)
        self.places_m = _steadied(self.times_s, reported_m, velocity)
        self._headings = np.unwrap(np.where(np.isfinite(table[:, 5]), np.radians(table[:, 5]), np.arctan2(*velocity.T)))
        self._reach_s = MOORED_S if np.linalg.norm(velocity, axis=1).max() < _MOORED_M_S else _MOVING_S
        beyond = self.places_m[[0, -1]] + velocity[[0, -1]] * [[-_RECKONED_S], [_RECKONED_S]]
        self._path = CubicHermiteSpline(
            np.concatenate([self.times_s[:1] - _RECKONED_S, self.times_s, self.times_s[-1:] + _RECKONED_S]),
            np.vstack([beyond[0], self.places_m, beyond[1]]),
            np.vstack([velocity[0], velocity, velocity[-1]]),
        )

    def age_s(self, times_s: np.ndarray) -> np.ndarray:
        """The time to the nearest report; NaN where that is too long."""
        nearest = np.rint(np.interp(times_s, self.times_s, np.arange(len(self.times_s)))).astype(int)
        age = np.abs(times_s - self.times_s[nearest])
        return np.where(age <= self._reach_s, age, np.nan)

    def heading_rad(self, times_s: np.ndarray) -> np.ndarray:
        """The reported heading, or the course where there is none."""
        return np.interp(times_s, self.times_s, self._headings)

    def centre_m(self, times_s: np.ndarray) -> np.ndarray:
        """The hull's centre, allowing for the antenna where its place is known."""
        ahead, port = hull.axes(self.heading_rad(times_s))
        forward_m, port_m = self.vessel.antenna_m or (0, 0)
        return np.asarray(self._path(times_s) - forward_m * ahead - port_m * port)

    def speed_kn(self, times_s: np.ndarray) -> np.ndarray:
        """The reported speed, interpolated; NaN where there is none near enough."""
        stated = np.isfinite(self._speeds_kn)
        if not stated.any():
            return times_s * np.nan
        return np.interp(times_s, self.times_s[stated], self._speeds_kn[stated]) + 0 * self.age_s(times_s)


def window_of(camera: Camera, start_s: float, duration_s: float | None) -> Window:
    """The time and the area whose reports can bear on a video."""
    if camera.latitude_deg is None or camera.longitude_deg is None:
        raise InputError("--ais needs the camera's latitude_deg and longitude_deg. Add them to the camera file.")
    start_s += camera.calibration.clock_offset_s if camera.calibration else 0
    end_s = start_s + (math.inf if duration_s is None else duration_s)
    return Window(start_s - MOORED_S, end_s + MOORED_S, (camera.latitude_deg, camera.longitude_deg))


def check_overlap(log: AisLog, start_s: float, duration_s: float | None) -> None:
    """It is an error if the log and the video do not overlap."""
    times = log.span_s or [report.time_s for report in log.reports if report.time_s is not None]
    if not times:
        raise InputError("the AIS log has no timed positions. Record it with tag blocks or $PGHP times, or use a CSV.")
    end_s = start_s + (math.inf if duration_s is None else duration_s)
    if min(times) > end_s + _MOVING_S or max(times) < start_s - _MOVING_S:
        video = f"from {iso_time(start_s)}" + ("" if duration_s is None else f" to {iso_time(end_s)}")
        raise InputError(
            f"the AIS log runs from {iso_time(min(times))} to {iso_time(max(times))}, "
            f"but the video {video}. Check --start and its time zone."
        )


def ships_around(store: AisStore, camera: Camera, start_s: float, first_s: float, last_s: float) -> list[AisShip]:
    """The ships within sight of the camera between two times of a video whose time 0 is the UTC `start_s`."""
    window = window_of(camera, start_s + first_s, last_s - first_s)
    assert window.centre_deg
    zero_s = window.start_s + MOORED_S - first_s
    return [AisShip(own, store.vessel(mmsi), window.centre_deg, zero_s) for mmsi, own in store.within(window).items()]
