"""The head of a block, which says whose bytes the rest of it is."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ..errors import LinkError
from ..link.messages import MAX_SCENE_BYTES, Backlog, Count, Id, Label, Offset, Shortfall
from ..link.ranges import Ranges

MAX_BLOCK_BYTES = 1 << 25
_LENGTH_BYTES = 4


class Entry(Struct, array_like=True, omit_defaults=True):
    scene: Id
    label: Label | None  # None closes it: no more of the scene will come
    size: Offset | None = None
    shortfall: Shortfall | None = None


class Piece(NamedTuple):
    entry: Count  # its scene's place among the entries
    start: Offset  # among the scene's bytes
    size: Offset


class Manifest(Struct, array_like=True):
    entries: list[Entry]
    pieces: list[Piece]  # in the order of their bytes in the block
    backlog: Backlog

    def __post_init__(self) -> None:
        if any(p.entry >= len(self.entries) or p.start + p.size > MAX_SCENE_BYTES for p in self.pieces):
            raise ValueError("a piece lies in no scene")

    def pack(self) -> bytes:
        body = msgspec.msgpack.encode(self)
        return len(body).to_bytes(_LENGTH_BYTES, "big") + body

    @classmethod
    def unpack(cls, head: bytes) -> "Manifest":
        try:
            return msgspec.msgpack.decode(head[_LENGTH_BYTES:], type=cls)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise LinkError(f"a block's manifest is malformed: {str(error)[:200]}") from None


def head_size(block: bytes) -> int:
    """The bytes that the packed manifest takes, from a block's first symbol."""
    return _LENGTH_BYTES + int.from_bytes(block[:_LENGTH_BYTES], "big")


def place(head: bytes, symbols: Ranges, symbol_size: int) -> Iterator[tuple[Piece, int]]:
    """The parts of the pieces that lie in some source symbols, each with its offset in the block."""
    held, at = Ranges((start * symbol_size, stop * symbol_size) for start, stop in symbols), len(head)
    for entry, start, size in Manifest.unpack(head).pieces:
        for low, high, inside in held.runs(at, at + size):
            if inside:
                yield Piece(entry, start + low - at, high - low), low
        at += size
