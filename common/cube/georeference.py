"""Where a scene lies on the map, in ENVI's fields: setting that, and moving it with a crop.

`map info` is taken as GDAL takes it. This needs no library, as a satellite crops too. Whatever has to know
the CRS or the units asks GDAL, in formats/gdal.py.
"""

import logging
import math
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from .fields import (
    GRID_FIELDS,
    MAP_FIELDS,
    TRANSFORM,
    WKT,
    assign,
    braced,
    canonical,
    discard,
    items,
    lookup,
    number_text,
    numbers_of,
)

WGS84 = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],'
    'UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]]'
)
_UTM = re.compile(r"WGS[ _](?:19)?84[ /_]+UTM[ _]zone[ _](\d+)([NS])", re.IGNORECASE)
_ROTATION = "rotation="
_log = logging.getLogger(__name__)


class Transform(NamedTuple):
    """In GDAL's order. `x` and `y` are the outer corner of the first pixel."""

    x: float
    x_by_sample: float
    x_by_line: float
    y: float
    y_by_sample: float
    y_by_line: float

    @property
    def is_upright(self) -> bool:
        return self.x_by_line == self.y_by_sample == 0

    def at(self, sample: float, line: float) -> tuple[float, float]:
        return (
            self.x + sample * self.x_by_sample + line * self.x_by_line,
            self.y + sample * self.y_by_sample + line * self.y_by_line,
        )

    def after(self, first: "Transform") -> "Transform":
        """The transform that applies `first`, and then this one."""
        linear = self._replace(x=0, y=0)
        x, y = self.at(first.x, first.y)
        by_sample = linear.at(first.x_by_sample, first.y_by_sample)
        by_line = linear.at(first.x_by_line, first.y_by_line)
        return Transform(x, by_sample[0], by_line[0], y, by_sample[1], by_line[1])

    def inverse(self) -> "Transform":
        _, a, b, _, c, d = self
        area = a * d - b * c
        linear = Transform(0, d / area, -b / area, 0, -c / area, a / area)
        return linear.after(Transform(-self.x, 1, 0, -self.y, 0, 1))


class TiePoint(NamedTuple):
    sample: float  # 0 is the outer edge of the first
    line: float
    latitude: float
    longitude: float


def shift(fields: dict[str, str], lines: float, samples: float) -> dict[str, str]:
    """The fields of an image whose first pixel is at this line and sample of the one that they describe."""
    return regrid(fields, Transform(samples, 1, 0, lines, 0, 1)) if lines or samples else dict(fields)


def regrid(fields: dict[str, str], pixels: Transform) -> dict[str, str]:
    """The fields of an image on another grid. What cannot follow it is left out, with a warning.

    `pixels` takes a sample and line of the new image to those of the old, 0 being the outer edge of the
    first. A frame `n` times finer is `Transform(first_sample, 1 / n, 0, first_line, 0, 1 / n)`.
    """
    moved = dict(fields)
    for name, move in _MOVES.items():
        if values := items(lookup(fields, name) or ""):
            try:
                move(values, pixels)
                assign(moved, name, braced(values))
            except (ValueError, IndexError):
                _log.warning(f"'{name}' is left out: it is malformed, or cannot tell of the new grid")
                discard(moved, *(GRID_FIELDS if name in GRID_FIELDS else [name]))
    for name, offset in (("x start", pixels.x), ("y start", pixels.y)):
        start = numbers_of(fields, name, 1) if lookup(fields, name) else [1.0]
        if not (start and _is_crop(pixels)):
            discard(moved, name)
        elif offset:
            assign(moved, name, number_text(start[0] + offset))
    return moved


def map_fields(fields: dict[str, str]) -> dict[str, str]:
    """Those that place the image."""
    return {key: value for key, value in fields.items() if canonical(key) in MAP_FIELDS}


def _is_crop(pixels: Transform) -> bool:
    return pixels.is_upright and pixels.x_by_sample == pixels.y_by_line == 1


def _move_map(values: list[str], pixels: Transform) -> None:
    """In the header's units. GDAL goes from the reference pixel to the corner as if nothing were turned."""
    sample, line, x, y, width, height = map(float, values[1:7])
    turns = [item for item in values if item.startswith(_ROTATION)]
    degrees = float(turns[-1].removeprefix(_ROTATION)) if turns else 0
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y = x - (sample - 1) * width, y + (line - 1) * height
    grid = Transform(x, cos * width, sin * width, y, sin * height, -cos * height)
    if abs(degrees) == 180:  # which GDAL writes for a grid that is only upside down
        grid = Transform(x, width, 0, y, 0, height)
    grid = grid.after(pixels)
    if _is_crop(pixels):
        values[3:5] = map(number_text, (grid.x + (sample - 1) * width, grid.y - (line - 1) * height))
    else:
        numbers, turn = _map_items(grid)
        values[1:] = [*numbers, *(item for item in values[7:] if item not in turns), *turn]


def _move_transform(values: list[str], pixels: Transform) -> None:
    x, x_by_sample, x_by_line, y, y_by_sample, y_by_line = map(float, values)
    values[:] = map(
        number_text, Transform(x, x_by_sample, x_by_line, y, y_by_sample, y_by_line).after(pixels)
    )


def _move_points(values: list[str], pixels: Transform) -> None:
    back = pixels.inverse()
    for at in range(0, len(values), 4):  # sample and line from 1, latitude, longitude
        place = back.at(float(values[at]) - 1, float(values[at + 1]) - 1)
        values[at : at + 2] = (number_text(each + 1) for each in place)


def _move_rpc(values: list[str], pixels: Transform) -> None:
    if not pixels.is_upright:
        raise ValueError("RPCs cannot be turned")
    for at, first, step in ((0, pixels.y, pixels.y_by_line), (1, pixels.x, pixels.x_by_sample)):
        # Their offsets count from the centre of the first pixel, and their scales stand five items on.
        values[at] = number_text((float(values[at]) - first + (1 - step) / 2) / step)
        values[at + 5] = number_text(float(values[at + 5]) / step)


def _move_size(values: list[str], pixels: Transform) -> None:
    if not _is_crop(pixels):
        grid = Transform(0, float(values[0]), 0, 0, 0, float(values[1])).after(pixels)
        sizes = math.hypot(grid.x_by_sample, grid.y_by_sample), math.hypot(grid.x_by_line, grid.y_by_line)
        values[:2] = map(number_text, sizes)


_MOVES: dict[str, Callable[[list[str], Transform], None]] = {
    "map info": _move_map,
    TRANSFORM: _move_transform,
    "geo points": _move_points,
    "rpc info": _move_rpc,
    "pixel size": _move_size,
}


def place(fields: dict[str, str], transform: Transform, wkt: str | None) -> None:
    """Set the fields of a grid, in place of any that were copied from an earlier file."""
    discard(fields, *GRID_FIELDS)
    name, *details = _projection(wkt or "")
    try:
        numbers, turn = _map_items(transform)
        fields["map info"] = braced([name, *numbers, *details, *turn])
    except ValueError:
        fields[TRANSFORM] = braced(map(number_text, transform))
    if wkt:
        fields[WKT] = braced([re.sub(r"\s*\n\s*", "", wkt)])


def _map_items(grid: Transform) -> tuple[list[str], list[str]]:
    """The six numbers of `map info`, and any rotation."""
    width, height, turn = grid.x_by_sample, -grid.y_by_line, []
    if not grid.is_upright:
        angle = math.atan2(grid.x_by_line, grid.x_by_sample)
        cos, sin = math.cos(angle), math.sin(angle)
        width, height = math.hypot(grid.x_by_sample, grid.x_by_line), grid.y_by_sample * sin + height * cos
        if abs(grid.y_by_sample * cos + grid.y_by_line * sin) > 1e-12 * abs(height):
            raise ValueError("the grid is sheared")
        turn = [_ROTATION + number_text(math.degrees(angle))]
    return [*map(number_text, (1, 1, grid.x, grid.y, width, height))], turn


def _projection(wkt: str) -> list[str]:
    """Its name in `map info`, and the items that follow the numbers. Readers prefer the WKT to these."""
    name = wkt.split('"')[1] if '"' in wkt else ""
    if utm := _UTM.fullmatch(name):
        return ["UTM", utm[1], "North" if utm[2] in "Nn" else "South", "WGS-84", "units=Meters"]
    if wkt.lstrip().startswith("GEOG"):
        return ["Geographic Lat/Lon", *(["WGS-84"] if name in ("WGS 84", "GCS_WGS_1984") else [])]
    return [re.sub(r"[,{}=\s]+", " ", name).strip() or "Arbitrary"]


def tie_points_of(fields: dict[str, str]) -> list[TiePoint]:
    count = len(items(lookup(fields, "geo points") or "")) // 4
    numbers = numbers_of(fields, "geo points", 4 * count) or []
    rows = (numbers[at : at + 4] for at in range(0, len(numbers), 4))
    return [TiePoint(sample - 1, line - 1, *place) for sample, line, *place in rows]


def tie(fields: dict[str, str], points: Iterable[TiePoint]) -> None:
    numbers = [number for sample, line, *place in points for number in (sample + 1, line + 1, *place)]
    if numbers:
        discard(fields, "geo points")
        fields["geo points"] = braced(map(number_text, numbers))
