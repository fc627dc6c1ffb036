"""A Gaussian law of spectra, as the change of variable that makes them white."""

from dataclasses import dataclass

import numpy as np

from ....common.camera.bands import BANDS

_FLOOR = 1e-8  # of the largest variance, so that every camera sees three directions


@dataclass(frozen=True)
class Prior:
    """spectrum = mean + basis @ z, where z is standard normal. The diffusion runs on z."""

    mean: np.ndarray  # (31,)
    basis: np.ndarray  # (31, components), the leading ones by falling variance

    @classmethod
    def of(cls, mean: np.ndarray, covariance: np.ndarray) -> "Prior":
        variances, directions = np.linalg.eigh(covariance)
        variances = np.maximum(variances, _FLOOR * (max(variances[-1], mean @ mean) or 1))
        directions = directions * np.where(directions.sum(axis=0) < 0, -1, 1)
        return cls(mean, (directions * np.sqrt(variances))[:, ::-1].copy())

    @classmethod
    def unit_range(cls) -> "Prior":
        """The paper's: each band's 0 to 1 becomes -1 to 1."""
        return cls(np.full(BANDS, 0.5), np.eye(BANDS) / 2)

    def reduced(self, leading: int, response: np.ndarray) -> "Prior":
        """The leading components, and what a camera sees of the rest. No step moves the mean of any other."""
        rest = self.basis[:, leading:]
        seen = rest @ np.linalg.qr((response @ rest).T).Q
        return Prior(self.mean, np.hstack([self.basis[:, :leading], seen]))

    def whitening(self) -> np.ndarray:
        """z = (spectrum - mean) @ this, unless it is reduced."""
        return np.linalg.inv(self.basis).T
