"""From observations to levels. These choices are the encoder's, and no part of the format."""

from typing import Any

import numpy as np

from .observations import (
    LANE_NUMBERS,
    MAX_CLASSES,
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
from .projection import BLOCK
from .rans import CONTEXTS, Tables, cost, log2, shift_of
from .simd.jit import inline, kernel, part
from .simd.memory import item, load, new_square, store
from .simd.vectors import Vec, cast, float_bits, floor, fma, least, magnitude, most, total, where

ROUNDING = 0.36  # below a half, since the smaller level is the cheaper
_LATER_ROUNDING = 0.44  # above the first level, where that has a rounding of its own
_ROUNDING_SLOPE = 0.05  # for each halving of the share of levels that are not 0
_WINDOW = 64  # rows over which that share is taken
_FEWEST_ONES = 6  # in a component of a group, under which they are not worth its zeros and its time
_FIRST_ROWS = 8
# A level that is not 0, in the real coder: fixed bits, and those for each octave of rarity and of size.
_LEVEL_BITS, _RARITY_BITS, _SIZE_BITS = 2.6, 1.0, 1.3
TRELLIS_BIT_PRICE = 0.067  # squared steps of error that one bit is worth
MAX_LEVEL = 2.0**29

# The two ways into each state of the trellis, as state * 2 + parity.
_WAYS_IN = np.argsort(np.ravel(NEXT_STATES), kind="stable").astype(np.int32).reshape(-1, 2)


@part
def _describe(
    coding: Coding, step: float, observations: np.ndarray, levels: np.ndarray, side: np.ndarray
) -> tuple[float, float]:
    """Fill in a component's side bytes, keeping its class. Gives its energy and its squared error."""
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
    side[1] = side[1] & MAX_CLASSES - 1 | (bias + 16) << 3
    return total(energy) * step * step, left * step * step


@inline
def _first_rounding(observations: np.ndarray, start: int, stop: int, step: float) -> Vec:
    """What is added to a magnitude under one step before it is cut: less where a 1 is rare, and so dear."""
    count = cast(0, np.int32)
    for row in range(start, stop):
        count += where(magnitude(load(observations, row)) > (1 - ROUNDING) * step, 1, 0)
    share = fma(cast(count, np.float32), 1 / (stop - start), 0.001)
    return least(most(fma(log2(share), _ROUNDING_SLOPE, _LATER_ROUNDING), 0.1), _LATER_ROUNDING - 0.02)


@kernel
def quantise(
    coding: Coding,
    step: float,
    thrifty: bool,
    observations: np.ndarray,
    levels: np.ndarray,
    sides: np.ndarray,
    errors: np.ndarray,
) -> None:
    """`errors` gets each component's energy and squared error. If `thrifty`, levels must earn their bits."""
    later = _LATER_ROUNDING if thrifty else ROUNDING
    for k in range(len(sides)):
        own, ones = observations[k], cast(0, np.int32)
        for start in range(0, coding.rows, _WINDOW):
            stop = min(start + _WINDOW, coding.rows)
            first = _first_rounding(own, start, stop, step) if thrifty else cast(ROUNDING, np.float32)
            for row in range(start, stop):
                value = load(own, row)
                rounding = where(magnitude(value) < step, first, later)
                size = cast(least(fma(magnitude(value), 1 / step, rounding), MAX_LEVEL), np.int32)
                store(where(value < 0, 0 - size, size), levels, k, row)
                ones += least(size, _FEWEST_ONES)
        if thrifty and total(ones) < _FEWEST_ONES:
            levels[k] = 0
        errors[k, 0], errors[k, 1] = _describe(coding, step, own, levels[k], sides[k])


@kernel
def coarsen(
    coding: Coding,
    step: float,
    finer: Coding,
    observations: np.ndarray,
    levels: np.ndarray,
    coarse: np.ndarray,
    sides: np.ndarray,
    errors: np.ndarray,
) -> None:
    """A layer's levels, at its `step`, from those of the `finer` one."""
    for k in range(len(sides)):
        for row in range(coding.rows):
            level = load(levels, k, row)
            size = cast(
                (cast(magnitude(level), np.float64) + (finer.rounding + 0.5)) * (1 / finer.ratio), np.int32
            )
            store(where(level < 0, 0 - size, size), coarse, k, row)
        errors[k, 0], errors[k, 1] = _describe(coding, step, observations[k], coarse[k], sides[k])


@inline
def _tally_rows(own: np.ndarray, start: int, stop: int, stride: int, step: float, rounding: float) -> Any:
    ones = logs = energy = error = cast(0, np.float32)
    for row in range(start, stop, stride):
        value = magnitude(load(own, row)) * (1 / step)
        size = floor(value + rounding)
        ones, logs = ones + least(size, 1), logs + cast(float_bits(most(size, 1)) - (127 << 23), np.float32)
        energy, error = fma(value, value, energy), fma(value - size, value - size, error)
    rarity = log2(cast((stop - start + stride - 1) // stride, np.float32) / most(ones, 1))
    bits = fma(ones, fma(rarity, _RARITY_BITS, _LEVEL_BITS), logs * (_SIZE_BITS * 2.0**-23))
    return total(bits) * stride, total(energy) * stride * step**2, total(error) * stride * step**2


@kernel
def tally(observations: np.ndarray, stride: int, step: float, rounding: float, totals: np.ndarray) -> None:
    """About what quantising would give. `totals` (3, group, component) gets bits, energy and squared error.

    It looks at a block's first rows, which hold most, and at one in `stride` of the others.
    """
    for group in range(totals.shape[1]):
        for k in range(totals.shape[2]):
            own = observations[group, k]
            first = _tally_rows(own, 0, _FIRST_ROWS, 1, step, rounding)
            rest = _tally_rows(own, _FIRST_ROWS + (group + 3 * k) % stride, BLOCK, stride, step, rounding)
            for at in range(3):
                totals[at, group, k] = first[at] + rest[at]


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
        mean, context_class, run = (
            MEANS[max(sides[k, 0], 16)],
            sides[k, 1] & MAX_CLASSES - 1,
            cast(0, np.float32),
        )
        for state in range(8):
            store(cast(1e30 if state else 0.0, np.float32), totals, 8 + state)
        for row in range(coding.rows):
            context, run = expect(contexts, history, context_class, row, run, mean, mean / norm)
            shift = shift_of(context)
            value = least(magnitude(load(observations, k, row)) * (1 / step), MAX_LEVEL)
            for odd in range(2):
                own = (2 + 3 * context_class + odd) * CONTEXTS + context - (shift << 2)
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
