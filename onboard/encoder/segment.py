"""A segment's samples made ready for coding: its strips, what they set apart, and its grid."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.base.threads import Workers
from ...common.codec.blocks import NO_GROUPS, SIDE, Fold, Groups, groups_of
from ...common.codec.grid import MAX_EXPONENT, REACH, Extent, Grid
from ...common.codec.marks import Survey, survey_strip
from ...common.codec.strip_body import pack_mask
from ...common.codec.verbatim import Verbatim
from ...common.container.header import Header
from ...common.cube.interleave import as_bits, empty_cube, interleave_of, working_type
from ...common.cube.nodata import WILD_SPANS, fill_of, holds_data, largest_valid, limits, tame_range
from ...common.fidelity import Mode
from ...common.kernels.statistics import gather_runs
from ..settings import Settings
from .effort import EFFORTS
from .layout import mask_thresholds

_GOLDEN = (math.sqrt(5) - 1) / 2
_LATTICE_PIXELS = 512
_FEWEST_FOR_LATTICE = 256  # values, under which they may share a power of two by chance
_WILD_SHARE = 0.5  # of a rate, that wild samples may take. Past it they are too many to be mishaps.


@dataclass(frozen=True)
class Strip:
    samples: np.ndarray
    nodata: Verbatim | None = None  # with the wild samples
    mask: np.ndarray | None = None
    survey: Survey | None = None  # None where narrow samples have no no-data value, which saves a pass

    @cached_property
    def absent(self) -> np.ndarray:
        return self.nodata.whole if self.nodata else np.zeros(self.samples.shape[:2], bool)

    @cached_property
    def unclear(self) -> np.ndarray:
        return self.absent if self.mask is None else self.absent | self.mask

    @cached_property
    def pixels(self) -> int:
        """That are clear: neither absent nor masked."""
        return int(self.unclear.size - np.count_nonzero(self.unclear))

    @cached_property
    def packed_mask(self) -> bytes:
        return b"" if self.mask is None else pack_mask(self.mask)

    @property
    def has_partial_pixels(self) -> bool:
        return bool(self.nodata and self.nodata.partial.any())

    def groups(self, fold: Fold, masked: bool = False) -> Groups:
        """Of the clear pixels, or of the masked ones."""
        if not masked:
            return groups_of(self.samples.shape, fold, self.unclear)
        return (
            NO_GROUPS if self.mask is None else groups_of(self.samples.shape, fold, self.absent | ~self.mask)
        )


class Segment:
    def __init__(
        self, lines: np.ndarray, mask: np.ndarray | None, header: Header, settings: Settings, workers: Workers
    ) -> None:
        self.header, self.settings, self.workers = header, settings, workers
        self.effort, self.nodata = EFFORTS[settings.effort], fill_of(header.nodata, header.dtype)
        if self.nodata is not None and not np.isfinite(self.nodata):  # which is no data anyway
            self.nodata = None
        if header.rates and header.fidelity.mode.has_residual:
            self.effort = self.effort.under_a_residual()
        self.lines = _ready(lines)
        self.bands = lines.shape[2]
        self._mask = self._find_mask(mask)
        self.strips = self._cut_tame()
        self.pixels = sum(strip.pixels for strip in self.strips)
        self.present = sum(int(np.count_nonzero(~strip.absent)) for strip in self.strips)
        self.grid = Grid.of(header.dtype, []) if header.dtype.itemsize <= 2 else self._fit_grid()

    def _find_mask(self, given: np.ndarray | None) -> np.ndarray | None:
        masks = [] if given is None else [np.asarray(given, bool)]
        if thresholds := mask_thresholds(self.header.fields, self.bands, self.settings):
            planes = ((self.lines[..., band], np.float64(value)) for band, value in thresholds)
            masks.append(
                np.all([holds_data(own, self.header.nodata) & (own > value) for own, value in planes], 0)
            )
        return np.any(masks, 0) if masks else None

    def _cut_tame(self) -> list[Strip]:
        low, high = tame_range(self.lines, self.header.nodata)
        fidelity, top = self.header.fidelity, math.nextafter(largest_valid(self.lines.dtype), 0)
        room = _WILD_SHARE * fidelity.value * self.lines.size / 8 if fidelity.mode == Mode.RATE else math.inf
        while True:
            self.tame = max(low, -top), min(high, top)
            strips = self.workers.all(self._strip_at, range(0, len(self.lines), self.header.strip_lines))
            runs = sum(len(strip.nodata.values) for strip in strips if strip.nodata)
            if runs * self.lines.itemsize <= room or self.tame == (-top, top):
                return strips
            low, high = low - WILD_SPANS * (high - low), high + WILD_SPANS * (high - low)

    def _strip_at(self, start: int) -> Strip:
        own = slice(start, start + self.header.strip_lines)
        samples, mask = (
            self.lines[own],
            None if self._mask is None or not self._mask[own].any() else self._mask[own],
        )
        if self.nodata is None and samples.itemsize <= 2:
            return Strip(samples, None, mask)
        survey = self.survey(samples)
        return Strip(samples, survey.verbatim, mask, survey)

    def survey(self, samples: np.ndarray) -> Survey:
        return survey_strip(samples, self.nodata, *self.tame)

    def is_valid(self, samples: np.ndarray) -> np.ndarray:
        low, high = np.array(self.tame)
        return holds_data(samples, self.header.nodata) & (samples >= low) & (samples <= high)

    @property
    def has_partial_pixels(self) -> bool:
        return any(strip.has_partial_pixels for strip in self.strips)

    @cached_property
    def samples_by_band(self) -> np.ndarray:
        """How many of the clear pixels have each band, and at least 1."""
        counts = np.full(self.bands, self.pixels)
        for strip in self.strips:
            if strip.nodata and strip.has_partial_pixels:
                spans = strip.nodata.by_pixel(np.arange(1, len(strip.nodata.spans) + 1))[~strip.unclear]
                counts -= (
                    np.bincount(spans, minlength=len(strip.nodata.spans) + 1)[1:] @ strip.nodata.patterns
                )
        return counts.clip(1)

    @cached_property
    def power(self) -> float:
        """The summed squares of the valid samples of the clear pixels."""

        def of_strip(strip: Strip) -> float:
            if strip.mask is None:
                return (strip.survey or self.survey(strip.samples)).power
            return self.survey(strip.samples[~strip.mask][None]).power if strip.pixels else 0.0

        return sum(self.workers.all(of_strip, self.strips))

    def spread_pixels(self, count: int, run: int) -> np.ndarray:
        """(run, pixel): the numbers of about so many pixels from all over, or of all that are present."""
        whole = self.present == self.lines.shape[0] * self.lines.shape[1]
        ranks = np.arange(self.present)[:, None]
        if self.present > count + run:
            ranks = spread(count // run, self.present // run)[:, None] * run + np.arange(run)
        return ranks if whole else np.flatnonzero(~np.concatenate([own.absent for own in self.strips]))[ranks]

    def gather(self, numbers: np.ndarray) -> np.ndarray:
        """(pixel, band): the samples of pixels that are given by number, in rows."""
        pixels = np.empty((*numbers.shape, self.bands), self.lines.dtype)
        gather_runs(as_bits(self.lines), *np.divmod(numbers, self.lines.shape[1]), as_bits(pixels))
        return pixels.reshape(-1, self.bands)

    def _fit_grid(self) -> Grid:
        extents = [strip.survey.extent for strip in self.strips if strip.survey and strip.survey.extent]
        if not extents:
            return Grid(0, 0, 0, 0)
        low, high = Extent(min(own.smallest for own in extents), max(own.largest for own in extents))
        values = self.gather(self.spread_pixels(_LATTICE_PIXELS, SIDE))
        unit, precision = _lattice(np.append(values[self.is_valid(values)], [low, high]), self.lines.dtype)
        span = max(high - low, max(-low, high) * 2.0**-30, 2.0**-MAX_EXPONENT)
        exponent = max(math.frexp(span / REACH)[1], unit, -MAX_EXPONENT)
        first, last = (math.floor(math.ldexp(value, -exponent) + 0.5) for value in (low, high))
        offset = (first + last) // 2
        return Grid(exponent, offset, first - offset, last - offset, min(exponent - unit, 64), precision)

    def as_samples(self, values: np.ndarray) -> np.ndarray:
        """From the grid."""
        grid, dtype = self.grid, self.lines.dtype
        whole = np.rint(values).clip(grid.low, grid.high)
        return np.asarray(
            whole if grid.is_narrow else ((whole + np.float64(grid.offset)) * grid.step).clip(*limits(dtype)),
            dtype,
        )

    def spread_blocks(self, count: int, fold: Fold, scores: np.ndarray | None) -> Groups:
        """About so many from all over, as is each group of them. They are clear, if any pixel is.

        With `scores` for the pixels of an only strip, they come from all over those instead.
        """
        groups = [strip.groups(fold, not self.pixels) for strip in self.strips]
        ends, blocks = np.cumsum([sum(own.blocks) for own in groups]), []
        chosen = spread(min(count, ends[-1]), ends[-1])
        if scores is not None:
            sums = np.append(scores, 0)[groups[0].pixels].sum((1, 2)).ravel()
            chosen = np.argsort(sums[: ends[0]], kind="stable")[chosen]
        for block, strip in zip(
            chosen.tolist(), np.searchsorted(ends, chosen, "right").tolist(), strict=True
        ):
            group, lane = divmod(block - ends[strip] + sum(groups[strip].blocks), SIDE)
            pixels = groups[strip].pixels[group, :, :, lane]
            blocks.append(
                np.where(pixels < 0, -1, pixels + strip * self.header.strip_lines * self.lines.shape[1])
            )
        count = -(-len(blocks) // SIDE)
        interleaved = [block for first in range(count) for block in blocks[first::count]]
        return Groups(np.array(interleaved), self.lines.shape[1])


def spread(count: int, among: int) -> np.ndarray:
    """One number from each of `count` equal parts of a range, without a period that data could share."""
    edges = np.arange(count + 1) * among // max(count, 1)
    return edges[:-1] + (np.diff(edges) * ((np.arange(count) + 1) * _GOLDEN % 1)).astype(np.int64)


def _ready(lines: np.ndarray) -> np.ndarray:
    """As kernels take it: aligned, and with no negative stride, and with samples or bands side by side."""
    lines, dtype = np.asarray(lines), working_type(lines.dtype)
    usable = (
        lines.dtype == dtype
        and lines.flags.aligned
        and all(n >= 0 and n % dtype.itemsize == 0 for n in lines.strides)
    )
    if not usable or dtype.itemsize not in lines.strides[1:]:
        copy = empty_cube(lines.shape, dtype, interleave_of(lines))
        copy[:], lines = lines, copy
    lines = lines.view()
    lines.flags.writeable = False
    return lines


def _lattice(values: np.ndarray, dtype: np.dtype) -> tuple[int, int]:
    """The exponent of the largest power of two that divides all values, and their bits below the highest."""
    if dtype.kind != "f":
        return 0, 52
    fractions, exponents = np.frexp(values[values != 0])
    if len(fractions) < _FEWEST_FOR_LATTICE:
        return np.finfo(dtype).minexp - np.finfo(dtype).nmant, np.finfo(dtype).nmant
    whole = np.ldexp(fractions, 53).astype(np.int64)
    zeros = np.frexp(whole & -whole)[1] - 1
    return int((exponents - 53 + zeros).min()), 52 - int(zeros.min())
