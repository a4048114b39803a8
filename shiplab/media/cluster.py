"""Sending the executor's batches to a Dask cluster."""

import contextlib
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from shiplab.errors import InputError, import_extra
from shiplab.media import executor
from shiplab.media.devices import choose_device, chosen_device
from shiplab.media.guard import Claim, acting_for, active_claims


@lru_cache(maxsize=2)
def _unpack(packed: bytes) -> tuple[Callable[[Any], Any], list[Claim]]:
    """Once a worker, so that libraries and networks are not rebuilt for every item."""
    return pickle.loads(packed)


def _call(packed: bytes, folder: str, device: str, item: Any) -> Any:
    os.chdir(folder)  # relative paths mean what they meant to the user
    choose_device(device)
    work, claims = _unpack(packed)
    with acting_for(claims):
        return work(item)


@contextlib.contextmanager
def cluster(address: str) -> Iterator[None]:
    """Within this block, batches run on the Dask cluster whose scheduler is at `address`.

    Workers need the same shiplab, and the same files at the same paths. A lost worker's items are run again
    elsewhere, while results that have arrived are not.
    """
    distributed, cloudpickle = import_extra("distributed", "cluster"), import_extra("cloudpickle", "cluster")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler {address}: no Dask scheduler answers there. Start one with: dask scheduler"
        ) from error

    def spread(work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        # As a task and not as scattered data, the work survives the loss of the workers that hold it.
        packed = client.submit(bytes, cloudpickle.dumps((work, active_claims())), pure=False)
        pending: deque[Any] = deque()
        ahead = 3 * max(sum(client.nthreads().values()), 1)
        try:
            for item in items:
                pending.append(client.submit(_call, packed, os.getcwd(), chosen_device(), item, pure=False))
                if len(pending) > ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            client.cancel(list(pending))

    token = executor.remote.set(spread)
    try:
        yield
    finally:
        executor.remote.reset(token)
        client.close()
