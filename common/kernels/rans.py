"""rANS in 16 lanes that share one stream of 16-bit words.

`code` and `code_bits` take a Writer or a Reader, so each model of the data is written once for both sides.
They pass on a cursor, (states, other states, position), which `begin` gives and `end` takes back.
Values take turns with the two sets of states, so that one need not wait for the one before.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from .simd.jit import INLINE_OPTIONS, inline, kernel
from .simd.lanes import put_words, take_words
from .simd.memory import gather, item, load, store
from .simd.vectors import (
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
    reverse,
    total,
    where,
)

PRECISION = 12
TOTAL = 1 << PRECISION
TOKENS = 256
# A token starts at a cell: at every 16th slot, and at each of the last 256. So tables stay in the cache.
CELL_STARTS = np.append(np.arange(0, TOTAL - 256, 16), np.arange(TOTAL - 256, TOTAL + 1))
CELLS = len(CELL_STARTS) - 1
CONTEXTS = 32  # tables in a family
LOWEST = 1 << 15  # a state stays in [2**15, 2**31), so one word always refills it
MAX_BITS = 15  # in one step
MAX_STEPS = 6  # for one value
_FLOOR = 2.0**-5


class Tables(NamedTuple):
    """An entry is start | (frequency - 1) << 12 | token << 24. Each table's last token is its escape."""

    by_token: np.ndarray
    by_cell: np.ndarray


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

    @overload(either, jit_options=INLINE_OPTIONS)
    def choose(coder: Any, *arguments: Any) -> Any:
        chosen = writing if coder.instance_class is Writer else reading

        def call(coder: Any, *arguments: Any) -> Any:
            return chosen(coder, *arguments)

        return call

    return either


@inline
def context_of(expected: Vec) -> Vec:
    """Four to an octave of expected magnitude."""
    return (float_bits(least(expected + _FLOOR, 2.0**17)) >> 21) - (127 - 5) * 4


@inline
def shift_of(context: Vec) -> Vec:
    """The low bits that go uncoded. Each takes the context four down, to one that has a table."""
    return most((context - (CONTEXTS - 4)) >> 2, 0)


@inline
def zigzag(value: Vec) -> Vec:
    return (value << 1) ^ (value >> 31)


@inline
def unzigzag(value: Vec) -> Vec:
    return (value >> 1) ^ (0 - (value & 1))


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
def _begin_writing(coder: Writer) -> tuple[Vec, Vec, int]:
    return cast(0, np.int32), cast(0, np.int32), coder.position[0]


@inline
def _begin_reading(coder: Reader) -> tuple[Vec, Vec, int]:
    return load(coder.states, 0), load(coder.states, 1), coder.position[0]


@inline
def _end_writing(coder: Writer, cursor: Any) -> None:
    coder.position[0] = cursor[2]


@inline
def _end_reading(coder: Reader, cursor: Any) -> None:
    store(cursor[0], coder.states, 0)
    store(cursor[1], coder.states, 1)
    coder.position[0] = cursor[2]


@inline
def _push(coder: Writer, cursor: Any, step: Vec, is_raw: bool) -> Any:
    store(step, coder.steps, cursor[2])
    coder.is_raw[np.uint64(cursor[2])] = is_raw
    return cursor[0], cursor[1], cursor[2] + 1


@inline
def _refill(coder: Reader, states: Vec, others: Vec, position: int) -> Any:
    needs = states < LOWEST
    words, position = take_words(coder.words, position, needs)
    return where(needs, states << 16 | words, states), others, min(position, len(coder.words) - LANES)


@inline
def _write_bits(coder: Writer, cursor: Any, value: Vec, count: Vec) -> Any:
    value &= (1 << count) - 1
    return value, _push(coder, cursor, value | count << 16, True)


@inline
def _read_bits(coder: Reader, cursor: Any, value: Vec, count: Vec) -> Any:
    return cursor[0] & (1 << count) - 1, _refill(coder, cursor[0] >> count, cursor[1], cursor[2])


@inline
def _write_token(coder: Writer, cursor: Any, tables: Tables, table: Vec, token: Vec, active: Vec) -> Any:
    entry = gather(tables.by_token, table * TOKENS + least(token, TOKENS - 1))
    return entry, _push(coder, cursor, where(active, entry, (TOTAL - 1) << PRECISION), False)


@inline
def _read_token(coder: Reader, cursor: Any, tables: Tables, table: Vec, token: Vec, active: Vec) -> Any:
    others, states, position = cursor
    slot = states & TOTAL - 1
    entry = gather(tables.by_cell, most(slot >> 4, slot - (TOTAL - CELLS)) + table * CELLS)
    after = frequency_of(entry) * (states >> PRECISION) + (slot - (entry & TOTAL - 1))
    return entry, _refill(coder, where(active, after, states), others, position)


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
def code(coder: Any, cursor: Any, tables: Tables, table: Vec, shift: Vec, value: Vec, active: Vec) -> Any:
    """Write or read a number from 0 to 2**31 - 2: a token for its high bits, and `shift` low bits.

    A Reader ignores `value`. Lanes that are not active cost nothing and give 0.
    """
    entry, cursor = _code_token(coder, cursor, tables, table, value >> shift, active)
    token, escaped = entry >> 24 & TOKENS - 1, _is_escape(entry) & active
    if lane_bits(escaped):
        excess, cursor = _code_excess(coder, cursor, (value >> shift) - token, escaped)
        token += excess
    if lane_bits((shift > 0) & active):
        low, cursor = code_bits(coder, cursor, value, where(active, shift, 0))
        token = token << shift | low
    return where(active, token, 0), cursor


@inline
def _yes(coder: Writer) -> bool:
    return True


@inline
def _no(coder: Reader) -> bool:
    return False


writes = _by_coder(_yes, _no)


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
def _spill(words: np.ndarray, position: int, states: Vec, excess: Vec) -> tuple[Vec, int]:
    return where(excess > 0, states >> 16, states), put_words(
        words, position, reverse(states), reverse(excess) > 0
    )


@kernel
def flush(coder: Writer, saved: np.ndarray, words: np.ndarray, ordered: np.ndarray) -> int:
    """Code the waiting steps into the end of `ordered`, from the `saved` states. Gives its words."""
    states, others, position = load(saved, 0), load(saved, 1), 0
    for at in range(coder.position[0] - 1, -1, -1):
        step = load(coder.steps, at)
        if item(coder.is_raw, at):
            states, position = _spill(words, position, states, states >> (31 - (step >> 16)))
            states = states << (step >> 16) | step & 0xFFFF
            continue
        frequency = frequency_of(step)
        states, position = _spill(words, position, states, (states >> (31 - PRECISION)) - (frequency - 1))
        # The factor is a little low, so the quotient is right or one short.
        factor = (1 - 2.0**-21) / cast(frequency, np.float32)
        quotient = cast(cast(states, np.float32) * factor, np.int32)
        rest = states - quotient * frequency
        rest = where(rest >= frequency, rest + (TOTAL - frequency), rest)
        states, others = others, (quotient << PRECISION) + (step & TOTAL - 1) + rest
    for at in range(position // LANES + 1):
        store(reverse(load(words, at * LANES)), ordered, len(ordered) - (at + 1) * LANES)
    store(states, saved, 0)
    store(others, saved, 1)
    coder.position[0] = 0
    return position
