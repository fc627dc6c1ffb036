"""From a group's samples to its components, which are (component, pixel, lane)."""

from typing import NamedTuple

import numpy as np

from .products import PANEL, Sums, multiply, multiply_pairs, pairs_of, panels, starts
from .simd.jit import inline, kernel, part
from .simd.memory import SPAN, ZEROS, is_narrow, item, load_span, store
from .simd.vectors import LANES, Vec, cast, fma, lane_bits, total, where
from .tiles import Samples, bands_in_word, fetch_share, load_tile, value_of

_FINEST_UNIT = 2.0**-17
_LARGEST_WEAK = 0.98 * 2**31 * _FINEST_UNIT


class Forward(NamedTuple):
    """Panels after the first take half the time in int16, where the samples are narrow.

    Their sums may wrap on the way, since those of the mean wrap with them. Only the result has to fit.
    """

    centre: np.ndarray  # the mean, less the samples' bias
    floats: np.ndarray
    pairs: np.ndarray
    units: np.ndarray  # (panel, row), of the pairs

    @classmethod
    def of(cls, vectors: np.ndarray, mean: np.ndarray, bias: int) -> "Forward":
        centre, floats = mean - np.float32(bias), panels(vectors.T)
        units = np.maximum(np.abs(floats).max(1, keepdims=True) / 32767, _FINEST_UNIT)
        whole = np.rint(floats / units, dtype=np.float64)
        whole[:, 0] = -np.rint(np.einsum("b,pbk->pk", centre, whole[:, 1:]))
        # Rounding changes a vector's length a little, which would pass for energy outside the basis.
        lengths = np.einsum("pbk,pbk->pk", floats, whole)
        units = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0).astype(np.float32)
        return cls(centre, floats, pairs_of(whole), units)


@inline
def _centre(
    samples: Samples, centre: np.ndarray, words: np.ndarray, column: int, centred: np.ndarray
) -> tuple[Vec, Vec]:
    """Fill `centred` from a span of pixels. Gives their energy about 0 and about the mean."""
    power = energy = load_span(ZEROS)
    offset = np.float32(samples.offset + samples.bias)
    for row in range(-(-len(centre) // bands_in_word(samples))):
        own, powers, energies = load_span(words, row, column), load_span(ZEROS), load_span(ZEROS)
        for half in range(bands_in_word(samples)):
            band = row * bands_in_word(samples) + half
            if band < len(centre):
                value = value_of(samples, own, half)
                level, value = value + offset, value - item(centre, band)
                powers, energies = fma(level, level, powers), fma(value, value, energies)
                store(value, centred, band)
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


@part
def _decorrelate(
    samples: Samples,
    places: np.ndarray,
    line: int,
    forward: Forward,
    words: np.ndarray,
    centred: np.ndarray,
    components: np.ndarray,
) -> tuple[float, float, float]:
    """One line. Meanwhile the next is fetched from memory."""
    bands, count, ahead = len(forward.centre), len(forward.floats), places[min(line + 1, LANES - 1)]
    powers = energies = kept = cast(load_span(ZEROS), np.float64)
    for column in range(0, LANES, SPAN):
        power, energy = _centre(samples, forward.centre, words, column, centred)
        present, whole = load_span(places, line, column) >= 0, False
        energy = where(present, energy, 0)
        powers, energies = (
            powers + cast(where(present, power, 0), np.float64),
            energies + cast(energy, np.float64),
        )
        for panel in range(count):
            fetch_share(samples, ahead, column // SPAN * count + panel, LANES // SPAN * count)
            sums = starts(forward.floats, panel)
            if whole:
                sums = multiply_pairs(sums, forward.pairs, panel, 0, words, column, forward.units[panel])
            else:
                sums = multiply(sums, forward.floats, panel, bands, centred, 0)
            own = _settle(sums, present, components, panel, line * LANES + column)
            kept, energy = kept + cast(own, np.float64), energy - own
            whole = is_narrow(samples.flat) and lane_bits(energy > _LARGEST_WEAK**2) == 0
    return total(powers), total(energies), total(kept)


@kernel
def analyse(
    samples: Samples,
    places: np.ndarray,
    forward: Forward,
    words: np.ndarray,
    centred: np.ndarray,
    components: np.ndarray,
) -> tuple[float, float, float]:
    """Fill `components`. Gives the samples' energy about 0, about the mean, and in the components."""
    power, energy, kept = 0.0, 0.0, 0.0
    for line in range(LANES):
        load_tile(samples, places[line], words)
        own = _decorrelate(samples, places, line, forward, words, centred, components)
        power, energy, kept = power + own[0], energy + own[1], kept + own[2]
    return power, energy, kept
