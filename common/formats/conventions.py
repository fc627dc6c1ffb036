"""What the rest of a file says of its cube, by the conventions of CF, EMIT and NEON."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..cube.fields import OMITTED, UNITS, canonical, has_classes, listed, unlisted
from ..cube.georeference import WGS84, TiePoint, Transform, place, tie
from ..cube.scene import Scene
from ..cube.wavelengths import unit_name
from ..errors import InputError
from .attributes import add_attributes, add_field, add_scaling, texts_of
from .choice import Choice
from .variables import Found, Variable, find_cube

_FILLS = ("fillvalue", "missing value", "data ignore value", "nodata")
_READ = (*_FILLS, "add offset", "coordinates", "dimensions", "dimension labels", "grid mapping", "unsigned")
_BY_BAND = {"fwhm": "fwhm", "good wavelengths": "bbl", "bbl": "bbl", "band names": "band names"}
_LONGEST_TEXT = 8192  # characters of a variable that becomes a field; longer ones are logs
_MOST_OMITTED = 100
_TIES = 9  # along each side of a swath


def scene_of(
    path: Path,
    kind: str,
    variables: list[Variable],
    groups: dict[str, dict[str, Any]],
    nodata: float | None,
    choice: Choice,
) -> Scene:
    """`groups` has the attributes of each group, and the file's own under ""."""
    found = find_cube(path, kind, variables, choice)
    variable, fields = found.variable, dict[str, str]()
    for name, attributes in groups.items():
        if not name or variable.name.startswith(f"{name}/"):
            add_attributes(fields, {_global_name(key): value for key, value in attributes.items()})
    _add_own(fields, variable, found.cube.shape[2])
    others = [each for each in variables if each is not variable and each.size]
    kept = {
        *_add_by_band(fields, found, others),
        *_add_single(fields, others),
        *_add_grid(fields, found, others),
    }
    _add_swath(fields, found, others)
    omitted = unlisted(fields.get(OMITTED, "")) + [each.name for each in others if each not in kept]
    if omitted:
        fields[OMITTED] = listed(omitted[:_MOST_OMITTED])
    nodata = _fill_value(variable) if nodata is None else nodata
    return Scene(found.cube, fields, found.interleave, nodata, has_classes(fields))


def _global_name(key: str) -> str:
    """EMIT's are those of the grid that its lookup table leads to, and would misplace the swath."""
    return f"ortho_{key}" if key in ("geotransform", "spatial_ref") else key


def _fill_value(variable: Variable) -> float | None:
    texts = [text for name in _FILLS for text in variable.text(name).split(",") if text]
    # By way of the samples' type, in which a float32 such as 1e20 is not what its digits say.
    kind = variable.dtype.type if variable.dtype.kind == "f" else float
    values = {repr(float(kind(text))) for text in texts}
    if len(values) > 1:
        values.discard("nan")  # which is never coded as data anyway
    if len(values) > 1:
        raise InputError(
            f"'{variable.name}' has the no-data values {' and '.join(sorted(values))}. Pick with --nodata."
        )
    return float(values.pop()) if values else None


def _add_own(fields: dict[str, str], variable: Variable, bands: int) -> None:
    attributes = {key: value for key, value in variable.attributes.items() if canonical(key) not in _READ}
    gain, offset = attributes.pop("scale_factor", 1), variable.attributes.get("add_offset", 0)
    add_scaling(
        fields, *(np.broadcast_to(np.ravel(each).astype(float), bands).tolist() for each in (gain, offset))
    )
    for key in list(attributes):
        if canonical(key) == "units":
            attributes[UNITS] = attributes.pop(key)
        elif canonical(key) == "scale factor" and "reflectance" in variable.name.lower():
            attributes["reflectance scale factor"] = attributes.pop(
                key
            )  # NEON's divides, and CF's multiplies
    add_attributes(fields, attributes)


def _add_by_band(fields: dict[str, str], found: Found, others: list[Variable]) -> Iterator[Variable]:
    dim, bands = found.dim(2), found.cube.shape[2]
    for each in others:
        if not (each.is_vector and each.size == bands) or (dim and any(each.dims) and dim not in each.dims):
            continue
        units = unit_name(each.text("units"))
        if each.is_wavelength or (each.base == dim and units in ("Nanometers", "Micrometers")):
            fields["wavelength"] = listed(texts_of(each.values()))
            fields |= {"wavelength units": units} if units else {}
        elif canonical(each.base) in _BY_BAND or (dim and dim in each.dims):
            values = each.values()
            name = "band numbers" if each.base == dim else _BY_BAND.get(canonical(each.base), each.base)
            if name != "band numbers" or values.tolist() != list(range(bands)):
                add_field(fields, name, listed(texts_of(values)))
        else:
            continue
        yield each


def _add_single(fields: dict[str, str], others: list[Variable]) -> Iterator[Variable]:
    """NEON keeps its map info and WKT so."""
    for each in others:
        if each.size == 1 and each.dtype.kind in "iufSUO" and not each.text("crs wkt", "spatial ref"):
            value = each.values()
            if len(texts_of(value)[0]) <= _LONGEST_TEXT and not each.is_wavelength:
                if not any(each.dims):
                    add_attributes(fields, {each.base: value})
                yield each


def _add_grid(fields: dict[str, str], found: Found, others: list[Variable]) -> Iterator[Variable]:
    named = found.variable.text("grid mapping").partition(":")[0]
    mappings = [each for each in others if each.base == named or each.text("crs wkt", "spatial ref")]
    mapping = next((each for each in mappings if each.base == named), mappings[0] if mappings else None)
    wkt, stated = None, None
    if mapping:
        wkt = mapping.text("crs wkt", "spatial ref") or None
        numbers = mapping.text("geotransform").replace(",", " ").split()
        stated = Transform(*map(float, numbers)) if len(numbers) == 6 else None
        yield mapping
        if not wkt:
            add_attributes(fields, mapping.attributes)
    y, x = (
        next(
            (each for each in others if each.dims == (each.base,) == (found.dim(role),) and each.is_numeric),
            None,
        )
        for role in (0, 1)
    )
    if not (x and y) or (stated and not stated.is_upright):
        if stated:
            place(fields, stated, wkt)
        return
    if not mapping and x.text("units").startswith("degree"):
        wkt = WGS84
    if not mapping and not wkt and x.dtype.kind != "f":  # they only count the pixels
        yield from (x, y)
        return
    along_x = _spacing(x, stated and (stated.x, stated.x_by_sample))
    along_y = _spacing(y, stated and (stated.y, stated.y_by_line))
    if along_x and along_y:
        place(fields, Transform(*along_x, 0, along_y[0], 0, along_y[1]), wkt)
        yield from (x, y)


def _spacing(coordinate: Variable, stated: tuple[float, float] | None) -> tuple[float, float] | None:
    """The edge and step of even centres. The stated ones are exact, but outlive a crop, so they must fit."""
    centres = coordinate.values().astype(float)
    step = (centres[-1] - centres[0]) / max(len(centres) - 1, 1)
    rounding = float(np.spacing(np.abs(coordinate.values()).max())) if coordinate.dtype.kind == "f" else 0
    for edge, size in filter(None, (stated, (centres[0] - step / 2, step))):
        errors = np.abs(edge + (np.arange(len(centres)) + 0.5) * size - centres)
        if size and errors.max() <= max(1e-3 * abs(size), 2 * rounding):
            return edge, size
    return None


def _add_swath(fields: dict[str, str], found: Found, others: list[Variable]) -> None:
    """A few tie points from the place of every pixel, which would be too much for a header."""
    size = found.cube.shape[:2]
    grids = [
        next((each for each in others if each.base.lower() in names and each.shape == size), None)
        for names in (("lat", "latitude"), ("lon", "longitude"))
    ]
    if not (grids[0] and grids[1]) or found.axes.index(0) > found.axes.index(1):
        return
    if any(grid and "scale_factor" in grid.attributes for grid in grids):
        return
    lines, samples = (
        np.unique(np.linspace(0, count - 1, _TIES).round().astype(int)).tolist() for count in size
    )
    points = []
    for line in lines:
        latitudes, longitudes = (grid.read((line, slice(None))) for grid in (grids[0], grids[1]))
        points += [TiePoint(at + 0.5, line + 0.5, latitudes[at], longitudes[at]) for at in samples]
    tie(fields, (point for point in points if abs(point.latitude) <= 90 and abs(point.longitude) <= 360))
