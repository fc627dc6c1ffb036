"""Fitting U."""

from collections.abc import Callable

import numpy as np
import scipy.fft

from ...common.codec.blocks import SIDE
from ...common.kernels.projection import BLOCK, Stages

_BATCH = 1024


def dct(side: int) -> np.ndarray:
    """The two-dimensional DCT of a square, with a frequency in each row."""
    one = scipy.fft.dct(np.eye(side), norm="ortho", axis=0)
    return np.kron(one, one)


def dense(matrix: np.ndarray) -> Stages:
    rows = np.arange(BLOCK, dtype=np.int32).reshape(1, 1, BLOCK)
    return Stages(rows, np.ascontiguousarray(matrix.T, np.float32).reshape(1, 1, BLOCK, BLOCK), rows.copy())


def levelled(vectors: np.ndarray) -> np.ndarray:
    """Vectors that count alike, or the strongest would decide alone. Their means are set apart."""
    scaled = (vectors - vectors.mean(0)) / (vectors.std(0) + 1)
    scaled[:, 0::2] += 2
    scaled[:, 1::2] -= 2
    return scaled


def principal(vectors: np.ndarray) -> np.ndarray:
    """PCA, with the largest component in the first row."""
    scaled = levelled(vectors).astype(np.float64)
    return np.linalg.eigh(scaled @ scaled.T)[1][:, ::-1].T


def separable() -> Stages:
    """A start for a U that takes 32 multiply-adds an observation: a matrix for each line, then each column.

    They start as Haar's wavelets. From cosines the descent never finds rows as local, which code smaller.
    """
    haar = np.eye(1)
    while len(haar) < SIDE:
        haar = np.vstack([np.kron(haar, [1, 1]), np.kron(np.eye(len(haar)), [1, -1])]) / np.sqrt(2)
    pixels = np.arange(BLOCK, dtype=np.int32).reshape(SIDE, SIDE)
    places = np.array([pixels, pixels.T])
    return Stages(places, np.tile(haar.T, (2, SIDE, 1, 1)).astype(np.float32, order="C"), places.copy())


def _forward(stages: Stages, vectors: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    inputs = []
    for sources, weights, targets in zip(*stages, strict=True):
        inputs.append(vectors[sources])
        vectors = np.empty_like(vectors)
        vectors[targets] = weights.transpose(0, 2, 1) @ inputs[-1]
    return vectors, inputs


def descend(
    start: Stages,
    vectors: np.ndarray,
    rounds: int,
    random: np.random.Generator,
    advance: Callable[[int], None],
) -> Stages:
    """Turn each cell towards fewer bits, for which log(1 + 2 y**2) stands: Adam on the rotations."""
    stages, rows = start._replace(weights=start.weights.copy()), np.ascontiguousarray(vectors.T)
    first, second, identity = (
        np.zeros_like(stages.weights),
        np.zeros_like(stages.weights),
        np.eye(stages.weights.shape[2], dtype=np.float32),
    )
    rate = 0.03 / np.sqrt(len(identity))
    for done in range(1, rounds + 1):
        values, inputs = _forward(stages, rows[random.integers(len(rows), size=_BATCH)].T.copy())
        slopes, turns = values / (0.5 + values * values), np.empty_like(first)
        for stage in reversed(range(len(inputs))):
            back = stages.weights[stage] @ slopes[stages.targets[stage]]
            slopes[stages.sources[stage]] = back
            turns[stage] = inputs[stage] @ back.transpose(0, 2, 1)
        turns = turns - turns.swapaxes(2, 3)
        first += 0.1 * (turns - first)
        second += 0.01 * (turns * turns - second)
        turns = (
            first / (np.sqrt(second / (1 - 0.99**done)) + 1e-9) * np.float32(rate * (1 - done / rounds) / 2)
        )
        stages.weights[:] = np.linalg.solve(identity + turns, (identity - turns) @ stages.weights)
        advance(1)
    left, _, right = np.linalg.svd(stages.weights.astype(np.float64))
    return stages._replace(weights=(left @ right).astype(np.float32))


def by_energy(stages: Stages, vectors: np.ndarray) -> Stages:
    """The same U with its largest rows first, so that they are context for the others."""
    sizes = np.log1p(np.square(_forward(stages, vectors[:, :: vectors.shape[1] // 20000 + 1])[0])).mean(1)
    targets = stages.targets.copy()
    targets[-1] = np.argsort(np.argsort(-sizes, kind="stable"))[targets[-1]]
    return stages._replace(targets=targets)
