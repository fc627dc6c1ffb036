"""numpy's .npy files."""

from pathlib import Path

import numpy as np

from ..cube.interleave import AXES, interleave_of
from ..cube.scene import Scene, check_dtype, check_shape
from ..errors import InputError
from .choice import Choice
from .lazy import lazy_cube


def read(path: Path, nodata: float | None, choice: Choice) -> Scene:
    array = np.asarray(np.lib.format.open_memmap(path, "r"))
    if array.ndim not in (2, 3):
        raise InputError(f"the array has the shape {array.shape}, and a cube is (lines, samples, bands)")
    cube = np.atleast_3d(array).transpose(np.argsort(choice.order() or AXES["bip"]))
    check_shape(*cube.shape)
    check_dtype(cube.dtype)
    interleave = interleave_of(cube) if choice.axes else "bip"
    if cube.itemsize in cube.strides[1:]:
        return Scene(cube, interleave=interleave, nodata=nodata)
    turned = lazy_cube(path, "npy", cube.shape, cube.dtype, lambda start, stop: cube[start:stop])
    return Scene(turned, interleave=interleave, nodata=nodata)
