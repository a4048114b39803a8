"""Calibrating from ships that report by AIS.

A wrong start time moves every ship along its path, much as a turn or a shift of the camera does. So the clock is
suspected before the camera is moved further than a compass or a map would be out.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shiplab.calibration.evidence import Evidence, Passage
from shiplab.calibration.solver import AZIMUTH, Prior, Solution, solve_camera
from shiplab.errors import InputError
from shiplab.geometry.angles import wrap_180
from shiplab.geometry.camera import Camera
from shiplab.motion.ais_match import GATE, Tolerance, match_ships
from shiplab.motion.ais_ships import AisShip
from shiplab.tracking.observations import Track

LONGEST_OFFSET_S = 300.0
_OFFSET_STEP_S = 5.0
_SUSPECT_CLOCK_SIGMA_S = 120.0
_TOLERANCE = Tolerance(0.6, 3.0, 50.0, 0.15)
_TURN_STEP_DEG = 0.5
_SEARCH_TOLERANCE = Tolerance(3.0, 3.0, 50.0, 0.15)
_SEARCH_TURNS_DEG = (-8.0, -4.0, 0.0, 4.0, 8.0)
_SEARCH_TRACKS = 6  # the longest
_SEARCH_OBSERVATIONS = 12
_MAP_SIGMA_M = 15.0  # how well people find a place on a map
_USUAL_SIGMAS = 1.5  # a turn and a shift of the camera within this many sigmas cast no doubt on the clock
_CLEARLY_BETTER = 10.0  # in squared sigmas
_UNMATCHED_TRACK = 40.0  # the same


@dataclass(frozen=True, slots=True)
class ShipSolution:
    """A solution, and the passages that it rests on."""

    solution: Solution
    passages: list[Passage]

    @property
    def cost(self) -> float:
        """Lower is better, also between solutions that explain different numbers of tracks."""
        return self.solution.misfit - _UNMATCHED_TRACK * len(self.passages)


def _later(tracks: Mapping[int, Track], offset_s: float) -> dict[int, Track]:
    return {n: [replace(seen, time_s=seen.time_s + offset_s) for seen in track] for n, track in tracks.items()}


def _in_view(ships: Sequence[AisShip], camera: Camera, margin_deg: float) -> list[AisShip]:
    def comes_into_view(ship: AisShip) -> bool:
        places = ship.centre_m(np.linspace(ship.times_s[0] - 90, ship.times_s[-1] + 90, 200))
        bearings = wrap_180(np.degrees(np.arctan2(*places.T)) - (camera.azimuth_deg or 0))
        return bool(np.abs(bearings).min() < camera.hfov_deg / 2 + margin_deg)

    return list(filter(comes_into_view, ships))


def _best_offset_s(tracks: Mapping[int, Track], ships: Sequence[AisShip], camera: Camera) -> float:
    """The clock's offset at which the tracks look most like AIS ships, with the camera about as given."""
    longest = sorted(tracks, key=lambda n: tracks[n][0].time_s - tracks[n][-1].time_s)[:_SEARCH_TRACKS]
    thinned = {n: tracks[n][:: len(tracks[n]) // _SEARCH_OBSERVATIONS + 1] for n in longest}

    def cost(offset_s: float) -> float:
        matches, turn_deg = match_ships(_later(thinned, offset_s), ships, camera, _SEARCH_TOLERANCE, _SEARCH_TURNS_DEG)
        doubt = (offset_s / _SUSPECT_CLOCK_SIGMA_S) ** 2 + (turn_deg / _SEARCH_TOLERANCE.azimuth_deg) ** 2
        return doubt + sum(comparison.cost(turn_deg) - GATE for _, comparison in matches.values())

    return min(np.arange(-LONGEST_OFFSET_S, LONGEST_OFFSET_S + 1, _OFFSET_STEP_S).tolist(), key=cost)


def solve_with_ships(
    prior: Prior, still: Sequence[Evidence], best: Camera, tracks: Mapping[int, Track], ships: Sequence[AisShip]
) -> ShipSolution:
    """The camera from the tracks and any other evidence. `best` is what that evidence alone makes of it."""
    turned_deg = wrap_180((best.azimuth_deg or 0) - (prior.camera.azimuth_deg or 0))
    is_aimed = any(piece.kind == "points" for piece in still)
    reach_deg = 0.0 if is_aimed else min(3 * prior.wide[AZIMUTH], 180)
    turns_deg = np.arange(-reach_deg, reach_deg + _TURN_STEP_DEG / 2, _TURN_STEP_DEG).tolist()
    visible = _in_view(ships, best, reach_deg + _SEARCH_TURNS_DEG[-1])

    def solve(belief: Prior, offset_s: float) -> ShipSolution | None:
        matches, turn_deg = match_ships(_later(tracks, offset_s), visible, best, _TOLERANCE, turns_deg)
        passages = [Passage(tracks[number], ship, prior.camera, offset_s) for number, (ship, _) in matches.items()]
        if not passages:
            return None
        return ShipSolution(solve_camera(belief, [*still, *passages], turned_deg + turn_deg, offset_s), passages)

    on_time = solve(prior, 0.0)
    offset_s = 0.0 if best.azimuth_deg is None else _best_offset_s(tracks, visible, best)
    late = solve(prior.with_clock_sigma(_SUSPECT_CLOCK_SIGMA_S), offset_s)
    if on_time is None or late is None:
        if found := on_time or late:
            return found
        raise InputError(
            f"none of {len(tracks)} tracks matches one of {len(ships)} AIS ships, even with the clock up to "
            f"{LONGEST_OFFSET_S:g} s out. Check --start, its time zone, and the camera's position."
        )

    def moves_camera(solution: Solution) -> bool:
        turn_deg = wrap_180((solution.camera.azimuth_deg or 0) - (best.azimuth_deg or 0))
        return bool(
            np.linalg.norm([turn_deg / prior.stated[AZIMUTH], *solution.shift_m / _MAP_SIGMA_M]) > _USUAL_SIGMAS
        )

    is_suspect = moves_camera(on_time.solution) and not moves_camera(late.solution)
    is_needed = abs(late.solution.values["clock_offset_s"] or 0) > 2 * prior.stated[-1]
    # A clock that may be anywhere fits better by chance alone, which is charged to it.
    freedom = 2 * math.log(_SUSPECT_CLOCK_SIGMA_S / late.solution.sigmas["clock_offset_s"])
    margin = -_CLEARLY_BETTER if is_suspect else _CLEARLY_BETTER + freedom
    return late if is_needed and late.cost + margin < on_time.cost else on_time
