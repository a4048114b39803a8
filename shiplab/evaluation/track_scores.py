"""Scoring tracks with TrackEval, and speeds against the truth."""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.errors import InputError
from shiplab.formats.mot import MotRows
from shiplab.formats.results import Row
from shiplab.formats.tables import number, read_table, required_number
from shiplab.geometry.boxes import overlaps
from shiplab.tracking.trackers import assign


def _frames(truth: MotRows, found: MotRows) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """Each frame's true ids, found ids and overlaps. Truth with a score of 0, and what matches it, is left out."""
    for frame in np.union1d(truth.frames, found.frames).tolist():
        ours, theirs = truth.at(frame), found.at(frame)
        overlap, counted = overlaps(truth.boxes[ours], found.boxes[theirs]), truth.scores[ours] > 0
        kept = np.ones(overlap.shape[1], bool)
        kept[[column for row, column in assign(1 - overlap, 0.5) if not counted[row]]] = False
        yield frame, truth.ids[ours][counted], found.ids[theirs][kept], overlap[counted][:, kept]


def load_metrics() -> Any:
    """TrackEval's metrics. It is in no extra, because it would pull in the desktop OpenCV."""
    try:
        with redirect_stdout(io.StringIO()):
            from trackeval import metrics
    except ImportError as error:
        raise InputError(
            "tracking metrics need TrackEval. Run: pip install --no-deps trackeval (its dependencies would "
            "replace OpenCV)"
        ) from error
    return metrics


def tracking_scores(truth: MotRows, found: MotRows) -> Row:
    """HOTA, the CLEAR figures and IDF1, as percentages and counts."""
    metrics = load_metrics()
    frames = list(_frames(truth, found))
    data: Row = {"num_timesteps": len(frames), "similarity_scores": [frame[3] for frame in frames]}
    for side, place in (("gt", 1), ("tracker", 2)):
        every = np.concatenate([np.zeros(0, int), *(frame[place] for frame in frames)])
        known = np.unique(every)
        data |= {
            f"{side}_ids": [np.searchsorted(known, frame[place]) for frame in frames],
            f"num_{side}_ids": len(known),
            f"num_{side}_dets": len(every),
        }
    quiet = {"PRINT_CONFIG": False}
    scores = (
        metrics.HOTA().eval_sequence(data)
        | metrics.CLEAR(quiet).eval_sequence(data)
        | metrics.Identity(quiet).eval_sequence(data)
    )
    counts = {"MT": "MT", "ML": "ML", "FP": "CLR_FP", "FN": "CLR_FN", "switches": "IDSW"}
    return {name: 100 * float(np.mean(scores[name])) for name in ("HOTA", "MOTA", "IDF1", "MOTP")} | {
        name: int(scores[key]) for name, key in counts.items()
    }


def read_states(path: Path) -> dict[tuple[int, int], dict[str, float | None]]:
    """A `truth.csv` or `tracks.csv`, by frame and track."""
    wanted = ("time_s", "speed_kn", "speed_sigma_kn", "heading_deg", "heading_sigma_deg")
    states = {}
    for line, row in read_table(
        path, dict.fromkeys(("frame", "track_id", *wanted), ()), ("frame", "track_id", "speed_kn")
    ):
        key = int(required_number(path, line, row, "frame")), int(required_number(path, line, row, "track_id"))
        try:
            states[key] = {name: number(row.get(name)) for name in wanted}
        except ValueError as error:
            raise InputError(f"{path}: line {line} holds something that is not a number ({error}).") from error
    return states


def paired_states(truth: MotRows, true_states: Path, found: MotRows, found_states: Path) -> list[Row]:
    """One row for each true ship in each frame, with the state of the track that overlaps it, if any does."""
    ours, theirs, rows = read_states(true_states), read_states(found_states), []
    for frame, true_ids, found_ids, overlap in _frames(truth, found):
        partners = dict(assign(1 - overlap, 0.7))
        for row, ship in enumerate(true_ids.tolist()):
            if (true := ours.get((frame, ship))) and true["speed_kn"] is not None:
                state = theirs.get((frame, int(found_ids[partners[row]])), {}) if row in partners else {}
                rows.append(
                    state
                    | {
                        "frame": frame,
                        "ship": ship,
                        "true_speed_kn": true["speed_kn"],
                        "true_heading_deg": true["heading_deg"],
                    }
                )
    return rows
