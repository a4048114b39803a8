"""The tracking and speed benchmarks on real boxes from FVessel's river camera (gy65896/FVessel).

python benchmarks/fvessel.py VIDEO-01_FOLDER CLIP-01_FOLDER

Tracking is scored on its authors' detections of Video-01. Speed is scored against AIS on the labelled boxes of each
half of clip-01, with the camera calibrated on the other half.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import shiplab
from shiplab.ais.files import read_ais
from shiplab.ais.reports import AisLog
from shiplab.cli.output import print_table
from shiplab.formats.mot import MotRows, mot_line, read_mot
from shiplab.formats.results import Results
from shiplab.formats.times import parse_start
from shiplab.geometry.camera_file import camera_to_toml
from shiplab.media.files import write_csv, write_text

START = "2022-06-04T04:05:12Z"
HALF_S = 55
STATED_CAMERA = shiplab.Camera(
    (2560, 1440), (2391.26, 2446.89), 20, (1305.04, 855.214), 352, -4, None, 30.600278, 114.327222
)


def show(results: Results, count: int, about: str) -> None:
    """Print the first tables."""
    for table in results.tables[:count]:
        print(f"\n{results.title_of(table)}: {about}")
        print_table(table.rows)


def write_half(clip: Path, folder: Path, is_late: bool) -> None:
    """One half as `benchmark speed --data` takes it. FVessel counts seconds from 0, and its ids are MMSIs."""
    rows = read_mot(clip / "gt" / "clip-01_gt_fusion.txt")
    scored, other = (
        MotRows(rows.frames[kept] + 1, rows.ids[kept], rows.boxes[kept], rows.scores[kept])
        for kept in ((rows.frames > HALF_S) == is_late, (rows.frames > HALF_S) != is_late)
    )
    start_s = parse_start(START)
    reports = sorted(read_ais(clip / "ais").reports, key=lambda report: report.time_s)
    known = AisLog([report for report in reports if (report.time_s > start_s + HALF_S) != is_late])
    camera = shiplab.calibrate(None, camera=STATED_CAMERA, ais=known, start=START, detections=other, fps=1).camera
    write_text(folder / "camera.toml", camera_to_toml(camera))
    boxes = list(zip(scored.frames.tolist(), scored.ids.tolist(), scored.boxes, strict=True))
    for name in ("gt.txt", "det.txt"):
        write_text(folder / name, "".join(mot_line(*box, 1) for box in boxes))
    truth = []
    for frame, mmsi, _ in boxes:
        own = [(one.time_s - start_s, one.speed_kn) for one in reports if one.mmsi == mmsi and one.speed_kn is not None]
        truth.append({"frame": frame, "track_id": mmsi, "speed_kn": float(np.interp(frame - 1, *np.transpose(own)))})
    write_csv(folder / "truth.csv", truth)


if __name__ == "__main__":
    video, clip = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        shutil.copy(video / "gt_tracking.txt", scratch / "gt.txt")
        shutil.copy(video / "re_detection.txt", scratch / "det.txt")
        theirs = shutil.copy(video / "re_tracking.txt", scratch / "FVessel's own.txt")
        show(shiplab.benchmark_track(scratch / "track", data=scratch, predictions=theirs, fps=1), 1, "Video-01")
        for half in ("first", "second"):
            write_half(clip, scratch / half, half == "second")
            results = shiplab.benchmark_speed(scratch / f"speed-{half}", data=scratch / half, fps=1)
            show(results, 3, f"{half} half of clip-01")
