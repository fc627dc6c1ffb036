"""One direction of a simulated radio link."""

import heapq
import math
import random
from collections.abc import Iterator
from itertools import count

from .passes import Passes
from .scenario import Scenario

_QUEUE_SECONDS = 5.0  # a transmitter drops what would have to wait longer


class Channel:
    def __init__(self, scenario: Scenario, rate: float | None, passes: Passes, name: str) -> None:
        self._scenario, self._rate, self._passes = scenario, rate, passes
        self._random = random.Random(f"{scenario.seed} {name}")
        self._flying: list[tuple[float, int, bytes]] = []
        self._order = count()
        self.free_at = self._latest = 0.0
        self._pass = (0.0, 0.0)
        self._in_burst = False

    @property
    def next_arrival(self) -> float:
        return self._flying[0][0] if self._flying else math.inf

    @property
    def last_arrival(self) -> float:
        return self._latest if self._flying else math.inf

    def send(self, now: float, data: bytes) -> None:
        start = max(now, self.free_at)
        if start > now + _QUEUE_SECONDS:
            return
        self.free_at = start + (8 * len(data) / self._rate if self._rate else 0)
        if start >= self._pass[1]:
            self._pass, self._in_burst = self._passes.next(start), False  # no fade outlasts its pass
        if not self._pass[0] <= start <= self.free_at <= self._pass[1] or self._is_lost():
            return
        scenario = self._scenario
        for _ in range(1 + (self._random.random() < scenario.duplicates)):
            arrival = self.free_at + scenario.delay + scenario.jitter * self._random.random()
            self._latest = max(self._latest, arrival)
            heapq.heappush(self._flying, (arrival, next(self._order), self._damage(data)))

    def arrivals(self, now: float) -> Iterator[bytes]:
        while self._flying and self._flying[0][0] <= now:
            yield heapq.heappop(self._flying)[2]

    def _is_lost(self) -> bool:
        """Bursts follow Gilbert's model: a good state, and a bad one in which everything is lost."""
        share, length = self._scenario.burst_loss, self._scenario.burst_length
        change = 1 / length if self._in_burst else share / (1 - share) / length
        self._in_burst ^= self._random.random() < change
        return self._random.random() < self._scenario.loss or self._in_burst

    def _damage(self, data: bytes) -> bytes:
        rate = self._scenario.bit_error_rate
        if not rate or (bit := self._random.expovariate(rate)) >= 8 * len(data):
            return data
        damaged = bytearray(data)
        while bit < 8 * len(data):
            damaged[int(bit) // 8] ^= 1 << int(bit) % 8
            bit = int(bit) + 1 + self._random.expovariate(rate)
        return bytes(damaged)
