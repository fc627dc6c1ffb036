"""Tie points of a cube that has a latitude and a longitude for every pixel."""

import re

import numpy as np

from ...cube.fields import canonical
from ...cube.georeference import TiePoint
from ..variables import Found, UnplacedError, Variable

_TIES = 9  # along each side of a swath


def swath_points(found: Found, others: list[Variable]) -> list[TiePoint]:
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
        raise UnplacedError("its latitudes and longitudes hold no data")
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
        raise UnplacedError(f"none of {', '.join(map(str, planes))} is plainly that of its pixels")
    (plane,) = fitting
    rows, columns = (samples, lines) if is_turned(plane) else (lines, samples)
    with plane.open() as read:
        stored = np.array([read((slice(row, row + 1), slice(None)))[0, columns] for row in rows.tolist()])
    degrees = plane.unpack(stored).astype(float)
    degrees[stored == float(plane.text("fillvalue") or "nan")] = np.nan
    return degrees.T if is_turned(plane) else degrees
