"""The reference decoder's work on one group: its levels, its rebuild and its residual."""

import math

import numpy as np

from .reference_entropy import F, context_of, fitted, fma, fold, of_code, shift_of, signed

NEXT = np.array([[0, 5, 1, 6, 2, 4, 3, 7], [2, 7, 3, 4, 0, 6, 1, 5]])


def coarseness(basis, layer):
    return math.prod(own.ratio for own in basis.quantisers[layer:])


def refining_table(family, context, coarse, before):
    """Gives a lane's table and its shift."""
    bits = (before.ratio - 1).bit_length()
    if coarse:
        count = ((before.ratio - 1) >> (shift := max(bits - 6, 0))) + 1
        return fitted(3 * count - np.arange(count)), shift
    shift = shift_of(context := min(context, 4 * bits + 20))
    table, count = family[context - 4 * shift], (2 * (before.ratio - before.rounding - 1) >> shift) + 1
    return (fitted(table[:count]) if count < np.count_nonzero(table) else table), shift


def read_levels(words, sides, model, basis, layer, active, coarser):
    """Gives a group's levels, and its observations in steps."""
    trellis, before = basis.trellis and coarseness(basis, layer) == 1, basis.quantisers[layer - 1]
    levels, values = np.zeros((len(sides), 256, 16), np.int64), np.zeros((len(sides), 256, 16), F)
    activity, overall, norm = np.zeros((256, 16), F), np.zeros(16, F), F(2**-30)
    for k, (code, side) in enumerate(sides):
        mean, context_class, bias = of_code(code), side % 8, F((side // 8 - 16) / 32)
        size, run, state = np.zeros((257, 16), F), np.zeros(16, F), np.zeros(16, int)
        for row, w in enumerate(model.weights[context_class, : basis.kept] if code else []):
            earlier = overall * w[8]
            for j in range(3):
                earlier = fma(activity[model.earlier[row, j]], w[5 + j], earlier)
            expected = fma(earlier, mean / norm, mean * w[10])
            for j in range(5):
                expected = fma(size[model.own[row, j]], w[j], expected)
            run = fma(size[row - 3] - run, 1 / min(row - 3, 16) if row > 3 else 0, run + F(2**-20))
            context = context_of(fma(run, w[9], expected))
            family, shift = 1 + 3 * context_class + trellis + state % 2, shift_of(context)
            if layer and k < before.count:
                lanes = zip(family, context, coarse := coarser[k, row], strict=True)
                tables, shift = zip(
                    *(refining_table(model.tables[f], *own, before) for f, *own in lanes), strict=True
                )
                value = words.value(tables, np.array(shift), active)
                magnitude = abs(coarse) * before.ratio - before.rounding + value
                level = np.where(coarse, np.sign(coarse) * magnitude, signed(value))
            else:
                level = signed(words.value(model.tables[family, context - 4 * shift], shift, active))
            levels[k, row], size[row] = level, abs(level)
            values[k, row] = (size[row] - F(state % 2 / 2) + bias) * F(np.sign(level))
            state = NEXT[level % 2, state] * trellis
        if code:
            gain, kept = F(1) / (mean + F(0.5)), basis.kept
            activity[:kept] = fma(size[:kept], gain, fma(activity[:kept], 0.75, 2**-60))
            overall = sum(activity[1:kept], np.zeros(16, F)) / F(max(kept - 1, 1))
            norm = norm * F(0.75) + mean * gain
    return levels, values


def rebuild(observations, step, model, basis):
    """(pixel, lane, band)"""
    x = observations * step
    for sources, turns, targets in list(zip(model.sources, model.turns, model.targets, strict=True))[::-1]:
        sums = np.zeros((len(x), *sources.shape, 16), F)
        for j in range(sources.shape[1]):
            sums = fma(x[:, targets[:, j], None], turns[..., j, None], sums)
        x[:, sources] = sums
    whole, limit = np.rint(x * F(32 / float(step))), 2**13 if len(x) <= 240 else 2**10
    strong = max((k // 2 * 2 + 2 for k in range(len(x)) if abs(whole[k]).max() > limit), default=0)
    weights = np.rint(basis.vectors[:, strong : len(x)] * 2**14).astype(int)
    weak = np.einsum("kpl,bk->plb", whole[strong:].astype(int), weights).astype(np.int32)
    base = fma(weak, step * F(2**-19) * basis.scales, basis.mean)
    for own, vector in zip(x[:strong], basis.vectors.T, strict=False):
        base = fma(own[..., None], vector * basis.scales, base)
    return base


def add_residual(words, base, active, limits, model, predictor):
    bands, (low, high) = base.shape[2], F(limits)
    sums, count = np.zeros((bands, 16), F), np.zeros(16, F)
    above, moments, values = np.zeros((bands, 16, 16), F), np.zeros((bands, 4), F), np.zeros_like(base)
    for line in range(0, 256, 16):
        busy, norm, errors = (
            np.zeros((16, 16), F),
            np.zeros(16, F),
            np.zeros((predictor.order + bands, 16, 16), F),
        )
        for b, d in enumerate(F(np.maximum(predictor.steps, 1))):
            pooled = (fold(sums[b]) + 64 * predictor.start[b]) / (fold(count) + 64)
            trust = 16 * (pooled + F(0.25))
            mean = (sums[b] + trust) / (count + trust / pooled)
            contexts, gain = context_of((busy + 6) * (mean / (norm + 6))), 1 / (mean + 2)
            sums[b], norm = sums[b] * F(0.875), fma(norm, 63 / 64, mean * gain)
            sideways, upwards = (moments[b, ::2] / (moments[b, 1::2] + 4 * d * d)).clip(-0.75, 0.75)
            shrink, left, more = 1 - max(sideways * upwards, F(0)), np.zeros(16, F), np.zeros((4, 16), F)
            for column, context in enumerate(contexts):
                on, own, up = active[line + column], base[line + column, :, b], above[b, column].copy()
                level = signed(
                    words.value(model.tables[0, context - 4 * shift_of(context)], shift_of(context), on)
                )
                sums[b] += F(abs(level) % 2**24)
                busy[column] = fma(abs(level) % 2**24, gain, fma(busy[column], 63 / 64, 2**-40))
                spectral = own
                for j, weights in enumerate(predictor.weights):
                    spectral = fma(errors[b + j, column], weights[b], spectral)
                centre = np.rint(
                    fma(left, sideways * shrink, fma(up, upwards * shrink, spectral)).clip(low, high)
                )
                value = values[line + column, :, b] = np.rint(fma(level, d, centre).clip(low, high))
                errors[predictor.order + b, column], failure = (value - own) * on, (value - spectral) * on
                more = fma(np.array([failure, left, failure, up]) * on, np.array([left, left, up, up]), more)
                above[b, column], left = np.where(on, fma(failure - up, 0.5, up), up), failure
            moments[b] += fold(more.T)
        count = sum(F(active[line : line + 16]), count * F(0.875))
    return values
