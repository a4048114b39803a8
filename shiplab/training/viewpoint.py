"""`shiplab train viewpoint`."""

import json
import math
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from shiplab.errors import InputError, check_range
from shiplab.formats.classes import Classes
from shiplab.formats.datasets import read_labels
from shiplab.formats.labels import LabelledImage
from shiplab.formats.tables import read_table, required_number
from shiplab.media.executor import imap, run
from shiplab.media.files import PathLike
from shiplab.media.images import as_image
from shiplab.renderer.intake import as_mesh
from shiplab.training.runner import (
    AS_THE_RECIPE,
    FLEET,
    Recipe,
    Schedule,
    device_of,
    fit,
    guarded,
    meshes_among,
    starts_fresh,
)
from shiplab.training.viewpoint_views import VIEWS_A_SHIP, View, photo_views, render_views
from shiplab.vision.viewpoint import CROP_SIZE

RECIPE = Recipe("viewpoint", "tu-vit_small_patch14_dinov2.lvd142m", 20, 32, (CROP_SIZE,))
CALIBRATION = {"temperature": 1.5, "blur_deg": 2.5}
_MOST_RENDERS = 200_000  # each takes 0.37 MB of the training device's memory


def _read_aspects(path: PathLike) -> dict[str, float]:
    rows = read_table(path, {"image": ("file", "filename"), "aspect_deg": ("aspect",)}, ("image", "aspect_deg"))
    return {Path(row["image"]).name: required_number(path, line, row, "aspect_deg") for line, row in rows}


def _views_of(aspects_deg: dict[str, float], label: LabelledImage) -> list[View]:
    image = as_image(label.image)
    size = (image.shape[1], len(image))
    mask = label.mask(size) if label.has_outlines else None
    return photo_views(image, label.boxes_px(size), mask, aspects_deg.get(label.image.name, math.nan))


def _photos(data_sets: Iterable[PathLike], aspects: PathLike | None, classes: Classes) -> list[View]:
    labelled = [label for source in data_sets for label in read_labels(source, classes)]
    aspects_deg = _read_aspects(aspects) if aspects else {}
    if aspects and not any(label.image.name in aspects_deg for label in labelled):
        raise InputError(f"{aspects}: names none of the photos. Give the data sets that hold them, with their boxes.")
    return [view for views in run(partial(_views_of, aspects_deg), labelled, "Reading photos") for view in views]


def train_viewpoint(
    sources: Sequence[PathLike] = (),
    output: PathLike = "viewpoint.onnx",
    schedule: Schedule = AS_THE_RECIPE,
    *,
    aspects: PathLike | None = None,
    pretrained: bool = True,
    classes: Classes = None,
    force: bool = False,
) -> Path:
    """Train the network that reads aspect from appearance, and write an ONNX file for `--viewpoint`.

    It learns from `schedule.renders` views of built-in ships and of the meshes among `sources`, and from the photos of
    the data sets among them. `aspects` is a CSV of `image` and `aspect_deg` for any photos whose aspect is known.
    """
    check_range("--renders", schedule.renders, 1, _MOST_RENDERS)
    with guarded("viewpoint", output, schedule, (sources, aspects), force) as output:
        from shiplab.training.viewpoint_batches import ViewBatches
        from shiplab.training.viewpoint_network import ViewpointLoss, ViewpointModel, export_viewpoint

        named = meshes_among(sources)
        meshes = [as_mesh(source) for source in named if source != FLEET]
        photos = _photos((source for source in sources if source not in named), aspects, classes)
        model = ViewpointModel(RECIPE.network, pretrained and starts_fresh(output, schedule))
        device = device_of(schedule)
        batches = ViewBatches(schedule.renders, len(photos), schedule.batch or RECIPE.batch, schedule.seed, device)
        batches.photos.add(photos)
        pairs = range(math.ceil(schedule.renders / (2 * VIEWS_A_SHIP)))
        for views in imap(partial(render_views, meshes, schedule.seed), pairs, "Rendering"):
            batches.renders.add(views)
        loss = ViewpointLoss(model, device)
        count = batches.renders.count + len(photos)
        notes = fit(
            RECIPE, schedule, model, loss, batches, count, output, groups=model.parameter_groups(), feed="inline"
        )
        export_viewpoint(model, output, notes | {"calibration": json.dumps(CALIBRATION)})
    return output
