"""Counts to light, as the forward transform takes it."""

from functools import cached_property

import numpy as np

from ....common.codec.grid import Grid
from ....common.codec.pattern import Pattern, PatternTiles
from ....common.kernels.calibration import correct_pixels
from ....common.kernels.spectral import MENDED_FROM, NO_MENDING, Mending

DIMMEST = 0.25  # gain, under which dividing by it would add more noise than light
_FITTED_PIXELS = 256  # on which defects are regressed
_RIDGE = 1e-5
_HOT = 8  # times the usual offset, and 1 over the share of the light, that a hot element's exceeds


class Correction(PatternTiles):
    """A defect is dead, very dim, or mostly saturated. Its pixel's other bands stand in for it."""

    def __init__(self, pattern: Pattern, grid: Grid, survey: np.ndarray, whole: np.ndarray) -> None:
        """`survey` is a few lines on the grid, of which some pixels are `whole`."""
        super().__init__(pattern, grid)
        gains, offsets = pattern.on(grid)
        pixels = survey.reshape(whole.size, -1) if whole.all() else survey[whole]
        self._is_defect = (gains < DIMMEST) | self._saturates(pixels)
        self._bands, self._columns = self.defects = _places(self._is_defect)
        gains[self.defects], offsets[self.defects] = 1, 0
        self._gains, self._offsets = 1 / gains, -offsets / gains
        self._mendings: dict[bytes, Mending] = {}
        self._by_column = self._gains.T.copy(), self._offsets.T.copy()
        if len(self._bands):
            self._fit_defects(pixels, np.nonzero(whole)[1])

    def _saturates(self, pixels: np.ndarray) -> np.ndarray:
        """The hot elements that usual light saturates. Others are not mended: its error cannot be coded."""
        pattern, grid = self._pattern, self._grid
        is_hot = pattern.offsets > _HOT * np.abs(pattern.offsets).mean() + np.abs(pattern.pivots).max() / _HOT
        if len(pixels) and len((hot := _places(is_hot))[0]):
            full = 2 ** np.ceil(np.log2(max((pixels.max(initial=0) + grid.offset) * grid.step, 1) + 1)) - 1
            is_hot[hot] = pattern.pivots[hot[0], 0] + pattern.offsets[hot] > full
        return np.asarray(is_hot)

    def _fit_defects(self, pixels: np.ndarray, columns: np.ndarray) -> None:
        some = slice(None, None, len(pixels) // _FITTED_PIXELS + 1)
        light, live = self._linear(pixels[some].copy(), columns[some]), ~self._is_defect.T[columns[some]]
        bands = len(self._gains)
        distances = np.abs(np.arange(bands) - self._bands[:, None]) + bands * self._is_defect.T[self._columns]
        self._sources = np.argsort(distances, 1, kind="stable")[:, :MENDED_FROM]
        both = np.hstack([self._sources, self._bands[:, None]])
        usable = np.c_[~self._is_defect[self._sources, self._columns[:, None]], np.ones(len(both), bool)]
        values, counted = (
            light.T[both].astype(np.float64),
            (live.T[both] | ~usable[..., None]).all(1)[:, None],
        )
        means = (values * counted).sum(2) / np.maximum(counted.sum(2), 1)
        values = (values - means[..., None]) * counted * usable[..., None]
        products = values @ values.transpose(0, 2, 1)
        among = products[:, :-1, :-1] * (1 + _RIDGE * np.eye(MENDED_FROM)) + np.eye(MENDED_FROM)
        self._weights = np.linalg.solve(among, products[:, :-1, -1:])[..., 0]
        self._constants = means[:, -1] - (self._weights * means[:, :-1]).sum(1)

    def _linear(self, pixels: np.ndarray, columns: np.ndarray) -> np.ndarray:
        correct_pixels(pixels, np.ascontiguousarray(columns, np.int64), *self._by_column)
        return pixels

    def apply(self, pixels: np.ndarray, columns: np.ndarray) -> None:
        """To (pixel, band) on the grid, in place."""
        self._linear(pixels, columns)
        if len(self._bands):
            pixel, defect = _places(columns[:, None] == self._columns)
            sources = pixels[pixel[:, None], self._sources[defect]]
            pixels[pixel, self._bands[defect]] = self._constants[defect] + (
                sources * self._weights[defect]
            ).sum(1)

    def to_counts(self, light: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """From (pixel, band) on the grid, as the ground will."""
        gains, offsets = self._forwards
        return np.asarray(light * gains[columns] + offsets[columns])

    @cached_property
    def _forwards(self) -> np.ndarray:
        return self._pattern.on(self._grid).swapaxes(1, 2).copy()

    @cached_property
    def factors(self) -> np.ndarray:
        """For values less the grid's bias."""
        return np.array([self._gains, self._offsets + self._grid.bias * (self._gains - 1)], np.float32)

    def mending(self, columns: np.ndarray) -> Mending:
        """For a group with these (column, lane)."""
        if not len(self._bands):
            return NO_MENDING
        if (mending := self._mendings.get(key := columns.tobytes())) is None:
            self._mendings[key] = mending = self._mending(columns)
        return mending

    def _mending(self, columns: np.ndarray) -> Mending:
        column, lane, defect = np.nonzero(columns[..., None] == self._columns)
        sources, weights, bias = self._sources[defect], self._weights[defect], self._grid.bias
        gains, offsets = self.factors[:, sources, self._columns[defect, None]]
        constants = self._constants[defect] - bias + (weights * (offsets + bias)).sum(1)
        return Mending(
            np.ascontiguousarray(np.c_[column, lane, self._bands[defect], sources], np.int32),
            np.ascontiguousarray(np.c_[constants, weights * gains], np.float32),
        )


def _places(marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As np.nonzero, which is ten times slower on two axes than on one."""
    return np.divmod(np.flatnonzero(marks), marks.shape[1])
