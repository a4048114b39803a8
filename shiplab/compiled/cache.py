"""The disk cache of compiled kernels.

Numba keeps a kernel until its own file changes, although the machine code also holds every kernel that it calls and
every constant that they read. Here those are part of the key, whichever file they come from.
"""

import hashlib
import inspect
import os
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache

_LIBRARIES = {"builtins", "math", "numba", "numpy"}  # which Numba has its own versions of


def _names(code: CodeType) -> list[str]:
    nested = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return [*code.co_names, *nested]


def _is_library(value: Any) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None) or "builtins"
    return module.partition(".")[0] in _LIBRARIES


def _read_by(function: Any) -> list[Any]:
    """What a function's names stand for: in its closure, in its module, and in the modules that it names."""
    names = _names(function.__code__)
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [value for value in found if isinstance(value, ModuleType) and not _is_library(value)]
    found += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    return found + [cell.cell_contents for cell in function.__closure__ or ()]


def _described(value: Any, seen: set[Any]) -> Iterator[bytes]:
    """All that compiled code takes from a value, in a form that is the same in every process."""
    if isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif isinstance(value, CodeType):
        yield value.co_code
        yield from _described((value.co_names, value.co_consts), seen)
    elif isinstance(value, tuple | list | frozenset):
        yield f"{len(value)} of".encode()
        for item in sorted(value, key=repr) if isinstance(value, frozenset) else value:
            yield from _described(item, seen)
    elif isinstance(value, type | ModuleType):
        yield repr((value.__name__, getattr(value, "_fields", None), getattr(value, "_field_defaults", None))).encode()
    elif callable(value):
        function = inspect.unwrap(value)
        yield getattr(function, "__qualname__", "").encode()
        if inspect.isfunction(function) and not _is_library(function) and function not in seen:
            seen.add(function)
            yield from _described((function.__code__, function.__defaults__, _read_by(function)), seen)
    else:
        yield repr(value).encode()


class _Cache(FunctionCache):
    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        digest = hashlib.sha256(b"\0".join(_described(self._py_func, set()))).hexdigest()
        return (*super()._index_key(sig, codegen), digest)


def _private_folder() -> str:
    """A temporary folder that only this user can write to, since what is cached there gets run."""
    user = os.getuid() if sys.platform != "win32" else 0
    folder = Path(tempfile.gettempdir(), f"shiplab-cache-{user}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != user or status.st_mode != stat.S_IFDIR | 0o700:
        raise PermissionError(folder)
    return str(folder)


def cache_for(function: Callable[..., Any]) -> Any:
    """A cache in the install, or else in the home folder, or else in a temporary one; failing those, none."""
    with suppress(RuntimeError):  # raised where neither the install nor the home folder can be written
        return _Cache(function)
    with suppress(RuntimeError, OSError):
        numba.config.CACHE_DIR = _private_folder()
        return _Cache(function)
    return NullCache()
