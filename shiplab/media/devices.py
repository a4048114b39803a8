"""Where networks run. The choice is kept in `SHIPLAB_DEVICE`, so every thread and child process shares it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from shiplab.errors import check_choice

DEVICES = ("auto", "cpu", "cuda")
_VARIABLE = "SHIPLAB_DEVICE"


def chosen_device() -> str:
    """One of `DEVICES`."""
    name = os.environ.get(_VARIABLE) or "auto"
    check_choice(_VARIABLE, name, DEVICES)
    return name


def choose_device(name: str) -> None:
    """Set where this process runs the networks that it loads from now on."""
    check_choice("--device", name, DEVICES)
    os.environ[_VARIABLE] = name


@contextmanager
def device(name: str) -> Iterator[None]:
    """Networks that are loaded within this block, on any thread, run on `cpu`, on `cuda`, or where `auto` finds best.

    `auto` takes an NVIDIA GPU if one works, and the CPU otherwise. `cuda` without one is an `InputError`.
    """
    before = os.environ.get(_VARIABLE)
    choose_device(name)
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(_VARIABLE, None)
        else:
            os.environ[_VARIABLE] = before
