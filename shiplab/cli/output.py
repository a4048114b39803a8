"""Printing records as a table or as JSON lines. Messages go to stderr."""

import dataclasses
import json
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import typer


def say(message: str) -> None:
    """Tell the user something, away from the results."""
    print(message, file=sys.stderr)


def _fields(record: Any) -> dict[str, Any]:
    return (
        record
        if isinstance(record, dict)
        else {f.name: getattr(record, f.name) for f in dataclasses.fields(record) if f.repr}
    )


def _encode(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return _fields(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist()


def _text(key: str, value: Any) -> str:
    from shiplab.formats.results import cell_text

    if key.endswith("_px") and isinstance(value, tuple | list):
        return " ".join(f"{side:.0f}" for side in value)
    if isinstance(value, float) and key.endswith(("tude_deg", "heading_deg", "aspect_deg")):
        return f"{value:.{5 if 'tude' in key else 2}f}"
    return "".join(c if c.isprintable() else "?" for c in cell_text(value))


def print_table(rows: Sequence[dict[str, Any]], columns: Sequence[str] = ()) -> None:
    """Aligned columns, leaving out those that are empty. Nothing is wrapped or cut, so every figure can be read."""
    keys = [
        key
        for key in columns or {key: None for row in rows for key in row}
        if any(row.get(key) is not None for row in rows)
    ]
    cells = [keys] + [[_text(key, row.get(key)) for key in keys] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    left = [any(isinstance(row.get(key), str) for row in rows) for key in keys]
    for line in cells if keys else ():
        print(
            "  ".join(
                c.ljust(w) if text else c.rjust(w) for c, w, text in zip(line, widths, left, strict=True)
            ).rstrip()
        )


def emit(records: Iterable[Any], as_json: bool, columns: Sequence[str] = ()) -> None:
    """Print records, and exit with 1 if any has the status `error`."""
    rows, failed = [], False
    for row in map(_fields, records):
        failed |= row.get("status") == "error"
        if as_json:
            print(json.dumps(row, default=_encode, allow_nan=False), flush="status" in row)
        else:
            rows.append(row)
    print_table(rows, columns)
    if failed:
        raise typer.Exit(1)
