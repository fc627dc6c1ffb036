"""The inner loops of estimating a detector's pattern and taking it out. Only the encoder runs them."""

import numpy as np

from .simd.jit import kernel, part
from .simd.memory import load, store
from .simd.vectors import LANES, cast, fma, least, most, total, where

DIM = 0.5  # gain, under which an element says too little of its pixel's light
_FAR = 0.25  # from 1, from which a gain is no usual one
_SURE = 200  # times its variance, from which the square of such a change is believed, and not shrunk
_MOST_RISE = 0.26  # that counts there: a rare spectrum looks like a high gain, and seldom like a low one
_MISFIT = 0.3  # share of what a gain leaves of an element's slopes that is the variance of each
_MOST_GAIN = 3.0
_RARE = 16  # squared deviations from its column's mean, beyond which a pixel weighs less
_FLAT = 1e-5  # of the scene's variance, under which a column's is taken for rounding
_REWEIGHTS = 2  # towards the lines where two columns are most alike
_STEP_DOUBT = 2.0  # times its apparent variance, since those weights flatter a step


@kernel
def correct_pixels(pixels: np.ndarray, columns: np.ndarray, gains: np.ndarray, offsets: np.ndarray) -> None:
    """In place: pixels * gains[columns] + offsets[columns]"""
    for at in range(len(pixels)):
        pixel, gain, offset = pixels[at], gains[columns[at]], offsets[columns[at]]
        for band in range(len(pixel)):
            pixel[band] = pixel[band] * gain[band] + offset[band]


@part
def _dot(shares: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    result = 0.0
    for at in range(len(shares)):
        result += np.float64(shares[at]) * first[at] * second[at]
    return result


@kernel
def weigh_lines(scores: np.ndarray, counted: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> None:
    """The `weights` (column, 1 + instrument, line) that give each column's mean, and then its slopes.

    `scores` (line, column, instrument) have variance 1 over the scene. Gram-Schmidt makes them orthonormal.
    """
    for column in range(len(weights)):
        rows, count = weights[column], 1e-30
        for line in range(len(shares)):
            rows[0, line], shares[line], count = 1, counted[column, line], count + counted[column, line]
            for row in range(1, len(rows)):
                rows[row, line] = scores[line, column, row - 1] * counted[column, line]
        for row in range(1, len(rows)):
            mean = _dot(shares, rows[0], rows[row]) / count
            for line in range(len(shares)):
                rows[row, line] -= mean
        count = 1e-30
        for line in range(len(shares)):
            distance = 0.0
            for row in range(1, len(rows)):
                distance += rows[row, line] ** 2
            shares[line] /= max(distance / _RARE, 1)
            count += shares[line]
        for row in range(1, len(rows)):
            for earlier in range(row):
                along = _dot(shares, rows[earlier], rows[row]) / count
                for line in range(len(shares)):
                    rows[row, line] -= np.float32(along) * rows[earlier, line]
            scale = (_dot(shares, rows[row], rows[row]) / count + _FLAT) ** -0.5
            for line in range(len(shares)):
                rows[row, line] *= np.float32(scale)
        for row in range(len(rows)):
            for line in range(len(shares)):
                rows[row, line] *= shares[line] * np.float32(1 / count)


@kernel
def improve_gains(
    slopes: np.ndarray,
    fitted: np.ndarray,
    errors: np.ndarray,
    spread: float,
    momentum: float,
    before: np.ndarray,
    gains: np.ndarray,
    light: np.ndarray,
) -> None:
    """Regress the `slopes` (instrument, element) of 16 or more elements on `fitted` light, shrunk towards 1.

    `errors` are the least variances of slopes, and `spread` is the deviation of usual gains.
    `light` becomes the slopes over the new `gains`, except in dim elements.
    """
    zero, prior = cast(0, np.float32), np.float32(spread**-2)
    for start in range(0, len(gains), LANES):
        at, products, squares, totals = min(start, len(gains) - LANES), zero, zero + 1e-3, zero
        for row in range(len(slopes)):
            given, own = load(slopes, row, at), load(fitted, row, at)
            products, squares, totals = (
                fma(given, own, products),
                fma(own, own, squares),
                fma(given, given, totals),
            )
        change = products / squares - 1
        error = most(load(errors, at), (totals - products * (change + 1)) * _MISFIT)
        size = where(change < 0, 0 - change, least(change, _MOST_RISE))
        is_far = (size > _FAR) & (size * size * squares > error * _SURE)
        gain = where(is_far, change, change * squares / (squares + error * prior)) + 1
        gain = least(most(gain, 0), _MOST_GAIN)
        store(gain, gains, at)
        ahead = where(is_far, gain, gain + (gain - load(before, at)) * np.float32(momentum))
        factor = 1 / most(ahead, DIM)
        for row in range(len(slopes)):
            store(where(ahead >= DIM, load(slopes, row, at) * factor, load(fitted, row, at)), light, row, at)


@kernel
def flattest_steps(
    scores: np.ndarray,
    counted: np.ndarray,
    scales: np.ndarray,
    noise: float,
    steps: np.ndarray,
    trust: np.ndarray,
) -> None:
    """The step of `scores` (column, line, lane) to each next column, and 1 over its variance.

    Lines weigh less the further they are from it, by `scales`. Where none is `counted`, both are 0.
    """
    zero, scale = cast(0, np.float32), load(scales)
    floor = total(scale) * np.float32(noise)
    for column in range(len(steps)):
        centre = doubt = zero
        for turn in range(_REWEIGHTS + 1):
            sums, doubt, weights = zero, zero, np.float32(0)
            for line in range(scores.shape[1]):
                if counted[column, line]:
                    step = load(scores, column + 1, line) - load(scores, column, line)
                    squares = (step - centre) * (step - centre)
                    weight = floor / (total(squares * scale) + floor) if turn else np.float32(1)
                    sums, weights = sums + step * weight, weights + weight
                    doubt += (squares * _STEP_DOUBT + np.float32(noise)) * (weight * weight)
            centre = sums * (1 / weights) if weights else zero
        store(centre, steps, column)
        store(cast(weights * weights, np.float32) / (doubt + 1e-30), trust, column)


@kernel
def integrate_steps(
    steps: np.ndarray, trust: np.ndarray, priors: np.ndarray, values: np.ndarray, ratios: np.ndarray
) -> None:
    """The `values` (place, k) with the least of trust * (their difference - step)**2 + prior * value**2.

    That is a tridiagonal system for each k.
    """
    last = len(values) - 1
    for at in range(last + 1):
        for k in range(len(priors)):
            before, after = trust[at - 1, k] if at else 0.0, trust[at, k] if at < last else 0.0
            pivot = priors[k] + after + (before * (1 - ratios[at - 1, k]) if at else 0.0)
            pull = before * (steps[at - 1, k] + values[at - 1, k]) if at else 0.0
            ratios[at, k], values[at, k] = (
                after / pivot,
                (pull - (after * steps[at, k] if at < last else 0.0)) / pivot,
            )
    for at in range(last - 1, -1, -1):
        for k in range(len(priors)):
            values[at, k] += ratios[at, k] * values[at + 1, k]
