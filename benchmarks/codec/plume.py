"""A weak plume like methane's, added to a real scene, and the matched filter that looks for it."""

import numpy as np

from cubelink.common.cube.fields import numbers_of

# Methane's absorption near 2.3 micrometres, as Gaussians.
CENTRES = np.array([2200, 2250, 2278, 2298, 2320, 2348, 2372])  # nm
DEPTHS = np.array([0.25, 0.3, 0.5, 0.8, 0.85, 1, 0.9])
WIDTHS = np.array([8, 15, 8, 7, 7, 8, 8])
WINDOW = 2100, 2440  # nm, that the filter uses
PLACE, SPREAD = (50, 55), (4, 9)  # line and sample
PEAK, THRESHOLD = 4, 3  # deviations of the filter's score


class Plume:
    def __init__(self, scene, zero):
        """`zero` is the scene's value for no light."""
        nm = np.array(numbers_of(scene.fields, "wavelength", scene.cube.shape[2]))
        self._absorption = np.exp(-0.5 * ((nm[:, None] - CENTRES) / WIDTHS) ** 2) @ DEPTHS
        self._window, self._zero = (nm > WINDOW[0]) & (nm < WINDOW[1]), float(zero)
        offsets = (np.stack(np.indices(scene.cube.shape[:2]), axis=2) - PLACE) / SPREAD
        column = np.exp(-0.5 * (offsets**2).sum(2))
        self._core, self._clear = column > 0.5, column < 0.01
        depth = PEAK * self._scores(scene.cube)[self._clear].std() * column[..., None] * self._absorption
        self.cube = np.rint((scene.cube - self._zero) * np.exp(-depth) + zero).clip(0).astype(np.uint16)

    def _scores(self, cube):
        light = cube[..., self._window] - self._zero
        mean, covariance = light[self._clear].mean(0), np.cov(light[self._clear].T)
        target = -mean * self._absorption[self._window]
        weights = np.linalg.solve(covariance + 1e-6 * np.eye(len(mean)), target)
        return (light - mean) @ weights / (target @ weights)

    def found(self, cube):
        """The pixels of the plume's core that the filter finds."""
        scores = self._scores(cube)
        return int((scores[self._core] > THRESHOLD * scores[self._clear].std()).sum())
