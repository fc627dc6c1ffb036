"""The onboard side for a simulated clock: files are acquired at set times, and encoding takes none."""

import math
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from ..ingest.ingest import Intake, Job
from ..sender.sender import Sender


class SimulatedSpacecraft:
    def __init__(self, sender: Sender, intake: Intake, acquisitions: Iterable[tuple[float, Path]]) -> None:
        self._sender, self._intake = sender, intake
        self._acquisitions = deque(acquisitions)
        self._job: Job | None = intake.resume()
        self._full_at: tuple[int, int] | None = None  # what the spool held when it last refused a packet
        self.next_message, self.wake_time = sender.next_message, sender.wake_time

    @property
    def is_done(self) -> bool:
        return not (self._job or self._acquisitions) and self._sender.is_done

    @property
    def is_waiting(self) -> bool:
        """Whether there is anything to send."""
        return bool(self._intake.spool.scenes)

    @property
    def next_acquisition(self) -> float:
        return self._acquisitions[0][0] if self._acquisitions and not self._job else math.inf

    def receive(self, station: int, data: bytes, now: float) -> None:
        with self._intake.spool.lock:
            self._sender.receive(station, data, now)
        self._full_at = None

    def tick(self, now: float) -> None:
        spool = self._intake.spool
        while self._job or self.next_acquisition <= now:
            self._job = self._job or self._intake.take_file(self._acquisitions.popleft()[1])
            if self._full_at == (spool.size, len(spool.scenes)):
                break
            if next(self._job, True):
                self._job = None
            else:
                self._full_at = spool.size, len(spool.scenes)
        with spool.lock:
            self._sender.tick(now)
