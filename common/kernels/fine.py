"""The bits of wide samples that lie below the grid. They are noise, and go uncoded."""

from typing import NamedTuple

import numpy as np

from .simd.jit import inline, kernel

_POWERS = 2.0 ** np.arange(64)
_FRACTIONS = 1 / _POWERS


class Lattice(NamedTuple):
    """The values that a segment's samples take."""

    scale: float  # steps of the grid in 1
    fine: int  # each is a multiple of 2**-fine steps
    precision: int  # and has this many bits below its highest
    smallest: float
    largest: float


@inline
def _count(cell: float, lattice: Lattice) -> int:
    """Bits that tell apart the values in a cell, which is a multiple of the grid's step."""
    if cell == 0:
        return lattice.fine if lattice.fine <= 16 else 0
    exponent = int(np.float64(abs(cell) - 0.5).view(np.int64) >> 52) - 1023
    return max(min(lattice.fine, lattice.precision - exponent, 53), 0)


@kernel
def code_fine(
    rebuilt: np.ndarray,
    source: np.ndarray,
    wanted: np.ndarray,
    lattice: Lattice,
    data: np.ndarray,
    reading: bool,
) -> int:
    """Move each wanted sample from the middle of its cell to its place. Gives the number of bytes.

    A writer takes the places from `source`, and needs 7 bytes of `data` for each.
    """
    waiting = held = size = 0
    step = 1 / lattice.scale
    for i in range(rebuilt.shape[0]):
        for j in range(rebuilt.shape[1]):
            for k in range(rebuilt.shape[2]):
                cell = np.floor(rebuilt[i, j, k] * lattice.scale + 0.5)
                count = _count(cell, lattice) if wanted[i, j, k] else 0
                if not count:
                    continue
                if reading:
                    while held < count:
                        waiting |= (int(np.int64(data[size])) if size < len(data) else 0) << held
                        held, size = held + 8, size + 1
                    place, waiting, held = waiting & (1 << count) - 1, waiting >> count, held - count
                else:
                    within = source[i, j, k] * lattice.scale - cell + 0.5
                    place = int(within * _POWERS[count]) if 0 <= within < 1 else 0
                    waiting, held = waiting | place << held, held + count
                    while held >= 8:
                        data[size] = waiting & 255
                        waiting, held, size = waiting >> 8, held - 8, size + 1
                value = (cell + (place * _FRACTIONS[count] - 0.5)) * step
                rebuilt[i, j, k] = min(max(value, lattice.smallest), lattice.largest)
    if held and not reading:
        data[size], size = waiting, size + 1
    return size
