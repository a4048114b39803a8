"""The recent past of every track: which are ships, their ids, and a count of the rest."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from shiplab.tracking.observations import Observation, Track, has_moved
from shiplab.tracking.same_ship import join_pieces
from shiplab.tracking.trackers import LONGEST_HIDDEN_S
from shiplab.vision.detections import Thresholds

_LEAST_SEEN = 0.6  # of the detector's steps
_LEAST_TRAVEL = 0.2  # of its width, for a faint track
_FORGOTTEN_STEPS = 5  # after which an unconfirmed track is over


class History:
    """Tracks are keyed by the tracker's numbers. With `tidy`, pieces are joined and what is no ship is left out."""

    def __init__(self, tidy: bool, thresholds: Thresholds, least_s: float, first_id: int) -> None:
        self.next_id = first_id
        self.discarded: Counter[str] = Counter()
        self._tidy = tidy
        self._thresholds = thresholds
        self._least_s = least_s
        self._tracks: dict[int, list[Observation]] = {}
        self._ids: dict[int, int] = {}
        self._pieces: set[int] = set()
        self._step = 0

    def add(self, step: int, observations: Mapping[int, Observation]) -> None:
        """Record one of the detector's steps."""
        self._step = step
        for number, seen in observations.items():
            if self._tidy or seen.confirmed:
                self._tracks.setdefault(number, []).append(seen)

    def id_of(self, number: int) -> int:
        """A track's id, given out when it is first reported. From then on it counts as a ship."""
        if number not in self._ids:
            self._ids[number] = self.next_id
            self.next_id += 1
        return self._ids[number]

    def _doubt(self, track: Track) -> str | None:
        """Why a track is no ship. One that scores well is a ship even at rest; a faint one must show it by moving."""
        score = np.median([seen.score for seen in track])
        if score < self._thresholds.ship and not (track[-1].confirmed and has_moved(track, _LEAST_TRAVEL)):
            return f"scored under --min-score {self._thresholds.ship:g} and did not move steadily"
        steps = track[-1].step - track[0].step + 1
        long_enough = track[-1].time_s - track[0].time_s >= self._least_s or steps >= self._step
        is_trusted = score >= self._thresholds.sure
        lasted = long_enough and (is_trusted or len(track) >= _LEAST_SEEN * steps)
        is_arriving = is_trusted and track[-1].step == self._step
        return None if track[-1].confirmed and (lasted or is_arriving) else "came and went too quickly"

    def ships(self, since_s: float = -np.inf) -> dict[int, Track]:
        """The tracks that are ships, with their observations since a time."""
        recent = {n: [seen for seen in track if seen.time_s >= since_s] for n, track in self._tracks.items()}
        tracks: dict[int, Track] = {number: track for number, track in recent.items() if track}
        if not self._tidy:
            return tracks
        joined = join_pieces(tracks, self._ids, self._thresholds.whole)
        self._pieces |= tracks.keys() - joined.keys()
        return {number: track for number, track in joined.items() if number in self._ids or not self._doubt(track)}

    def forget(self, reported_s: float, kept_s: float) -> None:
        """Drop the tracks that ended before what is still to be reported, and observations `kept_s` older."""
        for number, track in list(self._tracks.items()):
            last = track[-1]
            patience_s = LONGEST_HIDDEN_S if last.confirmed else 0
            may_return = self._step - last.step < _FORGOTTEN_STEPS and reported_s < np.inf
            if last.time_s + patience_s >= reported_s or may_return:
                self._tracks[number] = [seen for seen in track[:-1] if seen.time_s > reported_s - kept_s] + [last]
                continue
            if self._ids.pop(number, None) is None and len(track) > 1:
                reason = "belonged to another ship" if number in self._pieces else self._doubt(track)
                self.discarded.update([reason] if reason else [])
            self._pieces.discard(number)
            del self._tracks[number]
