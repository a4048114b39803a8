"""What several test modules need."""

import json
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import trimesh

import shiplab
from shiplab.formats.mot import MotRows
from shiplab.geometry.angles import wrap_180
from shiplab.geometry.site import KNOT_M_S
from shiplab.motion.hull import hull_pixels

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real data set is not beside the checkout")

SHORE = shiplab.Camera(
    (1920, 1080), 2400.0, 20.0, azimuth_deg=0.0, pitch_deg=-3.0, roll_deg=0.0, latitude_deg=54.0, longitude_deg=8.0
)


def off_deg(a, b):
    return abs(wrap_180(a - b))


def run(*arguments, cwd=None, **options):
    """Run the command line in a process of its own."""
    command = [sys.executable, "-m", "shiplab", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, encoding="utf-8", **options)


def records(process):
    return [json.loads(line) for line in process.stdout.splitlines()]


def save_mesh(path, vertices, faces):
    trimesh.Trimesh(vertices, faces, process=False).export(path)
    return path


def remux(source, target, **options):
    """Copy a video's packets into another container."""
    with av.open(str(source)) as reader, av.open(str(target), "w", options=options) as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in filter(lambda packet: packet.dts is not None, reader.demux()):
            packet.stream = stream
            writer.mux(packet)


def sail(ships, seconds, fps=5, jitter_px=0.0, camera=SHORE):
    """Boxes of plain hulls, each (east, north, course, knots, length), as a perfect detector would give them."""
    rng, rows = np.random.default_rng(0), []
    times = np.arange(round(seconds * fps)) / fps
    for number, (east, north, course_deg, speed_kn, length_m) in enumerate(ships, 1):
        course = np.full(len(times), np.radians(course_deg))
        places = (east, north) + (speed_kn * KNOT_M_S * times * [np.sin(course), np.cos(course)]).T
        left, right, bottom = hull_pixels(camera, places, course, length_m, length_m / 5)[0].T
        top = bottom - (4 + 0.15 * length_m) * camera.matrix[0, 0] / np.hypot(*places.T)
        boxes = np.column_stack([left, top, right, bottom]) + rng.normal(0, jitter_px, (len(times), 4))
        rows += [[frame, number, *box, 1] for frame, box in enumerate(boxes, 1)]
    return MotRows.of(rows)
