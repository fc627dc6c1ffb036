"""The last steps of a rebuild with a residual. The encoder takes them too, to see what is left to send."""

import numpy as np

from ..cube.interleave import AXES, as_bits, as_stored, interleave_of
from ..kernels.fine import code_fine
from ..kernels.pixels import weighted_sum
from .grid import Grid
from .verbatim import Verbatim


def place_fine_bits(
    rebuilt: np.ndarray,
    grid: Grid,
    bounds: np.ndarray,
    verbatim: Verbatim | None,
    interleave: str,
    source: np.ndarray | None,
    data: np.ndarray,
) -> int:
    """Write them to `data` if there is a source, or else read them from it. Gives their bytes."""
    if bounds.min() >= 0:
        return 0
    wanted = np.broadcast_to(
        (bounds < 0) & ~verbatim.by_pixel(verbatim.patterns) if verbatim else bounds < 0, rebuilt.shape
    )
    original = np.broadcast_to(rebuilt if source is None else source, rebuilt.shape)
    arrays = (array.transpose(AXES[interleave]) for array in (rebuilt, original, wanted))
    return int(code_fine(*arrays, grid.lattice(rebuilt.dtype), data, source is None))


def samples_checksum(strip: np.ndarray, dtype: np.dtype) -> bytes:
    """Of the samples' bits and places, in whatever order they lie. `dtype` has the source's byte order."""
    interleave = interleave_of(strip)
    bits = as_bits(as_stored(strip, interleave, dtype)).view(f"<u{strip.itemsize}")
    weights = (_weights(axis, strip.shape[axis]) for axis in AXES[interleave])
    return int(weighted_sum(bits, *weights)).to_bytes(4, "little")


def _weights(axis: int, count: int) -> np.ndarray:
    """Odd, so that no change to one sample goes unseen."""
    mixed = (3 * np.arange(count, dtype=np.uint32) + (axis + 1)) * np.uint32(0x9E3779B1)
    return (mixed ^ mixed >> 15) * np.uint32(0x85EBCA6B) | 1
