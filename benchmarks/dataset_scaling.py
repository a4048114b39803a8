"""How `shiplab dataset` scales from one core to two, as a whole process. Run it on an idle Linux machine.

python benchmarks/dataset_scaling.py [COUNT]
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from timing import row

_REPORTING = """
import atexit, os, runpy
atexit.register(lambda: print(sum(os.times()[:2]), sum(os.times()[2:4])))
runpy.run_module("shiplab", run_name="__main__")
"""


def measure(threads: int, count: int) -> tuple[float, float, float]:
    """The seconds that pass, and the CPU seconds of the command's own process and of its workers."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", _REPORTING, "dataset", "--count", str(count), "-o", folder]
        started = time.perf_counter()
        done = subprocess.run(
            command, env=os.environ | {"SHIPLAB_THREADS": str(threads)}, capture_output=True, check=True
        )
        own_s, workers_s = map(float, done.stdout.split()[-2:])
        return time.perf_counter() - started, own_s, workers_s


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 400
    measure(1, 8)  # compiles
    (one_s, one_cpu_s, _), (two_s, own_s, workers_s) = (measure(threads, count) for threads in (1, 2))
    # Two unrelated commands at once show the most that this machine's second core can add.
    with ThreadPoolExecutor(2) as pool:
        pair_s = max(wall_s for wall_s, _, _ in pool.map(measure, (1, 1), (count // 2, count // 2)))
    row(
        "scenes",
        "1 thread, s",
        "2 threads, s",
        "ratio",
        "two commands of half each",
        "serial %",
        "CPU s, 1",
        "CPU s, 2",
    )
    row(
        count,
        one_s,
        two_s,
        one_s / two_s,
        one_s / pair_s,
        100 * own_s / (own_s + workers_s),
        one_cpu_s,
        own_s + workers_s,
    )
