"""What the rest of a file says of its cube, by the conventions of CF and of the products in use."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ..cube.fields import (
    OMITTED,
    UNITS,
    VALID_RANGE,
    braced,
    canonical,
    has_classes,
    listed,
    number_text,
    unlisted,
)
from ..cube.nodata import limits
from ..cube.scene import Scene
from ..cube.wavelengths import unit_name
from ..errors import InputError
from .attributes import add_attributes, add_field, add_scaling, texts_of
from .lazy import Read
from .placement import add_place
from .placement.hdfeos import with_eos_dims
from .request import Request
from .variables import Found, Variable, orient, pick_cube

_FILLS = ("fillvalue", "missing value", "data ignore value", "nodata")
_RANGES = ("valid range", "valid min", "valid max")
_READ = (*_FILLS, "add offset", "coordinates", "dimensions", "dimension labels", "grid mapping", "unsigned")
_BY_BAND = {
    "fwhm": r"\b(fwhm|band ?widths?|bandpass)\b",
    "bbl": "^(good wavelengths|bbl)$",
    "band names": "^band names$",
}
_LONGEST_TEXT = 8192  # characters of a variable that becomes a field; longer ones are logs
_MOST_OMITTED = 100
_SEARCHED_VALUES = 1 << 22  # at a time, for one outside the valid range
_log = logging.getLogger(__name__)
Groups = dict[str, dict[str, Any]]  # the attributes of each group, and the file's own under ""


def scene_of(request: Request, variables: list[Variable], groups: Groups, bands_last: bool = False) -> Scene:
    variables = [_unsigned(each) for each in with_eos_dims(variables)]
    lists = [*variables, *_attributes({**groups, **{each.name: each.attributes for each in variables}})]
    chosen = pick_cube(
        variables, request.choice.variable, {each.size for each in lists if each.is_wavelength}
    )
    others = [each for each in variables if each is not chosen and each.size]
    owners = {name: each for name, each in groups.items() if not name or chosen.name.startswith(f"{name}/")}
    valid = _valid_range(chosen)
    notes = list(_attributes(owners | {chosen.name: _own_attributes(chosen, bool(valid))}))
    found = orient(request, chosen, [*others, *notes], bands_last)

    of_bands, of_place = dict[str, str](), dict[str, str]()
    kept = {*_add_by_band(of_bands, found, [*others, *notes]), *add_place(of_place, found, others, groups)}
    singles = [each for each in others if each not in kept and _is_single(each)]
    notes = [each for each in [*notes, *singles] if each not in kept and not any(each.dims)]
    fields = _named_fields(chosen, notes) | of_bands | of_place
    scaling = chosen.attributes.get("scale_factor", 1), chosen.attributes.get("add_offset", 0)
    bands = found.cube.shape[2]
    add_scaling(fields, *(np.broadcast_to(np.ravel(each).astype(float), bands).tolist() for each in scaling))
    kept.update(singles)
    if omitted := unlisted(fields.get(OMITTED, "")) + [each.name for each in others if each not in kept]:
        fields[OMITTED] = listed(omitted[:_MOST_OMITTED])

    nodata = _fill_value(chosen) if request.nodata is None else request.nodata
    if valid:
        fields[VALID_RANGE] = braced(map(number_text, valid))
        nodata = _first_outside(found.cube, *valid) if nodata is None else nodata
    return Scene(found.cube, fields, found.interleave, nodata, has_classes(fields))


def _unsigned(variable: Variable) -> Variable:
    """Classic NetCDF has no unsigned types, so an attribute says so."""
    if variable.dtype.kind != "i" or variable.text("unsigned").lower() != "true":
        return variable
    dtype = np.dtype(variable.dtype.str.replace("i", "u"))

    @contextmanager
    def opened() -> Iterator[Read]:
        with variable.open() as read:
            yield lambda box: read(box).astype(dtype)

    attributes = {
        key: np.asarray(value).astype(dtype)
        if canonical(key) in (*_FILLS, *_RANGES) and np.asarray(value).dtype.kind == "i"
        else value
        for key, value in variable.attributes.items()
    }
    return replace(variable, dtype=dtype, open=opened, attributes=attributes)


def _attributes(groups: Groups) -> Iterator[Variable]:
    """Each as a variable within its owner, since products keep the same things as either."""
    for owner, attributes in groups.items():
        units = {
            canonical(key).replace("wavelengths", "wavelength"): value for key, value in attributes.items()
        }
        of_light = {"units": units["wavelength units"]} if "wavelength units" in units else {}
        for key, value in attributes.items():
            # EMIT's are those of the grid that its lookup table leads to, and would misplace the swath.
            key = f"ortho_{key}" if key in ("geotransform", "spatial_ref") else key.replace("/", "_")
            yield Variable.of(f"{owner}/{key}".lstrip("/"), np.atleast_1d(value), attributes=of_light)


def _own_attributes(variable: Variable, has_range: bool) -> dict[str, Any]:
    own = {}
    for key, value in variable.attributes.items():
        name = canonical(key)
        if name == "scale factor" and key != "scale_factor" and "reflectance" in variable.name.lower():
            own["reflectance scale factor"] = value  # NEON's divides, and CF's multiplies
        elif key != "scale_factor" and name not in (*_READ, *(_RANGES if has_range else ())):
            own[UNITS if name == "units" else key] = value
    return own


def _is_single(variable: Variable) -> bool:
    """NEON keeps its map info and WKT so."""
    if (
        variable.size > 1
        or variable.dtype.kind not in "iufSUOT"
        or variable.base.startswith("StructMetadata")
    ):
        return False
    is_mapping = variable.text("grid mapping name", "crs wkt", "spatial ref")
    return not is_mapping and len(texts_of(variable.values())[0]) <= _LONGEST_TEXT


def _named_fields(cube: Variable, notes: list[Variable]) -> dict[str, str]:
    """Where several of one name differ, the cube's own keeps it, and the others add their group's."""
    by_name, fields = defaultdict(list), dict[str, str]()
    for each in notes:
        by_name[canonical(each.base)].append(each)
    for same in by_name.values():
        values = {each: each.values() for each in same}
        if len({tuple(texts_of(each)) for each in values.values()}) == 1:
            same = same[-1:]
        nearest = cube.nearest(same)
        for each in same:
            in_group = each.name if "/" in each.name else f"global/{each.name}"
            add_attributes(fields, {each.base if nearest == [each] else in_group: values[each]})
    return fields


def _add_by_band(fields: dict[str, str], found: Found, others: list[Variable]) -> Iterator[Variable]:
    dim, bands = found.dim(2), found.cube.shape[2]
    vectors = [
        each
        for each in others
        if each.is_vector and each.size == bands and not (dim and any(each.dims) and dim not in each.dims)
    ]
    kinds = {"wavelength": [each for each in vectors if each.is_wavelength]}
    for name, pattern in _BY_BAND.items():
        kinds[name] = [each for each in vectors if re.search(pattern, canonical(each.base))]
    named: dict[Variable, str] = {}
    for name, rivals in kinds.items():
        exact = [
            each for each in rivals if each.base == dim or canonical(each.base).removesuffix("s") == name
        ]
        best = found.variable.nearest(exact or rivals)
        if len({tuple(each.values().tolist()) for each in best}) > 1:
            _log.warning(f"'{name}' is left out: it could be {' or '.join(each.name for each in best)}")
        elif best:
            named[best[0]] = name
    for each in vectors:
        if each in named or (dim and dim in each.dims):
            name = named.get(each, "band numbers" if each.base == dim else each.base)
            values = each.unpack(each.values()) if each.is_numeric else each.values()
            values = values.astype(int) if values.dtype == bool else values
            if name != "band numbers" or values.tolist() != list(range(bands)):
                add_field(fields, name, listed(texts_of(values)))
            if name == "wavelength" and each.text("units"):
                fields["wavelength units"] = unit_name(each.text("units"))
            yield each


def _numbers(variable: Variable, *names: str) -> list[float]:
    # By way of the samples' type, in which a float32 such as 1e20 is not what its digits say.
    kind = variable.dtype.type if variable.dtype.kind == "f" else float
    return [float(kind(text)) for name in names for text in variable.text(name).split(",") if text]


def _fill_value(variable: Variable) -> float | None:
    values = set(map(repr, _numbers(variable, *_FILLS)))
    if len(values) > 1:
        values.discard("nan")  # which is never coded as data anyway
    if len(values) > 1:
        raise InputError(
            f"'{variable.name}' has the no-data values {' and '.join(sorted(values))}. Pick with --nodata."
        )
    return float(values.pop()) if values else None


def _valid_range(variable: Variable) -> tuple[float, float] | None:
    """In stored units, as CF has it. Floats beside packed integers are in other units, and only a remark."""
    kinds = {
        np.asarray(value).dtype.kind
        for key, value in variable.attributes.items()
        if canonical(key) in _RANGES
    }
    is_packed = variable.dtype.kind != "f" and "scale_factor" in variable.attributes
    if not kinds or kinds - set("iu" if is_packed else "iuf"):
        return None
    ends = _numbers(variable, "valid range")
    if len(ends) != 2:
        ends = [*_numbers(variable, "valid min"), -math.inf][:1] + [
            *_numbers(variable, "valid max"),
            math.inf,
        ][:1]
    least, most = limits(variable.dtype)
    low, high = max(ends[0], least), min(ends[1], most)
    return (low, high) if low <= high and (low, high) != (least, most) else None


def _first_outside(cube: np.ndarray, low: float, high: float) -> float | None:
    """A file that declares no fill value mostly uses one all the same."""
    step = max(1, _SEARCHED_VALUES * len(cube) // cube.size)
    for start in range(0, len(cube), step):
        lines = cube[start : start + step]
        if len(outside := lines[(lines < low) | (lines > high)]):
            return float(outside[0])
    return None
