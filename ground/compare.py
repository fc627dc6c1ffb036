"""How far one cube is from another, measured a few lines at a time."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..common.base.inputs import naming
from ..common.cube.nodata import holds_data
from ..common.cube.scene import Scene
from ..common.errors import IncompleteError, InputError, OptionError
from ..common.files import is_stream, open_scene
from .files import open_stream
from .metrics.error_map import ErrorMap

Cube = np.ndarray | Scene | str | Path
_STEP_VALUES = 1 << 17  # few enough that the float64 copies stay in the cache


@dataclass(frozen=True)
class Comparison:
    """Figures over the samples that hold data in both cubes. A ratio is infinite where there is no error."""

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

    @property
    def identical(self) -> bool:
        return self.max_error == 0 and self.nodata_changed == 0

    @property
    def mean_psnr(self) -> float:
        """Over the bands that have an error."""
        finite = [psnr for psnr in self.psnr_by_band if math.isfinite(psnr)]
        return sum(finite) / len(finite) if finite else math.inf


def compare(
    original: Cube,
    rebuilt: Cube,
    *,
    nodata: float | None = None,
    peak: float | None = None,
    progress: Callable[[int], None] | None = None,
    error_map: ErrorMap | None = None,
) -> Comparison:
    """Compare two arrays, scenes or files. The second may be a .clk file, which is decoded as it goes.

    The peak defaults to the full scale of an integer type, and to the largest magnitude among floats.
    An `error_map` is filled in on the way.
    """
    if peak is not None and not 0 < peak < math.inf:
        raise OptionError(f"the peak must be above 0, and {peak:g} was given")
    first = as_scene(original, nodata)
    pieces: Iterable[np.ndarray]
    names = [rebuilt] if isinstance(rebuilt, str | Path) else []
    if names and is_stream(Path(names[0])):
        stream = open_stream(names)
        shape, second_nodata, pieces = stream.header.shape, stream.header.nodata, stream.strips()
    else:
        second = as_scene(rebuilt, nodata)
        shape, second_nodata, pieces = second.cube.shape, second.nodata, [second.cube]
    if first.cube.shape != shape:
        sizes = (" x ".join(map(str, sizes)) for sizes in (first.cube.shape, shape))
        raise InputError(f"the cubes differ in lines x samples x bands: {' against '.join(sizes)}")
    nodata = next((value for value in (nodata, first.nodata, second_nodata) if value is not None), None)
    sums = _Sums(shape[2], nodata, error_map)
    line, step = 0, max(1, _STEP_VALUES // (shape[1] * shape[2]))
    with naming(*names):
        try:
            for piece in pieces:
                for at in range(0, len(piece), step):
                    part = piece[at : at + step]
                    sums.add(first.cube[line : line + len(part)], part)
                    line += len(part)
                    if progress:
                        progress(len(part))
        except IncompleteError as error:
            raise IncompleteError(f"{error}. Decode it, and compare the partial cube.") from None
    if peak is None:
        dtype = first.cube.dtype
        peak = sums.largest if dtype.kind == "f" else 2.0 ** (8 * dtype.itemsize) - 1
    return sums.comparison(shape, peak)


def as_scene(cube: Cube, nodata: float | None = None) -> Scene:
    if isinstance(cube, str | Path):
        return open_scene(cube, nodata)
    scene = cube if isinstance(cube, Scene) else Scene(np.asarray(cube), nodata=nodata)
    if scene.cube.ndim != 3 or not scene.cube.size:
        raise InputError(f"a cube is (lines, samples, bands), and this has the shape {scene.cube.shape}")
    return scene


class _Sums:
    def __init__(self, bands: int, nodata: float | None, error_map: ErrorMap | None) -> None:
        self.nodata, self.error_map = nodata, error_map
        self.counts = np.zeros(bands, np.int64)
        self.noise = np.zeros(bands)
        self.worst = np.zeros(bands)
        self.signal = self.largest = self.angle_sum = self.max_angle = 0.0
        self.spectra = self.nodata_changed = 0

    @np.errstate(all="ignore")
    def add(self, original: np.ndarray, rebuilt: np.ndarray) -> None:
        bands = len(self.counts)
        valid = holds_data(original, self.nodata) & holds_data(rebuilt, self.nodata)
        signal = original.astype(np.float64, order="C")
        error = rebuilt.astype(np.float64, order="C")
        error -= signal
        self.counts += valid.sum(axis=(0, 1))
        if not valid.all():
            first, second = original[~valid], rebuilt[~valid]
            self.nodata_changed += int(((first != second) & ~(np.isnan(first) & np.isnan(second))).sum())
            signal[~valid] = error[~valid] = 0
        signal, error = signal.reshape(-1, bands), error.reshape(-1, bands)
        self.noise += np.einsum("pb,pb->b", error, error)
        self.worst = np.maximum(self.worst, np.abs(error).max(axis=0))
        self.largest = max(self.largest, float(signal.max()), -float(signal.min()))
        power = np.vecdot(signal, signal)
        self.signal += float(power.sum())
        # From the error's part across the spectrum: an arccosine would drown small angles in rounding.
        along = np.vecdot(signal, error)
        across = np.sqrt(np.maximum(power * np.vecdot(error, error) - along**2, 0))
        angles, has_angle = np.arctan2(across, power + along), (power > 0) & (signal != -error).any(axis=1)
        if self.error_map:
            self.error_map.add(valid.reshape(-1, bands), signal, error, np.where(has_angle, angles, np.nan))
        angles = angles[has_angle]
        self.spectra += len(angles)
        self.angle_sum += float(angles.sum())
        self.max_angle = max(self.max_angle, float(angles.max(initial=0)))

    @np.errstate(all="ignore")
    def comparison(self, shape: tuple[int, int, int], peak: float) -> Comparison:
        noise, compared = self.noise.sum(), int(self.counts.sum())
        mse = self.noise / self.counts
        return Comparison(
            shape=shape,
            compared=compared,
            nodata_changed=self.nodata_changed,
            snr=float(10 * np.log10(self.signal / noise)) if noise else math.inf,
            rmse=math.sqrt(noise / max(compared, 1)),
            max_error=float(self.worst.max()),
            peak=peak,
            psnr_by_band=np.where(mse == 0, np.inf, 20 * np.log10(peak / np.sqrt(mse))).tolist(),
            rmse_by_band=np.sqrt(mse).tolist(),
            max_error_by_band=self.worst.tolist(),
            mean_angle=self.angle_sum / max(self.spectra, 1),
            max_angle=self.max_angle,
        )
