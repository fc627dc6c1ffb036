"""From observations to levels. These choices are the encoder's, and no part of the format."""

import numpy as np

from .observations import (
    LANE_NUMBERS,
    MAX_STYLES,
    MEAN_BASE,
    MEANS,
    NEXT_STATES,
    Coding,
    Contexts,
    expect,
    forget,
    next_state,
    note,
    point,
    remember,
)
from .rans import CONTEXTS, Tables, cost, shift_of
from .simd.jit import inline, kernel, part
from .simd.memory import item, load, new_square, store
from .simd.vectors import Vec, cast, fma, least, magnitude, total, where

ROUNDING = 0.36  # below a half, since the smaller level is the cheaper
TRELLIS_BIT_PRICE = 0.067  # squared steps of error that one bit is worth
MAX_LEVEL = 2.0**29

# The two ways into each state of the trellis, as state * 2 + parity.
_WAYS_IN = np.argsort(np.ravel(NEXT_STATES), kind="stable").astype(np.int32).reshape(-1, 2)


@part
def _describe(
    coding: Coding, step: float, observations: np.ndarray, levels: np.ndarray, side: np.ndarray
) -> tuple[float, float]:
    """Fill in a component's side bytes, keeping its style. Gives its energy and its squared error."""
    energy = error = drift = sizes = cast(0, np.float32)
    state = count = cast(0, np.int32)
    for row in range(coding.rows):
        level, value = load(levels, row), magnitude(load(observations, row)) * (1 / step)
        miss = value - point(level, state)
        energy, error = fma(value, value, energy), fma(miss, miss, error)
        drift, count = drift + where(level != 0, miss, 0), count + where(level != 0, 1, 0)
        if row:
            sizes += cast(magnitude(level), np.float32)
        if coding.trellis:
            state = next_state(state, level)
    places, nonzero = coding.blocks * coding.rows, total(count)
    bias = min(max(round(32 * total(drift) / max(nonzero, 1)), -16), 15)
    left = total(error) + bias / 32 * (nonzero * bias / 32 - 2 * total(drift))
    mean = np.float32(total(sizes) / max(places - coding.blocks, 1))
    side[0] = min(max(((mean.view(np.int32) + (1 << 19)) >> 20) - MEAN_BASE, 1), 255) if nonzero else 0
    side[1] = side[1] & MAX_STYLES - 1 | (bias + 16) << 3
    return total(energy) * step * step, left * step * step


@kernel
def quantise(
    coding: Coding,
    step: float,
    observations: np.ndarray,
    levels: np.ndarray,
    sides: np.ndarray,
    errors: np.ndarray,
) -> None:
    """`errors` gets each component's energy and squared error."""
    for k in range(len(sides)):
        for row in range(coding.rows):
            value = load(observations, k, row)
            size = cast(least(fma(magnitude(value), 1 / step, ROUNDING), MAX_LEVEL), np.int32)
            store(where(value < 0, 0 - size, size), levels, k, row)
        errors[k, 0], errors[k, 1] = _describe(coding, step, observations[k], levels[k], sides[k])


@kernel
def coarsen(
    coding: Coding,
    step: float,
    shift: int,
    observations: np.ndarray,
    levels: np.ndarray,
    preview: np.ndarray,
    sides: np.ndarray,
    errors: np.ndarray,
) -> None:
    """The preview's levels: the others without their low bits."""
    for k in range(len(sides)):
        for row in range(coding.rows):
            level = load(levels, k, row)
            size = magnitude(level) >> shift
            store(where(level < 0, 0 - size, size), preview, k, row)
        errors[k, 0], errors[k, 1] = _describe(
            coding, step * 2.0**shift, observations[k], preview[k], sides[k]
        )


@inline
def _price(tables: Tables, table: Vec, shift: Vec, value: Vec, size: Vec, odd: int) -> Vec:
    miss = value - point(size, cast(odd, np.int32))
    return fma(cost(tables, table, shift, size), TRELLIS_BIT_PRICE, miss * miss)


@part
def _advance(prices: np.ndarray, totals: np.ndarray, choices: np.ndarray, row: int) -> None:
    """One row of the Viterbi search. A bit of `choices` says which way led into each state."""
    now, before, chosen = (row & 1) * 8, (~row & 1) * 8, cast(0, np.int32)
    base = load(totals, before)
    for state in range(1, 8):
        base = least(base, load(totals, before + state))
    for state in range(8):
        first, second = item(_WAYS_IN, state, 0), item(_WAYS_IN, state, 1)
        one = load(totals, before + (first >> 1)) + load(prices, first & 3)
        other = load(totals, before + (second >> 1)) + load(prices, second & 3)
        store(least(one, other) - base, totals, now + state)
        chosen |= where(other < one, 1 << state, 0)
    store(chosen, choices, row, 4)


@part
def _trace_back(
    rows: int, observations: np.ndarray, totals: np.ndarray, choices: np.ndarray, levels: np.ndarray
) -> None:
    last = (~rows & 1) * 8
    state, best = cast(0, np.int32), load(totals, last)
    for other in range(1, 8):
        state = where(load(totals, last + other) < best, other, state)
        best = least(best, load(totals, last + other))
    for row in range(rows - 1, -1, -1):
        taken, way = state * 2 + (load(choices, row, 4) >> state & 1), cast(0, np.int32)
        for index in range(16):
            way = where(taken == index, item(_WAYS_IN, 0, index), way)
        size = load(choices, row, 0)
        for index in range(1, 4):
            size = where((way & 3) == index, load(choices, row, index), size)
        store(where(load(observations, row) < 0, 0 - size, size), levels, row)
        state = way >> 1


@kernel
def search_trellis(
    tables: Tables,
    contexts: Contexts,
    coding: Coding,
    step: float,
    observations: np.ndarray,
    levels: np.ndarray,
    sides: np.ndarray,
    errors: np.ndarray,
    history: np.ndarray,
    choices: np.ndarray,
) -> None:
    """Replace levels by the path of least error plus priced bits. The old levels give the contexts."""
    norm, prices, totals = forget(history), new_square(history), new_square(history)
    for k in range(len(sides)):
        mean, style, run = MEANS[max(sides[k, 0], 16)], sides[k, 1] & MAX_STYLES - 1, cast(0, np.float32)
        for state in range(8):
            store(cast(1e30 if state else 0.0, np.float32), totals, 8 + state)
        for row in range(coding.rows):
            context, run = expect(contexts, history, style, row, run, mean, mean / norm)
            shift = shift_of(context)
            value = least(magnitude(load(observations, k, row)) * (1 / step), MAX_LEVEL)
            for odd in range(2):
                own = (2 + 3 * style + odd) * CONTEXTS + context - (shift << 2)
                below = cast(value + 0.5 * odd, np.int32)
                for parity in range(2):
                    size = below + ((below ^ parity) & 1)
                    price = _price(tables, own, shift, value, size, odd)
                    if parity == 0:
                        zero = _price(tables, own, shift, value, size & 0, odd)
                        size, price = where(zero < price, 0, size), least(zero, price)
                    store(price, prices, 2 * odd + parity)
                    store(size, choices, row, 2 * odd + parity)
            _advance(prices, totals, choices, row)
            note(history, row, load(levels, k, row))
        _trace_back(coding.rows, observations[k], totals, choices, levels[k])
        for row in range(coding.rows):
            level = where(load(LANE_NUMBERS) < coding.blocks, load(levels, k, row), 0)
            store(level, levels, k, row)
            note(history, row, level)
        errors[k, 0], errors[k, 1] = _describe(coding, step, observations[k], levels[k], sides[k])
        if sides[k, 0]:
            norm = remember(history, coding.rows, MEANS[sides[k, 0]], norm)
