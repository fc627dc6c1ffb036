"""A cube with what its file said about it, and the limits on cubes."""

from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError

MAX_LINES = 2**40
MAX_SAMPLES = 16384
MAX_BANDS = 4096
MAX_LINE_VALUES = 8192 * 2048  # samples times bands
MAX_FIELD_BYTES = 4 << 20
MAX_MARGIN_BYTES = 256 << 20
DTYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8")
INTERLEAVES = ("bsq", "bil", "bip")


@dataclass(frozen=True)
class Scene:
    cube: np.ndarray  # (lines, samples, bands), with any strides and byte order; often a memory map
    fields: dict[str, str] = field(default_factory=dict)  # of an ENVI header, less its layout, as written
    interleave: str = "bip"
    nodata: float | None = None
    classes: bool = False  # the samples are labels, which no error may change
    before: bytes = b""  # the data file's bytes before the samples
    after: bytes = b""
    mask: np.ndarray | None = None  # (lines, samples) of bool: pixels that get only the preview


def check_shape(lines: int, samples: int, bands: int) -> None:
    for name, size, limit in (
        ("lines", lines, MAX_LINES),
        ("samples", samples, MAX_SAMPLES),
        ("bands", bands, MAX_BANDS),
        ("samples x bands", samples * bands, MAX_LINE_VALUES),
    ):
        if not 1 <= size <= limit:
            raise InputError(f"a cube may have 1 to {limit:,} {name}, and this one has {size:,}")


def check_dtype(dtype: np.dtype) -> None:
    if dtype.str[1:] not in DTYPES:
        raise InputError(
            f"{dtype} samples cannot be coded: use 8-, 16- or 32-bit integers, float32 or float64"
        )
