"""What a run measured, in a form that can be stored, printed and redrawn without running it again."""

import os
import platform
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from shiplab import __version__
from shiplab.errors import InputError
from shiplab.formats.figures import Figure, Panel, save_figures
from shiplab.media.executor import thread_count
from shiplab.media.files import PathLike, read_json, write_csv, write_json
from shiplab.media.images import resize, write_image

FORMAT_VERSION = 1
_RESAMPLES = 400
Row = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Table:
    """Rows that share their keys. Text cells name a row; number cells are its figures."""

    title: str
    rows: list[Row]
    note: str = ""


def _hardware() -> str:
    info = Path("/proc/cpuinfo")
    names = (
        [line.partition(":")[2].strip() for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    return (
        f"{names[0] if names else platform.machine()}, {thread_count()} of {os.cpu_count()} cores, {platform.system()}"
    )


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "shiplab": __version__}
    for name in ("numpy", "numba", "opencv-python-headless", "onnxruntime"):
        with suppress(metadata.PackageNotFoundError):  # another build of it goes by another name
            versions[name] = metadata.version(name)
    return versions


@dataclass
class Results:
    """One run. `settings` are its arguments; `pictures` maps the files of its worst cases to their captions."""

    benchmark: str
    settings: dict[str, Any]
    tables: list[Table] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    cases: list[Row] = field(default_factory=list)
    pictures: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=_versions)
    hardware: str = field(default_factory=_hardware)

    @property
    def origin(self) -> str:
        """Whether a benchmark's data was `real` or `rendered`. It is empty for other runs."""
        return str(self.settings.get("origin", ""))

    def title_of(self, table: Table) -> str:
        """A table's title as it is shown."""
        return f"{table.title} ({self.origin})" if self.origin else table.title

    def add_picture(self, folder: PathLike, image: np.ndarray, caption: str) -> None:
        """Save a small copy of an image with the results."""
        name, scale = f"worst/{len(self.pictures) + 1}.jpg", min(960 / max(image.shape), 1)
        write_image(Path(folder, name), resize(image, (round(image.shape[1] * scale), round(len(image) * scale))))
        self.pictures[name] = caption

    def save(self, folder: PathLike) -> "Results":
        """Write `results.json`, `cases.csv` and the figures."""
        if Path(sys.argv[0]).stem == "shiplab" and not any(
            "://" in word for word in sys.argv
        ):  # an address may hold a password
            self.settings = {"command": shlex.join(["shiplab", *sys.argv[1:]])} | self.settings
        stored = _plain(asdict(replace(self, cases=[])) | {"cases": self.cases})  # `asdict` would copy every case
        write_json(Path(folder, "results.json"), {"format_version": FORMAT_VERSION} | stored)
        if self.cases:
            label = {"origin": self.origin} if self.origin else {}
            write_csv(Path(folder, "cases.csv"), [case | label for case in stored["cases"]])
        save_figures(self.figures, Path(folder), self.origin)
        return self

    @classmethod
    def load(cls, path: PathLike) -> "Results":
        """Read a `results.json`."""
        stored = read_json(path)
        try:
            if stored.pop("format_version") > FORMAT_VERSION:
                raise InputError(f"{path}: was written by a newer shiplab. Upgrade shiplab.")
            stored["tables"] = [Table(**table) for table in stored["tables"]]
            stored["figures"] = [Figure(**f | {"panels": [Panel(**p) for p in f["panels"]]}) for f in stored["figures"]]
            return cls(**stored)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: is not a shiplab results file.") from error


def _plain(value: Any) -> Any:
    """Nested values as JSON holds them, with None for what is not a number."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, float | np.floating):
        return float(f"{value:.7g}") if np.isfinite(value) else None
    return (
        value.item() if isinstance(value, np.generic) else os.fspath(value) if isinstance(value, os.PathLike) else value
    )


def resampled_sums(clusters: Sequence[Any] | np.ndarray) -> np.ndarray:
    """The total in each bootstrap sample of the clusters. Lists of one length are all sampled alike."""
    sums = np.array([np.sum(cluster) for cluster in clusters], float)
    return np.asarray(np.random.default_rng(0).choice(sums, (_RESAMPLES, len(sums))).sum(1))


def interval(values: Sequence[Any] | np.ndarray) -> list[float] | None:
    """A 95% bootstrap interval for the mean; None for fewer than two values.

    A value may be an array of those that are not independent, such as one ship's, which are then drawn together.
    """
    if len(values) < 2:
        return None
    means = resampled_sums(values) / resampled_sums([np.size(value) for value in values])
    return [float(end) for end in np.quantile(means, [0.025, 0.975])]


def grouped(rows: Sequence[Row], *keys: str) -> dict[tuple[Any, ...], list[Row]]:
    """Rows by their values of some keys, in order of first appearance."""
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return groups


def column(rows: Sequence[Row], key: str) -> np.ndarray:
    """One key's values as floats, NaN for None."""
    return np.array([row.get(key) for row in rows], float)


def heading_of(key: str) -> str:
    """A column's key as people read it."""
    return key.replace("_pct", " %").replace("_95ci", " 95% CI").replace("_", " ")


def cell_text(value: Any) -> str:
    """A figure to about three significant digits, and an interval as its two ends."""
    if isinstance(value, list | tuple):
        return " to ".join(map(cell_text, value))
    if isinstance(value, float | np.floating):
        size = abs(float(value))
        return f"{value:.{3 if size < 1 else 2 if size < 10 else 1}f}"
    return "" if value is None else str(value)
