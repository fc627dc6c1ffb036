"""Which samples are no data."""

import math

import numpy as np

from .grid import limits
from .verbatim import Verbatim


def nodata_sample(nodata: float | None, dtype: np.dtype) -> np.generic | None:
    """The no-data value as a sample, if one can equal it and is not kept verbatim anyway."""
    if nodata is None or not abs(nodata) < largest_valid(dtype):
        return None
    if dtype.kind != "f" and not (nodata == int(nodata) and limits(dtype)[0] <= nodata <= limits(dtype)[1]):
        return None
    return dtype.type(nodata)


def largest_valid(dtype: np.dtype) -> float:
    """Floats from here on are fill values, like the infinities: their squares could not be summed."""
    return {"f4": 2.0**126, "f8": 2.0**400}.get(dtype.str[1:], math.inf)


def find_nodata(samples: np.ndarray, nodata: np.generic | None) -> np.ndarray | None:
    """The mask of the samples that are no data, if there are any."""
    mask = None if nodata is None else samples == nodata
    limit = largest_valid(samples.dtype)
    if samples.dtype.kind == "f" and not -limit < samples.min() <= samples.max() < limit:
        special = ~(np.abs(samples) < limit)
        return special if mask is None else special | mask
    return mask if mask is not None and mask.any() else None


def restore_nodata(strip: np.ndarray, nodata: np.generic | None, verbatim: Verbatim | None) -> None:
    """Move rebuilt samples off the no-data value, and then put back those that really are no data."""
    if nodata is not None and (hits := strip == nodata).any():
        np.copyto(strip, beside(nodata, nodata != limits(strip.dtype)[1]), where=hits)
    if verbatim:
        verbatim.apply(strip)


def beside(nodata: np.generic, above: bool) -> np.ndarray:
    sample = np.array(nodata)
    if sample.dtype.kind == "f":
        return np.nextafter(sample, np.array(math.inf if above else -math.inf, sample.dtype))
    return np.array(int(sample) + (1 if above else -1), sample.dtype)
