"""`shiplab benchmark segment|dehaze`: benchmarks that compare one picture with another."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from shiplab.errors import InputError, check_predictions, check_range, import_extra
from shiplab.formats.classes import Classes
from shiplab.formats.datasets import read_labels
from shiplab.formats.figures import Figure, Panel
from shiplab.formats.labels import require_outlines
from shiplab.formats.results import Results, Row, Table, column, grouped, interval
from shiplab.media import haze
from shiplab.media.executor import run
from shiplab.media.files import PathLike, files_in
from shiplab.media.haze import HAZE_LEVELS
from shiplab.media.images import IMAGE_SUFFIXES, as_image, as_mask, iou, write_image
from shiplab.renderer.scene.shots import Shot, random_shot
from shiplab.vision import dehazers
from shiplab.vision.degradation import Degradation
from shiplab.vision.segmenter import Segmenter, load_segmenter, paste

BEST_DB = 60.0  # an untouched picture's PSNR is infinite; it counts as this


def unseen_shot(seed: int, index: int, size: tuple[int, int] = (1280, 720)) -> Shot:
    """A random scene from a stream that `shiplab dataset` never draws from."""
    check_range("--seed", seed, 0)
    return random_shot((), size, np.random.default_rng([seed, index, 2**32]))


def _prediction(folder: PathLike, name: str, read: Callable[[Path], np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    path = Path(folder, f"{name}.png")
    if (pixels := read(path)).shape != shape:
        raise InputError(f"{path}: is not the size of its picture, {shape[1]}x{shape[0]}.")
    return pixels


def benchmark_segment(
    output: PathLike = "results/segment",
    *,
    quick: bool = False,
    data: PathLike | None = None,
    predictions: PathLike | None = None,
    segmenter: PathLike | Segmenter | None = None,
    classes: Classes = None,
    seed: int = 0,
) -> Results:
    """The IoU of the ship class, picture by picture, on labelled `data` or on unseen renders under each fault.

    `predictions` is a folder of another method's masks, named `<stem>.png`.
    """
    check_predictions(predictions, data)
    find, labelled = (
        load_segmenter(segmenter, both_ways=True),
        read_labels(data, classes)[: 24 if quick else None] if data else [],
    )
    require_outlines(labelled)
    faults = {
        "clean": Degradation(),
        "noise": Degradation(noise=0.4),
        "droplets": Degradation(droplets=0.15),
        "haze": Degradation(haze=0.5),
    }

    def example(index: int) -> tuple[str, str, np.ndarray, np.ndarray]:
        if data:
            image = as_image(labelled[index].image)
            return (
                labelled[index].image.stem,
                "as given",
                image,
                labelled[index].mask((image.shape[1], len(image))) > 127,
            )
        frame, condition = unseen_shot(seed, index // len(faults)).frame, list(faults)[index % len(faults)]
        return str(index), condition, replace(faults[condition], seed=index).apply(frame.image), frame.owner > 0

    def case(index: int) -> list[Row]:
        name, condition, image, truth = example(index)
        masks = {"shiplab": paste(find(image), image.shape)}
        masks |= {Path(predictions).name: _prediction(predictions, name, as_mask, truth.shape)} if predictions else {}
        return [
            {"case": index, "image": name, "condition": condition, "method": m, "iou": iou(mask > 127, truth)}
            for m, mask in masks.items()
        ]

    results = Results("segment", {"data": data, "quick": quick, "seed": seed})
    results.cases = [
        row for rows in run(case, range(len(labelled) or (32 if quick else 400)), "Segmenting") for row in rows
    ]
    groups = {key: column(group, "iou") for key, group in grouped(results.cases, "condition", "method").items()}
    rows = [
        {
            "condition": c,
            "method": m,
            "pictures": len(v),
            "mean_iou": v.mean(),
            "mean_95ci": interval(v),
            "median_iou": np.median(v),
            "under_half_pct": 100 * np.mean(v < 0.5),
        }
        for (c, m), v in groups.items()
    ]
    curves = {f"{m}, {c}": (np.linspace(0, 100, len(v)).tolist(), np.sort(v).tolist()) for (c, m), v in groups.items()}
    results.tables, results.figures = (
        [Table("Segmentation", rows)],
        [Figure("iou", [Panel("", "share of pictures, %", "IoU", curves)])],
    )
    for worst in sorted((c for c in results.cases if c["method"] == "shiplab"), key=lambda c: c["iou"])[:6]:
        _, _, image, truth = example(worst["case"])
        for mask, color in ((truth, (40, 230, 90)), (paste(find(image), image.shape) > 127, (255, 60, 60))):
            image = cv2.drawContours(
                image.copy(),
                cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0],
                -1,
                color,
                2,
            )
        results.add_picture(output, image, f"{worst['image']}: IoU {worst['iou']:.2f}; truth green, found red")
    return results.save(output)


def benchmark_dehaze(
    output: PathLike = "results/dehaze",
    *,
    quick: bool = False,
    data: PathLike | None = None,
    predictions: PathLike | None = None,
    save_inputs: bool = False,
    seed: int = 0,
) -> Results:
    """PSNR and SSIM of every dehazer on clear pictures under synthetic haze: those in `data`, or unseen renders.

    `save_inputs` writes the hazy pictures as `inputs/<stem>-<level>.png`; `predictions` is a folder of another
    method's results under the same names.
    """
    metrics, count = import_extra("skimage.metrics", "metrics"), 6 if quick else 60
    check_range("--seed", seed, 0)
    if data is not None and not Path(data).is_dir():
        raise InputError(f"{data}: no such folder.")
    paths = (
        files_in(Path(data, "images") if Path(data, "images").is_dir() else Path(data), IMAGE_SUFFIXES) if data else []
    )
    if data and not paths:
        raise InputError(f"{data}: holds no pictures.")

    def case(index: int) -> list[Row]:
        shot = None if paths else unseen_shot(seed, index, (960, 540))
        if shot and shot.preset == "fog":
            return []
        name, clear = (str(index), shot.frame.image) if shot else (paths[index].stem, as_image(paths[index]))
        rng, rows = np.random.default_rng([seed, index]), []
        for level in (0, *HAZE_LEVELS):
            hazy = haze.veil(clear, *haze.random_haze(level, (clear.shape[1], len(clear)), rng))
            if save_inputs:
                write_image(Path(output, "inputs", f"{name}-{level:g}.png"), hazy)
            methods: dict[str, Callable[..., np.ndarray]] = {
                "untouched": np.asarray,
                **{m: dehazers.make_dehazer(m) for m in dehazers.METHODS},
            }
            if predictions:
                methods[Path(predictions).name] = partial(
                    lambda key, _: _prediction(predictions, key, as_image, clear.shape), f"{name}-{level:g}"
                )
            for method, dehaze in methods.items():
                restored = dehaze(hazy)
                row: Row = {"image": name, "haze": f"{level:g}", "method": method}
                row["psnr_db"] = (
                    BEST_DB
                    if np.array_equal(clear, restored)
                    else min(metrics.peak_signal_noise_ratio(clear, restored), BEST_DB)
                )
                row["ssim"] = (
                    metrics.structural_similarity(
                        *(np.float32(p) for p in (clear, restored)), channel_axis=2, data_range=255
                    )
                    if level
                    else None
                )
                rows.append(row)
        return rows

    results = Results("dehaze", {"data": data, "quick": quick, "seed": seed})
    results.cases = [
        row for rows in run(case, range(len(paths[: count if quick else None]) or count), "Dehazing") for row in rows
    ]
    rows = []
    for (method,), group in grouped(results.cases, "method").items():
        by_level, hazy_cases = grouped(group, "haze"), [c for c in group if c["haze"] != "0"]
        row = {"method": method} | {
            f"db_at_{level}": column(cases, "psnr_db").mean() for (level,), cases in by_level.items()
        }
        row |= {"mean_db": column(hazy_cases, "psnr_db").mean(), "mean_95ci": interval(column(hazy_cases, "psnr_db"))}
        rows.append(
            row
            | {f"ssim_at_{level:g}": column(by_level[f"{level:g}",], "ssim").mean() for level in HAZE_LEVELS}
            | {"mean_ssim": column(hazy_cases, "ssim").mean()}
        )
    note = (
        f"Means leave out haze 0, where an untouched picture counts as {BEST_DB:g} dB. "
        "Published for e-AOD-Net: 21.9-23.9 dB, SSIM 0.94-0.96."
    )
    lines = {row["method"]: (list(HAZE_LEVELS), [row[f"db_at_{level:g}"] for level in HAZE_LEVELS]) for row in rows}
    results.tables, results.figures = (
        [Table("Dehazing", rows, note)],
        [Figure("psnr", [Panel("", "haze level", "PSNR, dB", lines)])],
    )
    return results.save(output)
