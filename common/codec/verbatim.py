"""Samples that travel as they are: no-data, saturated ones, and those that a residual leaves wrong."""

from dataclasses import dataclass
from functools import cached_property

import msgpack
import numpy as np

from ..base.buffers import Bytes
from ..container.parts import deflate, inflate, unpack
from ..cube.interleave import as_bits
from ..errors import check_stream
from ..kernels.integers import pack_integers, unpack_integers
from ..kernels.runs import collect_runs, spread_runs


@dataclass(frozen=True)
class Verbatim:
    shape: tuple[int, ...]
    spans: np.ndarray  # (span, 2): from which pixel up to which the same bands are marked
    patterns: np.ndarray  # (span, band), none of them empty
    values: np.ndarray  # one for each run of equal samples, pixel by pixel
    ends: np.ndarray  # of those runs

    @classmethod
    def of_mask(cls, strip: np.ndarray, mask: np.ndarray) -> "Verbatim | None":
        marked = mask.any(2)
        return cls.of(strip, np.flatnonzero(marked), mask[marked])

    @classmethod
    def of(cls, strip: np.ndarray, pixels: np.ndarray, patterns: np.ndarray) -> "Verbatim | None":
        """From the marked bands of some pixels, which are numbered line by line, and in order."""
        if not len(pixels):
            return None
        starts = np.append(True, (np.diff(pixels) > 1) | (patterns[1:] != patterns[:-1]).any(1))
        spans = np.stack([pixels[starts], pixels[np.roll(starts, -1)] + 1], 1)
        patterns = np.ascontiguousarray(patterns[starts])
        count = _count(spans, patterns)
        values, ends = np.empty(count, strip.dtype), np.empty(count, np.int64)
        runs = collect_runs(
            as_bits(strip), spans, patterns, np.empty(strip.shape[2], np.uint64), as_bits(values), ends
        )
        return cls(strip.shape, spans, patterns, values[:runs].copy(), ends[:runs].copy())

    @property
    def count(self) -> int:
        return int(self.ends[-1])

    def apply(self, strip: np.ndarray) -> None:
        values, bands = as_bits(self.values.astype(strip.dtype)), np.empty(strip.shape[2], np.uint64)
        spread_runs(as_bits(strip), self.spans, self.patterns, bands, values, self.ends)

    def by_pixel(self, values: np.ndarray) -> np.ndarray:
        """Each span's value at its pixels, and 0 at the others."""
        padded = np.zeros((2 * len(values) + 1, *values.shape[1:]), values.dtype)
        padded[1::2] = values
        return np.repeat(padded, self._lengths, 0).reshape(*self.shape[:2], *values.shape[1:])

    @cached_property
    def _lengths(self) -> np.ndarray:
        """Of the gap before each span, of the span, and at last of the gap after all."""
        return np.diff(self.spans.ravel(), prepend=0, append=self.shape[0] * self.shape[1])

    @cached_property
    def partial(self) -> np.ndarray:
        """The spans that mark only some bands."""
        return np.asarray(~self.patterns.all(1))

    @cached_property
    def whole(self) -> np.ndarray:
        """The pixels of which every band is marked."""
        return self.by_pixel(~self.partial)

    @cached_property
    def packed(self) -> bytes:
        patterns = self.patterns[self.partial]
        changes = patterns.copy()
        changes[1:] ^= patterns[:-1]
        relative = bool(changes.sum() < patterns.sum())  # dead bands are, and dropouts are not
        gaps = np.diff(np.flatnonzero(changes if relative else patterns), prepend=-1)
        lists = (
            self._lengths[:-1:2],
            self._lengths[1::2] - 1,
            self.partial,
            gaps - 1,
            np.diff(self.ends, prepend=0) - 1,
        )
        values = self.values.astype(self.values.dtype.newbyteorder("<"))
        planes = deflate(values.view(np.uint8).reshape(len(values), -1).T.tobytes(), 6)
        return bytes(
            msgpack.packb(
                [
                    len(self.spans),
                    len(gaps),
                    len(values),
                    relative,
                    pack_integers(np.concatenate(lists)),
                    planes,
                ]
            )
        )

    @classmethod
    def unpack(cls, data: Bytes, shape: tuple[int, ...], dtype: np.dtype) -> "Verbatim":
        count, marks, runs, relative, packed, planes = unpack(data, int, int, int, bool, bytes, bytes)
        pixels, fault = shape[0] * shape[1], "a list of verbatim samples does not fit its strip"
        check_stream(
            0 < count <= pixels and 0 <= marks <= count * shape[2] and 0 < runs <= pixels * shape[2], fault
        )
        numbers = unpack_integers(packed, 3 * count + marks + runs)
        check_stream(numbers.min() >= 0 and numbers.max() <= pixels * shape[2], fault)
        before, lengths, partial, gaps, sizes = np.split(numbers, np.cumsum([count, count, count, marks]))
        spans, ends = np.stack([before, lengths + 1], 1).cumsum().reshape(-1, 2), (sizes + 1).cumsum()
        patterns, some = (
            np.ones((count, shape[2]), bool),
            np.zeros((np.count_nonzero(partial), shape[2]), bool),
        )
        check_stream(spans[-1, 1] <= pixels and (gaps + 1).sum() <= some.size, fault)
        some.ravel()[(gaps + 1).cumsum() - 1] = True
        patterns[partial > 0] = np.logical_xor.accumulate(some) if relative else some
        planes = inflate(planes, runs * dtype.itemsize)
        check_stream(ends[-1] == _count(spans, patterns) and len(planes) == runs * dtype.itemsize, fault)
        values = np.frombuffer(planes, np.uint8).reshape(dtype.itemsize, -1).T.ravel()
        return cls(shape, spans, patterns, values.view(dtype.newbyteorder("<")), ends)


def _count(spans: np.ndarray, patterns: np.ndarray) -> int:
    return int((spans[:, 1] - spans[:, 0]) @ patterns.sum(1))
