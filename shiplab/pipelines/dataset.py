"""`shiplab dataset`: random labelled scenes, in the formats that other tools train on."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path

import numpy as np

from shiplab.errors import check_choice, check_range
from shiplab.formats.coco import CocoImage, write_coco
from shiplab.formats.yolo import write_yolo, write_yolo_index
from shiplab.geometry.camera_file import camera_table
from shiplab.media.executor import run
from shiplab.media.files import PathLike, claim_run, expand, read_json, write_json
from shiplab.media.images import write_image
from shiplab.media.processes import run_apart
from shiplab.renderer.intake import as_mesh
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.mesh_files import MESH_SUFFIXES
from shiplab.renderer.scene.backends import check_backend
from shiplab.renderer.scene.shots import random_shot, shore_shot
from shiplab.renderer.scene.stage import QUALITIES

_LEAST_PIXELS = 8
_ALL_FILES = (
    "data.yaml",
    "annotations/*",
    "train/*",
    "val/*",
    "truth/*",
    "images/*/*.jpg",
    "labels/*/*.txt",
    "surfaces/*/*.png",
)


def dataset(
    meshes: Sequence[PathLike | ShipMesh] = (),
    *,
    count: int,
    output: PathLike,
    format: str = "coco",
    size: tuple[int, int] = (1280, 720),
    validation: float = 0.1,
    quality: str = "standard",
    view: str = "ship",
    backend: str = "cpu",
    seed: int = 0,
    force: bool = False,
) -> Path:
    """Render `count` scenes of the meshes, or of random built-in ships, into a folder. Running it again resumes.

    The last `validation` share of the scenes forms the `val` split. `view` is `ship`, `shore` for a shore camera's
    surroundings, or `mixed`. `backend` is `cpu`, or `mitsuba` to path-trace.
    """
    check_range("--count", count, 1, 1_000_000)
    check_choice("--format", format, ("coco", "yolo"))
    check_choice("--view", view, ("ship", "shore", "mixed"))
    check_choice("--quality", quality, QUALITIES)
    check_range("--validation", validation, 0, 0.9)
    check_range("--seed", seed, 0)
    check_range("the width in --size", size[0], 128, 8192)
    check_range("the height in --size", size[1], size[0] / 4, 2 * size[0])
    check_backend(backend, size)
    ships, folder = (
        [
            as_mesh(one)
            for mesh in meshes
            for one in ([mesh] if isinstance(mesh, ShipMesh) else expand(mesh, MESH_SUFFIXES))
        ],
        Path(output),
    )
    settings = {
        "count": count,
        "format": format,
        "size": size,
        "validation": validation,
        "quality": quality,
        "seed": seed,
    }
    settings["meshes"] = [ship.fingerprint for ship in ships]
    # Defaults are None, as in folders made before there was a choice, so that those resume.
    settings["view"] = None if view == "ship" else view
    settings["backend"] = None if backend == "cpu" else backend
    first_held_out = max(1, count - int(np.ceil(validation * count)))

    def files_of(index: int) -> tuple[Path, ...]:
        """A scene's image, its truth, and where YOLO's label and its surfaces go."""
        split = "train" if index < first_held_out else "val"
        stem = f"{index:06d}"
        image = folder / (f"images/{split}" if format == "yolo" else split) / f"{stem}.jpg"
        text, surfaces = folder / "labels" / split / f"{stem}.txt", folder / "surfaces" / split / f"{stem}.png"
        return image, folder / "truth" / f"{stem}.json", text, surfaces

    def scene(index: int) -> CocoImage:
        image, truth, text, surfaces = files_of(index)
        if not (truth.exists() and image.exists()):
            draw = shore_shot if view == "shore" or (view == "mixed" and index % 2) else random_shot
            shot = draw(ships, size, np.random.default_rng([seed, index]), quality, backend)
            masks = {ship: shot.frame.owner == ship + 1 for ship in range(len(shot.poses))}
            masks = {ship: mask for ship, mask in masks.items() if np.count_nonzero(mask) >= _LEAST_PIXELS}
            write_image(image, shot.frame.image)
            if format == "yolo":
                write_yolo(text, masks.values())
                assert shot.frame.surfaces is not None
                write_image(surfaces, shot.frame.surfaces)
            records = [
                {
                    "name": shot.names[ship],
                    **asdict(shot.poses[ship]),
                    "visibility": shot.frame.visibility[ship],
                    "label": label,
                }
                for ship, label in zip(masks, CocoImage.of(image.name, size, masks.values()).annotations, strict=True)
            ]
            write_json(
                truth, {"camera": camera_table(shot.camera), "preset": shot.preset, "ships": records}, indent=None
            )
        return CocoImage(image.name, size, [ship["label"] for ship in read_json(truth)["ships"] if format == "coco"])

    splits = {"train": slice(first_held_out), "val": slice(first_held_out, None)}
    instances = {split: folder / "annotations" / f"instances_{split}.json" for split in splits}
    outputs = chain(
        [folder / "data.yaml"] if format == "yolo" else instances.values(),
        (path for index in range(count) for path in files_of(index)[: 4 if format == "yolo" else 2]),
    )
    with claim_run("dataset", folder, "dataset.json", settings, outputs, leftovers=_ALL_FILES, force=force):
        # Building ships and shores is Python, which threads would take turns at. Mitsuba has threads of its own.
        entries = (run if backend == "mitsuba" else run_apart)(scene, range(count), "Rendering scenes")
        if format == "yolo" and not (folder / "data.yaml").exists():
            write_yolo_index(folder)
        for split, part in splits.items():
            if format == "coco" and entries[part] and not instances[split].exists():
                write_coco(instances[split], entries[part])
    return folder
