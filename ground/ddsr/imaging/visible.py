"""Any cube, seen in the 31 bands from 400 to 700 nm."""

import math
from pathlib import Path

import numpy as np

from ....common.base.inputs import naming
from ....common.camera.bands import BANDS, check_cover, in_nanometres, resampling
from ....common.codec.masks import find_nodata, nodata_sample
from ....common.cube.fields import items, lookup, wavelengths_of
from ....common.cube.scene import Scene
from ....common.errors import InputError
from ....common.files import open_scene

_SURVEY_LINES = 256
_SURVEY_SAMPLES = 256


class Visible:
    """A scene in the 31 bands. A pixel that lacks a sample which they need is NaN in all of them."""

    def __init__(self, scene: Scene, measured: np.ndarray | None = None) -> None:
        listed = wavelengths_of(scene.fields, scene.cube.shape[2])
        if listed is None or not all(map(math.isfinite, listed)):
            raise InputError("it has no wavelength for each band, and those from 400 to 700 nm are needed")
        wavelengths = in_nanometres(np.array(listed))
        flags = items(lookup(scene.fields, "bbl") or "")
        bad = {band for band, flag in enumerate(flags) if not flag.strip("0.")}
        good = np.array([band for band in range(len(listed)) if band not in bad], int)
        if not len(good):
            raise InputError("its 'bbl' marks every band as bad")
        check_cover(wavelengths[good])
        weights = resampling(wavelengths[good])
        used = weights.any(axis=1)
        self.scene = scene
        self.shape: tuple[int, int] = scene.cube.shape[:2]
        self._bands, self._weights = good[used], weights[used].astype(np.float32)
        self._measured = measured  # (lines, samples), zero where nothing arrived

    @classmethod
    def open(cls, path: str | Path) -> "Visible":
        """A cube's file. The mask beside a partial cube says which of its pixels are real."""
        path = Path(path)
        scene, mask = open_scene(path), path.with_name(f"{path.stem}.mask.hdr")
        with naming(path):
            if not path.stem.endswith(".partial"):
                return cls(scene)
            measured = open_scene(mask).cube[:, :, 0] if mask.is_file() else None
            if measured is None or measured.shape != scene.cube.shape[:2]:
                raise InputError(f"a partial cube needs its mask, {mask.name}, beside it")
            return cls(scene, measured)

    def read(self, lines: slice = slice(None), samples: slice = slice(None)) -> np.ndarray:
        raw = np.asarray(self.scene.cube[lines, samples])[:, :, self._bands]
        if not raw.size:
            return np.empty((*raw.shape[:2], BANDS), np.float32)
        gaps = find_nodata(raw, nodata_sample(self.scene.nodata, raw.dtype))
        spectra = (raw if gaps is None else np.where(gaps, 0, raw)).astype(np.float32) @ self._weights
        # Zero in every band is what a decoder or a map projection leaves where it has nothing.
        spectra[~raw.any(axis=2)] = np.nan
        if gaps is not None:
            spectra[gaps.any(axis=2)] = np.nan
        if self._measured is not None:
            spectra[self._measured[lines, samples] == 0] = np.nan
        return spectra

    def by_band(self, values: list[float]) -> np.ndarray:
        """A header's number for each of the scene's bands, as one for each of the 31."""
        return np.array(values)[self._bands] @ self._weights

    def survey(self) -> tuple[np.ndarray, np.ndarray]:
        """The places (n, 2) and spectra (n, 31) of a bounded, even choice of the pixels that have data."""
        steps = -(-self.shape[0] // _SURVEY_LINES), -(-self.shape[1] // _SURVEY_SAMPLES)
        spectra = self.read(slice(None, None, steps[0]), slice(None, None, steps[1]))
        valid = ~np.isnan(spectra[:, :, 0])
        return np.argwhere(valid) * steps, spectra[valid].astype(np.float64)
