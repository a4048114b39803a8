"""Whole processes of `shiplab track`, beside FFmpeg and a YOLO and ByteTrack script on the same clips.

python benchmarks/video.py VIDEO ... [--camera CAM.toml] [--rounds 3] [--ffmpeg PROGRAM] [--peer PYTHON YOLO.onnx]

`shiplab simulate sunny --duration 60 --fps 25` makes a clip. PYTHON is the one that `yolo_peer.py` needs.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from timing import command, row

ANNOTATED = "-vf scale=min(iw\\,1280):-2 -sws_flags fast_bilinear -c:v libx264 -preset ultrafast -crf 25"


def _seconds(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run(list(map(str, arguments)), check=True, capture_output=True)
    return time.perf_counter() - started


def _compare(video: Path, options: argparse.Namespace, scratch: Path) -> None:
    track = partial(
        command, "track", video, "-o", scratch / "run", *["--camera", options.camera] * bool(options.camera)
    )
    ffmpeg = partial(_seconds, options.ffmpeg, "-y", "-i", video, "-an")
    jobs = {
        "plain": lambda: track("--no-pictures")[0],
        "annotated": lambda: track()[0],
        "FFmpeg, decoding": lambda: ffmpeg("-f", "null", "-"),
        "FFmpeg, re-encoding": lambda: ffmpeg(*ANNOTATED.split(), scratch / "again.mp4"),
    }
    pairs = [("plain", "FFmpeg, decoding"), ("annotated", "FFmpeg, re-encoding")]
    if options.peer:
        python, weights = options.peer
        jobs["YOLO and ByteTrack"] = partial(_seconds, python, Path(__file__).with_name("yolo_peer.py"), video, weights)
        pairs.append(("plain", "YOLO and ByteTrack"))
    rounds = [{name: job() for name, job in jobs.items()} for _ in range(options.rounds)]
    for ours, theirs in pairs:
        ours_s, theirs_s = (statistics.median(one[name] for one in rounds) for name in (ours, theirs))
        row(video.name, ours, ours_s, theirs, theirs_s, ours_s / theirs_s)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--camera")
    parser.add_argument("--ffmpeg", default="ffmpeg")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", nargs=2)
    given = parser.parse_args()
    row("Clip", "`track`", "Seconds", "Peer", "Peer's seconds", "Ours over theirs")
    for path in given.videos:
        with tempfile.TemporaryDirectory() as folder:
            _compare(path, given, Path(folder))
