"""`shiplab train detector`: from labels and renders, or from a fixed camera's own frames."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.errors import InputError, check_range
from shiplab.formats.classes import Classes
from shiplab.formats.datasets import read_labels
from shiplab.media.files import PathLike, claim_run, expand
from shiplab.renderer.intake import as_mesh
from shiplab.renderer.mesh_files import MESH_SUFFIXES
from shiplab.training.album import Picture, read_pictures
from shiplab.training.detector_scenes import render_scenes, scene_paths
from shiplab.training.mosaics import Mosaics
from shiplab.training.runner import (
    AS_THE_RECIPE,
    LIGHT_ENCODER,
    Recipe,
    Schedule,
    checkpoint_of,
    device_of,
    fit,
    guarded,
    meshes_among,
    named_meshes,
    starts_fresh,
)
from shiplab.training.site import learn_site, site_frames
from shiplab.training.site_pictures import site_pictures
from shiplab.vision.checker import BUNDLED_CHECKER
from shiplab.vision.detector import load_detector
from shiplab.vision.network import BUNDLED, load_network

_RATE, _TUNING_RATE = 2e-3, 2e-4
_LEAST_TUNING_PATCHES = 2400  # however few the labelled frames
_SITE_PATCHES = 4000
_SITE_MINUTES = 7.0  # a slow machine stops sooner
_SITE_RENDERS = 100
_SAMPLES = 128
_GPU_PATCH, _CPU_PATCH = (448, 448), (384, 320)


def _renders(
    meshes: Sequence[PathLike], count: int, output: Path, seed: int, others: int, force: bool
) -> list[Picture]:
    check_range("--renders", count, 1, 1_000_000)
    ships = [as_mesh(path) for mesh in named_meshes(meshes) for path in expand(mesh, MESH_SUFFIXES)]
    folder = output.with_suffix(".scenes")
    settings = {"seed": seed, "meshes": [ship.fingerprint for ship in ships]}
    with claim_run("train detector", folder, "scenes.json", settings, scene_paths(folder, count), force=force):
        return render_scenes(ships, count, folder, seed, others)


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


def _network(recipe: Recipe, tuning: bool, pretrained: bool, checker: bool, fresh: bool) -> Any:
    from shiplab.training.checker_network import CheckedDetector, CheckerNetwork
    from shiplab.training.detector_files import read_checker, read_detector
    from shiplab.training.detector_network import DetectorNetwork
    from shiplab.training.layers import freeze_early_layers, freeze_statistics

    downloads = pretrained and fresh and not tuning
    if checker:
        model = CheckedDetector(recipe.network, downloads, CheckerNetwork(pretrained and not tuning))
    else:
        model = DetectorNetwork(recipe.network, downloads)
    if tuning:
        read_detector(BUNDLED / "detector.onnx", model)
        if checker:
            read_checker(BUNDLED / "detector.checker.onnx", model.checker)
        freeze_early_layers(model)
        freeze_statistics(model)
    return model


def _train(
    model: Any, pictures: Sequence[Picture], output: Path, schedule: Schedule, recipe: Recipe, tuning: bool
) -> Path:
    """Train on mosaics of the pictures, and write the network and any checker of its own."""
    from shiplab.training.detector_files import write_checker, write_detector
    from shiplab.training.detector_loss import detection_loss
    from shiplab.training.layers import relight

    mosaics = Mosaics(pictures)
    if tuning:
        recipe = replace(recipe, epochs=max(recipe.epochs, math.ceil(_LEAST_TUNING_PATCHES / max(len(pictures), 8))))

    def batch_at(step: int) -> list[np.ndarray]:
        rng = np.random.default_rng([schedule.seed, 1, step])
        patches = [mosaics.patch(recipe.patch_sizes[0], rng) for _ in range(schedule.batch or recipe.batch)]
        return [np.stack(part) for part in zip(*patches, strict=True)]

    checker = getattr(model, "checker", None)
    loss_of = partial(detection_loss, checker=checker)
    feed = "processes" if device_of(schedule) == "cuda" else "threads"
    groups = _groups(model, _TUNING_RATE if tuning else _RATE)
    notes = fit(
        recipe, schedule, model, loss_of, batch_at, len(pictures), output, groups=groups, feed=feed, augment=relight
    )
    if checker:
        beside = output.with_suffix(".checker.onnx")
        write_checker(checker, beside, notes)
        notes["checker"] = beside.name
    write_detector(model, output, notes, _samples(mosaics) if recipe.network == LIGHT_ENCODER else None)
    return output


def _samples(mosaics: Mosaics) -> Iterator[np.ndarray]:
    """Patches in every kind of light, which show the quantiser the range of each layer."""
    import torch

    from shiplab.training.layers import relight

    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    for _ in range(_SAMPLES):
        planes = torch.from_numpy(mosaics.patch(_CPU_PATCH, rng)[0]).permute(2, 0, 1)
        yield relight(planes[None].float())[0].permute(1, 2, 0).byte().numpy()


def training_pictures(
    sources: Sequence[PathLike], output: Path, schedule: Schedule, teacher: str | None, classes: Classes, force: bool
) -> list[Picture]:
    """Photos, each as often as its source is named, and renders."""
    meshes = meshes_among(sources)
    sets = {source: read_labels(source, classes) for source in dict.fromkeys(sources) if source not in meshes}
    labelled = [label for labels in sets.values() for label in labels]
    count = schedule.renders if meshes or not sources else 0
    photos = read_pictures(labelled, count)
    renders = _renders(meshes, count, output, schedule.seed, len(photos), force) if count or not photos else []
    if teacher and photos:
        from shiplab.training.teachers import complete_boxes, guess_surfaces

        photos = guess_surfaces(complete_boxes(photos, teacher, device_of(schedule)), renders, device_of(schedule))
    by_label = dict(zip(map(id, labelled), photos, strict=True))
    return [by_label[id(label)] for source in sources for label in sets.get(source, ())] + renders


def _add_notes(model: Path, notes: dict[str, str]) -> None:
    import onnx

    from shiplab.training.export import save_onnx

    network = onnx.load(model)
    save_onnx(network, model, {note.key: note.value for note in network.metadata_props} | notes)


def _adapt(pictures: list[Picture], output: Path, schedule: Schedule, recipe: Recipe, force: bool) -> None:
    """Train the bundled weights on a site's own pictures.

    Renders keep alive what it knows of other ships, and lend theirs to be pasted on the site's water and quays.
    """
    model = _network(recipe, tuning=True, pretrained=True, checker=False, fresh=False)
    pictures += _renders((), min(schedule.renders, _SITE_RENDERS), output, schedule.seed, len(pictures), force)
    if not (schedule.epochs or schedule.minutes):
        schedule = replace(schedule, epochs=math.ceil(_SITE_PATCHES / len(pictures)), minutes=_SITE_MINUTES)
    _train(model, pictures, output, schedule, recipe, tuning=True)
    _add_notes(output, {"checker": BUNDLED_CHECKER})
    checkpoint_of(output).unlink()  # the next run may have other frames, or keep other things


def train_detector(
    sources: Sequence[PathLike] = (),
    output: PathLike = "detector.onnx",
    schedule: Schedule = AS_THE_RECIPE,
    *,
    site: PathLike | None = None,
    keep: Collection[int] = (),
    from_scratch: bool = False,
    encoder: str | None = None,
    pretrained: bool = True,
    teacher: str | None = None,
    checker: bool = False,
    classes: Classes = None,
    force: bool = False,
) -> Path:
    """Train the detector and write an ONNX file for `--detector`. Running it again resumes.

    `sources` are label sets and meshes. Training goes on from the bundled weights, unless `from_scratch`, `encoder`,
    `pretrained` or the schedule asks for another start. `teacher` is a hub detector that completes the labels.
    `checker` also trains a checker, as MODEL.checker.onnx.

    `site` is one camera's video or frames, with no labels, which are trained on if there are no `sources`. Its scenery
    is remembered too: MODEL.scenery.jpg shows that, and `keep` gives the numbers there of any ships.
    """
    tuning = not (from_scratch or encoder or schedule.start_from) and pretrained
    if site and not sources and (checker or not tuning):
        raise InputError("--site alone goes on from the bundled weights. Give labels or meshes to train others.")
    if keep and not site:
        raise InputError("--keep numbers what --site found. Give --site too.")
    own_checker, sheet = (Path(output).with_suffix(suffix) for suffix in (".checker.onnx", ".scenery.jpg"))
    beside = [own_checker] * checker + [sheet] * bool(site)
    with guarded("detector", output, schedule, (sources, site), force, beside) as output:
        frames = site_frames(site) if site else []
        patch = _GPU_PATCH if device_of(schedule) == "cuda" else _CPU_PATCH
        recipe = Recipe("detector", encoder or LIGHT_ENCODER, 20, 8, (patch,))
        if sources or not site:
            model = _network(recipe, tuning, pretrained, checker, starts_fresh(output, schedule))
            pictures = training_pictures(sources, output, schedule, teacher, classes, force)
            _train(model, pictures, output, schedule, recipe, tuning)
        if site:
            network = load_network(output if sources else BUNDLED / "detector.onnx")
            learned = learn_site(frames, network, sheet, load_detector(teacher) if teacher else None, keep)
            if not sources:
                _adapt(site_pictures(frames, network, learned), output, schedule, recipe, force)
            _add_notes(output, {"site": learned.as_note()})
    return output
