"""The one training loop: seeded, resumable, on the CPU or CUDA."""

import itertools
import json
import math
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from shiplab.errors import InputError
from shiplab.media.files import atomic
from shiplab.training.depthwise import speed_up_depthwise
from shiplab.training.feeding import BatchAt, batches
from shiplab.training.layers import fast_precision

_CHECKPOINT_EVERY_S = 60
_WARM_UP_SHARE = 0.02


@dataclass(frozen=True, slots=True)
class Length:
    """A run ends after its steps or its seconds, whichever come first."""

    steps: int | None = None
    seconds: float | None = None

    def share(self, steps: int, seconds: float) -> float:
        """How much of the run is done."""
        return max(steps / (self.steps or math.inf), seconds / (self.seconds or math.inf))


def _save(path: Path, model: torch.nn.Module, optimiser: torch.optim.Optimizer, notes: dict[str, str]) -> None:
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
    with atomic(path, durable=True) as partial:
        save_file({name: value.detach().cpu().contiguous() for name, value in tensors.items()}, partial, notes)


def notes_in(path: Path) -> dict[str, str]:
    """The notes of a checkpoint to be resumed. Any other file is refused, because the run would replace it."""
    with suppress(OSError, SafetensorError), safe_open(path, "pt") as file:
        if "settings" in (notes := file.metadata() or {}):
            return dict(notes)
    raise InputError(f"{path}: is not a shiplab checkpoint, and the run would replace it. Choose another -o.")


def restore(path: Path, model: torch.nn.Module, optimiser: torch.optim.Optimizer | None = None) -> dict[str, str]:
    """Load a checkpoint into the model, and the optimiser if given. Returns the checkpoint's notes."""
    try:
        with safe_open(path, "pt") as file:
            tensors, notes = {name: file.get_tensor(name) for name in file.keys()}, file.metadata()  # noqa: SIM118
        weights = {n.removeprefix("model/"): v for n, v in tensors.items() if n.startswith("model/")}
        optional = getattr(model, "optional_parts", ())  # those that a checkpoint may lack
        model.load_state_dict({n: v for n, v in model.state_dict().items() if n.startswith(optional)} | weights)
    except (OSError, SafetensorError, RuntimeError) as error:
        raise InputError(f"{path}: is not a checkpoint of this network. Check --encoder and --recipe.") from error
    if optimiser is not None:
        state: dict[int, dict[str, torch.Tensor]] = {}
        for name in (n for n in tensors if n.startswith("optimiser/")):
            _, index, key = name.split("/")
            state.setdefault(int(index), {})[key] = tensors[name]
        optimiser.load_state_dict({"state": state, "param_groups": optimiser.state_dict()["param_groups"]})
        for parameter, values in optimiser.state.items():  # fused optimisers need the parameter's memory layout
            values.update({k: torch.empty_like(parameter).copy_(v) for k, v in values.items() if v.ndim == 4})
    return dict(notes or {})


def _on(device: torch.device, part: Any) -> torch.Tensor:
    """An array or tensor on the device. From pinned memory, the copy does not wait for the last step to end."""
    tensor = torch.as_tensor(part)
    if device.type == "cuda" and not tensor.is_cuda:
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def train(
    model: torch.nn.Module,
    optimiser: torch.optim.Optimizer,
    batch_at: BatchAt,
    loss_of: Callable[..., torch.Tensor],
    length: Length,
    checkpoint: Path,
    settings: dict[str, Any],
    report: Callable[[int, int, float], None] | None = None,
    feed: str = "threads",
    augment: Callable[[torch.Tensor], torch.Tensor] | None = None,
) -> int:
    """Train with a short warm-up and a cosine decay to a hundredth of each group's rate. Returns the steps taken.

    `batch_at(step)` gives images (n, h, w, 3) and the loss's other arguments, as arrays or tensors. It depends on the
    step alone, so a run of so many steps resumed from `checkpoint` ends where an unbroken one would. `settings`
    identify the run and hold its `seed`. `feed` is as in `feeding.batches`. `augment` changes the images on the device,
    where they are floats of shape (n, 3, h, w).
    """
    device = next(model.parameters()).device
    peak_rates = [group["lr"] for group in optimiser.param_groups]
    identity = json.dumps(settings, sort_keys=True)
    step, spent_s = 0, 0.0
    if checkpoint.exists():
        notes = restore(checkpoint, model, optimiser)
        if notes.get("settings") != identity:
            raise InputError(f"{checkpoint}: is from a run with other settings. Delete it or choose another output.")
        step, spent_s = int(notes["step"]), float(notes.get("seconds", 0))
    speed_up_depthwise(model)
    model.train()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d) and not layer.weight.requires_grad:
            layer.eval()
    saved_at = time.monotonic()
    started_at = saved_at - spent_s
    losses: list[torch.Tensor] = []
    done = length.share(step, spent_s)
    steps = () if done >= 1 else range(step, length.steps) if length.steps else itertools.count(step)
    with closing(batches(batch_at, steps, feed)) as coming:
        for batch in coming:
            torch.manual_seed(settings["seed"] * 1_000_003 + step)
            decay = 0.01 + 0.99 * (1 + math.cos(math.pi * done)) / 2
            warmth = min(1, (step + 1) / (1 + _WARM_UP_SHARE * (step / done if step else length.steps or 1000)))
            for group, peak in zip(optimiser.param_groups, peak_rates, strict=True):
                group["lr"] = peak * decay * warmth
            images, *targets = (_on(device, part) for part in batch)
            images = images.permute(0, 3, 1, 2).float()
            images = augment(images) if augment else images
            with fast_precision(device.type):
                output = model(images)
            loss = loss_of(output, *targets)
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            optimiser.step()
            losses.append(loss.detach())  # reading it now would wait for the GPU
            step += 1
            spent_s = time.monotonic() - started_at
            done = length.share(step, spent_s)
            if done >= 1 or time.monotonic() - saved_at > _CHECKPOINT_EVERY_S:
                _save(checkpoint, model, optimiser, {"settings": identity, "step": str(step), "seconds": str(spent_s)})
                if report:
                    report(step, max(round(step / done), step), float(torch.stack(losses).mean()))
                saved_at, losses = time.monotonic(), []
            if done >= 1:
                break
    model.eval()
    return step
