"""A Gaussian law of spectra, as the change of variable that makes them white."""

from dataclasses import dataclass

import numpy as np

from ....common.camera.bands import BANDS

_FLOOR = 1e-8  # of the largest variance, so that every camera sees three directions


@dataclass(frozen=True)
class Prior:
    """spectrum = mean + basis @ z, where z is standard normal. The diffusion runs on z."""

    mean: np.ndarray  # (31,)
    basis: np.ndarray  # (31, 31), its columns by falling variance

    @classmethod
    def of(cls, mean: np.ndarray, covariance: np.ndarray) -> "Prior":
        variances, directions = np.linalg.eigh(covariance)
        variances = np.maximum(variances, _FLOOR * max(variances[-1], mean @ mean, _FLOOR))
        directions = directions * np.where(directions.sum(axis=0) < 0, -1, 1)
        return cls(mean, (directions * np.sqrt(variances))[:, ::-1].copy())

    @classmethod
    def unit_range(cls) -> "Prior":
        """The paper's: each band's 0 to 1 becomes -1 to 1."""
        return cls(np.full(BANDS, 0.5), np.eye(BANDS) / 2)

    def whitening(self) -> np.ndarray:
        """z = (spectrum - mean) @ this."""
        return np.linalg.inv(self.basis).T
