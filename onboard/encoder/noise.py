"""Each band's noise, from the scene itself: what no other band can predict."""

import numpy as np

from ...common.codec.basis import MAX_SCALE, UNIT_SCALE
from ...common.codec.entropy import code_of
from .klt import Klt

_PRECISION = 3e-9  # of the strongest variance, under which float32 sums say nothing
_COPIED = 0.03  # of the weak components' variance, under which one only says that a band copies others
_SIGNAL = 2  # times its own noise, from which a component is taken to hold signal
_LEAST_OWN = 0.1  # share of what cannot be predicted of a band that is taken for noise, at least
_FEWEST_BANDS = 8  # under which signal would pass for noise, several times over
_FEWEST_PIXELS = 1.5  # for each band, to regress on all the others
_EXCESSES = (3, 2, 1.5, 1.3, 1.2, 1.15)  # over the line, from which a band is left out of each next fit
_LEAST_RISE = 1.3  # of the line from the darkest band to the brightest, under which it shows no photons
_FEWEST_ON_LINE = 12  # bands
_ON_LINE, _NOT_BELOW = 0.4, 0.85  # the share of the bands that lie on the line, and of those not above it
_FEWEST_CHANGES = 256
_CALM, _DEVIATION = 0.5, 1.6  # a Gaussian's deviation is 1.48 times this quantile of sizes, and a bound more
_ROUNDING = 0.4  # steps, under which that quantile says only that a band is smooth or copied
_QUIETEST = 1 / 64  # of the median noise, that a band is weighted by


def noise_of(klt: Klt, pixels: int, changes: np.ndarray) -> np.ndarray:
    """Each band's RMS on the grid, from an unweighted KLT of so many pixels. A constant band has 0.

    Few bands cannot predict all of each other's signal. Then the `changes` from line to line bound the noise.
    """
    if len(klt.mean) < _FEWEST_BANDS:
        return np.zeros(len(klt.mean))
    noise = _regressed(klt, pixels)
    if len(changes) < _FEWEST_CHANGES:
        return noise
    changes, bands = changes.astype(np.float64), changes.shape[1]
    precision = np.linalg.pinv(changes.T @ changes + 1e-6 * np.eye(bands), _PRECISION, hermitian=True)
    left = np.abs(changes @ precision) / (precision.diagonal() + 1e-300)
    bound = (
        _DEVIATION * np.quantile(left, _CALM, 0) * np.sqrt(len(changes) / max(len(changes) - bands, 1) / 2)
    )
    return np.where(bound > _ROUNDING, np.minimum(noise, bound), noise)


def _regressed(klt: Klt, pixels: int) -> np.ndarray:
    bands, variances = len(klt.mean), klt.variances
    if len(variances) < bands or pixels < _FEWEST_PIXELS * bands:
        return np.asarray(np.sqrt(klt.outside(min(len(variances), bands // 4, pixels // 4)))) * klt.varies
    live = variances > _PRECISION * variances[0]
    if not live.any():
        return np.zeros(bands)
    live &= variances > _COPIED * variances[live][3 * live.sum() // 4]
    squares, variances = np.square(klt.vectors[:, live]), variances[live]
    # With every component this is 1 / the diagonal of the precision. Copies share what they would have alone.
    unpredicted = squares.sum(1) ** 2 / (squares @ (1 / variances) + 1e-300) * pixels / (pixels - live.sum())
    # A band that the signal leans on hides some of it from the others.
    noisiness = (unpredicted @ squares) / variances
    leverage = squares @ np.where(noisiness * _SIGNAL < 1, 1 - noisiness, 0) / (squares.sum(1) + 1e-300)
    noise = unpredicted * np.maximum(1 - leverage, _LEAST_OWN) * klt.varies
    return np.asarray(np.sqrt(np.minimum(noise, _photon_limit(klt.mean, noise))))


def _photon_limit(means: np.ndarray, variances: np.ndarray) -> np.ndarray | float:
    """In raw counts a band's variance of noise is a straight line in its mean: photons, and the read-out.

    Where most bands lie on such a line, what another has above it is signal that only that band sees.
    """
    if np.count_nonzero(kept := variances > 0) < _FEWEST_ON_LINE:
        return np.inf
    line, least = variances + ~kept, variances[kept].min() / 2
    for excess in _EXCESSES:
        weights = kept / line**2
        centred = means - weights @ means / weights.sum()
        slope = (weights * centred) @ variances / (weights @ centred**2 + 1e-300)
        line = np.maximum(weights @ variances / weights.sum() + slope * centred, least)
        if np.count_nonzero(kept := (variances > 0) & (variances < excess * line)) < _FEWEST_ON_LINE:
            return np.inf
    is_near = kept & (variances * _EXCESSES[-1] ** 2 > line)
    fits = is_near.sum() > _ON_LINE * np.count_nonzero(variances) and is_near.sum() > _NOT_BELOW * kept.sum()
    rises = line[means.argmax()] > _LEAST_RISE * line[means.argmin()]
    return _EXCESSES[-1] ** 0.5 * line if fits and rises else np.inf


def scale_codes_of(sizes: np.ndarray) -> np.ndarray:
    """Of scales in proportion to these, the least of them 1."""
    return code_of(sizes / sizes.min()).clip(UNIT_SCALE, MAX_SCALE)


def noise_scale_codes(noise: np.ndarray) -> np.ndarray | None:
    if not noise.any():
        return None
    usual = np.median(noise[noise > 0])
    return scale_codes_of(np.where(noise > 0, np.maximum(noise, _QUIETEST * usual), usual))
