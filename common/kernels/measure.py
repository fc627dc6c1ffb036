"""A group's true error, from rebuilding it as the ground will."""

import numpy as np

from .pattern import PatternTile
from .rebuild import Components, Inverse, rebuild_line
from .simd.jit import kernel
from .simd.memory import load, store
from .simd.vectors import LANES, cast, fma, least, most, nearest, where
from .tiles import Samples, bands_in_word, load_tile, value_of


@kernel
def measure(
    samples: Samples,
    places: np.ndarray,
    inverse: Inverse,
    pattern: PatternTile,
    components: Components,
    nodata: float,
    words: np.ndarray,
    tile: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums` (band, 2, lane) the squared errors of the samples that are not verbatim.

    Those are not `nodata`, and lie strictly within the range of `samples`. It also counts them, but for the
    least and the most, which a strip states exactly.
    """
    low, high = samples.low + 1, samples.high - 1
    for line in range(LANES):
        rebuild_line(inverse, pattern, components, line, tile, samples, places)
        load_tile(samples, places[line], words)
        for band in range(samples.bands):
            row, half = divmod(band, bands_in_word(samples))
            errors, count = load(sums, band, 0), load(sums, band, 1)
            for column in range(LANES):
                value = value_of(samples, load(words, row, column), half) + samples.bias
                rebuilt = nearest(least(most(load(tile, band, column), low), high))
                valid = (
                    (load(places, line, column) >= 0) & (value >= low) & (value <= high) & (value != nodata)
                )
                miss = where(valid, where(rebuilt == nodata, rebuilt + 1, rebuilt) - value, 0)
                errors, count = (
                    fma(miss, miss, errors),
                    count + where(valid & (value > low) & (value < high), cast(1, np.float32), 0),
                )
            store(errors, sums, band, 0)
            store(count, sums, band, 1)
