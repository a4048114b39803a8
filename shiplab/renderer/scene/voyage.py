"""How a simulated ship moves, and what its transponder says."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid

from shiplab.ais.nmea import nmea_lines
from shiplab.geometry.angles import wrap_360
from shiplab.geometry.site import KNOT_M_S, to_geographic
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.scene.scenario import Schedule, ShipPlan

LEAD_S = 60.0  # the AIS log starts this long before the video and ends this long after
_AIS_TYPES = {
    "tanker": 80,
    "cruise": 60,
    "ferry": 60,
    "tug": 52,
    "trawler": 30,
    "yacht": 37,
    "sailboat": 36,
    "frigate": 35,
}


@dataclass(frozen=True, slots=True)
class Motion:
    """A ship's true state at one moment."""

    east_m: float
    north_m: float
    speed_kn: float
    course_deg: float
    heading_deg: float
    turn_deg_per_min: float
    drift_deg: float


def _follow(schedule: Schedule, times_s: np.ndarray) -> np.ndarray:
    return np.interp(times_s, *np.transpose(sorted(schedule) if isinstance(schedule, list) else [(0, schedule)]))


class Voyage:
    """A ship's plan, integrated over the scenario."""

    def __init__(self, plan: ShipPlan, mesh: ShipMesh, duration_s: float) -> None:
        self.plan, self.mesh = plan, mesh
        self._times = times = np.arange(-LEAD_S, duration_s + LEAD_S + 0.1, 0.1)

        def integral(rate: np.ndarray, at_zero: float) -> np.ndarray:
            total = cumulative_trapezoid(rate, times, initial=0)
            return total - np.interp(0, times, total) + at_zero

        speed, turn, drift = (_follow(s, times) for s in (plan.speed_kn, plan.turn_deg_per_min, plan.drift_deg))
        course = integral(turn / 60, plan.course_deg)
        east = integral(speed * KNOT_M_S * np.sin(np.radians(course)), plan.east_m)
        north = integral(speed * KNOT_M_S * np.cos(np.radians(course)), plan.north_m)
        self._table = np.array(
            [east, north, speed, course, course + drift, turn + 60 * np.gradient(drift, times), drift]
        )

    def at(self, time_s: float) -> Motion:
        """The state at a time."""
        east, north, speed, course, heading, turn, drift = (
            float(np.interp(time_s, self._times, row)) for row in self._table
        )
        return Motion(east, north, speed, wrap_360(course), wrap_360(heading), turn, drift)

    def transmissions(
        self, origin_deg: tuple[float, float], start_s: float, rng: np.random.Generator
    ) -> Iterator[tuple[float, list[str]]]:
        """Class A messages at the standard's intervals, from an antenna aft, with GPS error and a few lost."""
        plan, length, beam = self.plan, max(round(self.mesh.length_m), 2), max(round(self.mesh.beam_m), 2)
        stern, port = (
            min(max(round(length * rng.uniform(0.1, 0.4)), 1), 511),
            min(max(round(beam * rng.uniform(0.3, 0.7)), 1), 63),
        )
        static = {
            "type": 5,
            "mmsi": plan.mmsi,
            "shipname": plan.name or "",
            "ship_type": _AIS_TYPES.get(self.mesh.name, 70),
        }
        static |= {
            "to_bow": min(length - stern, 511),
            "to_stern": stern,
            "to_port": port,
            "to_starboard": min(beam - port, 63),
        }
        for time_s in np.arange(-LEAD_S + rng.uniform(0, 50), self._times[-1], 360):
            yield time_s, nmea_lines(start_s + time_s, static)
        time_s, error = -LEAD_S + rng.uniform(0, 10), rng.normal(0, 1.2, 2)
        while time_s < self._times[-1]:
            fix_s = round(start_s + time_s) - start_s  # GPS fixes fall on whole seconds
            state, error = self.at(fix_s), 0.95 * error + rng.normal(0, 0.35, 2)
            sin, cos = np.sin(np.radians(state.heading_deg)), np.cos(np.radians(state.heading_deg))
            antenna = (stern - length / 2) * np.array([sin, cos]) + (beam / 2 - port) * np.array([-cos, sin])
            latitude, longitude = to_geographic(origin_deg, (state.east_m, state.north_m) + antenna + error)[0].tolist()
            report = {
                "type": 1,
                "mmsi": plan.mmsi,
                "lat": latitude,
                "lon": longitude,
                "second": round(start_s + fix_s) % 60,
            }
            report |= {
                "speed": round(abs(state.speed_kn + rng.normal(0, 0.03)), 1),
                "heading": round(state.heading_deg) % 360,
            }
            report |= {
                "course": round(state.course_deg + rng.normal(0, 0.3), 1) % 360,
                "status": 0 if state.speed_kn > 0.2 else 5,
            }
            if rng.random() > 0.03:
                yield fix_s, nmea_lines(start_s + fix_s, report)
            steady_s, turning_s = (10, 10 / 3) if state.speed_kn <= 14 else (6, 2) if state.speed_kn <= 23 else (2, 2)
            time_s += 180 if state.speed_kn <= 0.2 else turning_s if abs(state.turn_deg_per_min) > 10 else steady_s
