"""numpy's .npy files."""

import numpy as np

from ..cube.interleave import AXES
from ..cube.scene import Scene, check_dtype, check_shape
from ..errors import InputError
from .lazy import nearest_interleave
from .raw import RawArray, RawFile, raw_cube
from .request import Request


def read(request: Request) -> Scene:
    array = np.lib.format.open_memmap(request.path, "r")  # only for its header
    if array.ndim not in (2, 3):
        raise InputError(f"the array has the shape {array.shape}, and a cube is (lines, samples, bands)")
    shape, axes = (*array.shape, 1)[:3], request.choice.order() or AXES["bip"]
    check_shape(*(shape[axes.index(role)] for role in range(3)))
    check_dtype(array.dtype)
    size, described = request.path.stat().st_size, array.offset + array.nbytes
    if size > described:
        raise InputError(
            f"it holds {size:,} bytes, but its header describes {described:,}. Does it hold several arrays?"
        )
    if not array.flags.c_contiguous:
        shape, axes = shape[::-1], axes[::-1]
    cube = raw_cube(request, RawArray(RawFile.open(request.path), array.offset, shape, array.dtype), axes)
    interleave = nearest_interleave(axes) if request.choice.axes else "bip"
    return Scene(cube, interleave=interleave, nodata=request.nodata)
