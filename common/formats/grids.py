"""Where a variable lies on the map: a grid of CF or of HDF-EOS, or a swath.

GDAL reads the grids, but only with the image's axes last, and not in every container. So it is shown a small
file in memory that holds the grid's description alone.
"""

import io
import logging
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..base.extras import require
from ..cube.fields import canonical
from ..cube.georeference import WGS84, TiePoint, Transform, tie
from .attributes import texts_of
from .choice import role_of
from .variables import Found, Variable

if TYPE_CHECKING:
    from .gdal import Grid

_TIES = 9  # along each side of a swath
_UNEVEN = 1e-2  # of a pixel, by which a coordinate may miss its place on a grid
_READ_AHEAD = 8192  # bytes beyond a header that the NetCDF library asks for, and fails without
_SWAP = Transform(0, 0, 1, 0, 1, 0)
_CRS_TEXT = re.compile(r"\s*(\+\w|[A-Z_]+\[|EPSG:\d+$)")  # GDAL would take anything else for a file or a URL
_EOS_GRID = re.compile(r"GROUP=GRID_\d+\s+GridName=\"(.*?)\"(.*?)GROUP=", re.DOTALL)
_EOS_FIELD = re.compile(
    r"(?:Grid|Swath)Name=\"(.*?)\"|FieldName=\"(.*?)\"\s+(?:DataType=\S+\s+)?DimList=\((.*?)\)"
)
_EOS_STAND_IN = """GROUP=GridStructure
GROUP=GRID_1
GridName="grid"
{}
GROUP=DataField
OBJECT=DataField_1
DataFieldName="image"
DimList=("YDim","XDim")
END_OBJECT=DataField_1
END_GROUP=DataField
END_GROUP=GRID_1
END_GROUP=GridStructure
END
"""
_log = logging.getLogger(__name__)


class _UnplacedError(Exception):
    """The file tells of a place that we cannot keep."""


def add_place(
    fields: dict[str, str], found: Found, others: list[Variable], groups: dict[str, dict[str, Any]]
) -> list[Variable]:
    """Set the fields that place the cube, or warn. Return the variables that the fields stand for."""
    # With --axes, lines may run along x.
    roles = [
        each.role if (each := _coordinate(found, others, at)) else role_of(found.dim(at) or "")
        for at in (0, 1)
    ]
    is_swapped = roles[0] == 1 or roles[1] == 0
    y, x = (1, 0) if is_swapped else (0, 1)
    doubt = None
    try:
        grid, used = _eos_grid(found, others, y, x) or _cf_grid(
            found, others, y, x, "GDAL" in groups.get("", {})
        )
        if grid:
            (grid._replace(transform=grid.transform.after(_SWAP)) if is_swapped else grid).add_to(fields)
            return used
    except _UnplacedError as error:
        doubt, used = error, []
    try:
        tie(fields, _swath(found, others))
    except _UnplacedError as error:
        doubt = doubt or error
    if doubt and not fields:
        _log.warning(f"'{found.variable.name}' is not placed on the map: {doubt}")
    return used


def with_eos_dims(variables: list[Variable]) -> list[Variable]:
    """HDF-EOS names the axes of its fields in a text of its own."""
    dims, owner = {}, ""
    for name, field, listed in _EOS_FIELD.findall(_eos_text(variables)):
        owner = name or owner
        dims[owner, field] = tuple(re.findall('"(.*?)"', listed))

    def named(variable: Variable) -> Variable:
        found = dims.get((_eos_owner(variable), variable.base), ())
        return replace(variable, dims=found) if found and len(found) == len(variable.shape) else variable

    return list(map(named, variables))


def _eos_text(variables: list[Variable]) -> str:
    parts = [each for each in variables if each.base.startswith("StructMetadata.")]
    return "".join(text for each in parts for text in texts_of(each.values()))


def _eos_owner(variable: Variable) -> str:
    return match[1] if (match := re.match("HDFEOS/(?:GRIDS|SWATHS)/(.*?)/", variable.name)) else ""


def _eos_grid(found: Found, others: list[Variable], y: int, x: int) -> tuple["Grid", list[Variable]] | None:
    text = dict(_EOS_GRID.findall(_eos_text(others))).get(_eos_owner(found.variable))
    if text is None or not found.variable.name.startswith("HDFEOS/GRIDS/"):
        return None
    require("placing a cube on the map", "h5py", "rasterio")
    import h5py

    from .gdal import grid_in, opened_in_memory

    stated = {"GridOrigin": "HE5_HDFE_GD_UL"} | dict(re.findall(r"(\w+)=(\(.*?\)|\S+)", text))
    shape = found.cube.shape[y], found.cube.shape[x]
    if (stated.get("YDim"), stated.get("XDim")) != tuple(map(str, shape)):
        raise _UnplacedError("its HDF-EOS grid has another size")
    with h5py.File(content := io.BytesIO(), "w") as file:
        file.create_dataset("HDFEOS/GRIDS/grid/Data Fields/image", shape, "u1")
        description = _EOS_STAND_IN.format("\n".join(map("=".join, stated.items())))
        file["HDFEOS INFORMATION/StructMetadata.0"] = np.bytes_(description.encode(errors="replace"))
    with opened_in_memory("HDF5", {"grid.h5": content.getvalue()}) as image:
        grid = grid_in(image)
    if not (grid and grid.wkt):
        raise _UnplacedError("GDAL cannot read its HDF-EOS grid")
    return grid, [each for each in others if each.base.startswith("StructMetadata.")]


def _coordinate(found: Found, others: list[Variable], role: int) -> Variable | None:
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
            raise _UnplacedError(f"its grid mapping {text!r} is not in the file")
        return named[0]
    claimed = {each.text("grid mapping") for each in others if not set(each.dims[-2:]) <= set(cube.dims)}
    free = [each for each in others if each.text("crs wkt", "spatial ref", "grid mapping name")]
    free = [
        each for each in free if each.base not in claimed and (x or each.base in cube.text("coordinates"))
    ]
    return free[0] if len(free) == 1 else None


def _cf_grid(
    found: Found, others: list[Variable], y_role: int, x_role: int, is_by_gdal: bool
) -> tuple["Grid | None", list[Variable]]:
    y, x = (_coordinate(found, others, role) for role in (y_role, x_role))
    mapping = _mapping(found.variable, others, x)
    used = [each for each in (mapping, y, x) if each]
    numbers = mapping.text("geotransform").replace(",", " ").split() if mapping else []
    stated = Transform(*map(float, numbers)) if len(numbers) == 6 else None
    # Coordinates follow a crop and GeoTransform does not, so it counts only without them.
    if y and x and not (_counts_pixels(y) and _counts_pixels(x)):
        ends = _first_two(y, stated and stated.y_by_line), _first_two(x, stated and stated.x_by_sample)
        grid = _ask_gdal(found.variable, mapping, ends, (y.attributes, x.attributes))
        if not grid.wkt and not mapping and x.text("units").startswith("degree"):
            grid = grid._replace(wkt=WGS84)
    elif stated:
        if is_by_gdal:  # which stores the last line first
            stated = stated.after(Transform(0, 1, 0, found.cube.shape[y_role], 0, -1))
        grid = _ask_gdal(found.variable, mapping, ((1, 0), (0, 1)), ({}, {}))._replace(transform=stated)
    elif mapping:
        raise _UnplacedError("it has a grid mapping, but no coordinates along its lines and samples")
    else:
        return None, used
    if mapping and not grid.wkt and mapping.text("crs wkt", "spatial ref", "grid mapping name"):
        raise _UnplacedError(f"GDAL cannot read the CRS in '{mapping.name}'")
    return (None if grid.transform == (0, 1, 0, 0, 0, 1) else grid), used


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
        raise _UnplacedError(f"its coordinate '{coordinate.name}' has no even spacing")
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

    from .gdal import grid_in, opened_in_memory
    from .netcdf import LOCK

    with LOCK:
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
        raise _UnplacedError("GDAL cannot read its coordinates")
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


def _swath(found: Found, others: list[Variable]) -> list[TiePoint]:
    """A few tie points from the place of every pixel, which would be too much for a header."""
    planes = [each for each in others if len(each.shape) == 2 and each.is_numeric and not each.is_vector]
    latitudes, longitudes = (
        [
            each
            for each in planes
            if re.search(name, canonical(each.base)) or each.text("standard name") == word
        ]
        for name, word in ((r"^lat(itude)?\b", "latitude"), (r"^lon(gitude)?\b", "longitude"))
    )
    if not (latitudes and longitudes):
        return []
    lines, samples = (
        np.unique(np.linspace(0, size - 1, _TIES).round().astype(int)) for size in found.cube.shape[:2]
    )
    latitude, longitude = (_degrees(found, each, lines, samples) for each in (latitudes, longitudes))
    is_known = (abs(latitude) <= 90) & (abs(longitude) <= 360)
    if is_known.sum() < 3:
        raise _UnplacedError("its latitudes and longitudes hold no data")
    if np.ptp(longitude[is_known] % 360) < np.ptp(longitude[is_known]) - 1:  # across the antimeridian
        longitude %= 360
    return [
        TiePoint(samples[at[1]] + 0.5, lines[at[0]] + 0.5, latitude[at], longitude[at])
        for at in zip(*np.nonzero(is_known), strict=True)
    ]


def _degrees(found: Found, planes: list[Variable], lines: np.ndarray, samples: np.ndarray) -> np.ndarray:
    dims, size = (found.dim(0), found.dim(1)), found.cube.shape[:2]

    def is_turned(plane: Variable) -> bool:
        is_named = all(dims) and set(plane.dims) == set(dims)
        return plane.dims != dims if is_named else found.axes.index(0) > found.axes.index(1)

    fitting = found.variable.nearest(
        each for each in planes if each.shape[:: -1 if is_turned(each) else 1] == size
    )
    if len(fitting) != 1:
        raise _UnplacedError(f"none of {', '.join(map(str, planes))} is plainly that of its pixels")
    (plane,) = fitting
    rows, columns = (samples, lines) if is_turned(plane) else (lines, samples)
    with plane.open() as read:
        stored = np.array([read((slice(row, row + 1), slice(None)))[0, columns] for row in rows.tolist()])
    degrees = plane.unpack(stored).astype(float)
    degrees[stored == float(plane.text("fillvalue") or "nan")] = np.nan
    return degrees.T if is_turned(plane) else degrees
