"""What happens while a kernel compiles: progress is shown, and work that it has no use for is left out.

Numba optimises each function that a kernel calls and makes machine code of it, and then does both again as part of
the kernel. Only the second is ever run. Leaving out the first needs Numba's inner workings, so it is done only with the
releases on which it has been tried. Others give the same results, and take about a third longer to compile.
"""

import gc
import logging
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import event
from numba.core.codegen import JITCodeLibrary

_TRIED_RELEASES = ((0, 62), (0, 68))  # the first and the last
_PYTHON_ENTRY = "_ZN7cpython"
_C_ENTRY = "cfunc."
_ENVIRONMENT = "_ZN08NumbaEnv"


def with_deep_stack(work: Callable[[], Any]) -> Any:
    """Call `work` with room for deep recursion.

    CPython keeps frames in small blocks, and maps and unmaps one whenever a call crosses from one to the next. The
    compiler does that a million times. This function claims a frame so large that the rest of its block holds them all.
    """
    return work()


with_deep_stack.__code__ = with_deep_stack.__code__.replace(co_stacksize=2**17)


class _LeanLibrary(JITCodeLibrary):
    """One function's code. With no entry from Python it can only be linked into others, so it stays as LLVM's IR."""

    _is_linked_only = False

    def _environments(self) -> list[str]:
        return [one.name for one in self._final_module.global_variables if one.name.startswith(_ENVIRONMENT)]

    def _optimize_functions(self, module: Any) -> None:
        """Numba sets its passes up anew for each function, even for one that is only declared."""
        module.data_layout = self._codegen._data_layout
        bodies = [f for f in module.functions if not (f.is_declaration or f.name.startswith((_PYTHON_ENTRY, _C_ENTRY)))]
        super()._optimize_functions(SimpleNamespace(functions=bodies))

    def _optimize_final_module(self) -> None:
        has_entry = any(function.name.startswith(_PYTHON_ENTRY) for function in self._final_module.functions)
        self._is_linked_only = not has_entry and bool(self._environments())
        if not self._is_linked_only:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self._is_linked_only:
            self._finalized = True
            self._get_module_for_linking()  # which keeps it
            variables = "".join(f'@"{name}" = common global i8* null\n' for name in self._environments())
            self._final_module = llvm.parse_assembly(variables)  # Numba writes to these, so they must exist
        super()._finalize_final_module()


class Compiling(event.Listener):
    """Listens for dispatchers of one class. Numba holds its global lock from each start to its end."""

    def __init__(self, kind: type[Any]) -> None:
        self._kind = kind
        self._undo = ExitStack()
        self._first_s: float | None = None
        self._told: set[str] = set()

    def _tell(self, module: str) -> None:
        """Say to someone at a terminal why the first run pauses, and how it is getting on."""
        log = logging.getLogger("shiplab")
        if self._first_s is None:
            self._first_s = time.monotonic()
            log.info("Compiling what this command needs for this computer. Later runs skip this.")
        if module not in self._told:
            self._told.add(module)
            log.info("%4.0f s  %s", time.monotonic() - self._first_s, module.removeprefix("shiplab."))

    def on_start(self, started: event.Event) -> None:
        """Numba starts to compile a function."""
        dispatcher = started.data["dispatcher"]
        if not isinstance(dispatcher, self._kind):
            return
        if sys.stderr and sys.stderr.isatty():
            self._tell(dispatcher.py_func.__module__)
        if gc.isenabled():  # a compiler makes millions of objects, and searching them for garbage takes seconds
            gc.disable()
            self._undo.callback(gc.enable)
        if _TRIED_RELEASES[0] <= numba.version_info.short <= _TRIED_RELEASES[1]:
            generator = dispatcher.targetctx.codegen()
            self._undo.callback(setattr, generator, "_library_class", generator._library_class)
            generator._library_class = _LeanLibrary

    def on_end(self, ended: event.Event) -> None:
        """It has finished, or failed."""
        if isinstance(ended.data["dispatcher"], self._kind):
            self._undo.close()
