"""Gains and offsets from the scene itself.

Light lies near a subspace of few dimensions across the bands, and changes from line to line. A pattern
does neither: it points everywhere, and stays.
"""

from dataclasses import dataclass

import numpy as np

from ....common.codec.pattern import Pattern
from ..klt import strongest_directions
from ..saturation import is_full_scale
from ..segment import Segment, spread
from .correction import DIMMEST

SURVEY_LINES = 4
_RANK = 16  # of the light's subspace, at most
_BANDS_PER_RANK = 4
_INSTRUMENTS = 4  # components that the gains are regressed on
_COLUMNS = 16  # read at a time, which stay in the cache
_GAIN_SPREAD = 0.05  # expected, towards which gains are shrunk where the light hardly changes
_MOST_GAIN = 8.0
_OUTLYING = 8  # deviations, from which an element is kept from misleading the fit of its column
_SMOOTHING = 12  # frequencies on each side, over which a spectrum across the track is averaged
_FEWEST_PIXELS = 8  # of a column
_MOST_REFITTED = 256  # hot elements
_HOT_DOUBT = 1e5  # summed squared steps of light that a hot element must see for its gain to leave 1
_MOST_HOT = 3  # saturated samples of a pixel, up to which they are blamed on hot elements and not on light


def read_lines(segment: Segment, lines: np.ndarray, columns: slice) -> tuple[np.ndarray, np.ndarray]:
    """(line, sample, band) on the grid, and which pixels are whole. An element that never has data is 0."""
    samples = segment.lines[lines, columns]
    if not any(strip.nodata for strip in segment.strips):
        return _placed(segment, samples), np.ones(samples.shape[:2], bool)
    missing = ~segment.is_valid(samples)
    whole = ~(missing & ~missing.all(0)).any(2) & ~missing.all(2)
    return _placed(segment, np.where(missing, 0, samples)) * ~missing, whole


def _placed(segment: Segment, samples: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(segment.grid.place(samples), np.float32)


@dataclass(frozen=True)
class Stripes:
    """What a few lines hold outside the light's subspace."""

    mean: np.ndarray
    variances: np.ndarray  # of the subspace's components
    residuals: np.ndarray  # (line, sample, band)
    share: float  # of the pixels, that count

    @classmethod
    def of(cls, pixels: np.ndarray, whole: np.ndarray) -> "Stripes":
        flat, kept = pixels.reshape(-1, pixels.shape[2]), whole.ravel().astype(np.float32)
        mean = kept @ flat / kept.sum()
        centred = flat - mean if whole.all() else (flat - mean) * kept[:, None]
        directions = strongest_directions(centred, _rank(flat), 1)
        scores = centred @ directions
        centred -= scores @ directions.T
        variances = np.linalg.eigvalsh((scores.T @ scores).astype(np.float64)).clip(0) / kept.sum()
        return cls(mean, variances, centred.reshape(pixels.shape), float(kept.mean()))

    def energies(self, evenly: bool) -> tuple[float, float]:
        """A sample's variance that stays from line to line, and the rest. `evenly` counts all bands alike."""
        residuals = self.residuals
        if evenly:
            squares = np.einsum("lsb,lsb->b", residuals, residuals) + np.float32(residuals[..., 0].size / 12)
            residuals = residuals * np.sqrt(np.median(squares) / squares)
        flat = residuals.reshape(len(residuals), -1)
        products = np.array(
            [
                [one @ other for other in flat[: at + 1]] + [0] * (len(flat) - at - 1)
                for at, one in enumerate(flat)
            ]
        )
        products /= flat.shape[1] * self.share
        # The median, since two lines may be alike by chance.
        lasting = max(float(np.median(products[np.tril_indices(len(flat), -1)])), 0)
        return lasting, max(float(products.diagonal().mean()) - lasting, 0)


def _rank(pixels: np.ndarray) -> int:
    return max(min(_RANK, min(pixels.shape) // _BANDS_PER_RANK), 1)


@dataclass(frozen=True)
class Estimate:
    pattern: Pattern
    noise: np.ndarray  # (band,): the RMS of a sample outside the subspace, in the samples' units
    spreads: np.ndarray  # (band,): of the light, likewise
    lines: int  # that it was fitted to


def estimate_pattern(segment: Segment, pixels: np.ndarray, whole: np.ndarray, count: int) -> Estimate | None:
    """From so many lines of a segment, given a few others as `read_lines` gives them."""
    changes = (pixels[1:] - pixels[:-1])[whole[1:] & whole[:-1]]  # which are free of the offsets
    if len(changes) < _RANK * _BANDS_PER_RANK:
        return None
    directions = strongest_directions(changes, _rank(changes), 2)
    scores = changes @ directions
    noise = np.square(changes - scores @ directions.T).mean(0) / 2 + 1 / 12
    directions = (directions @ np.linalg.eigh(scores.T.astype(np.float64) @ scores)[1][:, ::-1]).astype(
        np.float32
    )
    lines = spread(min(count, len(segment.lines)), len(segment.lines))
    instruments = np.ascontiguousarray(directions[:, :_INSTRUMENTS])
    parts = [_moments(segment, lines, at, instruments) for at in range(0, pixels.shape[1], _COLUMNS)]
    moments, counts = (np.concatenate(own) for own in zip(*parts, strict=True))
    if not (seen := counts >= _FEWEST_PIXELS).any():
        return None
    pivots = np.median(moments[seen, 0][:: max(seen.sum() // 32, 1)], 0)
    moments[:, 0] -= pivots
    moments[~seen] = moments[seen].mean(0)
    doubt = (noise / np.maximum(counts, 1)[:, None] / _GAIN_SPREAD**2).astype(np.float32)
    gains, offsets, variances = _solve(moments, moments, directions, doubt)
    outlying = _is_outlying(offsets) | _is_outlying((gains - 1) * np.sqrt(variances))
    if outlying.any():
        tamed, (columns, bands) = moments.copy(), np.nonzero(outlying)
        beside = np.abs(columns[:, None] + [-2, -1, 1, 2]) % len(moments)
        tamed[columns, :, bands] = np.median(moments[beside, :, bands[:, None]], 1)
        gains, offsets, variances = _solve(moments, tamed, directions, doubt)
        at_zero = offsets + pivots * (1 - gains)
        _refit_saturating(
            segment, pixels, np.argwhere(outlying & (offsets > pivots.max() / 2)), gains, at_zero
        )
        offsets = at_zero - pivots * (1 - gains)
    _keep_live(segment, lines, gains, offsets, moments[:, 0], variances + noise)
    grid = segment.grid
    own = np.ascontiguousarray([((gains - 1) * seen[:, None]).T, (offsets * seen[:, None]).T], np.float64)
    pattern = Pattern(
        own[0], own[1] * grid.step, (pivots[:, None].astype(np.float64) + grid.offset) * grid.step
    )
    spreads = np.sqrt(changes.var(0) / 2 + noise).astype(np.float64)
    return Estimate(pattern, np.sqrt(noise, dtype=np.float64) * grid.step, spreads * grid.step, len(lines))


def _keep_live(
    segment: Segment,
    lines: np.ndarray,
    gains: np.ndarray,
    offsets: np.ndarray,
    means: np.ndarray,
    usual: np.ndarray,
) -> None:
    """An element that follows the light poorly is dim only if it also varies far less than is `usual`."""
    columns, bands = dim = np.nonzero(gains < DIMMEST)
    if len(columns):
        counts = segment.lines[lines[:, None], columns, bands]
        varies = (
            _placed(segment, np.where(segment.is_valid(counts), counts, 0)).var(0) > DIMMEST**2 * usual[dim]
        )
        live = columns[varies], bands[varies]
        light = (means[live] - offsets[live]) / gains[live].clip(0.05)
        gains[live], offsets[live] = 1, np.where(gains[live] > 0.05, means[live] - light, 0)


def _saturation(segment: Segment, pixels: np.ndarray) -> float:
    """On the grid, or infinite."""
    grid, level = segment.grid, segment.settings.saturation
    if level is not None:
        return level / grid.step - grid.offset
    largest = float(pixels.max(initial=grid.low))
    return largest if is_full_scale((largest + grid.offset) * grid.step) else np.inf


def _moments(
    segment: Segment, lines: np.ndarray, start: int, instruments: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(column, 1 + instrument, band): each element's mean and covariances. Also each column's pixels."""
    pixels, whole = read_lines(segment, lines, slice(start, start + _COLUMNS))
    if (level := _saturation(segment, pixels)) < np.inf:
        whole &= np.count_nonzero(pixels >= level, 2) <= _MOST_HOT
    counts = whole.sum(0)
    shares = (whole / np.maximum(counts, 1)).astype(np.float32)[..., None]
    scores = (pixels.reshape(-1, pixels.shape[2]) @ instruments).reshape(*whole.shape, -1)
    weights = np.concatenate([shares, shares * (scores - (shares * scores).sum(0))], 2)
    return np.ascontiguousarray(weights.transpose(1, 2, 0)) @ pixels.transpose(1, 0, 2), counts


def _solve(
    moments: np.ndarray, tamed: np.ndarray, directions: np.ndarray, doubt: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each element's gain, offset, and variance of light. `tamed` has the moments without outliers."""
    instruments = directions[:, : moments.shape[1] - 1].T
    light = _light_of(tamed[:, 1:], directions)
    variances = np.maximum(np.einsum("srb,rb->sb", light, instruments), 0)
    measured, usual = (np.einsum("srb,rb->sb", own[:, 1:], instruments) for own in (moments, tamed))
    gains, usual = (((own + doubt) / (variances + doubt)).clip(0, _MOST_GAIN) for own in (measured, usual))
    means = _light_of(tamed[:, :1] / usual.clip(0.5)[:, None], directions)[:, 0]
    return gains, moments[:, 0] - gains * means, variances


def _light_of(moments: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The scene's part of moments that are (column, kind, band).

    Outside the subspace all is pattern. Within it a Wiener filter across the track takes as much away.
    """
    columns, kinds, bands = moments.shape
    flat = moments.reshape(-1, bands)
    scores = flat @ directions
    some = slice(None, None, kinds * max(columns // 32, 1))
    outside = [(flat[kind:][some] - scores[kind:][some] @ directions.T) for kind in range(kinds)]
    floor = np.array([np.median(np.square(own).mean(1)) for own in outside])[:, None] * 2 * columns
    scores = scores.reshape(columns, kinds, -1)
    spectrum = np.fft.rfft(np.concatenate([scores, scores[::-1]]), axis=0)
    sums = np.cumsum(np.abs(spectrum) ** 2, 0, np.float64)
    stops, starts = (np.arange(len(sums)) + np.array([[_SMOOTHING], [-_SMOOTHING - 1]])).clip(
        0, len(sums) - 1
    )
    density = (sums[stops] - sums[starts]) / (stops - starts)[:, None, None]
    spectrum[1:] *= (1 - floor / np.maximum(density[1:], floor + 1e-30)).astype(np.float32)
    scores = np.fft.irfft(spectrum, axis=0)[:columns].astype(np.float32)
    return np.asarray(scores.reshape(len(flat), -1) @ directions.T).reshape(moments.shape)


def _is_outlying(errors: np.ndarray) -> np.ndarray:
    sizes = np.abs(errors)
    return np.asarray(sizes > _OUTLYING * 1.25 * (sizes.mean(0) + sizes.mean()) / 2)


def _refit_saturating(
    segment: Segment, survey: np.ndarray, elements: np.ndarray, gains: np.ndarray, offsets: np.ndarray
) -> None:
    """Saturation flattens a hot element's response, so it is fitted again to the samples that are below.

    Its light is predicted from its pixel's other bands. `survey` is some lines, and offsets are at 0.
    """
    light = (survey - offsets) / gains.clip(0.5)
    for column, band in elements[:_MOST_REFITTED]:
        pixels, whole = read_lines(segment, np.arange(len(segment.lines)), slice(column, column + 1))
        counts = pixels[whole][:, band]
        below = counts < _saturation(segment, counts)
        if below.all() or not below.any():
            continue
        near = np.setdiff1d(
            np.argsort(np.abs(np.arange(segment.bands) - band))[:5], elements[elements[:, 0] == column, 1]
        )
        others = np.delete(light[..., [*near, band]], column, 1).reshape(-1, len(near) + 1).astype(np.float64)
        mean = others.mean(0)
        weights = np.linalg.lstsq(others[:, :-1] - mean[:-1], others[:, -1] - mean[-1])[0]
        own = (pixels[whole][below][:, near] - offsets[column, near]) / gains[column, near].clip(0.5)
        own, counts = (own - mean[:-1]) @ weights + mean[-1], counts[below]
        change = own - own.mean()
        gain = (change @ counts + _HOT_DOUBT) / (change @ change + _HOT_DOUBT)
        gains[column, band], offsets[column, band] = gain, counts.mean() - gain * own.mean()
