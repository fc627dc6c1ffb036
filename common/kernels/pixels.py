"""Kernels on a strip as it lies in memory: (lines, samples, bands), with any strides."""

import numpy as np

from .simd.jit import inline, kernel
from .simd.memory import load, new_square, store
from .simd.vectors import LANES, Vec, cast, fma, highest, lane_bits, least, magnitude, most, total, where

LEFT, ABOVE = 1, 2


@kernel
def gather_runs(cube: np.ndarray, lines: np.ndarray, samples: np.ndarray, pixels: np.ndarray) -> None:
    """pixels[run, i] = cube[lines[run, i], samples[run, i]]"""
    for run in range(len(lines)):
        for i in range(lines.shape[1]):
            source, target = cube[lines[run, i], samples[run, i]], pixels[run, i]
            for band in range(len(source)):
                target[band] = source[band]


@inline
def _same(first: np.ndarray, second: np.ndarray) -> bool:
    """A look at two bands settles most pixels. The rest are compared without a branch."""
    same = (
        first[len(first) // 2] == second[len(first) // 2]
        and first[len(first) // 4] == second[len(first) // 4]
    )
    for band in range(len(first) if same else 0):
        same &= first[band] == second[band]
    return same


@kernel
def find_repeats(strip: np.ndarray, absent: np.ndarray, repeats: np.ndarray) -> None:
    """Mark the pixels that equal a neighbour in every band, as those of map-projected products do."""
    for line in range(strip.shape[0]):
        for sample in range(strip.shape[1]):
            pixel = strip[line, sample]
            if absent[line, sample]:
                continue
            if sample and not absent[line, sample - 1] and _same(pixel, strip[line, sample - 1]):
                repeats[line, sample] = LEFT
            elif line and not absent[line - 1, sample] and _same(pixel, strip[line - 1, sample]):
                repeats[line, sample] = ABOVE


@kernel
def copy_repeats(strip: np.ndarray, repeats: np.ndarray) -> None:
    """No pixel of the first sample may repeat its left, and none of the first line the one above."""
    for line in range(strip.shape[0]):
        for sample in range(strip.shape[1]):
            kind = repeats[line, sample]
            if kind:
                source, target = strip[line - (kind == ABOVE), sample - (kind == LEFT)], strip[line, sample]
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


@inline
def _is_valid(value: Vec, nodata: float, limit: float) -> Vec:
    """With no no-data value, `nodata` is infinite."""
    return (magnitude(value) < limit) & (value != nodata)


@kernel
def survey(samples: np.ndarray, nodata: float, limit: float, mask: np.ndarray) -> tuple[float, float, bool]:
    """Mark what is no data, among 16 samples or more. Gives the range of the rest, and if any is marked."""
    low, high, marked = cast(np.inf, np.float64), cast(-np.inf, np.float64), 0
    for start in range(0, len(samples), LANES):
        at = min(start, len(samples) - LANES)
        value = cast(load(samples, at), np.float64)
        valid = _is_valid(value, nodata, limit)
        low, high = where(valid, least(value, low), low), where(valid, most(value, high), high)
        store(cast(where(valid, 0, 1), mask), mask, at)
        marked |= lane_bits(valid) ^ 0xFFFF
    return -highest(0 - low), highest(high), marked != 0


@inline
def _marked(pattern: np.ndarray, bands: np.ndarray) -> int:
    count = 0
    for band in range(len(pattern)):
        bands[count] = band
        count += pattern[band]
    return count


@kernel
def collect_runs(
    strip: np.ndarray,
    spans: np.ndarray,
    patterns: np.ndarray,
    bands: np.ndarray,
    values: np.ndarray,
    ends: np.ndarray,
) -> int:
    """The samples that each span of pixels marks, as runs of one value. Gives the number of runs."""
    runs = seen = 0
    for span in range(len(spans)):
        count = _marked(patterns[span], bands)
        for pixel in range(spans[span, 0], spans[span, 1]):
            samples = strip[pixel // strip.shape[1], pixel % strip.shape[1]]
            for at in range(count):
                if runs == 0 or samples[bands[at]] != values[np.uint64(runs - 1)]:
                    values[runs], ends[max(runs - 1, 0)], runs = samples[bands[at]], seen + at, runs + 1
            seen += count
    ends[runs - 1] = seen
    return runs


@kernel
def spread_runs(
    strip: np.ndarray,
    spans: np.ndarray,
    patterns: np.ndarray,
    bands: np.ndarray,
    values: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Put them back. No run is empty, and the last ends with the last sample."""
    run = seen = 0
    for span in range(len(spans)):
        count = _marked(patterns[span], bands)
        for pixel in range(spans[span, 0], spans[span, 1]):
            samples = strip[pixel // strip.shape[1], pixel % strip.shape[1]]
            for at in range(count):
                if seen + at == ends[np.uint64(run)]:
                    run += 1
                samples[bands[at]] = values[np.uint64(run)]
            seen += count


@inline
def _add_squares(
    sums: tuple[Vec, Vec, Vec], original: Vec, rebuilt: Vec, nodata: float, limit: float
) -> tuple[Vec, Vec, Vec]:
    value = cast(original, np.float64)
    valid = _is_valid(value, nodata, limit)
    value, miss = where(valid, value, 0), where(valid, value - cast(rebuilt, np.float64), 0)
    return fma(value, value, sums[0]), fma(miss, miss, sums[1]), most(magnitude(miss), sums[2])


@kernel
def measure(
    original: np.ndarray, rebuilt: np.ndarray, nodata: float, limit: float
) -> tuple[float, float, float]:
    """The summed squares of the valid samples and of their errors, and the largest error."""
    zero = cast(0, np.float64)
    whole, last, sums = len(original) // LANES * LANES, new_square(original), (zero, zero, zero)
    for at in range(0, whole, LANES):
        sums = _add_squares(sums, load(original, at), load(rebuilt, at), nodata, limit)
    last[:2] = 0
    for at in range(whole, len(original)):
        last[0, at - whole], last[1, at - whole] = original[at], rebuilt[at]
    sums = _add_squares(sums, load(last, 0), load(last, 1), nodata, limit)
    return total(sums[0]), total(sums[1]), highest(sums[2])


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
