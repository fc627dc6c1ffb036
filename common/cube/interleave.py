"""How a strip of (lines, samples, bands) lies in memory."""

import numpy as np

AXES = {"bip": (0, 1, 2), "bil": (0, 2, 1), "bsq": (2, 0, 1)}  # from the slowest to the fastest


def interleave_of(cube: np.ndarray) -> str:
    """The interleave that is nearest to the cube's strides."""
    lines, samples, bands = map(abs, cube.strides)
    return "bip" if bands <= samples else "bil" if bands <= lines else "bsq"


def empty_cube(shape: tuple[int, ...], dtype: np.dtype, interleave: str) -> np.ndarray:
    axes = AXES[interleave]
    return np.empty([shape[axis] for axis in axes], dtype).transpose(np.argsort(axes))


def as_stored(cube: np.ndarray, interleave: str, dtype: np.dtype | None = None) -> np.ndarray:
    """A read-only C-contiguous array with the axes of an interleave. It is a copy only if it has to be."""
    stored = np.require(cube.transpose(AXES[interleave]), dtype or cube.dtype, ["C", "A"]).view()
    stored.flags.writeable = False
    return stored


def as_bits(cube: np.ndarray) -> np.ndarray:
    """The same memory as unsigned integers, which are equal only when the samples' bits are."""
    return cube.view(f"u{cube.itemsize}")


def working_type(dtype: np.dtype) -> np.dtype:
    """Kernels swap the bytes of 16-bit samples themselves, and take wider ones in native order."""
    return dtype if dtype.itemsize <= 2 else dtype.newbyteorder("=")
