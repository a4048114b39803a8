"""CSV as people save it: any of the usual separators, decimal commas, other letter case, and rows above the header."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence

from shiplab.errors import InputError
from shiplab.media.files import PathLike, read_text


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def read_table(
    path: PathLike, columns: Mapping[str, Sequence[str]], required: Sequence[str], text: str | None = None
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its cells. `columns` gives each key's other spellings; absent ones are left out."""
    text = read_text(path) if text is None else text
    spellings = {_plain(name): key for key, others in columns.items() for name in (key, *others)}
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            for header, _ in zip(rows, range(30), strict=False):
                places = {
                    spellings[_plain(cell)]: i
                    for i, cell in reversed(list(enumerate(header)))
                    if _plain(cell) in spellings
                }
                if set(required) <= set(places):
                    for row in rows:
                        if row != header and any(cell.strip() for cell in row) and not row[0].startswith("#"):
                            if any(cell.strip() for cell in row[len(header) :]):
                                raise InputError(
                                    f"{path}: line {rows.line_num} has more cells than the header. "
                                    f"Quote cells that hold '{separator}'."
                                )
                            yield (
                                rows.line_num,
                                {key: row[i].strip() if i < len(row) else "" for key, i in places.items()},
                            )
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
