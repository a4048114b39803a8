"""The one executor: ordered, bounded batches over the cores."""

import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from shiplab.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_local = threading.local()
_started: list[ThreadPoolExecutor] = []

# Set by `cluster.cluster`. Only labelled batches go to it: the rest are parts of one picture, and share memory.
remote: ContextVar[Callable[..., Iterator[Any]] | None] = ContextVar("remote", default=None)


def thread_count() -> int:
    """Threads to use: `SHIPLAB_THREADS`, else the cores this process may run on."""
    setting = os.environ.get("SHIPLAB_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"SHIPLAB_THREADS is {setting!r}; it must be a whole number of at least 1.")
    return int(setting)


def _bind_libraries() -> None:
    """Hold OpenCV and BLAS to `SHIPLAB_THREADS` too, whether they are loaded yet or not."""
    import cv2
    from threadpoolctl import ThreadpoolController

    threads = thread_count()
    cv2.setNumThreads(threads)
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(name, str(threads))
    for library in ThreadpoolController().lib_controllers:
        library.set_num_threads(min(library.num_threads or threads, threads))


if os.environ.get("SHIPLAB_THREADS"):
    _bind_libraries()


@cache
def _pool(threads: int, process_id: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits a pool but not its threads."""
    pool = ThreadPoolExecutor(threads, "shiplab", initializer=lambda: setattr(_local, "is_worker", True))
    _started.append(pool)
    return pool


def forked_pool(workers: int, initializer: Callable[[], None] | None = None) -> ProcessPoolExecutor:
    """Worker processes that inherit this one's memory.

    The pools' threads end first. A forked child frees what other threads kept for themselves, and would wait for ever
    on the scaler that PyAV keeps for each thread that has converted a frame.
    """
    _pool.cache_clear()
    while _started:
        _started.pop().shutdown()
    return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), initializer)


def _is_serial() -> bool:
    """Whether work stays on this thread: there is only one, or this is already a batch's worker."""
    return thread_count() == 1 or getattr(_local, "is_worker", False)


def is_crowded() -> bool:
    """Whether this thread's item is one of enough to fill the cores, so that more threads would not help."""
    return getattr(_local, "is_crowded", False)


def _as_worker(work: Callable[[Item], Result], item: Item, crowded: bool) -> Result:
    _local.is_crowded = crowded
    return work(item)


def _spread(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    threads = thread_count()
    if _is_serial() or (isinstance(items, Sized) and len(items) < 2):
        yield from map(work, items)
        return
    crowded = not isinstance(items, Sized) or 2 * len(items) > threads
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(_pool(threads, os.getpid()).submit(_as_worker, work, item, crowded))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def ahead(items: Iterable[Item], depth: int) -> Generator[Item, None, None]:
    """Make a few items early on another thread, while the caller works on the last."""
    if _is_serial():
        yield from items
        return
    boxed, maker = ([item] for item in items), ThreadPoolExecutor(1, "shiplab-ahead")
    pending: deque[Future[list[Item]]] = deque(maker.submit(next, boxed, []) for _ in range(depth))
    try:
        while made := pending.popleft().result():
            pending.append(maker.submit(next, boxed, []))
            yield made[0]
    finally:
        maker.shutdown(cancel_futures=True)


def progress(items: Iterable[Item], label: str | None, total: int | None = None) -> Iterator[Item]:
    """Pass `items` through, with a progress bar when there is a label and stderr is a terminal."""
    if label is None or total == 1 or not sys.stderr.isatty() or getattr(_local, "is_worker", False):
        yield from items
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, description=escape(label))


def imap(work: Callable[[Item], Result], items: Iterable[Item], label: str | None = None) -> Iterator[Result]:
    """Yield `work(item)` in order. Only a few results are held at once, and nested batches run serially."""
    spread = (label and isinstance(items, Sized) and len(items) > 1 and remote.get()) or _spread
    return progress(spread(work, items), label, len(items) if isinstance(items, Sized) else None)


def run(work: Callable[[Item], Result], items: Iterable[Item], label: str | None = None) -> list[Result]:
    """`imap`, collected."""
    return list(imap(work, items, label))


def in_bands(work: Callable[[int, int], Result], length: int, band: int) -> list[Result]:
    """Call `work(start, stop)` over `range(length)`. Bands do not depend on the thread count, so nor do results."""
    return run(lambda start: work(start, min(start + band, length)), range(0, length, band))
