"""The error to expect of an estimate, as a variance that is the mean over its bands.

The gains are fitted so that 95% of the training scenes' values lie within two spreads of their estimates.
"""

import numpy as np
from scipy.ndimage import gaussian_filter

from ....common.camera.bands import BANDS
from .prior import Prior

_SCATTER_GAIN = 3.1  # on the variance of the samples' colours, which a walk of few steps understates
_MEASURED_GAIN = 2.0  # the same where a coarser cube binds them
_CONTRAST_POWER = 0.25  # of local contrast in that variance: the samples differ too little at edges
_REACH = 2.0  # pixels, over which both are averaged, since two samples tell little
_UNSEEN_SHARE = 0.1  # of a spectrum, by which it is wrong where no guide has its colour
GUIDE_GAIN = 1.3  # on the variance that a guide leaves among its own spectra


class ColourError:
    """The part that comes of the frame's noise and JPEG, judged by how the samples differ in colour."""

    def __init__(self, prior: Prior, response: np.ndarray, is_measured: bool) -> None:
        camera = response @ prior.basis
        # Lengths in these coordinates are RMS values of the change of spectrum that a colour brings.
        self._of_colour = np.linalg.qr(prior.basis @ np.linalg.pinv(camera)).R / np.sqrt(BANDS)
        self._of_components = (self._of_colour @ camera).T
        self._gain = _MEASURED_GAIN if is_measured else _SCATTER_GAIN

    def square(self, components: np.ndarray) -> np.ndarray:
        """Of each pixel's colour, in a sample."""
        return np.square(components @ self._of_components).sum(axis=2)

    def variance(self, mean: np.ndarray, mean_square: np.ndarray) -> np.ndarray:
        """From the mean of the samples' components, and of their `square`."""
        scatter = np.maximum(mean_square - self.square(mean), 0)
        colours = mean @ self._of_components
        contrast = np.square(colours - gaussian_filter(colours, 1, axes=(0, 1))).sum(axis=2)
        scatter, contrast = (gaussian_filter(each, _REACH) for each in (scatter, contrast))
        return self._gain * scatter ** (1 - _CONTRAST_POWER) * contrast**_CONTRAST_POWER

    def of_misfit(self, covariance: np.ndarray) -> float:
        """What comes of colours that are wrong by this much."""
        return float(np.trace(self._of_colour @ covariance @ self._of_colour.T))


def unseen_variance(spectra: np.ndarray) -> np.ndarray:
    """The part that the camera cannot see, if nothing but the training scenes tells of it."""
    return _UNSEEN_SHARE**2 * np.square(spectra).mean(axis=2)
