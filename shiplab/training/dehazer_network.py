"""The dehazing networks. Both run in full precision: half precision cannot hold 256 grey levels."""

import torch
from torch import nn
from torch.nn import functional

from shiplab.training.layers import block, normalise


class AirlightNetwork(nn.Module):
    """From `dehazers.summarise` to transmission at a quarter of its size, the airlight, and a logit for haze."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(block(12, 24, 2, 2), block(24, 40, 3, 2), block(40, 40, 3))
        self.coarse = nn.Sequential(block(40, 64, 3, 2), block(64, 96, 3, 2), block(96, 96, 3))
        self.whole = nn.Sequential(nn.Conv2d(2 * 96 + 3 * 9, 160, 1), nn.SiLU(), nn.Conv2d(160, 96, 1), nn.SiLU())
        self.globals = nn.Conv2d(96, 5, 1)
        self.spread = nn.Sequential(block(96 + 18, 48, 3), block(48, 32, 3))
        self.local = nn.Sequential(block(32 + 40, 24, 1), nn.Conv2d(24, 1, 3, padding=1, padding_mode="replicate"))

    def forward(self, summary: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """(n, 1, 16, 16), (n, 3, 1, 1) and (n, 1, 1, 1)."""
        with torch.autocast(summary.device.type, enabled=False):
            levels = normalise(summary)
            fine = self.fine(torch.cat([levels, (summary[:, 6:] - summary[:, 3:6] + 2).log() - 2], 1))
            coarse = self.coarse(fine)
            pooled = [f(x, (2, 3), True) for x in (coarse, levels) for f in (torch.mean, torch.amax)] + [
                levels.amin((2, 3), True)
            ]
            whole = self.whole(torch.cat(pooled, 1))
            overall, extremes = self.globals(whole), functional.max_pool2d(torch.cat([levels, -levels], 1), 16)
            spread = functional.interpolate(
                self.spread(torch.cat([coarse + whole, extremes], 1)), scale_factor=4.0, mode="bilinear"
            )
            transmission = 0.08 + 0.92 * (overall[:, 4:] + 0.3 * self.local(torch.cat([spread, fine], 1))).sigmoid()
            return transmission, 215 + 30 * overall[:, :3], 3 * overall[:, 3:4]


def _error_db(restored: torch.Tensor, clear: torch.Tensor) -> torch.Tensor:
    """Each picture's log squared error, so that the loss follows mean PSNR."""
    return ((restored - clear.permute(0, 3, 1, 2)).square().mean((1, 2, 3)) + 12).log()


def airlight_loss(
    output: tuple[torch.Tensor, ...], hazy: torch.Tensor, clear: torch.Tensor, truth: torch.Tensor
) -> torch.Tensor:
    """The restored summary's error and the transmission's on hazy pictures, and telling those from clear ones."""
    transmission, airlight = functional.interpolate(output[0], scale_factor=4.0, mode="bilinear"), output[1]
    restored = (hazy.permute(0, 3, 1, 2)[:, :3] - airlight) / transmission + airlight
    is_hazy = (truth.mean((1, 2)) < 1).float()
    error = _error_db(restored, clear[..., :3]) + 4 * (transmission[:, 0].log() - truth.log()).abs().mean((1, 2))
    return (is_hazy * error).mean() + 2 * functional.binary_cross_entropy_with_logits(output[2].flatten(), is_hazy)


class AodNetwork(nn.Module):
    """AOD-Net's five convolutions, and e-AOD-Net's gain and bias from the statistics of its result."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv2d(inputs, 3, size, padding=size // 2, padding_mode="replicate")
            for inputs, size in ((3, 1), (3, 3), (6, 5), (6, 7), (12, 3))
        )
        for layer, start in zip(self.layers, (0.3, 0.3, 0.3, 0.3, 1.5), strict=True):
            layer.bias.data.fill_(start)  # with three channels, one dead unit is a third of the network
        self.tone = nn.Sequential(nn.Conv2d(12, 48, 1), nn.SiLU(), nn.Conv2d(48, 48, 1), nn.SiLU(), nn.Conv2d(48, 4, 1))

    def restore(self, image: torch.Tensor) -> torch.Tensor:
        """J = K I - K + 1, on a 0-1 scale."""
        first = self.layers[0](image).relu()
        second = self.layers[1](first).relu()
        third = self.layers[2](torch.cat([first, second], 1)).relu()
        fourth = self.layers[3](torch.cat([second, third], 1)).relu()
        k = self.layers[4](torch.cat([first, second, third, fourth], 1)).relu()
        return k * image - k + 1

    def forward(self, rgb: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """AOD-Net's picture, the gain (n, 1, 1, 1) and the bias (n, 3, 1, 1), on a 0-255 scale."""
        with torch.autocast(rgb.device.type, enabled=False):
            plain = self.restore(rgb / 255)
            mean = plain.mean((2, 3), True)
            spread = (plain - mean).abs().mean((2, 3), True)
            tone = self.tone(
                4
                * torch.cat([mean - 0.5, 3 * spread - 0.4, plain.amin((2, 3), True), plain.amax((2, 3), True) - 0.9], 1)
            )
            gain = tone[:, :1].exp()
            return 255 * plain, gain, 255 * (0.3 * tone[:, 1:] + mean * (1 - gain))


def aod_loss(
    output: tuple[torch.Tensor, ...], hazy: torch.Tensor, clear: torch.Tensor, truth: torch.Tensor
) -> torch.Tensor:
    """The error before and after gain and bias, so that one network serves as both AOD-Net and e-AOD-Net."""
    plain, gain, bias = output
    return (_error_db(plain, clear) + 2 * _error_db(gain * plain + bias, clear)).mean()
