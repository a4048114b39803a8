"""`shiplab benchmark all`."""

from pathlib import Path

from shiplab.errors import import_extra
from shiplab.evaluation.detect import benchmark_detect
from shiplab.evaluation.heading import benchmark_heading
from shiplab.evaluation.pictures import benchmark_dehaze, benchmark_segment
from shiplab.evaluation.report import report
from shiplab.evaluation.speed import benchmark_speed
from shiplab.evaluation.track import benchmark_track
from shiplab.evaluation.track_scores import load_metrics
from shiplab.media.files import PathLike


def benchmark_all(output: PathLike = "results", *, quick: bool = False, seed: int = 0) -> Path:
    """Run every benchmark on rendered data, and return the path of their report."""
    load_metrics()  # a missing package is better found now than in half an hour
    for module in ("skimage", "pycocotools"):
        import_extra(module, "metrics")
    for run in (
        benchmark_heading,
        benchmark_segment,
        benchmark_dehaze,
        benchmark_detect,
        benchmark_track,
        benchmark_speed,
    ):
        run(output=Path(output, run.__name__.removeprefix("benchmark_")), quick=quick, seed=seed)
    return report(output)
