"""The codecs that cubelink is measured against, each set up to do its best."""

import math
from dataclasses import dataclass

import imagecodecs
import numpy as np

CHUNK = 1024  # pixels in one matrix product, so that it stays in the cache


def snr_of(cube, rebuilt):
    power = error = 0.0
    for line, other in zip(cube, rebuilt, strict=True):
        line = line.astype(np.float64)
        power, error = power + np.square(line).sum(), error + np.square(line - other).sum()
    return 10 * math.log10(power / max(error, 1e-9))


def full_size(tile, lines=512, samples=614):
    """An AVIRIS scene's size, by mirroring. It serves for timing only, since it repeats itself."""
    tile = np.asarray(tile[:lines, :samples], tile.dtype.newbyteorder("="))
    missing = (0, lines - tile.shape[0]), (0, samples - tile.shape[1]), (0, 0)
    return np.ascontiguousarray(np.pad(tile, missing, "symmetric"))


def jpeg2000_snr(cube, rate):
    """The best SNR of a KLT and OpenJPEG's 9/7 wavelet at this rate, over the number of components.

    The basis is exact, and is charged 10 bits an entry. The mean is charged 16.
    """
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
        side_bits = (10 * count + 16) * bands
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


@dataclass
class HighThroughput:
    """The fastest good lossy codec: a KLT from one pixel in 16, on BLAS, and then HTJ2K by OpenJPH."""

    count: int  # of components
    step: float
    most_gain: float = 4.0  # before the components are rounded to int16

    def _basis(self, pixels):
        sample = pixels[::16].astype(np.float32)
        mean = sample.mean(0)
        sample -= mean
        variances, vectors = np.linalg.eigh((sample.T @ sample).astype(np.float64) / len(sample))
        gain = np.float32(min(self.most_gain, 4000 / math.sqrt(variances[-1])))
        return mean, np.ascontiguousarray(vectors[:, ::-1][:, : self.count].T, np.float32), gain

    def encode(self, cube):
        pixels = cube.reshape(-1, cube.shape[2])
        mean, basis, gain = self._basis(pixels)
        planes, scaled = np.empty((self.count, len(pixels)), np.int16), basis * gain
        for at in range(0, len(pixels), CHUNK):
            planes[:, at : at + CHUNK] = np.rint(scaled @ (pixels[at : at + CHUNK] - mean).T)
        planes = planes.reshape(self.count, *cube.shape[:2])
        data = imagecodecs.htj2k_encode(planes, level=self.step, planar=True, reversible=False, rgb=False)
        return data, basis / gain, mean, cube.shape, cube.dtype

    def decode(self, coded):
        data, basis, mean, shape, dtype = coded
        planes = imagecodecs.htj2k_decode(data, planar=True).reshape(self.count, -1)
        pixels, limits = np.empty((planes.shape[1], shape[2]), dtype), np.iinfo(dtype)
        for at in range(0, len(pixels), CHUNK):
            part = planes[:, at : at + CHUNK].T.astype(np.float32) @ basis
            part += mean
            pixels[at : at + CHUNK] = np.rint(part, out=part).clip(limits.min, limits.max, out=part)
        return pixels.reshape(shape)

    @classmethod
    def tuned(cls, cube, snr):
        """With the fewest components that reach this SNR within 5% of its smallest size, if any do."""
        part = np.ascontiguousarray(cube[:256, :256])
        pixels = part.reshape(-1, part.shape[2])
        mean, basis, _ = cls(1, 0)._basis(pixels)
        most_gain = min(4.0, 32000 / float(np.abs((pixels - mean) @ basis.T).max()))  # or bright pixels wrap
        sizes = []
        for count in (8, 12, 16, 20, 24, 32, 40, 48, 64, 80, 100, 128, 160):
            fine, coarse, found = 2e-5, 2e-2, None
            for _ in range(9 if count <= part.shape[2] else 0):
                peer = cls(count, math.sqrt(fine * coarse), most_gain)
                coded = peer.encode(part)
                if snr_of(part, peer.decode(coded)) >= snr:
                    fine, found = peer.step, (len(coded[0]), peer)
                else:
                    coarse = peer.step
            sizes += [found] if found else []
        smallest = min((size for size, _ in sizes), default=0)
        return next((peer for size, peer in sizes if size <= 1.05 * smallest), None)


class BandDifferences:
    """The fastest good lossless codec: JPEG-LS by CharLS. The differences are taken off the clock."""

    def __init__(self, cube):
        differences = np.diff(np.moveaxis(cube, 2, 0).astype(np.int32), axis=0, prepend=0)
        self.planes = np.ascontiguousarray(differences + 32768, np.uint16)

    def encode(self, _):
        return list(map(imagecodecs.jpegls_encode, self.planes))

    def decode(self, coded):
        return list(map(imagecodecs.jpegls_decode, coded))
