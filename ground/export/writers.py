"""The formats that a cube can be written in, and the files that each takes."""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ...common.base.extras import require
from ...common.base.outputs import Output
from ...common.errors import OptionError, OutputError
from ...common.formats.envi import DATA_SUFFIXES, data_candidates, header_candidates
from .product import Product


class Writer(NamedTuple):
    module: str  # of this package, with a function `write`; it loads the format's library
    needs: tuple[str, ...] = ()
    interleave: str | None = None  # that it writes quickest, if not the source's

    def write(self, outputs: Sequence[Output], product: Product) -> None:
        """Fill an output for each of `cube_files`."""
        import_module(f".{self.module}", __package__).write(outputs, product)


_ENVI = Writer("envi")
_WRITERS = {
    **dict.fromkeys((".hdr", *DATA_SUFFIXES), _ENVI),
    **dict.fromkeys((".tif", ".tiff"), Writer("geotiff", ("rasterio",))),
    ".nc": Writer("netcdf", ("netCDF4", "h5py", "rasterio", "pyproj"), "bsq"),
    ".npy": Writer("npy", (), "bip"),
}


def writer_of(target: Path) -> Writer:
    if not (writer := _WRITERS.get(target.suffix.lower())):
        raise OptionError(
            f"name the output {target.stem or 'OUT'}.hdr for ENVI, or .tif, .nc or .npy, or name a folder"
            f" as in out/, and not {target}"
        )
    require(f"writing {target}", *writer.needs)
    return writer


def cube_files(target: Path) -> list[Path]:
    """The files that a cube named `target` takes: its data file, then any header."""
    if writer_of(target) is not _ENVI:
        return [target]
    if target.suffix.lower() != ".hdr":
        return [target, target.with_suffix(".hdr")]
    stem = target.with_suffix("")
    return [stem if stem.suffix.lower() in DATA_SUFFIXES else target.with_suffix(".img"), target]


def check_unshadowed(files: list[Path]) -> None:
    """Refuse a header and a data file of which readers would pair either with another file."""
    data, header = files[0], files[-1]
    if data == header:
        return
    order = ["", *DATA_SUFFIXES]

    def rank(path: Path) -> int:
        return order.index(path.name.removeprefix(header.stem).lower())

    for other in data_candidates(header):
        if rank(other) < rank(data) and not (os.path.exists(data) and other.samefile(data)):
            raise OutputError(f"{other} would be taken for the data of {header}. Choose another name.")
    for other in header_candidates(data)[:1]:
        if other.stem == data.name != header.stem:
            raise OutputError(f"{other} would be taken for the header of {data}. Choose another name.")


def sidecars(cube: Path) -> list[Path]:
    """What GDAL has noted of an earlier file of this name, and would believe of the new one too."""
    paths = (Path(f"{cube}{suffix}") for suffix in (".aux.xml", ".ovr", ".msk"))
    return [path for path in paths if os.path.isfile(path)]
