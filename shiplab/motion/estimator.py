"""From tracks to estimates: matching to AIS, the path, and the heading."""

from collections.abc import Collection, Mapping

import numpy as np

from shiplab.ais.reports import Vessel
from shiplab.ais.store import AisStore
from shiplab.geometry.camera import Camera
from shiplab.media.executor import run
from shiplab.motion.ais_match import Comparison, Tolerance, match_ships
from shiplab.motion.ais_ships import AisShip, ships_around
from shiplab.motion.camera_doubt import SizeEvidence, with_camera_doubt
from shiplab.motion.estimate import Motion
from shiplab.motion.fit import hull_motion
from shiplab.motion.heading import appearance_headings
from shiplab.motion.paper import paper_motion
from shiplab.motion.states import Estimate, site_of
from shiplab.motion.waterline import with_waterline
from shiplab.tracking.observations import Track

METHODS = ("hull", "paper")
_COMPARISONS_KEPT = 100
_WORST_DIP_DEG = 0.2


class Estimator:
    """`known_hull` is the library's size."""

    def __init__(self, method: str, known_hull: Vessel | None, ais: AisStore) -> None:
        self._comparisons: dict[int, Comparison] = {}
        self._method = method
        self._known_hull = known_hull
        self._ais = ais
        self._sizes: SizeEvidence | None = None

    @property
    def notes(self) -> list[str]:
        """Whether the latest matched ships lay where AIS put them."""
        if not (compared := self._comparisons.values()):
            return []
        bearing, dip = np.median([(one.bearing_deg, one.dip_deg) for one in compared], axis=0)
        note = (
            f"the camera disagrees with AIS, by {bearing:+.2f} deg in azimuth and {dip:+.2f} deg in pitch. "
            "Check --start, then run `shiplab calibrate`."
        )
        return [note] if abs(bearing) > 1 + 2 / len(compared) or abs(dip) > _WORST_DIP_DEG else []

    def _match(self, tracks: Mapping[int, Track], camera: Camera, start_s: float) -> dict[int, AisShip]:
        if not tracks or not site_of(camera):
            return {}
        first_s = min(track[0].time_s for track in tracks.values())
        last_s = max(track[-1].time_s for track in tracks.values())
        ships = ships_around(self._ais, camera, start_s, first_s, last_s)
        matches = match_ships(tracks, ships, camera, Tolerance.of(camera))[0]
        self._comparisons = dict(list(self._comparisons.items())[-_COMPARISONS_KEPT:])
        self._comparisons |= {ship.mmsi: comparison for ship, comparison in matches.values()}
        return {number: ship for number, (ship, _) in matches.items()}

    def _motion(self, track: Track, camera: Camera, vessel: Vessel | None) -> Motion | str:
        if self._method == "hull":
            return hull_motion(track, camera, vessel, self._known_hull)
        motion = paper_motion(track, camera)
        return motion if isinstance(motion, str) else with_camera_doubt(motion, camera)

    def __call__(
        self,
        tracks: Mapping[int, Track],
        wanted: Collection[int],
        camera: Camera | None,
        lens: Camera | None,
        start_s: float,
    ) -> dict[int, Estimate]:
        """Estimates of the `wanted` tracks. Without a camera, a guessed `lens` still gives headings."""
        if camera is None:
            return {
                n: Estimate("no_camera", appearance_headings(tracks[n], lens, None) if lens else None) for n in wanted
            }
        placed = {n: own for n, track in tracks.items() if (own := [seen for seen in track if seen.located])}
        ships = self._match(placed, camera, start_s)
        if self._sizes is None or self._sizes.camera != camera:
            self._sizes = SizeEvidence(camera)
        sized = [n for n in wanted if n in ships and ships[n].vessel.length_m]
        motions = dict(zip(sized, run(lambda n: self._motion(placed[n], camera, ships[n].vessel), sized), strict=True))
        for number, motion in motions.items():
            if isinstance(motion, Motion) and motion.camera_fit:
                self._sizes.add(ships[number].mmsi, motion.camera_fit)
        doubted = self._sizes.drop_outliers()
        refined = self._sizes.refined
        rest = [n for n in wanted if n in placed and (n not in motions or ships[n].mmsi in doubted)]
        motions |= zip(rest, run(lambda n: self._motion(placed[n], refined, None), rest), strict=True)
        estimates = dict.fromkeys(wanted, Estimate("camera_moved"))
        for number, motion in motions.items():
            path = motion if isinstance(motion, Motion) else None
            headings = path and path.headings
            if not headings and (headings := appearance_headings(placed[number], camera, path)):
                headings = with_waterline(headings, placed[number], refined)
            estimates[number] = Estimate(motion, headings, ships.get(number), self._method == "paper")
        return estimates
