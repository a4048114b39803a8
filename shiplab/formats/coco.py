"""COCO instance annotations."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from shiplab.errors import InputError
from shiplab.formats.classes import Classes, ship_classes
from shiplab.formats.labels import LabelledImage, run_lengths
from shiplab.media.files import write_json
from shiplab.media.images import mask_box


def _unpack_counts(text: str) -> list[int]:
    """Compressed counts: signed base-32 digits, lowest first; from the fourth on, relative to the one two back."""
    counts: list[int] = []
    value = shift = 0
    for digit in (ord(character) - 48 for character in text):
        value, shift = value | (digit & 31) << shift, shift + 5
        if not digit & 32:
            counts.append(value - (1 << shift if digit & 16 else 0) + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def _find_image(labels: Path, name: str) -> Path:
    """Where COCO itself, Roboflow, CVAT and FiftyOne keep a labels file's pictures."""
    split = labels.stem.removeprefix("instances_")
    here, above = labels.parent, labels.parent.parent
    places = [here, here / "images", above / split, above / "images" / split, above / "images", here / "data"]
    paths = (place / PureWindowsPath(name).as_posix() for place in places)
    if image := next((path for path in paths if path.exists()), None):
        return image
    raise ValueError(f"{name} is not beside it, in images/, in ../{split}/ or in ../images/{split}/")


def read_coco(path: Path, document: dict[str, Any], classes: Classes = None) -> list[LabelledImage]:
    """The images of a parsed COCO file. Categories that are not ships are left out."""
    try:
        names = {category["id"]: str(category["name"]) for category in document.get("categories", [])}
        ships = set(ship_classes(names, classes, path))
        annotations = [one for one in document["annotations"] if not names or one["category_id"] in ships]
        by_image = defaultdict(list)
        for annotation in annotations:
            by_image[annotation["image_id"]].append(annotation)
        labelled = []
        for entry in document["images"]:
            boxes: list[np.ndarray] = []
            crowds: list[np.ndarray] = []
            polygons, regions = [], []
            for annotation in by_image[entry["id"]]:
                outline = annotation.get("segmentation") or []
                # CVAT, known by its `attributes`, calls every ship that is drawn as a mask a crowd.
                is_crowd = annotation.get("iscrowd") and "attributes" not in annotation
                (crowds if is_crowd else boxes).append(
                    (np.reshape(annotation["bbox"], (2, 2)).cumsum(0) / (entry["width"], entry["height"])).ravel()
                )
                if isinstance(outline, dict):
                    counts = outline["counts"]
                    regions.append(np.array(_unpack_counts(counts) if isinstance(counts, str) else counts, int))
                    if regions[-1].sum() != entry["width"] * entry["height"]:
                        raise ValueError(f"a region of {entry['file_name']} does not match its size")
                else:
                    polygons += [np.reshape(part, (-1, 2)) / (entry["width"], entry["height"]) for part in outline]
            image = _find_image(path, entry["file_name"])
            labelled.append(LabelledImage(image, tuple(boxes), tuple(polygons), tuple(regions), crowds=tuple(crowds)))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: cannot be used as COCO labels ({error}).") from error
    return labelled


@dataclass(frozen=True, slots=True)
class CocoImage:
    """One image's entry, without its pixels."""

    file_name: str
    size: tuple[int, int]
    annotations: list[dict[str, Any]]

    @classmethod
    def of(cls, file_name: str, size: tuple[int, int], masks: Iterable[np.ndarray]) -> "CocoImage":
        """Describe boolean masks as exact run-length regions."""
        annotations = []
        for mask in masks:
            if box := mask_box(mask):
                counts = run_lengths(mask).tolist()
                annotations.append(
                    {
                        "bbox": [box[0] + 0.5, box[1] + 0.5, box[2] - box[0], box[3] - box[1]],
                        "area": sum(counts[1::2]),
                        "segmentation": {"size": list(mask.shape), "counts": counts},
                    }
                )
        return cls(file_name, size, annotations)


def write_coco(path: Path, images: Sequence[CocoImage]) -> None:
    """Write an instances file with the one category `ship`."""
    entries, annotations = [], []
    for number, image in enumerate(images, 1):
        entries.append({"id": number, "file_name": image.file_name, "width": image.size[0], "height": image.size[1]})
        annotations += [{"image_id": number, "category_id": 1, "iscrowd": 0, **a} for a in image.annotations]
    document = {
        "info": {"description": "Rendered by shiplab"},
        "images": entries,
        "annotations": [{"id": number, **annotation} for number, annotation in enumerate(annotations, 1)],
        "categories": [{"id": 1, "name": "ship"}],
    }
    write_json(path, document, indent=None)
