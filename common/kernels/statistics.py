"""Gathering and surveying a strip's samples as they lie in memory."""

import numpy as np

from .simd.jit import kernel
from .simd.memory import load, widened
from .simd.vectors import LANES, cast, fma, highest, lane_bits, least, most, total, where

_CHUNK = 64 * LANES  # samples whose squares float32 may sum


@kernel
def gather_runs(cube: np.ndarray, lines: np.ndarray, samples: np.ndarray, pixels: np.ndarray) -> None:
    """pixels[run, i] = cube[lines[run, i], samples[run, i]]"""
    for run in range(len(lines)):
        for i in range(lines.shape[1]):
            source, target = cube[lines[run, i], samples[run, i]], pixels[run, i]
            for band in range(len(source)):
                target[band] = source[band]


@kernel
def weighted_sum(values: np.ndarray, outer: np.ndarray, middle: np.ndarray, inner: np.ndarray) -> np.uint32:
    """The sum of values[i, j, k] * outer[i] * middle[j] * inner[k], modulo 2**32."""
    result = np.uint32(0)
    for i in range(len(outer)):
        for j in range(len(middle)):
            summed = np.uint32(0)
            for k in range(len(inner)):
                value = np.uint64(values[i, j, k])
                folded = np.uint32(value + (value >> np.uint64(32)) * np.uint64(0x9E3779B1))
                summed = np.uint32(summed + folded * inner[k])
            result = np.uint32(result + summed * outer[i] * middle[j])
    return result


@kernel
def survey(
    samples: np.ndarray, nodata: float, lowest: float, largest: float, marks: np.ndarray
) -> tuple[float, float, float]:
    """Set a bit of `marks` for each sample that is `nodata` or outside a range, among a multiple of 16.

    Gives the range of the others, and their summed squares.
    """
    zero = cast(0, widened(samples))
    low, high, power = zero + np.inf, zero - np.inf, cast(0, np.float64)
    for start in range(0, len(samples), _CHUNK):
        squares = zero
        for at in range(start, min(start + _CHUNK, len(samples)), LANES):
            value = cast(load(samples, at), widened(samples))
            valid = (value >= lowest) & (value <= largest) & (value != nodata)
            low, high = where(valid, least(value, low), low), where(valid, most(value, high), high)
            squares = where(valid, fma(value, value, squares), squares)
            marks[np.uint64(at // LANES)] = ~lane_bits(valid)
        power += cast(squares, np.float64)
    return -highest(0 - low), highest(high), total(power)


@kernel
def infer_missing(
    pixels: np.ndarray, missing: np.ndarray, precision: np.ndarray, bands: np.ndarray, work: np.ndarray
) -> None:
    """Move missing values, from 0, towards the likeliest under a centred Gaussian: conjugate gradients."""
    rest, direction, image = work[0], work[1], work[2]
    for pixel in range(len(pixels)):
        values, count, size = pixels[pixel], 0, 0.0
        for band in range(len(values)):
            if missing[pixel, band]:
                bands[count], rest[count] = band, 0
                for other in range(len(values)):
                    rest[count] -= precision[band, other] * values[other]
                direction[count] = rest[count] / precision[band, band]
                size, count = size + rest[count] * direction[count], count + 1
        for _ in range(min(count, 2 + 2**15 // max(count, 1) ** 2)):
            curvature = after = 0.0
            for i in range(count):
                image[i] = 0
                for j in range(count):
                    image[i] += precision[bands[i], bands[j]] * direction[j]
                curvature += image[i] * direction[i]
            if not curvature > 0:
                break
            for i in range(count):
                values[bands[i]] += size / curvature * direction[i]
                rest[i] -= size / curvature * image[i]
                after += rest[i] ** 2 / precision[bands[i], bands[i]]
            for i in range(count):
                direction[i] = rest[i] / precision[bands[i], bands[i]] + after / size * direction[i]
            size = after
