"""Figures as plain data, and drawing them as PNG and PDF."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.media.files import atomic

_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")  # safe for colour blindness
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


def _draw(axes: Any, panel: Panel) -> None:
    for index, (label, (x, values)) in enumerate(panel.series.items()):
        y, look = np.array(values, float), {"label": label, "color": _COLORS[index % len(_COLORS)]}
        if panel.style == "bars":
            width = 0.8 / len(panel.series)
            axes.bar(np.arange(len(x)) + (index + 0.5) * width - 0.4, y, width, **look)
            axes.set_xticks(range(len(x)), x)
        else:
            axes.plot(
                x,
                y,
                "." if panel.style == "dots" else "o-" if len(x) < 12 else "-",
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
    if 1 < len(panel.series) <= 14:
        axes.legend(fontsize=7, framealpha=0.7)


def save_figure(figure: Figure, folder: Path) -> Path:
    """Write `<name>.png` and `<name>.pdf`, and return the first."""
    from matplotlib import figure as mpl_figure
    from matplotlib import rc_context

    columns = max(min(figure.columns, len(figure.panels)), 1)
    rows = max(-(-len(figure.panels) // columns), 1)
    with rc_context(_STYLE):
        sheet = mpl_figure.Figure((max(3.8 * columns, 6), 2.9 * rows + 0.7 * (columns == 1)), layout="constrained")
        for place, panel in enumerate(figure.panels, 1):
            _draw(sheet.add_subplot(rows, columns, place), panel)
        for kind in ("pdf", "png"):
            with atomic(path := folder / f"{Path(figure.name).name}.{kind}") as partial:
                sheet.savefig(partial, format=kind, dpi=170)
            sheet.set_layout_engine(None)  # laying out costs as much as drawing
    return path
