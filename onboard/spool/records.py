"""What the spool knows of a scene and its packets, and what each is worth."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from ...common.container.packets import MODEL_KEY, Key, Kind
from ...common.link.messages import Cause, Label, ModelPlace, Shortfall
from ...common.link.orders import matches

NOBODY = b""  # the station of a packet that has been given up
Worth = tuple[int, ...]  # the lowest goes first
_OF_A_SEGMENT = (Kind.BASIS, Kind.STRIP)
_BESIDE_THE_SAMPLES = (Kind.FRAME, Kind.MARGINS)
_start = attrgetter("start")


@dataclass(eq=False, slots=True)
class SpooledPacket:
    scene: "SpooledScene"
    key: Key
    start: int  # among the scene's bytes
    stop: int
    digest: bytes
    station: bytes | None = None  # the one that holds it durably, with all that it needs
    on_disk: bool = False
    checked: bool = False  # its file has been seen to match its digest
    claim: object = None  # the schedule that is sending it, or last did

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def worth(self) -> Worth:
        return *self.scene.worth(self.key.layer), self.key.kind != Kind.FRAME, *self.key.order

    @property
    def is_refinement(self) -> bool:
        return self.key.kind == Kind.STRIP and self.key.layer > 0

    @property
    def is_thinnable(self) -> bool:
        return self.key.kind in _OF_A_SEGMENT and self.key.layer > 0

    @property
    def is_shared(self) -> bool:
        """Whether others need it: a header, model, pattern, basis or preview."""
        return not self.is_refinement and self.key.kind not in _BESIDE_THE_SAMPLES

    @property
    def below(self) -> "SpooledPacket | None":
        """The same lines' packet in the layer before."""
        return self.scene.by_key.get(self.key._replace(layer=self.key.layer - 1))

    def needs(self) -> list["SpooledPacket"]:
        """What a station must hold besides this packet, so that its share shows these lines by itself."""
        layer, segment, kind, strip = self.key
        shared = self.scene.scene_wide
        if kind == Kind.STRIP:
            keys = [
                *(Key(lower, segment, Kind.BASIS) for lower in range(layer + 1)),
                Key(0, segment, kind, strip),
            ]
            shared = [*shared, *filter(None, map(self.scene.by_key.get, keys))]
        return [
            need
            for need in shared
            if need.start < self.start and need.key.layer <= layer and need.station != NOBODY
        ]


@dataclass(eq=False, slots=True)
class SpooledScene:
    number: int  # in order of arrival
    id: bytes
    name: str
    source: bytes  # what is needed to code it again; empty once that has been given up
    sealed: bool = False  # it is listed, and every packet that no station holds is on the disk
    supersedes: bytes | None = None
    listed: bool = False  # every packet has its place among the scene's bytes
    cause: int = 0  # a Cause, if some of it has been given up
    rank: int = 0  # the lowest goes first; an order makes it negative
    packets: list[SpooledPacket] = field(default_factory=list)  # in the order of their bytes
    by_key: dict[Key, SpooledPacket] = field(default_factory=dict)
    scene_wide: list[SpooledPacket] = field(default_factory=list)  # shared by more than one segment
    # Of the packets that no station holds:
    waiting: Counter[int] = field(default_factory=Counter)  # all, by segment
    missing: Counter[int] = field(default_factory=Counter)  # those that are not on the disk, by layer
    sendable: defaultdict[int, dict[SpooledPacket, None]] = field(default_factory=lambda: defaultdict(dict))
    segment: int = 0  # to which packets are being added
    encoded: float = 0.0  # the share of its lines, for showing progress
    is_ready: bool = False  # its header and any model are listed, so it can be announced
    _sendable_by_segment: Counter[int] = field(default_factory=Counter)
    _shared_by_segment: defaultdict[int, list[SpooledPacket]] = field(
        default_factory=lambda: defaultdict(list)
    )

    @property
    def size(self) -> int:
        return self.packets[-1].stop if self.packets else 0

    @property
    def model(self) -> ModelPlace | None:
        packet = self.by_key.get(MODEL_KEY)
        return ModelPlace(packet.digest, packet.start, packet.stop) if packet else None

    @property
    def label(self) -> Label:
        fresh = not any(packet.station for packet in self.packets)
        return Label(self.name, fresh, self.model, self.supersedes)

    @property
    def shortfall(self) -> Shortfall | None:
        if not self.cause:
            return None
        return Shortfall(Cause(self.cause), sum(each.size for each in self.packets if each.station == NOBODY))

    @property
    def next_layer(self) -> int:
        """The worthiest of which packets have yet to be coded."""
        return min(+self.missing, default=0) if self.listed else 0

    def worth(self, layer: int) -> Worth:
        """All previews come first. Then, rank by rank, each layer of all scenes comes before the next."""
        return layer > 0, self.rank, layer, self.number

    def append(self, packet: SpooledPacket) -> None:
        self.packets.append(packet)
        self.by_key[packet.key] = packet
        self.is_ready |= packet.key.kind in (*_OF_A_SEGMENT, Kind.FRAME)
        if packet.is_shared and packet.key.kind in _OF_A_SEGMENT:
            self._shared_by_segment[packet.key.segment].append(packet)
        elif packet.is_shared:
            self.scene_wide.append(packet)
        self._count(packet, 1)

    def update(self, packet: SpooledPacket, station: bytes | None, on_disk: bool) -> None:
        self._count(packet, -1)
        packet.station, packet.on_disk = station, on_disk
        self._count(packet, 1)

    def _count(self, packet: SpooledPacket, change: int) -> None:
        layer, segment, *_ = packet.key
        if packet.station is not None:
            return
        self.waiting[segment] += change
        if not packet.on_disk:
            self.missing[layer] += change
            return
        self._sendable_by_segment[segment] += change
        if change > 0:
            self.sendable[layer][packet] = None
        else:
            del self.sendable[layer][packet]

    def within(self, start: int, stop: int) -> list[SpooledPacket]:
        """The packets that have bytes in a span."""
        first = max(bisect_right(self.packets, start, key=_start) - 1, 0)
        found = self.packets[first : bisect_left(self.packets, stop, key=_start)]
        return [packet for packet in found if packet.stop > start]

    def lacks(self, packet: SpooledPacket) -> bool:
        """Whether a packet ought to be on the disk, and is not. Another station may need a shared one."""
        if packet.on_disk or not packet.station:
            return not packet.on_disk and packet.station is None
        return packet.is_shared and (
            packet.key.kind not in _OF_A_SEGMENT or self.waiting[packet.key.segment] > 0
        )

    def spent(self, segment: int) -> list[SpooledPacket]:
        """A segment's bases and previews, once nothing on the disk needs them."""
        if self._sendable_by_segment[segment] or (segment == self.segment and not self.sealed):
            return []
        return self._shared_by_segment[segment]


@dataclass(frozen=True)
class Arrival:
    """A scene of which nothing is left to send."""

    name: str
    size: int  # that the ground holds durably
    stations: int  # among which that is shared
    shortfall: Shortfall | None = None
    is_confirmed: bool = True  # False if some of it was freed once it had been sent one way


def rank_of(name: str, priority: Sequence[str]) -> int:
    return next((at for at, pattern in enumerate(priority) if matches(name, pattern)), len(priority))
