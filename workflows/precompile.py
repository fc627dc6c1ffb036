"""Compiling the kernels ahead, by coding small cubes in every way that calls for a kernel of its own."""

import os
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..common.cube.interleave import AXES, empty_cube
from ..common.cube.scene import DTYPES
from ..common.errors import OptionError, OutputError
from ..common.files import open_scene
from ..common.kernels.simd.cache import cache_folder
from ..common.sample import sample_path
from ..onboard import encode

_NODATA = 0
_SIDE = 48  # lines and samples
_MODES: list[dict[str, Any]] = [
    {},
    {"layers": (0.5, 1, 2), "mask": np.indices((_SIDE, _SIDE))[1] < 16},
    {"max_error": 2},
    {"within_noise": 0.5},
    {"rate": 2},
    {"rate": 2, "weights": "noise"},
    {"snr": 30},
    {"sampling_rate": 0.2},
]


def sample_type(name: str) -> np.dtype:
    """From a code such as u2, or a name such as uint16."""
    for dtype in map(np.dtype, DTYPES):
        if name.lower().lstrip("<>") in (dtype.str[1:], dtype.name):
            return dtype
    raise OptionError(f"{name!r} is no sample type. They are {', '.join(DTYPES)}.")


def writable_cache() -> Path:
    folder = cache_folder()
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise OutputError(f"{folder} cannot be written. Name another folder in NUMBA_CACHE_DIR.")
    return folder


def compile_kernels(dtype: np.dtype, decoder: bool = True) -> None:
    """For both byte orders, and every interleave, mode and effort."""
    for cube, options in _jobs(dtype):
        stream = encode(cube, threads=1, **options)
        if decoder:
            _decode(stream)


def _decode(data: bytes) -> None:
    from ..ground import Stream  # which a satellite has no use for

    stream = Stream(data)
    stream.read(preview=True, threads=1)
    for interleave in AXES:
        list(stream.strips(interleave=interleave, threads=1))


def _jobs(dtype: np.dtype) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
    plain, awkward, raw = _cubes(dtype)
    # numba compiles a kernel anew for an array that is read-only, as a file's is.
    for stored, interleave, is_writeable in product((dtype, dtype.newbyteorder()), AXES, (True, False)):
        for source, nodata, modes in (
            (plain, None, _MODES),
            (awkward, _NODATA, _MODES),
            (raw, None, _MODES[:1]),
        ):
            cube = empty_cube(source.shape, stored, interleave)
            cube[:] = source
            cube.flags.writeable = is_writeable
            for mode, effort in product(modes, ("fast", "best") if is_writeable else ("fast",)):
                yield cube, mode | {"nodata": nodata, "effort": effort}


def _cubes(dtype: np.dtype) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An ordinary cube, one with no-data, repeats, saturation and a wild sample, and one with a pattern."""
    light = open_scene(sample_path()).cube[:_SIDE, :_SIDE, ::10] / 80
    plain = (light if dtype.itemsize == 1 or dtype.kind == "f" else light * 80).astype(dtype)
    awkward = plain.copy()
    awkward[:, 1::2] = awkward[:, ::2]
    awkward[:8, :8] = awkward[20, :, 3] = awkward[:, 30, 5] = _NODATA
    awkward[40:, :, 2:4] = 127 if dtype.itemsize == 1 else 16383
    if dtype.itemsize > 2:
        awkward[30, 30, 9] = 2e9
    offsets = np.random.default_rng(0).integers(0, 1 + plain.max() // 4, plain.shape[1:])
    return plain, awkward, (np.tile(plain, (3, 1, 1)) * 0.75 + offsets).astype(dtype)
