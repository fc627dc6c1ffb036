"""The residual layer: what the rebuilt observations miss, predicted from the bands before."""

from typing import Any, NamedTuple

import numpy as np

from .pattern import PatternTile
from .rans import Tables, begin, code, context_of, end, shift_of, unzigzag, writes, zigzag
from .rebuild import Components, Inverse, rebuild_line
from .simd.jit import inline, kernel, part
from .simd.memory import item, load, store
from .simd.vectors import LANES, Vec, cast, fma, least, most, nearest, total, where
from .tiles import Samples, bands_in_word, load_tile, store_tile, value_of

MAX_ORDER = 64

# Part of the format. All are float32, as they enter scalar arithmetic.
_MOST = np.float32(0.75)  # weight of a neighbour
_DOUBT = np.float32(4)  # squared steps that a neighbour's weight has to outweigh
_ABOVE_GAIN = np.float32(0.5)  # the lines above are averaged, since detectors leave stripes
_POOL = np.float32(64)  # pixels that the segment's mean magnitude counts as, in a group
_TRUST = np.float32(16)  # and the group's, in a block
_SPARSE = np.float32(0.25)  # the mean magnitude below which it counts as more
_LINE_DECAY = np.float32(0.875)
_BAND_DECAY = np.float32(63 / 64)
_CALM = np.float32(6)  # activity that a pixel starts with
_SOFTEN = np.float32(2)


class Predictor(NamedTuple):
    weights: np.ndarray  # (band, order), for the bands before each one, the farthest first
    means: np.ndarray  # the magnitude that each band's levels start by expecting
    steps: np.ndarray  # of each band's quantiser, in steps of the grid. 1 is exact.


class Tiles(NamedTuple):
    words: np.ndarray  # the source
    samples: np.ndarray  # as they are rebuilt. An encoder may leave it empty.
    misses: np.ndarray  # after MAX_ORDER bands of zeros: the base, which gives way to its misses band by band
    above: np.ndarray  # (band, column, lane): what the bands before failed to predict in the lines above
    sums: np.ndarray  # (band, lane): magnitudes in the lines so far, and then their number
    moments: (
        np.ndarray
    )  # (band, 5): products and squares with the left and the above so far, and squared errors
    columns: np.ndarray  # (2, column, lane): prediction and activity
    codes: np.ndarray  # (3, column, lane): table, shift and value


@inline
def _predict(weights: np.ndarray, band: int, tiles: Tiles) -> None:
    order, own = weights.shape[1], MAX_ORDER + band
    for column in range(0, LANES, 4):
        a, b = load(tiles.misses, own, column), load(tiles.misses, own, column + 1)
        c, d = load(tiles.misses, own, column + 2), load(tiles.misses, own, column + 3)
        for j in range(order):
            weight, earlier = item(weights, band, j), own - order + j
            a = fma(load(tiles.misses, earlier, column), weight, a)
            b = fma(load(tiles.misses, earlier, column + 1), weight, b)
            c = fma(load(tiles.misses, earlier, column + 2), weight, c)
            d = fma(load(tiles.misses, earlier, column + 3), weight, d)
        store(a, tiles.columns, 0, column)
        store(b, tiles.columns, 0, column + 1)
        store(c, tiles.columns, 0, column + 2)
        store(d, tiles.columns, 0, column + 3)


@inline
def _level(miss: Vec, step: np.float32) -> Vec:
    """The nearest multiple of the step, however the division rounds."""
    level, bound = nearest(miss * (np.float32(1) / step)), step * np.float32(0.5)
    rest = fma(level, -step, miss)
    return where(rest > bound, level + 1, where(rest < -bound, level - 1, level))


@inline
def _rebuild_band(
    predictor: Predictor,
    band: int,
    samples: Samples,
    coded: np.ndarray,
    tiles: Tiles,
    quantises: bool,
    exact: bool,
) -> None:
    """Correct the prediction by how it failed for the neighbours, and add the levels to it.

    An encoder that is `exact` knows the result, so a pixel need not wait for the one before.
    """
    row, half = divmod(band, bands_in_word(samples))
    step, moments = item(predictor.steps, band), tiles.moments[band]
    from_left = min(max(moments[0] / (moments[1] + _DOUBT * step * step), -_MOST), _MOST)
    from_above = min(max(moments[2] / (moments[3] + _DOUBT * step * step), -_MOST), _MOST)
    shrink = np.float32(1) - max(from_left * from_above, np.float32(0))
    value = source = errors = left = with_left = lefts = with_above = aboves = cast(0, np.float32)
    for column in range(LANES):
        active, spectral, above = (
            load(coded, column) >= 0,
            load(tiles.columns, 0, column),
            load(tiles.above, band, column),
        )
        centre = fma(left, from_left * shrink, fma(above, from_above * shrink, spectral))
        centre = nearest(least(most(centre, samples.low), samples.high))
        if quantises:
            value = value_of(samples, load(tiles.words, row, column), half) + samples.bias
            value = source = least(most(value, samples.low), samples.high)
            level = where(active, value - centre, 0)
            level = level if exact else _level(level, step)
            store(zigzag(cast(level, np.int32)), tiles.codes, 2, column)
        else:
            level = cast(unzigzag(load(tiles.codes, 2, column)), np.float32)
        if not exact:
            value = least(most(fma(level, step, centre), samples.low), samples.high)
            value = value if step == np.floor(step) else nearest(value)
        if quantises and not exact:
            errors = where(active, fma(value - source, value - source, errors), errors)
        if len(tiles.samples):
            store(value, tiles.samples, band, column)
        miss = value - load(tiles.misses, MAX_ORDER + band, column)
        store(where(active, miss, 0), tiles.misses, MAX_ORDER + band, column)
        failure = where(active, value - spectral, 0)
        store(where(active, fma(failure - above, _ABOVE_GAIN, above), above), tiles.above, band, column)
        with_left, lefts = fma(failure, left, with_left), fma(left, where(active, left, 0), lefts)
        with_above, aboves = fma(failure, above, with_above), fma(above, where(active, above, 0), aboves)
        left = failure
    moments[0] += total(with_left)
    moments[1] += total(lefts)
    moments[2] += total(with_above)
    moments[3] += total(aboves)
    if quantises and not exact:
        moments[4] += total(errors)


@part
def code_line(
    coder: Any, tables: Tables, predictor: Predictor, samples: Samples, coded: np.ndarray, tiles: Tiles
) -> None:
    """Write or read a line of a group, leaving the rebuilt samples in `tiles.samples`."""
    bands = len(predictor.means)
    cursor, count, norm = begin(coder), load(tiles.sums, bands), cast(0, np.float32)
    tiles.columns[1] = 0
    for band in range(bands):
        _predict(predictor.weights, band, tiles)
        if writes(coder) and item(predictor.steps, band) > 1:
            _rebuild_band(predictor, band, samples, coded, tiles, True, False)
        elif writes(coder):
            _rebuild_band(predictor, band, samples, coded, tiles, True, True)
        sums = load(tiles.sums, band)
        pooled = (total(sums) + _POOL * item(predictor.means, band)) / (total(count) + _POOL)
        trust = _TRUST * (pooled + _SPARSE)
        mean = (sums + trust) / (count + trust / pooled)
        gain, weight, sums = mean / (norm + _CALM), 1 / (mean + _SOFTEN), sums * _LINE_DECAY
        # Short loops keep the processor busier than a long one, which would wait for its table.
        for column in range(LANES):
            context = context_of((load(tiles.columns, 1, column) + _CALM) * gain)
            store(context - (shift_of(context) << 2), tiles.codes, 0, column)
            store(shift_of(context), tiles.codes, 1, column)
        for column in range(LANES):
            table, shift, value = (
                load(tiles.codes, 0, column),
                load(tiles.codes, 1, column),
                load(tiles.codes, 2, column),
            )
            read, cursor = code(coder, cursor, tables, table, shift, value, load(coded, column) >= 0)
            if not writes(coder):
                store(read, tiles.codes, 2, column)
        for column in range(LANES):
            size = cast((load(tiles.codes, 2, column) + 1) >> 1 & 0xFFFFFF, np.float32)
            activity = fma(
                load(tiles.columns, 1, column), _BAND_DECAY, 2.0**-40
            )  # the constant keeps denormals away
            store(fma(size, weight, activity), tiles.columns, 1, column)
            sums += size
        store(sums, tiles.sums, band)
        norm = fma(norm, _BAND_DECAY, mean * weight)
        if not writes(coder):
            _rebuild_band(predictor, band, samples, coded, tiles, False, False)
    count *= _LINE_DECAY
    for column in range(LANES):
        count += cast(where(load(coded, column) >= 0, 1, 0), np.float32)
    store(count, tiles.sums, bands)
    end(coder, cursor)


@inline
def _restart(tiles: Tiles) -> None:
    tiles.sums[:] = 0
    tiles.moments[:] = 0
    for band in range(len(tiles.moments)):
        for column in range(LANES):
            store(cast(0, np.float32), tiles.above, band, column)


@kernel
def write_residual(
    coder: Any,
    tables: Tables,
    predictor: Predictor,
    samples: Samples,
    places: np.ndarray,
    inverse: Inverse,
    pattern: PatternTile,
    components: Components,
    tiles: Tiles,
    rebuilt: Samples,
    rebuilt_places: np.ndarray,
) -> None:
    """Code the pixels in `places`. With `tiles.samples`, `rebuilt` gets what a decoder will get."""
    _restart(tiles)
    for line in range(LANES):
        rebuild_line(inverse, pattern, components, line, tiles.misses[MAX_ORDER:], samples, places)
        load_tile(samples, places[line], tiles.words)
        code_line(coder, tables, predictor, samples, places[line], tiles)
        if len(tiles.samples):
            store_tile(rebuilt, rebuilt_places[line], tiles.samples)


@kernel
def read_residual(
    coder: Any,
    tables: Tables,
    predictor: Predictor,
    samples: Samples,
    places: np.ndarray,
    inverse: Inverse,
    pattern: PatternTile,
    components: Components,
    tiles: Tiles,
) -> None:
    _restart(tiles)
    for line in range(LANES):
        rebuild_line(inverse, pattern, components, line, tiles.misses[MAX_ORDER:], samples, places)
        code_line(coder, tables, predictor, samples, places[line], tiles)
        store_tile(samples, places[line], tiles.samples)
