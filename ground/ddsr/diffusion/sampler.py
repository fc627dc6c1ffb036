"""The reverse diffusion (Algorithms 1 and 2), on noise that belongs to the pixel and not to the tile."""

from collections.abc import Callable, Container, Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from .corrections import CubeRelated, Simple
from .schedule import STEPS

Denoise = Callable[[Tensor, int], Tensor]
CELL = 32  # tiles start at multiples of this, as do JPEG's blocks and the windows of attention


@torch.inference_mode()
def sample(
    denoise: Denoise,
    correction: Simple,
    noises: Iterator[Tensor],
    times: Sequence[int],
    corrected: Container[int] = range(STEPS + 1),
    by_cube: CubeRelated | None = None,
) -> Tensor:
    """x0, from a walk that is corrected at the times in `corrected`. A cube has the first and last word."""
    noisy = next(noises)
    for time, earlier in pairwise(times):
        clean = denoise(noisy, time)
        fresh = next(noises) if earlier else torch.zeros_like(noisy)
        if time in corrected:
            clean = correction.correct(by_cube(clean) if by_cube else clean, time, earlier)
            clean = by_cube(clean) if by_cube else clean
            noisy = correction.step(noisy, clean, fresh, time, earlier)
        else:
            noisy = Simple.step(correction, noisy, clean, fresh, time, earlier)
    return noisy


def mirrored_noises(
    seed: int, pair: int, components: int, lines: range, samples: range, device: torch.device
) -> Iterator[Tensor]:
    """Fields of (2, components, lines, samples), the second the negative of the first.

    In the mean of such a pair the noise cancels as far as the walk is linear, so two samples do the work
    of many.
    """
    cells = [
        [np.random.default_rng([seed, pair, top, left]) for left in samples[::CELL]] for top in lines[::CELL]
    ]
    while True:
        field = np.block(
            [[cell.standard_normal((components, CELL, CELL), np.float32) for cell in row] for row in cells]
        )
        noise = torch.from_numpy(field[:, : len(lines), : len(samples)]).to(device)
        yield torch.stack([noise, -noise])
