"""Framing: packets to bytes and back. It knows nothing of what a body means."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import msgpack
import xxhash

from ..base.buffers import Buffer, Bytes
from ..errors import StreamError

MAGIC = b"CLK"
VERSION = 1
MAX_BODY = 2**31 - 1


_FIELDS = struct.Struct("<3sBBII")  # magic, version, header size, body size, body checksum
_CHECKSUM = struct.Struct("<I")


class Kind(IntEnum):
    SCENE = 0  # the scene's header
    MODEL = 1  # a model that the package does not ship
    BASIS = 2  # what the strips of one segment share in one layer
    STRIP = 3
    MARGINS = 4  # the data file's bytes before and after the samples


class Layer(IntEnum):
    PREVIEW = 0
    OBSERVATIONS = 1
    RESIDUAL = 2


class Key(NamedTuple):
    """A packet's place in its scene. Keys sort in order of worth, which is the order in a file."""

    layer: int
    segment: int
    kind: int
    strip: int = 0  # counted within the segment


SCENE_KEY = Key(Layer.PREVIEW, 0, Kind.SCENE)
MODEL_KEY = Key(Layer.PREVIEW, 0, Kind.MODEL)
MARGINS_KEY = Key(Layer.RESIDUAL, 0, Kind.MARGINS)


def checksum(data: Bytes) -> int:
    return xxhash.xxh3_64_intdigest(data) & 0xFFFFFFFF


@dataclass(frozen=True)
class Packet:
    key: Key
    body: Bytes
    tag: int = 0  # the same in every packet of one segment, so that scenes cannot be mixed

    def lead(self) -> bytes:
        """The bytes that stand before the body."""
        header = msgpack.packb([*map(int, self.key), _CHECKSUM.pack(self.tag)])
        lead = _FIELDS.pack(MAGIC, VERSION, len(header), len(self.body), checksum(self.body)) + header
        return lead + _CHECKSUM.pack(checksum(lead))

    def __bytes__(self) -> bytes:
        return self.lead() + self.body


def lead_size(key: Key) -> int:
    return len(Packet(key, b"").lead())


@dataclass(frozen=True)
class Located:
    """A packet whose lead is sound. Its body has not been read yet."""

    key: Key
    tag: int
    start: int  # of the lead, in the buffer
    end: int
    body: memoryview
    body_checksum: int

    def is_intact(self) -> bool:
        return checksum(self.body) == self.body_checksum


def locate(buffer: Buffer, start: int = 0) -> Located | None:
    """The packet that starts at `start`, or None if its lead is damaged or its body is cut short."""
    if start + _FIELDS.size > len(buffer):
        return None
    magic, version, header_size, body_size, body_checksum = _FIELDS.unpack_from(buffer, start)
    header_end = start + _FIELDS.size + header_size
    body_start = header_end + _CHECKSUM.size
    end = body_start + body_size
    if magic != MAGIC or version != VERSION or end > len(buffer):
        return None
    if _CHECKSUM.unpack_from(buffer, header_end)[0] != checksum(buffer[start:header_end]):
        return None
    key, tag = _parse_header(buffer[start + _FIELDS.size : header_end])
    return Located(key, tag, start, end, memoryview(buffer)[body_start:end], body_checksum)


def _parse_header(header: Bytes) -> tuple[Key, int]:
    try:
        layer, segment, kind, strip, tag = msgpack.unpackb(header)
        if not all(type(number) is int and number >= 0 for number in (layer, segment, kind, strip)):
            raise ValueError("a field is no whole number")
        return Key(Layer(layer), segment, Kind(kind), strip), _CHECKSUM.unpack(tag)[0]
    except (ValueError, TypeError, struct.error) as error:
        raise StreamError(f"a packet's header is malformed: {error}") from None


def scan(buffer: Buffer) -> Iterator[Located]:
    """Every packet with a sound lead. Damage is stepped over, up to the next such packet."""
    start = 0
    while start >= 0:
        if found := locate(buffer, start):
            yield found
            start = found.end
        else:
            start = buffer.find(MAGIC + bytes([VERSION]), start + 1)
