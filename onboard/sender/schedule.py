"""Which bytes go to one station next: the worthiest that it lacks and no other station is taking."""

import heapq
from collections import deque
from dataclasses import dataclass, field

from ...common.link.messages import MAX_SCENE_BYTES
from ...common.link.ranges import Ranges
from ..spool.records import SpooledPacket, SpooledScene

Piece = tuple[SpooledPacket, int, int]  # with a start and a stop among the scene's bytes


@dataclass(eq=False)
class Share:
    """What one station has of one scene."""

    scene: SpooledScene
    held: Ranges = field(default_factory=Ranges)
    # Held, or of unknown fate. So nothing is sent before the station has said what it has.
    busy: Ranges = field(default_factory=lambda: Ranges([(0, MAX_SCENE_BYTES)]))
    sent: Ranges = field(default_factory=Ranges)
    needed: set[SpooledPacket] = field(default_factory=set)  # it gets these even if another has them
    arrived: set[SpooledPacket] = field(default_factory=set)  # held, but perhaps without what they need

    def holds(self, packet: SpooledPacket) -> bool:
        return self.held.covers(packet.start, packet.stop)


class Schedule:
    def __init__(self) -> None:
        self.shares: dict[bytes, Share] = {}
        self.active = False  # the station is taking bytes, so its claims stand
        self.resent = 0
        self._heap: list[tuple[tuple[int, ...], SpooledPacket]] = []
        self._queued: set[SpooledPacket] = set()
        self._twice_lost: deque[Piece] = deque(maxlen=256)

    def set_active(self, active: bool) -> None:
        if active != self.active:
            self.active = active
            self._twice_lost.clear()
            self.reorder()

    def reorder(self) -> None:
        self._heap, self._queued = [], set()
        self.offer_all()

    def open(self, scene: SpooledScene) -> Share:
        share = self.shares[scene.id] = Share(scene)
        return share

    def offer(self, packet: SpooledPacket) -> None:
        """Take note of a packet that is new, or whose bytes have been answered for."""
        if share := self.shares.get(packet.scene.id):
            if not share.holds(packet):
                self._push(packet, share, False)
            elif packet.station is None:
                share.arrived.add(packet)

    def offer_all(self) -> None:
        for share in self.shares.values():
            for packet in share.scene.packets:
                if packet.on_disk:
                    self.offer(packet)

    def learn(self, share: Share, start: int, stop: int, held: bool) -> None:
        if held:
            share.held.add(start, stop)
        else:
            share.busy.remove(start, stop)
        for packet in share.scene.within(start, stop):
            self.offer(packet)

    def delivered(self, share: Share) -> list[SpooledPacket]:
        """The packets that the station has come to hold along with all that they need."""
        found = []
        for packet in sorted(share.arrived, key=lambda packet: packet.start):
            if packet.station is not None or not self._require(share, packet):
                share.arrived.remove(packet)
                found += [packet] * (packet.station is None)
        return found

    def take(self, size: int, previews_only: bool) -> Piece | None:
        """The next bytes to send, which count as in flight from now on."""
        while self._heap:
            worth, packet = self._heap[0]
            share = self.shares.get(packet.scene.id)
            gap = share and self._wants(share, packet) and share.busy.first_gap(packet.start, packet.stop)
            if not share or not gap:
                self._pop()
            elif previews_only and packet.key.layer:
                break
            elif packet.claim is self or packet in share.needed:
                return self._cut(share, packet, gap[0], min(gap[1], gap[0] + size))
            elif not worth[0] and self._belongs_elsewhere(packet):
                self._push(self._pop(), share, True)
            else:
                packet.claim = self
                self._require(share, packet)
        return None

    def take_spare(self) -> Piece | None:
        """Bytes for an idle link: what was resent goes once more, so a second loss costs no round trip."""
        while self._twice_lost:
            packet, start, stop = self._twice_lost.popleft()
            share = self.shares.get(packet.scene.id)
            if share and self._wants(share, packet) and not share.held.covers(start, stop):
                self.resent += stop - start
                return packet, start, stop
        return None

    def _cut(self, share: Share, packet: SpooledPacket, start: int, stop: int) -> Piece:
        share.busy.add(start, stop)
        if share.sent.covers(start, stop):
            self.resent += stop - start
            self._twice_lost.append((packet, start, stop))
        share.sent.add(start, stop)
        return packet, start, stop

    def _wants(self, share: Share, packet: SpooledPacket) -> bool:
        if share.scene is not packet.scene or not packet.on_disk:
            return False
        return packet in share.needed or (packet.station is None and not self._is_claimed(packet))

    def _is_claimed(self, packet: SpooledPacket) -> bool:
        return isinstance(packet.claim, Schedule) and packet.claim is not self and packet.claim.active

    def _belongs_elsewhere(self, packet: SpooledPacket) -> bool:
        """A refinement is of most use where the one before it is."""
        below = packet.below
        return bool(below and below.is_refinement and self._is_claimed(below))

    def _require(self, share: Share, packet: SpooledPacket) -> bool:
        """Queue what a packet needs and the station lacks. Returns whether more is to come."""
        lacking = [need for need in packet.needs() if not share.holds(need)]
        # One that has been freed is with another station, and is not coded again for this one.
        lacking = [need for need in lacking if need.on_disk or need.station is None]
        share.needed.update(lacking)
        for need in lacking:
            self._push(need, share, False)
        return bool(lacking)

    def _push(self, packet: SpooledPacket, share: Share, last: bool) -> None:
        if self.active and packet not in self._queued and (packet.station is None or packet in share.needed):
            heapq.heappush(self._heap, ((last, *packet.worth), packet))
            self._queued.add(packet)

    def _pop(self) -> SpooledPacket:
        packet = heapq.heappop(self._heap)[1]
        self._queued.remove(packet)
        return packet
