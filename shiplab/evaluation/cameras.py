"""Detection as it matters on shore cameras: loose boxes, ships of a useful size, and each camera on its own."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shiplab.formats.results import Row
from shiplab.geometry.boxes import areas, intersections, overlaps
from shiplab.vision.detections import DEFAULT_SCORE, Detections

LEAST_IOU = 0.4
SHORTEST_PX = 20
_REPEAT_IOU = 0.6  # some detectors suppress no repeats of their own
_LEAST_FRAMES = 3
_NOT_CAMERAS = ("images", "train", "val", "valid", "validation", "test")


def camera_names(images: Sequence[Path]) -> list[str] | None:
    """Each image's camera: its name up to the first underscore, or else its folder. None if neither groups them."""
    for names in (
        [image.stem.partition("_")[0] for image in images],
        [next((part for part in image.parent.parts[::-1] if part not in _NOT_CAMERAS), "") for image in images],
    ):
        counts = Counter(names)
        if len(counts) > 1 and min(counts.values()) >= _LEAST_FRAMES:
            return names
    return None


def _is_long(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:4] - boxes[:, :2]).max(1) >= SHORTEST_PX


def _judged(truth: np.ndarray, found: Detections) -> list[tuple[float, bool]]:
    """The score of each box that counts, and whether it is right."""
    ships, crowds = truth[truth[:, 4] == 0, :4], truth[truth[:, 4] > 0, :4]
    found = found.select(np.argsort(-found.scores, kind="stable"))
    overlap, repeats = overlaps(found.boxes, ships), overlaps(found.boxes, found.boxes) > _REPEAT_IOU
    counts = _is_long(found.boxes) & ~(intersections(found.boxes, crowds) > 0.5 * areas(found.boxes)[:, None]).any(1)
    kept: list[int] = []
    verdicts = []
    for index, score in enumerate(found.scores):
        if repeats[index, kept].any():
            continue
        kept.append(index)
        if overlap[index].max(initial=0) >= LEAST_IOU:
            ship = overlap[index].argmax()
            overlap[:, ship] = 0
            verdicts += [(score, True)] * int(_is_long(ships)[ship])
        elif counts[index]:
            verdicts.append((score, False))
    return verdicts


def camera_scores(truths: Sequence[np.ndarray], found: Sequence[Detections]) -> Row:
    """Average precision, and precision and recall at the default score.

    Each truth is (n, 5): a box, and 1 if it is a crowd. Crowds, and what is under SHORTEST_PX, count neither way.
    """
    verdicts = [verdict for truth, one in zip(truths, found, strict=True) for verdict in _judged(truth, one)]
    scores, right = np.reshape(sorted(verdicts, key=lambda verdict: -verdict[0]), (-1, 2)).T
    ships = sum(int(_is_long(truth[truth[:, 4] == 0]).sum()) for truth in truths)
    precisions = np.cumsum(right) / np.arange(1, len(right) + 1)
    envelope = np.maximum.accumulate(precisions[::-1])[::-1]
    sure = right[scores >= DEFAULT_SCORE]
    return {
        "frames": len(truths),
        "ships": ships,
        "ap40": float(envelope @ right) / ships if ships else None,
        "precision": float(sure.mean()) if len(sure) else None,
        "recall": float(sure.sum()) / ships if ships else None,
    }


def camera_rows(images: Sequence[Path], truths: Sequence[np.ndarray], found: dict[str, list[Detections]]) -> list[Row]:
    """A row for each detector over all the images, and then over each camera's."""
    names = camera_names(images) or []
    groups = [("all", list(range(len(images))))]
    groups += [(camera, [i for i, name in enumerate(names) if name == camera]) for camera in sorted(set(names))]
    return [
        {"camera": camera, "detector": name, **camera_scores([truths[i] for i in some], [answers[i] for i in some])}
        for camera, some in groups
        for name, answers in found.items()
    ]
