"""A live input that is read on its own thread, and opened again whenever it fails."""

import threading
import time
from collections.abc import Callable
from typing import Any, Self

_FIRST_PAUSE_S = 0.5
_LONGEST_PAUSE_S = 15.0
_STEADY_S = 3.0  # a connection that delivered for this long was no failure, so the pauses start short again
_PARTING_S = 2.0


class Feed:
    """Enter it to start reading. A subclass's `_read` calls `_heard` as data comes, and returns or raises at the end.

    `say` is called from the reading thread whenever the feed is lost or is back.
    """

    def __init__(self, name: str, say: Callable[[str], None]) -> None:
        self.name = name
        self.is_up = False
        self.reconnections = 0
        self.problem: str | None = None
        self._say = say
        self._heard_s: float | None = None
        self._up_since_s = 0.0
        self._closed = threading.Event()
        self._fatal: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="shiplab-feed", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closed.set()
        self._thread.join(_PARTING_S)

    def _read(self) -> None:
        raise NotImplementedError

    def _heard(self) -> None:
        now_s = time.monotonic()
        if not self.is_up:
            if self._heard_s is None:
                self._say(f"{self.name}: receiving.")
            else:
                self.reconnections += 1
                self._say(f"{self.name}: is back after {now_s - self._heard_s:.0f} s.")
            self._up_since_s = now_s
        self.is_up = True
        self.problem = None
        self._heard_s = now_s

    def _lost(self, problem: str) -> None:
        if self.problem is None:
            self._say(f"{self.name}: {problem}. Trying again until it is back.")
        self.is_up = False
        self.problem = problem

    def _run(self) -> None:
        pause_s = _FIRST_PAUSE_S
        while not self._closed.is_set():
            problem = "was closed at the other end"
            try:
                self._read()
            except OSError as error:
                problem = f"cannot be read ({error.strerror or error})"
            except Exception as error:
                self._fatal = error
                return
            if self._closed.is_set():
                return
            if self.is_up and time.monotonic() - self._up_since_s > _STEADY_S:
                pause_s = _FIRST_PAUSE_S
            self._lost(problem)
            self._closed.wait(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def check(self) -> None:
        """Raise the error that trying again would not mend, if there was one."""
        if self._fatal:
            raise self._fatal

    def status(self) -> dict[str, Any]:
        """Its health, for `status.json`."""
        return {
            "source": self.name,
            "up": self.is_up,
            "silent_s": None if self._heard_s is None else round(time.monotonic() - self._heard_s, 1),
            "reconnections": self.reconnections,
            "problem": self.problem,
        }
