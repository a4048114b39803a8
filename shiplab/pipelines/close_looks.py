"""Close looks at tracked ships: each one's outline, the motion of its pixels, its aspect, and its pose by a library."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from shiplab.geometry.camera import Camera
from shiplab.library.library import Library
from shiplab.matching.fit import fit_fleet
from shiplab.matching.verdict import verdict
from shiplab.media.video import VideoFrame
from shiplab.tracking.exposure import Exposure
from shiplab.tracking.flow import Keyframe
from shiplab.tracking.observations import SURE_SCORE, Fix, Observation, boxes_of, times_of
from shiplab.tracking.outlines import Outliner, extent_of, measure_outline, own_part
from shiplab.tracking.settings import TIME_SLACK_S, TrackSettings
from shiplab.tracking.steadier import STILL, inverse, moved
from shiplab.vision.segmenter import Segment, paste, window_round
from shiplab.vision.viewpoint import Viewpoint

_OUTLINES_A_SECOND = 5  # of video, over all ships
_ASPECTS_A_SECOND = 2
_LONGEST_BUDGET_S = 2.0  # that is saved up between steps
_NEW_S = 8.0  # a ship is looked at more often for this long
_LEAST_ASPECT_PX = 24  # a narrower ship shows too little
_LONGEST_FLOW_S = 4.5
_FORGET_S = 30.0
_RATES_S = 3.0  # over which a box's motion is measured
_LEAST_PACE = 1.5  # pixels a second
_OTHER_PACE = 0.4  # of its own pace, added to the least: a neighbour whose pace differs more is another ship
_OTHER_WATERLINE_PX = 4.0  # and so is one whose waterline differs more, with the next as a share of the height
_OTHER_WATERLINE = 0.45
_AT_SIDE_PX = 4
_MOST_WIDENINGS = 2
_REACH_OF_HEIGHT = 6.0  # how much wider a window gets, at an end that runs out of it
_REACH_OF_WIDTH = 1.5


@dataclass(slots=True)
class _Memory:
    """What is remembered of a track between looks. `rates` are the pixels a second of its box's edges."""

    first_s: float
    latest: list[Observation] = field(default_factory=list)
    rates: np.ndarray | None = None
    outlined_s: float = -np.inf
    viewed_s: float = -np.inf
    keyframe: Keyframe | None = None
    aspect_deg: float | None = None

    def add(self, seen: Observation) -> None:
        self.latest = [old for old in self.latest if seen.time_s - old.time_s < _RATES_S + TIME_SLACK_S] + [seen]
        ages_s = times_of(self.latest) - seen.time_s
        self.rates = np.polyfit(ages_s, boxes_of(self.latest), 1)[0] if len(ages_s) > 1 else None

    @property
    def pace(self) -> float:
        """Pixels a second to the right."""
        return 0.0 if self.rates is None else float(self.rates[::2].mean())


@dataclass(frozen=True, slots=True)
class _Step:
    """A frame, its picture after clearing, and its tracks."""

    frame: VideoFrame
    cleared: np.ndarray
    to_steady: np.ndarray
    tracks: Mapping[int, Observation]

    def in_frame(self, boxes: np.ndarray) -> np.ndarray:
        return moved(boxes, inverse(self.to_steady))


def _runs_out(extent: np.ndarray, segment: Segment, frame_width: int) -> np.ndarray:
    """Whether an outline reaches the left and the right side of its window, where that is not the frame's."""
    sides = np.array([segment.window[1].start, segment.window[1].stop])
    return np.asarray((np.abs(extent[::2] - sides) < _AT_SIDE_PX) & (sides != (0, frame_width)))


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
        step = _Step(frame, cleared, to_steady, likely)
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
                looked[number] = self._outlined(number, step, camera)
        if self._viewpoint:
            whole = [n for n, seen in likely.items() if seen.confirmed and np.ptp(seen.box[::2]) >= _LEAST_ASPECT_PX]
            for number in due({n: memories[n].viewed_s for n in whole}, self._aspect_s, _ASPECTS_A_SECOND):
                memories[number].viewed_s = now_s
                belief = self._viewpoint(cleared, step.in_frame(likely[number].box))
                looked[number] = replace(looked[number], aspects=belief.probabilities)
        return looked

    def _outlined(self, number: int, step: _Step, camera: Camera) -> Observation:
        seen = step.tracks[number]
        memory = self._memories[number]
        others = [n for n in step.tracks if n != number]
        box = step.in_frame(seen.edges)
        nearby = step.in_frame(np.reshape([step.tracks[n].box for n in others], (-1, 4)))
        segment = self._segment(number, box, step.cleared)
        if abs(memory.pace) > _LEAST_PACE:  # what stands still runs on into quays and its neighbours
            apart = nearby[[self._is_another_ship(number, n, step.tracks) for n in others]]
            if found := self._whole_hull(number, segment, box, apart, step.cleared):
                seen = replace(seen, extent=moved(found[1], step.to_steady))
                if seen.is_part:
                    segment, box = found
                    nearby = apart
        outline = measure_outline(segment, box, nearby, step.to_steady, getattr(self._outliner, "sag_px", 0.0))
        whole = step.in_frame(seen.box)
        if memory.keyframe and step.frame.time_s - memory.outlined_s < _LONGEST_FLOW_S:
            seen = replace(seen, flow=memory.keyframe.flow(step.frame.grey, whole, step.to_steady))
        alone = replace(segment, coverage=own_part(segment, box, nearby))
        memory.keyframe = Keyframe.of(step.frame.grey, step.frame.time_s, alone, whole, step.to_steady)
        memory.outlined_s = step.frame.time_s
        if self._library:
            own = replace(segment, coverage=own_part(segment, box, nearby[nearby[:, 3] > box[3]]))
            mask = paste([own], step.cleared.shape)
            steady = mask if step.to_steady is STILL else cv2.warpPerspective(mask, step.to_steady, mask.shape[::-1])
            seen = replace(seen, fixes=_fixes(self._library, steady, camera, memory))
        return replace(seen, outline=outline)

    def _is_another_ship(self, number: int, other: int, tracks: Mapping[int, Observation]) -> bool:
        """Whether two tracks differ in pace or waterline. Doubted boxes are too loose to tell."""
        _, top, _, bottom = tracks[number].edges
        pace = self._memories[number].pace
        return max(tracks[number].score, tracks[other].score) >= SURE_SCORE and bool(
            abs(self._memories[other].pace - pace) > _LEAST_PACE + _OTHER_PACE * abs(pace)
            or abs(tracks[other].box[3] - bottom) > _OTHER_WATERLINE_PX + _OTHER_WATERLINE * (bottom - top)
        )

    def _segment(self, number: int, box: np.ndarray, cleared: np.ndarray) -> Segment:
        """A library's fit needs the masts of one moment; the waterline is best seen in a long exposure."""
        assert self._outliner
        window = window_round(box, cleared.shape)
        corner = window[1].start, window[0].start
        picture = cleared[window] if self._library else self.exposure.panned(window, self._memories[number].rates)
        coverage = self._outliner(picture, box - corner * 2)
        return Segment(coverage * np.uint8(255) if coverage.dtype == bool else coverage, *corner)

    def _whole_hull(
        self, number: int, segment: Segment, box: np.ndarray, others: np.ndarray, cleared: np.ndarray
    ) -> tuple[Segment, np.ndarray] | None:
        """A segment that holds both ends of the hull in a box, and its extent. The box may be only a wheelhouse."""
        width, height = box[2:] - box[:2]
        for widenings in range(_MOST_WIDENINGS + 1):
            if (extent := extent_of(segment, box, others)) is None:
                break
            if not (ends := _runs_out(extent, segment, cleared.shape[1])).any():
                return segment, extent
            if widenings < _MOST_WIDENINGS:
                known = np.append(np.minimum(box, extent)[:2], np.maximum(box, extent)[2:])
                wide_px = max(_REACH_OF_HEIGHT * (known[3] - known[1]), _REACH_OF_WIDTH * width)
                reach = np.where(ends | (widenings == 0), wide_px, height / 2)
                segment = self._segment(number, known + (-reach[0], 0, reach[1], 0), cleared)
        return None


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
