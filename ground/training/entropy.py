"""Fitting a model's contexts and entropy tables to a U."""

from collections.abc import Callable

import numpy as np
import scipy.stats

from ...common.codec.coefficients import Levels
from ...common.codec.model import Model
from ...common.codec.tables import frequencies_of
from ...common.codec.workspace import Workspace
from ...common.kernels.observations import (
    DECAY,
    EARLIER,
    FEATURES,
    LAG,
    MEANS,
    NEXT_STATES,
    OWN,
    RUN_GAINS,
    Coding,
    Contexts,
)
from ...common.kernels.projection import BLOCK, Stages, project
from ...common.kernels.rans import CONTEXTS, TOKENS, TOTAL
from ...common.kernels.simd.vectors import LANES

CLASSES = 6
ROUNDS = 8
TRELLIS_ROUNDS = 3
RESIDUAL_FREEDOM = 12
_TRELLIS_STEP = 1.55  # gives the error of a plain step of 1
_PLAIN, _TRELLIS = Coding(LANES, BLOCK, False), Coding(LANES, BLOCK, True)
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


class _Corpus:
    """The levels of all examples, and what a coder sees before each. Arrays are (row, vector)."""

    def __init__(self, groups: list[tuple[np.ndarray, np.ndarray]]) -> None:
        levels, activities, means = [], [], []
        for values, sides in groups:
            activity, norm = np.zeros((BLOCK, LANES), np.float32), 2.0**-30
            for own, mean in zip(values[sides[:, 0] > 0], MEANS[sides[sides[:, 0] > 0, 0]], strict=True):
                levels.append(own)
                activities.append(activity * (mean / norm))
                means.append(mean)
                activity, norm = (
                    DECAY * activity + np.abs(own).astype(np.float32) / (mean + 0.5),
                    DECAY * norm + mean / (mean + 0.5),
                )
        self.used = np.concatenate([sides[:, 0] > 0 for _, sides in groups])
        self.levels, self.activity, self.mean = (
            np.hstack(levels),
            np.hstack(activities),
            np.repeat(means, LANES),
        )
        del levels, activities
        self.sizes = np.zeros((BLOCK + 1, len(self.mean)), np.float32)
        np.abs(self.levels, out=self.sizes[:BLOCK])
        self.runs, self.overall = np.zeros_like(self.activity), self.activity[1:].mean(0)
        for row in range(1, BLOCK):
            self.runs[row] = self.runs[row - 1] + RUN_GAINS[row] * (
                self.sizes[max(row - LAG, 0)] - self.runs[row - 1]
            )

    def features(self, contexts: Contexts, row: int) -> np.ndarray:
        own, earlier = self.sizes[contexts.own[row]], self.activity[contexts.earlier[row]]
        return np.vstack([own, earlier, self.overall, self.runs[row], self.mean])

    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the rows that tell most about it, picked one by one by weighted least squares."""
        spread = self.sizes[1:BLOCK].mean(0) + 0.2
        columns = self.sizes[:BLOCK], self.activity, self.overall, self.mean
        gram = np.cov(np.sqrt(np.vstack([own[..., ::2] for own in columns]) / spread[::2]))
        own, earlier = np.full((BLOCK, OWN), BLOCK, np.int32), np.zeros((BLOCK, EARLIER), np.int32)
        for row in range(BLOCK):
            rest, known = gram.copy(), [2 * BLOCK, 2 * BLOCK + 1]
            room = [OWN, EARLIER]
            for turn in range(2 + OWN + EARLIER):
                gains = np.maximum(rest[row], 0) ** 2 / (rest.diagonal() + 1e-9)
                gains[max(row + 1 - LAG, 0) if room[0] else 0 : BLOCK] = gains[
                    BLOCK + BLOCK * bool(room[1]) :
                ] = -1
                pick = known[turn] if turn < 2 else int(gains.argmax())
                if turn >= 2 and gains[pick] > 0:
                    room[pick // BLOCK] -= 1
                    (own, earlier)[pick // BLOCK][row, room[pick // BLOCK]] = pick % BLOCK
                rest -= np.outer(rest[pick], rest[pick] / (rest[pick, pick] + 1e-9))
        return np.sort(own), earlier

    def fit_weights(self, contexts: Contexts, classes: np.ndarray, rounds: int) -> None:
        """Multiplicative steps towards the likeliest geometric distributions."""
        members = [
            np.flatnonzero(np.repeat(classes[self.used], LANES) == context_class)
            for context_class in range(CLASSES)
        ]
        for row in range(BLOCK):
            features = self.features(contexts, row)
            for weights, chosen in zip(contexts.weights[:, row], members, strict=True):
                own, sizes = features.take(chosen, 1), self.sizes[row, chosen]
                for _ in range(rounds):
                    expected = weights @ own + 0.003
                    weights *= (own @ (sizes / expected) + 1e-3) / (
                        own @ ((sizes + 1) / (expected + 1)) + 1e-3
                    )
                weights.clip(1e-4, 2**20, out=weights)
        # Eight bits of precision code as small, and a model that has to travel deflates to less.
        bits = contexts.weights.view(np.int32)
        bits[:] = bits + 2**15 >> 16 << 16

    def count(self, contexts: Contexts, classes: np.ndarray, trellis: bool) -> np.ndarray:
        """(class, odd state, context, token)"""
        classes, counts = np.repeat(classes[self.used], LANES), np.zeros(CLASSES * 2 * CONTEXTS * TOKENS)
        state, own = np.zeros(len(classes), int), classes * len(classes) + np.arange(len(classes))
        for row, levels in enumerate(self.levels):
            expected = (contexts.weights[:, row] @ self.features(contexts, row)).take(own)
            table, shift = contexts_of(expected)
            tokens = np.minimum((levels << 1 ^ levels >> 31) >> shift, TOKENS - 1)
            counts += np.bincount(
                ((2 * classes + (state & 1)) * CONTEXTS + table) * TOKENS + tokens, minlength=len(counts)
            )
            if trellis:
                state = np.take(NEXT_STATES, 2 * state + (levels & 1))
        return counts.reshape(CLASSES, 2, CONTEXTS, TOKENS)

    def first_classes(self, firsts: np.ndarray) -> np.ndarray:
        """First components apart, and the others by how unevenly their magnitudes fall."""
        sizes = self.sizes[1:BLOCK].reshape(BLOCK - 1, -1, LANES)
        mean = sizes.mean((0, 2)) + 1e-3
        uneven = (np.square(sizes).mean((0, 2)) - mean / (1 + mean)) / mean**2
        classes = np.zeros(len(self.used), int)
        classes[self.used] = 1 + np.argsort(np.argsort(-uneven)) * (CLASSES - 1) // len(uneven)
        return np.where(firsts, 0, classes)


def fit_model(stages: Stages, examples: list[np.ndarray], advance: Callable[[int], None]) -> Model:
    """Classes are fitted like clusters: each component takes its cheapest, and each class fits its own."""
    space, observations = Workspace(), [example.copy() for example in examples]
    for own in observations:
        project(stages, own, space.spare)
    bounds = np.cumsum([len(own) for own in observations])[:-1]
    residual = rounded(student(RESIDUAL_FREEDOM))[None]
    none = np.zeros((BLOCK, 0), np.int32)
    contexts = Contexts(none, none, np.full((CLASSES, BLOCK, FEATURES), 1 / FEATURES, np.float32))
    model = Model(stages, contexts, residual)

    def quantised(classes: np.ndarray, coding: Coding, step: float) -> _Corpus:
        groups = []
        for own, own_classes in zip(observations, np.split(classes, bounds), strict=True):
            levels = Levels(own_classes, model, space)
            levels.quantise(coding, step, own)
            groups.append((levels.values.copy(), levels.sides))
        return _Corpus(groups)

    def with_tables(tables: np.ndarray) -> Model:
        return Model(stages, contexts, np.vstack([residual, tables.reshape(-1, CONTEXTS, TOKENS)]))

    def cheapest(own: np.ndarray) -> np.ndarray:
        bits = []
        for context_class in range(CLASSES):
            levels = Levels(np.full(len(own), context_class), model, space)
            levels.quantise(_PLAIN, 1.0, own)
            bits.append(levels.bits(_PLAIN))
        return np.argmin(bits, 0)

    firsts = np.concatenate([np.arange(len(own)) == 0 for own in observations])
    corpus = quantised(firsts * 0, _PLAIN, 1.0)
    contexts, classes = Contexts(*corpus.neighbours(), contexts.weights), corpus.first_classes(firsts)
    for done in range(ROUNDS):
        corpus.fit_weights(contexts, classes, 8 if done else 16)
        tables = np.repeat(fit_tables(corpus.count(contexts, classes, False)[:, :1]), 3, 1)
        model = with_tables(tables)
        classes = np.concatenate([cheapest(own) for own in observations])
        advance(1)
    del corpus
    for _ in range(TRELLIS_ROUNDS):
        tables[:, 1:] = fit_tables(quantised(classes, _TRELLIS, _TRELLIS_STEP).count(contexts, classes, True))
        model = with_tables(tables)
        advance(1)
    return model
