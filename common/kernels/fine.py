"""The bits of wide samples that lie below the grid. They are noise, and go uncoded."""

from typing import NamedTuple

import numpy as np

from .simd.jit import inline, kernel
from .simd.memory import item, load, load_word, new_square, store, store_word
from .simd.vectors import (
    LANES,
    Vec,
    bits_float,
    cast,
    float_bits,
    floor,
    lane_bits,
    least,
    magnitude,
    most,
    where,
)

SPARE_BYTES = 8  # after the data, since it is read and written 64 bits at a time
_LANE_BITS = 1 << np.arange(LANES)


class Lattice(NamedTuple):
    """The values that a strip's samples take."""

    scale: float  # steps of the grid in 1
    fine: int  # each is a multiple of 2**-fine steps
    precision: int  # and has this many bits below its highest
    smallest: float
    largest: float


@inline
def _load_some(flat: np.ndarray, at: int) -> Vec:
    """As float64, with zeros past the end."""
    if at + LANES <= len(flat):
        return cast(load(flat, at), np.float64)
    last = new_square(flat)
    for lane in range(LANES):
        last[0, lane] = flat[at + lane] if at + lane < len(flat) else 0
    return cast(load(last), np.float64)


@inline
def _cells(value: Vec, lattice: Lattice, skipped: int) -> tuple[Vec, Vec]:
    """The multiple of the grid's step that each value rounds to, and the bits that tell apart its values."""
    cell = floor(value * lattice.scale + 0.5)
    exponent = (float_bits(magnitude(cell) - 0.5) >> 52) - 1023
    count = most(least(lattice.precision - exponent, min(lattice.fine, 53)), 0)
    count = where(cell == 0, cast(lattice.fine if lattice.fine <= 16 else 0, np.int64), count)
    return cell, where(load(_LANE_BITS) & skipped == 0, count, 0)


@inline
def _power_of_two(exponent: Vec) -> Vec:
    return bits_float(exponent + 1023 << 52)


@inline
def _sample(cell: Vec, place: Vec, count: Vec, lattice: Lattice) -> Vec:
    within = where(count > 0, place * _power_of_two(0 - count) - 0.5, 0)
    return least(most((cell + within) * (1 / lattice.scale), lattice.smallest), lattice.largest)


@kernel
def write_fine(source: np.ndarray, lattice: Lattice, marks: np.ndarray, data: np.ndarray) -> int:
    """Write each sample's place in its cell, and give the bytes. `data` needs 7 for each sample.

    `marks` has a bit for each. It comes with those to skip, and leaves with those that will come back wrong.
    """
    square, waiting, held, size = new_square(np.int64), 0, 0, 0
    for at in range(0, len(source), LANES):
        value, skipped = _load_some(source, at), item(marks, at // LANES)
        cell, count = _cells(value, lattice, skipped)
        within = value * lattice.scale - cell + 0.5
        place = where((within >= 0) & (within < 1) & (count > 0), floor(within * _power_of_two(count)), 0)
        negative_zero = (value == 0) & (float_bits(value) != 0)
        right = lane_bits(_sample(cell, place, count, lattice) == value) & ~lane_bits(negative_zero)
        marks[at // LANES] = ~right & ~skipped
        store(count, square, 0)
        store(cast(place, np.int64), square, 1)
        for lane in range(LANES if lane_bits(count > 0) else 0):
            waiting, held = waiting | item(square, 1, lane) << held, held + item(square, 0, lane)
            store_word(waiting, data, size)
            waiting, held, size = waiting >> (held & 56), held & 7, size + (held >> 3)
    return size + (held > 0)


@kernel
def read_fine(rebuilt: np.ndarray, lattice: Lattice, marks: np.ndarray, data: np.ndarray) -> int:
    """Move each sample that is not marked from the middle of its cell to its place. Gives the bytes."""
    square, last, position = new_square(np.int64), new_square(rebuilt), 0
    for at in range(0, len(rebuilt), LANES):
        value = _load_some(rebuilt, at)
        cell, count = _cells(value, lattice, item(marks, at // LANES))
        store(count, square, 0)
        for lane in range(LANES):
            square[1, lane] = load_word(data, min(position >> 3, len(data) - SPARE_BYTES)) >> (position & 7)
            position += item(square, 0, lane)
        place = cast(load(square, 1) & (1 << count) - 1, np.float64)
        placed = cast(where(count > 0, _sample(cell, place, count, lattice), value), rebuilt)
        if at + LANES <= len(rebuilt):
            store(where(count > 0, placed, load(rebuilt, at)), rebuilt, at)
            continue
        store(placed, last)
        for lane in range(len(rebuilt) - at):
            rebuilt[at + lane] = last[0, lane] if square[0, lane] else rebuilt[at + lane]
    return (position + 7) >> 3
