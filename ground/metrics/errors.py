"""How far one cube is from another, summed a few lines at a time."""

import math
from dataclasses import dataclass

import numpy as np

from ...common.cube.nodata import holds_data, is_measured, tame_range
from ...common.cube.scene import Scene
from ...common.cube.validity import ValidRange
from .error_map import ErrorMap

_JUDGED_LINES = 16  # spread over a scene, by which its wild samples are told


@dataclass(frozen=True)
class OutsideMask:
    """Where a stream's fidelity holds, as masked pixels have only their preview."""

    masked: int  # pixels
    snr: float
    max_error: float


@dataclass(frozen=True)
class Comparison:
    """Figures over the samples that hold data in both cubes. A ratio is infinite where there is no error.

    The original's wild samples count in the maximum errors, and in nothing else.
    """

    shape: tuple[int, int, int]
    compared: int  # samples
    nodata_changed: int  # samples that are no-data in either cube, and differ
    snr: float  # dB: mean square of the original over mean squared error
    rmse: float
    max_error: float
    peak: float  # of the PSNR
    psnr_by_band: list[float]  # dB; NaN for a band with no data
    rmse_by_band: list[float]
    max_error_by_band: list[float]
    mean_angle: float  # radians, between a pixel's two spectra
    max_angle: float
    lost: int  # samples that hold data in the original only
    lost_lines: list[tuple[int, int]]  # the start and stop of each run of lines that has any
    wild: int  # samples
    wild_changed: int
    outside_mask: OutsideMask | None  # of a stream that has a mask

    @property
    def identical(self) -> bool:
        return self.max_error == 0 and self.nodata_changed == 0

    @property
    def mean_psnr(self) -> float:
        """Over the bands that have an error."""
        finite = [psnr for psnr in self.psnr_by_band if math.isfinite(psnr)]
        return sum(finite) / len(finite) if finite else math.inf


class DataRule:
    """Which of a cube's samples hold data, by its no-data value and its valid range."""

    def __init__(self, fields: dict[str, str], nodata: float | None, dtype: np.dtype) -> None:
        self.nodata, self._valid = nodata, ValidRange.take(dict(fields), nodata, dtype)

    def holds(self, values: np.ndarray) -> np.ndarray:
        held = holds_data(values, self.nodata)
        return held & (values >= self._valid.low) & (values <= self._valid.high) if self._valid else held


class SceneRule(DataRule):
    """The same, and which are wild. A few lines tell, as the cube may be read as it is indexed."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene.fields, scene.nodata, scene.cube.dtype)
        lines = np.unique(np.linspace(0, len(scene.cube) - 1, _JUDGED_LINES, dtype=np.int64))
        self._tame = tame_range(np.stack([scene.cube[line] for line in lines]), scene.nodata)

    def measured(self, values: np.ndarray) -> np.ndarray:
        return self.holds(values) & is_measured(values, self.nodata, self._tame)


class ErrorSums:
    def __init__(self, original: Scene, other: DataRule, error_map: ErrorMap | None) -> None:
        lines, samples, bands = original.cube.shape
        self._shape, self._dtype = (lines, samples, bands), original.cube.dtype
        self._rule, self._other, self._error_map = SceneRule(original), other, error_map
        self._counts, self._noise, self._worst = np.zeros(bands, np.int64), np.zeros(bands), np.zeros(bands)
        self._signal = self._largest = self._angle_sum = self._max_angle = 0.0
        self._spectra = self._nodata_changed = self._lost = self._wild = self._wild_changed = 0
        # The pixels that are masked, and the power, the noise and the worst error of the others.
        self._outside: tuple[int, float, float, float] | None = None
        self._lost_lines: list[tuple[int, int]] = []

    @np.errstate(all="ignore")
    def add(self, line: int, original: np.ndarray, rebuilt: np.ndarray, mask: np.ndarray | None) -> None:
        """Both cubes' next lines, from `line` on, and the pixels that the second has masked."""
        bands, is_held = self._shape[2], self._other.holds(rebuilt)
        was_held, valid = self._rule.holds(original), self._rule.measured(original)
        lost, shared = valid & ~is_held, was_held & is_held
        valid &= is_held
        signal, error = original.astype(np.float64, order="C"), rebuilt.astype(np.float64, order="C")
        error -= signal
        error[~shared] = 0
        self._worst = np.maximum(self._worst, np.abs(error).max(axis=(0, 1)))
        if mask is not None:
            self._add_outside(mask, signal, error, valid)
        self._counts += valid.sum(axis=(0, 1))
        if not valid.all():
            differs = (original != rebuilt) & ~(np.isnan(original) & np.isnan(rebuilt))
            self._nodata_changed += int((~shared & (differs | (was_held != is_held))).sum())
            self._wild += int((shared & ~valid).sum())
            self._wild_changed += int((shared & ~valid & differs).sum())
            self._add_lost(line, lost)
            signal[~valid] = error[~valid] = 0
        signal, error = signal.reshape(-1, bands), error.reshape(-1, bands)
        self._noise += np.einsum("pb,pb->b", error, error)
        self._largest = max(self._largest, float(signal.max()), -float(signal.min()))
        angles = self._add_angles(signal, error)
        if self._error_map:
            self._error_map.add(line, valid.reshape(-1, bands), signal, error, angles, lost.any(axis=2))

    def _add_outside(
        self, mask: np.ndarray, signal: np.ndarray, error: np.ndarray, valid: np.ndarray
    ) -> None:
        masked, power, noise, worst = self._outside or (0, 0.0, 0.0, 0.0)
        signal, counted = signal[kept := valid & ~mask[..., None]], error[kept]
        worst = np.abs(error[~mask]).max(initial=worst)
        self._outside = masked + int(mask.sum()), power + signal @ signal, noise + counted @ counted, worst

    def _add_lost(self, first: int, lost: np.ndarray) -> None:
        self._lost += int(lost.sum())
        for line in (first + np.flatnonzero(lost.any(axis=(1, 2)))).tolist():
            goes_on = self._lost_lines and self._lost_lines[-1][1] == line
            self._lost_lines.append((self._lost_lines.pop()[0] if goes_on else line, line + 1))

    def _add_angles(self, signal: np.ndarray, error: np.ndarray) -> np.ndarray:
        """Each pixel's spectral angle, or NaN where either spectrum is all zeros."""
        power, along = np.vecdot(signal, signal), np.vecdot(signal, error)
        self._signal += float(power.sum())
        # From the error's part across the spectrum: an arccosine would drown small angles in rounding.
        across = np.sqrt(np.maximum(power * np.vecdot(error, error) - along**2, 0))
        angles, has_angle = np.arctan2(across, power + along), (power > 0) & (signal != -error).any(axis=1)
        self._spectra += int(has_angle.sum())
        self._angle_sum += float(angles.sum(where=has_angle))
        self._max_angle = max(self._max_angle, float(angles.max(initial=0, where=has_angle)))
        return np.where(has_angle, angles, np.nan)

    @np.errstate(all="ignore")
    def comparison(self, peak: float | None) -> Comparison:
        peak = peak or (self._largest if self._dtype.kind == "f" else 2.0 ** (8 * self._dtype.itemsize) - 1)
        noise, compared, mse = self._noise.sum(), int(self._counts.sum()), self._noise / self._counts
        return Comparison(
            shape=self._shape,
            compared=compared,
            nodata_changed=self._nodata_changed,
            snr=_decibels(self._signal, noise),
            rmse=math.sqrt(noise / max(compared, 1)),
            max_error=float(self._worst.max()),
            peak=peak,
            psnr_by_band=np.where(mse == 0, np.inf, 20 * np.log10(peak / np.sqrt(mse))).tolist(),
            rmse_by_band=np.sqrt(mse).tolist(),
            max_error_by_band=self._worst.tolist(),
            mean_angle=self._angle_sum / max(self._spectra, 1),
            max_angle=self._max_angle,
            lost=self._lost,
            lost_lines=self._lost_lines,
            wild=self._wild,
            wild_changed=self._wild_changed,
            outside_mask=OutsideMask(out[0], _decibels(*out[1:3]), float(out[3]))
            if (out := self._outside)
            else None,
        )


def _decibels(signal: float, noise: float) -> float:
    return float(10 * np.log10(signal / noise)) if noise else math.inf
