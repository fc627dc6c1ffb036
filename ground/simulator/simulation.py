"""A sender and its stations on a simulated clock, which jumps from one event to the next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ..station.receiver import Station
from .radio import Radio, next_contact
from .scenario import MAX_SECONDS

_AFTERGLOW_SECONDS = 10.0  # after a pass, in which the sender finds out that it is over
_DAWN_SECONDS = 1.05  # before a pass, from which its beacons are acted out again, half a beat off
_STALL_SECONDS = 3600.0  # in view with bytes waiting and none arriving


class Spacecraft(Protocol):
    """The onboard side, which this side does not import."""

    @property
    def is_done(self) -> bool: ...
    @property
    def is_waiting(self) -> bool: ...
    @property
    def next_acquisition(self) -> float: ...
    def tick(self, now: float) -> None: ...
    def receive(self, station: int, data: bytes, now: float) -> None: ...
    def next_message(self, station: int, now: float) -> bytes | None: ...
    def wake_time(self, station: int) -> float: ...


@dataclass
class Simulation:
    """Between two calls of `run`, the spacecraft or a station may be replaced by one that has restarted."""

    spacecraft: Spacecraft
    stations: list[Station]
    radios: Sequence[Radio]
    now: float = 0.0
    _stalled: float = 0.0

    def run(self, until: float = MAX_SECONDS) -> bool:
        """Returns whether everything has arrived. It also stops when nothing more can."""
        check_at, arrived, idle = self.now, 0, 0
        while self.now <= until:
            self._exchange(self.now)
            if self.spacecraft.is_done:
                return True
            wake = min(map(self.spacecraft.wake_time, range(len(self.radios))))
            wake = min(wake, self.spacecraft.next_acquisition, *(radio.next_arrival for radio in self.radios))
            if wake >= check_at:
                progress = sum(len(radio.goodput.times) for radio in self.radios)
                self._stalled = self._stalled + 1 if progress == arrived and self.spacecraft.is_waiting else 0
                idle = 0 if self.spacecraft.is_waiting else idle + 1
                if idle > _AFTERGLOW_SECONDS and self.spacecraft.next_acquisition < math.inf:
                    wake, idle = self.spacecraft.next_acquisition, 0  # nothing but heartbeats until then
                wake, arrived = self._skip_darkness(wake), progress
                if wake == math.inf or self._stalled > _STALL_SECONDS:
                    break
                check_at = wake + 1
            self.now = max(wake, math.nextafter(self.now, math.inf))
        return False

    def _exchange(self, now: float) -> None:
        for number, (radio, station) in enumerate(zip(self.radios, self.stations, strict=True)):
            if radio.next_arrival <= now:
                for data in radio.arrivals_down(now):
                    station.receive(b"spacecraft", data, now)
                for _, report in station.reports(now):
                    radio.send_up(now, report)
                for data in radio.arrivals_up(now):
                    self.spacecraft.receive(number, data, now)
        self.spacecraft.tick(now)
        for number, radio in enumerate(self.radios):
            while message := self.spacecraft.next_message(number, now):
                radio.send_down(now, message)

    def _skip_darkness(self, wake: float) -> float:
        """Between passes there are only beacons that nobody hears."""
        radios = list(self.radios)
        if any(radio.next_arrival < math.inf for radio in radios):
            return wake
        contact = next_contact(radios, max(self.now - _AFTERGLOW_SECONDS, 0))
        return max(wake, min(contact - _DAWN_SECONDS, self.spacecraft.next_acquisition))
