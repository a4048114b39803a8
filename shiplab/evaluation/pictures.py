"""`shiplab benchmark segment`, and what the benchmarks of pictures share."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from shiplab.errors import InputError, check_predictions, check_range
from shiplab.evaluation.origin import origin_of
from shiplab.formats.classes import Classes
from shiplab.formats.datasets import read_labels
from shiplab.formats.figures import Figure, Panel
from shiplab.formats.labels import require_outlines
from shiplab.formats.results import Results, Row, Table, column, grouped, interval
from shiplab.media.executor import run
from shiplab.media.files import PathLike
from shiplab.media.images import as_image, as_mask, iou
from shiplab.renderer.scene.shots import Shot, random_shot
from shiplab.vision.degradation import Degradation
from shiplab.vision.segmenter import Segmenter, load_segmenter, paste


def unseen_shot(seed: int, index: int, size: tuple[int, int] = (1280, 720)) -> Shot:
    """A random scene from a stream that `shiplab dataset` never draws from."""
    check_range("--seed", seed, 0)
    return random_shot((), size, np.random.default_rng([seed, index, 2**32]))


def read_prediction(
    folder: PathLike, name: str, read: Callable[[Path], np.ndarray], shape: tuple[int, ...]
) -> np.ndarray:
    """Another method's result for one picture."""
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
        masks |= (
            {Path(predictions).name: read_prediction(predictions, name, as_mask, truth.shape)} if predictions else {}
        )
        return [
            {"case": index, "image": name, "condition": condition, "method": m, "iou": iou(mask > 127, truth)}
            for m, mask in masks.items()
        ]

    results = Results("segment", {"origin": origin_of(data), "data": data, "quick": quick, "seed": seed})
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
