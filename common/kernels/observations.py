"""The context model of quantised observations, and their way back to values.

`levels` is (component, row, lane). `sides` holds two bytes for each component: the code of its mean
magnitude, 0 if it has only zeros, and class | bias << 3.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from .projection import BLOCK
from .rans import CONTEXTS, Tables, begin, code, context_of, end, shift_of, unzigzag, writes, zigzag
from .simd.jit import inline, kernel, part
from .simd.memory import item, load, store
from .simd.vectors import LANES, Vec, cast, fma, least, magnitude, most, where

OWN, EARLIER = 5, 3  # rows looked at in this component, and in the ones before it
FEATURES = OWN + EARLIER + 3
MAX_CLASSES = 8
MAX_RATIO = 2**16  # of a layer's step to the next one's
INNER_TOKENS = 64  # for a level's place among those that the layer before made one
MEAN_BASE = (127 - 13) << 3
MEANS = ((np.arange(256, dtype=np.int32) + MEAN_BASE) << 20).view(np.float32)  # eight an octave
LAG = 3  # rows, and no nearer, that contexts look back: so a row need not wait for the one before
RUN_GAINS = np.append(np.zeros(LAG + 1), 1 / np.minimum(np.arange(1, BLOCK), 16)).astype(np.float32)
DECAY = 0.75
LANE_NUMBERS = np.arange(LANES, dtype=np.int32)
NEXT_STATES = ((0, 2), (5, 7), (1, 3), (6, 4), (2, 0), (4, 6), (3, 1), (7, 5))  # of the trellis, by parity
_AFTER_EVEN, _AFTER_ODD = (sum(pair[odd] << 4 * at for at, pair in enumerate(NEXT_STATES)) for odd in (0, 1))


class Contexts(NamedTuple):
    own: np.ndarray  # (row, OWN): rows at least LAG before, or BLOCK for none
    earlier: np.ndarray  # (row, EARLIER)
    weights: np.ndarray  # (class, row, FEATURES)


class Coding(NamedTuple):
    """How one layer of one group is coded."""

    blocks: int
    rows: int
    trellis: bool
    known: int = (
        0  # components that the layer before has given, with magnitudes of (ours + rounding) // ratio
    )
    ratio: int = 1
    rounding: int = 0


@inline
def next_state(state: Vec, level: Vec) -> Vec:
    return where((level & 1) == 1, _AFTER_ODD, _AFTER_EVEN) >> (state << 2) & 7


@inline
def point(level: Vec, state: Vec) -> Vec:
    """A level's magnitude in steps. In the odd states of the trellis it lies half a step lower."""
    size = cast(magnitude(level), np.float32)
    return where(((state & 1) == 1) & (level != 0), size - 0.5, size)


@inline
def expect(
    contexts: Contexts, history: np.ndarray, context_class: int, row: int, run: Vec, mean: Any, gain: Any
) -> Any:
    """A row's context, and the running mean. `history` holds the magnitudes so far, then the activity."""
    weights = contexts.weights
    first = (context_class * BLOCK + row) * FEATURES
    activity = load(history, 0, 0, (2 * BLOCK + 1) * LANES) * item(weights, 0, 0, first + OWN + EARLIER)
    for j in range(EARLIER):
        at = BLOCK + 1 + item(contexts.earlier, 0, row * EARLIER + j)
        activity = fma(load(history, 0, 0, at * LANES), item(weights, 0, 0, first + OWN + j), activity)
    expected = fma(activity, gain, mean * item(weights, 0, 0, first + FEATURES - 1))
    for j in range(OWN):
        at = item(contexts.own, 0, row * OWN + j)
        expected = fma(load(history, 0, 0, at * LANES), item(weights, 0, 0, first + j), expected)
    size = load(history, 0, 0, (row - LAG if row > LAG else BLOCK) * LANES)
    run = fma(size - run, item(RUN_GAINS, row), run + 2.0**-20)  # the constant keeps denormals away
    return context_of(fma(run, item(weights, 0, 0, first + FEATURES - 2), expected)), run


@inline
def note(history: np.ndarray, row: int, level: Vec) -> None:
    store(cast(magnitude(level), np.float32), history, 0, 0, row * LANES)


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


@register_jitable
def bounded_contexts(ratio: int) -> int:
    """How many tables a family has for levels below `ratio`. One more follows for places."""
    return 4 * _halvings(ratio, 1) + 21


@register_jitable
def inner_shift(ratio: int) -> int:
    """The low bits of a place that go uncoded."""
    return _halvings(ratio, INNER_TOKENS)


@register_jitable
def _halvings(number: int, most: int) -> int:
    count = 0
    while most << count < number:
        count += 1
    return count


@part
def _code_whole(
    coder: Any,
    tables: Tables,
    contexts: Contexts,
    coding: Coding,
    context_class: int,
    mean: Any,
    gain: Any,
    levels: np.ndarray,
    history: np.ndarray,
) -> None:
    cursor, active, state = begin(coder), load(LANE_NUMBERS) < coding.blocks, cast(0, np.int32)
    context, run = expect(contexts, history, context_class, 0, cast(0, np.float32), mean, gain)
    first = (1 + 3 * context_class + coding.trellis) * CONTEXTS
    shift = shift_of(context)
    table = first + context - (shift << 2)
    for row in range(coding.rows):
        # The next row's context comes first, so that the processor has it by the time it is needed.
        context, run = expect(contexts, history, context_class, min(row + 1, BLOCK - 1), run, mean, gain)
        level = load(levels, 0, row * LANES)
        folded, cursor = code(coder, cursor, tables, table, shift, zigzag(level), active)
        if not writes(coder):
            level = unzigzag(folded)
            store(level, levels, 0, row * LANES)
        note(history, row, level)
        shift = shift_of(context)
        table = first + context - (shift << 2)
        if coding.trellis:
            state = next_state(state, level)
            table += (state & 1) * CONTEXTS
    end(coder, cursor)


@part
def _code_rest(
    coder: Any,
    tables: Tables,
    contexts: Contexts,
    coding: Coding,
    context_class: int,
    mean: Any,
    gain: Any,
    levels: np.ndarray,
    earlier: np.ndarray,
    history: np.ndarray,
) -> None:
    """Where the layer before has 0 a level is coded whole, but bounded. Elsewhere only its place is."""
    cursor, active, state = begin(coder), load(LANE_NUMBERS) < coding.blocks, cast(0, np.int32)
    ahead, run = expect(contexts, history, context_class, 0, cast(0, np.float32), mean, gain)
    count, inner = bounded_contexts(coding.ratio), inner_shift(coding.ratio)
    first = context_class * (1 + coding.trellis) * (count + 1)
    for row in range(coding.rows):
        context, coarse, level = least(ahead, count - 1), load(earlier, row), load(levels, row)
        table = first + where(coarse == 0, context, count) + (state & 1) * (count + 1)
        shift = where(coarse == 0, shift_of(context), inner)
        least_size = magnitude(coarse) * coding.ratio - coding.rounding
        value = where(coarse == 0, zigzag(level), magnitude(level) - least_size)
        ahead, run = expect(contexts, history, context_class, min(row + 1, BLOCK - 1), run, mean, gain)
        value, cursor = code(coder, cursor, tables, table, shift, value, active)
        if not writes(coder):
            whole = where(coarse < 0, 0 - least_size - value, least_size + value)
            level = where(coarse == 0, unzigzag(value), whole)
            store(level, levels, row)
        note(history, row, level)
        if coding.trellis:
            state = next_state(state, level)
    end(coder, cursor)


@kernel
def code_levels(
    coder: Any,
    tables: Tables,
    bounded: Tables,
    contexts: Contexts,
    coding: Coding,
    sides: np.ndarray,
    levels: np.ndarray,
    earlier: np.ndarray,
    history: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Write or read one layer of a group. `ends` gets the coder's position after each component."""
    norm = forget(history)
    for k in range(len(sides)):
        mean, context_class = MEANS[sides[k, 0]], sides[k, 1] & MAX_CLASSES - 1
        if sides[k, 0] == 0:
            levels[k] = 0
        elif k < coding.known:
            _code_rest(
                coder,
                bounded,
                contexts,
                coding,
                context_class,
                mean,
                mean / norm,
                levels[k],
                earlier[k],
                history,
            )
        else:
            _code_whole(coder, tables, contexts, coding, context_class, mean, mean / norm, levels[k], history)
        if sides[k, 0]:
            norm = remember(history, coding.rows, mean, norm)
        ends[k] = coder.position[0]


@part
def dequantise(
    coding: Coding, step: float, side: np.ndarray, levels: np.ndarray, observations: np.ndarray
) -> None:
    bias, state = ((side[1] >> 3) - 16.0) / 32, cast(0, np.int32)
    for row in range(coding.rows):
        level = load(levels, row)
        sign = cast(least(most(level, -1), 1), np.float32)
        store((point(level, state) + bias) * step * sign, observations, row)
        if coding.trellis:
            state = next_state(state, level)
    for row in range(coding.rows, BLOCK):
        store(cast(0, np.float32), observations, row)
