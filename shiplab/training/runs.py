"""`shiplab train segmenter|detector|dehazer`: gather pictures, train, and export."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.errors import InputError, check_choice, check_range, import_extra
from shiplab.formats.datasets import read_labels
from shiplab.formats.labels import LabelledImage, require_outlines
from shiplab.media.executor import run
from shiplab.media.files import PathLike
from shiplab.media.images import IMAGE_SUFFIXES
from shiplab.training import dehazer_patches, detector_patches, segmenter_patches
from shiplab.training.exposures import render_exposures
from shiplab.training.pasting import Donors

LIGHT_ENCODER = "tu-mobilenetv3_large_100.ra_in1k"

Report = Callable[[int, int, float], None]


@dataclass(frozen=True, slots=True)
class Schedule:
    """How long and where to train. What is None comes from the recipe.

    `start_from` is another run's checkpoint, whose first layers are then kept as they are. `report` gets the step,
    the number of steps and the mean loss at each checkpoint. `renders` is the number of scenes drawn when the sources
    name meshes, or nothing.
    """

    epochs: int | None = None
    batch: int | None = None
    renders: int = 2000
    seed: int = 0
    device: str = "auto"
    start_from: PathLike | None = None
    report: Report | None = None

    def __post_init__(self) -> None:
        check_range("--epochs", self.epochs, 1)
        check_range("--batch", self.batch, 2)
        check_range("--seed", self.seed, 0, 2**32)
        check_choice("--device", self.device, ("auto", "cpu", "cuda"))


@dataclass(frozen=True, slots=True)
class _Recipe:
    kind: str
    network: str
    epochs: int
    batch: int
    patch_sizes: tuple[tuple[int, int], ...]
    sgd: bool = False


def _prepare(output: PathLike, schedule: Schedule) -> Path:
    """Check what can be checked before any slow work, and seed the network's first weights."""
    if Path(output).suffix.lower() != ".onnx":
        raise InputError(f"{output}: the output's name must end in .onnx.")
    import_extra("segmentation_models_pytorch", "train")
    import torch

    if schedule.device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device is 'cuda' but PyTorch finds no CUDA device. Pass --device cpu.")
    torch.manual_seed(schedule.seed)
    return Path(output)


def _checkpoint(output: Path) -> Path:
    return output.with_suffix(".checkpoint.safetensors")


def _starts_fresh(output: Path, schedule: Schedule) -> bool:
    return not schedule.start_from and not _checkpoint(output).exists()


def _meshes(sources: Sequence[PathLike]) -> list[PathLike]:
    return [source for source in sources if not (Path(source).is_dir() or Path(source).suffix.lower() == ".json")]


def _gather(
    sources: Sequence[PathLike],
    output: Path,
    schedule: Schedule,
    read: Callable[[PathLike], list[LabelledImage]] = read_labels,
) -> list[LabelledImage]:
    """Read the data sets among `sources`, and render scenes of its meshes beside the output."""
    meshes = _meshes(sources)
    labelled = [item for source in sources if source not in meshes for item in read(source)]
    if meshes or not sources:
        from shiplab.pipelines.dataset import dataset

        folder = output.with_suffix(".renders")
        labelled += read_labels(
            dataset(meshes, count=schedule.renders, output=folder, seed=schedule.seed, validation=0)
        )
    return labelled


def _run(
    recipe: _Recipe,
    schedule: Schedule,
    model: Any,
    loss_of: Callable[..., Any],
    labelled: Sequence[LabelledImage],
    patch: Callable[..., tuple[np.ndarray, ...]],
    output: Path,
    outputs: list[str],
) -> Path:
    import torch

    from shiplab.training import loop
    from shiplab.training.export import export_onnx
    from shiplab.training.layers import freeze_early_layers

    epochs, batch, seed = schedule.epochs or recipe.epochs, schedule.batch or recipe.batch, schedule.seed
    if schedule.start_from:
        loop.restore(Path(schedule.start_from), model)
        freeze_early_layers(model)
    model.to(
        "cuda" if schedule.device != "cpu" and torch.cuda.is_available() else "cpu", memory_format=torch.channels_last
    )
    if recipe.sgd:
        optimiser = torch.optim.SGD(model.parameters(), 7e-3, momentum=0.9, weight_decay=1e-4)
    else:
        backbone = [p for name, p in model.named_parameters() if "encoder." in name]
        heads = [p for name, p in model.named_parameters() if "encoder." not in name]
        optimiser = torch.optim.AdamW([{"params": backbone, "lr": 5e-4}, {"params": heads}], 2e-3, fused=True)
    steps_an_epoch = math.ceil(len(labelled) / batch)

    def batch_at(step: int) -> list[np.ndarray]:
        """The last batch of an epoch wraps round, because batch normalisation fails on a batch of one."""
        epoch, place = divmod(step, steps_an_epoch)
        order = np.random.default_rng([seed, 0, epoch]).permutation(len(labelled))
        rng, size = np.random.default_rng([seed, 1, step]), recipe.patch_sizes[step % len(recipe.patch_sizes)]
        picks = order.take(range(place * batch, (place + 1) * batch), mode="wrap")
        return [np.stack(part) for part in zip(*(patch(labelled[i], size, rng) for i in picks), strict=True)]

    settings = asdict(recipe) | {"epochs": epochs, "batch": batch, "seed": seed, "images": len(labelled)}
    loop.train(
        model, optimiser, batch_at, loss_of, epochs * steps_an_epoch, _checkpoint(output), settings, schedule.report
    )
    example = torch.zeros(1, batch_at(0)[0].shape[3], *recipe.patch_sizes[0][::-1])
    export_onnx(
        model,
        output,
        {"shiplab": recipe.kind, "format_version": "1", "training": json.dumps(settings)},
        example,
        outputs,
    )
    return output


def train_segmenter(
    sources: Sequence[PathLike] = (),
    output: PathLike = "segmenter.onnx",
    schedule: Schedule = Schedule(),
    *,
    recipe: str = "light",
    encoder: str | None = None,
    pretrained: bool = True,
) -> Path:
    """Train DeepLabV3+ and write an ONNX file for `--segmenter`. Running it again resumes.

    `sources` are label sets (COCO, YOLO, Labelme or mask images) and meshes; with none, built-in ships are drawn.
    """
    check_choice("--recipe", recipe, ("light", "paper", "waterline"))
    output = _prepare(output, schedule)
    from shiplab.training.segmenter_network import SegmenterNetwork, segmentation_loss

    if recipe == "paper":
        plan = _Recipe("segmenter", encoder or "tu-xception65", 200, 8, ((512, 512),), sgd=True)
    elif recipe == "waterline":
        plan = _Recipe("segmenter", encoder or LIGHT_ENCODER, 20, 8, ((384, 80), (288, 96), (224, 112)))
    else:
        plan = _Recipe("segmenter", encoder or LIGHT_ENCODER, 20, 8, ((256, 256), (320, 192), (384, 160)))
    model = SegmenterNetwork(plan.network, pretrained and _starts_fresh(output, schedule), edge_head=recipe != "paper")
    meshes, filmed = _meshes(sources), []
    if recipe == "waterline" and (meshes or not sources):
        labelled = [label for source in sources if source not in meshes for label in read_labels(source)]
        filmed = render_exposures(meshes, schedule.renders, output.with_suffix(".exposures"), schedule.seed)
    else:
        labelled = _gather(sources, output, schedule)
    require_outlines(labelled := labelled + filmed)
    patch = partial(segmenter_patches.patch, tracked=recipe == "waterline", exposures={label.image for label in filmed})
    return _run(plan, schedule, model, segmentation_loss, labelled, patch, output, ["logits"])


def train_detector(
    sources: Sequence[PathLike] = (),
    output: PathLike = "detector.onnx",
    schedule: Schedule = Schedule(),
    *,
    encoder: str | None = None,
    pretrained: bool = True,
) -> Path:
    """Train the one-stage detector and write an ONNX file for `--detector`. Sources are as for the segmenter."""
    output = _prepare(output, schedule)
    from shiplab.training.detector_loss import detection_loss
    from shiplab.training.detector_network import DetectorNetwork

    plan = _Recipe(
        "detector", encoder or LIGHT_ENCODER, 20, 8, ((640, 128), (288, 288), (384, 224), (576, 128), (320, 288))
    )
    model = DetectorNetwork(plan.network, pretrained and _starts_fresh(output, schedule))
    labelled = _gather(sources, output, schedule)
    photos = [label for label in labelled if not label.is_exact]
    patch = partial(detector_patches.patch, photos=photos, donors=Donors(labelled))
    return _run(plan, schedule, model, detection_loss, labelled, patch, output, ["boxes", "features"])


def _pictures_in(source: PathLike) -> list[LabelledImage]:
    return [
        LabelledImage(path) for path in sorted(Path(source).rglob("[!.]*")) if path.suffix.lower() in IMAGE_SUFFIXES
    ]


def train_dehazer(
    sources: Sequence[PathLike] = (),
    output: PathLike = "dehazer.onnx",
    schedule: Schedule = Schedule(),
    *,
    method: str = "airlight",
) -> Path:
    """Train the `airlight` or `e-aod` dehazer on folders of clear pictures, or on renders, with synthetic haze."""
    check_choice("--method", method, ("airlight", "e-aod"))
    output = _prepare(output, schedule)
    from shiplab.training import dehazer_network as networks

    pictures = _gather(sources, output, schedule, _pictures_in)
    paths = list(dict.fromkeys(picture.image for picture in pictures))
    found = zip(paths, run(dehazer_patches.clear_summary, paths, "Reading pictures"), strict=True)
    summaries = {path: summary for path, summary in found if summary is not None}
    if not (pictures := [picture for picture in pictures if picture.image in summaries]):
        raise InputError("no clear picture was found to train on. Give folders of pictures taken without haze.")
    patch = partial(dehazer_patches.patch, summaries=summaries, channels=9 if method == "airlight" else 3)
    if method == "airlight":
        plan, outputs = _Recipe("dehazer", method, 80, 32, ((64, 64),)), ["transmission", "airlight", "hazy"]
        return _run(
            plan, schedule, networks.AirlightNetwork(), networks.airlight_loss, pictures, patch, output, outputs
        )
    plan = _Recipe("aod", method, 30, 16, ((64, 64),))
    return _run(
        plan, schedule, networks.AodNetwork(), networks.aod_loss, pictures, patch, output, ["plain", "gain", "bias"]
    )
