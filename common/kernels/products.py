"""Matrix products across bands, six rows at a time, in float32 and in pairs of int16."""

from typing import Any, TypeAlias

import numpy as np

from .simd.jit import inline, kernel
from .simd.memory import ZEROS, item, load_span, store
from .simd.vectors import Vec, add_products, cast, fma

PANEL = 6  # rows of a matrix that a product works on at once
COMPONENT_PITCH = 258  # pixels, two of them spare, so that components fall in different cache sets
Sums: TypeAlias = tuple[Vec, Vec, Vec, Vec, Vec, Vec]  # of a panel


def panels(matrix: np.ndarray, start: np.ndarray | float = 0.0) -> np.ndarray:
    """A matrix as `multiply` takes it, with the value that each row's sum starts from."""
    padded = np.zeros((-(-len(matrix) // PANEL) * PANEL, matrix.shape[1] + 1), np.float32)
    padded[: len(matrix), 0] = start
    padded[: len(matrix), 1:] = matrix
    return np.ascontiguousarray(padded.reshape(-1, PANEL, padded.shape[1]).transpose(0, 2, 1))


def pairs_of(whole: np.ndarray) -> np.ndarray:
    """Panels of whole numbers as `multiply_pairs` takes them. Their starts are taken modulo 2**32."""
    pairs = np.zeros((len(whole), whole.shape[1] // 2 + 1, PANEL), np.int64)
    pairs[:, 0], pairs[:, 1:] = whole[:, 0], whole[:, 1::2].astype(np.int64) & 0xFFFF
    pairs[:, 1 : (whole.shape[1] + 1) // 2] |= whole[:, 2::2].astype(np.int64) << 16
    return pairs.astype(np.int32)


@inline
def pair(low: Vec, high: Vec) -> Vec:
    return cast(low, np.int32) & 0xFFFF | cast(high, np.int32) << 16


@inline
def starts(matrix: np.ndarray, panel: int) -> Sums:
    zeros, at = cast(load_span(ZEROS), matrix), panel * matrix.shape[1] * PANEL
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
def multiply_pairs(
    sums: Sums, matrix: np.ndarray, panel: int, first: int, source: np.ndarray, column: int, units: Any
) -> Sums:
    """Add the exact products with the rows of `source` from the `first` on, each sum times its unit."""
    a, b, c, d, e, f = starts(matrix, panel)
    for j in range(first, matrix.shape[1] - 1):
        x, at = load_span(source, j, column), (panel * matrix.shape[1] + j + 1) * PANEL
        a = add_products(a, x, item(matrix, 0, 0, at))
        b = add_products(b, x, item(matrix, 0, 0, at + 1))
        c = add_products(c, x, item(matrix, 0, 0, at + 2))
        d = add_products(d, x, item(matrix, 0, 0, at + 3))
        e = add_products(e, x, item(matrix, 0, 0, at + 4))
        f = add_products(f, x, item(matrix, 0, 0, at + 5))
    return (
        fma(cast(a, np.float32), units[0], sums[0]),
        fma(cast(b, np.float32), units[1], sums[1]),
        fma(cast(c, np.float32), units[2], sums[2]),
        fma(cast(d, np.float32), units[3], sums[3]),
        fma(cast(e, np.float32), units[4], sums[4]),
        fma(cast(f, np.float32), units[5], sums[5]),
    )


@inline
def keep(sums: Sums, target: np.ndarray, panel: int, column: int) -> None:
    store(sums[0], target, panel * PANEL, column)
    store(sums[1], target, panel * PANEL + 1, column)
    store(sums[2], target, panel * PANEL + 2, column)
    store(sums[3], target, panel * PANEL + 3, column)
    store(sums[4], target, panel * PANEL + 4, column)
    store(sums[5], target, panel * PANEL + 5, column)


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
