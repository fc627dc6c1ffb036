"""A scene's coordinate reference system, for the formats that want it as WKT."""

import numpy as np

from ...common.base.extras import require
from ...common.cube.fields import canonical, items, lookup
from ...common.cube.georeference import wkt_of
from ...common.formats.envi import Layout, format_header


def crs_of(fields: dict[str, str]) -> str | None:
    """Many headers only name their projection. GDAL knows what ENVI's names mean."""
    info = items(lookup(fields, "map info") or "")
    if (wkt := wkt_of(fields)) or not info or info[0].lower() == "arbitrary":
        return wkt
    require("a map projection without its WKT", "rasterio")
    from rasterio.crs import CRS
    from rasterio.io import MemoryFile

    from ...common.formats.geotiff import gdal

    named = {canonical(key): value for key, value in fields.items()}
    named = {key: named[key] for key in ("map info", "projection info") if key in named}
    header = format_header(Layout((1, 2, 1), np.dtype("u1"), "bsq"), named)
    with gdal(), MemoryFile(header, filename="crs.hdr") as text:
        folder = text.name.split("/")[-2]
        with (
            MemoryFile(bytes(2), dirname=folder, filename="crs.img") as data,
            data.open(driver="ENVI") as image,
        ):
            crs = image.crs
        if not crs or not (crs.is_projected or crs.is_geographic):
            return None
        return str((CRS.from_epsg(code) if (code := crs.to_epsg()) else crs).to_wkt())
