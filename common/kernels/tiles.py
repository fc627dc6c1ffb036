"""A cube's samples to and from tiles.

A group is 16 blocks, one in each lane. A tile is one line of a group: (band, column, lane). It is read as
int32 words, each the bits of a float32 or, where samples are narrow, two bands in int16. That halves the
work of transposing them.
"""

from typing import NamedTuple

import numpy as np

from .products import pair
from .simd.jit import inline, part
from .simd.memory import (
    CACHE_LINE,
    SPAN,
    is_narrow,
    item,
    load,
    load_pairs,
    new_square,
    prefetch,
    store,
    store_pairs,
    transpose,
)
from .simd.vectors import (
    LANES,
    Vec,
    bits_float,
    cast,
    float_bits,
    floor,
    least,
    least_pairs,
    most,
    most_pairs,
    nearest,
)

TILE_PITCH = 18  # columns, two of them spare, so that bands fall in different cache sets
_ROUNDER = 1.5 * 2**23  # a float32 that this is added to has its nearest whole number in its low bits


class Samples(NamedTuple):
    """A strip in memory. A tile holds (sample * scale - offset), whole and within [low, high]."""

    flat: np.ndarray
    bands: int
    band_stride: int
    swapped: bool  # 16-bit samples only
    bias: int  # taken from values in words, so that narrow ones fit int16
    scale: float
    offset: float
    low: float
    high: float
    smallest: float  # sample, of its type
    largest: float


@inline
def _in_order(samples: Samples, pairs: Vec) -> Vec:
    return pairs << 8 & 0xFF00FF00 | pairs >> 8 & 0x00FF00FF if samples.swapped else pairs


@inline
def _narrow_words(samples: Samples, pairs: Vec) -> Vec:
    return _in_order(samples, pairs) ^ samples.bias * 0x10001


@inline
def _wide_words(samples: Samples, raw: Vec) -> Vec:
    value = cast(floor(cast(raw, np.float64) * samples.scale + 0.5) - samples.offset, np.float32)
    return float_bits(least(most(value, samples.low), samples.high) - samples.bias)


@inline
def value_of(samples: Samples, words: Vec, half: int) -> Vec:
    """One band of a row of words, less its bias."""
    if is_narrow(samples.flat):
        return cast(words << 16 - 16 * half >> 16, np.float32)
    return bits_float(words)


@inline
def bands_in_word(samples: Samples) -> int:
    return 2 if is_narrow(samples.flat) else 1


@inline
def _words_to_store(samples: Samples, tile: np.ndarray, row: int, column: int) -> Vec:
    first = least(most(load(tile, row * bands_in_word(samples), column), samples.low), samples.high)
    if not is_narrow(samples.flat):
        return float_bits(nearest(first))
    second = least(most(load(tile, 2 * row + 1, column), samples.low), samples.high)
    return _in_order(samples, pair(float_bits(first + _ROUNDER), float_bits(second + _ROUNDER)))


@inline
def _stored(samples: Samples, words: Vec, half: int) -> Vec:
    if is_narrow(samples.flat):
        return cast(words >> 16 * half, samples.flat)
    wide = (cast(bits_float(words), np.float64) + samples.offset) * (1 / samples.scale)
    return cast(least(most(wide, samples.smallest), samples.largest), samples.flat)


@inline
def _rows(samples: Samples) -> tuple[int, int]:
    """The rows of words that can go along a pixel's bands, 16 at a time, and all the rows."""
    bands = samples.bands
    whole = bands // bands_in_word(samples)
    return whole if samples.band_stride == 1 and whole >= LANES else 0, -(-bands // bands_in_word(samples))


@inline
def _scattered_lanes(places: np.ndarray) -> int:
    """A bit for each lane whose 16 pixels are not side by side in memory."""
    lanes = 0
    for column in range(LANES):
        for lane in range(LANES):
            first = item(places, 0, lane)
            lanes |= (first < 0 or item(places, column, lane) != first + column) << lane
    return lanes


@inline
def fetches(samples: Samples, turns: int) -> tuple[int, int]:
    """How far apart the cache lines of a lane's pixels lie, and how many to fetch in each of the turns."""
    if samples.band_stride == 1:
        stride = CACHE_LINE // samples.flat.itemsize
        return stride, -(-(LANES * samples.bands // stride + 1) // turns)
    return samples.band_stride, -(-samples.bands // turns)


@inline
def fetch_share(samples: Samples, places: np.ndarray, lane: int, turn: int, stride: int, count: int) -> None:
    """Start to fetch a share of a span of lanes. Each turn takes as long, so that no branch is missed."""
    last = len(samples.flat) - 1
    for own in range(lane, lane + SPAN):
        first = max(item(places, 0, own), 0) + turn * count * stride
        for at in range(count):
            prefetch(samples.flat, min(first + at * stride, last))


@inline
def _load_run(flat: np.ndarray, places: np.ndarray, lane: int, start: int, scattered: int) -> Vec:
    """A lane's 16 pixels in one band."""
    if not scattered >> lane & 1:
        return load(flat, item(places, 0, lane) + start)
    spare = new_square(flat)
    for column in range(LANES):
        spare[0, column] = item(flat, max(item(places, column, lane), 0) + start)
    return load(spare)


@inline
def _store_run(raw: Vec, flat: np.ndarray, places: np.ndarray, lane: int, start: int, scattered: int) -> None:
    if not scattered >> lane & 1:
        store(raw, flat, item(places, 0, lane) + start)
        return
    spare = new_square(flat)
    store(raw, spare)
    for column in range(LANES):
        at = item(places, column, lane)
        if at >= 0:
            flat[at + start] = item(spare, 0, column)


@part
def load_tile(samples: Samples, places: np.ndarray, words: np.ndarray) -> tuple[Vec, Vec]:
    """`places` (column, lane) holds each pixel's index in `flat`, and -1 stands for the first.

    Gives the least and the most of each half of the words, lane by lane.
    """
    lows, highs = cast(0x7FFF7FFF, np.int32), cast(0x80008000, np.int32)
    flat, square, (along, rows) = samples.flat, new_square(words), _rows(samples)
    for column in range(LANES):
        for start in range(0, along, LANES):
            first = min(start, along - LANES)
            for lane in range(LANES):
                at = max(item(places, column, lane), 0) + first * bands_in_word(samples)
                if is_narrow(flat):
                    store(_narrow_words(samples, load_pairs(flat, at)), square, lane)
                else:
                    store(_wide_words(samples, load(flat, at)), square, lane)
            transpose(square)
            for row in range(LANES):
                own = load(square, row)
                store(own, words, first + row, column)
                lows, highs = least_pairs(lows, own), most_pairs(highs, own)
    scattered = _scattered_lanes(places) if along < rows else 0
    for row in range(along, rows):
        for lane in range(LANES):
            raw = _load_run(flat, places, lane, row * bands_in_word(samples) * samples.band_stride, scattered)
            if is_narrow(flat):
                other = _load_run(
                    flat, places, lane, min(2 * row + 1, samples.bands - 1) * samples.band_stride, scattered
                )
                store(_narrow_words(samples, pair(raw, other)), square, lane)
            else:
                store(_wide_words(samples, raw), square, lane)
        transpose(square)
        for column in range(LANES):
            own = load(square, column)
            store(own, words, row, column)
            lows, highs = least_pairs(lows, own), most_pairs(highs, own)
    return lows, highs


@part
def store_tile(samples: Samples, places: np.ndarray, tile: np.ndarray) -> None:
    """From a tile of float32, which has an even number of rows."""
    flat, square, (along, rows) = samples.flat, new_square(np.int32), _rows(samples)
    for column in range(LANES):
        for start in range(0, along, LANES):
            first = min(start, along - LANES)
            for row in range(LANES):
                store(_words_to_store(samples, tile, first + row, column), square, row)
            transpose(square)
            for lane in range(LANES):
                at = item(places, column, lane)
                if at >= 0 and is_narrow(flat):
                    store_pairs(load(square, lane), flat, at + 2 * first)
                elif at >= 0:
                    store(_stored(samples, load(square, lane), 0), flat, at + first)
    scattered = _scattered_lanes(places) if along < rows else 0
    for row in range(along, rows):
        for column in range(LANES):
            store(_words_to_store(samples, tile, row, column), square, column)
        transpose(square)
        first = row * bands_in_word(samples)
        for band in range(first, min(first + bands_in_word(samples), samples.bands)):
            for lane in range(LANES):
                raw = _stored(samples, load(square, lane), band - first)
                _store_run(raw, flat, places, lane, band * samples.band_stride, scattered)
