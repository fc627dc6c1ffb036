"""The scene's header: the body of a stream's first packet."""

from dataclasses import dataclass

import msgpack
import numpy as np

from ..base.buffers import Bytes
from ..cube.scene import DTYPES, INTERLEAVES, MAX_FIELD_BYTES, check_shape
from ..errors import CubelinkError, InputError, StreamError, check_stream
from ..fidelity import Fidelity
from .parts import deflate, inflate, unpack

MAX_STRIP_VALUES = 1 << 28
MAX_STRIPS = 1024  # in a segment
_MODES = ("lossless", "rate", "snr", "max_error", "sampling_rate")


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

    @property
    def segments(self) -> int:
        return -(-self.shape[0] // (self.strip_lines * self.segment_strips))

    def segment_lines(self, segment: int) -> range:
        size = self.strip_lines * self.segment_strips
        return range(segment * size, min((segment + 1) * size, self.shape[0]))

    def strips(self, segment: int) -> list[range]:
        """The lines of each strip of a segment."""
        lines = self.segment_lines(segment)
        return [range(at, min(at + self.strip_lines, lines.stop)) for at in lines[:: self.strip_lines]]

    def pack(self) -> bytes:
        fields = msgpack.packb([self.fields], unicode_errors="surrogateescape")
        if len(fields) > MAX_FIELD_BYTES:
            raise InputError(
                f"the header's fields take {len(fields):,} bytes; the limit is {MAX_FIELD_BYTES:,}"
            )
        return bytes(
            msgpack.packb(
                [
                    *self.shape,
                    self.dtype.str,
                    INTERLEAVES.index(self.interleave),
                    self.strip_lines,
                    self.segment_strips,
                    _MODES.index(self.fidelity.mode),
                    deflate(np.array(self.fidelity.values, "<f8").tobytes()),
                    self.model,
                    self.nodata,
                    self.has_margins,
                    deflate(fields),
                ]
            )
        )

    @classmethod
    def unpack(cls, body: Bytes) -> "Header":
        items = unpack(body, int, int, int, str, int, int, int, int, bytes, bytes, float | None, bool, bytes)
        lines, samples, bands, dtype, interleave, strip_lines, segment_strips, mode, values = items[:9]
        model, nodata, has_margins, fields = items[9:]
        check_stream(dtype[:1] in "<>|" and dtype[1:] in DTYPES, f"{dtype[:8]!r} is no sample type")
        check_stream(
            0 <= interleave < len(INTERLEAVES) and 0 <= mode < len(_MODES), "unknown interleave or mode"
        )
        try:
            check_shape(lines, samples, bands)
            fidelity = Fidelity(
                _MODES[mode], tuple(np.frombuffer(inflate(values, 8 * bands), "<f8").tolist())
            )
            (fields,) = msgpack.unpackb(inflate(fields, MAX_FIELD_BYTES), unicode_errors="surrogateescape")
        except (CubelinkError, ValueError, TypeError) as error:
            raise StreamError(f"the stream's header is refused: {error}") from None
        check_stream(
            isinstance(fields, dict)
            and all(isinstance(text, str) for item in fields.items() for text in item),
            "a header field is not text",
        )
        check_stream(len(fidelity.values) in (0, 1, bands), "the error bounds do not match the bands")
        check_stream(1 <= strip_lines * samples * bands <= MAX_STRIP_VALUES, "a strip is empty or too large")
        check_stream(1 <= segment_strips <= MAX_STRIPS, "a segment has no strips or too many")
        return cls(
            (lines, samples, bands),
            np.dtype(dtype),
            INTERLEAVES[interleave],
            strip_lines,
            segment_strips,
            fidelity,
            model,
            nodata,
            has_margins,
            fields,
        )
