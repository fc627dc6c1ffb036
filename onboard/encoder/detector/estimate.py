"""Gains and offsets from the scene itself.

Light lies near a subspace of few dimensions across the bands, and changes from line to line. A pattern
does neither: it points everywhere, and stays.
"""

from dataclasses import dataclass

import numpy as np

from ....common.codec.pattern import Pattern
from ....common.kernels.simd.vectors import LANES
from ..segment import Segment, spread
from .correction import DIMMEST, Correction
from .gains import Moments, estimate_gains
from .lines import read_lines, saturation_in, unsaturated
from .offsets import mean_light
from .subspace import Subspace, first_directions

_RANK = 20  # of the light's subspace, at most
_CHANGES_PER_LINE, _MOST_CHANGES, _FEWEST_CHANGES = 32, 4096, 40  # of a pixel, that it is fitted to
_FEWEST_PIXELS = 8  # of a column
_PIVOT_COLUMNS = 32
_REFIT_PIXELS, _FEWEST_REFIT_LINES = 2**13, 32
_DEFECT_DOUBT = 1e5  # summed squared steps of light that a defect must see for its gain to move


@dataclass(frozen=True)
class Estimate:
    pattern: Pattern
    noise: np.ndarray  # (band,): the RMS of a sample outside the subspace, in the samples' units
    spreads: np.ndarray  # (band,): of the light, likewise
    variances: np.ndarray  # (band,): of the light's components, on the grid
    lines: int  # that it was fitted to


def estimate_pattern(segment: Segment, count: int) -> Estimate | None:
    """From so many lines of a segment."""
    (height, width, bands), grid = segment.lines.shape, segment.grid
    pairs = min(-(-min(_CHANGES_PER_LINE * count, _MOST_CHANGES) // width), height // 2)
    survey, usable = read_lines(segment, spread(2 * pairs, height), slice(None))
    usable &= unsaturated(survey, level := saturation_in(segment, survey))
    both = usable[:pairs] & usable[pairs:]
    if both.sum() < _FEWEST_CHANGES or width * bands < LANES:
        return None
    changes = survey[:pairs] - survey[pairs:]  # free of the offsets
    changes = changes.reshape(both.size, -1) if both.all() else changes[both]
    subspace, lines = (
        Subspace.of(changes[::2], first_directions(changes, _RANK)),
        spread(min(count, height), height),
    )
    moments = Moments.of(segment, lines, subspace)
    if not (seen := moments.counted.sum(1) >= _FEWEST_PIXELS).any():
        return None
    gains, subspace = estimate_gains(segment, lines, moments, changes, np.nonzero(both)[1], subspace)
    some = np.sort(moments.means[np.flatnonzero(seen)[:: max(seen.sum() // _PIVOT_COLUMNS, 1)]], 0)
    pivots = some[len(some) // 2]
    gains[~seen], moments.means[~seen], moments.counted[~seen] = 1, pivots, False
    offsets = moments.means - pivots - gains * mean_light(segment, lines, moments, pivots, gains, subspace)
    offsets[~seen] = 0
    pattern = Pattern(
        np.ascontiguousarray((gains - 1).T, np.float64),
        np.multiply(offsets.T, grid.step, dtype=np.float64, order="C"),
        (pivots[:, None].astype(np.float64) + grid.offset) * grid.step,
    )
    if level < np.inf:
        _refit_hot(segment, pattern, survey, usable, (survey.max(0) >= level) & (offsets > subspace.spreads))
    noise = np.sqrt(subspace.noise, dtype=np.float64)
    variances = np.append(subspace.variances, np.full(bands - len(subspace.variances), subspace.noise.mean()))
    return Estimate(pattern, noise * grid.step, subspace.spreads * grid.step, variances, len(lines))


def _refit_hot(
    segment: Segment, pattern: Pattern, survey: np.ndarray, whole: np.ndarray, hot: np.ndarray
) -> None:
    """In place: against the light that will stand in for each, on its samples that are not saturated."""
    if not (chosen := np.asarray(hot.any(1))).any():
        return
    chosen[:: len(chosen) // _PIVOT_COLUMNS + 1] = True  # which show how the bands go together
    grid, height, some = segment.grid, len(segment.lines), np.flatnonzero(chosen)
    part = Pattern(pattern.changes[:, some], pattern.offsets[:, some], pattern.pivots)
    correction = Correction(part, grid, survey[:, some], whole[:, some])
    bands, places = (own[hot[some].T[correction.defects]] for own in correction.defects)
    if not len(bands):
        return
    columns, (own, which) = some[places], np.unique(places, return_inverse=True)
    lines = spread(min(height, max(_REFIT_PIXELS // len(own), _FEWEST_REFIT_LINES)), height)
    pixels, whole = read_lines(segment, lines[:, None], some[own])
    counts = pixels[:, which, bands].astype(np.float64)
    counted = whole[:, which] & (counts < saturation_in(segment, counts))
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
