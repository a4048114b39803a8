"""Every command and its Python function, on a small input and on one ten times as large.

    python benchmarks/commands.py [NAME ...]

Cold is a new process, with compiled code already cached; warm is the function in a process that has run it before.
"""

import contextlib
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import shiplab
from shiplab.formats.ais import nmea_lines
from shiplab.media.video import Video, video_writer
from timing import command, row

START = "2027-01-01T10:00:00Z"
Job = tuple[str, str, Callable[[str], Any]]


def _prepare() -> None:
    shiplab.render("container", "ship.h5", step_deg=9, frames="frames", look=shiplab.Look("overcast", "coast", seed=41))
    shiplab.render("container", "full.h5")
    made = shiplab.simulate("daylight", "scene", duration_s=4, haze=[0.5], seed=41)
    for scale in (1, 10):
        for kind in ("images", "masks"):
            Path(f"{kind}{scale}").mkdir()
            for path in sorted(Path("frames", kind).iterdir())[: 4 * scale]:
                shutil.copy(path, f"{kind}{scale}")
        with video_writer(f"video{scale}.mp4", 25) as write:
            frames = [frame.image for frame in Video(made.videos[0.5])]
            for index in range(100 * scale):  # to and fro, so that the ships never jump
                write(frames[abs((index + 99) % 198 - 99)], index / 25)
        reports = ({"type": 1, "mmsi": 1 + n % 200, "lat": 54 + n * 1e-6, "lon": 8} for n in range(5000 * scale))
        Path(f"ais{scale}.nmea").write_text(
            "".join(line for n, one in enumerate(reports) for line in nmea_lines(1.8e9 + n, one))
        )


def _jobs(scale: int) -> dict[str, Job]:
    """For each name: the input's size, the command, and the function, which takes its output's name."""
    photos, masks, count, video = f"images{scale}", f"masks{scale}", f"{4 * scale} at 1080p", f"video{scale}.mp4"
    camera, ais = "scene/camera.toml", {"ais": "scene/ais.nmea", "start": START}
    with_ais = f"--camera {camera} --ais scene/ais.nmea --start {START}"
    jobs: dict[str, Job] = {
        "render": (
            f"{360 * scale:,} templates",
            f"render container --step {1 / scale} -o OUT",
            lambda out: shiplab.render("container", out, step_deg=1 / scale),
        ),
        "render --frames": (
            count,
            f"render container --step {90 / scale} -o OUT.h5 --frames OUT",
            lambda out: shiplab.render("container", f"{out}.h5", step_deg=90 / scale, frames=out),
        ),
        "heading --mask": (
            count,
            f"heading {masks} --mask --library full.h5",
            lambda _: shiplab.heading(masks, "full.h5", mask=True),
        ),
        "heading --method ms-ssim": (
            count,
            f"heading {masks} --mask --library full.h5 --method ms-ssim",
            lambda _: shiplab.heading(masks, "full.h5", mask=True, method="ms-ssim"),
        ),
        "heading": (count, f"heading {photos} --library full.h5", lambda _: shiplab.heading(photos, "full.h5")),
        "degrade": (
            count,
            f"degrade {photos} --noise 0.4 --droplets 0.15 -o OUT",
            lambda out: shiplab.degrade(photos, out, noise=0.4, droplets=0.15),
        ),
        "library import": (
            count,
            f"library import {masks} --zero bow --direction cw -o OUT.h5",
            lambda out: shiplab.import_library(masks, f"{out}.h5", zero="bow", direction="cw"),
        ),
        "dataset": (
            f"{4 * scale} scenes",
            f"dataset --count {4 * scale} -o OUT",
            lambda out: shiplab.dataset(count=4 * scale, output=out),
        ),
        "simulate": (
            f"{scale} s",
            f"simulate cloudy --duration {scale} -o OUT",
            lambda out: shiplab.simulate("cloudy", out, duration_s=scale),
        ),
        "track": (
            f"{4 * scale} s, 1080p, 25 fps",
            f"track {video} {with_ais} -o OUT",
            lambda out: shiplab.track(video, out, camera=camera, **ais),
        ),
        "ais": (f"{5000 * scale:,} reports", f"ais ais{scale}.nmea --json", lambda _: shiplab.ais(f"ais{scale}.nmea")),
    }
    for name in ("enhance", "dehaze", "segment", "detect"):
        jobs[name] = count, f"{name} {photos} -o OUT", partial(getattr(shiplab, name), photos)
    return jobs


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        _prepare()
        row("Command", "Input", "Cold, s", "Warm, s", "Peak, MB")
        row(*["---"] * 5)
        for number, name in enumerate(sys.argv[1:] or _jobs(1)):
            _jobs(1)[name][2](f"first{number}")
            for scale in (1, 10):
                size, line, function = _jobs(scale)[name]
                cold_s, peak_mb = command(*line.replace("OUT", f"cold{number}-{scale}").split())
                started = time.perf_counter()
                function(f"warm{number}-{scale}")
                row(f"`{name}`", size, cold_s, time.perf_counter() - started, peak_mb)
