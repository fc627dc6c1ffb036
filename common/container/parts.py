"""Reading the parts of a packet's body, none of which can be trusted."""

import zlib
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Self

import msgpack
import msgspec

from ..base.buffers import Bytes
from ..errors import StreamError, check_stream


def unpack(body: Bytes, *types: Any) -> Any:
    """A msgpack array whose items have these types."""
    return _decode(body, tuple[types])  # type: ignore[valid-type]


def _decode(body: Bytes, kind: Any) -> Any:
    try:
        return msgspec.msgpack.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StreamError(f"a packet's body is malformed: {error}") from None


class Record(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, forbid_unknown_fields=True):
    """A msgpack array of its fields. Those at the end are left out where they have their defaults."""

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def unpack(cls, body: Bytes) -> Self:
        record: Self = _decode(body, cls)
        return record


def join_parts(parts: Sequence[Bytes], last: Sequence[Bytes]) -> bytes:
    """The sizes of the parts as a msgpack array, the parts, and the pieces of one more, which has no size."""
    return b"".join([msgpack.packb([len(part) for part in parts]), *parts, *last])


def split_parts(body: Bytes, count: int) -> list[memoryview]:
    body, unpacker = memoryview(body), msgpack.Unpacker()
    unpacker.feed(body[: 9 * count])
    try:
        sizes = unpacker.unpack()
    except (ValueError, TypeError, msgpack.OutOfData):
        sizes = None
    check_stream(
        isinstance(sizes, list)
        and len(sizes) == count - 1
        and all(isinstance(size, int) and size >= 0 for size in sizes)
        and unpacker.tell() + sum(sizes) <= len(body),
        "the parts of a packet do not fit in it",
    )
    return [body[start:end] for start, end in pairwise([*accumulate([unpacker.tell(), *sizes]), len(body)])]


def deflate(data: Bytes, level: int = 9) -> bytes:
    return zlib.compress(data, level, wbits=-15)


def inflate(data: Bytes, limit: int) -> bytes:
    inflater = zlib.decompressobj(wbits=-15)
    try:
        inflated = inflater.decompress(data, limit + 1)
    except zlib.error as error:
        raise StreamError(f"a packet's body is malformed: {error}") from None
    check_stream(inflater.eof and len(inflated) <= limit, "a deflated part is cut short or too long")
    return inflated
