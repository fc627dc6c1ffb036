"""How alike the detail of two images is. Either may have gaps, as NaN."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter

_DETAIL = 2.0  # pixels: what is smoother may be vignetting or haze
_CONTRAST = 3.0  # pixels, over which contrast is evened out, so that no one edge decides
_FAINT = 0.1  # of the mean contrast's square, below which detail is not raised
_BLUR = 0.6  # pixels, so that a search forgives half a pixel
STRIPE_LINES = 4  # in fewer, a stripe cannot be told from the scene
_SUREST = 0.9999


def smoothed(image: np.ndarray, known: np.ndarray, sigma: float) -> np.ndarray:
    """The local mean of the known pixels, of (lines, samples) or (lines, samples, ...)."""
    known = known.reshape(known.shape + (1,) * (image.ndim - 2))
    total, weight = (
        gaussian_filter(each, sigma, mode="constant", truncate=3, axes=(0, 1))
        for each in (np.where(known, image, 0), known.astype(image.dtype))
    )
    return total / np.maximum(weight, 1e-6)


def detail(image: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Zero where it is not known. Each column's mean is left out, as a detector's stripe would be."""
    fine = np.where(known, image - smoothed(image, known, _DETAIL), 0)
    lines = known.sum(axis=0)
    return fine - known * fine.sum(axis=0) / np.where(lines >= STRIPE_LINES, lines, np.inf)


def normalised(image: np.ndarray) -> np.ndarray:
    """Its detail at an even contrast of about 1, with its gaps."""
    known = ~np.isnan(image)
    fine = smoothed(detail(image, known), known, _BLUR)
    return np.where(known, fine / _contrast(fine, known), np.nan).astype(np.float32)


def _contrast(fine: np.ndarray, known: np.ndarray) -> np.ndarray:
    power = smoothed(fine**2, known, _CONTRAST)
    return np.sqrt(power + _FAINT * power.sum(where=known) / max(known.sum(), 1) + 1e-30)


def best_shift(image: np.ndarray, patterns: list[np.ndarray], least: int) -> tuple[float, int, complex]:
    """The score, the pattern, and the image's line + sample j at its first pixel. All are `normalised`.

    The score is the correlation times the root of the overlap, which must be of `least` pixels.
    """
    stack = np.stack(patterns)
    shape = [fft.next_fast_len(int(size), True) for size in np.add(image.shape, stack.shape[1:])]
    products, overlaps = (
        fft.irfft2(fft.rfft2(part(image), shape) * fft.rfft2(part(stack), shape).conj(), shape)
        for part in (np.nan_to_num, lambda each: np.isfinite(each).astype(np.float32))
    )
    scores = products / np.sqrt(np.maximum(overlaps, least)) * (overlaps > least - 0.5)
    index, *place = np.unravel_index(scores.argmax(), scores.shape)
    line, sample = np.where(np.less(place, image.shape), place, np.subtract(place, shape))
    return float(scores.max()), int(index), complex(line, sample)


@dataclass(frozen=True)
class Likeness:
    correlation: float = 0.0
    count: float = 0.0  # of independent pixels: few in images that are smooth or repeat themselves

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray, least: int) -> "Likeness":
        """None at all, unless `least` pixels are known in both."""
        known = ~np.isnan(first + second)
        if known.sum() < least:
            return cls()
        images = np.stack(
            [known * (fine := detail(each, known)) / _contrast(fine, known) for each in (first, second)]
        )
        powers = np.abs(fft.fft2(images)) ** 2
        if not (energy := powers[0].mean() * powers[1].mean()):
            return cls()
        # Bartlett's formula: chance correlates them as far as their spectra overlap.
        count = known.sum() * min(energy / (powers[0] * powers[1]).mean(), 1)
        return cls(
            float(np.clip((images[0] * images[1]).sum() / math.sqrt(energy), -_SUREST, _SUREST)), count
        )

    @property
    def significance(self) -> float:
        """In deviations of what chance gives, by Fisher's transformation."""
        return math.atanh(self.correlation) * math.sqrt(self.count)

    def evidence_over(self, other: "Likeness") -> float:
        """The chi-square by which this fit is the better one."""
        return self.count * math.log((1 - max(other.correlation, 0) ** 2) / (1 - self.correlation**2))
