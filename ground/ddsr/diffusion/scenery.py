"""The Gaussian prior for one frame: from the training scenes or a guide, and from the frame's colours."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ....common.camera.bands import WAVELENGTHS
from .prior import Prior

_APART = np.sqrt(3) * np.abs(WAVELENGTHS[:, None] - WAVELENGTHS) / 200
# How a scene's spectra may differ by a smooth factor from all that was seen: a Matérn kernel.
_UNSEEN = 0.2**2 * (1 + _APART) * np.exp(-_APART)
_KINSHIP = 0.15  # the difference in log colour at which a training scene counts less
_DARK = 1e-3  # of a mean spectrum's peak: its logarithm goes no lower


@dataclass(frozen=True)
class Moments:
    """Of spectra, or of colours."""

    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "Moments":
        mean = rows.mean(axis=0)
        return cls(mean, (rows - mean).T @ (rows - mean) / len(rows))

    def shaped_like(self, covariance: np.ndarray, share: float) -> "Moments":
        """As large as it is, with a `share` of the other's shape."""
        other = covariance * np.trace(self.covariance) / (np.trace(covariance) or 1)
        return Moments(self.mean, self.covariance + share * (other - self.covariance))

    def widened(self, share: float) -> "Moments":
        """Room for spectra that were not seen: a `share` of the mean's size, in brightness and in shape."""
        room = share**2 * np.outer(self.mean, self.mean) * (1 + _UNSEEN + 1e-4 * np.eye(len(self.mean)))
        return Moments(self.mean, self.covariance + room)


def likely_spectra(
    means: np.ndarray, covariances: np.ndarray, response: np.ndarray, colours: Moments
) -> Moments:
    """The spectra of a scene with these colours, judged by the training scenes, and most by those like it."""
    logs = np.log(_lifted(means))
    logs -= logs.mean(axis=1, keepdims=True)
    colour = _lifted(colours.mean)
    distances = np.log(_lifted(np.exp(logs) @ response.T) / colour).var(axis=1)
    shares = 0.9 * softmax(-distances / (2 * _KINSHIP**2)) + 0.1 / len(means)
    mean = _mean_spectrum(logs, shares, response, colour)
    # Part of a scene's mean is its light, which scales the variation too. Part is haze, which does not.
    scales = np.sqrt(mean / _lifted(means))
    variations = covariances * scales[:, :, None] * scales[:, None, :]
    covariance = np.tensordot(shares / np.trace(variations, axis1=1, axis2=2), variations, 1) * (1 + _UNSEEN)
    covariance *= np.trace(colours.covariance) / np.trace(response @ covariance @ response.T)
    return Moments(mean, covariance).widened(0.02)


def _lifted(rows: np.ndarray) -> np.ndarray:
    return np.maximum(rows, _DARK * np.maximum(rows.max(axis=-1, keepdims=True), _DARK))


def _mean_spectrum(
    logs: np.ndarray, shares: np.ndarray, response: np.ndarray, colour: np.ndarray
) -> np.ndarray:
    """The likeliest spectrum of this colour if its logarithm is Gaussian, by damped Gauss-Newton steps."""
    centre = shares @ logs
    kernel = (logs - centre).T * shares @ (logs - centre) + _UNSEEN + 100  # any exposure is as likely
    guess = centre = centre + np.log(colour.mean())
    for _ in range(20):
        slopes = response * np.exp(guess) / colour.mean()
        misfit = (colour - response @ np.exp(guess)) / colour.mean() + slopes @ (guess - centre)
        step = centre + kernel @ slopes.T @ np.linalg.solve(
            slopes @ kernel @ slopes.T + 1e-6 * np.eye(3), misfit
        )
        guess = guess + (step - guess) / max(1, 2 * np.abs(step - guess).max())
    return np.exp(guess)


def gain_of(spectra: Moments, response: np.ndarray) -> np.ndarray:
    """(31, 3): the likeliest change of spectrum for a change of colour."""
    seen = response @ spectra.covariance
    return np.linalg.solve(seen @ response.T, seen).T


def frame_prior(
    spectra: Moments, response: np.ndarray, colours: Moments, error: float, trust: float
) -> Prior:
    """What the camera cannot see stays as `spectra` has it.

    Of their variance in colour the share `trust` stays, and it grows wherever the frame has more than that
    and its own `error` account for.
    """
    gain = gain_of(spectra, response)
    seen = response @ spectra.covariance @ response.T
    excess, directions = np.linalg.eigh(colours.covariance - trust * seen - error**2 * np.eye(3))
    change = directions * np.maximum(excess, 0) @ directions.T - (1 - trust) * seen
    mean = spectra.mean + gain @ (colours.mean - response @ spectra.mean)
    return Prior.of(mean, spectra.covariance + gain @ change @ gain.T)
