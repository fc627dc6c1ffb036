"""The threads that fill a spool and take its orders, while a downlink empties it."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import Self

from ...common.base.log import RateLimitedLog
from ..ingest.ingest import Intake
from ..ingest.instrument import Instrument
from ..ingest.watch import Watch

_NAP_SECONDS = 0.1  # at most, since the disk may gain room without a word
_WATCH_SECONDS = 0.5
_FULL_SECONDS = 2.0  # of holding back before it is worth saying


class Filling:
    def __init__(self, intake: Intake, watches: Sequence[Watch], instrument: Instrument | None) -> None:
        self._intake, self._watches, self._instrument = intake, watches, instrument
        self._spool = intake.spool
        self._stopped = threading.Event()
        self._error: BaseException | None = None

    def __enter__(self) -> Self:
        # Daemons, since a read or a segment under way must not keep the process from ending.
        for work in (self._fill, self._obey, *([self._instrument.read] if self._instrument else [])):
            threading.Thread(target=self._run, args=[work], daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopped.set()

    @property
    def is_live(self) -> bool:
        """Whether stopping would miss data."""
        return bool(self._watches or self._instrument)

    @property
    def is_watching(self) -> bool:
        return bool(self._watches)

    @property
    def is_idle(self) -> bool:
        """Whether all that has been found so far is in the spool."""
        return self._intake.is_idle

    @property
    def has_unread_lines(self) -> bool:
        return bool(self._instrument and not self._instrument.has_ended)

    @property
    def is_blocked(self) -> bool:
        """Whether the encoder waits for room in the spool."""
        return self._intake.is_blocked

    @property
    def is_done(self) -> bool:
        """Whether all input is in the spool. It raises what has stopped a thread."""
        if self._error:
            raise self._error
        return not (self._watches or self.has_unread_lines) and self.is_idle

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:
            self._error = error

    def _obey(self) -> None:
        while not self._stopped.wait(_NAP_SECONDS):
            self._spool.obey()

    def _fill(self) -> None:
        notices, look_at, moved_at = RateLimitedLog(), -math.inf, time.monotonic()
        while not self._stopped.is_set():
            if (now := time.monotonic()) >= look_at:
                for path in (path for watch in self._watches for path in watch.whole_files(now)):
                    self._intake.offer(path, watched=True)
                look_at = time.monotonic() + _WATCH_SECONDS
            if self._intake.step():
                moved_at = time.monotonic()
                continue
            if not (self.is_blocked or (self._instrument and self._instrument.lacks_disk)):
                moved_at = now
            elif now >= moved_at + _FULL_SECONDS:
                notices.warn(now, "%s: holding back the input", self._describe_fill())
            with self._spool.lock:
                self._spool.lock.wait(_NAP_SECONDS)

    def _describe_fill(self) -> str:
        disk, folder = self._spool.disk, self._spool.folder
        if disk.available < disk.limit:
            return f"the disk of the spool {folder} is full, with {max(disk.free, 0):,} bytes to spare"
        return f"the spool {folder} is full"
