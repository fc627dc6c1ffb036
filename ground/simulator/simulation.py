"""A sender and its stations on a simulated clock, which jumps from one event to the next."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..station.receiver import Station
from .oneway import OneWayLink, OneWaySpacecraft
from .radio import Radio, next_contact
from .scenario import MAX_SECONDS

_SETTING_SECONDS = 10.0  # after a pass, in which the sender finds out that it is over
_RISING_SECONDS = 1.05  # before a pass, from which its beacons are acted out again, half an interval off
_STALL_SECONDS = 3600.0  # in view with bytes waiting and none arriving


class Spacecraft(OneWaySpacecraft, Protocol):
    """The onboard side, which this side does not import."""

    @property
    def is_done(self) -> bool: ...
    @property
    def is_waiting(self) -> bool: ...
    def has_sent_all(self, arrived: Callable[[bytes, int, int], bool]) -> bool: ...
    def tick(self, now: float) -> None: ...
    def receive(self, station: int, data: bytes, now: float) -> None: ...
    def next_message(self, station: int, now: float) -> bytes | None: ...
    def wake_time(self, station: int) -> float: ...


@dataclass
class Simulation:
    """Between two calls of `run`, the spacecraft or a station may be replaced by one that has restarted."""

    spacecraft: Spacecraft
    stations: list[Station]
    radios: Sequence[Radio]  # of those stations, which are the two-way ones
    one_way: OneWayLink | None = None
    now: float = 0.0
    _stalled: float = 0.0

    def run(self, until: float = MAX_SECONDS) -> bool:
        """Returns whether everything has arrived. It also stops when nothing more can."""
        check_at, arrived, idle = self.now, 0, 0
        while self.now <= until:
            self._exchange(self.now)
            if self._has_ended():
                return True
            wake = min(map(self.spacecraft.wake_time, range(len(self.radios))), default=math.inf)
            wake = min(wake, self.spacecraft.next_acquisition, *(radio.next_arrival for radio in self.radios))
            if wake >= check_at:
                progress = sum(len(radio.goodput.times) for radio in self.radios)
                in_view = next_contact(list(self.radios), self.now) <= self.now
                self._stalled = (
                    self._stalled + in_view if progress == arrived and self.spacecraft.is_waiting else 0
                )
                idle = 0 if self.spacecraft.is_waiting else idle + 1
                if idle > _SETTING_SECONDS and self.spacecraft.next_acquisition < math.inf:
                    wake, idle = self.spacecraft.next_acquisition, 0  # nothing but heartbeats until then
                wake, arrived = self._skip_to_pass(wake), progress
                if self._stalled > _STALL_SECONDS:
                    break
                check_at = wake + 1
            if self.one_way and (sooner := self.one_way.wake_time(self.spacecraft)) < wake:
                wake, check_at = sooner, min(check_at, sooner + 1)
            if wake == math.inf:
                break
            self.now = max(wake, math.nextafter(self.now, math.inf))
        return False

    def _has_ended(self) -> bool:
        if not (link := self.one_way):
            return self.spacecraft.is_done
        if self.radios or any(radio.site.receipts for radio in link.radios):
            return link.is_quiet and self.spacecraft.is_done
        # The spacecraft will never hear of it, and would go on sending.
        logs = link.radios[0].scenes
        return link.is_quiet and self.spacecraft.has_sent_all(
            lambda id, *span: logs[id].arrived.covers(*span)
        )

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
        if self.one_way:
            self.one_way.exchange(now, self.spacecraft)

    def _skip_to_pass(self, wake: float) -> float:
        """Between passes there are only beacons that nobody hears."""
        radios = list(self.radios)
        if any(radio.next_arrival < math.inf for radio in radios):
            return wake
        contact = next_contact(radios, max(self.now - _SETTING_SECONDS, 0))
        return max(wake, min(contact - _RISING_SECONDS, self.spacecraft.next_acquisition))
