"""Scoring tracks and speeds against the truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shiplab.errors import InputError
from shiplab.evaluation.mot_metrics import mot_metrics
from shiplab.formats.mot import MotRows, read_mot
from shiplab.formats.results import Row
from shiplab.formats.tables import number, read_table, required_number
from shiplab.geometry.boxes import overlaps
from shiplab.motion.states import ShipState
from shiplab.tracking.trackers import assign

_STATE = ("speed_kn", "speed_sigma_kn", "heading_deg", "heading_sigma_deg")
_SAME_SHIP_OVERLAP = 0.3  # for speeds, which a loose box may still get right

States = dict[tuple[int, int], dict[str, float | None]]  # by frame and track


def _frames(truth: MotRows, found: MotRows) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """Each frame's true ids, found ids and overlaps. Truth with a score of 0, and what matches it, is left out."""
    for frame in np.union1d(truth.frames, found.frames).tolist():
        ours, theirs = truth.at(frame), found.at(frame)
        overlap, counted = overlaps(truth.boxes[ours], found.boxes[theirs]), truth.scores[ours] > 0
        kept = np.ones(overlap.shape[1], bool)
        if not counted.all():
            kept[[column for row, column in assign(1 - overlap, 0.5) if not counted[row]]] = False
        yield frame, truth.ids[ours][counted], found.ids[theirs][kept], overlap[counted][:, kept]


def tracking_scores(truth: MotRows, found: MotRows) -> Row:
    """HOTA, the CLEAR figures and IDF1, as percentages and counts."""
    return mot_metrics([frame[1:] for frame in _frames(truth, found)])


def boxes_of(states: Sequence[ShipState]) -> MotRows:
    """A monitor's rows as a tracker's output."""
    return MotRows.of([[state.frame, state.track_id, *state.box, state.score] for state in states])


def read_states(path: Path) -> States:
    """A `truth.csv` or `tracks.csv`."""
    states = {}
    for line, row in read_table(
        path, dict.fromkeys(("frame", "track_id", *_STATE), ()), ("frame", "track_id", "speed_kn")
    ):
        key = int(required_number(path, line, row, "frame")), int(required_number(path, line, row, "track_id"))
        try:
            states[key] = {name: number(row.get(name)) for name in _STATE}
        except ValueError as error:
            raise InputError(f"{path}: line {line} holds something that is not a number ({error}).") from error
    return states


@dataclass(frozen=True, slots=True)
class Answers:
    """Boxes, and what is said of each."""

    boxes: MotRows
    states: States

    @classmethod
    def read(cls, folder: Path, names: tuple[str, str] = ("tracks.txt", "tracks.csv")) -> "Answers":
        """From the two files of a run, or of the truth."""
        return cls(read_mot(folder / names[0]), read_states(folder / names[1]))


def partners(truth: Answers, found: MotRows) -> dict[tuple[int, int], int | None]:
    """For each frame and true ship of known speed, the track that overlaps it, if any does."""
    pairs = {}
    for frame, true_ids, found_ids, overlap in _frames(truth.boxes, found):
        columns = dict(assign(1 - overlap, 1 - _SAME_SHIP_OVERLAP))
        for row, ship in enumerate(true_ids.tolist()):
            if truth.states.get((frame, ship), {}).get("speed_kn") is not None:
                pairs[frame, ship] = int(found_ids[columns[row]]) if row in columns else None
    return pairs
