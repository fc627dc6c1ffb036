"""Marking a strip's samples, a bit for each in the order that they lie: no-data, wild or saturated ones."""

import math
from typing import NamedTuple

import numpy as np

from ..cube.interleave import AXES, as_stored, interleave_of
from ..cube.nodata import limits
from ..kernels.simd.vectors import LANES
from ..kernels.statistics import survey
from .grid import Extent
from .verbatim import Verbatim

_SPARSE = 64  # one word of marks in so many, under which they are listed and not unpacked


def pack_marks(marked: np.ndarray) -> np.ndarray:
    """16 to a word. The bits after the last sample are set."""
    marks = np.zeros(-(-marked.size // LANES), "<u2")
    marks.view(np.uint8)[: -(-marked.size // 8)] = np.packbits(marked, axis=None, bitorder="little")
    marks[-1] |= 0xFFFF << (marked.size - 1) % LANES + 1 & 0xFFFF
    return marks


def verbatim_of(strip: np.ndarray, interleave: str, marks: np.ndarray) -> Verbatim | None:
    """The marked samples, if there are any."""
    axes, words = AXES[interleave], np.flatnonzero(marks != 0)
    shape = strip.transpose(axes).shape
    if len(words) * _SPARSE > len(marks):
        marked = np.unpackbits(marks.view(np.uint8), count=strip.size, bitorder="little").view(bool)
        return Verbatim.of_mask(strip, marked.reshape(shape).transpose(np.argsort(axes)))
    word, lane = np.nonzero(marks[words, None] >> np.arange(LANES) & 1)
    places = words[word] * LANES + lane
    line, sample, band = np.array(np.unravel_index(places[places < strip.size], shape))[np.argsort(axes)]
    pixels, row = np.unique(line * strip.shape[1] + sample, return_inverse=True)
    patterns = np.zeros((len(pixels), strip.shape[2]), bool)
    patterns[row, band] = True
    return Verbatim.of(strip, pixels, patterns)


class Survey(NamedTuple):
    verbatim: Verbatim | None
    extent: Extent | None  # of the other samples, if there are any
    power: float  # their summed squares


def survey_strip(strip: np.ndarray, nodata: np.generic | None, lowest: float, largest: float) -> Survey:
    """Set apart the samples that are `nodata`, or not from `lowest` to `largest`."""
    interleave, fill = interleave_of(strip), math.inf if nodata is None else float(nodata)
    flat = as_stored(strip, interleave, strip.dtype.newbyteorder("=")).ravel()
    marks, whole = np.empty(-(-len(flat) // LANES), np.uint16), len(flat) // LANES * LANES
    low, high, power = survey(flat[:whole], fill, lowest, largest, marks)
    if whole < len(flat):
        with np.errstate(invalid="ignore"):  # a signalling NaN
            last = flat[whole:].astype(np.float64)
        valid = (last >= lowest) & (last <= largest) & (last != fill)
        marks[-1], last = ~valid @ (1 << np.arange(len(last))), last[valid]
        low, high, power = last.min(initial=low), last.max(initial=high), power + last @ last
    extent = Extent(float(low) + 0.0, float(high) + 0.0) if low <= high else None  # with no negative zero
    return Survey(verbatim_of(strip, interleave, marks) if marks.any() else None, extent, float(power))


def restore_nodata(
    strip: np.ndarray, nodata: np.generic | None, extent: Extent, lists: list[Verbatim]
) -> None:
    """Move rebuilt samples off the no-data value, and then put in the verbatim ones."""
    if (
        nodata is not None
        and extent.smallest <= float(nodata) <= extent.largest
        and (hits := strip == nodata).any()
    ):
        np.copyto(strip, _beside(nodata, nodata != limits(strip.dtype)[1]), where=hits)
    for verbatim in lists:
        verbatim.apply(strip)


def _beside(nodata: np.generic, above: bool) -> np.ndarray:
    sample = np.array(nodata)
    if sample.dtype.kind == "f":
        return np.nextafter(sample, np.array(math.inf if above else -math.inf, sample.dtype))
    return np.array(int(sample) + (1 if above else -1), sample.dtype)
