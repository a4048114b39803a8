"""The benchmarks as users call them: each behind the guard on its folder, and with `force`."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from shiplab.evaluation import dehaze, detect, heading, pictures, speed, track
from shiplab.formats.results import Results
from shiplab.media.guard import claim

_FIGURES = {
    "heading": ("methods", "errors", "mask-errors", "scores", "sweeps"),
    "segment": ("iou",),
    "dehaze": ("psnr",),
    "detect": ("precision-recall",),
    "track": ("trackers",),
    "speed": ("speeds", "steps"),
}
# Earlier versions drew a figure named `published`, which must not outlive its run.
_OTHER_FILES = {"heading": ("gallery.jpg", "published.png", "published.pdf"), "dehaze": ("inputs/*.png",)}


def written_by(name: str) -> list[str]:
    """Patterns for the files that a benchmark writes in its folder."""
    figures = [f"{figure}.{kind}" for figure in _FIGURES[name] for kind in ("png", "pdf")]
    return ["results.json", "cases.csv", "worst/[0-9].jpg", *figures, *_OTHER_FILES.get(name, ())]


def _guarded(name: str, benchmark: Callable[..., Results]) -> Callable[..., Results]:
    signature = inspect.signature(benchmark)

    @wraps(benchmark)
    def run(*arguments: Any, force: bool = False, **options: Any) -> Results:
        given = signature.bind(*arguments, **options).arguments
        folder = Path(given.pop("output", signature.parameters["output"].default))
        with claim(
            f"benchmark {name}", folder=folder, patterns=written_by(name), inputs=list(given.values()), force=force
        ):
            return benchmark(*arguments, **options)

    force = inspect.Parameter("force", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=bool)
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), force])  # type: ignore[attr-defined]
    run.__module__ = __name__
    return run


benchmark_heading = _guarded("heading", heading.benchmark_heading)
benchmark_segment = _guarded("segment", pictures.benchmark_segment)
benchmark_dehaze = _guarded("dehaze", dehaze.benchmark_dehaze)
benchmark_detect = _guarded("detect", detect.benchmark_detect)
benchmark_track = _guarded("track", track.benchmark_track)
benchmark_speed = _guarded("speed", speed.benchmark_speed)
