"""How kernels are compiled.

Kernels are serial and release the GIL; `media.executor` spreads them over threads. Numba's own thread pools
are avoided because they abort under fork and under outside threads.
"""

import logging
import os
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math licence except those that assume no NaN or infinity: both are used as markers.
_FAST = {"nsz", "arcp", "contract", "afn", "reassoc"}


class _CompileNotice(event.Listener):
    """Tells someone at a terminal, once, why the first run pauses."""

    said = False

    def on_start(self, started: event.Event) -> None:
        is_ours = started.data["dispatcher"].py_func.__module__.startswith("shiplab.")
        if is_ours and not self.said and sys.stderr and sys.stderr.isatty():
            self.said = True
            logging.getLogger("shiplab").info("Compiling for this computer. Later runs skip this step.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def _private_cache() -> str:
    """A temporary folder that only this user can write to, since what is cached there gets run."""
    user = os.getuid() if sys.platform != "win32" else 0
    folder = Path(tempfile.gettempdir(), f"shiplab-cache-{user}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != user or status.st_mode != stat.S_IFDIR | 0o700:
        raise PermissionError(folder)
    return str(folder)


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "fastmath": _FAST}
    with suppress(RuntimeError):  # raised where neither the install nor the home folder can be written
        return numba.njit(cache=True, **options)(function)
    with suppress(RuntimeError, OSError):
        numba.config.CACHE_DIR = _private_cache()
        return numba.njit(cache=True, **options)(function)
    return numba.njit(**options)(function)


def kernel(function: Function) -> Function:
    """Compile `function` on first use and cache the machine code on disk."""
    return _compile(function)


def inline(function: Function) -> Function:
    """Compile a small helper into each kernel that calls it."""
    return _compile(function, forceinline=True)
