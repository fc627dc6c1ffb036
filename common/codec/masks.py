"""Which samples are no data."""

import math
from typing import NamedTuple

import numpy as np

from ..cube.interleave import AXES, as_stored, interleave_of
from ..cube.nodata import largest_valid, limits
from ..kernels.pixels import measure, survey
from ..kernels.simd.vectors import LANES
from .verbatim import Verbatim


def nodata_sample(nodata: float | None, dtype: np.dtype) -> np.generic | None:
    """The no-data value as a sample, if one can equal it and is not kept verbatim anyway."""
    if nodata is None or not abs(nodata) < largest_valid(dtype):
        return None
    if dtype.kind != "f" and not (nodata == int(nodata) and limits(dtype)[0] <= nodata <= limits(dtype)[1]):
        return None
    return dtype.type(nodata)


def _flat(samples: np.ndarray, like: np.ndarray) -> np.ndarray:
    return as_stored(samples, interleave_of(like), like.dtype.newbyteorder("=")).ravel()


def _rule(dtype: np.dtype, nodata: np.generic | None) -> tuple[float, float]:
    return math.inf if nodata is None else float(nodata), largest_valid(dtype)


def survey_nodata(samples: np.ndarray, nodata: np.generic | None) -> tuple[np.ndarray | None, float, float]:
    """The mask of a cube's no-data if it has any, and the range of its other samples."""
    flat, axes = _flat(samples, samples), AXES[interleave_of(samples)]
    flat = flat if len(flat) >= LANES else np.resize(flat, LANES)
    mask = np.empty(len(flat), np.uint8)
    low, high, marked = survey(flat, *_rule(samples.dtype, nodata), mask)
    shaped = mask[: samples.size].view(bool).reshape(samples.transpose(axes).shape)
    return shaped.transpose(np.argsort(axes)) if marked else None, low, high


def find_nodata(samples: np.ndarray, nodata: np.generic | None) -> np.ndarray | None:
    """The mask alone."""
    return survey_nodata(samples, nodata)[0]


class Errors(NamedTuple):
    power: float  # the summed squares of the valid samples
    error: float  # and of their errors
    largest: float


def measure_errors(original: np.ndarray, rebuilt: np.ndarray, nodata: np.generic | None) -> Errors:
    return Errors(
        *measure(_flat(original, original), _flat(rebuilt, original), *_rule(original.dtype, nodata))
    )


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
