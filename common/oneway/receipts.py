"""What a station holds of the blocks that it has heard, in a file that fits a command uplink."""

import secrets
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ..errors import LinkError
from ..link.messages import Count, Id, Order
from .erasure import MAX_SOURCES
from .seals import NONCE_BYTES, Seal

MAGIC = b"CLR"
VERSION = 1
MAX_BYTES = 3900

_Symbols = Annotated[int, Meta(ge=0, le=MAX_SOURCES)]


class Unfinished(Struct, array_like=True, omit_defaults=True):
    block: Count
    need: _Symbols  # new symbols, which would finish it
    stored: list[_Symbols] = []  # the steps of its source symbols whose bytes are in the store, or none

    def __post_init__(self) -> None:
        if len(self.stored) % 2:
            raise ValueError("a run has no length")


class Receipt(Struct, array_like=True):
    station: Id
    issued: Count  # milliseconds since 1970; each of a station's is later than its last
    finished: list[Count]  # the steps of the blocks whose bytes are all in the store
    unfinished: list[Unfinished]
    orders: list[Order]
    losses: list[tuple[Count, Id]]  # scenes whose stored bytes were lost, each after a rising number

    def __post_init__(self) -> None:
        if len(self.finished) % 2:
            raise ValueError("a run has no length")

    def pack(self, seal: Seal) -> bytes:
        nonce = secrets.token_bytes(NONCE_BYTES)
        form = bytes([VERSION << 4 | seal.is_keyed])
        return MAGIC + form + nonce + seal.seal(nonce, msgspec.msgpack.encode(self))

    @classmethod
    def unpack(cls, data: bytes, seal: Seal) -> "Receipt":
        body_at = len(MAGIC) + 1 + NONCE_BYTES
        if not data.startswith(MAGIC) or not body_at < len(data) <= MAX_BYTES:
            raise LinkError("it is no receipt, or is damaged")
        version, is_keyed = divmod(data[len(MAGIC)], 16)
        if version != VERSION:
            raise LinkError(f"it is damaged or of version {version}, and this release knows {VERSION}")
        if is_keyed != seal.is_keyed:
            raise LinkError(f"it was made {'with' if is_keyed else 'without'} keys, unlike our packets")
        if (body := seal.open(data[body_at - NONCE_BYTES : body_at], data[body_at:])) is None:
            raise LinkError("it is damaged" + ", or was made with other keys" * seal.is_keyed)
        try:
            return msgspec.msgpack.decode(body, type=cls)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise LinkError(f"it is malformed: {str(error)[:200]}") from None
