"""The one rule about outputs: a command replaces only what it wrote there itself, and nobody has changed since.

`force` lifts that, but never for an input. A command wraps its work in `claim`; `files.atomic` then marks each file
that it writes, and looks once more before it replaces one.
"""

import glob
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from shiplab.errors import InputError
from shiplab.media.locks import WHOLE_FOLDER, reserved
from shiplab.media.marks import author, mark

PathLike = str | os.PathLike[str]

_active: list["Claim"] = []


def _place(path: PathLike) -> Path:
    """One spelling for each entry of a folder. A link keeps its own name, since that is what would be replaced."""
    return Path(os.path.realpath(Path(path).parent), Path(path).name)


def _identity(path: PathLike) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _paths_in(given: object) -> Iterator[str]:
    """The paths and patterns among nested arguments."""
    if isinstance(given, list | tuple | set):
        for one in given:
            yield from _paths_in(one)
    elif isinstance(given, str | os.PathLike) and "://" not in os.fspath(given):
        yield os.fspath(given)


def _input_identities(inputs: object, own: Callable[[Path], bool]) -> Iterator[tuple[int, int] | None]:
    """Of the files that arguments name, directly or by pattern; and of a folder's, but for the command's `own`."""
    for given in _paths_in(inputs):
        if os.path.isdir(given):
            with suppress(OSError):
                yield from (_identity(path) for path in Path(given).iterdir() if not own(path))
        else:
            yield from map(_identity, [given] if os.path.exists(given) else glob.iglob(given, recursive=True))


@dataclass(frozen=True, eq=False)
class Claim:
    """A running command's right to its outputs."""

    command: str
    outputs: frozenset[Path]
    updates: frozenset[Path]
    folder: Path | None
    inputs: frozenset[tuple[int, int] | None]
    known: frozenset[Path]
    force: bool

    def _objection(self, path: Path) -> str | None:
        """Why only `force` may replace the file. What not even that may replace is refused here."""
        if not os.path.lexists(path) or _place(path) in self.updates:
            return None
        if _identity(path) in self.inputs:
            raise InputError(f"{path}: is an input and would be overwritten. Choose another output with -o.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: is in the way, and is not a plain file. Choose another output with -o.")
        if self.force:
            return None
        command, unchanged = author(path)
        if command is None and _place(path) in self.known:
            return None
        if command is None:
            return f"exists, and is not marked as written there by `shiplab {self.command}`"
        if command != self.command:
            return f"was written by `shiplab {command}`, not by `shiplab {self.command}`"
        return None if unchanged else f"was changed after `shiplab {command}` wrote it, or is another user's"

    def check(self, paths: Iterable[Path]) -> None:
        """Refuse unless all of these may be written."""
        if refused := [(path, why) for path in paths if (why := self._objection(path))]:
            path, why = refused[0]
            more = f" (and {len(refused) - 1:,} more in the way)" * (len(refused) > 1)
            raise InputError(
                f"{path}: {why}{more}. Choose another output with -o, or pass --force (force=True) to replace it."
            )

    def remove(self, path: PathLike) -> None:
        """Delete a stale output of this command. Any other file stays, even with `force`."""
        if author(Path(path)) == (self.command, True) and _identity(path) not in self.inputs:
            Path(path).unlink(missing_ok=True)

    def record(self, path: PathLike) -> None:
        """Mark a file that was written without `files.atomic`."""
        mark(Path(path), self.command, Path(path))


def check_outputs(
    command: str,
    outputs: Iterable[PathLike] = (),
    *,
    folder: PathLike | None = None,
    patterns: Iterable[str] = (),
    updates: Iterable[PathLike] = (),
    inputs: object = (),
    known: Iterable[PathLike] = (),
    force: bool = False,
) -> Claim:
    """Refuse what `claim` would, without taking anything: for a command that runs another one later."""
    paths = [Path(path) for path in outputs]
    if folder is not None:
        paths += [path for pattern in patterns for path in sorted(Path(folder).glob(pattern))]
    names = {path.name for path in paths}

    def own(path: Path) -> bool:
        return path.name in names and author(path) == (command, True)

    held = Claim(
        command,
        frozenset(map(_place, paths)),
        frozenset(map(_place, updates)),
        None if folder is None else Path(os.path.realpath(folder)),
        frozenset(_input_identities(inputs, own)) - {None},
        frozenset(map(_place, known)),
        force,
    )
    held.check(paths)
    return held


@contextmanager
def claim(
    command: str,
    outputs: Iterable[PathLike] = (),
    *,
    folder: PathLike | None = None,
    patterns: Iterable[str] = (),
    updates: Iterable[PathLike] = (),
    inputs: object = (),
    known: Iterable[PathLike] = (),
    force: bool = False,
) -> Iterator[Claim]:
    """Refuse now unless `command` may write `outputs`, and keep other runs off them until the block ends.

    `folder` is one that the run has to itself: whatever it writes below there is guarded too, and the files that
    match `patterns` in it are checked now. `updates` are files that the command reads and then extends, such as a
    checkpoint; they are locked, but not checked. `inputs` is any nesting of the arguments that name what is read.
    `known` are outputs whose contents show them to be this command's, and which therefore need no mark.
    """
    held = check_outputs(
        command, outputs, folder=folder, patterns=patterns, updates=updates, inputs=inputs, known=known, force=force
    )
    names: dict[Path, set[str]] = {held.folder: {WHOLE_FOLDER}} if held.folder else {}
    for path in held.outputs | held.updates:
        names.setdefault(path.parent, set()).add(path.name)
    with ExitStack() as stack:
        for parent in sorted(names):
            stack.enter_context(reserved(parent, names[parent]))
        stack.enter_context(acting_for([held]))
        yield held


def active_claims() -> list[Claim]:
    """This process's claims, for a cluster's workers to act for."""
    return list(_active)


@contextmanager
def acting_for(claims: Sequence[Claim]) -> Iterator[None]:
    """Within this block, files are written under these claims."""
    _active.extend(claims)
    try:
        yield
    finally:
        for held in claims:
            _active.remove(held)


def _claim_on(place: Path) -> Claim | None:
    """The claim that names the file, or else the one with the nearest folder round it."""
    claims = active_claims()
    named = [held for held in claims if place in held.outputs or place in held.updates]
    around = (held for parent in place.parents for held in claims if held.folder == parent)
    return named[-1] if named else next(around, None)


def approve(finished: Path, target: Path) -> None:
    """Mark a file that is about to become `target`, unless something that must stay has appeared there."""
    place = _place(target)
    if (held := _claim_on(place)) is None:
        return
    held.check([target])
    command: str | None = held.command
    if place in held.updates and target.exists():  # extending a file does not make it this command's
        first, unchanged = author(target)
        command = first if unchanged else None
    if command:
        mark(finished, command, target)
