"""A detector's pattern in the kernels: count = gain * light + offset, for each element."""

from typing import Any, NamedTuple

import numpy as np

from .products import PANEL, Sums
from .rans import Tables, begin, code, context_of, end, shift_of, unzigzag, zigzag
from .simd.jit import inline, kernel
from .simd.memory import SPAN, load, load_span, store
from .simd.vectors import LANES, Vec, cast, fma


class PatternTile(NamedTuple):
    """value * gain + offset, for the columns of one group. Both are empty where there is no pattern."""

    gains: np.ndarray  # (span of columns, band, lane): in the order that they are read
    offsets: np.ndarray


NO_PATTERN = PatternTile(*np.empty((2, 0, 0, SPAN * LANES), np.float32))


@inline
def apply_one(pattern: PatternTile, value: Vec, band: int, column: int) -> Vec:
    at = column // SPAN
    return fma(value, load_span(pattern.gains, at, band), load_span(pattern.offsets, at, band))


@inline
def apply_panel(pattern: PatternTile, sums: Sums, panel: int, column: int) -> Sums:
    first = panel * PANEL
    return (
        apply_one(pattern, sums[0], first, column),
        apply_one(pattern, sums[1], first + 1, column),
        apply_one(pattern, sums[2], first + 2, column),
        apply_one(pattern, sums[3], first + 3, column),
        apply_one(pattern, sums[4], first + 4, column),
        apply_one(pattern, sums[5], first + 5, column),
    )


@kernel
def code_rows(coder: Any, tables: Tables, means: np.ndarray, rows: np.ndarray, width: int) -> None:
    """Write or read the first `width` whole numbers of each row, which have about these mean magnitudes."""
    cursor = begin(coder)
    for row in range(len(rows)):
        context = context_of(cast(means[row], np.float32))
        shift = shift_of(context)
        for at in range(0, width, LANES):
            value, active = zigzag(load(rows, row, at)), load(_LANE_NUMBERS) < width - at
            value, cursor = code(coder, cursor, tables, context - (shift << 2), shift, value, active)
            store(unzigzag(value), rows, row, at)
    end(coder, cursor)


_LANE_NUMBERS = np.arange(LANES, dtype=np.int32)
