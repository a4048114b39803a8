"""Batches whose items are mostly Python, and which therefore need processes to use more than one core."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack
from itertools import chain
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

from shiplab.media.executor import Item, Result, forked_pool, progress, remote, run, thread_count

_LEAST_ITEMS = 8
_inherited: list[Callable[[Any], Any]] = []  # a forked worker finds its work here, so closures need no pickling


def _can_fork() -> bool:
    """Whether forking is safe: only on Linux, and only while no other thread could be holding a lock."""
    others = [thread for thread in threading.enumerate() if not thread.name.startswith("shiplab_")]
    alone = others == [threading.current_thread()]
    return sys.platform == "linux" and alone and not multiprocessing.current_process().daemon


def _end_with(parent: multiprocessing.process.BaseProcess) -> None:
    parent.join()
    os._exit(1)


def _settle() -> None:
    """A worker keeps to one core, leaves Ctrl-C to its parent, and never outlives it holding the output's lock."""
    os.environ["SHIPLAB_THREADS"] = "1"
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[multiprocessing.parent_process()], daemon=True).start()


def _work_on(item: Any) -> Any:
    return _inherited[-1](item)


def _results(pool: ProcessPoolExecutor, pending: deque[Future], items: Sequence[Any]) -> Iterator[Any]:
    for item in items:
        pending.append(pool.submit(_work_on, item))
        yield pending.popleft().result()
    yield from (future.result() for future in pending)


def run_apart(work: Callable[[Item], Result], items: Sequence[Item], label: str | None = None) -> list[Result]:
    """`executor.run`, in forked processes where that is safe. `work` cannot change this process's memory."""
    if thread_count() == 1 or len(items) < _LEAST_ITEMS or remote.get() or not _can_fork():
        return run(work, items, label)
    first = work(items[0])  # so that the workers inherit compiled kernels
    workers = min(thread_count(), len(items) - 1)
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)  # OpenCV's threads do not survive a fork
        _inherited.append(work)
        stack.callback(_inherited.pop)
        pool = forked_pool(workers, _settle)
        stack.callback(pool.shutdown, cancel_futures=True)
        # The first of these forks the workers, which must happen before the progress bar starts its thread.
        pending = deque(pool.submit(_work_on, item) for item in items[1 : 4 * workers])
        return list(progress(chain([first], _results(pool, pending, items[4 * workers :])), label, len(items)))
