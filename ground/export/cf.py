"""A scene's fields as the coordinates and attributes of CF, which NetCDF and xarray share."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...common.base.extras import require
from ...common.cube.fields import (
    GAINS,
    GRID_FIELDS,
    OFFSETS,
    UNITS,
    VALID_RANGE,
    band_items,
    braced,
    canonical,
    discard,
    lookup,
    numbers_of,
    unlisted,
)
from ...common.cube.georeference import Transform
from ...common.cube.nodata import fill_of
from ...common.cube.wavelengths import unit_symbol
from .fields import tags_of

CUBE, MAPPING = "cube", "spatial_ref"
DIMS = ("y", "x", "band")
# Names that readers would act on, or that the file uses itself.
_TAKEN = (*DIMS, CUBE, MAPPING, "coordinates", "class", "gdal", "name", "dimension_list", "reference_list")


class Coordinate(NamedTuple):
    dims: tuple[str, ...]
    values: np.ndarray
    attributes: dict[str, Any]


@dataclass
class Labels:
    transform: Transform | None = None
    coordinates: dict[str, Coordinate] = field(default_factory=dict)
    of_cube: dict[str, Any] = field(default_factory=dict)  # attributes
    of_file: dict[str, str] = field(default_factory=dict)


def labels_of(
    shape: tuple[int, ...], dtype: np.dtype, fields: dict[str, str], nodata: float | None
) -> Labels:
    labels, rest = Labels(), tags_of(fields)
    if any(lookup(rest, name) for name in GRID_FIELDS):
        _add_grid(labels, rest, shape)
    if (fill := fill_of(nodata, dtype)) is not None:
        labels.of_cube["_FillValue"] = fill
        discard(rest, "data ignore value")
    if ends := numbers_of(rest, VALID_RANGE, 2):
        labels.of_cube["valid_range"] = np.array(ends).astype(dtype)
        discard(rest, VALID_RANGE)
    gains, offsets = numbers_of(rest, GAINS, shape[2]) or [1.0], numbers_of(rest, OFFSETS, shape[2]) or [0.0]
    if len(set(gains)) == len(set(offsets)) == 1 and (gains[0], offsets[0]) != (1, 0):
        labels.of_cube |= {"scale_factor": gains[0], "add_offset": offsets[0]}
        discard(rest, GAINS, OFFSETS)
    for name, attribute in ((UNITS, "units"), ("long name", "long_name"), ("standard name", "standard_name")):
        if text := lookup(rest, name):
            labels.of_cube[attribute] = text
            discard(rest, name)
    labels.coordinates["band"] = Coordinate(("band",), np.arange(shape[2], dtype=np.int32), {})
    units = unit_symbol(lookup(rest, "wavelength units") or "")
    for key, value in rest.items():
        if values := band_items(key, value, shape[2]):
            name = _name(canonical(key))
            attributes = {"units": units} if units and name in ("wavelength", "fwhm") else {}
            labels.coordinates[name] = Coordinate(("band",), _values(unlisted(braced(values))), attributes)
        else:
            labels.of_file[_name(key)] = value[1:-1].strip() if _is_braced_text(key, value) else value
    labels.of_file["Conventions"] = "CF-1.9"
    return labels


def _is_braced_text(key: str, value: str) -> bool:
    return canonical(key) == "description" and value.startswith("{") and value.endswith("}")


def _name(key: str) -> str:
    name = re.sub(r"\W", "_", key)[:60]
    return name if name[:1].isalpha() and name.lower() not in _TAKEN else f"field_{name}"


def _values(texts: list[str]) -> np.ndarray:
    with suppress(ValueError):
        return np.array(texts, float)
    return np.array(texts, object)


def _add_grid(labels: Labels, rest: dict[str, str], shape: tuple[int, ...]) -> None:
    """The fields that it has used are taken out of `rest`."""
    require("placing a cube on the map", "rasterio", "pyproj")
    from pyproj import CRS

    from ...common.formats.gdal import grid_of

    if not (grid := grid_of(rest)):
        return
    discard(rest, *GRID_FIELDS)
    labels.transform = transform = grid.transform
    mapping: dict[str, Any] = {"GeoTransform": " ".join(map(repr, map(float, transform)))}
    # GDAL takes an `axis` attribute for degrees unless its units are "m", and would wrap it at 180.
    axes = {name: {"standard_name": f"projection_{name}_coordinate"} for name in "xy"}
    if grid.wkt:
        crs = CRS.from_wkt(grid.wkt)
        with warnings.catch_warnings(action="ignore"):  # of parameters that CF lacks, which the WKT has
            mapping |= crs.to_cf() | {"crs_wkt": grid.wkt, "spatial_ref": grid.wkt}
        for axis in crs.cs_to_cf()[:2]:
            if crs.is_projected:  # whose axes may be called anything, and have one unit
                axes = {name: own | {"units": axis["units"]} for name, own in axes.items()}
            else:
                axes[axis.pop("axis").lower()] = axis
    labels.coordinates[MAPPING] = Coordinate((), np.zeros((), np.int32), mapping)
    labels.of_cube["grid_mapping"] = MAPPING
    if transform.is_upright:
        for name, edge, step, count in (
            ("y", transform.y, transform.y_by_line, shape[0]),
            ("x", transform.x, transform.x_by_sample, shape[1]),
        ):
            centres = edge + (np.arange(count) + 0.5) * step
            labels.coordinates[name] = Coordinate((name,), centres, axes[name])
