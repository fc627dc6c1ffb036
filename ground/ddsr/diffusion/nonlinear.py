"""What a Gaussian misses of a guide's spectra, such as the red edge of only the green pixels."""

import numpy as np
from scipy.spatial.distance import cdist

from .scenery import Moments, gain_of
from .spread import GUIDE_GAIN

_CENTRES = 64
_RIDGE = 0.01  # of the spectra that a centre has on average
_FADING = 0.01  # the nearness to all centres, below which a colour is one that the guide lacks


class RadialRegression:
    """The rest of a spectrum, and the variance that is left, as smooth functions of its colour.

    The rest is what the camera cannot see, so adding it keeps the frame explained.
    """

    def __init__(self, spectra: np.ndarray, response: np.ndarray, gaussian: Moments, noise: float) -> None:
        self._response = response
        colours, random = spectra @ response.T, np.random.default_rng(0)
        missed = spectra - gaussian.mean
        missed -= missed @ response.T @ gain_of(gaussian, response).T
        spread = response @ gaussian.covariance @ response.T + noise**2 * np.eye(3)
        self._whitening = np.linalg.cholesky(np.linalg.inv(spread))
        self._centres = _far_apart(colours @ self._whitening, random)
        nearness = self._nearness(colours + noise / 2 * random.normal(size=colours.shape))
        ridge = (_RIDGE * len(colours) / _CENTRES + 1) * np.eye(len(self._centres))
        self._shifts = np.linalg.solve(nearness.T @ nearness + ridge, nearness.T @ missed)
        left = np.square(missed - nearness @ self._shifts).mean(axis=1)
        self._variances = GUIDE_GAIN * (left @ nearness + left.mean()) / (nearness.sum(axis=0) + 1)

    def __call__(self, spectra: np.ndarray, unknown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The spectra with their rest, and its variance, which is `unknown` far from the guide's colours."""
        nearness = self._nearness((spectra @ self._response.T).reshape(-1, 3)).reshape(*unknown.shape, -1)
        return spectra + nearness @ self._shifts, nearness @ self._variances + (
            1 - nearness.sum(axis=2)
        ) * unknown

    def _nearness(self, colours: np.ndarray) -> np.ndarray:
        """It fades far from the guide's colours, where the Gaussian is all that is known."""
        weights = np.exp(-2 * cdist(colours @ self._whitening, self._centres, "sqeuclidean"))
        return weights / (weights.sum(axis=1, keepdims=True) + _FADING)


def _far_apart(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The seeding of k-means++, which stops early if the points have few values."""
    chosen: list[np.ndarray] = []
    distances = np.full(len(points), 1e6)
    while len(chosen) < _CENTRES and distances.any():
        chosen.append(random.choice(points, p=distances / distances.sum()))
        distances = np.minimum(distances, np.square(points - chosen[-1]).sum(axis=1))
    return np.array(chosen)
