"""The onboard side for a simulated clock: files are acquired at set times, and encoding takes none."""

import math
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from ..ingest.ingest import Intake
from ..sender.sender import Sender


class SimulatedSpacecraft:
    def __init__(self, sender: Sender, intake: Intake, acquisitions: Iterable[tuple[float, Path]]) -> None:
        self._sender, self._intake = sender, intake
        self._acquisitions = deque(acquisitions)
        self._may_work = True  # something has happened since the intake last had to wait
        self.next_message, self.wake_time = sender.next_message, sender.wake_time

    @property
    def is_done(self) -> bool:
        return not self._acquisitions and self._sender.is_done and self._intake.is_idle

    @property
    def is_waiting(self) -> bool:
        """Whether there is anything to send."""
        return bool(self._intake.spool.scenes)

    @property
    def next_acquisition(self) -> float:
        return self._acquisitions[0][0] if self._acquisitions else math.inf

    def receive(self, station: int, data: bytes, now: float) -> None:
        with self._intake.spool.lock:
            self._sender.receive(station, data, now)
        self._may_work = True

    def tick(self, now: float) -> None:
        while self.next_acquisition <= now:
            self._intake.offer(self._acquisitions.popleft()[1])
            self._may_work = True
        while self._may_work:
            self._may_work = self._intake.step()
        with self._intake.spool.lock:
            self._may_work = bool(self._intake.spool.news)
            self._sender.tick(now)
