"""From a group's levels back to its samples.

Most components are weak. They are multiplied as pairs of int16, which processors do twice as fast.
"""

from typing import NamedTuple

import numpy as np

from .jit import inline, kernel, part
from .memory import SPAN, ZEROS, item, load, load_span, store
from .observations import Coding, dequantise
from .projection import BLOCK, Stages, project
from .spectral import PANEL, Sums, keep, multiply, panels, starts
from .tiles import Samples, store_tile
from .vectors import LANES, Vec, add_products, cast, fma, lane_bits, least, magnitude, most, nearest

VALUE_UNIT = 2.0**-5  # of a weak component, in steps
WEIGHT_UNIT = 2.0**-14


class Inverse(NamedTuple):
    floats: np.ndarray  # panels, which start from the mean
    pairs: np.ndarray  # the same, with two int16 in each item

    @classmethod
    def of(cls, vectors: np.ndarray, mean: np.ndarray) -> "Inverse":
        floats = panels(np.pad(vectors, ((0, 0), (0, vectors.shape[1] % 2))), mean)
        whole = np.rint(floats[:, 1:] / np.float32(WEIGHT_UNIT)).astype(np.int32)
        return cls(floats, np.ascontiguousarray(whole[:, ::2] & 0xFFFF | whole[:, 1::2] << 16))


class Components(NamedTuple):
    floats: np.ndarray  # (component, pixel, lane): the strong ones
    pairs: np.ndarray  # (pair, pixel, lane): the weak ones
    strong: int
    unit: float  # of a product of int16


@inline
def _pack(pair: np.ndarray, gain: np.float32, limit: int, packed: np.ndarray) -> bool:
    """Gives whether both fit."""
    largest = cast(0, np.float32)
    for pixel in range(BLOCK):
        low, high = nearest(load(pair, 0, pixel) * gain), nearest(load(pair, 1, pixel) * gain)
        largest = most(largest, most(magnitude(low), magnitude(high)))
        low, high = least(most(low, -limit), limit), least(most(high, -limit), limit)
        store(cast(low, np.int32) & 0xFFFF | cast(high, np.int32) << 16, packed, pixel)
    return lane_bits(largest > limit) == 0


@kernel
def unproject(
    stages: Stages,
    coding: Coding,
    step: float,
    sides: np.ndarray,
    levels: np.ndarray,
    floats: np.ndarray,
    pairs: np.ndarray,
    spare: np.ndarray,
) -> int:
    """x = U'y. Gives the number of strong components: up to the last pair that is too large for int16."""
    count, strong = len(sides), 0
    limit = 1 << (13 if count <= 240 else 10)  # so that no sum of products overflows
    for k in range((count - 1) // 2 * 2, -1, -2):
        pair = floats[k : k + 2] if strong else floats[:2]
        for own in range(min(count - k, 2)):
            dequantise(coding, step, sides[k + own], levels[k + own], pair[own])
        if k + 1 == count:
            pair[1] = 0
        project(stages, pair, spare)
        if not strong and not _pack(pair, np.float32(1 / (step * VALUE_UNIT)), limit, pairs[k // 2]):
            strong = k + 2
            for pixel in range(BLOCK):
                store(load(pair, 0, pixel), floats, k, pixel)
                store(load(pair, 1, pixel), floats, k + 1, pixel)
    return strong


@inline
def _add_weak(sums: Sums, weights: np.ndarray, panel: int, components: Components, column: int) -> Sums:
    a = b = c = d = e = f = cast(load_span(ZEROS), np.int32)
    for j in range(components.strong // 2, weights.shape[1]):
        x, at = load_span(components.pairs, j, column), (panel * weights.shape[1] + j) * PANEL
        a = add_products(a, x, item(weights, 0, 0, at))
        b = add_products(b, x, item(weights, 0, 0, at + 1))
        c = add_products(c, x, item(weights, 0, 0, at + 2))
        d = add_products(d, x, item(weights, 0, 0, at + 3))
        e = add_products(e, x, item(weights, 0, 0, at + 4))
        f = add_products(f, x, item(weights, 0, 0, at + 5))
    unit = np.float32(components.unit)
    return (
        _scaled(a, unit, sums[0]),
        _scaled(b, unit, sums[1]),
        _scaled(c, unit, sums[2]),
        _scaled(d, unit, sums[3]),
        _scaled(e, unit, sums[4]),
        _scaled(f, unit, sums[5]),
    )


@inline
def _scaled(products: Vec, unit: np.float32, start: Vec) -> Vec:
    return fma(cast(products, np.float32), unit, start)


@part
def rebuild_line(inverse: Inverse, components: Components, line: int, tile: np.ndarray) -> None:
    for column in range(0, LANES, SPAN):
        at = line * LANES + column
        for panel in range(len(inverse.floats)):
            sums = _add_weak(starts(inverse.floats, panel), inverse.pairs, panel, components, at)
            keep(
                multiply(sums, inverse.floats, panel, components.strong, components.floats, at),
                tile,
                panel,
                column,
            )


@kernel
def synthesise(
    samples: Samples,
    places: np.ndarray,
    bands: int,
    inverse: Inverse,
    components: Components,
    tile: np.ndarray,
) -> None:
    for line in range(LANES):
        rebuild_line(inverse, components, line, tile)
        store_tile(samples, places[line], tile, bands)
