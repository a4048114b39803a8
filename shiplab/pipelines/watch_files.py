"""What `watch` keeps in its folder: a table a day, the latest picture, and its health."""

import csv
import io
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.errors import InputError
from shiplab.formats.times import iso_time
from shiplab.media.files import atomic, read_json, write_text
from shiplab.media.guard import Claim, claim
from shiplab.media.images import write_image
from shiplab.media.marks import author
from shiplab.motion.states import COLUMNS, ShipState

_STATUS = "status.json"
_PICTURE = "latest.jpg"
_DAILY = "tracks-????-??-??.csv"
_HEADER = ",".join(COLUMNS) + "\r\n"


def _day(time_s: float) -> str:
    return iso_time(time_s)[: len("2027-01-31")]


def _is_own_table(path: Path) -> bool:
    """Whether `watch` began this table, with today's columns. It may have grown since."""
    if author(path)[0] != "watch":
        return False
    with path.open("rb") as file:
        return file.read(len(_HEADER)) == _HEADER.encode()


def _highest_id(path: Path) -> int:
    with path.open(encoding="utf-8", errors="replace") as file:
        cells = (line.split(",")[COLUMNS.index("track_id") :][:1] for line in file)
        return max((int(cell[0]) for cell in cells if cell and cell[0].isdecimal()), default=0)


class WatchFolder:
    """`next_id` is above every id that a run in this folder has used."""

    def __init__(self, folder: Path, held: Claim) -> None:
        self._folder = folder
        coming = (path for path in folder.glob(_DAILY) if path.name >= self._table(_day(time.time())).name)
        held.check(path for path in coming if not _is_own_table(path))
        self.next_id = self._stored_next_id()

    def _table(self, day: str) -> Path:
        return self._folder / f"tracks-{day}.csv"

    def _stored_next_id(self) -> int:
        with suppress(InputError, KeyError, TypeError, ValueError):
            return int(read_json(self._folder / _STATUS)["next_id"])
        return 1 + max((_highest_id(path) for path in self._folder.glob(_DAILY) if path.is_file()), default=0)

    def write_status(self, status: dict[str, Any], next_id: int) -> None:
        """Call this before rows with new ids are appended: it reaches the disk first, so no id is ever given twice."""
        with atomic(self._folder / _STATUS, durable=next_id != self.next_id) as partial:
            partial.write_text(json.dumps(status | {"next_id": next_id}, indent=1) + "\n", "utf-8")
        self.next_id = next_id

    def write_picture(self, picture: np.ndarray) -> None:
        """Replace `latest.jpg`."""
        write_image(self._folder / _PICTURE, picture)

    def append(self, states: Sequence[ShipState]) -> None:
        """Add rows to their UTC day's table. It is opened anew each time, so that it may be moved away at any."""
        for day, own in groupby(states, lambda state: _day(state.time_s)):
            path = self._table(day)
            if not _is_own_table(path):
                write_text(path, _HEADER)
            rows = io.StringIO()
            csv.writer(rows).writerows(state.record().values() for state in own)
            try:
                with path.open("r+b") as file:
                    file.seek(-1, os.SEEK_END)
                    torn = file.read() != b"\n"  # by a power cut
                    file.write(b"\r\n" * torn + rows.getvalue().encode())
            except OSError as error:
                raise InputError(f"{path}: cannot be written ({error.strerror}). Free some space.") from error


@contextmanager
def watch_folder(folder: Path, inputs: object, force: bool) -> Iterator[WatchFolder]:
    """Hold the folder for one run."""
    with claim("watch", [folder / _STATUS, folder / _PICTURE], folder=folder, inputs=inputs, force=force) as held:
        yield WatchFolder(folder, held)
