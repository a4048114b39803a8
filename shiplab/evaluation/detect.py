"""`shiplab benchmark detect`, scored by pycocotools."""

import io
import itertools
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.errors import check_predictions, import_extra
from shiplab.evaluation.cameras import LEAST_IOU, SHORTEST_PX, camera_rows
from shiplab.evaluation.origin import origin_of
from shiplab.evaluation.pictures import unseen_shot
from shiplab.formats.classes import Classes
from shiplab.formats.datasets import read_labels
from shiplab.formats.figures import Figure, Panel
from shiplab.formats.labels import LabelledImage
from shiplab.formats.results import Results, Row, Table
from shiplab.formats.tables import read_table, required_number
from shiplab.geometry.boxes import areas, overlaps
from shiplab.media.executor import progress
from shiplab.media.files import PathLike
from shiplab.media.haze import HAZE_LEVELS
from shiplab.media.images import as_image, draw_box, mask_box
from shiplab.vision.degradation import Degradation
from shiplab.vision.dehazers import AirlightDehazer
from shiplab.vision.detections import DEFAULT_SCORE, Detections
from shiplab.vision.detector import load_detector

_SHORTEST_PX = 24  # simulated ships shorter than this, or mostly hidden, count neither way
_SIDES = ("left", "top", "right", "bottom")


def detection_scores(truths: Sequence[np.ndarray], found: Sequence[Detections]) -> Row:
    """COCO's figures.

    Each truth is (n, 5): a box, and 1 if it counts neither way. Precision and recall are at IoU 0.5.
    """
    coco, evaluation = import_extra("pycocotools.coco", "metrics"), import_extra("pycocotools.cocoeval", "metrics")

    def indexed(rows: list[tuple[int, np.ndarray, Row]]) -> Any:
        labels = coco.COCO()
        annotations = [
            {
                "id": number,
                "image_id": image,
                "category_id": 1,
                "bbox": [*box[:2], *(box[2:4] - box[:2])],
                "area": float(areas(box)),
                **more,
            }
            for number, (image, box, more) in enumerate(rows, 1)
        ]
        labels.dataset = {
            "images": [{"id": i} for i in range(len(truths))],
            "categories": [{"id": 1}],
            "annotations": annotations,
        }
        labels.createIndex()
        return labels

    with redirect_stdout(io.StringIO()):
        truth = indexed([(i, box, {"iscrowd": int(box[4])}) for i, boxes in enumerate(truths) for box in boxes])
        answers = indexed(
            [
                (i, box, {"score": s})
                for i, one in enumerate(found)
                for box, s in zip(one.boxes, one.scores, strict=True)
            ]
        )
        judge = evaluation.COCOeval(truth, answers, "bbox")
        judge.params.areaRng, judge.params.maxDets = [[0, 1e12]], [100]
        judge.evaluate()
        judge.accumulate()
    hits = misses = 0
    for image in filter(None, judge.evalImgs):
        counted = (np.array(image["dtScores"]) >= DEFAULT_SCORE) & ~image["dtIgnore"][0].astype(bool)
        hits, misses = (
            hits + np.sum(counted & (image["dtMatches"][0] > 0)),
            misses + np.sum(counted & (image["dtMatches"][0] == 0)),
        )
    curve, ships = judge.eval["precision"][:, :, 0, 0, 0], sum(int(np.sum(boxes[:, 4] == 0)) for boxes in truths)
    return {
        "ships": ships,
        "precision": hits / max(hits + misses, 1),
        "recall": hits / max(ships, 1),
        "map50": curve[0].mean(),
        "map50_95": curve.mean(),
        "curve": curve[0].tolist(),
    }


def _without_unlabelled(found: Detections, truth: np.ndarray) -> Detections:
    """Photo sets seldom label background ships, so an unmatched box under a tenth of the largest label is left out."""
    if not len(truth):
        return found
    return found.select(
        (overlaps(found.boxes, truth[:, :4]).max(1) >= 0.5) | (areas(found.boxes) >= 0.1 * areas(truth).max())
    )


def _truth_of(label: LabelledImage, size: tuple[int, int]) -> np.ndarray:
    """Ships and then crowds, as `detection_scores` takes them."""
    ships, crowds = label.boxes_px(size), np.reshape(label.crowds, (-1, 4)) * (*size, *size) - 0.5
    return np.column_stack([np.vstack([ships, crowds]), np.repeat([0, 1], [len(ships), len(crowds)])])


def _read_predictions(path: PathLike) -> dict[str, Detections]:
    rows = defaultdict(list)
    for line, row in read_table(path, dict.fromkeys(("image", *_SIDES, "score"), ()), ("image", *_SIDES, "score")):
        rows[Path(row["image"]).name].append([required_number(path, line, row, key) for key in (*_SIDES, "score")])
    return defaultdict(
        lambda: Detections(np.zeros((0, 4)), np.zeros(0)),
        {name: Detections(np.array(r)[:, :4], np.array(r)[:, 4]) for name, r in rows.items()},
    )


def _names(detectors: Sequence[PathLike]) -> list[str]:
    """Files go by their stems, so that `ssd.onnx` is drawn as `ssd` is, unless two rows would then share a name."""
    stems = [Path(name).stem if Path(name).suffix == ".onnx" else str(name) for name in detectors]
    return stems if len({"shiplab", *stems}) > len(stems) else [str(name) for name in detectors]


def benchmark_detect(
    output: PathLike = "results/detect",
    *,
    quick: bool = False,
    data: PathLike | None = None,
    predictions: PathLike | None = None,
    detectors: Sequence[PathLike] = (),
    hazy: bool = True,
    seed: int = 0,
    classes: Classes = None,
) -> Results:
    """Score the bundled detector and others on labelled `data` or unseen renders: clear, hazy and dehazed.

    `predictions` is another method's CSV of image, left, top, right, bottom and score, for the clear pictures.
    `classes` names those of the labels that count as ships.
    """
    check_predictions(predictions, data)
    models = {"shiplab": load_detector()} | dict(zip(_names(detectors), map(load_detector, detectors), strict=True))
    labelled, dehazer = read_labels(data, classes)[: 24 if quick else None] if data else [], AirlightDehazer()
    theirs = _read_predictions(predictions) if predictions else None
    truths, found, seconds, worst = [], defaultdict(list), defaultdict(float), []  # type: ignore[var-annotated]
    count = len(labelled) or (12 if quick else 200)
    for index in progress(range(count), "Detecting", count):
        if data:
            image, depth = as_image(labelled[index].image), None
            truth = _truth_of(labelled[index], (image.shape[1], len(image)))
        else:
            frame = unseen_shot(seed, index, (1920, 1080)).frame
            boxes = [
                (box, seen) for ship, seen in enumerate(frame.visibility) if (box := mask_box(frame.owner == ship + 1))
            ]
            truth = np.reshape([(*box, box[2] - box[0] < _SHORTEST_PX or seen < 0.5) for box, seen in boxes], (-1, 5))
            image, depth = frame.image, frame.depth_m / np.float32(frame.depth_m[frame.owner > 0].max(initial=300))
        pictures = {"clear": image}
        for level in HAZE_LEVELS[-1 if quick else 0 :] if hazy else ():
            pictures[f"haze {level:g}"] = Degradation(haze=level).apply(image, relative_depth=depth)
            pictures[f"haze {level:g}, dehazed"] = dehazer(pictures[f"haze {level:g}"])
        truths.append(truth)
        for (name, model), (condition, picture) in itertools.product(models.items(), pictures.items()):
            started = time.perf_counter()
            found[name, condition].append(model(picture, 0.02))
            seconds[name, condition] += time.perf_counter() - started
        if theirs is not None:
            found[Path(str(predictions)).stem, "clear"].append(theirs[labelled[index].image.name])
        sure = found["shiplab", "clear"][-1].select(found["shiplab", "clear"][-1].scores >= DEFAULT_SCORE)
        least = overlaps(truth[truth[:, 4] == 0, :4], sure.boxes).max(1, initial=0).min(initial=1)
        worst = sorted([*worst, (least, index, image, truth, sure)], key=lambda entry: entry[:2])[:6]
    results, rows, curves = (
        Results(
            "detect",
            {"origin": origin_of(data), "data": data, "detectors": list(detectors), "quick": quick, "seed": seed},
        ),
        [],
        defaultdict[str, dict[str, Any]](dict),
    )
    for (name, condition), answers in found.items():
        scores = detection_scores(
            truths, [_without_unlabelled(a, t) for a, t in zip(answers, truths, strict=True)] if data else answers
        )
        curves[condition][name] = (np.linspace(0, 1, 101).tolist(), scores.pop("curve"))
        rows.append(
            {
                "detector": name,
                "input": condition,
                **scores,
                "frames_per_s": count / seconds[name, condition] if seconds[name, condition] else None,
            }
        )
    for least, index, image, truth, sure in worst:
        for box, text, color in [(t[:4], "truth", (40, 230, 90)) for t in truth] + [
            (b, f"{s:.2f}", (255, 60, 60)) for b, s in zip(sure.boxes, sure.scores, strict=True)
        ]:
            draw_box(image, box, text, color)
        results.add_picture(output, image, f"{labelled[index].image.name if data else index}: least IoU {least:.2f}")
    note = (
        "Haze is synthetic. For context only, from frames of the paper's own real videos, which it trained on: "
        "YOLOv5 has mAP50 0.994 and mAP50-95 0.83."
    )
    results.tables, results.cases = [Table("Detection", rows, note)], rows
    if data:
        clear = {name: answers for (name, condition), answers in found.items() if condition == "clear"}
        by_camera = camera_rows([label.image for label in labelled], truths, clear)
        note = (
            f"At IoU {LEAST_IOU}, for ships of {SHORTEST_PX} px or more; every unlabelled box of that size is wrong. "
            "--detector facebook/detr-resnet-50 sets DETR beside it."
        )
        results.tables.insert(0, Table("Camera by camera", by_camera, note))
    results.figures = [
        Figure(
            "precision-recall",
            [Panel(condition, "recall", "precision at IoU 0.5", own) for condition, own in curves.items()],
            4,
        )
    ]
    return results.save(output)
