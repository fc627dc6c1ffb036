"""MATLAB .mat files: through scipy up to version 7, and through h5py from 7.3 on."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io.matlab import loadmat, mat_struct, matfile_version

from ..base.extras import require
from ..cube.scene import Scene
from .choice import Choice
from .conventions import scene_of
from .variables import Key, Variable

_GRID_NAMES = (("nRow", "nCol"), ("H", "W"), ("lines", "cols"))


def read(path: Path, nodata: float | None, choice: Choice) -> Scene:
    if matfile_version(path, appendmat=False)[0] < 2:
        arrays = loadmat(path, appendmat=False, struct_as_record=False)
        variables = list(_variables({name: a for name, a in arrays.items() if not name.startswith("__")}))
    else:
        require(f"reading {path.name}, a MATLAB 7.3 file,", "h5py")
        from .hdf5 import contents

        variables = [_transposed(each) for each in contents(path)[0] if not each.name.startswith("#")]
    return scene_of(path, "MATLAB", _unfolded(variables), {}, nodata, choice)


def _variables(arrays: dict[str, Any], group: str = "") -> Iterator[Variable]:
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray):  # a sparse matrix
            continue
        if array.size == 1 and isinstance(struct := array.item(), mat_struct):
            yield from _variables(
                {key: getattr(struct, key) for key in struct._fieldnames}, f"{group}{name}/"
            )
        else:
            dtype = np.dtype("V1") if array.dtype == object else array.dtype  # a cell array
            yield Variable(group + name, array.shape, dtype, array.__getitem__, is_fortran=True)


def _transposed(stored: Variable) -> Variable:
    """HDF5 has MATLAB's axes in reverse."""
    is_numbers = (
        stored.is_numeric and stored.text("matlab class") != "char" and not stored.text("matlab empty")
    )
    return Variable(
        stored.name,
        stored.shape[::-1],
        stored.dtype if is_numbers else np.dtype("V1"),
        lambda key: stored.read(key[::-1]).T,
        chunks=stored.chunks and stored.chunks[::-1],
        is_fortran=True,
    )


def _unfolded(variables: list[Variable]) -> list[Variable]:
    """Scenes for unmixing come as a matrix of bands and pixels, with the image's size beside it."""
    sizes = {each.name: each for each in variables if each.size == 1 and each.is_numeric}
    for names in _GRID_NAMES:
        if set(names) <= set(sizes):
            lines, samples = (int(sizes[name].values()[0]) for name in names)
            return [_unfold(each, lines, samples) for each in variables]
    return variables


def _unfold(matrix: Variable, lines: int, samples: int) -> Variable:
    if len(matrix.shape) != 2 or matrix.is_vector or matrix.shape.count(lines * samples) != 1:
        return matrix
    shape = lines, samples, matrix.size // (lines * samples)

    def read(key: Key) -> np.ndarray:
        whole = matrix.read((slice(None), slice(None)))
        return (whole if len(whole) == lines * samples else whole.T).reshape(shape, order="F")[key]

    return replace(matrix, shape=shape, read=read, dims=("lines", "samples", "bands"), chunks=shape)
