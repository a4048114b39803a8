"""What commands accept in place of an object: the path of its file."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from shiplab.errors import InputError
from shiplab.formats.labelme import read_labelme
from shiplab.geometry.camera import Camera
from shiplab.media.executor import imap
from shiplab.media.files import PathLike, output_paths, read_text
from shiplab.media.images import as_mask, resize
from shiplab.media.video import is_video, source_name

Item = TypeVar("Item")
Record = TypeVar("Record")


def load_camera(source: PathLike | Camera) -> Camera:
    """Read a camera file. A camera passes through."""
    if isinstance(source, Camera):
        return source
    from shiplab.geometry.camera_file import camera_from_toml

    return camera_from_toml(read_text(source), source)


def load_mask(source: PathLike | np.ndarray) -> np.ndarray:
    """A mask image, an array or a Labelme file as coverage from 0 to 255."""
    if not isinstance(source, np.ndarray) and Path(source).suffix.lower() == ".json":
        labelled, size = read_labelme(source)
        return labelled.mask(size)
    return as_mask(source)


def load_ignored(source: PathLike | np.ndarray | None) -> Callable[[tuple[int, ...]], np.ndarray | None]:
    """Read a mask of regions to ignore, which are its light parts. The result gives it at any frame's shape."""
    if source is None:
        return lambda shape: None
    if not isinstance(source, np.ndarray) and Path(source).suffix.lower() == ".json":
        labelled, size = read_labelme(source, every_shape=True)
        mask = labelled.mask(size)
    else:
        mask = as_mask(source, either_way=False)

    @cache
    def at(shape: tuple[int, ...]) -> np.ndarray:
        if abs(shape[1] / shape[0] * len(mask) / mask.shape[1] - 1) > 0.01:
            raise InputError(
                f"--ignore is {mask.shape[1]}x{len(mask)} but the picture is {shape[1]}x{shape[0]}, another shape."
            )
        return resize(mask, (shape[1], shape[0])) > 127

    return at


def copy_paths(sources: Sequence[str], folder: PathLike) -> list[Path]:
    """Where each picture's or video's changed copy goes. A stream's is named by its host, never by its path."""
    names = [re.sub(r"\W+", "-", source_name(s)).strip("-") if "://" in s else s for s in sources]
    return output_paths(names, folder, [".mp4" if is_video(source) else ".png" for source in sources])


def each_input(
    work: Callable[[Item], list[Record]], failure: Callable[[Item, str], Record], items: Sequence[Item], label: str
) -> Iterator[Record]:
    """The records of every input. In a batch a bad input gets a `failure` record; alone, its error is raised."""

    def attempt(item: Item) -> list[Record]:
        try:
            return work(item)
        except Exception as error:  # whatever one input sets off, the others are still worth their results
            if len(items) == 1:
                raise
            return [failure(item, str(error) if isinstance(error, InputError) else f"failed with {error!r}")]

    return (record for records in imap(attempt, items, label) for record in records)
