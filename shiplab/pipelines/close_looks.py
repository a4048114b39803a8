"""Close looks at tracked ships: each one's outline, the motion of its pixels, and its pose by a library."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from shiplab.geometry.camera import Camera
from shiplab.library.library import Library
from shiplab.matching.fit import fit_fleet
from shiplab.matching.verdict import verdict
from shiplab.media.files import PathLike
from shiplab.media.video import VideoFrame
from shiplab.tracking.exposure import Exposure
from shiplab.tracking.pixels import Keyframe, extent_of, measure_outline, own_part
from shiplab.tracking.samples import SURE_SCORE, Fix, Sample
from shiplab.tracking.shake import STILL, inverse, moved
from shiplab.vision.network import BUNDLED
from shiplab.vision.scales import TRACKED_DETAIL
from shiplab.vision.segmenter import DeepLabSegmenter, Segment, paste, window_round

_OUTLINE_PERIOD_S, _FIT_PERIOD_S, _LOOKS_A_STEP = 1.0, 0.4, 2
_LEAST_PACE = 1.5  # pixels a second
_MOST_WIDENINGS = 2


@dataclass(slots=True)
class _Memory:
    """What is remembered of a track between looks."""

    time_s: float = -np.inf
    keyframe: Keyframe | None = None
    aspect_deg: float | None = None


def _runs_out(extent: np.ndarray, segment: Segment, frame_width: int) -> np.ndarray:
    """Whether an outline reaches the left and the right side of its window, where that is not the frame's."""
    sides = np.array([segment.window[1].start, segment.window[1].stop])
    return np.asarray((np.abs(extent[::2] - sides) < 4) & (sides != (0, frame_width)))


def _round_both(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.append(np.minimum(first[:2], second[:2]), np.maximum(first[2:], second[2:]))


class CloseLooks:
    """Call with each step of one video. It adds to the samples of the ships that have waited longest."""

    def __init__(self, camera: Camera, library: Library | None, segmenter: PathLike | None) -> None:
        self._camera, self._library, self._exposure = camera, library, Exposure()
        # A library's fit needs the whole outline, masts and all, of one moment.
        self._segmenter = DeepLabSegmenter(segmenter or BUNDLED / ("segmenter.onnx" if library else "waterline.onnx"))
        self._period_s = _FIT_PERIOD_S if library else _OUTLINE_PERIOD_S
        self._memories: dict[int, _Memory] = {}

    def __call__(
        self, frame: VideoFrame, cleared: np.ndarray, to_steady: np.ndarray, samples: Mapping[int, Sample]
    ) -> None:
        """Look at one frame, whose picture after clearing is `cleared`."""
        self._exposure.add(frame.time_s, cleared, to_steady, samples)
        memories = {n: memory for n, memory in self._memories.items() if frame.time_s - memory.time_s < 10}
        for track in sorted(samples, key=lambda n: memories.setdefault(n, _Memory()).time_s)[:_LOOKS_A_STEP]:
            if frame.time_s - memories[track].time_s > self._period_s - 0.01:
                self._look(track, memories[track], frame, cleared, to_steady, samples)
        self._memories = memories

    def _look(
        self,
        track: int,
        memory: _Memory,
        frame: VideoFrame,
        cleared: np.ndarray,
        to_steady: np.ndarray,
        samples: Mapping[int, Sample],
    ) -> None:
        sample, to_raw = samples[track], inverse(to_steady)
        box, whole = moved(sample.edges, to_raw), moved(sample.box, to_raw)
        others = [n for n in samples if n != track]
        nearby = moved(np.reshape([samples[n].box for n in others], (-1, 4)), to_raw)
        segment = self._segment(track, box, cleared)
        if abs(self._exposure.pace(track)) > _LEAST_PACE:  # what stands still runs on into quays and its neighbours
            apart = nearby[[self._is_another_ship(track, n, samples) for n in others]]
            if found := self._whole_hull(track, segment, box, apart, cleared, sample.score < SURE_SCORE):
                sample.extent = moved(found[1], to_steady)
                segment, box, nearby = (*found, apart) if sample.is_part else (segment, box, nearby)
        sample.outline = measure_outline(segment, box, nearby, to_steady)
        if memory.keyframe and frame.time_s - memory.time_s < 4:
            sample.flow = memory.keyframe.flow(frame.grey, whole, to_steady)
        keyframe = Keyframe.of(frame.grey, frame.time_s, segment, box, nearby, to_steady)
        memory.time_s = frame.time_s
        memory.keyframe = keyframe and replace(keyframe, centre_px=whole.reshape(2, 2).mean(0))
        if self._library:
            own = replace(segment, coverage=own_part(segment, box, nearby[nearby[:, 3] > box[3]]))
            mask = paste([own], frame.grey.shape)
            steady = mask if to_steady is STILL else cv2.warpPerspective(mask, to_steady, mask.shape[::-1])
            sample.fixes = self._fit(self._library, steady, memory)

    def _is_another_ship(self, track: int, other: int, samples: Mapping[int, Sample]) -> bool:
        """Whether two tracks differ in pace or waterline. Doubted boxes are too loose to tell."""
        (_, top, _, bottom), pace = samples[track].edges, self._exposure.pace(track)
        return max(samples[track].score, samples[other].score) >= SURE_SCORE and bool(
            abs(self._exposure.pace(other) - pace) > 1.5 + 0.4 * abs(pace)
            or abs(samples[other].box[3] - bottom) > 4 + 0.45 * (bottom - top)
        )

    def _segment(self, track: int, box: np.ndarray, cleared: np.ndarray) -> Segment:
        window = window_round(box, cleared.shape)
        picture, detail = (
            (cleared[window], 1.0) if self._library else (self._exposure.panned(track, window), TRACKED_DETAIL)
        )
        return Segment(self._segmenter.outline(picture, box, detail), window[1].start, window[0].start)

    def _whole_hull(
        self, track: int, segment: Segment, box: np.ndarray, others: np.ndarray, cleared: np.ndarray, doubted: bool
    ) -> tuple[Segment, np.ndarray] | None:
        """A segment that holds both ends of the hull in a box, and its extent. The box may be only a wheelhouse.

        A faint hull does not show in a narrow window, so a short box that is `doubted` always gets a wide one.
        """
        known, (width, height) = box, box[2:] - box[:2]
        for widenings in range(_MOST_WIDENINGS + 1):
            if (extent := extent_of(segment, box, others)) is None and (widenings or not doubted):
                return None
            ends = np.zeros(2, bool) if extent is None else _runs_out(extent, segment, cleared.shape[1])
            if not widenings and (ends.any() or (doubted and width < 3 * height)):
                ends[:] = True
            if not ends.any() or widenings == _MOST_WIDENINGS:
                break
            known = known if extent is None else _round_both(box, extent)
            reach = np.where(ends, max(6 * (known[3] - known[1]), 1.5 * width), 0.5 * height)
            segment = self._segment(track, known + (-reach[0], 0, reach[1], 0), cleared)
        return None if extent is None or ends.any() else (segment, extent)

    def _fit(self, library: Library, mask: np.ndarray, memory: _Memory) -> tuple[Fix, ...]:
        """Fit the library's hull, from the last aspect if that still works."""
        for near_deg in dict.fromkeys((memory.aspect_deg, None)):
            fleet = fit_fleet(mask, [library], self._camera, near_deg)
            if fleet and verdict(rivals := fleet[0][1])[0] != "poor_fit":
                memory.aspect_deg, least = rivals[0].pose.aspect_deg, rivals[0].cost
                turns = (0,) if library.require_mesh("heading").is_certain("bow") else (0, 180)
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
