"""Frames' timestamps as times that start at zero and only rise."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

Frame = TypeVar("Frame")

_LOOK_AHEAD = 8  # frames; a longer run of wild stamps is a clock that was set
_USUAL_STEPS = 1.5  # a gap of up to this many frame periods needs no second look
_WILD_STEPS = 20  # at either end there is no frame beyond to compare with, so only a gap this long is wild


class FrameTimes(Generic[Frame]):
    """Iterate for each frame with its time. `mended` counts the stamps that were not believed.

    A stamp that the next frames contradict is replaced, and moves no other frame. A jump ahead that they follow is a
    real gap. A jump back that they follow is a clock that was set, and time runs on from where it was.
    """

    def __init__(self, stamped: Iterable[tuple[float | None, Frame]], step_s: float) -> None:
        self.mended = 0
        self._stamped = iter(stamped)
        self._step_s = step_s
        self._ahead: deque[tuple[float | None, Frame]] = deque()

    def _coming(self, count: int) -> list[tuple[int, float]]:
        """The next frames that have stamps, each with how many frames away it is."""
        self._ahead.extend(islice(self._stamped, max(count - len(self._ahead), 0)))
        return [(away, stamp) for away, (stamp, _) in enumerate(islice(self._ahead, count), 1) if stamp is not None]

    def _first(self, stamp_s: float) -> float:
        """The first frame's stamp, or where the next two put it."""
        coming = [stamp for _, stamp in self._coming(2)]
        if len(coming) == 2 and 0 < (step_s := coming[1] - coming[0]) < _USUAL_STEPS * self._step_s:
            gap_s = coming[0] - stamp_s
            if gap_s > _WILD_STEPS * max(step_s, self._step_s):
                self.mended += 1
                return coming[0] - step_s
        return stamp_s

    def _after(self, last_s: float, stamp_s: float) -> tuple[float, float]:
        """The stamp to believe for the frame after `last_s`, and the time that passed."""
        gap_s = stamp_s - last_s
        if 0 < gap_s <= _USUAL_STEPS * self._step_s:
            return stamp_s, gap_s
        coming = self._coming(_LOOK_AHEAD)
        for away, later_s in coming:
            step_s = (later_s - last_s) / (away + 1)
            if 0 < step_s < _WILD_STEPS * self._step_s and (later_s < stamp_s or gap_s <= 0):
                self.mended += 1
                return last_s + step_s, step_s
        if gap_s <= 0 or (not coming and gap_s > _WILD_STEPS * self._step_s):
            self.mended += 1
            return stamp_s, self._step_s
        return stamp_s, gap_s

    def __iter__(self) -> Iterator[tuple[float, Frame]]:
        last_s = None
        origin_s = 0.0
        time_s = -self._step_s
        while item := self._ahead.popleft() if self._ahead else next(self._stamped, None):
            stamp_s, frame = item
            if stamp_s is None:
                time_s += self._step_s
                last_s = None if last_s is None else last_s + self._step_s
            else:
                last_s, gap_s = (self._first(stamp_s), self._step_s) if last_s is None else self._after(last_s, stamp_s)
                if abs(last_s - origin_s - time_s - gap_s) > 1e-6:  # otherwise times stay the file's own, to the bit
                    origin_s = last_s - time_s - gap_s
                time_s = last_s - origin_s
            yield max(time_s, 0.0), frame
