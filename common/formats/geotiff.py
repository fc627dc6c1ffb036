"""GeoTIFF files, through rasterio."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio import warp
from rasterio.enums import ColorInterp, Interleaving, MaskFlags

from ..cube.fields import OMITTED, UNITS, braced, canonical, has_classes, items, listed, lookup, number_text
from ..cube.georeference import WGS84, TiePoint, place, tie
from ..cube.interleave import empty_cube
from ..cube.scene import Scene
from ..cube.wavelengths import unit_name
from ..errors import InputError
from .attributes import add_attributes, add_field, add_scaling
from .choice import Choice
from .gdal import gdal, grid_in
from .lazy import lazy_cube

COLOURS, BAND_UNITS = "color interpretation", "band units"
# In the order of ENVI's `rpc info`. Twenty coefficients of each polynomial follow the ten numbers.
RPC_NUMBERS = [
    f"{of}_{part}" for part in ("off", "scale") for of in ("line", "samp", "lat", "long", "height")
]
RPC_POLYNOMIALS = [f"{of}_{part}_coeff" for of in ("line", "samp") for part in ("num", "den")]


@contextmanager
def _opened(path: Path, *, alone: bool) -> Iterator[Any]:
    """Only as a TIFF, and for samples without its neighbours: a disguised VRT could name any file or URL."""
    neighbours = "EMPTY_DIR" if alone else "FALSE"
    with gdal(GDAL_DISABLE_READDIR_ON_OPEN=neighbours), rasterio.open(path, driver="GTiff") as dataset:
        yield dataset


def read(path: Path, nodata: float | None, choice: Choice) -> Scene:
    with _opened(path, alone=True) as dataset:
        if dataset.subdatasets:
            raise InputError(
                f"this TIFF has {len(dataset.subdatasets)} pages, and not one image with bands."
                " Stack them with `gdal_merge -separate`."
            )
        shape, step = (*dataset.shape, dataset.count), dataset.block_shapes[0][0]
        dtype = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64"))
        interleave = "bip" if dataset.interleaving == Interleaving.pixel else "bsq"
        has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset] or Path(f"{path}.msk").exists()

    def read_lines(start: int, stop: int) -> np.ndarray:
        # GDAL copies whole rows of a band quickest, and the encoder wants each strip in one piece.
        lines = empty_cube((stop - start, *shape[1:]), dtype, "bil")
        with _opened(path, alone=True) as dataset:
            dataset.read(out=lines.transpose(2, 0, 1), window=((start, stop), (0, shape[1])))
        return lines

    cube = lazy_cube(path, "GeoTIFF", shape, dtype, read_lines, step)
    fields = {OMITTED: listed(["the mask band"])} if has_mask else {}
    with _opened(path, alone=False) as dataset:  # a .tfw or an .aux.xml file may hold the metadata
        _add_tags(fields, dataset)
        _add_bands(fields, dataset)
        _add_placement(fields, dataset)
        if nodata is None and len(set(map(repr, dataset.nodatavals))) > 1:
            raise InputError("its bands have different no-data values. Give the one to keep with --nodata.")
        nodata = dataset.nodata if nodata is None else nodata
    return Scene(cube, fields, interleave, nodata, has_classes(fields))


def _add_tags(fields: dict[str, str], dataset: Any) -> None:
    add_attributes(fields, dataset.tags())
    by_band = [dataset.tags(band) for band in dataset.indexes]
    for key in dict.fromkeys(key for tags in by_band for key in tags):
        values = [tags.get(key, "") for tags in by_band]
        if canonical(key) == "wavelength units" and len(set(values)) == 1:
            add_field(fields, key, unit_name(values[0]))
        elif not key.startswith("STATISTICS_"):  # which coding or cropping would make untrue
            add_field(
                fields, f"band {key}" if key in fields and fields[key][:1] != "{" else key, listed(values)
            )
    if lookup(fields, "wavelength") is None:
        imagery = [dataset.tags(band, ns="IMAGERY") for band in dataset.indexes]
        for name, key in (("wavelength", "CENTRAL_WAVELENGTH_UM"), ("fwhm", "FWHM_UM")):
            if all(key in tags for tags in imagery):
                fields |= {name: listed(tags[key] for tags in imagery), "wavelength units": "Micrometers"}


def _add_bands(fields: dict[str, str], dataset: Any) -> None:
    if any(dataset.descriptions):
        fields["band names"] = listed(dataset.descriptions)
    if len(set(dataset.units)) > 1:
        fields[BAND_UNITS] = listed(dataset.units)
    elif dataset.units[0]:
        fields[UNITS] = dataset.units[0]
    add_scaling(fields, dataset.scales, dataset.offsets)
    colours = dataset.colorinterp
    if colours[0] == ColorInterp.palette:
        # A TIFF's table is always full, and ENVI wants as many colours as names.
        palette = list(dataset.colormap(1).values())[: len(items(fields.get("class names", ""))) or None]
        fields["class lookup"] = braced(level for colour in palette for level in colour[:3])
        fields |= {"classes": str(len(palette)), "file type": "ENVI Classification"}
    elif set(colours) - {ColorInterp.gray, ColorInterp.undefined}:
        fields[COLOURS] = braced(colour.name for colour in colours)


def _add_placement(fields: dict[str, str], dataset: Any) -> None:
    if grid := grid_in(dataset):
        place(fields, *grid)
    points, crs = dataset.gcps
    if points and crs:
        longitudes, latitudes = warp.transform(crs, WGS84, [p.x for p in points], [p.y for p in points])
        tie(fields, map(TiePoint, [p.col for p in points], [p.row for p in points], latitudes, longitudes))
    elif points:
        fields[OMITTED] = listed(["control points without a CRS"])
    if dataset.rpcs:
        rpcs = dataset.rpcs.to_dict()
        numbers = [rpcs[name] for name in RPC_NUMBERS] + [n for name in RPC_POLYNOMIALS for n in rpcs[name]]
        fields["rpc info"] = braced(map(number_text, [*numbers, 0, 0, 1]))
