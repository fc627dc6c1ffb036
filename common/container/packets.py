"""Framing: packets to bytes and back. It knows nothing of what a body means."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

import msgspec

from ..base.buffers import Buffer, Bytes
from ..base.hashing import checksum
from ..base.ranged import RangedFile, Readable, view
from ..errors import StreamError

MAGIC = b"CLK"
VERSION = 2  # that is written
VERSIONS = (1, 2)  # that are read
MAX_BODY = 2**31 - 1
MAX_LAYERS = 8

_FIELDS = struct.Struct("<3sBBII")  # magic, version, label size, body size, body checksum
_CHECKSUM = struct.Struct("<I")
_MAX_LEAD = _FIELDS.size + 255 + _CHECKSUM.size


class Kind(IntEnum):
    """In order of worth within one layer of a segment. Streams and spools hold the numbers."""

    SCENE = 0  # the scene's header
    END = 6  # the true length of a live scene that stopped early
    CUT = 8  # the layers that were kept of a longer stream
    MODEL = 1  # a model that the package does not ship
    PATTERN = 5  # the detector's gains and offsets, which later segments share
    BASIS = 2  # what the strips of one segment share in one layer
    STRIP = 3
    FRAME = 7  # a companion frame
    MARGINS = 4  # the data file's bytes before and after the samples
    PARITY = 9  # of a file's shared packets
    INDEX = 10  # of a file's packets


_RANKS: dict[int, int] = {kind: rank for rank, kind in enumerate(Kind)}


class Key(NamedTuple):
    """A packet's place in its scene. Keys sort in order of worth, which is the order in a file."""

    layer: int  # from 0, the preview, and under MAX_LAYERS
    segment: int
    kind: int  # a Kind, unless a later release wrote it
    strip: int = 0  # counted within the segment

    @property
    def is_known(self) -> bool:
        return self.kind in _RANKS

    @property
    def order(self) -> tuple[int, int, int, int]:
        return self.layer, self.segment, _RANKS.get(self.kind, self.kind), self.strip

    def __lt__(self, other: Any) -> bool:
        return bool(self.order < other.order)

    def __gt__(self, other: Any) -> bool:
        return bool(self.order > other.order)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other

    @classmethod
    def of(cls, layer: int, segment: int, kind: int, strip: int) -> "Key":
        """From the numbers that were stored. Version 1 gave a frame the kind of the margins."""
        if (layer, kind) == (1, Kind.MARGINS):
            kind = Kind.FRAME
        return cls(layer, segment, Kind(kind) if kind in _RANKS else kind, strip)


SCENE_KEY = Key(0, 0, Kind.SCENE)
END_KEY = Key(0, 0, Kind.END)
CUT_KEY = Key(0, 0, Kind.CUT)
MODEL_KEY = Key(0, 0, Kind.MODEL)
MARGINS_KEY = Key(2, 0, Kind.MARGINS)
PARITY_KEY = Key(MAX_LAYERS - 1, 0, Kind.PARITY)
INDEX_KEY = Key(MAX_LAYERS - 1, 0, Kind.INDEX)

LayerNumber = Annotated[int, msgspec.Meta(ge=0, lt=MAX_LAYERS)]
Count = Annotated[int, msgspec.Meta(ge=0)]


class _Label(msgspec.Struct, array_like=True):
    layer: LayerNumber
    segment: Count
    kind: Count
    strip: Count
    tag: Annotated[bytes, msgspec.Meta(min_length=_CHECKSUM.size, max_length=_CHECKSUM.size)]
    needed: bool = False


_LABELS = msgspec.msgpack.Decoder(_Label)


@dataclass(frozen=True)
class Packet:
    key: Key
    body: Bytes
    tag: int = 0  # names the packet's segment, or else its scene, so that scenes cannot be mixed
    version: int = VERSION
    needed: bool = False  # a reader that does not know the kind has to refuse the stream

    def lead(self) -> bytes:
        """The bytes that stand before the body."""
        mark = [True] if self.needed else []
        label = msgspec.msgpack.encode([*map(int, self.key), _CHECKSUM.pack(self.tag), *mark])
        lead = _FIELDS.pack(MAGIC, self.version, len(label), len(self.body), checksum(self.body)) + label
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
    version: int
    needed: bool
    body_checksum: int
    data: Readable = field(repr=False)  # in which it was found
    start: int  # of the lead
    body_start: int
    end: int

    @property
    def body(self) -> memoryview:
        return view(self.data, self.body_start, self.end)

    def is_intact(self) -> bool:
        return checksum(self.body) == self.body_checksum


def locate(data: Readable, start: int = 0, stop: int | None = None) -> Located | None:
    """The packet that starts at `start`, or None if its lead is damaged or its body is cut short."""
    stop = len(data) if stop is None else stop
    lead = data[start : min(start + _MAX_LEAD, stop)]
    if len(lead) < _FIELDS.size:
        return None
    magic, version, label_size, body_size, body_checksum = _FIELDS.unpack_from(lead)
    label_end = _FIELDS.size + label_size
    body_start = start + label_end + _CHECKSUM.size
    if magic != MAGIC or version not in VERSIONS or (end := body_start + body_size) > stop:
        return None
    if _CHECKSUM.unpack_from(lead, label_end)[0] != checksum(lead[:label_end]):
        return None
    try:
        label = _LABELS.decode(lead[_FIELDS.size : label_end])
    except msgspec.DecodeError as error:
        raise StreamError(f"a packet's lead is malformed: {error}") from None
    key, (tag,) = Key.of(label.layer, label.segment, label.kind, label.strip), _CHECKSUM.unpack(label.tag)
    return Located(key, tag, version, label.needed, body_checksum, data, start, body_start, end)


def scan(data: Buffer | RangedFile, start: int = 0, stop: int | None = None) -> Iterator[Located]:
    """Every whole packet with a sound lead. Anything else is stepped over, up to the next such packet."""
    stop = len(data) if stop is None else stop
    while 0 <= start < stop:
        if found := locate(data, start, stop):
            yield found
            start = found.end
        else:
            start = data.find(MAGIC, start + 1, stop)
