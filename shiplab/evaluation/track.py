"""`shiplab benchmark track`: the speed paper's tracking tables."""

from collections.abc import Iterator
from pathlib import Path

from shiplab.evaluation.clips import Clip, Remembering, find_clips, tracked
from shiplab.evaluation.track_scores import load_metrics, tracking_scores
from shiplab.formats.figures import Figure, Panel
from shiplab.formats.mot import read_mot
from shiplab.formats.results import Results, Row, Table, column, grouped, interval
from shiplab.media.executor import run
from shiplab.media.files import PathLike
from shiplab.pipelines.parts import TRACKERS
from shiplab.renderer.scene.scenario import PAPER_SCENARIOS


def benchmark_track(
    output: PathLike = "results/track",
    *,
    quick: bool = False,
    data: PathLike | None = None,
    predictions: PathLike | None = None,
    fps: float | None = None,
    seed: int = 0,
) -> Results:
    """Every tracker, with and without dehazing. `predictions` is another tracker's MOTChallenge file for `data`."""
    folder, results = Path(output), Results("track", {"data": data, "quick": quick, "seed": seed})

    def cases_of(clip: Clip) -> Iterator[Row]:
        truth, detector = read_mot(clip.folder / "gt.txt"), Remembering() if clip.video else None
        about = {"scene": clip.scene, "haze": "" if clip.haze is None else f"{clip.haze:g}"}
        for dehaze in ("auto", "off")[: 1 + clip.compares_dehazing]:
            for tracker in TRACKERS:
                with tracked(clip, fps, tracker=tracker, dehaze=dehaze, detector=detector) as written:
                    yield (
                        about
                        | {"tracker": tracker, "dehaze": dehaze}
                        | tracking_scores(truth, read_mot(written / "tracks.txt"))
                    )
        if predictions:
            yield (
                about
                | {"tracker": Path(predictions).stem, "dehaze": ""}
                | tracking_scores(truth, read_mot(predictions))
            )

    load_metrics()
    by_clip = run(lambda clip: list(cases_of(clip)), find_clips(folder, data, predictions, quick, seed), "Tracking")
    results.cases = [case for cases in by_clip for case in cases]
    for case in results.cases:
        case["scenes"] = (
            "yours"
            if data
            else "low light"
            if case["scene"] == "low-light"
            else "day"
            if case["scene"] in PAPER_SCENARIOS
            else "harder"
        )
    rows = [
        {"scenes": scenes, "tracker": tracker, "dehaze": dehaze, "clips": len(group)}
        | {name: column(group, name).mean() for name in ("HOTA", "MOTA", "IDF1")}
        | {"IDF1_95ci": interval(column(group, "IDF1")), "switches": int(column(group, "switches").sum())}
        for (scenes, tracker, dehaze), group in grouped(results.cases, "scenes", "tracker", "dehaze").items()
    ]
    note = (
        "Published for Deep SORT, dehazed: MOTA 94.0-97.5 and IDF1 98.0-98.8 by day; "
        "79.3-82.1 and 88.2-92.7 in low light."
    )
    results.tables = [Table("Tracking", rows, note), Table("Tracking, clip by clip", results.cases)]
    series = grouped(rows, "tracker", "dehaze").items()
    panels = [
        Panel(
            "",
            "",
            name,
            {", dehaze ".join(key): ([r["scenes"] for r in group], [r[name] for r in group]) for key, group in series},
            "bars",
        )
        for name in ("HOTA", "MOTA", "IDF1")
    ]
    results.figures = [Figure("trackers", panels)]
    return results.save(folder)
