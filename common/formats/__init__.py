"""Readers of the formats other than ENVI. Each imports its library only when a file is opened."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ..base.extras import require
from ..base.inputs import naming
from ..cube.scene import Scene
from .request import Request
from .signatures import blaming


class Format(NamedTuple):
    name: str
    module: str  # of this package, with a function `read`
    needs: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # the parts of a Choice that apply


_BOTH = ("variable", "axes")
FORMATS = {
    suffix: kind
    for suffixes, kind in {
        ".npy": Format("npy", "npy", (), ("axes",)),
        ".tif .tiff": Format("GeoTIFF", "geotiff", ("rasterio",), ("axes",)),
        ".mat": Format("MATLAB", "matlab", (), _BOTH),
        ".nc .nc4": Format("NetCDF", "netcdf", ("netCDF4", "h5py"), _BOTH),
        ".h5 .hdf5 .he5 .hdf": Format("HDF5", "hdf5", ("h5py",), _BOTH),
        ".lan": Format("ERDAS LAN", "lan"),
        ".zarr": Format("Zarr", "zarr", ("zarr",), _BOTH),
    }.items()
    for suffix in suffixes.split()
}


def is_store(path: Path) -> bool:
    """Whether a folder is one cube's Zarr store, and not a folder of cubes."""
    is_marked = any(os.path.isfile(path / name) for name in ("zarr.json", ".zgroup", ".zarray"))
    return os.path.isdir(path) and (is_marked or path.suffix.lower() == ".zarr")


def format_of(path: Path) -> Format | None:
    """None for the two files of ENVI."""
    return FORMATS.get(".zarr" if is_store(path) else path.suffix.lower())


def read_format(kind: Format, request: Request) -> Scene:
    path = request.path
    request.choice.check(kind.options, f"{path} ({kind.name})")
    require(f"reading {path}", *kind.needs)
    reader = import_module(f".{kind.module}", __package__)
    with naming(path), blaming(path, kind.name):
        scene: Scene = reader.read(replace(request, path=path.absolute()))  # so never taken for a URL
    return scene
