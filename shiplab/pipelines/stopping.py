"""Ctrl-C and SIGTERM, held back until they can lose nothing."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

Item = TypeVar("Item")


class Stop:
    """While it is entered, a signal sets `requested`, and interrupts only what is marked as safe to interrupt."""

    def __init__(self) -> None:
        self.requested = False
        self._is_safe = False
        self._handlers: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other thread is ever signalled
            heeded = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) not in (signal.SIG_IGN, None)]
            self._handlers = {number: signal.signal(number, self._signalled) for number in heeded}
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _signalled(self, *_: object) -> None:
        self.requested = True
        if self._is_safe:
            self._is_safe = False
            raise KeyboardInterrupt

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """A block that a signal simply ends."""
        try:
            self._is_safe = True
            yield
            self._is_safe = False
        except KeyboardInterrupt:
            self.requested = True
        finally:
            self._is_safe = False

    def until(self, items: Iterable[Item]) -> Iterator[Item]:
        """The items until a signal comes. Waiting for the next is interrupted; the loop's body never is."""
        waiting = iter(items)
        while not self.requested:
            try:
                self._is_safe = True
                item = next(waiting)
                self._is_safe = False
            except (StopIteration, KeyboardInterrupt) as reason:
                self.requested |= isinstance(reason, KeyboardInterrupt)
                return
            finally:
                self._is_safe = False
            yield item
