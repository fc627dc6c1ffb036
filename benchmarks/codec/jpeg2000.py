"""The lossy peer for size: a KLT, and then JPEG 2000."""

import math

import imagecodecs
import numpy as np

from benchmarks.codec.cubes import snr_of
from cubelink.workflows.bench.peers import BASIS_BITS, MEAN_BITS


def jpeg2000_snr(cube, rate):
    """The best SNR of a KLT and OpenJPEG's 9/7 wavelet at this rate, over the number of components."""
    bands = cube.shape[2]
    pixels = cube.reshape(-1, bands).astype(np.float64)
    mean = pixels.mean(0)
    vectors = np.linalg.eigh(np.cov(pixels.T))[1][:, ::-1]
    planes = ((pixels - mean) @ vectors).T.reshape(bands, *cube.shape[:2])
    gain = 2**19 / np.abs(planes).max()  # so high that rounding loses nothing

    def point(whole, side_bits, quality):
        options = dict(codecformat="j2k", planar=True, bitspersample=21, reversible=False, mct=False)
        data = imagecodecs.jpeg2k_encode(whole, level=quality, **options)
        back = imagecodecs.jpeg2k_decode(data, planar=True).reshape(len(whole), -1) / gain
        rebuilt = np.rint(back.T @ vectors[:, : len(whole)].T + mean).reshape(cube.shape)
        return (8 * len(data) + side_bits) / cube.size, snr_of(cube, rebuilt)

    best = -math.inf
    for count in sorted({min(count, bands) for count in (6, 10, 16, 24, 36, 54, 80, 120, 170, bands)}):
        side_bits = (BASIS_BITS * count + MEAN_BITS) * bands
        if side_bits > 0.6 * rate * cube.size:
            break
        whole, tried, (low, high) = np.rint(planes[:count] * gain).astype(np.int32, "C"), [], (20, 150)
        while high - low > 1:
            tried.append(point(whole, side_bits, middle := (low + high) // 2))
            low, high = (middle, high) if tried[-1][0] < rate else (low, middle)
        rates, qualities = zip(*sorted(tried), strict=True)
        if rates[0] <= rate <= rates[-1]:
            if (quality := np.interp(rate, rates, qualities)) < best:
                break
            best = float(quality)
    return best
