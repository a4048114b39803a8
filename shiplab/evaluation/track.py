"""`shiplab benchmark track`: the speed paper's tracking tables, with every tracker at its best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shiplab.evaluation.baselines import Setting, tuned
from shiplab.evaluation.clips import USUAL_HAZE, Clip, find_clips
from shiplab.evaluation.origin import origin_of
from shiplab.evaluation.passes import Recording, as_track_runs, one_pass, replay
from shiplab.evaluation.track_scores import boxes_of, tracking_scores
from shiplab.formats.figures import Figure, Panel
from shiplab.formats.mot import MotRows, read_mot
from shiplab.formats.results import Results, Row, Table, column, grouped, interval
from shiplab.media.executor import run
from shiplab.media.files import PathLike
from shiplab.tracking.trackers import BASELINES

_SCORES = ("HOTA", "MOTA", "IDF1")
_NOTE = (
    "`ship, whole` is `shiplab track`; the others all get the same boxes, five times a second in video. `tuned` is "
    "the best setting on these very clips, which favours the baselines. `tidied` is tuned too, and has `ship`'s gap "
    "filling and scenery rejection. Means are over clips."
)
_CONTEXT = (
    "For context only, from the paper's own real video: Deep SORT, dehazed, has MOTA 94.0-97.5 and IDF1 98.0-98.8 by "
    "day, and 79.3-82.1 and 88.2-92.7 in low light."
)


@dataclass(frozen=True, slots=True)
class _Seen:
    """A clip, its truth, `shiplab track`'s answer, and the detector's boxes."""

    clip: Clip
    truth: MotRows
    ours: MotRows
    recordings: dict[str, Recording]

    @classmethod
    def of(cls, clip: Clip) -> "_Seen":
        truth = read_mot(clip.folder / "gt.txt")
        answers, recordings = one_pass(clip, {"hull": as_track_runs(clip)})
        return cls(clip, truth, answers["hull"].boxes, recordings)

    def scores(self, settings: Sequence[Setting | None], dehaze: str = "auto", pictures: bool = True) -> list[Row]:
        """Of each setting on the same boxes. None is the default tracker."""
        recording = self.recordings[dehaze]
        trackers = [setting.tracker(recording) if setting else "ship" for setting in settings]
        monitors = replay(self.clip, recording, trackers, pictures)
        return [tracking_scores(self.truth, boxes_of(monitor.finish())) for monitor in monitors]


def _settings(seen: Sequence[_Seen]) -> dict[tuple[str, str], Setting | None]:
    """By tracker and variant. Each scene is tuned on once."""
    scenes = [one for one in seen if one.clip.haze in (None, USUAL_HAZE)]

    def worth(setting: Setting) -> float:
        return float(np.mean([one.scores([setting], pictures=False)[0]["HOTA"] for one in scenes]))

    starts = [Setting(name, tidied) for name in BASELINES for tidied in (False, True)]
    settings: dict[tuple[str, str], Setting | None] = {("ship", "boxes only"): None}
    for best in run(lambda start: tuned(start, worth), starts, "Tuning the baselines"):
        settings[best.name, "published"] = Setting(best.name)
        settings[best.name, "tidied" if best.tidied else "tuned"] = best
    return settings


def _cases(seen: _Seen, settings: Mapping[tuple[str, str], Setting | None], theirs: Mapping[str, MotRows]) -> list[Row]:
    whole = {"ship": seen.ours} if seen.clip.video else {}
    scores = {(name, "whole", "auto"): tracking_scores(seen.truth, rows) for name, rows in whole.items()}
    for dehaze in seen.recordings:
        scores |= zip([(*key, dehaze) for key in settings], seen.scores(list(settings.values()), dehaze), strict=True)
    scores |= {(name, "yours", "auto"): tracking_scores(seen.truth, rows) for name, rows in theirs.items()}
    return [
        seen.clip.about | dict(zip(("tracker", "variant", "dehaze"), key, strict=True)) | own
        for key, own in scores.items()
    ]


def _summary(cases: list[Row], *keys: str) -> list[Row]:
    return [
        dict(zip(keys, values, strict=True))
        | {"clips": len(group)}
        | {name: column(group, name).mean() for name in _SCORES}
        | {
            "IDF1_95ci": interval([column(own, "IDF1") for own in grouped(group, "scene").values()]),
            "switches": int(column(group, "switches").sum()),
        }
        for values, group in grouped(cases, *keys).items()
    ]


def _figure(rows: list[Row]) -> Figure:
    series = {", ".join(key): own for key, own in grouped(rows, "tracker", "variant").items()}

    def bars(score: str) -> Panel:
        heights = {label: ([r["scenes"] for r in own], [r[score] for r in own]) for label, own in series.items()}
        return Panel("", "", score, heights, "bars")

    return Figure("trackers", [bars(score) for score in _SCORES], 1)


def benchmark_track(
    output: PathLike = "results/track",
    *,
    quick: bool = False,
    data: PathLike | None = None,
    predictions: PathLike | None = None,
    fps: float | None = None,
    seed: int = 0,
) -> Results:
    """Every tracker as published, tuned and tidied. `predictions` is another's MOTChallenge file for `data`."""
    folder = Path(output)
    clips = find_clips(folder, data, predictions, fps, quick, seed)
    theirs = {Path(predictions).stem: read_mot(predictions)} if predictions else {}
    seen = run(_Seen.of, clips, "Detecting")
    settings = _settings(seen)
    cases = [case for own in run(lambda one: _cases(one, settings, theirs), seen, "Tracking") for case in own]
    usual = [case for case in cases if case["dehaze"] == "auto"]
    rows = _summary(usual, "tracker", "variant")
    rows = [row | {"setting": str(settings.get((row["tracker"], row["variant"])) or "")} for row in rows]
    tables = [
        Table("Tracking", rows, _NOTE),
        Table("Tracking, by scenes", _summary(cases, "scenes", "dehaze", "tracker", "variant"), _CONTEXT),
        Table("Tracking, clip by clip", cases),
    ]
    figures = [_figure(_summary(usual, "scenes", "tracker", "variant"))]
    facts = {"origin": origin_of(data), "data": data, "quick": quick, "seed": seed}
    return Results("track", facts, tables, figures, cases).save(folder)
