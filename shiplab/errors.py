"""The one exception that blames the input, and the checks that raise it."""

import importlib
import math
from collections.abc import Collection
from types import ModuleType


class InputError(ValueError):
    """An input or option is wrong. The message names the value, the rule and the fix."""


def check_range(name: str, value: float | None, low: float, high: float = math.inf, *, above: bool = False) -> None:
    """Refuse a value outside [low, high], or outside (low, high] when `above`. None passes."""
    if value is None or (math.isfinite(value) and low <= value <= high and not (above and value == low)):
        return
    rule = f"{'above' if above else 'at least'} {low:,.12g}" + (f" and at most {high:,.12g}" if high < math.inf else "")
    raise InputError(f"{name} is {value:,.12g}; it must be {rule}.")


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    """Refuse a value that is not one of `choices`."""
    if value not in choices:
        raise InputError(f"{name} is {value!r}; choose one of {', '.join(choices)}.")


def check_predictions(predictions: object, data: object) -> None:
    """Refuse another method's predictions for a benchmark's own, unseen scenes."""
    if predictions and not data:
        raise InputError("--predictions needs --data, the folder that they are about.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that only an optional extra installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs the '{extra}' extra ({error}). In the shiplab folder, run: pip install \".[{extra}]\""
        ) from error
