"""The last layer: its predictor, its body, and the last steps of a rebuild, which the encoder takes too."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import msgspec
import numpy as np

from ..base.buffers import Bytes
from ..container.parts import Record, join_parts, split_parts
from ..cube.interleave import AXES, as_bits, as_stored, empty_cube, interleave_of
from ..errors import check_stream
from ..kernels.fine import SPARE_BYTES, Lattice, read_fine
from ..kernels.integers import pack_integers, unpack_integers
from ..kernels.observations import MEANS
from ..kernels.residuals import MAX_ORDER, Predictor
from ..kernels.statistics import weighted_sum
from .grid import REACH
from .marks import pack_marks
from .verbatim import Verbatim

WEIGHT_UNIT = 2.0**-8
STEP_UNIT = 2.0**-4


class _Packed(Record, frozen=True):
    order: Annotated[int, msgspec.Meta(ge=0, le=MAX_ORDER)]
    unit: Annotated[int, msgspec.Meta(ge=1, le=256)]
    numbers: bytes
    steps: bytes = b""


@dataclass(frozen=True)
class Prediction:
    """Each band's prediction errors from those of the bands before it, as whole numbers."""

    unit: int  # of the weights, in WEIGHT_UNIT
    scales: np.ndarray  # code of each band's spread, so that one unit suits all weights
    means: np.ndarray  # code of each band's expected magnitude
    weights: np.ndarray  # (band, order), the farthest first
    steps: np.ndarray | None = None  # in STEP_UNIT, where the scene's header does not give them

    def predictor(self, steps: np.ndarray) -> Predictor:
        scales, order = MEANS[self.scales], self.weights.shape[1]
        earlier = np.lib.stride_tricks.sliding_window_view(
            np.append(np.ones(order, np.float32), scales), order
        )
        weights = self.weights.astype(np.float32) * np.float32(self.unit * WEIGHT_UNIT) * scales[:, None]
        return Predictor(
            np.ascontiguousarray(weights / earlier[:-1]),
            MEANS[self.means],
            np.maximum(steps, 1, dtype=np.float32),
        )

    @cached_property
    def packed(self) -> bytes:
        numbers = pack_integers(np.append(np.diff([self.scales, self.means], prepend=0), self.weights.T))
        steps = b"" if self.steps is None else pack_integers(np.diff(self.steps, prepend=0))
        return _Packed(self.weights.shape[1], self.unit, numbers, steps).pack()

    @classmethod
    def unpack(cls, body: Bytes, bands: int) -> "Prediction":
        own = _Packed.unpack(body)
        numbers = unpack_integers(own.numbers, (2 + own.order) * bands).reshape(-1, bands)
        codes, steps = (
            numbers[:2].cumsum(1),
            unpack_integers(own.steps, bands).cumsum() if own.steps else None,
        )
        check_stream(
            codes.min() >= 0
            and codes.max() < len(MEANS)
            and (steps is None or 0 <= steps.min() <= steps.max() <= 4 * REACH / STEP_UNIT),
            "a predictor is out of range",
        )
        return cls(own.unit, codes[0], codes[1], numbers[2:].T, steps)


@dataclass(frozen=True)
class ResidualBody:
    checksum: Bytes
    repeats: Bytes
    patches: Bytes  # a packed Verbatim
    fine: Bytes
    words: Sequence[Bytes]

    def pack(self) -> bytes:
        return join_parts([self.checksum, self.repeats, self.patches, self.fine], self.words)

    @classmethod
    def unpack(cls, body: Bytes) -> "ResidualBody":
        checksum, repeats, patches, fine, words = split_parts(body, 5)
        return cls(checksum, repeats, patches, fine, [words])


def without_fine_bits(
    shape: tuple[int, ...],
    interleave: str,
    steps: np.ndarray,
    lists: Sequence[Verbatim],
    mask: np.ndarray | None,
) -> np.ndarray:
    """The marks of the samples that have none: those that are verbatim, masked, or in a coarser band."""
    skipped = empty_cube(shape, np.dtype(bool), interleave)
    skipped[:] = steps > 0 if steps.any() else False
    if mask is not None:
        skipped[mask] = True
    for verbatim in lists:
        spans = verbatim.by_pixel(np.arange(1, len(verbatim.spans) + 1))
        skipped[spans > 0] |= verbatim.patterns[spans[spans > 0] - 1]
    return pack_marks(skipped.transpose(AXES[interleave]))


def place_fine_bits(
    strip: np.ndarray, interleave: str, lattice: Lattice, marks: np.ndarray, data: Bytes
) -> None:
    stored = strip.transpose(AXES[interleave])
    flat = np.ascontiguousarray(stored)
    size = read_fine(
        flat.reshape(-1), lattice, marks, np.frombuffer(b"".join([data, bytes(SPARE_BYTES)]), np.uint8)
    )
    check_stream(size == len(data), "the fine bits do not end where they should")
    if flat is not stored:
        stored[:] = flat


def samples_checksum(strip: np.ndarray, dtype: np.dtype, mask: np.ndarray | None = None) -> bytes:
    """Of the clear samples' bits and places, however they lie. `dtype` has the source's byte order."""
    if mask is not None:
        strip = strip.copy("K")
        strip[mask] = 0
    interleave = interleave_of(strip)
    bits = as_bits(as_stored(strip, interleave, dtype)).view(f"<u{strip.itemsize}")
    weights = (_weights(axis, strip.shape[axis]) for axis in AXES[interleave])
    return int(weighted_sum(bits, *weights)).to_bytes(4, "little")


def _weights(axis: int, count: int) -> np.ndarray:
    """Odd, so that no change to one sample goes unseen."""
    mixed = (3 * np.arange(count, dtype=np.uint32) + (axis + 1)) * np.uint32(0x9E3779B1)
    return (mixed ^ mixed >> 15) * np.uint32(0x85EBCA6B) | 1
