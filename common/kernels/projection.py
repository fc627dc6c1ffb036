"""y = Ux and x = U'y on the 16 blocks of a group."""

from typing import NamedTuple

import numpy as np

from .jit import kernel, part
from .memory import item, load, store
from .vectors import cast, fma, most, where

BLOCK = 256


class Stages(NamedTuple):
    """A matrix as a product of stages. In each, a cell's targets are its weights times its sources."""

    sources: np.ndarray  # (stage, cell, source)
    weights: np.ndarray  # (stage, cell, source, target)
    targets: np.ndarray  # (stage, cell, target), four at a time

    def transposed(self) -> "Stages":
        parts = self.targets, self.weights.transpose(0, 1, 3, 2), self.sources
        return Stages(*(array[::-1].copy() for array in parts))


@part
def _apply_stage(stages: Stages, stage: int, source: np.ndarray, target: np.ndarray) -> None:
    sources, weights, targets = stages.sources[stage], stages.weights[stage], stages.targets[stage]
    for cell in range(len(sources)):
        for i in range(0, targets.shape[1], 4):
            a = b = c = d = cast(0, np.float32)
            for first in range(0, sources.shape[1], 4):
                for j in range(first, first + 4):
                    x = load(source, item(sources, cell, j))
                    a = fma(x, item(weights, cell, j, i), a)
                    b = fma(x, item(weights, cell, j, i + 1), b)
                    c = fma(x, item(weights, cell, j, i + 2), c)
                    d = fma(x, item(weights, cell, j, i + 3), d)
            store(a, target, item(targets, cell, i))
            store(b, target, item(targets, cell, i + 1))
            store(c, target, item(targets, cell, i + 2))
            store(d, target, item(targets, cell, i + 3))


@kernel
def project(stages: Stages, components: np.ndarray, spare: np.ndarray) -> None:
    """Multiply each block of each component by the stages, in place."""
    last = len(stages.sources) - 1
    for k in range(len(components)):
        source = component = components[k]
        for stage in range(last + 1):
            target = component if stage == last and stage > 0 else spare[stage & 1]
            _apply_stage(stages, stage, source, target)
            source = target
        if last == 0:
            for row in range(BLOCK):
                store(load(source, row), component, row)


@kernel
def fill_holes(places: np.ndarray, components: np.ndarray, spare: np.ndarray) -> None:
    """Give an absent pixel the mean of the smallest aligned square around it that has any pixel."""
    sums, counts = spare[0], spare[1]
    for k in range(len(components)):
        component = components[k]
        for pixel in range(BLOCK):
            store(load(component, pixel), sums, pixel)
            store(where(load(places, 0, pixel) >= 0, cast(1, np.float32), 0), counts, pixel)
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
