"""A quick look at a few lines, for what stays from line to line outside the light's subspace."""

from dataclasses import dataclass
from itertools import combinations
from statistics import median

import numpy as np

from .subspace import components_of, first_directions

SURVEY_LINES = 4
# For each line, at most. So two lines take far less than half the time of four, and err towards a pattern.
_RANK, _FITTED_PIXELS = 6, 128


@dataclass(frozen=True)
class Stripes:
    """What a few lines hold outside the light's subspace."""

    mean: np.ndarray
    variances: np.ndarray  # of the subspace's components
    residuals: np.ndarray  # (line, sample, band)
    share: float  # of the pixels, that count

    @classmethod
    def of(cls, pixels: np.ndarray, whole: np.ndarray) -> "Stripes":
        flat, kept = pixels.reshape(-1, pixels.shape[2]), whole.ravel().astype(np.float32)
        mean = kept @ flat / kept.sum()
        centred = flat - mean if whole.all() else (flat - mean) * kept[:, None]
        some = centred[:: pixels.shape[1] // _FITTED_PIXELS + 1]
        directions, variances = components_of(some, first_directions(some, _RANK * len(pixels)))
        centred -= centred @ directions @ directions.T
        return cls(mean, variances / kept.mean(), centred.reshape(pixels.shape), float(kept.mean()))

    def energies(self, evenly: bool) -> tuple[float, float]:
        """A sample's variance that stays from line to line, and the rest. `evenly` counts all bands alike."""
        residuals = self.residuals
        if evenly:
            squares = np.einsum("lsb,lsb->b", residuals, residuals) + np.float32(residuals[..., 0].size / 12)
            residuals = residuals * np.sqrt(np.sort(squares)[len(squares) // 2] / squares)
        flat = residuals.reshape(len(residuals), -1)
        count = flat.shape[1] * self.share
        # The median, since two lines may be alike by chance.
        lasting = max(median(float(one @ other) for one, other in combinations(flat, 2)) / count, 0)
        return lasting, max(float(np.vdot(flat, flat)) / len(flat) / count - lasting, 0)
