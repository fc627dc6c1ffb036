"""The whole numbers that stand for a segment's samples.

8- and 16-bit samples stand for themselves. Wider ones are rounded to steps of a power of two, so that
float32 holds them exactly.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..cube.nodata import limits
from ..errors import check_stream
from ..fidelity import Fidelity, Mode
from ..kernels.fine import Lattice
from ..kernels.tiles import Samples

REACH = 2**22
MAX_EXPONENT = 400


class Extent(NamedTuple):
    """The range of a strip's samples, but for the verbatim ones. No rebuilt sample leaves it."""

    smallest: float
    largest: float


@dataclass(frozen=True)
class Grid:
    exponent: int  # of the step
    offset: int  # the steps that 0 stands for
    low: int
    high: int
    fine: int = 0  # bits of a sample that lie below a step
    precision: int = 0  # bits of a sample below its highest
    is_narrow: bool = False

    @classmethod
    def of(cls, dtype: np.dtype, numbers: list[int]) -> "Grid":
        """As a stream states it."""
        if dtype.itemsize <= 2:
            check_stream(not numbers, "narrow samples have a grid")
            low, high = map(int, limits(dtype))
            return cls(0, 0, low, high, is_narrow=True)
        check_stream(len(numbers) == 6, "a grid is malformed")
        exponent, offset, low, high, fine, precision = numbers
        grid = cls(exponent, offset, low, high, fine, precision)
        check_stream(
            abs(grid.exponent) <= MAX_EXPONENT
            and abs(grid.offset) <= 2**53
            and -REACH <= grid.low <= grid.high <= REACH
            and 0 <= grid.fine <= 64
            and 0 <= grid.precision <= 52,
            "a grid is out of range",
        )
        return grid

    @property
    def numbers(self) -> list[int]:
        return [] if self.is_narrow else [*vars(self).values()][:-1]

    @property
    def step(self) -> float:
        return math.ldexp(1, self.exponent)

    @property
    def bias(self) -> int:
        return 2**15 if (self.low, self.high) == (0, 2**16 - 1) else 0

    def place(self, values: np.ndarray) -> np.ndarray:
        """Samples in steps, not rounded."""
        if values.itemsize <= 2:
            return values.astype(np.float32)
        is_exact = values.dtype == np.float32 and abs(self.offset) <= REACH and abs(self.exponent) < 100
        placed = values * (np.float32 if is_exact else np.float64)(1 / self.step)
        placed -= self.offset
        return np.clip(placed, self.low, self.high, out=placed)

    def steps(self, fidelity: Fidelity, bands: int) -> np.ndarray:
        """Of each band's residual, for its maximum error. Where it is 0, the fine bits are needed too."""
        errors = np.broadcast_to(fidelity.values if fidelity.mode == Mode.MAX_ERROR else 0.0, bands)
        bounds = np.floor(np.minimum(errors, 2 * REACH * self.step) / self.step - (0.5 if self.fine else 0))
        return np.maximum(2 * bounds.astype(np.float32) + 1, 0)

    def lattice(self, extent: Extent) -> Lattice:
        return Lattice(1 / self.step, self.fine, self.precision, *extent)

    def samples(self, strip: np.ndarray, writable: bool, extent: Extent | None = None) -> Samples:
        """The kernels' view of an aligned strip, none of whose strides is negative."""
        native = strip.view(strip.dtype.newbyteorder("="))
        if native.flags.c_contiguous:
            flat = native.reshape(-1)
            flat.flags.writeable = writable
        else:
            span = sum((size - 1) * stride for size, stride in zip(strip.shape, strip.strides, strict=True))
            shape = (span // strip.itemsize + 1,)
            flat = np.lib.stride_tricks.as_strided(native, shape, (strip.itemsize,), writeable=writable)
        extent = extent or Extent(*limits(strip.dtype))
        low, high = (
            min(
                max(math.floor(min(max(own / self.step, -(2**60)), 2**60) + 0.5) - self.offset, self.low),
                self.high,
            )
            for own in extent
        )
        return Samples(
            flat,
            strip.shape[2],
            strip.strides[2] // strip.itemsize,
            not strip.dtype.isnative,
            self.bias,
            *map(float, (1 / self.step, self.offset, low, high, *extent)),
        )
