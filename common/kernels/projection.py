"""y = Ux and x = U'y on the 16 blocks of a group."""

from typing import NamedTuple

import numpy as np

from .simd.jit import inline, kernel
from .simd.memory import SPAN, ZEROS, item, load, load_across, load_span, store, store_across
from .simd.vectors import cast, fma, most, where

BLOCK = 256


class Stages(NamedTuple):
    """A matrix as a product of stages. In each, a cell's targets are its weights times its sources."""

    sources: np.ndarray  # (stage, cell, source)
    weights: np.ndarray  # (stage, cell, source, target)
    targets: np.ndarray  # (stage, cell, target), four at a time

    def transposed(self) -> "Stages":
        parts = self.targets, self.weights.transpose(0, 1, 3, 2), self.sources
        return Stages(*(array[::-1].copy() for array in parts))


@inline
def _apply_stage(
    stages: Stages, stage: int, source: tuple[np.ndarray, np.ndarray], target: tuple[np.ndarray, np.ndarray]
) -> None:
    sources, weights, targets = stages.sources[stage], stages.weights[stage], stages.targets[stage]
    for cell in range(len(sources)):
        for i in range(0, targets.shape[1], 4):
            a = b = c = d = load_span(ZEROS)
            for first in range(0, sources.shape[1], 4):
                for j in range(first, first + 4):
                    x = load_across(source[0], source[1], item(sources, cell, j))
                    a = fma(x, item(weights, cell, j, i), a)
                    b = fma(x, item(weights, cell, j, i + 1), b)
                    c = fma(x, item(weights, cell, j, i + 2), c)
                    d = fma(x, item(weights, cell, j, i + 3), d)
            store_across(a, target[0], target[1], item(targets, cell, i))
            store_across(b, target[0], target[1], item(targets, cell, i + 1))
            store_across(c, target[0], target[1], item(targets, cell, i + 2))
            store_across(d, target[0], target[1], item(targets, cell, i + 3))


@kernel
def project(stages: Stages, components: np.ndarray, spare: np.ndarray) -> None:
    """Multiply each block of each component by the stages, in place."""
    for k in range(0, len(components), SPAN):
        source = components[k], components[min(k + SPAN, len(components)) - 1]
        target = spare[0], spare[1]
        if len(stages.sources) % 2:  # the stages go back and forth, and have to end at home
            for row in range(BLOCK):
                store_across(load_across(source[0], source[1], row), target[0], target[1], row)
            source, target = target, source
        for stage in range(len(stages.sources)):
            _apply_stage(stages, stage, source, target)
            source, target = target, source


@kernel
def fill_holes(places: np.ndarray, components: np.ndarray, spare: np.ndarray) -> None:
    """Give an absent pixel the mean of the smallest aligned square around it that has any pixel."""
    sums, counts = spare[0], spare[1]
    for k in range(len(components)):
        component = components[k]
        for pixel in range(BLOCK):
            present = load(places, 0, pixel) >= 0
            store(where(present, load(component, pixel), 0), sums, pixel)
            store(where(present, cast(1, np.float32), 0), counts, pixel)
        for half in (1, 2, 4, 8):
            for line in range(0, 16, 2 * half):
                for corner in range(16 * line, 16 * line + 16, 2 * half):
                    quarters = corner, corner + half, corner + 16 * half, corner + 17 * half
                    summed = count = cast(0, np.float32)
                    for quarter in quarters:
                        summed, count = summed + load(sums, quarter), count + load(counts, quarter)
                    mean = summed / most(count, 1)
                    for quarter in quarters:
                        empty = load(counts, quarter) == 0
                        for row in range(quarter, quarter + 16 * half, 16):
                            for pixel in range(row, row + half):
                                store(where(empty, mean, load(component, pixel)), component, pixel)
                    store(summed, sums, corner)
                    store(count, counts, corner)
