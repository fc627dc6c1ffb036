"""An adaptive binary range coder for short lists of side information."""

import numpy as np

from ..base.buffers import Bytes
from ..errors import check_stream
from .simd.jit import inline, kernel

_MAX_LENGTH = 40  # bits in a magnitude
_SCALES = 24
_SLOTS = 2 * _MAX_LENGTH + 4  # a length in unary, each length's second bit, and the sign


@inline
def _code_bit(
    data: np.ndarray, state: tuple[int, int, int, int], chance: int, bit: int, reading: bool
) -> tuple[int, tuple[int, int, int, int]]:
    """`chance` is that of a 1, out of 2**16. A byte leaves once both ends of the interval agree on it."""
    low, high, value, position = state
    middle = low + ((high - low) * chance >> 16)
    if reading:
        bit = int(value <= middle)
    low, high = (low, middle) if bit else (middle + 1, high)
    while low >> 24 == high >> 24:
        if reading:
            value = (value << 8 & 0xFFFFFFFF) | (data[position + 4] if position + 4 < len(data) else 0)
        elif position < len(data):
            data[position] = low >> 24
        low, high, position = low << 8 & 0xFFFFFFFF, (high << 8 & 0xFFFFFFFF) | 255, position + 1
    return bit, (low, high, value, position)


@inline
def _code_learnt(
    data: np.ndarray, state: tuple[int, int, int, int], counts: np.ndarray, bit: int, reading: bool
) -> tuple[int, tuple[int, int, int, int]]:
    """`counts` holds the chance of a 1, and how many bits it was learnt from."""
    bit, state = _code_bit(data, state, counts[0], bit, reading)
    counts[0] += ((65520 if bit else 16) - counts[0]) * _RATES[counts[1]] >> 16
    counts[1] = min(counts[1] + 1, len(_RATES) - 1)
    return bit, state


_RATES = (65536 // np.arange(2, 129)).astype(np.int64)


@kernel
def _code_integers(data: np.ndarray, values: np.ndarray, counts: np.ndarray, reading: bool) -> int:
    start = recent = sign = 0
    for at in range(4 * reading):
        start = start << 8 | (data[at] if at < len(data) else 0)
    state = (0, 0xFFFFFFFF, start, 0)
    for index in range(len(values)):
        if reading and state[3] >= len(data):
            break
        size, scale, length = abs(values[index]), 0, 0
        while recent >> scale > 1 and scale < _SCALES - 1:
            scale += 1
        own = counts[scale]
        while length < _MAX_LENGTH:
            more, state = _code_learnt(data, state, own[length], int(size >> length > 0), reading)
            if not more:
                break
            length += 1
        coded = min(length, 1)
        for place in range(length - 2, -1, -1):
            if place == length - 2:
                bit, state = _code_learnt(data, state, own[_MAX_LENGTH + length], size >> place & 1, reading)
            else:
                bit, state = _code_bit(data, state, 1 << 15, size >> place & 1, reading)
            coded = coded << 1 | bit
        if coded:
            sign, state = _code_learnt(
                data, state, counts[0, _SLOTS - 1 - sign], int(values[index] < 0), reading
            )
        values[index] = -coded if sign else coded
        recent += ((coded << 4) - recent) >> 2
    if not reading and state[3] < len(data):
        data[state[3]] = (state[0] >> 24) + 1  # inside the last interval, whatever zeros follow
    return state[3] + 1


def _fresh_counts() -> np.ndarray:
    counts = np.zeros((_SCALES, _SLOTS, 2), np.int64)
    counts[..., 0] = 1 << 15
    return counts


def pack_integers(values: np.ndarray) -> bytes:
    """Whole numbers below 2**40 in magnitude. The reader has to know how many."""
    values = np.array(values, np.int64).ravel()
    if not len(values):
        return b""
    data = np.empty(len(values) + 16, np.uint8)
    while (size := _code_integers(data, values, _fresh_counts(), False)) > len(data):
        data = np.empty(size, np.uint8)
    return data[:size].tobytes()


def unpack_integers(data: Bytes, count: int) -> np.ndarray:
    values = np.zeros(count, np.int64)
    size = _code_integers(np.frombuffer(data, np.uint8).copy(), values, _fresh_counts(), True) if count else 0
    check_stream(size == len(data), "a list of numbers is not as long as it should be")
    return values
