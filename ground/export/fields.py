"""The header fields of a decoded cube: the source's, fitted to the part decoded and marked as ours."""

import math
from contextlib import suppress
from importlib.metadata import version

from ...common.container.header import Header
from ...common.cube.fields import (
    COMMENTS,
    OMITTED,
    assign,
    braced,
    canonical,
    items,
    lookup,
    nodata_of,
    number_text,
)
from ...common.cube.georeference import GRID_FIELDS, TRANSFORM
from ...common.errors import InputError
from ...common.formats.attributes import COMMENTS_TAG
from ..decoder.selection import Selection

MAP_FIELDS = (*GRID_FIELDS, "geo points", "rpc info", "pixel size", "x start", "y start")
# Lists that may have as many items as there are bands by chance. Any other such list goes by band.
_NOT_BY_BAND = (
    *MAP_FIELDS,
    COMMENTS,
    OMITTED,
    "ortho geotransform",
    "class lookup",
    "class names",
    "default bands",
    "description",
    "history",
    "major frame offsets",
    "minor frame offsets",
    "z plot average",
    "z plot range",
    "z plot titles",
)


def output_fields(header: Header, selection: Selection, complete: bool = True) -> dict[str, str]:
    fields = dict(header.fields)
    if selection.bands is not None:
        fields = _keep_bands(fields, selection.bands, header.shape[2])
    if selection.lines.start:
        _skip_lines(fields, selection.lines.start)
    if header.nodata is not None and not _states_nodata(fields, header.nodata):
        assign(fields, "data ignore value", number_text(header.nodata))
    mode = str(header.fidelity)
    if selection.preview or not complete:
        mode = f"{'preview' if complete else 'incomplete part'} of a stream ({mode})"
    # What an earlier coding lost stays lost, however faithful this one is.
    if (earlier := lookup(fields, "cubelink mode")) not in (None, "lossless"):
        mode = f"{earlier}, then {mode}"
    assign(fields, "cubelink mode", mode)
    assign(fields, "cubelink model", header.model.hex())
    assign(fields, "cubelink version", version("cubelink"))
    return fields


def is_by_band(key: str, value: str, bands: int) -> bool:
    return value.startswith("{") and len(items(value)) == bands and canonical(key) not in _NOT_BY_BAND


def tags_of(fields: dict[str, str]) -> dict[str, str]:
    """The fields for a format that holds only UTF-8. Any other byte is spelled out, as in \\xb5."""

    def text(raw: str) -> str:
        return raw.encode(errors="surrogateescape").decode(errors="backslashreplace").replace("\0", "")

    return {COMMENTS_TAG if key == COMMENTS else text(key): text(value) for key, value in fields.items()}


def _states_nodata(fields: dict[str, str], nodata: float) -> bool:
    try:
        return repr(nodata_of(fields)) == repr(float(nodata))
    except InputError:
        return False


def _keep_bands(fields: dict[str, str], bands: list[int], count: int) -> dict[str, str]:
    kept = {}
    numbers = {str(band + 1): at + 1 for at, band in enumerate(bands)}  # ENVI counts from 1
    for key, value in fields.items():
        values = items(value)
        if canonical(key) == "default bands":
            if all(number in numbers for number in values):
                kept[key] = braced(numbers[number] for number in values)
        elif is_by_band(key, value, count):
            kept[key] = braced(values[band] for band in bands)
        else:
            kept[key] = value
    return kept


def _skip_lines(fields: dict[str, str], skipped: int) -> None:
    """Keep each pixel at its place on the map, though the image now starts further down."""
    with suppress(ValueError):  # a start that is no number places nothing
        assign(fields, "y start", number_text(float(lookup(fields, "y start") or 1) + skipped))
    moves = {
        "map info": _move_map,
        TRANSFORM: _move_transform,
        "geo points": _move_points,
        "rpc info": _move_rpc,
    }
    for name, move in moves.items():
        if values := items(lookup(fields, name) or ""):
            try:
                move(values, skipped)
            except (ValueError, IndexError):
                raise InputError(f"'{name}' is malformed, so it cannot be moved to a run of lines") from None
            assign(fields, name, braced(values))


def _move_map(values: list[str], skipped: int) -> None:
    # The tie point moves and its pixel stays, since GDAL ignores the rotation for any pixel but the first.
    options = {canonical(key): value for key, _, value in (item.partition("=") for item in values)}
    rotation = math.radians(float(options.get("rotation", 0)))
    distance = skipped * float(values[6])
    values[3] = number_text(float(values[3]) + distance * math.sin(rotation))
    values[4] = number_text(float(values[4]) - distance * math.cos(rotation))


def _move_transform(values: list[str], skipped: int) -> None:
    for at in (0, 3):
        values[at] = number_text(float(values[at]) + skipped * float(values[at + 2]))


def _move_points(values: list[str], skipped: int) -> None:
    values[1::4] = [number_text(float(line) - skipped) for line in values[1::4]]  # x, y, latitude, longitude


def _move_rpc(values: list[str], skipped: int) -> None:
    values[0] = number_text(float(values[0]) - skipped)  # the line offset
