"""The likeliest values for a pixel's missing bands, so that they cost its other bands nothing."""

from functools import cached_property

import numpy as np

from ...common.kernels.statistics import infer_missing
from .detector.correction import Correction
from .klt import Klt
from .segment import Segment, Strip

_SHARED_WORK = 2**14  # pixels times squared missing bands, from which one solve for them all is quicker


class Inference:
    def __init__(self, klt: Klt) -> None:
        self._klt = klt
        self._weights: dict[bytes, np.ndarray] = {}

    @cached_property
    def _precision(self) -> np.ndarray:
        klt = self._klt
        floor = max(klt.variances[0] * 1e-7, 0.1, klt.rest[0].mean())
        gains = 1 / floor - 1 / (klt.variances + floor)
        precision = np.eye(len(klt.mean)) / floor - (klt.vectors * gains) @ klt.vectors.T
        return np.asarray(precision / np.outer(klt.scales, klt.scales))

    def infer(self, pixels: np.ndarray, patterns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Pixels on the grid, with values for the bands that each one's row of `patterns` marks."""
        klt, bands = self._klt, pixels.shape[1]
        _, first, same = np.unique(np.packbits(patterns, 1).view(f"V{-(-bands // 8)}"), True, True)
        patterns, rows = patterns[first], same.ravel()[rows]
        centred, wanted = (pixels - klt.mean).astype(np.float32), patterns & klt.varies
        centred[patterns[rows]] = 0
        is_shared = (
            np.bincount(rows, minlength=len(wanted)) * wanted.sum(1) ** 2 >= _SHARED_WORK + 2 * bands**2
        )
        for row in np.flatnonzero(is_shared):
            own = centred[rows == row]
            own[:, wanted[row]] = own @ self._weights_for(wanted[row])
            centred[rows == row] = own
        if len(others := np.flatnonzero((wanted.any(1) & ~is_shared)[rows])):
            own = centred[others].astype(np.float64)
            infer_missing(
                own, wanted[rows[others]], self._precision, np.empty(bands, np.int64), np.empty((3, bands))
            )
            centred[others] = own
        return np.asarray(centred + klt.mean.astype(np.float32))

    def _weights_for(self, missing: np.ndarray) -> np.ndarray:
        if (weights := self._weights.get(key := missing.tobytes())) is None:
            rows = self._precision[missing]
            weights = -np.linalg.solve(rows[:, missing], rows * ~missing).T.astype(np.float32)
            self._weights = {key: weights}
        return weights

    def fill(self, segment: Segment, strip: Strip, filled: np.ndarray, correction: Correction | None) -> None:
        """In a copy of a strip, give values to the pixels that lack only some bands."""
        if not (nodata := strip.nodata) or not strip.has_partial_pixels:
            return
        klt = self._klt
        patterns = nodata.patterns & nodata.partial[:, None]
        for band in np.flatnonzero(patterns.any(0) & ~klt.varies):
            np.copyto(
                filled[..., band],
                segment.as_samples(klt.mean[band]),
                where=nodata.by_pixel(patterns[:, band]),
            )
        spans = nodata.by_pixel((patterns & klt.varies).any(1) * np.arange(1, len(patterns) + 1))
        if len(rows := spans[spans > 0] - 1):
            pixels, missing = filled[spans > 0], patterns[rows]
            known, columns = segment.grid.place(np.where(missing, 0, pixels)), np.nonzero(spans)[1]
            if correction:
                correction.apply(known := known.astype(np.float32, copy=False), columns)
            likely = self.infer(known, patterns, rows)
            likely = correction.to_counts(likely, columns) if correction else likely
            filled[spans > 0] = np.where(missing, segment.as_samples(likely), pixels)
