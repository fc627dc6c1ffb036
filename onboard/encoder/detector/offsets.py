"""Each column's mean light. What else its mean holds is offset. Arrays are (column, band)."""

import numpy as np

from ....common.kernels.calibration import DIM, flattest_steps, integrate_steps
from ....common.kernels.simd.vectors import LANES
from ..segment import Segment
from .gains import Moments
from .lines import read_line
from .subspace import Subspace

# Of each fit to the means. A low rank has no room for a hot element, and so shows it.
_RANKS = 4, 4, 8, LANES
_OUTLYING = 6  # times the usual magnitude, from which an offset is kept from misleading the fit of its column
_USUAL_COLUMNS = 16  # that it is taken from
_SCALE_LINES = 4  # that the usual step between columns is taken from
_LEAST_PATTERN = 0.1  # of the variance of a component's steps
_RIDGE = 1e-3


def mean_light(
    segment: Segment,
    lines: np.ndarray,
    moments: Moments,
    pivots: np.ndarray,
    gains: np.ndarray,
    subspace: Subspace,
) -> np.ndarray:
    """Less the pivots. It lies in the subspace, and steps from column to column as the flattest lines do."""
    directions = np.zeros((len(pivots), LANES), np.float32)
    directions[:, : len(subspace.variances)] = subspace.directions[:, :LANES]
    factors = (gains >= DIM) / np.maximum(gains, DIM)
    levels = _sound((moments.means - pivots) * factors, factors == 0, subspace) @ directions
    scores = _scores(segment, lines, moments.means, factors, directions)
    scores += levels[:, None]
    stripes = _stripes(scores, moments.counted, 2 * float(subspace.noise.mean()))
    return np.asarray((levels - stripes) @ directions.T)


def _sound(levels: np.ndarray, dim: np.ndarray, subspace: Subspace) -> np.ndarray:
    """With what the other bands predict in place of dim elements, and of those that are far out."""
    kept, errors = levels, subspace.noise
    for rank in _RANKS:
        fitted = kept @ subspace.fitter(errors, subspace.variances[:rank]) @ subspace.directions[:, :rank].T
        sizes = np.abs(levels - fitted)
        some = sizes[:: len(sizes) // _USUAL_COLUMNS + 1]
        overall = np.partition(some, some.size // 2, None)[some.size // 2]
        usual = np.maximum(np.minimum(some, _OUTLYING * overall).mean(0), overall)
        kept, errors = np.where(dim | (sizes > _OUTLYING * usual), fitted, levels), np.square(usual) + 1 / 12
    return kept


def _scores(
    segment: Segment, lines: np.ndarray, means: np.ndarray, factors: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """(column, line, component), about each column's mean, from the elements that are not dim."""
    scores = np.empty((len(means), len(lines), LANES), np.float32)
    laid_out = np.empty_like(segment.lines[0], np.float32)  # as the samples are, which saves transposing them
    laid_out[:] = factors
    for at, line in enumerate(lines):
        pixels = read_line(segment, line)
        np.matmul(np.multiply(pixels, laid_out, pixels), directions, scores[:, at])
    scores -= ((means * factors) @ directions)[:, None]
    columns = np.flatnonzero((factors == 0).any(1))
    lost = (directions.T * (factors[columns, None] == 0)) @ directions
    scores[columns] @= np.linalg.inv((1 + _RIDGE) * np.eye(LANES, dtype=np.float32) - lost)
    return scores


def _stripes(scores: np.ndarray, counted: np.ndarray, noise: float) -> np.ndarray:
    """(column, component). `noise` is the variance of a step that noise alone makes."""
    stripes = np.zeros((len(scores), LANES))
    if (counted := counted[1:] & counted[:-1]).any():
        some = slice(None, None, scores.shape[1] // _SCALE_LINES + 1)
        sizes = np.abs(np.diff(scores[:, some], axis=0)[counted[:, some]])
        scales = 1 / (np.square(sizes.sum(0) / max(len(sizes), 1)) + np.float32(noise))
        steps, trust = np.empty((2, len(counted), LANES), np.float32)
        flattest_steps(scores, counted, scales, noise, steps, trust)
        seen = counted.any(1)
        variances = np.square(steps[seen]).mean(0, np.float64) + 1e-6
        doubts = np.minimum(1 / trust[seen], 2 * variances).mean(0)
        priors = np.maximum(variances - doubts, _LEAST_PATTERN * variances) / 2
        integrate_steps(steps, trust, 1 / priors, stripes, np.empty_like(stripes))
    return stripes.astype(np.float32)
