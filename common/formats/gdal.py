"""Asking GDAL where a scene lies, so that our outputs lie where it puts their source."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.errors import CRSError, NotGeoreferencedWarning
from rasterio.io import MemoryFile

from ..cube.fields import GRID_FIELDS, TRANSFORM, WKT, WKT2, braced, items, lookup, numbers_of
from ..cube.georeference import WGS84, Transform, place
from .envi import Layout, format_header
from .signatures import quieten_hdf5

_CACHE_BYTES = 16 << 20
_WKT2 = re.compile(r"[A-Z]+CRS\[")
# How GDAL puts any CRS, such as a rotated pole, into the first version of WKT. Only the extension counts.
_BY_PROJ = f'PROJCS["unknown",{WGS84},PROJECTION["custom_proj4"],UNIT["metre",1],EXTENSION["PROJ4","{{}}"]]'
_log = logging.getLogger(__name__)


class Grid(NamedTuple):
    transform: Transform
    wkt: str | None

    def add_to(self, fields: dict[str, str]) -> None:
        if not (self.wkt and _WKT2.match(self.wkt)):
            place(fields, *self)
            return
        with gdal():
            place(
                fields,
                self.transform,
                _BY_PROJ.format(CRS.from_wkt(self.wkt).to_proj4().replace("=True", "")),
            )
        fields[WKT2] = braced([self.wkt])


@contextmanager
def gdal(**options: object) -> Iterator[None]:
    with warnings.catch_warnings(), rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, **options):
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        yield


@contextmanager
def opened_in_memory(driver: str, files: dict[str, bytes], **options: object) -> Iterator[Any]:
    """The first of these files, with the others beside it."""
    folder = str(uuid4())
    quieten_hdf5(rasterio._base.__file__)
    with gdal(**options), ExitStack() as stack:
        first, *_ = (
            stack.enter_context(MemoryFile(data, dirname=folder, filename=name))
            for name, data in files.items()
        )
        yield stack.enter_context(first.open(driver=driver))


def grid_in(dataset: Any) -> Grid | None:
    if dataset.transform.is_identity or dataset.transform.is_degenerate:
        return None
    return Grid(Transform(*dataset.transform.to_gdal()), _wkt(dataset.crs))


def grid_of(fields: dict[str, str]) -> Grid | None:
    """The grid that a header's fields tell of. If they try to and fail, a warning says so."""
    stated = {name: value for name in GRID_FIELDS if (value := lookup(fields, name))}
    info, numbers = stated.get("map info", ""), numbers_of(stated, TRANSFORM, 6)
    grid = _read_map_info(stated) if info else Grid(Transform(*numbers), None) if numbers else None
    if not grid:
        if info:
            _log.warning("the cube is not placed on the map: 'map info' is malformed")
        return None
    if text := stated.get(WKT2) or (not grid.wkt and stated.get(WKT)):
        try:
            with gdal():
                return grid._replace(wkt=_wkt(CRS.from_wkt(text.strip("{} \t\n"))))
        except CRSError:
            _log.warning(f"the cube has no CRS: '{WKT}' is malformed")
    elif not grid.wkt and info and "arbitrary" not in info.lower():
        _log.warning(f"the cube has no CRS: GDAL knows no projection {items(info)[0][:40]!r}")
    return grid


def _read_map_info(stated: dict[str, str]) -> Grid | None:
    if not _is_sound(stated["map info"]):
        return None
    header = format_header(Layout((1, 2, 1), np.dtype("u1"), "bsq"), stated)
    with opened_in_memory("ENVI", {"grid.img": bytes(2), "grid.hdr": header}) as image:
        grid = grid_in(image)
        # GDAL leaves a CRS that `map info` only describes without its name and code.
        if grid and grid.wkt and WKT not in stated and (code := image.crs.to_epsg()):
            named = CRS.from_epsg(code)
            return grid._replace(wkt=named.to_wkt()) if named.to_dict() == image.crs.to_dict() else grid
    return grid


def _is_sound(info: str) -> bool:
    """GDAL takes a word for zero."""
    try:
        return len(numbers := np.array(items(info)[1:7], float)) == 6 and bool(np.isfinite(numbers).all())
    except ValueError:
        return False


def _wkt(crs: Any) -> str | None:
    """GDAL makes a local CRS of a projection that it does not know."""
    return str(crs.to_wkt()) if crs and not crs.to_wkt().startswith("LOCAL_CS") else None
