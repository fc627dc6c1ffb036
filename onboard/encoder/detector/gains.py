"""Each element's gain, from how it follows the strongest components of its column.

Arrays are (column, band).
"""

import math
from typing import NamedTuple

import numpy as np

from ....common.kernels.calibration import DIM, improve_gains, weigh_lines
from ..segment import Segment
from .lines import placed, read_lines, saturation_in, unsaturated
from .subspace import Subspace

_COLUMNS = 16  # read at a time, which stay in the cache
_INSTRUMENTS = 4  # components that the gains are regressed on
# The rank and the rounds of each pass. A low rank has no room for the defects, and so shows them.
_PASSES = (3, 2), (10, 2), (None, 5)
_MOMENTUM = 0.6
_FIRST_SPREAD, _LEAST_SPREAD = 0.03, 0.002  # of usual gains
_MOST_USUAL = 0.2  # that a gain's change counts for in that spread
_SOME = 61  # elements for each that it is taken from: a prime, so that they fall in all bands
_TAILS = 1.4  # times that spread, that gains are allowed
_LEAK = 0.2  # of that spread, that a pass leaves
_ALIKE_LINES = 2  # of those that are read, which count as one where chance is concerned
_FREE = 1e3  # times the strongest variance: that of a score which nothing holds back
_LEAST_FREEDOM = 0.05  # share of a band's error that the subspace is taken to leave, at least
_ENOUGH_SOUND = 0.5
_FILLS = 4  # rounds, that give a dim element the light of the other bands
_LONGEST_STRIDE = 3  # of such a round, which is exact for a lone element unless the fit leans on its band
_CALM = 0.7  # of its neighbours' variation, over which an element is not dim
_BESIDE = np.array([0, -2, -1, 1, 2])


class Moments(NamedTuple):
    """The instruments are a column's first components, made uncorrelated and of variance 1."""

    means: np.ndarray
    slopes: np.ndarray  # (instrument, column, band)
    counted: np.ndarray  # (column, line) of bool

    @classmethod
    def of(cls, segment: Segment, lines: np.ndarray, subspace: Subspace) -> "Moments":
        _, width, bands = segment.lines.shape
        variances = subspace.variances[:_INSTRUMENTS, None].astype(np.float32)
        directions = np.ascontiguousarray(subspace.directions[:, :_INSTRUMENTS] / np.sqrt(variances.T))
        moments = np.empty((1 + len(variances), width, bands), np.float32)
        counted = np.empty((width, len(lines)), bool)
        for start in range(0, width, _COLUMNS):
            pixels, whole = read_lines(segment, lines, own := slice(start, start + _COLUMNS))
            counted[own] = (whole & unsaturated(pixels, saturation_in(segment, pixels))).T
            scores = (pixels.reshape(-1, bands) @ directions).reshape(*whole.shape, -1)
            weights = np.empty((len(counted[own]), 1 + len(variances), len(lines)), np.float32)
            weigh_lines(scores, counted[own], weights, np.empty(len(lines), np.float32))
            np.matmul(weights, pixels.transpose(1, 0, 2), moments[:, own].swapaxes(0, 1))
        return cls(moments[0], moments[1:], counted)


def estimate_gains(
    segment: Segment,
    lines: np.ndarray,
    moments: Moments,
    changes: np.ndarray,
    columns: np.ndarray,
    subspace: Subspace,
) -> tuple[np.ndarray, Subspace]:
    """Also a better subspace, from the `changes` of pixels in those `columns` over the gains."""
    gains, spread = np.ones_like(moments.means), _FIRST_SPREAD
    for at, (rank, rounds) in enumerate(_PASSES):
        if at:
            some = slice(None, None, 2 if rank else 1)
            before = subspace.directions[:, : _PASSES[at - 1][0]]
            subspace = Subspace.of(_light(changes[some], gains, columns[some], before), subspace.directions)
            spread = _spread(gains, moments)
            gains[gains >= DIM] = 1  # since what the last pass got wrong may lie within the subspace
        _improve(gains, moments, subspace, subspace.variances[:rank], spread, rounds)
        _keep_live(gains, segment, lines)
    return gains, subspace


def _spread(gains: np.ndarray, moments: Moments) -> float:
    """The deviation of usual gains, mostly from where the light varies: elsewhere they are shrunk."""
    sizes = np.minimum(np.abs(gains.ravel()[::_SOME] - 1), _MOST_USUAL)
    weights = np.abs(moments.slopes[0].ravel()[::_SOME]) + 1e-9
    return max(math.sqrt(math.pi / 2) * float(np.average(sizes, weights=weights)), _LEAST_SPREAD)


def _light(changes: np.ndarray, gains: np.ndarray, columns: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Changes over their gains. Columns with a dim element are left out, unless that leaves too few."""
    dim = gains < DIM
    is_sound = ~np.take(dim.any(1), columns)
    light = (1 / np.maximum(gains, DIM))[columns]
    light *= changes
    if is_sound.mean() >= _ENOUGH_SOUND:
        return np.asarray(light if is_sound.all() else light[is_sound])
    return _filled(light, dim[columns], directions, directions.T)


def _filled(values: np.ndarray, dim: np.ndarray, fitter: np.ndarray, back: np.ndarray) -> np.ndarray:
    """With what the other bands predict in the `dim` places, by Jacobi's iteration."""
    rows, bands = np.divmod(np.flatnonzero(dim), dim.shape[1])
    own = back.T[bands]
    strides = 1 / np.maximum(1 - (fitter[bands] * own).sum(1), 1 / _LONGEST_STRIDE)
    for _ in range(_FILLS):
        values[rows, bands] += (((values @ fitter)[rows] * own).sum(1) - values[rows, bands]) * strides
    return values


def _improve(
    gains: np.ndarray, moments: Moments, subspace: Subspace, variances: np.ndarray, spread: float, rounds: int
) -> None:
    """In place. A gain leaks the first component into the others. So does chance, mostly into strong ones."""
    slopes, counts = moments.slopes, np.maximum(moments.counted.sum(1, dtype=np.float32), 1)
    instruments, _, bands = slopes.shape
    priors = variances * _ALIKE_LINES / counts.max()
    priors[:instruments] = _FREE * variances[0]
    errors = (
        subspace.noise / counts.max() + (_LEAK * spread) ** 2 * subspace.spreads * subspace.spreads.mean()
    )
    first = subspace.fitter(errors, priors)
    others = subspace.fitter(errors, priors * variances[0] / variances[:2][-1])
    back = np.ascontiguousarray(subspace.directions[:, : len(variances)].T)
    freedom = np.maximum(1 - (first * back.T).sum(1), _LEAST_FREEDOM)
    least = np.outer(1 / counts, (subspace.noise / freedom).astype(np.float32))

    light, fitted, dim = slopes.copy(), np.empty_like(slopes), gains < DIM
    if len(columns := np.flatnonzero(dim.any(1))):
        for row, own in enumerate(light):
            own[columns] = _filled(own[columns], dim[columns], others if row else first, back)
    flat, by_element = (instruments, -1), gains.reshape(-1)
    for turn in range(rounds):
        np.matmul(light[0] @ first, back, fitted[0])
        np.matmul(light[1:].reshape(-1, bands) @ others, back, fitted[1:].reshape(-1, bands))
        given = slopes.reshape(flat), fitted.reshape(flat), least.ravel()
        momentum = _MOMENTUM * (turn > 0)
        improve_gains(*given, _TAILS * spread, momentum, by_element.copy(), by_element, light.reshape(flat))


def _keep_live(gains: np.ndarray, segment: Segment, lines: np.ndarray) -> None:
    """In place. An element that follows the light poorly is dim only if it varies less than those beside."""
    columns, bands = dim = np.divmod(np.flatnonzero(gains < DIM), gains.shape[1])
    if len(columns):
        last = len(gains) - 1
        beside = np.abs(last - np.abs(last - columns[:, None] - _BESIDE)) % len(gains)  # mirrored at the ends
        counts = segment.lines[lines[:, None, None], beside, bands[:, None]]
        ranked = np.sort(placed(segment, np.where(segment.is_valid(counts), counts, 0)), 0)
        ranges = ranked[3 * len(lines) // 4] - ranked[len(lines) // 4]  # which no rare pixel moves
        is_calm = ranges[:, 0] + 1 < _CALM * np.sort(ranges[:, 1:])[:, -2]  # by more than rounding
        gains[dim] = np.where(is_calm, gains[dim], 1)
