"""Close looks at tracked ships: each one's outline, the motion of its pixels, its aspect, and its pose by a library."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from shiplab.geometry.boxes import mirrored_boxes
from shiplab.geometry.camera import Camera
from shiplab.library.library import Library
from shiplab.matching.fit import fit_fleet
from shiplab.matching.verdict import verdict
from shiplab.media.video import VideoFrame
from shiplab.tracking.exposure import Exposure
from shiplab.tracking.flow import Keyframe
from shiplab.tracking.observations import Fix, Observation, boxes_of, times_of
from shiplab.tracking.outlines import Outliner, measure_outline, own_part
from shiplab.tracking.points import inverse, moved
from shiplab.tracking.settings import TIME_SLACK_S, TrackSettings
from shiplab.vision.segmenter import Segment, paste, window_round
from shiplab.vision.viewpoint import Viewpoint, mirrored

_OUTLINES_A_SECOND = 5  # of video, over all ships
_ASPECTS_A_SECOND = 2
_LONGEST_BUDGET_S = 2.0  # that is saved up between steps
_NEW_S = 8.0  # a ship is looked at more often for this long
_LEAST_ASPECT_PX = 24  # a narrower ship shows too little
_LONGEST_FLOW_S = 4.5
_FORGET_S = 30.0
_RATES_S = 3.0  # over which a box's motion is measured


@dataclass(slots=True)
class _Memory:
    """What is remembered of a track between looks."""

    first_s: float
    latest: list[Observation] = field(default_factory=list)
    outlined_s: float = -np.inf
    viewed_s: float = -np.inf
    views: int = 0
    keyframe: Keyframe | None = None
    aspect_deg: float | None = None

    def add(self, seen: Observation) -> None:
        self.latest = [old for old in self.latest if seen.time_s - old.time_s < _RATES_S + TIME_SLACK_S] + [seen]

    @property
    def rates(self) -> np.ndarray | None:
        """The pixels a second of its box's edges, once it has been seen twice."""
        ages_s = times_of(self.latest) - self.latest[-1].time_s
        return np.polyfit(ages_s, boxes_of(self.latest), 1)[0] if len(ages_s) > 1 else None


class CloseLooks:
    """Call with each step of one video. It looks at the ships that have waited longest, within a budget."""

    def __init__(
        self,
        outliner: Outliner | None,
        viewpoint: Viewpoint | None,
        library: Library | None,
        min_score: float,
        settings: TrackSettings,
    ) -> None:
        self.exposure = Exposure()
        self._outliner = outliner
        self._viewpoint = viewpoint
        self._library = library
        self._min_score = min_score
        self._outline_s = (settings.library_fit_s,) * 2 if library else (settings.outline_s / 2, settings.outline_s)
        self._aspect_s = settings.aspect_s / 4, settings.aspect_s
        self._memories: dict[int, _Memory] = {}
        self._time_s = -np.inf

    def __call__(
        self,
        frame: VideoFrame,
        cleared: np.ndarray,
        camera: Camera,
        to_steady: np.ndarray,
        tracks: Mapping[int, Observation],
    ) -> dict[int, Observation]:
        """The step's observations, with whatever was measured added. The frame is the exposure's newest."""
        now_s = frame.time_s
        before_s = max(self._time_s, now_s - _LONGEST_BUDGET_S)
        self._time_s = now_s
        likely = {n: seen for n, seen in tracks.items() if seen.confirmed or seen.score >= self._min_score}
        memories = {n: memory for n, memory in self._memories.items() if now_s - memory.latest[-1].time_s < _FORGET_S}
        self._memories = memories
        for number, seen in likely.items():
            memories.setdefault(number, _Memory(now_s)).add(seen)

        def due(looked_s: Mapping[int, float], periods_s: tuple[float, float], a_second: int) -> list[int]:
            """The ships that have waited their period, the new ones' or the others', as far as the budget goes."""
            waits_s = {n: periods_s[now_s - memories[n].first_s > _NEW_S] - TIME_SLACK_S for n in looked_s}
            ready = sorted((n for n in looked_s if now_s - looked_s[n] > waits_s[n]), key=looked_s.__getitem__)
            return ready[: math.floor(a_second * now_s) - math.floor(a_second * before_s)]

        looked = dict(tracks)
        if self._outliner:
            a_second = _OUTLINES_A_SECOND * (2 if self._library else 1)
            for number in due({n: memories[n].outlined_s for n in likely}, self._outline_s, a_second):
                nearby = np.reshape([other.box for n, other in likely.items() if n != number], (-1, 4))
                looked[number], segment = self._outlined(likely[number], memories[number], nearby, frame, to_steady)
                if self._library:
                    mask = cv2.warpPerspective(paste([segment], frame.grey.shape), to_steady, frame.grey.shape[::-1])
                    looked[number] = replace(
                        looked[number], fixes=_fixes(self._library, mask, camera, memories[number])
                    )
        if self._viewpoint:
            whole = [n for n, seen in likely.items() if seen.confirmed and np.ptp(seen.box[::2]) >= _LEAST_ASPECT_PX]
            for number in due({n: memories[n].viewed_s for n in whole}, self._aspect_s, _ASPECTS_A_SECOND):
                memories[number].viewed_s = now_s
                box = moved(likely[number].box, inverse(to_steady))
                looked[number] = replace(looked[number], aspects=self._aspects(cleared, box, memories[number]))
        return looked

    def _aspects(self, image: np.ndarray, box: np.ndarray, memory: _Memory) -> np.ndarray:
        """Every other look is at the mirror image, or all looks at a ship at rest would make the same mistake."""
        assert self._viewpoint
        memory.views += 1
        if memory.views % 2:
            return self._viewpoint(image, box).probabilities
        return mirrored(self._viewpoint(cv2.flip(image, 1), mirrored_boxes(box, image.shape[1])).probabilities)

    def _outlined(
        self, seen: Observation, memory: _Memory, nearby: np.ndarray, frame: VideoFrame, to_steady: np.ndarray
    ) -> tuple[Observation, Segment]:
        """An observation with its outline and flow, and its segment less what nearer ships cover."""
        assert self._outliner
        box, whole, nearby = (moved(boxes, inverse(to_steady)) for boxes in (seen.edges, seen.box, nearby))
        window = window_round(box, frame.grey.shape)
        corner = window[1].start, window[0].start
        # A library's fit needs the masts of one moment; the waterline is best seen in a long exposure.
        picture = self.exposure.panned(window, None if self._library else memory.rates)
        coverage = self._outliner(picture, box - corner * 2)
        segment = Segment(coverage * np.uint8(255) if coverage.dtype == bool else coverage, *corner)
        unhidden = own_part(segment, box, nearby[nearby[:, 3] > box[3]])
        outline = measure_outline(unhidden, box, nearby, to_steady, getattr(self._outliner, "sag_px", 0.0))
        keyframe = memory.keyframe if frame.time_s - memory.outlined_s < _LONGEST_FLOW_S else None
        flow = keyframe.flow(frame.grey, whole, to_steady) if keyframe else None
        memory.keyframe = Keyframe.of(frame.grey, frame.time_s, own_part(segment, box, nearby), whole, to_steady)
        memory.outlined_s = frame.time_s
        return replace(seen, outline=outline, flow=flow), unhidden


def _fixes(library: Library, mask: np.ndarray, camera: Camera, memory: _Memory) -> tuple[Fix, ...]:
    """Fit the library's hull, from the last aspect if that still works."""
    turns = (0,) if library.require_mesh("heading").is_certain("bow") else (0, 180)
    for near_deg in dict.fromkeys((memory.aspect_deg, None)):
        fleet = fit_fleet(mask, [library], camera, near_deg)
        if fleet and verdict(rivals := fleet[0][1])[0] != "poor_fit":
            memory.aspect_deg = rivals[0].pose.aspect_deg
            least = rivals[0].cost
            return tuple(
                Fix(
                    c.pose.heading_deg + turn,
                    c.sigma_deg,
                    c.pose.bearing_deg,
                    c.pose.range_m,
                    c.range_sigma,
                    c.cost - least,
                )
                for c in rivals
                for turn in turns
            )
    memory.aspect_deg = None
    return ()
