"""Figures as plain data, and drawing them as PNG and PDF."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.media.files import write_bytes

# The first seven are safe for colour blindness. Past all ten, lines are dashed.
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#882255", "#999933", "#332288")
_MOST_IN_LEGEND = 14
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


def _labels(panels: Sequence[Panel]) -> list[str]:
    return list({label: None for panel in panels for label in panel.series})


def palette(figures: Sequence[Figure]) -> dict[str, int]:
    """A colour's number for each label: the same in every figure, and its own among those that it is drawn with."""
    groups = [_labels([panel for panel in figure.panels if len(panel.series) > 1]) for figure in figures]
    numbers: dict[str, int] = {}
    for label in _labels([panel for figure in figures for panel in figure.panels]):
        taken = {numbers.get(other) for group in groups if label in group for other in group}
        numbers[label] = min(set(range(len(taken) + 1)) - taken)
    return numbers


def _draw(axes: Any, panel: Panel, colors: Mapping[str, int]) -> None:
    for index, (label, (x, values)) in enumerate(panel.series.items()):
        y = np.array(values, float)
        look = {"label": label, "color": _COLORS[colors[label] % len(_COLORS)]}
        line = "-" if colors[label] < len(_COLORS) else "--"
        if panel.style == "bars":
            width = 0.8 / len(panel.series)
            axes.bar(np.arange(len(x)) + (index + 0.5) * width - 0.4, y, width, **look)
            axes.set_xticks(range(len(x)), x)
        else:
            axes.plot(
                x,
                y,
                "." if panel.style == "dots" else f"o{line}" if len(x) < 12 else line,
                markersize=3,
                linewidth=1.1,
                **look,
            )
        if label in panel.bands:
            axes.fill_between(
                x, y - panel.bands[label], y + panel.bands[label], color=look["color"], alpha=0.15, linewidth=0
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


def draw_figure(figure: Figure, colors: Mapping[str, int], kinds: Sequence[str] = KINDS) -> dict[str, bytes]:
    """The figure as the contents of a file of each kind."""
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
        for kind, file in files.items():
            sheet.savefig(file, format=kind, dpi=170)
            sheet.set_layout_engine(None)  # laying out costs as much as drawing
    return {kind: file.getvalue() for kind, file in files.items()}


def figure_paths(figure: Figure, folder: Path) -> dict[str, Path]:
    """Where a figure's files go, by kind."""
    return {kind: folder / f"{Path(figure.name).name}.{kind}" for kind in KINDS}


def save_figures(figures: Sequence[Figure], folder: Path) -> None:
    """Write each as `<name>.png` and `<name>.pdf`."""
    colors = palette(figures)
    for figure in figures:
        for kind, contents in draw_figure(figure, colors).items():
            write_bytes(figure_paths(figure, folder)[kind], contents)
