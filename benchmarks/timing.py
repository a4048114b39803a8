"""What the timing scripts share."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

# A process of its own reports its own peak; a child's usage would include the memory of this one at the fork.
_REPORTING = """
import atexit, re, runpy, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr))
runpy.run_module("shiplab", run_name="__main__")
"""


def seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    """The median time of a call, after one that warms it up."""
    return each_seconds(lambda _: work(), range(repeats))


def once(work: Callable[[], Any]) -> tuple[float, Any]:
    """The time and result of one call, for work that is too slow to repeat."""
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def each_seconds(work: Callable[[Any], Any], items: Iterable[Any]) -> float:
    """The median time over different inputs, after one call that warms it up."""
    items, times = list(items), []
    for item in [items[0], *items]:
        started = time.perf_counter()
        work(item)
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def command(*arguments: object) -> tuple[float, float]:
    """The seconds and peak megabytes of a `shiplab` command, on Linux."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _REPORTING, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - started, int(done.stderr.split()[-1]) / 1024


def row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print(
        "| "
        + " | ".join(
            f"{cell:.3g}"
            if isinstance(cell, float) and cell < 100
            else f"{cell:,.0f}"
            if isinstance(cell, float)
            else str(cell)
            for cell in cells
        )
        + " |",
        flush=True,
    )


def compare(task: str, peer: str, ours_s: float, theirs_s: float) -> None:
    """Print our time beside a peer's."""
    row(task, 1000 * ours_s, peer, 1000 * theirs_s, theirs_s / ours_s)
