"""How far a scene has been coded: all that the next segment has to know of those before it."""

from collections.abc import Mapping
from functools import lru_cache

import msgspec

from ...common.container.header import Header
from ...common.container.packets import MAX_LAYERS, Key, Kind, lead_size
from ...common.container.parts import Record
from ...common.container.trailer import trailer_bound

_lead_size = lru_cache(4096)(lead_size)


class Ledger(Record, frozen=True):
    """The packets of a file, or of its first layers."""

    packets: int = 0
    shared: int = 0  # bytes of those that are no strips
    total: int = 0  # bytes that count towards a rate

    def size(self, header: Header) -> int:
        """With the file's trailer, at most."""
        has_trailer = header.shape[0] > header.strip_lines
        return self.total + has_trailer * trailer_bound(self.packets, self.shared, self.total)

    def after(self, bodies: Mapping[Key, int], layer: int = MAX_LAYERS) -> "Ledger":
        """With bodies of these sizes too, up to a layer."""
        sizes = [(key.kind, _lead_size(key) + size) for key, size in bodies.items() if key.layer <= layer]
        return Ledger(
            self.packets + len(sizes),
            self.shared + sum(size for kind, size in sizes if kind != Kind.STRIP),
            self.total + sum(size for kind, size in sizes if kind not in (Kind.MODEL, Kind.MARGINS)),
        )


class Progress(Record, frozen=True):
    ledgers: tuple[Ledger, ...] = (Ledger(),) * MAX_LAYERS  # of the stream cut after each layer
    segment: int = 0  # the next
    lines: int = 0
    error: float = 0.0  # the summed squares so far
    scene_id: int = 0
    previous_tag: int = 0
    pattern_origin: int | None = None  # of the pattern that was used last
    pattern_bodies: tuple[bytes, ...] = ()

    def with_bodies(self, bodies: Mapping[Key, int]) -> "Progress":
        ledgers = tuple(own.after(bodies, layer) for layer, own in enumerate(self.ledgers))
        return msgspec.structs.replace(self, ledgers=ledgers)
