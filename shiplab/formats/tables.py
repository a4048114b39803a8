"""CSV as people save it: any of the usual separators, decimal commas, other letter case, and rows above the header."""

import csv
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from shiplab.errors import InputError
from shiplab.media.files import PathLike, read_text

_GROUPED = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_MOST_TITLE_LINES = 30


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


@dataclass(frozen=True, slots=True)
class Layout:
    """How a table is laid out. `places` gives each key's column, and `line` is the header's, from 1."""

    separator: str
    header: list[str]
    places: dict[str, int]
    line: int

    def split(self, line: str) -> list[str]:
        """The cells of a row that is one line. A quote that is never closed is dropped, and joins nothing."""
        if '"' not in line:
            return line.split(self.separator)
        try:
            return next(csv.reader([line], delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return [cell.strip().strip('"') for cell in line.split(self.separator)]

    def cells(self, row: list[str]) -> dict[str, str] | None:
        """A row's cells by key; None for a blank row, a comment or the header again. Errors do not say where."""
        if row == self.header or not any(map(str.strip, row)) or row[0].startswith("# "):
            return None
        if any(map(str.strip, row[len(self.header) :])):
            raise InputError("the row has more cells than the header. Quote cells that hold the separator.")
        cells = {key: row[i].strip() if i < len(row) else "" for key, i in self.places.items()}
        if self.separator == "," and (grouped := next(filter(_GROUPED.fullmatch, cells.values()), None)):
            raise InputError(f"{grouped!r} could be thousands or decimals. Save numbers without grouping.")
        return cells


def find_layout(
    path: PathLike, lines: Sequence[str], columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> Layout:
    """The layout, from the first line that names the required columns. `columns` gives each key's other spellings."""
    spellings = {_plain(name): key for key, others in columns.items() for name in (key, *others)}
    for separator in ",;\t|":
        for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
            header = Layout(separator, [], {}, 0).split(line)
            named = reversed(list(enumerate(map(_plain, header))))
            places = {spellings[name]: i for i, name in named if name in spellings}
            if set(required) <= set(places):
                return Layout(separator, header, places, index + 1)
    raise InputError(f"{path}: no header row names the columns {', '.join(required)}.")


def read_table(
    path: PathLike, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its cells. `columns` gives each key's other spellings; absent ones are left out."""
    lines = read_text(path).split("\n")
    layout = find_layout(path, lines, columns, required)
    body = (f"{line}\n" for line in lines[layout.line :])
    rows = csv.reader(body, delimiter=layout.separator, skipinitialspace=True)
    line = layout.line + 1
    try:
        for row in rows:
            swallowed = (rest for cell in row for rest in cell.split("\n")[1:])
            if any(rest.count(layout.separator) >= max(len(layout.header) - 1, 1) for rest in swallowed):
                raise InputError("a quote is not closed, so it takes in the next rows. Close it or remove it.")
            if (cells := layout.cells(row)) is not None:
                yield line, cells
            line = layout.line + rows.line_num + 1
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: line {line}: {error}") from error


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
