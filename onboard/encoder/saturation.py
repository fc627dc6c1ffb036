"""A strip's saturated samples, which travel verbatim, and the range of the others."""

import math
from typing import NamedTuple

import numpy as np

from ...common.codec.blocks import SIDE
from ...common.codec.grid import Extent
from ...common.codec.verbatim import Verbatim
from .segment import Segment

_LEAST_DEPTH = 8  # bits of a converter
_FEW = 1e-4  # of a strip's samples, which cost too little to ask whether they pile up
_LOOKED_AT = 1024  # pixels
_PILE = 2  # times as many as have the value below


class Range(NamedTuple):
    extent: Extent
    saturated: Verbatim | None = None


def is_full_scale(value: float) -> bool:
    return value >= 2**_LEAST_DEPTH - 1 and math.frexp(value + 1)[0] == 0.5 and value < 2**32


def saturation_level(segment: Segment, extent: Extent) -> float | None:
    """From which samples with this range may be saturated."""
    if (given := segment.settings.saturation) is None:
        return extent.largest if is_full_scale(extent.largest) else None
    return given if extent.largest >= given else None


def set_saturated_apart(
    segment: Segment, index: int, extent: Extent, pixels: np.ndarray | None = None, others: float = -math.inf
) -> Range:
    """Of a strip with this range. If only some `pixels` can be saturated, `others` is the rest's most."""
    if (level := saturation_level(segment, extent)) is None:
        return Range(extent)
    strip = segment.strips[index]
    pixels = np.flatnonzero(~strip.absent) if pixels is None else pixels
    samples = segment.gather(pixels[None] + index * segment.header.strip_lines * segment.lines.shape[1])
    marked = samples >= (np.float64(level) if samples.dtype.kind == "f" else math.ceil(level))
    rest = ~marked
    if strip.nodata:
        marked, rest = np.array([marked, rest]) & segment.is_valid(samples)
    least = samples.dtype.type(extent.smallest)
    rows, largest = marked.any(1), max(others, float(np.where(rest, samples, least).max(initial=least)))
    if not (saturated := Verbatim.of(strip.samples, pixels[rows], marked[rows])):
        return Range(extent)
    is_doubtful = segment.settings.saturation is None and saturated.count > _FEW * strip.samples.size
    if (
        is_doubtful
        and largest == level - 1
        and saturated.count < _PILE * np.count_nonzero(strip.samples == level - 1)
    ):
        return Range(extent)
    is_told_apart = not segment.grid.fine or segment.header.fidelity.mode.has_residual  # from the value below
    if samples.dtype.kind != "f" and extent.smallest < level and is_told_apart:
        largest = math.ceil(level) - 1  # a residual codes them clipped, which is dear far from their base
    return Range(Extent(extent.smallest, largest + 0.0), saturated)


def saturated_bytes(segment: Segment) -> int:
    """Of its lists of them, if they are enough to show in a few of its pixels."""
    pixels, given = segment.gather(segment.spread_pixels(_LOOKED_AT, SIDE)), segment.settings.saturation
    largest = float(pixels.max(initial=0, where=segment.is_valid(pixels)))
    if not (is_full_scale(largest) if given is None else largest >= given):
        return 0
    extents = [(strip.survey or segment.survey(strip.samples)).extent for strip in segment.strips]
    lists = (set_saturated_apart(segment, index, own).saturated for index, own in enumerate(extents) if own)
    return sum(len(own.packed) for own in lists if own)
