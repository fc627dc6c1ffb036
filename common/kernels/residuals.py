"""The residual layer: what the rebuilt observations miss, predicted from the bands before."""

from typing import Any, NamedTuple

import numpy as np

from .jit import inline, kernel, part
from .memory import item, load, store
from .rans import Tables, begin, code, end
from .spectral import multiply
from .tiles import Samples, load_tile, store_tile
from .vectors import LANES, Vec, cast, fma, least, magnitude, most, nearest, total, where

MAX_ORDER = 64


class Predictor(NamedTuple):
    weights: np.ndarray  # (band, order), for the bands before each one, the farthest first
    means: np.ndarray  # the magnitude that each band's levels start by expecting
    bounds: np.ndarray  # each band's maximum error, in steps of the grid
    tune: np.ndarray


class Tiles(NamedTuple):
    base: np.ndarray
    samples: np.ndarray
    misses: np.ndarray  # of the base, after MAX_ORDER bands of zeros
    sums: np.ndarray  # (band, lane): magnitudes in the lines so far, and then their number
    columns: np.ndarray  # (3, column, lane): prediction, then slow and fast activity


@inline
def _predict(weights: np.ndarray, band: int, tiles: Tiles) -> None:
    order = weights.shape[1]
    for column in range(0, LANES, 4):
        a, b = load(tiles.base, band, column), load(tiles.base, band, column + 1)
        c, d = load(tiles.base, band, column + 2), load(tiles.base, band, column + 3)
        for j in range(order):
            weight, earlier = item(weights, band, j), MAX_ORDER + band - order + j
            a = fma(load(tiles.misses, earlier, column), weight, a)
            b = fma(load(tiles.misses, earlier, column + 1), weight, b)
            c = fma(load(tiles.misses, earlier, column + 2), weight, c)
            d = fma(load(tiles.misses, earlier, column + 3), weight, d)
        store(a, tiles.columns, 0, column)
        store(b, tiles.columns, 0, column + 1)
        store(c, tiles.columns, 0, column + 2)
        store(d, tiles.columns, 0, column + 3)


@inline
def _level(miss: Vec, bound: np.float32) -> Vec:
    """The multiple of 2 * bound + 1 that lies within `bound` of a whole number."""
    step = bound + bound + np.float32(1)
    level = nearest(miss * (np.float32(1) / step))
    rest = fma(level, -step, miss)
    return cast(level, np.int32) + where(rest > bound, 1, 0) - where(rest < -bound, 1, 0)


@part
def code_line(
    coder: Any,
    tables: Tables,
    predictor: Predictor,
    low: np.float32,
    high: np.float32,
    coded: np.ndarray,
    tiles: Tiles,
) -> None:
    """Write or read a line of a group, leaving the rebuilt samples in `tiles.samples`."""
    T = predictor.tune
    cursor, count, zero = begin(coder), load(tiles.sums, len(predictor.means)), cast(0, np.float32)
    slow_norm = fast_norm = zero
    for column in range(LANES):
        store(zero, tiles.columns, 1, column)
        store(zero, tiles.columns, 2, column)
    for band in range(len(predictor.means)):
        _predict(predictor.weights, band, tiles)
        sums, bound = load(tiles.sums, band), item(predictor.bounds, band)
        pooled = (total(sums) + T[0] * item(predictor.means, band)) / (total(count) + T[0])
        trust = T[1] * (pooled + T[8])
        mean = (sums + trust) / (count + trust / pooled)
        slow, fast = mean * (np.float32(1) - T[7]) / (slow_norm + T[5]), mean * T[7] / (fast_norm + T[6])
        floor, weight, sums = fma(slow, T[5], fast * T[6]), 1 / (mean + T[9]), sums * T[2]
        for column in range(LANES):
            active = load(coded, column) >= 0
            slow_sum, fast_sum = load(tiles.columns, 1, column), load(tiles.columns, 2, column)
            expected = fma(slow_sum, slow, fma(fast_sum, fast, floor))
            centre = nearest(least(most(load(tiles.columns, 0, column), low), high))
            miss = where(active, load(tiles.samples, band, column) - centre, 0)
            level = _level(miss, bound) if bound else cast(miss, np.int32)
            level, cursor = code(coder, cursor, tables, 0, expected, level, active, None)
            value = least(
                most(fma(cast(level, np.float32), bound + bound + np.float32(1), centre), low), high
            )
            store(value, tiles.samples, band, column)
            store(
                where(active, value - load(tiles.base, band, column), 0),
                tiles.misses,
                MAX_ORDER + band,
                column,
            )
            size = cast(magnitude(level), np.float32)
            sums += size
            size = fma(size, weight, 2.0**-40)  # the constant keeps denormals away
            store(fma(slow_sum, T[3], size), tiles.columns, 1, column)
            store(fma(fast_sum, T[4], size), tiles.columns, 2, column)
        store(sums, tiles.sums, band)
        slow_norm, fast_norm = fma(slow_norm, T[3], mean * weight), fma(fast_norm, T[4], mean * weight)
    count *= T[2]
    for column in range(LANES):
        count += cast(where(load(coded, column) >= 0, 1, 0), np.float32)
    store(count, tiles.sums, len(predictor.means))
    end(coder, cursor)


@kernel
def write_residual(
    coder: Any,
    tables: Tables,
    predictor: Predictor,
    samples: Samples,
    places: np.ndarray,
    inverse: np.ndarray,
    components: np.ndarray,
    tiles: Tiles,
    rebuilt: Samples,
    rebuilt_places: np.ndarray,
) -> None:
    """Code the pixels in `places`. If `rebuilt` has room, it gets what a decoder will get."""
    bands = len(predictor.means)
    tiles.sums[:] = 0
    for line in range(LANES):
        multiply(inverse, components, line * LANES, tiles.base, 0)
        load_tile(samples, places[line], tiles.samples, bands)
        code_line(
            coder, tables, predictor, np.float32(samples.low), np.float32(samples.high), places[line], tiles
        )
        if len(rebuilt.flat):
            store_tile(rebuilt, rebuilt_places[line], tiles.samples, bands)


@kernel
def read_residual(
    coder: Any,
    tables: Tables,
    predictor: Predictor,
    samples: Samples,
    places: np.ndarray,
    inverse: np.ndarray,
    components: np.ndarray,
    tiles: Tiles,
) -> None:
    bands = len(predictor.means)
    tiles.sums[:] = 0
    for line in range(LANES):
        multiply(inverse, components, line * LANES, tiles.base, 0)
        code_line(
            coder, tables, predictor, np.float32(samples.low), np.float32(samples.high), places[line], tiles
        )
        store_tile(samples, places[line], tiles.samples, bands)
