"""The few directions across the bands that light takes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

BANDS_PER_RANK = 4
_NOISE_PIXELS = 256
_RIDGE = 1e-6  # about the precision of float32 sums


def rank_for(pixels: np.ndarray, most: int) -> int:
    return max(min(most, min(pixels.shape) // BANDS_PER_RANK), 1)


def components_of(pixels: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Directions (band, component) and their variances, the strongest first: a Nyström approximation."""
    scores = pixels @ start
    gram = (scores.T @ scores).astype(np.float64)
    scales = 1 / np.sqrt(gram.diagonal() + 1)
    values, vectors = np.linalg.eigh(gram * np.outer(scales, scales))  # Cholesky would fail on rounding
    factor = (vectors / np.sqrt(np.abs(values) + _RIDGE)).T * scales @ (scores.T @ pixels)
    squares, turn = np.linalg.eigh(factor @ factor.T)
    squares = np.maximum(squares[::-1], _RIDGE**2 * squares[-1] + _RIDGE)
    return np.asarray(factor.T @ (turn[:, ::-1] / np.sqrt(squares)), np.float32), squares / len(pixels)


def first_directions(pixels: np.ndarray, most: int) -> np.ndarray:
    """(band, direction): the span of some of the pixels, to start from."""
    rank = rank_for(pixels, most)
    return np.asarray(np.linalg.qr(pixels[:: len(pixels) // rank][:rank].T)[0])


@dataclass(frozen=True)
class Subspace:
    directions: np.ndarray  # (band, component), the strongest first
    variances: np.ndarray
    noise: np.ndarray  # (band,): the variance outside it

    @classmethod
    def of(cls, changes: np.ndarray, start: np.ndarray) -> "Subspace":
        """From differences of two pixels."""
        directions, variances = components_of(changes, start)
        some = changes[:: len(changes) // _NOISE_PIXELS + 1]
        # From magnitudes, which a defect moves less than it does squares.
        sizes = np.abs(some - some @ directions @ directions.T).mean(0)
        return cls(directions, variances / 2, np.square(sizes) * (np.pi / 4) + 1 / 12)

    @cached_property
    def spreads(self) -> np.ndarray:
        """Each band's deviation."""
        return np.asarray(np.sqrt(np.square(self.directions) @ self.variances + self.noise))

    def fitter(self, errors: np.ndarray, priors: np.ndarray) -> np.ndarray:
        """(band, component): to the likeliest first scores, given their variances and the bands' errors'."""
        directions = self.directions[:, : len(priors)].astype(np.float64)
        weighted = directions / errors[:, None]
        return np.asarray(weighted @ np.linalg.inv(directions.T @ weighted + np.diag(1 / priors)), np.float32)
