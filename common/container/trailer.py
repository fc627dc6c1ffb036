"""A file of packets, and its trailer: parity over the shared packets, and an index of all."""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Annotated

import msgspec
import numpy as np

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

_MAX_COPY_BYTES = 1 << 20  # which every reader from afar fetches
_INDEX_SHARE = 1 / 2048  # of a file, that its index is likely to stay under
_FOOTER = struct.Struct("<I")  # the size of the whole INDEX packet, which it ends
_CHECKSUM = np.dtype("<u4")
_FIXED_BYTES = lead_size(PARITY_KEY) + lead_size(INDEX_KEY) + _FOOTER.size + 24  # 24 for the table's head
_ENTRY_BYTES = 13  # at most, for a packet that stands alone in the index
_Size = Annotated[int, msgspec.Meta(ge=1)]


class _Run(msgspec.Struct, array_like=True):
    """Packets whose keys differ only by counting up."""

    layer: LayerNumber
    segment: Count
    kind: Count
    strip: Count
    sizes: list[_Size]

    @property
    def stop(self) -> int:
        return self.strip + len(self.sizes)


class _Table(msgspec.Struct, array_like=True):
    period: Annotated[int, msgspec.Meta(ge=1, le=_MAX_COPY_BYTES)]
    checksums: bytes
    runs: list[_Run]


def _is_shared(key: Key) -> bool:
    return key.kind != Kind.STRIP


def _most_copied(total: int) -> int:
    """Up to this size the parity is a plain copy, and a reader from afar gets it with the index.

    That saves a request or two for each layer. It is worth 0.2% of a file, and up to 0.4% of a long one.
    """
    return min(max(total // 512, total // 256 - (1 << 15)), _MAX_COPY_BYTES)


def trailer_bound(packets: int, shared: int, total: int) -> int:
    """At most the trailer's size, for so many packets of `total` bytes, of which `shared` are no strips.

    It never falls as they rise. A file of one strip has no trailer, and one with margins may pass this.
    """
    period = min(shared, max(RUN_BYTES, _most_copied(total)))
    return _FIXED_BYTES + period + _CHECKSUM.itemsize * (shared // RUN_BYTES) + _ENTRY_BYTES * packets


def _layout(sizes: Mapping[Key, int]) -> tuple[int, int, list[_Run]] | None:
    """The bytes that are shared, the parity's period and the index's runs. None if there is no trailer."""
    if len({(key.segment, key.strip) for key in sizes if not _is_shared(key)}) < 2:
        return None
    shared = sum(size for key, size in sizes.items() if _is_shared(key))
    period = min(shared, RUN_BYTES) if shared > _most_copied(sum(sizes.values())) else shared
    # Margins may stand last, where one run could reach a short parity too.
    if MARGINS_KEY in sizes or not shared:
        period = max(period, RUN_BYTES)
    runs: list[_Run] = []
    for key in sorted(sizes):
        if not runs or key != (runs[-1].layer, runs[-1].segment, runs[-1].kind, runs[-1].stop):
            runs.append(_Run(key.layer, key.segment, int(key.kind), key.strip, []))
        runs[-1].sizes.append(sizes[key])
    return shared, period, runs


def trailer_size(sizes: Mapping[Key, int]) -> int:
    if not (layout := _layout(sizes)):
        return 0
    shared, period, runs = layout
    checksums = bytes(_CHECKSUM.itemsize * (-(-shared // period) + 1))
    return len(_packets(bytes(period), _Table(period, checksums, runs)))


def trailer(sizes: Mapping[Key, int], read: Callable[[Key], Bytes]) -> bytes:
    """What follows these packets in a file. `read` gives a shared one whole, with its lead."""
    if not (layout := _layout(sizes)):
        return b""
    shared, period, runs = layout
    parity, checksums = protect(rows_of(map(read, sorted(filter(_is_shared, sizes))), shared, period), period)
    return _packets(parity, _Table(period, np.array(checksums, _CHECKSUM).tobytes(), runs))


def _packets(parity: bytes, table: _Table) -> bytes:
    packed = msgspec.msgpack.encode(table)
    index = packed + _FOOTER.pack(lead_size(INDEX_KEY) + len(packed) + _FOOTER.size)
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
    index = min(int(size * _INDEX_SHARE), _MAX_COPY_BYTES) + RUN_BYTES // 2
    return max(size - _most_copied(size) - index, 0), size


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
        packed = self._table.checksums
        return mend(
            rows, period, np.frombuffer(packed, _CHECKSUM, len(packed) // _CHECKSUM.itemsize).tolist()
        )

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
