"""Finding the labels of a data set."""

import re
from functools import cache
from pathlib import Path

from shiplab.errors import InputError
from shiplab.formats.classes import Classes, class_numbers, ship_classes
from shiplab.formats.coco import read_coco
from shiplab.formats.labelme import parse_labelme, ship_labels
from shiplab.formats.labels import LabelledImage
from shiplab.formats.yolo import class_names, read_yolo
from shiplab.media.files import PathLike, read_json
from shiplab.media.images import IMAGE_SUFFIXES

_HELD_OUT = re.compile(r"(instances_)?(val|valid|validation|test|testing)(-dev)?[-_]?\d*", re.IGNORECASE)
_NOT_INSTANCES = ("captions_", "person_keypoints_", "panoptic_", "stuff_")  # COCO's other files on the same pictures


def _beside(image: Path, folder: str, suffix: str) -> Path | None:
    """The file at the image's place in the tree that sits beside `images/`."""
    root = next((parent for parent in image.parents if parent.name == "images"), None)
    if root is None or not (root.parent / folder).is_dir():
        return None
    return (root.parent / folder / image.relative_to(root)).with_suffix(suffix)


def training_files(source: PathLike) -> list[Path]:
    """A file, or all that a folder holds but for its validation and test splits."""
    root = Path(source).absolute()
    if not root.exists():
        raise InputError(f"{source}: no such file or folder.")
    files = [root] if root.is_file() else sorted(root.rglob("[!.]*"))
    return [file for file in files if not any(map(_HELD_OUT.fullmatch, file.relative_to(root).parts[:-1]))]


def _from_json(files: list[Path], classes: Classes, source: PathLike) -> list[LabelledImage]:
    labelled: list[LabelledImage] = []
    drawn = {}
    for path in files:
        document = read_json(path)
        if isinstance(document, dict) and "annotations" in document:
            if Path(source).is_file() or not _HELD_OUT.fullmatch(path.stem):
                labelled += read_coco(path, document, classes)
        elif isinstance(document, dict) and "shapes" in document:
            drawn[path] = document | {"imageData": None}
    labels = ship_labels(drawn.values(), classes, source) if drawn else set()
    return labelled + [parse_labelme(path, document, labels)[0] for path, document in drawn.items()]


def _from_trees(images: list[Path], classes: Classes, source: PathLike) -> list[LabelledImage]:
    names_of = cache(class_names)
    kept: dict[Path | None, list[int] | None] = {None: None}
    labelled = []
    for image in images:
        if (mask := _beside(image, "masks", ".png")) and mask.exists():
            labelled.append(LabelledImage(image, mask_file=mask))
        elif text := _beside(image, "labels", ".txt"):
            index, names = names_of(text.parent)
            if index not in kept:
                kept[index] = ship_classes(names, classes, index)
            labelled.append(read_yolo(image, text, kept[index] or class_numbers(classes, source) or None))
    return labelled


def read_labels(source: PathLike, classes: Classes = None) -> list[LabelledImage]:
    """Read a COCO file, a `data.yaml`, or a folder of COCO, Labelme, YOLO or mask-image labels.

    Validation and test splits inside the folder are left out; name one to read it.
    """
    is_index = Path(source).suffix.lower() in (".yaml", ".yml") and Path(source).is_file()
    files = training_files(Path(source).parent if is_index else source)
    documents = [file for file in files if file.suffix.lower() == ".json"]
    if not Path(source).is_file():
        documents = [file for file in documents if not file.name.startswith(_NOT_INSTANCES)]
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    labelled = _from_json([] if is_index else documents, classes, source) or _from_trees(images, classes, source)
    if not labelled:
        raise InputError(f"{source}: no labels found. Give COCO or Labelme JSON, or images/ beside labels/ or masks/.")
    return labelled
