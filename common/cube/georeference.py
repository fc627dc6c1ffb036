"""Where a scene lies on the map: ENVI's fields to an affine transform and a WKT, and back."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..errors import InputError
from .fields import braced, canonical, discard, items, lookup, number_text, numbers_of

WKT = "coordinate system string"
TRANSFORM = "cubelink transform"  # stands in for `map info`, which cannot tell of a sheared grid
GRID_FIELDS = ("map info", "projection info", WKT, TRANSFORM)
WGS84 = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],'
    'UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]]'
)
_UTM = re.compile(r"WGS[ _](?:19)?84[ /_]+UTM[ _]zone[ _](\d+)([NS])", re.IGNORECASE)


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


class TiePoint(NamedTuple):
    sample: float  # 0 is the outer edge of the first
    line: float
    latitude: float
    longitude: float


def transform_of(fields: dict[str, str]) -> Transform | None:
    values = items(lookup(fields, "map info") or "")
    if not values:
        numbers = numbers_of(fields, TRANSFORM, 6)
        return Transform(*numbers) if numbers else None
    options = {canonical(key): value for key, _, value in (item.partition("=") for item in values)}
    try:
        sample, line, x, y, width, height = map(float, values[1:7])
        degrees = float(options.get("rotation", 0))
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    except ValueError:
        raise InputError("'map info' is malformed, so the scene cannot be placed on the map") from None
    # GDAL writes a half turn for a grid that is only upside down.
    steps = (
        (width, 0, 0, height)
        if abs(degrees) == 180
        else (cos * width, sin * height, sin * width, -cos * height)
    )
    x -= (sample - 1) * steps[0] + (line - 1) * steps[1]
    y -= (sample - 1) * steps[2] + (line - 1) * steps[3]
    return Transform(x, steps[0], steps[1], y, steps[2], steps[3])


def wkt_of(fields: dict[str, str]) -> str | None:
    return (lookup(fields, WKT) or "").strip("{} \t\n") or None


def place(fields: dict[str, str], transform: Transform | None, wkt: str | None) -> None:
    """Set the fields of a grid, in place of any that were copied from an earlier file."""
    if transform:
        discard(fields, "map info", TRANSFORM)
        info = _map_info(transform, wkt or wkt_of(fields) or "")
        fields["map info" if info else TRANSFORM] = info or braced(map(number_text, transform))
    if wkt:
        discard(fields, WKT, "projection info")
        fields[WKT] = braced([re.sub(r"\s*\n\s*", "", wkt)])


def _map_info(transform: Transform, wkt: str) -> str | None:
    x, width, x_by_line, y, y_by_sample, y_by_line = transform
    height, turn = -y_by_line, []
    if not transform.is_upright:
        # Readers agree on a turned grid only if its pixels are square.
        if not (
            math.isclose(width, height, rel_tol=1e-12) and math.isclose(x_by_line, y_by_sample, rel_tol=1e-12)
        ):
            return None
        turn = [f"rotation={number_text(math.degrees(math.atan2(y_by_sample, width)))}"]
        width = height = math.hypot(width, y_by_sample)
    name, *details = _projection(wkt)
    return braced([name, 1, 1, *map(number_text, (x, y, width, height)), *details, *turn])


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
