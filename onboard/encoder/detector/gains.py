"""Each element's gain, from how it follows the strongest components of its column.

Arrays are (column, band).
"""

from typing import NamedTuple

import numpy as np

from ....common.kernels.calibration import DIM, improve_gains, weigh_lines
from ..segment import Segment
from .lines import placed, read_lines, saturation_in, unsaturated
from .subspace import Subspace

_COLUMNS = 16  # read at a time, which stay in the cache
_INSTRUMENTS = 4  # components that the gains are regressed on
# The rank and the rounds of each pass. A low rank has no room for the defects, and so shows them.
_PASSES = (4, 2), (12, 2), (None, 5)
_MOMENTUM = 0.6
_FIRST_SPREAD, _LEAST_SPREAD = 0.03, 0.002  # of usual gains
_TAILS = 1.4  # times that spread, that gains are allowed
_LEAK = 0.2  # of that spread, that a pass leaves
_ALIKE_LINES = 2  # of those that are read, which count as one where chance is concerned
_FREE = 1e3  # times the strongest variance: that of a score which nothing holds back
_LEAST_FREEDOM = 0.05  # share of a band's error that the subspace is taken to leave, at least
_FILLS = 3  # rounds, that give a dim element the light of the other bands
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
            # Of a Gaussian with the same median magnitude.
            spread = max(1.48 * float(np.median(np.abs(gains.ravel()[::61] - 1))), _LEAST_SPREAD)
            gains[gains >= DIM] = 1  # since what the last pass got wrong may lie within the subspace
        _improve(gains, moments, subspace, subspace.variances[:rank], spread, rounds)
        _keep_live(gains, segment, lines)
    return gains, subspace


def _light(changes: np.ndarray, gains: np.ndarray, columns: np.ndarray, directions: np.ndarray) -> np.ndarray:
    light, dim = (1 / np.maximum(gains, DIM))[columns], gains < DIM
    light *= changes
    rows = np.flatnonzero(dim.any(1)[columns])
    some = light[rows]
    for _ in range(_FILLS):
        np.copyto(some, some @ directions @ directions.T, where=dim[columns[rows]])
    light[rows] = some
    return light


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

    def fit(light: np.ndarray, into: np.ndarray) -> np.ndarray:
        np.matmul(light[0] @ first, back, into[0])
        np.matmul(light[1:].reshape(-1, bands) @ others, back, into[1:].reshape(-1, bands))
        return into

    light, fitted = slopes.copy(), np.empty_like(slopes)
    if len(columns := np.flatnonzero((dim := gains < DIM).any(1))):
        some = slopes.take(columns, 1)
        for _ in range(_FILLS):
            np.copyto(some, fit(some, np.empty_like(some)), where=dim[columns])
        light[:, columns] = some
    flat, by_element = (instruments, -1), gains.reshape(-1)
    for turn in range(rounds):
        given = slopes.reshape(flat), fit(light, fitted).reshape(flat), least.ravel()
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
        gains[dim] = np.where(ranges[:, 0] < _CALM * np.sort(ranges[:, 1:])[:, -2], gains[dim], 1)
