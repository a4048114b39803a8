"""Finding inputs, naming outputs, and writing files whole or not at all."""

import csv
import glob
import itertools
import json
import os
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from shiplab.errors import InputError
from shiplab.media.guard import Claim, approve, check_outputs, claim

PathLike = str | os.PathLike[str]
Inputs = PathLike | Iterable[PathLike]


def _unused_partial(target: Path) -> Path:
    """`<name>.partial`, or `<name>.2.partial` and so on where a killed run has left its rows."""
    names = (f"{target.name}{f'.{number}' * (number > 1)}.partial" for number in itertools.count(1))
    return next(path for path in map(target.with_name, names) if not os.path.lexists(path))


@contextmanager
def atomic(path: PathLike, *, durable: bool = False, keep: bool = False) -> Iterator[Path]:
    """Yield a `.partial` path that replaces `path` once the block succeeds, if the guard allows that.

    `durable` also survives power loss. `keep` leaves the work so far in the `.partial` if the block fails.
    """
    target = Path(path)
    partial = _unused_partial(target) if keep else target.with_name(f"{target.name}.{secrets.token_hex(3)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        if durable:
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        try:
            approve(partial, target)
        except InputError as refusal:
            keep = True
            raise InputError(f"{refusal} This run's version is in {partial.name}.") from None
        partial.replace(target)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
        raise InputError(f"{target}: cannot be written ({reason}). Free some space or choose another place.") from error
    finally:
        with suppress(OSError):
            if not keep or not partial.stat().st_size:
                partial.unlink()


def read_text(path: PathLike) -> str:
    """A UTF-8 text file's contents."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error


def read_json(path: PathLike) -> Any:
    """A JSON file's contents."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: is not valid JSON ({error}).") from error


@contextmanager
def text_writer(path: PathLike, *, keep: bool = False) -> Iterator[TextIO]:
    """Yield a UTF-8 file that appears once it is whole. With `keep`, each line reaches its `.partial` at once."""
    with atomic(path, keep=keep) as partial, partial.open("w", 1 if keep else -1, "utf-8", newline="") as file:
        yield file


def write_bytes(path: PathLike, contents: bytes) -> None:
    """Write a file atomically."""
    with atomic(path) as partial:
        partial.write_bytes(contents)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with text_writer(path) as file:
        file.write(text)


def write_json(path: PathLike, value: Any, indent: int | None = 1) -> None:
    """Write strict JSON atomically."""
    write_text(path, json.dumps(value, indent=indent, allow_nan=False) + "\n")


def _cell(value: Any) -> Any:
    """Keep text that a spreadsheet would run as a formula as text."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


@contextmanager
def csv_writer(
    path: PathLike, columns: Iterable[str], *, keep: bool = False
) -> Iterator[Callable[[Mapping[str, Any]], Any]]:
    """Yield a function that adds a row. None is an empty cell."""
    with text_writer(path, keep=keep) as file:
        writer = csv.DictWriter(file, list(columns))
        writer.writeheader()
        yield lambda row: writer.writerow({key: _cell(value) for key, value in row.items()})


def write_csv(path: PathLike, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write rows under the union of their keys."""
    with csv_writer(path, {key: None for row in rows for key in row}) as write:
        for row in rows:
            write(row)


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """A folder's visible files with one of `suffixes`, in any letter case."""
    return sorted(p for p in folder.iterdir() if p.suffix.lower() in suffixes and not p.name.startswith("."))


def expand(inputs: Inputs, suffixes: Collection[str]) -> list[str]:
    """Replace folders and patterns by their files. A missing file stays, to fail with a record of its own."""
    found: list[str] = []
    for given in [os.fspath(inputs)] if isinstance(inputs, str | os.PathLike) else [os.fspath(i) for i in inputs]:
        if "://" in given:
            matches = [given]
        elif os.path.isdir(given):
            matches = [os.fspath(path) for path in files_in(Path(given), suffixes)]
        elif not os.path.exists(given) and glob.has_magic(given):
            matches = [m for m in sorted(glob.glob(given, recursive=True)) if Path(m).suffix.lower() in suffixes]
        else:
            matches = [given]
        if not matches:
            raise InputError(f"{given}: no files found that end in {', '.join(sorted(suffixes))}.")
        found += matches
    return list(dict.fromkeys(found))


def output_paths(inputs: Sequence[PathLike], folder: PathLike, suffixes: Sequence[str]) -> list[Path]:
    """`folder/<stem><suffix>` for each input, numbered `-2`, `-3`... where stems collide."""
    plain = [Path(source).stem + suffix for source, suffix in zip(inputs, suffixes, strict=True)]
    reserved = {name.casefold() for name in plain}
    used: set[str] = set()
    outputs = []
    for wanted in map(Path, plain):
        name, number = wanted.name, 1
        while name.casefold() in used or (number > 1 and name.casefold() in reserved):
            number += 1
            name = f"{wanted.stem}-{number}{wanted.suffix}"
        used.add(name.casefold())
        outputs.append(Path(folder, name))
    check_outputs("", outputs, inputs=inputs, force=True)
    return outputs


def _check_resumable(folder: Path, manifest: str, settings: Mapping[str, Any], force: bool) -> bool:
    """Whether the folder holds this same run. One that holds anything else is refused without `force`."""
    fix = "Choose an empty or new folder, or pass --force (force=True) to write into it."
    if (folder / manifest).exists():
        wanted = json.loads(json.dumps(settings))
        try:
            stored = dict(read_json(folder / manifest))
        except (ValueError, TypeError):
            stored = {}
        changed = [key for key in wanted if stored.get(key) != wanted[key]]
        if changed and not force:
            raise InputError(f"{folder}: holds a run with another {' and '.join(changed)}. {fix}")
        return not changed
    if not force and folder.is_dir() and any(path.suffix != ".partial" for path in folder.glob("[!.]*")):
        raise InputError(f"{folder}: holds other files, which could be overwritten. {fix}")
    return False


@contextmanager
def claim_run(
    command: str,
    folder: Path,
    manifest: str,
    settings: Mapping[str, Any],
    outputs: Iterable[Path],
    *,
    leftovers: Iterable[str] = (),
    inputs: object = (),
    force: bool = False,
) -> Iterator[Claim]:
    """Claim the folder of a run that resumes by writing only the `outputs` that are missing.

    With `force`, another run's `outputs` are deleted first, so that they cannot pass for this one's. So are this
    command's own files that match the patterns in `leftovers`.
    """
    with claim(command, folder=folder, inputs=inputs, force=force) as held:
        if not _check_resumable(folder, manifest, settings, force):
            stale = [path for path in outputs if os.path.lexists(path)]
            held.check([*stale, folder / manifest])
            for path in stale:
                path.unlink()
            for path in [path for pattern in leftovers for path in folder.glob(pattern)]:
                held.remove(path)
            write_json(folder / manifest, dict(settings))
        yield held
