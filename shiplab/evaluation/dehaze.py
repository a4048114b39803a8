"""`shiplab benchmark dehaze`: every dehazer, under the haze that the networks learnt and under another kind."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from shiplab.errors import InputError, check_range
from shiplab.evaluation.origin import origin_of
from shiplab.evaluation.other_haze import scattered
from shiplab.evaluation.pictures import read_prediction, unseen_shot
from shiplab.evaluation.similarity import structural_similarity
from shiplab.formats.figures import Figure, Panel
from shiplab.formats.results import Results, Row, Table, column, grouped, interval
from shiplab.media.executor import run
from shiplab.media.files import PathLike, files_in
from shiplab.media.haze import HAZE_LEVELS, random_haze, veil
from shiplab.media.images import IMAGE_SUFFIXES, as_image, write_image
from shiplab.vision import dehazers

BEST_DB = 60.0  # an untouched picture's PSNR is infinite; it counts as this
_FAMILIAR = "familiar"
_UNFAMILIAR = "unfamiliar"
_TITLES = {_FAMILIAR: "Dehazing", _UNFAMILIAR: "Dehazing, under unfamiliar haze"}
_NOTES = {
    _FAMILIAR: (
        "The haze is synthetic, of the kind that `airlight`, `e-aod` and `aod` were trained on, which favours them. "
        f"Means leave out haze 0, where an untouched picture counts as {BEST_DB:g} dB. For context only, on the "
        "paper's own pictures e-AOD-Net has 21.9-23.9 dB and SSIM 0.94-0.96."
    ),
    _UNFAMILIAR: "The haze is synthetic, of a kind that no network was trained on: patchy, coloured and glowing.",
}


def _hazy_copies(clear: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, float, np.ndarray]]:
    for level in (0, *HAZE_LEVELS):
        yield _FAMILIAR, level, veil(clear, *random_haze(level, (clear.shape[1], len(clear)), rng))
    for level in HAZE_LEVELS:
        yield _UNFAMILIAR, level, scattered(clear, level, rng)


def _scores(clear: np.ndarray, restored: np.ndarray, with_ssim: bool) -> Row:
    similarity = structural_similarity(clear, restored) if with_ssim else None
    return {"psnr_db": min(cv2.PSNR(clear, restored), BEST_DB), "ssim": similarity}


def _summary(cases: list[Row]) -> list[Row]:
    rows = []
    for (method,), group in grouped(cases, "method").items():
        hazy = [case for case in group if case["haze"] != "0"]
        row: Row = {"method": method}
        row |= {f"db_at_{level}": column(own, "psnr_db").mean() for (level,), own in grouped(group, "haze").items()}
        row["mean_db"] = column(hazy, "psnr_db").mean()
        row["mean_95ci"] = interval([column(own, "psnr_db") for own in grouped(hazy, "image").values()])
        row |= {f"ssim_at_{level}": column(own, "ssim").mean() for (level,), own in grouped(hazy, "haze").items()}
        rows.append(row | {"mean_ssim": column(hazy, "ssim").mean()})
    return rows


def _pictures_in(data: PathLike) -> list[Path]:
    if not Path(data).is_dir():
        raise InputError(f"{data}: no such folder.")
    if not (paths := files_in(Path(data, "images") if Path(data, "images").is_dir() else Path(data), IMAGE_SUFFIXES)):
        raise InputError(f"{data}: holds no pictures.")
    return paths


def benchmark_dehaze(
    output: PathLike = "results/dehaze",
    *,
    quick: bool = False,
    data: PathLike | None = None,
    predictions: PathLike | None = None,
    save_inputs: bool = False,
    count: int | None = None,
    seed: int = 0,
) -> Results:
    """PSNR and SSIM of every dehazer on `count` clear pictures under synthetic haze: from `data`, or unseen renders.

    `save_inputs` writes the hazy pictures as `inputs/<stem>-<level>.png` and `<stem>-<level>-unfamiliar.png`.
    `predictions` is a folder of another method's results under the same names, for the first kind or for both.
    """
    check_range("--seed", seed, 0)
    check_range("--count", count, 1, 100_000)
    paths = [] if data is None else _pictures_in(data)
    count = min(count or (6 if quick else len(paths) or 30), len(paths) or 100_000)
    picks = np.linspace(0, (len(paths) or count) - 1, count).round().astype(int).tolist()
    has_both = predictions is not None and any(Path(predictions).glob(f"*-{_UNFAMILIAR}.png"))

    def cases_of(index: int) -> list[Row]:
        shot = None if paths else unseen_shot(seed, index, (960, 540))
        if shot and shot.preset == "fog":
            return []
        name, clear = (str(index), shot.frame.image) if shot else (paths[index].stem, as_image(paths[index]))
        rows = []
        for kind, level, hazy in _hazy_copies(clear, np.random.default_rng([seed, index])):
            stem = f"{name}-{level:g}" + f"-{kind}" * (kind == _UNFAMILIAR)
            if save_inputs:
                write_image(Path(output, "inputs", f"{stem}.png"), hazy)
            restored = {"untouched": hazy} | {m: dehazers.make_dehazer(m)(hazy) for m in dehazers.METHODS}
            if predictions and (has_both or kind == _FAMILIAR):
                restored[Path(predictions).name] = read_prediction(predictions, stem, as_image, clear.shape)
            about = {"image": name, "kind": kind, "haze": f"{level:g}"}
            rows += [about | {"method": m} | _scores(clear, picture, level > 0) for m, picture in restored.items()]
        return rows

    origin = f"{origin_of(data)} pictures, synthetic haze"
    facts = {"origin": origin, "data": data, "count": count, "quick": quick, "seed": seed}
    results = Results("dehaze", facts, cases=[row for rows in run(cases_of, picks, "Dehazing") for row in rows])
    panels = []
    for (kind,), cases in grouped(results.cases, "kind").items():
        rows = _summary(cases)
        results.tables.append(Table(_TITLES[kind], rows, _NOTES[kind]))
        lines = {row["method"]: (list(HAZE_LEVELS), [row[f"db_at_{level:g}"] for level in HAZE_LEVELS]) for row in rows}
        panels.append(Panel(f"{kind} haze", "haze level", "PSNR, dB", lines))
    results.figures = [Figure("psnr", panels)]
    return results.save(output)
