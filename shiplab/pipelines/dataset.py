"""`shiplab dataset`: random labelled scenes, in the formats that other tools train on."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from shiplab.errors import check_choice, check_range
from shiplab.formats.coco import CocoImage, write_coco
from shiplab.formats.yolo import write_yolo, write_yolo_index
from shiplab.geometry.camera_file import camera_table
from shiplab.media.executor import run
from shiplab.media.files import PathLike, claim_folder, expand, read_json, write_json
from shiplab.media.images import write_image
from shiplab.renderer.intake import as_mesh
from shiplab.renderer.mesh import ShipMesh
from shiplab.renderer.mesh_files import MESH_SUFFIXES
from shiplab.renderer.scene.shots import random_shot
from shiplab.renderer.scene.stage import QUALITIES

_LEAST_PIXELS = 8


def dataset(
    meshes: Sequence[PathLike | ShipMesh] = (),
    *,
    count: int,
    output: PathLike,
    format: str = "coco",
    size: tuple[int, int] = (1280, 720),
    validation: float = 0.1,
    quality: str = "standard",
    seed: int = 0,
) -> Path:
    """Render `count` scenes of the meshes, or of random built-in ships, into a folder. Running it again resumes.

    The last `validation` share of the scenes forms the `val` split.
    """
    check_range("--count", count, 1, 1_000_000)
    check_choice("--format", format, ("coco", "yolo"))
    check_choice("--quality", quality, QUALITIES)
    check_range("--validation", validation, 0, 0.9)
    check_range("--seed", seed, 0)
    check_range("the width in --size", size[0], 128, 8192)
    check_range("the height in --size", size[1], size[0] / 4, 2 * size[0])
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
    claim_folder(folder, "dataset.json", settings | {"meshes": [ship.fingerprint for ship in ships]})
    first_held_out = max(1, count - int(np.ceil(validation * count)))

    def scene(index: int) -> CocoImage:
        split, stem = "train" if index < first_held_out else "val", f"{index:06d}"
        image = folder / (f"images/{split}" if format == "yolo" else split) / f"{stem}.jpg"
        truth = folder / "truth" / f"{stem}.json"
        if not (truth.exists() and image.exists()):
            shot = random_shot(ships, size, np.random.default_rng([seed, index]), quality)
            masks = {ship: shot.frame.owner == ship + 1 for ship in range(len(shot.poses))}
            masks = {ship: mask for ship, mask in masks.items() if np.count_nonzero(mask) >= _LEAST_PIXELS}
            write_image(image, shot.frame.image)
            if format == "yolo":
                write_yolo(folder / "labels" / split / f"{stem}.txt", masks.values())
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

    entries = run(scene, range(count), "Rendering scenes")
    if format == "yolo":
        write_yolo_index(folder)
    for split, part in (("train", entries[:first_held_out]), ("val", entries[first_held_out:])):
        if part and format == "coco":
            write_coco(folder / "annotations" / f"instances_{split}.json", part)
    return folder
