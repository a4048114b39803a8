"""The first run after installing, and batches on one thread and on several.

    python benchmarks/scaling.py first [--against CHECKOUT]
    python benchmarks/scaling.py batches [--count 40] [--threads 2]

`first` runs `shiplab demo` with nothing compiled, here and in another checkout. `batches` wants a quiet machine; with
py-spy installed it also gives the share of one thread's time that holds the interpreter lock.
"""

import argparse
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

import shiplab
from timing import command, row

SAMPLES_A_SECOND = 300


def _first_demo(checkout: Path) -> tuple[float, float]:
    """Seconds on the clock and of CPU."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPATH": str(checkout.absolute()), "NUMBA_CACHE_DIR": f"{folder}/cache"}
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        started = time.perf_counter()
        line = [sys.executable, "-m", "shiplab", "demo"]
        subprocess.run(line, cwd=folder, env=environment, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def first(options: argparse.Namespace) -> None:
    """Print the first demo's time, and its share of another checkout's."""
    row("First `shiplab demo`", "Clock, s", "CPU, s")
    row(*["---"] * 3)
    ours = _first_demo(Path(shiplab.__file__).parents[1])
    row("this checkout", *ours)
    if options.against:
        theirs = _first_demo(options.against)
        row(options.against.name, *theirs)
        row("share", ours[0] / theirs[0], ours[1] / theirs[1])


def _clock_s(work: Callable[[], Any], threads: int) -> float:
    os.environ["SHIPLAB_THREADS"] = str(threads)
    cv2.setNumThreads(threads)  # shiplab does this only when it is imported
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _locked_share(work: Callable[[], Any], folder: str) -> float | None:
    """The share of samples, on one thread, in which this process holds the interpreter lock."""
    if not (spy := shutil.which("py-spy")):
        return None
    watchers = []
    for name, flags in (("locked", ["--gil"]), ("all", ["--idle"])):
        line = [spy, "record", "--nonblocking", "-f", "raw", "-r", str(SAMPLES_A_SECOND), "-p", str(os.getpid())]
        path = Path(folder, f"{name}.txt")
        watchers.append((path, subprocess.Popen([*line, *flags, "-o", path], stdout=subprocess.PIPE)))
    for _, watcher in watchers:
        watcher.stdout.readline()  # it has begun
    _clock_s(work, 1)
    for _, watcher in watchers:
        watcher.send_signal(signal.SIGINT)
        watcher.communicate()
    locked, every = (
        sum(
            int(line.split()[-1])
            for line in path.read_text().splitlines()
            if "_locked_share" in line and "pipelines" in line
        )
        for path, _ in watchers
    )
    return locked / every


def batches(options: argparse.Namespace) -> None:
    """Print each batch's time on one thread and on several, as a function and as a whole command."""
    threadpool_limits(1)  # BLAS, as in the commands
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/ship.h5"
        photos = f"{folder}/frames/images"
        look = shiplab.Look("overcast", "coast", seed=41)
        shiplab.render("container", library, step_deg=360 / options.count, frames=f"{folder}/frames", look=look)
        some = sorted(Path(photos).iterdir())[: options.threads]
        jobs = {
            "`heading`": (["heading"], shiplab.heading),
            "`heading --library`": (["heading", "--library", library], partial(shiplab.heading, library=library)),
            "`detect`": (["detect"], shiplab.detect),
        }
        many = f"{options.threads} threads, s"
        row(f"{options.count} photos at 1080p", "1 thread, s", many, "Ratio", "Whole command", "Holding the lock, %")
        row(*["---"] * 6)
        for name, (words, function) in jobs.items():
            warm = []
            cold = []
            for threads in (1, options.threads):
                _clock_s(partial(function, some), threads)
                warm.append(_clock_s(partial(function, photos), threads))
                cold.append(command(*words, photos)[0])
            share = _locked_share(partial(function, photos), folder)
            row(name, *warm, warm[0] / warm[1], cold[0] / cold[1], "" if share is None else 100 * share)


if __name__ == "__main__":
    parts = {"first": first, "batches": batches}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--against", type=Path, help="a checkout of another version")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
