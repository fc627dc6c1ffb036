"""The cube as a measurement of an image on the frame's grid: each pixel is the mean of a footprint."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.ndimage import distance_transform_edt

from ....common.camera.placement import Placement

Window = tuple[range, range]  # lines and samples
_CUBIC_REACH = 2  # of the cube's pixels, to either side
_LEAST_SEEN = 0.5  # of a footprint: the mean of less is not the cube's pixel
_ALL_SEEN = 0.97  # a turned pixel is taken as upright, so its shares do not sum quite to 1
# Back-projection through cubic interpolation keeps 0.4 to 1 of each frequency, and this step suits that.
_RELAXATION = 1.4
_ROUNDS = 16  # which leave a millionth


def window_under(
    mapping: Callable[..., tuple[np.ndarray, np.ndarray]],
    window: Window,
    shape: tuple[int, int],
    reach: int = 0,
) -> Window:
    """The part of an image on which a window of the other falls, and `reach` around that."""
    corners = np.meshgrid(*([run.start, run.stop] for run in window))
    lines, samples = (
        range(
            int(np.clip(np.floor(at.min()) - reach, 0, size)),
            int(np.clip(np.ceil(at.max()) + reach, 0, size)),
        )
        for at, size in zip(mapping(*corners), shape, strict=True)
    )
    return lines, samples


def slices(window: Window) -> tuple[slice, slice]:
    return slice(window[0].start, window[0].stop), slice(window[1].start, window[1].stop)


def within(inner: Window, outer: Window) -> tuple[slice, slice]:
    """Where the one lies in an array of the other."""
    lines, samples = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))
    return lines, samples


class Footprints:
    """Between a window of the frame and one of the cube. Images are (lines, samples, channels), as float32.

    `shown` marks the frame's pixels that count, and `known` the cube's.
    """

    def __init__(
        self, placement: Placement, fine: Window, shown: np.ndarray, coarse: Window, known: np.ndarray
    ) -> None:
        self._fine_shape, self._shape = shown.shape, known.shape
        centres = placement.to_cube(np.array(fine[0])[:, None] + 0.5, np.array(fine[1]) + 0.5)
        self._centres = [at.ravel() - run.start for at, run in zip(centres, coarse, strict=True)]
        side = min(1 / placement.scale, 1)
        taps = []
        for at in self._centres:  # a pixel of the frame, taken as upright, lies on at most two in each axis
            first = np.floor(at - side / 2)
            share = np.minimum((first + 1 - at) / side + 0.5, 1).round(6)
            taps.append((first, np.stack([share, 1 - share], axis=1)))
        cells = np.where(known, np.arange(known.size).reshape(known.shape), -1)
        shares = sparse.diags_array(shown.ravel(), dtype=np.float32) @ _taps(
            taps, np.pad(cells, 1, constant_values=-1), 1
        )
        seen = shares.sum(axis=0)
        self.covered = (shares.sum(axis=1) > 0).reshape(shown.shape)  # frame pixels on a known pixel
        self.measured = (seen * side**2 >= _LEAST_SEEN).reshape(known.shape)  # cube pixels that bind them
        self.whole = (seen * side**2 >= _ALL_SEEN).reshape(known.shape)
        self._mean = sparse.csr_array((shares * (1 / np.maximum(seen, 1e-9))).T)
        self._shares = sparse.csr_array(shares * (1 / np.maximum(shares.sum(axis=1), 1e-9))[:, None])

    def average(self, fine: np.ndarray) -> np.ndarray:
        return _apply(self._mean, fine, self._shape)

    def repeat(self, coarse: np.ndarray) -> np.ndarray:
        """Each footprint is flat."""
        return _apply(self._shares, coarse, self._fine_shape)

    def interpolate(self, coarse: np.ndarray) -> np.ndarray:
        """Cubic, through the measured pixels. It ends two pixels beyond them."""
        return _apply(self._cubic, coarse, self._fine_shape)

    def back_project(self, coarse: np.ndarray, rounds: int = _ROUNDS) -> np.ndarray:
        """A smooth image with these averages."""
        wanted = coarse * self.measured[:, :, None]
        knots = wanted.copy()
        for _ in range(rounds):
            knots += _RELAXATION * (wanted - _apply(self._round_trip, knots, self._shape))
        return self.interpolate(knots)

    @cached_property
    def _cubic(self) -> sparse.csr_array:
        margin = 2 * _CUBIC_REACH
        distances, nearest = distance_transform_edt(~np.pad(self.measured, margin), return_indices=True)
        cells = (nearest[0] - margin) * self._shape[1] + nearest[1] - margin
        taps = []
        for at in self._centres:
            first = np.floor(at - 0.5) - 1
            far = np.abs(at[:, None] - 0.5 - first[:, None] - np.arange(4))
            keys = np.where(far < 1, (1.5 * far - 2.5) * far**2 + 1, ((2.5 - far / 2) * far - 4) * far + 2)
            taps.append((first, keys))
        is_near = (distances < _CUBIC_REACH + 1) & self.measured.any()
        return _taps(taps, np.where(is_near, cells, -1), margin)

    @cached_property
    def _round_trip(self) -> sparse.csr_array:
        return sparse.diags_array(self.measured.ravel(), dtype=np.float32) @ self._mean @ self._cubic


def _taps(taps: list[tuple[np.ndarray, np.ndarray]], cells: np.ndarray, margin: int) -> sparse.csr_array:
    """(fine, coarse) from each axis's first tap and weights. `cells` numbers the pixels, or is -1."""
    lines, samples = (
        np.clip(first[:, None] + margin + np.arange(weights.shape[1]), 0, size - 1).astype(np.int32)
        for (first, weights), size in zip(taps, cells.shape, strict=True)
    )
    columns = cells[lines[:, :, None], samples[:, None, :]]
    weights = (taps[0][1][:, :, None] * taps[1][1][:, None, :] * (columns >= 0)).astype(np.float32)
    starts = np.arange(len(columns) + 1) * columns[0].size
    shape = len(columns), (cells.shape[0] - 2 * margin) * (cells.shape[1] - 2 * margin)
    matrix = sparse.csr_array((weights.ravel(), np.maximum(columns, 0).ravel(), starts), shape)
    matrix.eliminate_zeros()
    return matrix


def _apply(matrix: sparse.csr_array, image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return (matrix @ image.reshape(-1, image.shape[2])).reshape(*shape, -1)
