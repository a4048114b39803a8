"""`shiplab report`: one self-contained page from stored results, redrawn without running anything again."""

import base64
import json
from collections import Counter
from collections.abc import Collection
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from shiplab.errors import InputError
from shiplab.formats.figures import Figure, Panel, draw_figure, figure_paths, palette
from shiplab.formats.results import Results, Row, Table, cell_text, heading_of
from shiplab.media.files import PathLike, read_text, write_bytes, write_text
from shiplab.media.guard import claim


class _Run(NamedTuple):
    """Results, and the file that they were read from."""

    path: Path
    results: Results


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
            [Figure(f"{path.stem}.headings", panels)],
            versions={},
            hardware="",
        )
        if rows
        else None
    )


def _find(source: PathLike) -> list[_Run]:
    root = Path(source)
    stored = (
        [root] if root.name == "results.json" else [*root.glob("results.json"), *sorted(root.glob("*/results.json"))]
    )
    found = [_Run(path, Results.load(path)) for path in stored]
    for path in ([root] if root.is_file() else sorted(root.glob("*.json*"))) if not stored else ():
        found += [_Run(path, run)] if (run := _heading_run(path)) else []
    if not found:
        raise InputError(f"{source}: holds no results.json and no records from `shiplab heading --json`.")
    return found


def _name_of(row: Row) -> tuple[str, ...]:
    return tuple(value for value in row.values() if isinstance(value, str)) + (str(row.get("track_id", "")),)


def _cell(value: Any, before: Any) -> dict[str, Any]:
    changed = (
        isinstance(value, int | float) and isinstance(before, int | float) and cell_text(value) != cell_text(before)
    )
    return {"text": cell_text(value), "is_text": isinstance(value, str), "was": cell_text(before) if changed else ""}


def _table(title: str, table: Table, other: Table | None) -> dict[str, Any]:
    keys = list({key: None for row in table.rows for key in row})
    earlier = {_name_of(row): row for row in other.rows} if other else {}
    return {
        "title": title,
        "note": table.note,
        "head": [(heading_of(key), any(isinstance(row.get(key), str) for row in table.rows)) for key in keys],
        "rows": [[_cell(row.get(k), earlier.get(_name_of(row), {}).get(k)) for k in keys] for row in table.rows],
    }


def _plots(results: Results, folder: Path, wanted: Collection[Path]) -> list[tuple[bytes, str]]:
    """Draw the figures for the page, and write those of their files in `folder` that are `wanted`."""
    colors = palette(results.figures)
    plots = []
    for figure in results.figures:
        paths = {kind: path for kind, path in figure_paths(figure, folder).items() if path in wanted}
        drawn = draw_figure(figure, colors, sorted({"png", *paths}), results.origin)
        for kind, path in paths.items():
            write_bytes(path, drawn[kind])
        plots.append((drawn["png"], f"{figure.name}.png and .pdf"))
    return plots


def _section(run: _Run, other: Results | None, plots: list[tuple[bytes, str]]) -> dict[str, Any]:
    results = run.results
    earlier = {table.title: table for table in other.tables} if other else {}
    worst = {run.path.parent / "worst" / Path(name).name: caption for name, caption in results.pictures.items()}
    versions = ", ".join(" ".join(pair) for pair in results.versions.items())
    facts = results.settings | {"versions": versions, "hardware": results.hardware}
    return {
        "name": results.benchmark,
        "tables": [_table(results.title_of(table), table, earlier.get(table.title)) for table in results.tables],
        "plots": plots,
        "worst": [(path.read_bytes(), caption) for path, caption in worst.items() if path.is_file()],
        "facts": [(key, value) for key, value in facts.items() if value not in (None, "", [])],
    }


def _page(**values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda contents: base64.b64encode(contents).decode()
    template = resources.files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    return environment.from_string(template).render(values) + "\n"


def report(
    source: PathLike, output: PathLike | None = None, *, compare: PathLike | None = None, force: bool = False
) -> Path:
    """Write `report.html` for a folder of results. With `compare`, figures that differ show that run's beside them.

    `output` is an .html file or a folder, which then gets the PNG and PDF figures too.
    """
    runs = _find(source)
    earlier = _find(compare) if compare else []
    others = {run.results.benchmark: run.results for run in earlier}
    if compare and not any(run.results.benchmark in others for run in runs):
        raise InputError(f"{compare}: holds no results of the same kind as {source}.")
    root = Path(source).parent if Path(source).is_file() else Path(source)
    page = Path(output or root)
    if page.is_dir() or page.suffix.lower() not in (".html", ".htm"):
        page /= "report.html"
    folders = [page.parent / run.path.parent.relative_to(root) for run in runs]
    wanted = []
    for run, folder in zip(runs, folders, strict=True):
        drawn_by_the_run = run.path.name == "results.json" and folder.resolve() == run.path.parent.resolve()
        paths = [path for figure in run.results.figures for path in figure_paths(figure, folder).values()]
        wanted += [path for path in paths if not (drawn_by_the_run and path.exists())]
    with claim("report", [page, *wanted], inputs=[run.path for run in runs + earlier], force=force):
        sections = [
            _section(run, others.get(run.results.benchmark), _plots(run.results, folder, wanted))
            for run, folder in zip(runs, folders, strict=True)
        ]
        write_text(page, _page(sections=sections, compared=compare and Path(compare).name))
    return page
