"""`shiplab benchmark all`."""

from pathlib import Path

from shiplab.errors import import_extra
from shiplab.evaluation import guarded
from shiplab.evaluation.report import report
from shiplab.media.files import PathLike
from shiplab.media.guard import check_outputs

_BENCHMARKS = ("heading", "segment", "dehaze", "detect", "speed", "track")  # `track` reuses what `speed` saw


def benchmark_all(output: PathLike = "results", *, quick: bool = False, seed: int = 0, force: bool = False) -> Path:
    """Run every benchmark on rendered data, and return the path of their report."""
    # What would stop a late benchmark is better found now than in half an hour.
    check_outputs("report", [Path(output, "report.html")], force=force)
    for name in _BENCHMARKS:
        check_outputs(f"benchmark {name}", folder=Path(output, name), patterns=guarded.written_by(name), force=force)
    import_extra("pycocotools", "metrics")
    for name in _BENCHMARKS:
        getattr(guarded, f"benchmark_{name}")(output=Path(output, name), quick=quick, seed=seed, force=force)
    return report(output, force=force)
