"""The fastest good codecs for cubes of 8 or 16 bits, each set up to do its best."""

import math
from itertools import count as counting
from typing import NamedTuple

import imagecodecs
import numpy as np

from .timing import Codec

_CHUNK = 1024  # pixels in one matrix product, so that it stays in the cache
_SAMPLE_STRIDE = 17  # of the pixels that the KLT is fitted to; a prime, so that they lie in every column
_MOST_GAIN, _PLANE_REACH = 4.0, 24000  # before components are rounded to int16, and how far they may reach
_COUNTS = (8, 12, 16, 20, 24, 32, 40, 48, 64, 80, 100, 128, 160, 256)  # of components
_STEPS = np.geomspace(5e-6, 2e-2, 1025)[1:-1]  # of the quantiser
_SIZE_SLACK = 1.05  # of its smallest size, which the peer may spend on being faster
_SLOPE = 1.5 * math.log(_STEPS[1] / _STEPS[0])  # of the log of the error over a step's index, roughly
_GUESSES = 6  # after which a search for a step falls back to bisection
BASIS_BITS, MEAN_BITS = 10, 16  # charged for an entry of a peer's KLT, which it gets unquantised


def mean_squared_error(cube: np.ndarray, rebuilt: np.ndarray) -> float:
    errors = (np.subtract(*lines, dtype=np.float32).ravel() for lines in zip(cube, rebuilt, strict=True))
    return sum(float(error @ error) for error in errors) / cube.size


def jpeg_ls(cube: np.ndarray) -> Codec:
    """CharLS on the differences of neighbouring bands, which are taken off its clock."""
    differences = np.diff(np.moveaxis(cube, 2, 0).astype(np.int32), axis=0, prepend=0)
    planes = np.ascontiguousarray(differences + 32768, np.uint16)
    coded = list(map(imagecodecs.jpegls_encode, planes))
    return Codec(
        "JPEG-LS",
        lambda: list(map(imagecodecs.jpegls_encode, planes)),
        lambda: list(map(imagecodecs.jpegls_decode, coded)),
        sum(map(len, coded)),
    )


class Trial(NamedTuple):
    error: float  # mean squared
    size: int  # bytes, without the KLT


Trials = dict[int, dict[int, Trial]]  # by the count of components, and then by the step's index


class KltHtj2k:
    """A KLT on BLAS, and then HTJ2K by OpenJPH. `trials` keeps what tuning has learnt of this cube."""

    def __init__(self, cube: np.ndarray, trials: Trials | None = None) -> None:
        self._cube, self._trials = cube, {} if trials is None else trials
        self._pixels = cube.reshape(-1, cube.shape[2])
        self._chunks = [slice(at, at + _CHUNK) for at in range(0, len(self._pixels), _CHUNK)]
        centre = self._pixels.mean(0, np.float64).astype(np.float32)
        reach = max(np.linalg.norm(self._pixels[chunk] - centre, axis=1).max() for chunk in self._chunks)
        self._gain = np.float32(min(_MOST_GAIN, _PLANE_REACH / max(reach, 1)))

    def _encode(self, count: int, step: float) -> tuple[bytes, np.ndarray, np.ndarray]:
        sample = self._pixels[::_SAMPLE_STRIDE].astype(np.float32)
        mean = sample.mean(0)
        sample -= mean
        vectors = np.linalg.eigh((sample.T @ sample).astype(np.float64) / len(sample))[1]
        basis = np.ascontiguousarray(vectors[:, ::-1][:, :count].T, np.float32)
        planes, scaled = np.empty((count, len(self._pixels)), np.int16), basis * self._gain
        for chunk in self._chunks:
            planes[:, chunk] = np.rint(scaled @ (self._pixels[chunk] - mean).T)
        images = planes.reshape(count, *self._cube.shape[:2])
        coded = imagecodecs.htj2k_encode(images, level=step, planar=True, reversible=False, rgb=False)
        return bytes(coded), basis / self._gain, mean

    def _decode(self, coded: bytes, basis: np.ndarray, mean: np.ndarray) -> np.ndarray:
        planes = imagecodecs.htj2k_decode(coded, planar=True).reshape(len(basis), -1)
        pixels, limits = np.empty_like(self._pixels), np.iinfo(self._cube.dtype)
        for chunk in self._chunks:
            part = planes[:, chunk].T.astype(np.float32) @ basis
            part += mean
            pixels[chunk] = np.rint(part, out=part).clip(limits.min, limits.max, out=part)
        return pixels.reshape(self._cube.shape)

    def _trial(self, count: int, index: int) -> Trial:
        known = self._trials.setdefault(count, {})
        if index not in known:
            coded = self._encode(count, _STEPS[index])
            known[index] = Trial(mean_squared_error(self._cube, self._decode(*coded)), len(coded[0]))
        return known[index]

    def _coarsest(self, count: int, error: float, guess: int) -> int | None:
        """The index of the coarsest step within `error`. Interpolation finds it sooner than bisection."""
        floor, known = self._trial(count, 0).error, self._trials[count]
        if floor > error:
            return None
        for turn in counting():
            fine = max(index for index in known if known[index].error <= error)
            coarse = min((index for index in known if index > fine), default=len(_STEPS))
            if coarse - fine == 1:
                break
            if turn >= _GUESSES:
                guess = (fine + coarse) // 2
            elif ends := [index for index in (fine, coarse) if 0 < index < len(_STEPS)]:
                excess = np.array([error, *(known[index].error for index in ends)]) - floor
                goal, *logs = np.log(excess.clip(1e-12))
                slope = (logs[1] - logs[0]) / (coarse - fine) if len(ends) == 2 else _SLOPE
                guess = ends[0] + int((goal - logs[0]) / (slope or _SLOPE))
            self._trial(count, min(max(guess, fine + 1), coarse - 1))
        return fine

    def tune(self, error: float) -> tuple[int, int] | None:
        """The fewest components, and their step's index, within `error` and near the smallest size."""
        found: list[tuple[int, int, int]] = []
        for count in sorted({min(count, self._cube.shape[2]) for count in _COUNTS}):
            index = self._coarsest(count, error, found[-1][1] if found else len(_STEPS) // 2)
            if index is not None:
                found.append((count, index, self._trial(count, index).size))
            # Once more components stop paying they could only slow the peer, so this stop is in its favour.
            if len(found) > 1 and found[-1][2] >= found[-2][2]:
                break
        limit = _SIZE_SLACK * min((size for *_, size in found), default=0)
        return next(((count, index) for count, index, size in found if size <= limit), None)

    def tuned(self, error: float) -> Codec | None:
        """The peer at its fastest for this mean squared error, if it can reach it."""
        if not (setting := self.tune(error)):
            return None
        count, step = setting[0], _STEPS[setting[1]]
        coded = self._encode(count, step)
        size = len(coded[0]) + (count * BASIS_BITS + MEAN_BITS) * self._cube.shape[2] // 8
        name = f"KLT + HTJ2K, {count} components"
        return Codec(name, lambda: self._encode(count, step), lambda: self._decode(*coded), size)
