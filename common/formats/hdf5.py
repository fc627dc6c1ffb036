"""HDF5 files, through h5py."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..cube.scene import Scene
from ..errors import InputError
from .conventions import scene_of
from .lazy import Read
from .request import Request
from .variables import Variable

# How HDF5 and NetCDF keep their dimensions, which says nothing of the scene.
_PLUMBING = ("CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "_NCProperties", "_Netcdf4", "_nc3_strict")


def read(request: Request) -> Scene:
    return scene_of(request, *contents(request.path))


def contents(path: Path) -> tuple[list[Variable], dict[str, dict[str, Any]]]:
    """The datasets, and the attributes of each group."""
    check_self_contained(path)
    variables: list[Variable] = []

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Group):
            groups[name] = _attributes(item)
        elif isinstance(item, h5py.Dataset) and item.shape is not None and not _is_bare_dimension(item):
            opened = partial(_opened, path, name)
            variables.append(
                Variable(name, item.shape, item.dtype, opened, _dims(item), _attributes(item), item.chunks)
            )

    with _open(path) as file:
        groups = {"": _attributes(file)}
        file.visititems(note)
    return variables, groups


def check_self_contained(path: Path) -> None:
    """A file that points to others could make a stream of anything that this user may read."""

    def pointer(name: str, link: Any) -> str | None:
        item = file[name] if isinstance(link, h5py.HardLink) else None
        is_elsewhere = isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)
        return name if is_elsewhere or isinstance(link, h5py.ExternalLink) else None

    with _open(path) as file:
        if name := file.visititems_links(pointer):
            raise InputError(
                f"'{name}' points to another file. Copy the data into this one, as `h5repack` does."
            )


def _open(path: Path) -> Any:
    return h5py.File(path, "r", locking="best-effort", rdcc_nbytes=0)  # whole chunks are read, and once


@contextmanager
def _opened(path: Path, name: str) -> Iterator[Read]:
    with _open(path) as file:
        dataset = file[name]
        yield lambda box: np.asarray(dataset[box])


def _attributes(item: Any) -> dict[str, Any]:
    values = {key: item.attrs[key] for key in item.attrs if not key.startswith(_PLUMBING)}
    return {key: value for key, value in values.items() if not isinstance(value, h5py.Empty)}


def _is_bare_dimension(dataset: Any) -> bool:
    return dataset.is_scale and "not a netCDF variable" in str(dataset.attrs.get("NAME"))


def _dims(dataset: Any) -> tuple[str, ...]:
    if dataset.is_scale and dataset.ndim == 1:
        return (dataset.name.rpartition("/")[2],)
    return tuple(dim[0].name.rpartition("/")[2] if len(dim) else dim.label for dim in dataset.dims)
