"""A .clk file that is sent as it is."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from ...common.container.packet_set import PacketSet
from ...common.container.packets import INDEX_KEY, PARITY_KEY, Key, Kind, Packet


def stored_packets(path: Path, progress: Callable[[float], None]) -> Iterator[Packet]:
    """In the order in which an encoder makes them. `progress` is told of each share of the bytes."""
    with closing(PacketSet(path, mapped=False)) as packets:
        keys = sorted(packets.sizes.keys() - {PARITY_KEY, INDEX_KEY}, key=_order)
        total = sum(packets.sizes[key] for key in keys)
        for key in keys:
            yield packets.packet(key)
            progress(packets.sizes[key] / total)


def _order(key: Key) -> tuple[bool, int, Key]:
    return key.kind in (Kind.PATTERN, Kind.BASIS, Kind.STRIP), key.segment, key
