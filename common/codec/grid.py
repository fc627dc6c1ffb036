"""The whole numbers that stand for a segment's samples.

8- and 16-bit samples stand for themselves. Wider ones are rounded to steps of a power of two, so that
float32 holds them exactly.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..cube.nodata import limits
from ..errors import check_stream
from ..fidelity import Fidelity
from ..kernels.fine import Lattice
from ..kernels.tiles import Samples

REACH = 2**22
MAX_EXPONENT = 400


@dataclass(frozen=True)
class Grid:
    exponent: int  # of the step
    offset: int  # the steps that 0 stands for
    low: int
    high: int
    fine: int = 0  # bits of a sample that lie below a step
    precision: int = 0  # bits of a sample below its highest

    @classmethod
    def of(cls, dtype: np.dtype, numbers: list[int]) -> "Grid":
        """As a stream states it."""
        if dtype.itemsize <= 2:
            check_stream(not numbers, "narrow samples have a grid")
            return cls(0, 0, *map(int, limits(dtype)))
        check_stream(
            len(numbers) == 6 and all(type(number) is int for number in numbers), "a grid is malformed"
        )
        grid = cls(*numbers)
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
    def step(self) -> float:
        return math.ldexp(1, self.exponent)

    @property
    def bias(self) -> int:
        return 2**15 if (self.low, self.high) == (0, 2**16 - 1) else 0

    def place(self, values: np.ndarray) -> np.ndarray:
        """Samples in steps, not rounded."""
        if values.itemsize <= 2:
            return values.astype(np.float32)
        return np.clip(values * np.float64(1 / self.step) - self.offset, self.low, self.high)

    def bounds(self, fidelity: Fidelity, bands: int) -> np.ndarray:
        """Each band's maximum error in steps. Where it is -1, the fine bits are needed too."""
        errors = np.broadcast_to(fidelity.values if fidelity.mode == "max_error" else 0.0, bands)
        steps = np.minimum(errors, 2 * REACH * self.step) / self.step
        return np.floor(steps - (0.5 if self.fine else 0)).astype(np.float32)

    def lattice(self, dtype: np.dtype) -> Lattice:
        return Lattice(1 / self.step, self.fine, self.precision, *limits(dtype))

    def samples(self, strip: np.ndarray, writable: bool) -> Samples:
        """The kernels' view of an aligned strip, none of whose strides is negative."""
        span = sum((size - 1) * stride for size, stride in zip(strip.shape, strip.strides, strict=True))
        native = strip.view(strip.dtype.newbyteorder("="))
        flat = np.lib.stride_tricks.as_strided(
            native, (span // strip.itemsize + 1,), (strip.itemsize,), writeable=writable
        )
        numbers = 1 / self.step, self.offset, self.low, self.high, *limits(strip.dtype)
        return Samples(
            flat,
            strip.shape[2],
            strip.strides[2] // strip.itemsize,
            not strip.dtype.isnative,
            self.bias,
            *map(float, numbers),
        )
