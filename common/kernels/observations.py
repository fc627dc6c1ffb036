"""The context model of quantised observations, and their way back to values.

`levels` is (component, row, lane). `sides` holds two bytes for each component: the code of its mean
magnitude, 0 if it has only zeros, and style | bias << 3.
"""

from typing import Any, NamedTuple

import numpy as np

from .jit import inline, kernel, part
from .memory import item, load, store
from .projection import BLOCK
from .rans import MAX_BITS, Tables, begin, code, code_bits, end
from .vectors import LANES, Vec, cast, fma, lane_bits, least, magnitude, most, where

OWN, EARLIER = 5, 3  # rows looked at in this component, and in the ones before it
FEATURES = OWN + EARLIER + 3
MAX_STYLES = 8
MAX_SHIFT = 2 * MAX_BITS - 1
MEAN_BASE = (127 - 13) << 3
MEANS = ((np.arange(256, dtype=np.int32) + MEAN_BASE) << 20).view(np.float32)  # eight an octave
RUN_GAINS = np.append(0, 1 / np.minimum(np.arange(1, BLOCK), 16)).astype(np.float32)
DECAY = 0.75
LANE_NUMBERS = np.arange(LANES, dtype=np.int32)
NEXT_STATES = ((0, 2), (5, 7), (1, 3), (6, 4), (2, 0), (4, 6), (3, 1), (7, 5))  # of the trellis, by parity
_AFTER_EVEN, _AFTER_ODD = (sum(pair[odd] << 4 * at for at, pair in enumerate(NEXT_STATES)) for odd in (0, 1))


class Contexts(NamedTuple):
    own: np.ndarray  # (row, OWN): earlier rows, or BLOCK for none
    earlier: np.ndarray  # (row, EARLIER)
    weights: np.ndarray  # (style, row, FEATURES)


class Coding(NamedTuple):
    """How one layer of one group is coded."""

    blocks: int
    rows: int
    trellis: bool
    known: int = 0  # components of which the preview has given all but the low bits
    shift: int = 0  # the number of those bits


@inline
def next_state(state: Vec, level: Vec) -> Vec:
    return where((level & 1) == 1, _AFTER_ODD, _AFTER_EVEN) >> (state << 2) & 7


@inline
def point(level: Vec, state: Vec) -> Vec:
    """A level's magnitude in steps. In the odd states of the trellis it lies half a step lower."""
    size = cast(magnitude(level), np.float32)
    return where(((state & 1) == 1) & (level != 0), size - 0.5, size)


@inline
def family_of(style: int, coding: Coding, state: Vec) -> Vec:
    return (state & 1) + (1 + 3 * style + coding.trellis)


@inline
def expect(
    contexts: Contexts, history: np.ndarray, style: int, row: int, run: Vec, mean: Any, gain: Any
) -> Vec:
    """A level's expected magnitude. `history` holds this component's magnitudes, then the activity."""
    weights = contexts.weights
    activity = load(history, 1, BLOCK) * item(weights, style, row, OWN + EARLIER)
    for j in range(EARLIER):
        activity = fma(
            load(history, 1, item(contexts.earlier, row, j)), item(weights, style, row, OWN + j), activity
        )
    expected = fma(activity, gain, mean * item(weights, style, row, FEATURES - 1))
    for j in range(OWN):
        expected = fma(load(history, 0, item(contexts.own, row, j)), item(weights, style, row, j), expected)
    return fma(run, item(weights, style, row, FEATURES - 2), expected)


@inline
def note(history: np.ndarray, row: int, level: Vec, run: Vec) -> Vec:
    size = cast(magnitude(level), np.float32)
    store(size, history, 0, row)
    return fma(size - run, item(RUN_GAINS, row), run + 2.0**-20)  # the constant keeps denormals away


@part
def forget(history: np.ndarray) -> np.float32:
    for row in range(2 * (BLOCK + 1)):
        store(cast(0, np.float32), history, 0, row)
    return np.float32(2.0**-30)


@part
def remember(history: np.ndarray, rows: int, mean: np.float32, norm: np.float32) -> np.float32:
    """Fold a finished component into the activity. `norm` follows what its mean should be."""
    weight, summed = np.float32(1) / (mean + np.float32(0.5)), cast(0, np.float32)
    for row in range(rows):
        activity = fma(load(history, 0, row), weight, fma(load(history, 1, row), DECAY, 2.0**-60))
        store(activity, history, 1, row)
        if row:
            summed += activity
    store(summed / max(rows - 1, 1), history, 1, BLOCK)
    return norm * np.float32(DECAY) + mean * weight


@inline
def _refine(
    coder: Any,
    cursor: Any,
    tables: Tables,
    family: Vec,
    expected: Vec,
    level: Vec,
    coarse: Vec,
    active: Vec,
    shift: int,
) -> Any:
    """Where the preview has 0 the level is coded whole, but bounded. Elsewhere its low bits are raw."""
    expected = least(expected, 2 << shift)
    small, cursor = code(
        coder, cursor, tables, family, expected, level, active & (coarse == 0), (1 << shift) - 1
    )
    if not lane_bits(coarse != 0):
        return small, cursor
    size = magnitude(coarse) << shift
    for done in range(0, shift, MAX_BITS):
        count = where(coarse != 0, min(shift - done, MAX_BITS), 0)
        bits, cursor = code_bits(coder, cursor, magnitude(level) >> done, count)
        size |= bits << done
    return where(coarse < 0, 0 - size, size) + small, cursor


@kernel
def code_levels(
    coder: Any,
    tables: Tables,
    contexts: Contexts,
    coding: Coding,
    sides: np.ndarray,
    levels: np.ndarray,
    preview: np.ndarray,
    history: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Write or read one layer of a group. `ends` gets the coder's position after each component."""
    cursor, norm, active = begin(coder), forget(history), load(LANE_NUMBERS) < coding.blocks
    for k in range(len(sides)):
        mean, style = MEANS[sides[k, 0]], sides[k, 1] & MAX_STYLES - 1
        gain, run, state = mean / norm, cast(0, np.float32), cast(0, np.int32)
        if sides[k, 0] == 0:
            for row in range(coding.rows):
                store(state, levels, k, row)
        else:
            for row in range(coding.rows):
                expected = expect(contexts, history, style, row, run, mean, gain)
                family, level = family_of(style, coding, state), load(levels, k, row)
                if k < coding.known:
                    coarse = load(preview, k, row)
                    level, cursor = _refine(
                        coder, cursor, tables, family, expected, level, coarse, active, coding.shift
                    )
                else:
                    level, cursor = code(coder, cursor, tables, family, expected, level, active, None)
                store(level, levels, k, row)
                run = note(history, row, level, run)
                if coding.trellis:
                    state = next_state(state, level)
            norm = remember(history, coding.rows, mean, norm)
        ends[k] = cursor[1]
    end(coder, cursor)


@kernel
def dequantise(
    coding: Coding, step: float, sides: np.ndarray, levels: np.ndarray, components: np.ndarray
) -> None:
    for k in range(len(sides)):
        bias, state = ((sides[k, 1] >> 3) - 16.0) / 32, cast(0, np.int32)
        for row in range(coding.rows):
            level = load(levels, k, row)
            store(
                (point(level, state) + bias) * step * cast(least(most(level, -1), 1), np.float32),
                components,
                k,
                row,
            )
            if coding.trellis:
                state = next_state(state, level)
        for row in range(coding.rows, BLOCK):
            store(cast(0, np.float32), components, k, row)
