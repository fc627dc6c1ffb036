"""The start of a segment's first BASIS packet: what can be told of the segment without decoding it."""

import math
import struct
from dataclasses import dataclass
from typing import ClassVar

from ..base.buffers import Bytes
from ..errors import check_stream
from .packets import Layer

_FIELDS = struct.Struct("<Bdd")


@dataclass(frozen=True)
class SegmentHeader:
    SIZE: ClassVar[int] = _FIELDS.size

    layers: int
    power: float  # the summed squares of the valid samples.
    error: float  # and of their errors

    def pack(self) -> bytes:
        return _FIELDS.pack(self.layers, self.power, self.error)

    @classmethod
    def unpack(cls, body: Bytes) -> "SegmentHeader":
        check_stream(len(body) >= _FIELDS.size, "a basis is cut short")
        outline = cls(*_FIELDS.unpack_from(body))
        check_stream(
            1 <= outline.layers <= len(Layer)
            and 0 <= outline.power < math.inf
            and 0 <= outline.error < math.inf,
            "a segment's outline is out of range",
        )
        return outline
