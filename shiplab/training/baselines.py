"""`shiplab train detector --recipe ssd|faster-rcnn`: the speed paper's rivals, on the bundled detector's data."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shiplab.errors import check_choice
from shiplab.formats.classes import Classes
from shiplab.media.files import PathLike
from shiplab.training.detector_run import training_pictures
from shiplab.training.mosaics import Mosaics
from shiplab.training.runner import AS_THE_RECIPE, Recipe, Schedule, device_of, fit, guarded, starts_fresh
from shiplab.vision.exports import BASELINE

RECIPES = ("ssd", "faster-rcnn")
_RATE = 1e-4
_GREY = 114
# The training patches, and the exported input. SSD stretches a whole picture, so it is taught wide and square ones.
_SSD_SIZES = ((532, 300), (300, 300)), (300, 300)
_FASTER_RCNN_SIZES = {"cuda": (((800, 800),), (1344, 800)), "cpu": (((320, 320),), (544, 320))}


def without_doubtful(image: np.ndarray, ships: np.ndarray) -> np.ndarray:
    """A patch with grey over the boxes that count neither way, which torchvision's models would learn as background."""
    hidden = np.zeros(image.shape[:2], bool)
    for counts in (0, 1):
        for left, top, right, bottom in np.rint(ships[ships[:, 4] == counts, :4] + 0.5).astype(int):
            hidden[top:bottom, left:right] = not counts
    return np.where(hidden[..., None], np.uint8(_GREY), image)


def train_baseline(
    sources: Sequence[PathLike] = (),
    output: PathLike = "baseline.onnx",
    schedule: Schedule = AS_THE_RECIPE,
    *,
    recipe: str = "ssd",
    pretrained: bool = True,
    teacher: str | None = None,
    classes: Classes = None,
    force: bool = False,
) -> Path:
    """Train SSD300 or Faster R-CNN as `train_detector` trains its own, and write an ONNX file for `--detector`.

    They start from ImageNet's weights unless `pretrained` is False. Running it again resumes.
    """
    check_choice("--recipe", recipe, RECIPES)
    with guarded("detector", output, schedule, sources, force) as output:
        import torch

        from shiplab.training.baseline_networks import BaselineNetwork
        from shiplab.training.export import save_onnx, traced
        from shiplab.training.layers import relight

        patch_sizes, input_size = _SSD_SIZES if recipe == "ssd" else _FASTER_RCNN_SIZES[device_of(schedule)]
        plan = Recipe(BASELINE, recipe, 20, 8, patch_sizes)
        model = BaselineNetwork(recipe, pretrained, pretrained and starts_fresh(output, schedule))
        pictures = training_pictures(sources, output, schedule, teacher, classes, force)
        mosaics = Mosaics(pictures)

        def batch_at(step: int) -> list[np.ndarray]:
            rng = np.random.default_rng([schedule.seed, 1, step])
            size = patch_sizes[step % len(patch_sizes)]
            patches = [mosaics.patch(size, rng)[:2] for _ in range(schedule.batch or plan.batch)]
            return [np.stack([without_doubtful(*patch) for patch in patches]), np.stack([p[1] for p in patches])]

        groups = [{"params": [p for p in model.parameters() if p.requires_grad], "lr": _RATE}]
        notes = fit(plan, schedule, model, model.loss, batch_at, len(pictures), output, groups=groups, augment=relight)
        example = torch.rand(1, 3, *input_size[::-1])
        network = traced(model, example, ["boxes", "scores"], any_size=False)
        save_onnx(network, output, notes | {"recipe": recipe, "names": "{0: 'ship'}"})
    return output
