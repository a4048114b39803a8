"""How kernels are compiled.

Kernels are serial and release the GIL; `media.executor` spreads them over threads. Numba's own thread pools
are avoided because they abort under fork and under outside threads.

A kernel is compiled when Python first calls it, together with the kernels that it calls, and cached on disk as a whole.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numba
from numba.core import event, types
from numba.core.registry import CPUDispatcher

from shiplab.compiled.cache import cache_for
from shiplab.compiled.compiling import Compiling, with_deep_stack

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    # Every fast-math licence except those that assume no NaN or infinity: both are used as markers.
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


class _Callee(CPUDispatcher):
    """A kernel as other kernels call it. It has no entry from Python, which can take longer to compile than it does."""

    def get_call_template(self, args: Any, kws: dict[str, Any]) -> Any:
        """Numba would compile it again for each constant that it is called with."""
        plain = {name: types.unliteral(kind) for name, kind in dict(kws).items()}
        return super().get_call_template([types.unliteral(kind) for kind in args], plain)


class _Kernel(CPUDispatcher):
    """A kernel as Python calls it."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._callee = _Callee(function, targetoptions=options | {"no_cpython_wrapper": True})
        super().__init__(function, targetoptions=options)
        self._cache = cache_for(function)

    @property
    def _numba_type_(self) -> types.Dispatcher:
        return types.Dispatcher(self._callee)

    def compile(self, sig: Any) -> Any:
        """Load the machine code for these types, or else make it."""
        return with_deep_stack(partial(super().compile, sig))

    def __reduce__(self) -> str:
        return self.py_func.__qualname__


event.register("numba:compile", Compiling(_Kernel))


def _compile(function: Function, **options: Any) -> Function:
    return function if numba.config.DISABLE_JIT else _Kernel(function, _OPTIONS | options)


def kernel(function: Function) -> Function:
    """Compile `function` on first use and cache the machine code on disk."""
    return _compile(function)


def inline(function: Function) -> Function:
    """Compile a small helper into each kernel that calls it."""
    return _compile(function, forceinline=True)
