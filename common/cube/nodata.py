"""Which samples hold no data, and which are wild. Every part of cubelink goes by these rules."""

import math
from functools import cache

import numpy as np

WILD_SPANS = 256  # of the usual values, beyond which a sample is no measurement like the others
_USUAL = (0.02, 0.98)  # quantiles of the distinct values, so that a fill counts once however much it covers
_SAMPLED = 4096  # values that the usual ones are judged from
_FEWEST = 64  # distinct values, under which none can be called unusual
_GOLDEN = (math.sqrt(5) - 1) / 2


@cache
def limits(dtype: np.dtype) -> tuple[float, float]:
    info = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return float(info.min), float(info.max)


def largest_valid(dtype: np.dtype) -> float:
    """Floats from here on are fill values, like the infinities. NetCDF's default, 9.97e36, is one."""
    return {"f4": 2.0**122, "f8": 2.0**400}.get(dtype.str[1:], math.inf)


def fill_of(nodata: float | None, dtype: np.dtype) -> np.generic | None:
    """The no-data value as a sample, if the type has one that equals it."""
    if nodata is None:
        return None
    with np.errstate(all="ignore"):
        fill: np.generic = np.float64(nodata).astype(dtype)
    return fill if (math.isinf(fill) == math.isinf(nodata) if dtype.kind == "f" else fill == nodata) else None


def missing_sample(nodata: float | None, dtype: np.dtype) -> np.generic:
    """What stands for a sample that has not arrived."""
    fill = fill_of(nodata, dtype)
    return dtype.type(math.nan if dtype.kind == "f" else 0) if fill is None else fill


def holds_data(values: np.ndarray, nodata: float | None) -> np.ndarray:
    """False at NaN, the infinities, fill values and the no-data value."""
    valid = np.abs(values) < largest_valid(values.dtype) if values.dtype.kind == "f" else None
    valid = np.ones(values.shape, bool) if valid is None else valid
    fill = fill_of(nodata, values.dtype)
    return valid if fill is None else valid & (values != fill)


def tame_range(values: np.ndarray, nodata: float | None) -> tuple[float, float]:
    """Samples outside it are wild: an undeclared fill, or a flipped bit. They count in no measure.

    Samples of 8 or 16 bits never are.
    """
    if values.itemsize <= 2 or not values.size:
        return -math.inf, math.inf
    places = (np.arange(_SAMPLED) * _GOLDEN % 1 * values.size).astype(np.int64)
    some = values[np.unravel_index(places, values.shape)]
    distinct = np.unique(some[holds_data(some, nodata)])
    if len(distinct) < _FEWEST:
        return -math.inf, math.inf
    low, high = (float(distinct[round(share * (len(distinct) - 1))]) for share in _USUAL)
    return low - WILD_SPANS * (high - low), high + WILD_SPANS * (high - low)


def is_measured(
    values: np.ndarray, nodata: float | None, tame: tuple[float, float] | None = None
) -> np.ndarray:
    """True where a sample holds data and is not wild. For part of a scene, give its `tame` range."""
    low, high = np.array(tame or tame_range(values, nodata))
    return holds_data(values, nodata) & (values >= low) & (values <= high)
