"""Close looks at tracked ships: each one's outline, the motion of its pixels, its aspect, and its pose by a library."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from shiplab.geometry.camera import Camera
from shiplab.library.library import Library
from shiplab.matching.fit import fit_fleet
from shiplab.matching.verdict import verdict
from shiplab.media.video import VideoFrame
from shiplab.tracking.exposure import Exposure
from shiplab.tracking.flow import Keyframe
from shiplab.tracking.observations import SURE_SCORE, Fix, Observation
from shiplab.tracking.outlines import Outliner, extent_of, measure_outline, own_part
from shiplab.tracking.steadier import STILL, inverse, moved
from shiplab.vision.segmenter import Segment, paste, window_round
from shiplab.vision.viewpoint import Viewpoint

_OUTLINE_PERIOD_S = 1.0
_FIT_PERIOD_S = 0.4
_OUTLINES_A_SECOND = 10  # of video, over all ships
_ASPECT_PERIOD_S = 2.0
_ASPECTS_A_SECOND = 2
_LEAST_ASPECT_PX = 24  # a narrower ship shows too little
_LONGEST_FLOW_S = 4.0
_FORGET_S = 30.0
_LEAST_PACE = 1.5  # pixels a second
_MOST_WIDENINGS = 2


@dataclass(slots=True)
class _Memory:
    """What is remembered of a track between looks."""

    seen_s: float
    outlined_s: float = -np.inf
    viewed_s: float = -np.inf
    keyframe: Keyframe | None = None
    aspect_deg: float | None = None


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
    return np.asarray((np.abs(extent[::2] - sides) < 4) & (sides != (0, frame_width)))


class CloseLooks:
    """Call with each step of one video. It looks at the ships that have waited longest, within a budget."""

    def __init__(
        self, outliner: Outliner | None, viewpoint: Viewpoint | None, library: Library | None, min_score: float
    ) -> None:
        self._outliner = outliner
        self._viewpoint = viewpoint
        self._library = library
        self._min_score = min_score
        self._exposure = Exposure()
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
        """The step's observations, with whatever was measured added."""
        now_s = frame.time_s
        before_s = max(self._time_s, now_s - _ASPECT_PERIOD_S)
        self._time_s = now_s
        likely = {n: seen for n, seen in tracks.items() if seen.confirmed or seen.score >= self._min_score}
        step = _Step(frame, cleared, to_steady, likely)
        memories = {n: memory for n, memory in self._memories.items() if now_s - memory.seen_s < _FORGET_S}
        self._memories = memories
        for number in likely:
            memories.setdefault(number, _Memory(now_s)).seen_s = now_s
        looked = dict(tracks)
        if self._outliner:
            self._exposure.add(now_s, cleared, to_steady, likely)
            period_s = _FIT_PERIOD_S if self._library else _OUTLINE_PERIOD_S
            due = [n for n in likely if now_s - memories[n].outlined_s > period_s - 0.01]
            budget = max(round(_OUTLINES_A_SECOND * (now_s - before_s)), 2)
            for number in sorted(due, key=lambda n: memories[n].outlined_s)[:budget]:
                looked[number] = self._outlined(number, step, camera)
        if self._viewpoint:
            whole = [n for n, seen in likely.items() if seen.confirmed and np.ptp(seen.box[::2]) >= _LEAST_ASPECT_PX]
            due = [n for n in whole if now_s - memories[n].viewed_s > _ASPECT_PERIOD_S - 0.01]
            budget = int(_ASPECTS_A_SECOND * now_s) - int(_ASPECTS_A_SECOND * before_s)
            for number in sorted(due, key=lambda n: memories[n].viewed_s)[:budget]:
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
        if abs(self._exposure.pace(number)) > _LEAST_PACE:  # what stands still runs on into quays and its neighbours
            apart = nearby[[self._is_another_ship(number, n, step.tracks) for n in others]]
            if found := self._whole_hull(number, segment, box, apart, step.cleared, seen.score < SURE_SCORE):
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
        pace = self._exposure.pace(number)
        return max(tracks[number].score, tracks[other].score) >= SURE_SCORE and bool(
            abs(self._exposure.pace(other) - pace) > 1.5 + 0.4 * abs(pace)
            or abs(tracks[other].box[3] - bottom) > 4 + 0.45 * (bottom - top)
        )

    def _segment(self, number: int, box: np.ndarray, cleared: np.ndarray) -> Segment:
        """A library's fit needs the masts of one moment; the waterline is best seen in a long exposure."""
        assert self._outliner
        window = window_round(box, cleared.shape)
        corner = window[1].start, window[0].start
        picture = cleared[window] if self._library else self._exposure.panned(number, window)
        coverage = self._outliner(picture, box - corner * 2)
        return Segment(coverage * np.uint8(255) if coverage.dtype == bool else coverage, *corner)

    def _whole_hull(
        self, number: int, segment: Segment, box: np.ndarray, others: np.ndarray, cleared: np.ndarray, doubted: bool
    ) -> tuple[Segment, np.ndarray] | None:
        """A segment that holds both ends of the hull in a box, and its extent. The box may be only a wheelhouse.

        A faint hull does not show in a narrow window, so a short box that is `doubted` always gets a wide one.
        """
        width, height = box[2:] - box[:2]
        for widenings in range(_MOST_WIDENINGS + 1):
            if (extent := extent_of(segment, box, others)) is None and (widenings or not doubted):
                return None
            ends = np.zeros(2, bool) if extent is None else _runs_out(extent, segment, cleared.shape[1])
            if not widenings and (ends.any() or (doubted and width < 3 * height)):
                ends[:] = True
            if not ends.any() or widenings == _MOST_WIDENINGS:
                break
            known = box if extent is None else np.append(np.minimum(box, extent)[:2], np.maximum(box, extent)[2:])
            reach = np.where(ends, max(6 * (known[3] - known[1]), 1.5 * width), 0.5 * height)
            segment = self._segment(number, known + (-reach[0], 0, reach[1], 0), cleared)
        return None if extent is None or ends.any() else (segment, extent)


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
