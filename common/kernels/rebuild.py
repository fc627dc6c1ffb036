"""From a group's levels back to its samples.

Most components are weak. They are multiplied as pairs of int16, which processors do twice as fast.
"""

from typing import NamedTuple

import numpy as np

from .observations import Coding, dequantise
from .pattern import PatternTile, apply_panel
from .products import keep, multiply, multiply_pairs, pair, pairs_of, panels, starts
from .projection import BLOCK, Stages, project
from .simd.jit import inline, kernel, part
from .simd.memory import SPAN, load, store
from .simd.vectors import LANES, cast, lane_bits, least, magnitude, most, nearest
from .tiles import Samples, fetch_share, fetches, store_tile

VALUE_UNIT = 2.0**-5  # of a weak component, in steps
WEIGHT_UNIT = 2.0**-14


class Inverse(NamedTuple):
    floats: np.ndarray  # panels, which start from the mean
    pairs: np.ndarray  # the same, with two int16 in each item, and without the scales
    scales: np.ndarray  # (panel, row)

    @classmethod
    def of(cls, vectors: np.ndarray, mean: np.ndarray, scales: np.ndarray) -> "Inverse":
        floats = panels(np.hstack([vectors, np.zeros((len(mean), vectors.shape[1] % 2))]), scales)
        whole, by_panel = np.rint(floats / np.float32(WEIGHT_UNIT)), floats[:, 0].copy()
        floats *= by_panel[:, None]
        whole[:, 0], floats[:, 0] = 0, panels(vectors[:, :0], mean)[:, 0]
        return cls(floats, pairs_of(whole), by_panel)


class Components(NamedTuple):
    floats: np.ndarray  # (component, pixel, lane): the strong ones
    pairs: np.ndarray  # (pair, pixel, lane): the weak ones
    strong: int
    unit: float  # of a product of int16


@inline
def _pack(both: np.ndarray, gain: np.float32, limit: int, packed: np.ndarray) -> bool:
    """Gives whether both fit."""
    largest = cast(0, np.float32)
    for pixel in range(BLOCK):
        low, high = nearest(load(both, 0, pixel) * gain), nearest(load(both, 1, pixel) * gain)
        largest = most(largest, most(magnitude(low), magnitude(high)))
        low, high = least(most(low, -limit), limit), least(most(high, -limit), limit)
        store(pair(low, high), packed, pixel)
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
        both = floats[k : k + 2] if strong else floats[:2]
        for own in range(min(count - k, 2)):
            dequantise(coding, step, sides[k + own], levels[k + own], both[own])
        if k + 1 == count:
            both[1] = 0
        project(stages, both, spare)
        if not strong and not _pack(both, np.float32(1 / (step * VALUE_UNIT)), limit, pairs[k // 2]):
            strong = k + 2
            for pixel in range(BLOCK):
                store(load(both, 0, pixel), floats, k, pixel)
                store(load(both, 1, pixel), floats, k + 1, pixel)
    return strong


@part
def rebuild_line(
    inverse: Inverse,
    pattern: PatternTile,
    components: Components,
    line: int,
    tile: np.ndarray,
    samples: Samples,
    places: np.ndarray,
) -> None:
    """Meanwhile the line's samples are fetched from memory, to be read or written next."""
    floats, pairs, strong, unit = components
    count, own, u = len(inverse.floats), places[line], np.float32(unit)
    stride, lines = fetches(samples, count)
    for column in range(0, LANES, SPAN):
        at = line * LANES + column
        for panel in range(count):
            fetch_share(samples, own, column, panel, stride, lines)
            sums = starts(inverse.floats, panel)
            s = inverse.scales[panel]
            units = u * s[0], u * s[1], u * s[2], u * s[3], u * s[4], u * s[5]
            sums = multiply_pairs(sums, inverse.pairs, panel, strong // 2, pairs, at, units)
            sums = multiply(sums, inverse.floats, panel, strong, floats, at)
            keep(
                apply_panel(pattern, sums, panel, column) if len(pattern.gains) else sums, tile, panel, column
            )


@kernel
def synthesise(
    samples: Samples,
    places: np.ndarray,
    inverse: Inverse,
    pattern: PatternTile,
    components: Components,
    tile: np.ndarray,
) -> None:
    for line in range(LANES):
        rebuild_line(inverse, pattern, components, line, tile, samples, places)
        store_tile(samples, places[line], tile)
