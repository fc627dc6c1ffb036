"""Entropy tables from counts of tokens."""

import numpy as np
import scipy.stats

from ...common.codec.tables import frequencies_of
from ...common.kernels.rans import CONTEXTS, TOKENS, TOTAL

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
    return rounded(smooth)


def rounded(weights: np.ndarray) -> np.ndarray:
    """Frequencies for weights that fall from the second token on. The rare tokens share the escape."""
    chances = weights / weights.sum(-1, keepdims=True)
    escapes = 1 + (chances[..., 1:-1] >= _RAREST).sum(-1)
    tails = chances[..., ::-1].cumsum(-1)[..., ::-1]
    chances = np.where(np.arange(TOKENS) == escapes[..., None], tails, chances)
    return frequencies_of(np.rint(np.maximum(chances, 1 / TOTAL) * 2**30).astype(np.int64), escapes)
