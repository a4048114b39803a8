"""`shiplab train segmenter`."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shiplab.errors import InputError, check_choice, check_range, import_extra
from shiplab.formats.datasets import read_labels
from shiplab.formats.labels import LabelledImage
from shiplab.media.files import PathLike
from shiplab.training.patches import patch


@dataclass(frozen=True, slots=True)
class _Recipe:
    encoder: str
    epochs: int
    patch_sizes: tuple[tuple[int, int], ...]


_RECIPES = {
    "light": _Recipe("tu-mobilenetv3_large_100.ra_in1k", 30, ((256, 256), (320, 192), (384, 160))),
    "paper": _Recipe("tu-xception65", 200, ((512, 512),)),
}


def _gather(sources: Sequence[PathLike], output: Path, renders: int, seed: int) -> list[LabelledImage]:
    """Read labelled sets, and render scenes of the meshes among `sources` beside the output."""
    is_labelled = [Path(source).is_dir() or Path(source).suffix.lower() == ".json" for source in sources]
    labelled = [item for s, yes in zip(sources, is_labelled, strict=True) if yes for item in read_labels(s)]
    meshes = [source for source, yes in zip(sources, is_labelled, strict=True) if not yes]
    if meshes or not sources:
        from shiplab.pipelines.dataset import dataset

        folder = output.with_suffix(".renders")
        dataset(meshes, count=renders, format="coco", output=folder, seed=seed, validation=0)
        labelled += read_labels(folder)
    return labelled


def train_segmenter(
    sources: Sequence[PathLike] = (),
    output: PathLike = "segmenter.onnx",
    *,
    recipe: str = "light",
    encoder: str | None = None,
    pretrained: bool = True,
    start_from: PathLike | None = None,
    epochs: int | None = None,
    batch: int = 8,
    renders: int = 2000,
    seed: int = 0,
    device: str = "auto",
    report: Callable[[int, int, float], None] | None = None,
) -> Path:
    """Train DeepLabV3+ and write an ONNX file for `--segmenter`. Running it again resumes.

    `sources` are label sets (COCO, YOLO, Labelme or mask images) and meshes, of which `renders` scenes are drawn;
    with none, built-in ships are drawn. `start_from` is another run's checkpoint. `report` gets the step, the number
    of steps and the mean loss at each checkpoint.
    """
    check_choice("--recipe", recipe, _RECIPES)
    check_choice("--device", device, ("auto", "cpu", "cuda"))
    check_range("--epochs", epochs, 1)
    check_range("--batch", batch, 2)
    check_range("--seed", seed, 0, 2**32)
    output = Path(output)
    if output.suffix.lower() != ".onnx":
        raise InputError(f"{output}: the output's name must end in .onnx.")
    import_extra("segmentation_models_pytorch", "train")
    import torch

    from shiplab.training import loop
    from shiplab.training.export import export_onnx
    from shiplab.training.network import SegmenterNetwork, segmentation_loss

    plan, target = _RECIPES[recipe], loop.choose_device(device)
    encoder, epochs = encoder or plan.encoder, epochs or plan.epochs
    checkpoint = output.with_suffix(".checkpoint.safetensors")
    torch.manual_seed(seed)
    model = SegmenterNetwork(encoder, pretrained and not start_from and not checkpoint.exists(), recipe == "light")
    if start_from:
        loop.restore(Path(start_from), model)
    model.to(target, memory_format=torch.channels_last)
    if recipe == "paper":
        optimiser = torch.optim.SGD(model.parameters(), 7e-3, momentum=0.9, weight_decay=1e-4)
    else:
        backbone = [p for name, p in model.named_parameters() if ".encoder." in name]
        heads = [p for name, p in model.named_parameters() if ".encoder." not in name]
        optimiser = torch.optim.AdamW([{"params": backbone, "lr": 5e-4}, {"params": heads}], 2e-3, fused=True)
    labelled = _gather(sources, output, renders, seed)
    steps_an_epoch = math.ceil(len(labelled) / batch)

    def batch_at(step: int) -> list[np.ndarray]:
        """The last batch of an epoch wraps round, because batch normalisation fails on a batch of one."""
        epoch, place = divmod(step, steps_an_epoch)
        order = np.random.default_rng([seed, 0, epoch]).permutation(len(labelled))
        rng, size = np.random.default_rng([seed, 1, step]), plan.patch_sizes[step % len(plan.patch_sizes)]
        picks = order.take(range(place * batch, (place + 1) * batch), mode="wrap")
        return [np.stack(part) for part in zip(*(patch(labelled[i], size, rng) for i in picks), strict=True)]

    settings = {"recipe": recipe, "encoder": encoder, "epochs": epochs, "batch": batch, "seed": seed}
    settings["images"] = len(labelled)
    loop.train(model, optimiser, batch_at, segmentation_loss, epochs * steps_an_epoch, checkpoint, settings, report)
    export_onnx(model, output, {"shiplab": "segmenter", "format_version": "1", "training": json.dumps(settings)})
    return output
