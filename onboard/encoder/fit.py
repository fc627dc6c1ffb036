"""What is fitted to a sample of a segment's pixels: the detector's pattern, the noise and the KLT."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ...common.codec.model import Model
from ...common.fidelity import Mode
from .detector.choice import Detector, choose_detector
from .detector.correction import Correction
from .inference import Inference
from .klt import WATER_LEVEL, Klt
from .noise import noise_of, noise_scale_codes, scale_codes_of
from .rate.guess import expected_step
from .segment import Segment

RARE_PIXELS = 256
_RARE_BANDS = 12  # on which a small scene is searched for them
_RUN = 2  # pixels side by side: a planar cube has to fetch a cache line for each run and band
# By rate, the share of the usual sample in a small scene, where fitting would take most of the time.
_SMALL_SHARES = (0.25, 0.75, 1.25), (0.4, 0.75, 2.5)
_HEAVY_TAIL = 0.3  # of all anomaly scores, from which the rare pixels rule a scene that is coded finely
_FINE_RATE = 0.75
_FEW_BANDS = 64  # up to which the noise is checked against what changes from line to line
_CHANGES = 1024  # pairs of pixels that this looks at
_NOISY_PIXELS = 64
_NOISE_OCTAVES = 3  # of roughness across the bands over the error, for each bit a sample
_NOISE_PIXELS = 16  # for each band, at least, where the noise sets the fidelity
_MOST_BANDS = 640  # for which every component is found
_FIRST_RANK = 128
_PIXELS_PER_RANK = 8
_AMPLE_RANK, _BITS_PER_RANK = 1024, 4  # beyond the first, a rank needs so many bits of a pixel
_CHUNK = 1024  # pixels, which stay in the cache
_PILE_PIXELS = 256
_INFERENCES = 3
_LIGHTEST = 2.0**-12  # of the heaviest weight


@dataclass(frozen=True)
class Fit:
    klt: Klt
    noise: np.ndarray  # RMS of each band, on the grid
    piled: float = 0.0  # share of the samples that are the least or the most
    detector: Detector | None = None
    correction: Correction | None = None
    anomalies: np.ndarray | None = None  # each pixel's score, in a segment of one strip


def fit_segment(segment: Segment, index: int | None, model: Model, known: Detector | None) -> Fit:
    """`known` is the pattern that an earlier segment used. Without an `index`, it gets no pattern at all."""
    if not segment.present:
        zeros = np.zeros(segment.bands)
        return Fit(Klt(zeros, zeros[:0], np.zeros((segment.bands, 0)), zeros[None]), zeros)
    chosen = None if index is None else choose_detector(segment, index, model, known)
    (detector, correction), scores, rare = chosen or (None, None), _anomalies(segment), np.zeros(0, np.int64)
    if scores is not None:
        rare = np.argpartition(scores, -RARE_PIXELS)[-RARE_PIXELS:]
        if scores[rare].sum() > _HEAVY_TAIL * scores.sum() and _lossy_rate(segment) > _FINE_RATE:
            segment.effort = segment.effort.for_rare_materials()
    return Fit(*_fit(segment, correction, rare), detector, correction, scores)


def refit(segment: Segment, fit: Fit, rare: np.ndarray) -> Fit:
    """With pixels, given by number, that the first sample overlooked."""
    return Fit(*_fit(segment, fit.correction, rare), fit.detector, fit.correction, fit.anomalies)


def _sample_size(segment: Segment) -> int:
    mode, count = segment.header.fidelity.mode, segment.effort.sample_pixels
    if mode == Mode.WITHIN_NOISE or segment.header.weights == "noise":
        return max(count, min(_NOISE_PIXELS * segment.bands, _NOISE_PIXELS * _MOST_BANDS))
    if len(segment.strips) > 1 or mode.has_residual or segment.effort.searches:
        return count
    return int(count * np.interp(_lossy_rate(segment), *_SMALL_SHARES))


def _lossy_rate(segment: Segment) -> float:
    """For an SNR roughly, from how the error allowed compares with the roughness across the bands."""
    if (fidelity := segment.header.fidelity).mode != Mode.SNR:
        return fidelity.value * (fidelity.mode == Mode.RATE)
    pixels = segment.gather(segment.spread_pixels(_NOISY_PIXELS, 1))
    pixels = np.where(segment.is_valid(pixels), pixels, 0).astype(np.float64)
    error = np.square(pixels).mean() * 10 ** (-segment.header.fidelity.value / 10)
    noise = np.median(np.diff(pixels, 2, prepend=0, append=0).var(0)) / 6
    return float(np.log2(1 + noise / (error + 1e-300)) / _NOISE_OCTAVES)


def _anomalies(segment: Segment) -> np.ndarray | None:
    """Each pixel's RX anomaly score, where the segment is one strip and so cheap to search."""
    if (
        len(segment.strips) > 1
        or segment.has_partial_pixels
        or segment.present <= _sample_size(segment) + RARE_PIXELS
    ):
        return None
    some, absent = (
        np.moveaxis(segment.lines, 2, 0)[:: segment.bands // _RARE_BANDS + 1],
        segment.strips[0].absent.ravel(),
    )
    values, scores = some.reshape(len(some), -1), np.zeros(len(absent), np.float32)
    present = ~absent if segment.present < len(absent) else slice(None)
    values = segment.grid.place(values[:, present]).astype(np.float32, copy=False)
    values -= values.mean(1, keepdims=True)
    variances, vectors = np.linalg.eigh(values @ values.T)
    white = (vectors / np.sqrt(np.maximum(variances, 1e-6 * variances[-1] + 1e-30))).T @ values
    scores[present] = np.einsum("bp,bp->p", white, white) * white.shape[1] + 1
    return scores


def _changes(segment: Segment) -> np.ndarray:
    """(pixel, band): differences along the track, which offsets leave alone. Only for few bands."""
    width = segment.lines.shape[1]
    upper = segment.spread_pixels(_CHANGES, 1).ravel() if segment.bands <= _FEW_BANDS else np.zeros(0, int)
    upper = upper[upper < (len(segment.lines) - 1) * width]
    pairs = segment.gather(np.array([upper, upper + width])).reshape(2, len(upper), segment.bands)
    pairs = segment.grid.place(pairs[:, segment.is_valid(pairs).all((0, 2))])
    return np.asarray((pairs[1] - pairs[0])[(pairs[1] != pairs[0]).any(1)])


def _most_rank(segment: Segment) -> float:
    """Beyond it a rate goes into noise, where better components are slow to find and dear to send."""
    most, fidelity = min(segment.bands, segment.present), segment.header.fidelity
    if fidelity.mode != Mode.RATE:
        return most
    return min(most, max(_AMPLE_RANK, fidelity.value * segment.bands / _BITS_PER_RANK))


def _fit(segment: Segment, correction: Correction | None, rare: np.ndarray) -> tuple[Klt, np.ndarray, float]:
    rank, count = _FIRST_RANK if segment.bands > _MOST_BANDS else segment.bands, _sample_size(segment)
    while True:
        if rank < segment.bands:
            count = _PIXELS_PER_RANK * rank
        sample = _Sample(
            segment, correction, segment.spread_pixels(count, 1 if len(segment.strips) == 1 else _RUN), rare
        )
        klt = sample.klt(rank, None)
        level = WATER_LEVEL * expected_step(segment, klt.all_variances, klt.mean) ** 2
        if (
            rank >= _most_rank(segment)
            or klt.variances[-1] < 2 * level
            or segment.header.fidelity.mode.has_residual
        ):
            break
        rank = min(2 * rank, segment.bands)
    noise, weights = noise_of(klt, len(sample.pixels), _changes(segment)), segment.settings.weights
    if isinstance(weights, tuple):
        codes: np.ndarray | None = scale_codes_of(1 / np.maximum(weights, _LIGHTEST * max(weights)))
    else:
        codes = (
            noise_scale_codes(noise) if weights or segment.header.fidelity.mode == Mode.WITHIN_NOISE else None
        )
    return (
        klt if codes is None else sample.klt(rank, replace(klt, scale_codes=codes)),
        noise,
        sample.piled(klt.varies),
    )


class _Sample:
    """Pixels on the grid, free of the pattern. The rare ones stand for themselves, and the others for all."""

    def __init__(
        self, segment: Segment, correction: Correction | None, usual: np.ndarray, rare: np.ndarray
    ) -> None:
        numbers = np.append(usual[~np.isin(usual, rare, kind="table")] if len(rare) else usual, rare)
        samples, self._usual = segment.gather(numbers[None]), len(numbers) - len(rare)
        self._shares = np.full(len(numbers), 1 / segment.present, np.float32)
        self._shares[: self._usual] = (1 - len(rare) / segment.present) / max(self._usual, 1)
        missing = ~segment.is_valid(samples) if segment.has_partial_pixels else None
        pixels = segment.grid.place(samples if missing is None else np.where(missing, 0, samples))
        self.pixels = pixels.astype(np.float32, copy=False)
        if correction:
            correction.apply(self.pixels, numbers % segment.lines.shape[1])
        self._covariance: np.ndarray | None = None
        if missing is not None:
            self._infer(missing)

    def piled(self, varies: np.ndarray) -> float:
        some = self.pixels[:: len(self.pixels) // _PILE_PIXELS + 1, varies]
        ends = np.count_nonzero(some == some.min(initial=np.inf)) + np.count_nonzero(
            some == some.max(initial=-np.inf)
        )
        return float(ends / max(some.size, 1))

    def _infer(self, missing: np.ndarray) -> None:
        mean = self.pixels.sum(0, np.float64, where=~missing) / np.maximum((~missing).sum(0), 1)
        self.pixels = np.where(missing, mean.astype(np.float32), self.pixels)
        rank = self.pixels.shape[1] if self.pixels.shape[1] <= _MOST_BANDS else _FIRST_RANK
        for _ in range(_INFERENCES if (missing.any(0) & ~missing.all(0)).any() else 0):
            self.pixels = Inference(self.klt(rank, None)).infer(self.pixels, missing, np.arange(len(missing)))
            self._covariance = None

    def klt(self, rank: int, weighted: Klt | None) -> Klt:
        """With the scales of `weighted`, if it is given."""
        count, bands = self.pixels.shape
        guess = np.rint(self._shares @ self.pixels)
        scales = np.ones(bands, np.float32) if weighted is None else weighted.scales
        if min(rank, count) < bands:
            mean = guess + (self._shares @ (self.pixels - guess)).astype(np.float64)
            centred = (self.pixels - mean.astype(np.float32)) * np.sqrt(self._shares)[:, None] / scales
            klt = Klt.of_rank(mean, centred, min(rank, count))
        else:
            if self._covariance is None:
                self._mean, self._covariance = self._moments(guess)
            klt = Klt.of(self._mean, self._covariance / np.outer(scales, scales))
        return klt if weighted is None else replace(klt, scale_codes=weighted.scale_codes)

    def _moments(self, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, products = np.zeros(len(guess)), np.zeros((len(guess), len(guess)))
        edges = [*range(0, self._usual, _CHUNK), self._usual, len(self.pixels)]
        for start, stop in pairwise(edges):
            if start < stop:
                own, share = self.pixels[start:stop] - guess, np.float64(self._shares[start])
                mean += share * (np.ones(len(own), own.dtype) @ own)
                products += share * (own.T @ own)
        return guess + mean, products - np.outer(mean, mean)
