"""The scene's header: the body of a stream's first packet."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgpack
import msgspec
import numpy as np

from ..base.buffers import Bytes
from ..cube.scene import DTYPES, INTERLEAVES, MAX_FIELD_BYTES, check_shape
from ..errors import CubelinkError, InputError, StreamError, check_stream
from ..fidelity import Fidelity, Mode
from .packets import MAX_LAYERS
from .parts import Record, deflate, inflate
from .tiling import Tiling

MAX_STRIP_VALUES = 1 << 28
MAX_STRIPS = 1024  # in a segment
MAX_RATES = MAX_LAYERS - 2  # that layers may be asked for, as a base and a residual may follow
Weighting = Literal["", "noise", "given"]


class _Packed(Record, frozen=True):
    lines: int
    samples: int
    bands: int
    dtype: Annotated[str, msgspec.Meta(pattern=rf"^[<>|]({'|'.join(DTYPES)})\Z")]
    interleave: Annotated[int, msgspec.Meta(ge=0, lt=len(INTERLEAVES))]
    strip_lines: int
    segment_strips: Annotated[int, msgspec.Meta(ge=1, le=MAX_STRIPS)]
    mode: Annotated[int, msgspec.Meta(ge=0, lt=len(Mode))]
    values: bytes
    model: bytes
    nodata: float | None
    has_margins: bool
    fields: bytes
    rates: Annotated[
        tuple[Annotated[float, msgspec.Meta(gt=0)], ...], msgspec.Meta(max_length=MAX_RATES)
    ] = ()
    weights: Weighting = ""
    has_mask: bool = False
    is_live: bool = False


@dataclass(frozen=True)
class Header:
    shape: tuple[int, int, int]  # lines, samples, bands
    dtype: np.dtype  # with the source's byte order
    interleave: str
    strip_lines: int
    segment_strips: int
    fidelity: Fidelity
    model: bytes  # the model's hash
    nodata: float | None
    has_margins: bool
    fields: dict[str, str]
    rates: tuple[float, ...] = ()  # bits a sample, within which each of the first layers was asked to end
    weights: Weighting = ""
    has_mask: bool = False  # pixels may be masked: each segment says how many are
    is_live: bool = False  # it was coded as it was recorded, and so may end before its last line

    @property
    def tiling(self) -> Tiling:
        return Tiling(self.shape[0], self.strip_lines, self.segment_strips)

    def pack(self) -> bytes:
        fields = msgpack.packb([self.fields], unicode_errors="surrogateescape")
        if len(fields) > MAX_FIELD_BYTES:
            raise InputError(
                f"the header's fields take {len(fields):,} bytes; the limit is {MAX_FIELD_BYTES:,}"
            )
        return _Packed(
            *self.shape,
            self.dtype.str,
            INTERLEAVES.index(self.interleave),
            self.strip_lines,
            self.segment_strips,
            list(Mode).index(self.fidelity.mode),
            deflate(np.array(self.fidelity.values, "<f8").tobytes()),
            self.model,
            self.nodata,
            self.has_margins,
            deflate(fields),
            self.rates,
            self.weights,
            self.has_mask,
            self.is_live,
        ).pack()

    @classmethod
    def unpack(cls, body: Bytes) -> "Header":
        own = _Packed.unpack(body)
        try:
            check_shape(own.lines, own.samples, own.bands)
            values = np.frombuffer(inflate(own.values, 8 * own.bands), "<f8")
            fidelity = Fidelity(list(Mode)[own.mode], tuple(values.tolist()))
            listed = msgpack.unpackb(inflate(own.fields, MAX_FIELD_BYTES), unicode_errors="surrogateescape")
            (fields,) = msgspec.convert(listed, tuple[dict[str, str]])
        except (CubelinkError, ValueError, TypeError) as error:
            raise StreamError(f"the stream's header is refused: {error}") from None
        check_stream(len(values) in (0, 1, own.bands), "the error bounds do not match the bands")
        check_stream(
            1 <= own.strip_lines * own.samples * own.bands <= MAX_STRIP_VALUES,
            "a strip is empty or too large",
        )
        return cls(
            (own.lines, own.samples, own.bands),
            np.dtype(own.dtype),
            INTERLEAVES[own.interleave],
            own.strip_lines,
            own.segment_strips,
            fidelity,
            own.model,
            own.nodata,
            own.has_margins,
            fields,
            own.rates,
            own.weights,
            own.has_mask,
            own.is_live,
        )
