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
from .conventions import scene_of
from .hdf5 import check_self_contained
from .lazy import Read
from .request import Request
from .signatures import quieten_hdf5
from .variables import Variable

_LOCK = threading.RLock()
_MARKS_MISSING = {"_FillValue", "missing_value", "valid_range", "valid_min", "valid_max"}


@contextmanager
def library() -> Iterator[None]:
    """Hold this around any use of netCDF4, which is not thread-safe."""
    with _LOCK:
        quieten_hdf5(netCDF4._netCDF4.__file__)  # type: ignore[attr-defined]
        yield


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with library(), netCDF4.Dataset(path) as dataset:
        dataset.set_auto_maskandscale(False)
        yield dataset


def read(request: Request) -> Scene:
    path = request.path
    if h5py.is_hdf5(path):
        check_self_contained(path)
    with _opened(path) as dataset:
        groups = list(_groups(dataset))
        variables = [_variable(path, group, each) for group in groups for each in group.variables.values()]
        attributes = {group.path.strip("/"): _attributes(group) for group in groups}
        if dataset.data_model.startswith("NETCDF3"):
            _check_length(path, dataset.data_model, variables)
    return scene_of(request, _stack_bands(path, variables), attributes)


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
    is_signed = dtype.kind == "f" or (
        dtype.kind == "i" and dtype.itemsize > 1 and "_Unsigned" not in attributes
    )
    if is_signed and not _MARKS_MISSING & set(attributes):
        # What was never written. An unsigned type's default fill is more often a saturated sample.
        attributes |= {} if (fill := variable.get_fill_value()) is None else {"_FillValue": fill}
    chunks = tuple(chunking) if isinstance(chunking := variable.chunking(), list) else None
    opened = partial(_reader, path, name)
    return Variable(name, variable.shape, dtype, opened, variable.dimensions, attributes, chunks)


@contextmanager
def _reader(path: Path, name: str) -> Iterator[Read]:
    with _opened(path) as dataset:
        variable = _uncached(dataset, name)
        yield lambda box: np.asarray(variable[box or ...])


def _uncached(dataset: Any, name: str) -> Any:
    """Whole chunks are read, and once, so a cache would only take memory."""
    if dataset.data_model.startswith("NETCDF4"):
        dataset[name].set_var_chunk_cache(size=1)
    return dataset[name]


def _stack_bands(path: Path, variables: list[Variable]) -> list[Variable]:
    """GDAL writes a variable for each band, named Band1, Band2 and so on."""
    bands = [each for each in variables if re.fullmatch(r"Band\d+", each.name) and len(each.shape) == 2]
    bands.sort(key=lambda band: int(band.name.removeprefix("Band")))
    if len(bands) < 2 or len({(band.dims, band.dtype, band.text("fillvalue")) for band in bands}) > 1:
        return variables
    first = bands[0]

    @contextmanager
    def opened() -> Iterator[Read]:
        with _opened(path) as dataset:
            planes = [_uncached(dataset, band.name) for band in bands]
            yield lambda box: np.stack([plane[box[1:]] for plane in planes[box[0]]])

    usual = {"scale_factor": 1, "add_offset": 0}
    attributes = {}
    for key in dict.fromkeys(key for band in bands for key in band.attributes):
        values = [band.attributes.get(key, usual.get(key, "")) for band in bands]
        attributes[key] = values[0] if len(set(map(str, values))) == 1 else list(map(str, values))
    stack = replace(
        first,
        name="Band",
        shape=(len(bands), *first.shape),
        open=opened,
        dims=("band", *first.dims),
        attributes=attributes,
        chunks=first.chunks and (1, *first.chunks),
    )
    return [stack, *(each for each in variables if each not in bands)]
