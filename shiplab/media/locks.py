"""Keeping two runs from writing the same files at once.

A run lists the names that it will write in a hidden file in their folder, and holds a lock on that file. The system
drops the lock when the process ends, however it ends, so a killed run blocks nobody.
"""

import json
import os
import random
import secrets
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from shiplab.errors import InputError

WHOLE_FOLDER = "."
_TRIES = 4
_LONGEST_PAUSE_S = 0.05


def _lock(file: IO[bytes], *, shared: bool = False) -> None:
    """Raise BlockingIOError if the file is held. Windows needs no lock, as it will not delete an open file."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError:  # some network file systems have no locks
            pass


def _names_in_use(path: Path) -> list[str]:
    """What the run behind a lock file is writing. A dead run's file is cleared away."""
    try:
        with path.open("rb") as file:
            names = list(json.load(file))
            _lock(file, shared=True)
    except BlockingIOError:
        return names
    except (OSError, ValueError, TypeError):  # gone, or still being written: its run looks at ours afterwards
        return []
    try:
        path.unlink(missing_ok=True)
    except OSError:
        return names if sys.platform == "win32" else []
    return []


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _announce(stack: ExitStack, folder: Path, names: Collection[str]) -> Path:
    for missing in reversed([one for one in (folder, *folder.parents) if not one.exists()]):
        stack.callback(_remove_if_empty, missing)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".shiplab-{secrets.token_hex(6)}.lock"
    file = path.open("xb")
    stack.callback(path.unlink, missing_ok=True)
    stack.enter_context(file)
    _lock(file)
    file.write(json.dumps(list(names)).encode())
    file.flush()
    return path


@contextmanager
def reserved(folder: Path, names: Collection[str]) -> Iterator[None]:
    """Hold `names` in `folder`. A folder that is made for this is removed again if nothing is written in it."""
    for _ in range(_TRIES):
        with ExitStack() as stack:
            try:
                own = _announce(stack, folder, names)
            except OSError as error:
                reason = "it is not a folder" if isinstance(error, FileExistsError) else os.strerror(error.errno or 0)
                raise InputError(f"{folder}: cannot be written ({reason}). Choose another output with -o.") from error
            others = [path for path in folder.glob(".shiplab-*.lock") if path != own]
            busy = [name for path in others for name in _names_in_use(path) if name in names]
            if not busy:
                yield
                return
        time.sleep(random.SystemRandom().uniform(0, _LONGEST_PAUSE_S))  # two that start together both step back
    raise InputError(
        f"{folder / busy[0]}: another run is writing there. Wait for it, or choose another output with -o."
    )
