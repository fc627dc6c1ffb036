"""A segment's spectral statistics, and the basis and predictor that follow from them."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from threadpoolctl import ThreadpoolController

from ...common.codec.basis import MAX_ENTRY, MAX_FRACTION, WEIGHT_UNIT, Prediction
from ...common.kernels.observations import MEANS
from ...common.kernels.pixels import infer_missing

_blas_lock = threading.RLock()
_blas = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS rounds differently on more threads, and would use cores that the caller did not give."""
    with _blas_lock, _blas().limit(limits=1, user_api="blas"):
        yield


@dataclass(frozen=True)
class Klt:
    mean: np.ndarray
    variances: np.ndarray  # of the components, the largest first
    vectors: np.ndarray  # (band, component)

    @classmethod
    def of(cls, mean: np.ndarray, covariance: np.ndarray) -> "Klt":
        variances, vectors = np.linalg.eigh(covariance)
        return cls(mean, np.maximum(variances[::-1], 0), vectors[:, ::-1])

    @classmethod
    def of_few(cls, pixels: np.ndarray) -> "Klt":
        """Quicker where there are fewer pixels than bands."""
        mean = pixels.mean(0, dtype=np.float64)
        _, sizes, vectors = np.linalg.svd(pixels - mean, full_matrices=False)
        return cls(mean, sizes**2 / len(pixels), vectors.T)

    @cached_property
    def varies(self) -> np.ndarray:
        """Which bands do."""
        return np.asarray((np.square(self.vectors) * self.variances).sum(1) > 1e-4)

    @cached_property
    def precision(self) -> np.ndarray:
        floor = max(self.variances[0] * 1e-7, 0.1)
        gains = 1 / floor - 1 / (self.variances + floor)
        return np.eye(len(self.mean)) / floor - (self.vectors * gains) @ self.vectors.T

    def infer(self, pixels: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """The pixels, with the likeliest values in place of the missing ones."""
        centred, bands = np.where(missing, 0, pixels - self.mean), len(self.mean)
        with one_blas_thread():
            precision = self.precision
        infer_missing(
            centred, missing & self.varies, precision, np.empty(bands, np.int64), np.empty((3, bands))
        )
        return centred + self.mean

    @cached_property
    def _curves(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        steps = np.sqrt(self.variances[0] + 1) * 2.0 ** np.arange(-24, 6, 0.25)
        levels, rising = 0.1 * steps**2, self.variances[::-1] + 1e-30
        lost = np.searchsorted(rising, levels)
        errors, logs = (np.append(0, own.cumsum()) for own in (rising, np.log2(rising)))
        kept = len(rising) - lost
        return steps, (logs[-1] - logs[lost] - kept * np.log2(levels)) / 16, errors[lost] + kept * levels

    def step_for(self, amount: float, is_error: bool) -> float:
        """At which Gaussian components would give a pixel so many bytes, or this error: a first guess."""
        steps, sizes, errors = self._curves
        return float(np.interp(amount, errors, steps) if is_error else np.interp(-amount, -sizes, steps))

    def scales(self, step: float, pixels: int, count: int) -> np.ndarray:
        """What each vector is multiplied by before rounding, so that a bit gains as much as elsewhere.

        An error turns a vector towards later ones, which costs more the weaker those are.
        """
        bands = len(self.mean)
        variances = np.append(self.variances, np.zeros(bands - len(self.variances)))
        exposed, own = 1 / np.maximum(variances / (0.1 * step**2), 1), variances[:count]
        later = ((exposed * variances**power)[::-1].cumsum()[::-1][:count] for power in range(3))
        leak = np.maximum(own * next(later) - 2 * next(later) + next(later) / (own + 1e-30), 0) / bands
        return np.clip(np.sqrt(pixels * leak) / step, math.sqrt(bands), MAX_ENTRY / 4)

    @staticmethod
    def bits_of(rows: np.ndarray) -> np.ndarray:
        """About what each row of a rounded basis takes."""
        sizes = np.minimum(np.abs(rows).mean(1), np.abs(np.diff(rows, prepend=0)).mean(1))
        return np.asarray(rows.shape[1] * np.log2(1.5 + 4 * sizes))

    def round(self, step: float, pixels: int, count: int) -> tuple[int, np.ndarray, np.ndarray]:
        """The fraction bits of the mean, the mean and the basis, as whole numbers."""
        fraction = min(math.ceil(math.log2(max(min(32, math.sqrt(pixels)) / step, 1))), MAX_FRACTION)
        rows = np.rint(self.vectors[:, :count].T * self.scales(step, pixels, count)[:, None])
        return fraction, np.rint(self.mean * 2**fraction).astype(np.int64), rows.astype(np.int64)

    def predict(self, errors: np.ndarray, bounds: np.ndarray, pixels: int, order: int) -> Prediction:
        """Least squares on the misses of a base whose first components have these mean squared errors."""
        variances, bands = self.variances.copy(), len(self.mean)
        variances[: len(errors)] = errors
        covariance = (self.vectors * variances) @ self.vectors.T
        own, steps = covariance.diagonal() + 0.02, 2 * np.maximum(bounds, 0).astype(np.float64) + 1
        noise = np.minimum((steps**2 - 1) / 12, 0.4 * own) + 0.02 + 1e-6 * own
        padded = np.zeros((order + bands, order + bands))
        padded[order:, order:] = covariance
        padded[np.diag_indices_from(padded)] += np.append(np.ones(order), noise)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (order + 1, order + 1))
        windows = windows[np.arange(bands), np.arange(bands)]
        among, towards = windows[:, :order, :order], windows[:, :order, order]
        weights = np.linalg.solve(among, towards[..., None])[..., 0]
        spread = np.sqrt(np.maximum(own - (weights * towards).sum(1), 0.02))
        scales = _codes(np.sqrt(np.sqrt(own) * spread))
        earlier = np.lib.stride_tricks.sliding_window_view(np.append(np.ones(order), MEANS[scales]), order)[
            :-1
        ]
        unit = min(max(round(3 / math.sqrt(pixels) / WEIGHT_UNIT), 1), 32)
        whole = np.rint(weights * earlier / MEANS[scales, None] / (unit * WEIGHT_UNIT)).clip(-(2**20), 2**20)
        ratio = spread / steps  # the expected magnitude below is that of a rounded Laplacian
        means = 0.5 / np.sinh(np.minimum(0.5 / (0.75 * ratio), 20))
        return Prediction(unit, scales, _codes(means), whole.astype(np.int64))


def _codes(values: np.ndarray) -> np.ndarray:
    return np.searchsorted(MEANS[:-1], values / 1.04)
