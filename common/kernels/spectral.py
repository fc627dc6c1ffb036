"""From a group's samples to its components, which are (component, pixel, lane)."""

from typing import TypeAlias

import numpy as np

from .jit import inline, kernel, part
from .memory import SPAN, ZEROS, item, load, load_span, store
from .tiles import Samples, fetch_share, load_tile
from .vectors import LANES, Vec, cast, fma, total, where

PANEL = 6  # rows of a matrix that a product works on at once
COMPONENT_PITCH = 258  # pixels, two of them spare, so that components fall in different cache sets
Sums: TypeAlias = tuple[Vec, Vec, Vec, Vec, Vec, Vec]  # of a panel


def panels(matrix: np.ndarray, start: np.ndarray | float = 0.0) -> np.ndarray:
    """A matrix as `multiply` takes it, with the value that each row's sum starts from."""
    padded = np.zeros((-(-len(matrix) // PANEL) * PANEL, matrix.shape[1] + 1), np.float32)
    padded[: len(matrix), 0] = start
    padded[: len(matrix), 1:] = matrix
    return np.ascontiguousarray(padded.reshape(-1, PANEL, padded.shape[1]).transpose(0, 2, 1))


@inline
def starts(matrix: np.ndarray, panel: int) -> Sums:
    zeros, at = load_span(ZEROS), panel * matrix.shape[1] * PANEL
    return (
        zeros + item(matrix, 0, 0, at),
        zeros + item(matrix, 0, 0, at + 1),
        zeros + item(matrix, 0, 0, at + 2),
        zeros + item(matrix, 0, 0, at + 3),
        zeros + item(matrix, 0, 0, at + 4),
        zeros + item(matrix, 0, 0, at + 5),
    )


@inline
def multiply(sums: Sums, matrix: np.ndarray, panel: int, count: int, source: np.ndarray, column: int) -> Sums:
    """Add a panel's first columns times the rows of `source`, in their order."""
    a, b, c, d, e, f = sums
    for j in range(count):
        x, at = load_span(source, j, column), (panel * matrix.shape[1] + j + 1) * PANEL
        a = fma(x, item(matrix, 0, 0, at), a)
        b = fma(x, item(matrix, 0, 0, at + 1), b)
        c = fma(x, item(matrix, 0, 0, at + 2), c)
        d = fma(x, item(matrix, 0, 0, at + 3), d)
        e = fma(x, item(matrix, 0, 0, at + 4), e)
        f = fma(x, item(matrix, 0, 0, at + 5), f)
    return a, b, c, d, e, f


@inline
def keep(sums: Sums, target: np.ndarray, panel: int, column: int) -> None:
    store(sums[0], target, panel * PANEL, column)
    store(sums[1], target, panel * PANEL + 1, column)
    store(sums[2], target, panel * PANEL + 2, column)
    store(sums[3], target, panel * PANEL + 3, column)
    store(sums[4], target, panel * PANEL + 4, column)
    store(sums[5], target, panel * PANEL + 5, column)


@part
def _decorrelate(
    basis: np.ndarray,
    tile: np.ndarray,
    components: np.ndarray,
    first: int,
    samples: Samples,
    ahead: np.ndarray,
) -> None:
    """Meanwhile the pixels `ahead` are fetched from memory."""
    bands, turns = basis.shape[1] - 1, LANES // SPAN * len(basis)
    for column in range(0, LANES, SPAN):
        for panel in range(len(basis)):
            fetch_share(samples, ahead, bands, column // SPAN * len(basis) + panel, turns)
            sums = multiply(starts(basis, panel), basis, panel, bands, tile, column)
            keep(sums, components, panel, first + column)


@inline
def _energy(rows: np.ndarray, row: int, first: int) -> Vec:
    energy = cast(0, np.float32)
    for column in range(first, first + LANES):
        value = load(rows, row, column)
        energy = fma(value, value, energy)
    return cast(energy, np.float64)


@part
def _centre(tile: np.ndarray, places: np.ndarray, mean: np.ndarray, offset: float) -> tuple[float, float]:
    """Subtract the mean and clear absent pixels. Gives the energy, and the energy left."""
    left = cross = cast(0, np.float64)
    pixels = 0
    for column in range(LANES):
        pixels += total(where(load(places, column) >= 0, 1, 0))
    power = 0.0
    for band in range(len(mean)):
        summed = energy = cast(0, np.float32)
        centre = item(mean, band)
        for column in range(LANES):
            value = load(tile, band, column) - centre
            if pixels < LANES * LANES:
                value = where(load(places, column) >= 0, value, 0)
            store(value, tile, band, column)
            summed, energy = summed + value, fma(value, value, energy)
        level = centre + offset
        left, cross = left + cast(energy, np.float64), fma(cast(summed, np.float64), level, cross)
        power += pixels * level * level
    return power + 2 * total(cross) + total(left), total(left)


@kernel
def analyse(
    samples: Samples,
    places: np.ndarray,
    mean: np.ndarray,
    basis: np.ndarray,
    tile: np.ndarray,
    components: np.ndarray,
) -> tuple[float, float, float]:
    """Fill `components`. Gives the samples' energy about 0, about the mean, and in the components."""
    power, centred, kept = 0.0, 0.0, cast(0, np.float64)
    for line in range(LANES):
        load_tile(samples, places[line], tile, len(mean))
        energies = _centre(tile, places[line], mean, samples.offset)
        power, centred = power + energies[0], centred + energies[1]
        _decorrelate(basis, tile, components, line * LANES, samples, places[min(line + 1, LANES - 1)])
        for component in range(len(basis) * PANEL):
            kept += _energy(components, component, line * LANES)
    return power, centred, total(kept)


@kernel
def orthonormalise(columns: np.ndarray, dots: np.ndarray) -> None:
    """Modified Gram-Schmidt in float64, in place. A column with next to nothing of its own becomes 0."""
    bands, count = columns.shape
    for k in range(count):
        square = 0.0
        for band in range(bands):
            square += columns[band, k] * columns[band, k]
        scale = 1 / np.sqrt(square) if square > 2.0**-10 else 0.0
        later = dots[: count - k - 1]
        later[:] = 0
        for band in range(bands):
            columns[band, k] *= scale
            own, row = columns[band, k], columns[band, k + 1 :]
            for j in range(len(later)):
                later[j] += own * row[j]
        for band in range(bands):
            own, row = columns[band, k], columns[band, k + 1 :]
            for j in range(len(later)):
                row[j] -= own * later[j]
