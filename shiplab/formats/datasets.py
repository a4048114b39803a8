"""Finding the labels of a data set."""

from pathlib import Path

from shiplab.errors import InputError
from shiplab.formats.coco import read_coco
from shiplab.formats.labelme import read_labelme
from shiplab.formats.labels import LabelledImage
from shiplab.formats.yolo import read_yolo
from shiplab.media.files import PathLike, read_json
from shiplab.media.images import IMAGE_SUFFIXES

_HELD_OUT = {"val", "valid", "validation", "test", "val2017", "instances_val", "instances_val2017"}


def _beside(image: Path, folder: str, suffix: str) -> Path | None:
    """The file at the image's place in the tree that sits beside `images/`."""
    root = next((parent for parent in image.parents if parent.name == "images"), None)
    if root is None or not (root.parent / folder).is_dir():
        return None
    return (root.parent / folder / image.relative_to(root)).with_suffix(suffix)


def read_labels(source: PathLike) -> list[LabelledImage]:
    """Read a COCO file, or a folder of COCO, Labelme, YOLO or mask-image labels.

    Validation and test splits inside the folder are left out; name one to read it.
    """
    root = Path(source).absolute()
    if not root.exists():
        raise InputError(f"{source}: no such file or folder.")
    files = [root] if root.is_file() else sorted(root.rglob("[!.]*"))
    files = [f for f in files if not _HELD_OUT & {part.lower() for part in f.relative_to(root).parts[:-1]}]
    labelled: list[LabelledImage] = []
    for path in (f for f in files if f.suffix.lower() == ".json" and (f == root or f.stem not in _HELD_OUT)):
        document = read_json(path)
        if isinstance(document, dict) and "annotations" in document:
            labelled += read_coco(path, document)
        elif isinstance(document, dict) and "shapes" in document:
            labelled.append(read_labelme(path)[0])
    for image in [] if labelled else [f for f in files if f.suffix.lower() in IMAGE_SUFFIXES]:
        if (mask := _beside(image, "masks", ".png")) and mask.exists():
            labelled.append(LabelledImage(image, mask_file=mask))
        elif text := _beside(image, "labels", ".txt"):
            labelled.append(read_yolo(image, text))
    if not labelled:
        raise InputError(f"{source}: no labels found. Give COCO or Labelme JSON, or images/ beside labels/ or masks/.")
    return labelled
