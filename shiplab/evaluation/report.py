"""`shiplab report`: one self-contained page from stored results, redrawn without running anything again."""

import base64
import json
from collections import Counter
from html import escape
from pathlib import Path
from typing import Any

from shiplab.errors import InputError
from shiplab.formats.figures import Figure, Panel, save_figure
from shiplab.formats.results import Results, Row, Table, cell_text, heading_of
from shiplab.media.files import PathLike, read_text, write_text

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2733; margin: 0 auto; padding: 1rem; max-width: 72rem; }
h2 { margin-top: 2.5rem; border-bottom: 2px solid #0072b2; } h3 { margin-bottom: .3rem; }
nav a { margin-right: 1rem; } p, dd, figcaption { overflow-wrap: anywhere; }
.scroll { overflow-x: auto; } table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .6rem; text-align: right; white-space: nowrap; border-bottom: 1px solid #dde3e9; }
th { white-space: normal; vertical-align: bottom; background: #f1f5f8; } .text { text-align: left; }
small, figcaption, .note, dt { color: #56636f; } figure { margin: 1rem 0; } img { max-width: 100%; height: auto; }
figure.plot img { max-height: 46rem; } summary { cursor: pointer; }
.worst { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(min(20rem, 100%), 1fr)); }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 1rem; font-size: 13px; } dd { margin: 0; }
"""
_FOLDED_ROWS = 30


def _heading_run(path: Path) -> Results | None:
    """The records that `heading --json` printed, if that is what the file holds."""
    try:
        records = [json.loads(line) for line in read_text(path).splitlines() if line.strip()]
        keys = (
            "image",
            "status",
            "heading_deg",
            "heading_sigma_deg",
            "reference",
            "range_m",
            "iou",
            "library",
            "message",
        )
        rows = [{key: record[key] for key in keys} for record in records]
    except (json.JSONDecodeError, KeyError, TypeError):
        return None
    counts = Counter(row["status"] for row in rows)
    panels = [
        Panel(
            "",
            "record",
            "heading, deg",
            {"heading": (list(range(1, len(rows) + 1)), [row["heading_deg"] for row in rows])},
            "dots",
        ),
        Panel("", "", "records", {"status": (list(counts), list(counts.values()))}, "bars"),
    ]
    return (
        Results(
            "heading run",
            {"records": path.name},
            [Table("Headings", rows)],
            [Figure(path.stem, panels)],
            versions={},
            hardware="",
        )
        if rows
        else None
    )


def _find(source: PathLike) -> list[tuple[Path, Results]]:
    root = Path(source)
    stored = (
        [root] if root.name == "results.json" else [*root.glob("results.json"), *sorted(root.glob("*/results.json"))]
    )
    found = [(path.parent, Results.load(path)) for path in stored]
    for path in ([root] if root.is_file() else sorted(root.glob("*.json*"))) if not stored else ():
        found += [(path.parent, run)] if (run := _heading_run(path)) else []
    if not found:
        raise InputError(f"{source}: holds no results.json and no records from `shiplab heading --json`.")
    return found


def _name_of(row: Row) -> tuple[str, ...]:
    return tuple(value for value in row.values() if isinstance(value, str)) + (str(row.get("track_id", "")),)


def _cell(value: Any, before: Any) -> str:
    changed = (
        isinstance(value, int | float) and isinstance(before, int | float) and cell_text(value) != cell_text(before)
    )
    was = f" <small>was {escape(cell_text(before))}</small>" if changed else ""
    return f"<td{' class=text' * isinstance(value, str)}>{escape(cell_text(value))}{was}</td>"


def _table(table: Table, other: Table | None) -> str:
    keys, earlier = (
        list({key: None for row in table.rows for key in row}),
        {_name_of(row): row for row in other.rows} if other else {},
    )
    head = "".join(
        f"<th{' class=text' * any(isinstance(row.get(key), str) for row in table.rows)}>{escape(heading_of(key))}</th>"
        for key in keys
    )
    body = "".join(
        "<tr>" + "".join(_cell(row.get(key), earlier.get(_name_of(row), {}).get(key)) for key in keys) + "</tr>"
        for row in table.rows
    )
    html = f"<div class=scroll tabindex=0><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    if len(table.rows) > _FOLDED_ROWS:
        html = f"<details><summary>{len(table.rows)} rows</summary>{html}</details>"
    return f"<h3>{escape(table.title)}</h3>{html}<p class=note>{escape(table.note)}</p>"


def _picture(path: Path, caption: str, kind: str = "") -> str:
    source = (
        f"data:image/{'png' if path.suffix == '.png' else 'jpeg'};base64,{base64.b64encode(path.read_bytes()).decode()}"
    )
    text = escape(caption)
    return f'<figure class="{kind}"><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'


def _section(number: int, folder: Path, results: Results, other: Results | None) -> str:
    earlier = {table.title: table for table in other.tables} if other else {}
    parts = [
        f"<h2 id=s{number}>{escape(results.benchmark.capitalize())}</h2>",
        *(_table(t, earlier.get(t.title)) for t in results.tables),
    ]
    parts += [
        _picture(save_figure(figure, folder), f"{figure.name}.png and .pdf", "plot") for figure in results.figures
    ]
    pictures = {folder / "worst" / Path(name).name: caption for name, caption in results.pictures.items()}
    if worst := "".join(_picture(path, caption) for path, caption in pictures.items() if path.is_file()):
        parts.append(f"<h3>Worst cases</h3><div class=worst>{worst}</div>")
    facts = results.settings | {
        "versions": ", ".join(" ".join(pair) for pair in results.versions.items()),
        "hardware": results.hardware,
    }
    listed = "".join(
        f"<dt>{escape(key)}</dt><dd>{escape(str(value))}</dd>"
        for key, value in facts.items()
        if value not in (None, "", [])
    )
    return "".join(parts) + f"<h3>How it was run</h3><dl>{listed}</dl>"


def report(source: PathLike, *, compare: PathLike | None = None) -> Path:
    """Write `report.html` for a folder of results. With `compare`, figures that differ show that run's beside them."""
    runs, others = _find(source), {results.benchmark: results for _, results in _find(compare)} if compare else {}
    if compare and not any(results.benchmark in others for _, results in runs):
        raise InputError(f"{compare}: holds no results of the same kind as {source}.")
    links = "".join(f"<a href=#s{n}>{escape(results.benchmark)}</a>" for n, (_, results) in enumerate(runs)) * (
        len(runs) > 1
    )
    against = f"<p class=note>Compared with {escape(Path(compare).name)}.</p>" if compare else ""
    sections = "".join(
        _section(n, folder, results, others.get(results.benchmark)) for n, (folder, results) in enumerate(runs)
    )
    path = (Path(source).parent if Path(source).is_file() else Path(source)) / "report.html"
    head = '<meta charset=utf-8><meta name=viewport content="width=device-width, initial-scale=1">'
    head += f"<title>shiplab report</title><style>{_STYLE}</style>"
    write_text(
        path,
        f"<!doctype html><html lang=en>{head}<h1>shiplab report</h1><nav>{links}</nav>{against}{sections}</html>\n",
    )
    return path
