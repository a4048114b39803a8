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
    start_up_s = measure(1, 1)[1]
    (one_s, one_cpu_s, _), (two_s, own_s, workers_s) = (measure(threads, count) for threads in (1, 2))
    # Two unrelated commands at once show the most that this machine's second core can add.
    with ThreadPoolExecutor(2) as pool:
        pair_s = max(wall_s for wall_s, _, _ in pool.map(measure, (1, 1), (count // 2, count // 2)))
    row("Scenes", count)
    row("Seconds on one thread and on two", one_s, two_s)
    row("CPU seconds on one thread and on two", one_cpu_s, own_s + workers_s)
    row("Ratio, and that of two commands with half the scenes each", one_s / two_s, one_s / pair_s)
    serial = [100 * (own_s - less_s) / (own_s - less_s + workers_s) for less_s in (0, start_up_s)]
    row("Serial share in %, with start-up and without", *serial)
