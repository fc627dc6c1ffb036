"""The start of a segment's first BASIS packet: what can be told of the segment without decoding it."""

import struct
import sys
from typing import Annotated

import msgspec
import numpy as np

from ..base.buffers import Bytes
from ..cube.scene import MAX_BANDS
from ..errors import check_stream
from .packets import MAX_LAYERS
from .parts import Record, deflate, inflate, join_parts, split_parts, unpack

MODEL_PATTERN = -1  # in place of a segment, where the pattern is the model's
_VERSION_1 = struct.Struct("<Bdd")
_CODES_PER_OCTAVE = 16
_ZERO = -(2**14)  # the code of 0, far below any other

Count = Annotated[int, msgspec.Meta(ge=0)]
Energy = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]
Tag = Annotated[bytes, msgspec.Meta(max_length=4)]


class SegmentHeader(Record, frozen=True):
    """Sums and errors are over the samples that hold data, are not wild and are not masked."""

    layers: Annotated[int, msgspec.Meta(ge=1, le=MAX_LAYERS)]
    has_residual: bool  # in its last layer
    power: Energy = 0.0  # the summed squares of the samples
    errors: tuple[Energy | None, ...] = ()  # and of their errors after each layer, where they are known
    lines: Count = 0  # 0 in version 1, where the scene's header alone tells
    band_figures: bytes = b""
    scene_id: Tag = b""  # little-endian; empty in the first segment
    previous_tag: Tag = b""
    pattern: Annotated[int, msgspec.Meta(ge=MODEL_PATTERN)] | None = None  # the segment that carries it
    pattern_layers: Annotated[int, msgspec.Meta(ge=0, le=2)] = 0  # from the preview on, that have its packets
    masked: Count = 0  # pixels that have only the preview
    saturated: Count = 0  # samples
    saturation: float | None = None  # the least of them

    def before(self, basis: bytes) -> bytes:
        """The packet's body."""
        return join_parts([self.pack()], [basis])

    @classmethod
    def split(cls, body: Bytes, version: int) -> tuple["SegmentHeader", memoryview]:
        """A packet's body as the header, and the basis after it."""
        if version > 1:
            packed, basis = split_parts(body, 2)
        else:
            check_stream(len(body) >= _VERSION_1.size, "a basis is cut short")
            layers, power, error = _VERSION_1.unpack_from(body)
            check_stream(layers <= 3, "a segment has too many layers")
            errors = (*[None] * (layers - 1), None if layers == 3 else error)
            packed = memoryview(cls(layers, layers == 3, power, errors).pack())
            basis = memoryview(body)[_VERSION_1.size :]
        header = cls.unpack(packed)
        check_stream(len(header.errors) == header.layers, "a segment's errors do not match its layers")
        return header, basis

    def figures(self, bands: int) -> tuple[np.ndarray | None, list[np.ndarray | None]]:
        """Each band's noise, and its RMS error after each layer, in the samples' units. None is unknown."""
        rows: list[np.ndarray | None] = [None] * (1 + self.layers)
        if self.band_figures:
            packed = inflate(self.band_figures, 4 * MAX_BANDS * len(rows))
            for at, steps in enumerate(unpack(packed, *[list[_Step]] * len(rows))):
                check_stream(len(steps) in (0, bands), "a segment's figures do not match the bands")
                codes = np.cumsum(steps).clip(_ZERO, -_ZERO - 1)
                rows[at] = np.exp2(codes / _CODES_PER_OCTAVE) * (codes > _ZERO) if steps else None
        return rows[0], rows[1:]


_Step = Annotated[int, msgspec.Meta(ge=2 * _ZERO, le=-2 * _ZERO)]


def pack_figures(noise: np.ndarray | None, errors: list[np.ndarray | None]) -> bytes:
    def steps(values: np.ndarray) -> list[int]:
        codes = np.rint(_CODES_PER_OCTAVE * np.log2(np.maximum(values, 2.0**-1000)))
        return list(np.diff(np.where(values > 0, codes, _ZERO).astype(int), prepend=0).tolist())

    return deflate(msgspec.msgpack.encode([[] if row is None else steps(row) for row in (noise, *errors)]))
