"""Writing a cube, a piece at a time, as GeoTIFF."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.enums import ColorInterp
from rasterio.errors import CRSError, RasterioError
from rasterio.rpc import RPC
from rasterio.transform import Affine

from ...common.base.outputs import Output, write_file
from ...common.cube.fields import (
    GAINS,
    GRID_FIELDS,
    OFFSETS,
    UNITS,
    WKT,
    band_items,
    braced,
    canonical,
    discard,
    items,
    lookup,
    numbers_of,
    unlisted,
)
from ...common.cube.georeference import WGS84, tie_points_of
from ...common.cube.nodata import fill_of
from ...common.formats.envi import Layout
from ...common.formats.gdal import gdal, grid_of
from ...common.formats.geotiff import BAND_UNITS, COLOURS, RPC_NUMBERS, RPC_POLYNOMIALS
from .fields import tags_of
from .product import Product


def write(outputs: Sequence[Output], product: Product) -> None:
    (output,), layout, product = outputs, product.layout, product.masked()
    lines, samples, bands = layout.shape
    dtype, rest = layout.dtype.newbyteorder("="), tags_of(product.fields)
    profile: dict[str, Any] = dict(height=lines, width=samples, count=bands, dtype=dtype.name)
    profile["interleave"] = "pixel" if layout.interleave == "bip" else "band"
    if (fill := fill_of(product.nodata, dtype)) is not None:
        profile["nodata"] = fill.item()
        discard(rest, "data ignore value")
    colours = [ColorInterp.__members__.get(name) for name in items(lookup(rest, COLOURS) or "")]
    is_rgb = colours[:3] == [ColorInterp.red, ColorInterp.green, ColorInterp.blue]
    profile["photometric"] = "rgb" if is_rgb else "minisblack"  # or GDAL takes a fourth byte for opacity
    # Without PAM, GDAL leaves no notes beside the draft.
    with gdal(GDAL_PAM_ENABLED="NO"), output.writing(RasterioError):
        profile |= _placement(rest)
        with rasterio.open(output.draft, "w", "GTiff", **profile) as file:
            if len(colours) == bands and None not in colours:
                file.colorinterp = colours
                discard(rest, COLOURS)
            _describe_bands(file, rest)
            _add_tags(file, rest)
            line = 0
            for piece in product.pieces:
                window = (line, line + len(piece)), (0, samples)
                file.write(piece.astype(dtype, copy=False).transpose(2, 0, 1), window=window)
                line += len(piece)
        _check_written(output, layout)
        with rasterio.open(output.draft, driver="GTiff") as file:
            if (
                profile.get("crs") and not file.crs
            ):  # GeoTIFF has no keys for it, so GDAL looks beside the file
                notes = f"<PAMDataset><SRS>{escape(profile['crs'].to_wkt())}</SRS></PAMDataset>\n"
                write_file(Path(f"{output.path}.aux.xml"), notes.encode(), force=True)


def _check_written(output: Output, layout: Layout) -> None:
    """rasterio does not report what fails as a file is closed, which is when GDAL writes its cache."""
    with rasterio.open(output.draft, driver="GTiff") as file:
        file.read(window=((layout.shape[0] - 1, layout.shape[0]), (0, layout.shape[1])))
    if output.draft.stat().st_size < layout.end:
        raise RasterioError("the disk did not take all of it")


def _placement(rest: dict[str, str]) -> dict[str, Any]:
    """The options that place the image. Their fields are taken out of `rest`."""
    options: dict[str, Any] = {}
    if grid := grid_of(rest):
        options["crs"] = CRS.from_wkt(grid.wkt) if grid.wkt else None
        options["transform"] = Affine.from_gdal(*grid.transform)
        discard(rest, *GRID_FIELDS)
    elif tie_points_of(rest):
        points = enumerate(tie_points_of(rest), 1)
        options["gcps"] = [
            GroundControlPoint(p.line, p.sample, p.longitude, p.latitude, id=n) for n, p in points
        ]
        options["crs"] = CRS.from_wkt(WGS84)
        discard(rest, "geo points")
    elif wkt := lookup(rest, WKT):
        with suppress(CRSError):  # it then stays a tag, and places nothing either way
            options["crs"] = CRS.from_wkt(wkt.strip("{} \t\n"))
    if numbers := numbers_of(rest, "rpc info", 93) or numbers_of(rest, "rpc info", 90):
        polynomials = {name: numbers[10 + 20 * at : 30 + 20 * at] for at, name in enumerate(RPC_POLYNOMIALS)}
        options["rpcs"] = RPC(**dict(zip(RPC_NUMBERS, numbers, strict=False)), **polynomials)
        if not any(numbers[90:92]):  # a chip's offset in its scene, which GeoTIFF's RPCs lack
            discard(rest, "rpc info")
    return options


def _describe_bands(file: Any, rest: dict[str, str]) -> None:
    for name, attribute in ((GAINS, "scales"), (OFFSETS, "offsets")):
        if numbers := numbers_of(rest, name, file.count):
            setattr(file, attribute, numbers)
            discard(rest, name)
    for name, attribute in (("band names", "descriptions"), (BAND_UNITS, "units")):
        if len(texts := unlisted(lookup(rest, name) or "")) == file.count:
            setattr(file, attribute, texts)
            discard(rest, name)
    if units := lookup(rest, UNITS):
        file.units = [units] * file.count
        discard(rest, UNITS)
    count = len(items(lookup(rest, "class lookup") or "")) // 3
    levels = numbers_of(rest, "class lookup", 3 * count)
    if (
        levels
        and file.dtypes in (("uint8",), ("uint16",))
        and count <= 1 << 8 * np.dtype(file.dtypes[0]).itemsize
    ):
        file.write_colormap(
            1, dict(enumerate(map(tuple, np.clip(levels, 0, 255).astype(int).reshape(-1, 3))))
        )
        discard(rest, "class lookup")


def _add_tags(file: Any, rest: dict[str, str]) -> None:
    """A list goes to the bands' tags, under the names that GDAL gives those of an ENVI file."""
    tags, by_band = {}, {}
    for key, value in rest.items():
        # GDAL ends a name at either mark, and rasterio takes the other two for its own arguments.
        name = key.replace(":", "_").replace("=", "_") + "_" * (key in ("bidx", "ns"))
        if values := band_items(key, value, file.count):
            by_band[name.lower() if canonical(key) in ("wavelength", "fwhm", "bbl") else name] = unlisted(
                braced(values)
            )
        elif canonical(key) == "wavelength units":
            by_band["wavelength_units"] = [value] * file.count
        else:
            tags[name] = value
    file.update_tags(**tags)
    for band in range(file.count):
        file.update_tags(band + 1, **{name: texts[band] for name, texts in by_band.items() if texts[band]})
