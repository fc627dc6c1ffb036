"""GeoTIFF files, through rasterio."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
from rasterio import warp
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.windows import Window

from ..cube.fields import (
    OMITTED,
    UNITS,
    WKT,
    braced,
    canonical,
    has_classes,
    items,
    listed,
    lookup,
    number_text,
    numbers_of,
)
from ..cube.georeference import WGS84, TiePoint, tie
from ..cube.interleave import AXES
from ..cube.scene import Scene
from ..cube.wavelengths import unit_name
from ..errors import InputError
from .attributes import add_attributes, add_field, add_scaling
from .gdal import gdal, grid_in
from .lazy import Box, Read, Stored, lazy_cube, nearest_interleave
from .request import Request

COLOURS, BAND_UNITS = "color interpretation", "band units"
# In the order of ENVI's `rpc info`. Twenty coefficients of each polynomial follow the ten numbers.
RPC_NUMBERS = [
    f"{of}_{part}" for part in ("off", "scale") for of in ("line", "samp", "lat", "long", "height")
]
RPC_POLYNOMIALS = [f"{of}_{part}_coeff" for of in ("line", "samp") for part in ("num", "den")]
_PAGE_PIXELS = 1 << 20  # read of a page at a time, as each has to be opened


class _Band(NamedTuple):
    tags: dict[str, str]
    imagery: dict[str, str]
    description: str | None
    unit: str | None
    scale: float
    offset: float
    nodata: float | None


@contextmanager
def _opened(path: Path, page: int | None = None, *, alone: bool) -> Iterator[Any]:
    """Only as a TIFF, and for samples without its neighbours: a disguised VRT could name any file or URL."""
    name, neighbours = f"GTIFF_DIR:{page}:{path}" if page else path, "EMPTY_DIR" if alone else "FALSE"
    with gdal(GDAL_DISABLE_READDIR_ON_OPEN=neighbours), rasterio.open(name, driver="GTiff") as dataset:
        yield dataset


def read(request: Request) -> Scene:
    path = request.path
    with _opened(path, alone=True) as dataset:
        pages = sorted(int(name.split(":")[1]) for name in dataset.subdatasets)
        dtype = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64"))
        has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset] or Path(f"{path}.msk").exists()
        (height, width), (lines, samples) = dataset.block_shapes[0], dataset.shape
        if pages:
            chunks = 1, height * max(1, _PAGE_PIXELS // (height * samples)), samples
            stored = Stored((len(pages), lines, samples), dtype, partial(_page_reader, path, pages), chunks)
            axes = request.choice.order() or AXES["bsq"]
            interleave, bands = nearest_interleave(axes), _bands_of_pages(path, pages, dataset)
        else:
            request.choice.check((), f"{path} ({request.kind})")
            axes, interleave = AXES["bip"], "bip" if dataset.interleaving == Interleaving.pixel else "bsq"
            # GDAL holds the tile that it has last inflated, so a tile's bands are read one after another.
            held = height * width * dtype.itemsize * (dataset.count if interleave == "bip" else 1)
            stored = Stored(
                (lines, samples, dataset.count), dtype, partial(_reader, path), (height, width, 1), held
            )
    cube = lazy_cube(request, stored, axes)
    fields = {OMITTED: listed(["the mask band"])} if has_mask else {}
    with _opened(path, alone=False) as dataset:  # a .tfw or an .aux.xml file may hold the metadata
        bands = bands if pages else _bands(dataset)
        add_attributes(fields, dataset.tags())
        if axes == AXES["bsq"] or not pages:
            _add_bands(fields, bands)
            _add_colours(fields, dataset)
            _add_placement(fields, dataset)
    if request.nodata is None and len({repr(band.nodata) for band in bands}) > 1:
        raise InputError("its bands have different no-data values. Give the one to keep with --nodata.")
    nodata = bands[0].nodata if request.nodata is None else request.nodata
    return Scene(cube, fields, interleave, nodata, has_classes(fields))


@contextmanager
def _reader(path: Path) -> Iterator[Read]:
    def read_box(box: Box) -> np.ndarray:
        window = Window.from_slices(*box[:2])
        return np.asarray(dataset.read(dataset.indexes[box[2]], window=window)).transpose(1, 2, 0)

    with _opened(path, alone=True) as dataset:
        yield read_box


@contextmanager
def _page_reader(path: Path, pages: list[int]) -> Iterator[Read]:
    def read_page(page: int, box: Box) -> np.ndarray:
        with _opened(path, page, alone=True) as dataset:
            return np.asarray(dataset.read(1, window=Window.from_slices(*box)))

    yield lambda box: np.stack([read_page(page, box[1:]) for page in pages[box[0]]])


def _bands_of_pages(path: Path, pages: list[int], first: Any) -> list[_Band]:
    bands = []
    for page in pages:
        with _opened(path, page, alone=True) as dataset:
            if (dataset.shape, dataset.dtypes) != (first.shape, first.dtypes[:1]):
                raise InputError(
                    f"its {len(pages)} pages are not the bands of one cube: page {page} is {dataset.height} x"
                    f" {dataset.width} x {dataset.count} {dataset.dtypes[0]}, and each must be one band of"
                    " the first page's size and type"
                )
            bands += _bands(dataset)
    # A tag of the first page alone speaks for all.
    return [band._replace(nodata=first.nodata) if band.nodata is None else band for band in bands]


def _bands(dataset: Any) -> list[_Band]:
    tags = [[dataset.tags(band, ns=domain) for band in dataset.indexes] for domain in (None, "IMAGERY")]
    more = dataset.descriptions, dataset.units, dataset.scales, dataset.offsets, dataset.nodatavals
    return list(map(_Band, *tags, *more))


def _add_bands(fields: dict[str, str], bands: list[_Band]) -> None:
    for key in dict.fromkeys(key for band in bands for key in band.tags):
        values = [band.tags.get(key, "") for band in bands]
        if canonical(key) == "wavelength units" and len(set(values)) == 1:
            add_field(fields, key, unit_name(values[0]))
        elif not key.startswith("STATISTICS_"):  # which coding or cropping would make untrue
            add_field(
                fields, f"band {key}" if key in fields and fields[key][:1] != "{" else key, listed(values)
            )
    if lookup(fields, "wavelength") is None:
        for name, key in (("wavelength", "CENTRAL_WAVELENGTH_UM"), ("fwhm", "FWHM_UM")):
            if all(key in band.imagery for band in bands):
                fields |= {
                    name: listed(band.imagery[key] for band in bands),
                    "wavelength units": "Micrometers",
                }
    if any(band.description for band in bands):
        fields["band names"] = listed(band.description or "" for band in bands)
    if len({band.unit for band in bands}) > 1:
        fields[BAND_UNITS] = listed(band.unit or "" for band in bands)
    elif bands[0].unit:
        fields[UNITS] = bands[0].unit
    add_scaling(fields, [band.scale for band in bands], [band.offset for band in bands])


def _add_colours(fields: dict[str, str], dataset: Any) -> None:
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
        grid.add_to(fields)
    elif dataset.crs:
        fields[WKT] = braced([dataset.crs.to_wkt()])
    points, crs = dataset.gcps
    if points and crs:
        longitudes, latitudes = warp.transform(crs, WGS84, [p.x for p in points], [p.y for p in points])
        tie(fields, map(TiePoint, [p.col for p in points], [p.row for p in points], latitudes, longitudes))
    elif points:
        fields[OMITTED] = listed(["control points without a CRS"])
    if dataset.rpcs:
        rpcs = dataset.rpcs.to_dict()
        numbers = [rpcs[name] for name in RPC_NUMBERS] + [n for name in RPC_POLYNOMIALS for n in rpcs[name]]
        chip = (numbers_of(fields, "rpc info", 93) or [0, 0, 1])[-3:]
        fields["rpc info"] = braced(map(number_text, [*numbers, *chip]))
