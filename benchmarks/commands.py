"""Every command and its Python function, on a small input and on one ten times as large.

    python benchmarks/commands.py [NAME ...]

A name is a command or its first word, such as `heading` or `train`; with none, all run.
Cold is a new process, with compiled code already cached; warm is the function in a process that has run it before.
It needs the train and metrics extras, and TrackEval.
"""

import contextlib
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import shiplab
from shiplab.ais.nmea import nmea_lines
from shiplab.media.video import Video, video_writer
from timing import command, once, row

PHOTOS = 2  # in the small inputs
VIDEO_S = 2
START = "2027-01-01T10:00:00Z"
Job = tuple[str, str, str, Callable[[str], Any]]  # a name, the input's size, the rest of the command, and the function


def _make_frames(kind: str, scale: int) -> None:
    if not Path("frames").exists():
        look = shiplab.Look("overcast", "coast", seed=41)
        shiplab.render("container", "ship.h5", step_deg=36 / PHOTOS, frames="frames", look=look)
    Path(f"{kind}{scale}").mkdir()
    for path in sorted(Path("frames", kind).iterdir())[: PHOTOS * scale]:
        shutil.copy(path, f"{kind}{scale}")


def _make_boxes(scale: int) -> None:
    shiplab.simulate("daylight", f"boxes{scale}", duration_s=6 * scale, fps=1, quality="draft", seed=41)
    Path(f"boxes{scale}/video.mp4").unlink()
    shutil.copy(f"boxes{scale}/gt.txt", f"boxes{scale}/det.txt")


def _make_runs(scale: int) -> None:
    _prepare("boxes1")
    for number in range(scale):
        shiplab.track(None, f"runs{scale}/{number}", detections="boxes1/det.txt", fps=1, camera="boxes1/camera.toml")


def _make_video(scale: int) -> None:
    if not Path("scene").exists():
        shiplab.simulate("daylight", "scene", duration_s=VIDEO_S, haze=[0.5], seed=41)
    frames = [frame.image for frame in Video("scene/video-haze-0.5.mp4")]
    to_and_fro = frames + frames[-2:0:-1]  # so that the ships never jump
    with video_writer(f"video{scale}.mp4", 25) as write:
        for index in range(25 * VIDEO_S * scale):
            write(to_and_fro[index % len(to_and_fro)], index / 25)


def _make_ais(scale: int) -> None:
    reports = ({"type": 1, "mmsi": 1 + n % 200, "lat": 54 + n * 1e-6, "lon": 8} for n in range(5000 * scale))
    lines = (line for n, report in enumerate(reports) for line in nmea_lines(1.8e9 + n, report))
    Path(f"ais{scale}.nmea").write_text("".join(lines))


_MAKERS: dict[str, Callable[[int], Any]] = {
    "library": lambda scale: shiplab.render("container", f"library{scale}.h5", step_deg=1 / scale),
    "data": lambda scale: shiplab.dataset(
        count=2 * scale, output=f"data{scale}", size=(640, 360), validation=0, seed=41
    ),
    "images": partial(_make_frames, "images"),
    "masks": partial(_make_frames, "masks"),
    "boxes": _make_boxes,
    "runs": _make_runs,
    "video": _make_video,
    "ais": _make_ais,
}


def _prepare(line: str) -> None:
    """Make the inputs that a command line names, such as `images10`, unless they are there."""
    for kind, scale in re.findall(rf"\b({'|'.join(_MAKERS)})(10?)\b", line):
        if not any(path.stem == kind + scale for path in Path().iterdir()):
            _MAKERS[kind](int(scale))


def _heading_jobs(scale: int) -> Iterator[Job]:
    photos, masks, count = f"images{scale}", f"masks{scale}", f"{PHOTOS * scale} at 1080p"
    library, templates, full = f"library{scale}.h5", f"{360 * scale:,} templates", "library10.h5"
    if scale == 1:
        yield "demo", "", "-o OUT", shiplab.demo
    yield (
        "render",
        templates,
        f"container --step {1 / scale} -o OUT",
        partial(shiplab.render, "container", step_deg=1 / scale),
    )
    yield (
        "render --frames",
        count,
        f"OUT container --step {360 / PHOTOS / scale} -o OUT.h5",
        lambda out: shiplab.render("container", f"{out}.h5", step_deg=360 / PHOTOS / scale, frames=out),
    )
    yield "library info", templates, library, lambda _: shiplab.library_info(library)
    yield "library export", templates, f"{library} OUT", partial(shiplab.export_library, library)
    yield (
        "library import",
        count,
        f"{masks} --zero bow --direction cw -o OUT.h5",
        lambda out: shiplab.import_library(masks, f"{out}.h5", zero="bow", direction="cw"),
    )
    yield "heading", count, f"{photos} --library {full}", lambda _: shiplab.heading(photos, full)
    for method in ("fit", "ms-ssim"):
        yield (
            f"heading --mask --method {method}",
            count,
            f"{masks} --library {full}",
            lambda _, way=method: shiplab.heading(masks, full, mask=True, method=way),
        )


def _picture_jobs(scale: int) -> Iterator[Job]:
    photos, count = f"images{scale}", f"{PHOTOS * scale} at 1080p"
    yield (
        "dataset",
        f"{PHOTOS * scale} scenes",
        f"--count {PHOTOS * scale} -o OUT",
        lambda out: shiplab.dataset(count=PHOTOS * scale, output=out),
    )
    yield (
        "degrade",
        count,
        f"{photos} --noise 0.4 --droplets 0.15 -o OUT",
        partial(shiplab.degrade, photos, noise=0.4, droplets=0.15),
    )
    for name in ("enhance", "dehaze", "segment", "detect"):
        yield name, count, f"{photos} -o OUT", partial(getattr(shiplab, name), photos)


def _video_jobs(scale: int) -> Iterator[Job]:
    video, boxes = f"video{scale}.mp4", f"boxes{scale}"

    def with_ais(folder: str) -> tuple[str, dict[str, Any]]:
        options = {"camera": f"{folder}/camera.toml", "ais": f"{folder}/ais.nmea", "start": START}
        return " ".join(f"--{name} {value}" for name, value in options.items()), options

    yield (
        "simulate",
        f"{0.4 * scale:g} s at 1080p, 25 fps",
        f"cloudy --duration {0.4 * scale} -o OUT",
        partial(shiplab.simulate, "cloudy", duration_s=0.4 * scale),
    )
    line, options = with_ais("scene")
    yield (
        "track",
        f"{VIDEO_S * scale} s at 1080p, 25 fps",
        f"{video} {line} -o OUT",
        partial(shiplab.track, video, **options),
    )
    line, options = with_ais(boxes)
    yield (
        "calibrate",
        f"{6 * scale} s of boxes",
        f"--detections {boxes}/det.txt --fps 1 {line} -o OUT",
        partial(shiplab.calibrate, None, detections=f"{boxes}/det.txt", fps=1, **options),
    )
    yield "ais", f"{5000 * scale:,} reports", f"ais{scale}.nmea --json", lambda _: shiplab.ais(f"ais{scale}.nmea")


def _research_jobs(scale: int) -> Iterator[Job]:
    data, count, boxes = f"data{scale}", f"{2 * scale} at 360p", f"boxes{scale}"
    yield (
        "train weights",
        f"{scale} scenes",
        f"library10.h5 --count {scale}",
        lambda _: shiplab.train_weights("library10.h5", count=scale),
    )
    for kind in ("segmenter", "detector", "dehazer"):
        flag, options = ("", {}) if kind == "dehazer" else ("--no-pretrained", {"pretrained": False})
        train = partial(getattr(shiplab, f"train_{kind}"), [data], **options)
        yield (
            f"train {kind}",
            f"{scale * 3} steps",
            f"{data} --epochs 3 --batch 2 {flag} -o OUT.onnx",
            lambda out, work=train: work(f"{out}.onnx", shiplab.Schedule(3, 2)),
        )
    yield (
        "benchmark heading",
        f"{2 * scale} masks",
        f"library10.h5 --mask --count {2 * scale} -o OUT",
        lambda out: shiplab.benchmark_heading("library10.h5", output=out, mask=True, count=2 * scale),
    )
    for kind, folder in (("segment", data), ("detect", data), ("dehaze", f"{data}/train")):
        yield (
            f"benchmark {kind}",
            count,
            f"--data {folder} -o OUT",
            partial(getattr(shiplab, f"benchmark_{kind}"), data=folder),
        )
    for kind in ("track", "speed"):
        yield (
            f"benchmark {kind}",
            f"{6 * scale} s of boxes",
            f"--data {boxes} --fps 1 -o OUT",
            partial(getattr(shiplab, f"benchmark_{kind}"), data=boxes, fps=1),
        )
    yield "report", f"{scale} runs", f"runs{scale}", lambda _: shiplab.report(f"runs{scale}")


def _time(number: int, jobs: list[Job]) -> None:
    """One row: a command on its small input, and on its large one."""
    for _, _, line, _ in jobs:
        _prepare(line)
    jobs[0][3](f"first{number}")
    figures = []
    for index, (name, _, line, function) in enumerate(jobs):
        cold_s, peak_mb = command(*f"{name} {line}".replace("OUT", f"cold{number}-{index}").split())
        warm_s, _ = once(partial(function, f"warm{number}-{index}"))
        figures.append((f"{cold_s:.1f}", f"{warm_s:.2f}", f"{peak_mb:.0f}"))
    row(f"`{jobs[0][0]}`", jobs[-1][1], *(" / ".join(pair) for pair in zip(*figures, strict=True)))


if __name__ == "__main__":
    by_name: dict[str, list[Job]] = {}
    for group in (_heading_jobs, _picture_jobs, _video_jobs, _research_jobs):
        for job in (*group(1), *group(10)):
            by_name.setdefault(job[0], []).append(job)
    wanted = set(sys.argv[1:] or by_name)
    if unknown := wanted - set(by_name) - {name.split()[0] for name in by_name}:
        sys.exit(f"No such command: {', '.join(unknown)}. Choose among: {', '.join(by_name)}")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        row("Command", "Large input", "Cold, s", "Warm, s", "Peak, MB")
        row(*["---"] * 5)
        for place, (name, jobs) in enumerate(by_name.items()):
            if wanted & {name, name.split()[0]}:
                _time(place, jobs)
