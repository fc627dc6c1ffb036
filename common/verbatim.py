"""Samples that travel as they are: no-data, and the few that the residual cannot make right."""

from dataclasses import dataclass
from functools import cached_property

import msgpack
import numpy as np

from .bodies import deflate, inflate, require, unpack
from .kernels.integers import pack_integers, unpack_integers
from .packets import Bytes


@dataclass(frozen=True)
class Verbatim:
    whole: np.ndarray  # (lines, samples): the pixels of which every band is here
    some: np.ndarray  # the numbers of the other pixels that have any sample here
    bands: np.ndarray  # (len(some), bands): which ones
    values: np.ndarray  # one for each run of equal samples: those of `whole`, then those of `some`
    runs: np.ndarray

    @classmethod
    def of(cls, strip: np.ndarray, mask: np.ndarray) -> "Verbatim":
        whole = np.asarray(mask.all(2))
        some = np.flatnonzero(mask.any(2) & ~whole)
        at = np.divmod(some, strip.shape[1])
        values = np.concatenate([strip[whole].ravel(), strip[at][mask[at]]]).astype(
            _little(strip.dtype), copy=False
        )
        bits = values.view(f"u{values.itemsize}")
        starts = np.append(0, np.flatnonzero(bits[1:] != bits[:-1]) + 1)
        return cls(whole, some, mask[at], values[starts], np.diff(starts, append=len(values)))

    def apply(self, strip: np.ndarray) -> None:
        at, first = np.divmod(self.some, strip.shape[1]), int(self.whole.sum()) * strip.shape[2]
        pixels = strip[at]
        if len(self.values) == 1:
            strip[self.whole] = pixels[self.bands] = self.values
        else:
            values = np.repeat(self.values, self.runs)
            strip[self.whole], pixels[self.bands] = values[:first].reshape(-1, strip.shape[2]), values[first:]
        strip[at] = pixels

    def mask(self) -> np.ndarray:
        mask = np.repeat(self.whole[..., None], self.bands.shape[1], 2)
        mask.reshape(-1, mask.shape[2])[self.some] = self.bands
        return mask

    @cached_property
    def packed(self) -> bytes:
        kinds = self.whole.ravel().astype(np.int8)
        kinds[self.some] = 2
        starts = np.flatnonzero(np.diff(kinds, prepend=-1))
        changes = self.bands.copy()
        changes[1:] ^= self.bands[:-1]
        relative = bool(changes.sum() < self.bands.sum())  # dead bands are, and dropouts are not
        marks = np.flatnonzero(changes if relative else self.bands)
        lengths, gaps = np.diff(starts, append=len(kinds)), np.diff(marks, prepend=-1)
        numbers = np.concatenate([kinds[starts], lengths - 1, gaps - 1, self.runs - 1])
        planes = deflate(self.values.view(np.uint8).reshape(len(self.values), -1).T.tobytes(), 6)
        return bytes(
            msgpack.packb([len(starts), len(marks), len(self.runs), relative, pack_integers(numbers), planes])
        )

    @classmethod
    def unpack(cls, data: Bytes, shape: tuple[int, ...], dtype: np.dtype) -> "Verbatim":
        spans, marks, runs, relative, packed, planes = unpack(data, int, int, int, bool, bytes, bytes)
        pixels, fault = shape[0] * shape[1], "a list of verbatim samples does not fit its strip"
        require(
            0 < spans <= pixels and 0 <= marks <= pixels * shape[2] and 0 < runs <= pixels * shape[2], fault
        )
        numbers = unpack_integers(packed, 2 * spans + marks + runs)
        require(numbers.min() >= 0 and numbers.max() < pixels * shape[2] + 2, fault)
        kinds, lengths, gaps, runs = np.split(numbers + 1, np.cumsum([spans, spans, marks]))
        require(kinds.max() <= 3 and lengths.sum() == pixels, fault)
        kinds = np.repeat(kinds - 1, lengths)
        whole, some = (kinds == 1).reshape(shape[:2]), np.flatnonzero(kinds == 2)
        bands = np.zeros((len(some), shape[2]), bool)
        require(gaps.sum() <= bands.size, fault)
        bands.ravel()[gaps.cumsum() - 1] = True
        if relative:
            np.logical_xor.accumulate(bands, out=bands)
        planes = inflate(planes, len(runs) * dtype.itemsize)
        require(
            runs.sum() == whole.sum() * shape[2] + bands.sum() and len(planes) == len(runs) * dtype.itemsize,
            fault,
        )
        values = np.frombuffer(planes, np.uint8).reshape(dtype.itemsize, -1).T.ravel().view(_little(dtype))
        return cls(whole, some, bands, values, runs)


def _little(dtype: np.dtype) -> np.dtype:
    return dtype.newbyteorder("<")
