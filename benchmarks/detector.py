"""The detector on real shore cameras: its speed beside DETR's, and what `train detector --site` gains.

    python benchmarks/detector.py speed|site LIVECAMS [--day 2022-07-17]

LIVECAMS is the folder of HSU-ANT/shore_livecams that holds images/ and labels/. `speed` needs the train and hub extras.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import shiplab
from peers import _detr_seconds
from shiplab.evaluation.cameras import camera_scores
from shiplab.media.executor import run
from shiplab.media.images import as_image
from shiplab.vision.detections import Detections, Detector
from shiplab.vision.detector import load_detector
from timing import row, seconds

CAMERAS = ("dlwkigk3", "hyovmh0t", "vgiy5566", "w4gnqsqx")
_AFLOAT = 2  # the labels' class
_LEAST_SCORE = 0.02
_TIMED_FRAMES = 15


def _frames(folder: Path, camera: str) -> list[Path]:
    return sorted(folder.glob(f"images/*/{camera}*"), key=lambda path: path.name)


def _truth(folder: Path, frame: Path) -> np.ndarray:
    text = (folder / "labels" / frame.parent.name / frame.name).with_suffix(".txt").read_text()
    labels = np.array(text.split(), float).reshape(-1, 5)
    middles, sides = np.split(labels[labels[:, 0] == _AFLOAT, 1:] * np.tile(as_image(frame).shape[1::-1], 2), 2, 1)
    return np.column_stack([middles - sides / 2 - 0.5, middles + sides / 2 - 0.5, np.zeros(len(sides))])


def speed(options: argparse.Namespace) -> None:
    """The median time of `detect` on each camera's frames."""
    detr_s = _detr_seconds(as_image(_frames(options.livecams, CAMERAS[1])[0]))
    row("Camera", "Rows", "ms", "DETR's ms", "Ratio")
    for camera in CAMERAS:
        frames = _frames(options.livecams, camera)
        images = [as_image(frame) for frame in frames[:: len(frames) // _TIMED_FRAMES]]
        ours_s = statistics.median(seconds(lambda image=image: shiplab.detect(image), 1) for image in images)
        row(camera, len(images[0]), 1000 * ours_s, 1000 * detr_s, detr_s / ours_s)


def _found(detector: Detector, frames: list[Path]) -> list[Detections]:
    return run(lambda frame: detector(as_image(frame), _LEAST_SCORE), frames)


def site(options: argparse.Namespace) -> None:
    """AP, precision and recall on each camera's other days, before and after learning one day."""

    def report(name: str, cost: object, truths: list[np.ndarray], *answers: list[Detections]) -> None:
        scores = [camera_scores(truths, found) for found in answers]
        row(name, scores[0]["ships"], *(one[key] for one in scores for key in ("ap40", "precision", "recall")), cost)

    row("Camera", "Ships", "AP", "Precision", "Recall", "AP after", "Precision", "Recall", "CPU s to learn")
    pooled: list[list] = [[], [], []]
    for camera in CAMERAS:
        frames = _frames(options.livecams, camera)
        others = [frame for frame in frames if options.day not in frame.name]
        with tempfile.TemporaryDirectory() as folder:
            for frame in set(frames) - set(others):
                shutil.copy(frame, folder)
            started_s = time.process_time()
            model = shiplab.train_detector((), Path(folder, "site", "site.onnx"), site=folder)
            cost_s = time.process_time() - started_s
            after = _found(load_detector(model), others)
        parts = [[_truth(options.livecams, frame) for frame in others], _found(load_detector(), others), after]
        report(camera, cost_s, *parts)
        pooled = [whole + part for whole, part in zip(pooled, parts, strict=True)]
    report("all", "", *pooled)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=("speed", "site"))
    parser.add_argument("livecams", type=Path)
    parser.add_argument("--day", default="2022-07-17", help="The day to learn from.")
    given = parser.parse_args()
    {"speed": speed, "site": site}[given.part](given)
