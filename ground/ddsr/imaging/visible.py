"""Any cube, seen in the 31 bands from 400 to 700 nm."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from ....common.base.inputs import naming
from ....common.camera.bands import BANDS, SPACING, check_cover, resampling
from ....common.cube.fields import items, lookup
from ....common.cube.nodata import holds_data, tame_range
from ....common.cube.scene import Scene
from ....common.cube.wavelengths import nanometres_of
from ....common.errors import InputError
from ....common.files import open_scene
from .footprints import Window, slices

_SURVEY_LINES = 256
_SURVEY_SAMPLES = 256
_JUDGED_LINES = 8  # spread over the cube, by which a sample is called wild
_STRIP_VALUES = 1 << 22


class Visible:
    """A scene in the 31 bands. A pixel that lacks a sample which they need is NaN in all of them.

    Within `slack` nm of either end, its nearest band stands in for those that it lacks.
    """

    def __init__(self, scene: Scene, measured: np.ndarray | None = None, slack: float = SPACING) -> None:
        if (wavelengths := nanometres_of(scene.fields, scene.cube.shape[2])) is None:
            raise InputError("it has no wavelength for each band, and those from 400 to 700 nm are needed")
        flags = items(lookup(scene.fields, "bbl") or "")
        bad = {band for band, flag in enumerate(flags) if not flag.strip("0.")}
        good = np.array([band for band in range(len(wavelengths)) if band not in bad], int)
        if not len(good):
            raise InputError("its 'bbl' marks every band as bad")
        check_cover(wavelengths[good], slack)
        weights = resampling(wavelengths[good])
        used = weights.any(axis=1)
        self.scene = scene
        self.shape: tuple[int, int] = scene.cube.shape[:2]
        self._bands, self._weights = good[used], weights[used].astype(np.float32)
        self._measured = measured  # (lines, samples), zero where nothing arrived

    @classmethod
    def open(cls, path: str | Path, slack: float = SPACING) -> "Visible":
        """A cube's file. The mask beside a partial cube says which of its pixels are real."""
        path = Path(path)
        scene, mask = open_scene(path), path.with_name(f"{path.stem}.mask.hdr")
        with naming(path):
            if not path.stem.endswith(".partial"):
                return cls(scene, slack=slack)
            measured = open_scene(mask).cube[:, :, 0] if mask.is_file() else None
            if measured is None or measured.shape != scene.cube.shape[:2]:
                raise InputError(f"a partial cube needs its mask, {mask.name}, beside it")
            return cls(scene, measured, slack)

    def read(self, lines: slice = slice(None), samples: slice = slice(None)) -> np.ndarray:
        run = slice(self._bands[0], self._bands[-1] + 1)
        values = self._samples(lines, samples, run)[:, :, self._bands - run.start]
        # Zero in every band is what a decoder or a map projection leaves where it has nothing.
        lacking = np.isnan(values).any(axis=2) | ~values.any(axis=2)
        return np.where(lacking[:, :, None], np.nan, np.nan_to_num(values, False) @ self._weights)

    def bands(self, window: Window, run: slice) -> np.ndarray:
        """Some of the scene's own bands, with NaN for a sample that is no measurement."""
        return self._samples(*slices(window), run)

    def present(self, window: Window) -> np.ndarray:
        """Where any band has a measurement other than zero."""
        present = np.zeros([*map(len, window)], bool)
        for first in range(0, self.scene.cube.shape[2] if present.size else 0, BANDS):
            if not present.all():
                present |= np.nan_to_num(self.bands(window, slice(first, first + BANDS))).any(axis=2)
        return present

    def spectra_in(self, window: Window) -> Iterator[np.ndarray]:
        """(n, 31) of the pixels that have data, a few lines at a time."""
        lines, samples = window
        height = max(_STRIP_VALUES // (self.shape[1] * self.scene.cube.shape[2]), 1)
        for top in range(0, len(lines), height):
            spectra = self.read(*slices((lines[top : top + height], samples)))
            yield spectra[~np.isnan(spectra[:, :, 0])]

    def _samples(self, lines: slice, samples: slice, run: slice) -> np.ndarray:
        raw, (low, high) = np.asarray(self.scene.cube[lines, samples, run]), self._tame_range
        sound = holds_data(raw, self.scene.nodata) & (raw >= low) & (raw <= high)
        if self._measured is not None:
            sound &= self._measured[lines, samples][:, :, None] != 0
        return np.where(sound, raw, np.float32("nan")).astype(np.float32, order="C")

    @cached_property
    def _tame_range(self) -> np.ndarray:
        lines = np.asarray(self.scene.cube[:: -(-self.shape[0] // _JUDGED_LINES)])
        return np.array(tame_range(lines, self.scene.nodata))

    def by_band(self, values: list[float]) -> np.ndarray:
        """A header's number for each of the scene's bands, as one for each of the 31."""
        return np.array(values)[self._bands] @ self._weights

    def survey(self) -> tuple[np.ndarray, np.ndarray]:
        """The places (n, 2) and spectra (n, 31) of a bounded, even choice of the pixels that have data."""
        steps = -(-self.shape[0] // _SURVEY_LINES), -(-self.shape[1] // _SURVEY_SAMPLES)
        spectra = self.read(slice(None, None, steps[0]), slice(None, None, steps[1]))
        valid = ~np.isnan(spectra[:, :, 0])
        return np.argwhere(valid) * steps, spectra[valid].astype(np.float64)
