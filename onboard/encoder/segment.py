"""A segment made ready for coding: its strips, their no-data, its grid and its spectrum."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.base.threads import Workers
from ...common.codec.blocks import SIDE, Groups, groups_of
from ...common.codec.grid import MAX_EXPONENT, REACH, Grid
from ...common.codec.masks import find_nodata, measure_errors, nodata_sample, survey_nodata
from ...common.codec.verbatim import Verbatim
from ...common.container.header import Header
from ...common.cube.interleave import as_bits, empty_cube, interleave_of, working_type
from ...common.cube.nodata import limits
from ...common.kernels.pixels import gather_runs
from ..settings import Effort
from .klt import Klt, one_blas_thread

_GOLDEN = (math.sqrt(5) - 1) / 2
_CHUNK_RUNS = 64
_RARE_PIXELS, _RARE_BANDS = 256, 12
_MOST_PARTIAL_PIXELS = 1 << 16


@dataclass(frozen=True)
class Strip:
    samples: np.ndarray
    nodata: Verbatim | None = None
    low: float = math.inf  # of the valid samples, if they are wider than 16 bits
    high: float = -math.inf

    @classmethod
    def of(cls, samples: np.ndarray, nodata: np.generic | None, mask: np.ndarray | None = None) -> "Strip":
        found, low, high = None, math.inf, -math.inf
        if nodata is not None or samples.itemsize > 2:
            found, low, high = survey_nodata(samples, nodata)
        mask = found if mask is None else mask if found is None else found | mask
        return cls(samples, None if mask is None else Verbatim.of(samples, mask), low, high)

    @property
    def absent(self) -> np.ndarray:
        return self.nodata.whole if self.nodata else np.zeros(self.samples.shape[:2], bool)

    @cached_property
    def pixels(self) -> int:
        return int(self.absent.size - self.absent.sum())

    def groups(self, fold: bool = True) -> Groups:
        return groups_of(self.samples.shape, fold, self.nodata.whole if self.nodata else None)


class Segment:
    def __init__(self, lines: np.ndarray, header: Header, effort: Effort, workers: Workers) -> None:
        self.header, self.workers = header, workers
        self.nodata = nodata_sample(header.nodata, header.dtype)
        self.lines = _ready(lines)
        starts = range(0, len(lines), header.strip_lines)
        self.strips = workers.all(
            lambda at: Strip.of(self.lines[at : at + header.strip_lines], self.nodata), starts
        )
        self.pixels = sum(strip.pixels for strip in self.strips)
        # In a small lossy scene, fitting the spectrum would take most of the time.
        hurried = len(self.strips) == 1 and header.fidelity.mode in ("rate", "snr") and not effort.searches
        self._runs = self._choose_runs(effort.sample_pixels * (3 if hurried else 16) // 16)
        self.grid = Grid.of(header.dtype, []) if header.dtype.itemsize <= 2 else self._fit_grid()

    def _choose_runs(self, pixels: int) -> np.ndarray:
        """Pixels from all over the segment. They come in runs, which cost little in any interleave."""
        present = np.flatnonzero(~np.concatenate([strip.absent for strip in self.strips]))
        self._rare = present[:0]
        if len(present) <= pixels + _RARE_PIXELS:
            return np.resize(present, (-(-len(present) // SIDE), SIDE))
        if len(self.strips) > 1:
            return present[spread(pixels // SIDE, len(present) // SIDE)[:, None] * SIDE + np.arange(SIDE)]
        # One strip fits in the cache. So scattered pixels cost no more, and nor does a look for rare ones.
        if not self._has_partial_pixels:
            some = np.moveaxis(self.lines, 2, 0)[:: self.lines.shape[2] // _RARE_BANDS + 1]
            ranks = _rarest(some.reshape(len(some), -1).take(present, 1))
            self._rare, present = present[ranks], np.delete(present, ranks)
        return present[spread(pixels, len(present))].reshape(-1, SIDE)

    def fit_all_pixels(self) -> bool:
        """Fit the spectrum again, so that it has the rare materials too. Gives whether that is a change."""
        before = len(self._runs)
        self._runs = self._choose_runs(_MOST_PARTIAL_PIXELS if self._has_partial_pixels else self.pixels)
        if changes := len(self._runs) > before:
            del self.spectrum
        return changes

    @property
    def _has_partial_pixels(self) -> bool:
        return any(strip.nodata and strip.nodata.partial.any() for strip in self.strips)

    def gather(self, runs: np.ndarray) -> np.ndarray:
        """The samples of pixels that are given by number, 16 to a row."""
        pixels = np.empty((*runs.shape, self.lines.shape[2]), self.lines.dtype)
        gather_runs(as_bits(self.lines), *np.divmod(runs, self.lines.shape[1]), as_bits(pixels))
        return pixels

    def some_pixels(self) -> np.ndarray:
        """A few hundred from all over, on the grid."""
        runs = np.resize(self._runs[:: len(self._runs) // 257 + 1, 0], (SIDE, SIDE))
        return self.grid.place(self.gather(runs).reshape(runs.size, -1)).astype(np.float32, copy=False)

    def _fit_grid(self) -> Grid:
        low, high = min(strip.low for strip in self.strips), max(strip.high for strip in self.strips)
        if low > high:
            return Grid(0, 0, 0, 0)
        values = self.gather(self._runs[:: len(self._runs) // 32 + 1])
        mask = find_nodata(values, self.nodata)
        values = (values.ravel() if mask is None else values[~mask]).astype(np.float64)
        unit, precision = _lattice(np.append(values, [low, high]), self.lines.dtype)
        if self.header.fidelity.mode in ("lossless", "max_error"):
            # A few wild samples must not coarsen the grid. They go verbatim instead.
            bottom, top = np.quantile(
                values[:: len(values) // 4096 | 1], [0.01, 0.99], method="nearest"
            ).tolist()
            if top > bottom:
                low, high = max(low, bottom - 256 * (top - bottom)), min(high, top + 256 * (top - bottom))
        span = max(high - low, max(-low, high) * 2.0**-30, 2.0**-MAX_EXPONENT)
        exponent = max(math.frexp(span / REACH)[1], unit, -MAX_EXPONENT)
        first, last = (math.floor(math.ldexp(value, -exponent) + 0.5) for value in (low, high))
        offset = (first + last) // 2
        return Grid(exponent, offset, first - offset, last - offset, min(exponent - unit, 64), precision)

    @cached_property
    def spectrum(self) -> Klt:
        bands = self.lines.shape[2]
        if not self.pixels:
            return Klt(np.zeros(bands), np.zeros(0), np.zeros((bands, 0)))
        with one_blas_thread():
            if self.pixels > bands and not self._has_partial_pixels:
                return self._fit_whole_pixels()
            samples = self.gather(self._runs).reshape(1, -1, bands)[:, : self.pixels]
            mask = find_nodata(samples, self.nodata)
            samples, missing = samples[0], np.zeros(samples.shape[1:], bool) if mask is None else mask[0]
            pixels = self.grid.place(np.where(missing, 0, samples)).astype(np.float64)
            mean = pixels.sum(0, where=~missing) / np.maximum((~missing).sum(0), 1)
            spectrum = _fit(np.where(missing, mean, pixels))
            for _ in range(3 if missing[:, spectrum.varies].any() else 0):
                spectrum = _fit(spectrum.infer(pixels, missing))
            return spectrum

    def _fit_whole_pixels(self) -> Klt:
        def placed(runs: np.ndarray) -> np.ndarray:
            return self.grid.place(self.gather(runs).reshape(runs.size, -1))

        def moments(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            pixels = placed(runs)
            pixels -= guess
            return np.ones(len(pixels), pixels.dtype) @ pixels, pixels.T @ pixels

        guess = np.rint(placed(self._runs[:: len(self._runs) // 16 + 1]).mean(0))
        mean, products = np.zeros(len(guess)), np.zeros((len(guess), len(guess)))
        chunks = np.array_split(self._runs, -(-len(self._runs) // _CHUNK_RUNS))
        weights = [(1 - len(self._rare) / self.pixels) / self._runs.size] * len(chunks)
        if len(self._rare):
            chunks, weights = [*chunks, self._rare.reshape(-1, SIDE)], [*weights, 1 / self.pixels]
        for weight, (own_sums, own_products) in zip(
            weights, self.workers.stream(moments, chunks), strict=True
        ):
            mean += np.float64(weight) * own_sums
            products += np.float64(weight) * own_products
        return Klt.of(guess + mean, products - np.outer(mean, mean))

    def filled(self, strip: Strip) -> np.ndarray:
        """A strip in which a pixel that lacks some bands has the likeliest values there."""
        if not (nodata := strip.nodata) or not nodata.partial.any():
            return strip.samples
        filled, spectrum = strip.samples.copy("K"), self.spectrum
        patterns = nodata.patterns & nodata.partial[:, None]
        for band in np.flatnonzero(patterns.any(0) & ~spectrum.varies):
            np.copyto(
                filled[..., band],
                self._as_samples(spectrum.mean[band]),
                where=nodata.by_pixel(patterns[:, band]),
            )
        spans = nodata.by_pixel((patterns & spectrum.varies).any(1) * np.arange(1, len(patterns) + 1))
        pixels, missing = filled[spans > 0], patterns[spans[spans > 0] - 1]
        likely = spectrum.infer(self.grid.place(np.where(missing, 0, pixels)), missing)
        pixels[missing] = self._as_samples(likely[missing])
        filled[spans > 0] = pixels
        return filled

    def _as_samples(self, values: np.ndarray) -> np.ndarray:
        grid, dtype = self.grid, self.lines.dtype
        return np.asarray(
            ((np.rint(values).clip(grid.low, grid.high) + grid.offset) * grid.step).clip(*limits(dtype)),
            dtype,
        )

    def probe(self, count: int) -> Strip:
        """About `count` blocks from all over the segment, as a strip of their own."""
        if len(self.strips) == 1 and self.pixels <= count * SIDE**2:
            return self.strips[0]
        groups = [strip.groups() for strip in self.strips]
        ends = np.cumsum([sum(own.blocks) for own in groups])
        blocks = []
        for block in spread(min(count, ends[-1]), ends[-1]):
            strip = np.searchsorted(ends, block, "right")
            group, lane = divmod(block - ends[strip] + sum(groups[strip].blocks), SIDE)
            pixels = groups[strip].pixels[group, :, :, lane]
            blocks.append(
                np.where(pixels < 0, -1, pixels + strip * self.header.strip_lines * self.lines.shape[1])
            )
        # Dealt out like cards, so that each group comes from all over too.
        hands = -(-len(blocks) // SIDE)
        runs = np.concatenate([block for hand in range(hands) for block in blocks[hand::hands]])
        samples, holes = self.gather(np.where(runs < 0, runs.max(), runs)), runs[..., None] < 0
        return Strip.of(samples, self.nodata, np.broadcast_to(holes, samples.shape) if holes.any() else None)

    def power(self) -> float:
        return sum(
            self.workers.all(
                lambda own: measure_errors(own.samples, own.samples, self.nodata).power, self.strips
            )
        )


def spread(count: int, among: int) -> np.ndarray:
    """One number from each of `count` equal parts of a range, without a period that data could share."""
    edges = np.arange(count + 1) * among // max(count, 1)
    return edges[:-1] + (np.diff(edges) * ((np.arange(count) + 1) * _GOLDEN % 1)).astype(np.int64)


def _rarest(bands: np.ndarray) -> np.ndarray:
    """Of pixels given as (band, pixel), those with the highest RX anomaly score."""
    values = bands / (np.float64(1e-300) + np.abs(bands).max()) if bands.dtype.kind == "f" else bands
    values = values.astype(np.float32)
    values -= values.mean(1, keepdims=True)
    with one_blas_thread():
        variances, vectors = np.linalg.eigh(values @ values.T)
        white = (vectors / np.sqrt(np.maximum(variances, 1e-6 * variances[-1] + 1e-30))).T @ values
    return np.argpartition(np.einsum("bp,bp->p", white, white), -_RARE_PIXELS)[-_RARE_PIXELS:]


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


def _fit(pixels: np.ndarray) -> Klt:
    if len(pixels) <= pixels.shape[1]:
        return Klt.of_few(pixels)
    return Klt.of(pixels.mean(0), np.atleast_2d(np.cov(pixels.T, bias=True)))


def _lattice(values: np.ndarray, dtype: np.dtype) -> tuple[int, int]:
    """The exponent of the largest power of two that divides all values, and their bits below the highest."""
    if dtype.kind != "f":
        return 0, 52
    fractions, exponents = np.frexp(values[values != 0])
    if len(fractions) < 256:  # too few to go by
        return np.finfo(dtype).minexp - np.finfo(dtype).nmant, np.finfo(dtype).nmant
    whole = np.ldexp(fractions, 53).astype(np.int64)
    zeros = np.frexp(whole & -whole)[1] - 1
    return int((exponents - 53 + zeros).min()), 52 - int(zeros.min())
