"""The bodies of a strip's layers of observations."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..base.buffers import Bytes
from ..container.parts import join_parts, split_parts
from ..errors import check_stream
from ..kernels.integers import pack_integers, unpack_integers
from .grid import Extent

_STEP = struct.Struct("<f")


@dataclass(frozen=True)
class LevelsBody:
    """A layer after the preview. One that adds nothing has no bytes at all."""

    sides: Bytes = b""  # two bytes for each group and component
    words: Sequence[Bytes] = ()  # in pieces, which are joined only once

    def pack(self) -> bytes:
        return join_parts([self.sides], self.words)

    @classmethod
    def unpack(cls, body: Bytes) -> "LevelsBody":
        sides, words = split_parts(body, 2)
        return cls(sides, [words])


@dataclass(frozen=True)
class PreviewBody:
    step: float  # of the last layer
    levels: LevelsBody
    nodata: Bytes = b""  # a packed Verbatim
    extent: Bytes = b""  # this and those after it are empty in version 1
    exact: Bytes = b""  # a packed Verbatim, of saturated samples and outlying pixels
    mask: Bytes = b""

    def pack(self) -> bytes:
        parts = [
            _STEP.pack(self.step),
            self.nodata,
            self.extent,
            self.exact,
            self.mask,
            self.levels.sides,
        ]
        return join_parts(parts, self.levels.words)

    @classmethod
    def unpack(cls, body: Bytes, version: int) -> "PreviewBody":
        step, *lists, sides, words = split_parts(body, 7 if version > 1 else 4)
        check_stream(
            len(step) == 4 and 2.0**-10 <= _STEP.unpack(step)[0] <= 2.0**40, "a step is out of range"
        )
        return cls(_STEP.unpack(step)[0], LevelsBody(sides, [words]), *lists)


def pack_extent(extent: Extent, dtype: np.dtype) -> bytes:
    return np.array(extent, dtype.newbyteorder("<")).tobytes()


def unpack_extent(packed: Bytes, dtype: np.dtype) -> Extent:
    check_stream(len(packed) == 2 * dtype.itemsize, "a strip's range is malformed")
    smallest, largest = map(float, np.frombuffer(packed, dtype.newbyteorder("<")))
    check_stream(-np.inf < smallest <= largest < np.inf, "a strip's range is malformed")
    return Extent(smallest, largest)


def pack_mask(mask: np.ndarray) -> bytes:
    """The lengths of its runs, line by line, from a clear one. The last goes without saying."""
    edges = np.flatnonzero(np.diff(mask.ravel(), prepend=False))
    return len(edges).to_bytes(4, "little") + pack_integers(np.diff(edges, prepend=-1) - 1)


def unpack_mask(packed: Bytes, shape: tuple[int, ...]) -> np.ndarray:
    count, changes = int.from_bytes(packed[:4], "little"), np.zeros(shape[0] * shape[1], bool)
    check_stream(0 < count <= len(changes), "a mask does not fit its strip")
    gaps = unpack_integers(packed[4:], count)
    check_stream(
        gaps.min() >= 0 and sum(gaps.tolist()) + count <= len(changes), "a mask does not fit its strip"
    )
    changes[(gaps + 1).cumsum() - 1] = True
    return np.logical_xor.accumulate(changes).reshape(shape[:2])
