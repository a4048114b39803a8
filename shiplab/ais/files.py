"""Reading AIS logs of any size, packed or not, a block at a time."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, Any

from shiplab.ais.nmea import OUTSIDE, SENTENCE, NmeaReader
from shiplab.ais.reports import AisLog, Report, Window, without_false_zeros
from shiplab.ais.tables import TableReader
from shiplab.errors import InputError
from shiplab.media.files import Inputs, expand

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}
_TEXT_SUFFIXES = frozenset({".nmea", ".nm4", ".ais", ".csv", ".tsv", ".txt", ".log"})
AIS_SUFFIXES = _TEXT_SUFFIXES | {".zip", *_OPENERS}
MAX_REPORTS = 6_000_000  # that are kept; a file may hold any number
MAX_UNFILTERED_BYTES = 500_000_000

_BLOCK_CHARACTERS = 1 << 20
_HEAD_LINES = 1000
_DAMAGED = (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, gzip.BadGzipFile)
_NARROW = "Keep a shorter time or a smaller area, with --start, --end or --near."


def _is_log(member: str) -> bool:
    path = PurePosixPath(member.lower())
    return path.suffix in _TEXT_SUFFIXES and not path.name.startswith((".", "readme", "licen"))


def _opened(path: str) -> Iterator[tuple[str, IO[bytes]]]:
    """The file, unpacked, or each log in an archive, with the name to show."""
    suffix = Path(path).suffix.lower()
    if suffix != ".zip":
        with _OPENERS.get(suffix, open)(path, "rb") as file:
            yield path, file
        return
    with zipfile.ZipFile(path) as archive:
        if not (members := sorted(filter(_is_log, archive.namelist()))):
            raise InputError(f"{path}: holds no file that ends in {', '.join(sorted(_TEXT_SUFFIXES))}.")
        for member in members:
            try:
                file = archive.open(member)
            except RuntimeError as error:  # a password, or a method such as Deflate64
                raise InputError(f"{path}: cannot be unpacked here ({error}). Unzip it first.") from error
            with file:
                yield f"{path}: {member}", file


def _blocks(name: str, file: IO[bytes]) -> Iterator[list[str]]:
    """The file's lines, many at a time."""
    text = io.TextIOWrapper(file, "utf-8-sig", "replace")
    while block := text.read(_BLOCK_CHARACTERS):
        rest = text.readline(_BLOCK_CHARACTERS)
        if len(rest) == _BLOCK_CHARACTERS:
            raise InputError(f"{name}: has a line of over {_BLOCK_CHARACTERS:,} characters, so is not an AIS log.")
        yield (block + rest).removesuffix("\n").split("\n")


def _read(path: str, log: AisLog, window: Window, nmea: NmeaReader) -> None:
    if window == Window() and Path(path).stat().st_size > MAX_UNFILTERED_BYTES:
        raise InputError(f"{path}: is over the limit of {MAX_UNFILTERED_BYTES // 10**6} MB for a whole log. {_NARROW}")
    for name, file in _opened(path):
        blocks = _blocks(name, file)
        if (first := next(blocks, None)) is None:  # as a log that has just been rotated is
            continue
        head = first[:_HEAD_LINES]
        if "\0" in head[0][:8]:
            raise InputError(f"{name}: is not UTF-8 text. Save it as UTF-8; a packed file needs its usual ending.")
        reader = nmea if any(map(SENTENCE.search, head)) else TableReader(name, head, log, window)
        for lines in chain([first], blocks):
            reader.read(lines)
            if len(log.reports) > MAX_REPORTS:
                raise InputError(f"{name}: is over the limit of {MAX_REPORTS:,} reports kept. {_NARROW}")


def _in_order(log: AisLog) -> list[Report]:
    """The reports by time and without repeats, then those with no time."""
    by_ship = defaultdict(list)
    for report in log.reports:
        by_ship[report.mmsi].append(report)
    mended = {mmsi: iter(without_false_zeros(own)) for mmsi, own in by_ship.items()}
    reports = [next(mended[report.mmsi]) for report in log.reports]
    timed = dict.fromkeys(report for report in reports if report.time_s is not None)
    untimed = [report for report in reports if report.time_s is None]
    log.skipped["repeat"] += len(reports) - len(timed) - len(untimed)
    return sorted(timed, key=lambda report: (report.time_s, report.mmsi)) + untimed


def read_ais(sources: Inputs, window: Window | None = None) -> AisLog:
    """Read files, folders or patterns into one log. Only what lies in the window is ever held in memory."""
    log = AisLog()
    window = window or Window()
    nmea = NmeaReader(log, window)
    for path in expand(sources, AIS_SUFFIXES):
        try:
            _read(path, log, window, nmea)
        except _DAMAGED as error:
            raise InputError(f"{path}: cannot be unpacked ({error}). If it was cut short, copy it again.") from error
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror or error}).") from error
    nmea.finish()
    log.reports = _in_order(log)
    log.skipped = +log.skipped
    if not log.reports and not log.vessels and log.skipped and OUTSIDE not in log.skipped:
        reasons = ", ".join(f"{count} {why}" for why, count in log.skipped.items())
        raise InputError(f"no AIS report could be read ({reasons}). Check the format of its times and numbers.")
    return log
