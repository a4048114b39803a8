"""Figures as plain data, and drawing them as PNG and PDF."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.formats.looks import Look, looks_of
from shiplab.media.files import write_bytes

_MOST_IN_LEGEND = 14
_MOST_MARKED = 12  # points of a line
_LEGEND_ROW_IN = 0.22
_LETTER_IN = 0.065
KINDS = ("png", "pdf")
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
    "pdf.fonttype": 42,
}


@dataclass(frozen=True, slots=True)
class Panel:
    """One set of axes. Each series is a label with its x and y values; `style` is `line`, `dots`, `bars` or `map`."""

    title: str
    x_label: str
    y_label: str
    series: dict[str, tuple[list[Any], list[float | None]]]
    style: str = "line"
    log_y: bool = False
    bands: dict[str, list[float]] = field(default_factory=dict)  # half-widths to shade round a series


@dataclass(frozen=True, slots=True)
class Figure:
    """A grid of panels, saved under `name`."""

    name: str
    panels: list[Panel]
    columns: int = 3


def palette(figures: Sequence[Figure]) -> dict[str, Look]:
    """How each label of these figures is drawn."""
    return looks_of([list({label: None for panel in figure.panels for label in panel.series}) for figure in figures])


def _draw(axes: Any, panel: Panel, colors: Mapping[str, Look]) -> None:
    for index, (label, (x, values)) in enumerate(panel.series.items()):
        y = np.array(values, float)
        look = colors[label]
        common = {"label": label, "color": look.color}
        if panel.style == "bars":
            width = 0.8 / len(panel.series)
            places = np.arange(len(x)) + (index + 0.5) * width - 0.4
            axes.bar(places, y, width, hatch=look.hatch, ec="white", **common)
            axes.set_xticks(range(len(x)), x)
        else:
            marker = "." if panel.style == "dots" else "o" if len(x) < _MOST_MARKED else ""
            line = "none" if panel.style == "dots" else look.line
            axes.plot(x, y, marker=marker, linestyle=line, markersize=3, linewidth=1.1, **common)
        if label in panel.bands:
            axes.fill_between(
                x, y - panel.bands[label], y + panel.bands[label], color=look.color, alpha=0.15, linewidth=0
            )
    if panel.log_y:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    if panel.style == "map":
        axes.set_aspect("equal", "datalim")
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)


def _add_legend(sheet: Any, panels: Sequence[Panel]) -> None:
    """One legend under all the panels, where it hides no data."""
    entries = {
        label: handle
        for axes, panel in zip(sheet.axes, panels, strict=True)
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
        if len(panel.series) > 1
    }
    if 1 < len(entries) <= _MOST_IN_LEGEND:
        entry_in = 0.6 + _LETTER_IN * max(map(len, entries))
        columns = int(np.clip(sheet.get_figwidth() // entry_in, 1, len(entries)))
        sheet.set_figheight(sheet.get_figheight() + _LEGEND_ROW_IN * -(-len(entries) // columns))
        sheet.legend(entries.values(), entries, loc="outside lower center", ncols=columns, fontsize=8, frameon=False)


def draw_figure(
    figure: Figure, colors: Mapping[str, Look], kinds: Sequence[str] = KINDS, origin: str = ""
) -> dict[str, bytes]:
    """The figure as the contents of a file of each kind. `origin` says whether its data is real or rendered."""
    from matplotlib import figure as mpl_figure
    from matplotlib import rc_context

    columns = max(min(figure.columns, len(figure.panels)), 1)
    rows = max(-(-len(figure.panels) // columns), 1)
    files = {kind: io.BytesIO() for kind in kinds}
    with rc_context(_STYLE):
        sheet = mpl_figure.Figure((max(3.8 * columns, 6), 2.9 * rows + 0.7 * (columns == 1)), layout="constrained")
        for place, panel in enumerate(figure.panels, 1):
            _draw(sheet.add_subplot(rows, columns, place), panel, colors)
        _add_legend(sheet, figure.panels)
        if origin:
            sheet.suptitle(f"Data: {origin}", x=0.005, ha="left", fontsize=9, color="#56636f")
        for kind, file in files.items():
            sheet.savefig(file, format=kind, dpi=170)
            sheet.set_layout_engine(None)  # laying out costs as much as drawing
    return {kind: file.getvalue() for kind, file in files.items()}


def figure_paths(figure: Figure, folder: Path) -> dict[str, Path]:
    """Where a figure's files go, by kind."""
    return {kind: folder / f"{Path(figure.name).name}.{kind}" for kind in KINDS}


def save_figures(figures: Sequence[Figure], folder: Path, origin: str = "") -> None:
    """Write each as `<name>.png` and `<name>.pdf`."""
    colors = palette(figures)
    for figure in figures:
        for kind, contents in draw_figure(figure, colors, origin=origin).items():
            write_bytes(figure_paths(figure, folder)[kind], contents)
