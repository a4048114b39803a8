"""The mark that says which command wrote a file, and what the file held then.

It is an extended attribute, so that output folders hold nothing but outputs. Where the file system has none, it is a
small file in a hidden folder beside the output.
"""

import hashlib
import json
import os
import stat
from contextlib import suppress
from pathlib import Path

_ATTRIBUTE = "user.shiplab"
_SIDE_FOLDER = ".shiplab"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _user() -> int:
    return os.getuid() if hasattr(os, "getuid") else 0


def _beside(path: Path) -> Path:
    return path.parent / _SIDE_FOLDER / path.name


def mark(path: Path, command: str, target: Path) -> None:
    """Record that `command` wrote `path`, which is about to be renamed to `target`."""
    status = path.stat()
    text = json.dumps([command, target.name, status.st_size, status.st_mtime_ns, _digest(path), _user()]).encode()
    try:
        os.setxattr(path, _ATTRIBUTE, text)
    except (AttributeError, OSError):
        with suppress(OSError):  # an output without a mark is safe: the next run asks before it replaces it
            _beside(target).parent.mkdir(exist_ok=True)
            _beside(target).write_bytes(text)


def _stored(path: Path) -> bytes:
    try:
        return os.getxattr(path, _ATTRIBUTE)
    except (AttributeError, OSError):
        return _beside(path).read_bytes()


def author(path: Path) -> tuple[str | None, bool]:
    """The command that wrote the file under this name, if any, and whether it is still as this user's run left it."""
    try:
        status = path.lstat()
        command, name, size, modified_ns, digest, user = json.loads(_stored(path))
        if name != path.name or not stat.S_ISREG(status.st_mode):
            return None, False
        same = status.st_size == size and (status.st_mtime_ns == modified_ns or _digest(path) == digest)
        return str(command), same and user == _user() and bool(status.st_mode & stat.S_IWUSR)
    except (OSError, ValueError, TypeError):
        return None, False
