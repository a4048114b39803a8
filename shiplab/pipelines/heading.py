"""`shiplab heading`: from photos or masks to headings."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from shiplab.errors import InputError, check_choice
from shiplab.geometry.camera import Camera
from shiplab.library.library import Library
from shiplab.library.store import LIBRARY_SUFFIXES, as_library
from shiplab.matching import templates
from shiplab.matching.evidence import without_specks
from shiplab.media.files import Inputs, PathLike, expand, output_paths
from shiplab.media.images import IMAGE_SUFFIXES, as_image, draw_label, mask_box, write_image
from shiplab.pipelines.heading_result import HeadingResult, by_fit, by_templates, by_waterline
from shiplab.pipelines.inputs import each_input, load_camera, load_mask
from shiplab.vision.enhancement import enhance_image
from shiplab.vision.segmenter import Segmenter, load_segmenter, paste

METHODS = ("fit", *templates.METHODS)
Libraries = PathLike | Library | Sequence[PathLike | Library]

_COLORS = {"ok": (40, 230, 90), "ambiguous": (255, 190, 30)}


def _load_libraries(source: Libraries | None) -> list[Library]:
    """A library read from a file goes by that file's name in records."""
    given = [] if source is None else source if isinstance(source, list | tuple) else [source]
    return [
        one if isinstance(one, Library) else replace(as_library(one), name=one)
        for item in given
        for one in ([item] if isinstance(item, Library) else expand(item, LIBRARY_SUFFIXES))  # type: ignore[arg-type]
    ]


def measure(
    base: HeadingResult, mask: np.ndarray, libraries: Sequence[Library], camera: Camera | None
) -> HeadingResult:
    """Fill in a record from one ship's uint8 mask, by the record's method."""
    if (found := without_specks(mask)) is None or (box := mask_box(found[0] > 127)) is None:
        return replace(base, status="no_ship", message="no ship was found.")
    part, left, top = found
    base = replace(base, box_px=(box[0] + left, box[1] + top, box[2] + left, box[3] + top))
    if part.shape == mask.shape and np.mean(part > 127) > 0.95:
        return replace(base, status="poor_fit", message="the mask fills the frame, so it has no outline.")
    if not libraries:
        assert camera is not None
        return by_waterline(base, mask, camera)
    if base.method == "fit":
        return by_fit(base, mask, libraries, camera)
    clean = np.zeros_like(mask)
    clean[top : top + len(part), left : left + part.shape[1]] = part
    return max(
        (by_templates(base, clean, library, camera) for library in libraries), key=lambda result: result.score or 0
    )


def draw_overlay(image: np.ndarray, results: Sequence[HeadingResult]) -> np.ndarray:
    """A copy of an RGB image with each fitted outline and heading drawn on it."""
    picture, scale = image.copy(), max(max(image.shape[:2]) / 1600, 0.45)
    for result in results:
        color = _COLORS.get(result.status, (255, 70, 60))
        cv2.polylines(picture, result.fitted, True, color, max(1, round(1.3 * scale)), cv2.LINE_AA)
        text = result.status if result.heading_deg is None else f"{result.heading_deg:.1f} deg  {result.status}"
        left, _, _, bottom = result.box_px or (10, 0, 0, 0)
        draw_label(picture, text, left, bottom + 34 * scale, color)
    return picture


def iter_headings(
    images: Inputs | np.ndarray | Sequence[np.ndarray],
    library: Libraries | None = None,
    *,
    mask: bool = False,
    camera: PathLike | Camera | None = None,
    method: str = "fit",
    segmenter: PathLike | Segmenter | None = None,
    enhance: bool = False,
    overlay: PathLike | None = None,
) -> Iterator[HeadingResult]:
    """As `heading`, yielding each record as it is ready."""
    check_choice("--method", method, METHODS)
    libraries, lens = _load_libraries(library), None if camera is None else load_camera(camera)
    if not libraries and (lens is None or method != "fit"):
        raise InputError(
            "pass --library, which `shiplab render MESH` makes. Without one, --camera alone gives the hull's axis."
        )
    for one in libraries:
        if method == "fit":
            one.require_mesh("--method fit. Pass --method ms-ssim")
        elif method == "learned":
            templates.check_learned(one)
    given: list[Any] = [images] if isinstance(images, np.ndarray | str | os.PathLike) else list(images)
    suffixes = IMAGE_SUFFIXES | ({".json"} if mask else set())
    sources: list[Any] = [
        one for item in given for one in ([item] if isinstance(item, np.ndarray) else expand(item, suffixes))
    ]
    names = [source if isinstance(source, str) else None for source in sources]
    drawings = (
        output_paths([n or "image" for n in names], overlay, [".png"] * len(names)) if overlay is not None else None
    )
    find = None if mask else load_segmenter(segmenter)
    blank = HeadingResult(
        reference="north" if lens and lens.azimuth_deg is not None else "camera",
        method=method if libraries else "waterline",
        library=libraries[0].name if len(libraries) == 1 else None,
    )

    def work(index: int) -> list[HeadingResult]:
        pixels = as_image(sources[index]) if find else load_mask(sources[index])
        try:
            seen_by = lens.for_image((pixels.shape[1], len(pixels))) if lens else None
        except InputError as error:
            raise InputError(f"{names[index] or 'array'}: {error}") from error
        found = [[segment] for segment in find(enhance_image(pixels) if enhance else pixels)] if find else []
        masks = (paste(one, pixels.shape) for one in found or [[]]) if find else [pixels]
        results = [measure(replace(blank, image=names[index]), one, libraries, seen_by) for one in masks]
        results = [result for result in results if result.status != "no_ship"] or results[:1]
        if drawings:
            write_image(Path(drawings[index]), draw_overlay(pixels if find else as_image(pixels // 2), results))
        return results

    return each_input(
        work,
        lambda i, why: replace(blank, image=names[i], status="error", message=why),
        range(len(sources)),
        "Measuring",
    )


def heading(
    images: Inputs | np.ndarray | Sequence[np.ndarray],
    library: Libraries | None = None,
    *,
    mask: bool = False,
    camera: PathLike | Camera | None = None,
    method: str = "fit",
    segmenter: PathLike | Segmenter | None = None,
    enhance: bool = False,
    overlay: PathLike | None = None,
) -> list[HeadingResult]:
    """One record for each ship in each photo, the largest first; with `mask`, the inputs are masks of one ship.

    With several libraries, or a folder of them, each record names the ship that fits best. With none, a raised and
    known camera gives the hull's axis. `overlay` is a folder for pictures of the fitted outlines.
    """
    options = {
        "mask": mask,
        "camera": camera,
        "method": method,
        "segmenter": segmenter,
        "enhance": enhance,
        "overlay": overlay,
    }
    return list(iter_headings(images, library, **options))  # type: ignore[arg-type]
