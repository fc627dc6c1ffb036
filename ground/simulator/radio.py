"""The simulated link to one station, and a log of what crosses it."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterator

from ...common.container.packets import MAGIC
from ...common.errors import LinkError
from ...common.link import messages
from ...common.link.messages import Fragment, Poll
from ...common.link.ranges import Ranges
from .channel import Channel
from .scenario import Passes, Scenario

LEAD_BYTES = 24  # of a packet: fewer than any has, and enough to tell it from the others of its scene


class Series:
    """Amounts, each with its time."""

    def __init__(self) -> None:
        self.times, self.values = array("d"), array("d")

    def add(self, now: float, value: float) -> None:
        self.times.append(now)
        self.values.append(value)

    @property
    def total(self) -> int:
        return int(sum(self.values))


class SceneLog:
    """What one station has been sent of one scene."""

    def __init__(self) -> None:
        self.sent, self.arrived = Ranges(), Ranges()
        self.offsets: dict[bytes, int] = {}  # of its packets, by their first bytes
        self.pieces = array("d")  # the time, start and stop of each run of new bytes that arrived


class Radio:
    """It knows only what the messages say, so it serves both clocks alike."""

    def __init__(self, scenario: Scenario, name: str, passes: Passes) -> None:
        self.name, self.passes = name, passes
        self.scenes: defaultdict[bytes, SceneLog] = defaultdict(SceneLog)
        self.downlink, self.uplink, self.resent, self.goodput = Series(), Series(), Series(), Series()
        self.spool = Series()  # as the sender's polls tell it
        self.largest_message = 0
        self._down = Channel(scenario, scenario.link_rate, passes, f"{name} down")
        self._up = Channel(scenario, scenario.uplink_rate, passes, f"{name} up")

    @property
    def next_arrival(self) -> float:
        return min(self._down.next_arrival, self._up.next_arrival)

    def seconds_in_use(self, end: float) -> float:
        """How long the station was in view while the spool had something for it."""
        polls = zip(self.spool.times, [*self.spool.times[1:], end], self.spool.values, strict=False)
        filled = Passes([(start, stop) for start, stop, size in polls if size and start < stop]).until(end)
        passes = self.passes.until(end)
        # What two sets have in common is what their union lacks of their sum.
        return _length(filled) + _length(passes) - _length(Passes(filled + passes).until(end))

    def send_down(self, now: float, data: bytes) -> None:
        self.downlink.add(now, len(data))
        self.largest_message = max(self.largest_message, len(data))
        message = _read(data)
        if isinstance(message, Poll):
            self.spool.add(now, message.backlog.spooled)
        elif isinstance(message, Fragment):
            log, span = self.scenes[message.scene], (message.offset, message.offset + len(message.data))
            if repeated := len(message.data) - sum(stop - start for start, stop in log.sent.gaps(*span)):
                self.resent.add(now, repeated)
            log.sent.add(*span)
            if message.data[: len(MAGIC)] == MAGIC:
                log.offsets.setdefault(bytes(message.data[:LEAD_BYTES]), message.offset)
        self._down.send(now, data)

    def send_up(self, now: float, data: bytes) -> None:
        self.uplink.add(now, len(data))
        self._up.send(now, data)

    def arrivals_down(self, now: float) -> Iterator[bytes]:
        for data in self._down.arrivals(now):
            if isinstance(fragment := _read(data), Fragment):
                log = self.scenes[fragment.scene]
                for start, stop in log.arrived.gaps(fragment.offset, fragment.offset + len(fragment.data)):
                    log.arrived.add(start, stop)
                    log.pieces.extend((now, start, stop))
                    self.goodput.add(now, stop - start)
            yield data

    def arrivals_up(self, now: float) -> Iterator[bytes]:
        return self._up.arrivals(now)


def radios_of(scenario: Scenario) -> list[Radio]:
    return [Radio(scenario, name, passes) for name, passes in scenario.stations().items()]


def next_contact(radios: list[Radio], now: float) -> float:
    """When a station is next in view: now if one is, and infinity if none ever will be."""
    return max(now, min((radio.passes.next(now)[0] for radio in radios), default=math.inf))


def _length(windows: list[tuple[float, float]]) -> float:
    return sum(stop - start for start, stop in windows)


def _read(data: bytes) -> messages.Message | None:
    try:
        return messages.unpack(data)
    except LinkError:
        return None
