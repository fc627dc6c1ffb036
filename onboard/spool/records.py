"""What the spool knows of a scene and its packets."""

from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass, field
from itertools import count, takewhile
from operator import attrgetter

from ...common.container.frames import is_companion
from ...common.container.packets import MODEL_KEY, SCENE_KEY, Key, Kind, Layer
from ...common.link.messages import ModelPlace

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
    def is_needed_by_others(self) -> bool:
        return self.key.layer == Layer.PREVIEW or self.key.kind == Kind.BASIS

    def needs(self) -> list["SpooledPacket"]:
        """What a station must hold besides this packet, so that its share shows these lines by itself."""
        layer, segment, kind, strip = self.key
        keys = [SCENE_KEY, MODEL_KEY]
        if kind == Kind.STRIP:
            keys += [Key(lower, segment, Kind.BASIS) for lower in range(layer + 1)]
            keys.append(Key(Layer.PREVIEW, segment, Kind.STRIP, strip))
        return [self.scene.by_key[key] for key in keys if key != self.key and key in self.scene.by_key]


@dataclass(eq=False, slots=True)
class SpooledScene:
    number: int  # in order of arrival
    id: bytes
    name: str
    source: bytes  # what the intake needs to take it up again; empty once it has been given up
    sealed: bool = False  # all of its packets have been spooled
    packets: list[SpooledPacket] = field(default_factory=list)  # in the order of their bytes
    by_key: dict[Key, SpooledPacket] = field(default_factory=dict)
    waiting: Counter[int] = field(default_factory=Counter)  # packets that no station holds, by segment
    last_segment: int = 0
    encoded: float = 0.0  # the share of its lines, for showing progress
    is_ready: bool = False  # its header and any model are spooled, so it can be announced

    @property
    def size(self) -> int:
        return self.packets[-1].stop if self.packets else 0

    @property
    def model(self) -> ModelPlace | None:
        packet = self.by_key.get(MODEL_KEY)
        return ModelPlace(packet.digest, packet.start, packet.stop) if packet else None

    def append(self, packet: SpooledPacket) -> None:
        self.packets.append(packet)
        self.by_key[packet.key] = packet
        self.last_segment = max(self.last_segment, packet.key.segment)
        self.is_ready |= packet.key.kind in (Kind.BASIS, Kind.STRIP) or is_companion(packet.key)
        if packet.station is None:
            self.waiting[packet.key.segment] += 1

    def within(self, start: int, stop: int) -> list[SpooledPacket]:
        """The packets that have bytes in a span."""
        first = max(bisect_right(self.packets, start, key=_start) - 1, 0)
        found = self.packets[first : bisect_left(self.packets, stop, key=_start)]
        return [packet for packet in found if packet.stop > start]

    def spent(self, segment: int) -> list[SpooledPacket]:
        """A segment's bases and previews, once no station can come to need them."""
        if self.waiting[segment] or segment == self.last_segment:
            return []
        previews = (Key(Layer.PREVIEW, segment, Kind.STRIP, strip) for strip in count())
        keys = [*(Key(layer, segment, Kind.BASIS) for layer in Layer), *takewhile(self.by_key.get, previews)]
        return [self.by_key[key] for key in keys if key in self.by_key]
