"""How kernels are compiled.

Kernels are serial and release the GIL; `media.executor` spreads them over threads. Numba's own thread pools
are avoided because they abort under fork and under outside threads.

A kernel is compiled when Python first calls it, together with the kernels that it calls, and cached on disk as a whole.
Numba is not even imported until then.
"""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


class _Kernel:
    """A function that Python and other kernels can both call."""

    def __init__(self, function: Callable[..., Any], is_inline: bool) -> None:
        update_wrapper(self, function)
        self._function = function
        self._is_inline = is_inline

    @cached_property
    def dispatcher(self) -> Any:
        """Numba's own object, for calls from Python."""
        from shiplab.compiled.dispatchers import entry

        return entry(self._function)

    @cached_property
    def _callee(self) -> Any:
        from shiplab.compiled.dispatchers import Callee

        return Callee(self._function, self._is_inline)

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_

    def __call__(self, *args: Any, **named: Any) -> Any:
        return self.dispatcher(*args, **named)

    def __reduce__(self) -> str:
        return self._function.__qualname__


def kernel(function: Function) -> Function:
    """Compile `function` on first use and cache the machine code on disk."""
    return cast(Function, _Kernel(function, is_inline=False))


def inline(function: Function) -> Function:
    """Compile a small helper into each kernel that calls it."""
    return cast(Function, _Kernel(function, is_inline=True))
