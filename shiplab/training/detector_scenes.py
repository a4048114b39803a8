"""Rendered scenes for the detector, kept on disk so that a run resumes without drawing them again."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from shiplab.media.executor import forked_pool, progress, run, thread_count
from shiplab.media.files import atomic
from shiplab.media.images import encode, mask_box
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.scene.shots import random_shot, shore_shot
from shiplab.renderer.ships import builtin_ship
from shiplab.training.album import SHIP_BIT, Picture

_SIZE = (1280, 720)
_LEAST_VISIBLE = 0.3
_MANY = 64  # scenes, from which processes repay their start


def _path(folder: Path, index: int) -> Path:
    return folder / f"{index:06d}.npz"


def scene_paths(folder: Path, count: int) -> list[Path]:
    """The files of the first so many scenes."""
    return [_path(folder, index) for index in range(count)]


def draw_scene(meshes: Sequence[ShipMesh], folder: Path, seed: int, index: int) -> None:
    """Seven scenes in ten are shore views. One is of barges, whose low hulls are the easiest to miss."""
    rng = np.random.default_rng([seed, index])
    if index % 10 == 4 and not meshes:
        meshes = [builtin_ship("barge", int(rng.integers(1000, 2**31))) for _ in range(2)]
    frame = (random_shot if index % 10 in (1, 4, 7) else shore_shot)(meshes, _SIZE, rng).frame
    assert frame.surfaces is not None
    boxes = [
        (*box, seen >= _LEAST_VISIBLE)
        for ship, seen in enumerate(frame.visibility, 1)
        if seen and (box := mask_box(frame.owner == ship))
    ]
    kinds = frame.surfaces | (frame.owner > 0).view(np.uint8) * np.uint8(SHIP_BIT)
    jpeg = np.frombuffer(encode(frame.image, ".jpg"), np.uint8)
    png = np.frombuffer(encode(kinds, ".png"), np.uint8)
    with atomic(_path(folder, index)) as target, target.open("wb") as file:
        np.savez(file, boxes=np.reshape(boxes, (-1, 5)), image=jpeg, kinds=png)


def _load(path: Path) -> Picture:
    with np.load(path) as saved:
        image = cv2.cvtColor(cv2.imdecode(saved["image"], cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
        return Picture.of(image, saved["boxes"], cv2.imdecode(saved["kinds"], cv2.IMREAD_GRAYSCALE), rendered=True)


def render_scenes(meshes: Sequence[ShipMesh], count: int, folder: Path, seed: int, others: int = 0) -> list[Picture]:
    """Scenes of the meshes, or of built-in ships and small craft, leaving memory for as many `others`."""
    missing = [index for index in range(count) if not _path(folder, index).exists()]
    draw = partial(draw_scene, meshes, folder, seed)
    if len(missing) > _MANY and thread_count() > 2 and sys.platform == "linux":  # building meshes holds the GIL
        draw(missing[0])
        with forked_pool(thread_count()) as pool:
            list(progress(pool.map(draw, missing[1:], chunksize=8), "Rendering scenes", len(missing) - 1))
    else:
        run(draw, missing, "Rendering scenes")
    return run(lambda index: _load(_path(folder, index)).kept_among(count + others), range(count))
