"""`shiplab train detector`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.formats.datasets import read_labels
from shiplab.media.files import PathLike
from shiplab.training.album import Picture, read_pictures
from shiplab.training.detector_scenes import render_scenes
from shiplab.training.mosaics import Mosaics
from shiplab.training.runner import LIGHT_ENCODER, Recipe, Schedule, device_of, fit, prepare, starts_fresh


def _pictures(sources: Sequence[PathLike], output: Path, schedule: Schedule, teacher: str | None) -> list[Picture]:
    """Photos, each as often as its source is named, and renders."""
    sets = {source: read_labels(source) for source in dict.fromkeys(sources)}
    labelled = [label for labels in sets.values() for label in labels]
    photos = read_pictures(labelled, schedule.renders)
    if teacher:
        from shiplab.training.teachers import complete_boxes, guess_surfaces

        photos = complete_boxes(photos, teacher, device_of(schedule))
    renders = render_scenes((), schedule.renders, output.with_suffix(".scenes"), schedule.seed, len(photos))
    if teacher:
        photos = guess_surfaces(photos, renders, device_of(schedule))
    by_label = dict(zip(map(id, labelled), photos, strict=True))
    return [by_label[id(label)] for source in sources for label in sets[source]] + renders


def _groups(model: Any, rate: float) -> list[dict[str, Any]]:
    """The heads learn fastest, then the encoder. The checker's trunk must keep what DINOv2 knows of real scenes."""

    def named(start: str | tuple[str, ...], wanted: bool = True) -> list[Any]:
        return [p for name, p in model.named_parameters() if name.startswith(start) == wanted]

    groups = [
        {"params": named(("encoder.", "checker."), wanted=False), "lr": rate},
        {"params": named("encoder."), "lr": 0.35 * rate},
    ]
    if checker := getattr(model, "checker", None):
        checker.trunk.requires_grad_(False)
        for depth, block in enumerate(checker.trunk.blocks[::-1]):
            groups.append({"params": list(block.requires_grad_().parameters()), "lr": 3e-5 * 0.8**depth})
        groups.append({"params": named(("checker.head.", "checker.norm.", "checker.marker.")), "lr": 4e-4})
    return [group | {"weight_decay": 0.04} for group in groups]


def teach(model: Any, pictures: Sequence[Picture], output: Path, schedule: Schedule, recipe: Recipe, rate: float) -> dict[str, str]:
    """Train on mosaics of the pictures. Returns the notes to export."""
    from shiplab.training.detector_loss import detection_loss
    from shiplab.training.layers import relight

    mosaics = Mosaics(pictures)

    def batch_at(step: int) -> list[np.ndarray]:
        rng = np.random.default_rng([schedule.seed, 1, step])
        patches = [mosaics.patch(recipe.patch_sizes[0], rng) for _ in range(schedule.batch or recipe.batch)]
        return [np.stack(part) for part in zip(*patches, strict=True)]

    loss_of = partial(detection_loss, checker=getattr(model, "checker", None))
    feed = "processes" if device_of(schedule) == "cuda" else "threads"
    groups = _groups(model, rate)
    return fit(recipe, schedule, model, loss_of, batch_at, len(pictures), output, groups=groups, feed=feed, augment=relight)
