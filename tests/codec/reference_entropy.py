"""The two entropy coders of docs/format.md, written for reading. They use nothing of the package."""

from collections import defaultdict
from itertools import accumulate

import numpy as np

F = np.float32
CELLS = [*range(0, 3840, 16), *range(3840, 4097)]


def fma(a, b, c):
    return (np.float64(F(a)) * F(b) + F(c)).astype(F)


def fold(lanes):
    return lanes[0] if len(lanes) == 1 else fold(lanes[: len(lanes) // 2] + lanes[len(lanes) // 2 :])


def of_code(code):
    return ((np.asarray(code, np.int32) + 912) << 20).view(F)


def context_of(expected):
    return (np.minimum(expected + F(2**-5), F(2**17)).view(np.int32) >> 21) - 488


def shift_of(context):
    return np.maximum((context - 28) >> 2, 0)


def signed(value):
    return np.where(value % 2, -(value + 1) // 2, value // 2)


class Integers:
    def __init__(self, data):
        self.data, self.shifts = data + bytes(8), 0
        self.low, self.high, self.value = 0, 2**32 - 1, int.from_bytes(self.data[:4], "big")
        self.learnt = defaultdict(lambda: (2**15, 0))

    def bit(self, key=None):
        chance, uses = self.learnt[key] if key else (2**15, 0)
        middle = self.low + ((self.high - self.low) * chance >> 16)
        bit = int(self.value <= middle)
        self.low, self.high = (self.low, middle) if bit else (middle + 1, self.high)
        while self.low >> 24 == self.high >> 24:
            self.low, self.high = (self.low << 8) % 2**32, (self.high << 8) % 2**32 | 255
            self.value, self.shifts = (self.value << 8) % 2**32 | self.data[4 + self.shifts], self.shifts + 1
        change = ((65520 if bit else 16) - chance) * (65536 // min(uses + 2, 128)) >> 16
        self.learnt[key] = chance + change, uses + 1
        return bit


def integers(data, count):
    coder, numbers, recent, negative = Integers(data), [], 0, 0
    for _ in range(count):
        context, length = min(max(recent.bit_length() - 1, 0), 23), 0
        while length < 40 and coder.bit(("length", context, length)):
            length += 1
        size = min(length, 1)
        for place in range(length - 1):
            size = 2 * size + coder.bit(None if place else ("second", context, length))
        if size:
            negative = coder.bit(("sign", negative))
        numbers.append(-size if negative else size)
        recent += (16 * size - recent) >> 2
    assert len(data) == (coder.shifts + 1 if count else 0)
    return np.array(numbers, np.int64)


def fitted(weights):
    """The frequencies of these tokens and an escape."""
    ends, end, weights = [0], 0, [*map(int, weights), 0]
    for token, running in enumerate(accumulate(weights)):
        slot = (8192 * running // sum(weights) + 1) // 2
        end = max((slot + 8) >> 4, slot - 3600, end + 1)
        ends.append(CELLS[min(end, 496 - (len(weights) - 1 - token))])
    return np.diff(ends)


class Words:
    def __init__(self, data):
        states = np.frombuffer(data[:128], "<i4") if data else np.full(32, 2**15)
        self.states, self.others = states.reshape(2, 16).tolist()
        self.words = iter(np.frombuffer(data[128:], "<u2").tolist())

    def refill(self):
        self.states = [x if x >= 2**15 else x << 16 | next(self.words) for x in self.states]

    def bits(self, counts):
        values = np.array(self.states) % 2**counts
        self.states = (np.array(self.states) >> counts).tolist()
        self.refill()
        return values

    def value(self, tables, shifts, active):
        self.states, self.others = self.others, self.states
        tokens, escaped = np.zeros(16, np.int64), np.zeros(16, bool)
        for lane in np.flatnonzero(active):
            table, slot = tables[lane], self.states[lane] % 4096
            ends = table.cumsum()
            token = tokens[lane] = np.searchsorted(ends, slot, "right")
            self.states[lane] = int(
                table[token] * (self.states[lane] >> 12) + slot - ends[token] + table[token]
            )
            escaped[lane] = ends[token] == 4096
        self.refill()
        if escaped.any():
            length = self.bits(5 * escaped)
            low, high = self.bits(np.minimum(length, 15)), self.bits(np.clip(length - 15, 0, 15))
            tokens += (1 << length | high << 15 | low) - 1
        return tokens << shifts | self.bits(shifts * active)

    def close(self):
        assert set(self.states + self.others) == {2**15} and next(self.words, None) is None
