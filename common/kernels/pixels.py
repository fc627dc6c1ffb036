"""Kernels on a strip as it lies in memory: (lines, samples, bands), with any strides."""

import numpy as np

from .jit import inline, kernel
from .memory import load, new_square
from .vectors import LANES, Vec, cast, magnitude, total, where

LEFT, ABOVE = 1, 2


@kernel
def gather_runs(cube: np.ndarray, lines: np.ndarray, samples: np.ndarray, pixels: np.ndarray) -> None:
    """pixels[run, i] = cube[lines[run, i], samples[run, i]], in the order that suits the strides."""
    for run in range(len(lines)):
        if cube.strides[2] == cube.itemsize:
            for i in range(lines.shape[1]):
                source, target = cube[lines[run, i], samples[run, i]], pixels[run, i]
                for band in range(len(source)):
                    target[band] = source[band]
        else:
            for band in range(cube.shape[2]):
                for i in range(lines.shape[1]):
                    pixels[run, i, band] = cube[np.uint64(lines[run, i]), np.uint64(samples[run, i]), band]


@inline
def _same(first: np.ndarray, second: np.ndarray) -> bool:
    for band in range(len(first)):  # noqa: SIM110
        if first[band] != second[band]:
            return False
    return True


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
def _squares(original: Vec, rebuilt: Vec, nodata: float, limit: float) -> tuple[Vec, Vec]:
    value = cast(original, np.float64)
    valid, miss = (magnitude(value) < limit) & (value != nodata), value - cast(rebuilt, np.float64)
    return where(valid, value * value, 0), where(valid, miss * miss, 0)


@kernel
def energies(original: np.ndarray, rebuilt: np.ndarray, nodata: float, limit: float) -> tuple[float, float]:
    """The summed squares of the valid samples, and of their errors. No no-data is an infinite one."""
    power = error = cast(0, np.float64)
    whole, last = len(original) // LANES * LANES, new_square(original)
    for at in range(0, whole, LANES):
        squares = _squares(load(original, at), load(rebuilt, at), nodata, limit)
        power, error = power + squares[0], error + squares[1]
    last[:2] = 0
    for at in range(whole, len(original)):
        last[0, at - whole], last[1, at - whole] = original[at], rebuilt[at]
    squares = _squares(load(last, 0), load(last, 1), nodata, limit)
    return total(power + squares[0]), total(error + squares[1])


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
