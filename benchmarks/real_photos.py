"""Heading on real photos, and how far it moves when a photo is resized, mirrored, cropped or recompressed.

python benchmarks/real_photos.py PHOTO_FOLDER ASPECTS.csv [LIBRARY.h5]

The tables in labels/ are model-labelled by eye. docs/results.md says where their photos come from.
"""

import csv
import sys
from pathlib import Path

import cv2
import numpy as np

import shiplab
from shiplab.evaluation.heading_scores import rough_summary, scored
from shiplab.geometry.angles import wrap_180
from shiplab.media.images import as_image, encode
from timing import row

CROP_MARGIN = 0.1


def copies(photo: np.ndarray, box: tuple[float, ...]) -> dict[str, np.ndarray]:
    """The photo as it might have been saved."""
    reach = CROP_MARGIN * (np.array(box[2:]) - box[:2])
    left, top = np.maximum(box[:2] - reach, 0).astype(int)
    right, bottom = (box[2:] + reach + 1).astype(int)
    return {
        "smaller": cv2.resize(photo, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA),
        "larger": cv2.resize(photo, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC),
        "mirrored": cv2.flip(photo, 1),
        "cropped": photo[top:bottom, left:right].copy(),
        "recompressed": cv2.imdecode(np.frombuffer(encode(photo, ".jpg", 50), np.uint8), cv2.IMREAD_COLOR)[..., ::-1],
    }


if __name__ == "__main__":
    library = shiplab.load_library(sys.argv[3]) if len(sys.argv) > 3 else None
    cases = []
    for label in csv.DictReader(Path(sys.argv[2]).read_text().splitlines()):
        photo = as_image(Path(sys.argv[1], label["image"]))
        first = shiplab.heading(photo, library)[0]
        case = {"copy": "as it is", "same": True} | scored(float(label["aspect_deg"]), first, "aspect_deg")
        cases.append(case)
        for name, copy in copies(photo, first.box_px).items() if first.aspect_deg is not None else ():
            sign = -1 if name == "mirrored" else 1
            again = shiplab.heading(copy, library)[0]
            moved = np.inf if again.aspect_deg is None else abs(wrap_180(sign * again.aspect_deg - first.aspect_deg))
            same = moved <= 2 * first.heading_sigma_deg
            cases.append({"copy": name, "same": same} | scored(sign * case["true_aspect_deg"], again, "aspect_deg"))
    lines = rough_summary(cases, "copy")
    print("Data: real")
    row(*lines[0], "same_in_2_sigma_pct")
    for line in lines:
        row(*line.values(), 100 * np.mean([case["same"] for case in cases if case["copy"] == line["copy"]]))
