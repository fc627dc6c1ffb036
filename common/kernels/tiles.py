"""A cube's samples to and from tiles.

A group is 16 blocks, one in each lane. A tile is one line of a group as float32: (band, column, lane).
"""

from typing import NamedTuple

import numpy as np

from .jit import inline, part
from .memory import item, load, new_square, prefetch, store, transpose
from .vectors import LANES, Vec, cast, floor, least, most, nearest, swap_bytes

TILE_PITCH = 18  # columns, two of them spare, so that bands fall in different cache sets


class Samples(NamedTuple):
    """A strip in memory. A tile holds (sample * scale - offset), whole and within [low, high]."""

    flat: np.ndarray
    band_stride: int
    swapped: bool  # 16-bit samples only
    scale: float
    offset: float
    low: float
    high: float
    smallest: float  # sample, of its type
    largest: float


@inline
def _to_grid(samples: Samples, raw: Vec) -> Vec:
    if samples.flat.itemsize <= 2:
        return cast(cast(swap_bytes(raw) if samples.swapped else raw, np.int32), np.float32)
    value = cast(floor(cast(raw, np.float64) * samples.scale + 0.5) - samples.offset, np.float32)
    return least(most(value, samples.low), samples.high)


@inline
def _from_grid(samples: Samples, value: Vec) -> Vec:
    value = nearest(least(most(value, samples.low), samples.high))
    if samples.flat.itemsize <= 2:
        raw = cast(cast(value, np.int32), samples.flat)
        return swap_bytes(raw) if samples.swapped else raw
    wide = (cast(value, np.float64) + samples.offset) * (1 / samples.scale)
    return cast(least(most(wide, samples.smallest), samples.largest), samples.flat)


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
def fetch_share(samples: Samples, places: np.ndarray, bands: int, turn: int, turns: int) -> None:
    """Start to fetch one of so many shares of a tile."""
    if samples.band_stride == 1:
        for pixel in range(turn * LANES * LANES // turns, (turn + 1) * LANES * LANES // turns):
            first = max(item(places, pixel % LANES, pixel // LANES), 0)
            for band in range(0, bands, 64 // samples.flat.itemsize):
                prefetch(samples.flat, first + band)
    else:
        for band in range(turn * bands // turns, (turn + 1) * bands // turns):
            for lane in range(LANES):
                prefetch(samples.flat, max(item(places, 0, lane), 0) + band * samples.band_stride)


@part
def load_tile(samples: Samples, places: np.ndarray, tile: np.ndarray, bands: int) -> None:
    """`places` (column, lane) holds each pixel's index in `flat`. Where it is -1 the tile is undefined."""
    flat, square = samples.flat, new_square(tile)
    if samples.band_stride == 1 and bands >= LANES:
        for column in range(LANES):
            for start in range(0, bands, LANES):
                band = min(start, bands - LANES)
                for lane in range(LANES):
                    at = max(item(places, column, lane), 0) + band
                    store(_to_grid(samples, load(flat, at)), square, lane)
                transpose(square)
                for row in range(LANES):
                    store(load(square, row), tile, band + row, column)
        return
    scattered, spare = _scattered_lanes(places), new_square(flat)
    for band in range(bands):
        start = band * samples.band_stride
        for lane in range(LANES):
            if scattered >> lane & 1:
                for column in range(LANES):
                    spare[lane, column] = item(flat, max(item(places, column, lane), 0) + start)
                raw = load(spare, lane)
            else:
                raw = load(flat, item(places, 0, lane) + start)
            store(_to_grid(samples, raw), square, lane)
        transpose(square)
        for column in range(LANES):
            store(load(square, column), tile, band, column)


@part
def store_tile(samples: Samples, places: np.ndarray, tile: np.ndarray, bands: int) -> None:
    flat, square = samples.flat, new_square(tile)
    if samples.band_stride == 1 and bands >= LANES:
        for column in range(LANES):
            for start in range(0, bands, LANES):
                band = min(start, bands - LANES)
                for row in range(LANES):
                    store(load(tile, band + row, column), square, row)
                transpose(square)
                for lane in range(LANES):
                    at = item(places, column, lane)
                    if at >= 0:
                        store(_from_grid(samples, load(square, lane)), flat, at + band)
        return
    scattered, spare = _scattered_lanes(places), new_square(flat)
    for band in range(bands):
        start = band * samples.band_stride
        for column in range(LANES):
            store(load(tile, band, column), square, column)
        transpose(square)
        for lane in range(LANES):
            raw = _from_grid(samples, load(square, lane))
            if not scattered >> lane & 1:
                store(raw, flat, item(places, 0, lane) + start)
                continue
            store(raw, spare, 0)
            for column in range(LANES):
                at = item(places, column, lane)
                if at >= 0:
                    flat[at + start] = item(spare, 0, column)
