"""The whole packets among the bytes that a station holds of a scene."""

import mmap
from collections.abc import Iterable
from pathlib import Path

from ...common.container.packets import Located, scan
from ...common.link.ranges import Span


def whole_packets(path: Path, spans: Iterable[Span]) -> list[Located]:
    """In the order of their bytes. Between the spans the file holds noise."""
    if not (spans := [(start, stop) for start, stop in spans if start < stop]):
        return []
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), spans[-1][1], access=mmap.ACCESS_READ)
    return [packet for span in spans for packet in scan(data, *span)]


def bytes_of(packet: Located) -> memoryview:
    """With its lead."""
    return memoryview(packet.data)[packet.start : packet.end]  # type: ignore[arg-type]
