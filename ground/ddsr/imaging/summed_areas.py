"""An image that can be sampled at any place and pixel size, in bounded memory."""

import math
from collections.abc import Callable

import numpy as np
from scipy import ndimage

from .correlation import STRIPE_LINES
from .footprints import Window, slices

_TABLE_CELLS = 1 << 22  # a larger image is reduced
_STRIP_PIXELS = 1 << 16


class SummedAreas:
    """An image's mean over any upright square, from its summed areas. Places are lines + samples j."""

    def __init__(
        self, read: Callable[[slice, slice], np.ndarray], window: Window, *, is_striped: bool
    ) -> None:
        lines, samples = window
        self.cell = cell = math.ceil(math.sqrt(len(lines) * len(samples) / _TABLE_CELLS))
        height = cell * math.ceil(_STRIP_PIXELS / (cell * len(samples)))
        strips = (read(*slices((lines[top : top + height], samples))) for top in range(0, len(lines), height))
        image = np.concatenate([_reduced(strip, cell) for strip in strips])
        known = ~np.isnan(image)
        self.count = int(known.sum()) * cell**2
        self._origin = complex(lines.start, samples.start)
        rows, columns = (np.flatnonzero(known.any(axis=axis)) for axis in (1, 0))
        if self.count:
            self.first = self._origin + cell * complex(rows[0], columns[0])
            self.last = self._origin + cell * complex(rows[-1] + 1, columns[-1] + 1)
            image -= _stripes(image) if is_striped and len(rows) >= STRIPE_LINES else 0
            image -= image[known].mean()
        self._sums = [
            np.pad(each, (1, 0)).cumsum(0).cumsum(1) for each in (np.nan_to_num(image), 1.0 * known)
        ]

    def means(self, centres: np.ndarray, side: float, least: float = 0.9) -> np.ndarray:
        """NaN where less than the share `least` of a square is known."""
        side /= self.cell
        corners = np.array([1 + 1j, -1 - 1j, 1 - 1j, -1 + 1j])[:, None, None] * side / 2
        at = (centres - self._origin) / self.cell + corners
        total, area = (
            np.tensordot(
                [1, 1, -1, -1], ndimage.map_coordinates(sums, [at.real, at.imag], None, 1, "nearest"), 1
            )
            for sums in self._sums
        )
        return np.divide(total, area, out=np.full(area.shape, np.nan), where=area >= least * side**2)

    def grid(self, near: complex, side: float, cells: float) -> np.ndarray:
        """The centres of at most so many squares a side, within the image and as near a place as can be."""
        axes = []
        for part in (np.real, np.imag):
            first, last = part(self.first), part(self.last)
            count = int(np.clip((last - first) / side, 1, cells))
            start = max(min(round(part(near) - count * side / 2), last - count * side), first)
            axes.append(start + side * (np.arange(count) + 0.5))
        return axes[0][:, None] + 1j * axes[1]

    @property
    def centre(self) -> complex:
        return (self.first + self.last) / 2

    @property
    def width(self) -> float:
        """Of its shorter side."""
        return min((self.last - self.first).real, (self.last - self.first).imag)


def _reduced(image: np.ndarray, cell: int) -> np.ndarray:
    padded = np.pad(image, [(0, -size % cell) for size in image.shape], constant_values=np.nan)
    return padded.reshape(len(padded) // cell, cell, -1, cell).mean(axis=(1, 3), dtype=np.float64)


def _stripes(image: np.ndarray) -> np.ndarray:
    """What a pushbroom's detector adds to each sample of every line."""
    beside = ndimage.median_filter(image, (1, 5), mode="mirror")
    return np.ma.median(np.ma.masked_invalid(image - beside), axis=0).filled(0)
