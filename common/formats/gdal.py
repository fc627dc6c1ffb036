"""Asking GDAL where a scene lies, so that our outputs lie where it puts their source."""

import logging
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

from ..cube.fields import GRID_FIELDS, TRANSFORM, WKT, items, lookup, numbers_of
from ..cube.georeference import Transform
from .envi import Layout, format_header

_CACHE_BYTES = 16 << 20
_log = logging.getLogger(__name__)


class Grid(NamedTuple):
    transform: Transform
    wkt: str | None


@contextmanager
def gdal(**options: object) -> Iterator[None]:
    with warnings.catch_warnings(), rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, **options):
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        yield


@contextmanager
def opened_in_memory(driver: str, files: dict[str, bytes]) -> Iterator[Any]:
    """The first of these files, with the others beside it."""
    folder = str(uuid4())
    with gdal(), ExitStack() as stack:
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
    grid = None
    if "map info" in stated and _is_sound(stated["map info"]):
        header = format_header(Layout((1, 2, 1), np.dtype("u1"), "bsq"), stated)
        with opened_in_memory("ENVI", {"grid.img": bytes(2), "grid.hdr": header}) as image:
            grid = grid_in(image)
    elif numbers := numbers_of(stated, TRANSFORM, 6):
        grid = Grid(Transform(*numbers), None)
    elif "map info" not in stated:
        return None
    if grid and not grid.wkt and WKT in stated:  # GDAL's ENVI driver takes only the first version of WKT
        try:
            with gdal():
                grid = grid._replace(wkt=_wkt(CRS.from_wkt(stated[WKT].strip("{} \t\n"))))
        except CRSError:
            _log.warning(f"the cube has no CRS: '{WKT}' is malformed")
    elif grid and not grid.wkt and "arbitrary" not in stated.get("map info", "arbitrary").lower():
        _log.warning(f"the cube has no CRS: GDAL knows no projection {items(stated['map info'])[0][:40]!r}")
    if not grid:
        _log.warning("the cube is not placed on the map: 'map info' is malformed")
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
