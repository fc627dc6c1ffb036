"""Predicting the fine detail of some bands from that of others, by how they vary together in the cube."""

from dataclasses import dataclass

import numpy as np

from .correlation import smoothed

REACH = 8  # of the cube's pixels, over which a local slope depends on the cube
_FINEST = 0.8  # of the cube's pixels: its finest detail is the most like the frame's
_NEIGHBOURHOOD = 1.0  # of the cube's pixels, over which a slope is fitted
_GLOBAL_WEIGHT = 0.1  # of a neighbourhood of usual contrast, with which the whole scene's slopes count there
_RIDGE = 1e-4  # of the features' variance: a direction that varies less predicts nothing


def high_pass(image: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.where(known[:, :, None], image - smoothed(image, known, _FINEST), 0)


@dataclass(frozen=True)
class Regression:
    """Of bands on features, both as `high_pass` gives them."""

    covariance: np.ndarray  # (features, features)
    slopes: np.ndarray  # (features, bands), over the whole scene

    @classmethod
    def of(cls, covariance: np.ndarray, products: np.ndarray) -> "Regression":
        """From the means of the features' products with each other and with the bands."""
        covariance = covariance + (_RIDGE * np.trace(covariance) or 1) * np.eye(len(covariance))
        return cls(covariance, np.linalg.solve(covariance, products))

    def of_bands(self, bands: slice) -> "Regression":
        return Regression(self.covariance, self.slopes[:, bands])

    def local_slopes(self, features: np.ndarray, bands: np.ndarray, known: np.ndarray) -> np.ndarray:
        """(lines, samples, features, bands): each neighbourhood's own, as far as it has the contrast."""
        missed = bands - features @ self.slopes.astype(np.float32)
        own, shared = (
            smoothed(features[..., None] * each[..., None, :], known, _NEIGHBOURHOOD)
            for each in (features, missed)
        )
        inverses = np.linalg.inv(own + _GLOBAL_WEIGHT * self.covariance).astype(np.float32)
        return self.slopes.astype(np.float32) + inverses @ shared
