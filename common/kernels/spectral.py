"""From a group's samples to its components, which are (component, pixel, lane)."""

from typing import NamedTuple

import numpy as np

from .jit import inline, kernel, part
from .memory import SPAN, item, load, store
from .products import PANEL, keep, multiply, multiply_pairs, pair, pairs_of, panels, starts
from .tiles import Samples, fetch_share, load_tile
from .vectors import LANES, Vec, cast, fma, lane_bits, magnitude, most, total, where

_FINEST_UNIT = 2.0**-17
_LARGEST_WEAK = 0.98 * 2**31 * _FINEST_UNIT


class Forward(NamedTuple):
    """Panels after the first take half the time in int16, where the samples allow it."""

    centre: np.ndarray  # the mean, rounded
    fraction: np.ndarray  # and the rest of it
    floats: np.ndarray
    pairs: np.ndarray
    units: np.ndarray  # of each panel's pairs

    @classmethod
    def of(cls, vectors: np.ndarray, mean: np.ndarray) -> "Forward":
        centre = np.rint(mean)
        floats = panels(vectors.T, np.einsum("b,bk", centre - mean, vectors))
        units = np.maximum(np.abs(floats[:, 1:]).max((1, 2)) / np.float32(32767), np.float32(_FINEST_UNIT))
        return cls(
            centre, mean - centre, floats, pairs_of(np.rint(floats[:, 1:] / units[:, None, None])), units
        )


@part
def _centre(
    samples: Samples, places: np.ndarray, forward: Forward, tile: np.ndarray, pairs: np.ndarray, pixels: int
) -> tuple[float, float, Vec, bool]:
    """Subtract the centre and clear absent pixels.

    Gives the energy about 0 and about the mean, each lane's about the centre, and whether `pairs` is good.
    """
    energies = powers = shifts = cast(0, np.float64)
    largest, power, shift = cast(0, np.float32), 0.0, 0.0
    for band in range(len(forward.centre)):
        summed = energy = cast(0, np.float32)
        centre, fraction = item(forward.centre, band), item(forward.fraction, band)
        for column in range(LANES):
            value = load(tile, band, column) - centre
            if pixels < LANES * LANES:
                value = where(load(places, column) >= 0, value, 0)
            store(value, tile, band, column)
            summed, energy = summed + value, fma(value, value, energy)
            if samples.flat.itemsize <= 2:
                largest = most(largest, magnitude(value))
                if band & 1 or band + 1 == len(forward.centre):
                    store(pair(load(tile, band & ~1, column), value), pairs, band >> 1, column)
        level, wide = centre + samples.offset, cast(summed, np.float64)
        energies, powers, shifts = (
            energies + cast(energy, np.float64),
            fma(wide, level, powers),
            fma(wide, fraction, shifts),
        )
        power, shift = power + pixels * level * level, shift + pixels * fraction * fraction
    fits = samples.flat.itemsize <= 2 and lane_bits(largest > 32767) == 0
    return power + total(powers * 2 + energies), shift + total(energies - shifts * 2), energies, fits


@inline
def _settle(components: np.ndarray, panel: int, first: int, places: np.ndarray, pixels: int) -> Vec:
    """Clear a panel's absent pixels. Gives each lane's energy."""
    energies = cast(0, np.float64)
    for component in range(panel * PANEL, (panel + 1) * PANEL):
        energy = cast(0, np.float32)
        for column in range(LANES):
            value = load(components, component, first + column)
            if pixels < LANES * LANES:
                value = where(load(places, column) >= 0, value, 0)
                store(value, components, component, first + column)
            energy = fma(value, value, energy)
        energies += cast(energy, np.float64)
    return energies


@part
def _decorrelate(
    forward: Forward,
    chosen: range,
    whole: bool,
    tile: np.ndarray,
    pairs: np.ndarray,
    components: np.ndarray,
    first: int,
    samples: Samples,
    ahead: np.ndarray,
) -> None:
    """Some panels of one line. Meanwhile their share of the pixels `ahead` is fetched from memory."""
    bands, columns = len(forward.centre), LANES // SPAN
    turn = chosen.start * columns
    for column in range(0, LANES, SPAN):
        for panel in chosen:
            fetch_share(samples, ahead, bands, turn, columns * len(forward.floats))
            sums, turn = starts(forward.floats, panel), turn + 1
            if whole:
                sums = multiply_pairs(sums, forward.pairs, panel, 0, pairs, column, forward.units[panel])
            else:
                sums = multiply(sums, forward.floats, panel, bands, tile, column)
            keep(sums, components, panel, first + column)


@kernel
def analyse(
    samples: Samples,
    places: np.ndarray,
    forward: Forward,
    tile: np.ndarray,
    pairs: np.ndarray,
    components: np.ndarray,
) -> tuple[float, float, float]:
    """Fill `components`. Gives the samples' energy about 0, about the mean, and in the components."""
    power, centred, kept = 0.0, 0.0, 0.0
    for line in range(LANES):
        own, ahead, first, pixels = places[line], places[min(line + 1, LANES - 1)], line * LANES, 0
        for column in range(LANES):
            pixels += total(where(load(own, column) >= 0, 1, 0))
        load_tile(samples, own, tile, len(forward.centre))
        about_zero, about_mean, left, fits = _centre(samples, own, forward, tile, pairs, pixels)
        power, centred, whole = power + about_zero, centred + about_mean, False
        for chosen in (range(min(len(forward.floats), 1)), range(1, len(forward.floats))):
            _decorrelate(forward, chosen, whole, tile, pairs, components, first, samples, ahead)
            for panel in chosen:
                energies = _settle(components, panel, first, own, pixels)
                kept, left = kept + total(energies), left - energies
            whole = fits and lane_bits(left > _LARGEST_WEAK**2) == 0
    return power, centred, kept
