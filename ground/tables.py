"""Entropy tables from counts of tokens."""

import numpy as np
import scipy.stats

from ..common.kernels.rans import CONTEXTS, TOKENS, TOTAL

_RAREST = 0.3 / TOTAL  # a rarer token is cheaper by its escape
_PRIOR_COUNT = 300


def contexts_of(expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each magnitude's table and shift, as the coder picks them."""
    index = (np.minimum(expected + np.float32(2**-5), np.float32(2**17)).view(np.int32) >> 21) - (127 - 5) * 4
    shift = np.maximum(index - (CONTEXTS - 4) >> 2, 0)
    return index - 4 * shift, shift


def student(freedom: float) -> np.ndarray:
    """(context, token): rounded Student's t, with the mean magnitude that each context stands for."""
    means = ((np.arange(CONTEXTS, dtype=np.int32) + (127 - 5) * 4 << 21) + (1 << 20)).view(
        np.float32
    ) - 2.0**-5
    means[0] /= 4  # most of what falls in the first context lies near 0
    scales, edges = np.geomspace(1e-3, 20, 400), np.arange(TOKENS // 2 + 1) + 0.5
    tails = scipy.stats.t.sf(edges / scales[:, None], freedom)
    scale = np.interp(np.log(means), np.log(2 * tails.sum(1) + 1e-300), scales)
    tails = scipy.stats.t.sf(edges / scale[:, None], freedom)
    return np.hstack([1 - 2 * tails[:, :1], np.repeat(-np.diff(tails), 2, 1)])[:, :TOKENS]


def fit_tables(counts: np.ndarray) -> np.ndarray:
    """(..., context, token): frequencies from counts, which lean on a heavy tail where they are few."""
    smooth = counts + _PRIOR_COUNT * student(5)
    pairs = smooth[..., : CONTEXTS - 4, 1:-1]  # a sign says nothing, where no bits are shifted out
    pairs[:] = np.repeat((pairs[..., ::2] + pairs[..., 1::2]) / 2, 2, -1)
    smooth[..., 1:-1] = -np.sort(-smooth[..., 1:-1])
    return frequencies_of(smooth)


def frequencies_of(weights: np.ndarray) -> np.ndarray:
    frequencies = np.zeros(weights.shape, np.int32)
    for table, own in zip(frequencies.reshape(-1, TOKENS), weights.reshape(-1, TOKENS), strict=True):
        chances = own / own.sum()
        escape = 1 + int((chances[1:-1] >= _RAREST).sum())
        chances = np.append(chances[:escape], chances[escape:].sum())
        counts = np.maximum(np.rint(chances * TOTAL), 1)
        while excess := counts.sum() - TOTAL:
            change = -np.sign(excess)
            gains = chances * np.log(np.maximum(counts + change, 1e-9) / counts)
            counts[np.where(counts + change > 0, gains, -np.inf).argmax()] += change
        table[: escape + 1] = counts
    return frequencies
