"""A strip's saturated samples, which travel verbatim, and the range of the others."""

import math
from typing import NamedTuple

import numpy as np

from ...common.codec.blocks import SIDE
from ...common.codec.grid import Extent
from ...common.codec.marks import survey_strip
from ...common.codec.verbatim import Verbatim
from .segment import Segment, Strip

_LEAST_DEPTH = 8  # bits of a converter
_FEW = 1e-4  # of a strip's samples, which cost too little to ask whether they pile up
_LOOKED_AT = 1024  # pixels
_PILE = 2  # times as many as have the value below


class Range(NamedTuple):
    extent: Extent
    saturated: Verbatim | None = None


def is_full_scale(value: float) -> bool:
    return value >= 2**_LEAST_DEPTH - 1 and math.frexp(value + 1)[0] == 0.5 and value < 2**32


def set_saturated_apart(segment: Segment, strip: Strip, extent: Extent) -> Range:
    """`extent` is that of all its valid samples."""
    given = segment.settings.saturation
    level = extent.largest if given is None else given
    if extent.largest < level or (given is None and not is_full_scale(level)):
        return Range(extent)
    samples = strip.samples
    below = math.ceil(level) - 1 if samples.dtype.kind != "f" else math.nextafter(level, -math.inf)
    if strip.nodata:
        saturated = Verbatim.of_mask(samples, segment.is_valid(samples) & (samples > np.float64(below)))
        rest = survey_strip(samples, segment.nodata, segment.tame[0], below).extent
    else:
        saturated, rest, _ = survey_strip(samples, None, -math.inf, below)
    if not saturated:
        return Range(extent)
    is_doubtful = (
        given is None and saturated.count > _FEW * samples.size and rest and rest.largest == level - 1
    )
    if is_doubtful and saturated.count < _PILE * np.count_nonzero(samples == level - 1):
        return Range(extent)
    return Range(rest or Extent(extent.smallest, extent.smallest), saturated)


def saturated_bytes(segment: Segment) -> int:
    """Of its lists of them, if they are enough to show in a few of its pixels."""
    pixels, given = segment.gather(segment.spread_pixels(_LOOKED_AT, SIDE)), segment.settings.saturation
    largest = float(pixels.max(initial=0, where=segment.is_valid(pixels)))
    if not (is_full_scale(largest) if given is None else largest >= given):
        return 0
    extents = [(strip, (strip.survey or segment.survey(strip.samples)).extent) for strip in segment.strips]
    lists = (set_saturated_apart(segment, strip, extent).saturated for strip, extent in extents if extent)
    return sum(len(own.packed) for own in lists if own)
