"""A scene's fields as the coordinates and attributes of CF, which NetCDF and xarray share."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...common.cube.fields import canonical, discard, lookup, numbers_of, unlisted
from ...common.cube.georeference import GRID_FIELDS, Transform, transform_of
from ...common.cube.nodata import fill_of
from ...common.formats.attributes import GAINS, OFFSETS, UNITS, wavelength_units
from .crs import crs_of
from .fields import is_by_band, tags_of

CUBE, MAPPING = "cube", "spatial_ref"
DIMS = ("y", "x", "band")
_SYMBOLS = {"Nanometers": "nm", "Micrometers": "um"}
# Names that readers would act on, or that the file uses itself.
_TAKEN = (*DIMS, CUBE, MAPPING, "coordinates", "class", "name", "dimension_list", "reference_list")


class Coordinate(NamedTuple):
    dims: tuple[str, ...]
    values: np.ndarray
    attributes: dict[str, Any]


@dataclass
class Labels:
    transform: Transform | None
    coordinates: dict[str, Coordinate] = field(default_factory=dict)
    of_cube: dict[str, Any] = field(default_factory=dict)  # attributes
    of_file: dict[str, str] = field(default_factory=dict)


def labels_of(
    shape: tuple[int, ...], dtype: np.dtype, fields: dict[str, str], nodata: float | None
) -> Labels:
    labels, rest = Labels(transform_of(fields)), tags_of(fields)
    if labels.transform:
        _add_grid(labels, labels.transform, shape, crs_of(fields))
        discard(rest, *GRID_FIELDS)
    if (fill := fill_of(nodata, dtype)) is not None:
        labels.of_cube["_FillValue"] = fill
        discard(rest, "data ignore value")
    gains, offsets = numbers_of(rest, GAINS, shape[2]) or [1.0], numbers_of(rest, OFFSETS, shape[2]) or [0.0]
    if len(set(gains)) == len(set(offsets)) == 1 and (gains[0], offsets[0]) != (1, 0):
        labels.of_cube |= {"scale_factor": gains[0], "add_offset": offsets[0]}
        discard(rest, GAINS, OFFSETS)
    for name, attribute in ((UNITS, "units"), ("long name", "long_name"), ("standard name", "standard_name")):
        if text := lookup(rest, name):
            labels.of_cube[attribute] = text
            discard(rest, name)
    labels.coordinates["band"] = Coordinate(("band",), np.arange(shape[2], dtype=np.int32), {})
    units = wavelength_units(lookup(rest, "wavelength units") or "")
    for key, value in rest.items():
        if is_by_band(key, value, shape[2]):
            name = _name(canonical(key))
            attributes = (
                {"units": _SYMBOLS.get(units, units)} if units and name in ("wavelength", "fwhm") else {}
            )
            labels.coordinates[name] = Coordinate(("band",), _values(unlisted(value)), attributes)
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


def _add_grid(labels: Labels, transform: Transform, shape: tuple[int, ...], wkt: str | None) -> None:
    mapping = {"GeoTransform": " ".join(map(repr, map(float, transform)))}
    mapping |= {"crs_wkt": wkt, "spatial_ref": wkt} if wkt else {}
    labels.coordinates[MAPPING] = Coordinate((), np.zeros((), np.int32), mapping)
    labels.of_cube["grid_mapping"] = MAPPING
    if not transform.is_upright:
        return
    for name, edge, step, count, angle, direction in (
        ("y", transform.y, transform.y_by_line, shape[0], "latitude", "north"),
        ("x", transform.x, transform.x_by_sample, shape[1], "longitude", "east"),
    ):
        attributes = {"axis": name.upper(), "standard_name": f"projection_{name}_coordinate"}
        if wkt and wkt.startswith("GEOG"):
            attributes |= {"standard_name": angle, "units": f"degrees_{direction}"}
        elif wkt and re.findall(r'UNIT\["(\w+)', wkt.lower())[-1:] in (["metre"], ["meter"]):
            attributes["units"] = "m"
        labels.coordinates[name] = Coordinate((name,), edge + (np.arange(count) + 0.5) * step, attributes)
