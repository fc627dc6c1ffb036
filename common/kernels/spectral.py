"""From a group's samples to its components, which are (component, pixel, lane)."""

from typing import NamedTuple

import numpy as np

from .pattern import PatternTile, apply_one
from .products import PANEL, Sums, multiply, multiply_pairs, pair, pairs_of, panels, starts
from .simd.jit import inline, kernel
from .simd.memory import SPAN, ZEROS, is_narrow, item, load, load_span, store
from .simd.vectors import (
    LANES,
    Vec,
    cast,
    float_bits,
    fma,
    lane_bits,
    least,
    least_pairs,
    most,
    most_pairs,
    nearest,
    total,
    where,
)
from .tiles import Samples, bands_in_word, fetch_share, fetches, load_tile, value_of

MENDED_FROM = 4  # bands
_FINEST_UNIT = 2.0**-17
_PAIR_ERROR = 6e-6  # in that energy, of the pixel's length times that of its part in int16
_LARGEST_WEAK = 0.98 * 2**31 * _FINEST_UNIT


class Forward(NamedTuple):
    """Panels after the first take half the time in int16, where the samples are narrow.

    Their sums may wrap on the way, since those of the mean wrap with them. Only the result has to fit.
    """

    centring: np.ndarray  # (band, 2): a value's weight, and what then takes the mean away
    floats: np.ndarray
    pairs: np.ndarray
    units: np.ndarray  # (panel, row), of the pairs
    tolerance: float = np.inf  # of the energy that a pixel is found to have outside the components

    @classmethod
    def of(cls, vectors: np.ndarray, mean: np.ndarray, scales: np.ndarray, bias: int) -> "Forward":
        centre, floats = mean.astype(np.float32) - np.float32(bias), panels(vectors.T)
        weights = np.append(1, 1 / scales).astype(np.float32)[:, None]
        weighted = floats * weights
        whole = np.rint(weighted / np.maximum(np.abs(weighted).max(1, keepdims=True) / 32767, _FINEST_UNIT))
        whole = whole.astype(np.float64)
        whole[:, 0] = -np.rint(centre @ whole[:, 1:])
        # Rounding changes a vector's length a little, which would pass for energy outside the basis.
        lengths = np.einsum("pbk,pbk->pk", floats / weights, whole)
        units = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0).astype(np.float32)
        return cls(np.hstack([weights[1:], -centre[:, None] * weights[1:]]), floats, pairs_of(whole), units)


class Mending(NamedTuple):
    """Dead and hot elements of a group. Each takes the value that its pixel's other bands predict."""

    places: np.ndarray  # (element, 3 + MENDED_FROM): column, lane, band, and the bands that predict it
    weights: np.ndarray  # (element, 1 + MENDED_FROM): a constant, and the weights of those


NO_MENDING = Mending(np.empty((0, 3 + MENDED_FROM), np.int32), np.empty((0, 1 + MENDED_FROM), np.float32))


@inline
def _word_value(samples: Samples, words: np.ndarray, band: int, column: int) -> Vec:
    row, half = divmod(band, bands_in_word(samples))
    return value_of(samples, load(words, row, column), half)


@inline
def _fit_word(samples: Samples, value: Vec) -> Vec:
    return least(most(nearest(value), -(2**15)), 2**15 - 1) if is_narrow(samples.flat) else value


@inline
def _mend(samples: Samples, mending: Mending, places: np.ndarray, words: np.ndarray) -> float:
    """Gives the energy about 0 that the samples had more."""
    power, offset = 0.0, np.float32(samples.offset + samples.bias)
    for at in range(len(mending.places)):
        column, band = item(mending.places, at, 0), item(mending.places, at, 2)
        own = load(_LANE_NUMBERS) == item(mending.places, at, 1)
        new = cast(item(mending.weights, at), np.float32)
        for j in range(MENDED_FROM):
            source = _word_value(samples, words, item(mending.places, at, 3 + j), column)
            new = fma(source, item(mending.weights, at, 1 + j), new)
        row, half = divmod(band, bands_in_word(samples))
        word, mended = load(words, row, column), float_bits(new)
        if is_narrow(samples.flat):
            whole = cast(_fit_word(samples, new), np.int32)
            mended = pair(word, whole) if half else pair(whole, word >> 16)
        store(where(own, mended, word), words, row, column)
        old, new = value_of(samples, word, half) + offset, value_of(samples, mended, half) + offset
        power += total(where(own & (load(places, column) >= 0), (old - new) * (old + new), 0))
    return power


_LANE_NUMBERS = np.arange(LANES, dtype=np.int32)


@inline
def _centre(
    samples: Samples,
    forward: Forward,
    pattern: PatternTile,
    words: np.ndarray,
    column: int,
    centred: np.ndarray,
) -> tuple[Vec, Vec]:
    """Fill `centred` from a span of pixels. Gives their energy about 0, and about the mean."""
    power = energy = value = load_span(ZEROS)
    offset = np.float32(samples.offset + samples.bias)
    for row in range(-(-samples.bands // bands_in_word(samples))):
        own, powers, energies = load_span(words, row, column), load_span(ZEROS), load_span(ZEROS)
        for half in range(bands_in_word(samples)):
            band, before = row * bands_in_word(samples) + half, value
            if band < samples.bands:
                value = value_of(samples, own, half)
                level = value + offset
                if len(pattern.gains):
                    value = _fit_word(samples, apply_one(pattern, value, band, column))
                weighted = fma(value, item(forward.centring, band, 0), item(forward.centring, band, 1))
                powers, energies = fma(level, level, powers), fma(weighted, weighted, energies)
                store(weighted, centred, band)
            if half and len(pattern.gains):
                store(pair(before, value), words, row, column)
        power, energy = power + powers, energy + energies
    return power, energy


@inline
def _settle(sums: Sums, present: Vec, components: np.ndarray, panel: int, pixel: int) -> Vec:
    """Keep a panel's sums, with 0 for absent pixels. Gives their energy."""
    energy = load_span(ZEROS)
    for row in range(PANEL):
        value = where(present, sums[row], 0)
        store(value, components, panel * PANEL + row, pixel)
        energy = fma(value, value, energy)
    return energy


@kernel
def analyse(
    samples: Samples,
    places: np.ndarray,
    forward: Forward,
    pattern: PatternTile,
    mending: Mending,
    words: np.ndarray,
    centred: np.ndarray,
    components: np.ndarray,
    missed: np.ndarray,
    ranges: np.ndarray,
) -> float:
    """Fill `components`, and `missed` with each pixel's energy outside them.

    Gives the samples' energy about 0. If they are narrow, `ranges` (2, lane) gets the least and the most of
    each block, with the first sample in place of an absent pixel.
    """
    count, mended, powers = len(forward.floats), 0.0, cast(load_span(ZEROS), np.float64)
    stride, lines = fetches(samples, count + 1)
    limit = np.float32(min(forward.tolerance / _PAIR_ERROR, 2.0**60) ** 2)
    lows, highs = cast(0x7FFF7FFF, np.int32), cast(0x80008000, np.int32)
    for line in range(LANES):
        own_lows, own_highs = load_tile(samples, places[line], words)
        lows, highs = least_pairs(lows, own_lows), most_pairs(highs, own_highs)
        mended += _mend(samples, mending, places[line], words)
        ahead = places[min(line + 1, LANES - 1)]  # is fetched from memory meanwhile
        for column in range(0, LANES, SPAN):
            fetch_share(samples, ahead, column, 0, stride, lines)
            power, energy = _centre(samples, forward, pattern, words, column, centred)
            present, whole = load_span(places, line, column) >= 0, False
            energy, powers = where(present, energy, 0), powers + cast(where(present, power, 0), np.float64)
            most_weak = least(limit / (energy + 1), _LARGEST_WEAK**2)
            for panel in range(count):
                fetch_share(samples, ahead, column, panel + 1, stride, lines)
                sums = starts(forward.floats, panel)
                if whole:
                    sums = multiply_pairs(sums, forward.pairs, panel, 0, words, column, forward.units[panel])
                else:
                    sums = multiply(sums, forward.floats, panel, samples.bands, centred, 0)
                energy -= _settle(sums, present, components, panel, line * LANES + column)
                whole = is_narrow(samples.flat) and lane_bits(energy > most_weak) == 0
            store(energy, missed, line * LANES + column)
    store(least(value_of(samples, lows, 0), value_of(samples, lows, 1)) + samples.bias, ranges, 0)
    store(most(value_of(samples, highs, 0), value_of(samples, highs, 1)) + samples.bias, ranges, 1)
    return total(powers) + mended
