"""The unconditional U-Net (the paper's figures 2 and 3). It never sees the frame."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .presets import Preset
from .schedule import SIGNAL, STEPS

_FREQUENCIES = 16
# The output estimates a standard normal variable. Bounded, it cannot feed on itself, whatever it is shown.
_MOST_VELOCITY = 8.0
_HEAD = 32  # channels of an attention head


def _norm(preset: Preset, width: int) -> nn.Module:
    return nn.BatchNorm2d(width) if preset.batch_norm else nn.Identity()


def _silent(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    """A layer that starts by adding nothing, which keeps the first steps of training stable."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def _padded(features: Tensor, multiple: int) -> Tensor:
    lines, samples = features.shape[2:]
    return functional.pad(features, (0, -samples % multiple, 0, -lines % multiple), mode="replicate")


class ResBlock(nn.Module):
    def __init__(self, preset: Preset, width: int, embedding: int) -> None:
        super().__init__()
        self.first = nn.Sequential(_norm(preset, width), nn.SiLU(), nn.Conv2d(width, width, 3, padding=1))
        self.time = nn.Linear(embedding, width)
        self.second = nn.Sequential(
            _norm(preset, width),
            nn.SiLU(inplace=True),
            nn.Dropout(preset.dropout),
            _silent(nn.Conv2d(width, width, 3, padding=1)),
        )

    def forward(self, features: Tensor, time: Tensor) -> Tensor:
        # In place, since fresh memory of a tile's size costs as much as the sums do.
        return self.second(self.first(features).add_(self.time(time)[:, :, None, None])).add_(features)


class Attention(nn.Module):
    """Self-attention inside square windows, so that its cost grows as the area does."""

    def __init__(self, width: int, window: int) -> None:
        super().__init__()
        self.window = window
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = _silent(nn.Linear(width, width))

    def forward(self, features: Tensor) -> Tensor:
        """Windows of one size go together: the whole ones, and those that the far edges cut."""
        return torch.cat(
            [torch.cat([*map(self._attend, self._split(rows, 3))], 3) for rows in self._split(features, 2)], 2
        )

    def _split(self, features: Tensor, axis: int) -> tuple[Tensor, ...]:
        size = features.shape[axis]
        return features.split(size - size % self.window or size, axis)

    def _attend(self, features: Tensor) -> Tensor:
        high, wide = (min(self.window, size) for size in features.shape[2:])
        windows = features.unflatten(3, (-1, wide)).unflatten(2, (-1, high)).permute(0, 2, 4, 3, 5, 1)
        cells = self.project(windows.flatten(3, 4).flatten(0, 2))
        query, key, value = cells.unflatten(2, (3, -1, _HEAD)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        change = self.out(mixed).reshape(windows.shape).permute(0, 5, 1, 3, 2, 4)
        return features + change.reshape(features.shape)


class UNet(nn.Module):
    def __init__(self, preset: Preset) -> None:
        super().__init__()
        widths, embedding = preset.widths, 2 * preset.widths[0]

        def layer(width: int) -> nn.ModuleList:
            return nn.ModuleList(ResBlock(preset, width, embedding) for _ in range(preset.blocks))

        self.embed = nn.Sequential(
            nn.Linear(2 * _FREQUENCIES, embedding), nn.SiLU(), nn.Linear(embedding, embedding), nn.SiLU()
        )
        self.head = nn.Conv2d(preset.channels, widths[0], 3, padding=1)
        self.encoder = nn.ModuleList(map(layer, widths))
        self.shrink = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairwise(widths))
        self.attention = Attention(widths[-1], preset.window)
        self.decoder = nn.ModuleList(map(layer, widths))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, 2) for fine, coarse in pairwise(widths))
        self.tail = _silent(nn.Conv2d(widths[0], preset.channels, 3, padding=1))

    def forward(self, noisy: Tensor, times: Tensor) -> Tensor:
        frequencies = torch.logspace(-3.2, -0.7, _FREQUENCIES).to(times.device)
        angles = times[:, None] * frequencies
        time = self.embed(torch.cat([angles.sin(), angles.cos()], dim=1))
        padded = _padded(noisy, 2 ** len(self.shrink))
        features, skips = self.head(padded.contiguous(memory_format=torch.channels_last)), []
        for depth, blocks in enumerate(self.encoder):
            if depth:
                skips.append(features)
                features = self.shrink[depth - 1](features)
            for block in blocks.children():
                features = block(features, time)
        features = self.attention(features).contiguous(memory_format=torch.channels_last)
        for depth, blocks in reversed([*enumerate(self.decoder)]):
            for block in blocks.children():
                features = block(features, time)
            if depth:
                features = self.grow[depth - 1](features) + skips.pop()
        return self.tail(features)[:, :, : noisy.shape[2], : noisy.shape[3]].float()


def gaussian_denoiser(noisy: Tensor, time: int) -> Tensor:
    """The exact x0|t if z is standard normal and each pixel stands alone."""
    return math.sqrt(SIGNAL[time]) * noisy


class Denoiser(nn.Module):
    """x0|t from x_t (equation 4), and the loss that teaches it."""

    def __init__(self, preset: Preset) -> None:
        super().__init__()
        self.preset = preset
        self.unet = UNet(preset).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, noisy: Tensor, time: int) -> Tensor:
        signal, noise = math.sqrt(SIGNAL[time]), math.sqrt(1 - SIGNAL[time])
        if self.preset.whitened and time == STEPS:  # pure noise, in which there is nothing to find
            return gaussian_denoiser(noisy, time)
        seen = self.preset.channels
        with self.precision():
            times = torch.tensor([time], device=noisy.device)
            # One draw at a time keeps more of its features in the cache.
            output = torch.cat([self.unet(draw, times) for draw in noisy[:, :seen].split(1)])
        if not self.preset.whitened:
            return (noisy - noise * output) / signal
        clean = gaussian_denoiser(noisy, time)
        clean[:, :seen] -= noise * output.clamp(-_MOST_VELOCITY, _MOST_VELOCITY)
        return clean

    def loss(self, clean: Tensor, times: Tensor, noise: Tensor) -> Tensor:
        power = torch.from_numpy(SIGNAL).to(clean)[times, None, None, None]
        output = self.unet(power.sqrt() * clean + (1 - power).sqrt() * noise, times)
        if not self.preset.whitened:
            return functional.mse_loss(output, noise)
        errors = (output - (power.sqrt() * noise - (1 - power).sqrt() * clean)).square().mean((0, 2, 3))
        worth = 0.6 ** torch.arange(len(errors), device=clean.device)  # later components hold less
        return errors @ worth / worth.sum()

    def precision(self) -> torch.autocast:
        """bfloat16 is twice as fast where a processor has it, and far slower where it has not."""
        halved = self.preset.whitened and torch.cpu.get_capabilities().get("avx512_bf16", False)
        return torch.autocast("cpu", torch.bfloat16, enabled=halved)
