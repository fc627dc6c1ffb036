"""A grid by CF: coordinates along the lines and samples, and a grid mapping."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from ...base.extras import require
from ...cube.fields import canonical
from ...cube.georeference import WGS84, Transform
from ..attributes import texts_of
from ..variables import Found, UnplacedError, Variable

if TYPE_CHECKING:
    from ..gdal import Grid

_UNEVEN = 1e-2  # of a pixel, by which a coordinate may miss its place on a grid
_READ_AHEAD = 8192  # bytes beyond a header that the NetCDF library asks for, and fails without
_LENGTHS = {"m|met(er|re)s?": 1, "km|kilomet(er|re)s?": 1000, "(us survey )?(ft|foot|feet)": 0.3048}
_CRS_TEXT = re.compile(r"\s*(\+\w|[A-Z_]+\[|EPSG:\d+$)")  # GDAL would take anything else for a file or a URL


def coordinate_of(found: Found, others: list[Variable], role: int) -> Variable | None:
    along = [each for each in others if each.dims == (found.dim(role),) and each.is_numeric]
    along = [each for each in along if each.size == found.cube.shape[role]]
    named = [each for each in along if each.base == found.dim(role)] or [
        each for each in along if each.role == role
    ]
    return next(iter(found.variable.nearest(named)), None)


def _mapping(cube: Variable, others: list[Variable], x: Variable | None) -> Variable | None:
    """The one that the cube names. Failing that, the file's only one, if no other variable claims it."""
    if text := cube.text("grid mapping"):
        # The long form is "crs: x y other: lat lon".
        pairs = re.findall(r"(\S+):((?:\s+[^\s:]+(?!\S))*)", text)
        names = [name for name, axes in pairs if not x or x.base in axes.split()] or [text.strip()]
        if not (named := cube.nearest(each for each in others if each.base == names[0].rpartition("/")[2])):
            raise UnplacedError(f"its grid mapping {text!r} is not in the file")
        return named[0]
    claimed = {each.text("grid mapping") for each in others if not set(each.dims[-2:]) <= set(cube.dims)}
    free = [each for each in others if each.text("crs wkt", "spatial ref", "grid mapping name")]
    free = [
        each for each in free if each.base not in claimed and (x or each.base in cube.text("coordinates"))
    ]
    return free[0] if len(free) == 1 else None


def cf_grid(
    found: Found, others: list[Variable], roles: tuple[int, int], is_by_gdal: bool, is_swath: bool
) -> tuple["Grid | None", list[Variable]]:
    y, x = (coordinate_of(found, others, role) for role in roles)
    mapping = _mapping(found.variable, others, x)
    used = [each for each in (mapping, y, x) if each]
    numbers = mapping.text("geotransform").replace(",", " ").split() if mapping else []
    stated = Transform(*map(float, numbers)) if len(numbers) == 6 else None
    # Coordinates follow a crop and GeoTransform does not, so it counts only without them.
    if y and x and not (_counts_pixels(y) and _counts_pixels(x)):
        ends = _first_two(y, stated and stated.y_by_line), _first_two(x, stated and stated.x_by_sample)
        metres = _metres_in(x.text("units"))
        if x.text("units") and y.text("units") and _metres_in(y.text("units")) != metres:
            raise UnplacedError(f"'{x.name}' and '{y.name}' are in different units")
        if metres and mapping and mapping.text("crs wkt", "spatial ref"):
            # Beside a WKT, GDAL heeds no units. It also used to write "m" whatever the CRS had.
            grid = _ask_gdal(found.variable, mapping, ends, ({}, {}))
            if not (metres == 1 and stated and np.isclose(stated.x_by_sample, grid.transform.x_by_sample)):
                grid = _in_units_of_crs(grid, metres)
        else:
            grid = _ask_gdal(found.variable, mapping, ends, (y.attributes, x.attributes))
        if not grid.wkt and not mapping and x.text("units").startswith("degree"):
            grid = grid._replace(wkt=WGS84)
    elif stated and not is_swath:  # whose GeoTransform is that of the grid that a lookup table leads to
        if is_by_gdal:  # which stores the last line first
            stated = stated.after(Transform(0, 1, 0, found.cube.shape[roles[0]], 0, -1))
        grid = _ask_gdal(found.variable, mapping, ((1, 0), (0, 1)), ({}, {}))._replace(transform=stated)
    elif mapping:
        raise UnplacedError("it has a grid mapping, but no coordinates along its lines and samples")
    else:
        return None, used
    if mapping and not grid.wkt and mapping.text("crs wkt", "spatial ref", "grid mapping name"):
        raise UnplacedError(f"GDAL cannot read the CRS in '{mapping.name}'")
    return (None if grid.transform == (0, 1, 0, 0, 0, 1) else grid), used


def _metres_in(units: str) -> float | None:
    """Of a unit of length, which may be a multiple, as in "0.3048 metre"."""
    factor, name = re.fullmatch(r"(\d+\.?\d* )?(.*)", canonical(units)).groups()  # type: ignore[union-attr]
    return next(
        (float(factor or 1) * size for each, size in _LENGTHS.items() if re.fullmatch(each, name)), None
    )


def _in_units_of_crs(grid: "Grid", metres: float) -> "Grid":
    from rasterio.crs import CRS

    if not (grid.wkt and (crs := CRS.from_wkt(grid.wkt)).is_projected):
        raise UnplacedError("its coordinates are lengths, and GDAL finds no projection in its WKT")
    scale = metres / crs.linear_units_factor[1]
    # International feet are often written for the survey's, which differ by two millionths.
    return (
        grid
        if abs(scale - 1) < 1e-5
        else grid._replace(transform=Transform(*(scale * each for each in grid.transform)))
    )


def _counts_pixels(coordinate: Variable) -> bool:
    values = coordinate.unpack(coordinate.values()).astype(float)
    return not coordinate.text("units") and values[0] % 1 == 0 and bool((abs(np.diff(values)) == 1).all())


def _first_two(coordinate: Variable, stated_step: float | None) -> tuple[float, float]:
    """Of centres that are evenly spaced, less their rounding."""
    stored = coordinate.values()
    centres = coordinate.unpack(stored).astype(float)
    step = (centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else stated_step or 0
    rounding = np.spacing(np.abs(centres).max().astype(stored.dtype)) if stored.dtype.kind == "f" else 0
    errors = np.abs(centres[0] + np.arange(len(centres)) * step - centres)
    if not (step and errors.max() <= max(_UNEVEN * abs(step), 2 * rounding)):
        raise UnplacedError(f"its coordinate '{coordinate.name}' has no even spacing")
    return centres[0], centres[0] + step


def _ask_gdal(
    cube: Variable,
    mapping: Variable | None,
    centres: tuple[tuple[float, float], ...],
    attributes: tuple[dict[str, Any], ...],
) -> "Grid":
    """The grid whose first two lines and samples have these centres, in the units of its CRS."""
    require("placing a cube on the map", "netCDF4", "rasterio")
    import netCDF4

    from ..gdal import grid_in, opened_in_memory
    from ..netcdf import library

    with library():
        file = netCDF4.Dataset("grid.nc", "w", format="NETCDF3_CLASSIC", memory=0)
        for name, values, own in zip("yx", centres, attributes, strict=True):
            file.createDimension(name, 2)
            axis = file.createVariable(name, "f8", (name,))
            axis[:] = values
            axis.setncatts(_classic(own, "units|standard_name"))
        image = file.createVariable("image", "i1", ("y", "x"))
        if mapping:
            image.grid_mapping = "mapping"
            file.createVariable("mapping", "i4").setncatts(
                _classic(mapping.attributes, r"(?!GeoT)[a-zA-Z]\w*")
            )
        elif _CRS_TEXT.match(cube.text("crs")):
            image.crs = cube.text("crs")
        content = bytes(file.close()) + bytes(_READ_AHEAD)
    with opened_in_memory(
        "netCDF", {"grid.nc": content}, GDAL_NETCDF_IGNORE_XY_AXIS_NAME_CHECKS="YES"
    ) as dataset:
        grid = grid_in(dataset)
    if not grid:
        raise UnplacedError("GDAL cannot read its coordinates")
    is_rising = centres[0][1] > centres[0][0]  # GDAL then shows the image upside down
    return grid._replace(transform=grid.transform.after(Transform(0, 1, 0, 2, 0, -1))) if is_rising else grid


def _classic(attributes: dict[str, Any], pattern: str) -> dict[str, Any]:
    """Those with such names, in types that any NetCDF file takes."""
    arrays = {
        key: np.asarray(value) for key, value in attributes.items() if re.fullmatch(pattern, key, re.ASCII)
    }
    return {
        key: array.astype("f4" if array.dtype == np.float32 else "f8")
        if array.dtype.kind in "iuf"
        else ",".join(texts_of(array)).encode(errors="replace")
        for key, array in arrays.items()
    }
