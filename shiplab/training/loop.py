"""The one training loop: seeded, resumable, on the CPU or CUDA."""

import json
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from shiplab.errors import InputError
from shiplab.media.executor import imap
from shiplab.media.files import atomic
from shiplab.training.depthwise import speed_up_depthwise

_CHECKPOINT_EVERY_S = 60


def _save(path: Path, model: torch.nn.Module, optimiser: torch.optim.Optimizer, notes: dict[str, str]) -> None:
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
    with atomic(path, durable=True) as partial:
        save_file({name: value.detach().cpu().contiguous() for name, value in tensors.items()}, partial, notes)


def restore(path: Path, model: torch.nn.Module, optimiser: torch.optim.Optimizer | None = None) -> dict[str, str]:
    """Load a checkpoint into the model, and the optimiser if given. Returns the checkpoint's notes."""
    try:
        with safe_open(path, "pt") as file:
            tensors, notes = {name: file.get_tensor(name) for name in file.keys()}, file.metadata()  # noqa: SIM118
        model.load_state_dict({n.removeprefix("model/"): v for n, v in tensors.items() if n.startswith("model/")})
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
    return dict(notes)


def train(
    model: torch.nn.Module,
    optimiser: torch.optim.Optimizer,
    batch_at: Callable[[int], Sequence[np.ndarray]],
    loss_of: Callable[..., torch.Tensor],
    steps: int,
    checkpoint: Path,
    settings: dict[str, Any],
    report: Callable[[int, int, float], None] | None = None,
) -> None:
    """Train for `steps`, with a short warm-up and a cosine decay to a hundredth of each group's rate.

    `batch_at(step)` gives images (n, h, w, 3) and the loss's other arguments. It depends on the step alone, so a run
    resumed from `checkpoint` ends where an unbroken one would. `settings` identify the run and hold its `seed`.
    """
    device = next(model.parameters()).device
    peak_rates = [group["lr"] for group in optimiser.param_groups]
    identity, first = json.dumps(settings, sort_keys=True), 0
    if checkpoint.exists():
        notes = restore(checkpoint, model, optimiser)
        if notes.get("settings") != identity:
            raise InputError(f"{checkpoint}: is from a run with other settings. Delete it or choose another output.")
        first = int(notes["step"])
    half = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    speed_up_depthwise(model)
    model.train()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d) and not layer.weight.requires_grad:
            layer.eval()
    saved_at, losses = time.monotonic(), []
    for step, batch in enumerate(imap(batch_at, range(first, steps), "Training"), first):
        torch.manual_seed(settings["seed"] * 1_000_003 + step)
        decay = 0.01 + 0.99 * (1 + math.cos(math.pi * step / steps)) / 2
        for group, peak in zip(optimiser.param_groups, peak_rates, strict=True):
            group["lr"] = peak * decay * min(1, (step + 1) / (1 + 0.02 * steps))
        images, *targets = (torch.from_numpy(array).to(device) for array in batch)
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            output = model(images.permute(0, 3, 1, 2).float())
        loss = loss_of(output, *targets)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
        optimiser.step()
        losses.append(loss.item())
        if step + 1 == steps or time.monotonic() - saved_at > _CHECKPOINT_EVERY_S:
            _save(checkpoint, model, optimiser, {"settings": identity, "step": str(step + 1)})
            if report:
                report(step + 1, steps, float(np.mean(losses)))
            saved_at, losses = time.monotonic(), []
    model.eval()
