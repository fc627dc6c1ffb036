"""The link's three messages, to bytes and back. docs/protocol.md specifies them."""

from enum import IntEnum
from typing import Annotated, NamedTuple, cast

import msgspec
import xxhash
from msgspec import Meta, Struct

from ..base.buffers import Bytes
from ..base.hashing import ID_BYTES
from ..errors import LinkError

VERSION = 1
MAX_MESSAGE = 256 << 10
MIN_FRAGMENT = 128  # as a whole message
MAX_SCENE_BYTES = 1 << 43
MAX_MODEL_BYTES = 64 << 20
MAX_QUESTIONS = 128  # in a poll
MAX_SPANS = 64  # in a question
MAX_RUNS = 256  # in a report
MAX_ORDERS = 16  # in a report

_OFFSET_BYTES = 6
_CHECKSUM_BYTES = 8
FRAGMENT_OVERHEAD = 1 + ID_BYTES + _OFFSET_BYTES + _CHECKSUM_BYTES

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Offset = Annotated[int, Meta(ge=0, le=MAX_SCENE_BYTES)]
Id = Annotated[bytes, Meta(min_length=ID_BYTES, max_length=ID_BYTES)]
Text = Annotated[str, Meta(max_length=255)]


class Fragment(NamedTuple):
    """Some bytes of a scene, whose packets stand in a row in the order that they were made."""

    scene: bytes
    offset: int
    data: Bytes


class ModelPlace(Struct, array_like=True, frozen=True):
    """Where a scene's MODEL packet lies, so that a station that has it can fill it in."""

    digest: Id
    start: Offset
    stop: Offset

    def __post_init__(self) -> None:
        if not 0 < self.stop - self.start <= MAX_MODEL_BYTES:
            raise ValueError("a model is empty or too large")


class Label(Struct, array_like=True, omit_defaults=True):
    name: Text
    fresh: bool  # no station has acknowledged any of the scene, so the sender can send it all
    model: ModelPlace | None = None
    supersedes: Id | None = None  # an unfinished coding of the same samples, which will not be finished


class Cause(IntEnum):
    """Why a sender has given up part of a scene. Where there are several, the highest is told."""

    THINNED = 1
    LOST = 2
    DROPPED = 3


class Shortfall(Struct, array_like=True, frozen=True):
    cause: Cause
    size: Count  # bytes that had been coded and will not come

    def __str__(self) -> str:
        return {
            Cause.THINNED: f"the spool was full, so {self.size:,} bytes of its finest layers were given up",
            Cause.LOST: "the rest of it was lost, and could not be coded again",
            Cause.DROPPED: "the rest of it was dropped by order",
        }[self.cause]


class Action(IntEnum):
    PRIORITY = 0
    DROP = 1


class Order(Struct, array_like=True, frozen=True, order=True):
    """An operator's order. A sender obeys each once, however often and however late it hears of it."""

    issued: Count  # milliseconds since 1970; a station's orders never have the same
    scene: Id
    action: Action


class Question(Struct, array_like=True, omit_defaults=True):
    """Which of these bytes do you hold?"""

    number: Count
    scene: Id
    steps: Annotated[list[Offset], Meta(max_length=2 * MAX_SPANS)]
    size: Offset | None = None  # of the scene, once it is known
    label: Label | None = None
    closed: bool = False  # no more of the scene will come
    shortfall: Shortfall | None = None  # of a closed one

    def __post_init__(self) -> None:
        if len(self.steps) % 2 or sum(self.steps) > MAX_SCENE_BYTES:
            raise ValueError("a question's spans are malformed")


class Backlog(Struct, array_like=True, frozen=True):
    """What the sender tells of itself. Nothing depends on it."""

    scenes: Count = 0  # in the spool
    spooled: Count = 0  # bytes
    resent: Count = 0  # bytes, to this station, since the sender started


class Poll(Struct, array_like=True):
    session: Count  # drawn anew by each run of a sender
    number: Count
    settled: bool  # the sender is waiting for no answer
    backlog: Backlog
    questions: Annotated[list[Question], Meta(max_length=MAX_QUESTIONS)]
    last_order: Count = 0  # when the latest order was issued that the sender has heard from this station


class Status(IntEnum):
    OPEN = 0
    WHOLE = 1  # the station has all of the scene, and knows it
    UNKNOWN = 2  # it takes nothing of the scene until it has been given a label


class Answer(Struct, array_like=True, omit_defaults=True):
    number: Count
    runs: Annotated[list[Offset], Meta(max_length=MAX_RUNS)]  # bytes held, missing, held... along the spans
    status: Status = Status.OPEN


class Report(Struct, array_like=True, omit_defaults=True):
    station: Id
    session: Count
    poll: Count
    heard: Count  # bytes of fragments since the last report, a damaged message counting half
    damaged: Count  # messages since the last report
    answers: Annotated[list[Answer], Meta(max_length=MAX_QUESTIONS)]
    trouble: Text = ""  # why the station cannot store anything just now
    run: Count = 0  # drawn anew by each run of a station, whose store may have lost bytes meanwhile
    orders: Annotated[list[Order], Meta(max_length=MAX_ORDERS)] = []


Message = Fragment | Poll | Report
_TYPES = (Fragment, Poll, Report)


class DamagedError(LinkError):
    """A message fails its checksum."""


def pack(message: Message) -> bytes:
    lead = bytes([VERSION << 4 | _TYPES.index(type(message))])
    if isinstance(message, Fragment):
        lead += message.scene + message.offset.to_bytes(_OFFSET_BYTES, "little")
    body = message.data if isinstance(message, Fragment) else msgspec.msgpack.encode(message)
    checksum = xxhash.xxh3_64(lead)
    checksum.update(body)
    return b"".join((lead, body, checksum.digest()))


def unpack(data: Bytes) -> Message:
    """Raises DamagedError, or LinkError for a message that was malformed when it was sent."""
    body = memoryview(data)[:-_CHECKSUM_BYTES]
    if not body or xxhash.xxh3_64_digest(body) != data[-_CHECKSUM_BYTES:]:
        raise DamagedError("a message is damaged")
    version, kind = divmod(body[0], 16)
    if version != VERSION:
        raise LinkError(f"it speaks version {version} of the protocol, and this release speaks {VERSION}")
    if kind >= len(_TYPES):
        raise LinkError(f"a message is of the unknown type {kind}")
    if _TYPES[kind] is Fragment:
        return _unpack_fragment(body[1:])
    try:
        return cast(Message, msgspec.msgpack.decode(body[1:], type=_TYPES[kind]))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise LinkError(f"a message is malformed: {str(error)[:200]}") from None


def _unpack_fragment(body: memoryview) -> Fragment:
    offset = int.from_bytes(body[ID_BYTES : ID_BYTES + _OFFSET_BYTES], "little")
    data = body[ID_BYTES + _OFFSET_BYTES :]
    if not 0 < len(data) <= min(MAX_SCENE_BYTES - offset, MAX_MESSAGE):
        raise LinkError("a fragment is empty, too large, or lies beyond the largest scene")
    return Fragment(bytes(body[:ID_BYTES]), offset, data)
