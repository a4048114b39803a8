"""Making batches ahead of the step that needs them."""

import mmap
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future
from typing import Any

import cv2
import numpy as np

from shiplab.media.executor import forked_pool, imap, progress, thread_count

BatchAt = Callable[[int], Sequence[Any]]

_inherited: list[tuple[BatchAt, list[np.ndarray]]] = []


def _fill(step: int, slot: int) -> int:
    batch_at, shelves = _inherited[-1]
    for shelf, part in zip(shelves, batch_at(step), strict=True):
        shelf[slot] = part
    return slot


def _from_processes(batch_at: BatchAt, steps: Iterable[int]) -> Generator[Sequence[np.ndarray], None, None]:
    """Forked workers write into anonymous shared memory, which a container's small /dev/shm does not limit."""
    workers = max(thread_count() - 1, 1)
    slots = 2 * workers
    shelves = [
        np.frombuffer(mmap.mmap(-1, slots * part.nbytes), part.dtype).reshape(slots, *part.shape)
        for part in batch_at(0)
    ]
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(0)  # a forked child would wait for threads that it has not got
    _inherited.append((batch_at, shelves))
    pool = forked_pool(workers)
    pending: deque[Future[int]] = deque()

    def oldest() -> list[np.ndarray]:
        slot = pending.popleft().result()
        return [shelf[slot] for shelf in shelves]

    try:
        for turn, step in enumerate(steps):
            pending.append(pool.submit(_fill, step, turn % slots))
            if len(pending) == slots:
                yield oldest()
        while pending:
            yield oldest()
    finally:
        pool.shutdown(cancel_futures=True)
        _inherited.pop()
        cv2.setNumThreads(opencv_threads)


def batches(batch_at: BatchAt, steps: Iterable[int], feed: str) -> Generator[Sequence[Any], None, None]:
    """Each step's batch, in order, and good until the next is asked for.

    `feed` is `threads`; `inline`, for batches made on the device; or `processes`, which keep a GPU busy and need every
    batch to have the same shapes.
    """
    if feed == "inline":
        yield from progress(map(batch_at, steps), "Training")
    elif feed == "processes" and sys.platform == "linux":
        yield from progress(_from_processes(batch_at, steps), "Training")
    else:
        yield from imap(batch_at, steps, "Training")
