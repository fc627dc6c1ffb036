"""MATLAB .mat files, of any version."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from scipy.io.matlab import loadmat, matfile_version

from ..base.extras import require
from ..cube.scene import Scene
from ..errors import InputError
from . import mat5
from .choice import NAMES, Axes
from .conventions import scene_of
from .lazy import Box, Read
from .request import Request
from .variables import Variable, pick_cube

# What the image's size is called beside a matrix of pixels, and whether those run column by column.
# Files with H and W come both ways, from MATLAB and from Python.
_GRIDS = {("nRow", "nCol"): True, ("H", "W"): None, ("lines", "cols"): None}


def read(request: Request) -> Scene:
    version = matfile_version(request.path, appendmat=False)[0]
    if version == 0:  # MATLAB 4 has only matrices
        arrays = loadmat(request.path, appendmat=False).items()
        variables = [
            Variable.of(name, each, is_fortran=True) for name, each in arrays if isinstance(each, np.ndarray)
        ]
    elif version == 1:
        variables = list(mat5.variables(request))
    else:
        require(f"reading {request.path.name}, a MATLAB 7.3 file,", "h5py")
        from .hdf5 import contents

        variables = [_transposed(each) for each in contents(request.path)[0] if not each.name.startswith("#")]
    return scene_of(*_unfolded(request, variables), {}, bands_last=True)


def _transposed(stored: Variable) -> Variable:
    """HDF5 has MATLAB's axes in reverse."""

    @contextmanager
    def opened() -> Iterator[Read]:
        with stored.open() as read:
            yield lambda box: read(box[::-1]).T

    is_numbers = (
        stored.is_numeric and stored.text("matlab class") != "char" and not stored.text("matlab empty")
    )
    dtype, chunks = stored.dtype if is_numbers else np.dtype("V1"), stored.chunks and stored.chunks[::-1]
    return Variable(stored.name, stored.shape[::-1], dtype, opened, chunks=chunks, is_fortran=True)


def _unfolded(request: Request, variables: list[Variable]) -> tuple[Request, list[Variable]]:
    """Scenes for unmixing come as a matrix of bands and pixels, with the image's size beside it."""
    sizes = {each.name: each for each in variables if each.size == 1 and each.is_numeric}
    names = next((names for names in _GRIDS if set(names) <= set(sizes)), None)
    if not names:
        return request, variables
    lines, samples = (int(sizes[name].values()[0]) for name in names)
    order = request.choice.order()
    by_column = order.index(1) < order.index(0) if order else _GRIDS[names]
    cubes = [_unfold(each, lines, samples, bool(by_column)) for each in variables]
    chosen = pick_cube(cubes, request.choice.variable, {each.size for each in cubes if each.is_wavelength})
    if chosen in variables:
        return request, cubes
    if by_column is None:
        raise InputError(
            f"'{chosen.name}' is a matrix of {lines} x {samples} pixels, and the file does not say in which"
            " order. Give --axes lines,samples,bands if they run row by row, as Python keeps them, or"
            " --axes samples,lines,bands if column by column, as MATLAB does."
        )
    return replace(request, choice=replace(request.choice, axes=None)), cubes


def _unfold(matrix: Variable, lines: int, samples: int, by_column: bool) -> Variable:
    if len(matrix.shape) != 2 or matrix.is_vector or matrix.shape.count(lines * samples) != 1:
        return matrix
    step = 1 if matrix.shape[0] == lines * samples else -1  # that puts the pixels first
    bands = matrix.shape[::step][1]
    axes: Axes = (1, 0, 2) if by_column else (0, 1, 2)
    slow, fast = (samples, lines) if by_column else (lines, samples)

    @contextmanager
    def opened() -> Iterator[Read]:
        def read_box(box: Box) -> np.ndarray:
            runs = range(slow)[box[0]]
            values = read_matrix((slice(runs.start * fast, runs.stop * fast), box[2])[::step])
            return (values if step == 1 else values.T).reshape(len(runs), fast, -1)[:, box[1]]

        with matrix.open() as read_matrix:
            yield read_box

    pixels, depth = matrix.chunks[::step] if matrix.chunks else (1, bands)
    chunks = -(-pixels // fast), fast, depth
    return Variable(
        matrix.name, (slow, fast, bands), matrix.dtype, opened, tuple(NAMES[at] for at in axes), {}, chunks
    )
