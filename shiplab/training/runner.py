"""What every `shiplab train` command shares: its schedule, its pictures, the optimiser and the export."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.errors import InputError, check_choice, check_range, import_extra
from shiplab.formats.datasets import read_labels
from shiplab.formats.labels import LabelledImage
from shiplab.media.files import PathLike
from shiplab.media.guard import claim

LIGHT_ENCODER = "tu-mobilenetv3_large_100.ra_in1k"
FLEET = "fleet"  # a source that stands for random built-in ships of every type
_LABEL_SUFFIXES = (".json", ".yaml", ".yml")

Report = Callable[[int, int, float], None]


@dataclass(frozen=True, slots=True)
class Schedule:
    """How long and where to train. What is None comes from the recipe.

    `start_from` is another run's checkpoint, whose first layers a CPU keeps as they are. `report` gets the step,
    the number of steps and the mean loss at each checkpoint. `renders` is the number of scenes drawn when the sources
    name meshes, or nothing. `minutes` bounds the steps by the clock, and replaces the recipe's epochs.
    """

    epochs: int | None = None
    batch: int | None = None
    renders: int = 2000
    seed: int = 0
    device: str = "auto"
    start_from: PathLike | None = None
    report: Report | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        check_range("--epochs", self.epochs, 1)
        check_range("--batch", self.batch, 2)
        check_range("--seed", self.seed, 0, 2**32)
        check_range("--minutes", self.minutes, 0, above=True)
        check_choice("--device", self.device, ("auto", "cpu", "cuda"))


AS_THE_RECIPE = Schedule()


@dataclass(frozen=True, slots=True)
class Recipe:
    """A network's kind and encoder, and how it is trained unless the schedule says otherwise."""

    kind: str
    network: str
    epochs: int
    batch: int
    patch_sizes: tuple[tuple[int, int], ...]
    sgd: bool = False


def prepare(output: PathLike, schedule: Schedule) -> Path:
    """Check what can be checked before any slow work, and seed the network's first weights."""
    if Path(output).suffix.lower() != ".onnx":
        raise InputError(f"{output}: the output's name must end in .onnx.")
    import_extra("timm", "train")
    import torch

    if schedule.device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device is 'cuda' but PyTorch finds no CUDA device. Pass --device cpu.")
    torch.manual_seed(schedule.seed)
    return Path(output)


@contextmanager
def guarded(
    kind: str, output: PathLike, schedule: Schedule, inputs: object, force: bool, others: Sequence[Path] = ()
) -> Iterator[Path]:
    """`prepare`, with the output, the checkpoint and any `others` claimed for `shiplab train KIND`."""
    path = prepare(output, schedule)
    updates = [checkpoint_of(path)]
    with claim(f"train {kind}", [path, *others], updates=updates, inputs=(inputs, schedule.start_from), force=force):
        if updates[0].exists():
            from shiplab.training.loop import notes_in

            notes_in(updates[0])
        yield path


def device_of(schedule: Schedule) -> str:
    """`cuda` or `cpu`."""
    import torch

    return "cuda" if schedule.device != "cpu" and torch.cuda.is_available() else "cpu"


def checkpoint_of(output: Path) -> Path:
    """Where a run keeps what it needs to resume."""
    return output.with_suffix(".checkpoint.safetensors")


def starts_fresh(output: Path, schedule: Schedule) -> bool:
    """Whether no checkpoint will replace the network's first weights."""
    return not schedule.start_from and not checkpoint_of(output).exists()


def meshes_among(sources: Sequence[PathLike]) -> list[PathLike]:
    """The sources that are not data sets."""
    return [one for one in sources if not (Path(one).is_dir() or Path(one).suffix.lower() in _LABEL_SUFFIXES)]


def named_meshes(meshes: Sequence[PathLike]) -> list[PathLike]:
    """The meshes to render. For FLEET there are none, which renders take to mean random built-in ships."""
    if FLEET in meshes and set(meshes) != {FLEET}:
        raise InputError(f"{FLEET}: cannot be mixed with meshes. Name built-in ships beside them, such as tug.")
    return [mesh for mesh in meshes if mesh != FLEET]


def gather(
    sources: Sequence[PathLike],
    output: Path,
    schedule: Schedule,
    read: Callable[[PathLike], list[LabelledImage]] = read_labels,
) -> list[LabelledImage]:
    """Read the data sets among `sources`, and render scenes of its meshes beside the output."""
    meshes = meshes_among(sources)
    labelled = [item for source in sources if source not in meshes for item in read(source)]
    if meshes or not sources:
        from shiplab.pipelines.dataset import dataset

        folder = output.with_suffix(".renders")
        labelled += read_labels(
            dataset(named_meshes(meshes), count=schedule.renders, output=folder, seed=schedule.seed, validation=0)
        )
    return labelled


def fit(
    recipe: Recipe,
    schedule: Schedule,
    model: Any,
    loss_of: Callable[..., Any],
    batch_at: Callable[[int], Sequence[Any]],
    images: int,
    output: Path,
    *,
    groups: list[dict[str, Any]] | None = None,
    feed: str = "threads",
    augment: Callable[[Any], Any] | None = None,
) -> dict[str, str]:
    """Train `model` in place on `batch_at(step)`, for epochs of this many `images`. Returns the notes to export.

    `groups` are AdamW's parameter groups, each with its peak `lr`. `feed` and `augment` are as in `loop.train`.
    """
    import torch

    from shiplab.training import loop
    from shiplab.training.layers import freeze_early_layers

    epochs = schedule.epochs or (None if schedule.minutes else recipe.epochs)
    batch = schedule.batch or recipe.batch
    if schedule.start_from:
        loop.restore(Path(schedule.start_from), model)
        if device_of(schedule) == "cpu":
            freeze_early_layers(model)
    model.to(device_of(schedule), memory_format=torch.channels_last)
    if recipe.sgd:
        optimiser = torch.optim.SGD(model.parameters(), 7e-3, momentum=0.9, weight_decay=1e-4)
    else:
        backbone = [p for name, p in model.named_parameters() if "encoder." in name]
        heads = [p for name, p in model.named_parameters() if "encoder." not in name]
        optimiser = torch.optim.AdamW(groups or [{"params": backbone, "lr": 5e-4}, {"params": heads}], 2e-3, fused=True)
    settings = asdict(recipe) | {"epochs": epochs, "batch": batch, "seed": schedule.seed, "images": images}
    if schedule.minutes:
        settings["minutes"] = schedule.minutes
    length = loop.Length(epochs and epochs * math.ceil(images / batch), schedule.minutes and 60 * schedule.minutes)
    steps = loop.train(
        model, optimiser, batch_at, loss_of, length, checkpoint_of(output), settings, schedule.report, feed, augment
    )
    return {"shiplab": recipe.kind, "format_version": "1", "training": json.dumps(settings | {"steps": steps})}


def run(
    recipe: Recipe,
    schedule: Schedule,
    model: Any,
    loss_of: Callable[..., Any],
    labelled: Sequence[Any],
    patch: Callable[..., tuple[np.ndarray, ...]],
    output: Path,
    outputs: list[str],
    groups: list[dict[str, Any]] | None = None,
) -> Path:
    """Train on `patch(item, size, rng)` of each labelled item in shuffled epochs, and export."""
    import torch

    from shiplab.training.export import export_onnx

    batch = schedule.batch or recipe.batch
    steps_an_epoch = math.ceil(len(labelled) / batch)

    def batch_at(step: int) -> list[np.ndarray]:
        """The last batch of an epoch wraps round, because batch normalisation fails on a batch of one."""
        epoch, place = divmod(step, steps_an_epoch)
        order = np.random.default_rng([schedule.seed, 0, epoch]).permutation(len(labelled))
        rng = np.random.default_rng([schedule.seed, 1, step])
        size = recipe.patch_sizes[step % len(recipe.patch_sizes)]
        picks = order.take(range(place * batch, (place + 1) * batch), mode="wrap")
        return [np.stack(part) for part in zip(*(patch(labelled[i], size, rng) for i in picks), strict=True)]

    notes = fit(recipe, schedule, model, loss_of, batch_at, len(labelled), output, groups=groups)
    example = torch.zeros(1, batch_at(0)[0].shape[3], *recipe.patch_sizes[0][::-1])
    export_onnx(model, output, notes, example, outputs)
    return output
