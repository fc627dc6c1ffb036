"""rANS in 16 lanes that share one stream of 16-bit words.

`code` and `code_bits` take a Writer or a Reader, so each model of the data is written once for both sides.
They pass on a cursor, (states, position), which `begin` gives and `end` takes back.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from .jit import inline, kernel
from .memory import gather, halves, item, join, load, load_half, permute, store
from .vectors import (
    LANES,
    Vec,
    cast,
    float_bits,
    fma,
    lane_bits,
    leading_zeros,
    least,
    magnitude,
    most,
    total,
    where,
)

PRECISION = 12
TOTAL = 1 << PRECISION
TOKENS = 256
CONTEXTS = 32  # tables in a family
LOWEST = 1 << 15  # a state stays in [2**15, 2**31), so one word always refills it
MAX_BITS = 15  # in one step
MAX_STEPS = 6  # for one value
_FLOOR = 2.0**-5

_SET = np.arange(256)[:, None] >> np.arange(8) & 1
_COUNT = _SET.sum(1).astype(np.int64)
_EXPAND = (_SET.cumsum(1) - _SET).astype(np.int32)
_COMPRESS = np.argsort(_SET, axis=1, kind="stable").astype(np.int32)  # the set lanes go last


class Tables(NamedTuple):
    """An entry is start | (frequency - 1) << 12 | token << 24. Each table's last token is its escape."""

    by_token: np.ndarray
    by_slot: np.ndarray


class Writer(NamedTuple):
    """rANS codes backwards, so steps wait here until `flush`."""

    steps: np.ndarray  # (step, lane): a table's entry, or bits | count << 16
    is_raw: np.ndarray
    position: np.ndarray  # of the next step


class Reader(NamedTuple):
    words: np.ndarray  # with 16 spare ones at the end
    states: np.ndarray
    position: np.ndarray  # of the next word


def _by_coder(writing: Callable[..., Any], reading: Callable[..., Any]) -> Any:
    def either(coder: Any, *arguments: Any) -> Any:
        raise TypeError("only a kernel can call this")

    @overload(either, jit_options={"forceinline": True, "_nrt": False})
    def choose(coder: Any, *arguments: Any) -> Any:
        chosen = writing if coder.instance_class is Writer else reading

        def call(coder: Any, *arguments: Any) -> Any:
            return chosen(coder, *arguments)

        return call

    return either


@inline
def context_of(expected: Vec) -> tuple[Vec, Vec]:
    """The table for an expected magnitude, four an octave, and how many low bits then go uncoded."""
    index = (float_bits(least(expected + _FLOOR, 2.0**17)) >> 21) - (127 - 5) * 4
    shift = most((index - (CONTEXTS - 4)) >> 2, 0)
    return index - (shift << 2), shift


@inline
def zigzag(value: Vec) -> Vec:
    return (value << 1) ^ (value >> 31)


@inline
def log2(value: Vec) -> Vec:
    """Of a positive float, to within 0.001, and exact at powers of two."""
    bits = float_bits(value) - (127 << 23)
    fraction = cast(bits & 0x7FFFFF, np.float32) * 2.0**-23
    return fma(fraction * (1 - fraction), fma(fraction, -0.159, 0.423), cast(bits, np.float32) * 2.0**-23)


@inline
def frequency_of(entry: Vec) -> Vec:
    return (entry >> PRECISION & TOTAL - 1) + 1


@inline
def _is_escape(entry: Vec) -> Vec:
    return (entry & TOTAL - 1) + frequency_of(entry) == TOTAL


@inline
def _mass(tables: Tables, table: Vec, highest: Vec) -> Vec:
    """The summed frequencies of the tokens up to `highest`."""
    entry = gather(tables.by_token, table * TOKENS + least(highest, TOKENS - 1))
    return (entry & TOTAL - 1) + frequency_of(entry)


@inline
def _stretch(entry: Vec, mass: Vec) -> Vec:
    """An entry as it is once the first `mass` slots fill the table. These divisions are exact enough."""
    start, divisor = entry & TOTAL - 1, cast(mass, np.float32)
    low = cast(cast(start << PRECISION, np.float32) / divisor, np.int32)
    high = cast(cast((start + frequency_of(entry)) << PRECISION, np.float32) / divisor, np.int32)
    return low | (high - low - 1) << PRECISION


@inline
def _begin_writing(coder: Writer) -> tuple[Vec, int]:
    return cast(0, np.int32), coder.position[0]


@inline
def _begin_reading(coder: Reader) -> tuple[Vec, int]:
    return load(coder.states), coder.position[0]


@inline
def _end_writing(coder: Writer, cursor: Any) -> None:
    coder.position[0] = cursor[1]


@inline
def _end_reading(coder: Reader, cursor: Any) -> None:
    store(cursor[0], coder.states)
    coder.position[0] = cursor[1]


@inline
def _push(coder: Writer, cursor: Any, step: Vec, is_raw: bool) -> Any:
    store(step, coder.steps, cursor[1])
    coder.is_raw[np.uint64(cursor[1])] = is_raw
    return cursor[0], cursor[1] + 1


@inline
def _refill(coder: Reader, states: Vec, position: int) -> Any:
    needs = states < LOWEST
    lanes = lane_bits(needs)
    low, high = lanes & 255, lanes >> 8
    middle = position + item(_COUNT, low)
    first = permute(cast(load_half(coder.words, position), np.int32), load_half(_EXPAND, low))
    second = permute(cast(load_half(coder.words, middle), np.int32), load_half(_EXPAND, high))
    position = min(middle + item(_COUNT, high), len(coder.words) - LANES)
    return where(needs, states << 16 | join(first, second), states), position


@inline
def _write_bits(coder: Writer, cursor: Any, value: Vec, count: Vec) -> Any:
    value &= (1 << count) - 1
    return value, _push(coder, cursor, value | count << 16, True)


@inline
def _read_bits(coder: Reader, cursor: Any, value: Vec, count: Vec) -> Any:
    return cursor[0] & (1 << count) - 1, _refill(coder, cursor[0] >> count, cursor[1])


@inline
def _write_token(
    coder: Writer, cursor: Any, tables: Tables, table: Vec, token: Vec, active: Vec, mass: Any
) -> Any:
    entry = step = gather(tables.by_token, table * TOKENS + least(token, TOKENS - 1))
    if mass is not None:
        step = _stretch(entry, mass)
    return entry, _push(coder, cursor, where(active, step, (TOTAL - 1) << PRECISION), False)


@inline
def _read_token(
    coder: Reader, cursor: Any, tables: Tables, table: Vec, token: Vec, active: Vec, mass: Any
) -> Any:
    states, position = cursor
    slot = found = states & TOTAL - 1
    if mass is not None:
        found = ((slot + 1) * mass - 1) >> PRECISION
    entry = step = gather(tables.by_slot, table * TOTAL + found)
    if mass is not None:
        step = _stretch(entry, mass)
    after = frequency_of(step) * (states >> PRECISION) + (slot - (step & TOTAL - 1))
    return entry, _refill(coder, where(active, after, states), position)


begin = _by_coder(_begin_writing, _begin_reading)
end = _by_coder(_end_writing, _end_reading)
code_bits = _by_coder(_write_bits, _read_bits)
_code_token = _by_coder(_write_token, _read_token)


@inline
def _code_excess(coder: Any, cursor: Any, excess: Vec, escaped: Vec) -> Any:
    """How far a token lies past its table's escape: the length of excess + 1, then its lower bits."""
    length, cursor = code_bits(coder, cursor, 31 - leading_zeros(excess + 1), where(escaped, 5, 0))
    count = least(length, MAX_BITS)
    low, cursor = code_bits(coder, cursor, excess + 1, count)
    high, cursor = code_bits(coder, cursor, (excess + 1) >> MAX_BITS, least(length - count, MAX_BITS))
    return (1 << length | high << MAX_BITS | low) - 1, cursor


@inline
def code(
    coder: Any, cursor: Any, tables: Tables, family: Any, expected: Vec, value: Vec, active: Vec, bound: Any
) -> Any:
    """Write or read a number below 2**30 in magnitude, and at most `bound` if that is not None.

    A Reader ignores `value`. Lanes that are not active cost nothing and give 0.
    """
    table, shift = context_of(expected)
    table, shift, folded = table + family * CONTEXTS, where(active, shift, 0), zigzag(where(active, value, 0))
    if bound is None:
        entry, cursor = _code_token(coder, cursor, tables, table, folded >> shift, active, None)
    else:
        mass = _mass(tables, table, (2 * bound) >> shift)
        entry, cursor = _code_token(coder, cursor, tables, table, folded >> shift, active, mass)
    token, escaped = entry >> 24 & TOKENS - 1, _is_escape(entry) & active
    if lane_bits(escaped):
        excess, cursor = _code_excess(coder, cursor, (folded >> shift) - token, escaped)
        token += excess
    if lane_bits(shift > 0):
        low, cursor = code_bits(coder, cursor, folded, shift)
        token = token << shift | low
    return where(active, (token >> 1) ^ (0 - (token & 1)), 0), cursor


@inline
def cost(tables: Tables, table: Vec, shift: Vec, size: Vec) -> Vec:
    """About the bits that `code` spends on a number of this magnitude."""
    token = (magnitude(size) << 1) >> shift
    entry = gather(tables.by_token, table * TOKENS + least(token, TOKENS - 1))
    excess = log2(cast(most(token - (entry >> 24 & TOKENS - 1), 0) + 1, np.float32))
    extra = cast(shift + PRECISION, np.float32) + where(_is_escape(entry), excess + 5, 0)
    return extra - log2(cast(frequency_of(entry), np.float32))


@kernel
def count_bits(coder: Writer, ends: np.ndarray, totals: np.ndarray) -> None:
    """What the waiting steps will take, from each of these positions to the next."""
    for index, last in enumerate(ends):
        bits = cast(0, np.float32)
        for at in range(ends[index - 1] if index else 0, last):
            step = load(coder.steps, at)
            if coder.is_raw[at]:
                bits += cast(step >> 16, np.float32)
            else:
                bits += PRECISION - log2(cast(frequency_of(step), np.float32))
        totals[index] = total(bits)


@inline
def _emit(words: np.ndarray, position: int, half: Vec, lanes: int) -> int:
    store(cast(permute(half, load_half(_COMPRESS, lanes)), words), words, position - LANES // 2)
    return position - item(_COUNT, lanes)


@kernel
def flush(coder: Writer, saved: np.ndarray, words: np.ndarray) -> int:
    """Code the waiting steps into the end of `words`, from the states in `saved`. Gives the first word."""
    states, position = load(saved), len(words)
    for at in range(coder.position[0] - 1, -1, -1):
        step = load(coder.steps, at)
        frequency, is_raw = frequency_of(step), item(coder.is_raw, at)
        full = states >> (31 - (step >> 16)) > 0 if is_raw else states >> (31 - PRECISION) >= frequency
        lanes = lane_bits(full)
        low, high = halves(states)
        position = _emit(words, _emit(words, position, high, lanes >> 8), low, lanes & 255)
        states = where(full, states >> 16, states)
        if is_raw:
            states = states << (step >> 16) | step & 0xFFFF
            continue
        # The factor is a little low, so the quotient is right or one short.
        quotient = cast(cast(states, np.float32) * ((1 - 2.0**-21) / cast(frequency, np.float32)), np.int32)
        rest = states - quotient * frequency
        states = (
            (quotient << PRECISION)
            + (step & TOTAL - 1)
            + where(rest >= frequency, rest + (TOTAL - frequency), rest)
        )
    store(states, saved)
    coder.position[0] = 0
    return position
