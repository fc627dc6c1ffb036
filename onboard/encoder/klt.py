"""The Karhunen-Loève transform across bands, and a basis rounded from it."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ...common.codec.basis import MAX_ENTRY, MAX_FRACTION
from ...common.kernels.observations import MEANS

WATER_LEVEL = 0.1  # squared steps: about the error of a component that is coded
REST_LAGS = 16  # bands apart, up to which the covariance outside a KLT of low rank is kept
_FINEST_MEAN = 32  # parts of a step, to which the mean is rounded in a large scene
_blas = cache(ThreadpoolController)
_blas_lock, _blas_limits = threading.Lock(), list[Any]()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS rounds differently on more threads, and would use cores that the caller did not give.

    The limit is the process's, so it holds from the first thread that enters until the last leaves.
    """
    with _blas_lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else _blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            if (limit := _blas_limits.pop()) and not _blas_limits:
                limit.restore_original_limits()


def strongest_directions(
    pixels: np.ndarray, count: int, rounds: int, start: np.ndarray | None = None
) -> np.ndarray:
    """(band, direction), orthonormal: about the span of the first components, by subspace iteration."""
    some = np.linspace(0, len(pixels) - 1, count).astype(int)
    directions = np.linalg.qr(pixels[some].T)[0] if start is None else start
    for _ in range(rounds):
        scores = pixels @ directions
        gram = (scores.T @ scores).astype(np.float64)
        gram[np.diag_indices_from(gram)] += 1e-6 * gram.diagonal() + 1e-30
        directions = np.linalg.qr(np.linalg.solve(gram, scores.T @ pixels).T)[0].astype(pixels.dtype)
    return directions


def step_for(variances: np.ndarray, size: float | None = None, error: float | None = None) -> float:
    """At which Gaussian components would give a pixel so many bytes, or this error: a first guess."""
    steps = np.sqrt(variances.max(initial=0) + 1) * 2.0 ** np.arange(-24, 6, 0.25)
    levels, rising = WATER_LEVEL * steps**2, np.sort(variances) + 1e-30
    lost = np.searchsorted(rising, levels)
    kept = len(rising) - lost
    if size is None:
        return float(np.interp(error or 0, np.append(0, rising.cumsum())[lost] + kept * levels, steps))
    logs = np.append(0, np.log2(rising).cumsum())
    return float(np.interp(-size, (kept * np.log2(levels) + logs[lost] - logs[-1]) / 16, steps))


@dataclass(frozen=True)
class Klt:
    """Of pixels on the grid, less their mean, with each band divided by its scale."""

    mean: np.ndarray
    variances: np.ndarray  # of the components, the strongest first
    vectors: np.ndarray  # (band, component)
    rest: np.ndarray  # (lag, band): the covariance with an earlier band outside all of them, if they are few
    scale_codes: np.ndarray | None = None

    @classmethod
    def of(cls, mean: np.ndarray, covariance: np.ndarray) -> "Klt":
        variances, vectors = np.linalg.eigh(covariance)
        return cls(mean, np.maximum(variances[::-1], 0), vectors[:, ::-1], np.zeros((1, len(mean))))

    @classmethod
    def of_rank(cls, mean: np.ndarray, centred: np.ndarray, rank: int) -> "Klt":
        """Its cost grows only as the bands do. Each pixel comes times the root of its share."""
        directions = strongest_directions(centred, rank, 1 + (rank < len(centred)))
        scores = centred @ directions
        own, left = (
            cls.of(np.zeros(rank), scores.T.astype(np.float64) @ scores),
            centred - scores @ directions.T,
        )
        rest = np.zeros((min(REST_LAGS + 1, len(mean)), len(mean)))
        for lag, row in enumerate(rest):
            row[lag:] = np.einsum("pb,pb->b", left[:, lag:], left[:, : len(mean) - lag])
        return cls(mean, own.variances, directions @ own.vectors, rest)

    @cached_property
    def scales(self) -> np.ndarray:
        return np.ones(len(self.mean), np.float32) if self.scale_codes is None else MEANS[self.scale_codes]

    @cached_property
    def all_variances(self) -> np.ndarray:
        """One for each band. What lies outside the components is taken to be even."""
        others = len(self.mean) - len(self.variances)
        return np.append(self.variances, np.full(others, self.rest[0].sum() / max(others, 1)))

    def outside(self, count: int) -> np.ndarray:
        """Each band's variance outside the first components."""
        return np.asarray(np.square(self.vectors[:, count:]) @ self.variances[count:] + self.rest[0])

    @cached_property
    def varies(self) -> np.ndarray:
        """Which bands do."""
        return np.asarray(self.outside(0) * self.scales**2 > 1e-4)

    def turned(self, rotation: np.ndarray) -> "Klt":
        """With its first components mixed. They are then no longer uncorrelated, which nothing here needs."""
        count, variances, vectors = len(rotation), self.variances.copy(), self.vectors.copy()
        variances[:count], vectors[:, :count] = (
            np.square(rotation) @ variances[:count],
            vectors[:, :count] @ rotation.T,
        )
        return replace(self, variances=variances, vectors=vectors)

    def _lengths(self, step: float, pixels: int, count: int) -> np.ndarray:
        """What each vector is multiplied by before rounding, so that a bit gains as much as elsewhere.

        An error turns a vector towards later ones, which costs more the weaker those are.
        """
        variances, bands = self.all_variances, len(self.mean)
        exposed, own = 1 / np.maximum(variances / (WATER_LEVEL * step**2), 1), variances[:count]
        later = ((exposed * variances**power)[::-1].cumsum()[::-1][:count] for power in range(3))
        leak = np.maximum(own * next(later) - 2 * next(later) + next(later) / (own + 1e-30), 0) / bands
        return np.clip(np.sqrt(pixels * leak) / step, math.sqrt(bands), MAX_ENTRY / 4)

    def round(self, step: float, pixels: int, count: int) -> tuple[int, np.ndarray, np.ndarray]:
        """The fraction bits of the mean, the mean and the basis, as whole numbers."""
        fraction = min(
            math.ceil(math.log2(max(min(_FINEST_MEAN, math.sqrt(pixels)) / step, 1))), MAX_FRACTION
        )
        rows = np.rint(self.vectors[:, :count].T * self._lengths(step, pixels, count)[:, None])
        return fraction, np.rint(self.mean * 2**fraction).astype(np.int64), rows.astype(np.int64)


def bits_of_rows(rows: np.ndarray) -> np.ndarray:
    """About what each row of a rounded basis takes."""
    sizes = np.minimum(np.abs(rows).sum(1), np.abs(rows[:, 1:] - rows[:, :-1]).sum(1)) / rows.shape[1]
    return np.asarray(rows.shape[1] * np.log2(1.5 + 4 * sizes))
