"""What several test modules need."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import av
import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull

import shiplab
from shiplab.formats.mot import MotRows
from shiplab.geometry.angles import wrap_180
from shiplab.geometry.sea import drop_m
from shiplab.geometry.site import KNOT_M_S
from shiplab.renderer.silhouette import clip_triangles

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


@cache
def _above_water(length_m):
    """The corners of what shows of a built-in ship."""
    mesh = shiplab.load_mesh("tanker", length_m=length_m)
    points = clip_triangles(mesh.vertices[mesh.faces].astype(float), np.array([0, 0, 1, 0.0]))[0].reshape(-1, 3)
    return points[ConvexHull(points).vertices]


def true_box(camera, east_m, north_m, heading_deg, length_m):
    """The box round a ship's mesh as the renderer places it on the curved sea, which owes nothing to the speed fit."""
    pose = shiplab.Pose(heading_deg, np.degrees(np.arctan2(east_m, north_m)), np.hypot(east_m, north_m))
    placed = pose.to_world()
    pixels = camera.project(_above_water(length_m) @ placed[:3, :3].T + placed[:3, 3] - (0, 0, drop_m(pose.range_m)))
    return np.append(pixels.min(0), pixels.max(0))


def sail(ships, seconds, fps=5, jitter_px=0.0, camera=SHORE):
    """Boxes of ships, each (east, north, course, knots, length), as a perfect detector would give them."""
    rng, rows = np.random.default_rng(0), []
    times = np.arange(round(seconds * fps)) / fps
    for number, (east, north, course_deg, speed_kn, length_m) in enumerate(ships, 1):
        course = np.radians(course_deg)
        places = (east, north) + np.outer(speed_kn * KNOT_M_S * times, [np.sin(course), np.cos(course)])
        boxes = np.array([true_box(camera, *place, course_deg, length_m) for place in places])
        boxes += rng.normal(0, jitter_px, boxes.shape)
        rows += [[frame, number, *box, 1] for frame, box in enumerate(boxes, 1)]
    return MotRows.of(rows)
