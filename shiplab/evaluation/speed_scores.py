"""The speed benchmark's figures, from cases: one row for each method, true ship and frame."""

import numpy as np

from shiplab.formats.results import Row, column, grouped, interval, resampled_sums
from shiplab.geometry.angles import wrap_180

_FLIPPED_DEG = 90


def errors_kn(cases: list[Row]) -> np.ndarray:
    """NaN where no speed was given."""
    return np.abs(column(cases, "speed_kn") - column(cases, "true_speed_kn"))


def _by_ship(cases: list[Row], values: np.ndarray, counted: np.ndarray) -> list[np.ndarray]:
    """A ship's errors move together, in every frame and at every haze level, so intervals resample whole ships."""
    ships = np.unique([f"{case['scene']} {case['ship']}" for case in cases], return_inverse=True)[1]
    return [values[counted & (ships == ship)] for ship in np.unique(ships[counted])]


def speed_summary(cases: list[Row], *keys: str) -> list[Row]:
    """Errors are over the rows that have a speed."""
    rows = []
    for values, group in grouped(cases, *keys).items():
        errors = errors_kn(group)
        known = np.isfinite(errors)
        sigmas = column(group, "speed_sigma_kn")[known]
        row = dict(zip(keys, values, strict=True)) | {"reported_pct": 100 * known.mean()}
        if known.any():
            row |= {
                "mae_kn": errors[known].mean(),
                "mae_95ci": interval(_by_ship(group, errors, known)),
                "median_kn": np.median(errors[known]),
                "mse": np.mean(errors[known] ** 2),
                "in_2_sigma_pct": 100 * np.mean(errors[known] <= 2 * sigmas) if np.isfinite(sigmas).any() else None,
            }
        rows.append(row)
    return rows


def advantage(ours: list[Row], theirs: list[Row]) -> Row:
    """How many times smaller our error is, over the rows that both answered. The lists are in the same order."""
    errors = errors_kn(ours), errors_kn(theirs)
    both = np.isfinite(errors[0] + errors[1])
    if not errors[0][both].any():
        return {}
    ours_kn, theirs_kn = (own[both].mean() for own in errors)
    by_ship = [_by_ship(ours, own, both) for own in errors]
    row = {"ships": len(by_ship[0]), "shared_pct": 100 * both.mean(), "hull_mae_kn": ours_kn, "its_mae_kn": theirs_kn}
    row["times"] = theirs_kn / ours_kn
    if row["ships"] > 1:
        ratios = resampled_sums(by_ship[1]) / np.maximum(resampled_sums(by_ship[0]), np.finfo(float).eps)
        row["times_95ci"] = np.quantile(ratios, [0.025, 0.975]).tolist()
    return row


def heading_summary(cases: list[Row]) -> Row:
    """How often a heading was given, and how far out it was."""
    errors = np.abs(wrap_180(column(cases, "heading_deg") - column(cases, "true_heading_deg")))
    row: Row = {"heading_pct": 100 * np.isfinite(errors).mean()}
    if len(known := errors[np.isfinite(errors)]):
        row |= {"heading_median_deg": np.median(known), "heading_mean_deg": known.mean()}
        row["flips_pct"] = 100 * np.mean(known > _FLIPPED_DEG)
    return row
