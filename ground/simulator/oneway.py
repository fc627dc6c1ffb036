"""The simulated one-way stations, their receipts, and the spacecraft's one transmitter that serves them."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Protocol

from ...common.base.buffers import Bytes
from ...common.oneway.seals import Seals
from ..oneway.assembler import Assembler
from ..station.store import Store
from .radio import Radio

_BATCH_SECONDS = 1.0  # of packets, which are handed to the channel at once
_IDLE_PASSES, _IDLE_CYCLES = 20, 3  # once both have gone by without a new byte, none will come


class OneWaySpacecraft(Protocol):
    @property
    def spooled(self) -> int: ...
    @property
    def next_acquisition(self) -> float: ...
    def take_receipt(self, data: bytes) -> None: ...
    def begin_pass(self, now: float) -> None: ...
    def next_packets(self, now: float, budget: float) -> tuple[list[bytes], int]: ...


class OneWayLink:
    """Where passes overlap, the station that rose first is served until it sets."""

    def __init__(
        self, radios: Sequence[Radio], store: Store, cycle: float, seals: Seals | None = None
    ) -> None:
        self.radios, self._cycle, self._seals = radios, cycle, seals or Seals()
        self._radio, self._pass = radios[0], (0.0, 0.0)
        self._has_begun = False
        self._queue: deque[bytes] = deque()
        self._write_at = {radio: self._next_receipt(radio, -1) for radio in radios}
        self._uplinks: list[tuple[float, Radio, bytes]] = []
        self._now = self._gained_at = 0.0
        self._idle_passes = 0
        self.open(store)

    def open(self, store: Store) -> None:
        self.assembler = Assembler(store, [self._seals], on_stored=self._note_stored)

    def close(self) -> None:
        self.assembler.close()

    @property
    def is_quiet(self) -> bool:
        return not self._queue and all(radio.next_arrival == math.inf for radio in self.radios)

    def wake_time(self, spacecraft: OneWaySpacecraft) -> float:
        is_fruitless = (
            self._idle_passes > _IDLE_PASSES and self._now > self._gained_at + _IDLE_CYCLES * self._cycle
        )
        if is_fruitless and spacecraft.next_acquisition == math.inf:
            return math.inf
        times = [*(radio.last_arrival for radio in self.radios), *self._write_at.values()]
        times += [time for time, _, _ in self._uplinks]
        return min(*times, self._radio.free_at if self._queue else self._pass[self._has_begun])

    def exchange(self, now: float, spacecraft: OneWaySpacecraft) -> None:
        self._now = now
        for radio in self.radios:
            if radio.last_arrival <= now or (self._queue and radio.next_arrival <= now):
                self.assembler.receive(b"".join(radio.packets_down(now)), now)
                if self.is_quiet:
                    self.assembler.flush(now)
            if self._write_at[radio] <= now:
                receipt = self.assembler.receipt(now, round(1000 * now))
                self._uplinks.append((max(radio.passes.next(now)[0], now), radio, receipt))
                self._write_at[radio] = self._next_receipt(radio, now)
        for uplink in [each for each in self._uplinks if each[0] <= now]:
            self._uplinks.remove(uplink)
            self._idle_passes += self._pass[1] == math.inf  # a receipt starts an endless pass anew
            uplink[1].uplink.add(now, len(uplink[2]))
            spacecraft.take_receipt(uplink[2])
            uplink[1].spool.add(now, spacecraft.spooled)
        if now >= self._pass[1]:
            self._radio = min(self.radios, key=lambda radio: radio.passes.next(now))
            self._pass, self._has_begun = self._radio.passes.next(now), False
            self._queue.clear()
        if now >= self._pass[0] and not self._has_begun:
            self._has_begun, self._idle_passes = True, self._idle_passes + 1
            spacecraft.begin_pass(now)
        if self._has_begun and self._radio.free_at <= now:
            self._transmit(now, spacecraft)

    def _transmit(self, now: float, spacecraft: OneWaySpacecraft) -> None:
        radio, rate = self._radio, self._radio.site.link_rate or math.inf
        while radio.free_at <= now + _BATCH_SECONDS:
            if not self._queue:
                start = max(radio.free_at, now)
                packets, resent = spacecraft.next_packets(start, max(self._pass[1] - start, 0) * rate / 8)
                radio.resent.add(start, resent)
                radio.spool.add(start, spacecraft.spooled)
                if not packets:
                    return
                self._queue.extend(packets)
            radio.send_packet(now, self._queue.popleft())

    def _next_receipt(self, radio: Radio, after: float) -> float:
        """None is written once the station will not be in view again."""
        origin = max(after, 0) // self._cycle * self._cycle
        times = (origin + shift + time for shift in (0, self._cycle) for time in radio.site.receipts)
        time = next((time for time in times if time > after), math.inf)
        return time if time < math.inf and radio.passes.next(time)[0] < math.inf else math.inf

    def _note_stored(self, scene: bytes, offset: int, data: Bytes) -> None:
        if self._radio.note_arrival(self._now, scene, offset, data):
            self._gained_at, self._idle_passes = self._now, 0
