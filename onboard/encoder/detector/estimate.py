"""Gains and offsets from the scene itself.

Light lies near a subspace of few dimensions across the bands, and changes from line to line. A pattern
does neither: it points everywhere, and stays.
"""

from dataclasses import dataclass

import numpy as np

from ....common.codec.pattern import Pattern
from ....common.kernels.statistics import integrate_steps
from ..klt import strongest_directions
from ..saturation import is_full_scale
from ..segment import Segment, spread
from .correction import DIMMEST, Correction
from .survey import BANDS_PER_RANK, placed, rank_for, read_lines

_RANK = 20  # of the light's subspace, at most
_SUBSPACE_LINES = 8
_INSTRUMENTS = 4  # components that the gains are regressed on
_ROUNDS = 4  # of the gains
_RELAXATION = 1.5  # of their later rounds, which creep
_COLUMNS = 16  # read at a time, which stay in the cache
_GAIN_SPREAD = 0.035  # at most expected, towards which gains are shrunk where the light hardly changes
_USUAL_GAIN_SPREAD = 0.015
_LIT = 30  # times the noise's variance
_MOST_GAIN = 8.0
_ALIKE_LINES = 2  # of those that are read, which count as one where chance is concerned
_FEWEST_PIXELS = 8  # of a column
_PIVOT_COLUMNS = 32
_OUTLYING = 8  # times the usual size, from which an offset is kept from misleading the fit of its column
_MOST_HOT = 3  # saturated samples of a pixel, up to which they are blamed on hot elements and not on light
_REWEIGHTS = 2  # towards the lines where two columns are most alike
_STEP_DOUBT = 2  # times its apparent variance, since those weights flatter a step
_LEAST_PATTERN = 0.1  # of the variance of a component's steps
_DEFECT_DOUBT = 1e5  # summed squared steps of light that a defect must see for its gain to move


@dataclass(frozen=True)
class Estimate:
    pattern: Pattern
    noise: np.ndarray  # (band,): the RMS of a sample outside the subspace, in the samples' units
    spreads: np.ndarray  # (band,): of the light, likewise
    lines: int  # that it was fitted to


@dataclass(frozen=True)
class _Subspace:
    """Of the light."""

    directions: np.ndarray  # (band, component), the strongest first
    variances: np.ndarray
    noise: np.ndarray  # (band,): the variance outside it

    @classmethod
    def of(cls, changes: np.ndarray, start: np.ndarray | None = None) -> "_Subspace":
        """From differences of two pixels."""
        directions = strongest_directions(changes, rank_for(changes, _RANK), 1, start)
        scores = changes @ directions
        left = changes - scores @ directions.T
        variances, turn = np.linalg.eigh(scores.T.astype(np.float64) @ scores / (2 * len(changes)))
        noise = np.einsum("pb,pb->b", left, left) / (2 * len(changes)) + 1 / 12
        return cls((directions @ turn[:, ::-1]).astype(np.float32), variances[::-1].clip(1e-6), noise)

    def part_of(self, values: np.ndarray, shares: np.ndarray | float = 1) -> np.ndarray:
        flat = values.reshape(-1, values.shape[-1])
        scores = (flat @ self.directions).reshape(*values.shape[:-1], -1) * np.float32(shares)
        return np.asarray(scores.reshape(len(flat), -1) @ self.directions.T).reshape(values.shape)


def estimate_pattern(segment: Segment, count: int) -> Estimate | None:
    """From so many lines of a segment. Arrays are (column, band) here."""
    height = len(segment.lines)
    survey, whole = read_lines(segment, spread(min(_SUBSPACE_LINES, height), height), slice(None))
    half, usable = len(survey) // 2, whole & (survey.max(2) < _saturation(segment, survey))
    both = usable[:half] & usable[-half:]
    changes, columns = (survey[:half] - survey[-half:])[both], np.nonzero(both)[1]  # free of the offsets
    if len(changes) < _RANK * BANDS_PER_RANK // 2:
        return None
    subspace, lines = _Subspace.of(changes), spread(min(count, height), height)
    parts = [_moments(segment, lines, at, subspace) for at in range(0, survey.shape[1], _COLUMNS)]
    means, slopes, counts = (np.concatenate(own) for own in zip(*parts, strict=True))
    if not (seen := counts >= _FEWEST_PIXELS).any():
        return None
    gains, variances = _gains(slopes, np.ones_like(means), counts, subspace)
    subspace = _Subspace.of(changes / gains.clip(DIMMEST)[columns], subspace.directions)
    for turn in range(1, _ROUNDS):
        better, variances = _gains(slopes, gains, counts, subspace)
        gains = (
            better
            if turn in (1, _ROUNDS - 1)
            else (gains + _RELAXATION * (better - gains)).clip(0, _MOST_GAIN)
        )
    gains[~seen] = 1
    _keep_live(segment, lines, gains, variances > _LIT * subspace.noise)
    pivots = np.median(means[seen][:: max(seen.sum() // _PIVOT_COLUMNS, 1)], 0)
    means[~seen] = pivots
    offsets, is_sound = _offsets_outside(means - pivots, gains, subspace)
    offsets += gains * _offsets_within(
        segment, lines, gains, offsets + pivots * (1 - gains), is_sound, subspace
    )
    grid, by_band = segment.grid, np.ascontiguousarray([gains.T - 1, offsets.T * seen], np.float64)
    pattern = Pattern(
        by_band[0], by_band[1] * grid.step, (pivots[:, None].astype(np.float64) + grid.offset) * grid.step
    )
    _refit_defects(segment, pattern, survey, usable)
    spreads = np.sqrt(np.square(subspace.directions) @ subspace.variances + subspace.noise)
    return Estimate(
        pattern, np.sqrt(subspace.noise, dtype=np.float64) * grid.step, spreads * grid.step, len(lines)
    )


def _saturation(segment: Segment, pixels: np.ndarray) -> float:
    """On the grid, or infinite."""
    grid, level = segment.grid, segment.settings.saturation
    if level is not None:
        return level / grid.step - grid.offset
    largest = float(pixels.max(initial=grid.low))
    return largest if is_full_scale((largest + grid.offset) * grid.step) else np.inf


def _moments(
    segment: Segment, lines: np.ndarray, start: int, subspace: _Subspace
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For some columns: each element's mean, its slopes (column, instrument, band), and the pixels counted.

    The instruments are a column's first components, made uncorrelated and of variance 1.
    """
    pixels, whole = read_lines(segment, lines, slice(start, start + _COLUMNS))
    if (level := _saturation(segment, pixels)) < np.inf:
        whole &= np.count_nonzero(pixels >= level, 2) <= _MOST_HOT
    counts, by_column = whole.sum(0), pixels.transpose(1, 0, 2)
    shares = (whole / np.maximum(counts, 1)).astype(np.float32).T[:, None]
    directions = np.ascontiguousarray(subspace.directions[:, :_INSTRUMENTS])
    scores = (pixels.reshape(-1, pixels.shape[2]) @ directions).reshape(*whole.shape, -1).transpose(1, 2, 0)
    scores = scores - (shares * scores).sum(2, keepdims=True)
    gram = ((shares * scores) @ scores.transpose(0, 2, 1)).astype(np.float64)
    ridge = 1e-6 * gram.trace(0, 1, 2)[:, None, None] + 1
    instruments = (
        np.linalg.inv(np.linalg.cholesky(gram + ridge * np.eye(len(gram[0])))).astype(np.float32) @ scores
    )
    moments = np.concatenate([shares, shares * instruments], 1) @ by_column
    return moments[:, 0], moments[:, 1:], counts


def _gains(
    slopes: np.ndarray, gains: np.ndarray, counts: np.ndarray, subspace: _Subspace
) -> tuple[np.ndarray, np.ndarray]:
    """Better gains, and each element's variance of light.

    A gain leaks the first component into the others. So does chance, and more so into the strong ones.
    """
    variances, noise = subspace.variances, subspace.noise
    chance = variances * _ALIKE_LINES / max(counts.max(), 1)
    leak = _USUAL_GAIN_SPREAD**2 * variances[0] / len(noise)
    shares = np.ones((slopes.shape[1], len(variances)))
    shares[0, slopes.shape[1] :] = (chance / (chance + leak))[slopes.shape[1] :]
    light = subspace.part_of(slopes / gains.clip(DIMMEST)[:, None], shares)
    if (dim := gains < DIMMEST).any():
        light = subspace.part_of(np.where(dim[:, None], light, slopes / gains.clip(DIMMEST)[:, None]), shares)
    own = np.einsum("srb,srb->sb", light, light)
    doubt = (noise / _GAIN_SPREAD**2).astype(np.float32) / np.maximum(counts, 1, dtype=np.float32)[:, None]
    return ((np.einsum("srb,srb->sb", slopes, light) + doubt) / (own + doubt)).clip(0, _MOST_GAIN), own


def _keep_live(segment: Segment, lines: np.ndarray, gains: np.ndarray, is_lit: np.ndarray) -> None:
    """An element that follows the light poorly is dim only if it varies far less than its neighbours.

    That can only be told where the light varies far more than the noise.
    """
    columns, bands = dim = np.nonzero(gains < DIMMEST)
    if len(columns):
        beside = np.c_[columns, _around(columns, len(gains))]
        counts = segment.lines[lines[:, None, None], beside, bands[:, None]]
        variances = placed(segment, np.where(segment.is_valid(counts), counts, 0)).var(0)
        is_dim = is_lit[dim] & (variances[:, 0] < DIMMEST**2 * np.sort(variances[:, 1:])[:, -2])
        gains[dim] = np.where(is_dim, gains[dim], 1)


def _offsets_outside(
    means: np.ndarray, gains: np.ndarray, subspace: _Subspace
) -> tuple[np.ndarray, np.ndarray]:
    """What the means hold outside the subspace, and which elements are neither dim nor far out."""
    levels = means / gains.clip(DIMMEST)
    spikes = np.abs(np.diff(levels, 2, 1, prepend=levels[:, 1:2], append=levels[:, -2:-1]))
    left = np.abs(levels - subspace.part_of(levels))
    columns, bands = np.nonzero((gains < DIMMEST) | (np.maximum(spikes / 4, left) > _OUTLYING * left.mean()))
    # Such an element takes the level of its band in the columns beside, moved as the bands beside it are.
    beside = _around(columns, len(levels))[:, :, None]
    usual = np.median(levels[beside, np.c_[bands, _around(bands, levels.shape[1])][:, None]], 1)
    usual = usual[:, 0] + np.median(
        levels[columns[:, None], _around(bands, levels.shape[1])] - usual[:, 1:], 1
    )
    is_far = (gains[columns, bands] < DIMMEST) | (
        np.abs(levels[columns, bands] - usual) > _OUTLYING * left.mean()
    )
    is_sound, far = np.ones(levels.shape, bool), (columns[is_far], bands[is_far])
    levels[far], is_sound[far] = usual[is_far], False
    return means - gains * subspace.part_of(levels), is_sound


def _around(places: np.ndarray, count: int) -> np.ndarray:
    """Four neighbours of each, mirrored at the ends."""
    return np.asarray(np.abs(count - 1 - np.abs(count - 1 - places[:, None] - [-2, -1, 1, 2])) % count)


def _offsets_within(
    segment: Segment,
    lines: np.ndarray,
    gains: np.ndarray,
    offsets: np.ndarray,
    is_sound: np.ndarray,
    subspace: _Subspace,
) -> np.ndarray:
    """The stripes that are left, in light: from the steps between columns, where the scene is flattest.

    `offsets` are at 0. Saturation and dead elements would mislead, so their columns have no say.
    """
    directions, factors = subspace.directions, 1 / gains.clip(DIMMEST)
    scores = np.empty((len(gains), len(lines), directions.shape[1]), np.float32)
    counted = np.empty(scores.shape[:2], bool)
    for start in range(0, len(gains), _COLUMNS):
        pixels, whole = read_lines(segment, lines, own := slice(start, start + _COLUMNS))
        by_column = factors[own, :, None] * directions
        scores[own] = pixels.transpose(1, 0, 2) @ by_column - offsets[own, None] @ by_column
        counted[own] = whole.T & (gains[own] >= DIMMEST).all(1)[:, None]
        if not is_sound[own].all():
            counted[own] &= _saturation(segment, pixels) > pixels.max(2).T
    steps, counted = np.diff(scores, axis=0), counted[1:] & counted[:-1]
    noise = np.float32(2 * subspace.noise.mean())
    scales = 1 / (np.abs(steps[:, :: len(lines) // 8 + 1]).mean((0, 1)) ** 2 + noise) / len(directions.T)
    centres = (counted / np.maximum(counted.sum(1), 1)[:, None]).astype(np.float32)[:, None] @ steps
    for _ in range(_REWEIGHTS):
        squares = np.square(steps - centres)
        shares = counted / (squares @ scales + noise * scales.sum())
        shares = (shares / (shares.sum(1, keepdims=True) + np.float32(1e-30)))[:, None]
        centres = shares @ steps
    doubts = (np.square(shares) @ (_STEP_DOUBT * squares + noise))[:, 0].astype(np.float64)
    centres, variances = centres[:, 0].astype(np.float64), np.square(centres[:, 0]).mean(0, np.float64) + 1e-6
    priors = np.maximum(variances - np.minimum(doubts, 2 * variances).mean(0), _LEAST_PATTERN * variances) / 2
    stripes = np.empty((len(gains), len(priors)))
    integrate_steps(
        centres, counted.any(1)[:, None] / (doubts + 1e-6), 1 / priors, stripes, np.empty_like(stripes)
    )
    return np.asarray(stripes.astype(np.float32) @ directions.T)


def _refit_defects(segment: Segment, pattern: Pattern, survey: np.ndarray, whole: np.ndarray) -> None:
    """In place: against the light that will stand in for each, on its samples that are not saturated."""
    grid, correction = segment.grid, Correction(pattern, segment.grid, survey, whole)
    if not len(correction.defects[0]):
        return
    (bands, columns), height = correction.defects, len(segment.lines)
    own, which = np.unique(columns, return_inverse=True)
    pixels, whole = read_lines(segment, spread(min(height, max(2**14 // len(own), 32)), height)[:, None], own)
    counts = pixels[:, which, bands].astype(np.float64)
    counted = whole[:, which] & (counts < _saturation(segment, counts))
    correction.apply(pixels.reshape(-1, segment.bands), np.tile(own, len(pixels)))
    light = pixels[:, which, bands] + (grid.offset - pattern.pivots[bands, 0] / grid.step)
    shares, before = (
        counted / np.maximum(counted.sum(0), 1),
        (pattern.changes[bands, columns] > DIMMEST - 1) * 1.0,
    )
    mean, level = (shares * light).sum(0), (shares * counts).sum(0)
    change = counted * (light - mean)
    gains = (
        ((change * counts).sum(0) + _DEFECT_DOUBT * before) / (np.square(change).sum(0) + _DEFECT_DOUBT)
    ).clip(0, 2)
    offsets = (level - gains * mean + grid.offset) * grid.step - pattern.pivots[bands, 0]
    seen = counted.any(0)
    pattern.changes[bands[seen], columns[seen]], pattern.offsets[bands[seen], columns[seen]] = (
        gains[seen] - 1,
        offsets[seen],
    )
