"""The packets that say how much a stream holds, where that is less than its header gives."""

from typing import Annotated, ClassVar, Self

import msgspec

from ..base.buffers import Bytes
from ..errors import StreamError
from .packets import CUT_KEY, END_KEY, MAX_LAYERS, Key, Packet


class _Extent(msgspec.Struct, frozen=True, array_like=True):
    KEY: ClassVar[Key]

    def packet(self, scene_id: int) -> Packet:
        return Packet(self.KEY, msgspec.msgpack.encode(self), scene_id, version=2)

    @classmethod
    def unpack(cls, body: Bytes) -> Self:
        try:
            return msgspec.msgpack.decode(body, type=cls)
        except msgspec.DecodeError as error:
            raise StreamError(f"the stream is malformed: {error}") from None


class End(_Extent, frozen=True):
    """A live scene stopped after so many lines."""

    KEY = END_KEY
    lines: Annotated[int, msgspec.Meta(ge=1)]


class Cut(_Extent, frozen=True):
    """The stream is complete with so many layers. It has no margins."""

    KEY = CUT_KEY
    layers: Annotated[int, msgspec.Meta(ge=1, le=MAX_LAYERS)]
    rate: Annotated[float, msgspec.Meta(gt=0, le=1e9)]  # bits a sample that it is within
