"""Writing a cube, a piece at a time, as NetCDF-4."""

import logging
from collections.abc import Sequence
from typing import Any

import netCDF4
import numpy as np

from ...common.base.outputs import Output, write_behind
from ...common.cube.fields import lookup
from ...common.cube.georeference import tie_points_of
from ...common.cube.interleave import as_stored
from ...common.formats.netcdf import library
from .cf import CUBE, Coordinate, labels_of
from .product import Product

_CHUNK_LINES = 32
_log = logging.getLogger(__name__)


def write(outputs: Sequence[Output], product: Product) -> None:
    (output,), layout = outputs, product.layout
    lines, samples, bands = layout.shape
    dtype = layout.dtype.newbyteorder("=")
    labels = labels_of(layout.shape, dtype, product.fields, product.nodata)
    if not labels.transform:
        if tie_points_of(product.fields) or lookup(product.fields, "rpc info"):
            _log.warning(
                f"only cubelink can place {output.path.name}: for its tie points or RPCs, decode to .tif"
            )
        # Unless y falls from line to line, GDAL turns the image upside down.
        labels.coordinates["y"] = Coordinate(("y",), -np.arange(lines, dtype=np.int32), {"axis": "Y"})
        labels.coordinates["x"] = Coordinate(("x",), np.arange(samples, dtype=np.int32), {"axis": "X"})
    line = 0

    def write_piece(piece: np.ndarray) -> None:
        nonlocal line
        with library():
            cube[:, line : line + len(piece)] = as_stored(piece, "bsq", dtype)
        line += len(piece)

    with output.writing(RuntimeError):
        with library():
            file = netCDF4.Dataset(output.draft, "w")
        try:
            with library():
                # GDAL takes the last two dimensions for the image.
                for name, size in (("band", bands), ("y", lines), ("x", samples)):
                    file.createDimension(name, size)
                file.setncatts(labels.of_file)
                for name, coordinate in labels.coordinates.items():
                    _add_coordinate(file, name, coordinate)
                fill = labels.of_cube.pop("_FillValue", False)
                chunks = 1, -(-lines // -(-lines // _CHUNK_LINES)), samples
                cube = file.createVariable(
                    CUBE, dtype, ("band", "y", "x"), fill_value=fill, chunksizes=chunks
                )
                others = " ".join(name for name in labels.coordinates if name not in file.dimensions)
                cube.setncatts(labels.of_cube | ({"coordinates": others} if others else {}))
                cube.set_auto_maskandscale(False)
            write_behind(product.pieces, write_piece)
        finally:
            with library():
                file.close()


def _add_coordinate(file: Any, name: str, coordinate: Coordinate) -> None:
    dims, values, attributes = coordinate
    variable = file.createVariable(name, str if values.dtype == object else values.dtype, dims)
    variable.setncatts(attributes)
    variable[slice(None) if dims else ...] = values
