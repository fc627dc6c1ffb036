"""Between a group's samples and its components, which are (component, pixel, lane)."""

import numpy as np

from .jit import inline, kernel, part
from .memory import SPAN, item, load, load_span, store
from .tiles import Samples, load_tile, store_tile
from .vectors import LANES, Vec, cast, fma, total, where

PANEL = 6  # rows of a matrix that a product works on at once
COMPONENT_PITCH = 258  # pixels, two of them spare, so that components fall in different cache sets
_ZEROS = np.zeros(LANES * SPAN, np.float32)


def panels(matrix: np.ndarray, start: np.ndarray | float = 0.0) -> np.ndarray:
    """A matrix as `multiply` takes it, with the value that each row's sum starts from."""
    padded = np.zeros((-(-len(matrix) // PANEL) * PANEL, matrix.shape[1] + 1), np.float32)
    padded[: len(matrix), 0] = start
    padded[: len(matrix), 1:] = matrix
    return np.ascontiguousarray(padded.reshape(-1, PANEL, padded.shape[1]).transpose(0, 2, 1))


@part
def multiply(
    matrix: np.ndarray, source: np.ndarray, source_at: int, target: np.ndarray, target_at: int
) -> None:
    """target[i, target_at + c] = start[i] + sum of matrix[i, j] * source[j, source_at + c], for 16 c."""
    zeros = load_span(_ZEROS)
    for column in range(0, LANES, SPAN):
        for panel in range(len(matrix)):
            a, b, c = (
                zeros + item(matrix, panel, 0, 0),
                zeros + item(matrix, panel, 0, 1),
                zeros + item(matrix, panel, 0, 2),
            )
            d, e, f = (
                zeros + item(matrix, panel, 0, 3),
                zeros + item(matrix, panel, 0, 4),
                zeros + item(matrix, panel, 0, 5),
            )
            for j in range(1, matrix.shape[1]):
                x = load_span(source, j - 1, source_at + column)
                at = (panel * matrix.shape[1] + j) * PANEL
                a = fma(x, item(matrix, 0, 0, at), a)
                b = fma(x, item(matrix, 0, 0, at + 1), b)
                c = fma(x, item(matrix, 0, 0, at + 2), c)
                d = fma(x, item(matrix, 0, 0, at + 3), d)
                e = fma(x, item(matrix, 0, 0, at + 4), e)
                f = fma(x, item(matrix, 0, 0, at + 5), f)
            row, at = panel * PANEL, target_at + column
            store(a, target, row, at)
            store(b, target, row + 1, at)
            store(c, target, row + 2, at)
            store(d, target, row + 3, at)
            store(e, target, row + 4, at)
            store(f, target, row + 5, at)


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
    kept: np.ndarray,
) -> tuple[float, float]:
    """Fill `components` and add their energies to `kept`. Gives the samples' energy, about 0 and the mean."""
    power = centred = 0.0
    for line in range(LANES):
        load_tile(samples, places[line], tile, len(mean))
        own = _centre(tile, places[line], mean, samples.offset)
        power, centred = power + own[0], centred + own[1]
        multiply(basis, tile, 0, components, line * LANES)
        for component in range(len(basis) * PANEL):
            kept[component] += total(_energy(components, component, line * LANES))
    return power, centred


@kernel
def synthesise(
    samples: Samples,
    places: np.ndarray,
    bands: int,
    inverse: np.ndarray,
    tile: np.ndarray,
    components: np.ndarray,
) -> None:
    for line in range(LANES):
        multiply(inverse, components, line * LANES, tile, 0)
        store_tile(samples, places[line], tile, bands)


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
