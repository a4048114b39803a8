"""How kernels are compiled.

Kernels are serial and release the GIL; `media.executor` spreads them over threads. Numba's own thread pools
are avoided because they abort under fork and under outside threads.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math licence except those that assume no NaN or infinity: both are used as markers.
_FAST = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(function: Function) -> Function:
    """Compile `function` on first use and cache the machine code on disk."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST)(function)


def inline(function: Function) -> Function:
    """Compile a small helper into each kernel that calls it."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST, forceinline=True)(function)
