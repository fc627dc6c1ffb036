"""NetCDF files, classic and NetCDF-4, through netCDF4."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import netCDF4
import numpy as np

from ..cube.scene import Scene
from ..errors import InputError
from .choice import Choice
from .conventions import scene_of
from .hdf5 import check_self_contained
from .variables import Key, Variable

LOCK = threading.RLock()  # the C library is not thread-safe


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with LOCK, netCDF4.Dataset(path) as dataset:
        dataset.set_auto_maskandscale(False)
        yield dataset


def read(path: Path, nodata: float | None, choice: Choice) -> Scene:
    if h5py.is_hdf5(path):
        check_self_contained(path)
    with _opened(path) as dataset:
        groups = list(_groups(dataset))
        variables = [_variable(path, group, each) for group in groups for each in group.variables.values()]
        attributes = {group.path.strip("/"): _attributes(group) for group in groups}
        if dataset.data_model.startswith("NETCDF3"):
            _check_length(path, dataset.data_model, variables)
    return scene_of(path, "NetCDF", _stack_bands(variables), attributes, nodata, choice)


def _check_length(path: Path, model: str, variables: list[Variable]) -> None:
    """The library reads zeros beyond the end of a classic file. scipy refuses, but knows no CDF-5."""
    if path.stat().st_size < sum(each.size * each.dtype.itemsize for each in variables):
        raise InputError("the file is shorter than its variables. Was the copy cut short?")
    if model != "NETCDF3_64BIT_DATA":
        from scipy.io import netcdf_file

        warnings.filterwarnings("ignore", "Cannot close a netcdf_file")  # of the one that it has refused
        netcdf_file(path, mmap=True).close()


def _groups(group: Any) -> Iterator[Any]:
    yield group
    for child in group.groups.values():
        yield from _groups(child)


def _attributes(item: Any) -> dict[str, Any]:
    return {key: item.getncattr(key) for key in item.ncattrs()}


def _variable(path: Path, group: Any, variable: Any) -> Variable:
    name, attributes = f"{group.path}/{variable.name}".lstrip("/"), _attributes(variable)
    dtype = np.dtype(object if isinstance(variable.datatype, netCDF4.VLType) else variable.dtype)
    dtype = dtype.newbyteorder("=")
    if dtype.kind == "i" and str(attributes.get("_Unsigned")).lower() == "true":
        dtype = np.dtype(f"u{dtype.itemsize}")
        for key in {"_FillValue", "missing_value"} & set(attributes):
            attributes[key] = np.asarray(attributes[key]).astype(dtype)
    elif dtype.kind == "f" and not {"_FillValue", "missing_value"} & set(attributes):
        # What was never written. An integer's default fill is more often a saturated sample.
        attributes |= {} if (fill := variable.get_fill_value()) is None else {"_FillValue": fill}
    chunks = tuple(chunking) if isinstance(chunking := variable.chunking(), list) else None
    read = partial(_read, path, name, dtype)
    return Variable(name, variable.shape, dtype, read, variable.dimensions, attributes, chunks)


def _read(path: Path, name: str, dtype: np.dtype, key: Key) -> np.ndarray:
    with _opened(path) as dataset:
        return np.asarray(dataset[name][key or ...]).astype(dtype, copy=False)


def _stack_bands(variables: list[Variable]) -> list[Variable]:
    """GDAL writes a variable for each band, named Band1, Band2 and so on."""
    bands = [each for each in variables if re.fullmatch(r"Band\d+", each.name) and len(each.shape) == 2]
    bands.sort(key=lambda band: int(band.name.removeprefix("Band")))
    if len(bands) < 2 or len({(band.dims, band.dtype, band.text("fillvalue")) for band in bands}) > 1:
        return variables
    first, (path, _, dtype) = bands[0], bands[0].read.args  # type: ignore[attr-defined]

    def read(key: Key) -> np.ndarray:
        with _opened(path) as dataset:
            return np.stack([dataset[band.name][key[1:]] for band in bands]).astype(dtype, copy=False)

    usual = {"scale_factor": 1, "add_offset": 0}
    attributes = {}
    for key in dict.fromkeys(key for band in bands for key in band.attributes):
        values = [band.attributes.get(key, usual.get(key, "")) for band in bands]
        attributes[key] = values[0] if len(set(map(str, values))) == 1 else list(map(str, values))
    stack = replace(
        first,
        name="Band",
        shape=(len(bands), *first.shape),
        read=read,
        dims=("band", *first.dims),
        attributes=attributes,
        chunks=first.chunks and (1, *first.chunks),
    )
    return [stack, *(each for each in variables if each not in bands)]
