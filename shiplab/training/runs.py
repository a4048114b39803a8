"""`shiplab train segmenter|dehazer`: each network's recipe."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from shiplab.errors import InputError, check_choice, import_extra
from shiplab.formats.classes import Classes
from shiplab.formats.datasets import read_labels, training_files
from shiplab.formats.labels import LabelledImage, require_outlines
from shiplab.media.executor import imap
from shiplab.media.files import PathLike
from shiplab.media.images import IMAGE_SUFFIXES
from shiplab.training import dehazer_patches, segmenter_patches
from shiplab.training.exposures import render_exposures
from shiplab.training.runner import (
    AS_THE_RECIPE,
    LIGHT_ENCODER,
    Recipe,
    Schedule,
    gather,
    guarded,
    meshes_among,
    named_meshes,
    run,
    starts_fresh,
)


def train_segmenter(
    sources: Sequence[PathLike] = (),
    output: PathLike = "segmenter.onnx",
    schedule: Schedule = AS_THE_RECIPE,
    *,
    recipe: str = "light",
    encoder: str | None = None,
    pretrained: bool = True,
    classes: Classes = None,
    force: bool = False,
) -> Path:
    """Train DeepLabV3+ and write an ONNX file for `--segmenter`. Running it again resumes.

    `sources` are label sets (COCO, YOLO, Labelme or mask images) and meshes; with none, built-in ships are drawn.
    """
    check_choice("--recipe", recipe, ("light", "paper", "waterline"))
    with guarded("segmenter", output, schedule, sources, force) as output:
        import_extra("segmentation_models_pytorch", "train")
        from shiplab.training.segmenter_network import SegmenterNetwork, segmentation_loss

        if recipe == "paper":
            plan = Recipe("segmenter", encoder or "tu-xception65", 200, 8, ((512, 512),), sgd=True)
        elif recipe == "waterline":
            plan = Recipe("segmenter", encoder or LIGHT_ENCODER, 20, 8, ((384, 80), (288, 96), (224, 112)))
        else:
            plan = Recipe("segmenter", encoder or LIGHT_ENCODER, 20, 8, ((256, 256), (320, 192), (384, 160)))
        model = SegmenterNetwork(
            plan.network, pretrained and starts_fresh(output, schedule), edge_head=recipe != "paper"
        )
        meshes, filmed = meshes_among(sources), []
        if recipe == "waterline" and (meshes or not sources):
            labelled = [label for source in sources if source not in meshes for label in read_labels(source, classes)]
            filmed = render_exposures(
                named_meshes(meshes), schedule.renders, output.with_suffix(".exposures"), schedule.seed
            )
        else:
            labelled = gather(sources, output, schedule, partial(read_labels, classes=classes))
        require_outlines(labelled := labelled + filmed)
        patch = partial(
            segmenter_patches.patch, tracked=recipe == "waterline", exposures={label.image for label in filmed}
        )
        return run(plan, schedule, model, segmentation_loss, labelled, patch, output, ["logits"])


def _pictures_in(source: PathLike) -> list[LabelledImage]:
    """The folder's pictures, less its validation and test splits."""
    return [LabelledImage(path) for path in training_files(source) if path.suffix.lower() in IMAGE_SUFFIXES]


def train_dehazer(
    sources: Sequence[PathLike] = (),
    output: PathLike = "dehazer.onnx",
    schedule: Schedule = AS_THE_RECIPE,
    *,
    method: str = "airlight",
    force: bool = False,
) -> Path:
    """Train the `airlight` or `e-aod` dehazer on folders of clear pictures, or on renders, with synthetic haze."""
    check_choice("--method", method, ("airlight", "e-aod"))
    with guarded("dehazer", output, schedule, sources, force) as output:
        from shiplab.training import dehazer_network as networks

        pictures = gather(sources, output, schedule, _pictures_in)
        paths = list(dict.fromkeys(picture.image for picture in pictures))
        found = zip(paths, imap(dehazer_patches.clear_summary, paths, "Reading pictures"), strict=True)
        summaries = {path: summary for path, summary in found if summary is not None}
        if not (pictures := [picture for picture in pictures if picture.image in summaries]):
            raise InputError("no clear picture was found to train on. Give folders of pictures taken without haze.")
        patch = partial(dehazer_patches.patch, summaries=summaries, channels=9 if method == "airlight" else 3)
        if method == "airlight":
            plan, outputs = Recipe("dehazer", method, 80, 32, ((64, 64),)), ["transmission", "airlight", "hazy"]
            return run(
                plan, schedule, networks.AirlightNetwork(), networks.airlight_loss, pictures, patch, output, outputs
            )
        plan = Recipe("aod", method, 30, 16, ((64, 64),))
        return run(
            plan, schedule, networks.AodNetwork(), networks.aod_loss, pictures, patch, output, ["plain", "gain", "bias"]
        )
