"""Where a variable lies on the map: a grid of CF or of HDF-EOS, or a swath.

GDAL reads the grids, but only with the image's axes last, and not in every container. So it is shown a small
file in memory that holds the grid's description alone.
"""

import logging
from typing import Any

from ...cube.georeference import Transform, tie
from ..choice import role_of
from ..variables import Found, UnplacedError, Variable
from .cf import cf_grid, coordinate_of
from .hdfeos import eos_grid
from .swath import swath_points

_SWAP = Transform(0, 0, 1, 0, 1, 0)
_log = logging.getLogger(__name__)


def add_place(
    fields: dict[str, str], found: Found, others: list[Variable], groups: dict[str, dict[str, Any]]
) -> list[Variable]:
    """Set the fields that place the cube, or warn. Return the variables that the fields stand for."""
    # With --axes, lines may run along x.
    roles = [
        each.role if (each := coordinate_of(found, others, at)) else role_of(found.dim(at) or "")
        for at in (0, 1)
    ]
    is_swapped = roles[0] == 1 or roles[1] == 0
    y, x = (1, 0) if is_swapped else (0, 1)
    doubt, points, used = None, [], list[Variable]()
    try:
        points = swath_points(found, others)
    except UnplacedError as error:
        doubt = error
    try:
        is_by_gdal = "GDAL" in groups.get("", {})
        grid, used = eos_grid(found, others, y, x) or cf_grid(found, others, (y, x), is_by_gdal, bool(points))
        if grid:
            (grid._replace(transform=grid.transform.after(_SWAP)) if is_swapped else grid).add_to(fields)
            if not grid.wkt:
                _log.warning(f"'{found.variable.name}' has coordinates, but the file names no CRS for them")
            return used
    except UnplacedError as error:
        doubt = error
    tie(fields, points)
    if doubt and not points:
        _log.warning(f"'{found.variable.name}' is not placed on the map: {doubt}")
    return used
