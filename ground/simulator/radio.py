"""The simulated link to one station, and a log of what crosses it."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterator

from ...common.base.buffers import Bytes
from ...common.container.packets import MAGIC
from ...common.errors import LinkError
from ...common.link import messages
from ...common.link.messages import Fragment, Poll
from ...common.link.ranges import Ranges
from .channel import Channel
from .passes import Passes
from .scenario import Scenario, Site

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
    """What one store has been sent of one scene."""

    def __init__(self) -> None:
        self.sent, self.arrived = Ranges(), Ranges()
        self.offsets: dict[bytes, int] = {}  # of its packets, by their first bytes
        self.pieces = array("d")  # the time, start and stop of each run of new bytes that arrived


class Radio:
    """It knows only what the messages say, so it serves both clocks alike."""

    def __init__(self, scenario: Scenario, site: Site, scenes: defaultdict[bytes, SceneLog]) -> None:
        self.site, self.name, self.passes, self.scenes = site, site.name, site.passes, scenes
        self.downlink, self.uplink, self.resent, self.goodput = Series(), Series(), Series(), Series()
        self.spool = Series()  # as the sender's polls tell it
        self.largest_message = 0
        self._down = Channel(scenario, site.link_rate, site.passes, f"{site.name} down")
        self._up = Channel(scenario, site.uplink_rate, site.passes, f"{site.name} up")

    @property
    def next_arrival(self) -> float:
        return min(self._down.next_arrival, self._up.next_arrival)

    @property
    def last_arrival(self) -> float:
        return self._down.last_arrival

    @property
    def free_at(self) -> float:
        return self._down.free_at

    def seconds_in_use(self, end: float) -> float:
        """How long the station was in view while the spool had something for it."""
        polls = zip(self.spool.times, [*self.spool.times[1:], end], self.spool.values, strict=False)
        filled = Passes([(start, stop) for start, stop, size in polls if size and start < stop]).until(end)
        passes = self.passes.until(end)
        # What two sets have in common is what their union lacks of their sum.
        return _length(filled) + _length(passes) - _length(Passes(filled + passes).until(end))

    def send_down(self, now: float, data: bytes) -> None:
        message = _read(data)
        if isinstance(message, Poll):
            self.spool.add(now, message.backlog.spooled)
        elif isinstance(message, Fragment):
            log, span = self.scenes[message.scene], (message.offset, message.offset + len(message.data))
            if repeated := len(message.data) - sum(stop - start for start, stop in log.sent.gaps(*span)):
                self.resent.add(now, repeated)
            log.sent.add(*span)
        self.send_packet(now, data)

    def send_packet(self, now: float, data: bytes) -> None:
        self.downlink.add(now, len(data))
        self.largest_message = max(self.largest_message, len(data))
        self._down.send(now, data)

    def send_up(self, now: float, data: bytes) -> None:
        self.uplink.add(now, len(data))
        self._up.send(now, data)

    def arrivals_down(self, now: float) -> Iterator[bytes]:
        for data in self._down.arrivals(now):
            if isinstance(fragment := _read(data), Fragment):
                self.note_arrival(now, *fragment)
            yield data

    def packets_down(self, now: float) -> Iterator[bytes]:
        return self._down.arrivals(now)

    def note_arrival(self, now: float, scene: bytes, offset: int, data: Bytes) -> bool:
        """Returns whether any of these bytes is new."""
        log = self.scenes[scene]
        if data[: len(MAGIC)] == MAGIC:
            log.offsets.setdefault(bytes(data[:LEAD_BYTES]), offset)
        for start, stop in (new := log.arrived.gaps(offset, offset + len(data))):
            log.arrived.add(start, stop)
            log.pieces.extend((now, start, stop))
            self.goodput.add(now, stop - start)
        return bool(new)

    def arrivals_up(self, now: float) -> Iterator[bytes]:
        return self._up.arrivals(now)


def radios_of(scenario: Scenario) -> list[Radio]:
    sites, shared = scenario.sites(), defaultdict[bytes, SceneLog](SceneLog)
    return [Radio(scenario, site, shared if share_store(sites) else defaultdict(SceneLog)) for site in sites]


def share_store(sites: list[Site]) -> bool:
    """A station without an uplink hands its recordings on, so that another can answer for them."""
    return len(sites) == 1 or not all(site.is_two_way for site in sites)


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
