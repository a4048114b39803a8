"""`shiplab heading`: from photos or masks to headings."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiplab.errors import InputError, check_choice
from shiplab.geometry.camera import Camera
from shiplab.library.library import Library
from shiplab.library.store import LIBRARY_SUFFIXES, as_library
from shiplab.matching import templates
from shiplab.media.exif import focal_length_px
from shiplab.media.files import Inputs, PathLike, expand, output_paths
from shiplab.media.guard import claim
from shiplab.media.images import IMAGE_SUFFIXES, as_image, opened, upright_pixels, write_image
from shiplab.pipelines.heading_outline import measure
from shiplab.pipelines.heading_overlay import draw_overlay
from shiplab.pipelines.heading_photo import by_appearance, by_fit_and_appearance
from shiplab.pipelines.heading_result import HeadingResult
from shiplab.pipelines.heading_sightings import Sighting, checked_box, only_in, sight_ship_in, sight_ships
from shiplab.pipelines.inputs import each_input, load_camera, load_mask
from shiplab.vision.enhancement import enhance_image
from shiplab.vision.segmenter import Segmenter, load_segmenter
from shiplab.vision.viewpoint import Viewpoint, load_viewpoint

METHODS = ("fit", "appearance", *templates.METHODS)
Libraries = PathLike | Library | Sequence[PathLike | Library]
Images = Inputs | np.ndarray | Sequence[np.ndarray]


def _load_libraries(source: Libraries | None) -> list[Library]:
    """A library read from a file goes by that file's name in records."""
    given = [] if source is None else source if isinstance(source, list | tuple) else [source]
    return [
        one if isinstance(one, Library) else replace(as_library(one), name=one)
        for item in given
        for one in ([item] if isinstance(item, Library) else expand(item, LIBRARY_SUFFIXES))  # type: ignore[arg-type]
    ]


def _check_method(method: str, libraries: Sequence[Library], mask: bool, camera: Camera | None) -> None:
    check_choice("--method", method, METHODS)
    if mask and method == "appearance":
        raise InputError("--method appearance needs a photo, not a --mask.")
    if not libraries and (method in templates.METHODS or (mask and camera is None)):
        raise InputError(
            f"{'--mask' if mask else f'--method {method}'} needs --library, which `shiplab render MESH` makes. "
            "A photo needs none, and a mask with --camera gives the hull's axis."
        )
    for one in libraries:
        if method == "fit":
            one.require_mesh("--method fit. Pass --method ms-ssim")
        elif method == "learned":
            templates.check_learned(one)


def _check_box(box: Sequence[float] | None) -> None:
    if box is not None and not (len(box) == 4 and box[0] < box[2] and box[1] < box[3]):
        raise InputError(f"--box is {tuple(box)}; it must be left,top,right,bottom in pixels, such as 40,80,600,310.")


def _photo(source: str | np.ndarray) -> tuple[np.ndarray, float | None]:
    """A photo's pixels, and its focal length if its file says. A PNG's tags cost as much to read as its pixels."""
    if isinstance(source, np.ndarray):
        return as_image(source), None
    with opened(source) as file:
        focal_px = focal_length_px(file)
        pixels = upright_pixels(file)
    return as_image(pixels), focal_px


@dataclass(frozen=True, slots=True)
class PhotoReader:
    """The networks and the libraries with which photos are measured."""

    segmenter: Segmenter
    viewpoint: Viewpoint
    libraries: Sequence[Library] = ()

    def _measure(
        self, base: HeadingResult, sighting: Sighting, camera: Camera | None, focal_px: float | None
    ) -> HeadingResult:
        if base.method == "appearance":
            return by_appearance(base, sighting, sighting.appearance(), camera, focal_px)
        if base.method == "fit":
            return by_fit_and_appearance(base, sighting, self.libraries, camera, focal_px)
        return measure(base, sighting.mask, self.libraries, camera)

    def __call__(
        self,
        base: HeadingResult,
        image: np.ndarray,
        camera: Camera | None = None,
        focal_px: float | None = None,
        box: np.ndarray | None = None,
    ) -> list[HeadingResult]:
        """A record for each ship in an RGB image, the largest first, by `base.method`; or one that says `no_ship`."""
        if box is None:
            sightings = sight_ships(image, self.segmenter, self.viewpoint)
        else:
            sightings = [sight_ship_in(image, self.segmenter, self.viewpoint, box)]
        results = [self._measure(base, sighting, camera, focal_px) for sighting in sightings]
        return [result for result in results if result.status != "no_ship"] or results[:1]


def iter_headings(
    images: Images,
    library: Libraries | None = None,
    *,
    mask: bool = False,
    camera: PathLike | Camera | None = None,
    box: Sequence[float] | None = None,
    method: str = "fit",
    segmenter: PathLike | Segmenter | None = None,
    viewpoint: PathLike | Viewpoint | None = None,
    enhance: bool = False,
    overlay: PathLike | None = None,
    force: bool = False,
) -> Iterator[HeadingResult]:
    """As `heading`, yielding each record as it is ready."""
    libraries = [] if method == "appearance" else _load_libraries(library)
    lens = None if camera is None else load_camera(camera)
    _check_method(method, libraries, mask, lens)
    _check_box(box)
    given: list[Any] = [images] if isinstance(images, np.ndarray | str | os.PathLike) else list(images)
    suffixes = IMAGE_SUFFIXES | ({".json"} if mask else set())
    sources: list[Any] = [
        one for item in given for one in ([item] if isinstance(item, np.ndarray) else expand(item, suffixes))
    ]
    names = [source if isinstance(source, str) else None for source in sources]
    drawings = [] if overlay is None else output_paths([n or "image" for n in names], overlay, [".png"] * len(names))
    needs_outline = bool(libraries or lens)
    read = (
        None
        if mask
        else PhotoReader(load_segmenter(segmenter, roughly=not needs_outline), load_viewpoint(viewpoint), libraries)
    )
    blank = HeadingResult(
        reference="north" if lens and lens.azimuth_deg is not None else "camera",
        method=method if libraries else "waterline" if mask else "appearance",
        library=libraries[0].name if len(libraries) == 1 else None,
    )

    def work(index: int) -> list[HeadingResult]:
        name = names[index]
        base = replace(blank, image=name)
        pixels, focal_px = _photo(sources[index]) if read else (load_mask(sources[index]), None)
        size = (pixels.shape[1], len(pixels))
        try:
            seen_by = lens.for_image(size) if lens else None
            picked = None if box is None else checked_box(box, pixels.shape)
        except InputError as error:
            raise InputError(f"{name or 'array'}: {error}") from error
        if read:
            results = read(
                base, enhance_image(pixels) if enhance else pixels, seen_by, None if lens else focal_px, picked
            )
        else:
            results = [measure(base, pixels if picked is None else only_in(pixels, picked), libraries, seen_by)]
        if drawings:
            write_image(drawings[index], draw_overlay(pixels if read else as_image(pixels // 2), results))
        return [result.noting(lens.rescale_note(size) if lens else None) for result in results]

    def failure(index: int, why: str) -> HeadingResult:
        return replace(blank, image=names[index], status="error", message=why)

    def records() -> Iterator[HeadingResult]:
        with claim("heading", drawings, inputs=(sources, library, camera), force=force):
            yield from each_input(work, failure, range(len(sources)), "Measuring")

    return records()


def heading(
    images: Images,
    library: Libraries | None = None,
    *,
    mask: bool = False,
    camera: PathLike | Camera | None = None,
    box: Sequence[float] | None = None,
    method: str = "fit",
    segmenter: PathLike | Segmenter | None = None,
    viewpoint: PathLike | Viewpoint | None = None,
    enhance: bool = False,
    overlay: PathLike | None = None,
    force: bool = False,
) -> list[HeadingResult]:
    """One record for each ship in each photo, the largest first; with `mask`, the inputs are masks of one ship.

    A photo alone gives the heading from the ship's appearance, and a library of it or of a sister ship sharpens that.
    With several libraries, or a folder of them, each record names the ship that fits best. `box` picks one ship, by
    its left, top, right and bottom. `overlay` is a folder for pictures of the answers.
    """
    options: dict[str, Any] = {"mask": mask, "camera": camera, "box": box, "method": method, "enhance": enhance}
    options |= {"segmenter": segmenter, "viewpoint": viewpoint, "overlay": overlay, "force": force}
    return list(iter_headings(images, library, **options))
