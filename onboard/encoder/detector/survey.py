"""A quick look at a few lines, for what stays from line to line outside the light's subspace."""

from dataclasses import dataclass

import numpy as np

from ..klt import strongest_directions
from ..segment import Segment

SURVEY_LINES = 4
BANDS_PER_RANK = 4
_RANK = 16  # of the light's subspace, at most


def read_lines(
    segment: Segment, lines: np.ndarray, columns: slice | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(line, sample, band) on the grid, and which pixels are whole. An element that never has data is 0."""
    samples = segment.lines[lines, columns]
    if not any(strip.nodata for strip in segment.strips):
        return placed(segment, samples), np.ones(samples.shape[:2], bool)
    missing = ~segment.is_valid(samples)
    whole = ~(missing & ~missing.all(0)).any(2) & ~missing.all(2)
    return placed(segment, np.where(missing, 0, samples)) * ~missing, whole


def placed(segment: Segment, samples: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(segment.grid.place(samples), np.float32)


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
        directions = strongest_directions(centred, rank_for(flat, _RANK), 1)
        scores = centred @ directions
        centred -= scores @ directions.T
        variances = np.linalg.eigvalsh((scores.T @ scores).astype(np.float64)).clip(0) / kept.sum()
        return cls(mean, variances, centred.reshape(pixels.shape), float(kept.mean()))

    def energies(self, evenly: bool) -> tuple[float, float]:
        """A sample's variance that stays from line to line, and the rest. `evenly` counts all bands alike."""
        residuals = self.residuals
        if evenly:
            squares = np.einsum("lsb,lsb->b", residuals, residuals) + np.float32(residuals[..., 0].size / 12)
            residuals = residuals * np.sqrt(np.median(squares) / squares)
        flat = residuals.reshape(len(residuals), -1)
        products = np.array(
            [
                [one @ other for other in flat[: at + 1]] + [0] * (len(flat) - at - 1)
                for at, one in enumerate(flat)
            ]
        )
        products /= flat.shape[1] * self.share
        # The median, since two lines may be alike by chance.
        lasting = max(float(np.median(products[np.tril_indices(len(flat), -1)])), 0)
        return lasting, max(float(products.diagonal().mean()) - lasting, 0)


def rank_for(pixels: np.ndarray, most: int) -> int:
    return max(min(most, min(pixels.shape) // BANDS_PER_RANK), 1)
