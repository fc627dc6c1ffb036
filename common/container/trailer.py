"""A file of packets, and its trailer: parity over the shared packets, and an index of all."""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import groupby
from typing import Annotated

import msgspec

from ..base.buffers import Bytes
from ..base.ranged import Readable, Span, view
from ..errors import StreamError
from .packets import (
    INDEX_KEY,
    MARGINS_KEY,
    PARITY_KEY,
    Count,
    Key,
    Kind,
    LayerNumber,
    Packet,
    lead_size,
    locate,
)
from .parity import RUN_BYTES, mend, protect, rows_of

# If it costs no more than this, the parity is a plain copy, and comes in a reader's first request.
COPY_SHARE = 1 / 512  # of the packets' bytes
MAX_COPY_BYTES = 1 << 20
_FOOTER = struct.Struct("<I")  # the size of the whole INDEX packet, which it ends
_FIXED_BYTES = lead_size(PARITY_KEY) + lead_size(INDEX_KEY) + _FOOTER.size + 20
_ENTRY_BYTES = 13  # at most, for a packet that stands alone in the index
_Size = Annotated[int, msgspec.Meta(ge=1)]


class _Run(msgspec.Struct, array_like=True):
    """Packets whose keys differ only by counting up."""

    layer: LayerNumber
    segment: Count
    kind: Count
    strip: Count
    sizes: list[_Size]


class _Table(msgspec.Struct, array_like=True):
    period: Annotated[int, msgspec.Meta(ge=1, le=MAX_COPY_BYTES)]
    checksums: list[int]
    runs: list[_Run]


def _is_shared(key: Key) -> bool:
    return key.kind != Kind.STRIP


def _period(shared: int, total: int) -> int:
    return shared if shared <= min(total * COPY_SHARE, MAX_COPY_BYTES) else min(shared, RUN_BYTES)


def trailer_bound(packets: int, shared: int, total: int) -> int:
    """At most the trailer's size, for so many packets of `total` bytes, of which `shared` are no strips.

    It never falls as they rise. A file of one strip has no trailer, and one with margins may pass this.
    """
    period = min(shared, max(RUN_BYTES, int(min(total * COPY_SHARE, MAX_COPY_BYTES))))
    return _FIXED_BYTES + period + 5 * (shared // RUN_BYTES) + _ENTRY_BYTES * packets


def trailer(sizes: Mapping[Key, int], read: Callable[[Key], Bytes]) -> bytes:
    """What follows these packets in a file. `read` gives a shared one whole, with its lead."""
    if len({(key.segment, key.strip) for key in sizes if not _is_shared(key)}) < 2:
        return b""
    keys = sorted(sizes)
    shared = list(filter(_is_shared, keys))
    size = sum(sizes[key] for key in shared)
    period = _period(size, sum(sizes.values()))
    if MARGINS_KEY in sizes or not size:  # they may stand last, where one run could reach a short parity too
        period = max(period, RUN_BYTES)
    parity, checksums = protect(rows_of(map(read, shared), size, period), period)
    runs = []
    for _, group in groupby(enumerate(keys), lambda each: (*each[1][:3], each[1].strip - each[0])):
        own = [key for _, key in group]
        runs.append(
            _Run(own[0].layer, own[0].segment, own[0].kind, own[0].strip, [sizes[key] for key in own])
        )
    table = msgspec.msgpack.encode(_Table(period, checksums, runs))
    index = table + _FOOTER.pack(lead_size(INDEX_KEY) + len(table) + _FOOTER.size)
    return bytes(Packet(PARITY_KEY, parity, version=2)) + bytes(Packet(INDEX_KEY, index, version=2))


def file_parts(sizes: Mapping[Key, int], read: Callable[[Key], Bytes]) -> Iterator[Bytes]:
    """The bytes of a file of these packets, each of which `read` gives whole, with its lead."""
    sizes = {key: size for key, size in sizes.items() if key not in (PARITY_KEY, INDEX_KEY)}
    yield from map(read, sorted(sizes))
    yield trailer(sizes, read)


def file_bytes(packets: Iterable[Packet]) -> bytes:
    """The same file, of packets in memory."""
    parts = {packet.key: (packet.lead(), packet.body) for packet in packets}
    end = trailer({key: sum(map(len, own)) for key, own in parts.items()}, lambda key: b"".join(parts[key]))
    return b"".join([*(part for key in sorted(parts) for part in parts[key]), end])


def tail_of(size: int) -> Span:
    """The end of a file that most likely holds the index, and the parity if that is a copy."""
    return max(size - min(int(1.25 * COPY_SHARE * size), 2 * MAX_COPY_BYTES) - RUN_BYTES // 2, 0), size


class Index:
    """Where each packet of a file lies."""

    def __init__(self, data: Readable, table: _Table, index_size: int) -> None:
        self._data, self._table = data, table
        self.spans: dict[Key, Span] = {}
        self._offsets: dict[Key, int] = {}  # of each shared packet among them all
        self.size = self._shared = 0
        for run in table.runs:
            for strip, size in enumerate(run.sizes, run.strip):
                self._add(key := Key.of(run.layer, run.segment, run.kind, strip), size)
                if _is_shared(key):
                    self._offsets[key] = self._shared
                    self._shared += size
        self._parity = self.size + lead_size(PARITY_KEY)
        self._add(PARITY_KEY, lead_size(PARITY_KEY) + table.period)
        self._add(INDEX_KEY, index_size)

    def _add(self, key: Key, size: int) -> None:
        self.spans[key] = self.size, self.size + size
        self.size += size

    @classmethod
    def of(cls, data: Readable) -> "Index | None":
        """None unless the file ends in a sound index that describes all of it."""
        size = int.from_bytes(data[-_FOOTER.size :], "little")
        try:
            found = locate(data, len(data) - size) if 0 < size <= len(data) else None
            if not (found and found.key == INDEX_KEY and found.is_intact()):
                return None
            index = cls(data, msgspec.msgpack.decode(found.body[: -_FOOTER.size], type=_Table), size)
        except (msgspec.DecodeError, StreamError):
            return None
        return index if index.size == len(data) else None

    def copy_of(self, key: Key) -> Span | None:
        """Where a shared packet stands again, if the parity is a plain copy."""
        if key not in self._offsets or self._table.period < self._shared:
            return None
        start = self._parity + self._table.period - self._shared + self._offsets[key]
        return start, start + self.spans[key][1] - self.spans[key][0]

    @cached_property
    def _mended_rows(self) -> dict[int, bytes]:
        period = self._table.period
        spans = [*(self.spans[key] for key in self._offsets), (self._parity, self._parity + period)]
        rows = rows_of((view(self._data, *span) for span in spans), self._shared, period)
        return mend(rows, period, self._table.checksums)

    def mended(self, key: Key) -> bytes | None:
        """A shared packet, as the parity says that it was."""
        if key not in self._offsets:
            return None
        packet, period = bytearray(view(self._data, *self.spans[key])), self._table.period
        for number, row in self._mended_rows.items():
            at = number * period - -self._shared % period - self._offsets[key]
            start, stop = max(at, 0), min(at + period, len(packet))
            if start < stop:
                packet[start:stop] = row[start - at : stop - at]
        return bytes(packet)
