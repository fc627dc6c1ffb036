"""Readers of the formats other than ENVI. Each imports its library only when a file is opened."""

from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ..base.extras import require
from ..base.inputs import naming
from ..cube.scene import Scene
from .choice import Choice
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
        ".tif .tiff": Format("GeoTIFF", "geotiff", ("rasterio",)),
        ".mat": Format("MATLAB", "matlab", (), _BOTH),
        ".nc .nc4": Format("NetCDF", "netcdf", ("netCDF4", "h5py"), _BOTH),
        ".h5 .hdf5 .he5 .hdf": Format("HDF5", "hdf5", ("h5py",), _BOTH),
        ".lan": Format("ERDAS LAN", "lan"),
    }.items()
    for suffix in suffixes.split()
}


def read_format(path: Path, nodata: float | None, choice: Choice) -> Scene:
    kind = FORMATS[path.suffix.lower()]
    choice.check(kind.options, f"{path} ({kind.name})")
    require(f"reading {path}", *kind.needs)
    reader = import_module(f".{kind.module}", __package__)
    with naming(path), blaming(path, kind.name):
        scene: Scene = reader.read(path.absolute(), nodata, choice)  # absolute, so never taken for a URL
    return scene
