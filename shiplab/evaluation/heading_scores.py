"""Scoring headings against the truth."""

from collections.abc import Sequence

import numpy as np

from shiplab.formats.figures import Figure, Panel
from shiplab.formats.results import Row, column, grouped, interval
from shiplab.geometry.angles import wrap_180
from shiplab.pipelines.heading_result import HeadingResult

WRONG_DEG = 5.0


def scored(truth_deg: float, result: HeadingResult, angle: str = "heading_deg") -> Row:
    """One case, of `heading_deg` or `aspect_deg`. No answer counts as 180 degrees wrong."""
    found_deg = getattr(result, angle)
    error = 180.0 if found_deg is None else abs(wrap_180(found_deg - truth_deg))
    found = {angle: found_deg, "sigma_deg": result.heading_sigma_deg, "status": result.status}
    return {"method": result.method, f"true_{angle}": truth_deg, **found, "error_deg": error}


def summary(cases: Sequence[Row], *keys: str) -> list[Row]:
    """Errors over all the cases of each group, whatever their status; and how far `ok` can be trusted."""
    rows = []
    for values, group in grouped(cases, *keys).items():
        errors, sigmas = column(group, "error_deg"), column(group, "sigma_deg")
        ok = np.array([case["status"] == "ok" for case in group])
        stated = ok & np.isfinite(sigmas)
        figures = {
            "cases": len(group),
            "mean_deg": errors.mean(),
            "mean_95ci": interval(errors),
            "median_deg": np.median(errors),
            "p95_deg": np.quantile(errors, 0.95),
            "wrong_pct": 100 * np.mean(errors > WRONG_DEG),
            "ok_pct": 100 * ok.mean(),
            "ok_and_wrong_pct": 100 * np.mean(ok & (errors > WRONG_DEG)),
            "in_2_sigma_pct": 100 * np.mean(errors[stated] <= 2 * sigmas[stated]) if stated.any() else None,
        }
        rows.append(dict(zip(keys, values, strict=True)) | figures)
    return rows


def rough_summary(cases: Sequence[Row], *keys: str) -> list[Row]:
    """As `summary`, for when `approximate` counts as an answer too."""
    rows = []
    for values, group in grouped(cases, *keys).items():
        errors = column(group, "error_deg")
        sigmas = column(group, "sigma_deg")
        answered = np.array([case["status"] in ("ok", "approximate") for case in group])
        stated = answered & np.isfinite(sigmas)
        figures = {
            "cases": len(group),
            "median_deg": np.median(errors),
            "within_30_deg_pct": 100 * np.mean(errors <= 30),
            "answered_pct": 100 * answered.mean(),
            "answered_and_60_deg_out_pct": 100 * np.mean(answered & (errors > 60)),
            "in_2_sigma_pct": 100 * np.mean(errors[stated] <= 2 * sigmas[stated]) if stated.any() else None,
        }
        rows.append(dict(zip(keys, values, strict=True)) | figures)
    return rows


def error_figure(name: str, cases: list[Row], angle: str = "heading") -> Figure:
    """Error against the true heading or aspect: a panel for each condition, and a series for each method."""
    panels = []
    for (condition,), group in grouped(cases, "condition").items():
        series = {
            method: (column(rows, f"true_{angle}_deg").tolist(), np.maximum(column(rows, "error_deg"), 1e-3).tolist())
            for (method,), rows in grouped(group, "method").items()
        }
        panels.append(Panel(condition, f"true {angle}, deg", "error, deg", series, "dots", log_y=True))
    return Figure(name, panels)
