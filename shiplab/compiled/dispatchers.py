"""The two forms in which Numba compiles a kernel: as Python calls it, and as other kernels do."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from numba.core import event, types
from numba.core.registry import CPUDispatcher

from shiplab.compiled.cache import cache_for
from shiplab.compiled.compiling import Compiling, with_deep_stack

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    # Every fast-math licence except those that assume no NaN or infinity: both are used as markers.
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


class Callee(CPUDispatcher):
    """A kernel as other kernels call it. It has no entry from Python, which can take longer to compile than it does."""

    def __init__(self, function: Callable[..., Any], is_inline: bool) -> None:
        super().__init__(function, targetoptions=_OPTIONS | {"forceinline": is_inline, "no_cpython_wrapper": True})

    def get_call_template(self, args: Any, kws: dict[str, Any]) -> Any:
        """Numba would compile it again for each constant that it is called with."""
        plain = {name: types.unliteral(kind) for name, kind in dict(kws).items()}
        return super().get_call_template([types.unliteral(kind) for kind in args], plain)


class _Entry(CPUDispatcher):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, targetoptions=dict(_OPTIONS))
        self._cache = cache_for(function)

    def compile(self, sig: Any) -> Any:
        """Load the machine code for these types, or else make it."""
        return with_deep_stack(partial(super().compile, sig))


event.register("numba:compile", Compiling(_Entry))


def entry(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel as Python calls it."""
    return function if numba.config.DISABLE_JIT else _Entry(function)
