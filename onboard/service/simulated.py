"""The onboard side for a simulated clock: files are acquired at set times, and encoding takes none."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path

from ...common.oneway.receipts import Receipt
from ...common.oneway.seals import Seals
from ...common.oneway.space_packets import DEFAULT_SIZE, Framer
from ..ingest.ingest import Intake
from ..oneway.protection import DEFAULT_REPAIR, Protection
from ..oneway.transmitter import Transmitter
from ..sender.sender import Sender
from ..spool.records import Arrival


class SimulatedSpacecraft:
    def __init__(self, sender: Sender, intake: Intake, acquisitions: Iterable[tuple[float, Path]]) -> None:
        self.coding_seconds = 0.0  # on the real clock
        self._sender, self._intake, self._spool = sender, intake, intake.spool
        self._acquisitions = deque(acquisitions)
        self._may_work = True  # something has happened since the intake last had to wait
        self._transmitter: Transmitter | None = None
        self._now = 0.0
        self.next_message, self.wake_time = sender.next_message, sender.wake_time

    def add_transmitter(
        self,
        *,
        packet_size: int = DEFAULT_SIZE,
        repair: float = DEFAULT_REPAIR,
        rate: float | None = None,
        free_sent: bool = False,
        seals: Seals | None = None,
        on_arrival: Callable[[Arrival], None] = lambda arrival: None,
    ) -> None:
        """For the stations without an uplink."""
        self._seals = seals or Seals()
        self._framer = Framer(self._seals.packets, size=packet_size)
        protection = Protection(self._framer.symbol_size, repair, (rate or math.inf) / 8 / packet_size)
        self._transmitter = Transmitter(self._spool, protection, free_sent=free_sent, on_arrival=on_arrival)

    @property
    def is_done(self) -> bool:
        has_told_all = not self._transmitter or self._transmitter.is_done or bool(self._sender.routes)
        return not self._acquisitions and self._sender.is_done and self._intake.is_idle and has_told_all

    @property
    def is_waiting(self) -> bool:
        """Whether there is anything to send."""
        return bool(self._spool.scenes)

    @property
    def spooled(self) -> int:
        return self._spool.disk.size

    @property
    def next_acquisition(self) -> float:
        return self._acquisitions[0][0] if self._acquisitions else math.inf

    def has_sent_all(self, arrived: Callable[[bytes, int, int], bool]) -> bool:
        """`arrived` tells of a scene's span what no receipt has."""
        packets = (packet for scene in self._spool.scenes.values() for packet in scene.packets)
        waiting = (packet for packet in packets if packet.station is None)
        return (
            not self._acquisitions
            and self._intake.is_idle
            and all(arrived(packet.scene.id, packet.start, packet.stop) for packet in waiting)
        )

    def receive(self, station: int, data: bytes, now: float) -> None:
        with self._spool.lock:
            self._sender.receive(station, data, now)
        self._may_work = True

    def tick(self, now: float) -> None:
        self._now = now
        while self.next_acquisition <= now:
            self._intake.offer(self._acquisitions.popleft()[1])
            self._may_work = True
        while self._may_work:
            began = time.perf_counter()
            self._may_work = self._intake.step()
            self.coding_seconds += (time.perf_counter() - began) * self._may_work
        with self._spool.lock:
            self._may_work = bool(self._spool.news)
            self._sender.tick(now)

    def take_receipt(self, data: bytes) -> None:
        assert self._transmitter
        with self._spool.lock:
            self._transmitter.take_receipt(Receipt.unpack(data, self._seals.receipts))
        self._refill()

    def begin_pass(self, now: float) -> None:
        self._commit(now).begin_pass()

    def next_packets(self, now: float, budget: float) -> tuple[list[bytes], int]:
        """With how many bytes of them go again. All the packets before them have left by `now`."""
        transmitter = self._commit(now)
        resent, packets = transmitter.resent, budget // self._framer.size if budget < math.inf else budget
        with self._spool.lock:
            return self._framer.pack(transmitter.next_symbols(packets)), transmitter.resent - resent

    def _commit(self, now: float) -> Transmitter:
        assert self._transmitter
        with self._spool.lock:
            self._transmitter.commit(round(1000 * now))
        self._refill()
        return self._transmitter

    def _refill(self) -> None:
        self._may_work = True
        self.tick(self._now)
