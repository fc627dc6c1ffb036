"""Pixels that equal a neighbour in every band, as those of map-projected products do."""

import numpy as np

from .simd.jit import inline, kernel

LEFT, ABOVE = 1, 2


@inline
def _same(first: np.ndarray, second: np.ndarray) -> bool:
    """A look at two bands settles most pixels. The rest are compared without a branch."""
    same = (
        first[len(first) // 2] == second[len(first) // 2]
        and first[len(first) // 4] == second[len(first) // 4]
    )
    for band in range(len(first) if same else 0):
        same &= first[band] == second[band]
    return same


@kernel
def find_repeats(strip: np.ndarray, absent: np.ndarray, repeats: np.ndarray) -> None:
    for line in range(strip.shape[0]):
        for sample in range(strip.shape[1]):
            pixel = strip[line, sample]
            if absent[line, sample]:
                continue
            if sample and not absent[line, sample - 1] and _same(pixel, strip[line, sample - 1]):
                repeats[line, sample] = LEFT
            elif line and not absent[line - 1, sample] and _same(pixel, strip[line - 1, sample]):
                repeats[line, sample] = ABOVE


@kernel
def copy_repeats(strip: np.ndarray, repeats: np.ndarray) -> None:
    """No pixel of the first sample may repeat its left, and none of the first line the one above."""
    for line in range(strip.shape[0]):
        for sample in range(strip.shape[1]):
            kind = repeats[line, sample]
            if kind:
                source, target = strip[line - (kind == ABOVE), sample - (kind == LEFT)], strip[line, sample]
                for band in range(len(source)):
                    target[band] = source[band]
