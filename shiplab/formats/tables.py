"""CSV as people save it: any of the usual separators, decimal commas, other letter case, and rows above the header."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shiplab.errors import InputError
from shiplab.media.files import PathLike, read_text

_GROUPED = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _body(path: PathLike, rows: Any, header: list[str], places: dict[str, int]) -> Iterator[tuple[int, dict[str, str]]]:
    for row in rows:
        if row == header or not any(map(str.strip, row)) or row[0].startswith("# "):
            continue
        cells, where = (
            {key: row[i].strip() if i < len(row) else "" for key, i in places.items()},
            f"{path}: line {rows.line_num}",
        )
        if any(map(str.strip, row[len(header) :])):
            raise InputError(f"{where} has more cells than the header. Quote cells that hold the separator.")
        if rows.dialect.delimiter == "," and (grouped := next(filter(_GROUPED.fullmatch, cells.values()), None)):
            raise InputError(f"{where}: {grouped!r} could be thousands or decimals. Save numbers without grouping.")
        yield rows.line_num, cells


def read_table(
    path: PathLike, columns: Mapping[str, Sequence[str]], required: Sequence[str], text: str | None = None
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its cells. `columns` gives each key's other spellings; absent ones are left out."""
    text = read_text(path) if text is None else text
    spellings = {_plain(name): key for key, others in columns.items() for name in (key, *others)}
    try:
        for separator in ",;\t|":
            rows = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
            for header in itertools.islice(rows, 30):
                named = reversed(list(enumerate(map(_plain, header))))
                if set(required) <= set(places := {spellings[name]: i for i, name in named if name in spellings}):
                    yield from _body(path, rows, header, places)
                    return
    except csv.Error as error:
        raise InputError(f"{path}: is not a CSV table ({error}).") from error
    raise InputError(f"{path}: no header row names the columns {', '.join(required)}.")


def number(cell: str | None) -> float | None:
    """A cell as a number; None when it is empty or says that it is missing. Raises ValueError otherwise."""
    if cell is None or cell.lower() in ("", "na", "n/a", "nan", "null", "none", "unknown", "-"):
        return None
    value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    if not math.isfinite(value):
        raise ValueError(cell)
    return value


def required_number(path: PathLike, line: int, row: Mapping[str, str], key: str) -> float:
    """A cell that must be a number."""
    try:
        if (value := number(row[key])) is not None:
            return value
    except ValueError:
        pass
    raise InputError(f"{path}: line {line}: {key} is {row[key]!r}; it must be a plain number.")
